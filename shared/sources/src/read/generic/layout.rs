//! Tells what a trace holds: one turn, several, a part of one, or none.

use std::ptr;

use af_model::collection::Silence;
use af_model::dialogue::{Message, Part, Role};

use super::split::{self, MIN_TURNS_BEYOND_DOUBT};
use super::step::Step;
use crate::shapes::{Logged, Reach, is_prose};

/// A shorter text can be in a prompt by chance.
const MIN_CONTAINED_BYTES: usize = 10;

/// What a trace holds.
pub enum Layout<'a> {
    /// It holds one turn, or a part of one.
    Request(TurnSteps<'a>),
    /// Each of several turns has its own steps.
    Turns(Vec<TurnSteps<'a>>),
    /// One payload of this step has several turns, with these messages.
    Transcript(&'a Step<'a>, Vec<Message>),
    /// It holds no turn, and perhaps something else.
    Silent(Option<Silence>),
}

/// The steps of one turn.
pub struct TurnSteps<'a> {
    /// The step in which the customer's message was found.
    pub lead: &'a Step<'a>,
    /// That message. A trace that goes on with another's turn has none.
    pub message: Option<Message>,
    /// The step whose output is the application's own report of its answer, if there is one.
    pub result: Option<&'a Step<'a>>,
    /// The observations of the turn, oldest first.
    pub steps: &'a [Step<'a>],
}

pub fn of<'a>(own: &'a Step<'a>, steps: &'a [Step<'a>]) -> Layout<'a> {
    let outer = if own.is_side_task() {
        let is_other_request = |step: &&Step| {
            let is_other = |said: &Message| Some(said) != own.message();
            step.is_conversational() && step.message().is_some_and(is_other) && !step.is_inner()
        };
        // The steps of a side task of its own began after it, and were all given its prompt.
        let has_chat = |step: &&Step| step.is_root() || step.parent.is_none();
        let is_overwritten = steps.iter().any(|step| step.input() == own.input());
        match steps.iter().filter(has_chat).find(is_other_request) {
            Some(request) if is_overwritten => request,
            _ => return Layout::Silent(Some(Silence::SideTask)),
        }
    } else {
        overwritten_root(own, steps).unwrap_or(own)
    };

    let lead = find_message(outer, steps);
    let turns = split::turns(outer, steps);
    let holder = match &lead {
        Some((step, _)) if !step.is_generation() && outer.output().is_empty() => step,
        _ => outer,
    };
    if let Some(messages) = transcript(holder, steps)
        && count_customers(&messages) > turns.len()
    {
        return Layout::Transcript(holder, messages);
    }
    if !turns.is_empty() {
        return Layout::Turns(turns);
    }

    let request = |lead, message| {
        Layout::Request(TurnSteps {
            lead,
            message,
            result: Some(outer),
            steps,
        })
    };
    if let Some((step, message)) = lead {
        return request(step, Some(message));
    }
    if let Some(unknown) = &outer.prompt().unknown {
        return Layout::Silent(Some(Silence::UnknownShape(unknown.keys.as_str().into())));
    }
    if outer.prompt().tool_parts().next().is_some() || outer.answer().is_some() {
        return request(outer, None);
    }
    Layout::Silent(None)
}

/// A span that is sent later into the same trace, such as feedback, replaces the trace's input and
/// output with its own. Returns the first root, if that has happened to it.
fn overwritten_root<'a>(own: &Step, steps: &'a [Step<'a>]) -> Option<&'a Step<'a>> {
    let (first, later) = steps.split_first()?;
    if own.input().is_empty() || !first.is_root() || first.is_generation() {
        return None;
    }
    let has_overwritten = |step: &Step| {
        step.name() != first.name()
            && step.input() == own.input()
            && step.output() == own.output()
            && step.parent.is_none()
            && !step.is_generation()
            && step.at() > first.at()
    };
    let is_overwritten = first.input() != own.input() && later.iter().any(has_overwritten);
    let is_turn = || first.message().is_some() && first.answer().is_some() && !first.is_inner();
    (is_overwritten && is_turn()).then_some(first)
}

/// Returns what the customer said, with the step that has it.
fn find_message<'a>(outer: &'a Step<'a>, steps: &'a [Step<'a>]) -> Option<(&'a Step<'a>, Message)> {
    if let Some(message) = outer.message() {
        let message = match argument_given_to_model(outer, steps) {
            Some(text) => Message::saying(Role::Customer, text),
            None => message.clone(),
        };
        return Some((outer, message));
    }
    let is_candidate = |step: &&Step| {
        step.is_conversational() && !ptr::eq(*step, outer) && step.message().is_some()
    };
    let mut candidates = steps.iter().filter(is_candidate);
    let texts = outer.prompt().unknown.as_ref().map(|shape| &shape.texts);
    if let Some(texts) = texts {
        if let Some(text) = confirmed_text(texts, candidates.clone()) {
            return Some((outer, Message::saying(Role::Customer, text)));
        }
        // The message is probably one of those sentences, and a step has a prompt that was made of it.
        if texts.iter().any(|text| is_prose(text)) {
            return None;
        }
    }

    let mut usable = candidates.clone().filter(|step| !step.is_inner());
    let found = match usable.next() {
        Some(first) if first.is_generation() => Some(unwrapped_prompt(first, usable)),
        Some(first) => Some(first),
        None => candidates.find(|step| !step.is_generation() && !step.is_side_task()),
    };
    if let Some(step) = found {
        return Some((step, step.message()?.clone()));
    }
    if let Some(heard) = steps
        .iter()
        .find_map(|step| Some((step, split::speech(step)?)))
    {
        return Some(heard);
    }
    // An agent can log only its state, which has the message too, or a placeholder in its stead.
    let last_of = |logged: &Logged| logged.customer_messages().next_back().cloned();
    let message = last_of(outer.reply()).or_else(|| last_of(outer.prompt()))?;
    let is_lost = message.gap().is_some();
    (message.speaks() || is_lost).then_some((outer, message))
}

/// Returns another of a function's arguments than the likeliest, if a model was given that one as
/// the customer's message, and none was given the likeliest.
fn argument_given_to_model<'a>(outer: &'a Step, steps: &[Step]) -> Option<&'a str> {
    let alternatives = &outer.prompt().alternatives;
    if alternatives.is_empty() {
        return None;
    }
    let likeliest = outer.message()?.text();
    let calls = steps.iter().filter(|step| step.is_generation());
    let given: Vec<_> = calls
        .filter_map(|call| Some(call.message()?.text()))
        .collect();
    if given.iter().any(|message| message.contains(&*likeliest)) {
        return None;
    }
    let mut texts = alternatives.iter().map(String::as_str);
    texts.find(|text| given.iter().any(|message| message == text))
}

/// Returns the one of an unknown input's texts that a step shows to be the customer's message.
fn confirmed_text<'t, 'a>(
    texts: &'t [String],
    steps: impl Iterator<Item = &'a Step<'a>>,
) -> Option<&'t str> {
    let messages: Vec<_> = steps
        .filter_map(|step| Some(step.message()?.text()))
        .collect();
    let is_message = |text: &&String| messages.iter().any(|message| message == *text);
    if let Some(text) = texts.iter().find(is_message) {
        return Some(text);
    }
    let is_in_prompt = |text: &&String| {
        let is_long_enough = text.len() >= MIN_CONTAINED_BYTES && is_prose(text);
        is_long_enough && messages.iter().any(|message| message.contains(*text))
    };
    let mut in_prompts = texts.iter().filter(is_in_prompt);
    let only = in_prompts.next()?;
    in_prompts.all(|other| other == only).then_some(only)
}

/// If a later call was given a text that the first call's prompt only wraps, that is the message.
fn unwrapped_prompt<'a>(
    first: &'a Step<'a>,
    mut later: impl Iterator<Item = &'a Step<'a>>,
) -> &'a Step<'a> {
    let prompt = first.message().map(Message::text).unwrap_or_default();
    let is_wrapped = |step: &&Step| {
        let text = step.message().map(Message::text).unwrap_or_default();
        let is_part = text.len() < prompt.len() && prompt.contains(&*text);
        step.is_generation() && text.len() >= MIN_CONTAINED_BYTES && is_part
    };
    later.find(is_wrapped).unwrap_or(first)
}

/// Returns the messages of a step that holds a whole conversation, and not one request with its
/// history.
fn transcript(step: &Step, steps: &[Step]) -> Option<Vec<Message>> {
    let prompt = step.prompt();
    let has_several = |logged: &Logged| logged.customer_messages().nth(1).is_some();
    let is_logged_twice = has_several(prompt) && step.input() == step.output();
    if is_logged_twice || (prompt.ends_with_answer() && prompt.message().is_some()) {
        // A prompt can end with a draft, or with the first words of the answer.
        let is_reworked = step.answer().is_some_and(|answer| {
            let wrote_it = |other: &Step| other.is_generation() && other.answer() == Some(answer);
            let is_new = prompt
                .answer()
                .is_none_or(|last| last.text() != answer.text());
            let is_opening = |last: &Message| answer.text().starts_with(&*last.text());
            let was_prefilled = prompt.answer().is_some_and(is_opening);
            is_new && (!has_several(prompt) || was_prefilled || steps.iter().any(wrote_it))
        });
        return (!is_reworked).then(|| step.read_input(Reach::Whole).messages);
    }

    let reply = step.reply();
    let asked = step.message().map(Message::text);
    let goes_further = reply
        .message()
        .is_some_and(|last| Some(last.text()) != asked);
    if !goes_further || !has_several(reply) || prompt.is_resume {
        return None;
    }
    let mut messages = step.read_output(Reach::Whole).messages;
    if let Some(asked) = asked {
        let is_asked = |one: &Message| one.role == Role::Customer && one.text() == asked;
        let start = messages.iter().position(is_asked)?;
        let mut position = 0..;
        messages.retain(|one| position.next() >= Some(start) || one.role == Role::Instructions);
        // A graph can put its own critic's words into the state, in the customer's role.
        let has_instructions = prompt.instructions().next().is_some();
        if count_customers(&messages) < MIN_TURNS_BEYOND_DOUBT && !has_instructions {
            return None;
        }
    }
    let instructions = prompt.instructions().cloned().map(Part::Instructions);
    messages.insert(0, Message::new(Role::Instructions, instructions.collect()));
    Some(messages)
}

fn count_customers(messages: &[Message]) -> usize {
    let is_customer = |message: &&Message| message.role == Role::Customer;
    messages.iter().filter(is_customer).count()
}
