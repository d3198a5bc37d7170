//! Makes index entries and turns out of traces. Nothing here does I/O.
//!
//! There is one reader for each way of logging: [`generic`] and [`framework`] are the two trace
//! profiles, and [`stored`] reads the Agent Framework's tables. Each has a function `dimensions`,
//! which is where a turn gets its intent, its channel and any other dimension.

pub mod framework;
pub mod generic;
mod lookup;
pub mod messages;
mod paths;
pub mod stored;

use af_model::collection::{Exclusion, IndexEntry, Located, Origin};
use af_model::conversation::Turn;
use af_model::run::{AUDIT_ENVIRONMENT, AUDIT_NAME_PREFIX};

use crate::Rules;
use crate::trace::{Observation, Payload, Trace};

/// Langfuse's own features, such as its evaluators, write traces into environments named like this.
const INTERNAL_ENVIRONMENT_PREFIX: &str = "langfuse-";
/// The keys under which applications log a prompt's size in an observation's metadata.
const PROMPT_TOKEN_KEYS: [&str; 4] = [
    "prompt_tokens",
    "promptTokens",
    "input_tokens",
    "inputTokens",
];

/// Returns what any trace tells the index without its input or metadata, under either profile.
pub fn outline_entry(trace: &Trace, rules: &Rules) -> IndexEntry {
    IndexEntry {
        at: Some(trace.at),
        session: located(Origin::Native, trace.session_id.as_deref()),
        agent: located(Origin::LastResort, trace.name.as_deref()),
        excluded: exclusion(trace, rules),
        ..IndexEntry::default()
    }
}

/// Returns why the trace's name or environment shows that it is not a turn, if one does.
fn exclusion(trace: &Trace, rules: &Rules) -> Option<Exclusion> {
    let name = trace.name.as_deref().unwrap_or_default();
    let environment = trace.environment.as_deref().unwrap_or_default();
    let last_of_path = name.rsplit('/').next().unwrap_or(name);
    let is_named = |check: &String| check.eq_ignore_ascii_case(last_of_path);

    if name.starts_with(AUDIT_NAME_PREFIX) || environment == AUDIT_ENVIRONMENT {
        Some(Exclusion::Audit)
    } else if environment.starts_with(INTERNAL_ENVIRONMENT_PREFIX) {
        Some(Exclusion::InternalEnvironment)
    } else if rules.profiles.generic.health_checks.iter().any(is_named) {
        Some(Exclusion::HealthCheck)
    } else {
        None
    }
}

fn located(origin: Origin, value: Option<impl Into<Box<str>>>) -> Option<Located> {
    value.map(|value| Located::new(origin, value))
}

/// Returns the number of characters in a text, or in anything else written as compact JSON.
fn input_chars(input: &Payload) -> u64 {
    let json = input.json();
    if json.is_null() {
        return 0;
    }
    char_count(&paths::as_plain_text(json))
}

/// Returns the prompt tokens that an observation reports, if any.
fn prompt_tokens(observation: &Observation) -> Option<u64> {
    let metadata = observation.metadata.json();
    PROMPT_TOKEN_KEYS
        .into_iter()
        .filter_map(|key| paths::as_count(&metadata[key]))
        .chain([observation.input_tokens])
        .find(|tokens| *tokens > 0)
}

/// Returns the number of characters in the message and the answer. It stands in for the size of a
/// prompt that was not logged.
fn message_and_answer_chars(turn: &Turn) -> u64 {
    char_count(&turn.user) + turn.answer.text().map_or(0, char_count)
}

fn char_count(text: &str) -> u64 {
    text.chars().count() as u64
}
