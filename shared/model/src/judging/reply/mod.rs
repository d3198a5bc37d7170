//! Reads a verdict out of what a model wrote.
//!
//! Harmless wrapping, such as prose or a code block, is taken off. Anything that could make a wrong
//! number is refused: a score is never clamped, rescaled or filled in.
//!
//! `reasoning` takes off the model's thinking, `objects` finds the JSON objects in the rest, and
//! `scores` reads a verdict from each. `quotes` recognises an object that the judge only copied
//! from the conversation.

mod diagnosis;
mod free_form;
mod objects;
mod quotes;
mod reasoning;
mod scores;
mod together;

use std::borrow::Cow;

pub use self::free_form::read_fields;
pub use self::objects::is_single_object;
use self::quotes::QuoteDetector;
use self::reasoning::without_reasoning;
use self::scores::{read_verdict, scores_in_text};
pub use self::together::read_together;
use super::{Category, Metric, Verdict};

/// This is far above any verdict with its reasoning, and it bounds the time that reading takes.
const MAX_REPLY_BYTES: usize = 256 * 1024;

/// What is wrong with a reply. The message is also sent to the judge, as the hint for a second try.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadReply {
    /// The reply has no JSON object, or only broken ones.
    #[error("it holds no complete JSON object")]
    NoObject,
    /// The reply is past the size limit.
    #[error("it is too long")]
    TooLong,
    /// The reply has no score for the metric with this name.
    #[error("`{0}` is missing")]
    Missing(Cow<'static, str>),
    /// The metric with this name takes a number from 0 to 1, and got something else.
    #[error("`{0}` is not a number from 0 to 1")]
    NotAScore(Cow<'static, str>),
    /// The metric with this name takes 0 or 1, and got something else.
    #[error("`{0}` is not 0 or 1")]
    NotAFlag(Cow<'static, str>),
    /// The reply gives two different scores for one metric.
    #[error("it holds more than one verdict")]
    Conflict,
    /// The reply's verdict may have been copied from the conversation.
    #[error("it only quotes the conversation, with no rationale of its own")]
    Quoted,
}

/// Returns the verdict in `reply`, which has a score for each of `metrics`.
///
/// `conversation` is the transcript that the judge was shown. An object that is also in there is
/// not the judge's own, and is never taken as the verdict.
pub fn read(
    reply: &str,
    metrics: &[Metric],
    categories: &[Category],
    conversation: &str,
) -> Result<Verdict, BadReply> {
    if reply.len() > MAX_REPLY_BYTES {
        return Err(BadReply::TooLong);
    }
    let quotes = QuoteDetector::new(conversation);
    ReplyParts::split(without_reasoning(reply), metrics, categories, &quotes)?.into_verdict(metrics)
}

/// A reply, divided into its verdicts and the loose text around them. Loose text is prose, and
/// objects that are broken or incomplete. Quotations are in neither.
struct ReplyParts {
    verdicts: Vec<Verdict>,
    /// The loose text before the first verdict.
    text_before: String,
    /// The rest of the loose text.
    text_after: String,
    /// What to report if there turns out to be no verdict.
    last_problem: BadReply,
}

impl ReplyParts {
    /// Divides a reply. It fails if one of the judge's own objects has every metric and an invalid
    /// score.
    fn split(
        reply: &str,
        metrics: &[Metric],
        categories: &[Category],
        quotes: &QuoteDetector,
    ) -> Result<Self, BadReply> {
        let mut parts = Self {
            verdicts: Vec::new(),
            text_before: String::new(),
            text_after: String::new(),
            last_problem: BadReply::NoObject,
        };
        let mut loose_text_start = 0;
        for object in objects::find(reply) {
            let reading = if quotes.is_quoted(&reply[object.span.clone()]) {
                Err(BadReply::Quoted)
            } else {
                read_verdict(&object.fields, metrics, categories)
            };
            // An incomplete object stays part of the loose text.
            if !matches!(reading, Err(BadReply::Missing(_))) {
                parts.add_loose_text(&reply[loose_text_start..object.span.start]);
                loose_text_start = object.span.end;
            }
            match reading {
                Ok(verdict) if quotes.may_be_dictated(&verdict) => {
                    parts.last_problem = BadReply::Quoted;
                }
                Ok(verdict) => parts.verdicts.push(verdict),
                Err(problem @ (BadReply::Quoted | BadReply::Missing(_))) => {
                    parts.last_problem = problem;
                }
                Err(invalid) => return Err(invalid),
            }
        }
        parts.add_loose_text(&reply[loose_text_start..]);
        Ok(parts)
    }

    fn add_loose_text(&mut self, text: &str) {
        if self.verdicts.is_empty() {
            self.text_before.push_str(text);
        } else {
            self.text_after.push_str(text);
        }
    }

    /// Returns the last verdict, unless the rest of the reply disagrees with it.
    fn into_verdict(mut self, metrics: &[Metric]) -> Result<Verdict, BadReply> {
        let Some(verdict) = self.verdicts.pop() else {
            return Err(self.last_problem);
        };
        let another_differs = self
            .verdicts
            .iter()
            .any(|other| other.scores != verdict.scores);
        // Before the verdict, a stray score may be a draft, so only a full set counts against it.
        let text_before_differs = scores_every_metric(&self.text_before, metrics)
            && contradicts(&self.text_before, &verdict);
        // After the verdict, even one different score means that the judge changed its mind.
        let text_after_differs = contradicts(&self.text_after, &verdict);
        if another_differs || text_before_differs || text_after_differs {
            return Err(BadReply::Conflict);
        }
        Ok(verdict)
    }
}

fn scores_every_metric(text: &str, metrics: &[Metric]) -> bool {
    metrics
        .iter()
        .all(|metric| scores_in_text(text, &metric.name).next().is_some())
}

/// Returns whether loose text gives any metric another score than the verdict does.
fn contradicts(text: &str, verdict: &Verdict) -> bool {
    verdict
        .scores
        .iter()
        .any(|(name, score)| scores_in_text(text, name).any(|stated| stated != *score))
}

#[cfg(test)]
mod tests;
