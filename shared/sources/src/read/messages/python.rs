//! Parses a dictionary that a Python program logged with `str()`. That is JSON5, except for how it
//! spells null and the booleans.

use std::sync::LazyLock;

use af_model::text::pattern;
use regex::{Captures, Regex};
use serde_json::Value;

/// The JSON5 parser has no limit on nesting of its own, and would overflow the stack.
const MAX_BRACKETS: usize = 100;

/// Strings are matched too, so that a keyword inside one is left alone.
static STRING_OR_KEYWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|None|True|False"#));

/// Returns the value, if `text` is a Python dictionary or a list of them.
pub fn parse(text: &str) -> Option<Value> {
    let looks_like_python = text.trim_start_matches('[').starts_with("{'");
    if !looks_like_python || text.matches(['{', '[']).count() > MAX_BRACKETS {
        return None;
    }
    json5::from_str(&STRING_OR_KEYWORD.replace_all(text, spell_as_json)).ok()
}

fn spell_as_json(found: &Captures) -> String {
    let spelling = match &found[0] {
        "None" => "null",
        "True" => "true",
        "False" => "false",
        string => string,
    };
    spelling.to_owned()
}
