//! Turns the Agent Framework's spans and events into rows, the way its two trace modes do.

use serde_json::{Value, json};

use super::rows;
use crate::langfuse::Data;
use crate::values::{iso, merged, round_trip_metadata};

pub(super) struct Recorder {
    trace_id: String,
    at: i64,
    compact: bool,
    /// The framework repeats these keys on nearly everything that it records.
    context: Value,
    rows: Vec<Value>,
    /// These are the indexes of the spans that are open, outermost first.
    open: Vec<usize>,
    error: Option<&'static str>,
}

impl Recorder {
    pub fn new(trace_id: &str, at: i64, compact: bool, context: Value) -> Self {
        Self {
            trace_id: trace_id.into(),
            at,
            compact,
            context,
            rows: Vec::new(),
            open: Vec::new(),
            error: None,
        }
    }

    pub fn span(
        &mut self,
        name: &str,
        input: Value,
        metadata: Value,
        inside: impl FnOnce(&mut Self),
    ) {
        let index = self.rows.len();
        self.push(json!({"name": name, "input": input, "metadata": self.with_context(metadata)}));
        self.open.push(index);
        inside(self);
        self.open.pop();

        let end = self.now();
        let duration_ms = self.rows.len() - index;
        let row = &mut self.rows[index];
        row["endTime"] = iso(end).into();
        row["metadata"]["duration_ms"] = duration_ms.into();
        row["output"] = json!({"status": "ok", "duration_ms": duration_ms});
        if let Some(error) = self.error {
            row["level"] = "ERROR".into();
            row["statusMessage"] = error.into();
            row["output"] = json!({"status": "error", "error": error, "duration_ms": duration_ms});
        }
    }

    /// Records a span that compact mode leaves out, though not what happens inside it.
    pub fn verbose_span(&mut self, name: &str, input: Value, inside: impl FnOnce(&mut Self)) {
        if self.compact {
            inside(self)
        } else {
            self.span(name, input, json!({}), inside)
        }
    }

    pub fn event(&mut self, name: &str, fields: Value) {
        self.event_of_kind("event", name, fields);
    }

    /// Records an event that wraps its fields in `body`.
    pub fn enveloped_event(&mut self, name: &str, body: Value) {
        self.event(
            name,
            json!({"eventType": name, "source": "agent_framework", "body": body}),
        );
    }

    pub fn event_of_kind(&mut self, kind: &str, name: &str, fields: Value) {
        if !self.compact {
            let metadata = self.with_context(merged(fields, json!({"event_kind": kind})));
            let row_type = if kind == "guardrail" {
                "GUARDRAIL"
            } else {
                "SPAN"
            };
            self.push(json!({"name": name, "type": row_type, "metadata": metadata}));
        } else if let Some(&enclosing) = self.open.last() {
            let metadata = &mut self.rows[enclosing]["metadata"];
            let mut events = metadata["aggregated_events"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            let payload = merged(self.context.clone(), fields);
            events.push(json!({"name": name, "kind": kind, "payload": payload}));
            metadata["aggregated_event_count"] = events.len().into();
            metadata["aggregated_events"] = events.into();
        }
    }

    /// Records the web middleware's closing event, which knows nothing of the conversation.
    pub fn http_event(&mut self, name: &str, fields: Value) {
        if !self.compact {
            let request = json!({
                "request_id": self.context["request_id"],
                "channel": "http",
                "event_kind": "http",
            });
            self.push(json!({"name": name, "metadata": merged(request, fields)}));
        }
    }

    /// Makes every span that is still open end in this error.
    pub fn fail(&mut self, error: &'static str) {
        self.error = Some(error);
    }

    /// Adds a row under the innermost open span.
    pub fn push(&mut self, keys: Value) {
        let parent = match self.open.last() {
            Some(&index) => self.rows[index]["id"].clone(),
            None if self.compact => Value::Null,
            // Verbose mode hangs its top spans from one that is never sent.
            None => rows::observation_id(&self.trace_id, 0).into(),
        };
        let mut row = rows::observation(&self.trace_id, self.rows.len() + 1, self.now(), keys);
        row["parentObservationId"] = parent;
        self.rows.push(row);
    }

    /// Returns the rows with their trace. In verbose mode every span passes for a root, and so
    /// overwrites the trace's row in turn.
    pub fn finish(self, trace_keys: Value) -> Data {
        let mut trace = rows::trace(&self.trace_id, self.at, trace_keys);
        let roots = if self.compact {
            &self.rows[..1]
        } else {
            &self.rows[..]
        };
        for row in roots.iter().filter(|row| row["type"] != "GENERATION") {
            for key in ["name", "input", "output"] {
                if !row[key].is_null() {
                    trace[key] = row[key].clone();
                }
            }
            trace["metadata"] = merged(trace["metadata"].take(), row["metadata"].clone());
        }
        Data {
            traces: vec![trace],
            observations: self.rows,
        }
    }

    fn now(&self) -> i64 {
        self.at + self.rows.len() as i64
    }

    fn with_context(&self, fields: Value) -> Value {
        round_trip_metadata(merged(self.context.clone(), fields))
    }
}
