//! Tells personal numbers from amounts, dates and order numbers, by their shape, their check
//! digits, their label and the question that they answer.

mod reader;

use std::ops::Range;

use self::reader::RunReader;
use super::labels::{self, Nearby};
use super::{runs, shapes};
use crate::mask::Kind;
use crate::mask::hit::Hit;
use crate::mask::scan::{Scan, Text};
use crate::mask::tokens::Tokens;
use crate::mask::vocabulary::{Class, Label};

/// A card's security code is the shortest personal number.
pub const MIN_DIGITS: usize = 3;
/// No shorter number is personal by its shape. It is a landline without its area code.
pub const MIN_SHAPED_DIGITS: usize = 8;
const MIN_BARCODE_DIGITS: usize = 44;
/// A coordinate with this many decimals finds a house.
const MIN_UNLABELLED_DECIMALS: usize = 4;
const MAX_DEGREES: u8 = 180;

/// Returns a number's digits in a form that is the same however it is written: without zeros at the
/// start or Brazil's country code.
pub fn key_of(digits: &str) -> &str {
    if digits.len() < MIN_SHAPED_DIGITS {
        return digits;
    }
    let digits = digits.trim_start_matches('0');
    match digits.strip_prefix("55") {
        Some(national) if national.len() >= 10 && shapes::is_phone(national) => national,
        _ => digits,
    }
}

/// Adds a text's personal numbers to its scan, and notes the numbers of its orders and the like.
pub fn find(text: Text, scan: &mut Scan) {
    let tokens = text.tokens;
    let mut pieces = Vec::new();
    let mut position = 0;
    let mut last_label = None;
    let mut is_bare_reply = None;
    while let Some(end) = runs::next(tokens, position, &mut pieces) {
        let run = pieces[0].start..pieces[pieces.len() - 1].end;
        let continues_list = run.start == position + 1 && tokens[position].is(Class::Conjunction);
        position = end;
        let digit_count = tokens.digit_count(run.clone());
        if digit_count < MIN_DIGITS || add_coordinates(tokens, run.start, &mut scan.hits) {
            last_label = None;
            continue;
        }
        let label = labels::before(tokens, run.start)
            .or(last_label.filter(|_| continues_list))
            .or_else(|| labels::after(tokens, run.end));
        let label = match digit_count {
            ..MIN_SHAPED_DIGITS => labels::of_short_number(tokens, run.start, label),
            _ => label,
        };
        last_label = label;
        if digit_count >= MIN_BARCODE_DIGITS && is_barcode(tokens, &run, label) {
            continue;
        }
        let reader = RunReader {
            tokens,
            label,
            question: text.question().filter(|_| label.is_none()),
            is_bare_reply: *is_bare_reply.get_or_insert_with(|| has_only_numbers(tokens)),
        };
        reader.read(&pieces, scan);
    }
}

fn is_barcode(tokens: &Tokens, run: &Range<usize>, label: Option<Nearby>) -> bool {
    let label = label.map(|nearby| nearby.label);
    matches!(label, Some(Label::Reference | Label::Bill))
        || shapes::holds_barcode(&runs::written(tokens, run.clone()))
}

/// Returns whether a text says nothing but its numbers, as "é 3333-4444, ok" does.
fn has_only_numbers(tokens: &Tokens) -> bool {
    let mut words = tokens
        .slice(tokens.all())
        .iter()
        .filter(|one| one.is_word());
    words.all(|word| labels::is_filler(word) || word.is(Class::Symbol))
}

/// Returns the tokens of the latitude or longitude whose digits begin at `start`.
pub fn coordinate(tokens: &Tokens, start: usize, min_decimals: usize) -> Option<Range<usize>> {
    let degrees: u8 = tokens.text(start).parse().ok()?;
    let decimals = runs::attached_group(tokens, start, ".,")?;
    let is_coordinate = degrees <= MAX_DEGREES && tokens[decimals].length() >= min_decimals;
    is_coordinate.then_some(start..decimals + 1)
}

/// Adds a pair such as `-23.5505, -46.6333`, and returns whether there is one at `start`.
fn add_coordinates(tokens: &Tokens, start: usize, hits: &mut Vec<Hit>) -> bool {
    let Some(first) = coordinate(tokens, start, MIN_UNLABELLED_DECIMALS) else {
        return false;
    };
    let is_west = tokens[first.end + 1].is_symbol("-");
    let second = coordinate(tokens, first.end + 2, MIN_UNLABELLED_DECIMALS);
    let Some(second) = second.filter(|_| tokens[first.end].is_symbol(",") && is_west) else {
        return false;
    };
    // The numbers of an embedding are all less than one.
    if tokens.text(second.start) == "0" {
        return false;
    }
    hits.extend([first, second].map(|range| Hit::of(tokens, range, Kind::Location)));
    true
}
