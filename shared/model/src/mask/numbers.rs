//! Tells personal numbers from amounts, dates and order numbers: by shape, check digits and the words before them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::labels::{self, Label};
use super::{Hit, Kind};
use crate::text::pattern;

pub const FEWEST_DIGITS: usize = 8;
const MOST_DIGITS: usize = 19;

/// Digits with the separators that people type between them. One run can hold several numbers.
static RUN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[+(]{0,2}[0-9][0-9 \u{A0}().+/\-\u{2010}-\u{2013}]{6,}[0-9]"));
/// A part of a run that a number cannot start or end inside of.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[+(]{0,2}[0-9](?:[0-9().\-\u{2010}-\u{2013}]*[0-9])?"));
/// Since July 2026 a CNPJ can hold letters.
static LETTERED_CNPJ: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)[0-9A-Z]{2}\.[0-9A-Z]{3}\.[0-9A-Z]{3}/[0-9A-Z]{4}-[0-9]{2}|\b[0-9A-Z]{12}[0-9]{2}\b",
    )
});

/// Shapes that are personal whatever the check digits say: a mistyped CPF is nearly someone's.
const SHAPES: [(Kind, &str); 8] = [
    (Kind::Cpf, r"^\d{3}\.\d{3}\.\d{3}[-./]\d{2}$"),
    (Kind::Cnpj, r"^\d{2}\.\d{3}\.\d{3}/\d{4}-\d{2}$"),
    (Kind::Card, r"^\d{4}[ -]\d{4}[ -]\d{4}[ -]\d{4}$"),
    (
        Kind::Phone,
        r"^(?:\+?55[ -]?)?(?:\(0?[1-9]{2}\)[ -]?|0?[1-9]{2}[ .-])(?:9[ .]?\d{4}|[2-9]\d{3})[ .-]?\d{4}$",
    ),
    (
        Kind::Phone,
        r"^(?:(?:\+?55[ -]?)?[1-9]{2})?9[ .]?\d{4}-\d{4}$",
    ),
    (Kind::Phone, r"^55[ -]?[1-9]{2}(?:9\d{8}|[2-9]\d{7})$"),
    (
        Kind::Phone,
        r"^(?:\+?1[ .-]?)?(?:\([2-9]\d{2}\) ?|[2-9]\d{2}[ .-])\d{3}[ .-]\d{4}$",
    ),
    (Kind::Phone, r"^\(?\+[1-9][\d ()-]{9,}$"),
];
/// Shapes that an order number can have too, so they also need the right digits.
const DOUBTFUL_SHAPES: [(Kind, &str); 5] = [
    (Kind::Cpf, r"^\d{3}[ .-]?\d{3}[ .-]?\d{3}[ ./-]?\d{2}$"),
    (
        Kind::Cnpj,
        r"^\d{2}[ .]?\d{3}[ .]?\d{3}[ ./]?\d{4}[ -]?\d{2}$",
    ),
    (
        Kind::Card,
        r"^[2-6]\d{3}(?:\d{9,15}|[ .-]\d{6}[ .-]\d{4,5}|(?:[ .-]\d{4}){3}(?:[ .-]\d{3})?)$",
    ),
    (Kind::Phone, r"^0?[1-9]{2}9\d{4} ?\d{4}$"),
    (Kind::Phone, r"^9\d{4} \d{4}$"),
];

#[expect(
    clippy::expect_used,
    reason = "the patterns are literals, and tests run each of them"
)]
static ALL_SHAPES: LazyLock<RegexSet> = LazyLock::new(|| {
    let ascii = SHAPES
        .iter()
        .chain(&DOUBTFUL_SHAPES)
        .map(|(_, shape)| format!("(?-u){shape}"));
    RegexSet::new(ascii).expect("literal patterns")
});
static DATE_OR_AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)\b(?:\d\d?[/.-]\d\d?[/.-]\d{4}|\d{4}[/-]\d\d[/-]\d\d)\b|\.\d\d?$")
});

/// The personal numbers in `text`. `known` says whether a key has been found personal before.
pub fn find(text: &str, known: impl Fn(&str) -> bool) -> Vec<Hit> {
    let lettered = LETTERED_CNPJ.find_iter(text).filter(|found| {
        let is_named = || {
            matches!(
                labels::of(&text[..found.start()]),
                Some(Label::Personal(Kind::Cnpj))
            )
        };
        found.as_str().contains('/') || is_named()
    });
    let mut hits: Vec<_> = lettered
        .map(|found| Hit {
            span: found.range(),
            kind: Kind::Cnpj,
            key: found.as_str().replace(['.', '/', '-'], ""),
        })
        .collect();
    for run in RUN.find_iter(text) {
        let at = |word: regex::Match| run.start() + word.start()..run.start() + word.end();
        let words: Vec<_> = WORD.find_iter(run.as_str()).map(at).collect();
        let mut first = 0;
        while first < words.len() {
            let longest_first = (first..words.len().min(first + MOST_DIGITS)).rev();
            let spans = longest_first.map(|last| (last, words[first].start..words[last].end));
            // A shape is tried at every length before a label is, so that a label cannot swallow a neighbour.
            let found = (spans
                .clone()
                .find_map(|(last, span)| Some((last, by_shape(text, span, &known)?))))
            .or_else(|| {
                spans
                    .clone()
                    .find_map(|(last, span)| Some((last, by_label(text, span)?)))
            });
            first = found.as_ref().map_or(first, |(last, _)| *last) + 1;
            hits.extend(found.map(|(_, hit)| hit));
        }
    }
    hits
}

/// A stretch of a run that has a personal number's count of digits.
struct Candidate<'a> {
    span: Range<usize>,
    written: String,
    digits: String,
    before: &'a str,
    after: &'a str,
}

impl<'a> Candidate<'a> {
    fn new(text: &'a str, mut span: Range<usize>) -> Option<Self> {
        if span.len() > MOST_DIGITS * 4 {
            return None;
        }
        let digits: String = text[span.clone()]
            .chars()
            .filter(char::is_ascii_digit)
            .collect();
        if !(FEWEST_DIGITS..=MOST_DIGITS).contains(&digits.len()) {
            return None;
        }
        // A bracket that does not close inside the number belongs to the sentence.
        while text[span.clone()].starts_with('(')
            && text[span.clone()].matches('(').count() > text[span.clone()].matches(')').count()
        {
            span.start += 1;
        }
        let written = text[span.clone()]
            .replace('\u{A0}', " ")
            .replace(|c| ('\u{2010}'..='\u{2013}').contains(&c), "-");
        let written = written
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .replace(" -", "-")
            .replace("- ", "-");
        Some(Self {
            written,
            digits,
            before: &text[..span.start],
            after: &text[span.end..],
            span,
        })
    }

    /// Letters touch it, as in `BR123456789`, `PED-20020001` or a UUID.
    fn is_part_of_a_code(&self) -> bool {
        let before = self.before.strip_suffix('-').unwrap_or(self.before);
        let escaped_break = ["\\n", "\\r", "\\t"]
            .iter()
            .any(|escape| before.ends_with(escape));
        let is_code = |c: char| c.is_ascii_alphanumeric();
        (before.ends_with(is_code) && !escaped_break) || self.after.starts_with(is_code)
    }

    fn hit(&self, kind: Kind) -> Hit {
        Hit {
            span: self.span.clone(),
            kind,
            key: self.key().to_owned(),
        }
    }

    /// The digits, less Brazil's country code or a trunk zero.
    fn key(&self) -> &str {
        match self.digits.len() {
            12 | 13 if self.digits.starts_with("55") => &self.digits[2..],
            12 if self.digits.starts_with('0') => &self.digits[1..],
            _ => &self.digits,
        }
    }

    fn has_length_of(&self, kind: Kind) -> bool {
        match kind {
            Kind::Cpf => self.digits.len() == 11,
            Kind::Cnpj => self.digits.len() == 14,
            Kind::Card => self.digits.len() >= 13,
            _ => self.digits.len() <= 15,
        }
    }
}

fn by_shape(text: &str, span: Range<usize>, known: impl Fn(&str) -> bool) -> Option<Hit> {
    let number = Candidate::new(text, span)?;
    if known(number.key()) && !DATE_OR_AMOUNT.is_match(&number.written) {
        // The placeholder exists already, so the kind is not used.
        return Some(number.hit(Kind::Id));
    }
    let (kind, certain) = ALL_SHAPES
        .matches(&number.written)
        .iter()
        .find_map(|shape| {
            let (kind, _) = *SHAPES.iter().chain(&DOUBTFUL_SHAPES).nth(shape)?;
            let certain = shape < SHAPES.len();
            (number.has_length_of(kind) && (certain || passes_check(kind, &number.digits)))
                .then_some((kind, certain))
        })?;
    let bare = number.written == number.digits;
    match labels::of(number.before) {
        Some(Label::Personal(named)) if bare && number.has_length_of(named) => {
            Some(number.hit(named))
        }
        Some(Label::Personal(_)) => Some(number.hit(kind)),
        Some(Label::Reference)
            if !certain || kind == Kind::Card && !passes_check(kind, &number.digits) =>
        {
            None
        }
        // Twelve digits that start with 55 end one UUID in some thousands; a mobile's thirteen never do.
        _ if number.is_part_of_a_code() && (!certain || bare && number.digits.len() != 13) => None,
        _ => Some(number.hit(kind)),
    }
}

fn by_label(text: &str, span: Range<usize>) -> Option<Hit> {
    let number =
        Candidate::new(text, span).filter(|number| !DATE_OR_AMOUNT.is_match(&number.written))?;
    match labels::of(number.before)? {
        Label::Personal(kind) if number.has_length_of(kind) => Some(number.hit(kind)),
        // Stored as a number, a CPF loses its leading zeros.
        Label::Personal(Kind::Cpf) if matches!(number.digits.len(), 9 | 10) => Some(Hit {
            key: format!("{:0>11}", number.digits),
            ..number.hit(Kind::Cpf)
        }),
        _ => None,
    }
}

fn passes_check(kind: Kind, digits: &str) -> bool {
    let digits: Vec<u32> = digits
        .chars()
        .rev()
        .filter_map(|c| c.to_digit(10))
        .collect();
    // Both documents end in two modulo-11 digits; they differ in where the weights wrap around.
    let modulo_11 = |weights: u32| {
        (0..2).all(|place| {
            let sum: u32 = digits[place + 1..]
                .iter()
                .zip(0..)
                .map(|(digit, n)| digit * (2 + n % weights))
                .sum();
            digits[place] == sum * 10 % 11 % 10
        })
    };
    match kind {
        Kind::Cpf => modulo_11(10),
        Kind::Cnpj => modulo_11(8),
        Kind::Card => {
            let luhn = |(digit, n): (&u32, u32)| {
                if n % 2 == 0 {
                    *digit
                } else {
                    digit * 2 % 10 + digit / 5
                }
            };
            digits.iter().zip(0..).map(luhn).sum::<u32>() % 10 == 0
        }
        _ => true,
    }
}
