//! Assembles a session's messages into turns.
//!
//! A turn begins when the customer speaks after someone else has. Its answer is all that the agent
//! says until the next turn, and its evidence is the calls that the agent makes meanwhile.

use std::collections::VecDeque;
use std::sync::Arc;

use chrono::TimeDelta;

use super::draft::Draft;
use super::{Exchange, Message, Part, Record, RecordKind, Role, ToolLog};
use crate::time::Time;

/// A record can change this many turns before it. Older ones are given out, so that a thread of any
/// length takes no more memory than the longest session that is judged.
pub(super) const MAX_OPEN_TURNS: usize = 2000;
/// A result can come this many turns after its call, as when the customer has to confirm the call.
const MAX_TURNS_TO_RESULT: usize = 5;
/// A system message that is sent again is looked for among this many of the first ones.
const MAX_REPEATS_SEARCHED: usize = 16;
/// After this long a silence, a message is no part of the turn before it.
const MAX_PAUSE: TimeDelta = TimeDelta::hours(4);

/// Returns the turns of one session, given its records in order.
pub fn assemble<T: Clone>(
    records: impl IntoIterator<Item = Record<T>>,
) -> impl Iterator<Item = Exchange<T>> {
    let mut records = records.into_iter().fuse();
    let mut session = Assembly::new();
    std::iter::from_fn(move || {
        while session.turns.len() <= MAX_OPEN_TURNS
            && let Some(record) = records.next()
        {
            session.add_record(record);
        }
        session.turns.pop_front().map(Draft::finish)
    })
}

/// A session's turns so far.
pub(super) struct Assembly<T> {
    pub turns: VecDeque<Draft<T>>,
    instructions: Instructions,
    /// What the agent looked up before the customer spoke, which the first turn gets.
    opening_tools: ToolLog,
}

impl<T: Clone> Assembly<T> {
    fn new() -> Self {
        Self {
            turns: VecDeque::new(),
            instructions: Instructions::default(),
            opening_tools: ToolLog::default(),
        }
    }

    /// Returns the turns that some messages make by themselves.
    pub fn drafts_of(messages: Vec<Message>, origin: &T) -> VecDeque<Draft<T>> {
        let mut alone = Self::new();
        alone.add_messages(messages, origin);
        alone.turns
    }

    fn add_record(&mut self, mut record: Record<T>) {
        let mut at = record.at;
        for message in &mut record.messages {
            at = message.at.or(at);
            message.at = at;
        }
        if let Some(previous) = record.previous
            && let Some(last) = self.turns.back_mut()
        {
            last.recover_answer(previous);
        }
        let messages = record.messages;
        let origin = &record.origin;
        match record.kind {
            RecordKind::Turn => self.turns.extend(Self::drafts_of(messages, origin)),
            RecordKind::Request(request) => self.add_request(messages, origin, request),
            RecordKind::Transcript => self.add_transcript(messages, origin),
            RecordKind::Messages => self.add_messages(messages, origin),
        }
    }

    pub fn add_messages(&mut self, messages: Vec<Message>, origin: &T) {
        for message in messages {
            match message.role {
                Role::Note => {}
                Role::Instructions => self.add_instructions(message),
                Role::Customer => self.add_from_customer(message, origin),
                Role::Agent | Role::Tool => self.add_reaction(message, origin),
            }
        }
    }

    fn add_instructions(&mut self, message: Message) {
        for part in message.parts {
            if let Part::Instructions(text) = part {
                self.instructions.add(text);
            }
        }
    }

    fn add_from_customer(&mut self, message: Message, origin: &T) {
        let goes_on = self.turns.back().is_some_and(|last| {
            !last.has_reaction && !message.starts_turn && !is_long_pause(last.last_at, message.at)
        });
        if !goes_on {
            let mut turn = Draft::new(origin.clone(), message.at);
            turn.instructions = self.instructions.current();
            turn.tools = std::mem::take(&mut self.opening_tools);
            self.turns.push_back(turn);
        }
        self.instructions.end_group();
        if let Some(last) = self.turns.back_mut() {
            last.add(message, origin);
        }
    }

    fn add_reaction(&mut self, mut message: Message, origin: &T) {
        self.give_late_results_to_their_turns(&mut message);
        let Some(last) = self.turns.back_mut() else {
            // A greeting before the customer's first message is left out.
            for part in message.parts {
                self.opening_tools.add(part);
            }
            return;
        };
        // What the agent sends unasked much later, such as a reminder, is no part of its answer.
        if last.is_open() || !is_long_pause(last.last_at, message.at) {
            if !last.is_answered() && message.speaks() {
                last.instructions = self.instructions.current().or(last.instructions.take());
            }
            last.add(message, origin);
        }
    }

    /// Moves each result whose call was made in an earlier turn to that turn.
    fn give_late_results_to_their_turns(&mut self, message: &mut Message) {
        let mut own_call = None;
        for part in std::mem::take(&mut message.parts) {
            let turns_back = match &part {
                Part::ToolCall(call) => {
                    own_call = Some(call.id.clone());
                    None
                }
                Part::ToolResult(result) if own_call.as_ref() != Some(&result.id) => {
                    let mut recent = self.turns.iter().rev().take(MAX_TURNS_TO_RESULT + 1);
                    recent.position(|turn| turn.tools.awaits(&result.id))
                }
                _ => None,
            };
            match turns_back {
                Some(back @ 1..) => {
                    let position = self.turns.len() - 1 - back;
                    self.turns[position].tools.add(part);
                }
                _ => message.parts.push(part),
            }
        }
    }
}

fn is_long_pause(since: Option<Time>, until: Option<Time>) -> bool {
    match (since, until) {
        (Some(since), Some(until)) => until - since > MAX_PAUSE,
        _ => false,
    }
}

/// The instructions in force: the first group of system messages, and the latest group after it.
/// Keeping every group would make a long chat's instructions grow with each turn.
#[derive(Default)]
struct Instructions {
    first: Vec<Arc<str>>,
    latest: Vec<Arc<str>>,
    /// Whether the customer has spoken since the first group began.
    is_first_complete: bool,
    /// Whether the customer has spoken since the latest group began.
    is_latest_complete: bool,
    /// All of them as one text, which turns share until a message is added.
    joined: Option<Arc<str>>,
}

impl Instructions {
    fn add(&mut self, text: Arc<str>) {
        let mut opening = self.first.iter().take(MAX_REPEATS_SEARCHED);
        if opening.any(|known| *known == text) || self.latest.last() == Some(&text) {
            return;
        }
        if !self.is_first_complete {
            self.first.push(text);
        } else if std::mem::take(&mut self.is_latest_complete) {
            self.latest = vec![text];
        } else {
            self.latest.push(text);
        }
        self.joined = None;
    }

    fn end_group(&mut self) {
        self.is_first_complete = !self.first.is_empty();
        self.is_latest_complete = true;
    }

    fn current(&mut self) -> Option<Arc<str>> {
        if self.joined.is_none() {
            self.joined = match [&*self.first, &*self.latest].concat().as_slice() {
                [] => None,
                [only] => Some(Arc::clone(only)),
                several => Some(several.join("\n\n").into()),
            };
        }
        self.joined.clone()
    }
}
