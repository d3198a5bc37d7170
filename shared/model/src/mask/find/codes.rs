//! Finds values that mix letters with digits or symbols: passwords, tokens, user names, random PIX
//! keys, and documents such as passports.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::labels::{self, MAX_DISTANCE_WORDS};
use super::runs;
use crate::mask::hit::Hit;
use crate::mask::scan::{Origin, Text};
use crate::mask::tokens::{Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Label};
use crate::mask::{Kind, Question};
use crate::text::pattern;

const MIN_PASSWORD_BYTES: usize = 4;
const MAX_CODE_BYTES: usize = 10;
const MIN_DOCUMENT_DIGITS: usize = 5;
const MIN_USER_NAME_LETTERS: usize = 5;
const MIN_TOKEN_BYTES: usize = 20;
const CNPJ_BYTES: usize = 14;
const UUID_BYTES: usize = 32;
/// A reply with more words than this is a sentence, and not a passphrase.
const MAX_PASSPHRASE_WORDS: usize = 5;

/// Matches a CNPJ that may hold letters, as those issued since July 2026 can, or an identity card's
/// number whose check digit is X.
static WITH_LETTERS: LazyLock<Regex> = LazyLock::new(|| {
    let cnpj = r"([0-9a-z]{2}\.[0-9a-z]{3}\.[0-9a-z]{3}\\*/[0-9a-z]{4}-[0-9]{2})";
    let identity_card = r"[0-9]{1,2}\.[0-9]{3}\.[0-9]{3}-x\b";
    pattern(&format!("(?i-u){cnpj}|{identity_card}"))
});

pub fn find(text: Text, hits: &mut Vec<Hit>) {
    add_by_shape(text, hits);
    let mut searched_to = 0;
    for (label, words) in labels::each(text.tokens) {
        if words.start >= searched_to && can_have_letters(label) {
            searched_to = add_after_label(text, label, words.end, hits);
        }
    }
    if let Some(question) = text.question() {
        add_replied(text.tokens, question, hits);
    }
}

/// Adds the values in a reply that the question asks for.
fn add_replied(tokens: &Tokens, question: &Question, hits: &mut Vec<Hit>) {
    if question.labels().is_empty() {
        return;
    }
    let Some(start) = reply_start(tokens) else {
        return;
    };
    let first = tokens.chunk(start);
    let rest = tokens.slice(first.end..tokens.all().end);
    let is_one_chunk = !rest.iter().any(Token::is_alphanumeric);
    let is_only_answer = is_one_chunk && !question.asks_for_more();
    for label in question.labels() {
        if *label == Label::Weak(Kind::Code) && is_only_answer {
            add_each(tokens, first.clone(), Label::Strong(Kind::Code), hits);
        } else if can_have_letters(*label) && (question.is_direct() || is_one_chunk) {
            add_each(tokens, tokens.all(), *label, hits);
        }
    }
    if question.asks_for(Kind::User) && is_only_answer && could_be_user_name(tokens, first.clone())
    {
        hits.push(Hit::of(tokens, first, Kind::User));
    }
    if question.asks_for(Kind::Secret) {
        hits.extend(passphrase(tokens, start));
    }
}

fn can_have_letters(label: Label) -> bool {
    use Kind::{Account, Cnpj, Code, Document, Id, Pix, Secret, User};
    matches!(
        label,
        Label::Strong(Secret | Code | Pix | Document | Account | Id | Cnpj | User)
            | Label::Weak(Pix)
    )
}

fn add_by_shape(text: Text, hits: &mut Vec<Hit>) {
    let tokens = text.tokens;
    let mut has_dash = false;
    let mut position = 0;
    while position < tokens.all().end {
        let token = &tokens[position];
        has_dash |= token.is_symbol("-") && token.is_attached();
        let starts_word = !token.is_attached() || !tokens.before(position, 1).is_alphanumeric();
        if !token.is(Class::SecretPrefix) || !starts_word {
            position += 1;
            continue;
        }
        let chunk = tokens.chunk(position);
        let contents = Contents::of(tokens, chunk.clone());
        if contents.bytes() >= MIN_TOKEN_BYTES && contents.digits > 0 {
            hits.push(Hit::of(tokens, chunk.clone(), Kind::Secret));
        }
        position = chunk.end;
    }
    if !has_dash {
        return;
    }
    for captures in WITH_LETTERS.captures_iter(text.source) {
        let range = tokens.overlapping(captures.get_match().range());
        let kind = captures.get(1).map_or(Kind::Document, |_| Kind::Cnpj);
        if tokens.slice(range.clone()).iter().any(Token::is_word) {
            hits.push(Hit::of(tokens, range, kind));
        }
    }
}

/// Adds the value that follows a label which ends at `start`, and returns how far it has looked.
fn add_after_label(text: Text, label: Label, start: usize, hits: &mut Vec<Hit>) -> usize {
    let tokens = text.tokens;
    let mut is_adjacent = true;
    for position in start..start + 3 * MAX_DISTANCE_WORDS {
        let token = &tokens[position];
        let previous = &tokens[position - 1];
        let is_quoted = previous.is_quote() && token.is_attached();
        let is_announced = previous.is_symbol(":=*") || is_quoted;
        let is_other_sentence = tokens.starts_sentence(position) && !is_announced;
        if token.starts_value || is_other_sentence || token.is_symbol("{}") {
            break;
        }
        let is_in_chunk = token.is_attached() && !is_announced && !previous.is_symbol("(");
        let can_begin = token.is_alphanumeric() || token.is_symbol("@#$!");
        if can_begin && !is_in_chunk {
            let chunk = tokens.chunk(position);
            let is_stated = (is_announced && is_adjacent)
                || previous.is(Class::Copula)
                || previous.is_symbol(":=");
            let is_placed = is_adjacent || is_stated || is_quoted || previous.is(Class::Filler);
            let value = if is_placed && fits(tokens, chunk.clone(), label) {
                Some(chunk.clone())
            } else if is_stated && label == Label::Strong(Kind::Secret) {
                plain_password(text, chunk.clone())
            } else {
                None
            };
            if let (Some(value), Some(kind)) = (value, label.kind()) {
                hits.push(Hit::of(tokens, value.clone(), kind));
                return value.end;
            }
            if chunk.len() > MAX_DISTANCE_WORDS {
                return chunk.end;
            }
        }
        let is_other_label = token.label.is_some_and(|other| other != label);
        let is_attribute = token.is(Class::Attribute) && token.is_attached();
        let is_other_value = token.form == Form::Placeholder
            || (token.is_number() && !tokens[position + 1].is(Class::Unit));
        if is_other_label || is_attribute || is_other_value || token.form == Form::Outside {
            break;
        }
        is_adjacent &= !token.is_word() || labels::is_filler(token) || token.label.is_some();
    }
    start
}

/// Returns a password that is a word and perhaps a number, as in "a senha é girassol". After a
/// colon, it can be several words.
fn plain_password(text: Text, chunk: Range<usize>) -> Option<Range<usize>> {
    let tokens = text.tokens;
    let previous = &tokens[chunk.start - 1];
    // An agent says "sua senha é intransferível" more often than it gives one in a sentence.
    let is_customer = matches!(text.origin, Origin::Customer(_) | Origin::Tool(_));
    if previous.is_word() && (!is_customer || previous.is(Class::Conjunction)) {
        return None;
    }
    let allows_words = is_customer && !previous.is_word();
    let mut end = chunk.end;
    let goes_on = |next: &Token| {
        !next.is_break() && (next.is_number() || (allows_words && could_be_password(next)))
    };
    while end < chunk.end + MAX_PASSPHRASE_WORDS && goes_on(&tokens[end]) {
        end += 1;
    }
    let is_part = |token: &Token| could_be_password(token) || token.is_symbol("_-.");
    let is_word = tokens.slice(chunk.clone()).iter().all(is_part);
    let is_long = tokens.key(chunk.start..end).len() >= MIN_PASSWORD_BYTES;
    (is_word && is_long && tokens.ends_clause(end)).then_some(chunk.start..end)
}

fn could_be_password(word: &Token) -> bool {
    word.is_name_or_unknown() || word.is(Class::OrdinaryName)
}

/// Returns the reply to a request for a password, if it is only a few unusual words.
fn passphrase(tokens: &Tokens, start: usize) -> Option<Hit> {
    let end = tokens.all().rfind(|last| tokens[*last].is_alphanumeric())? + 1;
    let content = tokens.slice(start..end);
    let words = content.iter().filter(|token| token.is_word());
    let is_unusual = |token: &Token| {
        could_be_password(token)
            || token.is_number()
            || token.is(Class::Symbol)
            || token.is_symbol("_-")
    };
    let is_passphrase = (1..=MAX_PASSPHRASE_WORDS).contains(&words.count())
        && content.iter().all(is_unusual)
        && tokens.key(start..end).len() >= MIN_PASSWORD_BYTES
        && !tokens[end].is_symbol("?");
    is_passphrase.then(|| Hit::of(tokens, start..end, Kind::Secret))
}

/// Returns where a reply's substance begins, after words such as "ok, é".
fn reply_start(tokens: &Tokens) -> Option<usize> {
    tokens.all().find(|position| {
        let token = &tokens[*position];
        let is_alone = !tokens[position + 1].is_attached() || tokens[position + 1].is_symbol(",:");
        token.is_alphanumeric() && !(labels::is_filler(token) && is_alone)
    })
}

/// Adds each chunk in `range` that has letters, and could be a value with this label.
pub fn add_each(tokens: &Tokens, range: Range<usize>, label: Label, hits: &mut Vec<Hit>) {
    let Some(kind) = label.kind() else { return };
    let mut position = range.start;
    while position < range.end {
        if !tokens[position].is_alphanumeric() && !tokens[position].is_symbol("@#$!") {
            position += 1;
            continue;
        }
        let chunk = position..tokens.chunk(position).end.min(range.end);
        let own_label = labels::before(tokens, position).map(|nearby| nearby.label);
        let is_reference = tokens[position].label.is_none()
            && own_label.is_some_and(|label| label.kind().is_none());
        if fits(tokens, chunk.clone(), label) && !is_reference {
            hits.push(Hit::of(tokens, chunk.clone(), kind));
        }
        position = chunk.end;
    }
}

/// What a chunk is made of.
#[derive(Default)]
struct Contents {
    letters: usize,
    digits: usize,
    /// Whether it has a symbol that words do not have, other than at its end.
    has_symbol: bool,
    is_hexadecimal: bool,
    has_placeholder: bool,
}

impl Contents {
    fn of(tokens: &Tokens, range: Range<usize>) -> Self {
        let mut contents = Self {
            is_hexadecimal: true,
            ..Self::default()
        };
        for position in range.clone() {
            let token = &tokens[position];
            if token.form == Form::Digits {
                contents.digits += token.length();
            } else if token.is_word() {
                contents.letters += token.length();
                let mut letters = tokens.text(position).bytes();
                contents.is_hexadecimal &= letters.all(|letter| letter.is_ascii_hexdigit());
            }
            contents.has_symbol |= token.is_symbol("@#$%&*!") && position + 1 < range.end;
            contents.has_placeholder |= token.form == Form::Placeholder;
        }
        contents
    }

    fn bytes(&self) -> usize {
        self.letters + self.digits
    }
}

/// Returns whether a chunk could be a value with this label. Digits alone are left to the rules for
/// numbers.
fn fits(tokens: &Tokens, chunk: Range<usize>, label: Label) -> bool {
    let contents = Contents::of(tokens, chunk.clone());
    let is_quantity =
        chunk.len() == 2 && runs::is_quantity(tokens, &(chunk.start..chunk.start + 1));
    let is_link = tokens
        .slice(chunk.clone())
        .iter()
        .any(|one| one.is_symbol("/"))
        && tokens.text(chunk.start).starts_with("http");
    let is_money = tokens[chunk.start + 1].is_symbol("$") && contents.letters <= 2;
    if contents.letters == 0 || contents.has_placeholder || is_quantity || is_link || is_money {
        return false;
    }
    let bytes = contents.bytes();
    match label {
        Label::Strong(Kind::Secret) => {
            bytes >= MIN_PASSWORD_BYTES && (contents.digits > 0 || contents.has_symbol)
        }
        Label::Strong(Kind::Code) => {
            (MIN_PASSWORD_BYTES..=MAX_CODE_BYTES).contains(&bytes) && contents.digits > 0
        }
        Label::Strong(Kind::Pix) | Label::Weak(Kind::Pix) => {
            bytes == UUID_BYTES && contents.is_hexadecimal
        }
        Label::Strong(Kind::Cnpj) => bytes == CNPJ_BYTES && contents.digits >= 2,
        Label::Strong(Kind::Postcode | Kind::Id) => contents.digits > 0,
        Label::Strong(Kind::Document | Kind::Account) => contents.digits >= MIN_DOCUMENT_DIGITS,
        Label::Weak(Kind::Document | Kind::Account) => {
            contents.digits >= MIN_DOCUMENT_DIGITS && contents.letters <= 2
        }
        Label::Strong(Kind::User) => is_joined_user_name(tokens, chunk),
        _ => false,
    }
}

/// Returns whether a field's value could be made of a person's name. A serial number or a UUID says
/// nothing about anyone.
pub fn could_be_user_name(tokens: &Tokens, value: Range<usize>) -> bool {
    let contents = Contents::of(tokens, value.clone());
    let is_unusual = |word: &Token| could_be_password(word) && word.length() > 3;
    let content = tokens.slice(value);
    contents.letters >= MIN_USER_NAME_LETTERS
        && !contents.is_hexadecimal
        && content.iter().any(is_unusual)
        && content[1..].iter().all(Token::is_attached)
}

/// Returns whether a chunk of a sentence is a user name such as `ana.lima` or `ana_lima_12`.
fn is_joined_user_name(tokens: &Tokens, chunk: Range<usize>) -> bool {
    let content = tokens.slice(chunk.clone());
    let is_part = |token: &Token| token.is_alphanumeric() || token.is_symbol("_.-");
    content.iter().any(|token| token.is_symbol("_."))
        && content
            .iter()
            .all(|token| is_part(token) && token.label.is_none())
        && could_be_user_name(tokens, chunk)
}
