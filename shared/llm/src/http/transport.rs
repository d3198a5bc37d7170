//! Sends one HTTP request to the judge, and reads its response whole.

use std::time::Duration;

use af_config::JudgeSettings;
use af_model::fault::{Fault, FaultKind};
use af_remote::{backoff, with_causes};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Client, Response, redirect};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::provider::Failure;

/// A reply can take minutes, but a host that has not accepted a connection by now is down.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// This is measured after decompression. It is about forty times the longest reply that the limit
/// on tokens allows.
const MAX_REPLY_MIB: usize = 4;

/// An HTTP client with the judge's timeouts, proxy, authorities and extra headers.
#[derive(Clone, Debug)]
pub struct Transport {
    pub client: Client,
    extra_headers: HeaderMap,
}

impl Transport {
    pub fn new(judge: &JudgeSettings) -> Result<Self, Fault> {
        let builder = Client::builder()
            .timeout(judge.call_timeout)
            .connect_timeout(judge.call_timeout.min(CONNECT_TIMEOUT))
            // A redirect could take a conversation to a host that nobody chose.
            .redirect(redirect::Policy::none());
        let mut extra_headers = HeaderMap::new();
        for header in &judge.headers {
            let invalid = || {
                let problem = format!("the header {} of the LLM profile is invalid", header.name);
                FaultKind::Misconfigured.because(problem)
            };
            let name = HeaderName::try_from(&header.name).map_err(|_| invalid())?;
            let text = header.value.expose_secret();
            let mut value = HeaderValue::try_from(text).map_err(|_| invalid())?;
            value.set_sensitive(true);
            extra_headers.insert(name, value);
        }
        Ok(Self {
            client: af_network::build_client(builder, &judge.network)?,
            extra_headers,
        })
    }

    /// Sends a request. An extra header replaces one of the request's own with the same name.
    pub async fn fetch(
        &self,
        mut request: reqwest::Request,
    ) -> Result<http::Response<Bytes>, Failure> {
        request.headers_mut().extend(self.extra_headers.clone());
        let sent = self.client.execute(request).await;
        let mut response = sent.map_err(transport_failure)?;
        let mut whole = http::Response::new(Bytes::new());
        *whole.status_mut() = response.status();
        *whole.headers_mut() = std::mem::take(response.headers_mut());
        *whole.body_mut() = read_body(response).await?;
        Ok(whole)
    }
}

/// A response that has been read whole, and parsed.
pub struct HttpResponse {
    pub status: u16,
    headers: HeaderMap,
    pub body: Bytes,
    /// The parsed body, which is `Null` if the body is not JSON.
    pub json: Value,
}

impl From<http::Response<Bytes>> for HttpResponse {
    fn from(response: http::Response<Bytes>) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status.as_u16(),
            headers: head.headers,
            json: serde_json::from_slice(&body).unwrap_or_default(),
            body,
        }
    }
}

impl HttpResponse {
    pub fn is_success(&self) -> bool {
        self.status < 300
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Returns the wait that the headers ask for.
    pub fn retry_after(&self) -> Option<Duration> {
        backoff::retry_after(|name| self.header(name), chrono::Utc::now())
    }

    /// Returns the error's code in lower case, if it is in a header, where AWS puts it.
    pub fn aws_error_type(&self) -> Option<String> {
        let name = self.header("x-amzn-errortype")?.split(':').next()?;
        Some(name.to_lowercase())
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

/// Makes the failure for a call that could not connect, timed out or lost its connection. The
/// address is left out, because its query may hold a key.
pub fn transport_failure(error: reqwest::Error) -> Failure {
    let problem = with_causes(&error.without_url());
    match af_network::remedy_for(&problem) {
        Some(remedy) => {
            let message = format!("the judge cannot be reached: {problem}. {remedy}");
            Failure::Fatal(FaultKind::Misconfigured.because(message))
        }
        None => Failure::Failed {
            wait: None,
            problem,
        },
    }
}
