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

/// What joins the two parts of an address.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AtSign {
    /// It is `@`, with no space around it.
    Typed,
    /// It is `@` beside a space.
    Spaced,
    /// It is "arroba", or was not heard at all.
    Spoken,
    /// It is "at", which is also an everyday word, as in "look at example.com".
    Doubtful,
}

pub fn find(text: Text, hits: &mut Vec<Hit>) {
    let tokens = text.tokens;
    let is_asked = text.is_reply_with(Kind::Email);
    for position in tokens.all() {
        let token = &tokens[position];
        if token.is_symbol("@") || token.is(Class::AtSign) {
            hits.extend(around_sign(text, position));
        } else if is_asked && token.is(Class::MailProvider) && token.spaces > 0 {
            hits.extend(address(text, position..position, AtSign::Spoken));
        }
    }
}

fn around_sign(text: Text, at: usize) -> Option<Hit> {
    let tokens = text.tokens;
    if tokens.before(at, 1).is_symbol("[(") && tokens[at + 1].is_symbol("])") {
        return address(text, at - 1..at + 2, AtSign::Spaced);
    }
    let sign = if labels::is_filler(&tokens[at]) {
        AtSign::Doubtful
    } else if tokens[at].is_word() {
        AtSign::Spoken
    } else if tokens[at].is_attached() && tokens[at + 1].is_attached() {
        AtSign::Typed
    } else {
        AtSign::Spaced
    };
    address(text, at..at + 1, sign)
}

/// Reads the address whose two parts are on either side of the tokens at `at`.
fn address(text: Text, at: Range<usize>, sign: AtSign) -> Option<Hit> {
    let tokens = text.tokens;
    let is_spoken = matches!(sign, AtSign::Spoken | AtSign::Doubtful);
    let domain = Domain::read(tokens, at.end, is_spoken)?;
    let is_address = match sign {
        AtSign::Typed => domain.is_provider || domain.has_dot,
        AtSign::Spaced | AtSign::Spoken => domain.is_provider || domain.is_known,
        AtSign::Doubtful => domain.is_known && (domain.is_provider || domain.has_spoken_dot),
    };
    if !is_address || tokens[at.start].is_break() {
        return None;
    }
    let start = local_start(tokens, at.start, is_spoken)?;
    let key = format!(
        "{}@{}",
        spelling(text, start..at.start),
        spelling(text, at.end..domain.end)
    );
    Some(Hit::with_key(
        tokens.span(start..domain.end),
        Kind::Email,
        key,
    ))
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
    let last = &tokens[start];
    let is_sentence =
        is_spoken && (last.is(Class::AtSign) || last.label.is_some() || last.is(Class::Copula));
    if is_sentence || !(last.is_alphanumeric() || last.is_symbol("_")) {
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

/// Returns some tokens as they would be in the typed address.
fn spelling(text: Text, range: Range<usize>) -> String {
    let mut typed = String::new();
    for position in range {
        let word = text.tokens.text(position);
        let entry = text.rules.vocabulary.get(word);
        let spoken_symbol = entry.filter(|entry| entry.classes.contains(Class::Symbol));
        match (text.tokens[position].form, spoken_symbol) {
            (Form::Symbol(b','), _) => typed.push('.'),
            (Form::Symbol(symbol), _) => typed.push(char::from(symbol)),
            (_, Some(entry)) => typed.push(entry.symbol),
            _ => typed.push_str(word),
        }
    }
    typed
}
