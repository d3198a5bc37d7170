//! A score as the mean of what the model might have written, weighted by its tokens' probabilities.

use std::collections::BTreeMap;

use crate::verdict::{Metric, Scale, Verdict};

/// A token of a reply, and the likeliest ones for its place, each with its probability.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub text: String,
    pub candidates: Vec<(String, f64)>,
}

/// The verdict's scores, weighted. Flags stay as they are. `None` if a score is not among the tokens.
pub fn weighted(verdict: &Verdict, metrics: &[Metric], tokens: &[Token]) -> Option<BTreeMap<String, f64>> {
    let text: String = tokens.iter().map(|token| token.text.as_str()).collect();
    let one = |metric: &Metric| {
        let written = *verdict.scores.get(&*metric.name)?;
        if metric.scale == Scale::Flag {
            return Some((metric.name.to_string(), written));
        }
        let key = format!("\"{}\"", metric.name);
        let value = text[text.rfind(&key)? + key.len()..].trim_start().strip_prefix(':')?.trim_start();
        let start = text.len() - value.len();
        (number(value)?.0 == written).then(|| (metric.name.to_string(), mean(tokens, &text, start, written)))
    };
    metrics.iter().map(one).collect()
}

/// Follows the number that begins at `start` token by token. Each rival token takes its share of what probability is left.
fn mean(tokens: &[Token], text: &str, start: usize, written: f64) -> f64 {
    let end = start + number(&text[start..]).map_or(0, |(_, length)| length);
    let (mut at, mut left, mut sum) = (0, 1.0, 0.0);
    for token in tokens {
        let from = at;
        at += token.text.len();
        if at <= start || from > end {
            continue;
        }
        let value = |candidate: &String| {
            let spelled = format!("{}{candidate}", &text[start.min(from)..from]);
            let spelled = spelled.trim_start_matches(['"', ':', ' ']);
            // A rival `0` or `0.` would have gone on, to anything below 1.
            if matches!(spelled, "0" | "0.") { Some(0.5) } else { number(spelled).map(|(value, _)| value) }
        };
        let (own, rivals): (Vec<_>, Vec<_>) =
            token.candidates.iter().partition(|(text, _)| *text == token.text);
        let rivals: Vec<_> =
            rivals.iter().filter_map(|(text, chance)| Some((value(text)?, *chance))).collect();
        let own: f64 = own.iter().map(|(_, chance)| chance).sum();
        let total = own + rivals.iter().map(|(_, chance)| chance).sum::<f64>();
        if total > 0.0 {
            sum += left * rivals.iter().map(|(value, chance)| value * chance).sum::<f64>() / total;
            left *= own / total;
        }
    }
    ((sum + left * written) * 1e4).round() / 1e4
}

/// The score that `text` begins with, and its length.
fn number(text: &str) -> Option<(f64, usize)> {
    let digits = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    digits.parse().ok().filter(|value| (0.0..=1.0).contains(value)).map(|value| (value, digits.len()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::METRICS;

    #[test]
    fn each_rival_token_takes_its_share() {
        let token = |candidates: &[(&str, f64)]| Token {
            text: candidates[0].0.into(),
            candidates: candidates.iter().map(|(text, chance)| (text.to_string(), *chance)).collect(),
        };
        let tokens = [
            token(&[("{\"judgeScore\":", 1.0)]),
            token(&[(" 0", 0.6), (" 1", 0.2), (" 7", 0.1), (" null", 0.1)]),
            token(&[(".", 1.0)]),
            token(&[("5", 0.5), ("25", 0.5)]),
            token(&[("}", 1.0)]),
        ];
        let verdict =
            |score| Verdict { scores: [("judgeScore".to_owned(), score)].into(), rationale: String::new() };
        // A quarter is 1, and the rest is 0.5 and 0.25 evenly.
        assert_eq!(weighted(&verdict(0.5), &METRICS[..1], &tokens).unwrap()["judgeScore"], 0.5313);
        assert_eq!(weighted(&verdict(0.9), &METRICS[..1], &tokens), None);
        assert_eq!(weighted(&verdict(0.5), &METRICS[..1], &[]), None);
    }
}
