//! Traces and observations, in one shape whichever source they came from.
//!
//! A trace is the record of one request to an agent. Its observations are the steps that the agent
//! took, such as a call to a model or to a tool.

use std::collections::BTreeSet;

use af_model::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The input, the output or the metadata of a trace or an observation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Payload {
    /// What was logged, which is null if nothing was.
    Json(Value),
    /// Something was logged, but it was past a size limit and was dropped.
    TooLarge,
}

impl Payload {
    /// Returns what was logged, or null if that was dropped.
    pub fn json(&self) -> &Value {
        match self {
            Self::Json(json) => json,
            Self::TooLarge => &Value::Null,
        }
    }

    /// Returns whether nothing was logged.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Json(Value::Null))
    }

    /// Returns whether nothing was logged, or only an object with no fields.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Json(Value::Object(fields)) => fields.is_empty(),
            other => other.is_null(),
        }
    }

    pub fn is_too_large(&self) -> bool {
        matches!(self, Self::TooLarge)
    }
}

impl Default for Payload {
    fn default() -> Self {
        Self::Json(Value::Null)
    }
}

impl From<Value> for Payload {
    fn from(json: Value) -> Self {
        Self::Json(json)
    }
}

/// Which build of an application wrote a trace or an observation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub release: Option<String>,
    pub version: Option<String>,
}

/// The model and the managed prompt that a generation used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelUse {
    pub model: Option<String>,
    pub prompt_name: Option<String>,
    pub prompt_version: Option<String>,
}

impl ModelUse {
    /// Returns the prompt as `name@version`, since each prompt numbers its versions from 1.
    pub fn prompt_label(&self) -> Option<String> {
        let name = self.prompt_name.as_ref()?;
        let version = self.prompt_version.as_ref()?;
        Some(format!("{name}@{version}"))
    }
}

/// A trace, without its observations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub id: String,
    pub at: Time,
    pub name: Option<String>,
    pub environment: Option<String>,
    pub session_id: Option<String>,
    pub user_id: Option<String>,
    pub tags: Vec<String>,
    pub deployment: Deployment,
    pub input: Payload,
    pub output: Payload,
    pub metadata: Payload,
}

af_model::spelled_enum! {
    /// What an observation records. The spellings are Langfuse's.
    #[derive(Default)]
    pub enum ObservationKind {
        /// Any piece of work.
        Span = "SPAN",
        /// A call to a model.
        Generation = "GENERATION",
        Agent = "AGENT",
        Chain = "CHAIN",
        Tool = "TOOL",
        Retriever = "RETRIEVER",
        Guardrail = "GUARDRAIL",
        Evaluator = "EVALUATOR",
        Event = "EVENT",
        /// A kind that no reader treats specially, such as an embedding.
        #[default]
        Other = "OTHER",
    }
}

impl ObservationKind {
    /// Returns the kind that Langfuse's `type` names.
    pub fn from_type(name: Option<&str>) -> Self {
        name.and_then(|name| name.parse().ok()).unwrap_or_default()
    }

    /// Returns whether its output is something that the agent looked up.
    pub fn is_lookup(self) -> bool {
        matches!(self, Self::Tool | Self::Retriever)
    }
}

/// One step within a trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub id: String,
    pub trace_id: String,
    pub at: Time,
    /// When it ended, if that was logged.
    pub ended_at: Option<Time>,
    pub name: String,
    pub kind: ObservationKind,
    pub failed: bool,
    /// What it says about its level, which for a failure is the error.
    pub status_message: Option<String>,
    pub parent_id: Option<String>,
    /// Whether it has no parent, or the application marked it as its entry point.
    pub is_root: bool,
    pub environment: Option<String>,
    // These four, and the release, are the trace's. Only version 4 of Langfuse repeats them on an
    // observation.
    pub session_id: Option<String>,
    pub user_id: Option<String>,
    pub trace_name: Option<String>,
    pub tags: Vec<String>,
    pub deployment: Deployment,
    pub input: Payload,
    pub output: Payload,
    /// Version 4 of Langfuse flattens nested objects in it into dotted keys.
    pub metadata: Payload,
    /// The number of tokens in a generation's prompt, or 0 if that is unknown.
    pub input_tokens: u64,
    pub model_use: ModelUse,
}

impl Observation {
    /// Returns whether any of its payloads was dropped.
    pub fn is_too_large(&self) -> bool {
        self.input.is_too_large() || self.output.is_too_large() || self.metadata.is_too_large()
    }

    /// Returns the name that the application gave the trace. Where it gave none, version 4 of
    /// Langfuse repeats a root's own name in its place.
    pub fn given_trace_name(&self) -> Option<&String> {
        let is_given = |name: &&String| !self.is_root || **name != self.name;
        self.trace_name.as_ref().filter(is_given)
    }

    /// Returns the trace as far as this one observation shows it.
    pub fn into_partial_trace(self) -> Trace {
        let own_name = self.is_root.then_some(self.name);
        Trace {
            id: self.trace_id,
            at: self.at,
            name: self.trace_name.or(own_name),
            environment: self.environment,
            session_id: self.session_id,
            user_id: self.user_id,
            tags: self.tags,
            deployment: self.deployment,
            input: self.input,
            output: self.output,
            metadata: self.metadata,
        }
    }

    /// Returns the reasons against this observation standing for its trace, the weightiest first.
    fn objections_as_root(&self) -> [bool; 4] {
        [
            self.parent_id.is_some(),
            !self.is_root,
            self.kind.is_lookup(),
            self.input.is_null(),
        ]
    }
}

/// A trace with all of its observations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WholeTrace {
    pub trace: Trace,
    /// The observations, oldest first.
    pub observations: Vec<Observation>,
}

impl WholeTrace {
    /// Makes the trace that `observations`, oldest first, add up to. This is for a source that has
    /// no row for the trace itself. Returns `None` if there are no observations.
    pub fn from_observations(observations: Vec<Observation>) -> Option<Self> {
        let root = observations
            .iter()
            .min_by_key(|observation| observation.objections_as_root())?;
        let latest = |field: fn(&Observation) -> Option<&String>| {
            observations.iter().rev().find_map(field).cloned()
        };
        let name = latest(Observation::given_trace_name);
        let tags = observations
            .iter()
            .flat_map(|observation| &observation.tags);
        let tags: BTreeSet<_> = tags.cloned().collect();
        let trace = Trace {
            id: root.trace_id.clone(),
            at: observations.first()?.at,
            name: Some(name.unwrap_or_else(|| root.name.clone())),
            environment: latest(|observation| observation.environment.as_ref()),
            session_id: latest(|observation| observation.session_id.as_ref()),
            user_id: latest(|observation| observation.user_id.as_ref()),
            tags: tags.into_iter().collect(),
            deployment: Deployment {
                release: latest(|observation| observation.deployment.release.as_ref()),
                // Any span can have a version of its own, so the root's comes first.
                version: (root.deployment.version.clone())
                    .or_else(|| latest(|observation| observation.deployment.version.as_ref())),
            },
            input: root.input.clone(),
            output: root.output.clone(),
            metadata: root.metadata.clone(),
        };
        Some(Self {
            trace,
            observations,
        })
    }

    /// Returns whether any payload of the trace or of an observation was dropped.
    pub fn is_too_large(&self) -> bool {
        let own = [&self.trace.input, &self.trace.output, &self.trace.metadata];
        own.into_iter().any(Payload::is_too_large)
            || self.observations.iter().any(Observation::is_too_large)
    }
}
