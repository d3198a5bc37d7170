//! Fetches chosen traces within a memory budget.
//!
//! Each function stops asking once its budget is exceeded, and what it returns is then incomplete.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use af_langfuse::{Detail, Langfuse, List, ListItem, Query, RawPayload, ReadOn, Version};
use af_model::fault::Result;
use af_model::time::Time;
use chrono::TimeDelta;

use super::convert::{into_observation, into_trace, item_memory};
use crate::Rules;
use crate::limits::{ByteBudget, MAX_TRACE_BYTES, Measured};
use crate::read::framework::{self, ObservationFacts};
use crate::trace::{Observation, ObservationKind, Trace, WholeTrace};

/// Langfuse itself allows an observation to begin this long before its trace, and this long after.
const OBSERVATION_MARGIN_BEFORE: TimeDelta = TimeDelta::hours(1);
const OBSERVATION_MARGIN_AFTER: TimeDelta = TimeDelta::days(2);
/// A trace that is updated across UTC midnight is stored as two rows, at most this far apart.
const SECOND_ROW_MARGIN: TimeDelta = TimeDelta::hours(1);

/// What is kept of each trace's observations, oldest first.
type ByTrace<T> = HashMap<String, Vec<T>>;

/// Returns those of the query's traces that exist, with all of their observations.
pub async fn whole_traces(
    client: &Langfuse,
    query: Query<'_>,
    budget: &mut ByteBudget,
) -> Result<Vec<WholeTrace>> {
    let mut by_trace = observations(client, query, budget, |whole| whole).await?;
    if client.version().await? == Version::V4 {
        let traces = by_trace.into_values();
        return Ok(traces.filter_map(WholeTrace::from_observations).collect());
    }
    let traces = trace_rows(client, query, budget).await?;
    let with_observations = |trace: Trace| WholeTrace {
        observations: by_trace.remove(&trace.id).unwrap_or_default(),
        trace,
    };
    Ok(traces.into_values().map(with_observations).collect())
}

/// Returns the facts of the query's traces, for the framework's profile.
///
/// A verbose trace has about 110 observations, of which a dozen matter, so those are asked for by
/// name. A compact trace has its events in spans whose names vary, and is read whole.
pub async fn framework_facts<'p>(
    client: &Langfuse,
    query: Query<'_>,
    budget: &mut ByteBudget,
    rules: &'p Rules,
) -> Result<ByTrace<ObservationFacts<'p>>> {
    let reduce = |observation: Measured<Observation>| {
        let value = ObservationFacts::of(observation.value, rules);
        let memory = value.estimated_memory();
        Measured { value, memory }
    };
    let names = &framework::useful_names(rules);
    let mut by_trace = observations(client, Query { names, ..query }, budget, reduce).await?;

    let is_compact = |trace_id: &String| {
        let mut facts = by_trace.get(trace_id).into_iter().flatten();
        facts.any(|facts| facts.has_nested_events)
    };
    let (compact, verbose): (Vec<_>, _) = query.trace_ids.iter().cloned().partition(is_compact);

    let all_of_compact = Query {
        trace_ids: &compact,
        ..query
    };
    by_trace.extend(observations(client, all_of_compact, budget, reduce).await?);

    let generations_of_verbose = Query {
        trace_ids: &verbose,
        kind: Some(ObservationKind::Generation.as_str()),
        ..query
    };
    for (trace_id, facts) in observations(client, generations_of_verbose, budget, reduce).await? {
        by_trace.entry(trace_id).or_default().extend(facts);
    }

    if client.version().await? == Version::V3 {
        let detail = Detail::Light;
        for (trace_id, trace) in trace_rows(client, Query { detail, ..query }, budget).await? {
            for facts in by_trace.get_mut(&trace_id).into_iter().flatten() {
                facts.set_deployment(&trace.deployment);
            }
        }
    }
    Ok(by_trace)
}

/// Returns the observations that `query` selects. Its window is that of the traces' own times.
///
/// Each is passed through `reduce` as it arrives, and only what that returns counts against the
/// budget. A trace that is too large is not read to its end, and its last observation says so.
async fn observations<T>(
    client: &Langfuse,
    query: Query<'_>,
    budget: &mut ByteBudget,
    reduce: impl Fn(Measured<Observation>) -> Measured<T>,
) -> Result<ByTrace<T>> {
    if budget.is_exceeded() {
        return Ok(ByTrace::new());
    }
    let window = query
        .window
        .widened(OBSERVATION_MARGIN_BEFORE, OBSERVATION_MARGIN_AFTER);
    let mut traces = HashMap::<String, ArrivingTrace<T>>::new();
    let visit = |item: ListItem| {
        let trace = traces.entry(item.trace_id.clone());
        trace
            .or_insert_with(ArrivingTrace::new)
            .add(item, budget, &reduce)
    };
    client
        .read_by_ids(List::Observations, Query { window, ..query }, visit)
        .await?;

    let in_order = |(trace_id, trace): (_, ArrivingTrace<T>)| (trace_id, trace.into_oldest_first());
    Ok(traces.into_iter().map(in_order).collect())
}

/// The observations of one trace that have come so far.
struct ArrivingTrace<T> {
    by_id: HashMap<String, Arrived<T>>,
    /// The limit on the trace, which counts its observations as they were before they were reduced.
    size: ByteBudget,
}

struct Arrived<T> {
    at: Time,
    updated_at: Option<Time>,
    reduced: T,
}

impl<T> ArrivingTrace<T> {
    fn new() -> Self {
        Self {
            by_id: HashMap::new(),
            size: ByteBudget::new(MAX_TRACE_BYTES),
        }
    }

    /// Keeps an observation, unless a copy of it that is at least as new has come already.
    fn add(
        &mut self,
        mut item: ListItem,
        budget: &mut ByteBudget,
        reduce: impl Fn(Measured<Observation>) -> Measured<T>,
    ) -> ReadOn {
        let earlier_copy = self.by_id.get(&item.id);
        if earlier_copy.is_some_and(|copy| copy.updated_at >= item.updated_at) {
            return ReadOn::Everything;
        }
        // The item is measured before it is parsed, since parsing is what takes the memory.
        let memory = item_memory(&item);
        budget.spend(memory);
        if budget.is_exceeded() {
            return ReadOn::Nothing;
        }
        self.size.spend(memory);
        if self.size.is_exceeded() {
            item.input = RawPayload::TooLarge;
            item.output = RawPayload::Absent;
            item.metadata = RawPayload::Absent;
        }

        let id = item.id.clone();
        let at = item.at;
        let updated_at = item.updated_at;
        let value = into_observation(item);
        let reduced = reduce(Measured { value, memory });
        budget.release(memory.saturating_sub(reduced.memory));
        let arrived = Arrived {
            at,
            updated_at,
            reduced: reduced.value,
        };
        self.by_id.insert(id, arrived);

        if self.size.is_exceeded() {
            ReadOn::OtherTraces
        } else {
            ReadOn::Everything
        }
    }

    fn into_oldest_first(self) -> Vec<T> {
        let mut all: Vec<_> = self.by_id.into_iter().collect();
        all.sort_by(|(a_id, a), (b_id, b)| (a.at, a_id).cmp(&(b.at, b_id)));
        all.into_iter().map(|(_, one)| one.reduced).collect()
    }
}

/// Returns version 3's rows for the query's traces, by id.
async fn trace_rows(
    client: &Langfuse,
    query: Query<'_>,
    budget: &mut ByteBudget,
) -> Result<HashMap<String, Trace>> {
    if budget.is_exceeded() {
        return Ok(HashMap::new());
    }
    let window = query.window.widened(TimeDelta::zero(), SECOND_ROW_MARGIN);
    let mut items = Vec::new();
    let visit = |item: ListItem| {
        budget.spend(item_memory(&item));
        if budget.is_exceeded() {
            return ReadOn::Nothing;
        }
        items.push(item);
        ReadOn::Everything
    };
    client
        .read_by_ids(List::Traces, Query { window, ..query }, visit)
        .await?;

    items.sort_by_key(|item| Reverse(item.updated_at));
    let mut traces = HashMap::new();
    for trace in items.into_iter().map(into_trace) {
        match traces.entry(trace.id.clone()) {
            Entry::Occupied(newer) => fill_gaps(newer.into_mut(), trace),
            Entry::Vacant(slot) => {
                slot.insert(trace);
            }
        }
    }
    Ok(traces)
}

/// Takes from an older row of a trace each payload that its newer row lacks.
fn fill_gaps(newer: &mut Trace, older: Trace) {
    for (payload, older_payload) in [
        (&mut newer.input, older.input),
        (&mut newer.output, older.output),
        (&mut newer.metadata, older.metadata),
    ] {
        if payload.is_empty() {
            *payload = older_payload;
        }
    }
}
