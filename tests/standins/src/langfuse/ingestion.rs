//! `POST /ingestion`, which answers 207 however many events fail.

use serde_json::{Value, json};

use super::routes::Project;
use super::writes::{Write, environment_name};
use super::{Data, Version, scores};
use crate::http::Reply;
use crate::values::{iso, millis};

const MAX_BODY_BYTES: usize = 4_718_592;
const TRACE_KEYS: [&str; 10] = [
    "name",
    "input",
    "output",
    "sessionId",
    "userId",
    "metadata",
    "release",
    "version",
    "public",
    "tags",
];

pub(super) fn ingest(project: &mut Project, body: &[u8]) -> Result<Reply, Reply> {
    if body.len() > MAX_BODY_BYTES {
        return Err(Reply::new(413, "text/plain", "Body exceeded 4.5mb limit"));
    }
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let Some(batch) = body["batch"].as_array() else {
        return Err(Reply::json(
            400,
            json!({"message": "Invalid request data", "errors": ["batch: expected array"]}),
        ));
    };
    project.faults.check_score_count(batch.len())?;
    let mut successes = Vec::new();
    let mut errors = Vec::new();
    for event in batch {
        let id = event["id"].as_str().unwrap_or("unknown");
        match accept(project, event) {
            Ok(()) => successes.push(json!({"id": id, "status": 201})),
            Err(Refusal { message, error }) => {
                errors.push(json!({"id": id, "status": 400, "message": message, "error": error}));
            }
        }
    }
    Ok(Reply::json(
        207,
        json!({"successes": successes, "errors": errors}),
    ))
}

struct Refusal {
    message: &'static str,
    error: &'static str,
}

fn invalid(error: &'static str) -> Refusal {
    Refusal {
        message: "Invalid request data",
        error,
    }
}

fn accept(project: &mut Project, event: &Value) -> Result<(), Refusal> {
    if project.faults.refuse_writes {
        return Err(invalid("writes are refused"));
    }
    let event_id = event["id"].as_str().ok_or(invalid("id: expected string"))?;
    let sent_at = event["timestamp"]
        .as_str()
        .and_then(millis)
        .ok_or(invalid("timestamp: invalid datetime"))?;
    let body = event
        .get("body")
        .filter(|body| body.is_object())
        .ok_or(invalid("body: expected object"))?;
    match (event["type"].as_str(), project.store.version) {
        (Some("sdk-log"), _) => return Ok(()),
        (Some("score-create"), _) => return scores::store(project, body, sent_at).map_err(invalid),
        (_, Version::V4) => {
            return Err(Refusal {
                message: "Event type not accepted",
                error: "events_only mode",
            });
        }
        (Some("trace-create"), Version::V3) => {}
        _ => return Err(invalid("type: not an event that the stand-in stores")),
    }
    // Langfuse reports a trace without an id as a success, and drops it.
    if body["id"].is_null() {
        return Ok(());
    }
    let trace_id = body["id"]
        .as_str()
        .filter(|id| is_valid_id(id))
        .ok_or(invalid("body.id: invalid id"))?;
    let at = match &body["timestamp"] {
        Value::Null => sent_at,
        given => given
            .as_str()
            .and_then(millis)
            .ok_or(invalid("body.timestamp: invalid datetime"))?,
    };
    let mut trace: Value = TRACE_KEYS
        .into_iter()
        .map(|key| (key, body[key].clone()))
        .collect();
    trace["timestamp"] = iso(at).into();
    trace["updatedAt"] = iso(sent_at).into();
    trace["environment"] = environment_name(&body["environment"]).into();
    let output = body["output"].clone();
    let write = Write {
        key: Some(event_id.into()),
        order: sent_at,
        trace,
        output,
        is_span: false,
    };
    let row = project.writes.record(trace_id, write);
    project.store.add(Data {
        traces: vec![row],
        observations: Vec::new(),
    });
    Ok(())
}

fn is_valid_id(id: &str) -> bool {
    (1..=800).contains(&id.chars().count()) && !id.contains('\r')
}
