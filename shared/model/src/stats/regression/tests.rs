use std::f64::consts::TAU;

use fastrand::Rng;

use super::*;
use crate::stats::Clusters;

const SESSIONS_PER_NIGHT: u64 = 200;
const SESSION_STD_DEV: f64 = 0.2;
const DAILY_STD_DEV: f64 = 0.01;
const NIGHTS_OF_HISTORY: usize = 7;
const METRICS_TESTED: usize = 6;

/// Draws from the standard normal distribution, by the Box-Muller transform.
fn standard_normal(random: &mut Rng) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    let angle = TAU * random.f64();
    radius * angle.cos()
}

#[derive(Clone, Copy)]
struct SimulatedMetric {
    true_mean: f64,
    is_flag: bool,
    higher_is_worse: bool,
}

impl SimulatedMetric {
    fn score(true_mean: f64) -> Self {
        Self {
            true_mean,
            is_flag: false,
            higher_is_worse: false,
        }
    }

    fn flag(true_mean: f64) -> Self {
        Self {
            is_flag: true,
            ..Self::score(true_mean)
        }
    }

    fn draw_night(self, random: &mut Rng) -> Estimate {
        let mean_of_the_day = self.true_mean + DAILY_STD_DEV * standard_normal(random);
        let mut clusters = Clusters::default();
        for session in 0..SESSIONS_PER_NIGHT {
            let score = if self.is_flag {
                f64::from(random.f64() < mean_of_the_day)
            } else {
                mean_of_the_day + SESSION_STD_DEV * standard_normal(random)
            };
            clusters.add(session, score);
        }
        clusters.estimate(SESSIONS_PER_NIGHT).unwrap()
    }

    fn draw_nights(self, count: usize, random: &mut Rng) -> Vec<Estimate> {
        (0..count).map(|_| self.draw_night(random)).collect()
    }
}

#[test]
fn at_most_one_steady_night_in_100_raises_an_alarm() {
    const NIGHTS: usize = 2000;
    let metrics: [SimulatedMetric; METRICS_TESTED] = [
        SimulatedMetric::score(0.7),
        SimulatedMetric::score(0.7),
        SimulatedMetric {
            higher_is_worse: true,
            ..SimulatedMetric::score(0.3)
        },
        SimulatedMetric::score(0.6),
        SimulatedMetric::flag(0.7),
        SimulatedMetric::flag(0.9),
    ];
    let mut random = Rng::with_seed(2);
    let mut has_alarm = [false; NIGHTS];
    for metric in metrics {
        let series = metric.draw_nights(NIGHTS_OF_HISTORY + NIGHTS, &mut random);
        for (night, window) in series.windows(NIGHTS_OF_HISTORY + 1).enumerate() {
            let (tonight, earlier) = window.split_last().unwrap();
            let found = find(tonight, earlier, metric.higher_is_worse, METRICS_TESTED);
            has_alarm[night] |= found.is_some();
        }
    }
    let alarms = has_alarm.iter().filter(|alarm| **alarm).count();
    assert!(alarms <= NIGHTS / 100, "{alarms} in {NIGHTS}");
}

/// Returns how often in 1,000 simulations a change of the true mean is found to be a regression.
fn alarms_in_1000(change: f64, random: &mut Rng) -> usize {
    let mut alarms = 0;
    for _ in 0..1000 {
        let earlier = SimulatedMetric::score(0.7).draw_nights(NIGHTS_OF_HISTORY, random);
        let tonight = SimulatedMetric::score(0.7 + change).draw_night(random);
        if find(&tonight, &earlier, false, METRICS_TESTED).is_some() {
            alarms += 1;
        }
    }
    alarms
}

#[test]
fn a_drop_of_a_tenth_is_found_nine_times_in_ten_and_a_rise_never() {
    let mut random = Rng::with_seed(3);
    let drops_found = alarms_in_1000(-0.1, &mut random);
    assert!(drops_found >= 900, "{drops_found} in 1000");
    let rises_found = alarms_in_1000(0.1, &mut random);
    assert_eq!(rises_found, 0);
}

fn scores(mean: f64, n: u64) -> Estimate {
    Estimate {
        mean,
        n,
        ..Estimate::default()
    }
}

#[test]
fn the_intent_that_moved_is_named_and_not_the_one_that_is_always_low() {
    let earlier = [
        ("bill", scores(0.9, 50)),
        ("cancel", scores(0.4, 20)),
        ("plan", scores(0.9, 30)),
    ];
    let tonight = [
        ("bill", scores(0.7, 50)),
        ("cancel", scores(0.4, 20)),
        ("plan", scores(0.9, 30)),
    ];
    let regression = Regression {
        mean: 0.7,
        usual: 0.8,
        change: -0.1,
        threshold: 0.05,
        nights: 7,
    };
    let expected = Cause {
        intent: "bill".into(),
        mean: 0.7,
        usual: Some(0.9),
        share: 1.0,
    };
    assert_eq!(causes(&regression, &tonight, &earlier), [expected]);
}
