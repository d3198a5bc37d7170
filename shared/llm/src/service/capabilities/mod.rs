//! What a model accepts in a request.
//!
//! A model's name does not tell, so it is learnt: the first request uses everything, and each
//! rejection that names a part of it removes or replaces that part.

use af_config::Sampling;
use serde_json::{Map, Value};

use super::Dialect;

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
    "outputconfig",
    "output format",
    "textformat",
    "format of request",
];
/// These phrases name the system role.
const SYSTEM_ROLE: &[&str] = &["system", "developer instruction"];
/// These phrases name the marks for the prompt cache.
const CACHE_MARKS: &[&str] = &[
    "cachecontrol",
    "cachepoint",
    "cachebreakpoint",
    "cacheoptions",
    "caching",
];
/// These phrases say that an error is about the prompt's size, whatever limit it names.
const PROMPT_SIZE: &[&str] = &["prompt", "context", "input token", "input length"];
/// A smaller number in an error is more likely an HTTP status than a limit on tokens.
const MIN_TOKEN_LIMIT: usize = 512;

/// What a model has not rejected so far. Parameters have the names that OpenAI gives them.
#[derive(Clone, Debug, PartialEq)]
pub struct Capabilities {
    pub reply_format: ReplyFormat,
    pub has_system_role: bool,
    pub takes_cache_key: bool,
    pub takes_cache_marks: bool,
    has_json_mode: bool,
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

impl Capabilities {
    /// Assumes that the model accepts everything that the wire format can express.
    pub fn optimistic(sampling: &Sampling, dialect: &Dialect) -> Self {
        let mut sampling = sampling.parameters();
        sampling.retain(|name, _| !dialect.lacks_parameters.contains(&name.as_str()));
        Self {
            reply_format: ReplyFormat::Schema,
            has_system_role: true,
            takes_cache_key: dialect.has_cache_key,
            takes_cache_marks: dialect.has_cache_marks,
            has_json_mode: dialect.has_json_mode,
            max_tokens_names: dialect.max_tokens_names,
            max_tokens: usize::MAX,
            sampling,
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
        } else if let Some(name) = self.named_parameter(&error) {
            reduced.sampling.shift_remove(name);
        } else if self.takes_cache_key && error.mentions("prompt_cache_key") {
            reduced.takes_cache_key = false;
        } else if self.takes_cache_marks && error.mentions_any(CACHE_MARKS) {
            reduced.takes_cache_marks = false;
        } else if error.mentions_any(REPLY_FORMAT) {
            reduced.reply_format = self.looser_format();
        } else if error.mentions_any(UNSUPPORTED) && error.mentions_any(SYSTEM_ROLE) {
            reduced.has_system_role = false;
        }
        if reduced == *self {
            return None;
        }
        Some(reduced)
    }

    /// Returns these capabilities without any hint for the cache, or `None` if they have none.
    pub fn without_cache_hints(&self) -> Option<Self> {
        if !self.takes_cache_key && !self.takes_cache_marks {
            return None;
        }
        Some(Self {
            takes_cache_key: false,
            takes_cache_marks: false,
            ..self.clone()
        })
    }

    /// Describes each way in which a request differs from one that is built for `earlier`.
    pub fn changes_from(&self, earlier: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        for name in earlier.sampling.keys() {
            if !self.sampling.contains_key(name) {
                changes.push(format!("`{name}` is not sent"));
            }
        }
        if let [name, ..] = self.max_tokens_names
            && self.max_tokens_names != earlier.max_tokens_names
        {
            changes.push(format!("the limit on a reply is sent as `{name}`"));
        }
        if self.max_tokens != earlier.max_tokens {
            changes.push(format!("a reply is limited to {} tokens", self.max_tokens));
        }
        if self.reply_format != earlier.reply_format {
            let how = match self.reply_format {
                ReplyFormat::Schema | ReplyFormat::JsonMode => "JSON mode",
                ReplyFormat::PromptOnly => "only the prompt",
            };
            changes.push(format!("the schema is not sent, and {how} asks for JSON"));
        }
        if self.has_system_role != earlier.has_system_role {
            changes.push("the instructions are sent in the user's message".to_owned());
        }
        if self.takes_cache_key != earlier.takes_cache_key {
            changes.push("`prompt_cache_key` is not sent".to_owned());
        }
        if self.takes_cache_marks != earlier.takes_cache_marks {
            changes.push("no prefix is marked for its cache".to_owned());
        }
        changes
    }

    fn looser_format(&self) -> ReplyFormat {
        match self.reply_format {
            ReplyFormat::Schema if self.has_json_mode => ReplyFormat::JsonMode,
            _ => ReplyFormat::PromptOnly,
        }
    }

    /// Returns the sampling parameter that the error names. Of two that cannot be sent together,
    /// it returns the later, so that the temperature stays.
    fn named_parameter(&self, error: &ErrorText) -> Option<&String> {
        // Anthropic and Bedrock keep the effort beside the schema, under a shorter name.
        let is_about_effort = error.mentions("effort")
            || (error.mentions("output_config") && self.reply_format == ReplyFormat::PromptOnly);
        let mut names = self.sampling.keys();
        names.rfind(|name| error.mentions(name) || (*name == "reasoning_effort" && is_about_effort))
    }

    /// Returns the model's own limit, if the error says that ours was too high. That limit is taken
    /// to be the largest number in the error that is below the one sent.
    fn named_token_limit(&self, error: &ErrorText, max_tokens: usize) -> Option<usize> {
        let names_the_limit =
            error.mentions_any(self.max_tokens_names) || error.mentions("maximum tokens");
        if !names_the_limit || !error.mentions_any(TOO_HIGH) || error.mentions_any(PROMPT_SIZE) {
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
