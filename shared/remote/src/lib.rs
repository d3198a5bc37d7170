//! What the clients of other services share: how long to wait before a retry, and how to quote a
//! service's error without leaking a secret.

#![warn(missing_docs)]

pub mod backoff;

use af_model::text::{clip, one_line};

/// This is enough for a service's own explanation, and too little for a page of HTML.
const MAX_EXCERPT_BYTES: usize = 400;

/// Shortens what another service said to one line, with `secret` hidden, for an error message.
pub fn excerpt(text: &str, secret: &str) -> String {
    let text = if secret.is_empty() {
        text.to_owned()
    } else {
        text.replace(secret, "***")
    };
    one_line(clip(text.trim(), MAX_EXCERPT_BYTES))
}

/// Writes an error followed by its causes. HTTP clients put the useful part in the last one.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let messages: Vec<_> = chain.map(ToString::to_string).collect();
    messages.join(": ")
}
