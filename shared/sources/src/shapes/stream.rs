//! Puts a streamed answer together again.

use af_config::Term;
use af_model::dialogue::{Part, Role};
use serde_json::{Deserializer, Value};

use super::payload::{Context, Side};
use super::text::{are_cut_apart, is_prose};
use super::{Reach, Shapes};
use crate::limits::{MAX_ROW_BYTES, estimated_memory};

/// A server-sent event with this as its data ends the stream.
const END_OF_STREAM: &str = "[DONE]";
/// In the AI SDK's line protocol, text is on the lines that begin with this.
const TEXT_LINE_PREFIX: &str = "0:";

/// The parts of a run of chunks so far.
#[derive(Default)]
pub struct Chunks {
    text: String,
    pieces: usize,
    others: Vec<Part>,
}

impl Chunks {
    pub fn is_empty(&self) -> bool {
        self.pieces == 0 && self.others.is_empty()
    }

    pub fn extend(&mut self, parts: Vec<Part>) {
        for part in parts {
            match (part, self.others.last_mut()) {
                (Part::Text(piece), _) => self.push_text(piece),
                // Only the first chunk of a call names it. The rest bring pieces of its arguments.
                (Part::ToolCall(piece), Some(Part::ToolCall(call))) if piece.name.is_empty() => {
                    call.arguments.push_str(&piece.arguments);
                }
                (Part::Reasoning, _) => {}
                (other, _) => self.others.push(other),
            }
        }
    }

    /// Some streams send all the text so far each time, and many end by sending all of it again.
    fn push_text(&mut self, piece: String) {
        let is_repeat = self.pieces > 1 || piece.len() > self.text.len() || piece.contains(' ');
        if is_repeat && piece.starts_with(self.text.trim_end()) && !self.text.trim().is_empty() {
            self.text = piece;
        } else {
            self.text.push_str(&piece);
        }
        self.pieces += 1;
    }

    pub fn into_parts(self) -> Vec<Part> {
        let is_traffic = |part: &Part| part.is_tool_traffic();
        let (mut parts, beside): (Vec<_>, Vec<_>) = self.others.into_iter().partition(is_traffic);
        if !self.text.is_empty() {
            parts.push(Part::Text(self.text));
        }
        parts.extend(beside);
        parts
    }
}

impl Shapes<'_> {
    /// Reads a text that is a whole stream: server-sent events, or JSON values one after another.
    pub(super) fn stream_in(&self, text: &str, depth: usize) -> Option<Vec<Part>> {
        let start = text.trim_start();
        let is_named = |name| start.starts_with(name);
        let read_events: fn(&Self, &str) -> Option<Vec<Value>> = if start.starts_with('{') {
            |_, text| values_in_a_row(text)
        } else if ["data:", "event:", "id:", "retry:", ":"]
            .into_iter()
            .any(is_named)
        {
            |shapes, text| shapes.server_sent_events(text)
        } else if start.get(1..2) == Some(":") {
            |_, text| prefixed_lines(text)
        } else {
            return None;
        };
        if estimated_memory(text.as_bytes()) > MAX_ROW_BYTES {
            return None;
        }
        let mut chunks = Chunks::default();
        for event in read_events(self, start)? {
            chunks.extend(self.event_parts(&event, depth));
        }
        Some(chunks.into_parts())
    }

    /// Reads a list that holds no messages. Its items are chunks, or else separate texts.
    pub(super) fn list_of_pieces(
        &self,
        items: &[Value],
        context: Context,
        depth: usize,
    ) -> Vec<Part> {
        let pieces = items.iter().flat_map(|item| self.event_parts(item, depth));
        let pieces: Vec<_> = pieces.collect();
        let is_marked = |item: &Value| {
            let fields = item.as_object().map(|object| self.lexicon.fields(object));
            fields.is_some_and(|fields| fields.has(Term::ChunkMarks) || self.is_chunk(&fields))
        };
        let is_cut = |pair: &[Part]| match pair {
            [Part::Text(first), Part::Text(second)] => are_cut_apart(first, second),
            _ => false,
        };
        let has_grown = |pair: &[Part]| match pair {
            [Part::Text(first), Part::Text(second)] => second.starts_with(first.as_str()),
            _ => false,
        };
        let is_stream = items.iter().any(is_marked)
            || pieces.windows(2).any(is_cut)
            || (pieces.len() > 1 && pieces.windows(2).all(has_grown));
        if !is_stream {
            return without_bookkeeping(pieces, items, context);
        }
        let mut chunks = Chunks::default();
        chunks.extend(pieces);
        chunks.into_parts()
    }

    fn event_parts(&self, event: &Value, depth: usize) -> Vec<Part> {
        if let Value::String(piece) = event {
            return vec![Part::Text(piece.clone())];
        }
        let context = Context {
            side: Side::Output,
            reach: Reach::LastTwoTurns,
            known_ids: &[],
        };
        let Some(mut logged) = self.unwrap(event, context, depth + 1) else {
            return Vec::new();
        };
        let own = logged.messages.split_off(logged.tail_start());
        let said = own
            .into_iter()
            .filter(|one| matches!(one.role, Role::Agent | Role::Tool));
        said.flat_map(|message| message.parts).collect()
    }

    fn server_sent_events(&self, text: &str) -> Option<Vec<Value>> {
        let mut events = Vec::new();
        let mut is_spoken = true;
        let mut data_lines = 0;
        for line in text.lines() {
            let (name, rest) = line.split_once(':').unwrap_or((line, ""));
            let rest = rest.strip_prefix(' ').unwrap_or(rest);
            match name {
                "event" => {
                    let unspoken = [Term::ReasoningTypes, Term::UnspokenTypes, Term::ToolTypes];
                    let has_type = |term| self.lexicon.type_has(term, rest);
                    is_spoken = !unspoken.into_iter().any(has_type);
                }
                "data" => {
                    data_lines += 1;
                    if is_spoken && rest.trim() != END_OF_STREAM {
                        events.push(event_data(rest));
                    }
                }
                "" if line.is_empty() => is_spoken = true,
                "" | "id" | "retry" => {}
                _ => return None,
            }
        }
        // One line such as `data: 10/09` is a sentence, in Portuguese.
        (data_lines > 1 || events.iter().any(Value::is_object)).then_some(events)
    }
}

/// A function can return its answer in a tuple, beside ids and numbers. A list of nothing but texts
/// is the agent's bubbles, of which one can be a code that the customer was sent.
fn without_bookkeeping(mut pieces: Vec<Part>, items: &[Value], context: Context) -> Vec<Part> {
    let is_known_id = |text: &str| context.known_ids.contains(&text);
    let shows_tuple = |item: &Value| match item {
        Value::String(text) => is_known_id(text),
        other => !other.is_object(),
    };
    let is_words = |piece: &Part| matches!(piece, Part::Text(text) if is_prose(text));
    if items.iter().any(shows_tuple) && pieces.iter().any(is_words) {
        pieces.retain(|piece| !matches!(piece, Part::Text(_)) || is_words(piece));
    }
    pieces
}

/// A piece that only looks like a number stays the text that it is.
fn event_data(data: &str) -> Value {
    let parsed = serde_json::from_str(data).ok();
    let is_json = |value: &Value| value.is_object() || value.is_array() || value.is_string();
    parsed.filter(is_json).unwrap_or_else(|| data.into())
}

fn values_in_a_row(text: &str) -> Option<Vec<Value>> {
    let values = Deserializer::from_str(text).into_iter();
    let values: Vec<Value> = values.collect::<Result<_, _>>().ok()?;
    (values.len() > 1).then_some(values)
}

/// Reads lines such as `0:"Hello"`, each of which is one character, a colon and JSON.
fn prefixed_lines(text: &str) -> Option<Vec<Value>> {
    let mut events = Vec::new();
    for line in text.lines() {
        let value: Value = serde_json::from_str(line.get(TEXT_LINE_PREFIX.len()..)?).ok()?;
        if value.is_object() || (line.starts_with(TEXT_LINE_PREFIX) && value.is_string()) {
            events.push(value);
        }
    }
    events.iter().any(Value::is_string).then_some(events)
}
