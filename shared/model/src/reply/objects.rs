//! Finds the complete JSON objects in a text.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

/// Each false start costs a scan of the rest, so their number is bounded.
const MOST_FALSE_STARTS: usize = 64;
const DEEPEST: usize = 16;

pub struct Object {
    pub span: Range<usize>,
    /// Every field, a repeated key included.
    pub fields: Vec<(String, Value)>,
}

/// The outermost objects, in order. One that is never closed is passed over, not closed.
pub fn find(text: &str) -> Vec<Object> {
    let mut objects = Vec::new();
    let (mut from, mut false_starts) = (0, 0);
    while let Some(start) = text[from..].find('{').map(|offset| from + offset) {
        let parsed = balanced(&text[start..])
            .and_then(|(length, json)| Some((length, json5::from_str(&json).ok()?)));
        match parsed {
            // `{"verdict": {...}}` is only a wrapper.
            Some((_, Fields(fields))) if matches!(&fields[..], [(_, Value::Object(_))]) => {
                from = start + 1
            }
            Some((length, Fields(fields))) => {
                from = start + length;
                objects.push(Object {
                    span: start..from,
                    fields,
                });
            }
            None if false_starts == MOST_FALSE_STARTS => break,
            None => (from, false_starts) = (start + 1, false_starts + 1),
        }
    }
    objects
}

/// Whether `text` is a single object and nothing else.
pub fn is_one(text: &str) -> bool {
    let text = text.trim();
    text.starts_with('{') && balanced(text).is_some_and(|(length, _)| length == text.len())
}

/// The length of the object that `text` starts with, and that object with three slips put right:
/// a raw line break in a string, a decimal comma, and Python's `True`.
fn balanced(text: &str) -> Option<(usize, String)> {
    let mut json = String::new();
    let (mut depth, mut quote, mut escaped) = (0, None, false);
    for (at, c) in text.char_indices() {
        if let Some(opener) = quote {
            match c {
                '\n' if !escaped => json.push_str("\\n"),
                '\r' if !escaped => json.push_str("\\r"),
                _ => json.push(c),
            }
            quote = (escaped || c != opener).then_some(opener);
            escaped = !escaped && c == '\\';
            continue;
        }
        match c {
            '"' | '\'' => quote = Some(c),
            '{' | '[' if depth == DEEPEST => return None,
            '{' | '[' => depth += 1,
            '}' | ']' => depth -= 1,
            _ => {}
        }
        json.push(if c == ',' && is_decimal_comma(&json, &text[at + 1..]) {
            '.'
        } else {
            c.to_ascii_lowercase()
        });
        if depth == 0 {
            return Some((at + c.len_utf8(), json));
        }
    }
    None
}

/// `: 0,8` cannot be two fields, since a key does not start with a digit.
fn is_decimal_comma(before: &str, after: &str) -> bool {
    let whole_part = before.strip_suffix(|c: char| c.is_ascii_digit());
    after.starts_with(|c: char| c.is_ascii_digit())
        && whole_part.is_some_and(|rest| rest.trim_end().ends_with(':'))
}

struct Fields(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
