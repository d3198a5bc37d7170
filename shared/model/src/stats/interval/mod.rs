//! A mean and its 95% confidence interval, from scores that come in sessions.
//!
//! The interval is built in three steps:
//!
//! 1. The standard error is cluster-robust: it comes from how whole sessions differ.
//! 2. The Agresti-Coull interval turns that error into bounds that suit a scale from 0 to 1.
//! 3. The rule of three widens the bounds when the scores are too alike to show any spread.

use std::fmt;

use serde::Serialize;

use super::{INTERVAL_TAIL, rounded, t_critical_value};

/// The small-sample correction divides by the degrees of freedom, and one session has none.
const MIN_CORRECTION_DIVISOR: f64 = 0.5;
/// A mean of exactly 0 or 1 has no binomial variance, and this avoids dividing by zero there.
const MIN_BINOMIAL_VARIANCE: f64 = 1e-12;
/// The rule of three allows for any kind of session that a sample misses at least this often.
const MISS_PROBABILITY: f64 = 0.05;

/// A metric's mean with its 95% confidence interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Estimate {
    /// The mean of the scores.
    pub mean: f64,
    /// The lower bound of the interval.
    pub low: f64,
    /// The upper bound of the interval.
    pub high: f64,
    /// The number of scores.
    pub n: u64,
    /// The number of sessions that the scores come from.
    pub sessions: u64,
    /// The share of the sampled turns, or sessions, that have a score.
    pub coverage: f64,
    /// The cluster-robust standard error of the mean.
    pub std_error: f64,
    /// What the alarms need beyond that, which a reader does not.
    #[serde(skip)]
    pub by_session: SessionFigures,
}

/// How an estimate's scores are spread over its sessions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SessionFigures {
    /// The number of sessions of equal length that would tell as much as these: Kish's effective
    /// sample size.
    pub effective_sessions: f64,
    /// The sum of the scores' weights in the mean. It is their number unless a session is outsized.
    pub weight: f64,
    /// The mean in which each session counts once, however long it is.
    pub mean: f64,
    /// The variance of the sessions' own means.
    pub variance: f64,
}

impl Estimate {
    /// Fills in the figures by session of an estimate that was stored without them, as if all its
    /// sessions had one length.
    pub fn with_equal_sessions(self) -> Self {
        let sessions = self.sessions as f64;
        let by_session = SessionFigures {
            effective_sessions: sessions,
            weight: self.n as f64,
            mean: self.mean,
            variance: self.std_error.powi(2) * (sessions - 1.0),
        };
        Self { by_session, ..self }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{:.2} ({:.2} to {:.2})", self.mean, self.low, self.high);
        f.write_str(&text.replace("-0.00", "0.00"))
    }
}

/// Gathers values session by session. It keeps only running sums, so its memory does not grow with
/// the day.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clusters {
    /// The session whose values are being added. It is not in `finished` yet.
    current: Option<Cluster>,
    finished: ClusterSums,
    /// The number of values.
    values: u64,
}

impl Clusters {
    /// Adds a value of the session with this number. A session's values must be added one after
    /// another.
    pub fn add(&mut self, session: u64, value: f64) {
        self.add_weighted(session, value, 1.0);
    }

    /// Does what [`Clusters::add`] does, for a value that counts `weight` times in the mean.
    pub fn add_weighted(&mut self, session: u64, value: f64, weight: f64) {
        if let Some(previous) = self.current.take_if(|current| current.session != session) {
            self.finished.add(previous);
        }
        let current = self.current.get_or_insert(Cluster {
            session,
            total: 0.0,
            size: 0.0,
        });
        current.total += value * weight;
        current.size += weight;
        self.values += 1;
    }

    /// Adds the sessions of `other`, with their weights multiplied by `factor`. No session may be
    /// in both.
    pub fn merge(&mut self, other: &Self, factor: f64) {
        self.finished.merge(&other.sums(), factor);
        self.values += other.values;
    }

    /// Returns the mean, its standard error and the degrees of freedom, in that order, or `None` if
    /// there are no values.
    pub fn moments(&self) -> Option<(f64, f64, f64)> {
        let found = self.clustered_mean()?;
        Some((found.mean, found.std_error, found.degrees_of_freedom))
    }

    /// Returns the mean of values from 0 to 1 with its interval, or `None` if there are no values.
    ///
    /// `eligible` is the number of turns or sessions that could have had a value. It affects only
    /// the coverage.
    pub fn estimate(&self, eligible: u64) -> Option<Estimate> {
        let sums = self.sums();
        let found = sums.clustered_mean()?;
        Some(Estimate {
            by_session: sums.session_figures(),
            ..found.estimate(self.values, eligible as f64)
        })
    }

    /// Returns the mean of values on any scale, or `None` if there are no values.
    pub(super) fn clustered_mean(&self) -> Option<ClusteredMean> {
        self.sums().clustered_mean()
    }

    fn sums(&self) -> ClusterSums {
        let mut sums = self.finished;
        if let Some(current) = self.current {
            sums.add(current);
        }
        sums
    }
}

/// A mean with its cluster-robust standard error.
pub(super) struct ClusteredMean {
    pub mean: f64,
    pub std_error: f64,
    /// The degrees of freedom of the standard error.
    pub degrees_of_freedom: f64,
    pub sessions: u64,
}

impl ClusteredMean {
    /// Adds the interval to a mean of `n` values from 0 to 1, out of `eligible` possible ones. The
    /// figures by session are those of sessions of one length.
    pub fn estimate(mut self, n: u64, eligible: f64) -> Estimate {
        self.mean = self.mean.clamp(0.0, 1.0);
        let bounds = interval(&self);
        let estimate = Estimate {
            mean: rounded(self.mean),
            low: rounded(bounds.low),
            high: rounded(bounds.high),
            n,
            sessions: self.sessions,
            coverage: rounded(n as f64 / eligible.max(n as f64)),
            std_error: rounded(self.std_error),
            by_session: SessionFigures::default(),
        };
        estimate.with_equal_sessions()
    }
}

/// The values of one session.
#[derive(Clone, Copy, Debug)]
struct Cluster {
    session: u64,
    /// The weighted sum of the values.
    total: f64,
    /// The sum of their weights.
    size: f64,
}

/// Sums over sessions. Each field adds up the product of [`Cluster`] fields that it is named for.
#[derive(Clone, Copy, Debug, Default)]
struct ClusterSums {
    sessions: u64,
    total: f64,
    size: f64,
    total_squared: f64,
    total_times_size: f64,
    size_squared: f64,
    size_cubed: f64,
    /// A session's own mean is its total divided by its size.
    own_mean: f64,
    own_mean_squared: f64,
}

impl ClusterSums {
    fn add(&mut self, Cluster { total, size, .. }: Cluster) {
        self.sessions += 1;
        self.total += total;
        self.size += size;
        self.total_squared += total * total;
        self.total_times_size += total * size;
        self.size_squared += size * size;
        self.size_cubed += size.powi(3);
        self.own_mean += total / size;
        self.own_mean_squared += (total / size).powi(2);
    }

    fn merge(&mut self, other: &Self, factor: f64) {
        self.sessions += other.sessions;
        self.total += other.total * factor;
        self.size += other.size * factor;
        self.total_squared += other.total_squared * factor.powi(2);
        self.total_times_size += other.total_times_size * factor.powi(2);
        self.size_squared += other.size_squared * factor.powi(2);
        self.size_cubed += other.size_cubed * factor.powi(3);
        self.own_mean += other.own_mean;
        self.own_mean_squared += other.own_mean_squared;
    }

    fn session_figures(&self) -> SessionFigures {
        let sessions = self.sessions as f64;
        let mean = self.own_mean / sessions;
        let variance = self.own_mean_squared / sessions - mean * mean;
        SessionFigures {
            effective_sessions: rounded(self.size.powi(2) / self.size_squared),
            weight: rounded(self.size),
            mean: rounded(mean),
            variance: rounded(variance.max(0.0)),
        }
    }

    fn clustered_mean(&self) -> Option<ClusteredMean> {
        if self.sessions == 0 {
            return None;
        }
        let mean = self.total / self.size;
        // This is the sum of (total - mean * size)² over the sessions, multiplied out.
        let squared_residuals = self.total_squared - 2.0 * mean * self.total_times_size
            + mean * mean * self.size_squared;
        let uncorrected_variance = squared_residuals.max(0.0) / self.size.powi(2);
        // The small-sample correction is G / (G - 1), where G is the effective number of clusters.
        let effective_clusters = self.effective_clusters();
        let degrees_of_freedom = effective_clusters - 1.0;
        let variance = uncorrected_variance * effective_clusters
            / degrees_of_freedom.max(MIN_CORRECTION_DIVISOR);
        Some(ClusteredMean {
            mean,
            std_error: variance.sqrt(),
            degrees_of_freedom,
            sessions: self.sessions,
        })
    }

    /// Returns the effective number of clusters. It is the number of sessions if all have one
    /// length, and less if a few long ones dominate the standard error.
    fn effective_clusters(&self) -> f64 {
        self.size_squared.powi(3) / self.size_cubed.powi(2)
    }
}

pub(super) struct Bounds {
    pub low: f64,
    pub high: f64,
}

/// Returns the 95% interval of a mean that is from 0 to 1.
pub(super) fn interval(found: &ClusteredMean) -> Bounds {
    let mean = found.mean;
    let AgrestiCoull { centre, half_width } = AgrestiCoull::new(found);
    // However alike the scores are, unseen sessions could all score 0, or all score 1. That margin
    // gives way as the scores show a spread of their own.
    let unseen_share = rule_of_three(found.sessions);
    let margin_below = unseen_share * mean - half_width / 2.0;
    let margin_above = unseen_share * (1.0 - mean) - half_width / 2.0;
    let low = f64::min(centre - half_width, mean - margin_below);
    let high = f64::max(centre + half_width, mean + margin_above);
    Bounds {
        low: low.max(0.0),
        high: high.min(1.0),
    }
}

/// The Agresti-Coull interval for a proportion. Its centre is moved from the mean towards 0.5,
/// which suits scores that crowd against one end of the scale.
struct AgrestiCoull {
    centre: f64,
    half_width: f64,
}

impl AgrestiCoull {
    /// The method is defined for `n` yes-or-no trials. Here `n` is the effective sample size: the
    /// number of trials that would give the same mean and standard error.
    fn new(found: &ClusteredMean) -> Self {
        let mean = found.mean;
        let t = t_critical_value(INTERVAL_TAIL, found.degrees_of_freedom);
        let binomial_variance = (mean * (1.0 - mean)).max(MIN_BINOMIAL_VARIANCE);
        // The method adds t² trials, half of them successes. This is t² / n.
        let added_share = t.powi(2) * found.std_error.powi(2) / binomial_variance;
        let centre = (mean + added_share / 2.0) / (1.0 + added_share);
        let half_width = (added_share * centre * (1.0 - centre) / (1.0 + added_share)).sqrt();
        Self { centre, half_width }
    }
}

/// Returns the largest share of all sessions that a sample of this size could plausibly have missed
/// altogether. This is the exact form of the rule of three, and is about `3 / sessions`.
fn rule_of_three(sessions: u64) -> f64 {
    1.0 - MISS_PROBABILITY.powf(1.0 / sessions as f64)
}

#[cfg(test)]
mod tests;
