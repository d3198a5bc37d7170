//! A personal value that was found in a text.

use std::cmp::Reverse;
use std::ops::Range;

use super::Kind;
use super::tokens::Tokens;
use crate::text::{clip, digest};

/// A key is copied for each occurrence of its value, so the rest of a longer one is a digest.
const MAX_KEY_BYTES: usize = 128;

/// How sure it is that a value is personal, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It only has a shape that an order's number could have too.
    Doubtful,
    /// Its shape is unmistakable, or the words around it say what it is.
    Likely,
    /// It is the value of a personal field.
    Stated,
}

/// Where else in the session a value is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Everywhere,
    /// It is masked only as a part of an address, as a house number or a street named "Brasil" is.
    InAddresses,
    /// It is masked only where it is found in its own right.
    Nowhere,
}

/// A personal value that was found in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    /// Where it is, in bytes.
    pub span: Range<usize>,
    pub kind: Kind,
    /// The value in a form that is the same however it is written.
    pub key: String,
    /// The key of the other reading of a date such as 05/10/1957.
    pub other_key: Option<String>,
    pub certainty: Certainty,
    pub reach: Reach,
}

impl Hit {
    /// Makes a hit of some tokens, whose key is their letters and digits.
    pub fn of(tokens: &Tokens, range: Range<usize>, kind: Kind) -> Self {
        Self::with_key(tokens.span(range.clone()), kind, tokens.key(range))
    }

    pub fn with_key(span: Range<usize>, kind: Kind, mut key: String) -> Self {
        if key.len() > MAX_KEY_BYTES {
            key = format!("{}#{}", clip(&key, MAX_KEY_BYTES), digest(&[&key], 16));
        }
        Self {
            span,
            kind,
            key,
            other_key: None,
            certainty: Certainty::Likely,
            reach: Reach::Everywhere,
        }
    }

    #[must_use]
    pub fn reaching(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }
}

/// Sorts the hits. Where some overlap, the first and longest is kept, and is extended to cover the
/// others. Of hits with one span, the one that was found first is kept.
pub fn merge_overlaps(hits: &mut Vec<Hit>) {
    hits.sort_by_key(|hit| (hit.span.start, Reverse(hit.span.end)));
    hits.dedup_by(|later, kept| {
        let overlaps = later.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(later.span.end);
            kept.certainty = kept.certainty.max(later.certainty);
        }
        overlaps
    });
}

/// Some spans of a text, which can be searched quickly.
#[derive(Clone, Debug, Default)]
pub struct Spans(Vec<Range<usize>>);

impl Spans {
    pub fn new(mut spans: Vec<Range<usize>>) -> Self {
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|later, kept| {
            let overlaps = later.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(later.end);
            }
            overlaps
        });
        Self(spans)
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().cloned()
    }

    pub fn overlap(&self, span: &Range<usize>) -> bool {
        let first = self.0.partition_point(|own| own.end <= span.start);
        self.0.get(first).is_some_and(|own| own.start < span.end)
    }
}
