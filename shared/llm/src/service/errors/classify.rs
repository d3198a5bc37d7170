//! Decides what an error means: by the service's own code if it has one, then by the status.
//!
//! Gateways relay the errors of other services under any status, so a few phrases refine that. They
//! are only a first guess, which the layers above check by trying.

use std::time::Duration;

use af_model::fault::{Fault, FaultKind};

use super::ErrorReply;
use crate::provider::Failure;
use crate::service::Dialect;

/// A 429 that asks for a longer wait means that a daily quota is used up. Any other error's wait is
/// cut to this.
const MAX_WAIT: Duration = Duration::from_secs(10 * 60);

/// These phrases say to slow down. In all the phrases, a space also stands for `_` and `-`.
const THROTTLED: &[&str] = &[
    "throttl",
    "rate limit",
    "ratelimit",
    "too many requests",
    "please wait",
    "per min",
    "per second",
    "slow down",
    "overloaded",
    "resource exhausted",
];
/// These phrases say that the same request will pass soon.
const RETRY_SOON: &[&str] = &[
    "retry in ",
    "retry after",
    "try again in ",
    "try again later",
];
/// These phrases say that a quota or a balance will not be back soon.
const QUOTA_SPENT: &[&str] = &[
    "insufficient quota",
    "per day",
    "perday",
    "daily limit",
    "daily quota",
    "credit balance",
    "api usage limits",
    "spend limit",
    "budget has been exceeded",
];
/// These phrases say that the prompt is too long.
const CONTEXT_OVERFLOW: &[&str] = &[
    "context length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
    "input is too long",
    "too many input tokens",
    "`inputs` tokens",
    "maximum number of tokens",
    "reduce the length",
    "request too large",
];
/// These phrases say that a content filter refused the prompt.
const FILTERED: &[&str] = &[
    "content filter",
    "content management policy",
    "content policy",
    "moderation",
    "inappropriate content",
    "request blocked",
    "guardrail",
];
/// These phrases say that the key is wrong, which some services report under status 400.
const BAD_KEY: &[&str] = &["api key not valid", "invalid api key", "api key invalid"];
/// These phrases say that the model is unknown, which some services report under status 400.
const BAD_MODEL: &[&str] = &["model identifier is invalid", "inference profile"];
/// OpenAI's reasoning models can say this, under status 400, of a reply that reached its limit.
const CUT_REPLY: &[&str] = &["could not finish the message"];

/// What an error means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Throttled,
    QuotaSpent,
    ContextOverflow,
    Filtered,
    KeyRefused,
    NotFound,
    /// The service has failed, or the request has made it fail.
    ServerError,
    /// The request was rejected for some other reason.
    BadRequest,
}

/// What to tell the user when the settings of a kind of service are wrong.
#[derive(Clone, Copy)]
pub struct Remedies {
    /// The remedy for credentials that are refused.
    pub key_refused: &'static str,
    /// The remedy for an address or a model that is not found.
    pub not_found: &'static str,
}

impl ErrorReply {
    /// Returns whether the error only says that the reply reached the limit on its tokens.
    pub fn reports_a_cut_reply(&self) -> bool {
        self.status == Some(400) && self.mentions(CUT_REPLY)
    }

    /// Classifies the error of a service that speaks `dialect`.
    pub fn classify(&self, dialect: &Dialect) -> Failure {
        if self.status == Some(407) {
            let remedy = af_network::PROXY_LOGIN_REMEDY;
            let cause = "the proxy refused the call to the judge";
            return Failure::Fatal(self.fault(FaultKind::Misconfigured, cause, remedy));
        }
        let problem = self.problem.clone();
        let wait = self.retry_after.map(|wait| wait.min(MAX_WAIT));
        match self.cause(dialect) {
            Cause::Throttled => Failure::Throttled { wait, problem },
            Cause::QuotaSpent => self.quota_spent(),
            Cause::ContextOverflow => Failure::ContextOverflow { wait, problem },
            Cause::Filtered => Failure::Filtered(problem),
            Cause::KeyRefused => {
                self.refused("the judge refused the key", dialect.remedies.key_refused)
            }
            Cause::NotFound => self.refused("the judge was not found", dialect.remedies.not_found),
            Cause::ServerError if self.is_inside_success && !self.mentions(CONTEXT_OVERFLOW) => {
                Failure::Unavailable { wait, problem }
            }
            Cause::ServerError => Failure::Failed { wait, problem },
            Cause::BadRequest => Failure::Rejected(problem),
        }
    }

    fn cause(&self, dialect: &Dialect) -> Cause {
        let has_code = |code: &str| self.codes.iter().any(|own| own == code);
        let by_code = dialect.error_codes.iter().find(|(code, _)| has_code(code));
        let cause = match by_code {
            Some((_, cause)) => *cause,
            None => self.cause_by_status(),
        };
        match cause {
            Cause::Throttled => self.cause_of_throttle(),
            Cause::QuotaSpent | Cause::Filtered if self.asks_for_a_short_wait() => Cause::Throttled,
            _ => cause,
        }
    }

    /// Returns whether the headers say that the same request will pass soon, whatever the words say.
    fn asks_for_a_short_wait(&self) -> bool {
        self.retry_after.is_some_and(|wait| wait <= MAX_WAIT)
    }

    /// The first rule that matches wins.
    fn cause_by_status(&self) -> Cause {
        let asks_to_wait = self.retry_after.is_some();
        match self.status.unwrap_or(500) {
            429 | 503 | 529 => Cause::Throttled,
            400 | 402 | 403 | 413 if asks_to_wait => Cause::Throttled,
            402 => Cause::QuotaSpent,
            401 => Cause::KeyRefused,
            300..=399 | 404 | 405 => Cause::NotFound,
            400 | 403 | 422 | 451 if self.mentions(FILTERED) => Cause::Filtered,
            400 | 403 | 422 if self.mentions(QUOTA_SPENT) => Cause::QuotaSpent,
            // Some servers end every server error with the advice to try again soon.
            500.. if self.mentions(THROTTLED) => Cause::Throttled,
            ..500 if self.mentions(THROTTLED) || self.mentions(RETRY_SOON) => Cause::Throttled,
            413 => Cause::ContextOverflow,
            403 => Cause::KeyRefused,
            400 if self.mentions(BAD_KEY) => Cause::KeyRefused,
            400 if self.mentions(BAD_MODEL) => Cause::NotFound,
            // A server error is never taken at its word for this, because a cut loses evidence.
            400 | 422 if self.mentions(CONTEXT_OVERFLOW) => Cause::ContextOverflow,
            408 | 409 | 424 | 425 | 498.. => Cause::ServerError,
            _ => Cause::BadRequest,
        }
    }

    /// Tells a throttle that will pass from those that will not.
    fn cause_of_throttle(&self) -> Cause {
        let is_long = self.status == Some(429) && self.retry_after > Some(MAX_WAIT);
        let says_spent = self.mentions(QUOTA_SPENT) && !self.asks_for_a_short_wait();
        if is_long || says_spent {
            Cause::QuotaSpent
        } else if self.mentions(&["request too large"]) {
            // A request that is larger than a minute's quota of tokens will never pass.
            Cause::ContextOverflow
        } else {
            Cause::Throttled
        }
    }

    fn quota_spent(&self) -> Failure {
        let remedy = "Run again when there is more; recorded verdicts are kept";
        let fault = self.fault(FaultKind::QuotaSpent, "the judge's quota is spent", remedy);
        let problem = self.problem.clone();
        match self.status {
            // A firewall can quote one conversation's words under these, so a probe must decide.
            Some(400 | 403 | 422) => Failure::Refused { problem, fault },
            // A probe would prove nothing here, because it can fit in what is left of a quota.
            _ => Failure::QuotaSpent { problem, fault },
        }
    }

    fn refused(&self, cause: &str, remedy: &str) -> Failure {
        Failure::Refused {
            problem: self.problem.clone(),
            fault: self.fault(FaultKind::Misconfigured, cause, remedy),
        }
    }

    fn fault(&self, kind: FaultKind, cause: &str, remedy: &str) -> Fault {
        kind.because(format!("{cause}: {}. {remedy}", self.problem))
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        let text = self.text.replace(['_', '-'], " ");
        phrases.iter().any(|phrase| text.contains(phrase))
    }
}
