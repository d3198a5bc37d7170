//! Sums a run up in one pass over its sessions: totals, estimates, and the conversations most worth reading.

pub mod findings;
pub mod history;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use self::findings::Suspects;
use crate::stats::{Clusters, Estimate};
use crate::summary::Summary;
use crate::turn::most_common;
use crate::verdict::Level;

/// Stands for the intent or channel of a turn that has none.
pub const UNKNOWN: &str = "(none)";
/// An intent can be free text. So many are counted, and the largest `MOST_PARTS` are kept.
const MOST_COUNTED: usize = 2000;
const MOST_PARTS: usize = 50;

crate::spelled_enum! {
    pub enum Dimension {
        Intent = "intent",
        Channel = "channel",
    }
}

/// A metric within one intent or channel.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Part {
    pub dimension: Dimension,
    pub value: String,
    pub metric: String,
    #[serde(flatten)]
    pub estimate: Estimate,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Judged {
    #[default]
    NotYet,
    /// The turn has no answer, for this reason.
    Skipped(String),
    Unscored(String),
    Scored(Vec<(Cow<'static, str>, f64)>),
}

impl Judged {
    fn score(&self, metric: &str) -> Option<f64> {
        let Self::Scored(scores) = self else {
            return None;
        };
        scores
            .iter()
            .find(|(name, _)| name == metric)
            .map(|(_, score)| *score)
    }
}

/// A turn, without its text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub item_id: String,
    pub intent: Option<String>,
    pub channel: Option<String>,
    pub repeated: bool,
    pub intent_streak: u64,
    pub ungrounded: Option<String>,
    pub judged: Judged,
}

#[derive(Default)]
pub struct Analysis {
    totals: Summary,
    whole: Tally,
    by_intent: BTreeMap<String, Tally>,
    by_channel: BTreeMap<String, Tally>,
    pub suspects: Suspects,
}

impl Analysis {
    pub fn add(&mut self, turns: &[Line], session: &Judged) {
        self.totals.sessions += 1;
        for turn in turns {
            self.totals.turns += 1;
            let is_whole = matches!(
                (&turn.judged, session),
                (Judged::Scored(_), Judged::Scored(_))
            );
            self.totals.zero_filled_rows += u64::from(!is_whole);
            self.count(
                Level::Turn,
                &turn.judged,
                [turn.intent.as_deref(), turn.channel.as_deref()],
            );
        }
        let intent = most_common(turns.iter().map(|turn| &turn.intent));
        self.count(
            Level::Session,
            session,
            [intent, most_common(turns.iter().map(|turn| &turn.channel))],
        );
        self.suspects.examine(turns, session);
    }

    pub fn summary(&self) -> Summary {
        Summary {
            metrics: self.whole.estimates().collect(),
            flagged: self.suspects.counts(),
            ..self.totals.clone()
        }
    }

    /// The largest parts first.
    pub fn parts(&self) -> Vec<Part> {
        let mut parts = Vec::new();
        for (dimension, tallies) in [
            (Dimension::Intent, &self.by_intent),
            (Dimension::Channel, &self.by_channel),
        ] {
            let mut tallies: Vec<_> = tallies.iter().collect();
            tallies.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.turns));
            for (value, tally) in tallies.into_iter().take(MOST_PARTS) {
                parts.extend(tally.estimates().map(|(metric, estimate)| Part {
                    dimension,
                    value: value.clone(),
                    metric,
                    estimate,
                }));
            }
        }
        parts
    }

    fn count(&mut self, level: Level, judged: &Judged, values: [Option<&str>; 2]) {
        let totals = &mut self.totals;
        match (judged, level) {
            (Judged::NotYet, _) => {}
            (Judged::Skipped(_), _) => totals.skipped_turns += 1,
            (Judged::Unscored(_), Level::Turn) => totals.unscored_turns += 1,
            (Judged::Unscored(_), Level::Session) => totals.unscored_sessions += 1,
            (Judged::Scored(_), Level::Turn) => totals.scored_turns += 1,
            (Judged::Scored(_), Level::Session) => totals.scored_sessions += 1,
        }
        if let Judged::Skipped(reason) | Judged::Unscored(reason) = judged {
            *totals.reasons.entry(reason.clone()).or_default() += 1;
        }
        self.whole.add(totals.sessions, level, judged);
        for (tallies, value) in [&mut self.by_intent, &mut self.by_channel]
            .into_iter()
            .zip(values)
        {
            let value = value.unwrap_or(UNKNOWN);
            if tallies.len() < MOST_COUNTED && !tallies.contains_key(value) {
                tallies.insert(value.to_owned(), Tally::default());
            }
            tallies
                .get_mut(value)
                .into_iter()
                .for_each(|tally| tally.add(totals.sessions, level, judged));
        }
    }
}

#[derive(Default)]
struct Tally {
    turns: u64,
    sessions: u64,
    metrics: BTreeMap<Cow<'static, str>, (Level, Clusters)>,
}

impl Tally {
    fn add(&mut self, session: u64, level: Level, judged: &Judged) {
        *(if level == Level::Turn {
            &mut self.turns
        } else {
            &mut self.sessions
        }) += 1;
        let Judged::Scored(scores) = judged else {
            return;
        };
        for (name, score) in scores {
            self.metrics
                .entry(name.clone())
                .or_insert((level, Clusters::default()))
                .1
                .add(session, *score);
        }
    }

    fn estimates(&self) -> impl Iterator<Item = (String, Estimate)> {
        self.metrics.iter().filter_map(|(name, (level, clusters))| {
            Some((
                name.to_string(),
                clusters.estimate(if *level == Level::Turn {
                    self.turns
                } else {
                    self.sessions
                })?,
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_counts_once_and_a_missing_verdict_is_in_no_mean() {
        let scored = |name: &'static str, score| Judged::Scored(vec![(name.into(), score)]);
        let line = |intent: &str, judged| Line {
            intent: Some(intent.into()),
            judged,
            ..Line::default()
        };
        let mut analysis = Analysis::default();
        let long = [
            line("hello", scored("q", 1.0)),
            line("bill", scored("q", 0.5)),
            line("bill", Judged::Unscored("bad".into())),
        ];
        analysis.add(&long, &scored("solved", 1.0));
        analysis.add(&[line("hello", scored("q", 0.0))], &scored("solved", 0.0));

        let summary = analysis.summary();
        let figures = |estimate: &Estimate| (estimate.mean, estimate.n, estimate.coverage);
        assert_eq!(
            [
                figures(&summary.metrics["q"]),
                figures(&summary.metrics["solved"])
            ],
            [(0.5, 3, 0.75), (0.5, 2, 1.0)]
        );
        let bill: Vec<_> = analysis
            .parts()
            .iter()
            .filter(|part| part.value == "bill")
            .map(|part| figures(&part.estimate))
            .collect();
        assert_eq!(
            (bill, summary.zero_filled_rows),
            (vec![(0.5, 1, 0.5), (1.0, 1, 1.0)], 1)
        );
    }
}
