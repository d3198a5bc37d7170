//! Completes the index with the traces whose rows did not show enough, by fetching those whole.
//!
//! The index itself records which are done.

use std::collections::BTreeSet;

use af_model::collection::{DayIndex, IncompleteTrace, IndexEntry, Origin, TraceProfile};
use af_model::fault::Result;
use af_model::run::Plan;
use af_model::text::digest;

use super::{LangfuseSource, query_for};
use crate::read::Indexer;
use crate::trace::WholeTrace;

/// Traces are fetched in groups of this many, which is what fits into one request.
const TRACES_PER_FETCH: usize = 100;
/// This many traces of one name show whether traces of that name log their agent in an observation.
/// Fetching all of them would fetch every other agent's whole day, in a project that has several.
const TRACES_PROBED_PER_NAME: usize = 50;
/// This many hex digits of a hash put the traces of a day in order.
const RANK_DIGITS: usize = 12;

/// What decides how a fetched trace is indexed.
#[derive(Clone, Copy)]
struct Completion<'a> {
    indexer: Indexer<'a>,
    asked_profile: TraceProfile,
    saw_anchor: bool,
}

impl LangfuseSource {
    /// Completes the index. It returns the names whose traces a probe has shown to log no agent in
    /// their observations, besides those in `cleared`.
    pub(super) async fn complete_index(
        &self,
        plan: &Plan,
        saw_anchor: bool,
        cleared: &BTreeSet<String>,
        index: &mut DayIndex,
    ) -> Result<Vec<String>> {
        let completion = Completion {
            indexer: Indexer::new(plan, &self.rules),
            asked_profile: plan.profile,
            saw_anchor,
        };
        let scope = plan.scope();
        let include_silent = plan.profile != TraceProfile::AgentFramework;
        let incomplete = index.incomplete(&scope, include_silent);
        self.fetch_into(index, incomplete, completion).await?;

        let mut groups = index.with_doubtful_agent(&scope);
        groups.retain(|name, _| !cleared.contains(name));
        let probes = groups.values().flat_map(|group| probe_of(group));
        self.fetch_into(index, probes.cloned().collect(), completion)
            .await?;
        let entry_of = |trace: &IncompleteTrace| index.get(&trace.trace_id);
        let names_agent = |trace: &IncompleteTrace| {
            entry_of(trace).is_some_and(|entry| {
                let agent = entry.agent.as_ref();
                entry.observed_agents.is_some()
                    || agent.is_some_and(|own| own.origin <= Origin::Trace)
            })
        };
        let is_unread = |trace: &IncompleteTrace| entry_of(trace).is_some_and(|one| !one.exhausted);
        let mut rest = Vec::new();
        let mut newly_cleared = Vec::new();
        for (name, group) in groups {
            if probe_of(&group).any(names_agent) {
                rest.extend(group.into_iter().filter(is_unread));
            } else if group.iter().any(is_unread) {
                newly_cleared.push(name);
            }
        }
        self.fetch_into(index, rest, completion).await?;
        Ok(newly_cleared)
    }

    async fn fetch_into(
        &self,
        index: &mut DayIndex,
        mut traces: Vec<IncompleteTrace>,
        completion: Completion<'_>,
    ) -> Result<()> {
        traces.sort_unstable();
        for group in traces.chunks(TRACES_PER_FETCH) {
            let trace_ids: Vec<_> = group.iter().map(|trace| trace.trace_id.clone()).collect();
            let query = query_for(&trace_ids, group.iter().map(|trace| trace.at));
            let add_entry = |whole: WholeTrace| {
                let entry = completion.entry(&whole, index.get(&whole.trace.id));
                index.add(&whole.trace.id, entry);
            };
            self.for_each_whole_trace(query, add_entry).await?;

            for trace_id in &trace_ids {
                let exhausted = IndexEntry {
                    exhausted: true,
                    ..IndexEntry::default()
                };
                index.add(trace_id, exhausted);
            }
        }
        Ok(())
    }
}

/// Picks traces by a hash of their ids. A fixed stride would miss an agent that takes turns with
/// others.
fn probe_of(group: &[IncompleteTrace]) -> impl Iterator<Item = &IncompleteTrace> {
    let mut ranked: Vec<_> = group.iter().collect();
    ranked.sort_by_cached_key(|trace| digest(&[&trace.trace_id], RANK_DIGITS));
    ranked.into_iter().take(TRACES_PROBED_PER_NAME)
}

impl Completion<'_> {
    fn entry(&self, whole: &WholeTrace, known: Option<&IndexEntry>) -> IndexEntry {
        let WholeTrace {
            trace,
            observations,
        } = whole;
        let is_framework_day =
            self.asked_profile.resolve(self.saw_anchor) == TraceProfile::AgentFramework;
        let has_anchor = known.is_some_and(|known| known.customer_spoke && !known.is_generic);
        let mut names = observations.iter().map(|observation| &observation.name);
        if is_framework_day && (has_anchor || names.any(|name| self.indexer.is_frameworks(name))) {
            let mut entry = self.indexer.outline(trace);
            if entry.session.is_none() {
                entry.session = self.indexer.logged_session(trace, observations);
            }
            return entry;
        }
        self.indexer.generic(trace, observations)
    }
}
