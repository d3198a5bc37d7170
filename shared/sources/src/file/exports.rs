//! Reads the rows of Langfuse's own exports. Those to blob storage have snake_case keys, and those
//! from its pages have camelCase keys. Both fold to the keys that are used here.
//!
//! A row's outline, which is its ids and its time, is read first. The payloads are parsed only if
//! that time is wanted.

use af_config::DateOrder;
use af_model::time::Time;

use super::error::RowError;
use super::row::FileRow;
use crate::shapes::{ShapeError, TimeFormat};
use crate::trace::{Deployment, ModelUse, Observation, ObservationKind, Trace};

pub fn is_observation(row: &FileRow) -> bool {
    row.has("starttime") && row.has("traceid")
}

/// A score has an id and a timestamp too, but also the id of its trace.
pub fn is_trace(row: &FileRow) -> bool {
    row.has("id") && row.has("timestamp") && !row.has("traceid")
}

/// Returns whether a row has any of a trace's fields besides its id and its time. An export can
/// leave out the input, which its observations then have.
pub fn has_more_than_outline(row: &FileRow) -> bool {
    let keys = ["name", "output", "metadata", "environment", "projectid"];
    let is_bare = row
        .keys()
        .all(|key| matches!(key, "id" | "timestamp" | "sessionid"));
    is_bare || keys.iter().any(|key| row.has(key))
}

/// Returns a trace that has only its id and its time.
pub fn trace_outline(row: &mut FileRow, order: DateOrder) -> Result<Trace, RowError> {
    Ok(Trace {
        id: required(row.take_text("id"), "id")?,
        at: required(take_time(row, "timestamp", order)?, "timestamp")?,
        ..Trace::default()
    })
}

/// Gives a trace's outline the rest of its row.
pub fn fill_trace(trace: &mut Trace, mut row: FileRow) {
    trace.name = row.take_text("name");
    trace.environment = row.take_text("environment");
    trace.session_id = row.take_text("sessionid");
    trace.user_id = row.take_text("userid");
    trace.tags = row.take_tags(&["tags"]);
    trace.deployment = take_deployment(&mut row);
    trace.input = row.take_payload("input");
    trace.output = row.take_payload("output");
    trace.metadata = row.take_metadata();
}

/// Returns an observation that has only its ids and its time.
pub fn observation_outline(row: &mut FileRow, order: DateOrder) -> Result<Observation, RowError> {
    Ok(Observation {
        id: required(row.take_text("id"), "id")?,
        trace_id: required(row.take_text("traceid"), "trace id")?,
        at: required(take_time(row, "starttime", order)?, "start time")?,
        // It is only a hint, so one that cannot be read stops nothing.
        ended_at: take_time(row, "endtime", order).unwrap_or_default(),
        ..Observation::default()
    })
}

/// Gives an observation's outline the rest of its row.
pub fn fill_observation(observation: &mut Observation, mut row: FileRow) {
    let level = row.take_text("level").unwrap_or_default();
    let root_mark = row.take_payload("isrootobservation");
    let is_marked_as_root = *root_mark.json() == true || root_mark.json() == "true";
    let usage = row.take_payload("usagedetails");

    observation.name = row.take_text("name").unwrap_or_default();
    observation.kind = ObservationKind::from_type(row.take_text("type").as_deref());
    observation.failed = level.eq_ignore_ascii_case("ERROR");
    observation.status_message = row.take_text("statusmessage");
    observation.parent_id = row.take_text("parentobservationid");
    observation.is_root = observation.parent_id.is_none() || is_marked_as_root;
    observation.environment = row.take_text("environment");
    observation.session_id = row.take_text("sessionid");
    observation.user_id = row.take_text("userid");
    observation.trace_name = row.take_text("tracename");
    observation.tags = row.take_tags(&["tags", "tracetags"]);
    observation.deployment = take_deployment(&mut row);
    observation.model_use = ModelUse {
        model: row
            .take_text("providedmodelname")
            .or(row.take_text("model")),
        prompt_name: row.take_text("promptname"),
        prompt_version: row.take_text("promptversion"),
    };
    observation.input = row.take_payload("input");
    observation.output = row.take_payload("output");
    observation.metadata = row.take_metadata();
    observation.input_tokens = usage.json()["input"].as_u64().unwrap_or(0);
}

fn take_deployment(row: &mut FileRow) -> Deployment {
    Deployment {
        release: row.take_text("release"),
        version: row.take_text("version"),
    }
}

/// An export's time that names no zone is in UTC.
fn take_time(
    row: &mut FileRow,
    key: &str,
    date_order: DateOrder,
) -> Result<Option<Time>, RowError> {
    let Some(text) = row.take_text(key) else {
        return Ok(None);
    };
    let format = TimeFormat {
        date_order,
        ..TimeFormat::UTC
    };
    match format.parse(&text) {
        Ok(time) => Ok(Some(time.at)),
        Err(error) => Err(ShapeError::Time(key.to_owned(), error).into()),
    }
}

fn required<T>(value: Option<T>, name: &str) -> Result<T, RowError> {
    value.ok_or_else(|| RowError::Broken(format!("it has no {name}")))
}
