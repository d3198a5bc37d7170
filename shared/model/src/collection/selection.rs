//! Picks an agent's traces out of a day's index, and accounts for all the others.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;

use super::index::MAX_ID_BYTES;
use super::{
    Collection, DayIndex, Exclusion, IndexEntry, Origin, Silence, TraceFilter, TraceProfile,
    Traffic,
};
use crate::conversation::{Placement, TraceRef};
use crate::mask::Masker;
use crate::text::{clip, one_line};
use crate::time::{Time, Window};

/// A session's turns from this long before the window are context for its turns in the window.
const MARGIN_BEFORE: TimeDelta = TimeDelta::hours(4);
/// A session goes on if it has a turn this soon after the window. A night begins later than that.
const MARGIN_AFTER: TimeDelta = TimeDelta::hours(1);
/// The most turns from before the window that a session keeps. A prompt has room for no more.
pub const MAX_EARLIER_TURNS: usize = 20;
/// This many traces after the window can finish the last turn, and show that another follows.
const MAX_TRACES_AFTER: usize = 5;
/// A session is judged whole, in one batch. A longer one is an id that many customers share, or a
/// machine in a loop.
const MAX_SESSION_TURNS: u64 = 2000;
/// Names can all differ, and the lists of those that were seen go into messages.
const MAX_NAMES_LISTED: usize = 20;
const MAX_NAME_BYTES: usize = 128;
const DEFAULT_ENVIRONMENT: &str = "default";

/// What decides which traces are a run's.
#[derive(Clone, Copy, Debug)]
pub struct Scope<'a> {
    /// The period whose turns are judged.
    pub window: Window,
    /// The agent's names in traces. With none, every agent's traces are its own.
    pub aliases: &'a [String],
    /// Whether a trace that names no agent is its own, as in a file of its test conversations.
    pub owns_unnamed: bool,
    /// The agent's `include` and `exclude`.
    pub filter: &'a TraceFilter,
    /// Whether test environments are left out even when the agent has no other traffic.
    pub is_production: bool,
}

impl Scope<'_> {
    /// Returns the period that a source indexes: the window, and a margin on each side of it.
    pub fn with_margins(&self) -> Window {
        self.window.widened(MARGIN_BEFORE, MARGIN_AFTER)
    }

    fn is_alias(&self, name: &str) -> bool {
        self.aliases.iter().any(|alias| alias == name)
    }

    /// Returns the agent that a trace belongs to. An observation can also name a specialist within
    /// the agent, so it never overrules a trace's name that is one of the aliases.
    fn agent_of<'e>(&self, entry: &'e IndexEntry) -> Option<&'e str> {
        let named = entry.agent.as_ref();
        let is_settled =
            named.is_some_and(|own| own.origin <= Origin::Observation || self.is_alias(&own.value));
        match &entry.observed_agents {
            Some(observed) if !is_settled => {
                let names = &observed.0;
                let alias = names.iter().find(|name| self.is_alias(name));
                alias.or(names.first()).map(String::as_str)
            }
            _ => named.map(|own| &*own.value),
        }
    }

    pub(super) fn is_own_agent(&self, entry: &IndexEntry) -> bool {
        let agent = self.agent_of(entry);
        self.aliases.is_empty() || agent.map_or(self.owns_unnamed, |agent| self.is_alias(agent))
    }

    fn placement(&self, at: Time) -> Option<Placement> {
        if !self.with_margins().contains(at) {
            None
        } else if at < self.window.start {
            Some(Placement::Before)
        } else if at < self.window.end {
            Some(Placement::Within)
        } else {
            Some(Placement::After)
        }
    }

    /// Returns why the agent's settings or the trace's environment leave the trace out, if they do.
    fn unwanted(&self, entry: &IndexEntry, leaves_out_tests: bool) -> Option<Exclusion> {
        if self.filter.objection(entry.matches).is_some() {
            return Some(Exclusion::Filtered);
        }
        match entry.environment.as_ref()?.traffic {
            _ if self.filter.names_environments() => None,
            Traffic::Experiment => Some(Exclusion::Experiment),
            Traffic::Test if leaves_out_tests => Some(Exclusion::TestEnvironment),
            Traffic::Test | Traffic::Customers => None,
        }
    }
}

/// The agent's traces of a day, and the account of everything else.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IndexedDay {
    /// The traces in the window, and those of the same sessions in its margins, in no order.
    pub turns: Vec<TraceRef>,
    /// What the day held.
    pub collection: Collection,
}

impl DayIndex {
    /// Returns the turns in the window that a night leaves out because they have no session. Each
    /// is given its trace's id as its session.
    pub fn turns_without_session(&self, scope: &Scope, profile: TraceProfile) -> Vec<TraceRef> {
        let leaves_out_tests = self.leaves_out_tests(scope);
        let mut turns = Vec::new();
        for (id, entry) in self.entries() {
            if let Some(at) = entry.at.filter(|at| scope.window.contains(*at))
                && entry.customer_spoke
                && entry.own_session().is_none()
                && scope.unwanted(entry, leaves_out_tests).is_none()
            {
                turns.push(TraceRef {
                    profile: profile_of(entry, profile),
                    ..TraceRef::new(id, id, at)
                });
            }
        }
        turns
    }

    /// Picks out the agent's traces. `profile` reads those that are not known to be generic.
    pub fn finish(self, scope: &Scope, profile: TraceProfile) -> IndexedDay {
        let mut selection = Selection {
            scope,
            leaves_out_tests: self.leaves_out_tests(scope),
            turns: Vec::new(),
            companions: Vec::new(),
            sessions: HashMap::new(),
            agents: Tally::default(),
            environments: Tally::default(),
            shapes: Tally::default(),
            collection: Collection {
                profile,
                ..Collection::default()
            },
        };
        for (trace_id, entry) in self.entries {
            selection.add(trace_id, &entry);
        }
        selection.finish()
    }

    /// Test environments are judged only outside production, for an agent that has nothing else.
    fn leaves_out_tests(&self, scope: &Scope) -> bool {
        let is_customers_turn = |entry: &IndexEntry| {
            entry.customer_spoke
                && entry.excluded.is_none()
                && entry.at.is_some_and(|at| scope.window.contains(at))
                && scope.is_own_agent(entry)
                && scope.unwanted(entry, true).is_none()
        };
        scope.is_production || self.entries.values().any(is_customers_turn)
    }
}

fn profile_of(entry: &IndexEntry, day_profile: TraceProfile) -> TraceProfile {
    if entry.is_generic {
        TraceProfile::Generic
    } else {
        day_profile
    }
}

/// Sorts a day's traces into the agent's and the rest, and counts both.
struct Selection<'a> {
    scope: &'a Scope<'a>,
    leaves_out_tests: bool,
    turns: Vec<TraceRef>,
    /// The continuations and the margins' traces, which are kept only if their session has a turn.
    companions: Vec<TraceRef>,
    sessions: HashMap<Box<str>, SessionCount>,
    agents: Tally,
    environments: Tally,
    shapes: Tally,
    collection: Collection,
}

#[derive(Default)]
struct SessionCount {
    turns: u64,
    is_native: bool,
}

impl Selection<'_> {
    fn add(&mut self, trace_id: Box<str>, entry: &IndexEntry) {
        let Some(at) = entry.at else { return };
        let Some(placement) = self.scope.placement(at) else {
            return;
        };
        let is_within = placement == Placement::Within;
        let exclusion = self.exclusion(&trace_id, entry);
        if is_within {
            self.count(entry, exclusion);
        }
        let (None, Some(session)) = (exclusion, entry.own_session()) else {
            return;
        };

        let trace = TraceRef {
            profile: profile_of(entry, self.collection.profile),
            placement,
            ..TraceRef::new(trace_id, &*session.value, at)
        };
        if is_within && entry.customer_spoke {
            let count = self.sessions.entry(session.value.clone()).or_default();
            count.turns += 1;
            count.is_native |= session.origin == Origin::Native;
            self.turns.push(trace);
        } else {
            self.companions.push(trace);
        }
    }

    /// Returns why the trace is not the agent's to judge, if it is not.
    fn exclusion(&self, trace_id: &str, entry: &IndexEntry) -> Option<Exclusion> {
        let silence = entry.silence.as_deref().filter(|_| !entry.customer_spoke);
        let has_session = entry.own_session().is_some();
        match silence {
            _ if entry.excluded.is_some() => return entry.excluded,
            Some(Silence::SideTask) => return Some(Exclusion::SideTask),
            Some(Silence::UnknownShape(_)) => {}
            Some(Silence::Continuation) if has_session => {}
            _ if entry.customer_spoke => {}
            _ => return Some(Exclusion::NoCustomerMessage),
        }
        if !self.scope.is_own_agent(entry) {
            return Some(Exclusion::OtherAgent);
        }
        if let Some(reason) = self.scope.unwanted(entry, self.leaves_out_tests) {
            return Some(reason);
        }
        if let Some(Silence::UnknownShape(_)) = silence {
            return Some(Exclusion::UnknownShape);
        }
        let session_bytes = entry.session.as_ref().map_or(0, |id| id.value.len());
        (trace_id.len().max(session_bytes) > MAX_ID_BYTES).then_some(Exclusion::IdTooLong)
    }

    /// Counts a trace of the window.
    fn count(&mut self, entry: &IndexEntry, exclusion: Option<Exclusion>) {
        self.collection.traces_read += 1;
        if entry.customer_spoke && entry.excluded.is_none() {
            self.agents
                .add(self.scope.agent_of(entry).unwrap_or("(unnamed)"));
            if self.scope.is_own_agent(entry) {
                let environment = entry.environment.as_ref();
                let name = environment.map_or(DEFAULT_ENVIRONMENT, |own| &own.name);
                self.environments.add(name);
            }
        }
        let Some(reason) = exclusion else {
            self.collection.traces_without_session += u64::from(entry.own_session().is_none());
            return;
        };
        self.exclude(reason, 1);
        if reason == Exclusion::Filtered
            && let Some(setting) = self.scope.filter.objection(entry.matches)
        {
            *self.collection.filtered_by.entry(setting).or_default() += 1;
        }
        if reason == Exclusion::UnknownShape
            && let Some(Silence::UnknownShape(keys)) = entry.silence.as_deref()
        {
            self.shapes.add(keys);
        }
    }

    fn exclude(&mut self, reason: Exclusion, traces: u64) {
        *self.collection.excluded.entry(reason).or_default() += traces;
    }

    fn finish(mut self) -> IndexedDay {
        self.drop_long_sessions();
        self.collection.turns = self.turns.len() as u64;
        if let Some(first) = self.turns.first() {
            let is_uniform = self.turns.iter().all(|turn| turn.profile == first.profile);
            self.collection.profile = if is_uniform {
                first.profile
            } else {
                TraceProfile::Auto
            };
        }
        self.add_companions();

        let native = self.sessions.values().filter(|count| count.is_native);
        let native = native.count() as u64;
        let mut environments_seen = self.environments.busiest();
        if environments_seen.keys().eq([DEFAULT_ENVIRONMENT]) {
            environments_seen.clear();
        }
        let collection = Collection {
            native_sessions_read: native,
            metadata_sessions_recovered: self.sessions.len() as u64 - native,
            agents_seen: self.agents.busiest(),
            environments_seen,
            unknown_shapes: self.shapes.busiest(),
            ..self.collection
        };
        IndexedDay {
            turns: self.turns,
            collection,
        }
    }

    fn drop_long_sessions(&mut self) {
        let too_long = self
            .sessions
            .extract_if(|_, count| count.turns > MAX_SESSION_TURNS);
        let dropped: u64 = too_long.map(|(_, count)| count.turns).sum();
        if dropped > 0 {
            self.exclude(Exclusion::SessionTooLong, dropped);
            self.turns
                .retain(|turn| self.sessions.contains_key(&*turn.session_id));
        }
    }

    /// Adds each session's continuations, and those of its margins' traces that are nearest to the
    /// window.
    fn add_companions(&mut self) {
        let mut companions = std::mem::take(&mut self.companions);
        companions.sort_unstable_by(|a, b| {
            (&a.session_id, a.at, &a.trace_id).cmp(&(&b.session_id, b.at, &b.trace_id))
        });
        for group in companions.chunk_by(|a, b| a.same_session(b) && a.placement == b.placement) {
            let has_turn = self.sessions.contains_key(&*group[0].session_id);
            let kept = match group[0].placement {
                Placement::Within if has_turn => {
                    self.collection.continuations += group.len() as u64;
                    group
                }
                Placement::Within => {
                    self.exclude(Exclusion::NoCustomerMessage, group.len() as u64);
                    continue;
                }
                _ if !has_turn => continue,
                Placement::Before => &group[group.len().saturating_sub(MAX_EARLIER_TURNS)..],
                Placement::After => &group[..group.len().min(MAX_TRACES_AFTER)],
            };
            self.turns.extend_from_slice(kept);
        }
    }
}

/// Counts how often each name is seen.
#[derive(Default)]
struct Tally(HashMap<Box<str>, u64>);

impl Tally {
    fn add(&mut self, name: &str) {
        match self.0.get_mut(name) {
            Some(count) => *count += 1,
            None => {
                self.0.insert(name.into(), 1);
            }
        }
    }

    fn busiest(self) -> BTreeMap<String, u64> {
        let mut names: Vec<_> = self.0.into_iter().collect();
        names.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        // A trace's name stands in for a missing agent, and some applications put the customer in it.
        let mut masker = Masker::default();
        let mut busiest = BTreeMap::new();
        for (name, count) in names.into_iter().take(MAX_NAMES_LISTED) {
            let masked = masker.mask(&name);
            busiest.insert(one_line(clip(&masked, MAX_NAME_BYTES)), count);
        }
        busiest
    }
}
