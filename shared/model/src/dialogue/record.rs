//! A record: what one row or one trace logged of a conversation.

use super::Message;
use crate::time::Time;

/// The messages of one row or trace. `T` is whatever else its source knows about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Record<T> {
    /// Where it came from. Each turn that begins in it gets a copy.
    pub origin: T,
    /// The time of those of its messages that have none of their own.
    pub at: Option<Time>,
    /// How it relates to the session's other records.
    pub kind: RecordKind,
    /// Its messages, in order.
    pub messages: Vec<Message>,
    /// The turn before it, as its own history shows that.
    pub previous: Option<PreviousTurn>,
}

impl<T> Record<T> {
    /// Makes a record that has no time and no history.
    pub fn new(origin: T, kind: RecordKind, messages: Vec<Message>) -> Self {
        Self {
            origin,
            at: None,
            kind,
            messages,
            previous: None,
        }
    }
}

/// How a record relates to the other records of its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// It is exactly one turn, and a new one.
    Turn,
    /// It is one request, which can begin a turn, go on with one, or be a side task.
    Request(Request),
    /// It is a run of turns, of which earlier records may hold some already.
    Transcript,
    /// Its messages are new, and follow those of the record before it.
    Messages,
}

/// What a request's shape says about its place in the conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// How far its turn had come when it was made.
    pub stage: Stage,
    /// Whether it is a bare call to a model, as a proxy logs it. An application can make several of
    /// those for one turn.
    pub is_model_call: bool,
    /// Whether it repeats anything that the agent said before the customer's last message.
    pub has_history: bool,
}

/// How far a turn had come when a request was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The customer had just spoken.
    Opening,
    /// The agent had called tools since the customer spoke.
    AfterTools,
    /// The agent had stopped to ask something, and the request brings the customer's reply. It
    /// repeats the calls that were made before the stop.
    Resuming,
}

/// A message and its answer, as a later request's history shows them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreviousTurn {
    /// What the customer said.
    pub message: String,
    /// What the agent answered.
    pub answer: String,
}
