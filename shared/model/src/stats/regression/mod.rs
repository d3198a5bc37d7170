//! Whether a metric is worse than on recent nights, by more than chance explains.
//!
//! One test is applied to several series and several spans of nights:
//!
//! - to tonight, which finds a sudden drop;
//! - to the last few nights together, which finds a slide or a small lasting drop;
//! - to each intent alone, which finds the collapse of one that is too small to move the mean.
//!
//! The test compares the span with a baseline of the good nights before it. `baseline` chooses
//! those nights, `level` says what they lead one to expect of a night's mix of intents, `deviation`
//! allows for sampling, and `daily` for the way in which ordinary days differ. A Bonferroni
//! correction shares the significance level among all the tests of a night.

mod baseline;
mod blame;
pub(super) mod daily;
pub(super) mod deviation;
mod level;
mod series;

use serde::Serialize;

use self::baseline::Baseline;
use self::daily::ChangeNoise;
use self::deviation::Deviation;
use self::series::{Night, Series};
use super::{Estimate, rounded};
use crate::judging::Metric;

/// The fewest earlier nights that a comparison needs. Fewer show too little of how days differ.
pub const MIN_NIGHTS: usize = 3;
/// The most nights in a baseline. Two weeks have each day twice, and soon follow an improvement.
pub const MAX_NIGHTS: usize = 14;
/// A night with fewer sessions says too little to take part.
pub const MIN_SESSIONS: u64 = 5;
/// Fewer bad sessions of an intent than this could all be one customer's.
const MIN_INTENT_SESSIONS: u64 = 3;

/// The test of tonight's mean.
pub(super) const SUDDEN_DROP: Alarm = Alarm {
    spans: &[1],
    significance_level: 0.002,
    min_change: 0.03,
};
/// The tests of the last few nights. A span need not match a fault's age to find it.
const LASTING_DROP: Alarm = Alarm {
    spans: &[2, 4, 7, 14],
    significance_level: 0.002,
    min_change: 0.03,
};
/// The tests of one intent. The longer span finds one that has only a session or two a night.
const INTENT_DROP: Alarm = Alarm {
    spans: &[1, 3],
    significance_level: 0.005,
    min_change: 0.1,
};

/// A family of tests, and when they raise an alarm.
#[derive(Clone, Copy)]
pub(super) struct Alarm {
    /// The numbers of nights, ending with tonight, that are tested together.
    spans: &'static [usize],
    /// The chance of a false alarm on a steady night, over all the spans.
    pub significance_level: f64,
    /// A smaller change is not worth anyone's time, however certain it is.
    pub min_change: f64,
}

impl Alarm {
    /// Returns the alarm for one of `tests` metrics or intents, by the Bonferroni correction.
    pub fn shared_among(self, tests: usize) -> Self {
        Self {
            significance_level: self.significance_level / tests.max(1) as f64,
            ..self
        }
    }
}

/// One metric's figures on one night.
#[derive(Clone, Debug)]
pub struct MetricNight<'a> {
    /// Whether the day is a Saturday or a Sunday.
    pub is_weekend: bool,
    /// The number of the day's sessions, sampled or not.
    pub volume: u64,
    /// Whether the metric was reported as a regression that night.
    pub has_regressed: bool,
    /// The estimate for the whole run.
    pub overall: Estimate,
    /// The estimate for each intent, and under `None` for the turns that have no intent.
    pub intents: Vec<(Option<&'a str>, Estimate)>,
}

crate::spelled_enum! {
    /// Why a metric could not be tested.
    pub enum Untested {
        /// Too few earlier nights can be compared with this one.
        TooLittleHistory = "too_little_history",
        /// Too few of this night's sessions have a score.
        TooFewSessions = "too_few_sessions",
    }
}

/// What the tests say of one metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    /// The mean that the baseline leads one to expect of tonight.
    pub usual: f64,
    /// The regression, if there is one.
    pub regression: Option<Regression>,
    /// The intents that stand out in that regression, the largest share first.
    pub causes: Vec<Cause>,
}

/// A mean that is significantly worse than on earlier nights.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Regression {
    /// Tonight's mean.
    pub mean: f64,
    /// The mean that the earlier nights lead one to expect of tonight.
    pub usual: f64,
    /// The mean minus the usual one, averaged over the span.
    pub change: f64,
    /// The size that a change had to exceed to count.
    pub threshold: f64,
    /// The number of earlier nights that were compared.
    pub nights: usize,
    /// The number of nights, ending with tonight, that were tested together.
    pub span: usize,
    /// The intent that these figures are about, if the run as a whole has not regressed.
    pub intent: Option<String>,
}

/// An intent that stands out in a regression.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    /// The intent's name.
    pub intent: String,
    /// Its mean over the regression's span.
    pub mean: f64,
    /// Its mean over the earlier nights, or `None` if the intent is new.
    pub usual: Option<f64>,
    /// Its share of the change, from 0 to 1.
    pub share: f64,
}

/// Tests one metric for a regression.
///
/// `earlier` is oldest first. `metrics` is the number of metrics that are tested tonight.
pub fn assess(
    metric: &Metric,
    tonight: &MetricNight,
    earlier: &[MetricNight],
    metrics: usize,
) -> Result<Assessment, Untested> {
    if tonight.overall.sessions < MIN_SESSIONS {
        return Err(Untested::TooFewSessions);
    }
    let series = Series::new(metric, tonight, earlier);
    let latest = Comparison::new(&series, 1).ok_or(Untested::TooLittleHistory)?;

    let overall_drop = [SUDDEN_DROP, LASTING_DROP]
        .into_iter()
        .find_map(|alarm| find_drop(&series, alarm.shared_among(metrics), MIN_SESSIONS));
    if let Some(drop) = overall_drop {
        return Ok(Assessment {
            usual: drop.comparison.usual(metric),
            regression: Some(drop.to_regression(metric)),
            causes: blame::standing_out(metric, &drop.comparison),
        });
    }

    let drops = find_intent_drops(&series, &latest, INTENT_DROP.shared_among(metrics));
    let causes = blame::of_intent_drops(metric, &latest, &drops);
    Ok(Assessment {
        usual: latest.usual(metric),
        regression: causes
            .first()
            .and_then(|cause| intent_regression(metric, cause, &drops)),
        causes,
    })
}

/// Returns the regression of one intent, with its means as the run's figures by intent have them.
fn intent_regression(metric: &Metric, cause: &Cause, drops: &[IntentDrop]) -> Option<Regression> {
    let found = drops.iter().find(|found| found.intent == cause.intent)?;
    Some(Regression {
        mean: cause.mean,
        usual: cause.usual?,
        intent: Some(cause.intent.clone()),
        ..found.drop.to_regression(metric)
    })
}

/// The last few nights of a series, set against the baseline before them.
struct Comparison<'a> {
    baseline: Baseline<'a>,
    /// The nights of the span, ending with tonight.
    nights: Vec<Night<'a>>,
    tonight: Deviation,
    /// The deviation of all those nights together.
    span: Deviation,
}

impl<'a> Comparison<'a> {
    /// Returns `None` if the nights before the span cannot be its baseline.
    fn new(series: &Series<'a>, span: usize) -> Option<Self> {
        let (before, nights) = series.split(span)?;
        let baseline = Baseline::new(before)?;
        // Without like days, an ordinary weekend in a longer span would pass for a lasting drop.
        if span > 1 && !nights.iter().all(|night| baseline.has_like_day(night)) {
            return None;
        }
        Some(Self {
            tonight: baseline.deviation(nights.last()?),
            span: baseline.span_deviation(nights),
            nights: nights.to_vec(),
            baseline,
        })
    }

    fn usual(&self, metric: &Metric) -> f64 {
        on_own_scale(metric, self.tonight.expected.mean)
    }

    /// Returns whether tonight is nearer to the span's bad level than to the usual one. Otherwise
    /// the fault is over, however bad the span's other nights were.
    fn lasts_until_tonight(&self) -> bool {
        let regressed = self.nights.iter().filter(|night| night.has_regressed);
        let regressed: Vec<_> = regressed
            .map(|night| self.baseline.deviation(night))
            .collect();
        let mut shortfall = self.span.shortfall();
        if !regressed.is_empty() {
            shortfall = shortfall.max(Deviation::pooled(&regressed).shortfall());
        }
        self.tonight.shortfall() >= shortfall / 2.0
    }
}

/// A comparison that raised an alarm.
struct SignificantDrop<'a> {
    comparison: Comparison<'a>,
    threshold: f64,
}

impl SignificantDrop<'_> {
    fn to_regression(&self, metric: &Metric) -> Regression {
        let Comparison { tonight, span, .. } = &self.comparison;
        let change = metric.goodness(span.observed.mean) - metric.goodness(span.expected.mean);
        Regression {
            mean: on_own_scale(metric, tonight.observed.mean),
            usual: self.comparison.usual(metric),
            change: rounded(change),
            threshold: rounded(self.threshold),
            nights: self.comparison.baseline.nights(),
            span: self.comparison.nights.len(),
            intent: None,
        }
    }
}

/// Returns the shortest of the alarm's spans that is significantly worse than its baseline.
fn find_drop<'a>(
    series: &Series<'a>,
    alarm: Alarm,
    min_sessions: u64,
) -> Option<SignificantDrop<'a>> {
    let of_one_span = alarm.shared_among(alarm.spans.len());
    alarm.spans.iter().find_map(|span| {
        let comparison = Comparison::new(series, *span)?;
        test(comparison, of_one_span, min_sessions)
    })
}

fn test(comparison: Comparison, alarm: Alarm, min_sessions: u64) -> Option<SignificantDrop> {
    let Comparison {
        baseline,
        nights,
        tonight,
        span,
    } = &comparison;
    let sessions: u64 = nights.iter().map(|night| night.sessions).sum();
    let allowance = baseline.allowance_for_unseen_mix(nights.last()?);
    let shortfall = span.shortfall() - allowance;
    let is_large = shortfall.min(tonight.shortfall()) > alarm.min_change;
    if sessions < min_sessions || !is_large || !comparison.lasts_until_tonight() {
        return None;
    }
    let noise = ChangeNoise {
        std_error: span.std_error(),
        daily: baseline.daily_variation(),
        daily_factor: baseline.daily_factor(nights),
    };
    if noise.p_value(shortfall) > alarm.significance_level {
        return None;
    }
    let threshold = noise
        .critical_change(alarm.significance_level)
        .max(alarm.min_change);
    Some(SignificantDrop {
        comparison,
        threshold: threshold + allowance,
    })
}

/// An intent that is significantly worse than it was.
struct IntentDrop<'a> {
    intent: &'a str,
    drop: SignificantDrop<'a>,
}

/// Tests each of tonight's intents that has a usual level.
fn find_intent_drops<'a>(
    series: &Series<'a>,
    latest: &Comparison<'a>,
    alarm: Alarm,
) -> Vec<IntentDrop<'a>> {
    let mut intents = blame::intent_deviations(latest);
    intents.retain(|of_intent| of_intent.name.is_some() && !of_intent.is_new);
    let alarm = alarm.shared_among(intents.len());
    // Most nights end here, which saves building a series for every intent.
    intents.retain(|of_intent| of_intent.deviation.shortfall() > alarm.min_change);

    let mut drops = Vec::new();
    for intent in intents.iter().filter_map(|of_intent| of_intent.name) {
        if let Some(drop) = find_drop(&series.of_intent(intent), alarm, MIN_INTENT_SESSIONS) {
            drops.push(IntentDrop { intent, drop });
        }
    }
    drops
}

/// Converts a mean back from the scale on which 1 is best, for a result.
fn on_own_scale(metric: &Metric, goodness: f64) -> f64 {
    rounded(metric.goodness(goodness.clamp(0.0, 1.0)))
}
