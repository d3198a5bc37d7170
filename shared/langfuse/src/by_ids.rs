//! Reads chosen traces, many to a request.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use af_model::fault::Result;
use af_model::window::Window;
use chrono::TimeDelta;

use crate::Langfuse;
use crate::http::{Failure, Heavy};
use crate::paging::Cursor;
use crate::query::{Detail, List, Query};
use crate::rows::{Observation, Trace};
use crate::trim::LARGEST_TRACE;
use crate::wire::Row;

pub const MOST_IDS: usize = 100;
/// Proxies commonly allow an address of 8 KB; the other parameters need room too.
const MOST_ID_BYTES: usize = 5000;
/// Below this, a query that is too heavy has its window narrowed rather than its list split.
const FEW_IDS: usize = 8;

/// What to do about the trace of the row that has just come.
#[derive(PartialEq)]
enum Reading {
    GoOn,
    GiveUp,
}

/// The weight of the rows that have come. Reading stops once it is over.
pub(crate) struct Load {
    pub weight: usize,
    most: usize,
}

impl Load {
    pub fn up_to(most: usize) -> Self {
        Self { weight: 0, most }
    }

    pub fn unbounded() -> Self {
        Self::up_to(usize::MAX)
    }

    pub fn is_over(&self) -> bool {
        self.weight > self.most
    }
}

impl Langfuse {
    /// Version 3's rows for these traces, whose times lie in `window`.
    pub(crate) async fn traces(
        &self,
        ids: &[String],
        window: Window,
        load: &mut Load,
    ) -> Result<HashMap<String, Trace>> {
        // A trace that is updated across UTC midnight is stored as two rows, a little apart.
        let query = Query {
            trace_ids: ids,
            ..Query::all(
                window.widened(TimeDelta::zero(), TimeDelta::hours(1)),
                Detail::Full,
            )
        };
        let mut rows = Vec::new();
        self.read(List::Traces, query, load, |row, _| {
            rows.push(row);
            Reading::GoOn
        })
        .await?;
        rows.sort_by_key(|row| std::cmp::Reverse(row.updated_at));
        let mut traces = HashMap::<String, Trace>::new();
        for row in rows.into_iter().map(Row::into_trace) {
            let Some(newer) = traces.get_mut(&row.id) else {
                traces.insert(row.id.clone(), row);
                continue;
            };
            for (field, older) in [
                (&mut newer.input, row.input),
                (&mut newer.output, row.output),
                (&mut newer.metadata, row.metadata),
            ] {
                if field.is_null() || field.as_object().is_some_and(serde_json::Map::is_empty) {
                    *field = older;
                }
            }
        }
        Ok(traces)
    }

    /// The observations that `query` selects, by trace and oldest first. Its window is that of the traces' own
    /// times. Each is passed through `reduce` as it arrives, so that only what is needed stays in memory.
    /// A trace that is too large is not read to its end, and the last that was read of it says so.
    pub async fn observations<T>(
        &self,
        query: Query<'_>,
        reduce: impl Fn(Observation) -> T,
    ) -> Result<HashMap<String, Vec<T>>> {
        self.observations_within(query, &mut Load::unbounded(), reduce)
            .await
    }

    pub(crate) async fn observations_within<T>(
        &self,
        query: Query<'_>,
        load: &mut Load,
        reduce: impl Fn(Observation) -> T,
    ) -> Result<HashMap<String, Vec<T>>> {
        let list = self.observation_list().await?;
        // The margins that Langfuse itself allows between a trace and its observations.
        let query = Query {
            window: query
                .window
                .widened(TimeDelta::hours(1), TimeDelta::days(2)),
            ..query
        };
        let (mut latest, mut weights) =
            (HashMap::<_, (_, _, T)>::new(), HashMap::<_, usize>::new());
        self.read(list, query, load, |mut row, row_weight| {
            let (key, updated_at, at) = (
                (row.trace_id().to_owned(), row.id.clone()),
                row.updated_at,
                row.at,
            );
            if latest
                .get(&key)
                .is_some_and(|(kept, ..)| *kept >= updated_at)
            {
                return Reading::GoOn;
            }
            let weight = weights.entry(key.0.clone()).or_default();
            *weight += row_weight;
            let reading = if *weight > LARGEST_TRACE {
                row.mark_too_large();
                Reading::GiveUp
            } else {
                Reading::GoOn
            };
            latest.insert(key, (updated_at, at, reduce(row.into_observation(list))));
            reading
        })
        .await?;

        let mut rows: Vec<_> = latest.into_iter().collect();
        rows.sort_by(|(a, (_, a_at, _)), (b, (_, b_at, _))| (a_at, a).cmp(&(b_at, b)));
        let mut by_trace = HashMap::<_, Vec<_>>::new();
        for ((trace_id, _), (.., reduced)) in rows {
            by_trace.entry(trace_id).or_default().push(reduced);
        }
        Ok(by_trace)
    }

    /// Hands every selected row to `keep` with its weight, some more than once.
    async fn read(
        &self,
        list: List,
        query: Query<'_>,
        load: &mut Load,
        mut keep: impl FnMut(Row, usize) -> Reading,
    ) -> Result<()> {
        let mut rest = query.trace_ids;
        let mut one_by_one = false;
        'lists: while !rest.is_empty() {
            let ids = &rest[..if one_by_one { 1 } else { self.fitting(rest) }];
            let (mut wanted, mut cursor) = (ids.to_vec(), Cursor::default());
            while !wanted.is_empty() && !load.is_over() {
                match self
                    .step(
                        list,
                        &Query {
                            trace_ids: &wanted,
                            ..query
                        },
                        &mut cursor,
                    )
                    .await
                {
                    Ok(None) => break,
                    Ok(Some(step)) => {
                        // A server that ignores the list sends the whole window. Asking for each trace may be less.
                        let pages = step.unfiltered_total.unwrap_or(0) / list.largest_page();
                        if list == List::Observations && ids.len() > 1 && pages > 2 * ids.len() {
                            one_by_one = true;
                            continue 'lists;
                        }
                        for row in step.rows {
                            let (trace_id, weight) = (row.trace_id().to_owned(), row.weight());
                            load.weight += weight;
                            if load.is_over() {
                                break;
                            }
                            if keep(row, weight) == Reading::GiveUp {
                                wanted.retain(|id| *id != trace_id);
                            }
                        }
                    }
                    Err(Failure::TooHeavy(heavy)) => {
                        let split_first = heavy == Heavy::Query && ids.len() > FEW_IDS;
                        if !split_first && cursor.narrow(list, query.window, heavy) {
                            continue;
                        }
                        if ids.len() == 1 {
                            return Err(self.http.fault(Failure::TooHeavy(heavy)));
                        }
                        self.ids_at_once
                            .fetch_min(ids.len().div_ceil(2), Ordering::Relaxed);
                        continue 'lists;
                    }
                    Err(failure) => return Err(self.http.fault(failure)),
                }
            }
            rest = &rest[ids.len()..];
        }
        Ok(())
    }

    /// How many of `ids` go into one request.
    fn fitting(&self, ids: &[String]) -> usize {
        let mut bytes = 0;
        let fits = |id: &&String| {
            // Quotes and the comma are percent-encoded, as is anything unusual in the id.
            bytes += 9 + id
                .bytes()
                .map(|byte| {
                    if byte.is_ascii_alphanumeric() || byte == b'-' {
                        1
                    } else {
                        3
                    }
                })
                .sum::<usize>();
            bytes <= MOST_ID_BYTES
        };
        ids.iter()
            .take(self.ids_at_once.load(Ordering::Relaxed))
            .take_while(fits)
            .count()
            .max(1)
    }
}
