//! Divides long lists into parts.
//!
//! The API uses cursor pagination: a request's `after` names the last entry that the client has
//! seen. Pages are numbered instead, because a person also wants a total and a way back.

use std::num::NonZeroU32;

use axum::http::Uri;

use crate::error::HttpResult;
use crate::query::{Parameters, with_changes};

/// The part of a list that one response of the API holds.
pub struct ListPart<T> {
    /// The entries, in the list's order.
    pub entries: Vec<T>,
    /// The `after` of the next part, if the list goes on.
    next_cursor: Option<String>,
}

impl<T> ListPart<T> {
    /// Keeps the first `limit` of `entries`. Callers read one more, to learn whether there is more.
    pub fn new(mut entries: Vec<T>, limit: u64, cursor_of: fn(&T) -> String) -> Self {
        let mut next_cursor = None;
        if entries.len() as u64 > limit {
            entries.truncate(limit as usize);
            next_cursor = entries.last().map(cursor_of);
        }
        Self {
            entries,
            next_cursor,
        }
    }

    /// Returns the address of the next part, relative to `uri`, which is this one's.
    pub fn next_url(&self, uri: &Uri) -> Option<String> {
        let cursor = self.next_cursor.clone()?;
        Some(with_changes(uri, &[("after", cursor)]))
    }
}

/// The numbered page that a request asks for.
#[derive(Clone, Copy)]
pub struct PageRequest {
    /// The page's number, from 1.
    number: u64,
    /// The most entries on a page.
    pub limit: u64,
}

/// Where a page lies in its list, with the addresses of the pages beside it.
#[derive(Default)]
pub struct Pager {
    /// The position of the page's first entry, from 1.
    pub first: u64,
    /// The position of its last entry. It is less than `first` if the page is empty.
    pub last: u64,
    /// The number of entries in the whole list.
    pub total: u64,
    /// The relative address of the page before, if there is one.
    pub previous_url: Option<String>,
    /// The relative address of the page after, if there is one.
    pub next_url: Option<String>,
}

impl PageRequest {
    /// Removes `page` and `limit` from the parameters.
    pub fn take(parameters: &mut Parameters) -> HttpResult<Self> {
        let number: Option<NonZeroU32> = parameters.take("page")?;
        Ok(Self {
            number: number.map_or(1, |number| number.get().into()),
            limit: parameters.take_limit()?,
        })
    }

    /// Returns the number of entries before the page.
    pub fn offset(self) -> u64 {
        (self.number - 1) * self.limit
    }

    /// Places the page in a list of `total` entries. Its links have `uri`'s parameters and `more`.
    pub fn pager(self, total: u64, uri: &Uri, more: &[(&str, String)]) -> Pager {
        let url_of = |number: u64| {
            let changes = [more, &[("page", number.to_string())]].concat();
            with_changes(uri, &changes)
        };
        let last_number = total.div_ceil(self.limit);
        // From past the end, the way back leads to the last page.
        let previous_number = (self.number - 1).min(last_number);
        Pager {
            first: self.offset() + 1,
            last: total.min(self.offset() + self.limit),
            total,
            previous_url: (previous_number > 0).then(|| url_of(previous_number)),
            next_url: (self.number < last_number).then(|| url_of(self.number + 1)),
        }
    }
}
