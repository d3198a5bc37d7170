//! Compares a night with the agent's recent ones, and raises the alarms.

mod changes;
mod regressions;
mod volume;

use chrono::{Datelike, NaiveDate, Weekday};

pub use self::changes::{DimensionChange, ValueChange};
pub use self::volume::{Volume, VolumeChange};
use super::{DimensionMetric, Finding, Summary};

/// The number of days that a night looks back. A lasting fault is reported for as long as enough
/// good nights are left in them, which is a full month.
pub const DAYS: u64 = 35;

/// The figures of one night that comparisons use.
#[derive(Clone, Debug, Default)]
pub struct NightFigures {
    /// The day that was judged.
    pub day: NaiveDate,
    /// The totals and the overall metrics.
    pub summary: Summary,
    /// The metrics by dimension.
    pub dimension_metrics: Vec<DimensionMetric>,
    /// The number of the day's sessions, sampled or not.
    pub volume: u64,
}

impl NightFigures {
    fn is_weekend(&self) -> bool {
        matches!(self.day.weekday(), Weekday::Sat | Weekday::Sun)
    }
}

/// Compares tonight with the `earlier` nights, which are oldest first. It records the outcome in
/// tonight's summary, and returns a finding for each alarm.
pub fn raise_alarms(tonight: &mut NightFigures, earlier: &[NightFigures]) -> Vec<Finding> {
    let regressions = regressions::test_metrics(tonight, earlier);
    let volume = volume::compare(tonight, earlier);
    let judge_model_change = changes::of_judge_model(tonight, earlier);

    let summary = &mut tonight.summary;
    summary.usual = regressions.usual;
    summary.regressed = regressions.regressed;
    summary.alarms_off = regressions.untested;
    summary.volume = volume;
    summary.judge_model_change = judge_model_change;

    let mut findings = regressions.findings;
    for finding in day_findings(summary) {
        summary.flagged.insert(finding.category, 1);
        findings.push(finding);
    }
    findings
}

/// Returns the findings about the day's volume and the judge's model that a summary records.
pub fn day_findings(summary: &Summary) -> Vec<Finding> {
    let mut findings = Vec::new();
    findings.extend(summary.volume.as_ref().and_then(Volume::finding));
    findings.extend(
        summary
            .judge_model_change
            .as_ref()
            .map(changes::judge_model_finding),
    );
    findings
}

#[cfg(test)]
mod tests;
