//! Traces that reach Langfuse after their day has been judged.

use super::*;

const NEXT_DAY: &str = "2026-08-14";

/// Judges a day of 40 turns, lets more turns arrive, and judges the next day.
fn night_after_late_turns(version: Version, late_turns: usize) -> (World, Ran) {
    let world = World::new(
        version,
        Data::from_iter([chats(DAY, 20), chats(NEXT_DAY, 1)]),
    );
    world.night("", 0);
    for n in 0..late_turns {
        let at = format!("{DAY}T20:00:00Z");
        let turn = GenericTurn::new(&format!("late{n}"), &at, "oi", "olá");
        world.langfuse.add(turn.session("late").build());
    }
    let next_night = world.run(&format!("run-agents --date {NEXT_DAY}"));
    next_night.exits(0);
    (world, next_night)
}

#[test]
fn the_next_night_notices_them_and_force_takes_them_in() {
    for version in VERSIONS {
        let (world, next_night) = night_after_late_turns(version, 10);
        let warning = ["20% of", DAY, "--force"];
        assert_says(&next_night.stderr, &warning);
        let report = world.night("", 0);
        assert_says(text(&report["error"]), &warning);
        assert_eq!(world.events(&report).last().unwrap(), "LATE_TRACES");

        let forced = world.night("--force", 0);
        assert_eq!(forced["evaluations"], 50);
        assert_eq!(forced["error"], Value::Null);
    }
}

#[test]
fn a_straggler_is_no_cause_for_a_warning() {
    let (world, next_night) = night_after_late_turns(Version::V4, 1);
    assert_omits(&next_night.stderr, &["WARN"]);
    assert_eq!(world.night("", 0)["error"], Value::Null);
}
