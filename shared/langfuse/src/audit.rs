//! Writes the audit trace, which shows in Langfuse that a run began and how it ended.

use af_model::fault::Fault;
use af_model::run::{AUDIT_ENVIRONMENT, AUDIT_NAME_PREFIX, AuditStage};
use af_model::text::digest;
use af_model::time::Time;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::http::{OnTimeout, RequestError};
use crate::query::iso;
use crate::{Langfuse, Version};

// OpenTelemetry fixes these lengths and codes.
const TRACE_ID_DIGITS: usize = 32;
const SPAN_ID_DIGITS: usize = 16;
const SPAN_KIND_INTERNAL: u8 = 1;
const STATUS_OK: u8 = 1;
const STATUS_ERROR: u8 = 2;

/// What the audit trace says about a run at one moment.
pub struct AuditTrace<'a> {
    /// The run's id.
    pub run_id: &'a str,
    /// The id of the run's agent.
    pub agent_id: &'a str,
    /// The number of times that the run has been reported as failed.
    pub round: u64,
    /// The moment that is reported.
    pub stage: AuditStage,
    /// When the run was created.
    pub started: Time,
    /// When this report is made.
    pub now: Time,
    /// What the run was asked to do.
    pub input: Value,
    /// What came of it.
    pub output: Value,
}

impl Langfuse {
    /// Writes the audit trace, and returns its id. Langfuse queues what it accepts, so the trace
    /// shows a little later.
    pub async fn write_audit(&self, trace: &AuditTrace<'_>) -> Result<String, Fault> {
        let written = match self.version().await? {
            Version::V3 => self.write_audit_event(trace).await,
            Version::V4 => self.write_audit_span(trace).await,
        };
        written.map_err(|error| self.http.fault(error))
    }

    /// Version 3 merges events with one trace id, so a run has one trace that shows its latest
    /// state.
    async fn write_audit_event(&self, trace: &AuditTrace<'_>) -> Result<String, RequestError> {
        let trace_id = digest(&["audit", trace.run_id], TRACE_ID_DIGITS);
        let events = vec![trace.ingestion_event(&trace_id)];
        self.ingest(events, OnTimeout::Retry).await?;
        Ok(trace_id)
    }

    /// Version 4 cannot update a span, so a run that goes on after a failure gets another trace.
    async fn write_audit_span(&self, trace: &AuditTrace<'_>) -> Result<String, RequestError> {
        let round = trace.round.to_string();
        let trace_id = digest(&["audit", trace.run_id, &round], TRACE_ID_DIGITS);
        let scope = json!({"scope": {"name": "af-evaluator"}, "spans": [trace.span(&trace_id)]});
        let resource = json!({"resource": {"attributes": []}, "scopeSpans": [scope]});
        let body = json!({"resourceSpans": [resource]});
        let add_body = |request: RequestBuilder| {
            request
                .header("x-langfuse-ingestion-version", "4")
                .json(&body)
        };
        self.http
            .post::<Value>("otel/v1/traces", OnTimeout::Retry, add_body)
            .await?;
        Ok(trace_id)
    }
}

impl AuditTrace<'_> {
    fn name(&self) -> String {
        format!("{AUDIT_NAME_PREFIX}{}", self.agent_id)
    }

    fn metadata(&self) -> Value {
        json!({"run_id": self.run_id, "status": self.stage})
    }

    fn ingestion_event(&self, trace_id: &str) -> Value {
        let round = self.round.to_string();
        json!({
            "id": digest(&[trace_id, &round, self.stage.as_str()], TRACE_ID_DIGITS),
            "type": "trace-create",
            "timestamp": iso(self.now),
            "body": {
                "id": trace_id,
                "timestamp": iso(self.started),
                "name": self.name(),
                "environment": AUDIT_ENVIRONMENT,
                "input": self.input,
                "output": self.output,
                "metadata": self.metadata(),
            },
        })
    }

    /// Returns this stage's span. The root can be sent only once, at the end, so `created` is a
    /// child of it that is sent first.
    fn span(&self, trace_id: &str) -> Value {
        let root_id = digest(&[trace_id, "root"], SPAN_ID_DIGITS);
        let attributes = [
            attribute("langfuse.trace.name", self.name()),
            attribute("langfuse.environment", AUDIT_ENVIRONMENT),
            attribute("langfuse.observation.input", &self.input),
            attribute("langfuse.observation.output", &self.output),
            attribute("langfuse.observation.metadata", self.metadata()),
        ];
        let status = match self.stage {
            AuditStage::Failed => STATUS_ERROR,
            AuditStage::Created | AuditStage::Completed => STATUS_OK,
        };
        let mut span = json!({
            "traceId": trace_id,
            "spanId": root_id,
            "name": self.name(),
            "kind": SPAN_KIND_INTERNAL,
            "startTimeUnixNano": unix_nanoseconds(self.started),
            "endTimeUnixNano": unix_nanoseconds(self.now),
            "status": {"code": status},
            "attributes": attributes,
        });
        if self.stage == AuditStage::Created {
            span["spanId"] = digest(&[trace_id, "created"], SPAN_ID_DIGITS).into();
            span["parentSpanId"] = root_id.into();
            span["name"] = self.stage.as_str().into();
            span["startTimeUnixNano"] = unix_nanoseconds(self.now).into();
        }
        span
    }
}

fn attribute(key: &str, value: impl ToString) -> Value {
    json!({"key": key, "value": {"stringValue": value.to_string()}})
}

fn unix_nanoseconds(time: Time) -> String {
    format!("{}000000", time.timestamp_millis())
}
