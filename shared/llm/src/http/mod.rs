//! Makes one chat call with JSON over HTTP.
//!
//! [`HttpProvider`] does what is the same for every such service: timeouts, the limit on a reply's
//! size, classifying errors and learning the model's capabilities. A [`Protocol`] does the rest.

mod capabilities;
mod classify;
pub mod fields;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use af_config::JudgeSettings;
use af_model::fault::{Fault, FaultKind};
use af_model::judging::estimate_tokens;
use af_remote::{backoff, excerpt, with_causes};
use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use reqwest::{Body, Client, RequestBuilder, Response, redirect};
use serde_json::Value;

pub use self::capabilities::{Capabilities, ReplyFormat};
use self::classify::ErrorReply;
pub use self::classify::Remedies;
use crate::provider::{Failure, Provider, Reply, Request};

/// A reply can take minutes, but a host that has not accepted a connection by now is down.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// This is measured after decompression. It is about forty times the longest reply that the limit
/// on tokens allows.
const MAX_REPLY_MIB: usize = 4;

/// The wire format of one kind of service.
#[async_trait]
pub trait Protocol: Send + Sync {
    /// Returns the names to try for the limit on a reply's tokens, in order.
    fn max_tokens_names(&self) -> &'static [&'static str];

    /// Builds a request with its credentials. It must use only what `capabilities` allows.
    async fn build_request(
        &self,
        client: &Client,
        request: &Request<'_>,
        capabilities: &Capabilities,
    ) -> Result<RequestBuilder, Failure>;

    /// Reads a reply. Returns `None` if the body holds an error instead.
    fn read_reply(&self, body: &Value) -> Option<Reply>;

    /// Returns what to tell the user when the settings are wrong.
    fn remedies(&self) -> Remedies;

    /// Returns the secret to hide if the service echoes it in an error.
    fn secret(&self) -> &str {
        ""
    }

    /// Handles a 401 for a call that was sent at `sent_at`. Returns whether the next call will have
    /// other credentials, and so is worth making.
    async fn renew_credentials(&self, _sent_at: Instant) -> bool {
        false
    }
}

/// A provider that speaks the protocol `P`.
pub struct HttpProvider<P> {
    client: Client,
    protocol: P,
    /// It is replaced whenever the service rejects something that it allowed.
    capabilities: Mutex<Arc<Capabilities>>,
}

impl<P: Protocol> HttpProvider<P> {
    pub fn new(protocol: P, judge: &JudgeSettings) -> Result<Self, Fault> {
        let built = Client::builder()
            .timeout(judge.call_timeout)
            .connect_timeout(judge.call_timeout.min(CONNECT_TIMEOUT))
            // A redirect could take a conversation to a host that nobody chose.
            .redirect(redirect::Policy::none())
            .build();
        let client = built.map_err(|error| {
            let problem = format!("HTTPS cannot be set up: {}", with_causes(&error));
            FaultKind::Misconfigured.because(problem)
        })?;
        let capabilities = Capabilities::optimistic(&judge.sampling, protocol.max_tokens_names());
        Ok(Self {
            client,
            protocol,
            capabilities: Mutex::new(Arc::new(capabilities)),
        })
    }

    fn capabilities(&self) -> MutexGuard<'_, Arc<Capabilities>> {
        self.capabilities
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Learns from the rejection of a request that was built for the capabilities `used`. Returns
    /// whether the request would be built differently next time.
    fn learn(&self, used: &Arc<Capabilities>, error_text: &str, max_tokens: usize) -> bool {
        let mut current = self.capabilities();
        // Concurrent calls are rejected for the same reason, and only the first may act on it.
        if !Arc::ptr_eq(&current, used) {
            return true;
        }
        let Some(reduced) = used.after_rejection(error_text, max_tokens) else {
            return false;
        };
        *current = Arc::new(reduced);
        true
    }
}

#[async_trait]
impl<P: Protocol> Provider for HttpProvider<P> {
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        let protocol = &self.protocol;
        let capabilities = Arc::clone(&self.capabilities());
        let http_request = protocol
            .build_request(&self.client, request, &capabilities)
            .await?;
        let sent_at = Instant::now();
        let response = HttpResponse::fetch(http_request).await?;

        let reply = protocol.read_reply(&response.json);
        if let Some(reply) = reply
            && response.is_success()
        {
            return Ok(with_estimated_usage(reply, request));
        }
        if response.status == 401 && protocol.renew_credentials(sent_at).await {
            return Err(Failure::Adjusted);
        }
        let error = response.to_error(protocol.secret());
        let failure = error.classify(protocol.remedies());
        if matches!(failure, Failure::Rejected(_))
            && self.learn(&capabilities, &error.lowercase_body, request.max_tokens)
        {
            return Err(Failure::Adjusted);
        }
        Err(failure)
    }
}

/// Estimates the tokens of a reply that counts none, so that a budget holds with any service.
fn with_estimated_usage(mut reply: Reply, request: &Request) -> Reply {
    if reply.usage.tokens() == 0 {
        reply.usage.prompt_tokens = request.estimated_tokens();
        reply.usage.completion_tokens = estimate_tokens([&reply.text, ""]);
    }
    reply
}

/// A response that has been read whole.
struct HttpResponse {
    status: u16,
    retry_after: Option<Duration>,
    /// The id that Oracle's support asks for.
    oci_request_id: Option<String>,
    body: Bytes,
    /// The parsed body, which is `Null` if the body is not JSON.
    json: Value,
}

impl HttpResponse {
    async fn fetch(request: RequestBuilder) -> Result<Self, Failure> {
        let response = request.send().await.map_err(transport_failure)?;
        let status = response.status().as_u16();
        let headers = response.headers();
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let retry_after = backoff::retry_after(header, chrono::Utc::now());
        let oci_request_id = header("opc-request-id").map(str::to_owned);
        let body = read_body(response).await?;
        Ok(Self {
            status,
            retry_after,
            oci_request_id,
            json: serde_json::from_slice(&body).unwrap_or_default(),
            body,
        })
    }

    fn is_success(&self) -> bool {
        self.status < 300
    }

    /// Describes a response that holds no reply, with `secret` hidden in what may be shown.
    fn to_error(&self, secret: &str) -> ErrorReply {
        let body = String::from_utf8_lossy(&self.body);
        let message = excerpt(self.error_message().unwrap_or(&body), secret);
        let mut problem = format!("HTTP {} {message}", self.status);
        if let Some(id) = &self.oci_request_id
            && !self.is_success()
        {
            problem.push_str(&format!(" (opc-request-id {id})"));
        }
        ErrorReply {
            status: self.error_status(),
            retry_after: self.retry_after,
            lowercase_body: body.to_lowercase(),
            problem,
        }
    }

    fn error_message(&self) -> Option<&str> {
        let places = [
            &self.json["error"]["message"],
            &self.json["message"],
            &self.json["chatResponse"]["errorMessage"],
        ];
        places.into_iter().find_map(Value::as_str)
    }

    /// Returns the status that stands for the error. Some gateways send an error under status 200,
    /// with the real status inside. Where that is absent, it counts as a server error.
    fn error_status(&self) -> u16 {
        if !self.is_success() {
            return self.status;
        }
        match self.json["error"]["code"].as_u64().map(u16::try_from) {
            Some(Ok(status)) if status >= 400 => status,
            _ => 500,
        }
    }
}

/// Reads a response's body, up to the limit on its size.
pub async fn read_body(response: Response) -> Result<Bytes, Failure> {
    let limited = Limited::new(Body::from(response), MAX_REPLY_MIB << 20);
    match limited.collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) => match error.downcast::<reqwest::Error>() {
            Ok(error) => Err(transport_failure(*error)),
            Err(_) => Err(Failure::Failed {
                wait: None,
                problem: format!("its reply is over {MAX_REPLY_MIB} MiB"),
            }),
        },
    }
}

/// Makes the failure for a call that timed out or lost its connection. The address is left out,
/// because its query may hold a key.
pub fn transport_failure(error: reqwest::Error) -> Failure {
    Failure::Failed {
        wait: None,
        problem: with_causes(&error.without_url()),
    }
}
