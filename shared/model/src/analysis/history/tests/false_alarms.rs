//! Months in which nothing is wrong. Any finding, of any metric, is a false alarm.

use super::{NO_INTENTS, QUIET_WEEKENDS};
use crate::analysis::simulation::{
    Agent, Frequency, Labels, Noise, ORDINARY, Simulation, Trouble, repeats,
};
use crate::stats::regression::MIN_NIGHTS;

/// The number of nights that are tested, after those that come before the alarms are on.
const NIGHTS_IN_MONTH: usize = 27;
/// Only the longer simulations give one agent this many nights, which its own rate needs.
const MIN_NIGHTS_FOR_A_RATE: u64 = 1000;

const AGENTS: [(&str, Agent); 8] = [
    ("ordinary", ORDINARY),
    (
        "little noise",
        Agent {
            noise: Noise::Little,
            ..ORDINARY
        },
    ),
    (
        "steps of 0.25, own metrics, a few crashes",
        Agent {
            noise: Noise::Steps,
            has_own_metrics: true,
            crash_rate: 0.01,
            ..ORDINARY
        },
    ),
    (
        "rare failures and crashes",
        Agent {
            noise: Noise::RareFailures,
            crash_rate: 0.03,
            ..ORDINARY
        },
    ),
    (
        "days that differ by 0.02",
        Agent {
            daily_std_dev: 0.02,
            ..ORDINARY
        },
    ),
    ("quiet weekends", QUIET_WEEKENDS),
    (
        "several intents in a session",
        Agent {
            labels: Labels::Mixed,
            ..QUIET_WEEKENDS
        },
    ),
    ("no intents", NO_INTENTS),
];

/// Runs each agent for some months, every one of which starts with no history.
fn assert_one_night_in_100_at_most(sessions: u64, months: u64) {
    let mut overall = Frequency::default();
    let mut seeds = sessions * 1000..;
    for (name, agent) in AGENTS {
        let mut alarms = Frequency::default();
        for seed in seeds.by_ref().take(repeats(months) as usize) {
            let simulation = Simulation::new(Agent { sessions, ..agent }, seed);
            let mut simulation = simulation.after_steady_nights(MIN_NIGHTS as u64);
            for _ in 0..NIGHTS_IN_MONTH {
                let has_alarm = !simulation.run(Trouble::default()).is_empty();
                alarms.add(has_alarm);
                overall.add(has_alarm);
            }
        }
        println!("False alarms, {sessions} sessions, {name}: {alarms}");
        if alarms.tries >= MIN_NIGHTS_FOR_A_RATE {
            assert!(alarms.rate() <= 0.01, "{name}: {alarms}");
        }
    }
    println!("False alarms, {sessions} sessions: {overall}");
    assert!(overall.rate() <= 0.01, "{overall}");
}

#[test]
fn at_most_one_steady_night_in_100_has_an_alarm_with_20_sessions() {
    assert_one_night_in_100_at_most(20, 7);
}

#[test]
fn at_most_one_steady_night_in_100_has_an_alarm_with_60_sessions() {
    assert_one_night_in_100_at_most(60, 4);
}

#[test]
fn at_most_one_steady_night_in_100_has_an_alarm_with_300_sessions() {
    assert_one_night_in_100_at_most(300, 2);
}

#[test]
fn a_first_weekend_is_no_alarm_whether_or_not_intents_show_its_mix() {
    for agent in [QUIET_WEEKENDS, NO_INTENTS] {
        let agent = Agent {
            noise: Noise::Little,
            ..agent
        };
        for first_day in 0..3 {
            let mut simulation = Simulation::new(agent, first_day);
            for _ in first_day..8 {
                assert_eq!(simulation.run(Trouble::default()), []);
            }
        }
    }
}

/// With no intents and no other volume, nothing tells the first weekend from a fault.
#[test]
fn weekends_that_are_always_worse_are_reported_only_the_first_time() {
    let agent = Agent {
        sessions: 40,
        noise: Noise::Little,
        labels: Labels::None,
        ..ORDINARY
    };
    let mut simulation = Simulation::new(agent, 0);
    let mut reported = Vec::new();
    for night in 0..28 {
        let drop = if night % 7 >= 5 { 0.2 } else { 0.0 };
        simulation.run(Trouble::drop_of(drop));
        if simulation.has_regressed() {
            reported.push(night);
        }
    }
    assert_eq!(reported, [5, 6]);
}
