//! How far a walk through a list has come, and how large its next request is.

use af_model::time::{Time, Window};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::http::TooLarge;
use crate::query::Route;

/// A query that times out over one second will not be saved by a narrower slice.
const MIN_SLICE_MS: i64 = 1000;
/// Each timeout costs the server half a minute, so a slice is narrowed by much at once.
const NARROWING_FACTOR: i64 = 4;

/// How far a walk has come. The default is its start. It can be saved, and another process can go
/// on from it, so the names of its fields are a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The items at or after this time have been read.
    pub(super) before: Option<Time>,
    /// Version 4's own cursor.
    pub(super) token: Option<String>,
    /// The width of the time that one request covers, once the server has refused a wider one.
    slice_ms: Option<i64>,
    /// The page size, once the server has refused a larger one.
    limit: Option<usize>,
    #[serde(default)]
    pub(super) missed_rows: u64,
}

impl Cursor {
    /// Returns the number of rows that the server has counted on this walk, but never sent.
    pub fn missed_rows(&self) -> u64 {
        self.missed_rows
    }

    /// Makes the next request smaller. Returns `false` if that cannot help.
    pub(crate) fn narrow(&mut self, route: Route, window: Window, too_large: TooLarge) -> bool {
        let slice = self.slice(window);
        let slice_ms = (slice.end - slice.start).num_milliseconds();
        let page_size = self.page_size(route);
        match too_large {
            TooLarge::Query if slice_ms > MIN_SLICE_MS => {
                self.slice_ms = Some((slice_ms / NARROWING_FACTOR).max(MIN_SLICE_MS));
            }
            TooLarge::Query | TooLarge::Reply if page_size > 1 => self.limit = Some(page_size / 2),
            _ => return false,
        }
        true
    }

    /// Doubles the width of a slice that had been narrowed.
    pub(super) fn widen(&mut self) {
        self.slice_ms = self.slice_ms.map(|ms| ms.saturating_mul(2));
    }

    /// Returns the part of `window` that the next request covers. It is empty at the walk's end.
    pub(super) fn slice(&self, window: Window) -> Window {
        let end = self.before.unwrap_or(window.end);
        let start = match self.slice_ms {
            Some(ms) => window.start.max(end - TimeDelta::milliseconds(ms)),
            None => window.start,
        };
        Window { start, end }
    }

    /// Returns the number of items that the next request asks for.
    pub(super) fn page_size(&self, route: Route) -> usize {
        self.limit.unwrap_or(route.max_page_size())
    }
}
