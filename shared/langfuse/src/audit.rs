//! Writes the trace that shows, in Langfuse, that a run began and how it ended.

use af_model::fault::{FaultKind, Result};
use af_model::run::{AUDIT_ENVIRONMENT, AUDIT_NAME_PREFIX, AuditStage};
use af_model::text::{digest, excerpt};
use af_model::window::Time;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::Failure;
use crate::query::iso;
use crate::{Langfuse, Version};

pub struct AuditTrace<'a> {
    pub run_id: &'a str,
    pub agent_id: &'a str,
    /// How many times the run has been reported as failed.
    pub round: u64,
    pub stage: AuditStage,
    pub started: Time,
    pub now: Time,
    pub input: Value,
    pub output: Value,
}

/// The ingestion route answers 207 even when it has refused every event.
#[derive(Deserialize)]
struct Ingested {
    #[serde(default)]
    errors: Vec<Value>,
}

impl Langfuse {
    /// Returns the trace's id. Langfuse queues what it accepts, so the trace shows a little later.
    pub async fn write_audit(&self, trace: &AuditTrace<'_>) -> Result<String> {
        let (id, sent) = if self.version().await? == Version::V4 {
            let (id, body) = trace.as_span();
            let request = |request: reqwest::RequestBuilder| {
                request
                    .header("x-langfuse-ingestion-version", "4")
                    .json(&body)
            };
            (
                id,
                self.http
                    .post::<Value>("otel/v1/traces", request)
                    .await
                    .map(drop),
            )
        } else {
            let (id, body) = trace.as_event();
            (id, self.ingest(&body).await)
        };
        sent.map(|()| id)
            .map_err(|failure| self.http.fault(failure))
    }

    pub(crate) async fn ingest(&self, body: &Value) -> std::result::Result<(), Failure> {
        let refused = |error: &Value| {
            format!(
                "{} refused it: {}",
                self.http.name(),
                excerpt(&error.to_string(), "")
            )
        };
        let errors = self
            .http
            .post::<Ingested>("ingestion", |request| request.json(body))
            .await?
            .errors;
        errors.first().map_or(Ok(()), |error| {
            Err(Failure::Fatal(FaultKind::Outage.because(refused(error))))
        })
    }
}

impl AuditTrace<'_> {
    fn name(&self) -> String {
        format!("{AUDIT_NAME_PREFIX}{}", self.agent_id)
    }

    fn metadata(&self) -> Value {
        json!({"run_id": self.run_id, "status": self.stage})
    }

    /// Version 3 merges events with one trace id, so a run has one trace that shows its latest state.
    fn as_event(&self) -> (String, Value) {
        let id = digest(&["audit", self.run_id], 32);
        let body = json!({
            "id": id,
            "timestamp": iso(self.started),
            "name": self.name(),
            "environment": AUDIT_ENVIRONMENT,
            "input": self.input,
            "output": self.output,
            "metadata": self.metadata(),
        });
        let event_id = digest(&[&id, &self.round.to_string(), self.stage.as_str()], 32);
        (
            id,
            json!({"batch": [{"id": event_id, "type": "trace-create", "timestamp": iso(self.now), "body": body}]}),
        )
    }

    /// Version 4 cannot update a span. So `created` is a child that is sent first, the root is sent once, at
    /// the end, and a run that goes on after a failure gets another trace.
    fn as_span(&self) -> (String, Value) {
        let id = digest(&["audit", self.run_id, &self.round.to_string()], 32);
        let root_id = digest(&[&id, "root"], 16);
        let nanoseconds = |time: Time| format!("{}000000", time.timestamp_millis());
        let attributes = [
            ("langfuse.trace.name", self.name()),
            ("langfuse.environment", AUDIT_ENVIRONMENT.to_owned()),
            ("langfuse.observation.input", self.input.to_string()),
            ("langfuse.observation.output", self.output.to_string()),
            ("langfuse.observation.metadata", self.metadata().to_string()),
        ];
        let mut span = json!({
            "traceId": id,
            "spanId": root_id,
            "name": self.name(),
            "kind": 1,
            "startTimeUnixNano": nanoseconds(self.started),
            "endTimeUnixNano": nanoseconds(self.now),
            "status": {"code": if self.stage == AuditStage::Failed { 2 } else { 1 }},
            "attributes": attributes.map(|(key, value)| json!({"key": key, "value": {"stringValue": value}})),
        });
        if self.stage == AuditStage::Created {
            span["spanId"] = digest(&[&id, "created"], 16).into();
            span["parentSpanId"] = root_id.into();
            span["name"] = self.stage.as_str().into();
            span["startTimeUnixNano"] = nanoseconds(self.now).into();
        }
        let scope = json!({"scope": {"name": "af-evaluator"}, "spans": [span]});
        (
            id,
            json!({"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": [scope]}]}),
        )
    }
}
