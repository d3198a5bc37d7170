//! Makes records out of the messages that the Agent Framework stores in its tables.

use af_model::conversation::{Dimension, DimensionValues, EvidenceKind, NoAnswer, TraceRef, Turn};
use af_model::dialogue::{Message, Part, RecordKind, Role, ToolResult};
use serde_json::Value;

use super::lookup::Lookup;
use super::turns::{TraceOrigin, TraceRecord};
use super::{char_count, paths};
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

/// Returns the record of the turn that begins with `message`. `later` are its session's messages
/// that follow it.
pub fn record(
    indexed: &TraceRef,
    message: &StoredMessage,
    later: &[StoredMessage],
    rules: &Rules,
) -> TraceRecord {
    let reply = find_reply(message, later);
    // A guardrail's reply to a blocked message carries the previous turn's intent.
    let blocked_route = &rules.profiles.framework.blocked_route;
    let agents_reply = reply.filter(|reply| reply.metadata["route"] != *blocked_route);

    let mut parts = Vec::new();
    // The tables hold no tool results, and the judge must not take every amount for an invention.
    if agents_reply.is_some() {
        let unrecorded = ToolResult::new(EvidenceKind::Unrecorded, "tools", "");
        parts.push(Part::ToolResult(unrecorded));
    }
    parts.push(match reply {
        Some(reply) => Part::Text(reply.content.clone()),
        None => Part::missing(NoAnswer::AgentError),
    });
    let messages = vec![
        Message::saying(Role::Customer, &message.content),
        Message::new(Role::Agent, parts),
    ];

    let mut outline = Turn {
        message_id: message.message_id.clone(),
        dimensions: dimensions(message, agents_reply),
        input_chars: char_count(&message.content),
        ..Turn::unread(indexed)
    };
    let lookup = Lookup {
        input: &Value::Null,
        metadata: vec![&message.metadata],
        user_id: message.user_id.as_deref(),
    };
    outline.identity = lookup.identity(&rules.identity, &outline);
    TraceOrigin::new(indexed, outline, None).record(RecordKind::Turn, messages)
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
