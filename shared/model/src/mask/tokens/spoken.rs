//! Turns numbers that are spelled out into tokens of digits, so that "quinhentos e vinte e nove"
//! is read as 529 is.

use super::{Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Classes, Vocabulary};

const NUMBER_WORDS: Classes = Classes::of(&[Class::Number, Class::Repeater]);

/// A number in words, and the position after its last word.
struct SpokenNumber {
    digits: String,
    end: usize,
}

/// Replaces the words of each spelled-out number with one token.
pub fn merge_numbers(tokens: &mut Tokens, vocabulary: &Vocabulary) {
    if !tokens.list.iter().any(|token| token.is_any(NUMBER_WORDS)) {
        return;
    }
    let mut merged = Vec::with_capacity(tokens.list.len());
    let mut position = 0;
    while position < tokens.list.len() {
        let Some(number) = read(tokens, position, vocabulary) else {
            merged.push(tokens[position]);
            position += 1;
            continue;
        };
        let folded_start = tokens.folded.len() as u32;
        tokens.folded.push_str(&number.digits);
        merged.push(Token {
            form: Form::Spoken,
            source_end: tokens[number.end - 1].source_end,
            folded_start,
            folded_end: tokens.folded.len() as u32,
            ..tokens[position]
        });
        position = number.end;
    }
    tokens.list = merged;
}

fn read(tokens: &Tokens, start: usize, vocabulary: &Vocabulary) -> Option<SpokenNumber> {
    let first = &tokens[start];
    if !first.is_any(NUMBER_WORDS) || is_part_of_identifier(tokens, start) {
        return None;
    }
    let value_at = |position: usize| {
        let entry = vocabulary.get(tokens.text(position))?;
        entry
            .classes
            .contains(Class::Number)
            .then_some(entry.number)
    };
    if first.is(Class::Repeater) {
        let times = vocabulary.get(tokens.text(start))?.number as usize;
        return Some(SpokenNumber {
            digits: value_at(start + 1)?.to_string().repeat(times),
            end: start + 2,
        });
    }
    if first.is(Class::DoubtfulNumber) && !has_number_beside(tokens, start) {
        return None;
    }

    let mut total = value_at(start)?;
    let mut end = start + 1;
    loop {
        let has_link = tokens[end].is(Class::Conjunction) || tokens[end].is_symbol("-");
        let next = end + usize::from(has_link);
        let may_add =
            tokens[end].is(Class::Conjunction) || tokens[end - 1].is(Class::CompoundNumber);
        let Some(value) = value_at(next) else { break };
        let is_multiplier = value >= 100 && tokens[next].is(Class::CompoundNumber) && !has_link;
        if is_multiplier && (1..value).contains(&total) {
            total *= value;
        } else if may_add && (1..place_of_trailing_zeros(total)).contains(&value) {
            total += value;
        } else {
            break;
        }
        end = next + 1;
    }
    Some(SpokenNumber {
        digits: total.to_string(),
        end,
    })
}

/// Returns the least number that can not be added to `total` by saying it next: 10 after twenty,
/// 100 after five hundred, and 1 after a number that is complete.
fn place_of_trailing_zeros(total: u32) -> u32 {
    if total < 20 {
        return 1;
    }
    let places = [1000, 100, 10];
    let place = places
        .into_iter()
        .find(|place| total.is_multiple_of(*place));
    place.unwrap_or(1)
}

/// Returns whether a word is joined to others, as in `last_four` or a code.
fn is_part_of_identifier(tokens: &Tokens, position: usize) -> bool {
    let joins = |token: &Token| token.is_alphanumeric() || token.is_symbol("_");
    let next = &tokens[position + 1];
    (tokens[position].is_attached() && joins(tokens.before(position, 1)))
        || (next.is_attached() && joins(next))
}

fn has_number_beside(tokens: &Tokens, position: usize) -> bool {
    let is_link = |token: &Token| token.is_symbol(",-.") || token.is(Class::Symbol);
    let is_number = |token: &Token| token.is_number() || token.is_any(NUMBER_WORDS);
    let back = 1 + usize::from(is_link(tokens.before(position, 1)));
    let ahead = 1 + usize::from(is_link(&tokens[position + 1]));
    let next = &tokens[position + ahead];
    // In "4321, um momento", the word after the comma begins another phrase.
    let ends_dictation = back == 1 || !tokens[position + 1].is_word();
    (is_number(tokens.before(position, back)) && ends_dictation) || is_number(next)
}
