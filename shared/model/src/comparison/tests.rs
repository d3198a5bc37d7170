use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::analysis::{Analysis, Gaps, SessionScores, TurnScores, VerdictState};
use crate::ids::RunId;
use crate::judging::metric::{HALLUCINATION, JUDGE_SCORE, RESOLUTION};
use crate::judging::{BUILT_IN_METRICS, Scores};
use crate::stats::Clusters;

const TRIALS: usize = 400;

/// Draws a run in which session `n` has a difficulty of its own, which the seed of `cases` fixes.
/// `shift` is added to the expected value of every metric.
fn run(cases: u64, sessions: usize, shift: f64, noise: &mut Rng) -> Vec<SessionScores> {
    let mut of_cases = Rng::with_seed(cases);
    let mut drawn = Vec::new();
    for number in 0..sessions {
        let level = 0.3 + 0.5 * of_cases.f64() + shift;
        let score = |noise: &mut Rng| level + 0.2 * (noise.f64() - 0.5);
        let scored = |scores: Scores| VerdictState::Scored(scores, Gaps::default());
        let turns = (0..of_cases.usize(1..5)).map(|position| TurnScores {
            item_id: RunId::from("r").batch(1).item(10 * number + position),
            dimensions: Default::default(),
            repeated: false,
            intent_streak: 0,
            ungrounded: None,
            verdict: scored(
                [JUDGE_SCORE, HALLUCINATION]
                    .map(|name| (name.into(), score(noise)))
                    .into(),
            ),
        });
        let turns = turns.collect();
        let is_resolved = f64::from(noise.f64() < level);
        drawn.push(SessionScores {
            session_id: format!("{cases}-{number}"),
            turns,
            verdict: scored([(RESOLUTION.into(), is_resolved)].into()),
        });
    }
    drawn
}

fn compare_runs(a: &[SessionScores], b: &[SessionScores]) -> (Differences, Pairs) {
    let [of_a, of_b] = [a, b].map(|sessions| {
        let mut analysis = Analysis::new(&[], Vec::new());
        sessions.iter().for_each(|session| analysis.add(session));
        analysis.summary()
    });
    let mut first = FirstRun::new(&BUILT_IN_METRICS, &of_a);
    a.iter().for_each(|session| first.add(session));
    let mut pairing = Pairing::new(Arc::new(first), &of_b);
    b.iter().for_each(|session| pairing.add(session));
    let pairs = pairing.finish();
    let [a, b] = [of_a, of_b].map(|summary| {
        [DayEstimates {
            day: NaiveDate::MIN,
            metrics: summary.metrics,
            sampled_share: 1.0,
        }]
    });
    (compare(&BUILT_IN_METRICS, &a, &b, &pairs), pairs)
}

#[test]
fn intervals_cover_the_true_difference_and_an_unchanged_agent_passes() {
    let mut noise = Rng::with_seed(1);
    for (sessions, is_paired) in [(8, true), (8, false), (40, true), (40, false)] {
        let mut covered = BTreeMap::<String, usize>::new();
        let mut failed_gates = 0;
        for trial in 0..TRIALS as u64 {
            let cases_of_b = if is_paired { trial } else { trial + 1000 };
            let a = run(trial, sessions, 0.0, &mut noise);
            let b = run(cases_of_b, sessions, 0.0, &mut noise);
            let (differences, _) = compare_runs(&a, &b);
            failed_gates += usize::from(!differences.clearly_worse.is_empty());
            for (name, metric) in differences.metrics {
                *covered.entry(name).or_default() += usize::from(metric.outcome == Change::Unclear);
            }
        }
        assert_eq!(covered.len(), 3);
        for (name, times) in covered {
            assert!(times * 100 >= TRIALS * 93, "{sessions} {name}: {times}");
        }
        assert!(failed_gates * 100 <= TRIALS * 3, "{failed_gates}");
    }
}

#[test]
fn pairing_finds_a_drop_that_separate_samples_cannot() {
    let mut noise = Rng::with_seed(2);
    let mut times_found = |offset: u64| {
        let finds_it = |trial: &u64| {
            let a = run(*trial, 60, 0.0, &mut noise);
            let b = run(trial + offset, 60, -0.06, &mut noise);
            compare_runs(&a, &b)
                .0
                .clearly_worse
                .contains(&JUDGE_SCORE.to_owned())
        };
        (0..100).filter(finds_it).count()
    };
    assert!(times_found(0) >= 90);
    assert!(times_found(1000) <= 50);
}

#[test]
fn a_fall_is_better_where_higher_is_worse_and_the_largest_change_is_listed_first() {
    let a = run(1, 30, 0.0, &mut Rng::with_seed(3));
    let (same, pairs) = compare_runs(&a, &a);
    assert_eq!(same.metrics[JUDGE_SCORE].outcome, Change::Unclear);
    assert_eq!((pairs.sessions, pairs.changed_most.len()), (30, 0));

    let mut b = run(1, 30, -0.2, &mut Rng::with_seed(3));
    for (session, before) in b.iter_mut().zip(&a) {
        session.verdict = before.verdict.clone();
    }
    let resolved = |session: &SessionScores| session.verdict.score(RESOLUTION) == Some(1.0);
    let broken = b.iter().position(resolved).unwrap();
    b[broken].verdict = VerdictState::Scored([(RESOLUTION.into(), 0.0)].into(), Gaps::default());
    let (changed, pairs) = compare_runs(&a, &b);
    assert_eq!(changed.metrics[JUDGE_SCORE].outcome, Change::Worse);
    assert_eq!(changed.metrics[HALLUCINATION].outcome, Change::Better);
    assert_eq!(changed.clearly_worse, [JUDGE_SCORE]);
    assert_eq!(pairs.changed_most[0].session_id, b[broken].session_id);
    assert_eq!(pairs.changed_most[0].differences[RESOLUTION], -1.0);
}

#[test]
fn an_outsized_session_in_both_runs_does_not_narrow_the_interval() {
    let mut noise = Rng::with_seed(4);
    let mut a = run(1, 40, 0.0, &mut noise);
    let mut b = run(2, 40, 0.0, &mut noise);
    let mut bot = run(3, 1, -0.2, &mut noise).remove(0);
    bot.turns = vec![bot.turns[0].clone(); 500];
    a.push(bot.clone());
    b.push(bot);
    let correlation = compare_runs(&a, &b).1.correlation(JUDGE_SCORE);
    assert!(correlation < 0.2, "{correlation}");
}

#[test]
fn a_busy_day_counts_for_more_than_a_quiet_one_whose_sample_is_as_large() {
    let metric = &BUILT_IN_METRICS[0];
    let day = |score: f64, sampled_share: f64| {
        let mut clusters = Clusters::default();
        (0..100).for_each(|session| clusters.add(session, score));
        DayEstimates {
            day: NaiveDate::MIN,
            metrics: [(metric.name.to_string(), clusters.estimate(0).unwrap())].into(),
            sampled_share,
        }
    };
    let quiet_and_busy = [day(1.0, 0.9), day(0.5, 0.1)];
    let even = [day(0.55, 1.0)];
    let differences = compare(&BUILT_IN_METRICS, &quiet_and_busy, &even, &Pairs::default());
    let found = &differences.metrics[&*metric.name];
    assert_eq!(found.a.mean, 0.55);
    assert_eq!(found.outcome, Change::Unclear);
}
