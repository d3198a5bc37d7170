//! Reads a reply that is not a verdict.

use serde_json::Value;

use super::quotes::QuoteDetector;
use super::together::{only_object_with, only_value};

/// Returns the value of each of `keys` in the model's own JSON object, which is the one that has
/// the first of them and is not quoted from `prompt`. A key that is missing or repeated has none.
///
/// It returns `None` if the reply has no such object, or several.
pub fn read_fields<const N: usize>(
    reply: &str,
    keys: [&str; N],
    prompt: &str,
) -> Option<[Option<Value>; N]> {
    let fields = only_object_with(keys.first()?, reply, &QuoteDetector::new(prompt))?;
    Some(keys.map(|key| only_value(&fields, key).cloned()))
}
