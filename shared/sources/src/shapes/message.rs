//! Reads one message.

use af_config::Term;
use af_model::dialogue::{Label, Message, Part, Role, ToolCall};
use serde_json::Value;

use super::parts::{Content, attachments, media_by_type};
use super::role::Sender;
use super::structured::Author;
use super::tools::{Expected, arguments_text};
use super::{Fields, MAX_DEPTH, Shapes, TimeError, decoded};

/// An unknown role is quoted only if it is one short word in one case, as no person's name is.
const MAX_QUOTED_ROLE_BYTES: usize = 24;

/// Why a message cannot be read in full. A trace goes on without it, and a file is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ShapeError {
    /// Its role is under this key, and has this name if that is safe to quote.
    UnknownRole { key: String, name: Option<String> },
    /// It has these keys, and none is known to hold a role.
    NoRole(String),
    /// It has these keys, and none is known to hold what was said.
    NoContent(String),
    /// It seems to have a name under `key`, and what was said under another of `keys`.
    NameForText {
        key: String,
        keys: String,
        term: Term,
    },
    /// Its time, under this key, cannot be read.
    Time(String, TimeError),
}

/// A message, with what else its object said.
pub struct ReadMessage {
    pub message: Message,
    pub problem: Option<ShapeError>,
    /// Whether its time is only a day.
    pub is_date_only: bool,
    /// Whether its role was under another key than `role`, as it is in a dialogue between people.
    pub names_speaker: bool,
}

impl From<Message> for ReadMessage {
    fn from(message: Message) -> Self {
        Self {
            message,
            problem: None,
            is_date_only: false,
            names_speaker: false,
        }
    }
}

impl Shapes<'_> {
    /// Reads an object, a `[role, text]` pair, or a text that holds either. Returns `None` if it is
    /// from nobody known. The message's texts are not cleaned yet.
    pub(super) fn raw_message(&self, value: &Value, depth: usize) -> Option<ReadMessage> {
        if depth > MAX_DEPTH {
            return None;
        }
        match &*decoded(value) {
            Value::Object(object) => self.object_message(&self.lexicon.fields(object), depth),
            Value::Array(pair) => {
                let [name, said] = pair.as_slice() else {
                    return None;
                };
                let sender = self.sender_named(name.as_str()?)?;
                let parts = self.said_by(sender, said, depth).parts;
                Some(ReadMessage {
                    names_speaker: true,
                    ..Message::new(sender.role, parts).into()
                })
            }
            _ => None,
        }
    }

    /// Reads a row of a file that is one message.
    pub fn row_message(&self, row: &Fields) -> Option<ReadMessage> {
        let mut read = self.object_message(row, 0)?;
        if !read.message.is_chunk {
            self.clean_message(&mut read.message);
        }
        Some(read)
    }

    pub(super) fn clean_message(&self, message: &mut Message) {
        message.parts = self.clean(std::mem::take(&mut message.parts), message.role);
    }

    pub(super) fn object_message(&self, fields: &Fields, depth: usize) -> Option<ReadMessage> {
        let mut read = match self.sender(fields) {
            Some(sender) => self.message_from(sender, fields, depth),
            None => self.message_without_role(fields, depth)?,
        };
        if read.message.at.is_none() {
            match self.time_of(fields) {
                Ok(time) => {
                    read.message.at = time.map(|time| time.at);
                    read.is_date_only = time.is_some_and(|time| time.is_date_only);
                }
                Err((key, error)) => read.problem = Some(ShapeError::Time(key.to_owned(), error)),
            }
        }
        read.message.labels.extend(labels_of(fields));
        Some(read)
    }

    /// An object with no role can wrap a message, or be a call or a result by itself.
    fn message_without_role(&self, fields: &Fields, depth: usize) -> Option<ReadMessage> {
        for field in fields.all(Term::MessageWrapper) {
            if let Some(mut inner) = self.raw_message(field.value, depth + 1) {
                inner.message.is_chunk |= self.is_chunk(fields);
                return Some(inner);
            }
        }
        if fields.has(Term::Role) && !fields.has(Term::CallId) {
            return None;
        }
        if self.is_unspoken(fields) {
            return None;
        }
        Some(with_true_role(Role::Agent, self.tool_parts(fields)?).into())
    }

    fn message_from(&self, sender: Sender, outer: &Fields, depth: usize) -> ReadMessage {
        // A serialised class keeps its fields one level down.
        let wrappers = outer.all(Term::MessageWrapper);
        let objects = wrappers.iter().filter_map(|field| field.value.as_object());
        let mut wrappers: Vec<_> = objects.map(|inner| self.lexicon.fields(inner)).collect();
        let has_own_content = outer
            .all(Term::Content)
            .iter()
            .any(|field| !field.is(Term::MessageWrapper) || !field.value.is_object());
        let holder = wrappers.iter().position(|inner| inner.has(Term::Content));
        let holder = holder.filter(|_| !has_own_content);
        let inner = holder.map(|position| wrappers.remove(position));
        let fields = inner.as_ref().unwrap_or(outer);

        let mut content = self.content_of(sender, fields, depth);
        let has_calls = content.parts.iter().any(Part::is_tool_traffic);
        if sender.role == Role::Agent && !has_calls {
            // The same calls can be listed in two places, of which the first counts.
            let places = std::iter::once(fields).chain(&wrappers);
            let mut listed = places.map(|place| self.listed_calls(place));
            let calls = listed.find(|calls| !calls.is_empty());
            content.parts.extend(calls.unwrap_or_default());
        }
        if sender.role == Role::Agent {
            content.parts.extend(self.documents(fields));
        }

        let is_lost = content.parts.is_empty() && sender.role != Role::Note;
        let mut message = with_true_role(sender.role, content.parts);
        message.is_chunk = sender.role == Role::Agent && self.is_chunk(outer);
        ReadMessage {
            message,
            problem: content
                .unknown_keys
                .filter(|_| is_lost)
                .map(ShapeError::NoContent),
            is_date_only: false,
            names_speaker: !outer.object.contains_key("role") && outer.has(Term::Role),
        }
    }

    fn content_of(&self, sender: Sender, fields: &Fields, depth: usize) -> Content {
        // Several APIs send a result back under the customer's role.
        let answers_call = sender.role != Role::Agent && fields.get(Term::CallId).is_some();
        if sender.role == Role::Note {
            return Content::default();
        }
        if sender.role == Role::Tool || answers_call {
            return self.results_in(fields, depth).into();
        }
        if sender.is_call && (fields.has(Term::Arguments) || fields.has(Term::CallWrapper)) {
            return self.tool_parts(fields).unwrap_or_default().into();
        }
        if sender.role == Role::Agent && !sender.is_call && self.is_reasoning(fields) {
            return vec![Part::Reasoning].into();
        }

        let mut content = Content::default();
        for field in fields.all(Term::Content) {
            content = self.said_by(sender, field.value, depth);
            if content.parts.is_empty() {
                continue;
            }
            if sender.role == Role::Agent {
                let beside = self.fields_beside(fields, field.key, Author::Api);
                content.parts.extend(beside);
            }
            return content;
        }
        content.parts = attachments(fields);
        content
            .parts
            .extend(media_by_type(fields).filter(|_| content.parts.is_empty()));
        if !fields.has(Term::Content) && !fields.has(Term::ToolCalls) {
            content.unknown_keys = Some(fields.describe());
        }
        content
    }

    fn said_by(&self, sender: Sender, said: &Value, depth: usize) -> Content {
        if sender.role == Role::Tool {
            return vec![Part::ToolResult(self.result(String::new(), said))].into();
        }
        if sender.is_call {
            return self.written_calls(said).into();
        }
        match said {
            Value::Object(object) if sender.role == Role::Agent => {
                let content = self.content(said, Role::Agent, depth + 1);
                if content.unknown_keys.is_none() {
                    return content;
                }
                self.structured_answer(&self.lexicon.fields(object), depth + 1)
            }
            _ => self.content(said, sender.role, depth + 1),
        }
    }

    /// Reads the content of a message that is a call, or a list of calls.
    fn written_calls(&self, said: &Value) -> Vec<Part> {
        match &*decoded(said) {
            Value::Array(calls) => calls.iter().flat_map(|call| self.call(call)).collect(),
            call @ Value::Object(_) => self.call(call),
            text => vec![Part::ToolCall(ToolCall {
                arguments: arguments_text(text),
                ..ToolCall::default()
            })],
        }
    }

    /// Returns the results that a tool's message has as its parts, or else the message as one.
    fn results_in(&self, fields: &Fields, depth: usize) -> Vec<Part> {
        let content = fields.get(Term::Content).unwrap_or(&Value::Null);
        // Some frameworks list the tools on offer as if they were results.
        if content["type"] == "function" {
            return Vec::new();
        }
        if content.is_array() && fields.get(Term::CallId).is_none() {
            let mut parts = self.content(content, Role::Tool, depth + 1).parts;
            parts.retain(Part::is_tool_traffic);
            if !parts.is_empty() {
                return parts;
            }
        }
        self.tool_use(fields, Expected::Result, None)
    }

    pub(super) fn is_chunk(&self, fields: &Fields) -> bool {
        let class = fields
            .object
            .get("id")
            .and_then(|path| path.as_array()?.last()?.as_str());
        let kind = class.unwrap_or_else(|| fields.part_type());
        fields.is_marked(Term::ChunkMarks) || self.lexicon.type_has(Term::ChunkTypes, kind)
    }

    /// Says why an entry of a chat is no message.
    pub fn why_not_a_message(&self, entry: &Value) -> ShapeError {
        let entry = decoded(entry);
        let Some(object) = entry.as_object() else {
            return match entry[0].as_str() {
                Some(name) => unknown_role("role", name),
                None => ShapeError::NoRole("{}".to_owned()),
            };
        };
        let fields = self.lexicon.fields(object);
        match fields.all(Term::Role).first() {
            Some(field) => unknown_role(field.key, field.value.as_str().unwrap_or_default()),
            None => ShapeError::NoRole(fields.describe()),
        }
    }
}

fn unknown_role(key: &str, name: &str) -> ShapeError {
    let name = name.trim();
    let is_all = |is_letter: fn(char) -> bool| name.chars().all(|c| is_letter(c) || c == '_');
    let is_word = is_all(char::is_lowercase) || is_all(char::is_uppercase);
    let is_quotable = is_word && (1..=MAX_QUOTED_ROLE_BYTES).contains(&name.len());
    ShapeError::UnknownRole {
        key: key.to_owned(),
        name: is_quotable.then(|| name.to_owned()),
    }
}

/// A message that brings a tool's result is the tool's, whatever role it was sent under. Any text
/// beside the result is the application's note to the model.
fn with_true_role(role: Role, mut parts: Vec<Part>) -> Message {
    let is_result = |part: &Part| matches!(part, Part::ToolResult(_));
    let is_from_tool = match role {
        Role::Customer => parts.iter().any(is_result),
        Role::Agent => !parts.is_empty() && parts.iter().all(is_result),
        _ => false,
    };
    if !is_from_tool {
        return Message::new(role, parts);
    }
    parts.retain(Part::is_tool_traffic);
    Message::new(Role::Tool, parts)
}

/// Returns the labels on a message, a turn or a chat. A null one means that it is not labelled.
pub fn labels_of(fields: &Fields) -> Vec<Label> {
    let label = |name: &str, value: &Value| Label {
        name: name.to_owned(),
        value: value.as_f64(),
    };
    match fields.object.get("labels") {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Object(labels)) => {
            let given = labels.iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| label(name, value)).collect()
        }
        Some(_) => vec![label("labels", &Value::Null)],
    }
}
