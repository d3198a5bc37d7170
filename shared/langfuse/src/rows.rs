//! Traces and observations, the same whichever version they came from.

use af_model::window::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::trim::too_large;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub id: String,
    pub at: Time,
    pub name: Option<String>,
    pub environment: Option<String>,
    pub session_id: Option<String>,
    pub user_id: Option<String>,
    pub input: Value,
    pub output: Value,
    pub metadata: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub id: String,
    pub trace_id: String,
    pub at: Time,
    pub name: String,
    /// Langfuse's type, such as `GENERATION` or `TOOL`.
    pub kind: String,
    pub failed: bool,
    pub has_parent: bool,
    /// It has no parent, or the application marked it as its entry point.
    pub is_root: bool,
    pub environment: Option<String>,
    /// These three are the trace's, and only version 4 puts them here.
    pub session_id: Option<String>,
    pub user_id: Option<String>,
    pub trace_name: Option<String>,
    pub input: Value,
    pub output: Value,
    /// Version 4 flattens nested objects into dotted keys.
    pub metadata: Value,
    pub input_tokens: u64,
}

impl Observation {
    pub fn is_too_large(&self) -> bool {
        [&self.input, &self.output, &self.metadata]
            .iter()
            .any(|payload| **payload == too_large())
    }
}

impl Trace {
    pub fn is_too_large(&self) -> bool {
        [&self.input, &self.output, &self.metadata]
            .iter()
            .any(|payload| **payload == too_large())
    }

    /// The trace that these observations, oldest first, add up to. Version 4 has no row for it.
    pub fn of(observations: &[Observation]) -> Option<Self> {
        let by_rank = |o: &&Observation| {
            (
                o.has_parent,
                !o.is_root,
                matches!(&*o.kind, "TOOL" | "RETRIEVER"),
                o.input.is_null(),
            )
        };
        let root = observations.iter().min_by_key(by_rank)?;
        let last = |field: fn(&Observation) -> &Option<String>| {
            observations.iter().rev().find_map(|o| field(o).clone())
        };
        Some(Self {
            id: root.trace_id.clone(),
            at: observations.first()?.at,
            name: last(|o| &o.trace_name).or_else(|| Some(root.name.clone())),
            environment: last(|o| &o.environment),
            session_id: last(|o| &o.session_id),
            user_id: last(|o| &o.user_id),
            input: root.input.clone(),
            output: root.output.clone(),
            metadata: root.metadata.clone(),
        })
    }
}
