//! Gives each value of a session its placeholder, such as `[PHONE_1]`.

use std::collections::{HashMap, HashSet};

use super::Kind;
use crate::text::clip;

/// This holds the longest kind's name, a number and the brackets.
const MAX_PLACEHOLDER_BYTES: usize = 24;

/// The placeholders that have been given out.
#[derive(Debug, Default)]
pub struct Placeholders {
    by_value: HashMap<(Option<Kind>, String), String>,
    counts: HashMap<Kind, usize>,
    /// Those that the session's texts held already, and that stand for other values.
    reserved: HashSet<String>,
}

impl Placeholders {
    pub fn reserve(&mut self, placeholder: &str) {
        self.reserved.insert(placeholder.to_owned());
    }

    /// Returns a value's placeholder. A new value gets the next number of its kind.
    pub fn of(&mut self, kind: Kind, key: &str) -> &str {
        let value = (namespace(kind), key.to_owned());
        self.by_value.entry(value).or_insert_with(|| {
            let name = kind.as_str().to_uppercase();
            let count = self.counts.entry(kind).or_default();
            loop {
                *count += 1;
                let placeholder = format!("[{name}_{count}]");
                if !self.reserved.contains(&placeholder) {
                    return placeholder;
                }
            }
        })
    }
}

/// Equal numbers are one value, whether they were taken for a phone's or a PIX key. But a house
/// number is not the PIN that it equals, and a street is not the surname that it shares.
fn namespace(kind: Kind) -> Option<Kind> {
    match kind {
        Kind::Name | Kind::Address | Kind::BirthDate => Some(kind),
        _ => None,
    }
}

/// Returns the length of the placeholder that `text` starts with, if it starts with one.
pub fn leading_length(text: &str) -> Option<usize> {
    let inside = clip(text, MAX_PLACEHOLDER_BYTES).strip_prefix('[')?;
    if !inside.starts_with(|c: char| c.is_ascii_uppercase()) {
        return None;
    }
    let (inside, _) = inside.split_once(']')?;
    let (name, number) = inside.split_once('_')?;
    let is_name = name.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_number = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_name && is_number).then_some(inside.len() + "[]".len())
}
