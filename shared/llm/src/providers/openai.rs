//! OpenAI's chat completions, which many other services speak too.

use std::sync::atomic::{AtomicBool, Ordering};

use af_config::OpenAiEndpoint;
use af_model::judging::Usage;
use af_model::judging::reply::is_single_object;
use async_trait::async_trait;
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cache::Block;
use crate::http::Protocol;
use crate::http::fields::{self, TokenCounts, first_count};
use crate::provider::{Failure, Message, Reply, Request};
use crate::service::{Capabilities, Cause, Dialect, Remedies, ReplyFormat};

/// The codes of OpenAI, and of the gateways and servers that speak its format.
const ERROR_CODES: &[(&str, Cause)] = &[
    ("openrouter_in_flight_budget", Cause::Throttled),
    ("insufficient_quota", Cause::QuotaSpent),
    ("billing_hard_limit_reached", Cause::QuotaSpent),
    ("budget_exceeded", Cause::QuotaSpent),
    ("rate_limit_exceeded", Cause::Throttled),
    ("resource_unavailable", Cause::Throttled),
    ("context_length_exceeded", Cause::ContextOverflow),
    ("exceed_context_size_error", Cause::ContextOverflow),
    ("content_filter", Cause::Filtered),
    ("content_policy_violation", Cause::Filtered),
    ("data_inspection_failed", Cause::Filtered),
    ("flagged_input", Cause::Filtered),
    ("invalid_prompt", Cause::Filtered),
    ("invalid_api_key", Cause::KeyRefused),
    ("model_not_found", Cause::NotFound),
];

pub const DIALECT: Dialect = Dialect {
    // Most services know only the first name, and OpenAI's reasoning models only the second.
    max_tokens_names: &["max_tokens", "max_completion_tokens"],
    lacks_parameters: &[],
    has_json_mode: true,
    has_cache_key: true,
    has_cache_marks: true,
    error_codes: ERROR_CODES,
    remedies: Remedies {
        key_refused: "Check LLM_API_KEY and its permissions",
        not_found: "Check LLM_BASE_URL and LLM_MODEL",
    },
};

/// The keys under which servers give a model's reasoning.
const REASONING_KEYS: [&str; 2] = ["reasoning_content", "reasoning"];

/// A request's body. It borrows the schema, which is too large to copy for every call.
#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<ResponseFormat<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponseFormat<'a> {
    JsonSchema { json_schema: NamedSchema<'a> },
    JsonObject,
}

#[derive(Serialize)]
struct NamedSchema<'a> {
    name: &'static str,
    strict: bool,
    schema: &'a Value,
}

pub struct OpenAi {
    endpoint: OpenAiEndpoint,
    model: String,
    /// Whether a reply has counted a write to the cache. Most models cache every prefix for free,
    /// and many servers take only plain text. The models that charge match a prefix only at a mark,
    /// and without any they write each whole prompt.
    needs_cache_marks: AtomicBool,
}

impl OpenAi {
    pub fn new(endpoint: &OpenAiEndpoint, model: &str) -> Self {
        Self {
            endpoint: endpoint.clone(),
            model: model.to_owned(),
            needs_cache_marks: AtomicBool::new(false),
        }
    }

    fn body<'a>(&self, request: &'a Request, capabilities: &Capabilities) -> Body<'a> {
        let mut body = Value::from(capabilities.parameters(request.max_tokens));
        body["model"] = self.model.as_str().into();
        let messages = request.messages(capabilities.has_system_role);
        if capabilities.takes_cache_marks && self.needs_cache_marks.load(Ordering::Relaxed) {
            body["messages"] = messages.iter().map(marked_message).collect();
            body["prompt_cache_options"] = json!({"mode": "explicit"});
        } else {
            body["messages"] = messages.iter().map(plain_message).collect();
        }
        if capabilities.takes_cache_key {
            body["prompt_cache_key"] = request.cache_key().into();
        }
        if request.is_flex() {
            body["service_tier"] = "flex".into();
        }
        let json_schema = NamedSchema {
            name: "verdict",
            strict: true,
            schema: &request.template.schema,
        };
        let response_format = match capabilities.reply_format {
            ReplyFormat::Schema => Some(ResponseFormat::JsonSchema { json_schema }),
            ReplyFormat::JsonMode => Some(ResponseFormat::JsonObject),
            ReplyFormat::PromptOnly => None,
        };
        Body {
            fields: body,
            response_format,
        }
    }
}

#[async_trait]
impl Protocol for OpenAi {
    fn dialect(&self) -> Dialect {
        Dialect {
            has_cache_key: self.endpoint.may_take_cache_hints,
            has_cache_marks: self.endpoint.may_take_cache_hints,
            ..DIALECT
        }
    }

    async fn build_request(
        &self,
        client: &Client,
        request: &Request<'_>,
        capabilities: &Capabilities,
    ) -> Result<RequestBuilder, Failure> {
        let body = self.body(request, capabilities);
        let mut http = client.post(self.endpoint.url.clone()).json(&body);
        if let Some(key) = &self.endpoint.api_key {
            let header = self.endpoint.auth_header.as_deref();
            http = super::with_key(http, header.unwrap_or("authorization"), key.expose_secret());
        }
        for (name, value) in &self.endpoint.headers {
            http = http.header(*name, value);
        }
        Ok(http)
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let choice = body["choices"].get(0)?;
        if fields::is_error(&body["error"]) || fields::is_error(&choice["error"]) {
            return None;
        }
        let message = &choice["message"];
        let stop_reason = fields::stop_reason(&choice["finish_reason"], &message["refusal"])?;
        let usage = Usage {
            flex_calls: (body["service_tier"] == "flex").into(),
            ..token_counts(&body["usage"]).usage()
        };
        if usage.cache_write_tokens > 0 {
            self.needs_cache_marks.store(true, Ordering::Relaxed);
        }
        Some(Reply {
            text: answer_in(message),
            model: body["model"].as_str().map(str::to_owned),
            stop_reason,
            usage,
        })
    }
}

fn plain_message(message: &Message) -> Value {
    json!({"role": message.role.as_str(), "content": message.text()})
}

fn marked_message(message: &Message) -> Value {
    let parts: Vec<_> = message.blocks().iter().map(content_part).collect();
    json!({"role": message.role.as_str(), "content": parts})
}

fn content_part(block: &Block) -> Value {
    let mut part = json!({"type": "text", "text": block.text});
    if block.is_marked {
        part["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
    }
    part
}

/// Returns the model's answer, wherever the server has put it. It is empty if there is none.
fn answer_in(message: &Value) -> String {
    let content = fields::content_text(&message["content"]);
    if !content.trim().is_empty() {
        return content;
    }
    // Some services return structured output as the arguments of a tool call.
    let arguments = fields::content_text(&message["tool_calls"][0]["function"]["arguments"]);
    if !arguments.is_empty() {
        return arguments;
    }
    // Under a schema, some servers file the whole answer as reasoning. An object amid other words
    // may be a draft, and is not taken.
    let mut reasonings = REASONING_KEYS
        .iter()
        .filter_map(|key| message[key].as_str());
    let whole_answer = reasonings.find(|text| is_single_object(without_fence(text)));
    whole_answer.unwrap_or_default().to_owned()
}

fn without_fence(text: &str) -> &str {
    text.trim().trim_matches('`').trim_start_matches("json")
}

/// Reads the counts under OpenAI's names, or else under those that other services add.
fn token_counts(usage: &Value) -> TokenCounts {
    let prompt_details = &usage["prompt_tokens_details"];
    TokenCounts {
        prompt: first_count([&usage["prompt_tokens"], &usage["input_tokens"]]),
        cached: first_count([
            &prompt_details["cached_tokens"],
            &usage["prompt_cache_hit_tokens"],
            &usage["cache_read_input_tokens"],
            &usage["cached_tokens"],
        ]),
        cache_write: first_count([
            &prompt_details["cache_write_tokens"],
            &usage["cache_creation_input_tokens"],
        ]),
        completion: first_count([&usage["completion_tokens"], &usage["output_tokens"]]),
        reasoning: first_count([
            &usage["completion_tokens_details"]["reasoning_tokens"],
            &usage["reasoning_tokens"],
        ]),
        total: first_count([&usage["total_tokens"]]),
    }
}
