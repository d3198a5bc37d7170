//! Reads the content of a message, which is a text, a list of parts, or an object that wraps those.

use af_config::Term;
use af_model::dialogue::{Part, Role};
use serde_json::Value;

use super::encoded::structure_in;
use super::structured::{Author, fields_part};
use super::text::are_cut_apart;
use super::{Fields, MAX_DEPTH, Shapes};
use crate::read::paths::has_content;

const MEDIA_KINDS: [&str; 6] = ["image", "audio", "video", "file", "document", "sticker"];

/// The parts of a content, as far as they were understood.
#[derive(Default)]
pub struct Content {
    pub parts: Vec<Part>,
    /// The keys of an object in it whose shape is not known.
    pub unknown_keys: Option<String>,
}

impl Content {
    fn push_text(&mut self, text: &str) {
        match self.parts.last_mut() {
            Some(Part::Text(last)) if are_cut_apart(last, text) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.parts.push(Part::Text(text.to_owned())),
        }
    }

    fn extend(&mut self, more: Self) {
        for part in more.parts {
            match part {
                Part::Text(text) if !self.parts.is_empty() => self.push_text(&text),
                other => self.parts.push(other),
            }
        }
        self.unknown_keys = self.unknown_keys.take().or(more.unknown_keys);
    }
}

impl From<Vec<Part>> for Content {
    fn from(parts: Vec<Part>) -> Self {
        Self {
            parts,
            unknown_keys: None,
        }
    }
}

impl Shapes<'_> {
    /// Reads the content of a message from `role`. Its texts are not cleaned yet.
    pub(super) fn content(&self, value: &Value, role: Role, depth: usize) -> Content {
        let mut content = Content::default();
        match value {
            _ if depth > MAX_DEPTH => {}
            Value::String(text) => match self.encoded_content(text, role, depth) {
                Some(decoded) => return decoded,
                None => content.push_text(text),
            },
            Value::Array(items) => {
                for item in items {
                    content.extend(self.content(item, role, depth + 1));
                }
            }
            Value::Object(object) => {
                return self.part(&self.lexicon.fields(object), role, Author::Api, depth);
            }
            Value::Number(_) | Value::Bool(_) => content.push_text(&value.to_string()),
            Value::Null => {}
        }
        content
    }

    /// Reads a text that holds parts, a stream or a structured answer. Any other text, even one that
    /// is JSON, is what its sender wrote.
    fn encoded_content(&self, text: &str, role: Role, depth: usize) -> Option<Content> {
        if role == Role::Agent
            && let Some(parts) = self.stream_in(text, depth)
        {
            return Some(parts.into());
        }
        let structure = match role {
            Role::Agent => structure_in(text).or_else(|| self.fenced_answer(text))?,
            _ => structure_in(text)?,
        };
        let content = match &structure {
            Value::Object(object) if role == Role::Agent => {
                self.structured_answer(&self.lexicon.fields(object), depth)
            }
            other => self.content(other, role, depth + 1),
        };
        let is_understood = content.unknown_keys.is_none() && !content.parts.is_empty();
        is_understood.then_some(content)
    }

    /// Reads an object that a model wrote. One with no known key for its text is all fields.
    pub(super) fn structured_answer(&self, fields: &Fields, depth: usize) -> Content {
        let is_envelope = fields.has(Term::Role) || fields.part_type() == "text";
        let author = if is_envelope {
            Author::Api
        } else {
            Author::Model
        };
        let content = self.part(fields, Role::Agent, author, depth);
        if content.unknown_keys.is_none() {
            return content;
        }
        Vec::from_iter(fields_part(fields.object.iter())).into()
    }

    fn part(&self, fields: &Fields, role: Role, author: Author, depth: usize) -> Content {
        if let Some(parts) = self.tool_parts(fields) {
            return parts.into();
        }
        if self.is_unspoken(fields) {
            return vec![Part::Reasoning].into();
        }
        if let Some(media) = media_by_type(fields) {
            // A recording's transcript is what was said.
            let transcript = fields.object.get("transcript").and_then(Value::as_str);
            return vec![transcript.map_or(media, |text| Part::Text(text.to_owned()))].into();
        }

        let own_term = match role {
            Role::Agent => Term::Answer,
            _ => Term::Message,
        };
        let terms = [Term::Content, own_term];
        let mut unknown_keys = None;
        for field in terms.into_iter().flat_map(|term| fields.all(term)) {
            let mut content = self.content(field.value, role, depth + 1);
            if content.parts.is_empty() {
                unknown_keys = unknown_keys.or(content.unknown_keys);
                continue;
            }
            if role == Role::Agent {
                let beside = self.fields_beside(fields, field.key, author);
                content.parts.extend(beside);
            }
            return content;
        }
        let parts = attachments(fields);
        if parts.is_empty() && !terms.into_iter().any(|term| fields.has(term)) {
            unknown_keys = (!fields.object.is_empty()).then(|| fields.describe());
        }
        Content {
            parts,
            unknown_keys,
        }
    }

    /// Returns whether a message or a part is a model's reasoning.
    pub(super) fn is_reasoning(&self, fields: &Fields) -> bool {
        let is_thought = fields.object.get("thought") == Some(&Value::Bool(true));
        is_thought
            || self
                .lexicon
                .type_has(Term::ReasoningTypes, fields.part_type())
    }

    /// Returns whether a part or an event is reasoning, or reports on the agent's progress.
    pub(super) fn is_unspoken(&self, fields: &Fields) -> bool {
        self.is_reasoning(fields)
            || self
                .lexicon
                .type_has(Term::UnspokenTypes, fields.part_type())
    }
}

/// Returns the part for an object whose type says that it is media.
pub fn media_by_type(fields: &Fields) -> Option<Part> {
    let part_type = fields.part_type();
    if part_type.is_empty() || part_type == "text" {
        return None;
    }
    let kind = MEDIA_KINDS.iter().find(|kind| part_type.contains(*kind))?;
    Some(Part::Media((*kind).to_owned()))
}

/// Returns a part for each kind of media that is attached to a message.
pub fn attachments(fields: &Fields) -> Vec<Part> {
    let mut parts = Vec::new();
    for field in fields.all(Term::Attachments) {
        if let Some(transcript) = field.value["transcript"].as_str() {
            parts.push(Part::Text(transcript.to_owned()));
        } else if (field.value.is_object() || has_content(field.value)) && field.value != "[]" {
            let kind = MEDIA_KINDS.iter().find(|kind| field.key.contains(*kind));
            parts.push(Part::Media((*kind.unwrap_or(&"file")).to_owned()));
        }
    }
    parts
}
