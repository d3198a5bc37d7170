//! The source that reads a Langfuse project.

mod complete;
mod convert;
mod fetch;
mod parts;
mod scan;

use std::collections::HashMap;

use af_langfuse::{Detail, Langfuse, Query};
use af_model::collection::{DayIndex, TraceProfile};
use af_model::conversation::{TraceRef, Turn};
use af_model::fault::Result;
use af_model::run::Plan;
use af_model::time::{Time, Window};
use async_trait::async_trait;
use chrono::TimeDelta;

use self::parts::PartSizer;
use crate::json::Trimmer;
use crate::read::turns::{self, TraceRecord};
use crate::read::{framework, generic};
use crate::trace::WholeTrace;
use crate::{Rules, ScanProgress, ScanSummary, Source};

pub struct LangfuseSource {
    client: Langfuse,
    part_sizer: PartSizer,
    rules: Rules,
}

#[async_trait]
impl Source for LangfuseSource {
    async fn scan(
        &self,
        plan: &Plan,
        progress: &mut ScanProgress,
        index: &mut DayIndex,
    ) -> Result<ScanSummary> {
        self.scan_window(plan, progress, index).await
    }

    async fn read(&self, _: &Plan, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let is_framework = |trace: &&TraceRef| trace.profile == TraceProfile::AgentFramework;
        let (of_framework, others): (Vec<_>, Vec<_>) = traces.iter().partition(is_framework);
        let mut records = self.framework_records(&of_framework).await?;
        records.extend(self.generic_records(&others).await?);
        let take_records = |trace: &TraceRef| records.remove(&*trace.trace_id);
        Ok(turns::of_sessions(traces, take_records))
    }
}

/// The records of each trace that was found, by its id.
type Records<'a> = HashMap<&'a str, Vec<TraceRecord>>;

impl LangfuseSource {
    /// Makes a source that is to read `window`.
    pub fn new(client: Langfuse, window: Window, rules: Rules) -> Self {
        let client = client.for_window(window);
        Self {
            client: client.with_body_reader(|| Box::new(Trimmer::for_page())),
            part_sizer: PartSizer::new(),
            rules,
        }
    }

    async fn generic_records<'a>(&self, traces: &[&'a TraceRef]) -> Result<Records<'a>> {
        let trace_ids: Vec<_> = traces.iter().map(|trace| trace.trace_id.clone()).collect();
        let query = query_for(&trace_ids, traces.iter().map(|trace| trace.at));
        let by_id: HashMap<_, _> = trace_ids.iter().zip(traces).collect();
        let mut records = Records::new();
        let read_records = |whole: WholeTrace| {
            if let Some(indexed) = by_id.get(&whole.trace.id) {
                let own = generic::records(indexed, &whole, &self.rules);
                records.insert(&indexed.trace_id, own);
            }
        };
        self.for_each_whole_trace(query, read_records).await?;
        Ok(records)
    }

    async fn framework_records<'a>(&self, traces: &[&'a TraceRef]) -> Result<Records<'a>> {
        let trace_ids: Vec<_> = traces.iter().map(|trace| trace.trace_id.clone()).collect();
        let query = query_for(&trace_ids, traces.iter().map(|trace| trace.at));
        let rules = &self.rules;
        let mut records = Records::new();
        let mut unread = traces.iter();
        let mut parts = self.part_sizer.split(query.trace_ids);
        while let Some(mut part) = parts.next().await {
            let trace_ids = part.trace_ids;
            let query = Query { trace_ids, ..query };
            let mut facts =
                fetch::framework_facts(&self.client, query, &mut part.budget, rules).await?;
            if !part.budget.is_exceeded() {
                // Parts come in order, so this one is the first of the unread traces.
                for indexed in unread.by_ref().take(trace_ids.len()) {
                    let facts = facts.remove(&indexed.trace_id).unwrap_or_default();
                    records.insert(
                        &indexed.trace_id,
                        framework::records(indexed, &facts, rules),
                    );
                }
            }
            parts.finish(part);
        }
        Ok(records)
    }

    /// Gives `visit` each of the query's traces that exists, once and in no order.
    async fn for_each_whole_trace(
        &self,
        query: Query<'_>,
        mut visit: impl FnMut(WholeTrace),
    ) -> Result<()> {
        let mut parts = self.part_sizer.split(query.trace_ids);
        while let Some(mut part) = parts.next().await {
            let trace_ids = part.trace_ids;
            let query = Query { trace_ids, ..query };
            let traces = fetch::whole_traces(&self.client, query, &mut part.budget).await?;
            if !part.budget.is_exceeded() {
                traces.into_iter().for_each(&mut visit);
            }
            parts.finish(part);
        }
        Ok(())
    }
}

/// Returns the query for everything about these traces, which began at `times`.
fn query_for(trace_ids: &[String], times: impl Iterator<Item = Time> + Clone) -> Query<'_> {
    let window = Window {
        start: times.clone().min().unwrap_or_default(),
        end: times.max().unwrap_or_default() + TimeDelta::milliseconds(1),
    };
    Query {
        trace_ids,
        ..Query::all(window, Detail::Full)
    }
}

#[cfg(test)]
mod tests;
