//! The size, mean and variance of a sample of sessions, which can be pooled over nights.

use super::Estimate;
use crate::judging::Metric;

/// Sums up some sessions' scores, on a scale on which 1 is always best.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    /// The effective number of sessions.
    pub size: f64,
    pub mean: f64,
    /// The variance between the sessions, about their own mean.
    pub variance: f64,
}

impl Moments {
    /// Returns the moments of the estimate's own mean, in which a longer session counts for more.
    pub fn new(estimate: &Estimate, metric: &Metric) -> Self {
        let size = estimate.by_session.effective_sessions;
        Self {
            size,
            mean: metric.goodness(estimate.mean),
            variance: estimate.std_error.powi(2) * (size - 1.0),
        }
    }

    /// Returns the moments of the mean in which each session counts once.
    pub fn unweighted(estimate: &Estimate, metric: &Metric) -> Self {
        Self {
            size: estimate.sessions as f64,
            mean: metric.goodness(estimate.by_session.mean),
            variance: estimate.by_session.variance,
        }
    }

    /// Adds the sessions of another sample.
    pub fn add(&mut self, other: Self) {
        let share = other.size / (self.size + other.size);
        let difference = other.mean - self.mean;
        let within = (1.0 - share) * self.variance + share * other.variance;
        let between = share * (1.0 - share) * difference * difference;
        self.size += other.size;
        self.mean += share * difference;
        self.variance = within + between;
    }
}
