//! Seeded simulations of the trend's false-alarm rate and power.

use super::*;

const TRIALS: usize = 4000;

/// Simulates the nights of one problem.
struct Simulation {
    random: fastrand::Rng,
    sessions: u32,
    /// The standard deviation of the logarithm of a day's true share.
    daily_deviation: f64,
}

impl Simulation {
    fn new(sessions: u32, daily_deviation: f64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(11),
            sessions,
            daily_deviation,
        }
    }

    /// Draws a standard normal value, by the Box-Muller transform.
    fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.random.f64()).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.random.f64()).cos()
    }

    /// Draws a binomial count, by adding up the geometric gaps between successes.
    fn count(&mut self, share: f64) -> u32 {
        if share == 0.0 {
            return 0;
        }
        let share = (share * (self.daily_deviation * self.normal()).exp()).min(0.99);
        let mut count = 0;
        let mut position = 0.0;
        loop {
            position += ((1.0 - self.random.f64()).ln() / (1.0 - share).ln()).floor() + 1.0;
            if position > f64::from(self.sessions) {
                return count;
            }
            count += 1;
        }
    }

    /// Returns the last night's trend. As in a real run, a problem is first seen with two sessions.
    fn trend(&mut self, shares: &[f64]) -> Trend {
        let counts: Vec<_> = shares.iter().map(|share| self.count(*share)).collect();
        let Some(first) = counts.iter().position(|count| *count >= 2) else {
            return Trend::Steady;
        };
        let size = f64::from(self.sessions);
        let rate = |count: &u32| Rate {
            share: f64::from(*count) / size,
            size,
        };
        let rates: Vec<_> = counts.iter().map(rate).collect();
        let last = rates.len() - 1;
        test(&Evidence {
            tonight: rates[last],
            since_first_seen: &rates[first..last],
            before_first_seen: &rates[..first],
            age_in_days: (last - first) as i64,
        })
    }

    fn frequency(&mut self, shares: &[f64], trend: Trend) -> f64 {
        let hits = (0..TRIALS).filter(|_| self.trend(shares) == trend);
        hits.count() as f64 / TRIALS as f64
    }
}

#[test]
fn a_steady_problem_is_called_anything_else_on_under_2_nights_in_100() {
    for (sessions, share) in [
        (50, 0.1),
        (400, 0.002),
        (400, 0.01),
        (400, 0.05),
        (5000, 0.03),
    ] {
        for nights in [2, 4, 8, 15] {
            let mut simulation = Simulation::new(sessions, MIN_DAILY_DEVIATION);
            let false_alarms = 1.0 - simulation.frequency(&vec![share; nights], Trend::Steady);
            println!("{sessions} {share} {nights}: {false_alarms:.4}");
            assert!(
                false_alarms < 0.02,
                "{sessions} {share} {nights}: {false_alarms}"
            );
        }
    }
}

#[test]
fn days_that_differ_twice_as_much_are_learnt_from_a_fortnight() {
    let mut simulation = Simulation::new(2000, 2.0 * MIN_DAILY_DEVIATION);
    let false_alarms = 1.0 - simulation.frequency(&[0.05; 15], Trend::Steady);
    println!("noisy: {false_alarms:.4}");
    assert!(false_alarms < 0.06, "{false_alarms}");
}

#[test]
fn a_real_change_is_found_9_times_in_10() {
    let after_a_week = |usual: f64, tonight: f64| [vec![usual; 7], vec![tonight]].concat();
    for (sessions, shares, trend) in [
        (400, after_a_week(0.05, 0.15), Trend::Growing),
        (4000, after_a_week(0.05, 0.11), Trend::Growing),
        (400, vec![0.02, 0.03, 0.05, 0.08, 0.14], Trend::Growing),
        (400, after_a_week(0.1, 0.025), Trend::Fading),
        (400, after_a_week(0.03, 0.0), Trend::Fading),
        (400, after_a_week(0.0, 0.02), Trend::New),
        (400, vec![0.0, 0.0, 0.0, 0.025], Trend::New),
        (400, vec![0.0, 0.0, 0.0, 0.04, 0.04], Trend::New),
    ] {
        let power = Simulation::new(sessions, MIN_DAILY_DEVIATION).frequency(&shares, trend);
        println!("{sessions} {shares:?}: {power:.3}");
        assert!(power >= 0.9, "{sessions} {shares:?}: {power}");
    }
}

#[test]
fn nothing_is_new_on_a_first_night_or_after_its_third_day() {
    let mut simulation = Simulation::new(400, 0.0);
    assert_eq!(simulation.frequency(&[0.3], Trend::Steady), 1.0);
    assert_eq!(
        simulation.frequency(&[0.0, 0.3, 0.3, 0.3, 0.3], Trend::New),
        0.0
    );
}
