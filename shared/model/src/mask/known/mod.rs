//! What a session has taught: the personal values that were found anywhere in it, and the search
//! for them in its other texts, where nothing may say what they are.

mod lookalikes;
mod spellings;

use std::collections::HashMap;

use self::spellings::{Occurrence, Spellings, Value};
use super::Kind;
use super::find::labels::{self, Closeness, Nearby};
use super::find::numbers::MIN_SHAPED_DIGITS;
use super::find::{addresses, dates, names};
use super::hit::{Certainty, Hit, Reach};
use super::scan::{Scan, Text};
use super::tokens::{Form, Tokens};
use super::vocabulary::Label;

/// Agents name a card or a phone by this many of its last digits.
const ENDING_DIGITS: usize = 4;

/// The personal values of a session.
#[derive(Debug, Default)]
pub struct Known {
    spellings: Spellings,
    /// The highest certainty with which each key was found.
    certainties: HashMap<String, Certainty>,
    /// For each key that a text shows not to be personal, the highest certainty that this
    /// overrules.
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

    fn learn_hit(&mut self, hit: &Hit) {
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
        self.spellings.add(&hit.key, &value);
        if hit.key.len() < MIN_SHAPED_DIGITS || !value.is_number() {
            return;
        }
        if hit.kind == Kind::Phone && matches!(hit.key.len(), 10 | 11) {
            let local = &hit.key[2..];
            self.spellings.add(local, &value);
            self.spellings.add(&format!("55{}", hit.key), &value);
            let full = self.full_phones.entry(local.to_owned());
            full.or_insert_with(|| hit.key.clone());
        }
        let ending = hit.key[hit.key.len() - ENDING_DIGITS..].to_owned();
        self.by_ending.entry(ending).or_insert(value);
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
        let is_genuine = |found: &Occurrence| lookalikes::is_genuine(text, &self.spellings, found);
        let mut position = 0;
        while position < tokens.all().end {
            let Some(Occurrence { range, value }) =
                self.spellings.longest_at(tokens, position, is_genuine)
            else {
                position += 1;
                continue;
            };
            position = range.end;
            if value.kind == Kind::Name {
                names::add(tokens, &names::surnames_after(tokens, range.end - 1), hits);
            }
            if value.reach == Reach::InAddresses && !value.is_number() {
                let whole = lookalikes::with_street_type(tokens, &range);
                addresses::add_street(tokens, whole, range, hits);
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
            if is_ending(tokens, position)
                && let Some(value) = self.by_ending.get(tokens.text(position))
                && !self.is_exempt(&value.key)
            {
                endings.push(Ending {
                    offset: tokens.span(position..position + 1).end,
                    kind: value.kind,
                    key: value.key.clone(),
                });
            }
        }
        endings
    }
}

/// Returns whether a token is the digits in "final 1111" or "**** 1111", with no placeholder yet.
fn is_ending(tokens: &Tokens, position: usize) -> bool {
    let token = &tokens[position];
    if token.form != Form::Digits || token.length() != ENDING_DIGITS || token.starts_value {
        return false;
    }
    let as_ending = Nearby {
        label: Label::Ending,
        closeness: Closeness::Adjacent,
    };
    let follows_blanks = (1..=3).all(|distance| tokens.before(position, distance).is_symbol("*\0"));
    let is_linked = tokens[position + 1].form == Form::Placeholder;
    !is_linked && (follows_blanks || labels::before(tokens, position) == Some(as_ending))
}

fn raise(certainties: &mut HashMap<String, Certainty>, key: &str, certainty: Certainty) {
    let known = certainties.entry(key.to_owned()).or_insert(certainty);
    *known = certainty.max(*known);
}
