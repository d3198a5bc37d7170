//! Reads the fields of a reply that services name differently but fill alike.

use af_model::judging::Usage;
use serde_json::Value;

use crate::provider::StopReason;

/// A larger count is nonsense, and could overflow a run's total.
const MAX_TOKEN_COUNT: u64 = u32::MAX as u64;
/// A finish reason with one of these in it says that the model or a filter declined.
const DECLINED: &[&str] = &[
    "filter",
    "refusal",
    "safety",
    "toxic",
    "guardrail",
    "prohibited",
    "blocklist",
    "recitation",
    "sensitive",
];
/// A finish reason with one of these in it says that the service failed.
const SERVICE_FAILED: &[&str] = &["error", "abort", "cancel", "insufficient", "timeout"];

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

/// Returns whether a field that is named for an error holds one. Some servers always send it.
pub fn is_error(field: &Value) -> bool {
    match field {
        Value::String(text) => !text.is_empty(),
        Value::Object(fields) => fields.values().any(|value| !is_blank(value)),
        _ => false,
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == 0
}

/// Returns why the model stopped, given the reply's finish reason and its message's refusal.
/// Returns `None` if the service failed while it wrote the reply.
pub fn stop_reason(finish_reason: &Value, refusal: &Value) -> Option<StopReason> {
    let has_refusal = refusal.as_str().is_some_and(|text| !text.is_empty());
    match stop_reason_named(finish_reason.as_str().unwrap_or_default())? {
        StopReason::Finished if has_refusal => Some(StopReason::Declined),
        reason => Some(reason),
    }
}

/// Returns what a finish reason means, or `None` if it names a failure of the service. Services add
/// details to the name, as in `content_filter: PROHIBITED_CONTENT`, so a part of it is enough.
pub fn stop_reason_named(finish_reason: &str) -> Option<StopReason> {
    let name = finish_reason.to_ascii_lowercase();
    let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has_any(DECLINED) {
        Some(StopReason::Declined)
    } else if has_any(&["context_window", "model_length"]) {
        Some(StopReason::ContextFull)
    } else if has_any(&["length", "max_tokens", "max_output_tokens"]) {
        Some(StopReason::MaxTokens)
    } else if has_any(SERVICE_FAILED) {
        None
    } else {
        Some(StopReason::Finished)
    }
}

/// Returns the first of these fields that holds a count above 0, or else 0.
pub fn first_count<const N: usize>(fields: [&Value; N]) -> u64 {
    let mut counts = fields.into_iter().filter_map(Value::as_f64);
    let count = counts.find(|count| *count >= 1.0).unwrap_or(0.0);
    (count as u64).min(MAX_TOKEN_COUNT)
}

/// A reply's counts of its tokens. One that is absent is 0.
#[derive(Clone, Copy, Default)]
pub struct TokenCounts {
    pub prompt: u64,
    /// The part of the prompt that was read from the cache.
    pub cached: u64,
    /// The part of the prompt that was written to the cache.
    pub cache_write: u64,
    pub completion: u64,
    /// The part of the completion that was reasoning.
    pub reasoning: u64,
    pub total: u64,
}

impl TokenCounts {
    /// Corrects the counts of a service that leaves the cache's tokens out of the prompt's.
    pub fn with_cache_added_to_prompt(self) -> Self {
        Self {
            prompt: self.prompt + self.cached + self.cache_write,
            ..self
        }
    }

    /// Returns the usage of one call. Services differ in which counts hold which others, so each
    /// is checked against its parts and against the total.
    pub fn usage(self) -> Usage {
        let in_cache = self.cached + self.cache_write;
        let mut prompt_tokens = self.prompt;
        if in_cache > self.prompt || self.total == self.prompt + in_cache + self.completion {
            prompt_tokens += in_cache;
        }
        let mut completion_tokens = self.completion;
        if self.reasoning > self.completion {
            completion_tokens += self.reasoning;
        }
        if prompt_tokens == 0 {
            prompt_tokens = self.total.saturating_sub(completion_tokens);
        }
        Usage {
            calls: 1,
            flex_calls: 0,
            prompt_tokens,
            cached_tokens: self.cached,
            cache_write_tokens: self.cache_write,
            // Some services count a model's thinking only in the total.
            completion_tokens: completion_tokens.max(self.total.saturating_sub(prompt_tokens)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_token_is_counted_once_however_a_service_divides_them() {
        // Each row has 1,000 prompt tokens, 600 of them cached, and 40 written after 900 thought.
        for [prompt, completion, reasoning, total] in [
            [1000, 940, 900, 1940],
            [1000, 940, 0, 0],
            [1000, 40, 0, 1940],
            [1000, 40, 900, 1940],
            [1000, 40, 900, 0],
            [1000, 0, 0, 1940],
            [400, 940, 0, 1940],
            [400, 940, 0, 1340],
        ] {
            let counts = TokenCounts {
                prompt,
                cached: 600,
                cache_write: 0,
                completion,
                reasoning,
                total,
            };
            let usage = counts.usage();
            let row = format!("{prompt} {completion} {reasoning} {total}");
            assert_eq!(usage.prompt_tokens, 1000, "{row}");
            assert_eq!(usage.completion_tokens, 940, "{row}");
        }
    }

    #[test]
    fn a_finish_reason_is_known_by_a_part_of_its_name() {
        for (name, expected) in [
            ("", Some(StopReason::Finished)),
            ("end_turn", Some(StopReason::Finished)),
            ("MAX_TOKENS", Some(StopReason::MaxTokens)),
            (
                "model_context_window_exceeded",
                Some(StopReason::ContextFull),
            ),
            (
                "content_filter: PROHIBITED_CONTENT",
                Some(StopReason::Declined),
            ),
            ("guardrail_intervened", Some(StopReason::Declined)),
            ("ERROR_TOXIC", Some(StopReason::Declined)),
            ("ERROR_LIMIT", None),
            ("insufficient_system_resource", None),
        ] {
            assert_eq!(stop_reason_named(name), expected, "{name}");
        }
    }
}
