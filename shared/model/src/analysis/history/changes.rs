//! Changes from one night to another in the judge's model, and in the agent's model and release.
//!
//! A night can have several values of each, during a rollout or behind a gateway. So a change is a
//! shift in their shares.

use std::collections::BTreeMap;

use serde::Serialize;

use super::NightFigures;
use crate::analysis::candidates::value_in_title;
use crate::analysis::{Category, Finding, Measure, NO_VALUE, Severity, Summary};
use crate::conversation::Dimension;

/// These dimensions say which version of the agent answered.
const AGENT_DIMENSIONS: [Dimension; 2] = [Dimension::AGENT_MODEL, Dimension::RELEASE];
/// A smaller shift of a share, such as a gateway's occasional fallback, hardly moves a mean.
const MIN_SHIFT: f64 = 0.1;
/// A shift must exceed that by this many standard errors, so that a steady mix is no change.
const MIN_SHIFT_Z_SCORE: f64 = 3.0;

/// The number of verdicts or sessions that have each value.
type Counts = BTreeMap<String, u64>;

/// A value that has given way to another, wholly or in part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ValueChange {
    /// The value whose share fell most.
    pub from: String,
    /// The value whose share rose most.
    pub to: String,
}

/// A change in the agent's model or release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DimensionChange {
    /// The dimension that changed.
    pub dimension: Dimension,
    /// Its old and new value.
    #[serde(flatten)]
    pub change: ValueChange,
}

impl DimensionChange {
    /// Returns what changed, as it is called after the words "the agent's".
    pub(super) fn subject(&self) -> &str {
        self.dimension.name().trim_start_matches("agent_")
    }
}

/// Returns whether the same models judged two nights. A night that recorded none matches any.
pub(super) fn have_same_judge_models(first: &Summary, second: &Summary) -> bool {
    shift(&first.judge_models, &second.judge_models).is_none()
}

/// Returns how the judge's model differs from last night's, if no setting of the judge does.
pub(super) fn of_judge_model(
    tonight: &NightFigures,
    earlier: &[NightFigures],
) -> Option<ValueChange> {
    let tonight = &tonight.summary;
    let mut summaries = earlier.iter().map(|night| &night.summary);
    let last = summaries.rfind(|summary| !summary.judge_models.is_empty())?;
    let mut metrics = tonight.judged_metrics();
    if metrics.all(|metric| last.judge_of(metric) != tonight.judge_of(metric)) {
        return None;
    }
    shift(&last.judge_models, &tonight.judge_models)
}

pub(super) fn judge_model_finding(change: &ValueChange) -> Finding {
    Finding {
        category: Category::JudgeModel,
        severity: Severity::High,
        title: format!(
            "The judge's model changed from {} to {}",
            value_in_title(&change.from),
            value_in_title(&change.to)
        ),
        description: "The provider's replies name another model, though the settings ask for the \
                      same one. Scores can step for that reason alone, so they are compared only \
                      with nights that this model judged. To prevent this, set a model's exact \
                      version in place of an alias."
            .to_owned(),
        item_id: None,
        evidence: Measure::JudgeModel(change.clone()).into(),
    }
}

/// Returns how the agent's model and release differ between two nights.
pub(super) fn of_agent(before: &NightFigures, after: &NightFigures) -> Vec<DimensionChange> {
    let mut changes = Vec::new();
    for dimension in AGENT_DIMENSIONS {
        let old = sessions_by_value(before, &dimension);
        let new = sessions_by_value(after, &dimension);
        if let Some(change) = shift(&old, &new) {
            changes.push(DimensionChange { dimension, change });
        }
    }
    changes
}

fn sessions_by_value(night: &NightFigures, dimension: &Dimension) -> Counts {
    let mut counts = Counts::new();
    for split in &night.dimension_metrics {
        if split.dimension == *dimension && split.value != NO_VALUE {
            let sessions = counts.entry(split.value.clone()).or_default();
            *sessions = split.estimate.sessions.max(*sessions);
        }
    }
    counts
}

/// Returns the main change from one night's values to another's, if it is large and not chance.
fn shift(before: &Counts, after: &Counts) -> Option<ValueChange> {
    let total_before = before.values().sum::<u64>() as f64;
    let total_after = after.values().sum::<u64>() as f64;
    if total_before == 0.0 || total_after == 0.0 {
        return None;
    }
    let count = |counts: &Counts, value: &String| counts.get(value).copied().unwrap_or(0) as f64;
    let share_before = |value| count(before, value) / total_before;
    let share_after = |value| count(after, value) / total_after;
    let gain = |value| share_after(value) - share_before(value);
    let has_shifted = |value| {
        let variance = variance_of_share(share_before(value), total_before)
            + variance_of_share(share_after(value), total_after);
        gain(value).abs() > MIN_SHIFT + MIN_SHIFT_Z_SCORE * variance.sqrt()
    };

    let from = before.keys().min_by(|a, b| gain(a).total_cmp(&gain(b)))?;
    let to = after.keys().max_by(|a, b| gain(a).total_cmp(&gain(b)))?;
    if !has_shifted(from) && !has_shifted(to) {
        return None;
    }
    Some(ValueChange {
        from: from.clone(),
        to: to.clone(),
    })
}

fn variance_of_share(share: f64, total: f64) -> f64 {
    share * (1.0 - share) / total
}
