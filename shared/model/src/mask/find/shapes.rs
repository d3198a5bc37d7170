//! The ways in which personal numbers are written, and the lengths that they can have.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::check_digits;
use crate::mask::Kind;
use crate::mask::vocabulary::Label;
use crate::text::pattern;

/// One way to write a kind of personal number.
pub struct Shape {
    pub kind: Kind,
    /// Whether the shape is personal whatever its check digits say, since a mistyped CPF is still
    /// nearly someone's. Other shapes also fit order numbers, and need the right check digits.
    pub is_distinctive: bool,
    pattern: &'static str,
}

const fn distinctive(kind: Kind, pattern: &'static str) -> Shape {
    Shape {
        kind,
        is_distinctive: true,
        pattern,
    }
}

const fn ambiguous(kind: Kind, pattern: &'static str) -> Shape {
    Shape {
        kind,
        is_distinctive: false,
        pattern,
    }
}

/// The shapes, in order of precedence, each under an example.
static SHAPES: [Shape; 16] = [
    // 123.456.789-09
    distinctive(Kind::Cpf, r"\d{3}\.\d{3}\.\d{3}[-./]\d{2}"),
    // 11.222.333/0001-81
    distinctive(Kind::Cnpj, r"\d{2}\.\d{3}\.\d{3}/\d{4}-\d{2}"),
    // 24.678.131-2, an identity card's number
    distinctive(Kind::Document, r"\d{1,2}\.\d{3}\.\d{3}-\d"),
    // 123-45-6789, an American social security number
    distinctive(Kind::Document, r"\d{3}-\d{2}-\d{4}"),
    // 01310-100
    distinctive(Kind::Postcode, r"\d{2}\.?\d{3}-\d{3}"),
    // 4111 1111 1111 1111
    distinctive(Kind::Card, r"\d{4}[ -]\d{4}[ -]\d{4}[ -]\d{4}"),
    // +55 (11) 98765-4321
    distinctive(
        Kind::Phone,
        concat!(
            r"(?:\+?55[ -]?)?",
            r"(?:\(0?[1-9]{2}\)[ -]?|0?[1-9]{2}[ .-])",
            r"(?:9[ .]?\d{4}|[2-9]\d{3})[ .-]?\d{4}",
        ),
    ),
    // 98765-4321
    distinctive(
        Kind::Phone,
        r"(?:(?:\+?55[ -]?)?[1-9]{2})?9[ .]?\d{4}-\d{4}",
    ),
    // 5511987654321
    distinctive(Kind::Phone, r"55[ -]?[1-9]{2}(?:9\d{8}|[2-9]\d{7})"),
    // (415) 555-0100
    distinctive(
        Kind::Phone,
        r"(?:\+?1[ .-]?)?(?:\([2-9]\d{2}\) ?|[2-9]\d{2}[ .-])\d{3}[ .-]\d{4}",
    ),
    // +44 20 7946 0958
    distinctive(Kind::Phone, r"\(?\+[1-9][\d ()-]{9,}"),
    // 12345678909
    ambiguous(Kind::Cpf, r"\d{3}[ .-]?\d{3}[ .-]?\d{3}[ ./-]?\d{2}"),
    // 11222333000181
    ambiguous(
        Kind::Cnpj,
        r"\d{2}[ .]?\d{3}[ .]?\d{3}[ ./]?\d{4}[ -]?\d{2}",
    ),
    // 4111111111111111
    ambiguous(
        Kind::Card,
        r"[2-6]\d{3}(?:\d{9,15}|[ .-]\d{6}[ .-]\d{4,5}|(?:[ .-]\d{4}){3}(?:[ .-]\d{3})?)",
    ),
    // 11987654321
    ambiguous(Kind::Phone, r"0?[1-9]{2}9\d{4} ?\d{4}"),
    // 98765 4321
    ambiguous(Kind::Phone, r"9\d{4} \d{4}"),
];

#[expect(
    clippy::expect_used,
    reason = "the patterns are literals, and tests run each of them"
)]
static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let anchored = SHAPES
        .iter()
        .map(|shape| format!("(?-u)^(?:{})$", shape.pattern));
    RegexSet::new(anchored).expect("literal patterns")
});

/// Matches the line of a boleto from a bank or a utility, or the key of an electronic invoice.
static BARCODE: LazyLock<Regex> = LazyLock::new(|| {
    let bank = r"\d{5}[. ]?\d{5} \d{5}[. ]?\d{6} \d{5}[. ]?\d{6} \d \d{14}";
    let utility = r"8\d{10}[- ]?\d(?: \d{11}[- ]?\d){3}";
    let invoice = r"^\d{4}(?: \d{4}){10}$";
    pattern(&format!("(?-u){bank}|{utility}|{invoice}"))
});

/// Returns the first shape that the whole of a number has, with the check digits that it needs.
pub fn of(written: &str, digits: &str) -> Option<&'static Shape> {
    // This is much faster than listing the patterns that match, and most numbers match none.
    if !PATTERNS.is_match(written) {
        return None;
    }
    let mut shapes = PATTERNS.matches(written).into_iter().map(|at| &SHAPES[at]);
    shapes.find(|shape| {
        lengths(Label::Strong(shape.kind)).contains(&digits.len())
            && (shape.is_distinctive || check_digits::are_valid(shape.kind, digits))
    })
}

pub fn holds_barcode(written: &str) -> bool {
    BARCODE.is_match(written)
}

/// Returns how many digits a number with this label can have. A digit or two may have been misheard
/// or lost, as the zeros at the start are when a number is stored as one.
pub fn lengths(label: Label) -> RangeInclusive<usize> {
    match label {
        Label::Strong(Kind::Cpf) => 9..=14,
        Label::Strong(Kind::Cnpj) => 12..=15,
        Label::Strong(Kind::Card) => 13..=19,
        // The international numbering plan, E.164, allows no more.
        Label::Strong(Kind::Phone) | Label::Weak(Kind::Phone) => 8..=15,
        Label::Strong(Kind::Pix) | Label::Weak(Kind::Pix) => 10..=14,
        Label::Strong(Kind::Postcode) => 5..=9,
        Label::Strong(Kind::Document) | Label::Weak(Kind::Account) => 5..=20,
        Label::Weak(Kind::Document) => 7..=20,
        Label::Strong(Kind::Account | Kind::Id) => 3..=32,
        Label::Strong(Kind::Secret) => 4..=32,
        Label::Strong(Kind::Code) => 3..=10,
        Label::Weak(Kind::Code) => 4..=8,
        _ => RangeInclusive::new(1, 0),
    }
}

/// Returns whether `digits` are as many as a kind usually has, and begin as it does.
pub fn is_usual(kind: Kind, digits: &str) -> bool {
    match kind {
        Kind::Cpf => digits.len() == 11,
        Kind::Cnpj => digits.len() == 14,
        Kind::Card => matches!(
            (digits.len(), digits.as_bytes()),
            (15 | 16, [b'2'..=b'6', ..])
        ),
        Kind::Phone => is_phone(digits),
        Kind::Postcode => matches!(digits.len(), 5 | 8),
        Kind::Secret | Kind::Code => matches!(digits.len(), 3 | 4 | 6),
        _ => false,
    }
}

/// Returns whether `digits` are a Brazilian or North American phone number, with or without its
/// area code.
pub fn is_phone(digits: &str) -> bool {
    match (digits.len(), digits.as_bytes()) {
        (8, [b'2'..=b'9', ..]) | (9, [b'9', ..]) => true,
        (10, [b'1', b'1'..=b'9', b'2'..=b'5', ..] | [b'2'..=b'9', ..]) => true,
        (11, _) => is_mobile(digits),
        (12 | 13, _) => digits.strip_prefix("55").is_some_and(is_phone),
        _ => false,
    }
}

/// Returns whether `digits` are a Brazilian mobile number with its area code.
pub fn is_mobile(digits: &str) -> bool {
    let national = match digits.len() {
        13 => digits.strip_prefix("55"),
        _ => Some(digits),
    };
    national.is_some_and(|national| {
        national.len() == 11 && matches!(national.as_bytes(), [b'1'..=b'9', b'1'..=b'9', b'9', ..])
    })
}

/// Returns whether `digits` are a company's toll-free number, such as 0800 123 4567.
pub fn is_toll_free(digits: &str) -> bool {
    let prefixes = ["0800", "0300", "0500", "1800"];
    (10..=11).contains(&digits.len()) && prefixes.iter().any(|prefix| digits.starts_with(prefix))
}
