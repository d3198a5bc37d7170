//! Reads the amounts and dates in a text, in a form that does not depend on their spelling.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::pattern;

const DIGITS_PER_THOUSANDS_GROUP: usize = 3;
const CENTS_PER_UNIT: f64 = 100.0;
const MAX_DAY_OF_MONTH: u64 = 31;

/// The first three letters of each month's name, in English and in Portuguese.
const MONTHS: [&[&str]; 12] = [
    &["jan"],
    &["feb", "fev"],
    &["mar"],
    &["apr", "abr"],
    &["may", "mai"],
    &["jun"],
    &["jul"],
    &["aug", "ago"],
    &["sep", "set"],
    &["oct", "out"],
    &["nov"],
    &["dec", "dez"],
];

const NUMBER_PATTERN: &str = r"[0-9]+(?:[.,][0-9]+)*";
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(NUMBER_PATTERN));

/// Matches what is checked in an answer: an amount with its currency, or a numeric date.
static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    let after_symbol = format!(r"(?:R\$|US\$|\$|€|£)[ \u{{a0}}]?{NUMBER_PATTERN}");
    let before_word = format!("{NUMBER_PATTERN} (?:reais|dollars|euros)");
    let date = r"(?-u:\b)(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}/[0-9]{2})(?-u:\b)";
    pattern(&format!("({after_symbol}|{before_word})|{date}"))
});
/// This group of [`CLAIM`] matches only if the claim is an amount.
const AMOUNT_GROUP: usize = 1;

/// Matches a date in any usual spelling. Each alternative captures the day and the month.
static DAY_AND_MONTH: LazyLock<Regex> = LazyLock::new(|| {
    let month = MONTHS.concat().join("|");
    let numeric = "(?:[0-9]{4}[-/])?([0-9]{1,2})[-/]([0-9]{1,2})";
    let day_first = format!("([0-9]{{1,2}}) (?:de )?({month})");
    let month_first = format!("({month})[a-z]* ([0-9]{{1,2}})");
    pattern(&format!("(?i-u){numeric}|{day_first}|{month_first}"))
});

/// A value that a text could be stating, in a form that does not depend on its spelling.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fact {
    Cents(u64),
    /// A day and a month are kept by size, since countries write them in different orders.
    Date {
        smaller: u64,
        larger: u64,
    },
}

/// An amount or a date that an answer states.
pub struct Claim<'a> {
    pub spelling: &'a str,
    /// The values that it could mean. One that has none, such as `50/50`, states nothing.
    pub readings: Vec<Fact>,
}

impl Fact {
    pub fn cents(&self) -> Option<u64> {
        match self {
            Self::Cents(cents) => Some(*cents),
            Self::Date { .. } => None,
        }
    }
}

/// Iterates over the amounts that have a currency, and the numeric dates.
pub fn claims(answer: &str) -> impl Iterator<Item = Claim<'_>> {
    CLAIM.captures_iter(answer).map(|found| {
        let spelling = found.get_match().as_str();
        let readings = match found.get(AMOUNT_GROUP) {
            Some(_) => NUMBER
                .find_iter(spelling)
                .flat_map(|number| formatted_amounts(number.as_str()))
                .collect(),
            None => dates(spelling).collect(),
        };
        Claim { spelling, readings }
    })
}

/// Adds every value that a source could be stating to `facts`.
pub fn read_into(facts: &mut HashSet<Fact>, source: &str) {
    for number in NUMBER.find_iter(source) {
        facts.extend(formatted_amounts(number.as_str()));
        facts.extend(raw_amounts(number.as_str()));
    }
    facts.extend(dates(source));
}

/// Iterates over the numbers in a source that could be money, in cents. Those in an id, a date or a
/// time cannot.
pub fn possible_amounts(source: &str) -> impl Iterator<Item = u64> {
    let joins = |byte: &u8| byte.is_ascii_alphabetic() || b"_/".contains(byte);
    let stands_alone = move |number: &regex::Match| {
        let before = &source.as_bytes()[..number.start()];
        let after = &source.as_bytes()[number.end()..];
        let follows_a_number = matches!(before, [.., b'0'..=b'9', b'-' | b':']);
        let leads_a_number = matches!(after, [b'-' | b':', b'0'..=b'9', ..]);
        let is_in_a_word = before.last().is_some_and(joins) || after.first().is_some_and(joins);
        !(follows_a_number || leads_a_number || is_in_a_word)
    };
    NUMBER
        .find_iter(source)
        .filter(stands_alone)
        .filter_map(|number| formatted_amounts(number.as_str()).next()?.cents())
}

/// Reads a number in the American way, as in `1,234.50`, and in the Brazilian way, as in
/// `1.234,50`.
fn formatted_amounts(number: &str) -> impl Iterator<Item = Fact> {
    let american = without_thousands_separator(number, ',');
    let brazilian = without_thousands_separator(number, '.').map(|plain| plain.replace(',', "."));
    [american, brazilian]
        .into_iter()
        .flatten()
        .filter_map(|decimal| parse_amount(&decimal))
}

/// Reads a number as a tool might mean it: as a list such as `12.5,60`, or as a count of cents.
fn raw_amounts(number: &str) -> impl Iterator<Item = Fact> {
    let list_items = number.split(',').filter_map(parse_amount);
    let in_cents = parse_amount(&format!("{number}e-2"));
    list_items.chain(in_cents)
}

/// Removes `separator` from a number, or returns `None` if it does not separate thousands there.
fn without_thousands_separator(number: &str, separator: char) -> Option<String> {
    for group in number.split(separator).skip(1) {
        let digits = group.bytes().take_while(u8::is_ascii_digit).count();
        if digits != DIGITS_PER_THOUSANDS_GROUP {
            return None;
        }
    }
    Some(number.replace(separator, ""))
}

fn parse_amount(decimal: &str) -> Option<Fact> {
    let amount: f64 = decimal.parse().ok()?;
    Some(Fact::Cents((amount * CENTS_PER_UNIT).round() as u64))
}

fn dates(text: &str) -> impl Iterator<Item = Fact> {
    DAY_AND_MONTH
        .captures_iter(text)
        .filter_map(|found| parse_date(&found))
}

/// Reads a match of [`DAY_AND_MONTH`], or returns `None` if no calendar has such a date.
fn parse_date(found: &Captures) -> Option<Fact> {
    let mut parts = found.iter().skip(1).flatten();
    let first = parse_day_or_month(parts.next()?.as_str())?;
    let second = parse_day_or_month(parts.next()?.as_str())?;
    let smaller = first.min(second);
    let larger = first.max(second);
    let could_be_month = (1..=MONTHS.len() as u64).contains(&smaller);
    if !could_be_month || larger > MAX_DAY_OF_MONTH {
        return None;
    }
    Some(Fact::Date { smaller, larger })
}

fn parse_day_or_month(part: &str) -> Option<u64> {
    if let Ok(number) = part.parse() {
        return Some(number);
    }
    let name = part.to_ascii_lowercase();
    let index = MONTHS.iter().position(|names| names.contains(&&*name))?;
    Some(index as u64 + 1)
}
