//! Finds amounts and dates in an answer that the agent had from nowhere. It needs no model.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;
use crate::turn::{Answer, Turn};

const NUMBER: &str = r"[0-9]+(?:[.,][0-9]+)*";
const MONTHS: [&str; 12] = [
    "jan", "fe", "mar", "abr|apr", "mai|may", "jun", "jul", "ago|aug", "se", "o", "nov", "de",
];
const MONTH: &str = "(jan|fe[bv]|mar|a[bp]r|ma[iy]|ju[nl]|ago|aug|se[pt]|o[cu]t|nov|de[cz])";
const MOST_LISTED: usize = 5;

static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    let amount =
        format!(r"(?:R\$|US\$|\$|€|£)[ \u{{a0}}]?{NUMBER}|{NUMBER} (?:reais|dollars|euros)");
    pattern(&format!(
        r"({amount})|(?-u:\b)(?:[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}|[0-9]{{2}}/[0-9]{{2}})(?-u:\b)"
    ))
});
static NUMBERS: LazyLock<Regex> = LazyLock::new(|| pattern(NUMBER));
static DAY_AND_MONTH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?i-u)(?:[0-9]{{4}}[-/])?([0-9]{{1,2}})[-/]([0-9]{{1,2}})|([0-9]{{1,2}}) (?:de )?{MONTH}|{MONTH}[a-z]* ([0-9]{{1,2}})"
    ))
});

/// What a text could be stating.
#[derive(PartialEq, Eq, Hash)]
enum Fact {
    Cents(u64),
    /// Day and month, the smaller first, since countries order them differently.
    Date(u64, u64),
}

/// Fills in each turn's `ungrounded`. Until a session has some evidence, its tools may just not be logged.
pub fn mark_ungrounded(session: &mut [Turn]) {
    let (mut known, mut read) = (HashSet::new(), 0);
    let Some(first) = session.iter().position(|turn| !turn.evidence.is_empty()) else {
        return;
    };
    for n in first..session.len() {
        let Answer::Delivered(answer) = &session[n].answer else {
            continue;
        };
        let mut ungrounded = Vec::new();
        for claim in CLAIM.captures_iter(answer) {
            for turn in &session[read..=n] {
                for text in turn
                    .evidence
                    .iter()
                    .map(|evidence| &evidence.text)
                    .chain([&turn.user])
                {
                    known.extend(amounts(text, true).chain(dates(text)));
                }
            }
            read = n + 1;
            let readings: Vec<_> = if claim.get(1).is_some() {
                amounts(&claim[0], false).collect()
            } else {
                dates(&claim[0]).collect()
            };
            let is_known = readings.is_empty() || readings.iter().any(|fact| known.contains(fact));
            if !is_known
                && ungrounded.len() < MOST_LISTED
                && !ungrounded.iter().any(|listed| *listed == claim[0])
            {
                ungrounded.push(claim[0].to_owned());
            }
        }
        session[n].ungrounded = ungrounded;
    }
}

/// Each number, with the point or the comma as its decimal mark. A source may also count in cents, or list numbers.
fn amounts(text: &str, is_source: bool) -> impl Iterator<Item = Fact> {
    NUMBERS
        .find_iter(text)
        .map(|found| found.as_str())
        .flat_map(move |number| {
            let grouped = |mark| {
                number.split(mark).skip(1).all(|group: &str| {
                    group
                        .split(['.', ','])
                        .next()
                        .is_some_and(|digits| digits.len() == 3)
                })
            };
            let mut readings = Vec::from_iter(grouped(',').then(|| number.replace(',', "")));
            readings.extend(grouped('.').then(|| number.replace('.', "").replace(',', ".")));
            if is_source {
                readings.extend(
                    number
                        .split(',')
                        .map(str::to_owned)
                        .chain([format!("{number}e-2")]),
                );
            }
            readings.into_iter().filter_map(|text| {
                Some(Fact::Cents(
                    (text.parse::<f64>().ok()? * 100.0).round() as u64
                ))
            })
        })
}

fn dates(text: &str) -> impl Iterator<Item = Fact> {
    let number = |part: &str| {
        let is_named = |names: &&str| {
            names
                .split('|')
                .any(|name| part.to_ascii_lowercase().starts_with(name))
        };
        part.parse()
            .ok()
            .or_else(|| Some(MONTHS.iter().position(is_named)? as u64 + 1))
    };
    let date = move |found: regex::Captures| {
        let mut parts = found
            .iter()
            .skip(1)
            .flatten()
            .filter_map(|part| number(part.as_str()));
        let (a, b) = (parts.next()?, parts.next()?);
        ((1..=12).contains(&a.min(b)) && a.max(b) <= 31).then(|| Fact::Date(a.min(b), a.max(b)))
    };
    DAY_AND_MONTH.captures_iter(text).filter_map(date)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::turn::tests::turn;
    use crate::turn::{Evidence, EvidenceKind};

    fn ungrounded(result: Option<&str>, answer: &str) -> Vec<String> {
        let mut session = [turn("paguei 33,00", "É R$ 7,77."), turn("e?", answer)];
        session[0].evidence.extend(result.map(|text| Evidence {
            kind: EvidenceKind::ToolResult,
            name: "t".into(),
            text: text.into(),
        }));
        mark_ungrounded(&mut session);
        session[1].ungrounded.clone()
    }

    #[test]
    fn a_value_is_grounded_however_it_is_spelled() {
        for (result, answer) in [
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
            assert_eq!(ungrounded(Some(result), answer), [""; 0], "{answer}");
        }
    }

    #[test]
    fn a_value_from_nowhere_is_listed_once() {
        let answer = "São R$ 214,50 em 25/09. Sim, R$ 214,50, R$ 1.545,00 e R$ 7,77.";
        assert_eq!(
            ungrounded(Some(r#"{"total":154.5,"due":"15/09"}"#), answer),
            ["R$ 214,50", "25/09", "R$ 1.545,00", "R$ 7,77"]
        );
        assert_eq!(ungrounded(None, answer), [""; 0]);
    }
}
