//! A model's reply, in each wire format.

use serde_json::{Value, json};

use super::cache::CacheUse;
use super::{Call, Format};

pub(super) const CHARS_PER_TOKEN: usize = 4;

/// A reply in OpenAI's terms, which the other formats are translated from.
#[derive(Clone, Debug)]
pub(super) struct Completion {
    pub message: Value,
    pub finish_reason: String,
    /// The tokens that the model thought for, before it wrote the message.
    pub thinking_tokens: usize,
    /// The most tokens of a prompt that the server reads. It drops the rest and does not say so.
    pub context_tokens: usize,
}

struct Tokens<'a> {
    prompt: usize,
    cache: &'a CacheUse,
    written: usize,
    thinking: usize,
}

impl Tokens<'_> {
    /// Returns the prompt's tokens that were neither read from the cache nor written to it.
    fn uncached(&self) -> usize {
        let in_cache = self.cache.read_tokens + self.cache.written_tokens;
        self.prompt.saturating_sub(in_cache)
    }

    fn total(&self) -> usize {
        self.prompt + self.written + self.thinking
    }
}

impl Completion {
    pub fn new(message: Value, finish_reason: &str) -> Self {
        Self {
            message,
            finish_reason: finish_reason.to_owned(),
            thinking_tokens: 0,
            context_tokens: usize::MAX,
        }
    }

    pub fn to_body(&self, call: &Call, cache: &CacheUse) -> Value {
        let prompt = count_tokens(call.system()) + count_tokens(&call.user());
        let tokens = Tokens {
            prompt: prompt.min(self.context_tokens),
            cache,
            written: count_tokens(self.text()),
            thinking: self.thinking_tokens,
        };
        match call.format {
            Format::OpenAi => self.for_openai(call, &tokens),
            Format::Anthropic => self.for_anthropic(call, &tokens),
            Format::Bedrock => self.for_bedrock(call, &tokens),
            Format::Oci => self.for_oci(&tokens),
        }
    }

    fn text(&self) -> &str {
        self.message["content"].as_str().unwrap_or_default()
    }

    /// As on Gemini's compatible route, thinking is counted only in the total.
    fn for_openai(&self, call: &Call, tokens: &Tokens) -> Value {
        json!({
            "id": format!("chatcmpl-{}", call.number),
            "object": "chat.completion",
            "created": chrono::Utc::now().timestamp(),
            "model": call.body["model"].as_str().unwrap_or("stand-in"),
            "service_tier": tier_of(call),
            "choices": [{"index": 0, "message": self.message, "finish_reason": self.finish_reason}],
            "usage": {
                "prompt_tokens": tokens.prompt,
                "completion_tokens": tokens.written,
                "total_tokens": tokens.total(),
                "prompt_tokens_details": {
                    "cached_tokens": tokens.cache.read_tokens,
                    "cache_write_tokens": tokens.cache.written_tokens,
                },
            },
        })
    }

    fn for_anthropic(&self, call: &Call, tokens: &Tokens) -> Value {
        let mut content = vec![json!({"type": "text", "text": self.text()})];
        if tokens.thinking > 0 {
            content.insert(
                0,
                json!({"type": "thinking", "thinking": "{\"judgeScore\": 0}"}),
            );
        }
        json!({
            "id": format!("msg_{}", call.number),
            "type": "message",
            "role": "assistant",
            "model": call.body["model"],
            "content": content,
            "stop_reason": self.stop_reason("refusal"),
            "usage": {
                "input_tokens": tokens.uncached(),
                "cache_read_input_tokens": tokens.cache.read_tokens,
                "cache_creation_input_tokens": tokens.cache.written_tokens,
                "output_tokens": tokens.written + tokens.thinking,
            },
        })
    }

    fn for_bedrock(&self, call: &Call, tokens: &Tokens) -> Value {
        let mut content = vec![json!({"text": self.text()})];
        if tokens.thinking > 0 {
            let reasoning = json!({"reasoningText": {"text": "{\"judgeScore\": 0}"}});
            content.insert(0, json!({"reasoningContent": reasoning}));
        }
        json!({
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": self.stop_reason("guardrail_intervened"),
            "serviceTier": {"type": tier_of(call)},
            "metrics": {"latencyMs": 1},
            "usage": {
                "inputTokens": tokens.uncached(),
                "cacheReadInputTokens": tokens.cache.read_tokens,
                "cacheWriteInputTokens": tokens.cache.written_tokens,
                "outputTokens": tokens.written + tokens.thinking,
                "totalTokens": tokens.total(),
            },
        })
    }

    fn for_oci(&self, tokens: &Tokens) -> Value {
        let content = json!([{"type": "TEXT", "text": self.text()}]);
        let message = json!({"role": "ASSISTANT", "content": content});
        json!({"chatResponse": {
            "apiFormat": "GENERIC",
            "choices": [{"index": 0, "message": message, "finishReason": self.finish_reason}],
            "usage": {
                "promptTokens": tokens.prompt,
                "completionTokens": tokens.written,
                "totalTokens": tokens.total(),
                "promptTokensDetails": {"cachedTokens": tokens.cache.read_tokens},
            },
        }})
    }

    /// Translates the finish reason for Anthropic or Bedrock, which differ only in `declined`.
    fn stop_reason<'a>(&'a self, declined: &'a str) -> &'a str {
        match self.finish_reason.as_str() {
            "stop" => "end_turn",
            "length" => "max_tokens",
            "content_filter" => declined,
            other => other,
        }
    }
}

fn tier_of(call: &Call) -> &'static str {
    if call.is_flex() { "flex" } else { "default" }
}

fn count_tokens(text: &str) -> usize {
    text.chars().count().div_ceil(CHARS_PER_TOKEN)
}
