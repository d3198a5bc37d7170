//! The difference between two means, with its confidence interval.

use super::{Estimate, rounded, t_critical_value};

/// However alike the sessions were, the next could differ by this much. Without that allowance, a
/// handful of equal scores would give an interval of no width.
const UNSEEN_CHANGE: f64 = 0.75;

/// One mean minus another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difference {
    /// The second mean minus the first.
    pub value: f64,
    std_error: f64,
    degrees_of_freedom: f64,
}

/// The ends of a confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DifferenceBounds {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Difference {
    /// Returns `b` minus `a`.
    ///
    /// `correlation` is that of their errors, which is above zero if they share sessions.
    /// `other_variance` is any that their standard errors do not cover.
    pub fn new(a: &Estimate, b: &Estimate, correlation: f64, other_variance: f64) -> Self {
        let covariance = correlation * a.std_error * b.std_error;
        let sampling = a.std_error.powi(2) + b.std_error.powi(2) - 2.0 * covariance;
        let unseen = |side: &Estimate| (UNSEEN_CHANGE / side.sessions as f64).powi(2) / 2.0;
        let variance = sampling.max(0.0) + unseen(a) + unseen(b) + other_variance;
        Self {
            value: rounded(b.mean - a.mean),
            std_error: variance.sqrt(),
            degrees_of_freedom: a.sessions.min(b.sessions) as f64 - 1.0,
        }
    }

    /// Returns the interval that leaves the probability `tail` on each side.
    pub fn bounds(&self, tail: f64) -> DifferenceBounds {
        let half_width = t_critical_value(tail, self.degrees_of_freedom) * self.std_error;
        DifferenceBounds {
            low: rounded((self.value - half_width).max(-1.0)),
            high: rounded((self.value + half_width).min(1.0)),
        }
    }
}
