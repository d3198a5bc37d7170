//! An OpenTelemetry span, and the rows that each version of Langfuse makes of it.

use serde_json::{Map, Value, json};

use super::Version;
use super::events::{AS_SENT, flatten};
use super::writes::environment_name;
use crate::values::{into_object, iso, merged, round_trip, round_trip_metadata, stored_text};

/// These attributes hold a span's payloads, so Langfuse does not repeat them in its metadata.
const PAYLOAD_ATTRIBUTES: [&str; 4] = [
    "langfuse.observation.input",
    "langfuse.observation.output",
    "langfuse.observation.metadata",
    "langfuse.trace.metadata",
];

pub(super) struct Span {
    pub id: String,
    pub trace_id: String,
    parent_id: Option<String>,
    name: String,
    start: i64,
    end: i64,
    status: Value,
    /// These are the span's own attributes, over those of its resource.
    attributes: Value,
    /// Langfuse adds this to the metadata, to say what sent the span.
    origin: Value,
}

impl Span {
    pub fn parse(span: &Value, scope: &Value, resource: &Value) -> Option<Self> {
        span["attributes"].as_array()?;
        Some(Self {
            id: non_empty(&span["spanId"])?,
            trace_id: non_empty(&span["traceId"])?,
            parent_id: non_empty(&span["parentSpanId"]),
            name: stored_text(&span["name"]),
            start: nanos_to_millis(&span["startTimeUnixNano"])?,
            end: nanos_to_millis(&span["endTimeUnixNano"])?,
            status: span["status"].clone(),
            attributes: merged(attributes_of(resource), attributes_of(span)),
            origin: origin(span, scope, resource),
        })
    }

    /// Returns the span's row, in the shape of v3's API.
    pub fn observation(&self, version: Version) -> Value {
        let default_level = if self.status["code"] == 2 {
            "ERROR"
        } else {
            "DEFAULT"
        };
        let message = self.attribute("status_message").as_str();
        let metadata = round_trip_metadata(self.metadata("observation").into());
        let mut row = json!({
            "id": self.id,
            "traceId": self.trace_id,
            "parentObservationId": self.parent_id,
            "name": self.name,
            "type": self.attribute("type").as_str().unwrap_or("span").to_uppercase(),
            "environment": environment_name(&self.attributes["langfuse.environment"]),
            "version": self.attributes["langfuse.version"],
            "startTime": iso(self.start),
            "endTime": iso(self.end),
            "latency": (self.end - self.start) as f64 / 1000.0,
            "level": self.attribute("level").as_str().unwrap_or(default_level),
            "statusMessage": message.or(self.status["message"].as_str()),
            "input": round_trip(self.attribute("input").clone()),
            "output": round_trip(self.attribute("output").clone()),
            "metadata": merged(metadata, self.origin.clone()),
            "model": self.attribute("model.name"),
            "usageDetails": self.usage(),
            // This is always set, because v4 does not copy a session from one span to another.
            "sessionId": self.attributes["session.id"],
            "isRootObservation": self.is_root(),
        });
        if version == Version::V4 {
            row[AS_SENT] = self.as_sent();
        }
        row
    }

    /// Returns what the span says about its trace. Only a span without a parent lends it a name,
    /// an input and an output. The metadata is as it was sent, since the merge parses it.
    pub fn trace(&self, observation: &Value) -> Value {
        let mut trace = json!({
            "timestamp": observation["startTime"],
            "environment": observation["environment"],
            "version": observation["version"],
            "name": self.attributes["langfuse.trace.name"],
            "sessionId": self.attributes["session.id"],
            "userId": self.attributes["user.id"],
            "release": self.attributes["langfuse.release"],
            "tags": self.tags(),
        });
        let mut metadata = self.metadata("trace");
        if self.parent_id.is_none() {
            metadata.extend(self.metadata("observation"));
            trace["input"] = self.attribute("input").clone();
            trace["output"] = self.attribute("output").clone();
            if trace["name"].is_null() {
                trace["name"] = self.name.as_str().into();
            }
        }
        trace["metadata"] = merged(metadata.into(), self.origin.clone());
        trace
    }

    /// Returns the keys that v4 serves from this span alone, where v3 has them from its trace or
    /// parses them.
    fn as_sent(&self) -> Value {
        let mut metadata = self.metadata("trace");
        metadata.extend(self.metadata("observation"));
        let trace_name = match self.attributes["langfuse.trace.name"].as_str() {
            None if self.is_root() => Some(self.name.as_str()),
            name => name,
        };
        json!({
            "input": self.attribute("input"),
            "output": self.attribute("output"),
            "metadata": merged(metadata.into(), flatten(self.origin.clone()).into()),
            "traceName": trace_name,
            "userId": stored_text(&self.attributes["user.id"]),
            "release": stored_text(&self.attributes["langfuse.release"]),
            "tags": self.tags(),
        })
    }

    fn attribute(&self, key: &str) -> &Value {
        &self.attributes[format!("langfuse.observation.{key}")]
    }

    fn is_root(&self) -> bool {
        self.parent_id.is_none() || self.attributes["langfuse.internal.is_app_root"] == true
    }

    fn tags(&self) -> Value {
        let tags = round_trip(self.attributes["langfuse.trace.tags"].clone());
        items(&tags).cloned().collect()
    }

    fn usage(&self) -> Map<String, Value> {
        let mut usage = into_object(round_trip(self.attribute("usage_details").clone()));
        if !usage.is_empty() && !usage.contains_key("total") {
            let total: u64 = usage.values().filter_map(Value::as_u64).sum();
            usage.insert("total".into(), total.into());
        }
        usage
    }

    /// Returns metadata, which comes as one JSON attribute, as one attribute for each key, or both.
    fn metadata(&self, owner: &str) -> Map<String, Value> {
        let name = format!("langfuse.{owner}.metadata");
        let prefix = format!("{name}.");
        let mut metadata = into_object(round_trip(self.attributes[&name].clone()));
        for (key, value) in into_object(self.attributes.clone()) {
            if let Some(key) = key.strip_prefix(&prefix) {
                metadata.insert(key.to_owned(), value);
            }
        }
        metadata
    }
}

/// Describes a span's resource and scope. One that no Langfuse SDK sent also keeps its attributes.
fn origin(span: &Value, scope: &Value, resource: &Value) -> Value {
    let described_scope = merged(scope.clone(), json!({"attributes": attributes_of(scope)}));
    let mut origin =
        json!({"resourceAttributes": attributes_of(resource), "scope": described_scope});
    if scope["name"] != "langfuse-sdk" {
        let mut attributes = into_object(attributes_of(span));
        attributes.retain(|key, _| {
            !PAYLOAD_ATTRIBUTES
                .iter()
                .any(|start| key.starts_with(start))
        });
        origin["attributes"] = attributes.into();
    }
    without_empty_objects(origin)
}

fn without_empty_objects(value: Value) -> Value {
    let Value::Object(fields) = value else {
        return value;
    };
    let fields = fields.into_iter().filter(|(_, field)| *field != json!({}));
    fields
        .map(|(key, field)| (key, without_empty_objects(field)))
        .collect()
}

fn attributes_of(owner: &Value) -> Value {
    items(&owner["attributes"])
        .map(|pair| (stored_text(&pair["key"]), any_value(&pair["value"])))
        .collect()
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

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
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
