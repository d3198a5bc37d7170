//! The metrics that the judge scores. Code finds a metric by its name, never by its position.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::conversation::Level;

/// The name of the metric for the overall quality of an answer.
pub const JUDGE_SCORE: &str = "judgeScore";
/// The name of the metric for how correct an answer is.
pub const ACCURACY: &str = "accuracyScore";
/// The name of the metric for how much of an answer is invented. The file spells it so.
pub const HALLUCINATION: &str = "alucinationScore";
/// The name of the metric for how satisfied the customer seems.
pub const SATISFACTION: &str = "inferredCsiScore";
/// The name of the metric for whether the customer's request was resolved.
pub const RESOLUTION: &str = "resolution";
/// The name of the metric for whether the agent kept to the point.
pub const PRECISION: &str = "conversationPrecision";
/// The name of the metric for the share of turns that the agent answered.
pub const ANSWER_RATE: &str = "answerRate";

/// The definition of the answer rate. Code counts it, and the judge is not asked.
pub static ANSWER_RATE_METRIC: Metric = built_in(ANSWER_RATE, Level::Turn, Scale::Flag, false);

/// The metrics that the judge scores in every run, in the order in which they are asked for and shown.
pub static BUILT_IN_METRICS: [Metric; 6] = [
    built_in(JUDGE_SCORE, Level::Turn, Scale::Score, false),
    built_in(ACCURACY, Level::Turn, Scale::Score, false),
    built_in(HALLUCINATION, Level::Turn, Scale::Score, true),
    built_in(SATISFACTION, Level::Session, Scale::Score, false),
    built_in(RESOLUTION, Level::Session, Scale::Flag, false),
    built_in(PRECISION, Level::Session, Scale::Flag, false),
];

/// A metric's name. The built-in ones need no allocation, which matters over a million verdicts.
pub type MetricName = Cow<'static, str>;

/// A score for each of some metrics.
pub type Scores = BTreeMap<MetricName, f64>;

crate::spelled_enum! {
    /// The values that a metric can take.
    pub enum Scale {
        /// Any number from 0 to 1.
        Score = "score",
        /// Either 0 or 1.
        Flag = "flag",
    }
}

impl Scale {
    /// Returns whether `value` is on the scale.
    pub fn holds(self, value: f64) -> bool {
        match self {
            Self::Score => (0.0..=1.0).contains(&value),
            Self::Flag => value == 0.0 || value == 1.0,
        }
    }
}

/// The definition of a metric, built in or a team's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Metric {
    /// Its key in the judge's reply, in JSON and in the ledger.
    pub name: MetricName,
    /// Whether it scores turns or sessions.
    pub level: Level,
    /// The values that it can take.
    pub scale: Scale,
    /// Whether 1 is the worst score rather than the best.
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

impl Metric {
    /// Returns the built-in metric with this name, if there is one.
    pub fn built_in(name: &str) -> Option<&'static Self> {
        BUILT_IN_METRICS.iter().find(|metric| metric.name == name)
    }

    /// Iterates over the built-in metrics of one level.
    pub fn built_in_at(level: Level) -> impl Iterator<Item = &'static Self> {
        BUILT_IN_METRICS
            .iter()
            .filter(move |metric| metric.level == level)
    }

    /// Returns the metric's name for people. A team's own metric goes by its key.
    pub fn title(&self) -> &str {
        Self::title_of(&self.name)
    }

    /// Returns the [title](Metric::title) of the metric that has this key.
    pub fn title_of(name: &str) -> &str {
        match name {
            JUDGE_SCORE => "Quality",
            ACCURACY => "Accuracy",
            HALLUCINATION => "Hallucination",
            SATISFACTION => "Satisfaction",
            RESOLUTION => "Resolved",
            PRECISION => "Precision",
            ANSWER_RATE => "Answer rate",
            own => own,
        }
    }

    /// Converts a score to a scale on which 1 is always best.
    pub fn goodness(&self, score: f64) -> f64 {
        if self.higher_is_worse {
            1.0 - score
        } else {
            score
        }
    }
}
