//! Classifies a service's error by what should happen next. Services share no error codes, so
//! phrases in the body are matched as well as the status.

use std::time::Duration;

use af_model::fault::FaultKind;

use crate::provider::Failure;

/// A 429 that asks for a longer wait means that a daily quota is used up. Any other error's wait is
/// cut to this.
const MAX_WAIT: Duration = Duration::from_secs(10 * 60);

/// These phrases say that a quota or a balance will not be back soon.
const QUOTA_SPENT: &[&str] = &[
    "insufficient_quota",
    "per day",
    "perday",
    "per-day",
    "daily limit",
    "daily quota",
    "billing_hard_limit",
    "credit balance",
];
/// These phrases say that the prompt is too long.
const CONTEXT_OVERFLOW: &[&str] = &[
    "context length",
    "context_length",
    "context size",
    "context window",
    "prompt is too long",
    "input is too long",
    "too many tokens",
    "maximum number of tokens",
    "reduce the length",
    "request too large",
    "error_limit",
];
/// These phrases say that a content filter refused the prompt.
const FILTERED: &[&str] = &[
    "content_filter",
    "content filter",
    "content management policy",
    "content_policy",
    "moderation",
    "inappropriate content",
];
/// These phrases say that the key is wrong, which some services report under status 400.
const BAD_KEY: &[&str] = &["api key not valid", "invalid_api_key", "api_key_invalid"];

/// What to tell the user when the settings of a kind of service are wrong.
#[derive(Clone, Copy)]
pub struct Remedies {
    /// The remedy for credentials that are refused.
    pub key_refused: &'static str,
    /// The remedy for an address or a model that is not found.
    pub not_found: &'static str,
}

/// An error that a service sent.
pub struct ErrorReply {
    pub status: u16,
    /// The wait that its headers ask for.
    pub retry_after: Option<Duration>,
    /// The whole body, which may hold a secret and must not be shown.
    pub lowercase_body: String,
    /// A description that is safe to show.
    pub problem: String,
}

impl ErrorReply {
    /// Classifies the error. The first rule that matches wins.
    pub fn classify(&self, remedies: Remedies) -> Failure {
        if self.is_quota_spent() {
            let remedy = "Run again when there is more; recorded verdicts are kept";
            return self.fatal(FaultKind::QuotaSpent, "the judge's quota is spent", remedy);
        }
        let problem = self.problem.clone();
        let wait = self.retry_after.map(|wait| wait.min(MAX_WAIT));
        match self.status {
            400 | 403 | 422 if self.mentions_any(FILTERED) => Failure::Filtered,
            401 | 403 => self.key_refused(remedies),
            400 if self.mentions_any(BAD_KEY) => self.key_refused(remedies),
            300..=399 | 404 | 405 => self.not_found(remedies),
            // A request that is larger than a minute's quota of tokens will never pass.
            429 if self.mentions_any(&["request too large"]) => Failure::ContextOverflow,
            429 => Failure::Throttled { wait, problem },
            413 => Failure::ContextOverflow,
            400 | 422 | 500 if self.mentions_any(CONTEXT_OVERFLOW) => Failure::ContextOverflow,
            503 | 529 if wait.is_some() => Failure::Throttled { wait, problem },
            408 | 409 | 500.. => Failure::Failed { wait, problem },
            _ => Failure::Rejected(problem),
        }
    }

    fn is_quota_spent(&self) -> bool {
        match self.status {
            402 => true,
            400 | 403 => self.mentions_any(QUOTA_SPENT),
            429 => self.mentions_any(QUOTA_SPENT) || self.retry_after > Some(MAX_WAIT),
            _ => false,
        }
    }

    fn mentions_any(&self, phrases: &[&str]) -> bool {
        let body = &self.lowercase_body;
        phrases.iter().any(|phrase| body.contains(phrase))
    }

    fn key_refused(&self, remedies: Remedies) -> Failure {
        let cause = "the judge refused the key";
        self.fatal(FaultKind::Misconfigured, cause, remedies.key_refused)
    }

    fn not_found(&self, remedies: Remedies) -> Failure {
        let cause = "the judge was not found";
        self.fatal(FaultKind::Misconfigured, cause, remedies.not_found)
    }

    fn fatal(&self, kind: FaultKind, cause: &str, remedy: &str) -> Failure {
        Failure::Fatal(kind.because(format!("{cause}: {}. {remedy}", self.problem)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_is_classified_by_what_should_happen_next() {
        for (status, wait, body, expected) in [
            (
                429,
                None,
                "rate limit reached for requests per min",
                "Throttled",
            ),
            (
                429,
                Some(34),
                "quota exceeded: generaterequestsperdayperproject",
                "QuotaSpent",
            ),
            (429, None, r#"{"code":"insufficient_quota"}"#, "QuotaSpent"),
            (429, Some(86_400), "try later", "QuotaSpent"),
            (429, Some(1), "too many tokens per minute", "Throttled"),
            (503, Some(2), "busy", "Throttled"),
            (502, None, "<html>", "Failed"),
            (401, None, "", "Misconfigured"),
            (404, None, "notauthorizedornotfound", "Misconfigured"),
            (
                400,
                None,
                "this model's maximum context length is 8192 tokens",
                "ContextOverflow",
            ),
            (
                400,
                None,
                "request (6031 tokens) exceeds the available context size",
                "ContextOverflow",
            ),
            (400, None, r#"{"code":"content_filter"}"#, "Filtered"),
            (400, None, "something else", "Rejected"),
        ] {
            let error = ErrorReply {
                status,
                retry_after: wait.map(Duration::from_secs),
                lowercase_body: body.to_owned(),
                problem: String::new(),
            };
            let failure = error.classify(Remedies {
                key_refused: "",
                not_found: "",
            });
            assert!(
                format!("{failure:?}").contains(expected),
                "{status} {body}: {failure:?}"
            );
        }
    }
}
