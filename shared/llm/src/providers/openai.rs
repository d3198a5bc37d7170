//! OpenAI's chat completions, which many other services speak too.

use af_config::OpenAiEndpoint;
use async_trait::async_trait;
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::http::fields::{self, TokenCounts};
use crate::http::{Capabilities, Protocol, Remedies, ReplyFormat};
use crate::provider::{Failure, Reply, Request};

pub struct OpenAi {
    endpoint: OpenAiEndpoint,
    model: String,
}

impl OpenAi {
    pub fn new(endpoint: &OpenAiEndpoint, model: &str) -> Self {
        Self {
            endpoint: endpoint.clone(),
            model: model.to_owned(),
        }
    }

    fn body(&self, request: &Request, capabilities: &Capabilities) -> Value {
        let mut body = Value::from(capabilities.parameters(request.max_tokens));
        body["model"] = self.model.as_str().into();
        body["messages"] = request
            .messages(capabilities.has_system_role)
            .iter()
            .map(|message| json!({"role": message.role.as_str(), "content": message.text}))
            .collect();
        match capabilities.reply_format {
            ReplyFormat::Schema => {
                let schema = &request.template.schema;
                body["response_format"] = json!({
                    "type": "json_schema",
                    "json_schema": {"name": "verdict", "strict": true, "schema": schema},
                });
            }
            ReplyFormat::JsonMode => body["response_format"] = json!({"type": "json_object"}),
            ReplyFormat::PromptOnly => {}
        }
        body
    }
}

#[async_trait]
impl Protocol for OpenAi {
    fn max_tokens_names(&self) -> &'static [&'static str] {
        // Most services know only the first name, and OpenAI's reasoning models only the second.
        &["max_tokens", "max_completion_tokens"]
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
            http = http.bearer_auth(key.expose_secret());
        }
        for (name, value) in &self.endpoint.headers {
            http = http.header(*name, value);
        }
        Ok(http)
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let choice = body["choices"].get(0)?;
        let message = &choice["message"];
        let mut text = fields::content_text(&message["content"]);
        if text.trim().is_empty() {
            // Some services return structured output as the arguments of a tool call.
            let arguments = &message["tool_calls"][0]["function"]["arguments"];
            text = arguments.as_str().unwrap_or_default().to_owned();
        }
        let usage = &body["usage"];
        let tokens = TokenCounts {
            prompt: &usage["prompt_tokens"],
            cached: &usage["prompt_tokens_details"]["cached_tokens"],
            completion: &usage["completion_tokens"],
        };
        Some(Reply {
            text,
            model: body["model"].as_str().map(str::to_owned),
            stop_reason: fields::stop_reason(&choice["finish_reason"], &message["refusal"]),
            usage: tokens.usage(),
        })
    }

    fn remedies(&self) -> Remedies {
        Remedies {
            key_refused: "Check LLM_API_KEY and its permissions",
            not_found: "Check LLM_BASE_URL and LLM_MODEL",
        }
    }

    fn secret(&self) -> &str {
        match &self.endpoint.api_key {
            Some(key) => key.expose_secret(),
            None => "",
        }
    }
}
