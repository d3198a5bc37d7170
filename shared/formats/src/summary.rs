//! A run's totals, in `RUN.SUMMARY_JSON`.

use std::collections::BTreeMap;

use af_model::analysis::history::{ValueChange, Volume, VolumeChange};
use af_model::analysis::{Category, Summary};
use af_model::conversation::Level;
use af_model::judging::Metric;
use af_model::stats::regression::Untested;
use af_model::stats::{Estimate, SessionFigures};
use serde::{Deserialize, Serialize};

use crate::finding::StoredValueChange;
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
    outsized_sessions: u64,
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
    #[serde(default)]
    judge_models: BTreeMap<String, u64>,
    judge_model_change: Option<StoredValueChange>,
    #[serde(default)]
    usual: BTreeMap<String, f64>,
    regressed: Vec<String>,
    #[serde(default)]
    alarms_off: BTreeMap<String, Untested>,
    volume: Option<StoredVolume>,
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
    /// Version 1 has none.
    by_session: Option<StoredSessionFigures>,
}

#[derive(Serialize, Deserialize)]
struct StoredSessionFigures {
    effective_sessions: f64,
    weight: f64,
    mean: f64,
    variance: f64,
}

#[derive(Serialize, Deserialize)]
struct StoredVolume {
    sessions: u64,
    least: u64,
    most: u64,
    nights: usize,
    unusual: Option<VolumeChange>,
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
            outsized_sessions: self.outsized_sessions,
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
            judge_models: self.judge_models.clone(),
            judge_model_change: self.judge_model_change.clone().map(StoredValueChange::from),
            usual: self.usual.clone(),
            regressed: self.regressed.clone(),
            alarms_off: self.alarms_off.clone(),
            volume: self.volume.map(StoredVolume::from),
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
            outsized_sessions: stored.outsized_sessions,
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
            judge_models: stored.judge_models,
            judge_model_change: stored.judge_model_change.map(ValueChange::from),
            usual: stored.usual,
            regressed: stored.regressed,
            alarms_off: stored.alarms_off,
            volume: stored.volume.map(Volume::from),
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
            by_session: Some(StoredSessionFigures {
                effective_sessions: estimate.by_session.effective_sessions,
                weight: estimate.by_session.weight,
                mean: estimate.by_session.mean,
                variance: estimate.by_session.variance,
            }),
        }
    }
}

impl From<StoredEstimate> for Estimate {
    fn from(stored: StoredEstimate) -> Self {
        let mut estimate = Self {
            mean: stored.mean,
            low: stored.low,
            high: stored.high,
            n: stored.n,
            sessions: stored.sessions,
            coverage: stored.coverage,
            std_error: stored.std_error,
            by_session: SessionFigures::default(),
        };
        let Some(by_session) = stored.by_session else {
            return estimate.with_equal_sessions();
        };
        estimate.by_session = SessionFigures {
            effective_sessions: by_session.effective_sessions,
            weight: by_session.weight,
            mean: by_session.mean,
            variance: by_session.variance,
        };
        estimate
    }
}

impl From<Volume> for StoredVolume {
    fn from(volume: Volume) -> Self {
        Self {
            sessions: volume.sessions,
            least: volume.least,
            most: volume.most,
            nights: volume.nights,
            unusual: volume.unusual,
        }
    }
}

impl From<StoredVolume> for Volume {
    fn from(stored: StoredVolume) -> Self {
        Self {
            sessions: stored.sessions,
            least: stored.least,
            most: stored.most,
            nights: stored.nights,
            unusual: stored.unusual,
        }
    }
}
