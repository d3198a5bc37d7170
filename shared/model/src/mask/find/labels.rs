//! Reads the words around a value, such as "my phone is", for what the value is.

use std::ops::Range;

use crate::mask::Kind;
use crate::mask::tokens::{Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Classes, Label};

/// A label that is further away than either of these limits is about something else.
pub const MAX_DISTANCE_WORDS: usize = 7;
const MAX_DISTANCE_TOKENS: usize = 20;

const FILLERS: Classes = Classes::of(&[
    Class::Filler,
    Class::Copula,
    Class::Particle,
    Class::Mine,
    Class::Yours,
    Class::Qualifier,
    Class::Person,
]);

/// A label, and how close it is to its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Nearby {
    pub label: Label,
    pub closeness: Closeness,
}

/// How close a label is to a value, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    /// It is in the same sentence.
    Distant,
    /// Only words such as "is" and "number" stand between them.
    Adjacent,
    /// It is the key of the value's field.
    Key,
}

/// Returns whether a word can stand between a label and its value without weakening the label.
pub fn is_filler(token: &Token) -> bool {
    token.is_any(FILLERS)
}

/// Returns the label of the number that starts at `start`, from its field or the words before it.
///
/// A label that can leave a number unmasked counts only if it is right beside the number.
pub fn before(tokens: &Tokens, start: usize) -> Option<Nearby> {
    if let Some(label) = tokens[start].label {
        let closeness = Closeness::Key;
        return Some(Nearby { label, closeness });
    }
    let mut closeness = Closeness::Adjacent;
    let mut words = 0;
    let mut is_other_sentence = false;
    for position in (start.saturating_sub(MAX_DISTANCE_TOKENS)..start).rev() {
        let token = &tokens[position];
        let next = &tokens[position + 1];
        // "Tel. 3333-4444" and "CPF?" above a number are one sentence in all but their punctuation.
        let ends_sentence = tokens.starts_sentence(position + 1) && !token.is_symbol(":");
        let is_abbreviation = token.is_symbol(".") && tokens.before(position, 1).length() <= 3;
        if ends_sentence && !is_abbreviation {
            is_other_sentence = true;
        }
        if next.starts_value || (is_other_sentence && words > 0) || words > MAX_DISTANCE_WORDS {
            return None;
        }
        if let Some(label) = token.label.filter(|_| token.is_word())
            && !is_qualifier_of_label(tokens, position)
        {
            let is_close = closeness == Closeness::Adjacent;
            let counts = match label {
                Label::Strong(_) => true,
                Label::Weak(_) => is_close,
                Label::Quantity | Label::Ending => is_close && !is_other_sentence,
                // In "a fatura do 11987654321", the number is of the bill's owner.
                Label::Reference | Label::Bill => {
                    is_close && !is_other_sentence && !tokens[start - 1].is(Class::Particle)
                }
            };
            return counts.then_some(Nearby { label, closeness });
        }
        match token.form {
            Form::Word(_) if is_filler(token) => words += 1,
            Form::Word(_) if token.is(Class::Attribute) && token.is_attached() => return None,
            Form::Word(_) => {
                words += 1;
                // "E" can be "é" without its accent, and "de 6 dígitos" only describes a code.
                if !token.is(Class::Conjunction) && !token.is(Class::Unit) {
                    closeness = Closeness::Distant;
                }
            }
            Form::Digits | Form::Spoken if next.is(Class::Unit) => {}
            Form::Digits | Form::Spoken | Form::Placeholder => return None,
            _ if token.is_symbol("{}]") || (token.is_symbol(",") && next.is_quote()) => {
                return None;
            }
            _ => {}
        }
    }
    None
}

/// Returns whether a label is only a qualifier of the one before it, as in "telefone fixo".
fn is_qualifier_of_label(tokens: &Tokens, position: usize) -> bool {
    let previous = tokens.before(position, 1);
    matches!(tokens[position].label, Some(Label::Weak(_)))
        && matches!(previous.label, Some(Label::Strong(_)))
        && previous.is_word()
}

/// Returns the label of a number that is too short for a phone or a card. In "o código que chegou
/// no celular foi 4829", that is the code, and not the `nearest` label.
pub fn of_short_number(tokens: &Tokens, start: usize, nearest: Option<Nearby>) -> Option<Nearby> {
    let nearest_kind = nearest.and_then(|nearby| nearby.label.kind());
    let is_too_short = matches!(nearest_kind, Some(Kind::Phone | Kind::Email | Kind::Card));
    if !is_too_short || !tokens.before(start, 1).is(Class::Copula) {
        return nearest;
    }
    for position in (start.saturating_sub(MAX_DISTANCE_TOKENS)..start).rev() {
        if let Some(label) = tokens[position].label
            && matches!(label.kind(), Some(Kind::Code | Kind::Secret))
        {
            let closeness = Closeness::Adjacent;
            return Some(Nearby { label, closeness });
        }
        if tokens.starts_sentence(position) {
            break;
        }
    }
    nearest
}

/// Returns the personal label in a phrase such as "is my phone", which begins at `end`.
pub fn after(tokens: &Tokens, end: usize) -> Option<Nearby> {
    if !tokens[end].is(Class::Copula) || tokens[end].is(Class::Conjunction) {
        return None;
    }
    let mut following = (end + 1..end + MAX_DISTANCE_WORDS).map(|position| &tokens[position]);
    let first = following.find(|token| token.label.is_some() || !is_filler(token))?;
    let label = first.label.filter(|label| label.kind().is_some())?;
    let closeness = Closeness::Adjacent;
    Some(Nearby { label, closeness })
}

/// Iterates over the labels of a text, each with the positions of its words.
pub fn each(tokens: &Tokens) -> impl Iterator<Item = (Label, Range<usize>)> {
    let label_at = |position: usize| {
        tokens[position]
            .label
            .filter(|_| tokens[position].is_word())
    };
    let mut position = 0;
    std::iter::from_fn(move || {
        let mut rest = position..tokens.all().end;
        let (start, label) = rest.find_map(|start| Some((start, label_at(start)?)))?;
        position = start + 1;
        while label_at(position) == Some(label) && !tokens[position].starts_line {
            position += 1;
        }
        Some((label, start..position))
    })
}
