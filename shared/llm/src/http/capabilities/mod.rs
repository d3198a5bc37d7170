//! What a model accepts in a request.
//!
//! A model's name does not tell, so it is learnt: the first request uses everything, and each
//! rejection that names a part of it removes or replaces that part for the rest of the process.

use af_config::Sampling;
use serde_json::{Map, Value};

/// These phrases say that a number is too high.
const TOO_HIGH: &[&str] = &[
    "too large",
    "at most",
    "less than",
    "<=",
    "exceed",
    "maximum",
    "range",
    "between",
];
/// These phrases say that something is not supported.
const UNSUPPORTED: &[&str] = &[
    "support",
    "unknown",
    "unrecognized",
    "not permitted",
    "not allowed",
    "instead",
    "deprecated",
];
/// These phrases name the reply's format. The last is all that OCI says about any part of a request
/// that it does not know.
const REPLY_FORMAT: &[&str] = &[
    "responseformat",
    "response format",
    "schema",
    "jsonobject",
    "json mode",
    "structured output",
    "format of request",
];
/// These phrases name the system role.
const SYSTEM_ROLE: &[&str] = &["system", "developer instruction"];
/// A smaller number in an error is more likely an HTTP status than a limit on tokens.
const MIN_TOKEN_LIMIT: usize = 512;

/// What a model has not rejected so far. Parameters have the names that OpenAI gives them.
#[derive(Clone, Debug, PartialEq)]
pub struct Capabilities {
    pub reply_format: ReplyFormat,
    pub has_system_role: bool,
    /// The names for the limit on a reply's tokens that are left to try. The first is sent.
    max_tokens_names: &'static [&'static str],
    /// The highest value of that limit that the model takes.
    max_tokens: usize,
    sampling: Map<String, Value>,
}

/// The ways to ask for a reply in JSON, from the strictest down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyFormat {
    /// The service enforces the reply's JSON Schema.
    Schema,
    /// The service enforces only that the reply is JSON.
    JsonMode,
    /// Only the prompt asks for JSON.
    PromptOnly,
}

impl ReplyFormat {
    fn fallback(self) -> Self {
        match self {
            Self::Schema => Self::JsonMode,
            Self::JsonMode | Self::PromptOnly => Self::PromptOnly,
        }
    }
}

impl Capabilities {
    /// Assumes that the model accepts everything.
    pub fn optimistic(sampling: &Sampling, max_tokens_names: &'static [&'static str]) -> Self {
        Self {
            reply_format: ReplyFormat::Schema,
            has_system_role: true,
            max_tokens_names,
            max_tokens: usize::MAX,
            sampling: sampling.parameters(),
        }
    }

    /// Returns the parameters to send: the sampling ones, and a limit of at most `max_tokens`.
    pub fn parameters(&self, max_tokens: usize) -> Map<String, Value> {
        let mut parameters = self.sampling.clone();
        if let Some(name) = self.max_tokens_names.first() {
            parameters.insert(name.to_string(), max_tokens.min(self.max_tokens).into());
        }
        parameters
    }

    /// Returns these capabilities without the one that an error names, or `None` if there is
    /// nothing to remove. The error rejected a request for `max_tokens`.
    ///
    /// Every result is strictly less than before, so a request is adjusted only finitely often.
    pub fn after_rejection(&self, lowercase_error: &str, max_tokens: usize) -> Option<Self> {
        let error = ErrorText::new(lowercase_error);
        let mut reduced = self.clone();
        if let Some(limit) = self.named_token_limit(&error, max_tokens) {
            reduced.max_tokens = limit;
        } else if self.needs_other_max_tokens_name(&error) {
            reduced.max_tokens_names = &self.max_tokens_names[1..];
        } else if let Some(name) = self.sampling.keys().find(|name| error.mentions(name)) {
            reduced.sampling.shift_remove(name);
        } else if error.mentions_any(REPLY_FORMAT) {
            reduced.reply_format = self.reply_format.fallback();
        } else if error.mentions_any(UNSUPPORTED) && error.mentions_any(SYSTEM_ROLE) {
            reduced.has_system_role = false;
        }
        if reduced == *self {
            return None;
        }
        Some(reduced)
    }

    /// Returns the model's own limit, if the error says that ours was too high. That limit is taken
    /// to be the largest number in the error that is below the one sent.
    fn named_token_limit(&self, error: &ErrorText, max_tokens: usize) -> Option<usize> {
        if !(error.mentions_any(self.max_tokens_names) && error.mentions_any(TOO_HIGH)) {
            return None;
        }
        let plausible = MIN_TOKEN_LIMIT..max_tokens.min(self.max_tokens);
        let numbers = error.numbers();
        numbers.filter(|number| plausible.contains(number)).max()
    }

    /// Returns whether the error rejects the limit's name, and there is another name to try.
    fn needs_other_max_tokens_name(&self, error: &ErrorText) -> bool {
        let [sent, _next, ..] = self.max_tokens_names else {
            return false;
        };
        error.mentions(sent) && error.mentions_any(UNSUPPORTED) && !error.mentions_any(TOO_HIGH)
    }
}

/// An error in lower case and without underscores, so that `max_tokens` matches `maxTokens`.
struct ErrorText(String);

impl ErrorText {
    fn new(lowercase: &str) -> Self {
        Self(lowercase.replace('_', ""))
    }

    fn mentions(&self, phrase: &str) -> bool {
        self.0.contains(&phrase.replace('_', ""))
    }

    fn mentions_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.mentions(phrase))
    }

    fn numbers(&self) -> impl Iterator<Item = usize> {
        self.0
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|digits| digits.parse().ok())
    }
}

#[cfg(test)]
mod tests;
