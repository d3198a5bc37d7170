//! Finds the complete JSON objects in a text, and forgives the slips that models make in them.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::diagnosis::quote_bare_diagnosis;

/// Each `{` that starts no object can cost a scan of the rest, so only this many are tried.
const MAX_FALSE_STARTS: usize = 64;
/// A valid reply nests three levels deep. The limit keeps the parser from overflowing the stack.
const MAX_DEPTH: usize = 16;

/// A JSON object that was found in a text.
pub struct Object {
    /// Where it is in the text.
    pub span: Range<usize>,
    pub fields: Fields,
}

/// The fields of a JSON object, in order. Unlike a map, it keeps both values of a repeated key, so
/// that two scores for one metric are noticed.
pub struct Fields(Vec<Field>);

/// A key and its value.
pub struct Field {
    pub key: String,
    pub value: Value,
}

impl Fields {
    pub fn iter(&self) -> impl Iterator<Item = &Field> {
        self.0.iter()
    }

    /// Returns whether the object only wraps another, as `{"verdict": {...}}` does.
    fn is_wrapper(&self) -> bool {
        matches!(&self.0[..], [only] if only.value.is_object())
    }
}

impl From<Map<String, Value>> for Fields {
    fn from(map: Map<String, Value>) -> Self {
        let fields = map.into_iter().map(|(key, value)| Field { key, value });
        Self(fields.collect())
    }
}

/// Returns the outermost objects in `text`, in order, looking inside any that is only a wrapper.
/// An object that is never closed is passed over, and not completed.
pub fn find(text: &str) -> Vec<Object> {
    let mut objects = Vec::new();
    let mut search_from = 0;
    let mut false_starts = 0;
    while let Some(offset) = text[search_from..].find('{') {
        let start = search_from + offset;
        search_from = start + 1;
        match parse_object_at(text, start) {
            Some(object) if object.fields.is_wrapper() => {}
            Some(object) => {
                search_from = object.span.end;
                objects.push(object);
            }
            None if false_starts == MAX_FALSE_STARTS => break,
            None => false_starts += 1,
        }
    }
    objects
}

/// Returns whether `text` is one object and nothing else.
pub fn is_single_object(text: &str) -> bool {
    let text = text.trim();
    text.starts_with('{') && repair(text).is_some_and(|object| object.original_bytes == text.len())
}

/// Parses the object at `start` as JSON5, which allows single quotes and trailing commas.
fn parse_object_at(text: &str, start: usize) -> Option<Object> {
    let repaired = repair(&text[start..])?;
    Some(Object {
        span: start..start + repaired.original_bytes,
        fields: json5::from_str(&repaired.json).ok()?,
    })
}

/// The text of an object, ready for the parser.
struct RepairedObject {
    json: String,
    /// The object's length before it was repaired.
    original_bytes: usize,
}

/// Copies the object that `text` starts with, up to its closing bracket, and fixes four slips: a
/// raw line break in a string, a decimal comma, Python's `True`, and a diagnosis without quotes.
///
/// It returns `None` if the object never closes, or is nested too deeply.
fn repair(text: &str) -> Option<RepairedObject> {
    let mut json = String::new();
    let mut depth = 0;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c == ',' && is_decimal_comma(&json, chars.as_str()) {
            json.push('.');
        } else {
            json.push(c.to_ascii_lowercase());
        }
        match c {
            '"' | '\'' => copy_rest_of_string(&mut chars, c, &mut json),
            ':' => quote_bare_diagnosis(&mut chars, &mut json),
            '{' | '[' if depth == MAX_DEPTH => return None,
            '{' | '[' => depth += 1,
            '}' | ']' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            let original_bytes = text.len() - chars.as_str().len();
            return Some(RepairedObject {
                json,
                original_bytes,
            });
        }
    }
    None
}

/// Copies characters up to and including the closing `quote`, and escapes raw line breaks.
fn copy_rest_of_string(chars: &mut std::str::Chars, quote: char, json: &mut String) {
    while let Some(c) = chars.next() {
        match c {
            '\n' => json.push_str("\\n"),
            '\r' => json.push_str("\\r"),
            '\\' => {
                json.push(c);
                json.extend(chars.next());
            }
            _ => json.push(c),
        }
        if c == quote {
            return;
        }
    }
}

/// Returns whether a comma between these two texts is a decimal comma, as in `: 0,8`. It cannot be
/// separating two fields there, since a key does not start with a digit.
fn is_decimal_comma(before: &str, after: &str) -> bool {
    let Some(before_digit) = before.strip_suffix(|c: char| c.is_ascii_digit()) else {
        return false;
    };
    after.starts_with(|c: char| c.is_ascii_digit()) && before_digit.trim_end().ends_with(':')
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = map.next_entry()? {
            fields.push(Field { key, value });
        }
        Ok(Fields(fields))
    }
}
