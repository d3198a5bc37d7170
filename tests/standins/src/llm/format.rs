//! The wire formats that the stand-in speaks, and what each demands of a request.

use serde_json::Value;

use super::problem::Problem;
use super::{API_KEY, Call, sigv4};
use crate::http::Incoming;

/// The services that cache by marks allow this many in a request.
const MAX_CACHE_MARKS: usize = 4;
/// Anthropic rejects a request that has any other key.
const ANTHROPIC_KEYS: [&str; 7] = [
    "model",
    "max_tokens",
    "system",
    "messages",
    "temperature",
    "top_p",
    "output_config",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// OpenAI's chat completions.
    OpenAi,
    /// Anthropic's Messages API.
    Anthropic,
    /// Amazon Bedrock's Converse API.
    Bedrock,
    /// The generic format of OCI Generative AI's own route.
    Oci,
}

impl Format {
    /// Returns the format of the route at `path`, if there is one.
    pub(super) fn of_path(path: &str) -> Option<Self> {
        if path.ends_with("/chat/completions") {
            Some(Self::OpenAi)
        } else if path == "/v1/messages" {
            Some(Self::Anthropic)
        } else if path.starts_with("/model/") && path.ends_with("/converse") {
            Some(Self::Bedrock)
        } else if path == "/20231130/actions/chat" {
            Some(Self::Oci)
        } else {
            None
        }
    }
}

/// Returns what is wrong with a call's credentials or its shape, if anything.
pub(super) fn problem_with(call: &Call, incoming: &Incoming) -> Option<Problem> {
    let key = key_of(call);
    let is_signed = call.format == Format::Bedrock && sigv4::is_valid(incoming, "bedrock");
    if key != API_KEY && !is_signed {
        return Some(Problem::WrongKey(key.to_owned()));
    }
    flaw_in(call).map(Problem::Rejected)
}

/// Returns the call's key. OCI has none, so there the fingerprint stands for it, and the signature
/// is left for the stand-in that has Oracle's SDK.
fn key_of(call: &Call) -> &str {
    let authorization = call.header("authorization");
    let bearer = authorization.strip_prefix("Bearer ");
    match call.format {
        Format::OpenAi => bearer.unwrap_or(call.header("api-key")),
        Format::Anthropic => bearer.unwrap_or(call.header("x-api-key")),
        Format::Bedrock => bearer.unwrap_or_default(),
        Format::Oci => {
            let (_, key_id) = authorization.split_once("keyId=\"").unwrap_or_default();
            let (key_id, _) = key_id.split_once('"').unwrap_or_default();
            key_id.rsplit('/').next().unwrap_or_default()
        }
    }
}

fn flaw_in(call: &Call) -> Option<String> {
    if !call.chat()["messages"].is_array() {
        return Some("Missing parameter: 'messages'.".to_owned());
    }
    if call.format == Format::Anthropic
        && let Some(flaw) = flaw_for_anthropic(call)
    {
        return Some(flaw);
    }
    let blocks = call.blocks();
    if blocks.iter().filter(|block| block.is_marked).count() > MAX_CACHE_MARKS {
        return Some(format!("At most {MAX_CACHE_MARKS} blocks may be marked."));
    }
    let refuses_blank_text = matches!(call.format, Format::Anthropic | Format::Bedrock);
    if refuses_blank_text && blocks.iter().any(|block| block.text.trim().is_empty()) {
        return Some("Text content blocks must not be blank.".to_owned());
    }
    None
}

fn flaw_for_anthropic(call: &Call) -> Option<String> {
    if call.header("anthropic-version").is_empty() {
        return Some("anthropic-version: header is required".to_owned());
    }
    if call.body["max_tokens"] == Value::Null {
        return Some("max_tokens: Field required".to_owned());
    }
    let mut keys = call.body.as_object()?.keys();
    let unknown = keys.find(|key| !ANTHROPIC_KEYS.contains(&key.as_str()))?;
    Some(format!("{unknown}: Extra inputs are not permitted"))
}
