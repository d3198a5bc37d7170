//! Anthropic's Messages API.

use af_config::AnthropicEndpoint;
use async_trait::async_trait;
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::cache::Block;
use crate::http::Protocol;
use crate::http::fields::{self, TokenCounts, first_count};
use crate::provider::{Failure, Message, Reply, Request, Role};
use crate::service::{Capabilities, Cause, Dialect, Remedies, ReplyFormat};

const API_VERSION: &str = "2023-06-01";

pub const DIALECT: Dialect = Dialect {
    max_tokens_names: &["max_tokens"],
    lacks_parameters: &["frequency_penalty", "presence_penalty", "seed"],
    has_json_mode: false,
    has_cache_key: false,
    has_cache_marks: true,
    error_codes: &[
        ("enforced_spend_limit_reached", Cause::QuotaSpent),
        ("billing_error", Cause::QuotaSpent),
        ("rate_limit_error", Cause::Throttled),
        ("overloaded_error", Cause::Throttled),
        ("request_too_large", Cause::ContextOverflow),
        ("authentication_error", Cause::KeyRefused),
        ("permission_error", Cause::KeyRefused),
        ("not_found_error", Cause::NotFound),
    ],
    remedies: Remedies {
        key_refused: "Check LLM_API_KEY and its permissions",
        not_found: "Check LLM_MODEL, and LLM_BASE_URL if it is set",
    },
};

pub struct Anthropic {
    endpoint: AnthropicEndpoint,
    model: String,
}

impl Anthropic {
    pub fn new(endpoint: &AnthropicEndpoint, model: &str) -> Self {
        Self {
            endpoint: endpoint.clone(),
            model: model.to_owned(),
        }
    }

    fn body(&self, request: &Request, capabilities: &Capabilities) -> Value {
        let mut parameters = capabilities.parameters(request.max_tokens);
        let effort = parameters.shift_remove("reasoning_effort");
        let mut body = Value::from(parameters);
        body["model"] = self.model.as_str().into();
        for message in request.messages(capabilities.has_system_role) {
            let content = content(&message, capabilities);
            match message.role {
                Role::System => body["system"] = content,
                Role::User => body["messages"] = json!([{"role": "user", "content": content}]),
            }
        }
        if let Some(effort) = effort {
            body["output_config"]["effort"] = effort;
        }
        if capabilities.reply_format == ReplyFormat::Schema {
            let schema = &request.template.schema;
            body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
        }
        body
    }
}

#[async_trait]
impl Protocol for Anthropic {
    fn dialect(&self) -> Dialect {
        DIALECT
    }

    async fn build_request(
        &self,
        client: &Client,
        request: &Request<'_>,
        capabilities: &Capabilities,
    ) -> Result<RequestBuilder, Failure> {
        let http = client
            .post(self.endpoint.url.clone())
            .header("anthropic-version", API_VERSION)
            .json(&self.body(request, capabilities));
        let header = self.endpoint.auth_header.as_deref().unwrap_or("x-api-key");
        let key = self.endpoint.api_key.expose_secret();
        Ok(super::with_key(http, header, key))
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let content = body.get("content")?;
        if fields::is_error(&body["error"]) {
            return None;
        }
        let usage = &body["usage"];
        let tokens = TokenCounts {
            prompt: first_count([&usage["input_tokens"]]),
            cached: first_count([&usage["cache_read_input_tokens"]]),
            cache_write: first_count([&usage["cache_creation_input_tokens"]]),
            completion: first_count([&usage["output_tokens"]]),
            ..TokenCounts::default()
        };
        Some(Reply {
            text: fields::content_text(content),
            model: body["model"].as_str().map(str::to_owned),
            stop_reason: fields::stop_reason(&body["stop_reason"], &Value::Null)?,
            usage: tokens.with_cache_added_to_prompt().usage(),
        })
    }
}

fn content(message: &Message, capabilities: &Capabilities) -> Value {
    if !capabilities.takes_cache_marks {
        return message.text().into();
    }
    message.blocks().iter().map(content_block).collect()
}

fn content_block(block: &Block) -> Value {
    let mut native = json!({"type": "text", "text": block.text});
    if block.is_marked {
        native["cache_control"] = json!({"type": "ephemeral"});
    }
    native
}
