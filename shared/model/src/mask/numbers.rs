//! Tells personal numbers from amounts, dates and order numbers, by their shape, their check digits
//! and the words before them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::labels::{self, Label};
use super::shapes::{self, Shape};
use super::{Hit, Kind, check_digits};
use crate::text::pattern;

/// The shortest personal number is a landline without its area code.
pub const MIN_DIGITS: usize = 8;
/// The longest personal number is a card's.
const MAX_DIGITS: usize = 19;
/// This leaves room for a separator of three bytes after every digit.
const MAX_NUMBER_BYTES: usize = MAX_DIGITS * 4;
const CPF_DIGITS: usize = 11;
/// A CPF that was stored as a number can have lost one or two leading zeros.
const SHORTENED_CPF_DIGITS: [usize; 2] = [9, 10];
const CNPJ_DIGITS: usize = 14;
const MIN_CARD_DIGITS: usize = 13;
/// The international numbering plan, E.164, allows no more.
const MAX_PHONE_DIGITS: usize = 15;
const BRAZIL_COUNTRY_CODE: &str = "55";
/// A Brazilian mobile number has this many digits with its country code.
const FULL_MOBILE_DIGITS: usize = 13;
/// A landline has this many with its country code, and so has a mobile number after a zero.
const FULL_LANDLINE_DIGITS: usize = 12;

/// Matches digits with the separators that people type between them. One such sequence can hold
/// several numbers.
static DIGIT_SEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[+(]{0,2}[0-9][0-9 \u{A0}().+/\-\u{2010}-\u{2013}]{6,}[0-9]"));
/// Matches a part of a sequence that a number cannot start or end inside of.
static DIGIT_GROUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[+(]{0,2}[0-9](?:[0-9().\-\u{2010}-\u{2013}]*[0-9])?"));
/// Matches a CNPJ that may hold letters, as those issued since July 2026 can.
static ALPHANUMERIC_CNPJ: LazyLock<Regex> = LazyLock::new(|| {
    let formatted = r"[0-9A-Z]{2}\.[0-9A-Z]{3}\.[0-9A-Z]{3}/[0-9A-Z]{4}-[0-9]{2}";
    let bare = r"\b[0-9A-Z]{12}[0-9]{2}\b";
    pattern(&format!("(?-u){formatted}|{bare}"))
});
static DATE_OR_AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)\b(?:\d\d?[/.-]\d\d?[/.-]\d{4}|\d{4}[/-]\d\d[/-]\d\d)\b|\.\d\d?$")
});

/// Returns the personal numbers in `text`. `is_known` says whether a key has been found to be
/// personal before.
pub fn find(text: &str, is_known: impl Fn(&str) -> bool) -> Vec<Hit> {
    let mut hits: Vec<_> = ALPHANUMERIC_CNPJ
        .find_iter(text)
        .filter_map(|found| alphanumeric_cnpj(text, found))
        .collect();
    for sequence in DIGIT_SEQUENCE.find_iter(text) {
        let groups = digit_groups(sequence);
        let mut remaining = &groups[..];
        while !remaining.is_empty() {
            let mut groups_used = 1;
            if let Some(hit) = leading_number(text, remaining, &is_known) {
                groups_used = remaining.partition_point(|group| group.end <= hit.span.end);
                hits.push(hit);
            }
            remaining = &remaining[groups_used..];
        }
    }
    hits
}

/// Accepts a match as a CNPJ if it is formatted or labelled as one. Otherwise it could be any code.
fn alphanumeric_cnpj(text: &str, found: regex::Match) -> Option<Hit> {
    let is_formatted = found.as_str().contains('/');
    if !is_formatted && labels::find(&text[..found.start()]) != Some(Label::Personal(Kind::Cnpj)) {
        return None;
    }
    Some(Hit {
        span: found.range(),
        kind: Kind::Cnpj,
        key: found.as_str().replace(['.', '/', '-'], ""),
    })
}

/// Returns where each of a sequence's groups is in the whole text.
fn digit_groups(sequence: regex::Match) -> Vec<Range<usize>> {
    let offset = sequence.start();
    DIGIT_GROUP
        .find_iter(sequence.as_str())
        .map(|group| offset + group.start()..offset + group.end())
        .collect()
}

/// Returns the longest personal number that starts with the first of `groups`.
fn leading_number(
    text: &str,
    groups: &[Range<usize>],
    is_known: impl Fn(&str) -> bool,
) -> Option<Hit> {
    let start = groups.first()?.start;
    let mut longest_first = groups
        .iter()
        .take(MAX_DIGITS)
        .rev()
        .filter_map(|last| Candidate::new(text, start..last.end));
    // Every length is tried by shape first, so that a label cannot take in a neighbouring number.
    let by_shape = longest_first
        .clone()
        .find_map(|number| number.hit_by_shape(&is_known));
    by_shape.or_else(|| longest_first.find_map(|number| number.hit_by_label()))
}

/// A stretch of text that has about as many digits as a personal number.
struct Candidate<'a> {
    span: Range<usize>,
    /// The number as it is written, with its spaces and dashes normalised.
    written: String,
    digits: String,
    before: &'a str,
    after: &'a str,
}

impl<'a> Candidate<'a> {
    fn new(text: &'a str, mut span: Range<usize>) -> Option<Self> {
        if span.len() > MAX_NUMBER_BYTES {
            return None;
        }
        let digits: String = text[span.clone()]
            .chars()
            .filter(char::is_ascii_digit)
            .collect();
        if !(MIN_DIGITS..=MAX_DIGITS).contains(&digits.len()) {
            return None;
        }
        // A bracket that does not close inside the number belongs to the sentence.
        while starts_with_unclosed_bracket(&text[span.clone()]) {
            span.start += 1;
        }
        Some(Self {
            written: normalize_separators(&text[span.clone()]),
            digits,
            before: &text[..span.start],
            after: &text[span.end..],
            span,
        })
    }

    /// Returns a hit if the number is already known to be personal, or looks as if it is.
    fn hit_by_shape(&self, is_known: impl Fn(&str) -> bool) -> Option<Hit> {
        if is_known(self.key()) && !self.is_date_or_amount() {
            // The placeholder exists already, so the kind is not used.
            return Some(self.hit(Kind::Id));
        }
        let shape = shapes::matching(&self.written).find(|shape| self.has_digits_for(shape))?;
        match labels::find(self.before) {
            Some(Label::Personal(labelled)) if self.is_bare() && self.has_length_of(labelled) => {
                Some(self.hit(labelled))
            }
            Some(Label::Personal(_)) => Some(self.hit(shape.kind)),
            Some(Label::Reference) if self.could_be_a_reference(shape) => None,
            _ if self.touches_letters() && self.could_be_part_of_a_code(shape) => None,
            _ => Some(self.hit(shape.kind)),
        }
    }

    /// Returns a hit if the words before the number call it personal, and its length agrees.
    fn hit_by_label(&self) -> Option<Hit> {
        if self.is_date_or_amount() {
            return None;
        }
        match labels::find(self.before)? {
            Label::Personal(kind) if self.has_length_of(kind) => Some(self.hit(kind)),
            Label::Personal(Kind::Cpf) if SHORTENED_CPF_DIGITS.contains(&self.digits.len()) => {
                Some(Hit {
                    key: format!("{:0>CPF_DIGITS$}", self.digits),
                    ..self.hit(Kind::Cpf)
                })
            }
            _ => None,
        }
    }

    fn hit(&self, kind: Kind) -> Hit {
        Hit {
            span: self.span.clone(),
            kind,
            key: self.key().to_owned(),
        }
    }

    /// Returns the digits, without Brazil's country code or the zero of a long-distance call.
    fn key(&self) -> &str {
        let prefix = match self.digits.len() {
            FULL_MOBILE_DIGITS => BRAZIL_COUNTRY_CODE,
            FULL_LANDLINE_DIGITS if self.digits.starts_with('0') => "0",
            FULL_LANDLINE_DIGITS => BRAZIL_COUNTRY_CODE,
            _ => "",
        };
        self.digits.strip_prefix(prefix).unwrap_or(&self.digits)
    }

    fn has_digits_for(&self, shape: &Shape) -> bool {
        self.has_length_of(shape.kind)
            && (shape.is_distinctive || check_digits::are_valid(shape.kind, &self.digits))
    }

    fn has_length_of(&self, kind: Kind) -> bool {
        let length = self.digits.len();
        match kind {
            Kind::Cpf => length == CPF_DIGITS,
            Kind::Cnpj => length == CNPJ_DIGITS,
            Kind::Card => length >= MIN_CARD_DIGITS,
            Kind::Phone | Kind::Email | Kind::Id => length <= MAX_PHONE_DIGITS,
        }
    }

    /// Returns whether the number is written with no separators.
    fn is_bare(&self) -> bool {
        self.written == self.digits
    }

    fn is_date_or_amount(&self) -> bool {
        DATE_OR_AMOUNT.is_match(&self.written)
    }

    /// Returns whether the number could be an order's or the like. Those can be grouped like a
    /// card's, so there the check digit decides.
    fn could_be_a_reference(&self, shape: &Shape) -> bool {
        !shape.is_distinctive
            || (shape.kind == Kind::Card && !check_digits::are_valid(Kind::Card, &self.digits))
    }

    /// Returns whether the number could be in a code by chance. Twelve digits that look like a
    /// phone number end one UUID in some thousands, but a mobile number's thirteen never do.
    fn could_be_part_of_a_code(&self, shape: &Shape) -> bool {
        !shape.is_distinctive || (self.is_bare() && self.digits.len() != FULL_MOBILE_DIGITS)
    }

    /// Returns whether letters or other digits touch the number, as in `BR123456789`,
    /// `PED-20020001` or a UUID.
    fn touches_letters(&self) -> bool {
        let before = self.before.strip_suffix('-').unwrap_or(self.before);
        let follows_json_escape = ["\\n", "\\r", "\\t"]
            .iter()
            .any(|escape| before.ends_with(escape));
        let touches_before = before.ends_with(|c: char| c.is_ascii_alphanumeric());
        let touches_after = self.after.starts_with(|c: char| c.is_ascii_alphanumeric());
        (touches_before && !follows_json_escape) || touches_after
    }
}

fn starts_with_unclosed_bracket(text: &str) -> bool {
    text.starts_with('(') && text.matches('(').count() > text.matches(')').count()
}

/// Turns every kind of dash into `-` and any spacing into one space, with none around a dash.
fn normalize_separators(number: &str) -> String {
    let plain_dashes = number.replace(|c| ('\u{2010}'..='\u{2013}').contains(&c), "-");
    let parts: Vec<_> = plain_dashes.split_whitespace().collect();
    parts.join(" ").replace(" -", "-").replace("- ", "-")
}
