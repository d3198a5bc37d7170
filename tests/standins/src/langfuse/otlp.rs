//! `POST /otel/v1/traces`, in OTLP's JSON encoding.

use std::io::Read;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::routes::Project;
use super::span::{Span, items};
use super::writes::Write;
use super::{Data, Version};
use crate::http::{Incoming, Reply};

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
        let observation = span.observation(project.store.version);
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
        for scope in items(&resource["scopeSpans"]) {
            for span in items(&scope["spans"]) {
                let span = Span::parse(span, &scope["scope"], &resource["resource"]);
                spans.push(span.ok_or("A span lacks ids, times or attributes")?);
            }
        }
    }
    Ok(spans)
}
