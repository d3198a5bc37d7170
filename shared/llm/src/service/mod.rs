//! What is the same for every service that is reached over the network: classifying its errors, and
//! learning what its model accepts. A [`Service`] does the rest.

mod capabilities;
mod errors;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use af_config::JudgeSettings;
use af_model::judging::{Usage, estimate_tokens};
use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};

pub use self::capabilities::{Capabilities, ReplyFormat};
use self::errors::ErrorReply;
pub use self::errors::{Cause, Remedies};
use crate::http::HttpResponse;
use crate::provider::{Failure, Provider, Reply, Request, StopReason};

/// A shorter header is no key, and hiding a value such as `1` would garble every message.
const MIN_SECRET_HEADER_BYTES: usize = 8;

/// One kind of service, with its wire format.
#[async_trait]
pub trait Service: Send + Sync {
    /// Returns what the wire format can express, and what its errors mean.
    fn dialect(&self) -> Dialect;

    /// Sends one request, which must use only what `capabilities` allows.
    async fn send(
        &self,
        request: &Request<'_>,
        capabilities: &Capabilities,
    ) -> Result<Reply, SendError>;
}

/// What a wire format can express, and what its errors mean.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// The names to try for the limit on a reply's tokens, in order.
    pub max_tokens_names: &'static [&'static str],
    /// The sampling parameters that it has no field for, under OpenAI's names.
    pub lacks_parameters: &'static [&'static str],
    /// Whether it can ask for JSON without giving a schema.
    pub has_json_mode: bool,
    /// Whether it has a key for the prompt cache.
    pub has_cache_key: bool,
    /// Whether it has marks for the prompt cache.
    pub has_cache_marks: bool,
    /// Its error codes in lower case, each with its meaning. The first that an error has wins.
    pub error_codes: &'static [(&'static str, Cause)],
    pub remedies: Remedies,
}

/// Why a request got no reply.
pub enum SendError {
    /// The service answered with an error.
    Answered(Box<HttpResponse>),
    /// The request was not sent, or its answer did not arrive.
    Unanswered(Failure),
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        Self::Unanswered(failure)
    }
}

/// A provider that fits its requests to what the model of the service `S` accepts.
///
/// A rejected request is sent again without the part that the error names. The change is kept only
/// if that request is answered, so an error about one conversation cannot change all the others.
pub struct Adaptive<S> {
    service: S,
    dialect: Dialect,
    capabilities: Mutex<Arc<Capabilities>>,
    /// Whether the model has written any answer yet.
    has_answered: AtomicBool,
    /// What to hide if the service echoes it in an error.
    secrets: Vec<SecretString>,
}

impl<S: Service> Adaptive<S> {
    pub fn new(service: S, judge: &JudgeSettings) -> Self {
        let dialect = service.dialect();
        for name in judge.sampling.parameters().keys() {
            if dialect.lacks_parameters.contains(&name.as_str()) {
                let provider = judge.provider;
                tracing::warn!("`{name}` is not sent to the judge, because {provider} lacks it");
            }
        }
        Self {
            service,
            dialect,
            capabilities: Mutex::new(Arc::new(Capabilities::optimistic(
                &judge.sampling,
                &dialect,
            ))),
            has_answered: AtomicBool::new(false),
            secrets: secrets_of(judge),
        }
    }

    fn capabilities(&self) -> MutexGuard<'_, Arc<Capabilities>> {
        self.capabilities
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns what to try after a request that was built for `used` has failed, if anything.
    fn next_to_try(
        &self,
        used: &Capabilities,
        request: &Request,
        error: &ErrorReply,
        failure: &Failure,
    ) -> Option<Capabilities> {
        if !matches!(failure, Failure::Rejected(_) | Failure::Refused { .. }) {
            return None;
        }
        if let Some(reduced) = used.after_rejection(error.text(), request.max_tokens) {
            return Some(reduced);
        }
        // Nobody asked for the cache's hints, so they must not stop a strict service from working,
        // even if it does not say what it rejects.
        let may_reject_everything = !self.has_answered.load(Ordering::Relaxed);
        if may_reject_everything && matches!(failure, Failure::Rejected(_)) {
            return used.without_cache_hints();
        }
        None
    }

    /// Learns from a reply to a request that was first built for `known`, and then for `used`.
    fn learn(&self, known: &Arc<Capabilities>, used: &Capabilities, reply: &Reply) {
        let mut learnt = used.clone();
        if !reply.text.trim().is_empty() {
            self.has_answered.store(true, Ordering::Relaxed);
        } else if reply.stop_reason == StopReason::Finished
            && !self.has_answered.load(Ordering::Relaxed)
        {
            // A server that enforces a format from the first token keeps a reasoning model from
            // ever closing its reasoning, so that it has no answer.
            learnt.reply_format = ReplyFormat::PromptOnly;
        }
        if learnt == **known {
            return;
        }
        let mut current = self.capabilities();
        // Concurrent calls learn the same, and only the first may act on it.
        if !Arc::ptr_eq(&current, known) {
            return;
        }
        for change in learnt.changes_from(known) {
            tracing::warn!("the judge's model does not take every part of a request, so {change}");
        }
        *current = Arc::new(learnt);
    }
}

#[async_trait]
impl<S: Service> Provider for Adaptive<S> {
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        let known = Arc::clone(&self.capabilities());
        let mut used = Arc::clone(&known);
        let reply = loop {
            let error = match self.service.send(request, &used).await {
                Ok(reply) => break with_estimated_usage(reply, request),
                Err(SendError::Unanswered(failure)) => return Err(failure),
                Err(SendError::Answered(response)) => {
                    ErrorReply::read(&response, request, &self.secrets)
                }
            };
            if error.reports_a_cut_reply() {
                break cut_reply(request);
            }
            let failure = error.classify(&self.dialect);
            match self.next_to_try(&used, request, &error, &failure) {
                Some(reduced) => used = Arc::new(reduced),
                None => return Err(failure),
            }
        };
        self.learn(&known, &used, &reply);
        Ok(reply)
    }
}

fn secrets_of(judge: &JudgeSettings) -> Vec<SecretString> {
    let mut secrets = judge.endpoint.secrets();
    for header in &judge.headers {
        // A value such as `Bearer KEY` can be echoed without its first word.
        for word in header.value.expose_secret().split(' ') {
            if word.len() >= MIN_SECRET_HEADER_BYTES {
                secrets.push(word.into());
            }
        }
    }
    secrets
}

/// Estimates the tokens of a reply that counts none, so that a budget holds with any service.
fn with_estimated_usage(mut reply: Reply, request: &Request) -> Reply {
    if reply.usage.tokens() == 0 {
        reply.usage.prompt_tokens = request.estimated_tokens();
        reply.usage.completion_tokens = estimate_tokens([&reply.text, ""]);
    }
    reply
}

/// Stands for the reply of a model that spent all its tokens, which its service reported as an
/// error without counting them.
fn cut_reply(request: &Request) -> Reply {
    Reply {
        text: String::new(),
        model: None,
        stop_reason: StopReason::MaxTokens,
        usage: Usage {
            calls: 1,
            prompt_tokens: request.estimated_tokens(),
            completion_tokens: request.max_tokens as u64,
            ..Usage::default()
        },
    }
}
