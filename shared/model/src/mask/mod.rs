//! Replaces personal data with numbered placeholders, such as `[PHONE_1]`.
//!
//! It finds e-mail addresses, card and phone numbers, and Brazil's two taxpayer numbers: the CPF of
//! a person and the CNPJ of a company.

mod check_digits;
mod labels;
mod numbers;
mod shapes;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Captures an e-mail address. `\\[nrt]` is matched first, so that the `n` of an escaped line break
/// in JSON is not taken into the address.
static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:\\[nrt])?([\w.%+'-]*\w@[\w-]+(?:\.[\w-]+)*\.\p{L}{2,})"));

/// A kind of personal value. Its name, in upper case, is the name of its placeholders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Cpf,
    Cnpj,
    Card,
    Phone,
    Email,
    /// Any other value that is known to identify someone.
    Id,
}

/// A personal value that was found in a text.
struct Hit {
    span: Range<usize>,
    kind: Kind,
    /// The value in a form that is the same however it is written.
    key: String,
}

/// Masks texts. It remembers what it has replaced, so that equal values get equal placeholders.
#[derive(Debug, Default)]
pub struct Masker {
    placeholders_by_key: HashMap<String, String>,
    counts: HashMap<Kind, usize>,
}

impl Masker {
    /// Remembers the personal values in `text`, so that they are also masked in another text that
    /// gives no hint of what they are.
    pub fn learn(&mut self, text: &str) {
        for hit in self.hits(text) {
            self.placeholder(hit.kind, hit.key);
        }
    }

    /// Remembers a number that is known to be the customer's, whatever its shape.
    pub fn learn_customer(&mut self, value: &str) {
        let is_long_number =
            value.len() >= numbers::MIN_DIGITS && value.bytes().all(|byte| byte.is_ascii_digit());
        if is_long_number && self.hits(value).is_empty() {
            self.placeholder(Kind::Id, value.to_owned());
        }
    }

    /// Returns `text` with a placeholder in the place of each personal value.
    pub fn mask(&mut self, text: &str) -> String {
        let mut masked = String::with_capacity(text.len());
        let mut copied_up_to = 0;
        for hit in self.hits(text) {
            masked.push_str(&text[copied_up_to..hit.span.start]);
            masked.push_str(self.placeholder(hit.kind, hit.key));
            copied_up_to = hit.span.end;
        }
        masked.push_str(&text[copied_up_to..]);
        masked
    }

    /// Masks a value that is known to identify someone. If many digits are left after the usual
    /// masking, the whole value is replaced.
    pub fn mask_identifier(&mut self, value: &str) -> String {
        let masked = self.mask(value);
        let digits_left = masked.bytes().filter(u8::is_ascii_digit).count();
        if digits_left < numbers::MIN_DIGITS {
            return masked;
        }
        self.placeholder(Kind::Id, format!("id:{value}")).to_owned()
    }

    /// Returns the personal values in `text`, in order and without overlaps.
    fn hits(&self, text: &str) -> Vec<Hit> {
        let mut hits = numbers::find(text, |key| self.placeholders_by_key.contains_key(key));
        if text.contains('@') {
            hits.extend(email_addresses(text));
        }
        merge_overlaps(&mut hits);
        hits
    }

    /// Returns a value's placeholder. A new value gets the next number of its kind.
    fn placeholder(&mut self, kind: Kind, key: String) -> &str {
        self.placeholders_by_key.entry(key).or_insert_with(|| {
            let count = self.counts.entry(kind).or_default();
            *count += 1;
            format!("[{kind:?}_{count}]").to_uppercase()
        })
    }
}

fn email_addresses(text: &str) -> impl Iterator<Item = Hit> {
    EMAIL
        .captures_iter(text)
        .filter_map(|captures| captures.get(1))
        .map(email_hit)
}

fn email_hit(found: regex::Match) -> Hit {
    // Punctuation at the start belongs to the sentence.
    let address = found.as_str().trim_start_matches(['\'', '.', '-']);
    Hit {
        span: found.end() - address.len()..found.end(),
        kind: Kind::Email,
        key: address.to_lowercase(),
    }
}

/// Sorts the hits. Where some overlap, the first is kept and is extended to cover the others.
fn merge_overlaps(hits: &mut Vec<Hit>) {
    hits.sort_by_key(|hit| (hit.span.start, Reverse(hit.span.end)));
    hits.dedup_by(|later, kept| {
        let overlaps = later.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(later.span.end);
        }
        overlaps
    });
}

#[cfg(test)]
mod tests;
