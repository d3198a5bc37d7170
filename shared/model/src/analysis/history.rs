//! Compares a night with the agent's recent ones.

use super::candidates::intent_in_title;
use super::{Category, DimensionMetric, Finding, Measure, NO_VALUE, Severity, Summary};
use crate::conversation::Dimension;
use crate::judging::Metric;
use crate::stats::Estimate;
use crate::stats::regression::{self, Cause, MIN_NIGHTS, Regression};

/// The number of days that a night looks back.
pub const DAYS: u64 = 14;
/// A day's volume is unusual at this many times that of the busiest recent day, or at that fraction
/// of the quietest.
const VOLUME_FACTOR: u64 = 2;
/// A difference of fewer sessions than this is never unusual.
const MIN_VOLUME_CHANGE: u64 = 20;
/// A regression's title names its intents if they explain at least this share of the change.
const MIN_SHARE_IN_TITLE: f64 = 0.5;

/// The figures of one night that comparisons use.
#[derive(Clone, Debug, Default)]
pub struct NightFigures {
    /// The totals and the overall metrics.
    pub summary: Summary,
    /// The metrics by dimension.
    pub dimension_metrics: Vec<DimensionMetric>,
    /// The number of the day's sessions, sampled or not.
    pub volume: u64,
}

impl NightFigures {
    fn by_intent(&self, metric: &str) -> impl Iterator<Item = (&str, Estimate)> {
        self.dimension_metrics
            .iter()
            .filter(move |split| split.dimension == Dimension::INTENT && split.metric == metric)
            .map(|split| (&*split.value, split.estimate))
    }
}

/// Returns a finding for each metric that is worse than on the `earlier` nights.
pub fn regressions(tonight: &NightFigures, earlier: &[NightFigures]) -> Vec<Finding> {
    tonight
        .summary
        .definitions()
        .filter_map(|metric| regression_of(metric, tonight, earlier))
        .collect()
}

fn regression_of(
    metric: &Metric,
    tonight: &NightFigures,
    earlier: &[NightFigures],
) -> Option<Finding> {
    let name = &*metric.name;
    let summary = &tonight.summary;
    // A night on which the metric had regressed already would make the bad level look usual.
    let baseline: Vec<_> = earlier
        .iter()
        .filter(|night| night.summary.judge_of(metric) == summary.judge_of(metric))
        .filter(|night| !night.summary.has_regressed(name))
        .collect();
    let usual_means: Vec<_> = baseline
        .iter()
        .filter_map(|night| night.summary.metrics.get(name).copied())
        .collect();
    let regression = regression::find(
        summary.metrics.get(name)?,
        &usual_means,
        metric.higher_is_worse,
        summary.metrics.len(),
    )?;

    let intents_tonight: Vec<_> = tonight.by_intent(name).collect();
    let intents_before: Vec<_> = baseline
        .iter()
        .flat_map(|night| night.by_intent(name))
        .collect();
    let mut causes = regression::causes(&regression, &intents_tonight, &intents_before);
    causes.retain(|cause| cause.intent != NO_VALUE);

    let title = regression_title(metric, &regression, &causes);
    let description = regression_description(&regression, &causes);
    let measure = Measure::Regression {
        regression,
        metric: name.to_owned(),
        intents: causes,
    };
    Some(Finding {
        category: Category::Regression,
        severity: Severity::High,
        title,
        description,
        item_id: None,
        evidence: measure.into(),
    })
}

fn regression_title(metric: &Metric, regression: &Regression, causes: &[Cause]) -> String {
    let direction = if metric.higher_is_worse {
        "rose"
    } else {
        "fell"
    };
    let mut title = format!(
        "{} {direction} to {:.2} from a usual {:.2}",
        metric.name, regression.mean, regression.usual
    );
    let explained: f64 = causes.iter().map(|cause| cause.share).sum();
    if explained >= MIN_SHARE_IN_TITLE {
        let intents: Vec<_> = causes
            .iter()
            .map(|cause| intent_in_title(&cause.intent))
            .collect();
        title += &format!(", mostly in {}", intents.join(", "));
    }
    title
}

fn regression_description(regression: &Regression, causes: &[Cause]) -> String {
    let mut description = format!(
        "Against {} recent nights with the same judge, chance and ordinary days explain a change \
         of up to {:.2}.",
        regression.nights, regression.threshold
    );
    for cause in causes {
        let before = match cause.usual {
            Some(usual) => format!("was {usual:.2}"),
            None => "is new".to_owned(),
        };
        description += &format!(
            " {} {before} and is now {:.2}: {:.0}% of the change.",
            intent_in_title(&cause.intent),
            cause.mean,
            cause.share * 100.0
        );
    }
    description
}

/// Returns a finding if the day has far more or far fewer sessions than the `earlier` ones.
///
/// The day is compared with their whole range, so a quiet weekend is usual from the second one on.
pub fn unusual_volume(tonight: &NightFigures, earlier: &[NightFigures]) -> Option<Finding> {
    if earlier.len() < MIN_NIGHTS {
        return None;
    }
    let sessions = tonight.volume;
    let least = earlier.iter().map(|night| night.volume).min()?;
    let most = earlier.iter().map(|night| night.volume).max()?;
    let direction = if is_far_below(sessions, least) {
        "fewer"
    } else if is_far_below(most, sessions) {
        "more"
    } else {
        return None;
    };
    let measure = Measure::Volume {
        sessions,
        least,
        most,
        nights: earlier.len(),
    };
    Some(Finding {
        category: Category::Volume,
        severity: Severity::High,
        title: format!(
            "Far {direction} sessions than usual: {sessions}, against {least} to {most}"
        ),
        description:
            "Either the traffic changed, or the traces did. Check the agent's aliases and \
                      its telemetry."
                .to_owned(),
        item_id: None,
        evidence: measure.into(),
    })
}

fn is_far_below(small: u64, large: u64) -> bool {
    small * VOLUME_FACTOR < large && large - small >= MIN_VOLUME_CHANGE
}
