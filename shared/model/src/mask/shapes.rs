//! The ways in which personal numbers are written.

use std::sync::LazyLock;

use regex::RegexSet;

use super::Kind;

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
static SHAPES: [Shape; 13] = [
    // 123.456.789-09
    distinctive(Kind::Cpf, r"\d{3}\.\d{3}\.\d{3}[-./]\d{2}"),
    // 11.222.333/0001-81
    distinctive(Kind::Cnpj, r"\d{2}\.\d{3}\.\d{3}/\d{4}-\d{2}"),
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

/// Iterates over the shapes that the whole of `number` has, in order of precedence.
pub fn matching(number: &str) -> impl Iterator<Item = &'static Shape> {
    PATTERNS
        .matches(number)
        .into_iter()
        .map(|index| &SHAPES[index])
}
