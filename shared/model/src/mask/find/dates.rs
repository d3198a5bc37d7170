//! Reads dates in any usual spelling, and finds those that are birth dates.

use std::ops::Range;

use super::labels::{self, MAX_DISTANCE_WORDS};
use crate::mask::Kind;
use crate::mask::hit::Hit;
use crate::mask::scan::Text;
use crate::mask::tokens::{Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Classes, Label};

/// A date that is said digit by digit has this many parts.
const MAX_PARTS: usize = 8;
/// `th of` and `, de` are the longest separators.
const MAX_SEPARATOR_TOKENS: usize = 3;
const ORDINAL_SUFFIXES: [&str; 5] = ["st", "nd", "rd", "th", "o"];
const DATE_WORDS: Classes = Classes::of(&[Class::Month, Class::Ordinal, Class::DoubtfulNumber]);

/// A date in a text.
pub struct Date {
    range: Range<usize>,
    /// The year as it is written, with two digits or four.
    year: Option<u32>,
    month: u32,
    day: u32,
    /// Whether the day and the month could be the other way round.
    is_ambiguous: bool,
}

impl Date {
    /// Returns the date as a birth date. Its key has no century, which is often left out.
    pub fn hit(&self, tokens: &Tokens) -> Hit {
        let year = self.year.map(|year| year % 100);
        let year = year.map(|year| year.to_string()).unwrap_or_default();
        let key = |month: u32, day: u32| format!("{year}-{month}-{day}");
        let span = tokens.span(self.range.clone());
        Hit {
            other_key: self.is_ambiguous.then(|| key(self.day, self.month)),
            ..Hit::with_key(span, Kind::BirthDate, key(self.month, self.day))
        }
    }

    pub fn has_year(&self) -> bool {
        self.year.is_some()
    }

    fn is_valid(&self) -> bool {
        (1..=12).contains(&self.month) && (1..=31).contains(&self.day)
    }
}

/// Adds the dates that are called birth dates, or that answer a request for one.
pub fn find(text: Text, hits: &mut Vec<Hit>) {
    for (label, words) in labels::each(text.tokens) {
        if label.kind() == Some(Kind::BirthDate) {
            hits.extend(after_label(text, words.end).map(|date| date.hit(text.tokens)));
        }
    }
    let Some(question) = text.question() else {
        return;
    };
    if !question.asks_for(Kind::BirthDate) {
        return;
    }
    let mut dates: Vec<_> = each(text).collect();
    dates.retain(|date| {
        let label = labels::before(text.tokens, date.range.start);
        label.is_none_or(|nearby| nearby.label.kind().is_some())
    });
    // A flight's date can be in the same reply. It is later than a birth, or has no year.
    let years = dates.iter().filter_map(|date| date.year);
    let has_other_dates = question.asks_for_more() || dates.iter().any(|date| !date.has_year());
    if let Some(earliest) = years.min().filter(|_| has_other_dates) {
        dates.retain(|date| date.year == Some(earliest));
    }
    hits.extend(dates.iter().map(|date| date.hit(text.tokens)));
}

/// Iterates over a text's dates.
pub fn each(text: Text) -> impl Iterator<Item = Date> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let date = (position..text.tokens.all().end).find_map(|start| read(text, start))?;
        position = date.range.end;
        Some(date)
    })
}

fn after_label(text: Text, start: usize) -> Option<Date> {
    let tokens = text.tokens;
    for position in start..start + 2 * MAX_DISTANCE_WORDS {
        let token = &tokens[position];
        let is_announced = tokens[position - 1].is_symbol(":*");
        if token.starts_value || (tokens.starts_sentence(position) && !is_announced) {
            return None;
        }
        if let Some(date) = read(text, position) {
            return Some(date);
        }
        let is_other_label = token.label.is_some_and(|label| !is_about_a_person(label));
        if token.is_number() || token.form == Form::Placeholder || is_other_label {
            return None;
        }
    }
    None
}

fn is_about_a_person(label: Label) -> bool {
    matches!(label.kind(), Some(Kind::BirthDate | Kind::Name))
}

/// A day, a month or a year, or some digits of one.
#[derive(Clone, Copy, Default)]
struct Part {
    value: u32,
    digits: u32,
    is_month_name: bool,
    /// Whether more than a space stands before it.
    is_separated: bool,
    is_spoken: bool,
    end: usize,
}

/// Returns the date that begins at `start`, if one does.
pub fn read(text: Text, start: usize) -> Option<Date> {
    let first = &text.tokens[start];
    let could_begin = first.is_number() && matches!(first.length(), 1 | 2 | 4 | 8);
    if !could_begin && !first.is_any(DATE_WORDS) {
        return None;
    }
    let parts = read_parts(text, start);
    let [first, second, rest @ ..] = &*parts else {
        return None;
    };
    let mut date = Date {
        range: start..second.end,
        year: None,
        month: second.value,
        day: first.value,
        is_ambiguous: false,
    };
    if first.digits == 4 {
        let day = rest.first()?;
        date.year = Some(first.value).filter(|year| is_year(*year));
        date.day = day.value;
        date.range.end = day.end;
        return (date.has_year() && date.is_valid()).then_some(date);
    }

    let has_month_name = first.is_month_name || second.is_month_name;
    if first.is_month_name || (!has_month_name && second.value > 12) {
        std::mem::swap(&mut date.day, &mut date.month);
    }
    date.is_ambiguous = !has_month_name && date.day <= 12 && date.day != date.month;
    if let Some(year) = read_year(rest) {
        date.year = Some(year.value);
        date.range.end = year.end;
    }
    let is_date = date.has_year() || has_month_name || second.is_separated;
    (is_date && date.is_valid()).then_some(date)
}

fn is_year(value: u32) -> bool {
    (1900..2100).contains(&value)
}

/// Reads a year of four digits, which can be said in parts, or else one of two digits.
fn read_year(parts: &[Part]) -> Option<Part> {
    let mut year = Part::default();
    for part in parts.iter().take_while(|part| !part.is_month_name) {
        year.value = year.value * 10_u32.pow(part.digits) + part.value;
        year.digits += part.digits;
        year.end = part.end;
        if year.digits >= 4 {
            break;
        }
    }
    if year.digits == 4 && is_year(year.value) {
        return Some(year);
    }
    let first = parts.first()?;
    (first.digits == 2 && (first.is_separated || first.is_spoken)).then_some(*first)
}

fn read_parts(text: Text, start: usize) -> Vec<Part> {
    let tokens = text.tokens;
    if tokens[start].length() == 8 && tokens[start].is_number() {
        return split_compact(tokens.text(start), start + 1);
    }
    let mut parts: Vec<Part> = Vec::with_capacity(MAX_PARTS);
    let mut position = start;
    for _ in 0..MAX_PARTS {
        let Some(mut part) = read_part(text, position) else {
            break;
        };
        part.is_separated = parts.last().is_some_and(|last| last.end < position);
        let is_before_year = parts.len() <= 2;
        match parts.last_mut() {
            // "Zero sete" and "twenty first" are each one day.
            Some(last) if is_before_year && continues(last, &part, &tokens[position]) => {
                last.value += part.value;
                last.digits = 2;
                last.end = part.end;
            }
            _ => parts.push(part),
        }
        match next_part(tokens, part.end) {
            Some(next) => position = next,
            None => break,
        }
    }
    parts
}

fn continues(last: &Part, part: &Part, token: &Token) -> bool {
    let follows_zero = last.value == 0 && last.digits == 1 && part.digits == 1;
    let follows_tens = matches!(last.value, 20 | 30) && token.is(Class::Ordinal);
    follows_zero || follows_tens
}

/// Splits `07031988` or `19880307`.
fn split_compact(digits: &str, end: usize) -> Vec<Part> {
    let ends_in_year = digits[4..].parse().is_ok_and(is_year);
    let cuts = if ends_in_year {
        [0..2, 2..4, 4..8]
    } else {
        [0..4, 4..6, 6..8]
    };
    let part = |cut: Range<usize>| Part {
        digits: cut.len() as u32,
        value: digits[cut].parse().unwrap_or_default(),
        end,
        ..Part::default()
    };
    cuts.map(part).into()
}

fn read_part(text: Text, position: usize) -> Option<Part> {
    let tokens = text.tokens;
    let token = &tokens[position];
    let mut part = Part {
        end: position + 1,
        is_spoken: token.form != Form::Digits,
        ..Part::default()
    };
    // "Dez" is both ten and December, and the second where it follows a slash.
    let is_abbreviation = token.is(Class::Month) && tokens.before(position, 1).is_symbol("/-");
    if token.is_number() && !is_abbreviation {
        let suffix = &tokens[part.end];
        if suffix.is_attached() && ORDINAL_SUFFIXES.contains(&tokens.text(part.end)) {
            part.end += 1;
        }
        part.digits = Some(token.length() as u32).filter(|digits| *digits <= 4)?;
        part.value = tokens.text(position).parse().ok()?;
    } else if token.is_number() {
        part.value = 12;
        part.is_month_name = true;
    } else if token.is_any(DATE_WORDS) {
        let entry = text.rules.vocabulary.get(tokens.text(position))?;
        part.is_month_name = token.is(Class::Month);
        part.value = entry.month.max(entry.number);
        part.digits = 1;
    } else {
        return None;
    }
    Some(part)
}

/// Returns where the next part begins, after the separator at `start`.
fn next_part(tokens: &Tokens, start: usize) -> Option<usize> {
    for position in start..=start + MAX_SEPARATOR_TOKENS {
        let token = &tokens[position];
        if token.is_break() {
            return None;
        }
        if !(token.is_symbol("/-.,") || token.is(Class::Particle) || token.is(Class::Symbol)) {
            return Some(position);
        }
    }
    None
}
