//! Builds the addresses of pages. `pages::routes` has the matching routes.

use af_model::conversation::Dimension;
use af_model::ids::{ItemId, RunId};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

/// Everything is escaped but what RFC 3986 calls unreserved, so that any text can be a segment of a
/// path or the value of a parameter.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Returns the address of an agent's trends.
pub fn agent(agent_id: &str) -> String {
    format!("/ui/agents/{}", escape(agent_id))
}

/// Returns the address of the trends for one value of a dimension, relative to the agent's page.
pub fn trends_of_value(days: u64, dimension: &Dimension, value: &str) -> String {
    format!("?days={days}&by={dimension}&value={}", escape(value))
}

/// Returns the address of the list of an agent's runs.
pub fn runs_of(agent_id: &str) -> String {
    format!("/ui/runs?agent_id={}", escape(agent_id))
}

/// Returns the address of a run's page.
pub fn run(run_id: &RunId) -> String {
    format!("/ui/runs/{}", escape(run_id.as_str()))
}

/// Returns the address of a run's results.
pub fn results(run_id: &RunId) -> String {
    format!("{}/results", run(run_id))
}

/// Returns the address of the session that holds an item.
pub fn session(item_id: &ItemId) -> String {
    let item = item_id.to_string();
    format!("{}/sessions/{}", run(item_id.run()), escape(&item))
}

/// Returns the address of an item's turn within its session's page.
pub fn turn(item_id: &ItemId) -> String {
    format!("{}#{item_id}", session(item_id))
}

/// Returns the address of a trace's page in Langfuse, given the address up to the trace's id.
pub fn trace(prefix: &str, trace_id: &str) -> String {
    format!("{prefix}{}", escape(trace_id))
}

fn escape(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, ESCAPED)
}
