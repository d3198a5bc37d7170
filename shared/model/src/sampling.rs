//! Which sessions are judged, and in which batch.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::index::TraceRef;

const WHOLE: u64 = 1_000_000_000;

/// A share in billionths, so that 35% of 10 sessions is exactly 3.5 and rounds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share(u64);

impl Share {
    pub const ALL: Self = Self(WHOLE);

    /// `None` outside 0..=1.
    pub fn new(fraction: f64) -> Option<Self> {
        let billionths = ((fraction * WHOLE as f64).round() as u64).max(u64::from(fraction > 0.0));
        (0.0..=1.0).contains(&fraction).then_some(Self(billionths))
    }

    pub fn fraction(self) -> f64 {
        self.0 as f64 / WHOLE as f64
    }

    /// Rounded half up, and at least one unless the share or `total` is zero.
    pub fn of(self, total: usize) -> usize {
        let rounded = (total as u64 * self.0 + WHOLE / 2) / WHOLE;
        (rounded as usize).max(usize::from(self.0 > 0 && total > 0))
    }
}

/// The rule that picks a day's sessions. The same rule always picks the same ones.
#[derive(Clone, Copy, Debug)]
pub struct Draw<'a> {
    pub agent_id: &'a str,
    pub day: NaiveDate,
    pub share: Share,
    pub limit: Option<usize>,
}

impl Draw<'_> {
    /// The chosen sessions, each with its turns in order. They come oldest first, so that a batch
    /// of them covers a short stretch of the day and is cheap to fetch.
    pub fn sessions<'t>(&self, turns: &'t mut [TraceRef]) -> Vec<&'t [TraceRef]> {
        turns.sort_unstable_by(|a, b| {
            (&a.session_id, a.at, &a.trace_id).cmp(&(&b.session_id, b.at, &b.trace_id))
        });
        let mut sessions: Vec<_> = turns
            .chunk_by(|a, b| a.session_id == b.session_id)
            .collect();
        sessions.sort_by_cached_key(|session| self.rank(&session[0].session_id));
        sessions.truncate(
            self.share
                .of(sessions.len())
                .min(self.limit.unwrap_or(usize::MAX)),
        );
        sessions.sort_unstable_by_key(|session| (session[0].at, &session[0].session_id));
        sessions
    }

    fn rank(&self, session_id: &str) -> [u8; 32] {
        Sha256::digest(format!("{}:{}:{session_id}", self.agent_id, self.day)).into()
    }
}

/// Groups whole sessions into batches of at most `turns_per_batch` turns. A longer session is a batch alone.
pub fn batches<'s, 't>(
    sessions: &'s [&'t [TraceRef]],
    turns_per_batch: usize,
) -> Vec<&'s [&'t [TraceRef]]> {
    let mut batches = Vec::new();
    let (mut first, mut turns) = (0, 0);
    for (next, session) in sessions.iter().enumerate() {
        if turns > 0 && turns + session.len() > turns_per_batch {
            batches.push(&sessions[first..next]);
            (first, turns) = (next, 0);
        }
        turns += session.len();
    }
    batches.extend((turns > 0).then(|| &sessions[first..]));
    batches
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::window::Time;

    fn turns(lengths: &[usize]) -> Vec<TraceRef> {
        let turn = |session: usize, n: usize| TraceRef {
            trace_id: format!("t{session}-{n}"),
            session_id: format!("s{session}"),
            at: Time::from_timestamp((n * 100 + session) as i64, 0).unwrap(),
        };
        lengths
            .iter()
            .enumerate()
            .flat_map(|(s, length)| (0..*length).map(move |n| turn(s, n)))
            .collect()
    }

    fn chosen(turns: &mut [TraceRef], share: f64, limit: Option<usize>) -> Vec<String> {
        let day = "2026-08-13".parse().unwrap();
        let draw = Draw {
            agent_id: "billing",
            day,
            share: Share::new(share).unwrap(),
            limit,
        };
        draw.sessions(turns)
            .iter()
            .map(|session| session[0].session_id.clone())
            .collect()
    }

    #[test]
    fn sessions_are_ranked_by_their_hash() {
        // The order is that of `printf billing:2026-08-13:s0 | sha256sum`, and so on.
        assert_eq!(chosen(&mut turns(&[1; 10]), 0.3, None), ["s0", "s2", "s4"]);
        assert_eq!(chosen(&mut turns(&[1; 10]), 0.3, Some(1)), ["s0"]);
    }

    #[test]
    fn the_count_is_rounded_half_up_and_never_to_nothing() {
        for (share, total, kept) in [
            (0.35, 10, 4),
            (0.25, 10, 3),
            (0.145, 100, 15),
            (0.24, 10, 2),
            (1e-12, 3, 1),
            (0.0, 9, 0),
            (0.5, 0, 0),
        ] {
            assert_eq!(
                Share::new(share).unwrap().of(total),
                kept,
                "{share} of {total}"
            );
        }
        assert_eq!([10.0, -0.1, f64::NAN].map(Share::new), [None; 3]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_larger_share_keeps_the_smaller_sample_whatever_the_order(
            lengths in prop::collection::vec(1_usize..5, 0..40), small in 0.0..1.0_f64, extra in 0.0..1.0_f64,
        ) {
            let mut turns = turns(&lengths);
            let smaller = chosen(&mut turns, small, None);
            turns.reverse();
            let larger = chosen(&mut turns, (small + extra).min(1.0), None);
            prop_assert!(smaller.iter().all(|session| larger.contains(session)));
        }

        #[test]
        fn batches_hold_every_session_whole(lengths in prop::collection::vec(1_usize..12, 0..40), size in 1_usize..20) {
            let turns = turns(&lengths);
            let sessions: Vec<_> = turns.chunk_by(|a, b| a.session_id == b.session_id).collect();
            let batches = batches(&sessions, size);
            prop_assert_eq!(&batches.concat(), &sessions);
            prop_assert!(batches.iter().all(|batch| batch.len() == 1 || batch.concat().len() <= size));
        }
    }
}
