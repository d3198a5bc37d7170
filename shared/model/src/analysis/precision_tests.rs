//! Checks samples that are sized for a precision against simulated nights.

use crate::analysis::Forecast;
use crate::analysis::history;
use crate::analysis::simulation::{
    Agent, Frequency, Labels, Noise, ORDINARY, Simulation, Trouble, repeats,
};
use crate::collection::{SamplingRule, Share};
use crate::judging::BUILT_IN_METRICS;
use crate::judging::Metric;
use crate::judging::metric::{ANSWER_RATE, ANSWER_RATE_METRIC, JUDGE_SCORE, RESOLUTION};
use crate::stats::precision::{MAX_SESSIONS, Spread, sessions_for_half_width};
use crate::stats::regression::MIN_SESSIONS;

/// The built-in metrics and the answer rate are tested each night.
const METRICS_TESTED: usize = 7;

fn spread(simulation: &Simulation, name: &str) -> Spread {
    let nights = simulation.nights.iter();
    let recent: Vec<_> = nights.map(|night| night.summary.metrics[name]).collect();
    Spread::new(Metric::built_in(name).unwrap(), &recent)
}

#[test]
fn a_sample_of_the_forecast_size_has_about_that_precision_and_still_covers() {
    const HALF_WIDTH: f64 = 0.06;
    let mut covered = Frequency::default();
    for (noise, seed) in [Noise::Normal, Noise::Steps, Noise::RareFailures]
        .into_iter()
        .zip(0..)
    {
        let agent = Agent {
            sessions: 60,
            noise,
            daily_std_dev: 0.0,
            ..ORDINARY
        };
        let mut simulation = Simulation::new(agent, seed).after_steady_nights(7);
        let truth = simulation.draw_sessions(30_000, Trouble::default()).summary;
        let spreads = BUILT_IN_METRICS
            .each_ref()
            .map(|metric| spread(&simulation, &metric.name));
        let sessions = sessions_for_half_width(HALF_WIDTH, &spreads);

        for _ in 0..repeats(80) {
            let summary = simulation
                .draw_sessions(sessions, Trouble::default())
                .summary;
            let mut widest = 0.0;
            for metric in &BUILT_IN_METRICS {
                let found = summary.metrics[&*metric.name];
                widest = f64::max(widest, (found.high - found.low) / 2.0);
                let true_mean = truth.metrics[&*metric.name].mean;
                covered.add((found.low..=found.high).contains(&true_mean));
            }
            assert!(
                (widest / HALF_WIDTH - 1.0).abs() < 0.25,
                "{noise:?}: {widest}"
            );
        }
    }
    println!("Intervals that cover: {covered}");
    assert!((0.92..=0.98).contains(&covered.rate()), "{covered}");
}

#[test]
fn the_forecast_interval_of_a_turns_metric_allows_for_sessions_of_unequal_length() {
    let mut simulation = Simulation::new(ORDINARY, 0).after_steady_nights(4);
    let forecast = spread(&simulation, JUDGE_SCORE).half_width(2000);
    let found = simulation
        .draw_sessions(2000, Trouble::default())
        .summary
        .metrics[JUDGE_SCORE];
    let half_width = (found.high - found.low) / 2.0;
    assert!(
        (half_width / forecast - 1.0).abs() < 0.1,
        "{half_width}, not {forecast}"
    );
}

#[test]
fn the_detectable_drop_is_found_about_nine_times_in_ten_and_half_of_it_is_not() {
    // These scores are seldom at an end of the scale, which would lessen a drop.
    let agent = Agent {
        sessions: 100,
        labels: Labels::None,
        noise: Noise::RareFailures,
        ..ORDINARY
    };
    for name in [JUDGE_SCORE, RESOLUTION] {
        let mut whole = Frequency::default();
        let mut half = Frequency::default();
        for seed in 0..repeats(5) {
            let steady = Simulation::new(agent, seed).after_steady_nights(7);
            let forecast = spread(&steady, name).detectable_drop(agent.sessions, METRICS_TESTED);
            // One session in twenty has failed already, and cannot fall.
            let drop = forecast.unwrap() / 0.95;
            let mut draws = steady.clone();
            for _ in 0..8 {
                for (drop, found) in [(drop, &mut whole), (drop / 2.0, &mut half)] {
                    let mut night = draws.draw_sessions(agent.sessions, Trouble::drop_of(drop));
                    night.day = steady.day;
                    history::raise_alarms(&mut night, &steady.nights);
                    found.add(night.summary.has_regressed(name));
                }
            }
        }
        println!("Detectable drop of {name} found: {whole}; half of it: {half}");
        assert!(whole.rate() >= 0.8, "{name}: {whole}");
        assert!(half.rate() <= 0.4, "{name}: {half}");
    }
}

#[test]
fn with_no_history_the_sample_is_enough_for_any_metric() {
    let unknown = Spread::new(&BUILT_IN_METRICS[0], &[]);
    // The textbook size for a proportion is (1.96 / 0.02)² / 4, which is 2,401.
    let sessions = sessions_for_half_width(0.02, &[unknown]);
    assert!((2390..=2410).contains(&sessions), "{sessions}");
    assert!(unknown.half_width(sessions) <= 0.02);
    assert!(unknown.half_width(sessions - 1) > 0.02);

    assert_eq!(sessions_for_half_width(0.5, &[unknown]), MIN_SESSIONS);
    assert_eq!(
        sessions_for_half_width(0.0, &[unknown]),
        MAX_SESSIONS as u64
    );
    assert_eq!(unknown.detectable_drop(4, METRICS_TESTED), None);
}

#[test]
fn a_metric_that_never_varies_still_needs_the_sessions_of_the_rule_of_three() {
    let simulation = Simulation::new(ORDINARY, 0).after_steady_nights(1);
    let always_answers = simulation.last().summary.metrics[ANSWER_RATE];
    let spread = Spread::new(&ANSWER_RATE_METRIC, &[always_answers]);
    // The interval then reaches about 3 / sessions below 1.
    assert_eq!(sessions_for_half_width(0.02, &[spread]), 74);
}

fn forecast(simulation: &Simulation) -> Forecast {
    let nights = simulation.nights.iter();
    let earlier: Vec<_> = nights.map(|night| &night.summary).collect();
    Forecast::new(&[], &earlier)
}

/// Runs a night that is sized from the earlier ones, and returns the turns that it judged.
fn run_sized_night(simulation: &mut Simulation, day_sessions: usize, trouble: Trouble) -> u64 {
    let rule = SamplingRule {
        agent_id: "billing",
        day: simulation.day,
        share: Share::ALL,
        limit: None,
    };
    let rule = rule.at_most(Some(forecast(simulation).sessions_for(0.02)));
    let night = simulation.draw_sessions(rule.sample_size(day_sessions) as u64, trouble);
    simulation.add(night);
    simulation.last().summary.turns
}

#[test]
fn a_million_turns_cost_no_more_than_20_000_and_the_intervals_cover() {
    const TURNS_PER_SESSION: usize = 3;
    let agent = Agent {
        daily_std_dev: 0.0,
        ..ORDINARY
    };
    let mut whole_day = Simulation::new(agent, 1000);
    let truth = whole_day.draw_sessions(60_000, Trouble::default()).summary;
    let mut covered = Frequency::default();
    let mut judged_turns = [0, 0];
    let nights = repeats(20);
    for (seed, day_turns) in [20_000, 1_000_000].into_iter().enumerate() {
        let mut simulation = Simulation::new(agent, seed as u64);
        for _ in 0..nights {
            let day_sessions = day_turns / TURNS_PER_SESSION;
            judged_turns[seed] +=
                run_sized_night(&mut simulation, day_sessions, Trouble::default());
            for metric in &BUILT_IN_METRICS {
                let found = simulation.last().summary.metrics[&*metric.name];
                assert!((found.high - found.low) / 2.0 < 0.022, "{found}");
                let true_mean = truth.metrics[&*metric.name].mean;
                covered.add((found.low..=found.high).contains(&true_mean));
            }
        }
    }
    let [small, large] = judged_turns.map(|turns| turns / nights);
    println!("Turns judged a night: {small} and {large}. Intervals that cover: {covered}");
    assert!(small < 6000 && large as f64 <= small as f64 * 1.03);
    assert!(covered.rate() >= 0.9, "{covered}");
}

#[test]
fn the_sample_grows_the_night_after_a_regression_makes_scores_vary_more() {
    let mut simulation = Simulation::new(ORDINARY, 0).after_steady_nights(7);
    let usual = forecast(&simulation).sessions_for(0.02);
    simulation.run(Trouble::drop_of(0.3));
    let after_drop = forecast(&simulation).sessions_for(0.02);
    assert!(usual < 1800 && after_drop > 2300, "{usual}, {after_drop}");
}
