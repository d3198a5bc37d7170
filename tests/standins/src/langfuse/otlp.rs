//! `POST /otel/v1/traces`, in OTLP's JSON encoding.

use std::io::Read;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::routes::Project;
use super::writes::{Write, environment_name};
use super::{Data, Version};
use crate::http::{Incoming, Reply};
use crate::values::{into_object, iso, merged, round_trip, round_trip_metadata, stored_text};

pub(super) fn export(project: &mut Project, incoming: &Incoming) -> Reply {
    let spans = if project.faults.refuse_writes {
        Err("Writes are refused")
    } else {
        read_spans(incoming)
    };
    let spans = match spans {
        Ok(spans) => spans,
        Err(error) => return Reply::json(400, json!({"error": error})),
    };
    let mut data = Data::default();
    for span in spans {
        let observation = span.observation();
        // v3 merges a span that is sent again; v4 keeps both.
        let key = (project.store.version == Version::V3).then(|| span.id.clone());
        let output = observation["output"].clone();
        let write = Write {
            key,
            order: i64::MAX,
            trace: span.trace(&observation),
            output,
            is_span: true,
        };
        let trace = project.writes.record(&span.trace_id, write);
        data.traces.push(trace);
        data.observations.push(observation);
    }
    project.store.add(data);
    Reply::json(200, json!({}))
}

fn read_spans(incoming: &Incoming) -> Result<Vec<Span>, &'static str> {
    let content_type = incoming.header("content-type").unwrap_or_default();
    if !content_type.starts_with("application/json") {
        return Err("Invalid content type");
    }
    if let Some(version) = incoming.header("x-langfuse-ingestion-version")
        && !matches!(version.parse::<u32>(), Ok(..=4))
    {
        return Err("Unsupported ingestion version");
    }
    let mut body = incoming.body.to_vec();
    if incoming.header("content-encoding") == Some("gzip") {
        body.clear();
        GzDecoder::new(&incoming.body[..])
            .read_to_end(&mut body)
            .map_err(|_| "Failed to decompress the body")?;
    }
    let body: Value =
        serde_json::from_slice(&body).map_err(|_| "Failed to parse OTel JSON Trace")?;
    let mut spans = Vec::new();
    for resource in items(&body["resourceSpans"]) {
        for span in items(&resource["scopeSpans"]).flat_map(|scope| items(&scope["spans"])) {
            spans.push(
                Span::parse(span, &resource["resource"])
                    .ok_or("A span lacks ids, times or attributes")?,
            );
        }
    }
    Ok(spans)
}

struct Span {
    id: String,
    trace_id: String,
    parent_id: Option<String>,
    name: String,
    start: i64,
    end: i64,
    failed: bool,
    attributes: Value,
}

impl Span {
    fn parse(span: &Value, resource: &Value) -> Option<Self> {
        let pairs = items(&resource["attributes"]).chain(span["attributes"].as_array()?);
        Some(Self {
            id: non_empty(&span["spanId"])?,
            trace_id: non_empty(&span["traceId"])?,
            parent_id: non_empty(&span["parentSpanId"]),
            name: stored_text(&span["name"]),
            start: nanos_to_millis(&span["startTimeUnixNano"])?,
            end: nanos_to_millis(&span["endTimeUnixNano"])?,
            failed: span["status"]["code"] == 2,
            attributes: pairs
                .map(|pair| (stored_text(&pair["key"]), any_value(&pair["value"])))
                .collect(),
        })
    }

    fn observation(&self) -> Value {
        let attribute = |key: &str| &self.attributes[format!("langfuse.observation.{key}")];
        let default_level = if self.failed { "ERROR" } else { "DEFAULT" };
        let level = attribute("level").as_str().unwrap_or(default_level);
        json!({
            "id": self.id,
            "traceId": self.trace_id,
            "parentObservationId": self.parent_id,
            "name": self.name,
            "type": attribute("type").as_str().unwrap_or("span").to_uppercase(),
            "environment": environment_name(&self.attributes["langfuse.environment"]),
            "startTime": iso(self.start),
            "endTime": iso(self.end),
            "level": level,
            "statusMessage": attribute("status_message"),
            "input": round_trip(attribute("input").clone()),
            "output": round_trip(attribute("output").clone()),
            "metadata": merged(self.metadata("trace"), self.metadata("observation")),
            // This is always set, because v4 does not copy a session from one span to another.
            "sessionId": self.attributes["session.id"],
        })
    }

    /// Returns what the span says about its trace. Only a root lends it a name, input and output.
    fn trace(&self, observation: &Value) -> Value {
        let of_root = |key: &str| {
            if self.parent_id.is_none() {
                &observation[key]
            } else {
                &Value::Null
            }
        };
        json!({
            "timestamp": observation["startTime"],
            "environment": observation["environment"],
            "name": self.attributes.get("langfuse.trace.name").unwrap_or(of_root("name")),
            "input": of_root("input"),
            "output": of_root("output"),
            "metadata": merged(self.metadata("trace"), of_root("metadata").clone()),
            "sessionId": self.attributes["session.id"],
            "userId": self.attributes["user.id"],
            "release": self.attributes["langfuse.release"],
            "tags": round_trip(self.attributes["langfuse.trace.tags"].clone()),
        })
    }

    /// Returns metadata, which comes as one JSON attribute, as one attribute for each key, or both.
    fn metadata(&self, owner: &str) -> Value {
        let name = format!("langfuse.{owner}.metadata");
        let prefix = format!("{name}.");
        let mut metadata = into_object(round_trip(self.attributes[&name].clone()));
        for (key, value) in into_object(self.attributes.clone()) {
            if let Some(key) = key.strip_prefix(&prefix) {
                metadata.insert(key.to_owned(), value);
            }
        }
        round_trip_metadata(metadata.into())
    }
}

fn non_empty(id: &Value) -> Option<String> {
    match id.as_str()? {
        "" => None,
        id => Some(id.to_owned()),
    }
}

fn nanos_to_millis(nanos: &Value) -> Option<i64> {
    let nanos: i64 = stored_text(nanos).parse().ok()?;
    Some(nanos / 1_000_000)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Unwraps OTLP's `AnyValue`, which is an object whose one key names its type.
fn any_value(value: &Value) -> Value {
    let variant = value.as_object().and_then(|keys| keys.iter().next());
    match variant {
        Some((kind, list)) if kind == "arrayValue" => {
            items(&list["values"]).map(any_value).collect()
        }
        Some((kind, number)) if kind == "intValue" => round_trip(number.clone()),
        Some((_, plain)) => plain.clone(),
        None => Value::Null,
    }
}
