//! Which intents stand out in a regression. When all of them got worse alike, none does.

use std::collections::BTreeMap;

use super::daily::MIN_DAILY_STD_DEV;
use super::deviation::Deviation;
use super::{Cause, Comparison, IntentDrop, on_own_scale};
use crate::judging::Metric;
use crate::stats::{normal_tail, rounded};

/// This is the chance of singling out any intent, when all of them fell alike.
const SIGNIFICANCE_LEVEL: f64 = 0.02;
/// An intent that stands out fell at least this many times as far as the rest.
const MIN_SHORTFALL_RATIO: f64 = 2.5;
/// More intents than this are no lead for anyone to follow.
const MAX_CAUSES: usize = 5;

/// One intent's scores over a span of nights, beside its usual ones.
pub(super) struct IntentDeviation<'a> {
    /// The intent's name, or `None` for the turns that have no intent.
    pub name: Option<&'a str>,
    /// Whether it has no usual level, and so is held to the overall one.
    pub is_new: bool,
    /// Its share of the weight in the span's mean.
    share: f64,
    pub deviation: Deviation,
}

impl IntentDeviation<'_> {
    /// Returns how far it lowers the overall mean.
    fn contribution(&self) -> f64 {
        self.share * self.deviation.shortfall()
    }

    fn variance(&self) -> f64 {
        self.deviation.std_error().powi(2) + MIN_DAILY_STD_DEV.powi(2)
    }
}

/// An intent's figures on each night of a span.
#[derive(Default)]
struct IntentNights {
    has_usual_level: bool,
    share: f64,
    deviations: Vec<Deviation>,
}

/// Returns the deviation of each intent that occurs in the comparison's span.
pub(super) fn intent_deviations<'a>(comparison: &Comparison<'a>) -> Vec<IntentDeviation<'a>> {
    let mut by_intent = BTreeMap::<_, IntentNights>::new();
    for night in &comparison.nights {
        let level = comparison.baseline.level(night);
        let night_share = night.overall.size / comparison.span.observed.size;
        for scores in night.intents.iter() {
            let usual = level.of_intent(scores.name);
            let nights = by_intent.entry(scores.name).or_default();
            nights.has_usual_level |= usual.is_some();
            nights.share += night_share * scores.share;
            nights.deviations.push(Deviation {
                observed: scores.moments,
                expected: usual.unwrap_or(level.overall()),
            });
        }
    }
    let mut intents = Vec::new();
    for (name, nights) in by_intent {
        intents.push(IntentDeviation {
            name,
            is_new: !nights.has_usual_level,
            share: nights.share,
            deviation: Deviation::pooled(&nights.deviations),
        });
    }
    intents
}

/// Returns the intents that stand out in a regression of the whole run.
pub(super) fn standing_out(metric: &Metric, comparison: &Comparison) -> Vec<Cause> {
    let intents = intent_deviations(comparison);
    let (suspects, rest): (Vec<_>, Vec<_>) = intents
        .iter()
        .partition(|intent| fell_further_than_others(intent, &intents));
    causes(metric, &suspects, &rest)
}

/// Returns those of the intents that regressed alone that also stand out from the rest tonight.
pub(super) fn of_intent_drops(
    metric: &Metric,
    tonight: &Comparison,
    drops: &[IntentDrop],
) -> Vec<Cause> {
    let intents = intent_deviations(tonight);
    let has_dropped = |name| drops.iter().any(|drop| Some(drop.intent) == name);
    let (suspects, rest): (Vec<_>, Vec<_>) =
        intents.iter().partition(|intent| has_dropped(intent.name));
    causes(metric, &suspects, &rest)
}

/// Tests whether an intent's shortfall exceeds that of all the others together.
fn fell_further_than_others(intent: &IntentDeviation, all: &[IntentDeviation]) -> bool {
    let others: Vec<_> = all
        .iter()
        .filter(|other| other.name != intent.name)
        .collect();
    let Some(of_others) = Shortfall::of(&others) else {
        return false;
    };
    let excess = intent.deviation.shortfall() - of_others.mean;
    let std_error = (intent.variance() + of_others.variance).sqrt();
    normal_tail(excess / std_error) < SIGNIFICANCE_LEVEL / all.len() as f64
}

/// The mean shortfall of several intents, and the variance of that mean.
struct Shortfall {
    mean: f64,
    variance: f64,
}

impl Shortfall {
    /// Returns `None` if there are no intents.
    fn of(intents: &[&IntentDeviation]) -> Option<Self> {
        if intents.is_empty() {
            return None;
        }
        let total_share: f64 = intents.iter().map(|intent| intent.share).sum();
        let mut mean = 0.0;
        let mut variance = 0.0;
        for intent in intents {
            let weight = intent.share / total_share;
            mean += weight * intent.deviation.shortfall();
            variance += weight.powi(2) * intent.variance();
        }
        Some(Self { mean, variance })
    }
}

/// Returns the suspects that fell several times as far as the rest, the largest share first.
fn causes(metric: &Metric, suspects: &[&IntentDeviation], rest: &[&IntentDeviation]) -> Vec<Cause> {
    let Some(of_rest) = Shortfall::of(rest) else {
        return Vec::new();
    };
    let min_shortfall = (of_rest.mean * MIN_SHORTFALL_RATIO).max(0.0);
    let mut blamed = suspects.to_vec();
    blamed.retain(|intent| intent.deviation.shortfall() > min_shortfall);
    blamed.sort_by(|a, b| b.contribution().total_cmp(&a.contribution()));

    // Other intents that improved must not raise a share above the whole.
    let whole_change = f64::max(
        total_contribution(suspects) + total_contribution(rest),
        total_contribution(&blamed),
    );
    let mut causes = Vec::new();
    for intent in blamed {
        let Some(name) = intent.name else { continue };
        let Deviation { observed, expected } = intent.deviation;
        causes.push(Cause {
            intent: name.to_owned(),
            mean: on_own_scale(metric, observed.mean),
            usual: (!intent.is_new).then(|| on_own_scale(metric, expected.mean)),
            share: rounded(intent.contribution() / whole_change),
        });
    }
    causes.truncate(MAX_CAUSES);
    causes
}

fn total_contribution(intents: &[&IntentDeviation]) -> f64 {
    intents.iter().map(|intent| intent.contribution()).sum()
}
