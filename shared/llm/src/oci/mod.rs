//! OCI Generative AI's own chat route, with signed requests.

mod keys;
mod principals;
mod signer;

use std::time::Instant;

use af_config::{OciChat, OciFormat};
use async_trait::async_trait;
use reqwest::{Client, RequestBuilder};
use serde_json::{Map, Value, json};

use self::principals::Principal;
use crate::accepted::{Accepted, Format};
use crate::chat::{Protocol, spoken_text};
use crate::openai;
use crate::provider::{Failure, Reply, Request};

pub struct Oci {
    settings: OciChat,
    model: String,
    principal: Principal,
}

impl Oci {
    pub fn new(settings: &OciChat, model: &str) -> Self {
        Self {
            principal: Principal::new(settings.auth.clone()),
            settings: settings.clone(),
            model: model.to_owned(),
        }
    }

    pub fn cap_names(&self) -> &'static [&'static str] {
        match self.settings.format {
            OciFormat::Generic if self.model.starts_with("openai.") => {
                &["max_completion_tokens", "max_tokens"]
            }
            OciFormat::Generic => openai::CAP_NAMES,
            _ => &["max_tokens"],
        }
    }

    /// A key that the service does not know fails the whole call, so each format gets only its own.
    fn chat_request(&self, request: &Request, accepted: &Accepted) -> Value {
        let format = self.settings.format;
        let parameter = |(name, value): (String, Value)| match (&*name, value.as_str()) {
            ("reasoning_effort", Some(effort)) => (format == OciFormat::Generic)
                .then(|| (camel_case(&name), effort.to_uppercase().into())),
            _ => Some((camel_case(&name), value)),
        };
        let mut chat = Value::from(
            accepted
                .parameters(request.max_tokens)
                .into_iter()
                .filter_map(parameter)
                .collect::<Map<_, _>>(),
        );
        (chat["apiFormat"], chat["isStream"]) = (format.as_str().into(), false.into());
        let messages = request.messages(accepted.system_role).into_iter();
        if format == OciFormat::Cohere {
            messages.for_each(|(role, text)| {
                chat[if role == "system" {
                    "preambleOverride"
                } else {
                    "message"
                }] = text.into()
            });
        } else {
            chat["messages"] = messages.map(|(role, text)| json!({"role": role.to_uppercase(), "content": [{"type": "TEXT", "text": text}]})).collect();
        }
        let schema = &request.form.schema;
        chat["responseFormat"] = match (accepted.format, format) {
            (Format::Schema, OciFormat::Generic) => {
                json!({"type": "JSON_SCHEMA", "jsonSchema": {"name": "verdict", "schema": schema, "isStrict": true}})
            }
            (Format::Schema, _) => json!({"type": "JSON_OBJECT", "schema": schema}),
            (Format::JsonMode, _) => json!({"type": "JSON_OBJECT"}),
            (Format::PromptOnly, _) => return chat,
        };
        chat
    }
}

#[async_trait]
impl Protocol for Oci {
    async fn request(
        &self,
        client: &Client,
        request: &Request<'_>,
        accepted: &Accepted,
    ) -> Result<RequestBuilder, Failure> {
        let serving = match &self.settings.endpoint_id {
            Some(id) => json!({"servingType": "DEDICATED", "endpointId": id}),
            None => json!({"servingType": "ON_DEMAND", "modelId": self.model}),
        };
        let body = json!({"compartmentId": self.settings.compartment_id, "servingMode": serving, "chatRequest": self.chat_request(request, accepted)});
        self.principal
            .signer(client)
            .await?
            .post(client, &self.settings.url, &body, true)
    }

    /// Every field can be missing, as when a model spends its whole cap on reasoning.
    fn reply(&self, body: &Value) -> Option<Reply> {
        let response = body.get("chatResponse")?;
        let choice = response["choices"].get(0).unwrap_or(response);
        // Cohere reports a failure under status 200.
        if matches!(
            choice["finishReason"].as_str(),
            Some("ERROR" | "ERROR_LIMIT" | "USER_CANCEL")
        ) {
            return None;
        }
        self.principal.worked();
        let text = spoken_text(
            response
                .get("text")
                .filter(|text| text.is_string())
                .unwrap_or(&choice["message"]["content"]),
        );
        let usage = if response["usage"].is_object() {
            &response["usage"]
        } else {
            &choice["usage"]
        };
        let counts = [
            &usage["promptTokens"],
            &usage["promptTokensDetails"]["cachedTokens"],
            &usage["completionTokens"],
        ];
        Some(Reply::new(
            text,
            &choice["finishReason"],
            &choice["message"]["refusal"],
            counts,
        ))
    }

    fn remedies(&self) -> [&'static str; 2] {
        [
            "Check OCI_AUTH_MODE and its key or token, and that this machine's clock is within five minutes",
            "Check OCI_GENAI_ENDPOINT_ID or OCI_GENAI_MODEL, that the region serves it, OCI_COMPARTMENT_ID, and the IAM policy",
        ]
    }

    async fn sign_in_again(&self, sent: Instant) -> bool {
        self.principal.forget(sent).await
    }
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| {
        name + &word[..1].to_uppercase() + &word[1..]
    })
}
