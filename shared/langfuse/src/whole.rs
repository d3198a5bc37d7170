//! Reads traces with all of their observations, in parts that fit in memory.
//!
//! A framework that logs its state at every step makes traces of megabytes, of which a turn keeps a few lines.
//! Their size is known only once they have come, so each part is sized by the one before it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use af_model::fault::Result;
use tokio::sync::Mutex;

use crate::by_ids::Load;
use crate::query::Query;
use crate::rows::{Observation, Trace};
use crate::{Langfuse, Version};

/// By weight. A part aims at half of it; one that passes it is dropped, and read again in smaller ones.
const LARGEST_PART: usize = 32 << 20;
/// The size of a part before any has been weighed.
const ALL: usize = usize::MAX;

pub(crate) struct Parts {
    /// How many traces the next part has.
    traces: AtomicUsize,
    /// The first part, and a trace that is a part by itself, can take several times more memory. They keep it shut.
    door: Mutex<()>,
}

impl Default for Parts {
    fn default() -> Self {
        Self {
            traces: ALL.into(),
            door: Mutex::default(),
        }
    }
}

impl Langfuse {
    /// What `reduce` makes of each of the query's traces that exists, and of its observations, oldest first.
    pub async fn whole_traces<T>(
        &self,
        query: Query<'_>,
        reduce: impl Fn(&Trace, &[Observation]) -> T,
    ) -> Result<HashMap<String, T>> {
        let (mut rest, mut size) = (query.trace_ids, ALL);
        let mut reduced = HashMap::new();
        while !rest.is_empty() {
            let door = self.parts.door.lock().await;
            size = size.min(self.parts.traces.load(Ordering::Relaxed));
            let _alone = matches!(size, 1 | ALL).then_some(door);
            let (trace_ids, later) = rest.split_at(size.min(rest.len()));
            let mut load = if size == 1 {
                Load::unbounded()
            } else {
                Load::up_to(LARGEST_PART)
            };
            let part = self.part(Query { trace_ids, ..query }, &mut load).await?;
            if load.is_over() {
                size = trace_ids.len().div_ceil(4);
            } else {
                reduced.extend(
                    part.into_iter()
                        .map(|(trace, rows)| (trace.id.clone(), reduce(&trace, &rows))),
                );
                size = (trace_ids.len() * (LARGEST_PART / 2) / load.weight.max(1)).max(1);
                rest = later;
            }
            self.parts.traces.store(size, Ordering::Relaxed);
        }
        Ok(reduced)
    }

    /// Incomplete if `load` is over afterwards.
    async fn part(
        &self,
        query: Query<'_>,
        load: &mut Load,
    ) -> Result<Vec<(Trace, Vec<Observation>)>> {
        let mut observations = self
            .observations_within(query, load, |observation| observation)
            .await?;
        let traces: Vec<_> = match self.version().await? {
            Version::V3 => self
                .traces(query.trace_ids, query.window, load)
                .await?
                .into_values()
                .collect(),
            Version::V4 => observations
                .values()
                .filter_map(|rows| Trace::of(rows))
                .collect(),
        };
        let with_observations = |trace: Trace| {
            let rows = observations.remove(&trace.id).unwrap_or_default();
            (trace, rows)
        };
        Ok(traces.into_iter().map(with_observations).collect())
    }
}
