//! What came of asking the judge about a turn or a session.

use super::{BUILT_IN_METRICS, Diagnosis, Scores, Usage};
use crate::conversation::DimensionValues;

crate::spelled_enum! {
    /// How a session is divided into calls to the judge.
    #[derive(Default)]
    pub enum JudgeMode {
        /// There is a call for each turn, and one for the session.
        #[default]
        Turn = "turn",
        /// One call scores a session and all its turns.
        Session = "session",
    }
}

/// The judge's scores for a turn or a session, with its reasons.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// A score for each metric of the level.
    pub scores: Scores,
    /// The judge's reasons, in its own words. It can be empty.
    pub rationale: String,
    /// What the judge says went wrong, if anything did.
    pub diagnosis: Diagnosis,
    /// The value that it chose for each of the team's categories.
    pub categories: DimensionValues,
}

impl Verdict {
    /// Returns the mean of the built-in scores, each converted so that 1 is best. Results are
    /// ranked by it.
    pub fn goodness(&self) -> f64 {
        let scores: Vec<_> = BUILT_IN_METRICS
            .iter()
            .filter_map(|metric| Some(metric.goodness(*self.scores.get(&metric.name)?)))
            .collect();
        scores.iter().sum::<f64>() / scores.len().max(1) as f64
    }
}

crate::spelled_enum! {
    /// Why the judge gave no usable verdict.
    pub enum Unscored {
        /// The reply held no verdict that can be trusted.
        BadReply = "bad_reply",
        /// The reply reached the token limit.
        Truncated = "reply_truncated",
        /// The prompt was too long for the model, even after it was cut.
        TooLong = "context_overflow",
        /// The provider's content filter refused the prompt or the reply.
        Filtered = "content_filtered",
        /// This call kept failing while others succeeded.
        CallFailed = "call_failed",
    }
}

/// A verdict, or the reason why there is none.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The judge gave a verdict.
    Scored(Verdict),
    /// The judge gave none. The item stays out of every mean.
    Unscored {
        /// The kind of failure.
        reason: Unscored,
        /// What exactly went wrong, for people.
        detail: String,
    },
}

impl Outcome {
    /// Returns the verdict, if there is one.
    pub fn verdict(&self) -> Option<&Verdict> {
        match self {
            Self::Scored(verdict) => Some(verdict),
            Self::Unscored { .. } => None,
        }
    }

    /// Describes why there is no verdict, or returns `None` if there is one.
    pub fn problem(&self) -> Option<String> {
        match self {
            Self::Scored(_) => None,
            Self::Unscored { reason, detail } => Some(format!("{reason}: {detail}")),
        }
    }
}

/// An outcome, with what it took to get it.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    /// The verdict, or the reason why there is none.
    pub outcome: Outcome,
    /// The calls and tokens that were used, retries included.
    pub usage: Usage,
    /// The number of characters of the conversation that the judge did not see.
    pub cut_chars: usize,
    /// [`JudgeMode::Session`] if the judge saw later turns too, and scored them in the same call.
    pub mode: JudgeMode,
    /// The model that answered, if the provider's reply named it. Behind an alias or a gateway, it
    /// is not the one that was asked for.
    pub reply_model: Option<String>,
}

impl Judgement {
    /// Makes a judgement of a whole conversation that used nothing.
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            usage: Usage::default(),
            cut_chars: 0,
            mode: JudgeMode::Turn,
            reply_model: None,
        }
    }
}
