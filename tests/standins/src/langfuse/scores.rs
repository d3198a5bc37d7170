//! `POST /scores`, and how any route stores a score.

use serde_json::{Value, json};

use super::errors;
use super::routes::Project;
use crate::http::Reply;
use crate::values::{DAY_MS, iso, millis};

const MAX_BODY_BYTES: usize = 1 << 20;

pub(super) fn post(project: &mut Project, body: &[u8]) -> Result<Reply, Reply> {
    if body.len() > MAX_BODY_BYTES {
        return Err(Reply::new(413, "text/plain", "Body exceeded 1mb limit"));
    }
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    match (body.as_array(), project.faults.score_lists) {
        (Some(scores), true) => post_list(project, scores),
        (None, false) => {
            store(project, &body, now()).map_err(|problem| errors::invalid("value", problem))?;
            Ok(Reply::json(200, json!({"id": body["id"]})))
        }
        (Some(_), false) => Err(errors::invalid("", "expected object, received array")),
        (None, true) => Err(errors::invalid("", "expected array, received object")),
    }
}

fn post_list(project: &mut Project, scores: &[Value]) -> Result<Reply, Reply> {
    project.faults.check_score_count(scores.len())?;
    let mut errors = Vec::new();
    for score in scores {
        let at = score["timestamp"].as_str().and_then(millis);
        if let Err(message) = store(project, score, at.unwrap_or_else(now)) {
            errors.push(json!({"message": message}));
        }
    }
    if errors.is_empty() {
        return Ok(Reply::json(202, json!({"message": "Accepted"})));
    }
    let rejected = errors.len();
    let accepted = scores.len() - rejected;
    let results = json!({"accepted": accepted, "rejected": rejected, "errors": errors});
    Ok(Reply::json(207, results))
}

/// Stores a score that is dated at the epoch millisecond `at`.
pub(super) fn store(project: &mut Project, body: &Value, at: i64) -> Result<(), &'static str> {
    let faults = &project.faults;
    let is_full = faults
        .score_quota
        .is_some_and(|quota| project.scores.len() >= quota);
    if faults.refuse_writes || is_full {
        return Err("scores are refused");
    }
    let takes_text = matches!(body["dataType"].as_str(), Some("CATEGORICAL" | "TEXT"));
    let is_valid = if takes_text {
        body["value"].is_string()
    } else {
        body["value"].is_number()
    };
    if !is_valid {
        return Err("a score needs a value of its type");
    }
    if body["traceId"].is_string() == body["sessionId"].is_string() {
        return Err("a score needs one of traceId and sessionId");
    }
    let key = format!("{} {} {}", body["id"], body["name"], at.div_euclid(DAY_MS));
    let mut score = body.clone();
    score["timestamp"] = iso(at).into();
    project.scores.insert(key, score);
    Ok(())
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}
