//! What the agent has asked for, which says what the customer's reply is.

use std::ops::Range;

use super::Kind;
use super::tokens::Tokens;
use super::vocabulary::{Class, Label};

/// A customer who says "one moment", or dictates a number in parts, answers this many turns late.
const MAX_TURNS_OPEN: u8 = 2;

/// What the agent has asked the customer for.
#[derive(Clone, Debug, Default)]
pub struct Question {
    labels: Vec<Label>,
    /// Whether the last answer asked for it outright. Otherwise that answer only mentioned it, or
    /// an earlier one asked.
    is_direct: bool,
    turns_open: u8,
}

impl Question {
    /// Returns what is asked for once the agent has given an answer with these tokens.
    pub(super) fn after(&self, answer: &Tokens) -> Self {
        let requested = requested_labels(answer);
        if !requested.is_empty() {
            return Self {
                labels: requested,
                is_direct: true,
                turns_open: 0,
            };
        }
        let mut labels = Vec::new();
        add_labels(answer, answer.all(), &mut labels);
        labels.retain(|label| label.kind().is_some());
        if !labels.is_empty() {
            return Self {
                labels,
                ..Self::default()
            };
        }

        let tokens = answer.slice(answer.all());
        let asks_again = tokens.iter().any(|token| token.is(Class::Retry));
        let asks = tokens.iter().any(|token| token.is_symbol("?"));
        if self.turns_open >= MAX_TURNS_OPEN || (asks && !asks_again) {
            return Self::default();
        }
        Self {
            labels: self.labels.clone(),
            is_direct: self.is_direct && asks_again,
            turns_open: self.turns_open + 1,
        }
    }

    pub(super) fn labels(&self) -> &[Label] {
        &self.labels
    }

    pub(super) fn is_direct(&self) -> bool {
        self.is_direct
    }

    /// Returns whether it asks outright for a value of this kind.
    pub(super) fn asks_for(&self, kind: Kind) -> bool {
        self.is_direct && self.labels.iter().any(|label| label.kind() == Some(kind))
    }

    /// Returns whether it asks for anything that is not personal, such as an order's number.
    pub(super) fn asks_for_more(&self) -> bool {
        self.labels.iter().any(|label| label.kind().is_none())
    }
}

/// Returns the labels in the sentences that ask for something, and in a list that follows one.
fn requested_labels(answer: &Tokens) -> Vec<Label> {
    let mut labels = Vec::new();
    let mut is_in_list = false;
    let mut start = 0;
    for end in 1..=answer.all().end {
        if !answer.starts_sentence(end) {
            continue;
        }
        let sentence = answer.slice(start..end);
        let is_request = sentence
            .iter()
            .any(|token| token.is(Class::Request) || token.is_symbol("?"));
        if is_request || is_in_list {
            add_labels(answer, start..end, &mut labels);
        }
        is_in_list |= is_request && answer[end - 1].is_symbol(":");
        start = end;
    }
    labels
}

fn add_labels(answer: &Tokens, range: Range<usize>, labels: &mut Vec<Label>) {
    for token in answer.slice(range) {
        if let Some(label) = token.label
            && token.is_word()
            && !labels.contains(&label)
        {
            labels.push(label);
        }
    }
}
