//! Replaces CPF, CNPJ, card and phone numbers and e-mail addresses with numbered placeholders.

mod labels;
mod numbers;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// `\\[nrt]` is matched first so that the `n` of an escaped line break in JSON is not taken into the address.
static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:\\[nrt])?([\w.%+'-]*\w@[\w-]+(?:\.[\w-]+)*\.\p{L}{2,})"));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Cpf,
    Cnpj,
    Card,
    Phone,
    Email,
    Id,
}

/// A personal value in a text. `key` is the same however the value is written.
struct Hit {
    span: Range<usize>,
    kind: Kind,
    key: String,
}

/// Remembers what it has replaced, so that equal values get equal placeholders.
#[derive(Debug, Default)]
pub struct Masker {
    placeholders: HashMap<String, String>,
    counts: HashMap<Kind, usize>,
}

impl Masker {
    /// Notes the values in `text`, so that they are known in another text that gives no hint of what they are.
    pub fn learn(&mut self, text: &str) {
        for hit in self.hits(text) {
            self.placeholder(hit.kind, hit.key);
        }
    }

    /// Notes a number that is known to be the customer's, whatever its shape.
    pub fn learn_customer(&mut self, value: &str) {
        if self.hits(value).is_empty()
            && value.len() >= numbers::FEWEST_DIGITS
            && value.bytes().all(|byte| byte.is_ascii_digit())
        {
            self.placeholder(Kind::Id, value.to_owned());
        }
    }

    pub fn mask(&mut self, text: &str) -> String {
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for hit in self.hits(text) {
            masked.push_str(&text[done..hit.span.start]);
            masked.push_str(self.placeholder(hit.kind, hit.key));
            done = hit.span.end;
        }
        masked + &text[done..]
    }

    /// Masks a value that is known to identify someone, where any long number is personal.
    pub fn mask_identifier(&mut self, value: &str) -> String {
        let masked = self.mask(value);
        if masked.bytes().filter(u8::is_ascii_digit).count() < numbers::FEWEST_DIGITS {
            return masked;
        }
        self.placeholder(Kind::Id, format!("id:{value}")).to_owned()
    }

    /// In order, without overlaps.
    fn hits(&self, text: &str) -> Vec<Hit> {
        let mut hits = numbers::find(text, |key| self.placeholders.contains_key(key));
        if text.contains('@') {
            let addresses = EMAIL.captures_iter(text).filter_map(|found| found.get(1));
            hits.extend(addresses.map(|address| {
                let key = address.as_str().trim_start_matches(['\'', '.', '-']);
                Hit {
                    span: address.end() - key.len()..address.end(),
                    kind: Kind::Email,
                    key: key.to_lowercase(),
                }
            }));
        }
        hits.sort_by_key(|hit| (hit.span.start, std::cmp::Reverse(hit.span.end)));
        hits.dedup_by(|later, kept| {
            let overlaps = later.span.start < kept.span.end;
            if overlaps {
                kept.span.end = kept.span.end.max(later.span.end);
            }
            overlaps
        });
        hits
    }

    fn placeholder(&mut self, kind: Kind, key: String) -> &str {
        self.placeholders.entry(key).or_insert_with(|| {
            let count = self.counts.entry(kind).or_default();
            *count += 1;
            format!("[{kind:?}_{count}]").to_uppercase()
        })
    }
}

#[cfg(test)]
mod tests;
