//! What a model accepts, learnt from its refusals, since its name does not tell.

use serde_json::{Map, Value};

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
const UNKNOWN: &[&str] = &[
    "support",
    "unknown",
    "unrecognized",
    "not permitted",
    "not allowed",
    "instead",
    "deprecated",
];
/// OCI's last phrase is all that it says of anything in a request that it does not know.
const FORMAT: &[&str] = &[
    "responseformat",
    "response format",
    "schema",
    "jsonobject",
    "json mode",
    "structured output",
    "format of request",
];
const LOWEST_LIMIT: usize = 512;

/// Parameters are named as OpenAI names them.
#[derive(Clone, Debug, PartialEq)]
pub struct Accepted {
    pub format: Format,
    /// The names for the token cap that have not been refused; the first is used.
    pub cap_names: &'static [&'static str],
    pub highest_cap: usize,
    pub system_role: bool,
    pub tuning: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Schema,
    JsonMode,
    PromptOnly,
}

impl Accepted {
    pub fn hoping_for(tuning: Map<String, Value>, cap_names: &'static [&'static str]) -> Self {
        Self {
            format: Format::Schema,
            cap_names,
            highest_cap: usize::MAX,
            system_role: true,
            tuning,
        }
    }

    /// The tuning and the token cap.
    pub fn parameters(&self, cap: usize) -> Map<String, Value> {
        let cap = self
            .cap_names
            .first()
            .map(|name| (name.to_string(), cap.min(self.highest_cap).into()));
        self.tuning.clone().into_iter().chain(cap).collect()
    }

    /// Less than this, if `words`, in lower case, refuse something that was sent.
    pub fn after_refusal(&self, words: &str, cap: usize) -> Option<Self> {
        // Without underscores, `max_tokens` and `maxTokens` are one word.
        let words = words.replace('_', "");
        let says = |phrases: &[&str]| {
            phrases
                .iter()
                .any(|phrase| words.contains(&phrase.replace('_', "")))
        };
        let numbers = words
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|digits| digits.parse().ok());
        // The limit is the largest number below the cap; an HTTP status is too small to be one.
        let limit = numbers
            .filter(|number| (LOWEST_LIMIT..cap.min(self.highest_cap)).contains(number))
            .max();
        let mut less = self.clone();
        if let Some(limit) = limit.filter(|_| says(self.cap_names) && says(TOO_HIGH)) {
            less.highest_cap = limit;
        } else if let [refused, others @ ..] = self.cap_names
            && !others.is_empty()
            && says(&[refused])
            && says(UNKNOWN)
            && !says(TOO_HIGH)
        {
            less.cap_names = others;
        } else if let Some(key) = self.tuning.keys().find(|key| says(&[key])) {
            less.tuning.shift_remove(key);
        } else if says(FORMAT) {
            less.format = if self.format == Format::Schema {
                Format::JsonMode
            } else {
                Format::PromptOnly
            };
        } else if says(UNKNOWN) && says(&["system", "developer instruction"]) {
            less.system_role = false;
        }
        Some(less).filter(|less| less != self)
    }
}
