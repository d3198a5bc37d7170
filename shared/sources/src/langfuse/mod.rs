//! Turns from a Langfuse project.

mod scan;

use std::collections::HashMap;

use af_langfuse::{Detail, Langfuse, Observation, Query, Trace};
use af_model::fault::Result;
use af_model::index::{DayIndex, TraceRef};
use af_model::run::{Plan, Profile};
use af_model::turn::Turn;
use af_model::window::{Time, Window};
use async_trait::async_trait;
use chrono::TimeDelta;

use crate::read::framework::{self, Facts};
use crate::read::generic;
use crate::{Rules, Scan, Source};

pub struct LangfuseSource {
    client: Langfuse,
    rules: Rules,
}

#[async_trait]
impl Source for LangfuseSource {
    async fn scan(&self, plan: &Plan, scan: &mut Scan, index: &mut DayIndex) -> Result<Profile> {
        self.scan_window(plan, scan, index).await
    }

    fn trace_link(&self) -> Option<String> {
        Some(self.client.trace_link())
    }

    async fn read(&self, _: &Plan, profile: Profile, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let ids: Vec<_> = traces.iter().map(|trace| trace.trace_id.clone()).collect();
        let query = Query {
            trace_ids: &ids,
            ..Query::all(spanning(traces.iter().map(|trace| trace.at)), Detail::Full)
        };
        if profile == Profile::AgentFramework {
            let facts = self.framework_facts(query).await?;
            let with_facts: Vec<_> = traces
                .iter()
                .map(|trace| {
                    (
                        trace,
                        facts.get(&trace.trace_id).map_or(&[][..], Vec::as_slice),
                    )
                })
                .collect();
            let sessions = with_facts.chunk_by(|(a, _), (b, _)| a.session_id == b.session_id);
            return Ok(sessions
                .flat_map(|session| framework::session(session, &self.rules))
                .collect());
        }
        let indexed: HashMap<_, _> = traces
            .iter()
            .map(|trace| (&trace.trace_id, trace))
            .collect();
        let turn = |trace: &Trace, observations: &[Observation]| {
            Some(generic::turn(
                indexed.get(&trace.id)?,
                trace,
                observations,
                &self.rules,
            ))
        };
        let mut turns = self.client.whole_traces(query, turn).await?;
        let read = |trace: &TraceRef| {
            turns
                .remove(&trace.trace_id)
                .flatten()
                .unwrap_or_else(|| Turn::unread(trace))
        };
        Ok(traces.iter().map(read).collect())
    }
}

impl LangfuseSource {
    pub fn new(client: Langfuse, rules: Rules) -> Self {
        Self { client, rules }
    }

    /// A verbose trace has about 110 observations, of which a dozen matter, so they are asked for by name.
    /// A compact one hides its events in spans whose names vary, and is read whole.
    async fn framework_facts(&self, query: Query<'_>) -> Result<HashMap<String, Vec<Facts<'_>>>> {
        let profile = &self.rules.profiles.framework;
        let reduce = |observation| Facts::of(observation, profile);
        let names = framework::useful_names(profile);
        let mut facts = self
            .client
            .observations(
                Query {
                    names: &names,
                    ..query
                },
                reduce,
            )
            .await?;

        let is_compact = |id: &String| {
            facts
                .get(id)
                .is_some_and(|facts| facts.iter().any(|facts| facts.nests_events))
        };
        let (compact, verbose): (Vec<_>, Vec<_>) =
            query.trace_ids.iter().cloned().partition(is_compact);
        facts.extend(
            self.client
                .observations(
                    Query {
                        trace_ids: &compact,
                        ..query
                    },
                    reduce,
                )
                .await?,
        );
        let generations = Query {
            trace_ids: &verbose,
            kind: Some("GENERATION"),
            ..query
        };
        for (trace_id, more) in self.client.observations(generations, reduce).await? {
            facts.entry(trace_id).or_default().extend(more);
        }
        Ok(facts)
    }
}

/// The shortest window that holds all of `times`.
fn spanning(times: impl Iterator<Item = Time> + Clone) -> Window {
    Window {
        start: times.clone().min().unwrap_or_default(),
        end: times.max().unwrap_or_default() + TimeDelta::milliseconds(1),
    }
}
