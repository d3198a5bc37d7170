//! One chat call over HTTP, whatever the protocol.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use af_model::backoff;
use af_model::fault::{FaultKind, Result};
use af_model::spend::estimate_tokens;
use af_model::text::{excerpt, with_causes};
use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use reqwest::{Body, Client, RequestBuilder, Response, redirect};
use serde_json::Value;

use crate::accepted::Accepted;
use crate::provider::{Failure, Provider, Reply, Request};
use crate::refusal;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Unpacked. The longest reply that the token cap allows is about a fortieth of it.
const LARGEST_REPLY_MIB: usize = 4;

/// What differs from one service to another.
#[async_trait]
pub trait Protocol: Send + Sync {
    /// Ready to send, with its credentials.
    async fn request(
        &self,
        client: &Client,
        request: &Request<'_>,
        accepted: &Accepted,
    ) -> std::result::Result<RequestBuilder, Failure>;
    /// `None` if the body holds an error instead.
    fn reply(&self, body: &Value) -> Option<Reply>;
    /// What must not be repeated if the service echoes it.
    fn secret(&self) -> &str {
        ""
    }
    /// For a refused key, and for a model that is not found.
    fn remedies(&self) -> [&'static str; 2];
    /// Says whether a call that was made at `sent` and got a 401 is worth making again.
    async fn sign_in_again(&self, _sent: Instant) -> bool {
        false
    }
}

pub struct Chat<P> {
    client: Client,
    protocol: P,
    accepted: Mutex<Arc<Accepted>>,
}

impl<P: Protocol> Chat<P> {
    pub fn new(protocol: P, accepted: Accepted, timeout: Duration) -> Result<Self> {
        let client = Client::builder()
            .timeout(timeout)
            .connect_timeout(timeout.min(CONNECT_TIMEOUT))
            .redirect(redirect::Policy::none());
        let unusable = |error| {
            FaultKind::Misconfigured
                .because(format!("HTTPS cannot be set up: {}", with_causes(&error)))
        };
        Ok(Self {
            client: client.build().map_err(unusable)?,
            protocol,
            accepted: Mutex::new(Arc::new(accepted)),
        })
    }

    fn accepted(&self) -> MutexGuard<'_, Arc<Accepted>> {
        self.accepted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says whether the request would now be sent differently.
    fn learn(&self, sent: &Arc<Accepted>, words: &str, cap: usize) -> bool {
        let mut accepted = self.accepted();
        !Arc::ptr_eq(&accepted, sent)
            || sent
                .after_refusal(words, cap)
                .map(|less| *accepted = Arc::new(less))
                .is_some()
    }
}

#[async_trait]
impl<P: Protocol> Provider for Chat<P> {
    async fn call(&self, request: &Request<'_>) -> std::result::Result<Reply, Failure> {
        let accepted = Arc::clone(&self.accepted());
        let http = self
            .protocol
            .request(&self.client, request, &accepted)
            .await?;
        let sent = Instant::now();
        let response = http.send().await.map_err(lost)?;
        let (status, headers) = (response.status().as_u16(), response.headers());
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let wait = backoff::retry_after(header, chrono::Utc::now());
        // Oracle's support asks for it.
        let reference = header("opc-request-id")
            .filter(|_| status >= 300)
            .map(|id| format!(" (opc-request-id {id})"))
            .unwrap_or_default();
        let bytes = body_of(response).await?;

        let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(mut reply) = self.protocol.reply(&body).filter(|_| status < 300) {
            // A budget must hold with a service that does not count.
            if reply.usage.tokens() == 0 {
                reply.usage.prompt_tokens =
                    estimate_tokens([&request.form.instructions, request.user]);
                reply.usage.completion_tokens = estimate_tokens([&reply.text, ""]);
            }
            return Ok(reply);
        }
        if status == 401 && self.protocol.sign_in_again(sent).await {
            return Err(Failure::Adjusted);
        }
        // Some gateways send an error under status 200, with the real one inside.
        let inner = body["error"]["code"]
            .as_u64()
            .and_then(|code| u16::try_from(code).ok())
            .filter(|code| *code >= 400);
        let text = String::from_utf8_lossy(&bytes);
        let said = [
            &body["error"]["message"],
            &body["message"],
            &body["chatResponse"]["errorMessage"],
        ]
        .into_iter()
        .find_map(Value::as_str);
        let problem = format!(
            "HTTP {status} {}{reference}",
            excerpt(said.unwrap_or(&text), self.protocol.secret())
        );
        let (status, words) = (
            if status < 300 {
                inner.unwrap_or(500)
            } else {
                status
            },
            text.to_lowercase(),
        );
        Err(
            match refusal::classify(status, wait, &words, problem, self.protocol.remedies()) {
                Failure::Rejected(_) if self.learn(&accepted, &words, request.max_tokens) => {
                    Failure::Adjusted
                }
                failure => failure,
            },
        )
    }
}

pub async fn body_of(response: Response) -> std::result::Result<Bytes, Failure> {
    let read = Limited::new(Body::from(response), LARGEST_REPLY_MIB << 20)
        .collect()
        .await;
    read.map(|body| body.to_bytes())
        .map_err(|error| match error.downcast() {
            Ok(error) => lost(*error),
            Err(_) => Failure::Failed {
                wait: None,
                problem: format!("its reply is over {LARGEST_REPLY_MIB} MiB"),
            },
        })
}

pub fn lost(error: reqwest::Error) -> Failure {
    Failure::Failed {
        wait: None,
        problem: with_causes(&error.without_url()),
    }
}

/// A message's content, less any reasoning.
pub fn spoken_text(content: &Value) -> String {
    let is_thought = |part: &&Value| {
        ["thinking", "reasoning"].iter().any(|kind| {
            part["type"]
                .as_str()
                .is_some_and(|its| its.eq_ignore_ascii_case(kind))
        })
    };
    match content {
        Value::Array(parts) => parts
            .iter()
            .filter(|part| !is_thought(part))
            .filter_map(|part| part["text"].as_str())
            .collect(),
        Value::Object(_) => content.to_string(),
        _ => content.as_str().unwrap_or_default().to_owned(),
    }
}
