//! Reads a verdict out of what a model wrote. Harmless wrapping is taken off; anything that could
//! make a wrong number is refused, and never clamped, rescaled or completed.

mod objects;
mod together;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use self::objects::Object;
pub use self::together::read_together;
use crate::verdict::{HALLUCINATION, Metric, Scale, Verdict};

/// Far above any verdict, with its reasoning.
const LONGEST_REPLY: usize = 256 * 1024;

/// What is wrong with a reply, in words that also serve as the hint for a second try.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadReply {
    #[error("it holds no complete JSON object")]
    NoObject,
    #[error("it is too long")]
    TooLong,
    #[error("`{0}` is missing")]
    Missing(Cow<'static, str>),
    #[error("`{0}` is not a number from 0 to 1")]
    NotAScore(Cow<'static, str>),
    #[error("`{0}` is not 0 or 1")]
    NotAFlag(Cow<'static, str>),
    #[error("it holds more than one verdict")]
    Conflict,
    #[error("it only quotes the conversation, with no rationale of its own")]
    Quoted,
}

/// The verdict in `reply`. An object that stands in `conversation` is the customer's, not the judge's.
pub fn read(reply: &str, metrics: &[Metric], conversation: &str) -> Result<Verdict, BadReply> {
    if reply.len() > LONGEST_REPLY {
        return Err(BadReply::TooLong);
    }
    let reply = without_thinking(reply);
    let quotes = Quotes::new(conversation);

    let mut problem = BadReply::NoObject;
    let mut verdicts = Vec::new();
    // The text around the verdicts and quotations: prose, and objects that are broken or incomplete.
    let (mut before, mut after, mut done) = (String::new(), String::new(), 0);
    for object in objects::find(reply) {
        let quoted = quotes.holds(&reply[object.span.clone()]);
        let around = if verdicts.is_empty() {
            &mut before
        } else {
            &mut after
        };
        match verdict(&object, metrics) {
            _ if quoted => problem = BadReply::Quoted,
            Ok(verdict) if quotes.may_have_dictated(&verdict) => problem = BadReply::Quoted,
            Ok(verdict) => verdicts.push(verdict),
            Err(missing @ BadReply::Missing(_)) => {
                problem = missing;
                continue;
            }
            Err(invalid) => return Err(invalid),
        }
        around.push_str(&reply[done..object.span.start]);
        done = object.span.end;
    }
    after.push_str(&reply[done..]);

    let verdict = verdicts.pop().ok_or(problem)?;
    // A rival that did not parse still counts: a whole one before the verdict, or a second thought after it.
    let rival_before = metrics
        .iter()
        .all(|metric| stated(&before, metric).next().is_some());
    let differs = |text: &str| {
        metrics
            .iter()
            .any(|m| stated(text, m).any(|score| score != verdict.scores[&*m.name]))
    };
    if verdicts.iter().any(|other| other.scores != verdict.scores)
        || rival_before && differs(&before)
        || differs(&after)
    {
        return Err(BadReply::Conflict);
    }
    Ok(verdict)
}

/// A conversation, kept only if it could hold a verdict.
struct Quotes(Option<String>);

impl Quotes {
    fn new(conversation: &str) -> Self {
        Self(conversation.contains('{').then(|| skeleton(conversation)))
    }

    fn holds(&self, object: &str) -> bool {
        self.0
            .as_ref()
            .is_some_and(|conversation| conversation.contains(&skeleton(object)))
    }

    /// A quotation can respell its numbers. So where a conversation names all the scores, the judge must give a reason of its own.
    fn may_have_dictated(&self, verdict: &Verdict) -> bool {
        let is_borrowed = || match &*verdict.rationale {
            "" => true,
            rationale => !skeleton(rationale).is_empty() && self.holds(rationale),
        };
        verdict.scores.keys().all(|name| self.holds(name)) && is_borrowed()
    }
}

/// What follows a reasoning block. Some servers drop the opening tag; a block that never closes hides everything.
fn without_thinking(reply: &str) -> &str {
    let folded = reply.to_ascii_lowercase();
    let mut answer = 0..reply.len();
    // A reply that is one object has no block, even if its rationale quotes such a tag.
    if objects::is_one(reply) {
        return reply;
    }
    for tag in ["think", "thinking", "reasoning"] {
        let close = format!("</{tag}>");
        if let Some(at) = folded[answer.clone()].rfind(&close) {
            answer.start += at + close.len();
        }
        if let Some(at) = folded[answer.clone()].find(&format!("<{tag}>")) {
            answer.end = answer.start + at;
        }
    }
    &reply[answer]
}

fn verdict<'a>(object: &'a Object, metrics: &'a [Metric]) -> Result<Verdict, BadReply> {
    let values = |name: &'a str| {
        object
            .fields
            .iter()
            .filter(move |(key, _)| names(key, name))
            .map(|(_, value)| value)
    };
    if let Some(metric) = metrics
        .iter()
        .find(|metric| values(&metric.name).next().is_none())
    {
        return Err(BadReply::Missing(metric.name.clone()));
    }
    let mut scores = BTreeMap::new();
    for metric in metrics {
        for value in values(&metric.name) {
            let score = score(value, metric)?;
            if scores
                .insert(metric.name.to_string(), score)
                .is_some_and(|earlier| earlier != score)
            {
                return Err(BadReply::Conflict);
            }
        }
    }
    let rationale = match values("rationale").next() {
        Some(Value::String(text)) => text.trim().to_owned(),
        None | Some(Value::Null) => String::new(),
        Some(other) => other.to_string(),
    };
    Ok(Verdict { scores, rationale })
}

fn score(value: &Value, metric: &Metric) -> Result<f64, BadReply> {
    let is_flag = metric.scale == Scale::Flag;
    let number = match value {
        Value::Number(number) => number.as_f64(),
        Value::Bool(flag) if is_flag => Some(f64::from(u8::from(*flag))),
        Value::String(text) => match text.trim().to_lowercase().as_str() {
            "yes" | "true" | "sim" if is_flag => Some(1.0),
            "no" | "false" | "não" | "nao" if is_flag => Some(0.0),
            other => other.replace(',', ".").parse().ok(),
        },
        _ => None,
    };
    // Adding zero turns -0 into 0, which would otherwise print with its sign.
    match (number.map(|number| number + 0.0), metric.scale) {
        (Some(number), scale) if scale.holds(number) => Ok(number),
        (_, Scale::Score) => Err(BadReply::NotAScore(metric.name.clone())),
        (_, Scale::Flag) => Err(BadReply::NotAFlag(metric.name.clone())),
    }
}

/// Whether `key` spells `name`, in any case, with or without underscores. Models also mend "alucination".
fn names(key: &str, name: &str) -> bool {
    let same = |name: &str| letters(key).eq(letters(name));
    same(name) || name == HALLUCINATION && same("hallucinationScore")
}

fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
}

/// Plain letters and digits alone, in lower case: what stays the same when a model quotes loosely, or undoes the fence's `&lt;`.
fn skeleton(text: &str) -> String {
    let plain = text
        .split("&lt;")
        .flat_map(str::bytes)
        .filter(u8::is_ascii_alphanumeric);
    plain
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect()
}

/// The numbers that loose text gives for `metric`, as in `"judgeScore": 0.4`.
fn stated<'a>(text: &'a str, metric: &'a Metric) -> impl Iterator<Item = f64> + 'a {
    let is_wrapping = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '*' | '`' | '\\');
    text.match_indices([':', '=']).filter_map(move |(at, _)| {
        let key = text[..at]
            .trim_end_matches(is_wrapping)
            .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
            .next()?;
        let value = text[at + 1..].trim_start_matches(is_wrapping);
        let value = value
            .split(|c: char| !c.is_ascii_digit() && c != '.' && c != ',')
            .next()?;
        names(key, &metric.name).then(|| {
            value
                .trim_end_matches(['.', ','])
                .replace(',', ".")
                .parse()
                .ok()
        })?
    })
}

#[cfg(test)]
mod tests;
