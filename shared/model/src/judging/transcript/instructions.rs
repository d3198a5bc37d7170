//! Shows changed instructions without paying again for the parts that stayed.
//!
//! Many agents put the time or the customer's state in their system message, so that it differs a
//! little on every turn.

use std::collections::HashSet;
use std::sync::Arc;

use crate::conversation::Turn;
use crate::text::{clip, one_line};

/// A passage that is shorter than this costs no more than its abbreviation.
const MIN_ABBREVIATED_BYTES: usize = 160;
/// An abbreviation quotes this much of each end of its passage.
const QUOTED_BYTES: usize = 30;

/// The instructions that a session's prompts have shown so far.
pub struct ShownInstructions<'a> {
    current: Option<&'a Arc<str>>,
    /// The sentences of all earlier instructions. They are gathered only once there is a change.
    sentences: HashSet<&'a str>,
}

impl<'a> ShownInstructions<'a> {
    pub fn beginning_with(first: Option<&'a Arc<str>>) -> Self {
        Self {
            current: first,
            sentences: HashSet::new(),
        }
    }

    /// Returns the text to show if this turn has other instructions than the turn before.
    pub fn change_in(&mut self, turn: &'a Turn) -> Option<String> {
        let new = turn.instructions.as_ref()?;
        if self.current == Some(new) {
            return None;
        }
        if let Some(old) = self.current.replace(new) {
            self.sentences.extend(sentences(old).map(str::trim));
        }

        let mut shown = String::new();
        let mut known_passage = String::new();
        for sentence in sentences(new) {
            if self.sentences.contains(sentence.trim()) {
                known_passage.push_str(sentence);
            } else {
                push_abbreviated(&mut shown, &known_passage);
                known_passage.clear();
                shown.push_str(sentence);
            }
        }
        push_abbreviated(&mut shown, &known_passage);
        Some(shown)
    }
}

/// Divides a text after each line break, and after each full stop that a space follows.
fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n')
        .flat_map(|line| line.split_inclusive(". "))
}

fn push_abbreviated(shown: &mut String, passage: &str) {
    let words = passage.trim();
    if words.len() < MIN_ABBREVIATED_BYTES {
        return shown.push_str(passage);
    }
    let start = one_line(clip(words, QUOTED_BYTES));
    let end = one_line(&words[words.ceil_char_boundary(words.len() - QUOTED_BYTES)..]);
    shown.push_str(&format!("[as before, from \"{start}\" to \"{end}\"]\n"));
}
