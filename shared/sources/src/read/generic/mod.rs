//! The generic profile: the message is the trace's input, and the answer is its output. Where the
//! trace's own are empty, its observations are read.

mod evidence;

use af_config::GenericProfile;
use af_model::collection::{IndexEntry, Located, Origin};
use af_model::conversation::{
    Answer, Dimension, DimensionValues, NoAnswer, Provenance, TraceRef, Turn,
};
use serde_json::Value;

use super::lookup::Lookup;
use super::messages::{self, Speaker};
use super::{input_chars, located, message_and_answer_chars, outline_entry, paths, prompt_tokens};
use crate::Rules;
use crate::trace::{Observation, ObservationKind, Payload, Trace, WholeTrace};

/// Returns what a trace tells the index. Its observations may be left out, if they have not been
/// fetched.
pub fn index_entry(trace: &Trace, observations: &[Observation], rules: &Rules) -> IndexEntry {
    let profile = &rules.profiles.generic;
    let mut entry = outline_entry(trace, rules);
    if entry.session.is_none() {
        entry.session = logged_session(trace, observations, profile);
    }
    if let Some(agent) = lookup(trace, &[]).first(&profile.agent) {
        entry.agent = Some(Located::new(Origin::Trace, agent));
    }
    entry.customer_spoke = find_message(trace, observations, profile).is_some();
    entry
}

/// Returns the turn that a trace holds. One that is too large keeps its ids, but no text.
pub fn turn(indexed: &TraceRef, whole: &WholeTrace, rules: &Rules) -> Turn {
    let mut turn = read_turn(indexed, whole, rules).unwrap_or_else(|| Turn::unread(indexed));
    if whole.is_too_large() || turn.is_too_large() {
        turn.skip_as_too_large();
    }
    turn
}

fn read_turn(indexed: &TraceRef, whole: &WholeTrace, rules: &Rules) -> Option<Turn> {
    let profile = &rules.profiles.generic;
    let message = find_message(&whole.trace, &whole.observations, profile)?;
    let mut read_from = vec![message.provenance("message", "input")];
    let answer = match find_answer(&message.text, whole, profile) {
        Ok(answer) => {
            read_from.push(answer.provenance("answer", "output"));
            Answer::Delivered(answer.text)
        }
        Err(reason) => Answer::Missing(reason),
    };
    let input = match message.observation {
        Some(observation) => &observation.input,
        None => &whole.trace.input,
    };

    let lookup = lookup(&whole.trace, &whole.observations);
    let mut turn = Turn {
        environment: whole.trace.environment.clone(),
        message_id: lookup.first(&profile.message_id),
        dimensions: dimensions(&lookup, profile),
        user: message.text,
        answer,
        evidence: evidence::of(whole),
        input_chars: input_chars(input),
        read_from,
        ..Turn::unread(indexed)
    };
    turn.identity = lookup.identity(&rules.identity, &turn);
    let tokens = whole.observations.iter().find_map(prompt_tokens);
    turn.prompt_size = tokens
        .or_else(|| lookup.get("metadata.input_size")?.parse().ok())
        .unwrap_or_else(|| message_and_answer_chars(&turn));
    Some(turn)
}

fn dimensions(lookup: &Lookup, profile: &GenericProfile) -> DimensionValues {
    let mut values = DimensionValues::default();
    values.set(Dimension::INTENT, lookup.first(&profile.intent));
    values.set(Dimension::CHANNEL, lookup.first(&profile.channel));
    values
}

fn lookup<'a>(trace: &'a Trace, observations: &'a [Observation]) -> Lookup<'a> {
    let mut metadata = vec![trace.metadata.json()];
    metadata.extend(observations.iter().map(|step| step.metadata.json()));
    Lookup {
        input: trace.input.json(),
        metadata,
        user_id: trace.user_id.as_deref(),
    }
}

/// Returns the session that the application logged somewhere other than in Langfuse's field for it.
fn logged_session(
    trace: &Trace,
    observations: &[Observation],
    profile: &GenericProfile,
) -> Option<Located> {
    if let Some(session) = lookup(trace, &[]).first(&profile.session) {
        return Some(Located::new(Origin::Trace, session));
    }
    let everywhere = lookup(trace, observations);
    if let Some(session) = everywhere.first(&profile.session) {
        return Some(Located::new(Origin::Observation, session));
    }
    let last_resort = everywhere.first(&profile.session_last_resort);
    located(Origin::LastResort, last_resort)
}

/// Something that was said, and where it was found.
struct Utterance<'a> {
    text: String,
    /// The observation that holds it, or `None` for the trace itself.
    observation: Option<&'a Observation>,
}

impl<'a> Utterance<'a> {
    fn in_trace(text: String) -> Self {
        Self {
            text,
            observation: None,
        }
    }

    fn in_observation(text: String, observation: &'a Observation) -> Self {
        Self {
            text,
            observation: Some(observation),
        }
    }

    fn provenance(&self, part: &'static str, payload_name: &str) -> Provenance {
        let place = match self.observation {
            Some(step) => format!("the {payload_name} of {} `{}`", step.kind, step.name),
            None => format!("the {payload_name} of the trace"),
        };
        Provenance { part, place }
    }
}

fn customer_said(input: &Payload, profile: &GenericProfile) -> Option<String> {
    said(input, Speaker::Customer, &profile.user)
}

fn agent_said(output: &Payload, profile: &GenericProfile) -> Option<String> {
    said(output, Speaker::Agent, &profile.answer)
}

/// A payload that was dropped counts as something said, with no text. So its trace is a turn, and
/// is reported as too large rather than as one in which nobody spoke.
fn said(payload: &Payload, speaker: Speaker, keys: &[String]) -> Option<String> {
    match payload {
        Payload::Json(json) => messages::said(json, speaker, keys),
        Payload::TooLarge => Some(String::new()),
    }
}

/// Returns what the customer said, if anything.
fn find_message<'a>(
    trace: &Trace,
    observations: &'a [Observation],
    profile: &GenericProfile,
) -> Option<Utterance<'a>> {
    if let Some(text) = customer_said(&trace.input, profile) {
        return Some(Utterance::in_trace(text));
    }
    for observation in conversational(observations) {
        if let Some(text) = customer_said(&observation.input, profile) {
            return Some(Utterance::in_observation(text, observation));
        }
    }
    // An input of no known shape is a message if it was answered. It may be a form, or JSON that
    // the customer typed.
    let input = trace.input.json();
    if paths::is_filled(input) && agent_said(&trace.output, profile).is_some() {
        return Some(Utterance::in_trace(paths::as_plain_text(input).into()));
    }
    None
}

/// Returns what the agent answered to `message`, or why that is not known.
fn find_answer<'a>(
    message: &str,
    whole: &'a WholeTrace,
    profile: &GenericProfile,
) -> Result<Utterance<'a>, NoAnswer> {
    if let Some(text) = agent_said(&whole.trace.output, profile) {
        return Ok(Utterance::in_trace(text));
    }

    // What a model wrote may never have reached the customer: not after an error or a guardrail's
    // objection, and not if the application reported something else as its result.
    let stopped_the_agent = |step: &&Observation| step.failed && !true_kind(step).is_lookup();
    if let Some(failure) = whole.observations.iter().find(stopped_the_agent) {
        return Err(match failure.kind {
            ObservationKind::Guardrail => NoAnswer::OutputBlocked,
            _ => NoAnswer::AgentError,
        });
    }
    if paths::is_filled(whole.trace.output.json()) {
        return Err(NoAnswer::NotFound);
    }

    for observation in answer_candidates(message, &whole.observations, profile) {
        if let Some(text) = agent_said(&observation.output, profile) {
            return Ok(Utterance::in_observation(text, observation));
        }
    }
    Err(NoAnswer::NotFound)
}

/// Returns the observations whose output can be the answer to `message`, the likeliest first.
fn answer_candidates<'a>(
    message: &str,
    observations: &'a [Observation],
    profile: &GenericProfile,
) -> impl Iterator<Item = &'a Observation> {
    // A grader's generation has a prompt of its own, so it was not given the message itself.
    let was_given_message =
        move |step: &&Observation| customer_said(&step.input, profile).as_deref() == Some(message);
    let is_generation = |step: &&Observation| step.kind == ObservationKind::Generation;
    let wrappers = conversational(observations).filter(move |step| !is_generation(step));
    let generations = conversational(observations).filter(is_generation);
    let has_one_generation = generations.clone().count() == 1;

    let roots = wrappers.clone().filter(|step| step.is_root);
    let first_wrapper_given_message = wrappers.filter(was_given_message).take(1);
    let newest_generations = generations
        .rev()
        .filter(move |step| has_one_generation || was_given_message(step));
    roots
        .chain(first_wrapper_given_message)
        .chain(newest_generations)
}

/// Iterates over the observations whose input and output can be the conversation, rather than a
/// tool's or a checker's.
fn conversational(
    observations: &[Observation],
) -> impl DoubleEndedIterator<Item = &Observation> + Clone {
    use ObservationKind::{Agent, Chain, Generation, Span};
    let steps = observations.iter();
    steps.filter(|step| matches!(true_kind(step), Span | Generation | Agent | Chain))
}

/// Returns an observation's kind. An older SDK logs everything as a span, and leaves the true kind
/// among its attributes.
fn true_kind(observation: &Observation) -> ObservationKind {
    if observation.kind != ObservationKind::Span {
        return observation.kind;
    }
    let metadata = observation.metadata.json();
    let attribute = paths::find(metadata, "attributes.openinference.span.kind");
    match attribute.and_then(Value::as_str) {
        Some("TOOL") => ObservationKind::Tool,
        Some("RETRIEVER") => ObservationKind::Retriever,
        _ => ObservationKind::Span,
    }
}
