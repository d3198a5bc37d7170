//! A turn while its messages are still arriving, and what it becomes.

use std::sync::Arc;

use super::{Gap, Label, Message, Part, PreviousTurn, Recovery, Request, Role, ToolLog};
use crate::conversation::{Answer, Evidence, MAX_TURN_BYTES, NoAnswer};
use crate::time::Time;

/// The content of one turn. `T` is the origin of the records that it was assembled from.
#[derive(Clone, Debug, PartialEq)]
pub struct Exchange<T> {
    /// The origin of the record in which the customer began to speak.
    pub origin: T,
    /// The origin of the record that gave the answer, if one did.
    pub answer_origin: Option<T>,
    /// When the customer began to speak, if the source says.
    pub at: Option<Time>,
    /// The agent's instructions at that point.
    pub instructions: Option<Arc<str>>,
    /// What the customer said.
    pub message: String,
    /// What the agent answered.
    pub answer: Answer,
    /// Whether the answer was taken from the history in a later record.
    pub is_recovered: bool,
    /// The calls that the agent made in this turn, with their results.
    pub evidence: Vec<Evidence>,
    /// The labels on its messages.
    pub labels: Vec<Label>,
}

/// A turn that can still grow.
pub(super) struct Draft<T> {
    pub origin: T,
    pub answer_origin: Option<T>,
    pub at: Option<Time>,
    /// The time of its latest message.
    pub last_at: Option<Time>,
    pub instructions: Option<Arc<str>>,
    pub message: String,
    pub answer: String,
    /// Whether its answer has words, and not only fields or media.
    pub has_text: bool,
    pub tools: ToolLog,
    /// The request that began it, if it came from one.
    pub request: Option<Request>,
    /// Whether anyone but the customer has spoken or acted in it.
    pub has_reaction: bool,
    /// Why the turn cannot be judged, whatever its answer is.
    unreadable: Option<NoAnswer>,
    /// Why it has no answer, if it turns out to have none.
    gap: Option<Gap>,
    is_recovered: bool,
    labels: Vec<Label>,
    bytes: usize,
}

impl<T: Clone> Draft<T> {
    pub fn new(origin: T, at: Option<Time>) -> Self {
        Self {
            origin,
            answer_origin: None,
            at,
            last_at: at,
            instructions: None,
            message: String::new(),
            answer: String::new(),
            has_text: false,
            tools: ToolLog::default(),
            request: None,
            has_reaction: false,
            unreadable: None,
            gap: None,
            is_recovered: false,
            labels: Vec::new(),
            bytes: 0,
        }
    }

    pub fn is_answered(&self) -> bool {
        !self.answer.is_empty()
    }

    /// Returns whether the agent may not have finished with the turn.
    pub fn is_open(&self) -> bool {
        !self.is_answered() || self.tools.is_waiting()
    }

    /// Returns whether `text` is the last of the messages that the customer sent in this turn.
    pub fn ends_with_message(&self, text: &str) -> bool {
        let before = self.message.strip_suffix(text);
        before.is_some_and(|before| before.is_empty() || before.ends_with('\n'))
    }

    /// Adds a message from the customer, the agent or a tool.
    pub fn add(&mut self, message: Message, origin: &T) {
        let is_customer = message.role == Role::Customer;
        self.has_reaction |= !is_customer;
        self.at = self.at.or(message.at);
        self.last_at = message.at.or(self.last_at);
        self.labels.extend(message.labels);

        let mut separator = if message.is_chunk { "" } else { "\n" };
        for part in message.parts {
            if let Part::Missing(gap) = part {
                self.note_gap(gap, is_customer);
            } else if !self.has_room_for(&part) {
                self.drop_text();
            } else if let Some(text) = part.spoken() {
                if is_customer {
                    append(&mut self.message, separator, &text);
                } else {
                    append(&mut self.answer, separator, &text);
                    self.has_text |= matches!(part, Part::Text(_));
                    self.answer_origin = Some(origin.clone());
                }
                separator = "\n";
            } else {
                self.tools.add(part);
            }
        }
    }

    /// Takes a missing answer from a later record's history, if that is of this very turn.
    pub fn recover_answer(&mut self, previous: PreviousTurn) {
        let may_stand = match self.gap.map_or(Recovery::Any, |gap| gap.recovery) {
            Recovery::Never => false,
            Recovery::Any => true,
            Recovery::OfLength(chars) => previous.answer.chars().count() as u64 == chars,
        };
        if may_stand && !self.is_answered() && self.ends_with_message(&previous.message) {
            self.answer = previous.answer;
            self.is_recovered = true;
        }
    }

    /// Takes the answer of another account of this turn in place of its own, or why it has none.
    pub fn take_answer_of(&mut self, other: &mut Self) {
        self.answer = std::mem::take(&mut other.answer);
        self.has_text = other.has_text;
        self.answer_origin = other.answer_origin.take();
        self.gap = other.gap;
        self.unreadable = self.unreadable.or(other.unreadable);
        if other.instructions.is_some() {
            self.instructions = other.instructions.take();
        }
    }

    /// Adds the answer of a later part of this turn to its own. Either can repeat the other.
    pub fn extend_answer_with(&mut self, later: &mut Self) {
        if later.is_answered() && !later.answer.contains(&self.answer) {
            if self.answer.contains(&later.answer) {
                return;
            }
            if self.answer.len() + later.answer.len() > MAX_TURN_BYTES {
                return self.drop_text();
            }
            later.answer = format!("{}\n{}", self.answer, later.answer);
        }
        self.take_answer_of(later);
    }

    /// Takes the calls and the labels of another account of this turn.
    pub fn absorb(&mut self, other: Self) {
        self.tools.merge(other.tools);
        self.last_at = other.last_at.or(self.last_at);
        self.has_reaction |= other.has_reaction;
        if self.labels.is_empty() {
            self.labels = other.labels;
        }
    }

    pub fn finish(self) -> Exchange<T> {
        let answer = match self.unreadable {
            Some(reason) => Answer::Missing(reason),
            None if !self.answer.trim().is_empty() => Answer::Delivered(self.answer),
            None => Answer::Missing(self.gap.map_or(NoAnswer::NotFound, |gap| gap.reason)),
        };
        Exchange {
            origin: self.origin,
            answer_origin: self.answer_origin,
            at: self.at,
            instructions: self.instructions,
            message: self.message,
            answer,
            is_recovered: self.is_recovered,
            evidence: self.tools.into_evidence(),
            labels: self.labels,
        }
    }

    fn note_gap(&mut self, gap: Gap, is_customer: bool) {
        if gap.reason == NoAnswer::TooLarge {
            self.drop_text();
        } else if is_customer {
            self.unreadable.get_or_insert(gap.reason);
        } else {
            self.gap = Some(gap);
        }
    }

    /// Counts a part against the limit on a turn, so that a turn past it never grows in memory.
    fn has_room_for(&mut self, part: &Part) -> bool {
        self.bytes += part.text_bytes();
        self.bytes <= MAX_TURN_BYTES
    }

    fn drop_text(&mut self) {
        self.unreadable = Some(NoAnswer::TooLarge);
        self.bytes = MAX_TURN_BYTES + 1;
        self.message = String::new();
        self.answer = String::new();
        self.tools = ToolLog::default();
    }
}

fn append(text: &mut String, separator: &str, more: &str) {
    if !text.is_empty() {
        text.push_str(separator);
    }
    text.push_str(more);
}
