//! What the judge is asked for, and what became of asking.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::question::Mode;
use crate::spend::Usage;

pub const JUDGE_SCORE: &str = "judgeScore";
pub const ACCURACY: &str = "accuracyScore";
pub const HALLUCINATION: &str = "alucinationScore";
pub const SATISFACTION: &str = "inferredCsiScore";
pub const RESOLUTION: &str = "resolution";
pub const PRECISION: &str = "conversationPrecision";

crate::spelled_enum! {
    pub enum Scale {
        /// Any number from 0 to 1.
        Score = "score",
        /// 0 or 1.
        Flag = "flag",
    }
}

impl Scale {
    pub fn holds(self, value: f64) -> bool {
        if self == Self::Flag {
            value == 0.0 || value == 1.0
        } else {
            (0.0..=1.0).contains(&value)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metric {
    pub name: Cow<'static, str>,
    pub level: Level,
    pub scale: Scale,
    pub higher_is_worse: bool,
}

const fn built_in(name: &'static str, level: Level, scale: Scale, higher_is_worse: bool) -> Metric {
    Metric {
        name: Cow::Borrowed(name),
        level,
        scale,
        higher_is_worse,
    }
}

/// The turn's metrics, then the session's: the order of the ledger's columns and of the file's.
pub static METRICS: [Metric; 6] = [
    built_in(JUDGE_SCORE, Level::Turn, Scale::Score, false),
    built_in(ACCURACY, Level::Turn, Scale::Score, false),
    built_in(HALLUCINATION, Level::Turn, Scale::Score, true),
    built_in(SATISFACTION, Level::Session, Scale::Score, false),
    built_in(RESOLUTION, Level::Session, Scale::Flag, false),
    built_in(PRECISION, Level::Session, Scale::Flag, false),
];

impl Metric {
    /// The score on a scale where 1 is always best.
    pub fn goodness(&self, score: f64) -> f64 {
        if self.higher_is_worse {
            1.0 - score
        } else {
            score
        }
    }
}

crate::spelled_enum! {
    /// What a verdict is about.
    pub enum Level {
        Turn = "TRACE",
        Session = "SESSION",
    }
}

impl Level {
    /// The built-in ones.
    pub fn metrics(self) -> &'static [Metric] {
        match self {
            Self::Turn => &METRICS[..3],
            Self::Session => &METRICS[3..],
        }
    }

    /// The key of its rubric in a prompt file, and its name in the ledger.
    pub fn judge_name(self) -> &'static str {
        match self {
            Self::Turn => "trace_metrics",
            Self::Session => "session_metrics",
        }
    }

    /// Its name for people.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Turn => "turn",
            Self::Session => "session",
        }
    }

    pub fn from_noun(text: &str) -> Result<Self, String> {
        let named = [Self::Turn, Self::Session]
            .into_iter()
            .find(|level| level.noun().eq_ignore_ascii_case(text));
        named.ok_or_else(|| "use turn or session".to_owned())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    #[serde(flatten)]
    pub scores: BTreeMap<String, f64>,
    pub rationale: String,
}

impl Verdict {
    /// The mean of its built-in scores, each turned so that 1 is best. Results are ranked by it.
    pub fn goodness(&self) -> f64 {
        let scores: Vec<_> = METRICS
            .iter()
            .filter_map(|metric| Some(metric.goodness(*self.scores.get(&*metric.name)?)))
            .collect();
        scores.iter().sum::<f64>() / scores.len().max(1) as f64
    }
}

crate::spelled_enum! {
    /// Why the judge gave no usable verdict.
    pub enum Unscored {
        BadReply = "bad_reply",
        Truncated = "reply_truncated",
        TooLong = "context_overflow",
        Filtered = "content_filtered",
        CallFailed = "call_failed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Outcome {
    Scored(Verdict),
    Unscored {
        #[serde(rename = "unscored")]
        reason: Unscored,
        detail: String,
    },
}

/// An outcome, with what it took to get it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub usage: Usage,
    /// Characters of the conversation that the judge did not see.
    pub cut_chars: usize,
    /// `session` if the judge saw later turns too, and scored them in the same call.
    pub mode: Mode,
}

impl Judgement {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            usage: Usage::default(),
            cut_chars: 0,
            mode: Mode::Turn,
        }
    }

    pub fn verdict(self) -> Option<Verdict> {
        if let Outcome::Scored(verdict) = self.outcome {
            Some(verdict)
        } else {
            None
        }
    }
}
