//! The index of a day: what is known about each trace, before any of them is read in full.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::{Exclusion, RuleMatches, Scope, TraceFilter};
use crate::time::Time;

/// The width of the ledger's columns for trace ids and session ids.
pub(super) const MAX_ID_BYTES: usize = 256;

/// Where a fact about a trace was found. An earlier variant overrules a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// In Langfuse's own field for it.
    Native,
    /// In the trace's metadata or input.
    Trace,
    /// In one of the trace's observations.
    Observation,
    /// In the name that the application gave the trace.
    TraceName,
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

crate::spelled_enum! {
    /// Whose traffic an environment holds, by its name.
    pub enum Traffic {
        Experiment = "experiment",
        Test = "test",
        Customers = "customers",
    }
}

/// An environment other than the default one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Environment {
    /// Whose traffic it holds.
    pub traffic: Traffic,
    /// Its name.
    pub name: String,
}

/// What a trace holds in place of a customer's message. Of two, the lesser says more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Silence {
    /// It holds the agent's side of a turn that another trace began.
    Continuation,
    /// It holds work for the application, such as naming the chat.
    SideTask,
    /// Its input has these keys, under none of which a message is known to be.
    UnknownShape(Box<str>),
}

/// The agents that a trace's observations name, in order. Which of them counts depends on whose
/// aliases they are compared with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObservedAgents(pub Vec<String>);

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
    /// The agents that its observations name. It is boxed, because few entries have any.
    pub observed_agents: Option<Box<ObservedAgents>>,
    /// Its environment, which many entries share.
    pub environment: Option<Arc<Environment>>,
    /// The rules of the agent's filter that it matches.
    pub matches: RuleMatches,
    /// Whether it holds a message from a customer.
    pub customer_spoke: bool,
    /// What it holds instead. It is boxed, because few entries have one.
    pub silence: Option<Box<Silence>>,
    /// Whether it is read with the generic profile, whatever the profile of its day is.
    pub is_generic: bool,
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
        keep_least(&mut self.observed_agents, other.observed_agents);
        keep_least(&mut self.environment, other.environment);
        keep_least(&mut self.silence, other.silence);
        keep_least(&mut self.excluded, other.excluded);
        self.matches.0 |= other.matches.0;
        self.customer_spoke |= other.customer_spoke;
        self.is_generic |= other.is_generic;
        self.anonymous |= other.anonymous;
        self.exhausted |= other.exhausted;
    }

    /// Returns the id of the trace's session, unless it has none of its own.
    pub(super) fn own_session(&self) -> Option<&Located> {
        self.session.as_ref().filter(|_| !self.anonymous)
    }

    /// Returns whether the trace's observations could still change whether it is a turn, or which
    /// session it is in.
    fn is_incomplete(&self, include_silent: bool) -> bool {
        if !self.customer_spoke {
            return include_silent;
        }
        let session = self.session.as_ref();
        session.is_none_or(|session| session.origin > Origin::Trace)
    }

    /// Returns whether only a name stands for the trace's agent, and it is none of the aliases.
    fn has_doubtful_agent(&self, scope: &Scope) -> bool {
        let agent = self.agent.as_ref();
        let is_only_named = agent.is_none_or(|agent| agent.origin > Origin::Observation);
        self.customer_spoke && self.is_generic && is_only_named && !scope.is_own_agent(self)
    }
}

fn keep_least<T: Ord>(kept: &mut Option<T>, other: Option<T>) {
    *kept = kept.take().into_iter().chain(other).min();
}

/// A trace whose observations have still to be read. The older sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IncompleteTrace {
    /// When it began.
    pub at: Time,
    /// Its id.
    pub trace_id: String,
}

/// The index while it is being built, with one entry for each trace.
#[derive(Debug, Default)]
pub struct DayIndex {
    pub(super) entries: HashMap<Box<str>, IndexEntry>,
    environments: HashSet<Arc<Environment>>,
}

impl DayIndex {
    /// Merges `entry` into what is known about the trace.
    pub fn add(&mut self, trace_id: &str, mut entry: IndexEntry) {
        if let Some(environment) = &mut entry.environment {
            match self.environments.get(environment) {
                Some(shared) => *environment = Arc::clone(shared),
                None => {
                    self.environments.insert(Arc::clone(environment));
                }
            }
        }
        match self.entries.get_mut(trace_id) {
            Some(known) => known.merge(entry),
            None => {
                self.entries.insert(trace_id.into(), entry);
            }
        }
    }

    /// Merges every entry of another index into this one.
    pub fn merge(&mut self, other: Self) {
        for (trace_id, entry) in other.entries {
            self.add(&trace_id, entry);
        }
    }

    /// Converts an index whose traces were tested against a `wider` filter to one for `own`.
    pub fn narrow_filter(&mut self, wider: &TraceFilter, own: &TraceFilter) {
        let mut converted = HashMap::new();
        for entry in self.entries.values_mut() {
            let matches = entry.matches;
            let convert = || own.matches_from(wider, matches);
            entry.matches = *converted.entry(matches.0).or_insert_with(convert);
        }
    }

    /// Returns what is known about a trace.
    pub fn get(&self, trace_id: &str) -> Option<&IndexEntry> {
        self.entries.get(trace_id)
    }

    /// Iterates over each trace's id and entry, in no order.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &IndexEntry)> {
        self.entries.iter().map(|(id, entry)| (&**id, entry))
    }

    /// Returns the traces whose session or message is not known yet, oldest first. `include_silent`
    /// adds those in which no customer has been seen to speak.
    pub fn incomplete(&self, scope: &Scope, include_silent: bool) -> Vec<IncompleteTrace> {
        let mut incomplete: Vec<_> = self
            .unexhausted(scope, |entry| entry.is_incomplete(include_silent))
            .map(|(trace, _)| trace)
            .collect();
        incomplete.sort_unstable();
        incomplete
    }

    /// Returns the turns that are another agent's unless an observation says otherwise. They are
    /// grouped by their traces' name, which is empty if they have none, and the oldest come first.
    pub fn with_doubtful_agent(&self, scope: &Scope) -> BTreeMap<String, Vec<IncompleteTrace>> {
        let mut by_name = HashMap::<&str, Vec<_>>::new();
        for (trace, entry) in self.unexhausted(scope, |entry| entry.has_doubtful_agent(scope)) {
            let name = entry.agent.as_ref().map_or("", |name| &name.value);
            by_name.entry(name).or_default().push(trace);
        }
        let mut groups = BTreeMap::new();
        for (name, mut group) in by_name {
            group.sort_unstable();
            groups.insert(name.to_owned(), group);
        }
        groups
    }

    fn unexhausted(
        &self,
        scope: &Scope,
        is_wanted: impl Fn(&IndexEntry) -> bool,
    ) -> impl Iterator<Item = (IncompleteTrace, &IndexEntry)> {
        let window = scope.with_margins();
        self.entries().filter_map(move |(id, entry)| {
            let at = entry.at.filter(|at| window.contains(*at))?;
            let is_settled = entry.exhausted || entry.excluded.is_some() || id.len() > MAX_ID_BYTES;
            if is_settled || !is_wanted(entry) {
                return None;
            }
            let trace_id = id.to_owned();
            Some((IncompleteTrace { at, trace_id }, entry))
        })
    }
}
