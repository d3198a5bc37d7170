//! Reads a reply that scores several turns and their session.

use serde_json::Value;

use super::objects::{self, Fields};
use super::quotes::QuoteDetector;
use super::scores::{read_verdict, values_named};
use super::{MAX_REPLY_BYTES, without_reasoning};
use crate::judging::template::{TURN_NUMBER_KEY, TURNS_KEY};
use crate::judging::{Category, Metric, PromptTemplate, Verdict};

/// Returns the verdicts of turns 1 to `count`, followed by the session's.
///
/// A verdict that cannot be trusted is `None`. So is every turn's, unless the reply numbers exactly
/// those turns, because otherwise any entry could be meant for a neighbouring turn.
pub fn read_together(
    reply: &str,
    template: &PromptTemplate,
    count: usize,
    conversation: &str,
) -> Vec<Option<Verdict>> {
    let quotes = QuoteDetector::new(conversation);
    let Some(fields) = only_object_with(TURNS_KEY, reply, &quotes) else {
        return vec![None; count + 1];
    };
    let mut verdicts = match turn_verdicts(&fields, template, count, &quotes) {
        Some(verdicts) => verdicts,
        None => vec![None; count],
    };
    verdicts.push(own_verdict(
        &fields,
        &template.session_metrics,
        &template.session_categories,
        &quotes,
    ));
    verdicts
}

/// Returns the judge's own object that has `key`, unless the reply has none or several.
pub(super) fn only_object_with(key: &str, reply: &str, quotes: &QuoteDetector) -> Option<Fields> {
    if reply.len() > MAX_REPLY_BYTES {
        return None;
    }
    let reply = without_reasoning(reply);
    let candidates = objects::find(reply)
        .into_iter()
        .filter(|object| only_value(&object.fields, key).is_some())
        .filter(|object| !quotes.is_quoted(&reply[object.span.clone()]));
    Some(exactly_one(candidates)?.fields)
}

/// Returns the turns' verdicts in order, or `None` unless they are numbered 1 to `count`.
fn turn_verdicts(
    fields: &Fields,
    template: &PromptTemplate,
    count: usize,
    quotes: &QuoteDetector,
) -> Option<Vec<Option<Verdict>>> {
    let mut entries = Vec::new();
    for entry in only_value(fields, TURNS_KEY)?.as_array()? {
        entries.push(TurnEntry::read(entry, template, quotes)?);
    }
    entries.sort_by_key(|entry| entry.number);
    let numbers = entries.iter().map(|entry| entry.number);
    if !numbers.eq(1..=count as u64) {
        return None;
    }
    Some(entries.into_iter().map(|entry| entry.verdict).collect())
}

/// One entry in a reply's list of turns.
struct TurnEntry {
    number: u64,
    verdict: Option<Verdict>,
}

impl TurnEntry {
    /// Reads an entry, or returns `None` if it does not say which turn it is about.
    fn read(entry: &Value, template: &PromptTemplate, quotes: &QuoteDetector) -> Option<Self> {
        let fields = Fields::from(entry.as_object()?.clone());
        let number = match only_value(&fields, TURN_NUMBER_KEY)? {
            Value::String(text) => text.trim().parse().ok()?,
            other => other.as_u64()?,
        };
        let verdict = if quotes.is_quoted(&entry.to_string()) {
            None
        } else {
            own_verdict(
                &fields,
                &template.turn_metrics,
                &template.turn_categories,
                quotes,
            )
        };
        Some(Self { number, verdict })
    }
}

/// Reads a verdict, or returns `None` if it is invalid or may have come from the conversation.
fn own_verdict(
    fields: &Fields,
    metrics: &[Metric],
    categories: &[Category],
    quotes: &QuoteDetector,
) -> Option<Verdict> {
    match read_verdict(fields, metrics, categories) {
        Ok(verdict) if !quotes.may_be_dictated(&verdict) => Some(verdict),
        _ => None,
    }
}

/// Returns a field's value, or `None` if the field is missing or is given twice.
pub(super) fn only_value<'a>(fields: &'a Fields, name: &str) -> Option<&'a Value> {
    exactly_one(values_named(fields, name))
}

fn exactly_one<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    match items.next() {
        Some(_) => None,
        None => Some(first),
    }
}
