//! Reads a slice of time by page offsets, for when moving the window's end cannot split it.
//!
//! The server shuffles rows that share a millisecond between requests, so pages overlap and leave
//! gaps. But the lengths of one pass's pages add up to the true number of rows, so passes are
//! repeated until that many different rows have come. Only their keys are kept, because any number
//! of large rows can share a millisecond.

use std::collections::HashSet;
use std::ops::ControlFlow;

use af_model::time::{Time, Window};

use super::VisitPage;
use crate::Langfuse;
use crate::http::RequestError;
use crate::item::ListItem;
use crate::query::{Query, Route, iso};

/// A pass over shuffled rows misses a given row about a third of the time. This many passes in a
/// row miss it less than once in a million.
const MAX_FRUITLESS_PASSES: usize = 14;
/// Passes take turns among this many page sizes. That moves the pages' edges, in case the server's
/// order is inconsistent between pages but the same in every pass.
const PAGE_SIZES: usize = 7;

/// What tells one row from another. Two versions of an item are two rows.
#[derive(PartialEq, Eq, Hash)]
struct RowKey {
    trace_id: String,
    id: String,
    updated_at: Option<Time>,
}

/// The rows that the passes have found so far.
#[derive(Default)]
struct FoundRows {
    rows: HashSet<RowKey>,
    /// The number of rows in the slice, once a pass has reached its last page.
    total: Option<usize>,
}

impl FoundRows {
    /// Returns whether the row is new.
    fn add(&mut self, item: &ListItem) -> bool {
        self.rows.insert(RowKey {
            trace_id: item.trace_id.clone(),
            id: item.id.clone(),
            updated_at: item.updated_at,
        })
    }

    fn is_complete(&self) -> bool {
        self.total.is_some_and(|total| self.rows.len() >= total)
    }
}

impl Langfuse {
    /// Visits every row of `slice` that the server can be brought to send, unless the visitor breaks
    /// off. It logs any others, and returns their number.
    pub(super) async fn read_by_offsets(
        &self,
        route: Route,
        query: &Query<'_>,
        slice: Window,
        max_page_size: usize,
        visit: &mut impl VisitPage,
    ) -> Result<ControlFlow<(), u64>, RequestError> {
        let mut found = FoundRows::default();
        let mut passes = 0;
        let mut fruitless_passes = 0;
        while !found.is_complete() && fruitless_passes < MAX_FRUITLESS_PASSES {
            let shortened = max_page_size.saturating_sub(passes % PAGE_SIZES);
            let page_size = shortened.max(max_page_size.div_ceil(2));
            let known_before = found.rows.len();
            let pass = self.pass(route, query, slice, page_size, &mut found, visit);
            if pass.await?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            passes += 1;
            if found.rows.len() == known_before {
                fruitless_passes += 1;
            } else {
                fruitless_passes = 0;
            }
        }

        let total = found.total.unwrap_or(0);
        let missed = total.saturating_sub(found.rows.len());
        if missed > 0 {
            tracing::warn!(
                "{} lists {total} {} from {} to {}, but {missed} of them did not come in {passes} \
                 passes, and are left out",
                self.http.name(),
                route.path(),
                iso(slice.start),
                iso(slice.end),
            );
        }
        Ok(ControlFlow::Continue(missed as u64))
    }

    /// Reads the slice's pages in order, until the last one or until no row is missing.
    async fn pass(
        &self,
        route: Route,
        query: &Query<'_>,
        slice: Window,
        page_size: usize,
        found: &mut FoundRows,
        visit: &mut impl VisitPage,
    ) -> Result<ControlFlow<()>, RequestError> {
        let mut rows_sent = 0;
        for page_number in 1_usize.. {
            let mut parameters = query.parameters(route, slice, page_size);
            parameters.push(("page", page_number.to_string()));
            if route == Route::Traces {
                parameters.push(("orderBy", "id.asc".to_owned()));
            }
            let mut items = self.http.list(route, &parameters).await?.items;
            let is_last_page = items.len() < page_size;
            rows_sent += items.len();
            items.retain(|item| found.add(item) && query.selects(item));
            if visit(items).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            if is_last_page {
                found.total = Some(rows_sent);
            }
            if is_last_page || found.is_complete() {
                break;
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
