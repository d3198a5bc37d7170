//! How much ordinary days differ from each other, beyond what sampling explains.
//!
//! This is a random-effects model. A few nights cannot settle its standard deviation, so none is
//! picked: a p-value is averaged over several candidates, each weighted by its posterior
//! probability.

use super::deviation::Deviation;
use crate::stats::{least_sufficient, normal_tail};

/// Ordinary days differ by at least this standard deviation, whatever a short history shows.
pub(super) const MIN_DAILY_STD_DEV: f64 = 0.01;

/// The prior. Most agents are steady, and the nights have to show that one is not.
const PRIOR: [Candidate; 7] = [
    Candidate::new(MIN_DAILY_STD_DEV, 0.75),
    Candidate::new(0.015, 0.14),
    Candidate::new(0.022, 0.07),
    Candidate::new(0.033, 0.027),
    Candidate::new(0.05, 0.009),
    Candidate::new(0.075, 0.003),
    Candidate::new(0.11, 0.001),
];

/// A standard deviation that days may have, and the probability that they do.
#[derive(Clone, Copy)]
struct Candidate {
    std_dev: f64,
    probability: f64,
}

impl Candidate {
    const fn new(std_dev: f64, probability: f64) -> Self {
        Self {
            std_dev,
            probability,
        }
    }
}

/// The posterior distribution of the standard deviation between days.
#[derive(Clone, Copy)]
pub(in crate::stats) struct DailyVariation([Candidate; PRIOR.len()]);

impl DailyVariation {
    /// Learns from groups of nights, each of which has one usual level and at least one night.
    pub fn new(groups: &[Vec<Deviation>]) -> Self {
        let log_likelihoods = PRIOR.map(|candidate| {
            let of_groups = groups
                .iter()
                .map(|nights| log_likelihood(nights, candidate.std_dev));
            of_groups.sum::<f64>()
        });
        // Only their ratios matter, and the likelihoods themselves can be too small for a float.
        let greatest = log_likelihoods.into_iter().fold(f64::MIN, f64::max);
        let mut posterior = PRIOR;
        for (candidate, log_likelihood) in posterior.iter_mut().zip(log_likelihoods) {
            candidate.probability *= (log_likelihood - greatest).exp();
        }
        let total: f64 = posterior
            .iter()
            .map(|candidate| candidate.probability)
            .sum();
        for candidate in &mut posterior {
            candidate.probability /= total;
        }
        Self(posterior)
    }

    /// Returns the expected variance between days.
    pub fn variance(&self) -> f64 {
        let candidates = self.0.iter();
        candidates
            .map(|candidate| candidate.probability * candidate.std_dev.powi(2))
            .sum()
    }
}

/// Returns the restricted log-likelihood (REML) of nights that have one unknown level.
fn log_likelihood(nights: &[Deviation], daily_std_dev: f64) -> f64 {
    let precision = |night: &Deviation| 1.0 / (night.sampling_variance() + daily_std_dev.powi(2));
    let total_precision: f64 = nights.iter().map(precision).sum();
    let weighted = nights
        .iter()
        .map(|night| precision(night) * night.shortfall());
    let level = weighted.sum::<f64>() / total_precision;

    let mut deviance = total_precision.ln();
    for night in nights {
        let residual = night.shortfall() - level;
        deviance += precision(night) * residual.powi(2) - precision(night).ln();
    }
    -deviance / 2.0
}

/// The noise in the difference between a span of nights and its baseline.
pub(in crate::stats) struct ChangeNoise {
    /// The standard error that sampling gives to the difference.
    pub std_error: f64,
    pub daily: DailyVariation,
    /// How many times the variance of one day is in the difference.
    pub daily_factor: f64,
}

impl ChangeNoise {
    /// Returns the probability that noise alone gives at least this shortfall.
    pub fn p_value(&self, shortfall: f64) -> f64 {
        let mut p_value = 0.0;
        for Candidate {
            std_dev,
            probability,
        } in self.daily.0
        {
            let variance = self.std_error.powi(2) + self.daily_factor * std_dev.powi(2);
            p_value += probability * normal_tail(shortfall / variance.sqrt());
        }
        p_value
    }

    /// Returns the shortfall that noise alone exceeds with probability `significance_level`.
    pub fn critical_change(&self, significance_level: f64) -> f64 {
        least_sufficient(0.0, 1.0, |shortfall| {
            self.p_value(shortfall) <= significance_level
        })
    }
}
