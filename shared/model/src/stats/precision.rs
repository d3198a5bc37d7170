//! How many sessions a precision needs, and what a number of sessions gives.
//!
//! Both are forecasts from a metric's recent nights. They use the same interval and the same test
//! as a night does.

use super::interval::{ClusteredMean, interval};
use super::moments::Moments;
use super::regression::daily::{ChangeNoise, DailyVariation};
use super::regression::deviation::Deviation;
use super::regression::{MAX_NIGHTS, MIN_NIGHTS, MIN_SESSIONS, SUDDEN_DROP};
use super::{Estimate, least_sufficient, rounded};
use crate::judging::{Metric, Scale};

/// No day has this many sessions, so a precision that needs more asks for all of them.
pub(crate) const MAX_SESSIONS: f64 = 1e8;
/// Recent nights with fewer sessions than this in all say too little of a metric's spread.
const MIN_SESSIONS_SEEN: u64 = 30;
/// A normal variable stays below this z-score 9 times in 10, which is how often a detectable drop
/// is found.
const POWER_Z_SCORE: f64 = 1.2816;
/// With no history, a metric is taken to be the hardest to measure: yes or no, half of the time.
const WIDEST_SPREAD: Moments = Moments {
    size: 0.0,
    mean: 0.5,
    variance: 0.25,
};

/// How much a metric's scores vary, between sessions and between days.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    scale: Scale,
    pooled: Moments,
    /// The effective number of sessions for each one that is sampled.
    efficiency: f64,
    daily: DailyVariation,
    /// The number of nights that the alarm's baseline will have.
    baseline_nights: f64,
}

impl Spread {
    /// Measures a metric's spread from its estimates on recent nights that had the same judge and
    /// did not regress. With none, or with too few sessions, it assumes the widest spread.
    pub(crate) fn new(metric: &Metric, recent: &[Estimate]) -> Self {
        let sessions: u64 = recent.iter().map(|night| night.sessions).sum();
        let mut spread = Self {
            scale: metric.scale,
            pooled: WIDEST_SPREAD,
            efficiency: 1.0,
            daily: DailyVariation::new(&[]),
            baseline_nights: recent.len().clamp(MIN_NIGHTS, MAX_NIGHTS) as f64,
        };
        if sessions < MIN_SESSIONS_SEEN {
            return spread;
        }
        let nights: Vec<_> = recent
            .iter()
            .map(|night| Moments::new(night, metric))
            .collect();
        let mut expected = Moments::default();
        for night in &nights {
            expected.add(*night);
        }
        let deviations = nights
            .into_iter()
            .map(|observed| Deviation { observed, expected });
        spread.pooled = expected;
        spread.efficiency = expected.size / sessions as f64;
        spread.daily = DailyVariation::new(&[deviations.collect()]);
        spread
    }

    /// Returns half the width of the 95% interval that this many sessions should give.
    pub(crate) fn half_width(&self, sessions: u64) -> f64 {
        let sessions = sessions.max(1);
        let size = self.effective_size(sessions);
        let bounds = interval(&ClusteredMean {
            mean: self.pooled.mean,
            std_error: (self.pooled.variance / size).sqrt(),
            degrees_of_freedom: size - 1.0,
            sessions,
        });
        rounded((bounds.high - bounds.low) / 2.0)
    }

    /// Returns the smallest worsening of the mean that the alarm finds on its first night, 9 times
    /// in 10, if every night has this many sessions. It is `None` if even the worst mean could be
    /// missed.
    ///
    /// `metrics` is the number of metrics that are tested each night.
    pub(crate) fn detectable_drop(&self, sessions: u64, metrics: usize) -> Option<f64> {
        let is_found = |drop| self.is_found(drop, sessions, metrics);
        let greatest_drop = self.pooled.mean;
        if sessions < MIN_SESSIONS || !is_found(greatest_drop) {
            return None;
        }
        Some(rounded(least_sufficient(0.0, greatest_drop, is_found)))
    }

    /// Returns whether a drop raises the alarm even on the best night in ten.
    fn is_found(&self, drop: f64, sessions: u64, metrics: usize) -> bool {
        let size = self.effective_size(sessions);
        let daily_factor = 1.0 + 1.0 / self.baseline_nights;
        let expected = Moments {
            size: size * self.baseline_nights,
            ..self.pooled
        };
        let variance = self.after_drop(drop, size).variance / size
            + expected.variance / expected.size
            + self.daily.variance() * daily_factor;
        let shortfall = drop - POWER_Z_SCORE * variance.sqrt();
        let alarm = SUDDEN_DROP.shared_among(metrics);
        if shortfall <= alarm.min_change {
            return false;
        }
        let observed = self.after_drop(shortfall, size);
        let noise = ChangeNoise {
            std_error: Deviation { observed, expected }.std_error(),
            daily: self.daily,
            daily_factor,
        };
        noise.p_value(shortfall) <= alarm.significance_level
    }

    /// Returns the moments of a night whose mean is worse by `drop`. A score is taken to fall in
    /// every session alike, while a yes-or-no metric can only fail more often.
    fn after_drop(&self, drop: f64, size: f64) -> Moments {
        let usual = self.pooled;
        let mean = usual.mean - drop;
        let variance = match self.scale {
            Scale::Score => usual.variance,
            Scale::Flag => {
                let added = mean * (1.0 - mean) - usual.mean * (1.0 - usual.mean);
                (usual.variance + added).max(0.0)
            }
        };
        Moments {
            size,
            mean,
            variance,
        }
    }

    fn effective_size(&self, sessions: u64) -> f64 {
        (sessions as f64 * self.efficiency).max(1.0)
    }
}

/// Returns the number of sessions to sample, so that the 95% interval of every metric reaches about
/// `half_width` to each side or less. It is never too few for the alarms.
pub(crate) fn sessions_for_half_width(half_width: f64, metrics: &[Spread]) -> u64 {
    let is_enough = |sessions: f64| {
        let sessions = sessions as u64;
        metrics
            .iter()
            .all(|metric| metric.half_width(sessions) <= half_width)
    };
    least_sufficient(MIN_SESSIONS as f64, MAX_SESSIONS, is_enough) as u64
}
