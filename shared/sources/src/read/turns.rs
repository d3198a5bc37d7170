//! Makes the turns that a source returns, out of what [`assemble`] makes of its records.

use std::sync::Arc;

use af_model::collection::MAX_EARLIER_TURNS;
use af_model::conversation::{
    Answer, DistinctInstructions, MAX_TURN_BYTES, NoAnswer, Placement, Provenance, TraceRef, Turn,
};
use af_model::dialogue::{Exchange, Message, Part, Record, RecordKind, Role, assemble};
use af_model::text::clip;
use chrono::TimeDelta;

use super::message_and_answer_chars;

/// A message's id is cut to this before a turn's number is added, so that both fit the ledger.
const MAX_NUMBERED_ID_BYTES: usize = 240;

/// A record that a trace holds.
pub type TraceRecord = Record<Arc<TraceOrigin>>;

/// What a trace says about a turn, besides its messages.
pub struct TraceOrigin {
    /// The turn with its ids, its time and its dimensions, but with no text.
    outline: Turn,
    placement: Placement,
    /// The size of the agent's prompt, if it was logged.
    prompt_size: Option<u64>,
}

impl TraceOrigin {
    pub fn new(indexed: &TraceRef, outline: Turn, prompt_size: Option<u64>) -> Self {
        Self {
            outline,
            placement: indexed.placement,
            prompt_size,
        }
    }

    /// Makes the record of some messages. One turn's that are past the size limit are let go here,
    /// so that they do not stay in memory while the rest of the batch is read.
    pub fn record(self, kind: RecordKind, messages: Vec<Message>) -> TraceRecord {
        let mut record = Record {
            at: Some(self.outline.at),
            origin: Arc::new(self),
            kind,
            messages,
            previous: None,
        };
        let parts = record.messages.iter().flat_map(|message| &message.parts);
        let bytes: usize = parts.map(Part::text_bytes).sum();
        if kind != RecordKind::Transcript && bytes > MAX_TURN_BYTES {
            record.kind = RecordKind::Turn;
            record.messages = missing_message(NoAnswer::TooLarge);
        }
        record
    }
}

/// Returns the messages of a turn of which nothing can be read.
pub fn missing_message(reason: NoAnswer) -> Vec<Message> {
    vec![Message::new(Role::Customer, vec![Part::missing(reason)])]
}

/// Returns the records of a trace of which nothing can be read. In a margin, it is not missed.
pub fn unreadable(indexed: &TraceRef, reason: NoAnswer) -> Vec<TraceRecord> {
    if !indexed.is_within_window() {
        return Vec::new();
    }
    let origin = TraceOrigin::new(indexed, Turn::unread(indexed), Some(0));
    vec![origin.record(RecordKind::Turn, missing_message(reason))]
}

/// A turn, and where its trace lies in relation to the window.
pub struct PlacedTurn {
    pub turn: Turn,
    pub placement: Placement,
}

/// Returns the turns of whole sessions. `records` returns a trace's, or `None` if it is gone.
pub fn of_sessions(
    traces: &[TraceRef],
    mut records: impl FnMut(&TraceRef) -> Option<Vec<TraceRecord>>,
) -> Vec<Turn> {
    let sessions = traces.chunk_by(TraceRef::same_session);
    within_window(sessions.map(|session| of_session(session.iter(), &mut records)))
}

/// Returns the turns of one session's traces, those in the window's margins included.
pub fn of_session<'a>(
    traces: impl Iterator<Item = &'a TraceRef>,
    mut records: impl FnMut(&TraceRef) -> Option<Vec<TraceRecord>>,
) -> Vec<PlacedTurn> {
    let records_or_gone =
        |trace| records(trace).unwrap_or_else(|| unreadable(trace, NoAnswer::TraceGone));
    let mut turns: Vec<_> = assemble(traces.flat_map(records_or_gone))
        .map(placed_turn)
        .collect();
    for of_one_trace in turns.chunk_by_mut(|a, b| a.turn.trace_id == b.turn.trace_id) {
        tell_apart(of_one_trace);
    }
    turns
}

fn placed_turn(exchange: Exchange<Arc<TraceOrigin>>) -> PlacedTurn {
    let origin = Arc::clone(&exchange.origin);
    let mut turn = origin.outline.clone();
    turn.at = exchange.at.unwrap_or(turn.at);
    let answered_in = exchange.answer_origin.as_ref();
    let answered_in = answered_in.map(|other| &other.outline.trace_id);
    let answer_place = if exchange.is_recovered {
        Some("the next turn's history".to_owned())
    } else {
        let other_trace = answered_in.filter(|id| **id != turn.trace_id);
        other_trace.map(|id| format!("the trace `{id}`"))
    };
    if let Some(place) = answer_place {
        turn.read_from.retain(|from| from.part != "answer");
        let part = "answer";
        turn.read_from.push(Provenance { part, place });
    }
    fill(&mut turn, exchange, origin.prompt_size);
    PlacedTurn {
        turn,
        placement: origin.placement,
    }
}

/// Gives a turn its text. `prompt_size` is the size of the agent's prompt, if it was logged.
pub fn fill<T>(turn: &mut Turn, exchange: Exchange<T>, prompt_size: Option<u64>) {
    turn.instructions = exchange.instructions;
    turn.user = exchange.message;
    turn.answer = exchange.answer;
    turn.evidence = exchange.evidence;
    turn.prompt_size = prompt_size.unwrap_or_else(|| message_and_answer_chars(turn));
    if turn.answer == Answer::Missing(NoAnswer::TooLarge) || turn.is_too_large() {
        turn.skip_as_too_large();
    }
}

/// Gives each of a trace's turns an id and a millisecond of its own. The file tells turns apart by
/// the one, and a score's id is made from the other.
///
/// The first turn keeps the id that it would have alone, so ids stay as they are if the trace grows.
fn tell_apart(turns: &mut [PlacedTurn]) {
    let [first, later @ ..] = turns else {
        return;
    };
    if later.is_empty() {
        return;
    }
    let first = &mut first.turn;
    let first_id = first
        .message_id
        .get_or_insert_with(|| first.trace_id.clone());
    let mut previous_at = first.at;
    for (PlacedTurn { turn, .. }, number) in later.iter_mut().zip(2..) {
        if turn.message_id.as_ref().is_none_or(|id| id == first_id) {
            turn.message_id = Some(numbered_id(first_id, number));
        }
        turn.at = turn.at.max(previous_at + TimeDelta::milliseconds(1));
        previous_at = turn.at;
    }
}

/// Returns the id of the nth turn among those that share `id`.
pub fn numbered_id(id: &str, number: usize) -> String {
    format!("{}-{number}", clip(id, MAX_NUMBERED_ID_BYTES))
}

/// Returns the sessions' turns that are in the window. The others only leave a mark on those.
pub fn within_window(sessions: impl Iterator<Item = Vec<PlacedTurn>>) -> Vec<Turn> {
    let mut turns = Vec::new();
    for session in sessions {
        let start = turns.len();
        let mut earlier = Vec::new();
        let mut continues = false;
        for PlacedTurn {
            mut turn,
            placement,
        } in session
        {
            match placement {
                Placement::Before => {
                    turn.instructions = None;
                    earlier.push(turn);
                }
                Placement::Within => turns.push(turn),
                Placement::After => continues = true,
            }
        }
        let own = &mut turns[start..];
        if let Some(first) = own.first_mut() {
            first.earlier = earlier.split_off(earlier.len().saturating_sub(MAX_EARLIER_TURNS));
        }
        if let Some(last) = own.last_mut() {
            last.continues = continues;
        }
    }
    // Each trace has its own copy of the instructions, and this leaves one copy of each text.
    DistinctInstructions::of(&turns).restore(&mut turns);
    turns
}
