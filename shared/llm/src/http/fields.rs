//! Reads the fields of a reply that services name differently but fill alike.

use af_model::judging::Usage;
use serde_json::Value;

use crate::provider::StopReason;

/// A larger count is nonsense, and could overflow a run's total.
const MAX_TOKEN_COUNT: u64 = u32::MAX as u64;

/// Returns the text of a message's content, without any reasoning. The content can be a string, a
/// list of parts, or the JSON object that was asked for.
pub fn content_text(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts
            .iter()
            .filter(|part| !is_reasoning(part))
            .filter_map(|part| part["text"].as_str())
            .collect(),
        Value::Object(_) => content.to_string(),
        _ => content.as_str().unwrap_or_default().to_owned(),
    }
}

fn is_reasoning(part: &Value) -> bool {
    let kind = part["type"].as_str().unwrap_or_default();
    kind.eq_ignore_ascii_case("thinking") || kind.eq_ignore_ascii_case("reasoning")
}

/// Returns why the model stopped, given the reply's finish reason and its message's refusal.
pub fn stop_reason(finish_reason: &Value, refusal: &Value) -> StopReason {
    let finish_reason = finish_reason.as_str().unwrap_or_default();
    let has_refusal = refusal.as_str().is_some_and(|text| !text.is_empty());
    match finish_reason.to_ascii_lowercase().as_str() {
        "length" | "max_tokens" => StopReason::MaxTokens,
        "content_filter" | "refusal" | "safety" | "error_toxic" => StopReason::Declined,
        _ if has_refusal => StopReason::Declined,
        _ => StopReason::Finished,
    }
}

/// The fields of a reply that count its tokens.
pub struct TokenCounts<'a> {
    pub prompt: &'a Value,
    /// The part of the prompt that the service had cached.
    pub cached: &'a Value,
    pub completion: &'a Value,
}

impl TokenCounts<'_> {
    /// Returns the usage of one call. A count that is absent is 0.
    pub fn usage(&self) -> Usage {
        let count = |field: &Value| field.as_u64().unwrap_or(0).min(MAX_TOKEN_COUNT);
        Usage {
            calls: 1,
            prompt_tokens: count(self.prompt),
            cached_tokens: count(self.cached),
            completion_tokens: count(self.completion),
        }
    }
}
