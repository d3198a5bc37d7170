//! Shows the ids of sessions and traces, which can be a customer's phone number or e-mail address.

use std::sync::LazyLock;

use regex::Regex;

use super::find::{is_phone, numbers};
use super::hit::{Hit, Spans, merge_overlaps};
use super::scan::{Origin, Scan};
use super::tokens::{Form, Tokens};
use super::{Kind, MaskRules};
use crate::text::{digest, pattern};

/// This tells a day's sessions apart, and leaves hundreds of phone numbers that would fit.
const DIGEST_DIGITS: usize = 6;
/// A phone number with its area code has at least this many digits.
const MIN_PHONE_DIGITS: usize = 10;

/// Matches a UUID or a trace's id, which is random whatever digits it happens to hold.
static RANDOM_ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"));

/// Returns an id as it may be shown or logged. A personal value in it becomes a placeholder with a
/// short digest, as in `whatsapp:[PHONE_3fa9c1]`, which is the same wherever that value occurs.
pub fn shown_id(id: &str) -> String {
    let mut hits = personal_values(id);
    // A chat's turn is named by its session, a dash and its number.
    if let Some((session, turn)) = id.rsplit_once('-')
        && hits.is_empty()
        && turn.bytes().all(|byte| byte.is_ascii_digit())
    {
        hits = personal_values(session);
    }
    if hits.is_empty() {
        return id.to_owned();
    }
    let random = Spans::new(RANDOM_ID.find_iter(id).map(|id| id.range()).collect());
    hits.retain(|hit| hit.kind == Kind::Email || !random.overlap(&hit.span));
    merge_overlaps(&mut hits);

    let mut shown = String::new();
    let mut copied_up_to = 0;
    for hit in hits {
        let kind = hit.kind.as_str().to_uppercase();
        shown += &id[copied_up_to..hit.span.start];
        shown += &format!("[{kind}_{}]", digest(&[&hit.key], DIGEST_DIGITS));
        copied_up_to = hit.span.end;
    }
    shown + &id[copied_up_to..]
}

fn personal_values(id: &str) -> Vec<Hit> {
    let scan = Scan::new(id, Origin::Tag, MaskRules::built_in());
    let mut hits = scan.hits;
    hits.retain(|hit| {
        matches!(
            hit.kind,
            Kind::Phone | Kind::Email | Kind::Cpf | Kind::Cnpj | Kind::Card | Kind::Name
        )
    });
    if let Some(tokens) = &scan.tokens {
        hits.extend(bare_phones(tokens));
    }
    hits
}

/// Finds digits that would be too doubtful in a sentence, as in `call-1133334444`.
fn bare_phones(tokens: &Tokens) -> impl Iterator<Item = Hit> {
    tokens.all().filter_map(|position| {
        let digits = tokens.text(position);
        let touches_word =
            |word: usize, later: usize| tokens[word].is_word() && tokens[later].is_attached();
        let is_phone = tokens[position].form == Form::Digits
            && !touches_word(position.wrapping_sub(1), position)
            && !touches_word(position + 1, position + 1)
            && digits.len() >= MIN_PHONE_DIGITS
            && is_phone(digits);
        let key = numbers::key_of(digits).to_owned();
        is_phone.then(|| Hit::with_key(tokens.span(position..position + 1), Kind::Phone, key))
    })
}
