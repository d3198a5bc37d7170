//! Finds the structure in a text that holds one, as JSON or as Python prints it.

use std::borrow::Cow;

use af_config::Term;
use serde_json::Value;

use super::{Shapes, python};
use crate::json;
use crate::limits::{MAX_ROW_BYTES, estimated_memory};

/// A payload that was cut short has one of its known keys among this many quoted texts.
const MAX_QUOTED_TEXTS_SEARCHED: usize = 16;

impl Shapes<'_> {
    /// Returns the object in a text that is one block of code, if that has an answer's key. A model
    /// that is asked for JSON often writes it so.
    pub(super) fn fenced_answer(&self, text: &str) -> Option<Value> {
        let code = text.trim().strip_prefix("```")?.strip_suffix("```")?;
        let structure = structure_in(code.strip_prefix("json").unwrap_or(code))?;
        let answer = self
            .lexicon
            .fields(structure.as_object()?)
            .get(Term::Answer);
        answer.is_some_and(Value::is_string).then_some(structure)
    }

    /// Returns whether a text that cannot be parsed begins as a request or a reply in JSON does.
    pub(super) fn is_cut_short(&self, text: &str) -> bool {
        let inside = text.trim_start_matches(['[', ' ', '\n']).strip_prefix('{');
        let Some(inside) = inside.filter(|rest| rest.trim_start().starts_with(['"', '\''])) else {
            return false;
        };
        let terms = [Term::Message, Term::Answer, Term::Role];
        let quoted = inside.split(['"', '\'']).skip(1).step_by(2);
        let mut first_quoted = quoted.take(MAX_QUOTED_TEXTS_SEARCHED);
        first_quoted.any(|key| self.lexicon.first_of(&terms, key).is_some())
    }
}

/// Returns the object that a text holds, or the list if that has an object or a list in it. Anything
/// simpler, such as `[1]`, is as likely to be what someone typed.
pub fn structure_in(text: &str) -> Option<Value> {
    let text = text.trim();
    if !may_be_structure(text) || estimated_memory(text.as_bytes()) > MAX_ROW_BYTES {
        return None;
    }
    let is_container = |value: &Value| value.is_object() || value.is_array();
    match json::parse_text(text).or_else(|| python::parse(text))? {
        // JSON can be encoded any number of times, and each layer is shorter than the last.
        Value::String(inner) => structure_in(&inner),
        Value::Array(items) if !items.iter().any(is_container) => None,
        structure => Some(structure).filter(is_container),
    }
}

/// Rules out nearly every sentence by its first word and its last character.
fn may_be_structure(text: &str) -> bool {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    match text.as_bytes().iter().find(|byte| !is_in_name(byte)) {
        Some(b'=') => true,
        Some(b'{' | b'[' | b'(' | b'"') => text.ends_with(['}', ']', ')', '"']),
        _ => false,
    }
}

/// Returns the structure that a value holds as text, or else the value itself.
pub fn decoded(value: &Value) -> Cow<'_, Value> {
    match value.as_str().and_then(structure_in) {
        Some(structure) => Cow::Owned(structure),
        None => Cow::Borrowed(value),
    }
}
