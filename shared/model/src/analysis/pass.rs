//! One pass over a run's sessions, which gathers its totals and metrics in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::weights::{MIN_TURN_LIMIT, SessionKey, SessionLengths, WeightedClusters, Weighting};
use super::{FindingCandidates, NoVerdict, Summary};
use crate::conversation::{Dimension, DimensionValues, Level};
use crate::ids::ItemId;
use crate::judging::metric::ANSWER_RATE;
use crate::judging::{Metric, MetricName, Scores};
use crate::stats::Estimate;

/// The value under which turns are counted that have none for a dimension.
pub const NO_VALUE: &str = "(none)";
/// An intent can be free text, so only this many values of a dimension are counted.
const MAX_VALUES_COUNTED: usize = 2000;
/// Of those, metrics are kept for this many: the ones with the most turns.
const MAX_VALUES_KEPT: usize = 50;

/// A metric over the turns or sessions that have one value of a dimension.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DimensionMetric {
    /// The dimension, such as the intent.
    pub dimension: Dimension,
    /// Its value, such as `billing`.
    pub value: String,
    /// The metric's name.
    pub metric: String,
    /// The metric's mean and interval.
    #[serde(flatten)]
    pub estimate: Estimate,
}

/// How far a turn or a session has been judged.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum VerdictState {
    /// The judge has not been asked yet.
    #[default]
    Pending,
    /// It will have no scores, for this reason.
    Missing(NoVerdict),
    /// It has these scores, which were given with these gaps.
    Scored(Scores, Gaps),
}

/// What the judge did not see of what the agent knew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    /// Some of it was never recorded.
    pub is_blind: bool,
    /// Some of it was cut from the prompt.
    pub is_cut: bool,
}

impl VerdictState {
    /// Returns the score for a metric, if there is one.
    pub fn score(&self, metric: &str) -> Option<f64> {
        match self {
            Self::Scored(scores, _) => scores.get(metric).copied(),
            Self::Pending | Self::Missing(_) => None,
        }
    }

    /// Returns a turn's value for a metric, which can also be the answer rate.
    pub fn turn_value(&self, metric: &str) -> Option<f64> {
        match self {
            _ if metric != ANSWER_RATE => self.score(metric),
            Self::Pending => None,
            Self::Missing(NoVerdict::Skipped(reason)) => reason.is_agent_failure().then_some(0.0),
            Self::Missing(NoVerdict::Unscored(_)) | Self::Scored(..) => Some(1.0),
        }
    }

    fn is_scored(&self) -> bool {
        matches!(self, Self::Scored(..))
    }

    /// Returns whether a turn in this state says anything about the agent, and so has a row.
    fn is_assessable(&self) -> bool {
        match self {
            Self::Missing(NoVerdict::Skipped(reason)) => reason.is_agent_failure(),
            _ => true,
        }
    }
}

/// A turn's scores and measures, without its text.
#[derive(Clone, Debug, PartialEq)]
pub struct TurnScores {
    /// The turn's item.
    pub item_id: ItemId,
    /// The turn's intent, channel and other dimensions.
    pub dimensions: DimensionValues,
    /// Whether the customer keeps sending this message.
    pub repeated: bool,
    /// The session's longest series of turns with one intent.
    pub intent_streak: u64,
    /// The amounts and dates in the answer that have no source, as one text.
    pub ungrounded: Option<String>,
    /// The verdict on the turn.
    pub verdict: VerdictState,
}

/// A session's scores and those of its turns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionScores {
    /// The session's id, as the source spells it.
    pub session_id: String,
    /// The turns, in order.
    pub turns: Vec<TurnScores>,
    /// The verdict on the whole session.
    pub verdict: VerdictState,
}

impl SessionScores {
    /// Returns whether the session is long enough to be outsized in some run.
    pub fn is_long(&self) -> bool {
        self.turns.len() as u64 > MIN_TURN_LIMIT
    }
}

/// The running totals of the sessions that have been added so far.
pub struct Analysis {
    totals: Summary,
    lengths: SessionLengths,
    overall: Tally,
    breakdowns: Vec<Breakdown>,
    candidates: FindingCandidates,
}

impl Analysis {
    /// Starts an analysis of the built-in metrics and `own_metrics`, split by each of `dimensions`.
    pub fn new(dimensions: &[Dimension], own_metrics: Vec<Metric>) -> Self {
        Self {
            totals: Summary {
                own_metrics,
                ..Summary::default()
            },
            lengths: SessionLengths::default(),
            overall: Tally::default(),
            breakdowns: dimensions.iter().cloned().map(Breakdown::new).collect(),
            candidates: FindingCandidates::default(),
        }
    }

    /// Adds a session and its turns.
    pub fn add(&mut self, session: &SessionScores) {
        self.totals.sessions += 1;
        let key = SessionKey {
            number: self.totals.sessions,
            turns: session.turns.len() as u64,
        };
        self.lengths.add(key.turns);
        for turn in &session.turns {
            self.totals.turns += 1;
            let has_both_verdicts = turn.verdict.is_scored() && session.verdict.is_scored();
            if turn.verdict.is_assessable() && !has_both_verdicts {
                self.totals.zero_filled_rows += 1;
            }
            self.add_verdict(key, Level::Turn, &turn.verdict, &turn.dimensions);
        }
        let mut states = session.turns.iter().map(|turn| &turn.verdict);
        if !states.any(VerdictState::is_assessable) {
            self.totals.skipped_sessions += 1;
            return;
        }
        let of_turns = session.turns.iter().map(|turn| &turn.dimensions);
        let dimensions = DimensionValues::of_session(of_turns);
        self.add_verdict(key, Level::Session, &session.verdict, &dimensions);
        self.candidates.examine(session);
    }

    /// Returns the totals and the overall metrics.
    pub fn summary(&self) -> Summary {
        let weighting = self.lengths.weighting();
        Summary {
            metrics: self.overall.estimates(weighting).collect(),
            outsized_sessions: self.lengths.count_outsized(weighting),
            flagged: self.candidates.counts(),
            ..self.totals.clone()
        }
    }

    /// Returns the metrics by dimension. Within a dimension, the largest value is first.
    pub fn dimension_metrics(&self) -> Vec<DimensionMetric> {
        let weighting = self.lengths.weighting();
        self.breakdowns
            .iter()
            .flat_map(|breakdown| breakdown.metrics(weighting))
            .collect()
    }

    /// Returns the conversations that are most worth reading.
    pub fn candidates(&self) -> &FindingCandidates {
        &self.candidates
    }

    fn add_verdict(
        &mut self,
        session: SessionKey,
        level: Level,
        verdict: &VerdictState,
        values: &DimensionValues,
    ) {
        match verdict {
            VerdictState::Pending => {}
            VerdictState::Missing(reason) => self.totals.count_missing(level, *reason),
            VerdictState::Scored(_, gaps) => self.totals.count_scored(level, *gaps),
        }
        if !verdict.is_assessable() {
            return;
        }
        self.overall.add(session, level, verdict);
        for breakdown in &mut self.breakdowns {
            if let Some(tally) = breakdown.tally_for(values) {
                tally.add(session, level, verdict);
            }
        }
    }
}

/// A tally for each value of one dimension.
struct Breakdown {
    dimension: Dimension,
    by_value: BTreeMap<String, Tally>,
}

impl Breakdown {
    fn new(dimension: Dimension) -> Self {
        Self {
            dimension,
            by_value: BTreeMap::new(),
        }
    }

    /// Returns `None` for a new value once [`MAX_VALUES_COUNTED`] have been seen.
    fn tally_for(&mut self, values: &DimensionValues) -> Option<&mut Tally> {
        let value = values.get(&self.dimension).unwrap_or(NO_VALUE);
        if self.by_value.len() < MAX_VALUES_COUNTED && !self.by_value.contains_key(value) {
            self.by_value.insert(value.to_owned(), Tally::default());
        }
        self.by_value.get_mut(value)
    }

    fn metrics(&self, weighting: Weighting) -> Vec<DimensionMetric> {
        // Most agents log only some of these, and a split into one unknown value says nothing.
        if self.dimension.names_software() && self.by_value.keys().all(|value| value == NO_VALUE) {
            return Vec::new();
        }
        let mut largest: Vec<_> = self.by_value.iter().collect();
        largest.sort_by_key(|(_, tally)| Reverse(tally.turns));
        let mut metrics = Vec::new();
        for (value, tally) in largest.into_iter().take(MAX_VALUES_KEPT) {
            for (metric, estimate) in tally.estimates(weighting) {
                metrics.push(DimensionMetric {
                    dimension: self.dimension.clone(),
                    value: value.clone(),
                    metric,
                    estimate,
                });
            }
        }
        metrics
    }
}

/// The running sums of each metric over some turns and sessions.
#[derive(Default)]
struct Tally {
    turns: u64,
    sessions: u64,
    metrics: BTreeMap<MetricName, MetricSums>,
}

struct MetricSums {
    level: Level,
    clusters: WeightedClusters,
}

impl Tally {
    fn add(&mut self, session: SessionKey, level: Level, verdict: &VerdictState) {
        match level {
            Level::Turn => self.turns += 1,
            Level::Session => self.sessions += 1,
        }
        let mut add_value = |name: MetricName, value: f64| {
            let sums = self.metrics.entry(name).or_insert(MetricSums {
                level,
                clusters: WeightedClusters::default(),
            });
            sums.clusters.add(session, level, value);
        };
        if level == Level::Turn
            && let Some(value) = verdict.turn_value(ANSWER_RATE)
        {
            add_value(ANSWER_RATE.into(), value);
        }
        if let VerdictState::Scored(scores, _) = verdict {
            for (name, score) in scores {
                add_value(name.clone(), *score);
            }
        }
    }

    fn estimates(&self, weighting: Weighting) -> impl Iterator<Item = (String, Estimate)> {
        self.metrics.iter().filter_map(move |(name, sums)| {
            let eligible = match sums.level {
                Level::Turn => self.turns,
                Level::Session => self.sessions,
            };
            let estimate = sums.clusters.weighted(weighting).estimate(eligible)?;
            Some((name.to_string(), estimate))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::NoAnswer;
    use crate::ids::RunId;
    use crate::judging::Unscored;

    fn scored(metric: &'static str, score: f64) -> VerdictState {
        VerdictState::Scored([(metric.into(), score)].into(), Gaps::default())
    }

    fn turn(release: &str, verdict: VerdictState) -> TurnScores {
        let dimensions = [(Dimension::named("release"), release.to_owned())];
        TurnScores {
            item_id: RunId::from("r").batch(1).item(0),
            dimensions: dimensions.into_iter().collect(),
            repeated: false,
            intent_streak: 0,
            ungrounded: None,
            verdict,
        }
    }

    /// The mean, the number of scores, and the coverage.
    fn figures(estimate: &Estimate) -> (f64, u64, f64) {
        (estimate.mean, estimate.n, estimate.coverage)
    }

    #[test]
    fn only_the_agents_failures_lower_its_answer_rate() {
        let skipped = |reason| turn("r", VerdictState::Missing(NoVerdict::Skipped(reason)));
        let mut analysis = Analysis::new(&[], Vec::new());
        analysis.add(&SessionScores {
            session_id: String::new(),
            turns: vec![
                turn("r", scored("q", 1.0)),
                skipped(NoAnswer::AgentError),
                skipped(NoAnswer::TraceGone),
                skipped(NoAnswer::Closing),
            ],
            verdict: scored("solved", 0.0),
        });
        analysis.add(&SessionScores {
            session_id: String::new(),
            turns: vec![skipped(NoAnswer::NotFound)],
            verdict: VerdictState::Pending,
        });

        let summary = analysis.summary();
        assert_eq!(figures(&summary.metrics[ANSWER_RATE]), (0.5, 2, 1.0));
        assert_eq!(figures(&summary.metrics["solved"]), (0.0, 1, 1.0));
        assert_eq!((summary.skipped_sessions, summary.zero_filled_rows), (1, 1));
        assert_eq!(summary.check(0.0), Ok(()));
    }

    #[test]
    fn a_session_counts_once_and_a_missing_verdict_is_in_no_mean() {
        let unscored = VerdictState::Missing(NoVerdict::Unscored(Unscored::BadReply));
        let mut analysis = Analysis::new(&[Dimension::named("release")], Vec::new());
        analysis.add(&SessionScores {
            session_id: String::new(),
            turns: vec![
                turn("r1", scored("q", 1.0)),
                turn("r2", scored("q", 0.5)),
                turn("r2", unscored),
            ],
            verdict: scored("solved", 1.0),
        });
        analysis.add(&SessionScores {
            session_id: String::new(),
            turns: vec![turn("r1", scored("q", 0.0))],
            verdict: scored("solved", 0.0),
        });

        let summary = analysis.summary();
        assert_eq!(figures(&summary.metrics["q"]), (0.5, 3, 0.75));
        assert_eq!(figures(&summary.metrics["solved"]), (0.5, 2, 1.0));
        assert_eq!(summary.zero_filled_rows, 1);
        let second_release: Vec<_> = analysis
            .dimension_metrics()
            .iter()
            .filter(|metric| metric.value == "r2" && metric.metric != ANSWER_RATE)
            .map(|metric| figures(&metric.estimate))
            .collect();
        assert_eq!(second_release, [(0.5, 1, 0.5), (1.0, 1, 1.0)]);
    }
}
