//! A run's totals, and whether they are good enough to publish.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::history::{ValueChange, Volume};
use super::{Category, Gaps};
use crate::conversation::{Level, NoAnswer};
use crate::judging::metric::{ANSWER_RATE, ANSWER_RATE_METRIC};
use crate::judging::{BUILT_IN_METRICS, Metric, Unscored};
use crate::stats::Estimate;
use crate::stats::regression::Untested;
use crate::text::digest;

/// On a small day one bad reply is a large share, and no reason to withhold the file.
const UNSCORED_ALWAYS_TOLERATED: u64 = 2;

/// Why a turn or a session has no scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoVerdict {
    /// The turn has no answer, so the judge was not asked.
    Skipped(NoAnswer),
    /// The judge was asked, and gave no usable verdict.
    Unscored(Unscored),
}

impl NoVerdict {
    /// Returns the reason's spelling.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Skipped(reason) => reason.as_str(),
            Self::Unscored(reason) => reason.as_str(),
        }
    }
}

/// Reasons are listed alphabetically.
impl Ord for NoVerdict {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for NoVerdict {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for NoVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for NoVerdict {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let skipped = text.parse().map(Self::Skipped);
        skipped.or_else(|_| text.parse().map(Self::Unscored))
    }
}

impl Serialize for NoVerdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// A run's totals and overall metrics.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    /// The number of sampled turns.
    pub turns: u64,
    /// The number of turns that have a verdict.
    pub scored_turns: u64,
    /// The number of turns for which the judge gave no usable verdict.
    pub unscored_turns: u64,
    /// The number of turns that have no answer to judge.
    pub skipped_turns: u64,
    /// The number of sampled sessions.
    pub sessions: u64,
    /// The number of sessions that have a verdict.
    pub scored_sessions: u64,
    /// The number of sessions for which the judge gave no usable verdict.
    pub unscored_sessions: u64,
    /// The number of sessions that have no turn to assess, and so no verdict.
    pub skipped_sessions: u64,
    /// The number of sessions that are so long that their turns have less weight in the means.
    pub outsized_sessions: u64,
    /// The number of verdicts that were given without something that the agent knew, because it
    /// was not recorded.
    pub blind_verdicts: u64,
    /// The number of verdicts for which the conversation had to be cut.
    pub cut_verdicts: u64,
    /// The number of verdicts that were taken from earlier runs, and so cost nothing.
    pub reused_verdicts: u64,
    /// The number of rows of the file in which a zero stands for a missing verdict, whether the
    /// turn's or its session's.
    pub zero_filled_rows: u64,
    /// The number of turns and sessions that have no verdict, by reason.
    pub reasons: BTreeMap<NoVerdict, u64>,
    /// Each metric's mean over the scored turns or sessions. A session counts once.
    pub metrics: BTreeMap<String, Estimate>,
    /// The team's own metrics, as they were defined that night.
    pub own_metrics: Vec<Metric>,
    /// One digest of the judges of both levels.
    pub judge: String,
    /// The digest of each level's judge. A summary in format version 1 has none.
    pub judges: BTreeMap<Level, String>,
    /// The number of verdicts from each model that the provider's replies named.
    pub judge_models: BTreeMap<String, u64>,
    /// How those models differ from last night's, if the judge's settings do not.
    pub judge_model_change: Option<ValueChange>,
    /// The level that the alarm expected of each metric that it tested.
    pub usual: BTreeMap<String, f64>,
    /// The names of the metrics that are worse than on recent nights, overall or in an intent.
    pub regressed: Vec<String>,
    /// The metrics that the alarm could not test, with the reason.
    pub alarms_off: BTreeMap<String, Untested>,
    /// The day's number of sessions beside that of like days, if there is enough history.
    pub volume: Option<Volume>,
    /// The number of turns or sessions that show each kind of trouble. The findings list only the
    /// worst. An unusual volume and a change of the judge's model count as one each.
    pub flagged: BTreeMap<Category, u64>,
}

/// Why a run's numbers must not be published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PublishBlocker {
    /// Some turns or sessions have not been judged yet.
    Unfinished,
    /// The verdicts come from more than one judge.
    MixedJudges,
    /// More than half of the turns that needed an answer could not be read.
    MostlyUnreadable,
    /// The share of unscored verdicts is over the limit.
    TooManyUnscored {
        /// The number of unscored turns and sessions.
        unscored: u64,
        /// The number of verdicts that were asked for.
        verdicts: u64,
    },
}

impl Summary {
    /// Iterates over the definitions of the built-in metrics, and then of the team's own.
    pub fn definitions(&self) -> impl Iterator<Item = &Metric> {
        let built_in = BUILT_IN_METRICS.iter().chain([&ANSWER_RATE_METRIC]);
        built_in.chain(&self.own_metrics)
    }

    /// Iterates over the definitions of the metrics that the judge scores.
    pub fn judged_metrics(&self) -> impl Iterator<Item = &Metric> {
        BUILT_IN_METRICS.iter().chain(&self.own_metrics)
    }

    /// Records the digest of each level's judge.
    pub fn set_judges(&mut self, judges: BTreeMap<Level, String>) {
        let digests: Vec<_> = judges.values().map(String::as_str).collect();
        self.judge = digest(&digests, 16);
        self.judges = judges;
    }

    /// Returns a text that is the same for all runs whose settings judge `metric` alike.
    pub fn judge_of(&self, metric: &Metric) -> &str {
        if metric.name == ANSWER_RATE {
            return "";
        }
        self.judges.get(&metric.level).unwrap_or(&self.judge)
    }

    /// Returns the number of turns in which the agent failed or was blocked.
    pub fn failed_turns(&self) -> u64 {
        self.count_skipped(NoAnswer::is_agent_failure)
    }

    /// Returns the number of turns that could not be read.
    pub fn unreadable_turns(&self) -> u64 {
        self.count_skipped(NoAnswer::is_unreadable)
    }

    /// Returns the number of turns that needed an answer, which is all but the closing messages.
    pub fn turns_to_answer(&self) -> u64 {
        self.turns - self.count_skipped(|reason| reason == NoAnswer::Closing)
    }

    /// Returns the number of turns that were skipped for each reason that `wanted` accepts.
    pub fn skipped(&self, wanted: fn(NoAnswer) -> bool) -> BTreeMap<NoVerdict, u64> {
        let mut reasons = self.reasons.clone();
        reasons.retain(|reason, _| matches!(reason, NoVerdict::Skipped(why) if wanted(*why)));
        reasons
    }

    fn count_skipped(&self, wanted: fn(NoAnswer) -> bool) -> u64 {
        self.skipped(wanted).values().sum()
    }

    /// Returns a metric's mean, if anything has a score for it.
    pub fn mean(&self, metric: &str) -> Option<f64> {
        self.metrics.get(metric).map(|estimate| estimate.mean)
    }

    /// Returns whether a metric is worse than on recent nights.
    pub fn has_regressed(&self, metric: &str) -> bool {
        self.regressed.iter().any(|name| name == metric)
    }

    /// Returns whether the day has far more or far fewer sessions than like days.
    pub fn has_unusual_volume(&self) -> bool {
        self.volume.is_some_and(|volume| volume.unusual.is_some())
    }

    /// Returns the number of turns and sessions for which the judge gave no usable verdict.
    pub fn unscored(&self) -> u64 {
        self.unscored_turns + self.unscored_sessions
    }

    /// Checks that the totals are good enough to publish.
    pub fn check(&self, max_unscored_ratio: f64) -> Result<(), PublishBlocker> {
        let finished_turns = self.scored_turns + self.unscored_turns + self.skipped_turns;
        let finished_sessions =
            self.scored_sessions + self.unscored_sessions + self.skipped_sessions;
        if finished_turns < self.turns || finished_sessions < self.sessions {
            return Err(PublishBlocker::Unfinished);
        }
        if self.unreadable_turns() * 2 > self.turns_to_answer() {
            return Err(PublishBlocker::MostlyUnreadable);
        }
        let unscored = self.unscored();
        let verdicts = self.turns - self.skipped_turns + self.sessions - self.skipped_sessions;
        let ratio = unscored as f64 / verdicts as f64;
        if unscored > UNSCORED_ALWAYS_TOLERATED && ratio > max_unscored_ratio {
            return Err(PublishBlocker::TooManyUnscored { unscored, verdicts });
        }
        Ok(())
    }

    pub(super) fn count_scored(&mut self, level: Level, gaps: Gaps) {
        self.blind_verdicts += u64::from(gaps.is_blind);
        self.cut_verdicts += u64::from(gaps.is_cut);
        match level {
            Level::Turn => self.scored_turns += 1,
            Level::Session => self.scored_sessions += 1,
        }
    }

    pub(super) fn count_missing(&mut self, level: Level, reason: NoVerdict) {
        match (reason, level) {
            (NoVerdict::Skipped(_), _) => self.skipped_turns += 1,
            (NoVerdict::Unscored(_), Level::Turn) => self.unscored_turns += 1,
            (NoVerdict::Unscored(_), Level::Session) => self.unscored_sessions += 1,
        }
        *self.reasons.entry(reason).or_default() += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(scored: u64, unscored: u64, skipped: u64) -> Result<(), PublishBlocker> {
        let summary = Summary {
            turns: scored + unscored + skipped,
            scored_turns: scored,
            unscored_turns: unscored,
            skipped_turns: skipped,
            reasons: [(NoVerdict::Skipped(NoAnswer::NotFound), skipped)].into(),
            sessions: 1,
            scored_sessions: 1,
            ..Summary::default()
        };
        summary.check(0.05)
    }

    #[test]
    fn a_run_is_published_only_with_few_gaps() {
        assert_eq!(check(5, 0, 5), Ok(()));
        assert_eq!(check(4, 0, 5), Err(PublishBlocker::MostlyUnreadable));
        assert_eq!(check(1, 2, 0), Ok(()));
        assert_eq!(check(94, 5, 50), Ok(()));
        let too_many = PublishBlocker::TooManyUnscored {
            unscored: 5,
            verdicts: 99,
        };
        assert_eq!(check(93, 5, 50), Err(too_many));
        let unjudged = Summary {
            turns: 1,
            ..Summary::default()
        };
        assert_eq!(unjudged.check(0.05), Err(PublishBlocker::Unfinished));
        assert_eq!(Summary::default().check(0.05), Ok(()));
    }

    #[test]
    fn crashes_and_closing_messages_hold_no_file_back() {
        for reason in [NoAnswer::AgentError, NoAnswer::Closing] {
            let summary = Summary {
                turns: 10,
                scored_turns: 1,
                skipped_turns: 9,
                reasons: [(NoVerdict::Skipped(reason), 9)].into(),
                ..Summary::default()
            };
            assert_eq!(summary.check(0.05), Ok(()), "{reason}");
        }
    }
}
