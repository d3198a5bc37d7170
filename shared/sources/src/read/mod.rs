//! Makes index entries and records out of traces, and turns out of records. Nothing here does I/O.
//!
//! There is one adapter for each way of logging: [`generic`] and [`framework`] are the two trace
//! profiles, and [`stored`] reads the Agent Framework's tables. Each finds a turn's intent and
//! channel in its own way, and [`dimensions`] finds the rest.

mod dimensions;
pub mod framework;
pub mod generic;
mod index;
pub mod lookup;
pub mod paths;
pub mod stored;
pub mod turns;

use af_model::conversation::{TraceProfile, TraceRef, Turn};
pub use index::Indexer;

use self::framework::ObservationFacts;
use self::turns::TraceRecord;
use crate::Rules;
use crate::trace::{Observation, Payload, WholeTrace};

/// The keys under which applications log a prompt's size in an observation's metadata.
const PROMPT_TOKEN_KEYS: [&str; 4] = [
    "prompt_tokens",
    "promptTokens",
    "input_tokens",
    "inputTokens",
];

/// Returns the records of a trace that is in hand whole, by the profile that it was indexed with.
pub fn records(indexed: &TraceRef, whole: WholeTrace, rules: &Rules) -> Vec<TraceRecord> {
    if indexed.profile != TraceProfile::AgentFramework {
        return generic::records(indexed, &whole, rules);
    }
    let reduce = |observation| ObservationFacts::of(observation, rules);
    let mut facts: Vec<_> = whole.observations.into_iter().map(reduce).collect();
    for one in &mut facts {
        one.set_deployment(&whole.trace.deployment);
    }
    framework::records(indexed, &facts, rules)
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
pub fn message_and_answer_chars(turn: &Turn) -> u64 {
    char_count(&turn.user) + turn.answer.text().map_or(0, char_count)
}

pub fn char_count(text: &str) -> u64 {
    text.chars().count() as u64
}
