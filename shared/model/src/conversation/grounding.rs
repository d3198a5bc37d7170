//! Finds ungrounded values: amounts and dates in an answer that neither the customer nor the
//! evidence gave. It needs no model.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Turn;
use crate::text::pattern;

/// A few values are enough to show a reader what to look for in the answer.
const MAX_VALUES_PER_TURN: usize = 5;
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
#[derive(PartialEq, Eq, Hash)]
enum Fact {
    Cents(u64),
    /// A day and a month are kept by size, since countries write them in different orders.
    Date {
        smaller: u64,
        larger: u64,
    },
}

/// Sets `ungrounded` on each turn of a session.
///
/// Turns before the session's first evidence are not checked, because the agent's tools may simply
/// not be logged.
pub fn mark_ungrounded(session: &mut [Turn]) {
    let Some(first_with_evidence) = session.iter().position(|turn| !turn.evidence.is_empty())
    else {
        return;
    };
    let mut known = KnownFacts::default();
    for position in first_with_evidence..session.len() {
        if let Some(answer) = session[position].answer.text() {
            let ungrounded = ungrounded_values(answer, &session[..=position], &mut known);
            session[position].ungrounded = ungrounded;
        }
    }
}

/// Lists the amounts and dates in `answer` that none of `turns_so_far` gave, each once.
fn ungrounded_values(answer: &str, turns_so_far: &[Turn], known: &mut KnownFacts) -> Vec<String> {
    let mut ungrounded: Vec<String> = Vec::new();
    for claim in CLAIM.captures_iter(answer) {
        // Evidence can be long, so it is read only once there is a claim to check.
        known.read_new_turns(turns_so_far);
        let spelling = &claim[0];
        let is_listed = ungrounded.iter().any(|listed| listed == spelling);
        if !is_listed && !known.supports(&claim) && ungrounded.len() < MAX_VALUES_PER_TURN {
            ungrounded.push(spelling.to_owned());
        }
    }
    ungrounded
}

/// The facts in the customer's messages and in the evidence of a session's first turns.
#[derive(Default)]
struct KnownFacts {
    facts: HashSet<Fact>,
    turns_read: usize,
}

impl KnownFacts {
    fn read_new_turns(&mut self, turns_so_far: &[Turn]) {
        for turn in &turns_so_far[self.turns_read..] {
            for evidence in &turn.evidence {
                self.read_text(&evidence.text);
            }
            self.read_text(&turn.user);
        }
        self.turns_read = turns_so_far.len();
    }

    fn read_text(&mut self, text: &str) {
        for number in NUMBER.find_iter(text) {
            self.facts.extend(formatted_amounts(number.as_str()));
            self.facts.extend(raw_amounts(number.as_str()));
        }
        self.facts.extend(dates(text));
    }

    /// Returns whether any reading of a claim is known. A claim that has no reading, such as
    /// `50/50`, states nothing and needs no support.
    fn supports(&self, claim: &Captures) -> bool {
        let readings: Vec<Fact> = match claim.get(AMOUNT_GROUP) {
            Some(amount) => NUMBER
                .find_iter(amount.as_str())
                .flat_map(|number| formatted_amounts(number.as_str()))
                .collect(),
            None => dates(&claim[0]).collect(),
        };
        readings.is_empty() || readings.iter().any(|fact| self.facts.contains(fact))
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::{Evidence, EvidenceKind};

    const NOTHING: [&str; 0] = [];

    /// Checks `answer` as the second turn of a session whose first turn got `tool_result`.
    fn ungrounded(tool_result: Option<&str>, answer: &str) -> Vec<String> {
        let mut first = Turn::example("paguei 33,00", "É R$ 7,77.");
        if let Some(text) = tool_result {
            first
                .evidence
                .push(Evidence::new(EvidenceKind::ToolResult, "t", text));
        }
        let mut session = [first, Turn::example("e?", answer)];
        mark_ungrounded(&mut session);
        session[1].ungrounded.clone()
    }

    #[test]
    fn a_value_is_grounded_however_it_is_spelled() {
        for (tool_result, answer) in [
            (r#"{"total":1234.5}"#, "São R$ 1.234,50."),
            (r#"{"total":"1.234,50"}"#, "It is $1,234.50."),
            (r#"{"cents":15450}"#, "154,50 reais"),
            ("[12.5,60]", "R$ 60,00 e R$12,50"),
            ("{}", "Você pagou R$ 33."),
            ("2026-09-10T00:00:00Z", "Vence em 10/09/2026, or 09/10."),
            ("10 de setembro", "Vence em 10/09."),
            ("March 5", "2026-03-05"),
            ("{}", "Atendemos 24/7, 50/50, pedido 123456."),
        ] {
            assert_eq!(ungrounded(Some(tool_result), answer), NOTHING, "{answer}");
        }
    }

    #[test]
    fn a_value_from_nowhere_is_listed_once() {
        let answer = "São R$ 214,50 em 25/09. Sim, R$ 214,50, R$ 1.545,00 e R$ 7,77.";
        assert_eq!(
            ungrounded(Some(r#"{"total":154.5,"due":"15/09"}"#), answer),
            ["R$ 214,50", "25/09", "R$ 1.545,00", "R$ 7,77"]
        );
        assert_eq!(ungrounded(None, answer), NOTHING);
    }
}
