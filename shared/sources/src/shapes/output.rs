//! Reads an output that is an object: its answer, and what it has beside that.

use af_config::Term;
use af_model::conversation::NoAnswer;
use af_model::dialogue::{Message, Part, Role};
use serde_json::Value;

use super::structured::{Author, fields_part};
use super::{Context, Fields, Logged, Shapes, decoded};
use crate::read::paths::{as_text, has_content};

impl Shapes<'_> {
    /// Returns what the first key that holds an answer has, after any calls that earlier keys had.
    pub(super) fn answer_in(
        &self,
        fields: &Fields,
        context: Context,
        depth: usize,
    ) -> Option<Logged> {
        let mut holders = fields.all(Term::Delta);
        holders.extend(fields.all(Term::Answer));
        // `choices` holds a model's replies in an API's response, but buttons beside a text.
        holders.sort_by_key(|field| field.is(Term::AnswerExtras));
        let mut unanswered: Option<Logged> = None;
        for field in holders {
            let Some(mut found) = self.in_field(field, context, depth) else {
                continue;
            };
            if found.answer().is_none() {
                unanswered.get_or_insert(found);
                continue;
            }
            let is_bare = field.value.is_string() && !found.has_roles;
            let author = if is_bare && fields.part_type().is_empty() {
                Author::Application
            } else {
                Author::Api
            };
            if let Some(last) = found.messages.last_mut() {
                last.parts
                    .extend(self.fields_beside(fields, field.key, author));
            }
            if let Some(before) = unanswered.filter(|before| before.has_roles) {
                found.messages.splice(0..0, before.messages);
            }
            return Some(found);
        }
        unanswered
    }

    /// Adds what an output has beside its answer: a question that stopped the agent, an error, and
    /// what the agent looked up.
    pub(super) fn with_rest_of_output(
        &self,
        fields: &Fields,
        found: Option<Logged>,
    ) -> Option<Logged> {
        let mut found = found.unwrap_or_default();
        if let Some(question) = fields.get(Term::Interrupt).filter(|one| has_content(one)) {
            let mut parts = Vec::new();
            if found.ends_with_answer() {
                parts.extend(found.messages.pop().into_iter().flat_map(|said| said.parts));
            }
            parts.extend(self.any_parts(question, Role::Agent));
            parts.dedup();
            found.messages.push(Message::new(Role::Agent, parts));
        }
        let has_failed = fields.get(Term::Error).is_some_and(has_content);
        if found.answer().is_none() && (has_failed || fields.is_marked(Term::Error)) {
            let failure = vec![Part::missing(NoAnswer::AgentError)];
            found.messages.push(Message::new(Role::Agent, failure));
        }
        let last = found.messages.last_mut()?;
        let mut looked_up = self.listed_calls(fields);
        looked_up.extend(self.documents(fields));
        if last.role != Role::Customer {
            last.parts.splice(0..0, looked_up);
        }
        Some(found)
    }

    /// Reads a value that is known to have been said, whatever its shape.
    pub(super) fn any_parts(&self, value: &Value, role: Role) -> Vec<Part> {
        let value = decoded(value);
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(&*value), Vec::as_slice);
        let mut parts = Vec::new();
        for item in items {
            let item = decoded(item);
            let item = item.get("value").unwrap_or(&item);
            let Value::Object(object) = item else {
                parts.extend(self.content(item, role, 1).parts);
                continue;
            };
            let fields = self.lexicon.fields(object);
            let texts = fields
                .all(Term::Message)
                .into_iter()
                .chain(fields.all(Term::Answer));
            let text = texts.into_iter().find(|field| field.value.is_string());
            parts.extend(text.and_then(|field| as_text(field.value)).map(Part::Text));
            let others = object
                .iter()
                .filter(|(key, _)| text.is_none_or(|own| own.key != *key));
            parts.extend(fields_part(others));
        }
        parts
    }
}
