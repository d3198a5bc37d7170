//! The cluster bootstrap, which gives an interval to a measure that has no simple standard error.
//!
//! It draws whole sessions with replacement, computes the measure on each such resample, and takes
//! the middle 95% of the results. That is the percentile method.

use super::{Domain, Pair, Ranged};
use crate::stats::rounded;

/// This many resamples leave 25 beyond each bound, which is enough for two decimals.
const RESAMPLES: usize = 1000;
/// The seed is fixed, so that the same pairs always give the same interval.
const SEED: u64 = 0;
const LOW_QUANTILE: f64 = 0.025;
const HIGH_QUANTILE: f64 = 0.975;
/// Resampling cannot show a kind of session that the sample lacks. So each side of the interval
/// allows for this many unseen sessions, which is half of the rule of three.
const UNSEEN_SESSIONS_PER_SIDE: f64 = 1.5;

/// Returns a measure of the pairs with its 95% interval, or `None` if they do not define it.
pub fn cluster_bootstrap(
    pairs: &[Pair],
    measure: fn(&[Pair]) -> Option<f64>,
    domain: Domain,
) -> Option<Ranged> {
    let value = measure(pairs)?;
    let sessions: Vec<_> = pairs.chunk_by(|a, b| a.session == b.session).collect();
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut results: Vec<f64> = (0..RESAMPLES)
        .filter_map(|_| measure(&resample(&sessions, &mut random)))
        .collect();
    results.sort_by(f64::total_cmp);

    let unseen_share = UNSEEN_SESSIONS_PER_SIDE / sessions.len() as f64;
    let narrowest = Ranged::around(value, unseen_share * domain.width(), domain);
    Some(Ranged {
        value: rounded(value),
        low: quantile(&results, LOW_QUANTILE)?.min(narrowest.low),
        high: quantile(&results, HIGH_QUANTILE)?.max(narrowest.high),
    })
}

/// Draws as many sessions as there are, with replacement, and returns their pairs.
fn resample(sessions: &[&[Pair]], random: &mut fastrand::Rng) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for _ in 0..sessions.len() {
        let drawn = sessions[random.usize(..sessions.len())];
        pairs.extend_from_slice(drawn);
    }
    pairs
}

fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let index = (sorted.len() as f64 * share) as usize;
    sorted.get(index).copied().map(rounded)
}
