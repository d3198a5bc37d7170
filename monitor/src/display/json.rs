//! Lays JSON out for reading.
//!
//! It works on the text's tokens. Parsing it into values would respell numbers, as `165.00` to
//! `165.0`, and a reader is there to compare those with the agent's answer.

use std::borrow::Cow;
use std::sync::LazyLock;

use af_model::text::pattern;
use regex::Regex;
use serde::de::IgnoredAny;

/// JSON of this size or less is read as easily on one line.
const MAX_ONE_LINE_BYTES: usize = 48;
/// Nobody reads more than this from top to bottom, and laying it out would slow the page.
const MAX_LAID_OUT_BYTES: usize = 100_000;
/// Deeper levels are not indented further, so that the text cannot grow with their square.
const MAX_INDENTS: usize = 12;

/// A token is a string, an empty object or array, a mark, or a number or a word.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[\[\]{},:]|[^\s"\[\]{},:]+"#));

/// Returns `text` with a line for each member, if it is JSON. Any other text is left as it is.
pub fn lay_out(text: &str) -> Cow<'_, str> {
    let is_short = text.len() <= MAX_ONE_LINE_BYTES && !text.contains("\\u");
    if is_short || text.len() > MAX_LAID_OUT_BYTES || !is_json(text) {
        return text.into();
    }
    let mut laid_out = String::new();
    let mut depth = 0;
    for token in TOKEN.find_iter(text).map(|found| found.as_str()) {
        if matches!(token, "}" | "]") {
            depth -= 1;
            start_line(&mut laid_out, depth);
        }
        laid_out += &with_plain_letters(token);
        match token {
            "{" | "[" => {
                depth += 1;
                start_line(&mut laid_out, depth);
            }
            "," => start_line(&mut laid_out, depth),
            ":" => laid_out.push(' '),
            _ => {}
        }
    }
    laid_out.into()
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn start_line(text: &mut String, depth: usize) {
    text.push('\n');
    text.push_str(&"  ".repeat(depth.min(MAX_INDENTS)));
}

/// Writes a string's letters as themselves, so that `"a\u00e7\u00e3o"` becomes `"ação"`.
fn with_plain_letters(token: &str) -> Cow<'_, str> {
    if token.contains("\\u")
        && let Ok(string) = serde_json::from_str::<serde_json::Value>(token)
    {
        return string.to_string().into();
    }
    token.into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn json_gets_a_line_for_each_member_and_keeps_its_numbers_as_written() {
        let text =
            r#"{"due":165.00,"id":123456789012345678901,"why":"a\u00e7\u00e3o, {x}","l":[[],1]}"#;
        let expected = r#"{
  "due": 165.00,
  "id": 123456789012345678901,
  "why": "ação, {x}",
  "l": [
    [],
    1
  ]
}"#;
        assert_eq!(lay_out(text), expected);
    }

    #[test]
    fn short_json_and_other_text_are_left_alone() {
        let masked = r#"{"name": "a long enough name to be laid out", "cpf": [CPF_1]}"#;
        for text in [r#"{"due":165}"#, masked, &"]".repeat(100), ""] {
            assert_eq!(lay_out(text), text);
        }
    }

    #[test]
    fn deep_nesting_grows_the_text_only_in_proportion() {
        let text = "[".repeat(10_000) + &"]".repeat(10_000);
        assert!(lay_out(&text).len() < text.len() * (2 * MAX_INDENTS + 3));
    }

    fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
        let string = |random: &mut fastrand::Rng| -> String {
            let letters = ['"', '\\', '{', ']', ',', ':', ' ', '\n', '\u{1}', 'u', 'ç'];
            (0..5).map(|_| random.choice(letters).unwrap()).collect()
        };
        let length = random.u32(0..=depth);
        match random.u32(0..5) {
            0 => json!(random.i32(..)),
            1 => json!(string(random)),
            2 => (0..length)
                .map(|_| random_value(random, depth - 1))
                .collect(),
            _ => (0..length)
                .map(|_| (string(random), random_value(random, depth - 1)))
                .collect(),
        }
    }

    #[test]
    fn laying_out_never_changes_the_value() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let value = random_value(&mut random, 4);
            let laid_out = lay_out(&value.to_string()).into_owned();
            assert_eq!(serde_json::from_str::<Value>(&laid_out).unwrap(), value);
        }
    }
}
