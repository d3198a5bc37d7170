//! What clients wrote, and how Langfuse merges it into traces.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::values::{into_object, merged, round_trip, round_trip_metadata, stored_text};

#[derive(Clone, Debug, PartialEq)]
pub struct WrittenTrace {
    pub id: String,
    pub name: String,
    pub environment: String,
    /// These are the `status` keys of the writes' outputs, in order.
    pub statuses: Vec<String>,
    /// This is the last output that was written.
    pub output: Value,
    /// This counts the spans that were received over OTLP.
    pub spans: usize,
}

/// One ingestion event or one span.
pub(super) struct Write {
    /// A later write with the same key overwrites this one.
    pub key: Option<String>,
    /// Writes merge in this order, then in order of arrival.
    pub order: i64,
    /// This is what the write says about its trace, in the API's shape.
    pub trace: Value,
    pub output: Value,
    pub is_span: bool,
}

#[derive(Default)]
pub(super) struct Writes {
    /// The traces' ids are in the order in which they first appeared.
    trace_ids: Vec<String>,
    by_trace: HashMap<String, Vec<Write>>,
}

impl Writes {
    /// Records a write, and returns the trace's row as it then stands.
    pub fn record(&mut self, trace_id: &str, write: Write) -> Value {
        if !self.by_trace.contains_key(trace_id) {
            self.trace_ids.push(trace_id.into());
        }
        let writes = self.by_trace.entry(trace_id.into()).or_default();
        writes.retain(|earlier| write.key.is_none() || earlier.key != write.key);
        writes.push(write);
        writes.sort_by_key(|write| write.order);
        merge(trace_id, writes)
    }

    pub fn traces(&self) -> Vec<WrittenTrace> {
        self.trace_ids
            .iter()
            .map(|id| summarise(id, &self.by_trace[id]))
            .collect()
    }
}

fn summarise(id: &str, writes: &[Write]) -> WrittenTrace {
    let trace = merge(id, writes);
    let outputs = writes.iter().map(|write| round_trip(write.output.clone()));
    let outputs: Vec<Value> = outputs.filter(|output| !output.is_null()).collect();
    WrittenTrace {
        id: id.into(),
        name: stored_text(&trace["name"]),
        environment: stored_text(&trace["environment"]),
        statuses: outputs
            .iter()
            .filter_map(|output| output["status"].as_str())
            .map(String::from)
            .collect(),
        output: outputs.last().cloned().unwrap_or_default(),
        spans: writes.iter().filter(|write| write.is_span).count(),
    }
}

fn merge(id: &str, writes: &[Write]) -> Value {
    let mut trace = json!({"id": id, "name": "", "tags": [], "public": false});
    for (key, value) in writes
        .iter()
        .flat_map(|write| into_object(write.trace.clone()))
    {
        let known = trace[&key].take();
        trace[&key] = match key.as_str() {
            _ if value.is_null() => known,
            "timestamp" | "environment" if !known.is_null() => known,
            "input" | "output" => round_trip(value),
            "metadata" if value.is_object() => merged(known, round_trip_metadata(value)),
            "metadata" => merged(known, json!({"metadata": value})),
            "tags" => union_of_tags(&known, &value),
            _ => value,
        };
    }
    trace
}

fn union_of_tags(known: &Value, given: &Value) -> Value {
    let lists = [known, given].into_iter().filter_map(Value::as_array);
    let mut tags: Vec<String> = lists.flatten().map(stored_text).collect();
    tags.sort();
    tags.dedup();
    tags.into()
}

/// Tidies an environment's name, or falls back to `default`. Langfuse never refuses one.
pub(super) fn environment_name(given: &Value) -> String {
    let lower = given.as_str().unwrap_or_default().to_lowercase();
    let bare = lower
        .strip_prefix("langfuse")
        .map_or(lower.as_str(), |rest| rest.trim_start_matches(['-', '_']));
    let name: String = bare.chars().take(40).collect();
    let is_valid = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_valid { name } else { "default".into() }
}
