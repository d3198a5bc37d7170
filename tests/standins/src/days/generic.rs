//! A turn of an ordinary application, with the message and the answer on the trace itself.

use serde_json::{Value, json};

use super::rows;
use crate::langfuse::Data;
use crate::values::{fixture_millis, merged};

#[derive(Clone, Debug)]
pub struct GenericTurn {
    id: String,
    at: i64,
    trace: Value,
    observations: Vec<Value>,
}

impl GenericTurn {
    pub fn new(trace_id: &str, at: &str, user: impl Into<Value>, answer: impl Into<Value>) -> Self {
        let at = fixture_millis(at);
        let trace = rows::trace(
            trace_id,
            at,
            json!({"name": "chat", "input": user.into(), "output": answer.into()}),
        );
        Self {
            id: trace_id.into(),
            at,
            trace,
            observations: Vec::new(),
        }
    }

    /// Sets Langfuse's own session id.
    pub fn session(mut self, id: &str) -> Self {
        self.trace["sessionId"] = id.into();
        self
    }

    pub fn name(mut self, name: &str) -> Self {
        self.trace["name"] = name.into();
        self
    }

    pub fn environment(mut self, environment: &str) -> Self {
        self.trace["environment"] = environment.into();
        self
    }

    pub fn meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.trace["metadata"][key] = value.into();
        self
    }

    pub fn tool(self, name: &str, result: Value) -> Self {
        self.observation(json!({"type": "TOOL", "name": name, "output": result}))
    }

    /// Adds a partial row. By default it is a span under `t-<trace id>`, a millisecond after the
    /// one before.
    pub fn observation(mut self, keys: Value) -> Self {
        self.observations.push(keys);
        self
    }

    pub fn build(self) -> Data {
        let defaults = json!({
            "parentObservationId": format!("t-{}", self.id),
            "environment": self.trace["environment"],
        });
        let mut at = self.at;
        let mut observations = Vec::new();
        for keys in self.observations {
            at = keys["startTime"].as_str().map_or(at + 1, fixture_millis);
            observations.push(rows::observation(
                &self.id,
                observations.len() + 1,
                at,
                merged(defaults.clone(), keys),
            ));
        }
        Data {
            traces: vec![self.trace],
            observations,
        }
    }
}
