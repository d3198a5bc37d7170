//! Tells a known value from a word or a number that is only spelled like it, as "5 dias" is like
//! the surname Dias, and "R$ 737" is like a card's security code.

use std::ops::Range;

use super::spellings::{Occurrence, Spellings};
use crate::mask::Kind;
use crate::mask::find::numbers::{MIN_DIGITS, MIN_SHAPED_DIGITS};
use crate::mask::find::{addresses, labels, names, runs};
use crate::mask::hit::Reach;
use crate::mask::scan::{Origin, Text};
use crate::mask::tokens::{Case, Form, Token, Tokens};
use crate::mask::vocabulary::Class;

/// A shorter word could be part of any code, or be an airport's.
const MIN_DISTINCT_WORD_BYTES: usize = 4;
/// A shorter number is often in a text by chance.
const MIN_DISTINCT_DIGITS: usize = 6;
/// A tag with no space among this many tokens is an identifier, and not free text.
const TAG_SAMPLE_TOKENS: usize = 8;

/// Returns whether an occurrence is the known value itself.
pub fn is_genuine(text: Text, spellings: &Spellings, occurrence: &Occurrence) -> bool {
    let tokens = text.tokens;
    let Occurrence { range, value } = occurrence;
    let first = &tokens[range.start];
    match value.kind {
        Kind::Name if range.len() == 1 => is_name(text, spellings, range.start),
        Kind::Name => is_spelled_out(tokens, range),
        Kind::Address if value.reach == Reach::InAddresses => is_in_address(tokens, range),
        Kind::Address => first.is_capitalised() || range.len() > 1,
        Kind::Location => true,
        _ if value.is_number() => is_number(text, range),
        _ => {
            let is_known_word = range.len() == 1 && !first.is_name_or_unknown();
            value.key.len() >= MIN_DISTINCT_WORD_BYTES && !is_known_word
        }
    }
}

fn is_name(text: Text, spellings: &Spellings, position: usize) -> bool {
    let tokens = text.tokens;
    let word = &tokens[position];
    let before = tokens.before(position, 1);
    // "São Paulo" is a place, but in "são Paulo e Ana" the first word is a verb.
    if before.is(Class::Saint) && before.is_capitalised() >= word.is_capitalised() {
        return false;
    }
    if has_name_beside(tokens, spellings, position) || is_addressed(tokens, position) {
        return true;
    }
    if word.length() < MIN_DISTINCT_WORD_BYTES && is_like_a_code(tokens, position) {
        return false;
    }
    if word.is_name_or_unknown() {
        return word.is_capitalised() || !is_carefully_written(text);
    }
    word.is_capitalised() && !is_carefully_written(text) && !has_other_meaning(tokens, position)
}

fn has_name_beside(tokens: &Tokens, spellings: &Spellings, position: usize) -> bool {
    let is_name = |word: usize| spellings.is_name(tokens.text(word));
    let leads_here = |word: usize| names::next_word(tokens, word) == Some(position);
    let mut earlier = position.saturating_sub(3)..position;
    names::next_word(tokens, position).is_some_and(is_name)
        || earlier.any(|word| is_name(word) && leads_here(word))
}

/// Returns whether a word follows a title or a greeting, as in "Sra. Dias" or "obrigado, rosa".
fn is_addressed(tokens: &Tokens, position: usize) -> bool {
    let has_punctuation = tokens.before(position, 1).is_symbol(",.");
    let cue = tokens.before(position, 1 + usize::from(has_punctuation));
    cue.is(Class::Title) || (cue.is(Class::Greeting) && tokens.ends_clause(position + 1))
}

/// Returns whether a short word is part of a code, or is in capitals among small letters, as the
/// airport MIA is.
fn is_like_a_code(tokens: &Tokens, position: usize) -> bool {
    let is_shouted = |word: &Token| {
        word.form == Form::Word(Case::Upper) && word.length() >= MIN_DISTINCT_WORD_BYTES
    };
    let is_among_capitals =
        is_shouted(tokens.before(position, 1)) || is_shouted(&tokens[position + 1]);
    let is_abbreviation = tokens[position].form == Form::Word(Case::Upper) && !is_among_capitals;
    is_abbreviation || runs::is_in_code(tokens, &(position..position + 1))
}

/// Returns whether a program or a prompt's author wrote a text. It then has a capital wherever it
/// means a person, and also in its headings.
fn is_carefully_written(text: Text) -> bool {
    let mut start = text
        .tokens
        .slice(text.tokens.all())
        .iter()
        .take(TAG_SAMPLE_TOKENS);
    match text.origin {
        Origin::Instructions => true,
        Origin::Tag => start.all(|token| token.spaces == 0),
        _ => false,
    }
}

/// Returns whether a capitalised word that is also an everyday one is used as that, as in "May 5",
/// "5 DIAS" or "Will you".
fn has_other_meaning(tokens: &Tokens, position: usize) -> bool {
    let word = &tokens[position];
    let before = tokens.before(position, 1);
    let after = &tokens[position + 1];
    if before.is_number() {
        return true;
    }
    if word.is(Class::Month) && (after.is_number() || before.is(Class::Particle)) {
        return true;
    }
    let goes_on_as_a_word = after.is(Class::Everyday) || after.is(Class::Greeting);
    let could_be_subject = word.is(Class::GivenName) && !goes_on_as_a_word;
    tokens.starts_sentence(position) && after.is_word() && !could_be_subject
}

/// Returns whether a name is given letter by letter, as in "P-R-A-D-O".
fn is_spelled_out(tokens: &Tokens, range: &Range<usize>) -> bool {
    let content = tokens.slice(range.clone());
    let mut letters = content.iter().filter(|token| token.is_word());
    letters.clone().count() > 2 && letters.all(|letter| letter.length() == 1)
}

fn is_in_address(tokens: &Tokens, range: &Range<usize>) -> bool {
    let first = &tokens[range.start];
    if tokens
        .slice(range.clone())
        .iter()
        .all(|token| !token.is_word())
    {
        return is_announced_as_house_number(tokens, range);
    }
    let is_named = range.len() > 1 || first.is_capitalised() || first.is_name_or_unknown();
    let has_number = addresses::house_number(tokens, range.end).is_some();
    let has_type = with_street_type(tokens, range) != *range;
    (range.len() > 1 || first.length() > 1) && (has_type || (is_named && has_number))
}

/// Returns whether a number follows a word such as "apto" or "número".
fn is_announced_as_house_number(tokens: &Tokens, range: &Range<usize>) -> bool {
    let has_punctuation = tokens.before(range.start, 1).is_symbol(".:#");
    let before = tokens.before(range.start, 1 + usize::from(has_punctuation));
    // "No" is short for "número", but is far more often "in the".
    let is_number_sign = before.is(Class::NumberSign) && !before.is(Class::Filler);
    (before.is(Class::AddressUnit) || is_number_sign) && !is_other_number(tokens, range)
}

/// Extends a street's name over the word for "street" that is before it or after it.
pub fn with_street_type(tokens: &Tokens, name: &Range<usize>) -> Range<usize> {
    if tokens[name.end].is(Class::StreetSuffix) && !tokens[name.end].is_break() {
        return name.start..name.end + 1;
    }
    let is_link = |token: &Token| token.is_any(addresses::BEFORE_NAME) || token.is_symbol(".");
    let distance = (1..=4).find(|distance| !is_link(tokens.before(name.start, *distance)));
    match distance {
        Some(distance) if tokens.before(name.start, distance).is(Class::StreetPrefix) => {
            name.start - distance..name.end
        }
        _ => name.clone(),
    }
}

fn is_number(text: Text, range: &Range<usize>) -> bool {
    let tokens = text.tokens;
    let digits = tokens.digit_count(range.clone());
    if digits >= MIN_SHAPED_DIGITS {
        return !runs::has_decimals(tokens, range);
    }
    let is_among_numbers =
        tokens.before(range.start, 1).is_number() || tokens[range.end].is_number();
    let is_chance_likely =
        is_among_numbers || matches!(text.origin, Origin::Instructions | Origin::Tag);
    let min_digits = if is_chance_likely {
        MIN_DISTINCT_DIGITS
    } else {
        MIN_DIGITS
    };
    digits >= min_digits && !is_other_number(tokens, range)
}

/// Returns whether a short number is an amount, a date, a time, or part of a reference or a code.
fn is_other_number(tokens: &Tokens, range: &Range<usize>) -> bool {
    let is_date_or_time = tokens
        .slice(range.clone())
        .iter()
        .any(|token| token.is_symbol("/:"));
    let label = labels::before(tokens, range.start);
    is_date_or_time
        || runs::is_quantity(tokens, range)
        || runs::has_decimals(tokens, range)
        || runs::is_in_code(tokens, range)
        || runs::is_in_longer_number(tokens, range)
        || label.is_some_and(|nearby| nearby.label.kind().is_none())
}
