//! Reads the fields of a structured answer, such as its buttons, which the customer got with its
//! text.

use af_config::Term;
use af_model::dialogue::{Message, Part, Role};
use serde_json::Value;

use super::text::{is_prose, label_media};
use super::{Fields, Shapes, decoded};
use crate::read::paths::{as_plain_text, has_content};

/// A field of one of these is something else than a part of the answer.
const NOT_SHOWN: [Term; 7] = [
    Term::InternalFields,
    Term::Documents,
    Term::ToolCalls,
    Term::Instructions,
    Term::Interrupt,
    Term::Time,
    Term::Attachments,
];

/// Who wrote an object that holds an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// A model wrote all of it for the customer.
    Model,
    /// The application did, and may have put its own state and measurements beside the answer.
    Application,
    /// An API did, as a message or a part of one, whose other fields are its bookkeeping.
    Api,
}

impl Shapes<'_> {
    /// Reads a value that is known to be a model's whole answer, whatever its keys.
    pub fn as_structured_answer(&self, value: &Value) -> Message {
        let fields = decoded(value)
            .as_object()
            .and_then(|object| fields_part(object.iter()));
        Message::new(Role::Agent, Vec::from_iter(fields))
    }

    /// Returns the fields that are shown beside the text under `answer_key`, if there are any.
    pub(super) fn fields_beside(
        &self,
        fields: &Fields,
        answer_key: &str,
        author: Author,
    ) -> Option<Part> {
        // An object that repeats the question is a graph's state, in which anything can be.
        let mut repeated = fields.all(Term::Message).into_iter();
        let is_state = repeated.any(|field| field.key != answer_key);
        let is_shown = |key: &str, value: &Value| {
            if self.lexicon.is(Term::AnswerExtras, key) {
                return true;
            }
            let is_for_customer = match author {
                Author::Model => true,
                Author::Application => {
                    !is_state && is_wordy(value) && !self.lexicon.is(Term::Answer, key)
                }
                Author::Api => false,
            };
            is_for_customer && self.lexicon.first_of(&NOT_SHOWN, key).is_none()
        };
        let others = fields.object.iter().filter(|(key, _)| *key != answer_key);
        fields_part(others.filter(|(key, value)| is_shown(key, value)))
    }
}

/// Returns the fields that have a value as one part, if there are any.
pub fn fields_part<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> Option<Part> {
    let filled = fields.filter(|(_, value)| has_content(value) || value.is_boolean());
    let written = filled.map(|(key, value)| (key.clone(), as_plain_text(value).into_owned()));
    let written: Vec<_> = written
        .map(|(key, text)| (key, label_media(text)))
        .collect();
    (!written.is_empty()).then_some(Part::Fields(written))
}

/// Returns whether a value is a sentence, or a list of texts, as no measurement is.
fn is_wordy(value: &Value) -> bool {
    match value {
        Value::String(text) => is_prose(text),
        Value::Array(items) => items.iter().all(Value::is_string),
        _ => false,
    }
}
