//! Whether tonight's mean is worse than recent nights', by more than chance and ordinary days explain.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Estimate, mean, t_above, tidy};

pub const FEWEST_NIGHTS: usize = 3;
const FEWEST_SESSIONS: u64 = 5;
/// The chance of a false alarm in a steady night, over all its metrics.
const FALSE_ALARMS: f64 = 0.005;
/// A smaller change is not worth a morning, however sure it is.
const SMALLEST_CHANGE: f64 = 0.03;
/// Days differ by at least this much, whatever a short history shows.
const LEAST_DAILY_SPREAD: f64 = 0.01;
/// Intents are named until they explain this share of the change.
const EXPLAINED: f64 = 0.6;
const MOST_CAUSES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Regression {
    pub mean: f64,
    /// The mean of the earlier nights' means.
    pub usual: f64,
    pub change: f64,
    /// The least change that counts, given the noise.
    pub threshold: f64,
    pub nights: usize,
}

/// `metrics` is how many are tested tonight.
pub fn find(
    tonight: &Estimate,
    earlier: &[Estimate],
    higher_is_worse: bool,
    metrics: usize,
) -> Option<Regression> {
    let earlier: Vec<_> = earlier
        .iter()
        .filter(|night| night.sessions >= FEWEST_SESSIONS)
        .collect();
    if earlier.len() < FEWEST_NIGHTS || tonight.sessions < FEWEST_SESSIONS {
        return None;
    }
    let (nights, sessions) = (earlier.len() as f64, tonight.sessions as f64);
    let usual = mean(earlier.iter().map(|night| night.mean));
    let sampling = mean(earlier.iter().map(|night| night.std_error.powi(2)));
    let between = earlier
        .iter()
        .map(|night| (night.mean - usual).powi(2))
        .sum::<f64>()
        / (nights - 1.0);
    let daily = (between - sampling).max(LEAST_DAILY_SPREAD.powi(2));
    // A night whose few scores happen to agree is no surer than a usual night of its size.
    let for_its_size = mean(
        earlier
            .iter()
            .map(|night| night.std_error.powi(2) * night.sessions as f64),
    ) / sessions;
    let own = tonight.std_error.powi(2).max(for_its_size);
    let variance = own + daily + (sampling + daily) / nights;
    // Satterthwaite's degrees of freedom: a daily spread that only a few nights show is itself unsure.
    let measured = (daily - LEAST_DAILY_SPREAD.powi(2)) * (1.0 + 1.0 / nights);
    let freedom = variance.powi(2)
        / (own.powi(2) / (sessions - 1.0) + measured.powi(2) / (nights - 1.0) + 1e-30);

    let threshold =
        (t_above(FALSE_ALARMS / metrics as f64, freedom) * variance.sqrt()).max(SMALLEST_CHANGE);
    let change = tonight.mean - usual;
    (if higher_is_worse { change } else { -change } > threshold).then(|| Regression {
        mean: tonight.mean,
        usual: tidy(usual),
        change: tidy(change),
        threshold: tidy(threshold),
        nights: earlier.len(),
    })
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    pub intent: String,
    pub mean: f64,
    /// Unknown for an intent that is new.
    pub usual: Option<f64>,
    /// Its part of the change, through its own scores or through becoming more common.
    pub share: f64,
}

/// The intents that explain most of a regression. `earlier` lists an intent once for each night.
pub fn causes(
    regression: &Regression,
    tonight: &[(&str, Estimate)],
    earlier: &[(&str, Estimate)],
) -> Vec<Cause> {
    let mut before = BTreeMap::<&str, (f64, f64)>::new();
    for (intent, night) in earlier {
        let (total, count) = before.entry(intent).or_default();
        (*total, *count) = (
            *total + night.mean * night.n as f64,
            *count + night.n as f64,
        );
    }
    let [scores_now, scores_before] =
        [tonight, earlier].map(|all| all.iter().map(|(_, part)| part.n as f64).sum::<f64>());
    let cause = |(intent, now): &(&str, Estimate)| {
        let then = before.get(intent);
        let pull_then = then.map_or(0.0, |(total, count)| {
            (total - count * regression.usual) / scores_before
        });
        let pull_now = now.n as f64 * (now.mean - regression.usual) / scores_now;
        Cause {
            intent: intent.to_string(),
            mean: now.mean,
            usual: then.map(|(total, count)| tidy(total / count)),
            share: tidy((pull_now - pull_then) / regression.change),
        }
    };
    let mut causes: Vec<_> = tonight
        .iter()
        .map(cause)
        .filter(|cause| cause.share > 0.0)
        .collect();
    causes.sort_by(|a, b| b.share.total_cmp(&a.share));
    let mut explained = 0.0;
    let is_needed = |cause: &Cause| {
        explained += cause.share;
        explained - cause.share < EXPLAINED
    };
    causes
        .into_iter()
        .take_while(is_needed)
        .take(MOST_CAUSES)
        .collect()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::super::{Clusters, normal};
    use super::*;

    /// 200 sessions around `level`. Scores vary by 0.2 between them.
    fn night(random: &mut Rng, level: f64, daily: f64, is_flag: bool) -> Estimate {
        let (level, mut clusters) = (level + daily * normal(random), Clusters::default());
        for session in 0..200 {
            clusters.add(
                session,
                if is_flag {
                    f64::from(random.f64() < level)
                } else {
                    level + 0.2 * normal(random)
                },
            );
        }
        clusters.estimate(200).unwrap()
    }

    fn false_alarms(daily: f64) -> usize {
        let mut random = Rng::with_seed(2);
        let metrics = [
            (0.7, false),
            (0.7, false),
            (0.3, false),
            (0.6, false),
            (0.7, true),
            (0.9, true),
        ];
        let series = metrics.map(|(level, is_flag)| {
            (0..2007)
                .map(|_| night(&mut random, level, daily, is_flag))
                .collect::<Vec<_>>()
        });
        let alarms = |n: &usize| {
            series
                .iter()
                .enumerate()
                .any(|(m, all)| find(&all[*n], &all[n - 7..*n], m == 2, 6).is_some())
        };
        (7..2007).filter(alarms).count()
    }

    #[test]
    fn at_most_one_steady_night_in_100_raises_an_alarm() {
        assert!(false_alarms(0.01) <= 20, "{} in 2000", false_alarms(0.01));
    }

    #[test]
    fn a_drop_of_a_tenth_is_found_nine_times_in_ten_and_a_rise_never() {
        let mut random = Rng::with_seed(3);
        let mut found = |change: f64| {
            let mut once = |_: &u32| {
                let week: Vec<_> = (0..7)
                    .map(|_| night(&mut random, 0.7, 0.01, false))
                    .collect();
                find(
                    &night(&mut random, 0.7 + change, 0.01, false),
                    &week,
                    false,
                    6,
                )
                .is_some()
            };
            (0..1000).filter(&mut once).count()
        };
        let (drops, rises) = (found(-0.1), found(0.1));
        assert!(drops >= 900 && rises == 0, "{drops} and {rises} in 1000");
    }

    #[test]
    fn the_intent_that_moved_is_named_and_not_the_one_that_is_always_low() {
        let part = |mean, n| Estimate {
            mean,
            n,
            ..Estimate::default()
        };
        let earlier = [
            ("bill", part(0.9, 50)),
            ("cancel", part(0.4, 20)),
            ("plan", part(0.9, 30)),
        ];
        let tonight = [
            ("bill", part(0.7, 50)),
            ("cancel", part(0.4, 20)),
            ("plan", part(0.9, 30)),
        ];
        let regression = Regression {
            mean: 0.7,
            usual: 0.8,
            change: -0.1,
            threshold: 0.05,
            nights: 7,
        };
        assert_eq!(
            causes(&regression, &tonight, &earlier),
            [Cause {
                intent: "bill".into(),
                mean: 0.7,
                usual: Some(0.9),
                share: 1.0
            }]
        );
    }
}
