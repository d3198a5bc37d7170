//! The statistics: a mean with its confidence interval, a test for regressions, the size of sample
//! that a precision needs, and a judge's agreement with labels.
//!
//! The turns of a session are not independent of each other, so every method here treats the
//! session as the unit of sampling. In statistical terms, a session is a cluster.

pub mod agreement;
mod difference;
mod interval;
mod moments;
mod pool;
pub(crate) mod precision;
pub mod regression;

pub use difference::{Difference, DifferenceBounds};
pub use interval::{Clusters, Estimate, SessionFigures};
pub use pool::{SampledDay, pool};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// A 95% interval leaves this probability on each side.
pub(crate) const INTERVAL_TAIL: f64 = 0.025;
/// One session gives no degrees of freedom, for which Student's t is not defined.
const MIN_DEGREES_OF_FREEDOM: f64 = 1.0;
/// Past this, Student's t is as good as normal, and the search for its quantile is slow.
const MAX_DEGREES_OF_FREEDOM: f64 = 1e4;
/// Results keep six decimals, which hides the noise of summing in floating point.
const ROUNDING_FACTOR: f64 = 1e6;
/// This many halvings narrow a range to a billionth of its width.
const BISECTION_STEPS: u32 = 30;

/// Returns the critical value of Student's t: the value that it exceeds with probability `tail`.
fn t_critical_value(tail: f64, degrees_of_freedom: f64) -> f64 {
    let degrees_of_freedom =
        degrees_of_freedom.clamp(MIN_DEGREES_OF_FREEDOM, MAX_DEGREES_OF_FREEDOM);
    match StudentsT::new(0.0, 1.0, degrees_of_freedom) {
        Ok(distribution) => distribution.inverse_cdf(1.0 - tail),
        Err(_) => f64::INFINITY,
    }
}

/// Returns the probability that a standard normal variable exceeds `z`.
fn normal_tail(z: f64) -> f64 {
    Normal::standard().sf(z)
}

/// Returns about the least value from `low` to `high` that is enough, by bisection. Every greater
/// value must be enough too. If none is, it returns `high`.
fn least_sufficient(mut low: f64, mut high: f64, is_enough: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..BISECTION_STEPS {
        let middle = low.midpoint(high);
        if is_enough(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}

/// Returns the arithmetic mean, which is NaN if there are no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values {
        sum += value;
        count += 1.0;
    }
    sum / count
}

/// Rounds a result to six decimals.
pub(crate) fn rounded(value: f64) -> f64 {
    // Adding zero turns -0 into 0, which would otherwise print with its sign.
    (value * ROUNDING_FACTOR).round() / ROUNDING_FACTOR + 0.0
}
