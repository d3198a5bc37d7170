//! Whether tonight's mean is worse than on recent nights, by more than chance explains, and which
//! intents account for that.
//!
//! The test is a one-sided t-test under a random-effects model. A night's mean varies both because
//! it comes from a sample and because ordinary days differ. The degrees of freedom are from the
//! Welch-Satterthwaite equation, and a Bonferroni correction shares the significance level among
//! the metrics.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Estimate, mean, rounded, t_critical_value};

/// The fewest earlier nights that a comparison needs. Fewer show too little of how days differ.
pub const MIN_NIGHTS: usize = 3;
/// A night with fewer sessions has too rough a standard error to take part.
const MIN_SESSIONS: u64 = 5;
/// The chance of a false alarm on a steady night, over all its metrics, is one in 200.
const SIGNIFICANCE_LEVEL: f64 = 0.005;
/// A smaller change is not worth anyone's time, however certain it is.
const MIN_CHANGE: f64 = 0.03;
/// Ordinary days differ by at least this standard deviation, whatever a short history shows.
const MIN_DAILY_STD_DEV: f64 = 0.01;
/// This avoids dividing by zero when no night shows any variance.
const SATTERTHWAITE_EPSILON: f64 = 1e-30;
/// Intents are named until they explain this share, which is most of the change.
const ENOUGH_EXPLAINED: f64 = 0.6;
/// More intents than this do not fit a finding's title.
const MAX_CAUSES: usize = 3;

/// A metric's mean that is significantly worse than on earlier nights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Regression {
    /// Tonight's mean.
    pub mean: f64,
    /// The mean of the earlier nights' means.
    pub usual: f64,
    /// Tonight's mean minus the usual one.
    pub change: f64,
    /// The size that a change had to exceed to count.
    pub threshold: f64,
    /// The number of earlier nights that were compared.
    pub nights: usize,
}

/// Tests one metric for a regression. It returns `None` if there is none, or too little data.
///
/// `metrics` is the number of metrics that are tested tonight, for the Bonferroni correction.
pub fn find(
    tonight: &Estimate,
    earlier: &[Estimate],
    higher_is_worse: bool,
    metrics: usize,
) -> Option<Regression> {
    if tonight.sessions < MIN_SESSIONS {
        return None;
    }
    let baseline = Baseline::new(earlier)?;
    let significance_level = SIGNIFICANCE_LEVEL / metrics as f64;
    let critical_change = baseline.critical_change(tonight, significance_level);
    let threshold = critical_change.max(MIN_CHANGE);
    let change = tonight.mean - baseline.mean;
    let worsening = if higher_is_worse { change } else { -change };
    if worsening > threshold {
        Some(Regression {
            mean: tonight.mean,
            usual: rounded(baseline.mean),
            change: rounded(change),
            threshold: rounded(threshold),
            nights: baseline.nights,
        })
    } else {
        None
    }
}

/// What the earlier nights say about a metric's usual level and its noise.
struct Baseline {
    nights: usize,
    /// The mean of the nights' means.
    mean: f64,
    /// The variance that sampling gives to a usual night's mean.
    sampling_variance: f64,
    /// The sampling variance that a night of one session would have.
    variance_per_session: f64,
    /// The variance between ordinary days, beyond what sampling explains.
    daily_variance: f64,
}

impl Baseline {
    /// Sums up the nights that have enough sessions, or returns `None` if too few have.
    fn new(earlier: &[Estimate]) -> Option<Self> {
        let nights: Vec<_> = earlier
            .iter()
            .filter(|night| night.sessions >= MIN_SESSIONS)
            .collect();
        if nights.len() < MIN_NIGHTS {
            return None;
        }
        let usual = mean(nights.iter().map(|night| night.mean));
        let sampling_variance = mean(nights.iter().map(|night| night.std_error.powi(2)));
        let per_session = nights
            .iter()
            .map(|night| night.std_error.powi(2) * night.sessions as f64);
        let squared_deviations = nights.iter().map(|night| (night.mean - usual).powi(2));
        let observed_variance = squared_deviations.sum::<f64>() / (nights.len() as f64 - 1.0);
        // This is the method-of-moments estimate: what was observed, minus what sampling explains.
        let daily_variance = observed_variance - sampling_variance;
        Some(Self {
            nights: nights.len(),
            mean: usual,
            sampling_variance,
            variance_per_session: mean(per_session),
            daily_variance: daily_variance.max(MIN_DAILY_STD_DEV.powi(2)),
        })
    }

    /// Returns the worsening that a steady night exceeds with probability `significance_level`.
    fn critical_change(&self, tonight: &Estimate, significance_level: f64) -> f64 {
        let nights = self.nights as f64;
        let sessions = tonight.sessions as f64;
        // A night whose few scores happen to agree is no surer than a usual night of its size.
        let usual_for_its_size = self.variance_per_session / sessions;
        let tonight_variance = tonight.std_error.powi(2).max(usual_for_its_size);
        let baseline_variance = (self.sampling_variance + self.daily_variance) / nights;
        let change_variance = tonight_variance + self.daily_variance + baseline_variance;

        // The Welch-Satterthwaite equation weighs the two uncertain parts of that variance. The
        // minimum daily variance is assumed rather than measured, so only the excess is uncertain.
        let excess_daily_variance = self.daily_variance - MIN_DAILY_STD_DEV.powi(2);
        let measured_variance = excess_daily_variance * (1.0 + 1.0 / nights);
        let divisor = tonight_variance.powi(2) / (sessions - 1.0)
            + measured_variance.powi(2) / (nights - 1.0)
            + SATTERTHWAITE_EPSILON;
        let degrees_of_freedom = change_variance.powi(2) / divisor;

        t_critical_value(significance_level, degrees_of_freedom) * change_variance.sqrt()
    }
}

/// An intent that explains part of a regression.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    /// The intent's name.
    pub intent: String,
    /// Its mean tonight.
    pub mean: f64,
    /// Its mean over the earlier nights, or `None` if the intent is new.
    pub usual: Option<f64>,
    /// Its share of the change, through its own scores or through becoming more common.
    pub share: f64,
}

/// Returns the few intents that explain most of a regression, the largest share first.
///
/// Both lists pair an intent with its estimate, and `earlier` has an intent once for each night.
/// An intent's contribution is how far its scores move the overall mean from the usual one. Its
/// share is the change in that contribution, divided by the whole change.
pub fn causes(
    regression: &Regression,
    tonight: &[(&str, Estimate)],
    earlier: &[(&str, Estimate)],
) -> Vec<Cause> {
    let earlier_by_intent = pool_by_intent(earlier);
    let scores_tonight = count_scores(tonight);
    let scores_earlier = count_scores(earlier);
    let usual = regression.usual;

    let mut causes = Vec::new();
    for (intent, estimate) in tonight {
        let pooled = earlier_by_intent.get(intent);
        let contribution_earlier = match pooled {
            Some(pooled) => (pooled.sum - pooled.count * usual) / scores_earlier,
            None => 0.0,
        };
        let contribution_tonight = estimate.n as f64 * (estimate.mean - usual) / scores_tonight;
        let share = rounded((contribution_tonight - contribution_earlier) / regression.change);
        if share > 0.0 {
            causes.push(Cause {
                intent: intent.to_string(),
                mean: estimate.mean,
                usual: pooled.map(|pooled| rounded(pooled.sum / pooled.count)),
                share,
            });
        }
    }
    main_causes(causes)
}

/// An intent's scores over several nights.
#[derive(Default)]
struct PooledScores {
    sum: f64,
    count: f64,
}

fn pool_by_intent<'a>(estimates: &[(&'a str, Estimate)]) -> BTreeMap<&'a str, PooledScores> {
    let mut by_intent = BTreeMap::<&str, PooledScores>::new();
    for (intent, estimate) in estimates {
        let pooled = by_intent.entry(intent).or_default();
        pooled.sum += estimate.mean * estimate.n as f64;
        pooled.count += estimate.n as f64;
    }
    by_intent
}

fn count_scores(estimates: &[(&str, Estimate)]) -> f64 {
    estimates
        .iter()
        .map(|(_, estimate)| estimate.n as f64)
        .sum()
}

/// Keeps the largest causes, until they explain enough of the change.
fn main_causes(mut causes: Vec<Cause>) -> Vec<Cause> {
    causes.sort_by(|a, b| b.share.total_cmp(&a.share));
    let mut main = Vec::new();
    let mut explained = 0.0;
    for cause in causes.into_iter().take(MAX_CAUSES) {
        explained += cause.share;
        let explained_without_it = explained - cause.share;
        if explained_without_it < ENOUGH_EXPLAINED {
            main.push(cause);
        } else {
            break;
        }
    }
    main
}

#[cfg(test)]
mod tests;
