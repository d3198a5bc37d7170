//! OpenAI's chat completions, as many services speak them.

use af_config::Endpoint;
use async_trait::async_trait;
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::accepted::{Accepted, Format};
use crate::chat::{Protocol, spoken_text};
use crate::provider::{Failure, Reply, Request};

pub const CAP_NAMES: &[&str] = &["max_tokens", "max_completion_tokens"];

pub struct OpenAi {
    pub endpoint: Endpoint,
    pub model: String,
}

#[async_trait]
impl Protocol for OpenAi {
    async fn request(
        &self,
        client: &Client,
        request: &Request<'_>,
        accepted: &Accepted,
    ) -> Result<RequestBuilder, Failure> {
        let messages = request
            .messages(accepted.system_role)
            .into_iter()
            .map(|(role, text)| json!({"role": role, "content": text}));
        let mut body = Value::from(accepted.parameters(request.max_tokens));
        (body["model"], body["messages"]) = (self.model.as_str().into(), messages.collect());
        match accepted.format {
            Format::Schema => {
                body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "verdict", "strict": true, "schema": request.form.schema}});
            }
            Format::JsonMode => body["response_format"] = json!({"type": "json_object"}),
            Format::PromptOnly => {}
        }
        let mut http = client.post(self.endpoint.url.clone()).json(&body);
        if let Some(key) = &self.endpoint.api_key {
            http = http.bearer_auth(key.expose_secret());
        }
        Ok(self
            .endpoint
            .headers
            .iter()
            .fold(http, |http, (name, value)| http.header(*name, value)))
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let (choice, usage) = (body["choices"].get(0)?, &body["usage"]);
        let message = &choice["message"];
        let mut text = spoken_text(&message["content"]);
        if text.trim().is_empty() {
            message["tool_calls"][0]["function"]["arguments"]
                .as_str()
                .unwrap_or_default()
                .clone_into(&mut text);
        }
        let counts = [
            &usage["prompt_tokens"],
            &usage["prompt_tokens_details"]["cached_tokens"],
            &usage["completion_tokens"],
        ];
        Some(Reply::new(
            text,
            &choice["finish_reason"],
            &message["refusal"],
            counts,
        ))
    }

    fn secret(&self) -> &str {
        self.endpoint
            .api_key
            .as_ref()
            .map_or("", ExposeSecret::expose_secret)
    }

    fn remedies(&self) -> [&'static str; 2] {
        [
            "Check LLM_API_KEY and its permissions",
            "Check LLM_BASE_URL and LLM_MODEL",
        ]
    }
}
