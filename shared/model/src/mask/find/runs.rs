//! Groups a text's numbers into runs. A run is digits with only the separators that people type or
//! say between them, and can hold several numbers.

use std::ops::Range;

use crate::mask::tokens::{Form, Token, Tokens};
use crate::mask::vocabulary::Class;

/// `) - ` and `...` are the longest separators.
const MAX_SEPARATOR_TOKENS: usize = 3;
/// A group this long is a number by itself, so a comma or a dash beside it ends that number.
const MIN_WHOLE_NUMBER_DIGITS: usize = 8;
/// Speech-to-text can put a full stop between groups that are no longer than this.
const MAX_DICTATED_GROUP_DIGITS: usize = 4;
const MAX_DECIMALS: usize = 2;

/// The separator between two groups of digits.
struct Link {
    /// The position of the second group.
    next: usize,
    /// Whether one number can end there and another begin.
    divides: bool,
}

/// Finds the first run from `start`, and puts its pieces in `pieces`. A piece is tokens that no
/// number begins or ends inside of, such as `529.982.247-25`. Returns where to look for the next.
pub fn next(tokens: &Tokens, start: usize, pieces: &mut Vec<Range<usize>>) -> Option<usize> {
    pieces.clear();
    let mut position = start;
    loop {
        position = (position..tokens.all().end).find(|position| tokens[*position].is_number())?;
        match date_end(tokens, position) {
            Some(end) => position = end,
            None => break,
        }
    }

    let mut piece_start = position;
    loop {
        let end = position + 1;
        if is_whole_float(tokens, position) {
            pieces.push(piece_start..end);
            return Some(end + 2);
        }
        let link = link(tokens, position);
        let link = link.filter(|link| !link.divides || date_end(tokens, link.next).is_none());
        let Some(Link { next, divides }) = link else {
            pieces.push(piece_start..end);
            return Some(end);
        };
        if divides {
            pieces.push(piece_start..end);
            piece_start = next;
        }
        position = next;
    }
}

fn link(tokens: &Tokens, group: usize) -> Option<Link> {
    let first = &tokens[group];
    let mut divides = false;
    for next in group + 1..=group + 1 + MAX_SEPARATOR_TOKENS {
        let token = &tokens[next];
        if token.is_break() {
            return None;
        }
        divides |= token.spaces > 0 || token.is_symbol("/");
        if token.is_number() {
            let longer = first.length().max(token.length());
            if tokens.starts_sentence(next) && longer > MAX_DICTATED_GROUP_DIGITS {
                return None;
            }
            divides |= longer >= MIN_WHOLE_NUMBER_DIGITS
                && token.length() > MAX_DECIMALS
                && tokens[next - 1].is_symbol(",-");
            return Some(Link { next, divides });
        }
        let joins_words = token.is(Class::Conjunction)
            && first.form == Form::Spoken
            && tokens[next + 1].form == Form::Spoken;
        let is_separator = token.is_symbol(".-/,()") || token.is(Class::Symbol);
        if !(is_separator || joins_words || is_hesitation(first, token)) {
            return None;
        }
    }
    None
}

/// Returns whether a word after a group of digits only fills a pause in their dictation.
fn is_hesitation(group: &Token, word: &Token) -> bool {
    // In "a parcela 3 é 150", the word is a verb.
    let could_be_verb = word.is(Class::Copula) && group.form == Form::Digits;
    word.is(Class::Hesitation) && group.length() <= MAX_DICTATED_GROUP_DIGITS && !could_be_verb
}

/// Returns whether a number ends in `.0`, as pandas writes one that it has made a float.
fn is_whole_float(tokens: &Tokens, position: usize) -> bool {
    tokens[position].length() > MAX_DICTATED_GROUP_DIGITS
        && attached_group(tokens, position, ".").is_some_and(|next| tokens.text(next) == "0")
}

/// Returns the position of the digits that follow those at `position` after one of `symbols`.
pub fn attached_group(tokens: &Tokens, position: usize, symbols: &str) -> Option<usize> {
    let symbol = &tokens[position + 1];
    let next = &tokens[position + 2];
    let is_attached = symbol.is_attached() && next.is_attached() && !next.starts_value;
    (symbol.is_symbol(symbols) && next.form == Form::Digits && is_attached).then_some(position + 2)
}

/// Returns the end of the date, such as `10/05/2026` or `2026-05-10`, that begins at `start`.
fn date_end(tokens: &Tokens, start: usize) -> Option<usize> {
    let second = attached_group(tokens, start, "/-.")?;
    let third = attached_group(tokens, second, "/-.")?;
    let is_day = |position: usize| {
        let number = tokens.text(position).parse::<u8>();
        tokens[position].length() <= 2 && number.is_ok_and(|day| (1..=31).contains(&day))
    };
    let is_year = |position: usize| {
        let digits = tokens.text(position);
        digits.len() == 4 && (digits.starts_with("19") || digits.starts_with("20"))
    };
    let has_short_year = tokens[third].length() == 2 && tokens[start + 1].is_symbol("/");
    let is_year_last = is_day(start) && (is_year(third) || has_short_year);
    let is_date = is_day(second) && (is_year_last || (is_year(start) && is_day(third)));
    is_date.then_some(third + 1)
}

/// Returns whether a number has a currency before it or a unit after it.
pub fn is_quantity(tokens: &Tokens, number: &Range<usize>) -> bool {
    let after = &tokens[number.end];
    let has_unit = (after.is(Class::Unit) || after.is_symbol("%")) && !after.is_break();
    has_unit || tokens.before(number.start, 1).is_symbol("$")
}

/// Returns whether a number ends in one or two decimals, as an amount does.
pub fn has_decimals(tokens: &Tokens, number: &Range<usize>) -> bool {
    number.len() > 2
        && tokens[number.end - 1].length() <= MAX_DECIMALS
        && attached_group(tokens, number.end - 3, ".,").is_some()
}

/// Returns whether letters or other digits touch a number, as in `BR123456789`, `PED-20020001` or a
/// UUID.
pub fn is_in_code(tokens: &Tokens, number: &Range<usize>) -> bool {
    let first = &tokens[number.start];
    let before = tokens.before(number.start, 1);
    let follows_dash = before.is_symbol("-")
        && before.is_attached()
        && tokens.before(number.start, 2).is_alphanumeric();
    let touches = |token: &Token| token.is_attached() && token.is_alphanumeric();
    (first.is_attached() && (before.is_alphanumeric() || follows_dash))
        || touches(&tokens[number.end])
}

/// Returns whether more digits belong to the same number, before it or after it.
pub fn is_in_longer_number(tokens: &Tokens, number: &Range<usize>) -> bool {
    let group_before = number.start.checked_sub(2);
    let continues_before = group_before.is_some_and(|group| {
        tokens[group].is_number() && attached_group(tokens, group, ".,/-:").is_some()
    });
    continues_before || attached_group(tokens, number.end - 1, ".,/-:").is_some()
}

/// Writes a number in digits and ASCII separators, with single spaces and none around a dash.
pub fn written(tokens: &Tokens, number: Range<usize>) -> String {
    let mut written = String::new();
    for position in number {
        let token = &tokens[position];
        let is_at_dash = written.ends_with('-') || token.is_symbol("-");
        if token.spaces > 0 && !written.is_empty() && !written.ends_with(' ') && !is_at_dash {
            written.push(' ');
        }
        match token.form {
            Form::Symbol(symbol) => written.push(char::from(symbol)),
            Form::Digits | Form::Spoken => written.push_str(tokens.text(position)),
            _ => {}
        }
    }
    written
}

/// Returns the digits of some tokens.
pub fn digits(tokens: &Tokens, range: Range<usize>) -> String {
    let numbers = range.filter(|position| tokens[*position].is_number());
    numbers.map(|position| tokens.text(position)).collect()
}
