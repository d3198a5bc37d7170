//! Walks through a list from its newest item to its oldest, without losing one.
//!
//! Version 3 pages by offset and orders by time alone, so rows that share a millisecond change
//! places between requests, and deep offsets overload the server. So the walk uses keyset
//! pagination: it asks only for first pages, and moves the end of the window back instead. A
//! millisecond that fills a whole page is the one case that needs [offsets].

mod cursor;
mod offsets;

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

/// What one step of a walk has read.
pub(crate) struct Step {
    /// The items that the query selects.
    pub items: Vec<ListItem>,
    /// The number of rows in the whole window, if the server ignored the list of trace ids.
    pub unfiltered_total: Option<usize>,
}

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
    /// Returns the next items that `query` selects, or `None` at the end of the list. A page can be
    /// empty, and an item can come twice.
    ///
    /// The cursor moves only once the items are in hand, so the future can be dropped at any point.
    pub async fn next_page(
        &self,
        list: List,
        query: &Query<'_>,
        cursor: &mut Cursor,
    ) -> Result<Option<Vec<ListItem>>, Fault> {
        let route = self.route(list).await?;
        loop {
            match self.step(route, query, cursor).await {
                Ok(step) => return Ok(step.map(|step| step.items)),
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

    /// Reads one page and moves the cursor past it. Returns `None` at the end of the list.
    pub(crate) async fn step(
        &self,
        route: Route,
        query: &Query<'_>,
        cursor: &mut Cursor,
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
        let unfiltered_total = page.total_items.filter(|_| ignored_ids);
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
                let rows = self.read_by_offsets(route, query, span, page_size).await?;
                items = rows.items;
                cursor.missed_rows += rows.missed as u64;
                cursor.before = Some(span.start);
            }
        }
        cursor.token = page.next_token;

        items.retain(|item| query.selects(item));
        Ok(Some(Step {
            items,
            unfiltered_total,
        }))
    }
}

#[cfg(test)]
mod tests;
