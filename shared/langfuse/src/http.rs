//! Sends requests: with the project's keys, a few at a time, and again after a transient failure.

use std::time::{Duration, Instant};

use af_config::LangfuseAccess;
use af_model::fault::{Fault, FaultKind};
use af_remote::{backoff, excerpt, with_causes};
use reqwest::{Client, Method, RequestBuilder, Response, Url, redirect};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::body::{BodyReader, DroppedField, MAX_REPLY_BYTES, TrimmedJson, WholeBody};
use crate::query::{Parameters, Route};
use crate::repair_surrogates;
use crate::wire::{Page, WirePage};

/// Langfuse also serves production, so our load on it is kept small.
const MAX_CONCURRENT_REQUESTS: usize = 4;
/// A server that can be reached at all accepts a connection well within this.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The server gives a query 30 seconds, and then needs time to say so.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// The server only queues a write, so it answers quickly.
const WRITE_TIMEOUT: Duration = Duration::from_secs(20);
/// Langfuse Cloud's rate limits are by the minute, so a wait that it asks for is not an outage.
const THROTTLED_RETRY_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// A request is retried this often, however short the retry timeout is.
const MIN_RETRIES: u32 = 2;

/// Which part of a request was too large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TooLarge {
    /// The query timed out or ran out of memory.
    Query,
    /// The rows are too large to send or to hold.
    Reply,
    /// The address is too long for the server or a proxy.
    Address,
    /// What is posted is too large for the server to take, or to store in time.
    Body,
}

/// What is done about a request that times out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnTimeout {
    /// It is sent again, as after any transient failure.
    Retry,
    /// It counts as too large, so that the caller sends less.
    SendLess,
}

/// Why a request failed, after any retries.
pub(crate) enum RequestError {
    /// A smaller request may work.
    TooLarge(TooLarge),
    /// The server does not have this route. Another route may work.
    NoSuchRoute,
    /// The route does not take a request of this form. A server of another age may.
    Invalid(Fault),
    /// Nothing else is worth trying.
    Fatal(Fault),
}

/// Why one attempt at a request failed.
enum AttemptError {
    /// The same request would fail again.
    Permanent(RequestError),
    /// The same request may work later.
    Transient(Transient),
}

#[derive(Default)]
struct Transient {
    problem: String,
    is_throttled: bool,
    /// Whether the server had the request, and took too long over it.
    is_timeout: bool,
    /// The wait that the server asked for.
    retry_after: Duration,
}

impl AttemptError {
    fn transient(problem: String) -> Self {
        Self::Transient(Transient {
            problem,
            ..Transient::default()
        })
    }

    fn too_large(part: TooLarge) -> Self {
        Self::Permanent(RequestError::TooLarge(part))
    }
}

impl From<reqwest::Error> for AttemptError {
    fn from(error: reqwest::Error) -> Self {
        let is_timeout = error.is_timeout() && !error.is_connect();
        let problem = with_causes(&error.without_url());
        let Some(remedy) = af_network::remedy_for(&problem) else {
            return Self::Transient(Transient {
                is_timeout,
                problem,
                ..Transient::default()
            });
        };
        let message = format!("Langfuse cannot be reached: {problem}. {remedy}");
        Self::Permanent(RequestError::Fatal(
            FaultKind::Misconfigured.because(message),
        ))
    }
}

/// A successful reply.
struct Parsed<T> {
    value: T,
    dropped: Vec<DroppedField>,
}

/// The connection to one project.
pub(crate) struct Http {
    client: Client,
    access: LangfuseAccess,
    retry_timeout: Duration,
    permits: Semaphore,
    pub new_body_reader: fn() -> Box<dyn BodyReader>,
}

impl Http {
    pub fn new(access: LangfuseAccess, retry_timeout: Duration) -> Result<Self, Fault> {
        let builder = Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::none());
        let client = af_network::build_client(builder, &access.network)?;
        Ok(Self {
            client,
            access,
            retry_timeout,
            permits: Semaphore::new(MAX_CONCURRENT_REQUESTS),
            new_body_reader: || Box::<WholeBody>::default(),
        })
    }

    /// Returns how messages name the server.
    pub fn name(&self) -> String {
        let origin = self.access.host.origin().ascii_serialization();
        format!("Langfuse at {origin}")
    }

    /// Returns the address of `path` on the server, whether or not the host ends in `/api/public`.
    pub fn address(&self, path: &str) -> Url {
        let host_path = self.access.host.path().trim_end_matches('/');
        let root = host_path.trim_end_matches("/api/public");
        let mut url = self.access.host.clone();
        url.set_path(&format!("{root}/{path}"));
        url.set_query(None);
        url
    }

    /// Gets one page of a list.
    pub async fn list(&self, route: Route, parameters: &Parameters) -> Result<Page, RequestError> {
        let request = || self.get_request(route.path(), parameters);
        let reply = self.send::<WirePage>(request, OnTimeout::Retry).await?;
        Ok(reply.value.into_page(route, &reply.dropped))
    }

    /// Gets anything but a list.
    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        parameters: &Parameters,
    ) -> Result<T, RequestError> {
        let request = || self.get_request(path, parameters);
        Ok(self.send(request, OnTimeout::Retry).await?.value)
    }

    /// Posts to `path`. `add_body` gives each attempt its body and any headers.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        on_timeout: OnTimeout,
        add_body: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, RequestError> {
        let request = || add_body(self.request(Method::POST, path).timeout(WRITE_TIMEOUT));
        Ok(self.send(request, on_timeout).await?.value)
    }

    /// Returns what to tell the user of an error that the caller cannot work around.
    pub fn fault(&self, error: RequestError) -> Fault {
        let name = self.name();
        match error {
            RequestError::Invalid(fault) | RequestError::Fatal(fault) => fault,
            RequestError::TooLarge(_) => FaultKind::Outage.because(format!(
                "{name} finds even the smallest request too heavy. Run again when it is less busy"
            )),
            RequestError::NoSuchRoute => FaultKind::Outage.because(format!(
                "{name} lacks a route that it should have. Run again"
            )),
        }
    }

    fn get_request(&self, path: &str, parameters: &Parameters) -> RequestBuilder {
        self.request(Method::GET, path)
            .query(parameters)
            .timeout(READ_TIMEOUT)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = self.address(&format!("api/public/{path}"));
        let public_key = self.access.public_key.expose_secret();
        let secret_key = self.access.secret_key.expose_secret();
        self.client
            .request(method, url)
            .basic_auth(public_key, Some(secret_key))
    }

    /// Sends a request, with exponential backoff between attempts.
    async fn send<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> RequestBuilder,
        on_timeout: OnTimeout,
    ) -> Result<Parsed<T>, RequestError> {
        // The permit is held between attempts, so that a server in trouble gets fewer requests.
        let _permit = self.permits.acquire().await;
        let started = Instant::now();
        let mut failures = 0;
        loop {
            let transient = match self.attempt(request()).await {
                Ok(reply) => return Ok(reply),
                Err(AttemptError::Permanent(error)) => return Err(error),
                Err(AttemptError::Transient(transient)) => transient,
            };
            if transient.is_timeout && on_timeout == OnTimeout::SendLess {
                return Err(RequestError::TooLarge(TooLarge::Body));
            }
            failures += 1;

            let longest_timeout = self.retry_timeout.max(THROTTLED_RETRY_TIMEOUT);
            let timeout = if transient.is_throttled {
                longest_timeout
            } else {
                self.retry_timeout
            };
            let has_timed_out = failures > MIN_RETRIES && started.elapsed() > timeout;
            let wait = backoff::delay(failures, fastrand::f64()).max(transient.retry_after);
            let name = self.name();
            let problem = transient.problem;
            if has_timed_out || wait > longest_timeout {
                return Err(RequestError::Fatal(FaultKind::Outage.because(format!(
                    "{name} is not answering: {problem}. Run again once it is back"
                ))));
            }
            let seconds = wait.as_secs_f64();
            tracing::warn!("{name}: {problem}; trying again in {seconds:.1} s");
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<Parsed<T>, AttemptError> {
        let response = request.send().await?;
        let status = response.status();
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let retry_after = backoff::retry_after(header, chrono::Utc::now()).unwrap_or_default();
        let TrimmedJson { bytes, dropped } = self.receive(response).await?;
        let text = String::from_utf8_lossy(&bytes);

        if !status.is_success() {
            return Err(self.classify(status.as_u16(), &text, retry_after));
        }
        // A web page in reply means that the host is not the root of Langfuse's API.
        if text.trim_start().starts_with('<') {
            return Err(AttemptError::Permanent(RequestError::NoSuchRoute));
        }
        match serde_json::from_str(&repair_surrogates(&text)) {
            Ok(value) => Ok(Parsed { value, dropped }),
            // The parser's own message can quote a conversation.
            Err(error) => Err(AttemptError::transient(format!(
                "its reply cannot be read, at byte {}",
                error.column()
            ))),
        }
    }

    async fn receive(&self, mut response: Response) -> Result<TrimmedJson, AttemptError> {
        let mut reader = (self.new_body_reader)();
        while let Some(chunk) = response.chunk().await? {
            reader.push(&chunk);
            if reader.size() > MAX_REPLY_BYTES {
                return Err(AttemptError::too_large(TooLarge::Reply));
            }
        }
        Ok(reader.finish())
    }

    /// Says what a status other than success means.
    fn classify(&self, status: u16, body: &str, retry_after: Duration) -> AttemptError {
        let secret_key = self.access.secret_key.expose_secret();
        let problem = format!("HTTP {status} {}", excerpt(body, secret_key));
        let fault = |remedy: &str| {
            let message = format!("{} answered {problem}. {remedy}", self.name());
            FaultKind::Misconfigured.because(message)
        };
        let refused = |remedy: &str| AttemptError::Permanent(RequestError::Fatal(fault(remedy)));
        match status {
            300..=399 => refused("Set the host to the address that it redirects to"),
            400 => AttemptError::Permanent(RequestError::Invalid(fault("Check the host"))),
            401 | 403 => refused("Check the public and secret key, which must be a project's"),
            // A route that has been retired answers 404, 405 or 410, and one not yet released 501.
            404 | 405 | 410 | 501 => AttemptError::Permanent(RequestError::NoSuchRoute),
            407 => refused(af_network::PROXY_LOGIN_REMEDY),
            413 => AttemptError::too_large(TooLarge::Body),
            414 | 431 => AttemptError::too_large(TooLarge::Address),
            422 if body.contains("PayloadTooLarge") => AttemptError::too_large(TooLarge::Reply),
            // Some releases of version 3 say 524 for a query that timed out.
            422 | 524 => AttemptError::too_large(TooLarge::Query),
            408 | 429 | 500.. => AttemptError::Transient(Transient {
                problem,
                is_throttled: status == 429,
                is_timeout: status == 504,
                retry_after,
            }),
            _ => refused("Check the host"),
        }
    }
}
