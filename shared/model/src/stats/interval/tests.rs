use fastrand::Rng;
use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

fn estimate(sessions: &[Vec<f64>]) -> Estimate {
    let mut clusters = Clusters::default();
    for (scores, session) in sessions.iter().zip(0..) {
        for score in scores {
            clusters.add(session, *score);
        }
    }
    clusters.estimate(0).unwrap()
}

/// A distribution of scores whose mean is known.
struct Population {
    name: &'static str,
    /// Turns a uniform draw from 0 to 1 into a score.
    score: fn(f64) -> f64,
    true_mean: f64,
}

const POPULATIONS: [Population; 4] = [
    Population {
        name: "even",
        score: |draw| draw,
        true_mean: 0.5,
    },
    Population {
        name: "mostly good",
        score: |draw| draw.powf(0.25),
        true_mean: 0.8,
    },
    Population {
        name: "rare hallucination",
        score: |draw| f64::from(draw < 0.1),
        true_mean: 0.1,
    },
    Population {
        name: "flag",
        score: |draw| f64::from(draw < 0.7),
        true_mean: 0.7,
    },
];

impl Population {
    /// Draws the scores of one to about twenty turns, most of which share one score.
    fn draw_session(&self, random: &mut Rng) -> Vec<f64> {
        let shared_draw = random.f64();
        let exponential_draw = -4.0 * (1.0 - random.f64()).ln();
        let length = 1 + exponential_draw as usize;
        let mut scores = Vec::new();
        for _ in 0..length {
            let is_shared = random.f64() < 0.6;
            let draw = if is_shared { shared_draw } else { random.f64() };
            scores.push((self.score)(draw));
        }
        scores
    }

    /// Returns the share of simulated samples whose interval holds the true mean.
    fn share_covered(&self, sessions: usize, random: &mut Rng) -> f64 {
        const SAMPLES: u32 = 2000;
        let mut covered = 0;
        for _ in 0..SAMPLES {
            let sample: Vec<_> = (0..sessions).map(|_| self.draw_session(random)).collect();
            let found = estimate(&sample);
            if (found.low..=found.high).contains(&self.true_mean) {
                covered += 1;
            }
        }
        f64::from(covered) / f64::from(SAMPLES)
    }
}

#[test]
fn intervals_cover_the_true_mean_93_to_97_times_in_100() {
    let mut random = Rng::with_seed(1);
    for population in POPULATIONS {
        for (sessions, expected) in [(4, 0.93..=1.0), (50, 0.93..=0.97), (200, 0.93..=0.97)] {
            let share = population.share_covered(sessions, &mut random);
            assert!(
                expected.contains(&share),
                "{}, {sessions} sessions: {share}",
                population.name
            );
        }
    }
}

/// Returns the bounds, in percent, for sessions of three turns that all have one score.
fn bounds_for_equal_scores(sessions: usize, score: f64) -> [f64; 2] {
    let found = estimate(&vec![vec![score; 3]; sessions]);
    [found.low, found.high].map(|bound| (bound * 100.0).round())
}

#[test]
fn equal_scores_still_have_an_interval_which_narrows_with_more_sessions() {
    assert_eq!(bounds_for_equal_scores(1, 0.8), [4.0, 99.0]);
    assert_eq!(bounds_for_equal_scores(10, 1.0), [74.0, 100.0]);
    assert_eq!(bounds_for_equal_scores(300, 0.0), [0.0, 1.0]);
}

fn any_score() -> impl Strategy<Value = f64> {
    prop_oneof![Just(0.0), Just(1.0), 0.0..1.0]
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn the_interval_holds_the_mean_and_stays_on_the_scale(
        sessions in vec(vec(any_score(), 1..9), 1..12),
    ) {
        let found = estimate(&sessions);
        prop_assert!([0.0, found.low, found.mean, found.high, 1.0].is_sorted(), "{found:?}");
        prop_assert!(found.low < found.high);
    }
}
