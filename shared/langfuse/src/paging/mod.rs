//! Walks through a list from its newest item to its oldest, without losing one.
//!
//! Version 3 pages by offset and orders by time alone, so rows that share a millisecond change
//! places between requests, and deep offsets overload the server. So the walk uses keyset
//! pagination: it asks only for first pages, and moves the end of the window back instead. A
//! millisecond that fills a whole page is the one case that needs [offsets].

mod cursor;
mod offsets;

use std::ops::ControlFlow;

use af_model::fault::Fault;
use af_model::time::{Time, Window};
use chrono::TimeDelta;
pub use cursor::Cursor;

use crate::Langfuse;
use crate::http::RequestError;
use crate::item::ListItem;
use crate::query::{List, Query, Route};
use crate::wire::Page;

/// Langfuse's times are no finer than this.
const MILLISECOND: TimeDelta = TimeDelta::milliseconds(1);

/// What one step of a walk has learnt of the server.
pub(crate) struct Step {
    /// The number of rows in the whole window, if the server ignored the list of trace ids.
    pub unfiltered_total: Option<usize>,
}

/// Takes the selected items of a page, and says whether the pages after it are wanted.
pub(crate) trait VisitPage: FnMut(Vec<ListItem>) -> ControlFlow<()> {}

impl<F: FnMut(Vec<ListItem>) -> ControlFlow<()>> VisitPage for F {}

/// Where a walk goes after a page.
enum Advance {
    /// The slice has no more rows.
    PastSlice,
    /// The server's own cursor continues the slice, up to this time.
    ByToken(Time),
    /// The page may have ended inside this millisecond, so that is read again with the next page.
    ToMillisecond(Time),
    /// Moving the window's end cannot split this span of time, so it is read by offsets.
    ByOffsets(Window),
}

impl Advance {
    fn after(page: &Page, route: Route, slice: Window, page_size: usize) -> Self {
        let oldest = page.items.iter().map(|item| item.at).min();
        if route == Route::Events {
            let end = oldest.map_or(slice.end, |oldest| slice.end.min(oldest + MILLISECOND));
            return match page.next_token {
                Some(_) => Self::ByToken(end),
                None => Self::PastSlice,
            };
        }

        let is_full = page.items.len() >= page_size;
        let Some(oldest) = oldest.filter(|_| is_full) else {
            return Self::PastSlice;
        };
        let ignored_bounds = page.items.iter().any(|item| !slice.contains(item.at));
        if ignored_bounds {
            Self::ByOffsets(slice)
        } else if page.items.iter().all(|item| item.at == oldest) {
            Self::ByOffsets(Window {
                start: oldest,
                end: oldest + MILLISECOND,
            })
        } else {
            Self::ToMillisecond(oldest)
        }
    }
}

impl Langfuse {
    /// Gives `visit` the next items that `query` selects, or returns `false` at the end of the list.
    /// A crowded millisecond comes as several pages. A page can be empty, and an item can come twice.
    ///
    /// The cursor moves only once the items are visited, so the future can be dropped at any point.
    pub async fn next_page(
        &self,
        list: List,
        query: &Query<'_>,
        cursor: &mut Cursor,
        mut visit: impl FnMut(Vec<ListItem>),
    ) -> Result<bool, Fault> {
        let route = self.route(list).await?;
        let mut visit_all = |items| {
            visit(items);
            ControlFlow::Continue(())
        };
        loop {
            match self.step(route, query, cursor, &mut visit_all).await {
                Ok(step) => return Ok(step.is_some()),
                Err(RequestError::TooLarge(part)) => {
                    let was_narrowed = cursor.narrow(route, query.window, part);
                    if !was_narrowed {
                        return Err(self.http.fault(RequestError::TooLarge(part)));
                    }
                }
                Err(error) => return Err(self.http.fault(error)),
            }
        }
    }

    /// Visits one page, or every page of a crowded millisecond, and moves the cursor past that. If
    /// the visitor breaks off such a millisecond, the cursor stays. Returns `None` at the end of the
    /// list.
    pub(crate) async fn step(
        &self,
        route: Route,
        query: &Query<'_>,
        cursor: &mut Cursor,
        visit: &mut impl VisitPage,
    ) -> Result<Option<Step>, RequestError> {
        let slice = cursor.slice(query.window);
        if slice.end <= slice.start {
            return Ok(None);
        }
        let page_size = cursor.page_size(route);
        let mut parameters = query.parameters(route, slice, page_size);
        if let Some(token) = &cursor.token {
            parameters.push(("cursor", token.clone()));
        }
        let page = self.page(route, query.detail, parameters).await?;

        let ignored_ids = page.items.iter().any(|item| !query.selects_trace(item));
        let step = Step {
            unfiltered_total: page.total_items.filter(|_| ignored_ids),
        };
        let advance = Advance::after(&page, route, slice, page_size);
        let mut items = page.items;
        match advance {
            Advance::PastSlice => {
                // A quiet stretch of time can be crossed in wider slices.
                if items.len() <= page_size / 4 {
                    cursor.widen();
                }
                cursor.before = Some(slice.start);
            }
            Advance::ByToken(end) => cursor.before = Some(end),
            Advance::ToMillisecond(oldest) => {
                items.retain(|item| item.at > oldest);
                cursor.before = Some(oldest + MILLISECOND);
            }
            Advance::ByOffsets(span) => {
                // These rows come again, and a page of them can be large.
                drop(items);
                let read = self.read_by_offsets(route, query, span, page_size, visit);
                if let ControlFlow::Continue(missed_rows) = read.await? {
                    cursor.missed_rows += missed_rows;
                    cursor.before = Some(span.start);
                }
                return Ok(Some(step));
            }
        }
        cursor.token = page.next_token;

        items.retain(|item| query.selects(item));
        let _ = visit(items);
        Ok(Some(step))
    }
}

#[cfg(test)]
mod tests;
