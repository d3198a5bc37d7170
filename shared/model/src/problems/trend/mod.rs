//! Tests whether a problem is new, growing or fading.
//!
//! Growth is a two-sided z-test of tonight's share against the pooled share of recent nights. It
//! uses Anscombe's arcsine transform, which makes small counts nearly normal, and it allows for
//! overdispersion: real days differ by more than sampling explains.

use statrs::function::gamma::checked_gamma_lr;

/// A steady problem is called growing on 1 night in 200, and fading as often.
const Z_CRITICAL: f64 = 2.576;
/// The same chance is allowed for calling a problem new that was only too rare to be seen.
const MAX_CHANCE_IF_NOT_NEW: f64 = 0.005;
/// That chance changes smoothly with the rate, so this many steps find its maximum.
const RATES_TRIED: u32 = 50;
/// A problem is new on its first day and the two after it, so that a weekend does not hide it.
const MAX_AGE_OF_NEW_IN_DAYS: i64 = 2;
/// Ordinary days are taken to differ by at least this standard deviation in a problem's log odds,
/// which is about 15% of a small share.
const MIN_DAILY_DEVIATION: f64 = 0.15;
/// With fewer nights than a week's, growth cannot be told from the noise between days.
const MIN_NIGHTS_TO_MEASURE_NOISE: usize = 7;

crate::spelled_enum! {
    /// How a problem compares with the agent's recent nights.
    pub enum Trend {
        /// It has just appeared, and earlier nights would have shown it if it had been there.
        New = "new",
        /// It has a larger share of the sessions than chance explains.
        Growing = "growing",
        /// No change is shown. That includes having no earlier night to compare with.
        Steady = "steady",
        /// It has a smaller share of the sessions than chance explains.
        Fading = "fading",
    }
}

/// A problem's share of one night's sessions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rate {
    pub share: f64,
    /// The effective number of sessions that it is a share of.
    pub size: f64,
}

/// What a trend is decided from.
pub(super) struct Evidence<'a> {
    pub tonight: Rate,
    /// The earlier nights from the problem's first on, in order.
    pub since_first_seen: &'a [Rate],
    /// The nights before those, on which it was absent.
    pub before_first_seen: &'a [Rate],
    /// The number of days since it was first seen.
    pub age_in_days: i64,
}

/// Returns the trend. A young problem that has changed since it appeared is growing or fading.
pub(super) fn test(evidence: &Evidence) -> Trend {
    let z = z_score(evidence.tonight, evidence.since_first_seen);
    if z > Z_CRITICAL {
        Trend::Growing
    } else if z < -Z_CRITICAL {
        Trend::Fading
    } else if is_new(evidence) {
        Trend::New
    } else {
        Trend::Steady
    }
}

/// Tests whether a problem was absent before, rather than too rare to be seen.
///
/// It needs two sessions in a night to be named, so each earlier night may have had one. As in
/// Barnard's test, the chance of that is taken at whichever constant rate makes it greatest.
fn is_new(evidence: &Evidence) -> bool {
    if evidence.age_in_days > MAX_AGE_OF_NEW_IN_DAYS {
        return false;
    }
    let since = Rate::pooled(evidence.since_first_seen.iter().chain([&evidence.tonight]));
    (1..=RATES_TRIED).all(|step| {
        let share = since.share * f64::from(step) / f64::from(RATES_TRIED);
        // The regularised gamma function is the upper tail of a Poisson count.
        let mut chance = checked_gamma_lr(since.count(), share * since.size).unwrap_or(1.0);
        for night in evidence.before_first_seen {
            let expected = share * night.size;
            chance *= (1.0 + expected) * (-expected).exp();
        }
        chance <= MAX_CHANCE_IF_NOT_NEW
    })
}

/// Returns how many standard errors tonight is above the earlier nights, or 0 if there are none.
fn z_score(tonight: Rate, earlier: &[Rate]) -> f64 {
    if earlier.is_empty() {
        return 0.0;
    }
    let usual = Rate::pooled(earlier);
    let between_days = daily_variance(usual, earlier);
    // A large night weighs more in the pooled share, and so does its own day's noise.
    let weights = earlier.iter().map(|night| night.size / usual.size);
    let squared_weights: f64 = weights.map(|weight| weight.powi(2)).sum();
    let variance = tonight.sampling_variance()
        + usual.sampling_variance()
        + between_days * (1.0 + squared_weights);
    // The continuity correction moves tonight's count half a session towards the usual share.
    let half_session = 0.5 / tonight.size;
    let corrected = Rate {
        share: usual
            .share
            .clamp(tonight.share - half_session, tonight.share + half_session),
        ..tonight
    };
    (corrected.transformed() - usual.transformed()) / variance.sqrt()
}

/// Returns the variance between ordinary days, on the transformed scale.
///
/// It is measured by von Neumann's mean square successive difference, which slow growth does not
/// inflate as it would a plain variance.
fn daily_variance(usual: Rate, nights: &[Rate]) -> f64 {
    let minimum = MIN_DAILY_DEVIATION.powi(2) * usual.share * (1.0 - usual.share) / 4.0;
    if nights.len() < MIN_NIGHTS_TO_MEASURE_NOISE {
        return minimum;
    }
    let mut excess = 0.0;
    for [one, next] in nights.array_windows() {
        let squared_difference = (one.transformed() - next.transformed()).powi(2);
        excess += squared_difference - one.sampling_variance() - next.sampling_variance();
    }
    minimum.max(excess / (2 * (nights.len() - 1)) as f64)
}

impl Rate {
    fn pooled<'a>(rates: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut count = 0.0;
        let mut size = 0.0;
        for rate in rates {
            count += rate.count();
            size += rate.size;
        }
        Self {
            share: count / size,
            size,
        }
    }

    fn count(self) -> f64 {
        self.share * self.size
    }

    /// Returns Anscombe's transform of the share, whose variance does not depend on the share.
    fn transformed(self) -> f64 {
        ((self.count() + 0.375) / (self.size + 0.75)).sqrt().asin()
    }

    fn sampling_variance(self) -> f64 {
        1.0 / (4.0 * self.size + 2.0)
    }
}

#[cfg(test)]
mod tests;
