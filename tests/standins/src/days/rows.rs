//! The keys that every invented row has.

use serde_json::{Value, json};

use crate::values::{iso, merged};

/// A row waits this long in Langfuse's ingestion queue.
const INGESTION_LAG_MS: i64 = 5000;

pub(super) fn trace(id: &str, at: i64, keys: Value) -> Value {
    let stored_at = iso(at + INGESTION_LAG_MS);
    let defaults = json!({
        "id": id,
        "timestamp": iso(at),
        "name": null,
        "environment": "default",
        "sessionId": null,
        "userId": null,
        "tags": [],
        "input": null,
        "output": null,
        "metadata": {},
        "createdAt": stored_at,
        "updatedAt": stored_at,
    });
    merged(defaults, keys)
}

pub(super) fn observation_id(trace_id: &str, number: usize) -> String {
    format!("{trace_id}-{number}")
}

pub(super) fn observation(trace_id: &str, number: usize, at: i64, keys: Value) -> Value {
    let stored_at = iso(at + INGESTION_LAG_MS);
    let defaults = json!({
        "id": observation_id(trace_id, number),
        "traceId": trace_id,
        "parentObservationId": null,
        "type": "SPAN",
        "name": null,
        "environment": "default",
        "startTime": iso(at),
        "endTime": iso(at),
        "level": "DEFAULT",
        "input": null,
        "output": null,
        "metadata": {},
        "createdAt": stored_at,
        "updatedAt": stored_at,
    });
    merged(defaults, keys)
}
