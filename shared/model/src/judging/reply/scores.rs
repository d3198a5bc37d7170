//! Reads scores, from a JSON object or from loose text, however a model spells them.

use serde_json::Value;

use super::BadReply;
use super::diagnosis::read_diagnosis;
use super::objects::Fields;
use crate::conversation::DimensionValues;
use crate::judging::metric::HALLUCINATION;
use crate::judging::template::RATIONALE_KEY;
use crate::judging::{Category, Metric, Scale, Scores, Verdict};

/// Models often correct the spelling of `alucinationScore` to this.
const HALLUCINATION_IN_ENGLISH: &str = "hallucinationScore";

/// Reads an object as a verdict that has a score for each of `metrics`.
pub fn read_verdict(
    fields: &Fields,
    metrics: &[Metric],
    categories: &[Category],
) -> Result<Verdict, BadReply> {
    // An object that lacks a metric is no verdict at all, so its other values do not matter.
    for metric in metrics {
        if values_named(fields, &metric.name).next().is_none() {
            return Err(BadReply::Missing(metric.name.clone()));
        }
    }
    let mut scores = Scores::new();
    for metric in metrics {
        for value in values_named(fields, &metric.name) {
            let score = read_score(value, metric)?;
            let earlier = scores.insert(metric.name.clone(), score);
            if earlier.is_some_and(|earlier| earlier != score) {
                return Err(BadReply::Conflict);
            }
        }
    }
    let rationale = match values_named(fields, RATIONALE_KEY).next() {
        Some(Value::String(text)) => text.trim().to_owned(),
        None | Some(Value::Null) => String::new(),
        Some(other) => other.to_string(),
    };
    Ok(Verdict {
        scores,
        rationale,
        categories: read_categories(fields, categories),
        diagnosis: read_diagnosis(fields, metrics),
    })
}

/// A value that is missing or is not on the list is left out, and does not cost the scores.
fn read_categories(fields: &Fields, categories: &[Category]) -> DimensionValues {
    let mut values = DimensionValues::default();
    for category in categories {
        let chosen = match values_named(fields, category.dimension.name()).next() {
            Some(Value::String(text)) => category.value_spelled(text),
            Some(other) => category.value_spelled(&other.to_string()),
            None => None,
        };
        values.set(category.dimension.clone(), chosen.cloned());
    }
    values
}

/// Iterates over the values of the fields whose key is a spelling of `name`.
pub fn values_named<'a>(fields: &'a Fields, name: &str) -> impl Iterator<Item = &'a Value> {
    fields
        .iter()
        .filter(move |field| is_spelling_of(&field.key, name))
        .map(|field| &field.value)
}

fn read_score(value: &Value, metric: &Metric) -> Result<f64, BadReply> {
    if let Some(number) = read_number(value, metric.scale)
        && metric.scale.holds(number)
    {
        // Adding zero turns -0 into 0, which would otherwise print with its sign.
        return Ok(number + 0.0);
    }
    match metric.scale {
        Scale::Score => Err(BadReply::NotAScore(metric.name.clone())),
        Scale::Flag => Err(BadReply::NotAFlag(metric.name.clone())),
    }
}

/// Reads a number, which may be in quotes. A flag may also be a word for yes or no.
fn read_number(value: &Value, scale: Scale) -> Option<f64> {
    let is_flag = scale == Scale::Flag;
    match value {
        Value::Number(number) => number.as_f64(),
        Value::Bool(flag) if is_flag => Some(f64::from(*flag)),
        Value::String(text) => match text.trim().to_lowercase().as_str() {
            "yes" | "true" | "sim" if is_flag => Some(1.0),
            "no" | "false" | "não" | "nao" if is_flag => Some(0.0),
            other => parse_decimal(other),
        },
        _ => None,
    }
}

/// Parses a number that has a decimal point or a decimal comma.
fn parse_decimal(text: &str) -> Option<f64> {
    text.replace(',', ".").parse().ok()
}

/// Returns whether `key` spells `name`, ignoring case and punctuation such as underscores.
fn is_spelling_of(key: &str, name: &str) -> bool {
    has_same_letters(key, name)
        || (name == HALLUCINATION && has_same_letters(key, HALLUCINATION_IN_ENGLISH))
}

fn has_same_letters(text: &str, other: &str) -> bool {
    lowercase_letters(text).eq(lowercase_letters(other))
}

fn lowercase_letters(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
}

/// Iterates over the numbers that loose text gives for a metric, as in `**judgeScore** = 0.4`.
pub fn scores_in_text(text: &str, metric_name: &str) -> impl Iterator<Item = f64> {
    text.match_indices([':', '='])
        .filter(move |(offset, _)| is_spelling_of(last_word(&text[..*offset]), metric_name))
        .filter_map(|(offset, separator)| leading_number(&text[offset + separator.len()..]))
}

fn last_word(text: &str) -> &str {
    let text = text.trim_end_matches(is_decoration);
    let before_word = text.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
    &text[before_word.len()..]
}

fn leading_number(text: &str) -> Option<f64> {
    let text = text.trim_start_matches(is_decoration);
    let after_number = text.trim_start_matches(|c: char| matches!(c, '0'..='9' | '.' | ','));
    let number = &text[..text.len() - after_number.len()];
    // A final point or comma belongs to the sentence.
    parse_decimal(number.trim_end_matches(['.', ',']))
}

/// Returns whether JSON or Markdown can put `c` around a key or a value.
fn is_decoration(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '\'' | '*' | '`' | '\\')
}
