//! How well a judge agrees with labels, and a run's mean corrected by them.

mod bootstrap;
mod measures;

use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use self::bootstrap::cluster_bootstrap;
use self::measures::{cohens_kappa, pearson_correlation, roc_auc};
use super::{Clusters, Estimate, INTERVAL_TAIL, mean, rounded, t_critical_value};
use crate::conversation::Turn;

/// A score or a label counts as a yes from the middle of the scale up.
const YES_THRESHOLD: f64 = 0.5;

/// One turn or session, as the judge scored it and as it is labelled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    /// A number that is the same for all the pairs of one session.
    pub session: u64,
    /// The judge's score.
    pub judge: f64,
    /// The label, which is taken to be the right score.
    pub label: f64,
}

impl Pair {
    fn judge_says_yes(&self) -> bool {
        self.judge >= YES_THRESHOLD
    }

    fn label_says_yes(&self) -> bool {
        self.label >= YES_THRESHOLD
    }

    fn agrees(&self) -> bool {
        self.judge_says_yes() == self.label_says_yes()
    }

    fn error(&self) -> f64 {
        self.judge - self.label
    }
}

/// A figure with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Ranged {
    /// The figure itself.
    pub value: f64,
    /// The lower bound of the interval.
    pub low: f64,
    /// The upper bound of the interval.
    pub high: f64,
}

impl Ranged {
    /// Makes a symmetric interval, and cuts it to the values that the figure can take.
    fn around(value: f64, half_width: f64, domain: Domain) -> Self {
        Self {
            value: rounded(domain.clamp(value)),
            low: rounded(domain.clamp(value - half_width)),
            high: rounded(domain.clamp(value + half_width)),
        }
    }

    fn from_estimate(estimate: Estimate) -> Self {
        Self {
            value: estimate.mean,
            low: estimate.low,
            high: estimate.high,
        }
    }
}

impl fmt::Display for Ranged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} ({:.2} to {:.2})", self.value, self.low, self.high)
    }
}

/// The values that a figure can take.
#[derive(Clone, Copy)]
struct Domain {
    min: f64,
    max: f64,
}

impl Domain {
    const ZERO_TO_ONE: Self = Self { min: 0.0, max: 1.0 };
    const MINUS_ONE_TO_ONE: Self = Self {
        min: -1.0,
        max: 1.0,
    };

    fn clamp(self, value: f64) -> f64 {
        value.clamp(self.min, self.max)
    }

    fn width(self) -> f64 {
        self.max - self.min
    }
}

/// How well a judge's scores for one metric agree with labels.
///
/// A figure is `None` where the pairs cannot give it, as with labels that are all alike.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Agreement {
    /// The number of pairs.
    pub n: usize,
    /// The number of sessions that the pairs come from.
    pub sessions: u64,
    /// The mean of the judge's score minus the label.
    pub bias: Ranged,
    /// The mean distance between the judge's score and the label.
    pub mean_absolute_error: Ranged,
    /// The share of pairs in which both say yes, or both say no. A yes is 0.5 or more.
    pub agreement: Ranged,
    /// Cohen's kappa, which is that share on a scale where 0 is chance and 1 is perfect.
    pub kappa: Option<Ranged>,
    /// Pearson's correlation between the scores and the labels.
    pub correlation: Option<Ranged>,
    /// The area under the ROC curve: how often the judge scores a labelled yes above a labelled no.
    pub auc: Option<Ranged>,
}

impl Agreement {
    /// Measures the agreement, or returns `None` if there are no pairs. A session's pairs must be
    /// next to each other.
    pub fn of(pairs: &[Pair]) -> Option<Self> {
        let bias = by_session(pairs, Pair::error).clustered_mean()?;
        let bias_half_width = t_half_width(bias.std_error, bias.degrees_of_freedom, bias.sessions);
        let absolute_error = by_session(pairs, |pair| pair.error().abs()).estimate(0)?;
        let agreement = by_session(pairs, |pair| f64::from(pair.agrees())).estimate(0)?;
        Some(Self {
            n: pairs.len(),
            sessions: bias.sessions,
            bias: Ranged::around(bias.mean, bias_half_width, Domain::MINUS_ONE_TO_ONE),
            mean_absolute_error: Ranged::from_estimate(absolute_error),
            agreement: Ranged::from_estimate(agreement),
            kappa: cluster_bootstrap(pairs, cohens_kappa, Domain::MINUS_ONE_TO_ONE),
            correlation: cluster_bootstrap(pairs, pearson_correlation, Domain::MINUS_ONE_TO_ONE),
            auc: cluster_bootstrap(pairs, roc_auc, Domain::ZERO_TO_ONE),
        })
    }
}

/// Returns a run's mean minus the judge's bias, or `None` if there are no pairs.
///
/// This is prediction-powered inference. The pairs must be a random sample of the run's sessions,
/// and the interval covers the uncertainty of both the mean and the bias.
pub fn corrected(run: &Estimate, pairs: &[Pair]) -> Option<Ranged> {
    let bias = by_session(pairs, Pair::error).clustered_mean()?;
    let std_error = bias.std_error.hypot(run.std_error);
    let half_width = t_half_width(std_error, bias.degrees_of_freedom, bias.sessions);
    let corrected_mean = run.mean - bias.mean;
    Some(Ranged::around(
        corrected_mean,
        half_width,
        Domain::ZERO_TO_ONE,
    ))
}

/// Returns a hallucination score that needs no model: the share of the answer's words that are in
/// none of the turn's evidence. It is `None` if there is no answer, or the answer has no words.
pub fn word_overlap_baseline(turn: &Turn) -> Option<f64> {
    let answer_words: Vec<_> = lowercase_words(turn.answer.text()?).collect();
    if answer_words.is_empty() {
        return None;
    }
    let evidence_words: HashSet<_> = turn
        .evidence
        .iter()
        .flat_map(|evidence| lowercase_words(&evidence.text))
        .collect();
    Some(share_of(&answer_words, |word| {
        !evidence_words.contains(word)
    }))
}

fn lowercase_words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

/// Returns the share of `items` that meet a condition.
fn share_of<T>(items: &[T], condition: impl Fn(&T) -> bool) -> f64 {
    mean(items.iter().map(|item| f64::from(condition(item))))
}

/// Gathers one value of each pair, session by session.
fn by_session(pairs: &[Pair], value: fn(&Pair) -> f64) -> Clusters {
    let mut clusters = Clusters::default();
    for pair in pairs {
        clusters.add(pair.session, value(pair));
    }
    clusters
}

/// Returns half the width of Student's t interval. It is at least one session's share of the mean,
/// because even errors that are all alike could differ in the next session.
fn t_half_width(std_error: f64, degrees_of_freedom: f64, sessions: u64) -> f64 {
    let half_width = t_critical_value(INTERVAL_TAIL, degrees_of_freedom) * std_error;
    half_width.max(1.0 / sessions as f64)
}

#[cfg(test)]
mod tests;
