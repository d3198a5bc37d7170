//! Finds the key and the payee's name inside a PIX copy-and-paste code.
//!
//! Such a code is a series of fields, each with a two-digit tag, a two-digit length and a value.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{names, numbers};
use crate::mask::Kind;
use crate::mask::hit::{Hit, Spans};
use crate::mask::scan::Text;
use crate::mask::tokens::Tokens;
use crate::text::pattern;

/// Captures the stated length of the key, and all up to the merchant's category, which is next but
/// for an optional message. A key and a message have at most 99 characters together.
static KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)br\.gov\.bcb\.pix01([0-9]{2})([^"\\\[\n]+?)5204[0-9]{4}53"#));
/// Captures the payee's name, which is between the country and the city.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"5802BR59[0-9]{2}([^"\\\[\n0-9]+)60[0-9]{2}"#));

/// Adds the hits in a text's PIX codes. They replace any others there, which would take in the
/// digits of the tags around them.
pub fn find(text: Text, hits: &mut Vec<Hit>) {
    let tokens = text.tokens;
    let mut long_numbers = tokens
        .all()
        .filter(|position| tokens[*position].length() > 6);
    if !long_numbers.any(|position| tokens.text(position).contains("000201")) {
        return;
    }
    let mut found = Vec::new();
    for captures in KEY.captures_iter(text.source) {
        if let (Ok(length), Some(rest)) = (captures[1].parse(), captures.get(2)) {
            let has_message = rest
                .as_str()
                .get(length..)
                .is_some_and(|more| more.starts_with("02"));
            let end = if has_message {
                rest.start() + length
            } else {
                rest.end()
            };
            found.push(key_hit(text, rest.start()..end));
        }
    }
    for name in NAME
        .captures_iter(text.source)
        .filter_map(|captures| captures.get(1))
    {
        add_payee(text, name.range(), &mut found);
    }
    let taken = Spans::new(found.iter().map(|hit| hit.span.clone()).collect());
    hits.retain(|hit| !taken.overlap(&hit.span));
    hits.extend(found);
}

fn key_hit(text: Text, span: Range<usize>) -> Hit {
    let written = &text.source[span.clone()];
    let tokens = Tokens::new(written, &text.rules.vocabulary);
    let key = if written.contains('@') {
        written.to_lowercase()
    } else if written.contains(char::is_alphabetic) {
        tokens.key(tokens.all())
    } else {
        numbers::key_of(&tokens.key(tokens.all())).to_owned()
    };
    Hit::with_key(span, Kind::Pix, key)
}

/// Adds the payee's name, unless it is a company's.
fn add_payee(text: Text, span: Range<usize>, hits: &mut Vec<Hit>) {
    let tokens = text.tokens;
    let words = tokens.overlapping(span);
    let is_company = tokens
        .slice(words.clone())
        .iter()
        .any(|word| word.is_any(names::OF_THINGS));
    let name = names::read(tokens, words.start, false);
    if !is_company && (name.len() > 1 || names::is_common(tokens, &name)) {
        names::add(tokens, &name, hits);
    }
}
