//! How well a judge agrees with labels, and a run's mean corrected by them.

use std::collections::HashSet;

use serde::Serialize;

use super::{Clusters, Estimate, mean, t_above, tidy};
use crate::turn::{Answer, Turn};

const RESAMPLES: usize = 1000;
/// A score from here up counts as a yes.
const YES: f64 = 0.5;

/// One item, as the judge scored it and as it is labelled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub session: u64,
    pub judge: f64,
    pub label: f64,
}

/// A figure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Ranged {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl std::fmt::Display for Ranged {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} ({:.2} to {:.2})", self.value, self.low, self.high)
    }
}

/// A figure is `None` where the pairs cannot give it, as with labels that are all alike.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Agreement {
    pub n: usize,
    pub sessions: u64,
    /// The judge's score less the label, on average.
    pub bias: Ranged,
    pub mean_absolute_error: Ranged,
    /// How often both say yes, or both no.
    pub agreement: Ranged,
    pub kappa: Option<Ranged>,
    pub correlation: Option<Ranged>,
    pub auc: Option<Ranged>,
}

impl Agreement {
    /// A session's pairs must come together. `None` with no pairs.
    pub fn of(pairs: &[Pair]) -> Option<Self> {
        let share = |value: fn(&Pair) -> f64| clustered(pairs, value).estimate(0);
        let ranged = |found: Estimate| Ranged {
            value: found.mean,
            low: found.low,
            high: found.high,
        };
        let agreeing = share(|pair| f64::from((pair.judge >= YES) == (pair.label >= YES)))?;
        let (bias, error, freedom) = clustered(pairs, |pair| pair.judge - pair.label).moments()?;
        Some(Self {
            n: pairs.len(),
            sessions: agreeing.sessions,
            bias: around(bias, reach(error, freedom, agreeing.sessions), -1.0),
            mean_absolute_error: ranged(share(|pair| (pair.judge - pair.label).abs())?),
            agreement: ranged(agreeing),
            kappa: resampled(pairs, kappa, true),
            correlation: resampled(pairs, correlation, true),
            auc: resampled(pairs, auc, false),
        })
    }
}

/// Prediction-powered inference: the judge's mean over the run, less its bias on a random part of it.
pub fn corrected(run: &Estimate, pairs: &[Pair]) -> Option<Ranged> {
    let differences = clustered(pairs, |pair| pair.judge - pair.label);
    let (bias, error, freedom) = differences.moments()?;
    let sessions = pairs.chunk_by(|a, b| a.session == b.session).count() as u64;
    Some(around(
        run.mean - bias,
        reach(error.hypot(run.std_error), freedom, sessions),
        0.0,
    ))
}

/// A judge without a model: the share of the answer's words that are in none of the turn's evidence.
pub fn word_overlap_baseline(turn: &Turn) -> Option<f64> {
    let words = |text: &str| -> Vec<String> {
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let Answer::Delivered(answer) = &turn.answer else {
        return None;
    };
    let known: HashSet<_> = turn
        .evidence
        .iter()
        .flat_map(|evidence| words(&evidence.text))
        .collect();
    Some(mean(
        words(answer)
            .iter()
            .map(|word| f64::from(!known.contains(word))),
    ))
    .filter(|share| share.is_finite())
}

fn clustered(pairs: &[Pair], value: fn(&Pair) -> f64) -> Clusters {
    let mut clusters = Clusters::default();
    pairs
        .iter()
        .for_each(|pair| clusters.add(pair.session, value(pair)));
    clusters
}

/// Half an interval's width. Even differences that are all alike could move by one session's worth.
fn reach(error: f64, freedom: f64, sessions: u64) -> f64 {
    (t_above(0.025, freedom) * error).max(1.0 / sessions as f64)
}

fn around(value: f64, reach: f64, least: f64) -> Ranged {
    let [value, low, high] =
        [value, value - reach, value + reach].map(|bound| tidy(bound.clamp(least, 1.0)));
    Ranged { value, low, high }
}

/// The interval comes from drawing whole sessions again, with a fixed seed.
fn resampled(pairs: &[Pair], figure: fn(&[Pair]) -> f64, signed: bool) -> Option<Ranged> {
    let value = Some(figure(pairs)).filter(|value| value.is_finite())?;
    let (sessions, mut random) = (
        pairs
            .chunk_by(|a, b| a.session == b.session)
            .collect::<Vec<_>>(),
        fastrand::Rng::with_seed(0),
    );
    let draw = |_| {
        figure(
            &sessions
                .iter()
                .flat_map(|_| sessions[random.usize(..sessions.len())])
                .copied()
                .collect::<Vec<_>>(),
        )
    };
    let mut draws: Vec<_> = (0..RESAMPLES)
        .map(draw)
        .filter(|value| value.is_finite())
        .collect();
    draws.sort_by(f64::total_cmp);
    let at = |share: f64| {
        draws
            .get((draws.len() as f64 * share) as usize)
            .copied()
            .map(tidy)
    };
    // Resampling cannot show a kind of session that the sample lacks, so the interval is never narrower than a few of those.
    let (unseen, least) = (1.5 / sessions.len() as f64, if signed { -1.0 } else { 0.0 });
    let floor = around(value, unseen * (1.0 - least), least);
    Some(Ranged {
        value: tidy(value),
        low: at(0.025)?.min(floor.low),
        high: at(0.975)?.max(floor.high),
    })
}

fn kappa(pairs: &[Pair]) -> f64 {
    let share = |holds: fn(&Pair) -> bool| mean(pairs.iter().map(|pair| f64::from(holds(pair))));
    let (judge, label) = (
        share(|pair| pair.judge >= YES),
        share(|pair| pair.label >= YES),
    );
    if label == 0.0 || label == 1.0 {
        return f64::NAN;
    }
    let by_chance = judge * label + (1.0 - judge) * (1.0 - label);
    (share(|pair| (pair.judge >= YES) == (pair.label >= YES)) - by_chance) / (1.0 - by_chance)
}

fn correlation(pairs: &[Pair]) -> f64 {
    let (judge, label) = (
        mean(pairs.iter().map(|pair| pair.judge)),
        mean(pairs.iter().map(|pair| pair.label)),
    );
    let moment = |of: fn(f64, f64) -> f64| {
        mean(
            pairs
                .iter()
                .map(|pair| of(pair.judge - judge, pair.label - label)),
        )
    };
    let spreads = [moment(|a, _| a * a), moment(|_, b| b * b)];
    if spreads.iter().any(|spread| *spread < 1e-18) {
        f64::NAN
    } else {
        moment(|a, b| a * b) / (spreads[0] * spreads[1]).sqrt()
    }
}

/// The chance that the judge scores a labelled yes above a labelled no. A tie counts half.
fn auc(pairs: &[Pair]) -> f64 {
    let mut sorted = pairs.to_vec();
    sorted.sort_unstable_by(|a, b| a.judge.total_cmp(&b.judge));
    let (mut wins, mut yeses, mut noes) = (0.0, 0.0, 0.0);
    for tied in sorted.chunk_by(|a, b| a.judge == b.judge) {
        let yes = tied.iter().filter(|pair| pair.label >= YES).count() as f64;
        let no = tied.len() as f64 - yes;
        wins += yes * (noes + no / 2.0);
        (yeses, noes) = (yeses + yes, noes + no);
    }
    wins / (yeses * noes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Twenty sessions of three turns.
    fn pairs() -> Vec<Pair> {
        let pair = |n: u64| {
            let label = ((n / 3 * 7 + n % 3) % 5) as f64 / 4.0;
            Pair {
                session: n / 3,
                label,
                judge: (label * 0.5 + (n * n % 11) as f64 / 16.0).min(1.0),
            }
        };
        (0..60).map(pair).collect()
    }

    /// The values are those of scikit-learn, SciPy, and statsmodels with errors clustered by session.
    #[test]
    fn the_figures_match_an_independent_implementation() {
        let found = Agreement::of(&pairs()).unwrap();
        let values = [
            found.kappa,
            found.correlation,
            found.auc,
            Some(found.mean_absolute_error),
        ]
        .map(|figure| figure.unwrap().value);
        assert_eq!(values, [0.563758, 0.697916, 0.873843, 0.205208]);
        assert_eq!(
            found.bias,
            Ranged {
                value: -0.003125,
                low: -0.070028,
                high: 0.063778
            }
        );
        let run = Estimate {
            mean: 0.6,
            std_error: 0.01,
            ..Estimate::default()
        };
        assert_eq!(
            corrected(&run, &pairs()),
            Some(Ranged {
                value: 0.603125,
                low: 0.533025,
                high: 0.673225
            })
        );
    }

    #[test]
    fn the_corrected_mean_covers_the_truth_that_a_lenient_judge_misses() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut covers = |_: &u32| {
            let mut pair = |session| {
                let label = f64::from(random.f64() < 0.6);
                Pair {
                    session,
                    label,
                    judge: if random.f64() < 0.4 { 1.0 } else { label },
                }
            };
            let all: Vec<_> = (0..500).map(&mut pair).collect();
            let run = clustered(&all, |pair| pair.judge).estimate(0).unwrap();
            assert!(run.low > 0.6);
            corrected(&run, &all[..60]).is_some_and(|found| (found.low..=found.high).contains(&0.6))
        };
        let covered = (0..1000).filter(&mut covers).count();
        assert!((930..=970).contains(&covered), "{covered}");
    }

    #[test]
    fn a_few_perfect_pairs_prove_little() {
        let pairs: Vec<_> = (0..6)
            .map(|session| Pair {
                session,
                judge: (session % 2) as f64,
                label: (session % 2) as f64,
            })
            .collect();
        assert_eq!(
            Agreement::of(&pairs).unwrap().auc,
            Some(Ranged {
                value: 1.0,
                low: 0.75,
                high: 1.0
            })
        );
    }

    #[test]
    fn labels_that_are_all_alike_give_no_made_up_figure() {
        let alike: Vec<_> = (0..5)
            .map(|session| Pair {
                session,
                judge: 0.8,
                label: 0.8,
            })
            .collect();
        let found = Agreement::of(&alike).unwrap();
        assert_eq!([found.kappa, found.correlation, found.auc], [None; 3]);
        assert_eq!(
            (found.bias, Agreement::of(&[])),
            (
                Ranged {
                    value: 0.0,
                    low: -0.2,
                    high: 0.2
                },
                None
            )
        );
    }
}
