//! The generic profile: the message is the trace's input and the answer is its output.

use af_config::GenericProfile;
use af_langfuse::{Observation, Trace, too_large};
use af_model::index::{Origin, Sighting, TraceRef};
use af_model::turn::{Answer, Evidence, EvidenceKind, NoAnswer, Turn};
use serde_json::Value;

use super::messages::{self, Speaker};
use super::{Parts, found, input_chars, paths, prompt_tokens, sight_row, text_size};
use crate::Rules;

/// What a trace tells the index. Its observations may be left out, if they have not been read.
pub fn sight(trace: &Trace, observations: &[Observation], rules: &Rules) -> Sighting {
    let profile = &rules.profiles.generic;
    let row = sight_row(trace, rules);
    let (own, all) = (parts(trace, &[]), parts(trace, observations));
    Sighting {
        session: (row.session.clone())
            .or_else(|| found(Origin::Trace, own.first(&profile.session)))
            .or_else(|| found(Origin::Observation, all.first(&profile.session)))
            .or_else(|| found(Origin::LastResort, all.first(&profile.session_last_resort))),
        agent: found(Origin::Trace, own.first(&profile.agent)).or(row.agent.clone()),
        customer_spoke: message(trace, observations, profile).is_some(),
        ..row
    }
}

pub fn turn(
    indexed: &TraceRef,
    trace: &Trace,
    observations: &[Observation],
    rules: &Rules,
) -> Turn {
    let mut turn = read(indexed, trace, observations, rules);
    // A chat's message can be cut out by itself, and then its marker is read as what was said.
    let was_cut =
        is_too_large(trace, observations) || turn.texts().any(|text| text.contains(too_large()));
    turn.skip_if_too_large(was_cut);
    turn
}

fn is_too_large(trace: &Trace, observations: &[Observation]) -> bool {
    trace.is_too_large() || observations.iter().any(Observation::is_too_large)
}

fn read(indexed: &TraceRef, trace: &Trace, observations: &[Observation], rules: &Rules) -> Turn {
    let profile = &rules.profiles.generic;
    let Some((user, input)) = message(trace, observations, profile) else {
        return Turn::unread(indexed);
    };
    let (answer, output) = answer(&user, trace, observations, profile);
    let place = |value: &Value| {
        let holder = observations
            .iter()
            .find(|o| std::ptr::eq(&o.input, value) || std::ptr::eq(&o.output, value));
        holder.map_or_else(
            || "the trace".to_owned(),
            |o| format!("{} `{}`", o.kind, o.name),
        )
    };
    let mut read_from = vec![("message", format!("the input of {}", place(input)))];
    read_from.extend(output.map(|output| ("answer", format!("the output of {}", place(output)))));
    let parts = parts(trace, observations);
    let mut turn = Turn {
        environment: trace.environment.clone(),
        message_id: parts.first(&profile.message_id),
        channel: parts.first(&profile.channel),
        intent: parts.first(&profile.intent),
        answer,
        read_from,
        user,
        evidence: evidence(trace, observations),
        input_chars: input_chars(input),
        ..Turn::unread(indexed)
    };
    turn.identity = parts.identity(&rules.identity, &turn);
    turn.prompt_size = (observations.iter().find_map(prompt_tokens))
        .or_else(|| parts.get("metadata.input_size")?.parse().ok())
        .unwrap_or_else(|| text_size(&turn));
    turn
}

fn parts<'a>(trace: &'a Trace, observations: &'a [Observation]) -> Parts<'a> {
    let metadata = std::iter::once(&trace.metadata)
        .chain(observations.iter().map(|observation| &observation.metadata));
    Parts {
        input: &trace.input,
        metadata: metadata.collect(),
        user_id: trace.user_id.as_deref(),
    }
}

/// An older SDK logs everything as a span, and leaves the true kind among its attributes.
fn kind(observation: &Observation) -> &str {
    let attribute = paths::at(&observation.metadata, "attributes.openinference.span.kind")
        .and_then(Value::as_str);
    attribute
        .filter(|kind| observation.kind == "SPAN" && matches!(*kind, "TOOL" | "RETRIEVER"))
        .unwrap_or(&observation.kind)
}

/// Observations whose input and output can be the conversation, rather than a tool's or a checker's.
fn speaking(observations: &[Observation]) -> impl DoubleEndedIterator<Item = &Observation> {
    observations.iter().filter(|observation| {
        matches!(kind(observation), "SPAN" | "GENERATION" | "AGENT" | "CHAIN")
    })
}

/// What the customer said, and the input that held it.
fn message<'a>(
    trace: &'a Trace,
    observations: &'a [Observation],
    profile: &GenericProfile,
) -> Option<(String, &'a Value)> {
    let mut inputs = std::iter::once(&trace.input)
        .chain(speaking(observations).map(|observation| &observation.input));
    inputs
        .find_map(|input| {
            Some((
                messages::said(input, Speaker::Customer, &profile.user)?,
                input,
            ))
        })
        .or_else(|| {
            // An input of no known shape is a message if it was answered: a form, or JSON that the customer typed.
            messages::said(&trace.output, Speaker::Agent, &profile.answer)
                .filter(|_| paths::is_filled(&trace.input))?;
            Some((paths::plain(&trace.input).into_owned(), &trace.input))
        })
}

/// With the output that held it.
fn answer<'a>(
    user: &str,
    trace: &'a Trace,
    observations: &'a [Observation],
    profile: &GenericProfile,
) -> (Answer, Option<&'a Value>) {
    let reply = |output| {
        Some((
            Answer::Delivered(messages::said(output, Speaker::Agent, &profile.answer)?),
            Some(output),
        ))
    };
    let missing = |reason| (Answer::Missing(reason), None);
    if let Some(found) = reply(&trace.output) {
        return found;
    }
    // What a model wrote may never have reached the customer: not after an error or a guardrail's
    // objection, and not if the application reported something else as its result.
    if let Some(failed) = observations
        .iter()
        .find(|o| o.failed && !matches!(kind(o), "TOOL" | "RETRIEVER"))
    {
        return missing(if failed.kind == "GUARDRAIL" {
            NoAnswer::OutputBlocked
        } else {
            NoAnswer::AgentError
        });
    }
    if paths::is_filled(&trace.output) {
        return missing(NoAnswer::NotFound);
    }
    // A grader's generation has a prompt of its own, so only those that were given the message itself count.
    let heard = |o: &&Observation| {
        messages::said(&o.input, Speaker::Customer, &profile.user).as_deref() == Some(user)
    };
    let (generations, wrappers): (Vec<_>, Vec<_>) =
        speaking(observations).partition(|o| o.kind == "GENERATION");
    let is_alone = generations.len() == 1;
    let wrappers = wrappers
        .iter()
        .copied()
        .filter(|o| o.is_root)
        .chain(wrappers.iter().copied().find(heard));
    let generations = generations
        .into_iter()
        .rev()
        .filter(|o| is_alone || heard(o));
    wrappers
        .chain(generations)
        .find_map(|o| reply(&o.output))
        .unwrap_or(missing(NoAnswer::NotFound))
}

fn evidence(trace: &Trace, observations: &[Observation]) -> Vec<Evidence> {
    const NOT_RECORDED: &str = "[result not recorded]";
    let from_observation = |observation: &Observation| {
        let is_blank = observation.output.is_null()
            || observation
                .output
                .as_object()
                .is_some_and(|fields| fields.is_empty());
        let kind = match (kind(observation), observation.failed) {
            ("TOOL" | "RETRIEVER", true) => EvidenceKind::FailedTool,
            // Such a span only marks a tool's start or end.
            _ if is_blank && observation.kind == "SPAN" => return None,
            ("TOOL", _) => EvidenceKind::ToolResult,
            ("RETRIEVER", _) => EvidenceKind::Retrieved,
            _ => return None,
        };
        let text = if is_blank {
            NOT_RECORDED.to_owned()
        } else {
            messages::result_text(&observation.output)
        };
        Some(Evidence {
            kind,
            name: observation.name.clone(),
            text,
        })
    };
    let mut evidence: Vec<_> = observations.iter().filter_map(from_observation).collect();
    if evidence
        .iter()
        .all(|evidence| evidence.kind == EvidenceKind::Retrieved || evidence.text == NOT_RECORDED)
    {
        // Without tool observations, the results may still be in the messages.
        let prompts = speaking(observations)
            .rev()
            .map(|observation| &observation.input);
        let mut lists = [&trace.output, &trace.input]
            .into_iter()
            .chain(prompts)
            .map(messages::tool_results);
        if let Some(results) = lists.find(|results| !results.is_empty()) {
            evidence.retain(|evidence| evidence.kind != EvidenceKind::ToolResult);
            evidence.extend(results.into_iter().map(|(name, text)| Evidence {
                kind: EvidenceKind::ToolResult,
                name,
                text,
            }));
        }
    }
    evidence
}
