//! Requests: signed, few at a time, and retried while the trouble looks passing.

use std::time::{Duration, Instant};

use af_config::LangfuseAccess;
use af_model::backoff;
use af_model::fault::{Fault, FaultKind, Result};
use af_model::text::{excerpt, with_causes};
use reqwest::{Client, Method, RequestBuilder, Response, Url, redirect};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::query::{List, Parameters};
use crate::trim::{Syntax, Trimmer};
use crate::wire::{Page, whole_characters};

/// Langfuse also serves production, so our load on it is kept small.
const REQUESTS_AT_ONCE: usize = 4;
/// By weight. It has room for the largest row, so a page that is past it can be asked for in parts.
const LARGEST_REPLY: usize = 64 << 20;
/// The server gives a query 30 seconds, and then says so.
const TIMEOUT: Duration = Duration::from_secs(60);
/// Langfuse Cloud's limits are by the minute; a wait that it asks for is no outage.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heavy {
    /// The query timed out or ran out of memory.
    Query,
    /// The rows are too large to send.
    Reply,
    /// The address is too long for the server or a proxy.
    Address,
}

pub enum Failure {
    /// A smaller request may work.
    TooHeavy(Heavy),
    NoSuchRoute,
    Fatal(Fault),
}

enum Attempt<T> {
    Done(std::result::Result<T, Failure>),
    Again {
        problem: String,
        throttled: bool,
        wait: Option<Duration>,
    },
}

pub struct Http {
    client: Client,
    access: LangfuseAccess,
    patience: Duration,
    turns: Semaphore,
}

impl Http {
    pub fn new(access: LangfuseAccess, patience: Duration) -> Result<Self> {
        let client = Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .redirect(redirect::Policy::none())
            .build();
        let client = client.map_err(|error| {
            FaultKind::Misconfigured
                .because(format!("HTTPS cannot be set up: {}", with_causes(&error)))
        })?;
        Ok(Self {
            client,
            access,
            patience,
            turns: Semaphore::new(REQUESTS_AT_ONCE),
        })
    }

    pub fn name(&self) -> String {
        format!(
            "Langfuse at {}",
            self.access.host.origin().ascii_serialization()
        )
    }

    pub async fn list(
        &self,
        list: List,
        parameters: &Parameters,
    ) -> std::result::Result<Page, Failure> {
        self.send(|| {
            self.request(Method::GET, list.route())
                .query(parameters)
                .timeout(TIMEOUT)
        })
        .await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        route: &str,
        build: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> std::result::Result<T, Failure> {
        let request = || {
            build(
                self.request(Method::POST, route)
                    .timeout(Duration::from_secs(20)),
            )
        };
        self.send(request).await
    }

    /// What to tell the user of a failure that the caller cannot work around.
    pub fn fault(&self, failure: Failure) -> Fault {
        match failure {
            Failure::Fatal(fault) => fault,
            Failure::TooHeavy(_) => FaultKind::Outage.because(format!(
                "{} finds even the smallest query too heavy. Run again when it is less busy",
                self.name()
            )),
            Failure::NoSuchRoute => FaultKind::Outage.because(format!(
                "{} lacks a route that it should have. Run again",
                self.name()
            )),
        }
    }

    pub fn address(&self, path: &str) -> Url {
        let mut url = self.access.host.clone();
        url.set_path(&format!(
            "{}/{path}",
            self.access
                .host
                .path()
                .trim_end_matches('/')
                .trim_end_matches("/api/public")
        ));
        url.set_query(None);
        url
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        let url = self.address(&format!("api/public/{route}"));
        let (public, secret) = (
            self.access.public_key.expose_secret(),
            self.access.secret_key.expose_secret(),
        );
        self.client
            .request(method, url)
            .basic_auth(public, Some(secret))
    }

    async fn send<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> RequestBuilder,
    ) -> std::result::Result<T, Failure> {
        // The turn is kept while waiting, so a server in trouble sees fewer requests, not the same number.
        let _turn = self.turns.acquire().await;
        let (started, mut failures) = (Instant::now(), 0);
        loop {
            let (problem, throttled, wait) = match self.attempt(request()).await {
                Attempt::Done(result) => return result,
                Attempt::Again {
                    problem,
                    throttled,
                    wait,
                } => (problem, throttled, wait),
            };
            failures += 1;
            let wait = wait
                .unwrap_or_default()
                .max(backoff::delay(failures, fastrand::f64()));
            let allowed = if throttled {
                self.patience.max(THROTTLE_PATIENCE)
            } else {
                self.patience
            };
            if failures > 2 && started.elapsed() > allowed || wait > allowed.max(THROTTLE_PATIENCE)
            {
                let message = format!(
                    "{} is not answering: {problem}. Run again once it is back",
                    self.name()
                );
                return Err(Failure::Fatal(FaultKind::Outage.because(message)));
            }
            tracing::warn!(
                "{}: {problem}; trying again in {:.1} s",
                self.name(),
                wait.as_secs_f64()
            );
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt<T: DeserializeOwned>(&self, request: RequestBuilder) -> Attempt<T> {
        let again = |problem| Attempt::Again {
            problem,
            throttled: false,
            wait: None,
        };
        let read = async {
            let response = request.send().await?;
            let wait = backoff::retry_after(
                |name| response.headers().get(name)?.to_str().ok(),
                chrono::Utc::now(),
            );
            Ok::<_, reqwest::Error>((response.status().as_u16(), wait, trimmed(response).await?))
        };
        let (status, wait, body) = match read.await {
            Ok((status, wait, Some(body))) => (status, wait, body),
            Ok(_) => return Attempt::Done(Err(Failure::TooHeavy(Heavy::Reply))),
            Err(error) => return again(with_causes(&error.without_url())),
        };
        let text = String::from_utf8_lossy(&body);
        let said = || {
            format!(
                "HTTP {status} {}",
                excerpt(&text, self.access.secret_key.expose_secret())
            )
        };
        let refused = |remedy: &str| {
            Failure::Fatal(FaultKind::Misconfigured.because(format!(
                "{} answered {}. {remedy}",
                self.name(),
                said()
            )))
        };
        Attempt::Done(Err(match status {
            200..300 if text.trim_start().starts_with('<') => Failure::NoSuchRoute,
            200..300 => match serde_json::from_str(&text)
                .or_else(|_| serde_json::from_str(&whole_characters(&text)))
            {
                Ok(value) => return Attempt::Done(Ok(value)),
                // The parser's message can quote a conversation.
                Err(error) => {
                    return again(format!(
                        "its reply cannot be read, at byte {}",
                        error.column()
                    ));
                }
            },
            300..=399 => refused("Set the host to the address that it redirects to"),
            401 | 403 => refused("Check the public and secret key, which must be a project's"),
            404 | 501 => Failure::NoSuchRoute,
            414 | 431 => Failure::TooHeavy(Heavy::Address),
            422 if text.contains("PayloadTooLarge") => Failure::TooHeavy(Heavy::Reply),
            // Some releases of version 3 say 524 for a query that timed out.
            422 | 524 => Failure::TooHeavy(Heavy::Query),
            408 | 429 | 500.. => {
                return Attempt::Again {
                    problem: said(),
                    throttled: status == 429,
                    wait,
                };
            }
            _ => refused("Check the host"),
        }))
    }
}

/// The body, less any field that is too large. `None` if it is too large even so.
async fn trimmed(mut response: Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Trimmer::new(Syntax::Json { field_depth: 3 });
    while let Some(chunk) = response.chunk().await? {
        body.push(&chunk);
        if body.kept() > LARGEST_REPLY {
            return Ok(None);
        }
    }
    Ok(Some(body.take(true)))
}
