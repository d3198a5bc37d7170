//! The index of a day: which traces are an agent's turns, and which session each belongs to.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::mask::Masker;
use crate::run::Profile;
use crate::text::{clip, one_line};
use crate::window::{Time, Window};

/// The width of the ledger's trace and session id columns, in bytes.
const LONGEST_ID: usize = 256;
/// A session is judged whole, in one batch. A longer one is an id that many share, or a machine in a loop.
const LONGEST_SESSION: u64 = 2000;
/// Trace names can all differ, and the list of agents seen goes into an error message.
const MOST_AGENTS_LISTED: usize = 20;

crate::spelled_enum! {
    /// Why a trace of the day is not one of the agent's turns.
    pub enum Exclusion {
        Audit = "audit_trace",
        InternalEnvironment = "internal_environment",
        HealthCheck = "health_check",
        NoCustomerMessage = "no_customer_message",
        OtherAgent = "other_agent",
        IdTooLong = "id_too_long",
        SessionTooLong = "session_too_long",
    }
}

/// Where a fact about a trace was found. An earlier place overrules a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// Langfuse's own field for it.
    Native,
    Trace,
    Observation,
    LastResort,
}

pub type Found = Option<(Origin, Box<str>)>;

/// What one row of a source tells about a trace. Sightings merge in any order, and any number of times.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub at: Option<Time>,
    pub session: Found,
    pub agent: Found,
    pub customer_spoke: bool,
    /// Its session id is one that strangers share.
    pub anonymous: bool,
    pub excluded: Option<Exclusion>,
    /// Every observation has been looked at, so nothing more can be learnt.
    pub exhausted: bool,
}

impl Sighting {
    fn merge(&mut self, other: Self) {
        fn least<T: Ord>(kept: &mut Option<T>, other: Option<T>) {
            *kept = kept.take().into_iter().chain(other).min();
        }
        least(&mut self.at, other.at);
        least(&mut self.session, other.session);
        least(&mut self.agent, other.agent);
        least(&mut self.excluded, other.excluded);
        self.customer_spoke |= other.customer_spoke;
        self.anonymous |= other.anonymous;
        self.exhausted |= other.exhausted;
    }
}

/// A turn before it is read: enough to sample it and to fetch it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceRef {
    pub trace_id: String,
    pub session_id: String,
    pub at: Time,
}

/// What a day held.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Collection {
    pub profile: Profile,
    pub traces_read: u64,
    /// The agent's turns that have a session.
    pub turns: u64,
    /// Sessions that Langfuse's own `sessionId` names.
    pub native_sessions_read: u64,
    /// Sessions that only metadata names.
    pub metadata_sessions_recovered: u64,
    pub traces_without_session: u64,
    pub excluded: BTreeMap<Exclusion, u64>,
    /// Turns by the agent that the trace names, before the aliases filter them.
    pub agents_seen: BTreeMap<String, u64>,
    /// With a trace's id after it, the address of that trace's page.
    pub trace_link: Option<String>,
}

impl Collection {
    pub fn sessions(&self) -> u64 {
        self.native_sessions_read + self.metadata_sessions_recovered
    }
}

/// The sightings of a day, one entry a trace.
#[derive(Debug, Default)]
pub struct DayIndex(HashMap<Box<str>, Sighting>);

impl DayIndex {
    pub fn note(&mut self, trace_id: &str, sighting: Sighting) {
        match self.0.get_mut(trace_id) {
            Some(known) => known.merge(sighting),
            None => drop(self.0.insert(trace_id.into(), sighting)),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Sighting)> {
        self.0.iter().map(|(id, sighting)| (&**id, sighting))
    }

    /// The traces whose observations could still change whether they are a turn, or whose. Oldest first.
    /// `silent_too` includes those in which no customer has been seen to speak.
    pub fn doubtful(&self, window: Window, silent_too: bool) -> Vec<(Time, String)> {
        let mut doubtful: Vec<_> = self
            .entries()
            .filter(|(id, seen)| {
                let session_known = seen
                    .session
                    .as_ref()
                    .is_some_and(|(origin, _)| *origin <= Origin::Trace);
                let settled = seen.exhausted || seen.excluded.is_some() || id.len() > LONGEST_ID;
                !settled
                    && if seen.customer_spoke {
                        !session_known
                    } else {
                        silent_too
                    }
            })
            .filter_map(|(id, seen)| {
                Some((seen.at.filter(|at| window.contains(*at))?, id.to_owned()))
            })
            .collect();
        doubtful.sort_unstable();
        doubtful
    }

    /// The agent's turns in `window`, and the count of everything else. No aliases means every agent.
    pub fn finish(
        self,
        window: Window,
        aliases: &[String],
        profile: Profile,
    ) -> (Vec<TraceRef>, Collection) {
        let mut counts = Collection {
            profile,
            ..Collection::default()
        };
        let mut agents = HashMap::<Box<str>, u64>::new();
        let mut native = HashSet::new();
        let mut turns = Vec::new();
        for (trace_id, seen) in self.0 {
            let Some(at) = seen.at.filter(|at| window.contains(*at)) else {
                continue;
            };
            counts.traces_read += 1;
            let agent = seen
                .agent
                .map_or_else(|| "(unnamed)".into(), |(_, agent)| agent);
            let is_ours = aliases.is_empty() || aliases.iter().any(|alias| **alias == *agent);
            let not_a_turn = seen
                .excluded
                .or((!seen.customer_spoke).then_some(Exclusion::NoCustomerMessage));
            if not_a_turn.is_none() {
                *agents.entry(agent).or_default() += 1;
            }
            let session_length = seen.session.as_ref().map_or(0, |(_, id)| id.len());
            let excluded = not_a_turn
                .or((!is_ours).then_some(Exclusion::OtherAgent))
                .or((trace_id.len().max(session_length) > LONGEST_ID)
                    .then_some(Exclusion::IdTooLong));
            match (excluded, seen.session.filter(|_| !seen.anonymous)) {
                (Some(reason), _) => *counts.excluded.entry(reason).or_default() += 1,
                (None, None) => counts.traces_without_session += 1,
                (None, Some((origin, session))) => {
                    if origin == Origin::Native && !native.contains(&session) {
                        native.insert(session.clone());
                    }
                    turns.push(TraceRef {
                        trace_id: trace_id.into(),
                        session_id: session.into(),
                        at,
                    });
                }
            }
        }
        let (sessions, too_long) = sessions_within_the_limit(&turns);
        turns.retain(|turn| !too_long.contains_key(&turn.session_id));
        for (session, length) in too_long {
            native.remove(&*session);
            *counts
                .excluded
                .entry(Exclusion::SessionTooLong)
                .or_default() += length;
        }
        counts.turns = turns.len() as u64;
        counts.native_sessions_read = native.len() as u64;
        counts.metadata_sessions_recovered = (sessions - native.len()) as u64;
        counts.agents_seen = busiest(agents);
        (turns, counts)
    }
}

/// Their number, and the others with their lengths.
fn sessions_within_the_limit(turns: &[TraceRef]) -> (usize, HashMap<String, u64>) {
    let mut lengths = HashMap::<&str, u64>::new();
    turns
        .iter()
        .for_each(|turn| *lengths.entry(&turn.session_id).or_default() += 1);
    let too_long = lengths.extract_if(|_, length| *length > LONGEST_SESSION);
    let too_long = too_long
        .map(|(id, length)| (id.to_owned(), length))
        .collect();
    (lengths.len(), too_long)
}

fn busiest(agents: HashMap<Box<str>, u64>) -> BTreeMap<String, u64> {
    let mut agents: Vec<_> = agents.into_iter().collect();
    agents.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    // A trace's name stands in for a missing agent, and some applications put the customer in it.
    let mut masker = Masker::default();
    let label = |(name, turns): (Box<str>, u64)| (one_line(clip(&masker.mask(&name), 128)), turns);
    agents
        .into_iter()
        .take(MOST_AGENTS_LISTED)
        .map(label)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Option<Time> {
        Time::from_timestamp(second, 0)
    }

    fn window() -> Window {
        Window {
            start: at(100).unwrap(),
            end: at(200).unwrap(),
        }
    }

    fn turn(second: i64, agent: &str, session: Option<(Origin, &str)>) -> Sighting {
        Sighting {
            at: at(second),
            agent: Some((Origin::Trace, agent.into())),
            session: session.map(|(origin, id)| (origin, id.into())),
            customer_spoke: true,
            ..Sighting::default()
        }
    }

    #[test]
    fn every_trace_of_the_day_is_counted_once() {
        let mut index = DayIndex::default();
        index.note(
            "native",
            turn(100, "a", Some((Origin::Observation, "overruled"))),
        );
        index.note("native", turn(101, "a", Some((Origin::Native, "s1"))));
        index.note("same session", turn(102, "a", Some((Origin::Trace, "s1"))));
        index.note(
            "recovered",
            turn(199, "a", Some((Origin::LastResort, "s2"))),
        );
        index.note("no session", turn(150, "a", None));
        index.note(
            "shared",
            Sighting {
                anonymous: true,
                ..turn(150, "a", Some((Origin::Native, "t:a")))
            },
        );
        index.note("other", turn(150, "b", Some((Origin::Native, "s3"))));
        index.note(
            "silent",
            Sighting {
                at: at(150),
                ..Sighting::default()
            },
        );
        index.note("tomorrow", turn(200, "a", Some((Origin::Native, "s4"))));
        index.note("yesterday", turn(100, "a", Some((Origin::Native, "s5"))));
        index.note(
            "yesterday",
            Sighting {
                at: at(99),
                ..Sighting::default()
            },
        );

        let doubtful: Vec<_> = index
            .doubtful(window(), true)
            .into_iter()
            .map(|(_, id)| id)
            .collect();
        assert_eq!(doubtful, ["no session", "silent", "recovered"]);

        let (mut turns, counts) = index.finish(window(), &["a".into()], Profile::Generic);
        turns.sort_by_key(|turn| turn.at);
        let turns: Vec<_> = turns
            .iter()
            .map(|turn| (&*turn.trace_id, &*turn.session_id))
            .collect();
        assert_eq!(
            turns,
            [
                ("native", "s1"),
                ("same session", "s1"),
                ("recovered", "s2")
            ]
        );
        assert_eq!(
            counts,
            Collection {
                trace_link: None,
                profile: Profile::Generic,
                traces_read: 7,
                turns: 3,
                native_sessions_read: 1,
                metadata_sessions_recovered: 1,
                traces_without_session: 2,
                excluded: [
                    (Exclusion::NoCustomerMessage, 1),
                    (Exclusion::OtherAgent, 1)
                ]
                .into(),
                agents_seen: [("a".into(), 5), ("b".into(), 1)].into(),
            }
        );
    }
}
