//! Walks a list from its newest row to its oldest without losing one.
//!
//! Version 3 pages by offset and orders by time alone, so rows that share a millisecond change places between
//! requests, and deep offsets overload the server. So the walk asks only for first pages and moves the window's
//! end instead. A millisecond that fills a whole page is the one case that needs offsets.

use std::collections::HashMap;

use af_model::fault::Result;
use af_model::window::{Time, Window};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::http::{Failure, Heavy};
use crate::query::{List, Query};
use crate::rows::{Observation, Trace};
use crate::wire::{Page, Row};
use crate::{Langfuse, Version};

const MILLISECOND: TimeDelta = TimeDelta::milliseconds(1);
const NARROWEST_SLICE_MS: i64 = 1000;
/// A pass over shuffled rows misses a given one about a third of the time; so many in a row, under once in a million.
const FRUITLESS_PASSES: usize = 14;

/// How far a walk has come. It can be saved, and taken up by another process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// Rows at or after this time have been read.
    before: Option<Time>,
    /// Version 4's own cursor.
    token: Option<String>,
    /// Set once the server has refused a wider window, or a longer page.
    slice_ms: Option<i64>,
    limit: Option<usize>,
}

impl Cursor {
    /// Makes the next request smaller, if it can be.
    pub(crate) fn narrow(&mut self, list: List, window: Window, heavy: Heavy) -> bool {
        let slice_ms = (self.slice(window).end - self.slice(window).start).num_milliseconds();
        let limit = self.limit(list);
        match heavy {
            Heavy::Query if slice_ms > NARROWEST_SLICE_MS => {
                self.slice_ms = Some((slice_ms / 4).max(NARROWEST_SLICE_MS))
            }
            Heavy::Query | Heavy::Reply if limit > 1 => self.limit = Some(limit / 2),
            _ => return false,
        }
        true
    }

    fn slice(&self, window: Window) -> Window {
        let end = self.before.unwrap_or(window.end);
        let start = self.slice_ms.map_or(window.start, |ms| {
            (end - TimeDelta::milliseconds(ms)).max(window.start)
        });
        Window { start, end }
    }

    fn limit(&self, list: List) -> usize {
        self.limit.unwrap_or(list.largest_page())
    }
}

/// One step of a walk.
pub(crate) struct Step {
    pub rows: Vec<Row>,
    /// How many rows the server has for the window, if it ignored the list of traces.
    pub unfiltered_total: Option<usize>,
}

impl Langfuse {
    /// The next traces, or `None` at the end. Only version 3 has them. A trace can come twice.
    pub async fn next_traces(
        &self,
        query: &Query<'_>,
        cursor: &mut Cursor,
    ) -> Result<Option<Vec<Trace>>> {
        let rows = self.next_narrowing(List::Traces, query, cursor).await?;
        Ok(rows.map(|rows| rows.into_iter().map(Row::into_trace).collect()))
    }

    /// The next observations, or `None` at the end. An observation can come twice.
    pub async fn next_observations(
        &self,
        query: &Query<'_>,
        cursor: &mut Cursor,
    ) -> Result<Option<Vec<Observation>>> {
        let list = self.observation_list().await?;
        let rows = self.next_narrowing(list, query, cursor).await?;
        Ok(rows.map(|rows| {
            rows.into_iter()
                .map(|row| row.into_observation(list))
                .collect()
        }))
    }

    pub(crate) async fn observation_list(&self) -> Result<List> {
        Ok(if self.version().await? == Version::V3 {
            List::Observations
        } else {
            List::Events
        })
    }

    async fn next_narrowing(
        &self,
        list: List,
        query: &Query<'_>,
        cursor: &mut Cursor,
    ) -> Result<Option<Vec<Row>>> {
        loop {
            match self.step(list, query, cursor).await {
                Ok(step) => return Ok(step.map(|step| step.rows)),
                Err(Failure::TooHeavy(heavy)) if cursor.narrow(list, query.window, heavy) => {}
                Err(failure) => return Err(self.http.fault(failure)),
            }
        }
    }

    /// The cursor moves only once the rows are in hand, so the future can be dropped at any point.
    pub(crate) async fn step(
        &self,
        list: List,
        query: &Query<'_>,
        cursor: &mut Cursor,
    ) -> std::result::Result<Option<Step>, Failure> {
        let (slice, limit) = (cursor.slice(query.window), cursor.limit(list));
        if slice.end <= slice.start {
            return Ok(None);
        }
        let mut parameters = query.parameters(list, slice, limit);
        parameters.extend(cursor.token.clone().map(|token| ("cursor", token)));
        let Page {
            data: mut rows,
            meta,
        } = self.http.list(list, &parameters).await?;
        let unfiltered_total = meta
            .total_items
            .filter(|_| !rows.iter().all(|row| query.selects_trace(row)));

        let token = meta.cursor.filter(|token| !token.is_empty());
        let has_more = if list == List::Events {
            token.is_some()
        } else {
            rows.len() >= limit
        };
        let oldest = rows.iter().map(|row| row.at).min();
        let before = match oldest {
            _ if !has_more => {
                // A quiet stretch can be crossed in wider slices.
                cursor.slice_ms = cursor.slice_ms.map(|ms| {
                    if rows.len() <= limit / 4 {
                        ms.saturating_mul(2)
                    } else {
                        ms
                    }
                });
                slice.start
            }
            _ if list == List::Events => {
                oldest.map_or(slice.end, |oldest| (oldest + MILLISECOND).min(slice.end))
            }
            Some(oldest) if rows.iter().all(|row| slice.contains(row.at)) => {
                // The page may have ended inside its oldest millisecond, so that one is read again, whole.
                rows.retain(|row| row.at > oldest);
                if rows.is_empty() {
                    rows = self
                        .drain(
                            list,
                            query,
                            Window {
                                start: oldest,
                                end: oldest + MILLISECOND,
                            },
                            limit,
                        )
                        .await?;
                    oldest
                } else {
                    oldest + MILLISECOND
                }
            }
            // The server ignored the bounds, so moving them would get nowhere.
            _ => {
                rows = self.drain(list, query, slice, limit).await?;
                slice.start
            }
        };
        (cursor.before, cursor.token) = (Some(before), token);
        rows.retain(|row| query.selects(row));
        Ok(Some(Step {
            rows,
            unfiltered_total,
        }))
    }

    /// Every row of `slice`, by offset. Pages overlap when ties are shuffled, but their lengths add up to the true
    /// number of rows, so passes are repeated until that many different ones are in hand.
    async fn drain(
        &self,
        list: List,
        query: &Query<'_>,
        slice: Window,
        limit: usize,
    ) -> std::result::Result<Vec<Row>, Failure> {
        let mut found = HashMap::new();
        let (mut total, mut fruitless) = (usize::MAX, 0);
        for pass in 0.. {
            // Another page length moves the page edges, in case the order is fixed but inconsistent.
            let limit = limit.saturating_sub(pass % 7).max(limit.div_ceil(2));
            let (known, mut sent) = (found.len(), 0);
            for page in 1_usize.. {
                let mut parameters = query.parameters(list, slice, limit);
                parameters.push(("page", page.to_string()));
                parameters.extend((list == List::Traces).then(|| ("orderBy", "id.asc".to_owned())));
                let rows = self.http.list(list, &parameters).await?.data;
                let is_last = rows.len() < limit;
                sent += rows.len();
                for row in rows {
                    let key = (row.trace_id().to_owned(), row.id.clone(), row.updated_at);
                    found.insert(key, Some(row).filter(|row| query.selects(row)));
                }
                if is_last {
                    total = sent;
                }
                if is_last || found.len() >= total {
                    break;
                }
            }
            fruitless = if found.len() == known {
                fruitless + 1
            } else {
                0
            };
            if found.len() >= total || fruitless == FRUITLESS_PASSES {
                break;
            }
        }
        Ok(found.into_values().flatten().collect())
    }
}
