//! How far some sessions fall short of what was expected, and how much of that sampling explains.
//!
//! Scores are skewed: most sessions go well and a few fail badly. A few failures together are far
//! more common than a normal distribution allows, so the standard error is corrected for skew.

use crate::stats::moments::Moments;

/// Below this, a shortfall is too small to show any skew, and rounding errors would take over.
const MIN_SHORTFALL: f64 = 1e-3;

/// Some sessions' scores, beside those that a baseline leads one to expect of them.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::stats) struct Deviation {
    pub observed: Moments,
    /// Its size is the number of sessions that the expectation rests on.
    pub expected: Moments,
}

impl Deviation {
    /// Returns the deviation of several nights together, in which each counts by its size. There
    /// must be at least one.
    pub fn pooled(nights: &[Self]) -> Self {
        let size: f64 = nights.iter().map(|night| night.observed.size).sum();
        let mut pooled = Self::default();
        let mut inverse_expected_size = 0.0;
        for Self { observed, expected } in nights {
            let share = observed.size / size;
            pooled.observed.mean += share * observed.mean;
            pooled.observed.variance += share * observed.variance;
            pooled.expected.mean += share * expected.mean;
            pooled.expected.variance += share * expected.variance;
            inverse_expected_size += share / expected.size;
        }
        // Sessions of different nights differ too, which is all that nights of one session show.
        for night in nights {
            let share = night.observed.size / size;
            pooled.observed.variance += share * (night.shortfall() - pooled.shortfall()).powi(2);
        }
        pooled.observed.size = size;
        pooled.expected.size = 1.0 / inverse_expected_size;
        pooled
    }

    /// Does what [`Deviation::pooled`] does, for deviations whose expectations rest on separate
    /// sessions, and so have independent errors.
    pub fn pooled_over_baselines(parts: &[Self]) -> Self {
        let mut pooled = Self::pooled(parts);
        let mut inverse_expected_size = 0.0;
        for Self { observed, expected } in parts {
            let share = observed.size / pooled.observed.size;
            inverse_expected_size += share * share / expected.size;
        }
        pooled.expected.size = 1.0 / inverse_expected_size;
        pooled
    }

    /// Returns how much worse than expected the mean is. It is negative if the mean is better.
    pub fn shortfall(&self) -> f64 {
        self.expected.mean - self.observed.mean
    }

    /// Returns the variance that sampling gives to the observed mean. Sessions that happen to agree
    /// are taken to be no surer than usual ones.
    pub fn sampling_variance(&self) -> f64 {
        self.observed.variance.max(self.expected.variance) / self.observed.size
    }

    /// Returns the standard error of the shortfall, corrected for skew: the one that would make the
    /// shortfall as significant in a z-test as it is in [`Deviation::g_statistic`].
    pub fn std_error(&self) -> f64 {
        let inverse_sizes = 1.0 / self.observed.size + 1.0 / self.expected.size;
        let uncorrected = (self.expected.variance * inverse_sizes).sqrt();
        if self.shortfall() < MIN_SHORTFALL {
            return uncorrected;
        }
        uncorrected.max(self.shortfall() / self.g_statistic().sqrt())
    }

    /// Returns the statistic of a G-test of whether more sessions failed than on the baseline.
    ///
    /// For a yes-or-no metric, that is the usual test. Any other is treated as if each session had
    /// one of two scores, which are chosen to give the means and variances that were seen. A few
    /// sessions that fail badly then count as few failures, and many that slip a little as many.
    fn g_statistic(&self) -> f64 {
        let Self { observed, expected } = self;
        let shortfall = self.shortfall();
        // The two scores lie `below` and `above` the expected mean. The product of those distances
        // is the expected variance, and their difference is `skew`.
        let skew = shortfall + (observed.variance - expected.variance) / shortfall;
        let gap = (skew * skew + 4.0 * expected.variance).sqrt();
        let above = (gap - skew) / 2.0;

        let usual_failure_rate = above / gap;
        let failure_rate = (above + shortfall) / gap;
        let failures = usual_failure_rate * expected.size + failure_rate * observed.size;
        let common_rate = failures / (expected.size + observed.size);
        let of_baseline = expected.size * divergence(usual_failure_rate, common_rate);
        let of_sessions = observed.size * divergence(failure_rate, common_rate);
        2.0 * (of_baseline + of_sessions)
    }
}

/// Returns the Kullback-Leibler divergence between two rates.
fn divergence(rate: f64, from: f64) -> f64 {
    let term = |p: f64, q: f64| if p > 0.0 { p * (p / q).ln() } else { 0.0 };
    term(rate, from) + term(1.0 - rate, 1.0 - from)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(successes: f64, size: f64) -> Moments {
        let mean = successes / size;
        let variance = mean * (1.0 - mean);
        Moments {
            size,
            mean,
            variance,
        }
    }

    /// The expected values are 2 Σ O ln(O / E), over the four cells of each table.
    #[test]
    fn a_yes_or_no_metric_gets_the_usual_g_test() {
        for (observed, expected, g) in [
            (flags(20.0, 30.0), flags(90.0, 100.0), 8.417),
            (flags(27.0, 30.0), flags(420.0, 420.0), 16.539),
            (flags(0.0, 4.0), flags(40.0, 50.0), 11.766),
        ] {
            let found = Deviation { observed, expected }.g_statistic();
            assert!((found - g).abs() < 1e-3, "{found}, not {g}");
        }
    }
}
