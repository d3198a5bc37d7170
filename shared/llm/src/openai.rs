//! OpenAI's chat completions, as many services speak them. What a model accepts is learnt from its
//! refusals, since its name does not tell.

use std::sync::{Arc, Mutex, PoisonError};

use af_config::{Endpoint, JudgeSettings};
use af_model::backoff;
use af_model::fault::{FaultKind, Result};
use af_model::text::{excerpt, with_causes};
use af_model::verdict::Usage;
use async_trait::async_trait;
use reqwest::{Client, redirect};
use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};

use crate::provider::{End, Failure, Provider, Reply, Request};
use crate::refusal;

const TOO_HIGH: &[&str] =
    &["too large", "at most", "less than", "<=", "exceed", "maximum", "range", "between"];
const LOWEST_LIMIT: usize = 512;

pub struct OpenAi {
    client: Client,
    endpoint: Endpoint,
    model: String,
    accepted: Mutex<Arc<Accepted>>,
}

/// What the model is thought to accept.
#[derive(Clone, Debug, PartialEq)]
struct Accepted {
    format: Format,
    /// The names for the token cap that have not been refused; the first is used.
    cap_names: &'static [&'static str],
    highest_cap: usize,
    system_role: bool,
    tuning: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Schema,
    JsonMode,
    PromptOnly,
}

impl Accepted {
    /// Less than this, if `words` refuse something that was sent.
    fn after_refusal(&self, words: &str, cap: usize) -> Option<Self> {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let is_unknown = says(&[
            "support",
            "unknown",
            "unrecognized",
            "not permitted",
            "not allowed",
            "instead",
            "deprecated",
        ]);
        let mut less = self.clone();
        let numbers = words.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        // The limit is the largest number below the cap; an HTTP status is too small to be one.
        let limit = numbers.filter(|number| (LOWEST_LIMIT..cap.min(self.highest_cap)).contains(number)).max();
        if let Some(limit) = limit.filter(|_| says(self.cap_names) && says(TOO_HIGH)) {
            less.highest_cap = limit;
        } else if let [refused, others @ ..] = self.cap_names
            && !others.is_empty()
            && is_unknown
            && !says(TOO_HIGH)
            && words.contains(refused)
        {
            less.cap_names = others;
        } else if let Some(key) = self.tuning.keys().find(|key| words.contains(key.as_str())) {
            less.tuning.shift_remove(key);
        } else if says(&[
            "response_format",
            "response format",
            "responseformat",
            "schema",
            "json_object",
            "json mode",
            "structured output",
        ]) {
            less.format = if self.format == Format::Schema { Format::JsonMode } else { Format::PromptOnly };
        } else if is_unknown && says(&["system", "developer instruction"]) {
            less.system_role = false;
        }
        Some(less).filter(|less| less != self)
    }
}

impl OpenAi {
    pub fn new(judge: &JudgeSettings, endpoint: &Endpoint) -> Result<Self> {
        let client = Client::builder()
            .timeout(judge.timeout)
            .connect_timeout(judge.timeout.min(std::time::Duration::from_secs(10)))
            .redirect(redirect::Policy::none())
            .build()
            .map_err(|error| {
                FaultKind::Misconfigured.because(format!("HTTPS cannot be set up: {}", with_causes(&error)))
            })?;
        let accepted = Accepted {
            format: Format::Schema,
            cap_names: &["max_tokens", "max_completion_tokens"],
            highest_cap: usize::MAX,
            system_role: true,
            tuning: judge.tuning.clone(),
        };
        Ok(Self {
            client,
            endpoint: endpoint.clone(),
            model: judge.model.clone(),
            accepted: Mutex::new(Arc::new(accepted)),
        })
    }

    fn body(&self, request: &Request, accepted: &Accepted) -> Value {
        let messages = if accepted.system_role {
            json!([{"role": "system", "content": request.system}, {"role": "user", "content": request.user}])
        } else {
            json!([{"role": "user", "content": format!("{}\n\n{}", request.system, request.user)}])
        };
        let mut body = accepted.tuning.clone();
        body.insert("model".to_owned(), self.model.as_str().into());
        body.insert("messages".to_owned(), messages);
        body.extend(
            accepted
                .cap_names
                .first()
                .map(|name| (name.to_string(), request.max_tokens.min(accepted.highest_cap).into())),
        );
        let format = match accepted.format {
            Format::Schema => Some(
                json!({"type": "json_schema", "json_schema": {"name": "verdict", "strict": true, "schema": request.level.schema()}}),
            ),
            Format::JsonMode => Some(json!({"type": "json_object"})),
            Format::PromptOnly => None,
        };
        body.extend(format.map(|format| ("response_format".to_owned(), format)));
        body.into()
    }

    /// Says whether the request would now be sent differently.
    fn learn(&self, sent: &Arc<Accepted>, words: &str, cap: usize) -> bool {
        let mut accepted = self.accepted.lock().unwrap_or_else(PoisonError::into_inner);
        if !Arc::ptr_eq(&accepted, sent) {
            return true;
        }
        sent.after_refusal(words, cap).map(|less| *accepted = Arc::new(less)).is_some()
    }
}

#[async_trait]
impl Provider for OpenAi {
    async fn call(&self, request: &Request<'_>) -> std::result::Result<Reply, Failure> {
        let accepted = Arc::clone(&self.accepted.lock().unwrap_or_else(PoisonError::into_inner));
        let key = self.endpoint.api_key.as_ref().map(ExposeSecret::expose_secret);
        let mut http = self.client.post(self.endpoint.url.clone()).json(&self.body(request, &accepted));
        if let Some(key) = key {
            http = http.bearer_auth(key);
        }
        for (name, value) in &self.endpoint.headers {
            http = http.header(*name, value);
        }
        let lost = |error: reqwest::Error| Failure::Failed {
            wait: None,
            problem: with_causes(&error.without_url()),
        };
        let response = http.send().await.map_err(lost)?;
        let status = response.status().as_u16();
        let wait =
            backoff::retry_after(|name| response.headers().get(name)?.to_str().ok(), chrono::Utc::now());
        let bytes = response.bytes().await.map_err(lost)?;

        let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if status < 300 && body["choices"][0].is_object() {
            return Ok(reply(&body));
        }
        // Some gateways send an error under status 200, with the real one inside.
        let inner = body["error"]["code"]
            .as_u64()
            .and_then(|code| u16::try_from(code).ok())
            .filter(|code| *code >= 400);
        let text = String::from_utf8_lossy(&bytes);
        let said = body["error"]["message"].as_str().or(body["message"].as_str()).unwrap_or(&text);
        let problem = format!("HTTP {status} {}", excerpt(said, key.unwrap_or_default()));
        let words = text.to_lowercase();
        Err(
            match refusal::classify(
                if status < 300 { inner.unwrap_or(502) } else { status },
                wait,
                &words,
                problem,
            ) {
                Failure::Rejected(_) if self.learn(&accepted, &words, request.max_tokens) => {
                    Failure::Adjusted
                }
                failure => failure,
            },
        )
    }
}

fn reply(body: &Value) -> Reply {
    let (choice, usage) = (&body["choices"][0], &body["usage"]);
    let message = &choice["message"];
    let mut text = match &message["content"] {
        Value::Array(parts) => {
            let spoken =
                parts.iter().filter(|part| !matches!(part["type"].as_str(), Some("thinking" | "reasoning")));
            spoken.filter_map(|part| part["text"].as_str()).collect()
        }
        Value::Object(_) => message["content"].to_string(),
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    if text.trim().is_empty() {
        message["tool_calls"][0]["function"]["arguments"].as_str().unwrap_or_default().clone_into(&mut text);
    }
    let end = match choice["finish_reason"].as_str().unwrap_or_default().to_ascii_lowercase().as_str() {
        "length" | "max_tokens" => End::Cut,
        "content_filter" | "refusal" | "safety" => End::Declined,
        _ if message["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty()) => End::Declined,
        _ => End::Finished,
    };
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let usage = Usage {
        calls: 1,
        prompt_tokens: count(&usage["prompt_tokens"]),
        cached_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
        completion_tokens: count(&usage["completion_tokens"]),
    };
    Reply { text, end, usage }
}
