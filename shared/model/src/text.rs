//! Small text helpers that several crates share.

use std::collections::BTreeMap;
use std::fmt::Display;

use regex::Regex;
use sha2::{Digest, Sha256};

/// Compiles a regular expression that is written in the source code.
#[expect(
    clippy::expect_used,
    reason = "the patterns are literals, and tests run each of them"
)]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a literal pattern")
}

/// Returns the first `digits` hex digits of a SHA-256 over `parts`. Moving text from one part to
/// the next changes the result.
pub fn digest(parts: &[&str], digits: usize) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    let mut hex = hex::encode(hasher.finalize());
    hex.truncate(digits);
    hex
}

/// Returns at most the first `bytes` bytes of `text`, without splitting a character.
pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Returns whether a text reads as a sentence, which a label, a title or a name does not.
pub fn is_sentence(text: &str) -> bool {
    const MAX_WORDS_OF_TITLE: usize = 7;
    let mut words = text.split_whitespace();
    let has_full_stop = words
        .clone()
        .any(|word| word.ends_with(['.', '!', '?', '。']));
    has_full_stop || words.nth(MAX_WORDS_OF_TITLE).is_some()
}

/// Replaces every control character and line separator with a space.
pub fn one_line(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'),
        " ",
    )
}

/// Returns a model's text as one line of at most `bytes` bytes, with single spaces between its
/// words. Characters that are invisible, or that reverse the text around them, count as spaces.
pub fn tidy_line(text: &str, bytes: usize) -> String {
    let is_gap = |c: char| {
        let is_invisible = matches!(
            c,
            '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
        );
        c.is_whitespace() || c.is_control() || is_invisible
    };
    let words: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
    clip(&words.join(" "), bytes).trim_end().to_owned()
}

/// Normalises a key or a column's name, so that `Session ID`, `session_id` and `sessionId` are
/// equal.
pub fn fold_key(name: &str) -> String {
    name.to_lowercase()
        .replace(|c: char| c.is_whitespace() || matches!(c, '_' | '-'), "")
}

/// Writes a count with a comma between the thousands, as in `12,345`.
pub fn count(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", count(number / 1000), number % 1000)
    }
}

/// Writes a count with its noun, as in `1 turn`, `12 turns` or `2 batches`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// Writes a difference with two decimals and its sign, as in `+0.05`. One that rounds to zero has
/// no sign.
pub fn signed(difference: f64) -> String {
    match format!("{difference:+.2}").as_str() {
        "+0.00" | "-0.00" => "0.00".to_owned(),
        written => written.to_owned(),
    }
}

/// Writes counts for a message, as `a 3, b 1`, or `none`.
pub fn list_counts<K: Display>(counts: &BTreeMap<K, u64>) -> String {
    if counts.is_empty() {
        return "none".to_owned();
    }
    let listed: Vec<_> = counts
        .iter()
        .map(|(name, count)| format!("{name} {count}"))
        .collect();
    listed.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_differences_are_written_for_people() {
        assert_eq!(counted(1, "session"), "1 session");
        assert_eq!(counted(0, "batch"), "0 batches");
        assert_eq!(counted(1_002_003, "turn"), "1,002,003 turns");
        assert_eq!(
            [0.051, -0.3, -0.004].map(signed),
            ["+0.05", "-0.30", "0.00"]
        );
    }
}
