//! Writes a session as rows that the file source reads back as the same turns.

use std::collections::BTreeMap;

use af_model::conversation::{Answer, Evidence, EvidenceKind, NoAnswer, Turn, with_earlier};
use af_model::time::Time;
use serde::Serialize;

/// One turn of a chat, as a row of a file.
#[derive(Debug, Serialize)]
pub struct TurnRow<'a> {
    session_id: &'a str,
    /// It keeps the turns in order, and a repeated one from being taken for a copy of its row.
    turn: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<Time>,
    /// Instructions stay in force, so a row has only those that are new.
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<&'a str>,
    user_message: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCallRow<'a>>,
    agent_message: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    no_answer: Option<NoAnswer>,
    metadata: BTreeMap<&'a str, &'a str>,
}

#[derive(Debug, Serialize)]
struct ToolCallRow<'a> {
    /// It keeps a call that has no result from taking that of a later one.
    id: String,
    name: &'a str,
    arguments: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_retrieval: bool,
}

/// Returns a row for each of a session's turns, with those from before its run's window.
pub fn turn_rows<'a>(session_id: &'a str, session: &'a [Turn]) -> Vec<TurnRow<'a>> {
    let mut rows = Vec::new();
    let mut first_instructions = None;
    let mut in_force = None;
    for (turn, number) in with_earlier(session).zip(1..) {
        let mut row = TurnRow::new(session_id, number, turn);
        if let Some(text) = turn.instructions.as_deref()
            && in_force != Some(text)
        {
            row.system = Some(added_to(first_instructions, text));
            first_instructions.get_or_insert(text);
            in_force = Some(text);
        }
        rows.push(row);
    }
    rows
}

/// A chat's later instructions are read as an addition to its first ones.
fn added_to<'a>(first: Option<&str>, text: &'a str) -> &'a str {
    let rest = first.and_then(|first| text.strip_prefix(first)?.strip_prefix("\n\n"));
    rest.unwrap_or(text)
}

impl<'a> TurnRow<'a> {
    fn new(session_id: &'a str, number: usize, turn: &'a Turn) -> Self {
        let numbered = turn.evidence.iter().enumerate();
        let calls =
            numbered.map(|(position, call)| ToolCallRow::new(format!("{number}-{position}"), call));
        let dimensions = turn.dimensions.iter();
        Self {
            session_id,
            turn: number,
            timestamp: turn.time_is_known.then_some(turn.at),
            system: None,
            user_message: &turn.user,
            tool_calls: calls.collect(),
            agent_message: turn.answer.text(),
            no_answer: match turn.answer {
                Answer::Delivered(_) => None,
                Answer::Missing(reason) => Some(reason),
            },
            metadata: dimensions.map(|(key, value)| (key.name(), value)).collect(),
        }
    }
}

impl<'a> ToolCallRow<'a> {
    fn new(id: String, evidence: &'a Evidence) -> Self {
        let is_recorded = evidence.kind != EvidenceKind::Unrecorded;
        Self {
            id,
            name: &evidence.name,
            arguments: &evidence.arguments,
            result: is_recorded.then_some(&evidence.text),
            is_error: evidence.kind == EvidenceKind::FailedTool,
            is_retrieval: evidence.kind == EvidenceKind::Retrieved,
        }
    }
}
