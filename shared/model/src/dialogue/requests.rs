//! Decides whether a request begins a turn, goes on with the last one, or is no turn at all.

use chrono::TimeDelta;

use super::assemble::Assembly;
use super::draft::Draft;
use super::{Message, Request, Role, Stage};
use crate::text::clip;
use crate::time::Time;

/// An application's calls for one turn follow each other within this time.
const MAX_GAP_BETWEEN_TASKS: TimeDelta = TimeDelta::seconds(60);
/// What the agent says unasked later than this is a message of its own, and not the missing answer.
const MAX_GAP_BEFORE_REST: TimeDelta = TimeDelta::minutes(30);
/// A client retries a failed call within this time, and a customer takes longer to type it again.
const MAX_GAP_BEFORE_RETRY: TimeDelta = TimeDelta::seconds(10);
/// Two prompts are for different tasks if they differ this early. Later on, the prompts of one task
/// differ too, by the date or the customer's name.
const TASK_OPENING_BYTES: usize = 24;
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
    pub(super) fn add_request(
        &mut self,
        messages: Vec<Message>,
        origin: &T,
        request: Request,
        has_history: bool,
    ) {
        if !messages
            .iter()
            .any(|message| message.role == Role::Customer)
        {
            return self.continue_last_turn(messages, origin);
        }
        let Some(mut new) = Self::drafts_of(messages, origin).pop_back() else {
            return;
        };
        new.request = Some(request);
        let Some(last) = self.turns.back_mut() else {
            return self.turns.push_back(new);
        };
        match relation(last, &new, request, has_history) {
            Relation::NextTurn => {
                if request.stage == Stage::Resuming {
                    new.tools.return_repeats_to(&mut last.tools);
                }
                self.turns.push_back(new);
            }
            Relation::LaterStep => {
                last.take_answer_of(&mut new);
                last.absorb(new);
            }
            // A route, a label or a title is shorter than an answer.
            Relation::OtherTask if new.answer.len() > last.answer.len() => *last = new,
            Relation::OtherTask if new.tools.is_waiting() => *last = new,
            Relation::OtherTask | Relation::SideTask => {}
            Relation::Subject => *last = new,
        }
    }

    /// Adds a request in which the customer says nothing, if the last turn is still open.
    fn continue_last_turn(&mut self, messages: Vec<Message>, origin: &T) {
        let at = messages.first().and_then(|first| first.at);
        let is_unfinished = |last: &&mut Draft<T>| {
            last.is_open() && is_within(MAX_GAP_BEFORE_REST, last.last_at, at)
        };
        let Some(last) = self.turns.back_mut().filter(is_unfinished) else {
            return;
        };
        let mut rest = Draft::new(origin.clone(), None);
        for message in messages {
            rest.add(message, origin);
        }
        if rest.is_answered() {
            last.take_answer_of(&mut rest);
        }
        last.absorb(rest);
    }
}

fn relation<T: Clone>(
    last: &Draft<T>,
    new: &Draft<T>,
    request: Request,
    has_history: bool,
) -> Relation {
    let follows_within = |limit| is_within(limit, last.last_at, new.at);
    let is_soon = follows_within(MAX_GAP_BETWEEN_TASKS);
    let follows_model_call = last.request.is_some_and(|last| last.is_model_call);
    let are_model_calls = request.is_model_call && follows_model_call;
    let is_other_task = are_model_calls && task_of(last) != task_of(new);

    if new.message == last.message && request.stage != Stage::Resuming {
        let was_a_call = last.is_answered() && new.tools.has_call_written_as(&last.answer);
        let goes_on = request.stage == Stage::AfterTools && (last.is_open() || was_a_call);
        let is_retry = are_model_calls && last.is_open() && follows_within(MAX_GAP_BEFORE_RETRY);
        return if goes_on || (is_retry && !is_other_task) {
            Relation::LaterStep
        } else if is_other_task && is_soon {
            Relation::OtherTask
        } else {
            Relation::NextTurn
        };
    }
    if !is_soon {
        return Relation::NextTurn;
    }

    // A customer can quote too, so one quotation counts only in a bare call to a model.
    let quotes_message = quotes(&new.message, &last.message);
    let quotes_answer = quotes(&new.message, &last.answer);
    let is_prompt = request.is_model_call && is_set_off(&new.message, &last.message);
    let is_about_last = (quotes_message && (quotes_answer || is_prompt))
        || (is_other_task && (quotes_message || quotes_answer));
    if is_about_last && !has_history {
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

fn task_of<T>(turn: &Draft<T>) -> Option<&str> {
    let instructions = turn.instructions.as_deref()?;
    Some(clip(instructions, TASK_OPENING_BYTES))
}

fn quotes(text: &str, quoted: &str) -> bool {
    quoted.len() >= MIN_QUOTED_BYTES && text.len() > quoted.len() && text.contains(quoted)
}

fn is_set_off(text: &str, quoted: &str) -> bool {
    let before = text.split(quoted).next().unwrap_or_default();
    before.trim_end_matches(' ').ends_with(QUOTE_MARKS)
}
