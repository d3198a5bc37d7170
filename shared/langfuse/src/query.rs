//! What to list, as parameters for the server and as a check of what it sends back.

use af_model::window::{Time, Window};
use chrono::SecondsFormat;
use serde_json::json;

use crate::wire::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    Traces,
    Observations,
    /// Version 4's observations.
    Events,
}

impl List {
    pub fn route(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Observations => "observations",
            Self::Events => "v2/observations",
        }
    }

    pub fn largest_page(self) -> usize {
        if self == Self::Events { 1000 } else { 100 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Without input, output and metadata, where the server can leave them out.
    Light,
    Full,
}

/// An empty list selects everything.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub window: Window,
    pub detail: Detail,
    pub trace_ids: &'a [String],
    pub names: &'a [String],
    pub kind: Option<&'a str>,
    pub roots_only: bool,
}

pub(crate) type Parameters = Vec<(&'static str, String)>;

impl Query<'_> {
    pub fn all(window: Window, detail: Detail) -> Self {
        Self {
            window,
            detail,
            trace_ids: &[],
            names: &[],
            kind: None,
            roots_only: false,
        }
    }

    /// Old servers ignore what they do not know and send everything, so each row is checked again here.
    pub(crate) fn selects(&self, row: &Row) -> bool {
        self.selects_trace(row)
            && self.window.contains(row.at)
            && (self.names.is_empty()
                || row
                    .name
                    .as_ref()
                    .is_some_and(|name| self.names.contains(name)))
            && self
                .kind
                .is_none_or(|kind| row.kind.as_deref() == Some(kind))
            && (!self.roots_only || row.is_root())
    }

    pub(crate) fn selects_trace(&self, row: &Row) -> bool {
        self.trace_ids.is_empty() || self.trace_ids.iter().any(|id| id == row.trace_id())
    }

    /// The first `limit` rows of `slice`, a part of the window.
    pub(crate) fn parameters(&self, list: List, slice: Window, limit: usize) -> Parameters {
        let (from, to, id_column) = match list {
            List::Traces => ("fromTimestamp", "toTimestamp", "id"),
            _ => ("fromStartTime", "toStartTime", "traceId"),
        };
        let mut parameters = vec![
            (from, iso(slice.start)),
            (to, iso(slice.end)),
            ("limit", limit.to_string()),
        ];
        let fields = match (list, self.detail) {
            (List::Traces, Detail::Light) => Some("core"),
            (List::Traces, Detail::Full) => Some("core,io"),
            (List::Observations, _) => None,
            (List::Events, Detail::Light) => Some("core,basic,trace_context"),
            (List::Events, Detail::Full) => Some("core,basic,time,io,metadata,usage,trace_context"),
        };
        parameters.extend(fields.map(|fields| ("fields", fields.to_owned())));
        parameters.extend(self.kind.map(|kind| ("type", kind.to_owned())));
        parameters.extend(
            self.roots_only
                .then(|| ("isRootObservation", "true".to_owned())),
        );

        let mut filters = Vec::new();
        for (column, values) in [(id_column, self.trace_ids), ("name", self.names)] {
            match values {
                [] => {}
                // A plain parameter works on servers that are too old for filters.
                [one] if list != List::Traces => parameters.push((column, one.clone())),
                _ => filters.push(
                    json!({"type": "stringOptions", "column": column, "operator": "any of", "value": values}),
                ),
            }
        }
        parameters.extend((!filters.is_empty()).then(|| ("filter", json!(filters).to_string())));
        parameters
    }
}

pub(crate) fn iso(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
