//! Makes turns out of the messages that the Agent Framework stores in its tables.

use af_model::conversation::{
    Answer, Dimension, DimensionValues, Evidence, EvidenceKind, NoAnswer, TraceRef, Turn,
};
use serde_json::Value;

use super::lookup::Lookup;
use super::{char_count, message_and_answer_chars, paths};
use crate::Rules;

/// The framework gives a reply the id of the message that it answers, after this prefix.
const REPLY_ID_PREFIX: &str = "assistant-";

/// A row of the framework's message table, with what its session's row adds.
pub struct StoredMessage {
    /// The row's number, which orders the messages.
    pub id: u64,
    pub session_id: String,
    pub message_id: Option<String>,
    /// The role, in lower case.
    pub role: String,
    pub channel: Option<String>,
    pub user_id: Option<String>,
    pub content: String,
    pub metadata: Value,
}

impl StoredMessage {
    fn is_reply(&self) -> bool {
        matches!(self.role.as_str(), "assistant" | "ai" | "agent")
    }

    /// Returns the id of the message that this one answers, if its own id says.
    fn answers_id(&self) -> Option<&str> {
        self.message_id.as_deref()?.strip_prefix(REPLY_ID_PREFIX)
    }
}

/// Returns the turn that begins with `message`. `later` are its session's messages that follow it.
pub fn turn(
    indexed: &TraceRef,
    message: &StoredMessage,
    later: &[StoredMessage],
    rules: &Rules,
) -> Turn {
    let reply = find_reply(message, later);
    let answer = match reply {
        Some(reply) if reply.content.trim().is_empty() => Answer::Missing(NoAnswer::NotFound),
        Some(reply) => Answer::Delivered(reply.content.clone()),
        None => Answer::Missing(NoAnswer::AgentError),
    };
    // A guardrail's reply to a blocked message carries the previous turn's intent.
    let blocked_route = &rules.profiles.framework.blocked_route;
    let agents_reply = reply.filter(|reply| reply.metadata["route"] != *blocked_route);

    let mut turn = Turn {
        message_id: message.message_id.clone(),
        dimensions: dimensions(message, agents_reply),
        user: message.content.clone(),
        answer,
        input_chars: char_count(&message.content),
        ..Turn::unread(indexed)
    };
    // The tables hold no tool results, and the judge must not take every amount for an invention.
    if agents_reply.is_some() {
        turn.evidence
            .push(Evidence::new(EvidenceKind::Unrecorded, "tools", ""));
    }
    let lookup = Lookup {
        input: &Value::Null,
        metadata: vec![&message.metadata],
        user_id: message.user_id.as_deref(),
    };
    turn.identity = lookup.identity(&rules.identity, &turn);
    turn.prompt_size = message_and_answer_chars(&turn);
    turn
}

fn dimensions(message: &StoredMessage, agents_reply: Option<&StoredMessage>) -> DimensionValues {
    let intent = agents_reply.and_then(|reply| paths::as_text(&reply.metadata["intent"]));
    let mut values = DimensionValues::default();
    values.set(Dimension::INTENT, intent);
    values.set(Dimension::CHANNEL, message.channel.clone());
    values
}

/// Overlapping requests interleave their rows, so a reply's id is trusted over its position.
fn find_reply<'a>(
    message: &StoredMessage,
    later: &'a [StoredMessage],
) -> Option<&'a StoredMessage> {
    let next_reply = later.first().filter(|next| next.is_reply());
    let Some(id) = message.message_id.as_deref() else {
        return next_reply;
    };
    let mut replies = later.iter().filter(|later| later.is_reply());
    match replies.find(|reply| reply.answers_id() == Some(id)) {
        Some(reply) => Some(reply),
        None => next_reply.filter(|reply| reply.answers_id().is_none()),
    }
}
