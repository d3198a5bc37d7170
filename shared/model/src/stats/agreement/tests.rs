use fastrand::Rng;

use super::*;

fn ranged(value: f64, low: f64, high: f64) -> Ranged {
    Ranged { value, low, high }
}

/// Returns twenty sessions of three turns, in which the scores follow the labels loosely.
fn reference_pairs() -> Vec<Pair> {
    let mut pairs = Vec::new();
    for position in 0..60_u64 {
        let session = position / 3;
        let turn = position % 3;
        let label = ((session * 7 + turn) % 5) as f64 / 4.0;
        let noise = (position * position % 11) as f64 / 16.0;
        pairs.push(Pair {
            session,
            label,
            judge: (label * 0.5 + noise).min(1.0),
        });
    }
    pairs
}

/// The values are those of scikit-learn, SciPy, and statsmodels with errors clustered by session.
#[test]
fn the_figures_match_an_independent_implementation() {
    let pairs = reference_pairs();
    let found = Agreement::of(&pairs).unwrap();
    assert_eq!(found.kappa.unwrap().value, 0.563758);
    assert_eq!(found.correlation.unwrap().value, 0.697916);
    assert_eq!(found.auc.unwrap().value, 0.873843);
    assert_eq!(found.mean_absolute_error.value, 0.205208);
    assert_eq!(found.bias, ranged(-0.003125, -0.070028, 0.063778));

    let run = Estimate {
        mean: 0.6,
        std_error: 0.01,
        ..Estimate::default()
    };
    let expected = ranged(0.603125, 0.533025, 0.673225);
    assert_eq!(corrected(&run, &pairs), Some(expected));
}

const TRUE_MEAN: f64 = 0.6;

/// Draws a yes-or-no label, and the score of a judge that says yes blindly four times in ten.
fn leniently_judged(session: u64, random: &mut Rng) -> Pair {
    let label = f64::from(random.f64() < TRUE_MEAN);
    let judge = if random.f64() < 0.4 { 1.0 } else { label };
    Pair {
        session,
        judge,
        label,
    }
}

#[test]
fn the_corrected_mean_covers_the_truth_that_a_lenient_judge_misses() {
    let mut random = Rng::with_seed(4);
    let mut covered = 0;
    for _ in 0..1000 {
        let whole_run: Vec<_> = (0..500)
            .map(|session| leniently_judged(session, &mut random))
            .collect();
        let scores = by_session(&whole_run, |pair| pair.judge);
        let uncorrected = scores.estimate(0).unwrap();
        assert!(uncorrected.low > TRUE_MEAN);

        let labelled = &whole_run[..60];
        let found = corrected(&uncorrected, labelled).unwrap();
        if (found.low..=found.high).contains(&TRUE_MEAN) {
            covered += 1;
        }
    }
    assert!((930..=970).contains(&covered), "{covered}");
}

/// Returns a session for each label, in which the judge's score equals the label.
fn perfectly_judged(labels: &[f64]) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (&label, session) in labels.iter().zip(0..) {
        pairs.push(Pair {
            session,
            judge: label,
            label,
        });
    }
    pairs
}

#[test]
fn a_few_perfect_pairs_prove_little() {
    let pairs = perfectly_judged(&[0.0, 1.0, 0.0, 1.0, 0.0, 1.0]);
    let found = Agreement::of(&pairs).unwrap();
    assert_eq!(found.auc, Some(ranged(1.0, 0.75, 1.0)));
}

#[test]
fn labels_that_are_all_alike_give_no_made_up_figure() {
    let found = Agreement::of(&perfectly_judged(&[0.8; 5])).unwrap();
    assert_eq!(found.kappa, None);
    assert_eq!(found.correlation, None);
    assert_eq!(found.auc, None);
    assert_eq!(found.bias, ranged(0.0, -0.2, 0.2));
}

#[test]
fn no_pairs_give_no_agreement() {
    assert_eq!(Agreement::of(&[]), None);
}
