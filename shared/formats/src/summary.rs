//! A run's totals, in `RUN.SUMMARY_JSON`.

use std::collections::BTreeMap;

use af_model::analysis::{Category, Summary};
use af_model::conversation::Level;
use af_model::judging::Metric;
use af_model::stats::Estimate;
use serde::{Deserialize, Serialize};

use crate::plan::StoredMetric;
use crate::{FormatVersion, FromStored, ToStored};

#[derive(Serialize, Deserialize)]
pub struct StoredSummary {
    #[serde(default)]
    format_version: FormatVersion,
    turns: u64,
    scored_turns: u64,
    unscored_turns: u64,
    skipped_turns: u64,
    sessions: u64,
    scored_sessions: u64,
    unscored_sessions: u64,
    #[serde(default)]
    skipped_sessions: u64,
    #[serde(default)]
    blind_verdicts: u64,
    #[serde(default)]
    cut_verdicts: u64,
    #[serde(default)]
    reused_verdicts: u64,
    zero_filled_rows: u64,
    reasons: BTreeMap<String, u64>,
    metrics: BTreeMap<String, StoredEstimate>,
    own_metrics: Vec<StoredMetric>,
    judge: String,
    #[serde(default)]
    judges: BTreeMap<Level, String>,
    regressed: Vec<String>,
    flagged: BTreeMap<Category, u64>,
}

#[derive(Serialize, Deserialize)]
struct StoredEstimate {
    mean: f64,
    low: f64,
    high: f64,
    n: u64,
    sessions: u64,
    coverage: f64,
    std_error: f64,
}

impl ToStored for Summary {
    fn to_stored(&self) -> impl Serialize {
        let reasons = self.reasons.iter();
        let metrics = self.metrics.iter();
        StoredSummary {
            format_version: FormatVersion,
            turns: self.turns,
            scored_turns: self.scored_turns,
            unscored_turns: self.unscored_turns,
            skipped_turns: self.skipped_turns,
            sessions: self.sessions,
            scored_sessions: self.scored_sessions,
            unscored_sessions: self.unscored_sessions,
            skipped_sessions: self.skipped_sessions,
            blind_verdicts: self.blind_verdicts,
            cut_verdicts: self.cut_verdicts,
            reused_verdicts: self.reused_verdicts,
            zero_filled_rows: self.zero_filled_rows,
            reasons: reasons
                .map(|(reason, count)| (reason.to_string(), *count))
                .collect(),
            metrics: metrics
                .map(|(name, estimate)| (name.clone(), estimate.into()))
                .collect(),
            own_metrics: self.own_metrics.iter().map(StoredMetric::from).collect(),
            judge: self.judge.clone(),
            judges: self.judges.clone(),
            regressed: self.regressed.clone(),
            flagged: self.flagged.clone(),
        }
    }
}

impl FromStored for Summary {
    type Stored = StoredSummary;

    fn from_stored(stored: StoredSummary) -> Option<Self> {
        let mut reasons = BTreeMap::new();
        for (reason, count) in stored.reasons {
            reasons.insert(reason.parse().ok()?, count);
        }
        let metrics = stored.metrics.into_iter();
        Some(Self {
            turns: stored.turns,
            scored_turns: stored.scored_turns,
            unscored_turns: stored.unscored_turns,
            skipped_turns: stored.skipped_turns,
            sessions: stored.sessions,
            scored_sessions: stored.scored_sessions,
            unscored_sessions: stored.unscored_sessions,
            skipped_sessions: stored.skipped_sessions,
            blind_verdicts: stored.blind_verdicts,
            cut_verdicts: stored.cut_verdicts,
            reused_verdicts: stored.reused_verdicts,
            zero_filled_rows: stored.zero_filled_rows,
            reasons,
            metrics: metrics
                .map(|(name, estimate)| (name, estimate.into()))
                .collect(),
            own_metrics: stored.own_metrics.into_iter().map(Metric::from).collect(),
            judge: stored.judge,
            judges: stored.judges,
            regressed: stored.regressed,
            flagged: stored.flagged,
        })
    }
}

impl From<&Estimate> for StoredEstimate {
    fn from(estimate: &Estimate) -> Self {
        Self {
            mean: estimate.mean,
            low: estimate.low,
            high: estimate.high,
            n: estimate.n,
            sessions: estimate.sessions,
            coverage: estimate.coverage,
            std_error: estimate.std_error,
        }
    }
}

impl From<StoredEstimate> for Estimate {
    fn from(stored: StoredEstimate) -> Self {
        Self {
            mean: stored.mean,
            low: stored.low,
            high: stored.high,
            n: stored.n,
            sessions: stored.sessions,
            coverage: stored.coverage,
            std_error: stored.std_error,
        }
    }
}
