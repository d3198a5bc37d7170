//! The statistics. The session is the unit everywhere, since its turns are not independent of each other.

pub mod agreement;
mod interval;
pub mod regression;

pub use interval::{Clusters, Estimate};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The value that Student's t exceeds with chance `tail`.
fn t_above(tail: f64, freedom: f64) -> f64 {
    // Past this it is as good as normal, and the search for it is slow.
    StudentsT::new(0.0, 1.0, freedom.clamp(1.0, 1e4))
        .map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - tail))
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values
        .into_iter()
        .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Six decimals hide the noise of summing in floating point.
fn tidy(value: f64) -> f64 {
    (value * 1e6).round() / 1e6 + 0.0
}

/// A draw from the standard normal distribution.
#[cfg(test)]
fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}
