//! What some good nights lead one to expect of a night, given its mix of intents.
//!
//! This is indirect standardisation: each intent is expected to score as it did on those nights,
//! and has the weight that it has on this one.

use std::collections::BTreeMap;

use super::MIN_SESSIONS;
use super::deviation::Deviation;
use super::series::{IntentScores, Night};
use crate::stats::moments::Moments;

/// The scores of some nights, pooled.
pub(super) struct UsualLevel<'a> {
    overall: Moments,
    /// The intents that had enough sessions to have a level of their own.
    by_intent: BTreeMap<Option<&'a str>, Moments>,
    /// Corrects the expected mean, so that it is right on average for the nights themselves.
    offset: f64,
    /// Corrects the variances. A session with several intents averages their noise, so the
    /// variance within the intents can exceed that of whole sessions.
    variance_factor: f64,
}

/// A part of a night that has one expected level.
struct Stratum {
    share: f64,
    observed: Moments,
    /// The level of its intent, or `None` if it is held to the overall level.
    own_level: Option<Moments>,
}

impl<'a> UsualLevel<'a> {
    pub fn new(nights: &[&Night<'a>]) -> Self {
        let mut level = Self {
            overall: Moments::default(),
            by_intent: BTreeMap::new(),
            offset: 0.0,
            variance_factor: 1.0,
        };
        for night in nights {
            level.overall.add(night.overall);
            for scores in night.intents.iter() {
                level
                    .by_intent
                    .entry(scores.name)
                    .or_default()
                    .add(scores.moments);
            }
        }
        level
            .by_intent
            .retain(|_, pooled| pooled.size >= MIN_SESSIONS as f64);

        let uncorrected = level.pooled_deviation(nights);
        level.offset = -uncorrected.shortfall();
        if uncorrected.expected.variance > level.overall.variance {
            level.variance_factor = level.overall.variance / uncorrected.expected.variance;
        }
        level
    }

    pub fn overall(&self) -> Moments {
        self.overall
    }

    /// Returns an intent's usual level, or `None` if it is new or too rare to have one.
    pub fn of_intent(&self, name: Option<&'a str>) -> Option<Moments> {
        self.by_intent.get(&name).copied()
    }

    /// Compares a night with what is expected of its mix of intents.
    pub fn deviation(&self, night: &Night<'a>) -> Deviation {
        let mut expected = Moments::default();
        let mut expected_within = 0.0;
        let mut inverse_size = 0.0;
        let mut residuals = Moments::default();
        for stratum in self.strata(night) {
            let Stratum {
                share, observed, ..
            } = stratum;
            let level = stratum.own_level.unwrap_or(self.overall);
            expected.add(Moments {
                size: share,
                ..level
            });
            expected_within += share * level.variance;
            inverse_size += share * share / level.size;
            residuals.add(Moments {
                size: share,
                mean: observed.mean - level.mean,
                variance: observed.variance,
            });
        }
        // The night's variance, less what its mix explains, is measured in two ways. Only the
        // second shows it when one long session decides the mean.
        let from_intents = residuals.variance * self.variance_factor;
        let from_overall = night.overall.variance - (expected.variance - expected_within);
        Deviation {
            observed: Moments {
                variance: from_intents.max(from_overall),
                ..night.overall
            },
            expected: Moments {
                size: self.overall.size.min(1.0 / inverse_size),
                mean: expected.mean + self.offset,
                variance: expected_within * self.variance_factor,
            },
        }
    }

    /// Returns the deviation of one or more nights together.
    pub fn pooled_deviation(&self, nights: &[&Night<'a>]) -> Deviation {
        let deviations: Vec<_> = nights.iter().map(|night| self.deviation(night)).collect();
        Deviation::pooled(&deviations)
    }

    /// Returns the share of a night whose mix cannot be seen, because its turns have no intent or
    /// one with no usual level. It is zero where the mix does not matter.
    pub fn unseen_share(&self, night: &Night<'a>) -> f64 {
        if !night.allows_for_mix {
            return 0.0;
        }
        let strata = self.strata(night);
        let unseen = strata.iter().filter(|stratum| stratum.own_level.is_none());
        unseen.map(|stratum| stratum.share).sum()
    }

    fn strata(&self, night: &Night<'a>) -> Vec<Stratum> {
        let mut strata = Vec::with_capacity(night.intents.len() + 1);
        let mut unlisted_share = 1.0;
        if night.allows_for_mix {
            for scores in night.intents.iter() {
                strata.push(self.stratum(scores));
                unlisted_share -= scores.share;
            }
        }
        // A run keeps figures only for its largest intents.
        if unlisted_share > 0.0 {
            strata.push(Stratum {
                share: unlisted_share,
                observed: night.overall,
                own_level: None,
            });
        }
        strata
    }

    fn stratum(&self, scores: &IntentScores<'a>) -> Stratum {
        // More turns with no intent can mean that the agent is failing, so they excuse nothing.
        let own_level = match scores.name {
            Some(_) => self.of_intent(scores.name),
            None => None,
        };
        Stratum {
            share: scores.share,
            observed: scores.moments,
            own_level,
        }
    }
}
