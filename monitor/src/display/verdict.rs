//! A verdict on a turn or a session, as a row of coloured scores and the judge's reasons.

use af_ledger::StoredResult;
use af_model::conversation::NoAnswer;
use af_model::judging::{Metric, Scale};

use super::badge::{Badge, Tone};
use super::format;

/// On a scale where 1 is best, a score from here up is green. The colours only guide the eye, and
/// nothing is decided by them.
const MIN_GOOD_SCORE: f64 = 0.7;
/// A score from here up is amber, which puts the middle of the scale in amber. A lower one is red.
const MIN_FAIR_SCORE: f64 = 0.45;

/// A verdict's scores, or the reason why it has none.
pub struct ShownVerdict {
    /// The scores, in the order of their metrics.
    pub scores: Vec<ShownScore>,
    /// Why there are no scores, if there are none.
    pub why_no_scores: Option<String>,
    /// What the judge did not see, with a sentence for each gap.
    pub gaps: Vec<String>,
    /// The judge's sentence on what went wrong, if it gave one.
    pub diagnosis: Option<String>,
    /// The judge's reasons. This is empty if it gave none, or if they have been purged.
    pub rationale: String,
}

/// The score that a verdict gives for one metric.
pub struct ShownScore {
    /// The metric's name for people.
    pub title: String,
    /// The score, coloured by how good it is.
    pub badge: Badge,
}

impl ShownVerdict {
    /// Describes a result of a run that has these `metrics`.
    pub fn new(result: &StoredResult, metrics: &[Metric]) -> Self {
        let mut scores = Vec::new();
        for metric in metrics {
            if let Some(score) = result.scores.get(&metric.name) {
                scores.push(ShownScore::new(metric, *score));
            }
        }
        Self {
            scores,
            why_no_scores: unscored_reason(result).map(|reason| format!("Unscored: {reason}")),
            gaps: gaps(result),
            diagnosis: result.diagnosis.sentence.clone(),
            rationale: result.rationale.clone().unwrap_or_default(),
        }
    }

    /// Describes a turn that the judge is not asked about.
    pub fn skipped(reason: NoAnswer) -> Self {
        Self::absent(&format!("Skipped: {}", format::words(reason.as_str())))
    }

    /// Describes a turn or a session that has no result, for this reason.
    pub fn absent(reason: &str) -> Self {
        Self {
            scores: Vec::new(),
            why_no_scores: Some(reason.to_owned()),
            gaps: Vec::new(),
            diagnosis: None,
            rationale: String::new(),
        }
    }
}

impl ShownScore {
    fn new(metric: &Metric, score: f64) -> Self {
        let tone = match metric.goodness(score) {
            MIN_GOOD_SCORE.. => Tone::Good,
            MIN_FAIR_SCORE.. => Tone::Fair,
            _ => Tone::Bad,
        };
        let text = match metric.scale {
            Scale::Score => format::score(score),
            Scale::Flag if score > 0.5 => "yes".to_owned(),
            Scale::Flag => "no".to_owned(),
        };
        Self {
            title: metric.title().to_owned(),
            badge: Badge { tone, text },
        }
    }
}

fn unscored_reason(result: &StoredResult) -> Option<String> {
    if !result.scores.is_empty() {
        return None;
    }
    match result.unscored_reason {
        Some(reason) => Some(format::words(reason.as_str())),
        // The Python evaluator records no reason.
        None => Some("no score".to_owned()),
    }
}

fn gaps(result: &StoredResult) -> Vec<String> {
    let mut gaps = Vec::new();
    if result.cut_chars > 0 {
        let cut = format::counted(result.cut_chars, "character");
        gaps.push(format!("Cut to fit: the judge was not shown {cut}."));
    }
    if result.is_blind {
        gaps.push("Judged blind: something that the agent knew was not recorded.".to_owned());
    }
    gaps
}
