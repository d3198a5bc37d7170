//! What each of Langfuse's lists lets a client select by, and the reply that they all give.

use serde_json::Value;

use crate::http::Reply;

pub(super) struct Endpoint {
    pub from: &'static str,
    pub to: &'static str,
    /// These groups of parameters match the column of the same name exactly.
    pub parameters: &'static [&'static [&'static str]],
    /// These groups of columns may be named in `filter`.
    pub columns: &'static [&'static [&'static str]],
    /// If this is set, a time filter cancels `from` and `to`. Otherwise it narrows them.
    pub time_filter_replaces: bool,
}

/// Every list has these columns.
const COMMON_COLUMNS: &[&str] = &["sessionId", "name", "metadata"];
const OBSERVATION_COLUMNS: &[&str] = &["traceId", "startTime", "type", "traceName"];
const OBSERVATION_PARAMETERS: &[&str] = &[
    "traceId",
    "parentObservationId",
    "name",
    "type",
    "level",
    "userId",
    "version",
    "environment",
];

pub(super) const V3_TRACES: Endpoint = Endpoint {
    from: "fromTimestamp",
    to: "toTimestamp",
    parameters: &[&[
        "userId",
        "name",
        "sessionId",
        "version",
        "release",
        "tags",
        "environment",
    ]],
    columns: &[
        COMMON_COLUMNS,
        &["id", "timestamp", "userId", "environment", "tags"],
    ],
    time_filter_replaces: true,
};

pub(super) const V3_OBSERVATIONS: Endpoint = Endpoint {
    from: "fromStartTime",
    to: "toStartTime",
    parameters: &[OBSERVATION_PARAMETERS],
    columns: &[COMMON_COLUMNS, OBSERVATION_COLUMNS],
    time_filter_replaces: false,
};

pub(super) const V4_OBSERVATIONS: Endpoint = Endpoint {
    parameters: &[OBSERVATION_PARAMETERS, &["isRootObservation", "sessionId"]],
    columns: &[
        COMMON_COLUMNS,
        OBSERVATION_COLUMNS,
        &["environment", "tags", "isRootObservation"],
    ],
    time_filter_replaces: true,
    ..V3_OBSERVATIONS
};

/// Wraps a page's rows, without the copy that `json!` would make of them.
pub(super) fn page_reply(data: Vec<Value>, meta: Value) -> Reply {
    let body = Value::from_iter([("data", data.into()), ("meta", meta)]);
    Reply::json(200, body)
}
