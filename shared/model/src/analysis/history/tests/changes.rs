//! Nights on which the judge's model, or the agent's model or release, has changed.

use super::{CLEAR_CUT, categories, regression};
use crate::analysis::simulation::{Simulation, Trouble};
use crate::analysis::{Category, DimensionMetric, Finding};
use crate::conversation::{Dimension, Level};
use crate::judging::metric::{ANSWER_RATE, JUDGE_SCORE};

/// Runs a night on which these models gave these numbers of verdicts.
fn run_judged_by(simulation: &mut Simulation, models: &[(&str, u64)], drop: f64) -> Vec<Finding> {
    let mut night = simulation.draw(Trouble::drop_of(drop));
    for (model, verdicts) in models {
        night
            .summary
            .judge_models
            .insert((*model).to_owned(), *verdicts);
    }
    simulation.add(night)
}

fn judged_by_one_model() -> Simulation {
    let mut simulation = Simulation::new(CLEAR_CUT, 0);
    for _ in 0..4 {
        assert_eq!(run_judged_by(&mut simulation, &[("old", 200)], 0.0), []);
    }
    simulation
}

#[test]
fn another_model_behind_the_judge_is_its_own_finding_and_starts_a_new_history() {
    let mut simulation = judged_by_one_model();
    let findings = run_judged_by(&mut simulation, &[("new", 200)], 0.3);
    assert_eq!(categories(&findings), [Category::JudgeModel]);
    assert_eq!(
        findings[0].title,
        "The judge's model changed from old to new"
    );
    let summary = &simulation.last().summary;
    assert!(summary.alarms_off.contains_key(JUDGE_SCORE));
    assert!(!summary.alarms_off.contains_key(ANSWER_RATE));

    for _ in 0..4 {
        assert_eq!(run_judged_by(&mut simulation, &[("new", 200)], 0.3), []);
    }
    run_judged_by(&mut simulation, &[("new", 200)], 0.5);
    assert!(simulation.has_regressed());
}

#[test]
fn a_switch_during_a_night_is_a_change_and_an_occasional_fallback_is_not() {
    let findings = run_judged_by(
        &mut judged_by_one_model(),
        &[("old", 120), ("new", 80)],
        0.12,
    );
    assert_eq!(categories(&findings), [Category::JudgeModel]);

    let findings = run_judged_by(
        &mut judged_by_one_model(),
        &[("old", 190), ("new", 10)],
        0.3,
    );
    assert!(regression(&findings).is_some());
    assert!(!categories(&findings).contains(&Category::JudgeModel));
}

#[test]
fn a_gateways_steady_mix_of_models_is_no_change() {
    let mut simulation = Simulation::new(CLEAR_CUT, 0);
    for first in [100, 85, 115, 95, 110] {
        let models = [("a", first), ("b", 200 - first)];
        assert_eq!(run_judged_by(&mut simulation, &models, 0.0), []);
    }
    assert!(simulation.last().summary.alarms_off.is_empty());
}

#[test]
fn a_model_that_the_settings_changed_is_no_finding() {
    let mut simulation = judged_by_one_model();
    let mut night = simulation.draw(Trouble::drop_of(0.3));
    night.summary.judge_models = [("new".to_owned(), 200)].into();
    let digests = Level::ALL.map(|level| (level, "another".to_owned()));
    night.summary.set_judges(digests.into());
    assert_eq!(simulation.add(night), []);
}

/// Runs a night on which every session has this release, and the same model as ever.
fn run_release(simulation: &mut Simulation, release: &str, drop: f64) -> Vec<Finding> {
    run_agent(simulation, release, "small", drop)
}

fn run_agent(simulation: &mut Simulation, release: &str, model: &str, drop: f64) -> Vec<Finding> {
    let mut night = simulation.draw(Trouble::drop_of(drop));
    for (dimension, value) in [
        (Dimension::RELEASE, release),
        (Dimension::AGENT_MODEL, model),
    ] {
        night.dimension_metrics.push(DimensionMetric {
            dimension,
            value: value.to_owned(),
            metric: JUDGE_SCORE.to_owned(),
            estimate: night.summary.metrics[JUDGE_SCORE],
        });
    }
    simulation.add(night)
}

#[test]
fn a_regression_says_if_the_agents_release_has_changed_since_the_last_good_night() {
    let mut simulation = Simulation::new(CLEAR_CUT, 0);
    for release in ["r1", "r1", "r1", "r2"] {
        assert_eq!(run_release(&mut simulation, release, 0.0), []);
    }
    let unchanged = run_release(&mut simulation.clone(), "r2", 0.3);
    assert!(!regression(&unchanged).unwrap().title.contains("release"));
    let new_model = run_agent(&mut simulation.clone(), "r2", "large", 0.3);
    let title = &regression(&new_model).unwrap().title;
    assert!(title.ends_with("the agent's model changed"), "{title}");

    for _ in 0..2 {
        let findings = run_release(&mut simulation, "r3", 0.3);
        let finding = regression(&findings).unwrap();
        assert!(
            finding
                .title
                .ends_with(", after the agent's release changed"),
            "{finding:?}"
        );
        assert!(
            finding
                .description
                .contains("release changed from r2 to r3"),
            "{finding:?}"
        );
    }
}
