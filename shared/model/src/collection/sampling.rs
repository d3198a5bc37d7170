//! Which sessions are judged, and in which batch.
//!
//! The sample is a bottom-k sample: the sessions are ranked by a hash of their ids, and the first
//! ones are kept. So a repeated run picks the same sessions, and a larger share only adds to them.

use chrono::NaiveDate;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::conversation::TraceRef;
use crate::time::Time;

/// The number of billionths in the whole.
const BILLION: u64 = 1_000_000_000;

/// A share from 0 to 1. It is held in billionths, so that 35% of 10 sessions is exactly 3.5 and
/// rounds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Share(u64);

impl Share {
    /// The share that keeps every session.
    pub const ALL: Self = Self(BILLION);

    /// Makes a share from a fraction, or returns `None` if that is not from 0 to 1. A fraction
    /// above zero never rounds to zero.
    pub fn new(fraction: f64) -> Option<Self> {
        if !(0.0..=1.0).contains(&fraction) {
            return None;
        }
        if fraction == 0.0 {
            return Some(Self(0));
        }
        let billionths = (fraction * BILLION as f64).round() as u64;
        Some(Self(billionths.max(1)))
    }

    /// Makes a share from the exact number that [`Share::billionths`] returned.
    pub fn from_billionths(billionths: u64) -> Self {
        Self(billionths.min(BILLION))
    }

    /// Returns the share exactly, for storing.
    pub fn billionths(self) -> u64 {
        self.0
    }

    /// Returns the share as a number from 0 to 1.
    pub fn fraction(self) -> f64 {
        self.0 as f64 / BILLION as f64
    }

    /// Returns this share of `total`, rounded half up. It is at least one, unless the share or
    /// `total` is zero.
    pub fn of(self, total: usize) -> usize {
        if self.0 == 0 || total == 0 {
            return 0;
        }
        let rounded = (total as u64 * self.0 + BILLION / 2) / BILLION;
        (rounded as usize).max(1)
    }
}

/// The rule that picks a day's sessions. The same rule always picks the same ones.
#[derive(Clone, Copy, Debug)]
pub struct SamplingRule<'a> {
    /// The agent's id, which seeds the ranking.
    pub agent_id: &'a str,
    /// The day that is judged, which also seeds the ranking.
    pub day: NaiveDate,
    /// The share of the sessions that is kept.
    pub share: Share,
    /// The most sessions that are kept, whatever the share.
    pub limit: Option<usize>,
}

impl SamplingRule<'_> {
    /// Sorts `turns` into sessions and returns the chosen ones, each with its turns in order.
    ///
    /// The oldest session comes first, so that a batch of them covers a short stretch of the day
    /// and is cheap to fetch.
    pub fn sessions<'t>(&self, turns: &'t mut [TraceRef]) -> Vec<&'t [TraceRef]> {
        turns.sort_unstable_by(|a, b| by_session_and_time(a).cmp(&by_session_and_time(b)));
        let mut sessions: Vec<_> = turns.chunk_by(TraceRef::same_session).collect();
        sessions.sort_by_cached_key(|session| self.rank(&session[0].session_id));
        sessions.truncate(self.sample_size(sessions.len()));
        sessions.sort_unstable_by_key(|session| (start_of(session), &session[0].session_id));
        sessions
    }

    /// Returns the same rule, which keeps no more than `limit` sessions if that is given.
    #[must_use]
    pub fn at_most(self, limit: Option<usize>) -> Self {
        Self {
            limit: self.limit.into_iter().chain(limit).min(),
            ..self
        }
    }

    /// Returns the number that are kept of this many sessions.
    pub fn sample_size(&self, sessions: usize) -> usize {
        let size = self.share.of(sessions);
        match self.limit {
            Some(limit) => size.min(limit),
            None => size,
        }
    }

    fn rank(&self, session_id: &str) -> [u8; 32] {
        Sha256::digest(format!("{}:{}:{session_id}", self.agent_id, self.day)).into()
    }
}

/// Returns the time of a session's first trace in the window.
fn start_of(session: &[TraceRef]) -> Option<Time> {
    let first = session.iter().find(|trace| trace.is_within_window());
    first.map(|trace| trace.at)
}

/// Returns a sort key. The trace's id breaks ties, so the source's own order does not matter.
fn by_session_and_time(turn: &TraceRef) -> (&str, Time, &str) {
    (&turn.session_id, turn.at, &turn.trace_id)
}

/// Groups whole sessions into batches of at most `turns_per_batch` turns. A session that is longer
/// than that gets a batch of its own.
pub fn batches<'s, 't>(
    sessions: &'s [&'t [TraceRef]],
    turns_per_batch: usize,
) -> Vec<&'s [&'t [TraceRef]]> {
    let mut batches = Vec::new();
    let mut batch_start = 0;
    let mut turns_in_batch = 0;
    for (position, session) in sessions.iter().enumerate() {
        let turns = session
            .iter()
            .filter(|trace| trace.is_within_window())
            .count();
        if turns_in_batch > 0 && turns_in_batch + turns > turns_per_batch {
            batches.push(&sessions[batch_start..position]);
            batch_start = position;
            turns_in_batch = 0;
        }
        turns_in_batch += turns;
    }
    if turns_in_batch > 0 {
        batches.push(&sessions[batch_start..]);
    }
    batches
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// Returns the turns of sessions `s0`, `s1` and so on, which have these lengths.
    fn turns(session_lengths: &[usize]) -> Vec<TraceRef> {
        let mut turns = Vec::new();
        for (session, length) in session_lengths.iter().enumerate() {
            for turn in 0..*length {
                turns.push(TraceRef::new(
                    format!("t{session}-{turn}"),
                    format!("s{session}"),
                    Time::from_timestamp((turn * 100 + session) as i64, 0).unwrap(),
                ));
            }
        }
        turns
    }

    fn chosen_ids(turns: &mut [TraceRef], share: f64, limit: Option<usize>) -> Vec<String> {
        let rule = SamplingRule {
            agent_id: "billing",
            day: "2026-08-13".parse().unwrap(),
            share: Share::new(share).unwrap(),
            limit,
        };
        rule.sessions(turns)
            .iter()
            .map(|session| session[0].session_id.clone())
            .collect()
    }

    #[test]
    fn sessions_are_ranked_by_their_hash() {
        // The order is that of `printf billing:2026-08-13:s0 | sha256sum`, and so on.
        let mut turns = turns(&[1; 10]);
        assert_eq!(chosen_ids(&mut turns, 0.3, None), ["s0", "s2", "s4"]);
        assert_eq!(chosen_ids(&mut turns, 0.3, Some(1)), ["s0"]);
    }

    #[test]
    fn the_count_is_rounded_half_up_and_never_to_nothing() {
        for (fraction, total, kept) in [
            (0.35, 10, 4),
            (0.25, 10, 3),
            (0.145, 100, 15),
            (0.24, 10, 2),
            (1e-12, 3, 1),
            (0.0, 9, 0),
            (0.5, 0, 0),
        ] {
            let share = Share::new(fraction).unwrap();
            assert_eq!(share.of(total), kept, "{fraction} of {total}");
        }
    }

    #[test]
    fn a_share_outside_zero_to_one_is_refused() {
        for fraction in [10.0, -0.1, f64::NAN] {
            assert_eq!(Share::new(fraction), None, "{fraction}");
        }
    }

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn a_larger_share_keeps_the_smaller_sample_whatever_the_order(
            session_lengths in vec(1_usize..5, 0..40),
            share in 0.0..1.0_f64,
            increase in 0.0..1.0_f64,
        ) {
            let mut turns = turns(&session_lengths);
            let smaller = chosen_ids(&mut turns, share, None);
            turns.reverse();
            let larger = chosen_ids(&mut turns, (share + increase).min(1.0), None);
            prop_assert!(smaller.iter().all(|session| larger.contains(session)));
        }

        #[test]
        fn batches_hold_every_session_whole(
            session_lengths in vec(1_usize..12, 0..40),
            turns_per_batch in 1_usize..20,
        ) {
            let turns = turns(&session_lengths);
            let sessions: Vec<_> = turns.chunk_by(|a, b| a.session_id == b.session_id).collect();
            let batches = batches(&sessions, turns_per_batch);
            prop_assert_eq!(&batches.concat(), &sessions);
            for batch in batches {
                prop_assert!(batch.len() == 1 || batch.concat().len() <= turns_per_batch);
            }
        }
    }
}
