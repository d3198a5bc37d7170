//! Lists the verdicts that are furthest from their labels.

use af_model::judging::{Metric, MetricName};
use af_model::text::{clip, one_line};
use serde::Serialize;

/// This many fit on a screen, and are enough to see what a rubric lacks.
const MAX_LISTED: usize = 10;
/// A smaller distance is a matter of degree, and says nothing about the rubric.
const MIN_DISTANCE: f64 = 0.25;
const MAX_RATIONALE_BYTES_SHOWN: usize = 300;

/// A score beside its label.
#[derive(Clone, Debug, Serialize)]
pub struct Disagreement {
    pub metric: MetricName,
    /// Where the turn or the session is, in words.
    pub place: String,
    /// The session in the ledger. A labelled file's conversations have none.
    pub session_id: Option<String>,
    /// The turn's trace. A session's verdict has none.
    pub trace_id: Option<String>,
    pub judge: f64,
    pub label: f64,
    /// The judge's reasons, unless they have been purged.
    pub rationale: Option<String>,
}

impl Disagreement {
    fn distance(&self) -> f64 {
        (self.judge - self.label).abs()
    }
}

/// Returns the largest disagreements, the largest first.
pub fn worst(mut all: Vec<Disagreement>) -> Vec<Disagreement> {
    all.retain(|one| one.distance() >= MIN_DISTANCE);
    all.sort_by(|a, b| b.distance().total_cmp(&a.distance()));
    all.truncate(MAX_LISTED);
    all
}

/// Returns a section for people, which is empty if there is nothing to list.
pub fn describe(worst: &[Disagreement]) -> String {
    if worst.is_empty() {
        return String::new();
    }
    let mut text = "\nThe worst disagreements\n".to_owned();
    for one in worst {
        let subject = one_line(&one.place);
        text += &format!(
            "  {} of {subject}: the judge gave {:.2}, and the label is {:.2}\n",
            Metric::title_of(&one.metric),
            one.judge,
            one.label
        );
        if let Some(rationale) = one.rationale.as_ref().filter(|text| !text.is_empty()) {
            text += &format!(
                "    {}\n",
                one_line(clip(rationale, MAX_RATIONALE_BYTES_SHOWN))
            );
        }
    }
    text
}
