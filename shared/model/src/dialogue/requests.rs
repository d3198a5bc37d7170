//! Decides whether a request begins a turn, goes on with the last one, or is no turn at all.

use chrono::TimeDelta;

use super::assemble::Assembly;
use super::draft::Draft;
use super::{Message, Request, Role, Stage};
use crate::text::is_sentence;
use crate::time::Time;

/// An application's calls for one turn follow each other within this time.
const MAX_GAP_BETWEEN_TASKS: TimeDelta = TimeDelta::seconds(60);
/// What the agent says unasked later than this is a message of its own, and not the missing answer.
const MAX_GAP_BEFORE_REST: TimeDelta = TimeDelta::minutes(30);
/// An agent that has said "One moment" sends the rest of its answer within this time.
const MAX_GAP_WITHIN_ANSWER: TimeDelta = TimeDelta::minutes(5);
/// A program makes its next call within this time, and a customer takes longer to read and type.
const MAX_GAP_OF_PROGRAM: TimeDelta = TimeDelta::seconds(10);
/// Two prompts are for different tasks if they differ within this many letters. Later on, the
/// prompts of one task differ too, by the customer's name.
const TASK_OPENING_LETTERS: usize = 20;
/// A request can repeat the messages of this many turns before it without their answers.
const MAX_TURNS_REPEATED: usize = 2;
/// A shorter text turns up in other texts by chance.
const MIN_QUOTED_BYTES: usize = 10;
/// A prompt sets off the text that it quotes with one of these.
const QUOTE_MARKS: [char; 6] = [':', '\n', '"', '\'', '>', '`'];

/// What a request is to the turn before it.
enum Relation {
    NextTurn,
    /// It is a later step of that turn, such as the call after a tool's result, or a retry.
    LaterStep,
    /// It gives the same message to a model for another purpose, such as routing.
    OtherTask,
    /// Its message is a prompt about that turn, such as a request for a title.
    SideTask,
    /// That turn's message was a prompt about this one's, such as a request to rewrite it.
    Subject,
}

impl<T: Clone> Assembly<T> {
    pub(super) fn add_request(&mut self, mut messages: Vec<Message>, origin: &T, request: Request) {
        if !messages
            .iter()
            .any(|message| message.role == Role::Customer)
        {
            return self.continue_last_turn(messages, origin, request);
        }
        self.drop_repeated_messages(&mut messages, request);
        let Some(mut new) = Self::drafts_of(messages, origin).pop_back() else {
            return;
        };
        new.request = Some(request);
        let Some(last) = self.turns.back_mut() else {
            return self.turns.push_back(new);
        };
        match relation(last, &new, request) {
            Relation::NextTurn => {
                if request.stage == Stage::Resuming {
                    new.tools.return_repeats_to(&mut last.tools);
                }
                self.turns.push_back(new);
            }
            Relation::LaterStep => {
                add_step_answer(last, &mut new);
                last.absorb(new);
            }
            Relation::OtherTask if is_better_answer(&new, last) => *last = new,
            Relation::OtherTask if new.tools.is_waiting() => *last = new,
            Relation::OtherTask | Relation::SideTask => {}
            Relation::Subject => *last = new,
        }
    }

    /// A request can end with several of the customer's messages. Those that an earlier turn has
    /// are history: that turn got no answer, or the application keeps no answers in its history.
    fn drop_repeated_messages(&self, messages: &mut Vec<Message>, request: Request) {
        let is_customer = |message: &Message| message.role == Role::Customer;
        let is_repeated = |message: &Message| {
            let recent = self.turns.iter().rev().take(MAX_TURNS_REPEATED);
            let mut repeatable = recent.filter(|turn| !turn.is_answered() || !request.has_history);
            is_customer(message) && repeatable.any(|turn| turn.ends_with_message(&message.text()))
        };
        let first = messages.iter().position(is_customer).unwrap_or_default();
        let last = messages.iter().rposition(is_customer).unwrap_or_default();
        if let Some(offset) = messages[first..last].iter().rposition(is_repeated) {
            messages.drain(first..=first + offset);
        }
    }

    /// Adds a request in which the customer says nothing, if it can be a part of the last turn.
    fn continue_last_turn(&mut self, messages: Vec<Message>, origin: &T, request: Request) {
        let at = messages.first().and_then(|first| first.at);
        let Some(last) = self.turns.back_mut() else {
            return;
        };
        let goes_on = if last.is_open() {
            is_within(MAX_GAP_BEFORE_REST, last.last_at, at)
        } else {
            !request.is_model_call && is_within(MAX_GAP_WITHIN_ANSWER, last.last_at, at)
        };
        if !goes_on {
            return;
        }
        let mut rest = Draft::new(origin.clone(), None);
        for message in messages {
            rest.add(message, origin);
        }
        if rest.is_answered() {
            add_step_answer(last, &mut rest);
        }
        last.absorb(rest);
    }
}

/// What the agent said in an earlier step stays in its answer, unless that was a call in words.
fn add_step_answer<T: Clone>(turn: &mut Draft<T>, step: &mut Draft<T>) {
    if step.tools.has_call_written_as(&turn.answer) {
        turn.take_answer_of(step);
    } else {
        turn.extend_answer_with(step);
    }
}

/// Of two replies to one message, a route, a label or a title is the one that is no sentence. A
/// handoff is one too, but comes before the answer.
fn is_better_answer<T>(new: &Draft<T>, last: &Draft<T>) -> bool {
    is_in_sentences(new) || (!is_in_sentences(last) && new.answer.len() > last.answer.len())
}

fn is_in_sentences<T>(turn: &Draft<T>) -> bool {
    turn.has_text && is_sentence(&turn.answer)
}

fn relation<T: Clone>(last: &Draft<T>, new: &Draft<T>, request: Request) -> Relation {
    let follows_within = |limit| is_within(limit, last.last_at, new.at);
    let is_soon = follows_within(MAX_GAP_BETWEEN_TASKS);
    let is_immediate = follows_within(MAX_GAP_OF_PROGRAM);
    let follows_model_call = last.request.is_some_and(|last| last.is_model_call);
    let are_model_calls = request.is_model_call && follows_model_call;
    let has_other_instructions = !task_of(last).eq(task_of(new));
    let is_other_task = are_model_calls && has_other_instructions && is_soon;

    if new.message == last.message && request.stage != Stage::Resuming {
        let was_a_call = last.is_answered() && new.tools.has_call_written_as(&last.answer);
        let goes_on = request.stage == Stage::AfterTools && (last.is_open() || was_a_call);
        let is_retry = are_model_calls && last.is_open() && is_immediate;
        let is_asked_again = !is_immediate && is_in_sentences(last) && is_in_sentences(new);
        return if goes_on || (is_retry && !is_other_task) {
            Relation::LaterStep
        } else if is_other_task && !is_asked_again {
            Relation::OtherTask
        } else {
            Relation::NextTurn
        };
    }

    // A customer can quote too. So a quotation counts only if it comes sooner than anyone can type,
    // or in a call to a model that is not the agent's usual one.
    let quotes_answer = quotes(&new.message, &last.answer);
    let quotes_message = if quotes_answer {
        quotes(&new.message.replace(&last.answer, "\n"), &last.message)
    } else {
        quotes(&new.message, &last.message)
    };
    let is_about_last = if quotes_message && quotes_answer {
        let is_bare_prompt = is_soon && new.instructions.is_none();
        is_immediate || (request.is_model_call && (has_other_instructions || is_bare_prompt))
    } else if quotes_message {
        let is_prompt = request.is_model_call && is_set_off(&new.message, &last.message);
        is_other_task || (is_prompt && is_immediate)
    } else {
        quotes_answer && is_other_task
    };
    if is_about_last && !request.has_history {
        Relation::SideTask
    } else if is_other_task && quotes(&last.message, &new.message) {
        Relation::Subject
    } else {
        Relation::NextTurn
    }
}

fn is_within(limit: TimeDelta, before: Option<Time>, after: Option<Time>) -> bool {
    match (before, after) {
        (Some(before), Some(after)) => after - before <= limit,
        _ => false,
    }
}

/// Iterates over the first letters of a turn's instructions, which leaves out any date or time.
fn task_of<T>(turn: &Draft<T>) -> impl Iterator<Item = char> {
    let instructions = turn.instructions.as_deref().unwrap_or_default();
    let letters = instructions.chars().filter(|c| c.is_alphabetic());
    letters.take(TASK_OPENING_LETTERS)
}

fn quotes(text: &str, quoted: &str) -> bool {
    quoted.len() >= MIN_QUOTED_BYTES && text.len() > quoted.len() && text.contains(quoted)
}

fn is_set_off(text: &str, quoted: &str) -> bool {
    let before = text.split(quoted).next().unwrap_or_default();
    before.trim_end_matches(' ').ends_with(QUOTE_MARKS)
}
