//! OCI Generative AI's own chat route, whose requests are signed.

mod federation;
mod keys;
mod principal;
mod signer;

use std::time::Instant;

use af_config::{OciEndpoint, OciFormat};
use af_model::fault::FaultKind;
use async_trait::async_trait;
use reqwest::{Client, RequestBuilder};
use serde_json::{Map, Value, json};

use self::principal::Principal;
use self::signer::HostHeader;
use crate::http::Protocol;
use crate::http::fields::{self, TokenCounts, first_count};
use crate::provider::{Failure, Message, Reply, Request, Role};
use crate::service::{Capabilities, Cause, Dialect, Remedies, ReplyFormat};

const DIALECT: Dialect = Dialect {
    max_tokens_names: &["max_tokens", "max_completion_tokens"],
    lacks_parameters: &[],
    has_json_mode: true,
    has_cache_key: false,
    has_cache_marks: false,
    error_codes: &[
        ("toomanyrequests", Cause::Throttled),
        ("notauthenticated", Cause::KeyRefused),
        ("notauthorizedornotfound", Cause::NotFound),
        // Cohere's models give this as their finish reason, under status 200.
        ("error_limit", Cause::ContextOverflow),
        // The errors of OpenAI's models are relayed with their own codes.
        ("context_length_exceeded", Cause::ContextOverflow),
        ("invalid_prompt", Cause::Filtered),
    ],
    remedies: Remedies {
        key_refused: "Check OCI_AUTH_MODE and its key or token, \
                      and that this machine's clock is within five minutes",
        not_found: "Check OCI_GENAI_ENDPOINT_ID or OCI_GENAI_MODEL, \
                    that the region serves it, OCI_COMPARTMENT_ID, and the IAM policy",
    },
};

pub struct Oci {
    endpoint: OciEndpoint,
    model: String,
    principal: Principal,
}

impl Oci {
    pub fn new(endpoint: &OciEndpoint, model: &str) -> Self {
        Self {
            principal: Principal::new(endpoint.auth.clone()),
            endpoint: endpoint.clone(),
            model: model.to_owned(),
        }
    }

    fn serving_mode(&self) -> Value {
        match &self.endpoint.endpoint_id {
            Some(id) => json!({"servingType": "DEDICATED", "endpointId": id}),
            None => json!({"servingType": "ON_DEMAND", "modelId": self.model}),
        }
    }

    /// Builds the chat request. A key that the service does not know fails the whole call, so each
    /// format gets only its own.
    fn chat_request(&self, request: &Request, capabilities: &Capabilities) -> Value {
        let format = self.endpoint.format;
        let parameters = capabilities.parameters(request.max_tokens);
        let mut chat = Value::from(native_parameters(parameters));
        chat["apiFormat"] = format.as_str().into();
        chat["isStream"] = false.into();

        let messages = request.messages(capabilities.has_system_role);
        if format == OciFormat::Cohere {
            for message in messages {
                let key = match message.role {
                    Role::System => "preambleOverride",
                    Role::User => "message",
                };
                chat[key] = message.text().into();
            }
        } else {
            chat["messages"] = messages.iter().map(native_message).collect();
        }

        let schema = &request.template.schema;
        if let Some(response_format) = response_format(capabilities.reply_format, format, schema) {
            chat["responseFormat"] = response_format;
        }
        chat
    }
}

#[async_trait]
impl Protocol for Oci {
    fn dialect(&self) -> Dialect {
        match self.endpoint.format {
            OciFormat::Generic if self.model.starts_with("openai.") => Dialect {
                max_tokens_names: &["max_completion_tokens", "max_tokens"],
                ..DIALECT
            },
            OciFormat::Generic => DIALECT,
            OciFormat::Cohere | OciFormat::CohereV2 => Dialect {
                max_tokens_names: &["max_tokens"],
                lacks_parameters: &["reasoning_effort"],
                ..DIALECT
            },
        }
    }

    async fn build_request(
        &self,
        client: &Client,
        request: &Request<'_>,
        capabilities: &Capabilities,
    ) -> Result<RequestBuilder, Failure> {
        let body = json!({
            "compartmentId": self.endpoint.compartment_id,
            "servingMode": self.serving_mode(),
            "chatRequest": self.chat_request(request, capabilities),
        });
        let signer = self.principal.signer(client).await?;
        signer.post(client, &self.endpoint.url, &body, HostHeader::Signed)
    }

    /// Reads a reply in any of the three formats. Every field can be missing, as when a model
    /// spends all its tokens on reasoning.
    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let response = body.get("chatResponse")?;
        // Only the generic format has a list of choices.
        let choice = response["choices"].get(0).unwrap_or(response);
        let refusal = &choice["message"]["refusal"];
        let stop_reason = fields::stop_reason(&choice["finishReason"], refusal)?;
        self.principal.note_accepted();

        let text = match response["text"].as_str() {
            Some(text) => text.to_owned(),
            None => fields::content_text(&choice["message"]["content"]),
        };
        let usage = if response["usage"].is_object() {
            &response["usage"]
        } else {
            &choice["usage"]
        };
        let tokens = TokenCounts {
            prompt: first_count([&usage["promptTokens"]]),
            cached: first_count([&usage["promptTokensDetails"]["cachedTokens"]]),
            cache_write: 0,
            completion: first_count([&usage["completionTokens"]]),
            reasoning: first_count([&usage["completionTokensDetails"]["reasoningTokens"]]),
            total: first_count([&usage["totalTokens"]]),
        };
        Some(Reply {
            text,
            model: answering_model(body),
            stop_reason,
            usage: tokens.usage(),
        })
    }

    async fn renew_credentials(&self, sent_at: Instant) -> bool {
        self.principal.discard_refused_signer(sent_at).await
    }
}

/// Returns the id of the model that a reply names, with its version if it has one.
fn answering_model(body: &Value) -> Option<String> {
    let id = body["modelId"].as_str()?;
    Some(match body["modelVersion"].as_str() {
        Some(version) => format!("{id} {version}"),
        None => id.to_owned(),
    })
}

/// Respells OpenAI's parameters as OCI spells them.
fn native_parameters(parameters: Map<String, Value>) -> Map<String, Value> {
    let mut native = Map::new();
    for (name, mut value) in parameters {
        if name == "reasoning_effort" {
            value = value.as_str().unwrap_or_default().to_uppercase().into();
        }
        native.insert(camel_case(&name), value);
    }
    native
}

fn native_message(message: &Message) -> Value {
    json!({
        "role": message.role.as_str().to_uppercase(),
        "content": [{"type": "TEXT", "text": message.text()}],
    })
}

fn response_format(wanted: ReplyFormat, format: OciFormat, schema: &Value) -> Option<Value> {
    match wanted {
        ReplyFormat::Schema if format == OciFormat::Generic => Some(json!({
            "type": "JSON_SCHEMA",
            "jsonSchema": {"name": "verdict", "schema": schema, "isStrict": true},
        })),
        ReplyFormat::Schema => Some(json!({"type": "JSON_OBJECT", "schema": schema})),
        ReplyFormat::JsonMode => Some(json!({"type": "JSON_OBJECT"})),
        ReplyFormat::PromptOnly => None,
    }
}

fn camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let mut name = words.next().unwrap_or_default().to_owned();
    for word in words {
        name.push_str(&word[..1].to_uppercase());
        name.push_str(&word[1..]);
    }
    name
}

/// Makes the failure for a key, a token or a setting with which no call can be signed.
fn misconfigured(problem: impl ToString) -> Failure {
    Failure::Fatal(FaultKind::Misconfigured.because(problem.to_string()))
}
