//! Finds what the agent looked up, in a trace of the generic profile.

use af_model::conversation::{Evidence, EvidenceKind};

use super::{conversational, true_kind};
use crate::read::messages;
use crate::trace::{Observation, ObservationKind, WholeTrace};

/// The judge is told that a tool was called, even where its result is unknown.
const NOT_RECORDED: &str = "[result not recorded]";

/// Returns the output of the trace's tools and retrievers. If no observation has a tool's result,
/// the results are taken from this turn's messages.
pub fn of(whole: &WholeTrace) -> Vec<Evidence> {
    let observations = whole.observations.iter();
    let mut evidence: Vec<_> = observations.filter_map(from_observation).collect();
    if evidence.iter().any(is_recorded_tool_output) {
        return evidence;
    }
    if let Some(results) = results_in_messages(whole) {
        evidence.retain(|evidence| evidence.kind != EvidenceKind::ToolResult);
        evidence.extend(results);
    }
    evidence
}

fn is_recorded_tool_output(evidence: &Evidence) -> bool {
    evidence.kind != EvidenceKind::Retrieved && evidence.text != NOT_RECORDED
}

fn from_observation(observation: &Observation) -> Option<Evidence> {
    let has_no_output = observation.output.is_empty();
    let kind = match true_kind(observation) {
        kind if kind.is_lookup() && observation.failed => EvidenceKind::FailedTool,
        // Such a span only marks a tool's start or end.
        _ if has_no_output && observation.kind == ObservationKind::Span => return None,
        ObservationKind::Tool => EvidenceKind::ToolResult,
        ObservationKind::Retriever => EvidenceKind::Retrieved,
        _ => return None,
    };
    let text = if has_no_output {
        NOT_RECORDED.to_owned()
    } else {
        messages::result_text(observation.output.json())
    };
    Some(Evidence {
        kind,
        name: observation.name.clone(),
        arguments: String::new(),
        text,
    })
}

/// Returns the results in the first list of messages that has any. The trace's own lists are tried
/// first, and then the prompts, from the newest.
fn results_in_messages(whole: &WholeTrace) -> Option<Vec<Evidence>> {
    let newest_first = conversational(&whole.observations).rev();
    let prompts = newest_first.map(|observation| &observation.input);
    [&whole.trace.output, &whole.trace.input]
        .into_iter()
        .chain(prompts)
        .map(|payload| messages::tool_results(payload.json()))
        .find(|results| !results.is_empty())
}
