//! Finds e-mail addresses, whether they are typed, mistyped or spoken.

use std::ops::Range;

use super::labels;
use crate::mask::Kind;
use crate::mask::hit::Hit;
use crate::mask::scan::Text;
use crate::mask::tokens::{Form, Token, Tokens};
use crate::mask::vocabulary::Class;

/// The part before the `@` has at most 64 characters, and so at most this many tokens.
const MAX_LOCAL_TOKENS: usize = 64;
const MAX_DOMAIN_TOKENS: usize = 32;
/// A spoken address can have this many words with nothing between them, as in "ana lima arroba".
const MAX_UNJOINED_WORDS: usize = 3;

pub fn find(text: Text, hits: &mut Vec<Hit>) {
    let tokens = text.tokens;
    for at in tokens.all() {
        let token = &tokens[at];
        if !(token.is_symbol("@") || token.is(Class::AtSign)) || token.is_break() {
            continue;
        }
        if let Some(range) = address_around(tokens, at) {
            let key = range.clone().map(|position| spelling(text, position));
            hits.push(Hit::with_key(
                tokens.span(range.clone()),
                Kind::Email,
                key.collect(),
            ));
        }
    }
}

fn address_around(tokens: &Tokens, at: usize) -> Option<Range<usize>> {
    let is_spoken = tokens[at].is_word();
    let domain = Domain::read(tokens, at + 1, is_spoken)?;
    let is_typed_whole = !is_spoken && tokens[at].is_attached() && tokens[at + 1].is_attached();
    // "At" is also an everyday word, as in "look at example.com".
    let is_everyday = is_spoken && labels::is_filler(&tokens[at]);
    let is_address = match domain {
        Domain {
            is_provider: true,
            has_dot,
            ..
        } => has_dot || !is_everyday,
        _ if is_everyday => domain.has_spoken_dot && domain.is_known,
        _ => domain.is_known || (is_typed_whole && domain.has_dot),
    };
    if !is_address {
        return None;
    }
    let start = local_start(tokens, at, is_spoken)?;
    Some(start..domain.end)
}

/// The part of an address after its `@`.
#[derive(Clone, Copy, Default)]
struct Domain {
    end: usize,
    has_dot: bool,
    has_spoken_dot: bool,
    is_provider: bool,
    /// Whether it has a well-known ending, such as `.com`.
    is_known: bool,
}

impl Domain {
    fn read(tokens: &Tokens, start: usize, is_spoken: bool) -> Option<Self> {
        if !tokens[start].is_alphanumeric() || tokens[start].is_break() {
            return None;
        }
        let mut domain = Self {
            end: start + 1,
            is_provider: tokens[start].is(Class::MailProvider),
            ..Self::default()
        };
        let mut position = start + 1;
        while position < start + MAX_DOMAIN_TOKENS && !tokens[position].is_break() {
            let token = &tokens[position];
            let next = &tokens[position + 1];
            let is_ending = next.is(Class::TopLevelDomain) && !next.is_break();
            let is_typed_dot = token.is_symbol(".") && token.is_attached() && next.is_attached();
            let is_slip =
                token.is_symbol(".,") && is_ending && (next.is_attached() || !domain.has_dot);
            if is_typed_dot || is_slip || token.is(Class::Symbol) {
                if !next.is_alphanumeric() || next.is_break() {
                    break;
                }
                position += 2;
                if next.is_word() && next.length() >= 2 {
                    domain.end = position;
                    domain.has_dot = true;
                    domain.has_spoken_dot |= token.is_word();
                    domain.is_known |= is_ending;
                }
                continue;
            }
            let is_in_label =
                token.is_attached() && (token.is_alphanumeric() || token.is_symbol("-"));
            // Speech-to-text can split the name, as in "g mail ponto com".
            let is_split = is_spoken && !domain.has_dot && position < start + MAX_UNJOINED_WORDS;
            if !(is_in_label || (is_split && token.is_name_or_unknown())) {
                break;
            }
            position += 1;
        }
        Some(domain)
    }
}

/// Returns where the part before the `@` begins.
fn local_start(tokens: &Tokens, at: usize, is_spoken: bool) -> Option<usize> {
    let mut start = at.checked_sub(1)?;
    if !tokens[start].is_alphanumeric() && !tokens[start].is_symbol("_") {
        return None;
    }
    let mut unjoined_words = 1;
    while start > 0 && at - start < MAX_LOCAL_TOKENS && !tokens[start].is_break() {
        let previous = &tokens[start - 1];
        let is_typed = tokens[start].is_attached()
            && (previous.is_alphanumeric() || previous.is_symbol("._+-%'"));
        let is_joined = previous.is(Class::Symbol)
            || (tokens[start].is(Class::Symbol) && previous.is_alphanumeric());
        if !is_typed && !is_joined {
            if !is_spoken || !could_be_spoken_part(tokens, start - 1) {
                break;
            }
            unjoined_words += usize::from(previous.is_word() && previous.length() > 1);
            if unjoined_words > MAX_UNJOINED_WORDS {
                break;
            }
        }
        start -= 1;
    }
    // Punctuation at the start belongs to the sentence.
    (start..at).find(|position| tokens[*position].is_alphanumeric())
}

fn could_be_spoken_part(tokens: &Tokens, position: usize) -> bool {
    let is_letter = |token: &Token| token.is_word() && token.length() == 1;
    let token = &tokens[position];
    let is_spelled = is_letter(token) && is_letter(&tokens[position + 1]);
    is_spelled || token.is_number() || token.is_name_or_unknown() || token.is(Class::OrdinaryName)
}

/// Returns a token as it would be in the typed address.
fn spelling(text: Text, position: usize) -> String {
    let token = &text.tokens[position];
    let word = text.tokens.text(position);
    match token.form {
        Form::Symbol(b',') => ".".to_owned(),
        Form::Symbol(symbol) => char::from(symbol).to_string(),
        _ if token.is(Class::AtSign) && !token.is_attached() => "@".to_owned(),
        _ => match text.rules.vocabulary.get(word) {
            Some(entry) if token.is(Class::Symbol) => entry.symbol.to_string(),
            _ => word.to_owned(),
        },
    }
}
