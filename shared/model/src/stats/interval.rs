//! A mean and its 95% interval, from scores that come in sessions.

use serde::{Deserialize, Serialize};

use super::{t_above, tidy};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
    /// The scores behind it.
    pub n: u64,
    /// The sessions that those come from.
    pub sessions: u64,
    /// The share of the sampled turns, or sessions, that have a score.
    pub coverage: f64,
    pub std_error: f64,
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} ({:.2} to {:.2})", self.mean, self.low, self.high)
    }
}

/// Running sums, so memory does not grow with the day. A session's values must come together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clusters {
    /// The session being read: its number, its total and its size.
    open: Option<(u64, f64, f64)>,
    sessions: f64,
    total: f64,
    size: f64,
    total_squared: f64,
    total_by_size: f64,
    size_squared: f64,
    size_cubed: f64,
}

impl Clusters {
    pub fn add(&mut self, session: u64, value: f64) {
        if self.open.is_some_and(|(open, ..)| open != session) {
            *self = self.closed();
        }
        let (_, total, size) = self.open.get_or_insert((session, 0.0, 0.0));
        (*total, *size) = (*total + value, *size + 1.0);
    }

    /// The mean, its standard error, and the degrees of freedom of that. `None` with no values.
    pub fn moments(&self) -> Option<(f64, f64, f64)> {
        let sums = Some(self.closed()).filter(|sums| sums.size > 0.0)?;
        let mean = sums.total / sums.size;
        let residuals =
            sums.total_squared - 2.0 * mean * sums.total_by_size + mean * mean * sums.size_squared;
        // A few long sessions among many short ones tell less than their number suggests. With equal lengths, this is that number.
        let effective = sums.size_squared.powi(3) / sums.size_cubed.powi(2);
        let variance =
            residuals.max(0.0) / sums.size.powi(2) * effective / (effective - 1.0).max(0.5);
        Some((mean, variance.sqrt(), effective - 1.0))
    }

    /// For values from 0 to 1, out of `eligible` that could have had one.
    pub fn estimate(&self, eligible: u64) -> Option<Estimate> {
        let (sums, (mean, std_error, freedom)) = (self.closed(), self.moments()?);
        let mean = mean.clamp(0.0, 1.0);
        // Agresti and Coull's interval, for as many coin tosses as would give this error. It leans away from 0 and 1, as scores do.
        let pull =
            t_above(0.025, freedom).powi(2) * std_error.powi(2) / (mean * (1.0 - mean)).max(1e-12);
        let centre = (mean + pull / 2.0) / (1.0 + pull);
        let reach = (pull * centre * (1.0 - centre) / (1.0 + pull)).sqrt();
        // However alike the scores are, a share of sessions this large could score anything and have gone unseen.
        // That margin gives way as the scores show a spread of their own.
        let unseen = 1.0 - 0.05_f64.powf(1.0 / sums.sessions);
        let (below, above) = (
            unseen * mean - reach / 2.0,
            unseen * (1.0 - mean) - reach / 2.0,
        );
        Some(Estimate {
            mean: tidy(mean),
            low: tidy((centre - reach).min(mean - below).max(0.0)),
            high: tidy((centre + reach).max(mean + above).min(1.0)),
            n: sums.size as u64,
            sessions: sums.sessions as u64,
            coverage: tidy(sums.size / (eligible as f64).max(sums.size)),
            std_error: tidy(std_error),
        })
    }

    fn closed(&self) -> Self {
        let Some((_, total, size)) = self.open else {
            return *self;
        };
        Self {
            open: None,
            sessions: self.sessions + 1.0,
            total: self.total + total,
            size: self.size + size,
            total_squared: self.total_squared + total * total,
            total_by_size: self.total_by_size + total * size,
            size_squared: self.size_squared + size * size,
            size_cubed: self.size_cubed + size.powi(3),
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use proptest::prelude::*;

    use super::*;

    fn estimate(sessions: &[Vec<f64>]) -> Estimate {
        let mut clusters = Clusters::default();
        sessions
            .iter()
            .zip(0..)
            .for_each(|(scores, n)| scores.iter().for_each(|score| clusters.add(n, *score)));
        clusters.estimate(0).unwrap()
    }

    /// One to about twenty turns, which share most of their luck.
    fn session(random: &mut Rng, score: fn(f64) -> f64) -> Vec<f64> {
        let (luck, length) = (
            random.f64(),
            1 + (-4.0 * (1.0 - random.f64()).ln()) as usize,
        );
        (0..length)
            .map(|_| {
                score(if random.f64() < 0.6 {
                    luck
                } else {
                    random.f64()
                })
            })
            .collect()
    }

    #[test]
    fn intervals_cover_the_true_mean_93_to_97_times_in_100() {
        type Shape = (&'static str, fn(f64) -> f64, f64);
        let shapes: [Shape; 4] = [
            ("even", |luck| luck, 0.5),
            ("mostly good", |luck| luck.powf(0.25), 0.8),
            ("rare hallucination", |luck| f64::from(luck < 0.1), 0.1),
            ("flag", |luck| f64::from(luck < 0.7), 0.7),
        ];
        let mut random = Rng::with_seed(1);
        for (name, score, truth) in shapes {
            for (sessions, wanted) in [(4, 0.93..=1.0), (50, 0.93..=0.97), (200, 0.93..=0.97)] {
                let mut covers = |_: &u32| {
                    let found = estimate(
                        &(0..sessions)
                            .map(|_| session(&mut random, score))
                            .collect::<Vec<_>>(),
                    );
                    (found.low..=found.high).contains(&truth)
                };
                let share = (0..2000).filter(&mut covers).count() as f64 / 2000.0;
                assert!(
                    wanted.contains(&share),
                    "{name}, {sessions} sessions: {share}"
                );
            }
        }
    }

    #[test]
    fn equal_scores_still_have_an_interval_which_narrows_with_more_sessions() {
        let bounds = |sessions, score| {
            let found = estimate(&vec![vec![score; 3]; sessions]);
            [found.low, found.high].map(|bound| (bound * 100.0).round())
        };
        assert_eq!(
            [bounds(1, 0.8), bounds(10, 1.0), bounds(300, 0.0)],
            [[4.0, 99.0], [74.0, 100.0], [0.0, 1.0]]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_interval_holds_the_mean_and_stays_on_the_scale(
            sessions in prop::collection::vec(prop::collection::vec(prop_oneof![Just(0.0), Just(1.0), 0.0..1.0], 1..9), 1..12),
        ) {
            let found = estimate(&sessions);
            prop_assert!(0.0 <= found.low && found.low <= found.mean && found.mean <= found.high && found.high <= 1.0);
            prop_assert!(found.low < found.high);
        }
    }
}
