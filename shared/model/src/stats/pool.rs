//! Combines the estimates of several days into one.

use super::Estimate;
use super::interval::ClusteredMean;

/// One day's estimate, with how much of the day it is from.
#[derive(Clone, Copy, Debug)]
pub struct SampledDay {
    /// The estimate.
    pub estimate: Estimate,
    /// The share of the day's sessions that were sampled, which is above zero.
    pub sampled_share: f64,
}

impl SampledDay {
    /// Returns the weight of the whole day. An outsized session counts as little in the period as
    /// it did in its day.
    pub fn traffic(&self) -> f64 {
        self.estimate.by_session.weight / self.sampled_share
    }
}

/// Returns the estimate over all the sessions of `days`, sampled or not, or `None` if there are
/// none. This is a stratified mean: a busy day counts for more than a quiet one, even if their
/// samples have one size.
pub fn pool(days: &[SampledDay]) -> Option<Estimate> {
    if let [only] = days {
        return Some(only.estimate);
    }
    let estimates = || days.iter().map(|day| day.estimate);
    let n: u64 = estimates().map(|day| day.n).sum();
    if n == 0 {
        return None;
    }
    let traffic: f64 = days.iter().map(SampledDay::traffic).sum();
    let weight = |day: &SampledDay| day.traffic() / traffic;
    let mean: f64 = days.iter().map(|day| weight(day) * day.estimate.mean).sum();
    // A day's own error measures its sessions against its own mean, and not against the pooled one.
    let variance_of = |day: &SampledDay| {
        let own = day.estimate;
        let offset = (own.mean - mean).powi(2) / own.sessions as f64;
        weight(day).powi(2) * (own.std_error.powi(2) + offset)
    };
    let sessions: u64 = estimates().map(|day| day.sessions).sum();
    let pooled = ClusteredMean {
        mean,
        std_error: days.iter().map(variance_of).sum::<f64>().sqrt(),
        degrees_of_freedom: sessions as f64 - 1.0,
        sessions,
    };
    let eligible: f64 = estimates().map(|day| day.n as f64 / day.coverage).sum();
    Some(pooled.estimate(n, eligible))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::Clusters;

    fn in_full(clusters: &Clusters) -> SampledDay {
        SampledDay {
            estimate: clusters.estimate(0).unwrap(),
            sampled_share: 1.0,
        }
    }

    #[test]
    fn pooled_days_give_about_what_their_sessions_give_together() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut together = Clusters::default();
        let mut days = Vec::new();
        for (day, sessions) in [40, 200, 90].into_iter().enumerate() {
            let mut clusters = Clusters::default();
            for session in 0..sessions {
                let level = 0.15 * day as f64 + 0.5 * random.f64();
                for _ in 0..random.usize(1..6) {
                    clusters.add(session, level);
                    together.add(1000 * day as u64 + session, level);
                }
            }
            days.push(in_full(&clusters));
        }
        let pooled = pool(&days).unwrap();
        let expected = together.estimate(0).unwrap();
        assert_eq!((pooled.n, pooled.sessions), (expected.n, expected.sessions));
        assert!((pooled.mean - expected.mean).abs() < 1e-5);
        assert!((pooled.std_error / expected.std_error - 1.0).abs() < 0.05);
        assert_eq!(pool(&[]), None);
    }

    #[test]
    fn a_day_counts_by_the_weight_of_its_scores() {
        let mut ordinary = Clusters::default();
        ordinary.add(1, 1.0);
        let mut outsized = Clusters::default();
        for _ in 0..500 {
            outsized.add_weighted(1, 0.0, 1.0 / 500.0);
        }
        let days = [&ordinary, &outsized].map(in_full);
        assert_eq!(pool(&days).unwrap().mean, 0.5);
    }
}
