//! What to list, both as parameters for the server and as a check of what it sends back.

use af_model::time::{Time, Window};
use chrono::SecondsFormat;
use serde_json::json;

use crate::item::ListItem;

/// One of the lists that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// The traces, which only version 3 lists.
    Traces,
    /// The observations.
    Observations,
}

/// Where a server has a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// Version 3's traces.
    Traces,
    /// Version 3's observations.
    Observations,
    /// Version 4's observations.
    Events,
}

impl Route {
    /// Returns the path under `/api/public`.
    pub fn path(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Observations => "observations",
            Self::Events => "v2/observations",
        }
    }

    /// Returns the highest `limit` that the server accepts.
    pub fn max_page_size(self) -> usize {
        match self {
            Self::Traces | Self::Observations => 100,
            Self::Events => 1000,
        }
    }

    /// Returns the groups of fields to ask for, where the route lets the client choose.
    fn fields(self, detail: Detail) -> Option<&'static str> {
        match (self, detail) {
            (Self::Traces, Detail::Light) => Some("core"),
            (Self::Traces, Detail::Metadata | Detail::Full) => Some("core,io"),
            (Self::Observations, _) => None,
            (Self::Events, Detail::Light) => Some("core,basic,trace_context"),
            (Self::Events, Detail::Metadata) => Some("core,basic,metadata,trace_context"),
            (Self::Events, Detail::Full) => {
                Some("core,basic,time,io,metadata,model,usage,prompt,trace_context")
            }
        }
    }
}

/// How much of each item is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The input, output and metadata are left out, where the server can do that.
    Light,
    /// The metadata is included, though version 4 may cut its long values.
    Metadata,
    /// The input, output and metadata are included.
    Full,
}

/// Which items of a list are wanted.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// Only items that began in this window are selected.
    pub window: Window,
    /// How much of each item is wanted.
    pub detail: Detail,
    /// Only these traces' items are selected, unless the list is empty.
    pub trace_ids: &'a [String],
    /// Only items with these names are selected, unless the list is empty.
    pub names: &'a [String],
    /// Only observations of this type are selected, if there is one.
    pub kind: Option<&'a str>,
    /// Whether only [root](ListItem::is_root) observations are selected.
    pub roots_only: bool,
}

/// The query string of a request.
pub(crate) type Parameters = Vec<(&'static str, String)>;

impl Query<'_> {
    /// Returns the query that selects everything in `window`.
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

    /// Returns whether the item is wanted. Old servers ignore the parameters that they do not know
    /// and send everything, so each item is checked again here.
    pub(crate) fn selects(&self, item: &ListItem) -> bool {
        let is_named = |name: &String| item.name.as_ref() == Some(name);
        self.selects_trace(item)
            && self.window.contains(item.at)
            && (self.names.is_empty() || self.names.iter().any(is_named))
            && (self.kind.is_none() || self.kind == item.kind.as_deref())
            && (!self.roots_only || item.is_root)
    }

    /// Returns whether the item is of a trace that is wanted.
    pub(crate) fn selects_trace(&self, item: &ListItem) -> bool {
        self.trace_ids.is_empty() || self.trace_ids.contains(&item.trace_id)
    }

    /// Returns the parameters that ask for the newest `limit` items of `slice`, which is a part of
    /// the window.
    pub(crate) fn parameters(&self, route: Route, slice: Window, limit: usize) -> Parameters {
        let is_traces = route == Route::Traces;
        let [from, to, trace_id_column] = if is_traces {
            ["fromTimestamp", "toTimestamp", "id"]
        } else {
            ["fromStartTime", "toStartTime", "traceId"]
        };
        let mut parameters = vec![
            (from, iso(slice.start)),
            (to, iso(slice.end)),
            ("limit", limit.to_string()),
        ];
        if let Some(fields) = route.fields(self.detail) {
            parameters.push(("fields", fields.to_owned()));
        }
        if let Some(kind) = self.kind {
            parameters.push(("type", kind.to_owned()));
        }
        if self.roots_only {
            parameters.push(("isRootObservation", "true".to_owned()));
        }

        let mut filters = Vec::new();
        for (column, values) in [(trace_id_column, self.trace_ids), ("name", self.names)] {
            match values {
                [] => {}
                // A plain parameter works on servers that are too old for filters.
                [only] if !is_traces => parameters.push((column, only.clone())),
                _ => filters.push(json!({
                    "type": "stringOptions",
                    "column": column,
                    "operator": "any of",
                    "value": values,
                })),
            }
        }
        if !filters.is_empty() {
            parameters.push(("filter", json!(filters).to_string()));
        }
        parameters
    }
}

/// Writes a time as Langfuse does, to the millisecond.
pub(crate) fn iso(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
