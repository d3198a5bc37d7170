//! Keeps an outsized session, such as a bot's, from setting a mean of turns.
//!
//! Every turn has the same weight, unless its session is far longer than the run's others. Such a
//! session counts as much as one of the median length. The median is known only after the last
//! session, so the sums of long sessions are kept apart until then.

use std::collections::BTreeMap;

use crate::conversation::Level;
use crate::stats::Clusters;

/// People do have conversations of this many turns, so no shorter session is outsized.
pub(super) const MIN_TURN_LIMIT: u64 = 50;
/// For an agent with long conversations, the limit doubles until it is this many times the median.
const MIN_LIMIT_IN_MEDIANS: u64 = 5;

/// Identifies the session that a score belongs to.
#[derive(Clone, Copy)]
pub(super) struct SessionKey {
    /// Its position in the run.
    pub number: u64,
    /// The number of its turns.
    pub turns: u64,
}

/// Says which of a run's sessions are outsized, and how much each of those counts.
#[derive(Clone, Copy)]
pub(super) struct Weighting {
    /// A session with more turns than this is outsized.
    turn_limit: u64,
    median_turns: u64,
}

/// The number of sessions of each length.
#[derive(Default)]
pub(super) struct SessionLengths(BTreeMap<u64, u64>);

impl SessionLengths {
    pub fn add(&mut self, turns: u64) {
        *self.0.entry(turns).or_default() += 1;
    }

    pub fn weighting(&self) -> Weighting {
        let median_turns = self.median();
        Weighting {
            turn_limit: limit_that_allows(median_turns * MIN_LIMIT_IN_MEDIANS),
            median_turns,
        }
    }

    pub fn count_outsized(&self, weighting: Weighting) -> u64 {
        let outsized = self.0.range(weighting.turn_limit + 1..);
        outsized.map(|(_, sessions)| sessions).sum()
    }

    /// Returns the median length, and of two middle lengths the shorter.
    fn median(&self) -> u64 {
        let all: u64 = self.0.values().sum();
        let mut seen = 0;
        for (turns, sessions) in &self.0 {
            seen += sessions;
            if seen * 2 >= all {
                return *turns;
            }
        }
        0
    }
}

/// Returns the least of the limits 50, 100, 200 and so on that allows this many turns.
fn limit_that_allows(turns: u64) -> u64 {
    MIN_TURN_LIMIT * turns.div_ceil(MIN_TURN_LIMIT).next_power_of_two()
}

/// The running sums of one metric, to which a [`Weighting`] can be applied at the end.
#[derive(Default)]
pub(super) struct WeightedClusters {
    ordinary: Clusters,
    /// The sessions that could prove outsized, by the least limit that allows them.
    long: BTreeMap<u64, LongSessions>,
}

/// The same sessions, summed in both of the ways in which they may have to count.
#[derive(Default)]
struct LongSessions {
    in_full: Clusters,
    as_one_turn_each: Clusters,
}

impl WeightedClusters {
    pub fn add(&mut self, session: SessionKey, level: Level, value: f64) {
        // A score of a whole session counts once, however long the session is.
        if level == Level::Session || session.turns <= MIN_TURN_LIMIT {
            self.ordinary.add(session.number, value);
            return;
        }
        let long = self
            .long
            .entry(limit_that_allows(session.turns))
            .or_default();
        long.in_full.add(session.number, value);
        let weight = 1.0 / session.turns as f64;
        long.as_one_turn_each
            .add_weighted(session.number, value, weight);
    }

    /// Returns the sums of all the sessions, in which the outsized ones have less weight.
    pub fn weighted(&self, weighting: Weighting) -> Clusters {
        let mut all = self.ordinary;
        for (limit, long) in &self.long {
            if *limit <= weighting.turn_limit {
                all.merge(&long.in_full, 1.0);
            } else {
                all.merge(&long.as_one_turn_each, weighting.median_turns as f64);
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::Estimate;

    /// Returns the estimate for nine sessions that score 1 and one that scores 0.
    fn estimate(usual_turns: u64, odd_turns: u64) -> Estimate {
        let mut lengths = SessionLengths::default();
        let mut clusters = WeightedClusters::default();
        for number in 0..10 {
            let is_odd = number == 4;
            let turns = if is_odd { odd_turns } else { usual_turns };
            lengths.add(turns);
            for _ in 0..turns {
                clusters.add(
                    SessionKey { number, turns },
                    Level::Turn,
                    f64::from(!is_odd),
                );
            }
        }
        clusters.weighted(lengths.weighting()).estimate(0).unwrap()
    }

    #[test]
    fn an_outsized_session_counts_as_one_of_the_median_length() {
        for (usual_turns, odd_turns) in [(1, 51), (4, 500), (10, 51), (11, 101), (70, 1900)] {
            let expected = Estimate {
                n: 9 * usual_turns + odd_turns,
                ..estimate(usual_turns, usual_turns)
            };
            assert_eq!(expected.mean, 0.9);
            assert_eq!(estimate(usual_turns, odd_turns), expected);
        }
    }

    #[test]
    fn any_other_run_has_the_plain_mean_of_its_turns() {
        for (usual_turns, odd_turns) in [(1, 50), (11, 100), (70, 400), (600, 2)] {
            let found = estimate(usual_turns, odd_turns);
            let plain_mean = (9 * usual_turns) as f64 / found.n as f64;
            assert!((found.mean - plain_mean).abs() < 1e-6, "{found:?}");
        }
    }
}
