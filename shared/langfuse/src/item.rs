//! What the lists return, in one shape for both versions.

use af_model::time::Time;
use serde_json::value::RawValue;

/// A trace or an observation. A text that is unset or blank is `None`.
#[derive(Debug)]
pub struct ListItem {
    /// Its own id.
    pub id: String,
    /// The id of its trace. For a trace, that is its own id.
    pub trace_id: String,
    /// When it began.
    pub at: Time,
    /// When an observation ended.
    pub ended_at: Option<Time>,
    /// When it was last changed. Of two copies of an item, the later one counts.
    pub updated_at: Option<Time>,
    /// Its name.
    pub name: Option<String>,
    /// An observation's type, such as `GENERATION`.
    pub kind: Option<String>,
    /// Whether its level is `ERROR`.
    pub failed: bool,
    /// What it says about its level, which for a failure is the error.
    pub status_message: Option<String>,
    /// The id of the observation that it is under.
    pub parent_id: Option<String>,
    /// Whether it has no parent, or the application marked it as its entry point.
    pub is_root: bool,
    /// Its environment.
    pub environment: Option<String>,
    /// The tags of its trace. Version 3 gives them only on a trace.
    pub tags: Vec<String>,
    /// The release of the application. Version 3 gives it only on a trace.
    pub release: Option<String>,
    /// The version that the application gave it.
    pub version: Option<String>,
    /// The model that a generation called.
    pub model: Option<String>,
    /// The name of the managed prompt that a generation used.
    pub prompt_name: Option<String>,
    /// The version of that prompt.
    pub prompt_version: Option<String>,
    /// The session of its trace. Version 3 gives it only on a trace.
    pub session_id: Option<String>,
    /// The user of its trace. Version 3 gives it only on a trace.
    pub user_id: Option<String>,
    /// The name of its trace, which only version 4 gives.
    pub trace_name: Option<String>,
    /// Its input.
    pub input: RawPayload,
    /// Its output.
    pub output: RawPayload,
    /// Its metadata. Version 4 flattens nested objects into dotted keys.
    pub metadata: RawPayload,
    /// The number of tokens in a generation's prompt, or 0 if that is unknown.
    pub input_tokens: u64,
}

/// An input, an output or metadata. It is left unparsed, since many items turn out not to be
/// wanted. Its own lone surrogates have been repaired.
#[derive(Debug)]
pub enum RawPayload {
    /// The server sent none.
    Absent,
    /// The payload as JSON.
    Json(Box<RawValue>),
    /// The payload as it is stored, which is how version 4 sends it: usually a JSON string whose
    /// text may be JSON in turn.
    Stored(Box<RawValue>),
    /// The [`BodyReader`](crate::BodyReader) dropped it.
    TooLarge,
}

impl RawPayload {
    /// Returns the JSON that the server sent, which is empty if there is none.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Json(json) | Self::Stored(json) => json.get(),
            Self::Absent | Self::TooLarge => "",
        }
    }
}
