//! Small text helpers that several crates share.

use regex::Regex;
use sha2::{Digest, Sha256};

/// Compiles a pattern that is written in the source.
#[expect(
    clippy::expect_used,
    reason = "the patterns are literals, and tests run each of them"
)]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a literal pattern")
}

/// The first `digits` hex digits of a SHA-256 over `parts`. Moving text from one part to the next changes it.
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

/// The start of `text`, at most `bytes` long, never splitting a character.
pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `text` with every control character and line separator made a space.
pub fn one_line(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'),
        " ",
    )
}

/// A key or a column's name, the same however it is spelled: `Session ID`, `session_id` or `sessionId`.
pub fn fold_key(name: &str) -> String {
    name.to_lowercase()
        .replace(|c: char| c.is_whitespace() || matches!(c, '_' | '-'), "")
}

/// What another service said, made fit for an error message: one short line without `secret`.
pub fn excerpt(text: &str, secret: &str) -> String {
    let text = if secret.is_empty() {
        text.to_owned()
    } else {
        text.replace(secret, "***")
    };
    one_line(clip(text.trim(), 400))
}

/// An error followed by its causes. HTTP clients put the useful part in the last one.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

/// Declares an enum whose variants each have one spelling, the same in settings, JSON and the ledger.
#[macro_export]
macro_rules! spelled_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $text)] $variant,)+ }

        impl $name {
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> ::std::result::Result<Self, String> {
                [$(Self::$variant),+]
                    .into_iter()
                    .find(|variant| variant.as_str().eq_ignore_ascii_case(text.trim()))
                    .ok_or_else(|| format!("use one of {}", [$($text),+].join(", ")))
            }
        }
    };
}
