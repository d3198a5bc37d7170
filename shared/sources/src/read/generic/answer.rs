//! Finds what the agent answered in a turn, and the instructions under which it did.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::ptr;
use std::sync::Arc;

use af_config::Term;
use af_model::conversation::NoAnswer;
use af_model::dialogue::{Gap, Message, Part, Recovery, Role};
use af_model::text::clip;

use super::layout::TurnSteps;
use super::split;
use super::step::Step;
use crate::shapes::{Side, is_prose};
use crate::trace::ObservationKind;

/// Two texts that begin alike for this long are one answer, before and after it was tidied.
const SAME_OPENING_BYTES: usize = 32;
/// A shorter output can be in a later prompt by chance, or as a route's name.
const MIN_QUOTED_BYTES: usize = 20;
/// A checker's call comes within this many calls of the one that it checks.
const MAX_CALLS_TO_CHECKER: usize = 8;

/// What the agent answered, and where that was found.
pub struct FoundAnswer {
    /// The spoken parts, or the one that says why there are none.
    pub parts: Vec<Part>,
    /// Where it is, or why it is nowhere, for `inspect`.
    pub place: Option<String>,
}

impl FoundAnswer {
    fn new(said: &Message, place: String) -> Self {
        let spoken = said.parts.iter().filter(|part| part.is_spoken());
        Self {
            parts: spoken.cloned().collect(),
            place: Some(place),
        }
    }

    fn in_output_of(step: &Step) -> Option<Self> {
        // A request that resumes a turn repeats what the agent said before it stopped.
        let said = if step.prompt().is_resume {
            step.answer()?.clone()
        } else {
            step.reply().whole_answer()?
        };
        Some(Self::new(&said, step.place("output")))
    }

    fn missing(reason: NoAnswer) -> Self {
        let recovery = match reason {
            NoAnswer::NotFound => Recovery::Any,
            _ => Recovery::Never,
        };
        Self {
            parts: vec![Part::Missing(Gap { reason, recovery })],
            place: None,
        }
    }
}

/// Returns what the agent answered, or why that is not known.
pub fn find(turn: &TurnSteps) -> FoundAnswer {
    let result = turn
        .result
        .filter(|result| !only_acknowledges(result, turn));
    if let Some(answer) = result.and_then(FoundAnswer::in_output_of) {
        return answer;
    }
    // What a model wrote may never have reached the customer: not after an error or a guardrail's
    // objection, and not if the application reported something else as its result.
    if let Some(reason) = failure(turn) {
        return FoundAnswer::missing(reason);
    }
    if let Some(result) = turn.result {
        let reply = result.reply();
        if let Some(unknown) = &reply.unknown {
            return confirmed_answer(turn, result, &unknown.texts).unwrap_or(FoundAnswer {
                place: Some(format!(
                    "nowhere: {} has the keys {}. List the answer's key under `generic.answer` in \
                     trace_profiles.yaml",
                    result.place("output"),
                    unknown.keys
                )),
                ..FoundAnswer::missing(NoAnswer::NotFound)
            });
        }
        if reply.tool_parts().next().is_some() && reply.gap().is_none() {
            return FoundAnswer::missing(NoAnswer::NotFound);
        }
    }
    in_steps(turn).unwrap_or_else(|| FoundAnswer::missing(NoAnswer::NotFound))
}

/// Returns whether a step's output is a webhook's receipt. One word such as "OK" can be an answer
/// too, so it is a receipt only if a model wrote sentences for the customer.
fn only_acknowledges(step: &Step, turn: &TurnSteps) -> bool {
    let Some(output) = step.answer().filter(|_| step.has_acknowledgement()) else {
        return false;
    };
    let asked = turn.message.as_ref().map(Message::text).unwrap_or_default();
    match answering_call(turn, &asked).and_then(Step::answer) {
        Some(written) => written.text() != output.text() && is_prose(&written.text()),
        None => is_prose(&output.text()),
    }
}

/// Returns why the agent stopped, if it did. A call that failed and was made again stopped nothing.
fn failure(turn: &TurnSteps) -> Option<NoAnswer> {
    let reported = turn.result.and_then(|result| result.reply().gap());
    if let Some(gap) = reported.filter(|gap| gap.reason != NoAnswer::NotFound) {
        return Some(gap.reason);
    }
    let is_good_call = |step: &Step| step.is_generation() && !step.has_failed() && !step.is_inner();
    let last_good_call = turn.steps.iter().rposition(is_good_call);
    let around_good_call = LazyCell::new(|| ancestors(turn.steps, last_good_call));
    let is_attempt = |step: &Step| {
        let is_around = step
            .observation
            .is_some_and(|own| around_good_call.contains(&*own.id));
        step.is_conversational() && !step.is_root() && !step.is_inner() && !is_around
    };
    for (position, step) in turn.steps.iter().enumerate() {
        if !step.has_failed() || step.kind.is_lookup() || step.is_side_task() {
            continue;
        }
        let later_call = last_good_call.filter(|call| *call > position);
        let was_retried = later_call.is_some() && (step.is_generation() || is_attempt(step));
        if !was_retried {
            return Some(match step.kind {
                ObservationKind::Guardrail => NoAnswer::OutputBlocked,
                _ => NoAnswer::AgentError,
            });
        }
    }
    None
}

/// Returns the ids of the observations that the step at `position` is under.
fn ancestors<'a>(steps: &[Step<'a>], position: Option<usize>) -> HashSet<&'a str> {
    let observations = steps.iter().filter_map(|step| step.observation);
    let parents: HashMap<_, _> = observations
        .map(|own| (&*own.id, own.parent_id.as_deref()))
        .collect();
    let mut found = HashSet::new();
    let mut next = position.and_then(|position| steps[position].observation?.parent_id.as_deref());
    while let Some(id) = next
        && found.insert(id)
    {
        next = parents.get(id).copied().flatten();
    }
    found
}

/// Returns the answer in an output of unknown shape, if a model wrote that very text or object.
fn confirmed_answer(turn: &TurnSteps, result: &Step, texts: &[String]) -> Option<FoundAnswer> {
    let shapes = result.shapes();
    let mut calls = turn.steps.iter().rev();
    let written = calls.find_map(|call| {
        if !call.is_generation() || call.is_inner() {
            return None;
        }
        let said = call.answer().cloned();
        let is_field = |said: &Message| {
            let text = said.text();
            is_prose(&text) && texts.iter().any(|own| own.trim() == text.trim())
        };
        let whole = shapes.as_structured_answer(result.output().json());
        let is_whole = call.output() == result.output()
            || said.as_ref().is_some_and(|said| said.parts == whole.parts);
        if is_whole && whole.speaks() {
            return Some(whole);
        }
        said.filter(is_field)
    })?;
    Some(FoundAnswer::new(&written, result.place("output")))
}

/// Looks for the answer in the turn's observations, from the surest kind of step to the least sure.
fn in_steps(turn: &TurnSteps) -> Option<FoundAnswer> {
    let asked = turn.message.as_ref().map(Message::text).unwrap_or_default();
    let was_given_message = |step: &Step| step.message().is_some_and(|own| own.text() == asked);
    let has_own_answer = |step: &&Step| {
        let is_result = turn.result.is_some_and(|result| ptr::eq(result, *step));
        !is_result
            && !step.is_inner()
            && !step.has_acknowledgement()
            && step.answer().is_some_and(|said| said.text() != asked)
    };
    let observations = turn.steps.iter().filter_map(|step| step.observation);
    let parent_ids: HashSet<_> = observations
        .filter_map(|own| own.parent_id.as_ref())
        .collect();
    let is_parent = |step: &&Step| {
        step.observation
            .is_some_and(|own| parent_ids.contains(&own.id))
    };

    // Where a trace was split at its calls, a span around them has the output of another turn.
    let spans = turn
        .steps
        .iter()
        .filter(|step| turn.result.is_some() && step.is_conversational() && !step.is_generation());
    let first_given_message = || spans.clone().find(|step| was_given_message(step));
    let roots = spans.clone().filter(|step| step.is_root());
    let wrappers = roots.chain(std::iter::once_with(first_given_message).flatten());

    let around_others = wrappers.clone().filter(is_parent).find(has_own_answer);
    around_others
        .and_then(FoundAnswer::in_output_of)
        .or_else(|| spoken_answer(turn).filter(|_| !turn.lead.is_generation()))
        .or_else(|| answering_call(turn, &asked).and_then(FoundAnswer::in_output_of))
        .or_else(|| spoken_answer(turn))
        .or_else(|| FoundAnswer::in_output_of(wrappers.clone().filter(has_own_answer).last()?))
}

/// Returns what the steps that record the agent's speech hold, after the customer's message.
fn spoken_answer(turn: &TurnSteps) -> Option<FoundAnswer> {
    let is_speech = |step: &&Step| step.at() >= turn.lead.at() && step.is_named(Term::AgentSteps);
    let speech = turn.steps.iter().filter(is_speech);
    let place = speech.clone().next()?.place("text");
    let said = speech.filter_map(|step| split::words_in(step, Side::Output, Role::Agent));
    let mut parts: Vec<_> = said.flat_map(|message| message.parts).collect();
    parts.dedup();
    let said = Message::new(Role::Agent, parts);
    said.speaks().then(|| FoundAnswer::new(&said, place))
}

/// Returns the call to a model whose reply is the answer.
///
/// That is the last one that was given the customer's message, alone or within a prompt. A router's
/// reply is a label or data, and a grader is given an earlier call's reply.
fn answering_call<'a>(turn: &TurnSteps<'a>, asked: &str) -> Option<&'a Step<'a>> {
    let all = turn.steps.iter().filter(|step| step.is_generation());
    let is_alone = all.clone().count() == 1;
    // The only call of a turn wrote its answer whatever it is named, if it wrote sentences.
    let is_wordy = |call: &Step| call.answer().is_some_and(|said| is_prose(&said.text()));
    let is_agents =
        |call: &Step| !call.is_inner() || (is_alone && is_wordy(call) && !call.is_side_task());
    let calls: Vec<_> = all
        .filter(|call| !call.has_failed() && is_agents(call))
        .collect();
    let mut label = None;
    for (position, call) in calls.iter().enumerate().rev() {
        let given = call.message().map(Message::text).unwrap_or_default();
        let is_exact = given == asked || ptr::eq(*call, turn.lead);
        let mut earlier = calls[..position].iter().rev().take(MAX_CALLS_TO_CHECKER);
        let is_within = given.contains(asked) && !earlier.any(|other| is_quoted(other, &given));
        let goes_on = call.message().is_none() && call.prompt().tool_parts().next().is_some();
        let is_correction = call.has_inner_prompt() && call.prompt().has_history();
        if !is_alone && !is_exact && !goes_on && !is_within && !is_correction {
            continue;
        }
        let Some(answer) = call.answer() else {
            continue;
        };
        let has_text = answer
            .parts
            .iter()
            .any(|part| matches!(part, Part::Text(_)));
        if is_alone || (has_text && is_wordy(call)) {
            return Some(call);
        }
        if has_text && is_exact {
            label.get_or_insert(*call);
        }
    }
    label
}

fn is_quoted(call: &Step, prompt: &str) -> bool {
    let reply = call.answer().map(Message::text).unwrap_or_default();
    reply.len() >= MIN_QUOTED_BYTES && prompt.contains(&*reply)
}

/// Returns the system messages of the request itself, or else those of the call that wrote the
/// answer.
pub fn instructions(turn: &TurnSteps, answer: &Message) -> Vec<Arc<str>> {
    let of_step = |step: &Step| -> Vec<_> {
        let both = step
            .prompt()
            .instructions()
            .chain(step.reply().instructions());
        both.cloned().collect()
    };
    let requests = turn.result.into_iter().chain([turn.lead]);
    let mut own = requests.filter(|step| !step.is_generation()).map(of_step);
    if let Some(texts) = own.find(|texts| !texts.is_empty()) {
        return texts;
    }
    let mut authors = authors(turn, answer).into_iter().map(of_step);
    authors.find(|texts| !texts.is_empty()).unwrap_or_default()
}

/// Returns the calls that wrote the answer, oldest first. A call can be logged twice, and a guardrail
/// can repeat the answer, but only after it was given it.
fn authors<'a>(turn: &TurnSteps<'a>, answer: &Message) -> Vec<&'a Step<'a>> {
    let answer = answer.text();
    let asked = turn.message.as_ref().map(Message::text).unwrap_or_default();
    let calls = turn.steps.iter().filter(|step| step.is_generation());
    let wrote_answer = |call: &&Step| {
        let given = call.message().map(Message::text).unwrap_or_default();
        let was_given_answer = given != asked && given.contains(&*answer);
        let reply = call.answer().map(Message::text).unwrap_or_default();
        let is_exact = !answer.is_empty() && reply == answer;
        !was_given_answer && (is_exact || (are_one_answer(&reply, &answer) && !call.is_inner()))
    };
    let authors: Vec<_> = calls.clone().filter(wrote_answer).collect();
    if !authors.is_empty() {
        return authors;
    }
    // No reply was logged, or none was delivered. Only a call that is beyond doubt counts then.
    let mut own_calls = calls.filter(|call| !call.is_inner());
    let Some(first) = own_calls.next() else {
        return Vec::new();
    };
    let is_alike = |call: &Step| {
        call.prompt()
            .instructions()
            .eq(first.prompt().instructions())
    };
    let has_other_reply = first.reply().unknown.is_some() || first.answer().is_some();
    if has_other_reply || !own_calls.all(is_alike) {
        return Vec::new();
    }
    vec![first]
}

/// An application can add a signature or a tag to a model's reply, or take one away.
fn are_one_answer(reply: &str, answer: &str) -> bool {
    let reply = reply.trim();
    let answer = answer.trim();
    let has_opening_of = |text: &str, other| text.contains(clip(other, SAME_OPENING_BYTES));
    let is_shared = has_opening_of(answer, reply) || has_opening_of(reply, answer);
    is_prose(reply) && is_prose(answer) && is_shared
}
