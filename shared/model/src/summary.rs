//! A run's totals, and whether they are good enough to publish.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::analysis::findings::Category;
use crate::run::Status;
use crate::stats::Estimate;
use crate::verdict::{METRICS, Metric};

/// On a small day one bad reply is a large share, and no reason to withhold the file.
const UNSCORED_ALWAYS_TOLERATED: u64 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub turns: u64,
    pub scored_turns: u64,
    pub unscored_turns: u64,
    /// Turns without an answer to judge.
    pub skipped_turns: u64,
    pub sessions: u64,
    pub scored_sessions: u64,
    pub unscored_sessions: u64,
    /// Rows of the file in which a zero stands for a missing verdict, the turn's or its session's.
    pub zero_filled_rows: u64,
    /// How many turns and sessions have no verdict, by reason.
    pub reasons: BTreeMap<String, u64>,
    /// Over scored turns and sessions only. A session counts once.
    pub metrics: BTreeMap<String, Estimate>,
    /// The team's own metrics, as they were defined that night.
    pub own_metrics: Vec<Metric>,
    /// A digest of the model, the rubrics and the mode. Only runs that share it can be compared.
    pub judge: String,
    /// The metrics that are worse than on recent nights.
    pub regressed: Vec<String>,
    /// How many turns or sessions show each kind of trouble. The findings list only the worst.
    pub flagged: BTreeMap<Category, u64>,
}

/// Why a run's numbers must not be published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    Unfinished,
    MixedJudges,
    MostlyUnanswered,
    TooManyUnscored { unscored: u64, verdicts: u64 },
}

impl Summary {
    pub fn definitions(&self) -> impl Iterator<Item = &Metric> {
        METRICS.iter().chain(&self.own_metrics)
    }

    pub fn mean(&self, metric: &str) -> Option<f64> {
        self.metrics.get(metric).map(|estimate| estimate.mean)
    }

    pub fn finished_turns(&self) -> u64 {
        self.scored_turns + self.unscored_turns + self.skipped_turns
    }

    pub fn unscored(&self) -> u64 {
        self.unscored_turns + self.unscored_sessions
    }

    /// The status of a run that ends with these totals.
    pub fn status(&self) -> Status {
        if self.unscored() == 0 {
            Status::Completed
        } else {
            Status::Partial
        }
    }

    pub fn check(&self, max_unscored_ratio: f64) -> Result<(), Unfit> {
        let (unscored, verdicts) = (
            self.unscored(),
            self.turns - self.skipped_turns + self.sessions,
        );
        if self.finished_turns() < self.turns
            || self.scored_sessions + self.unscored_sessions < self.sessions
        {
            Err(Unfit::Unfinished)
        } else if self.skipped_turns * 2 > self.turns {
            Err(Unfit::MostlyUnanswered)
        } else if unscored > UNSCORED_ALWAYS_TOLERATED
            && unscored as f64 / verdicts as f64 > max_unscored_ratio
        {
            Err(Unfit::TooManyUnscored { unscored, verdicts })
        } else {
            Ok(())
        }
    }
}

/// `a 3, b 1`, for a message.
pub fn list_counts<K: std::fmt::Display>(counts: &BTreeMap<K, u64>) -> String {
    let listed: Vec<_> = counts
        .iter()
        .map(|(name, count)| format!("{name} {count}"))
        .collect();
    if listed.is_empty() {
        "none".to_owned()
    } else {
        listed.join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(scored: u64, unscored: u64, skipped: u64) -> Result<Status, Unfit> {
        let summary = Summary {
            turns: scored + unscored + skipped,
            scored_turns: scored,
            unscored_turns: unscored,
            skipped_turns: skipped,
            sessions: 1,
            scored_sessions: 1,
            ..Summary::default()
        };
        summary.check(0.05).map(|()| summary.status())
    }

    #[test]
    fn a_run_is_published_only_with_few_gaps() {
        assert_eq!(check(5, 0, 5), Ok(Status::Completed));
        assert_eq!(check(4, 0, 5), Err(Unfit::MostlyUnanswered));
        assert_eq!(check(1, 2, 0), Ok(Status::Partial));
        assert_eq!(check(94, 5, 50), Ok(Status::Partial));
        assert_eq!(
            check(93, 5, 50),
            Err(Unfit::TooManyUnscored {
                unscored: 5,
                verdicts: 99
            })
        );
        assert_eq!(
            Summary {
                turns: 1,
                ..Summary::default()
            }
            .check(0.05),
            Err(Unfit::Unfinished)
        );
        assert_eq!(Summary::default().check(0.05), Ok(()));
    }
}
