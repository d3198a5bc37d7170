//! Nights on which something is wrong.

use super::{CLEAR_CUT, NO_INTENTS, QUIET_WEEKENDS, blamed, regression};
use crate::analysis::Measure;
use crate::analysis::simulation::{
    Agent, Frequency, Noise, ORDINARY, Simulation, Trouble, repeats,
};
use crate::judging::metric::{ANSWER_RATE, HALLUCINATION, JUDGE_SCORE};
use crate::stats::regression::Untested;

const STEPS: Agent = Agent {
    noise: Noise::Steps,
    has_own_metrics: true,
    ..ORDINARY
};
const COLLAPSE: Trouble = Trouble {
    intent: Some("porting"),
    ..Trouble::drop_of(0.75)
};

/// Asserts that a fault is found 9 times in 10, over these agents and the days of the week. Each
/// try has its own history of 7 or 14 nights.
fn assert_usually_found(fault: &str, agents: &[Agent], is_found: fn(&mut Simulation) -> bool) {
    let mut overall = Frequency::default();
    let mut seeds = 0..;
    for (position, agent) in agents.iter().enumerate() {
        let mut found = Frequency::default();
        for seed in seeds.by_ref().take(repeats(14) as usize) {
            let history = 7 + seed % 2 * 7;
            let hit = is_found(&mut Simulation::new(*agent, seed).after_steady_nights(history));
            found.add(hit);
            overall.add(hit);
        }
        println!("Found {fault}, agent {position}: {found}");
    }
    assert!(overall.rate() >= 0.9, "{overall}");
}

#[test]
fn a_slide_of_a_hundredth_a_day_is_found_within_ten_nights() {
    let small = Agent {
        sessions: 30,
        ..CLEAR_CUT
    };
    let medium = Agent {
        sessions: 100,
        ..STEPS
    };
    assert_usually_found(
        "a slide",
        &[ORDINARY, QUIET_WEEKENDS, medium, small],
        |simulation| {
            (1..=10).any(|night| {
                simulation.run(Trouble::drop_of(0.01 * f64::from(night)));
                simulation.has_regressed()
            })
        },
    );
}

#[test]
fn a_drop_of_0_12_is_found_that_night() {
    assert_usually_found(
        "a drop",
        &[ORDINARY, QUIET_WEEKENDS, CLEAR_CUT],
        |simulation| {
            simulation.run(Trouble::drop_of(0.12));
            simulation.has_regressed()
        },
    );
}

#[test]
fn the_collapse_of_an_intent_with_4_percent_of_sessions_is_found_that_night() {
    let large = Agent {
        sessions: 500,
        ..QUIET_WEEKENDS
    };
    assert_usually_found("a collapse", &[ORDINARY, STEPS, large], |simulation| {
        let findings = simulation.run(COLLAPSE);
        regression(&findings).is_some_and(|finding| blamed(finding) == ["porting"])
    });
}

#[test]
fn crashes_in_a_fifth_of_sessions_are_found_though_they_have_no_intent() {
    let sometimes_crashes = Agent {
        sessions: 150,
        crash_rate: 0.01,
        ..CLEAR_CUT
    };
    let never_crashes = Agent {
        sessions: 80,
        ..CLEAR_CUT
    };
    assert_usually_found(
        "crashes",
        &[never_crashes, sometimes_crashes],
        |simulation| {
            simulation.run(Trouble {
                crash_rate: 0.2,
                ..Trouble::default()
            });
            simulation.last().summary.has_regressed(ANSWER_RATE)
        },
    );
}

#[test]
fn a_large_drop_is_found_on_a_first_weekend() {
    for agent in [QUIET_WEEKENDS, NO_INTENTS] {
        let mut simulation = Simulation::new(agent, 0).after_steady_nights(5);
        simulation.run(Trouble::drop_of(0.3));
        assert!(simulation.has_regressed());
    }
}

#[test]
fn an_improvement_is_no_alarm() {
    let mut simulation = Simulation::new(CLEAR_CUT, 0).after_steady_nights(7);
    for _ in 0..7 {
        assert_eq!(simulation.run(Trouble::drop_of(-0.1)), []);
    }
}

#[test]
fn a_lasting_fault_is_reported_for_a_month_against_the_old_level_and_not_once_it_ends() {
    let mut simulation = Simulation::new(CLEAR_CUT, 0).after_steady_nights(6);
    for night in 0..30 {
        // A fault that has eased is still one.
        let drop = if night < 7 { 0.25 } else { 0.2 };
        simulation.run(Trouble::drop_of(drop));
        let summary = &simulation.last().summary;
        assert!(summary.has_regressed(JUDGE_SCORE), "night {night}");
        assert!(
            (summary.usual[JUDGE_SCORE] - 0.8).abs() < 0.02,
            "{:?}",
            summary.usual
        );
        assert!(
            (summary.usual[HALLUCINATION] - 0.2).abs() < 0.02,
            "{:?}",
            summary.usual
        );
    }
    simulation.run(Trouble::default());
    assert!(!simulation.has_regressed());
}

#[test]
fn a_slide_and_a_collapse_go_on_being_reported() {
    let agent = Agent {
        sessions: 150,
        ..ORDINARY
    };
    let mut sliding = Simulation::new(agent, 0).after_steady_nights(7);
    let mut collapsed = sliding.clone();
    let mut reported = Frequency::default();
    for night in 1..=25 {
        sliding.run(Trouble::drop_of(0.01 * f64::from(night)));
        assert!(night < 10 || sliding.has_regressed(), "night {night}");
        collapsed.run(COLLAPSE);
        reported.add(collapsed.has_regressed());
    }
    assert!(reported.rate() >= 0.9, "{reported}");
}

#[test]
fn one_bad_night_raises_no_alarm_on_the_next_ones_and_does_not_hide_another() {
    for seed in 0..3 {
        let mut simulation = Simulation::new(CLEAR_CUT, seed).after_steady_nights(7);
        simulation.run(Trouble::drop_of(0.4));
        for _ in 0..7 {
            assert_eq!(simulation.run(Trouble::default()), []);
        }
        simulation.run(Trouble::drop_of(0.1));
        assert!(simulation.has_regressed());
    }
}

#[test]
fn a_bots_session_neither_sets_the_headline_nor_hides_a_later_drop() {
    // The first is too short to be outsized, and is held in check by the statistics alone.
    for (bot_turns, max_pull) in [(45, 0.2), (150, 0.03), (500, 0.03), (1900, 0.03)] {
        let mut simulation = Simulation::new(CLEAR_CUT, 1).after_steady_nights(7);
        let without_bot = simulation.clone().draw(Trouble::default()).summary;
        let findings = simulation.run(Trouble {
            bot_turns,
            ..Trouble::default()
        });
        assert_eq!(findings, []);
        let summary = &simulation.last().summary;
        let pull = without_bot.metrics[JUDGE_SCORE].mean - summary.metrics[JUDGE_SCORE].mean;
        assert!(pull < max_pull, "{bot_turns} turns: {pull}");
        assert_eq!(summary.outsized_sessions, u64::from(bot_turns > 50));

        for _ in 0..3 {
            simulation.run(Trouble::drop_of(0.15));
            assert!(simulation.has_regressed(), "{bot_turns} turns");
        }
    }
}

#[test]
fn an_intent_is_blamed_only_if_it_stands_out() {
    let one_intent = Trouble {
        intent: Some("plans"),
        ..Trouble::drop_of(0.5)
    };
    for (agent, seed) in [ORDINARY, QUIET_WEEKENDS, CLEAR_CUT].into_iter().zip(0..) {
        let steady = Simulation::new(agent, seed).after_steady_nights(7);
        for (trouble, expected) in [(Trouble::drop_of(0.3), &[][..]), (one_intent, &["plans"])] {
            let findings = steady.clone().run(trouble);
            let finding = regression(&findings).unwrap();
            assert_eq!(blamed(finding), expected);
            assert_eq!(
                finding.title.ends_with(", mostly in plans"),
                !expected.is_empty()
            );
        }
    }
}

#[test]
fn an_intent_that_falls_alone_has_its_own_figures_in_the_finding() {
    let agent = Agent {
        sessions: 400,
        ..CLEAR_CUT
    };
    let mut simulation = Simulation::new(agent, 0).after_steady_nights(4);
    let findings = simulation.run(Trouble {
        drop: 0.3,
        ..COLLAPSE
    });
    let finding = regression(&findings).unwrap();
    let Some(Measure::Regression { regression, .. }) = &finding.evidence.measure else {
        unreachable!("{finding:?}");
    };
    assert_eq!(regression.intent.as_deref(), Some("porting"));
    assert!((regression.change + 0.3).abs() < 0.03, "{regression:?}");
    assert!(regression.threshold < -regression.change, "{regression:?}");
    assert_eq!(blamed(finding), ["porting"]);
    assert!(finding.title.ends_with(" in porting"), "{}", finding.title);
}

#[test]
fn alarms_are_off_until_there_are_three_nights_and_on_a_night_of_few_sessions() {
    let mut simulation = Simulation::new(CLEAR_CUT, 0).after_steady_nights(3);
    let summary = &simulation.last().summary;
    assert_eq!(summary.alarms_off.len(), summary.metrics.len());
    assert_eq!(summary.alarms_off[JUDGE_SCORE], Untested::TooLittleHistory);
    assert!(summary.usual.is_empty());

    simulation.run(Trouble::default());
    let summary = &simulation.last().summary;
    assert!(summary.alarms_off.is_empty());
    assert_eq!(summary.usual.len(), summary.metrics.len());

    for sessions in [4, 0] {
        let night = simulation.draw_sessions(sessions, Trouble::drop_of(0.5));
        simulation.add(night);
        let summary = &simulation.last().summary;
        assert_eq!(summary.alarms_off[JUDGE_SCORE], Untested::TooFewSessions);
    }
}
