//! Turns from the messages that the Agent Framework stores.

use af_ledger::Message;
use af_model::index::TraceRef;
use af_model::turn::{Answer, Evidence, EvidenceKind, NoAnswer, Turn};

use super::{Parts, paths, text_size};
use crate::Rules;

/// `later` are the messages of its session that follow `asked`.
pub fn turn(indexed: &TraceRef, asked: &Message, later: &[&Message], rules: &Rules) -> Turn {
    let is_reply = |message: &&&Message| matches!(&*message.role, "assistant" | "ai" | "agent");
    // Overlapping requests interleave their rows, so a reply's id is trusted over its place.
    let reply_id = asked
        .message_id
        .as_ref()
        .map(|id| format!("assistant-{id}"));
    let by_id = later
        .iter()
        .filter(is_reply)
        .find(|reply| reply_id.is_some() && reply.message_id == reply_id);
    let is_claimed = |reply: &&&Message| {
        reply_id.is_some()
            && reply
                .message_id
                .as_ref()
                .is_some_and(|id| id.starts_with("assistant-"))
    };
    let reply = by_id.or_else(|| {
        later
            .first()
            .filter(is_reply)
            .filter(|reply| !is_claimed(reply))
    });

    let parts = Parts {
        input: &serde_json::Value::Null,
        metadata: vec![&asked.metadata],
        user_id: asked.user_id.as_deref(),
    };
    // A blocked message carries the previous turn's intent.
    let routed =
        reply.filter(|reply| reply.metadata["route"] != *rules.profiles.framework.blocked_route);
    let unknown = Evidence {
        kind: EvidenceKind::ToolResult,
        name: "tools".to_owned(),
        text: "[results not recorded]".to_owned(),
    };
    let mut turn = Turn {
        message_id: asked.message_id.clone(),
        channel: asked.channel.clone(),
        intent: routed.and_then(|reply| paths::text(&reply.metadata["intent"])),
        user: asked.content.clone(),
        answer: match reply {
            Some(reply) if reply.content.trim().is_empty() => Answer::Missing(NoAnswer::NotFound),
            Some(reply) => Answer::Delivered(reply.content.clone()),
            None => Answer::Missing(NoAnswer::AgentError),
        },
        // The tables hold no tool results, and the judge must not take every amount for an invention.
        evidence: Vec::from_iter(routed.map(|_| unknown)),
        input_chars: asked.content.chars().count() as u64,
        ..Turn::unread(indexed)
    };
    turn.identity = parts.identity(&rules.identity, &turn);
    turn.prompt_size = text_size(&turn);
    turn
}
