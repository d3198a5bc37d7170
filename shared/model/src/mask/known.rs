//! What a session has taught: the personal values that were found anywhere in it, and the search
//! for them in its other texts, where nothing may say what they are.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, Range};

use super::Kind;
use super::find::labels::{self, Closeness};
use super::find::numbers::{MIN_DIGITS, MIN_SHAPED_DIGITS};
use super::find::{addresses, dates, names, runs};
use super::hit::{Certainty, Hit, Reach};
use super::scan::{Origin, Scan, Text};
use super::tokens::{Form, Token, Tokens};
use super::vocabulary::{Class, Label};

/// A longer value is known by this much of its start, which keeps the search linear.
const MAX_SPELLING_BYTES: usize = 48;
/// A value has at most this many symbols in a row.
const MAX_SEPARATOR_TOKENS: usize = 3;
/// A shorter word could be part of any code.
const MIN_WORD_BYTES: usize = 4;
/// The instructions hold many short numbers, and only by chance a customer's PIN.
const MIN_DIGITS_IN_INSTRUCTIONS: usize = 6;
/// Agents name a card or a phone by this many of its last digits.
const ENDING_DIGITS: usize = 4;

/// A known value.
#[derive(Clone, Debug)]
struct Value {
    kind: Kind,
    key: String,
    reach: Reach,
}

/// The personal values of a session.
#[derive(Debug, Default)]
pub struct Known {
    /// Each value, under the letters and digits of each way to write it.
    by_spelling: BTreeMap<String, Vec<Value>>,
    /// A bit for each ASCII character that some spelling starts with, and one for all others.
    first_bytes: u128,
    /// The highest certainty with which each key was found.
    certainties: HashMap<String, Certainty>,
    /// For each key that a text shows not to be personal, the highest certainty that this overrules.
    exemptions: HashMap<String, Certainty>,
    /// The phone number with its area code that each number without one stands for.
    full_phones: HashMap<String, String>,
    /// The key of the birth date that each reading stands for, and whether that is certain.
    birth_dates: HashMap<String, BirthDate>,
    by_ending: HashMap<String, Value>,
}

#[derive(Debug)]
struct BirthDate {
    key: String,
    is_ambiguous: bool,
}

/// Where the last digits of a known number are, and whose they are.
pub struct Ending {
    pub offset: usize,
    pub kind: Kind,
    pub key: String,
}

impl Known {
    pub fn is_empty(&self) -> bool {
        self.certainties.is_empty()
    }

    pub fn learn(&mut self, scan: &Scan) {
        for (key, certainty) in &scan.exemptions {
            raise(&mut self.exemptions, key, *certainty);
        }
        for hit in &scan.hits {
            self.learn_hit(hit);
        }
        // In a user name, the words of a name can be run together.
        for pair in scan.hits.windows(2) {
            if pair[0].kind == Kind::Name && pair[1].kind == Kind::Name {
                let joined = format!("{}{}", pair[0].key, pair[1].key);
                self.learn_hit(&Hit::with_key(0..0, Kind::Name, joined));
            }
        }
    }

    pub fn learn_hit(&mut self, hit: &Hit) {
        raise(&mut self.certainties, &hit.key, hit.certainty);
        if hit.reach == Reach::Nowhere || hit.kind == Kind::Email || hit.key.is_empty() {
            return;
        }
        if hit.kind == Kind::BirthDate {
            return self.learn_birth_date(hit);
        }
        let value = Value {
            kind: hit.kind,
            key: hit.key.clone(),
            reach: hit.reach,
        };
        self.add_spelling(&hit.key, &value);
        if hit.key.len() < MIN_SHAPED_DIGITS || !is_number(&hit.key) {
            return;
        }
        if hit.kind == Kind::Phone && matches!(hit.key.len(), 10 | 11) {
            let local = &hit.key[2..];
            self.add_spelling(local, &value);
            self.add_spelling(&format!("55{}", hit.key), &value);
            let full = self.full_phones.entry(local.to_owned());
            full.or_insert_with(|| hit.key.clone());
        }
        let ending = hit.key[hit.key.len() - ENDING_DIGITS..].to_owned();
        self.by_ending.entry(ending).or_insert(value);
    }

    fn add_spelling(&mut self, spelling: &str, value: &Value) {
        let spelling = crate::text::clip(spelling, MAX_SPELLING_BYTES);
        self.first_bytes |= first_byte_bit(spelling);
        let values = self.by_spelling.entry(spelling.to_owned()).or_default();
        let is_alike = |other: &Value| other.kind == value.kind && other.reach == value.reach;
        if !values.iter().any(is_alike) {
            values.push(value.clone());
        }
    }

    fn learn_birth_date(&mut self, hit: &Hit) {
        let date = || BirthDate {
            key: hit.key.clone(),
            is_ambiguous: hit.other_key.is_some(),
        };
        let Some(other_key) = &hit.other_key else {
            self.birth_dates.insert(hit.key.clone(), date());
            return;
        };
        for reading in [&hit.key, other_key] {
            self.birth_dates.entry(reading.clone()).or_insert_with(date);
        }
    }

    /// Returns whether another text of the session shows that a key is not personal after all.
    pub fn is_exempt(&self, key: &str) -> bool {
        let exemption = self.exemptions.get(key);
        exemption.is_some() && exemption >= self.certainties.get(key)
    }

    /// Returns the key that a hit shares with the other ways to write its value.
    pub fn shared_key<'a>(&'a self, hit: &'a Hit) -> &'a str {
        if hit.kind != Kind::BirthDate {
            return self.full_phones.get(&hit.key).unwrap_or(&hit.key);
        }
        self.birth_date(hit).map_or(&hit.key, |date| &date.key)
    }

    /// Returns the known birth date that a date can be read as, preferring one that is certain.
    fn birth_date(&self, hit: &Hit) -> Option<&BirthDate> {
        let readings = std::iter::once(&hit.key).chain(&hit.other_key);
        let known = readings.filter_map(|reading| self.birth_dates.get(reading));
        known.min_by_key(|date| date.is_ambiguous)
    }

    /// Adds a hit for each known value in a text.
    pub fn find(&self, text: Text, hits: &mut Vec<Hit>) {
        let tokens = text.tokens;
        let mut spelling = String::new();
        let mut position = 0;
        while position < tokens.all().end {
            let Some((range, value)) = self.longest_at(text, position, &mut spelling) else {
                position += 1;
                continue;
            };
            position = range.end;
            if value.reach == Reach::InAddresses && !is_number(&value.key) {
                addresses::add_street(tokens, with_street_type(tokens, &range), range, hits);
            } else {
                hits.push(Hit::with_key(
                    tokens.span(range),
                    value.kind,
                    value.key.clone(),
                ));
            }
        }
        if !self.birth_dates.is_empty() {
            let dates = dates::each(text).filter(dates::Date::has_year);
            let found = dates.map(|date| date.hit(tokens));
            hits.extend(found.filter(|hit| self.birth_date(hit).is_some()));
        }
    }

    /// Finds the places where a sentence names a known number by its last digits.
    pub fn endings(&self, tokens: &Tokens) -> Vec<Ending> {
        let mut endings = Vec::new();
        if self.by_ending.is_empty() {
            return endings;
        }
        for position in tokens.all() {
            let token = &tokens[position];
            if token.form != Form::Digits || token.length() != ENDING_DIGITS || token.starts_value {
                continue;
            }
            let Some(value) = self.by_ending.get(tokens.text(position)) else {
                continue;
            };
            let label = labels::before(tokens, position);
            let is_ending = label.is_some_and(|nearby| {
                nearby.label == Label::Ending && nearby.closeness == Closeness::Adjacent
            });
            let follows_blanks =
                (1..=3).all(|distance| tokens.before(position, distance).is_symbol("*\0"));
            let is_linked = tokens[position + 1].form == Form::Placeholder;
            if (is_ending || follows_blanks) && !is_linked && !self.is_exempt(&value.key) {
                endings.push(Ending {
                    offset: tokens.span(position..position + 1).end,
                    kind: value.kind,
                    key: value.key.clone(),
                });
            }
        }
        endings
    }

    /// Returns the longest known value that begins at `start`. `spelling` is only a buffer.
    fn longest_at(
        &self,
        text: Text,
        start: usize,
        spelling: &mut String,
    ) -> Option<(Range<usize>, &Value)> {
        let first = text.tokens.text(start);
        if first.is_empty() {
            return None;
        }
        let as_written = self.longest_from(text, start, first, spelling);
        if as_written.is_some() || !first.starts_with('0') {
            return as_written;
        }
        // A long number's key has no zeros at its start.
        let (range, value) =
            self.longest_from(text, start, first.trim_start_matches('0'), spelling)?;
        let is_long = text.tokens.digit_count(range.clone()) >= MIN_SHAPED_DIGITS;
        is_long.then_some((range, value))
    }

    fn longest_from(
        &self,
        text: Text,
        start: usize,
        first: &str,
        spelling: &mut String,
    ) -> Option<(Range<usize>, &Value)> {
        if !first.is_empty() && self.first_bytes & first_byte_bit(first) == 0 {
            return None;
        }
        let tokens = text.tokens;
        spelling.clear();
        spelling.push_str(crate::text::clip(first, MAX_SPELLING_BYTES));
        let mut longest = None;
        let mut last = start;
        loop {
            let from = (Bound::Included(spelling.as_str()), Bound::Unbounded);
            let next = self.by_spelling.range::<str, _>(from).next();
            let Some((known, values)) = next.filter(|(known, _)| known.starts_with(&*spelling))
            else {
                return longest;
            };
            let is_full = spelling.len() >= MAX_SPELLING_BYTES;
            if known == spelling {
                let range = start..if is_full {
                    tokens.chunk(last).end
                } else {
                    last + 1
                };
                if let Some(value) = values.iter().find(|value| self.is_at(text, &range, value)) {
                    longest = Some((range, value));
                }
            }
            match next_part(tokens, last) {
                Some(next) if !is_full => last = next,
                _ => return longest,
            }
            let room = MAX_SPELLING_BYTES - spelling.len();
            spelling.push_str(crate::text::clip(tokens.text(last), room));
            if last - start > MAX_SPELLING_BYTES * MAX_SEPARATOR_TOKENS {
                return longest;
            }
        }
    }

    /// Returns whether tokens that are spelled as a known value are that value, and not some word or
    /// number that is like it.
    fn is_at(&self, text: Text, range: &Range<usize>, value: &Value) -> bool {
        let tokens = text.tokens;
        let first = &tokens[range.start];
        match value.kind {
            Kind::Name if range.len() == 1 => self.is_name_at(text, range.start),
            Kind::Name => is_spelled_out(tokens, range),
            Kind::Address if value.reach == Reach::InAddresses => is_in_address(tokens, range),
            Kind::Address => first.is_capitalised() || range.len() > 1,
            _ if is_number(&value.key) => is_number_at(text, range, value),
            _ => {
                let is_word = range.len() == 1 && first.is_word();
                value.key.len() >= MIN_WORD_BYTES && (!is_word || first.is_name_or_unknown())
            }
        }
    }

    fn is_name_at(&self, text: Text, position: usize) -> bool {
        let tokens = text.tokens;
        let word = &tokens[position];
        let before = tokens.before(position, 1);
        let after = &tokens[position + 1];
        if before.is(Class::Saint) && (before.is_capitalised() || !word.is_capitalised()) {
            return false;
        }
        if self.has_name_beside(tokens, position) {
            return true;
        }
        if word.length() < MIN_WORD_BYTES && runs::is_in_code(tokens, &(position..position + 1)) {
            return false;
        }
        // What a program or a prompt's author wrote has a capital where it means a person.
        let is_authored = match text.origin {
            Origin::Instructions => true,
            Origin::Tag => !tokens
                .slice(tokens.all())
                .iter()
                .take(8)
                .any(|token| token.spaces > 0),
            _ => false,
        };
        if word.is_name_or_unknown() {
            return word.is_capitalised() || !is_authored;
        }

        let cue = tokens.before(position, 1 + usize::from(before.is_symbol(",.")));
        let is_addressed =
            cue.is(Class::Title) || (cue.is(Class::Greeting) && tokens.ends_clause(position + 1));
        let is_date_or_unit = (word.is(Class::Month)
            && (after.is_number() || before.is(Class::Particle)))
            || before.is_number();
        let begins_sentence =
            tokens.starts_sentence(position) && after.is_word() && !word.is(Class::GivenName);
        let is_verb = tokens.starts_sentence(position) && after.is(Class::Everyday)
            || after.is(Class::Greeting);
        is_addressed
            || (word.is_capitalised()
                && !is_date_or_unit
                && !begins_sentence
                && !is_verb
                && !is_authored)
    }

    fn has_name_beside(&self, tokens: &Tokens, position: usize) -> bool {
        let is_name = |position: usize| {
            let values = self.by_spelling.get(tokens.text(position));
            values.is_some_and(|values| values.iter().any(|value| value.kind == Kind::Name))
        };
        let mut earlier = position.saturating_sub(3)..position;
        names::next_word(tokens, position).is_some_and(is_name)
            || earlier.any(|word| is_name(word) && names::next_word(tokens, word) == Some(position))
    }
}

fn raise(certainties: &mut HashMap<String, Certainty>, key: &str, certainty: Certainty) {
    match certainties.get_mut(key) {
        Some(known) => *known = certainty.max(*known),
        None => drop(certainties.insert(key.to_owned(), certainty)),
    }
}

fn first_byte_bit(spelling: &str) -> u128 {
    1 << spelling.bytes().next().filter(u8::is_ascii).unwrap_or(0)
}

fn is_number(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the position of the letters or digits that could continue a value after `last`.
fn next_part(tokens: &Tokens, last: usize) -> Option<usize> {
    for position in last + 1..=last + 1 + MAX_SEPARATOR_TOKENS {
        let token = &tokens[position];
        if token.is_break() || token.is_symbol("{}[]<>|") {
            return None;
        }
        if token.is_alphanumeric() && !token.is(Class::Symbol) {
            return Some(position);
        }
        if token.is_quote() || token.form == Form::Placeholder {
            return None;
        }
    }
    None
}

/// Returns whether a name is given letter by letter, as in "P-R-A-D-O".
fn is_spelled_out(tokens: &Tokens, range: &Range<usize>) -> bool {
    let content = tokens.slice(range.clone());
    let letters = content.iter().filter(|token| token.is_word());
    letters.clone().count() > 2 && letters.into_iter().all(|letter| letter.length() == 1)
}

fn is_in_address(tokens: &Tokens, range: &Range<usize>) -> bool {
    let first = &tokens[range.start];
    if first.is_number() && range.len() == 1 || first.length() == 1 {
        let skipped = usize::from(tokens.before(range.start, 1).is_symbol(".:#"));
        let before = tokens.before(range.start, 1 + skipped);
        let is_other = runs::is_quantity(tokens, range) || runs::is_in_longer_number(tokens, range);
        let is_reference =
            labels::before(tokens, range.start).is_some_and(|near| near.label.kind().is_none());
        let is_announced =
            before.is(Class::AddressUnit) || (before.is(Class::NumberSign) && before.length() != 2);
        return first.is_number() && is_announced && !is_other && !is_reference;
    }
    let is_named = range.len() > 1 || first.is_capitalised() || first.is_name_or_unknown();
    with_street_type(tokens, range) != *range
        || (is_named && addresses::house_number(tokens, range.end).is_some())
}

/// Extends a street's name over the word for "street" that is before it or after it.
fn with_street_type(tokens: &Tokens, name: &Range<usize>) -> Range<usize> {
    if tokens[name.end].is(Class::StreetSuffix) && !tokens[name.end].is_break() {
        return name.start..name.end + 1;
    }
    let is_link = |token: &Token| token.is(Class::Particle) || token.is_symbol(".");
    let distance = (1..=3).find(|distance| !is_link(tokens.before(name.start, *distance)));
    match distance {
        Some(distance) if tokens.before(name.start, distance).is(Class::StreetPrefix) => {
            name.start - distance..name.end
        }
        _ => name.clone(),
    }
}

fn is_number_at(text: Text, range: &Range<usize>, value: &Value) -> bool {
    let tokens = text.tokens;
    let digits = tokens.digit_count(range.clone());
    if digits >= MIN_SHAPED_DIGITS || value.kind == Kind::Location {
        return true;
    }
    let min_digits = match text.origin {
        Origin::Instructions | Origin::Tag => MIN_DIGITS_IN_INSTRUCTIONS,
        _ => MIN_DIGITS,
    };
    let label = labels::before(tokens, range.start);
    let has_slash = tokens
        .slice(range.clone())
        .iter()
        .any(|token| token.is_symbol("/:"));
    let is_in_dictation =
        tokens.before(range.start, 1).is_number() || tokens[range.end].is_number();
    digits >= min_digits
        && !has_slash
        && !(is_in_dictation && digits < MIN_DIGITS_IN_INSTRUCTIONS)
        && !runs::is_quantity(tokens, range)
        && !runs::has_decimals(tokens, range)
        && !runs::is_in_code(tokens, range)
        && !runs::is_in_longer_number(tokens, range)
        && label.is_none_or(|nearby| nearby.label.kind().is_some())
}
