//! Finds street addresses. The street, the house number and each other part is a value of its own,
//! so that an address has the same placeholders in one line as it has in several fields. The city,
//! the state and the country stay.

use std::ops::Range;

use super::{labels, names, numbers, runs};
use crate::mask::Kind;
use crate::mask::hit::{Hit, Reach};
use crate::mask::scan::Text;
use crate::mask::tokens::{Case, Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Classes, Label};

const MAX_STREET_TOKENS: usize = 9;
const MAX_ENGLISH_STREET_WORDS: usize = 4;
const MAX_HOUSE_DIGITS: usize = 5;
/// An address has at most this many numbers and units after its street, and this many places.
const MAX_PARTS: usize = 5;
/// An address begins within this many tokens of a label such as "endereço de entrega é".
const MAX_LABEL_DISTANCE: usize = 10;
/// The city and the state before a ZIP code have at most this many tokens.
const MAX_CITY_TOKENS: usize = 8;
const ZIP_DIGITS: usize = 5;
const CEP_DIGITS: usize = 8;

/// A street's name does not go on past one of these.
const AFTER_STREET: Classes =
    Classes::of(&[Class::NumberSign, Class::AddressUnit, Class::District]);
/// These are not part of a street's key, since they are often shortened or left out.
pub const BEFORE_NAME: Classes = Classes::of(&[Class::Particle, Class::Title]);
const FUNCTION_WORDS: Classes = Classes::of(&[
    Class::Filler,
    Class::Copula,
    Class::Conjunction,
    Class::Mine,
    Class::Yours,
]);

pub fn find(text: Text, hits: &mut Vec<Hit>) {
    let tokens = text.tokens;
    let is_asked = text.is_reply_with(Kind::Address);
    if is_asked {
        add_untyped(tokens, 0, hits);
    }
    let mut expected_until = if is_asked { usize::MAX } else { 0 };
    for position in tokens.all() {
        let token = &tokens[position];
        if token.label == Some(Label::Strong(Kind::Address)) && token.is_word() {
            expected_until = expected_until.max(position + MAX_LABEL_DISTANCE);
            add_untyped(tokens, position + 1, hits);
        } else if token.is(Class::District) && tokens[position + 1].is_word() {
            add_district(tokens, position + 1..position + MAX_STREET_TOKENS, hits);
        } else if token.is_number() && !is_asked && !tokens[position + 1].is_name_or_unknown() {
            expected_until = 0;
        } else {
            add_typed(tokens, position, position < expected_until, hits);
        }
    }
}

/// Adds the address in a field's value. If the value `is_exact`, all of it is the address.
pub fn add_value(tokens: &Tokens, value: Range<usize>, is_exact: bool, hits: &mut Vec<Hit>) {
    let content = tokens.slice(value.clone());
    let is_one_chunk = content[1..].iter().all(Token::is_attached);
    let has_dot_or_slash = content[..content.len() - 1]
        .iter()
        .any(|token| token.is_symbol("./"));
    // It can also be an address on the internet.
    if content.iter().any(|token| token.is_symbol("@"))
        || (is_one_chunk && has_dot_or_slash && content[0].length() > 2)
    {
        return;
    }
    let first_new = hits.len();
    for position in value.clone() {
        add_typed(tokens, position, true, hits);
    }
    if !is_exact {
        if hits.len() == first_new {
            add_untyped(tokens, value.start, hits);
        }
        return;
    }

    let first_word = value.clone().find(|position| tokens[*position].is_word());
    if let Some(start) = first_word.filter(|_| hits.len() == first_new) {
        let is_status = tokens[start].is(Class::Everyday) || tokens[start].is(Class::Qualifier);
        let end = street_end(tokens, start, true).min(value.end);
        if !is_status && end > start && tokens[start].length() > 1 {
            add_street(tokens, start..end, start..end, hits);
        }
    }
    add_units(tokens, value.start, hits);
    for position in value
        .clone()
        .filter(|position| tokens[*position].is_number())
    {
        let digits = tokens[position].length();
        let is_postcode = digits == CEP_DIGITS || (digits == ZIP_DIGITS && position > value.start);
        if is_postcode {
            let key = numbers::key_of(tokens.text(position)).to_owned();
            hits.push(Hit::with_key(
                tokens.span(position..position + 1),
                Kind::Postcode,
                key,
            ));
        } else {
            hits.push(part(tokens, position..position + 1));
        }
    }
}

/// Adds the name of a neighbourhood at the start of `range`.
pub fn add_district(tokens: &Tokens, range: Range<usize>, hits: &mut Vec<Hit>) {
    let first = &tokens[range.start];
    let start = range.start + usize::from(first.is(Class::Copula) && !first.is(Class::Saint));
    let end = street_end(tokens, start, false).min(range.end);
    if let Some(name) = main_words(tokens, start..end) {
        hits.push(Hit::of(tokens, name, Kind::Address));
    }
}

/// Adds the address whose word for "street" is at `position`, if there is one.
fn add_typed(tokens: &Tokens, position: usize, is_expected: bool, hits: &mut Vec<Hit>) {
    if tokens[position].is(Class::StreetPrefix) {
        add_after_prefix(tokens, position, is_expected, hits);
    } else if tokens[position].is(Class::StreetSuffix) {
        add_before_suffix(tokens, position, is_expected, hits);
    }
}

/// Adds an address such as "Rua das Flores, 123, apto 4".
fn add_after_prefix(tokens: &Tokens, prefix: usize, is_expected: bool, hits: &mut Vec<Hit>) {
    let has_dot = tokens[prefix + 1].is_symbol(".") && tokens[prefix].length() <= 3;
    let start = prefix + 1 + usize::from(has_dot);
    let is_in_word = tokens[prefix].is_attached() && tokens.before(prefix, 1).is_alphanumeric();
    if tokens[start].is_break() || is_in_word {
        return;
    }
    let mut end = street_end(tokens, start, is_expected);
    if house_number(tokens, end).is_none() {
        end = street_end(tokens, start, false);
    }
    let Some(name) = main_words(tokens, start..end) else {
        return;
    };
    let has_number = house_number(tokens, end).is_some();
    let is_capitalised = tokens.slice(name.clone()).iter().any(Token::is_capitalised);
    let is_address = match tokens[prefix].length() {
        // "R" and "Al" are also initials.
        1 | 2 if !is_expected => has_number && (is_capitalised || tokens[prefix].length() == 2),
        _ => is_expected || has_number || is_capitalised,
    };
    if is_address {
        add_street(tokens, prefix..end, name, hits);
    }
}

/// Adds an address such as "281 Spruce Street, Suite 942".
fn add_before_suffix(tokens: &Tokens, suffix: usize, is_expected: bool, hits: &mut Vec<Hit>) {
    // "Street" is a label, and means nothing else, unlike "way" or "drive".
    let allows_lower_case = is_expected || tokens[suffix].label.is_some();
    let start = street_start(tokens, suffix, allows_lower_case);
    let number = tokens.before(start, 1);
    let has_number =
        number.is_number() && number.length() <= MAX_HOUSE_DIGITS && !tokens[start].is_break();
    let is_whole_value = is_expected && tokens[start].starts_value;
    if start == suffix || !(has_number || is_whole_value) {
        return;
    }
    if has_number {
        hits.push(part(tokens, start - 1..start));
    }
    hits.push(street(tokens, start..suffix + 1, start..suffix));

    let mut end = suffix + 1;
    end += usize::from(tokens[end].is_symbol(".") && tokens[suffix].length() <= 4);
    let is_compass_point = tokens[end].is_capitalised() && tokens[end].length() <= 2;
    end += usize::from(is_compass_point);
    end = add_units(tokens, end, hits);
    add_zip_code(tokens, end, hits);
}

/// Returns the start of the street's name that ends at a word such as "Street".
fn street_start(tokens: &Tokens, suffix: usize, allows_lower_case: bool) -> usize {
    let mut start = suffix;
    while suffix - start < MAX_ENGLISH_STREET_WORDS && !tokens[start].is_break() {
        let previous = tokens.before(start, 1);
        let earlier = tokens.before(start, 2);
        let is_plain = !previous.is_any(FUNCTION_WORDS) && !previous.is(Class::Unit);
        let is_name =
            previous.is_word() && is_plain && (previous.is_capitalised() || allows_lower_case);
        let is_ordinal = previous.is_word() && previous.is_attached() && earlier.is_number();
        let ends_initial = previous.is_symbol(".") && earlier.is_word() && earlier.length() == 1;
        if is_ordinal || ends_initial {
            start -= 2;
        } else if is_name {
            start -= 1;
        } else {
            break;
        }
    }
    start
}

/// Adds an address with no word for "street", such as "Paulista, 1000" or "Quadra 5, casa 2".
fn add_untyped(tokens: &Tokens, from: usize, hits: &mut Vec<Hit>) {
    let is_lead_in = |token: &Token| is_function_word(token) || token.is_symbol(":,");
    let mut rest = from..from + MAX_LABEL_DISTANCE;
    let Some(start) = rest.find(|position| !is_lead_in(&tokens[*position])) else {
        return;
    };
    add_units(tokens, start, hits);
    if !tokens[start].is_word() || tokens[start].is(Class::Particle) {
        return;
    }
    let name = start..street_end(tokens, start, false);
    let mut words = tokens.slice(name.clone()).iter();
    let is_typed = words.any(|word| word.is(Class::StreetPrefix));
    if !name.is_empty() && !is_typed && house_number(tokens, name.end).is_some() {
        add_street(tokens, name.clone(), name, hits);
    }
}

/// "São" is also the verb "are", but in an address it is a saint.
fn is_function_word(token: &Token) -> bool {
    token.is_any(FUNCTION_WORDS) && !token.is(Class::Saint)
}

/// Adds a street whose house number follows it, with all that comes after.
pub fn add_street(tokens: &Tokens, whole: Range<usize>, name: Range<usize>, hits: &mut Vec<Hit>) {
    let mut end = whole.end;
    hits.push(street(tokens, whole, name));
    let Some(number) = house_number(tokens, end) else {
        return;
    };
    end = number.end;
    hits.push(part(tokens, number));
    end = add_units(tokens, end, hits);
    add_districts(tokens, end, hits);
}

fn street(tokens: &Tokens, whole: Range<usize>, name: Range<usize>) -> Hit {
    Hit::with_key(tokens.span(whole), Kind::Address, tokens.key(name)).reaching(Reach::InAddresses)
}

fn part(tokens: &Tokens, range: Range<usize>) -> Hit {
    street(tokens, range.clone(), range)
}

/// Returns the end of the street's name that begins at `start`.
fn street_end(tokens: &Tokens, start: usize, allows_everyday_words: bool) -> usize {
    let mut end = start;
    for position in start..start + MAX_STREET_TOKENS {
        let token = &tokens[position];
        let is_label = token.label.is_some() && !token.is_any(names::COMMON);
        let begins_other = position > start && (token.is_break() || is_label);
        if begins_other || token.is_any(AFTER_STREET) {
            break;
        }
        let ends_title = token.is_symbol(".") && tokens.before(position, 1).is(Class::Title);
        if token.is(Class::Particle) || ends_title || token.is_symbol("'") {
            continue;
        }
        let is_usual =
            !is_function_word(token) && (allows_everyday_words || !token.is(Class::Everyday));
        let is_part = match token.form {
            Form::Word(Case::Capital) => {
                position > start || !is_function_word(token) || token.length() == 1
            }
            Form::Word(Case::Upper) => is_usual,
            Form::Word(Case::Lower) => {
                is_usual && (end == start || !tokens[end - 1].is_capitalised())
            }
            // A street can be named after a date, as "25 de Março" is, or only have a number.
            Form::Digits | Form::Spoken => {
                end == start && !runs::is_quantity(tokens, &(position..position + 1))
            }
            _ => false,
        };
        if !is_part {
            break;
        }
        end = position + 1;
    }
    end
}

/// Returns a street's name without the particles and titles at its start, unless it has no more.
fn main_words(tokens: &Tokens, mut name: Range<usize>) -> Option<Range<usize>> {
    let is_main =
        |word: &usize| tokens[*word].is_alphanumeric() && !tokens[*word].is_any(BEFORE_NAME);
    name.start = name.clone().find(is_main)?;
    Some(name)
}

/// Returns the house number that follows a street which ends at `end`.
pub fn house_number(tokens: &Tokens, end: usize) -> Option<Range<usize>> {
    let is_lead_in = |token: &Token| token.is_symbol(",#") || token.is(Class::NumberSign);
    let mut start = end;
    while start < end + 3 && !tokens[start].is_break() {
        let ends_abbreviation =
            tokens[start].is_symbol(".") && tokens[start - 1].is(Class::NumberSign);
        if !is_lead_in(&tokens[start]) && !ends_abbreviation {
            break;
        }
        start += 1;
    }
    number_at(tokens, start).filter(|_| !tokens[start].is_break())
}

/// Returns a short number such as `123`, `1.578` or `12B`, which can also be said digit by digit.
fn number_at(tokens: &Tokens, start: usize) -> Option<Range<usize>> {
    if !tokens[start].is_number() {
        return None;
    }
    if let Some(both) = house_and_flat(tokens, start) {
        return Some(both);
    }
    let mut end = start + 1;
    if let Some(thousands) = runs::attached_group(tokens, start, ".") {
        end = thousands + 1;
    }
    while end < start + MAX_HOUSE_DIGITS
        && tokens[start].form == Form::Spoken
        && tokens[end].form == Form::Spoken
    {
        end += 1;
    }
    let number = start..end;
    let is_other = runs::is_quantity(tokens, &number)
        || runs::has_decimals(tokens, &number)
        || runs::attached_group(tokens, end - 1, "/-:").is_some()
        || tokens.digit_count(number) > MAX_HOUSE_DIGITS;
    let has_letter =
        tokens[end].is_attached() && tokens[end].is_word() && tokens[end].length() == 1;
    (!is_other).then_some(start..end + usize::from(has_letter))
}

/// Returns a house's and a flat's numbers that are written as `720/301`, unless they could be a
/// date.
fn house_and_flat(tokens: &Tokens, house: usize) -> Option<Range<usize>> {
    let flat = runs::attached_group(tokens, house, "/")?;
    let lengths = [house, flat].map(|number| tokens[number].length());
    let is_pair = matches!(lengths, [3..=4, 1..=4] | [1..=2, 3]);
    let goes_on = runs::attached_group(tokens, flat, "/-.").is_some();
    (is_pair && !goes_on).then_some(house..flat + 1)
}

/// Adds the numbers in parts such as "apto 45, bloco B" from `start`, and returns their end.
fn add_units(tokens: &Tokens, start: usize, hits: &mut Vec<Hit>) -> usize {
    let mut end = start;
    for _ in 0..MAX_PARTS {
        let unit = end + usize::from(tokens[end].is_symbol(",-/"));
        if !tokens[unit].is(Class::AddressUnit) || (tokens[unit].starts_value && unit > start) {
            break;
        }
        let value = unit + 1 + usize::from(tokens[unit + 1].is_symbol(".:#"));
        let is_letter = tokens[value].is_capitalised() && tokens[value].length() == 1;
        let letter = is_letter.then_some(value..value + 1);
        let Some(range) = house_number(tokens, value).or(letter) else {
            break;
        };
        end = range.end;
        hits.push(part(tokens, range));
    }
    end
}

/// Adds the neighbourhood in a list such as "- Vila Mariana, São Paulo - SP". The last place in it
/// that is not a state or a country is the city.
fn add_districts(tokens: &Tokens, start: usize, hits: &mut Vec<Hit>) {
    let mut places = Vec::new();
    let mut end = start;
    while places.len() < MAX_PARTS && tokens[end].is_symbol(",-/") {
        let first = &tokens[end + 1];
        let is_larger = first.is(Class::Country) || first.length() == 2;
        if !first.is_capitalised() || first.is_break() || first.label.is_some() || is_larger {
            break;
        }
        let place = end + 1..street_end(tokens, end + 1, true);
        if place.is_empty() {
            break;
        }
        end = place.end;
        places.push(place);
    }
    places.pop();
    hits.extend(
        places
            .into_iter()
            .map(|place| Hit::of(tokens, place, Kind::Address)),
    );
}

/// Adds the ZIP code in "San Diego, CA 92164", which begins at `start`.
fn add_zip_code(tokens: &Tokens, start: usize, hits: &mut Vec<Hit>) {
    let mut rest = start..start + MAX_CITY_TOKENS;
    let Some(zip) = rest.find(|position| {
        let token = &tokens[*position];
        !(token.is_capitalised() || token.is_symbol(",."))
    }) else {
        return;
    };
    let has_label = labels::before(tokens, zip).is_some_and(|near| near.label.kind().is_none());
    if tokens[zip].form == Form::Digits && tokens[zip].length() == ZIP_DIGITS && !has_label {
        hits.push(Hit::of(tokens, zip..zip + 1, Kind::Postcode));
    }
}
