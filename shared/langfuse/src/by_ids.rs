//! Reads the items of chosen traces, with many traces to a request.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use af_model::fault::Result;

use crate::Langfuse;
use crate::http::{RequestError, TooLarge};
use crate::item::ListItem;
use crate::paging::Cursor;
use crate::query::{List, Query, Route};

/// This many traces fill one of version 3's pages.
pub(crate) const MAX_IDS_PER_REQUEST: usize = 100;
/// Proxies commonly allow an address of 8 KB, and the other parameters need room too.
const MAX_ID_BYTES_PER_REQUEST: usize = 5000;
/// A query that times out with more ids than this has its list split before its window is narrowed.
const MAX_IDS_WHEN_NARROWING: usize = 8;
/// This is about the number of requests that reading one trace by itself takes.
const REQUESTS_PER_TRACE: usize = 2;

/// What to read after the item that has just come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadOn {
    /// Read everything that is left.
    Everything,
    /// Ask for no more of this item's trace. Its items that are in hand already still come.
    OtherTraces,
    /// Stop.
    Nothing,
}

/// How the reading of one group of traces ended.
enum GroupOutcome {
    /// Every item has been visited.
    Finished,
    /// The visitor wants nothing more.
    Stopped,
    /// The server cannot answer for so many traces at once.
    TooManyIds,
    /// The server ignores the list of ids, and asking for each trace takes fewer requests than
    /// reading all that it sends.
    IdsIgnored,
}

impl Langfuse {
    /// Gives `visit` every item that `query` selects, in no order, and some more than once. With no
    /// `trace_ids` in the query, nothing is read.
    pub async fn read_by_ids(
        &self,
        list: List,
        query: Query<'_>,
        mut visit: impl FnMut(ListItem) -> ReadOn,
    ) -> Result<()> {
        let route = self.route(list).await?;
        let mut remaining = query.trace_ids;
        let mut one_by_one = false;
        while !remaining.is_empty() {
            let count = if one_by_one {
                1
            } else {
                self.ids_that_fit(remaining)
            };
            let (trace_ids, later) = remaining.split_at(count);
            let group = Query { trace_ids, ..query };
            match self.read_group(route, group, &mut visit).await? {
                GroupOutcome::Finished => remaining = later,
                GroupOutcome::Stopped => break,
                GroupOutcome::TooManyIds => {
                    let half = count.div_ceil(2);
                    self.ids_per_request.fetch_min(half, Ordering::Relaxed);
                }
                GroupOutcome::IdsIgnored => one_by_one = true,
            }
        }
        Ok(())
    }

    /// Walks through the items of traces whose ids fit into one request.
    async fn read_group(
        &self,
        route: Route,
        group: Query<'_>,
        visit: &mut impl FnMut(ListItem) -> ReadOn,
    ) -> Result<GroupOutcome> {
        let count = group.trace_ids.len();
        let mut wanted = group.trace_ids.to_vec();
        let mut cursor = Cursor::default();
        while !wanted.is_empty() {
            let asked = wanted.clone();
            let query = Query {
                trace_ids: &asked,
                ..group
            };
            let mut has_stopped = false;
            let mut visit_page = |items: Vec<ListItem>| {
                for item in items {
                    let trace_id = item.trace_id.clone();
                    match visit(item) {
                        ReadOn::Everything => {}
                        ReadOn::OtherTraces => wanted.retain(|id| *id != trace_id),
                        ReadOn::Nothing => {
                            has_stopped = true;
                            return ControlFlow::Break(());
                        }
                    }
                }
                if wanted.len() < asked.len() {
                    return ControlFlow::Break(());
                }
                ControlFlow::Continue(())
            };
            let step = match self.step(route, &query, &mut cursor, &mut visit_page).await {
                Ok(_) if has_stopped => return Ok(GroupOutcome::Stopped),
                Ok(Some(step)) => step,
                Ok(None) => break,
                Err(RequestError::TooLarge(part)) => {
                    if part == TooLarge::Query && count > MAX_IDS_WHEN_NARROWING {
                        return Ok(GroupOutcome::TooManyIds);
                    }
                    let was_narrowed = cursor.narrow(route, group.window, part);
                    if was_narrowed {
                        continue;
                    }
                    if count > 1 {
                        return Ok(GroupOutcome::TooManyIds);
                    }
                    return Err(self.http.fault(RequestError::TooLarge(part)));
                }
                Err(error) => return Err(self.http.fault(error)),
            };

            let unfiltered_pages = step.unfiltered_total.unwrap_or(0) / route.max_page_size();
            let can_ask_for_each = route == Route::Observations && count > 1;
            if can_ask_for_each && unfiltered_pages > REQUESTS_PER_TRACE * count {
                return Ok(GroupOutcome::IdsIgnored);
            }
        }
        Ok(GroupOutcome::Finished)
    }

    /// Returns how many of the first `ids` go into one request, which is at least one.
    fn ids_that_fit(&self, ids: &[String]) -> usize {
        let max_count = self.ids_per_request.load(Ordering::Relaxed);
        let mut count = 0;
        let mut bytes = 0;
        for id in ids.iter().take(max_count) {
            bytes += bytes_in_address(id);
            if bytes > MAX_ID_BYTES_PER_REQUEST {
                break;
            }
            count += 1;
        }
        count.max(1)
    }
}

/// Returns the most that an id adds to an address, as an element of a percent-encoded JSON list.
pub(crate) fn bytes_in_address(id: &str) -> usize {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    let plain = id.bytes().filter(is_plain).count();
    let encoded = id.len() - plain + r#""","#.len();
    plain + encoded * "%22".len()
}
