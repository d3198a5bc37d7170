//! Looks up known values by their letters and digits, whatever separates those in a text.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use crate::mask::Kind;
use crate::mask::find::numbers::MIN_SHAPED_DIGITS;
use crate::mask::hit::Reach;
use crate::mask::tokens::{Form, Tokens};
use crate::mask::vocabulary::Class;
use crate::text::clip;

/// A longer value is known by this much of its start, which keeps the search linear.
const MAX_SPELLING_BYTES: usize = 48;
/// A value has at most this many symbols in a row.
const MAX_SEPARATOR_TOKENS: usize = 3;

/// A known value.
#[derive(Clone, Debug)]
pub struct Value {
    pub kind: Kind,
    pub key: String,
    pub reach: Reach,
}

impl Value {
    pub fn is_number(&self) -> bool {
        self.key.bytes().all(|byte| byte.is_ascii_digit())
    }
}

/// A known value, and the tokens that spell it.
pub struct Occurrence<'a> {
    pub range: Range<usize>,
    pub value: &'a Value,
}

/// Each known value, under the letters and digits of each way to write it.
#[derive(Debug, Default)]
pub struct Spellings {
    values: BTreeMap<String, Vec<Value>>,
    /// A Bloom filter of each spelling's first one to three bytes, which rules out most tokens.
    starts: [u64; 16],
}

impl Spellings {
    pub fn add(&mut self, spelling: &str, value: &Value) {
        let spelling = clip(spelling, MAX_SPELLING_BYTES);
        for length in 1..=spelling.len().min(3) {
            let (word, bit) = filter_position(&spelling.as_bytes()[..length]);
            self.starts[word] |= bit;
        }
        let values = self.values.entry(spelling.to_owned()).or_default();
        let is_alike = |other: &Value| other.kind == value.kind && other.reach == value.reach;
        if !values.iter().any(is_alike) {
            values.push(value.clone());
        }
    }

    pub fn is_name(&self, word: &str) -> bool {
        let values = self.values.get(word);
        values.is_some_and(|values| values.iter().any(|value| value.kind == Kind::Name))
    }

    /// Returns the longest occurrence that begins at `start`, of those that `accepts` agrees to.
    pub fn longest_at(
        &self,
        tokens: &Tokens,
        start: usize,
        accepts: impl Fn(&Occurrence) -> bool,
    ) -> Option<Occurrence<'_>> {
        let first = tokens.text(start);
        if first.is_empty() {
            return None;
        }
        let as_written = self.longest_from(tokens, start, first, &accepts);
        if as_written.is_some() || !first.starts_with('0') {
            return as_written;
        }
        // A long number's key has no zeros at its start.
        let found = self.longest_from(tokens, start, first.trim_start_matches('0'), &accepts)?;
        (tokens.digit_count(found.range.clone()) >= MIN_SHAPED_DIGITS).then_some(found)
    }

    /// Adds one token after another to `first`, for as long as some spelling begins that way.
    fn longest_from(
        &self,
        tokens: &Tokens,
        start: usize,
        first: &str,
        accepts: impl Fn(&Occurrence) -> bool,
    ) -> Option<Occurrence<'_>> {
        let (word, bit) = filter_position(&first.as_bytes()[..first.len().min(3)]);
        if !first.is_empty() && self.starts[word] & bit == 0 {
            return None;
        }
        let mut spelling = clip(first, MAX_SPELLING_BYTES).to_owned();
        let mut longest = None;
        let mut last = start;
        while let Some((known, values)) = self.first_starting_with(&spelling) {
            let room = MAX_SPELLING_BYTES - spelling.len();
            if *known == spelling {
                let end = if room == 0 {
                    tokens.chunk(last).end
                } else {
                    last + 1
                };
                let mut occurrences = values.iter().map(|value| Occurrence {
                    range: start..end,
                    value,
                });
                longest = occurrences.find(&accepts).or(longest);
            }
            let Some(next) = next_part(tokens, last) else {
                break;
            };
            let more = clip(tokens.text(next), room);
            if more.is_empty() {
                break;
            }
            spelling.push_str(more);
            last = next;
        }
        longest
    }

    fn first_starting_with(&self, start: &str) -> Option<(&String, &Vec<Value>)> {
        let from_start = (Bound::Included(start), Bound::Unbounded);
        let first = self.values.range::<str, _>(from_start).next();
        first.filter(|(spelling, _)| spelling.starts_with(start))
    }
}

/// Returns the word and the bit of the Bloom filter that stand for some bytes.
fn filter_position(bytes: &[u8]) -> (usize, u64) {
    let hash = bytes
        .iter()
        .fold(0, |hash, byte| hash * 31 + usize::from(*byte));
    (hash / 64 % 16, 1 << (hash % 64))
}

/// Returns the position of the letters or digits that could continue a value after `last`.
fn next_part(tokens: &Tokens, last: usize) -> Option<usize> {
    for position in last + 1..=last + 1 + MAX_SEPARATOR_TOKENS {
        let token = &tokens[position];
        let is_structure = token.is_symbol("{}[]<>|") || token.is_quote();
        if token.is_break() || is_structure || token.form == Form::Placeholder {
            return None;
        }
        if token.is_alphanumeric() && !token.is(Class::Symbol) {
            return Some(position);
        }
    }
    None
}
