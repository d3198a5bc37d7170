//! Reads an error reply. Services share no codes for these, so their words are matched.

use std::time::Duration;

use af_model::fault::FaultKind;

use crate::provider::Failure;

/// A longer wait means that a daily quota is used up.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 60);

const SPENT: &[&str] = &[
    "insufficient_quota",
    "per day",
    "perday",
    "per-day",
    "daily limit",
    "daily quota",
    "billing_hard_limit",
    "credit balance",
];
const OVERFLOW: &[&str] = &[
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
const FILTERED: &[&str] = &[
    "content_filter",
    "content filter",
    "content management policy",
    "content_policy",
    "moderation",
    "inappropriate content",
];
const BAD_KEY: &[&str] = &["api key not valid", "invalid_api_key", "api_key_invalid"];

/// `words` is the reply's body in lower case, and `problem` is what may be shown of it.
pub fn classify(
    status: u16,
    wait: Option<Duration>,
    words: &str,
    problem: String,
    [for_key, for_model]: [&str; 2],
) -> Failure {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let fatal = |kind: FaultKind, cause: &str, remedy: &str| {
        Failure::Fatal(kind.because(format!("{cause}: {problem}. {remedy}")))
    };
    let is_spent = status == 402
        || matches!(status, 400 | 403 | 429) && says(SPENT)
        || status == 429 && wait > Some(LONGEST_WAIT);
    match status {
        _ if is_spent => fatal(
            FaultKind::QuotaSpent,
            "the judge's quota is spent",
            "Run again when there is more; recorded verdicts are kept",
        ),
        400 | 403 | 422 if says(FILTERED) => Failure::Filtered,
        _ if matches!(status, 401 | 403) || status == 400 && says(BAD_KEY) => fatal(
            FaultKind::Misconfigured,
            "the judge refused the key",
            for_key,
        ),
        300..=399 | 404 | 405 => fatal(
            FaultKind::Misconfigured,
            "the judge was not found",
            for_model,
        ),
        // One request that is larger than a minute's token quota will never pass.
        429 if words.contains("request too large") => Failure::ContextOverflow,
        429 => Failure::Throttled { wait, problem },
        413 => Failure::ContextOverflow,
        400 | 422 | 500 if says(OVERFLOW) => Failure::ContextOverflow,
        503 | 529 if wait.is_some() => Failure::Throttled {
            wait: wait.min(Some(LONGEST_WAIT)),
            problem,
        },
        408 | 409 | 500.. => Failure::Failed {
            wait: wait.min(Some(LONGEST_WAIT)),
            problem,
        },
        _ => Failure::Rejected(problem),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_is_named_for_the_next_move() {
        for (status, wait, words, expected) in [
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
            let failure = classify(
                status,
                wait.map(Duration::from_secs),
                words,
                String::new(),
                ["", ""],
            );
            assert!(
                format!("{failure:?}").contains(expected),
                "{status} {words}: {failure:?}"
            );
        }
    }
}
