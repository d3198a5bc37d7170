//! Finds the calls that the agent made in a turn, and what it retrieved.
//!
//! A trace can tell of one call several times: as an observation, in a model's reply, and in each
//! later prompt. The accounts are merged, so that each call is there once, with all that is known.

use std::collections::HashSet;

use af_model::conversation::EvidenceKind;
use af_model::dialogue::{ToolLog, ToolResult};
use serde_json::Value;

use super::step::Step;
use crate::read::paths;
use crate::shapes::arguments_text;
use crate::trace::ObservationKind;

/// Returns the calls that a request's own step and its observations tell of.
pub fn of(request: &Step, steps: &[Step]) -> ToolLog {
    let mut told = in_messages(request);
    for call in steps.iter().filter(|step| step.is_generation()) {
        let own = in_messages(call);
        if own != ToolLog::default() && !call.is_inner() {
            told.merge(own);
        }
    }
    let called: HashSet<_> = told.unanswered_names().map(str::to_owned).collect();
    let mut observed = observed(steps, &called);
    observed.reconcile(told);
    observed
}

/// Returns the calls since the customer last spoke, in a step's input and then in its output.
fn in_messages(step: &Step) -> ToolLog {
    let mut tools: ToolLog = step.prompt().tool_parts().cloned().collect();
    let in_reply = step.reply().tool_parts().cloned();
    // An output that has the customer's message too repeats the input's calls.
    if step.reply().customer_messages().next().is_some() {
        tools.merge(in_reply.collect());
    } else {
        in_reply.for_each(|part| tools.add(part));
    }
    tools
}

/// Returns what the observations record. A plain span counts as a tool if its name is in `called`.
pub fn observed(steps: &[Step], called: &HashSet<String>) -> ToolLog {
    let mut tools = ToolLog::default();
    let mut retrieved: Vec<&Value> = Vec::new();
    for step in steps {
        let output = step.output().json();
        let is_span = step.is_conversational() && !step.is_generation();
        if step.kind.is_lookup() || (is_span && called.contains(step.name())) {
            if let Some(result) = result_of(step) {
                retrieved.push(step.shapes().documents_in(output).unwrap_or(output));
                let mut arguments = arguments_text(step.input().json());
                if step.shapes().is_placeholder(&arguments) {
                    arguments.clear();
                }
                tools.add_finished(arguments, result);
            }
        } else if is_span
            && let Some(documents) = step.shapes().documents_in(output)
            // A graph's state carries the same documents through every later step.
            && !retrieved.contains(&documents)
            && !has_retriever_with(documents, steps)
        {
            retrieved.push(documents);
            let mut result = step.shapes().result(step.name().to_owned(), documents);
            result.kind = EvidenceKind::Retrieved;
            let query = step.input().json().as_str().unwrap_or_default();
            tools.add_finished(query.to_owned(), result);
        }
    }
    tools
}

fn has_retriever_with(documents: &Value, steps: &[Step]) -> bool {
    let returned_them = |step: &Step| step.kind.is_lookup() && step.output().json() == documents;
    steps.iter().any(returned_them)
}

fn result_of(step: &Step) -> Option<ToolResult> {
    let observation = step.observation?;
    let name = observation.name.clone();
    let output = &observation.output;
    if observation.failed {
        let logged = (!output.is_empty()).then(|| paths::as_plain_text(output.json()).into_owned());
        let mut error: Vec<_> = observation
            .status_message
            .clone()
            .into_iter()
            .chain(logged)
            .collect();
        error.dedup();
        return Some(ToolResult::new(
            EvidenceKind::FailedTool,
            name,
            error.join("\n"),
        ));
    }
    if output.is_empty() {
        // A span with no output only marks a tool's start or end.
        let is_marker = observation.kind == ObservationKind::Span;
        return (!is_marker).then(|| ToolResult::new(EvidenceKind::Unrecorded, name, ""));
    }
    // Two instrumentations can each log the same call, one under the other.
    let parent = step.parent;
    if parent.is_some_and(|parent| parent.kind.is_lookup() && parent.output == *output) {
        return None;
    }
    let mut result = step.shapes().result(name, output.json());
    if step.kind == ObservationKind::Retriever && result.kind == EvidenceKind::ToolResult {
        result.kind = EvidenceKind::Retrieved;
    }
    Some(result)
}
