//! `GET /v2/metrics`, for the one query that counts a window's observations.

use serde_json::{Value, json};

use super::errors;
use super::query::Query;
use super::store::Store;
use crate::http::Reply;
use crate::values::millis;

pub(super) fn count(store: &Store, query: &Query) -> Result<Reply, Reply> {
    let unknown = || errors::invalid("query", "not a query that the stand-in answers");
    let text = query.one("query")?.unwrap_or_default();
    let query: Value = serde_json::from_str(text).map_err(|_| unknown())?;
    let is_count = query["metrics"] == json!([{"measure": "count", "aggregation": "count"}]);
    if query["view"] != "observations" || !is_count {
        return Err(unknown());
    }
    let time = |key: &str| query[key].as_str().and_then(millis).ok_or_else(unknown);
    let window = time("fromTimestamp")?..time("toTimestamp")?;
    let count = store.observations.newest_first(window, None).count();
    // ClickHouse writes a 64-bit integer as a text.
    let row = json!({"count_count": count.to_string()});
    Ok(Reply::json(200, json!({"data": [row]})))
}
