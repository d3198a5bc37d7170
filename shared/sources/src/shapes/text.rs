//! Tells what was said from what else a text can hold: reasoning, media, or a placeholder.

use std::borrow::Cow;
use std::sync::LazyLock;

use af_config::Term;
use af_model::conversation::NoAnswer;
use af_model::dialogue::{Gap, Part, Recovery, Role};
use af_model::text::pattern;
use regex::{Captures, Regex};

use super::Shapes;

/// This matches Langfuse's reference to an upload, or a data URL, and captures the kind of media.
static EMBEDDED_MEDIA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"@@@langfuseMedia:type=([a-z]+)[^@]*@@@",
        r"|data:([a-z]+)/[A-Za-z0-9.+=;-]+;base64,[A-Za-z0-9+/=]*",
    ))
});

/// This stands where a placeholder took the place of the text.
pub const NOT_LOGGED: Part = Part::Missing(Gap {
    reason: NoAnswer::NotFound,
    recovery: Recovery::Any,
});

/// Replaces the media that is embedded in a text with labels, since the judge cannot be shown it.
pub fn label_media(text: String) -> String {
    let label = |found: &Captures| match found.get(1).or(found.get(2)).map(|kind| kind.as_str()) {
        Some(kind @ ("image" | "audio" | "video")) => format!("[{kind}]"),
        _ => "[file]".to_owned(),
    };
    match EMBEDDED_MEDIA.replace_all(&text, label) {
        Cow::Borrowed(_) => text,
        Cow::Owned(labelled) => labelled,
    }
}

/// Returns whether a text has several words, as an id, a label or a path does not.
pub fn is_prose(text: &str) -> bool {
    text.trim().contains(char::is_whitespace)
}

/// Returns whether two pieces of text were cut from one, which shows as a space at the cut.
pub fn are_cut_apart(first: &str, second: &str) -> bool {
    first.ends_with(char::is_whitespace) || second.starts_with(char::is_whitespace)
}

impl Shapes<'_> {
    /// Returns whether a serialiser or Langfuse wrote this in place of a text.
    pub fn is_placeholder(&self, text: &str) -> bool {
        self.lexicon.text_fits(Term::Placeholders, text.trim())
    }

    /// Turns the texts among a message's parts into what was said. It comes last, because a mark
    /// can be split over several chunks.
    pub(super) fn clean(&self, parts: Vec<Part>, role: Role) -> Vec<Part> {
        let mut cleaned = Vec::with_capacity(parts.len());
        for part in parts {
            let Part::Text(mut text) = part else {
                cleaned.push(part);
                continue;
            };
            if self.is_placeholder(&text) {
                cleaned.push(NOT_LOGGED);
                continue;
            }
            if role == Role::Agent
                && let Some(spoken) = self.without_reasoning(&text)
            {
                cleaned.push(Part::Reasoning);
                text = spoken;
            }
            if text.trim().is_empty() {
                continue;
            }
            let text = label_media(text);
            cleaned.push(match role {
                Role::Instructions => Part::Instructions(text.into()),
                _ => Part::Text(text),
            });
        }
        cleaned
    }

    /// Returns the text less its reasoning, if it has any.
    fn without_reasoning(&self, text: &str) -> Option<String> {
        let mut spoken: Option<String> = None;
        for marks in self.lexicon.patterns(Term::ReasoningMarks) {
            let (open, close) = marks.halves();
            let so_far = spoken.as_deref().unwrap_or(text);
            // Looking for one character is much quicker, and rules out nearly every text.
            if close.chars().next().is_some_and(|c| so_far.contains(c))
                && let Some(rest) = remove_between(so_far, open, close)
            {
                spoken = Some(rest.trim().to_owned());
            }
        }
        spoken
    }
}

/// Removes what stands between two marks. A chat template can write the opening mark itself, so
/// that only the closing one is logged, and a reply that is cut short lacks the closing one.
fn remove_between(text: &str, open: &str, close: &str) -> Option<String> {
    let is_whole_tag = open.ends_with(['>', ']', '▷']) || open.starts_with("<|");
    if !is_whole_tag {
        let reasoning = text.trim_start().strip_prefix(open)?;
        return Some(reasoning.split_once(close)?.1.to_owned());
    }
    if !text.contains(close) {
        return text.trim_start().starts_with(open).then(String::new);
    }
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(close) {
        if let Some((spoken, _reasoning)) = before.split_once(open) {
            kept.push_str(spoken);
        }
        rest = after;
    }
    kept.push_str(rest);
    Some(kept)
}
