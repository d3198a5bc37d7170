//! Finds names that no word before them announces, by their own words and their place in a
//! sentence.

use super::{has_only_names, is_common_full_name, read};
use crate::mask::Kind;
use crate::mask::scan::{Origin, Text};
use crate::mask::tokens::{Case, Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Classes, Label};

/// A word in capitals that is this short can be an airport's code, as MIA is.
const MAX_ABBREVIATION_BYTES: usize = 3;
/// A name after one of these is a place's.
const BEFORE_PLACE: Classes = Classes::of(&[Class::Saint, Class::StreetPrefix, Class::Thing]);

/// Returns whether a word could be a given name that the vocabulary lacks.
pub fn can_begin(word: &Token) -> bool {
    word.is_capitalised() && word.is_name_or_unknown()
}

/// Returns the positions of the words of the name that begins at `start`, if one does.
pub fn read_at(text: Text, start: usize) -> Vec<usize> {
    let tokens = text.tokens;
    if follows_place_word(tokens, start) {
        return Vec::new();
    }
    let name = read(tokens, start, false);
    if is_common_full_name(tokens, &name) || is_mentioned(text, &name) {
        name
    } else {
        Vec::new()
    }
}

fn follows_place_word(tokens: &Tokens, start: usize) -> bool {
    let has_dot = tokens.before(start, 1).is_symbol(".") && tokens.before(start, 2).length() <= 3;
    let before = tokens.before(start, 1 + usize::from(has_dot));
    before.is_any(BEFORE_PLACE) && !tokens[start].is_break()
}

/// Returns whether some words are a person's name, as in "deixei com a Luana".
fn is_mentioned(text: Text, name: &[usize]) -> bool {
    let tokens = text.tokens;
    let Some(start) = name.first().copied() else {
        return false;
    };
    let first = &tokens[start];
    if !can_begin(first) || !has_only_names(tokens, name) || ends_title(tokens, start) {
        return false;
    }
    let is_abbreviation = first.form == Form::Word(Case::Upper)
        && (name.len() == 1 || first.length() <= MAX_ABBREVIATION_BYTES);
    let is_given_name = first.is(Class::GivenName) && !is_abbreviation;
    let is_person = is_given_name || has_surname(tokens, name) || has_document(tokens, name);
    match text.origin {
        // A customer's greeting is to the agent's persona.
        Origin::Customer(_) => is_person && !follows_greeting(tokens, start),
        // A field's value is left to its key, since it can be a city or a product.
        Origin::Tool(_) => is_person && !first.starts_value,
        Origin::Agent => is_given_name && is_form_of_address(tokens, name),
        Origin::Instructions | Origin::Tag => false,
    }
}

/// Returns whether a word goes on from another in a title, as in "Buquê Carolina".
fn ends_title(tokens: &Tokens, start: usize) -> bool {
    let before = tokens.before(start, 1);
    let has_capital = before.form == Form::Word(Case::Capital);
    has_capital && before.is_name_or_unknown() && !tokens[start].is_break()
}

/// Returns whether a later word of a name is a common surname that means nothing else.
fn has_surname(tokens: &Tokens, name: &[usize]) -> bool {
    let mut later = name[1..].iter().map(|word| &tokens[*word]);
    later.any(|word| word.is(Class::Surname) && word.is_name_or_unknown())
}

/// Returns whether a person's document follows several words, as in "Ondina Wolff, CPF 123".
fn has_document(tokens: &Tokens, name: &[usize]) -> bool {
    let [_, .., last] = name else {
        return false;
    };
    let next = last + 1 + usize::from(tokens[last + 1].is_symbol(",-("));
    let is_document = matches!(
        tokens[next].label,
        Some(Label::Strong(Kind::Cpf | Kind::Document))
    );
    is_document && !tokens[next].is_break()
}

fn follows_greeting(tokens: &Tokens, start: usize) -> bool {
    let has_comma = tokens.before(start, 1).is_symbol(",");
    let before = tokens.before(start, 1 + usize::from(has_comma));
    before.is(Class::Greeting)
}

/// Returns whether a name is set apart from its sentence, as in "Luana, o pedido saiu".
fn is_form_of_address(tokens: &Tokens, name: &[usize]) -> bool {
    let start = name[0];
    let after = &tokens[name[name.len() - 1] + 1];
    if tokens.starts_sentence(start) || start == 0 {
        after.is_symbol(",")
    } else {
        tokens.before(start, 1).is_symbol(",") && after.is_symbol(",.!?")
    }
}
