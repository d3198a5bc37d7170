//! The index of a day: which traces are an agent's turns, and which session each belongs to.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Collection, Exclusion, TraceProfile};
use crate::conversation::TraceRef;
use crate::mask::Masker;
use crate::text::{clip, one_line};
use crate::time::{Time, Window};

/// The width of the ledger's columns for trace ids and session ids.
const MAX_ID_BYTES: usize = 256;
/// A session is judged whole, in one batch. A longer one is an id that many customers share, or a
/// machine in a loop.
const MAX_SESSION_TURNS: u64 = 2000;
/// Trace names can all differ, and the list of agents seen goes into an error message.
const MAX_AGENTS_LISTED: usize = 20;
const MAX_AGENT_NAME_BYTES: usize = 128;

/// Where a fact about a trace was found. An earlier variant overrules a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// In Langfuse's own field for it.
    Native,
    /// In the trace's metadata or input.
    Trace,
    /// In one of the trace's observations.
    Observation,
    /// In a field that is used only when nothing better is there.
    LastResort,
}

/// A fact about a trace, and where it was found. Of two, the lesser is the more reliable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Located {
    /// Where it was found.
    pub origin: Origin,
    /// The fact. A day can have millions of these, so it holds no spare capacity.
    pub value: Box<str>,
}

impl Located {
    /// Makes a fact that was found at `origin`.
    pub fn new(origin: Origin, value: impl Into<Box<str>>) -> Self {
        Self {
            origin,
            value: value.into(),
        }
    }
}

/// What is known about a trace. Each row of a source gives an entry, and the entries of one trace
/// can be merged in any order and any number of times.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IndexEntry {
    /// When the trace began.
    pub at: Option<Time>,
    /// The id of its session.
    pub session: Option<Located>,
    /// The name of its agent.
    pub agent: Option<Located>,
    /// Whether it holds a message from a customer.
    pub customer_spoke: bool,
    /// Whether its session id is one that strangers share.
    pub anonymous: bool,
    /// Why it is not a turn, if that is known already.
    pub excluded: Option<Exclusion>,
    /// Whether every observation has been looked at, so that nothing more can be learnt.
    pub exhausted: bool,
}

impl IndexEntry {
    fn merge(&mut self, other: Self) {
        keep_least(&mut self.at, other.at);
        keep_least(&mut self.session, other.session);
        keep_least(&mut self.agent, other.agent);
        keep_least(&mut self.excluded, other.excluded);
        self.customer_spoke |= other.customer_spoke;
        self.anonymous |= other.anonymous;
        self.exhausted |= other.exhausted;
    }

    fn time_within(&self, window: Window) -> Option<Time> {
        self.at.filter(|at| window.contains(*at))
    }

    /// Returns whether the trace's observations could still change whether it is a turn, or which
    /// session it is in.
    fn is_incomplete(&self, include_silent: bool) -> bool {
        if self.exhausted || self.excluded.is_some() {
            return false;
        }
        if !self.customer_spoke {
            return include_silent;
        }
        let session = self.session.as_ref();
        session.is_none_or(|session| session.origin > Origin::Trace)
    }

    /// Returns why the trace is nobody's turn, if it is not one.
    fn why_not_a_turn(&self) -> Option<Exclusion> {
        match self.excluded {
            None if !self.customer_spoke => Some(Exclusion::NoCustomerMessage),
            excluded => excluded,
        }
    }
}

fn keep_least<T: Ord>(kept: &mut Option<T>, other: Option<T>) {
    *kept = kept.take().into_iter().chain(other).min();
}

/// The agent's turns of a day, and the account of everything else.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IndexedDay {
    /// The turns, in no order.
    pub turns: Vec<TraceRef>,
    /// What the day held.
    pub collection: Collection,
}

/// The index while it is being built, with one entry for each trace.
#[derive(Debug, Default)]
pub struct DayIndex(HashMap<Box<str>, IndexEntry>);

impl DayIndex {
    /// Merges `entry` into what is known about the trace.
    pub fn add(&mut self, trace_id: &str, entry: IndexEntry) {
        match self.0.get_mut(trace_id) {
            Some(known) => known.merge(entry),
            None => {
                self.0.insert(trace_id.into(), entry);
            }
        }
    }

    /// Iterates over each trace's id and entry, in no order.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &IndexEntry)> {
        self.0.iter().map(|(id, entry)| (&**id, entry))
    }

    /// Returns the time and id of each trace whose observations still have to be read, oldest
    /// first. `include_silent` adds the traces in which no customer has been seen to speak.
    pub fn incomplete(&self, window: Window, include_silent: bool) -> Vec<(Time, String)> {
        let mut incomplete: Vec<_> = self
            .entries()
            .filter(|(id, entry)| id.len() <= MAX_ID_BYTES && entry.is_incomplete(include_silent))
            .filter_map(|(id, entry)| Some((entry.time_within(window)?, id.to_owned())))
            .collect();
        incomplete.sort_unstable();
        incomplete
    }

    /// Returns the turns in `window` that a night leaves out because they have no session. Each is
    /// given its trace's id as its session.
    pub fn turns_without_session(&self, window: Window) -> Vec<TraceRef> {
        let mut turns = Vec::new();
        for (id, entry) in self.entries() {
            let has_session = entry.session.is_some() && !entry.anonymous;
            if let Some(at) = entry.time_within(window)
                && entry.customer_spoke
                && !has_session
            {
                turns.push(TraceRef {
                    trace_id: id.to_owned(),
                    session_id: id.to_owned(),
                    at,
                });
            }
        }
        turns
    }

    /// Picks out the agent's turns in `window`. With no `aliases`, every agent's turns are its own.
    pub fn finish(self, window: Window, aliases: &[String], profile: TraceProfile) -> IndexedDay {
        let mut selection = Selection {
            aliases,
            ..Selection::default()
        };
        selection.collection.profile = profile;
        for (trace_id, entry) in self.0 {
            if let Some(at) = entry.time_within(window) {
                selection.add(trace_id, at, entry);
            }
        }
        selection.finish()
    }
}

/// Sorts a day's traces into the agent's turns and the rest, and counts both.
#[derive(Default)]
struct Selection<'a> {
    aliases: &'a [String],
    turns: Vec<TraceRef>,
    collection: Collection,
    turns_by_agent: HashMap<Box<str>, u64>,
    native_sessions: HashSet<Box<str>>,
}

impl Selection<'_> {
    fn add(&mut self, trace_id: Box<str>, at: Time, entry: IndexEntry) {
        self.collection.traces_read += 1;
        if let Some(reason) = entry.why_not_a_turn() {
            return self.exclude(reason, 1);
        }

        let agent = entry.agent.map_or("(unnamed)".into(), |agent| agent.value);
        let is_ours = self.aliases.is_empty() || self.aliases.iter().any(|alias| **alias == *agent);
        *self.turns_by_agent.entry(agent).or_default() += 1;
        if !is_ours {
            return self.exclude(Exclusion::OtherAgent, 1);
        }

        let session_bytes = entry.session.as_ref().map_or(0, |id| id.value.len());
        if trace_id.len().max(session_bytes) > MAX_ID_BYTES {
            return self.exclude(Exclusion::IdTooLong, 1);
        }
        let Some(session) = entry.session.filter(|_| !entry.anonymous) else {
            self.collection.traces_without_session += 1;
            return;
        };
        if session.origin == Origin::Native && !self.native_sessions.contains(&session.value) {
            self.native_sessions.insert(session.value.clone());
        }
        self.turns.push(TraceRef {
            trace_id: trace_id.into(),
            session_id: session.value.into(),
            at,
        });
    }

    fn exclude(&mut self, reason: Exclusion, traces: u64) {
        *self.collection.excluded.entry(reason).or_default() += traces;
    }

    fn finish(mut self) -> IndexedDay {
        let sessions = self.drop_long_sessions();
        let native = self.native_sessions.len();
        let collection = Collection {
            turns: self.turns.len() as u64,
            native_sessions_read: native as u64,
            metadata_sessions_recovered: (sessions - native) as u64,
            agents_seen: busiest_agents(self.turns_by_agent),
            ..self.collection
        };
        IndexedDay {
            turns: self.turns,
            collection,
        }
    }

    /// Excludes the sessions that are past the limit, and returns the number that remain.
    fn drop_long_sessions(&mut self) -> usize {
        let mut lengths = HashMap::<&str, u64>::new();
        for turn in &self.turns {
            *lengths.entry(&turn.session_id).or_default() += 1;
        }
        let too_long: HashMap<String, u64> = lengths
            .extract_if(|_, length| *length > MAX_SESSION_TURNS)
            .map(|(id, length)| (id.to_owned(), length))
            .collect();
        let remaining = lengths.len();

        self.turns
            .retain(|turn| !too_long.contains_key(&turn.session_id));
        for (session_id, length) in too_long {
            self.native_sessions.remove(&*session_id);
            self.exclude(Exclusion::SessionTooLong, length);
        }
        remaining
    }
}

fn busiest_agents(turns_by_agent: HashMap<Box<str>, u64>) -> BTreeMap<String, u64> {
    let mut agents: Vec<_> = turns_by_agent.into_iter().collect();
    agents.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    // A trace's name stands in for a missing agent, and some applications put the customer in it.
    let mut masker = Masker::default();
    let mut busiest = BTreeMap::new();
    for (name, turns) in agents.into_iter().take(MAX_AGENTS_LISTED) {
        let masked = masker.mask(&name);
        busiest.insert(one_line(clip(&masked, MAX_AGENT_NAME_BYTES)), turns);
    }
    busiest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Option<Time> {
        Time::from_timestamp(second, 0)
    }

    fn silent(second: i64) -> IndexEntry {
        IndexEntry {
            at: at(second),
            ..IndexEntry::default()
        }
    }

    fn turn(second: i64, agent: &str, session: Option<(Origin, &str)>) -> IndexEntry {
        IndexEntry {
            agent: Some(Located::new(Origin::Trace, agent)),
            session: session.map(|(origin, id)| Located::new(origin, id)),
            customer_spoke: true,
            ..silent(second)
        }
    }

    #[test]
    fn every_trace_of_the_day_is_counted_once() {
        use Origin::{LastResort, Native, Observation, Trace};

        let window = Window {
            start: at(100).unwrap(),
            end: at(200).unwrap(),
        };
        let shared = IndexEntry {
            anonymous: true,
            ..turn(150, "a", Some((Native, "t:a")))
        };
        let mut index = DayIndex::default();
        index.add("native", turn(100, "a", Some((Observation, "overruled"))));
        index.add("native", turn(101, "a", Some((Native, "s1"))));
        index.add("same session", turn(102, "a", Some((Trace, "s1"))));
        index.add("recovered", turn(199, "a", Some((LastResort, "s2"))));
        index.add("no session", turn(150, "a", None));
        index.add("shared", shared);
        index.add("other", turn(150, "b", Some((Native, "s3"))));
        index.add("silent", silent(150));
        index.add("tomorrow", turn(200, "a", Some((Native, "s4"))));
        index.add("yesterday", turn(100, "a", Some((Native, "s5"))));
        index.add("yesterday", silent(99));

        let incomplete = index.incomplete(window, true);
        let incomplete: Vec<_> = incomplete.iter().map(|(_, id)| id).collect();
        assert_eq!(incomplete, ["no session", "silent", "recovered"]);

        let mut day = index.finish(window, &["a".into()], TraceProfile::Generic);
        day.turns.sort_by_key(|turn| turn.at);
        let turns: Vec<_> = day
            .turns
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
            day.collection,
            Collection {
                trace_link: None,
                rows_missed: 0,
                profile: TraceProfile::Generic,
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
