//! The alarms, from the judge's replies to the night's output and the monitor. Their rates are
//! measured in `shared/model`.

use std::ops::RangeInclusive;

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::Answer;
use serde_json::{Value, json};

use crate::monitor::{get, serve};
use crate::world::*;

/// August 10 is a Monday.
fn date(day: u32) -> String {
    format!("2026-08-{day:02}")
}

/// Returns sessions of one turn each, in which the customer names the intent.
pub fn sessions(day: u32, intent: &str, count: usize) -> Data {
    let at = format!("{}T15:00:00Z", date(day));
    let session = |n| {
        let id = format!("{day}-{intent}-{n}");
        let turn = GenericTurn::new(&id, &at, intent, "reply");
        turn.session(&id).meta("intent", intent).build()
    };
    (0..count).map(session).collect()
}

pub fn world_with(days: RangeInclusive<u32>, count: usize) -> World {
    let data = days.map(|day| sessions(day, "billing", count)).collect();
    World::new(Version::V3, data)
}

fn turn_verdict(quality: f64) -> Answer {
    let verdict = json!({"judgeScore": quality, "accuracyScore": 0.9, "alucinationScore": 0.1});
    Answer::text(&verdict.to_string())
}

pub fn score_turns(world: &World, quality: f64) {
    world
        .llm
        .script(move |call| (!call.is_session()).then(|| turn_verdict(quality)));
}

/// Runs a day, and returns what it printed.
pub fn run_day(world: &World, day: u32) -> String {
    world.stdout(&format!("run-agents --date {}", date(day)))
}

/// Returns the full report of a day that has been run.
fn report(world: &World, day: u32) -> Value {
    let nights = world
        .run(&format!("report --date {} --json", date(day)))
        .json(0);
    world
        .run(&format!("report {} --json", run_id(&nights[0])))
        .json(0)
}

#[test]
fn alarms_are_said_to_be_off_until_three_nights_and_then_a_quiet_day_is_a_warning() {
    let mut data: Data = (10..=12).map(|day| sessions(day, "billing", 30)).collect();
    data.extend(sessions(13, "billing", 6));
    let world = World::new(Version::V3, data);
    for day in 10..=12 {
        assert_says(
            &run_day(&world, day),
            &["alarms are off: too little history"],
        );
    }
    let monitor = serve(&world);
    assert_says(&get(&monitor, "/ui", 200).text, &[">untested<"]);
    let alarm_off = r#"af_evaluator_alarm_off{agent="billing",metric="judgeScore"}"#;
    let unusual = r#"af_evaluator_volume_unusual{agent="billing"}"#;
    let gauges = get(&monitor, "/metrics", 200).text;
    assert_says(
        &gauges,
        &[&format!("{alarm_off} 1"), &format!("{unusual} 0")],
    );

    let printed = run_day(&world, 13);
    assert_says(
        &printed,
        &["warning: Far fewer sessions than usual: 6, against 30 to 30"],
    );
    assert_omits(&printed, &["alarms are off"]);
    let found = report(&world, 13);
    assert_eq!(found["summary"]["volume"]["unusual"], "fewer");
    assert_eq!(found["summary"]["flagged"]["VOLUME"], 1);
    assert_eq!(found["findings"][0]["category"], "VOLUME");
    let gauges = get(&monitor, "/metrics", 200).text;
    assert_says(
        &gauges,
        &[&format!("{alarm_off} 0"), &format!("{unusual} 1")],
    );
    assert_says(&gauges, &[r#"af_evaluator_sessions{agent="billing"} 6"#]);
}

#[test]
fn both_pages_show_the_change_from_the_alarms_own_baseline() {
    let world = world_with(10..=14, 10);
    score_turns(&world, 0.1);
    run_day(&world, 10);
    score_turns(&world, 0.83);
    // Neither the run that this replaces nor the night that regressed is part of the baseline.
    world
        .run("run-agents --force --fresh --date 2026-08-10")
        .exits(0);
    for (day, quality) in [(11, 0.83), (12, 0.83), (13, 0.58), (14, 0.63)] {
        score_turns(&world, quality);
        run_day(&world, day);
    }

    let found = report(&world, 14);
    assert_eq!(found["summary"]["usual"]["judgeScore"], 0.83);
    assert_eq!(found["summary"]["usual"]["accuracyScore"], 0.9);
    let monitor = serve(&world);
    for path in ["/ui".to_owned(), format!("/ui/runs/{}", run_id(&found))] {
        let page = get(&monitor, &path, 200).text;
        assert_says(&page, &["▼ 0.20", "Quality fell to 0.63 from a usual 0.83"]);
    }
}

#[test]
fn a_small_intent_that_collapses_is_found_and_named() {
    let mut data = Data::default();
    for day in 10..=13 {
        data.extend(sessions(day, "billing", 96));
        data.extend(sessions(day, "porting", 4));
    }
    let world = World::new(Version::V3, data);
    for day in 10..=12 {
        run_day(&world, day);
    }
    world.llm.script(|call| {
        let is_porting = call
            .judged_turn()
            .is_some_and(|turn| turn.contains(">porting<"));
        is_porting.then(|| turn_verdict(0.05))
    });
    assert_says(
        &run_day(&world, 13),
        &["worse than on recent nights: Quality"],
    );

    let finding = &report(&world, 13)["findings"][0];
    assert_eq!(
        finding["title"],
        "Quality fell to 0.05 from a usual 0.80 in porting"
    );
    let blamed = json!([{"intent": "porting", "mean": 0.05, "usual": 0.8, "share": 1.0}]);
    assert_eq!(finding["evidence"]["intents"], blamed);
}

#[test]
fn another_model_behind_the_judges_alias_is_reported_and_is_no_regression() {
    let world = world_with(10..=13, 10);
    for day in 10..=12 {
        run_day(&world, day);
    }
    world
        .llm
        .script(|call| (!call.is_session()).then(|| turn_verdict(0.4).model("harsher")));
    assert_says(
        &run_day(&world, 13),
        &[
            "warning: The judge's model changed from stand-in to harsher",
            "alarms are off for Quality",
        ],
    );

    let found = report(&world, 13);
    assert_eq!(
        texts_of(&found["findings"], "category"),
        ["JUDGE_MODEL_CHANGED"]
    );
    assert_eq!(found["summary"]["regressed"], json!([]));
    assert_eq!(
        found["summary"]["judge_models"],
        json!({"harsher": 10, "stand-in": 10})
    );
    let gauges = get(&serve(&world), "/metrics", 200).text;
    assert_says(
        &gauges,
        &[r#"af_evaluator_judge_model_changed{agent="billing"} 1"#],
    );
}

#[test]
fn every_verdict_of_a_joint_call_records_the_model() {
    let mut world = World::with_sessions(2);
    let night = world.set("JUDGE_MODE", "session").night("", 0);
    assert_eq!(night["summary"]["judge_models"], json!({"stand-in": 6}));
}

#[test]
fn a_bots_session_counts_as_one_ordinary_session_and_keeps_its_rows() {
    let mut data = sessions(13, "billing", 9);
    for n in 0..60 {
        let at = format!("{DAY}T16:{n:02}:00Z");
        let turn = GenericTurn::new(&format!("bot-{n}"), &at, "spam", "reply");
        data.extend(turn.session("bot").build());
    }
    let world = World::new(Version::V3, data);
    world.llm.script(|call| {
        let is_the_bots = call
            .judged_turn()
            .is_some_and(|turn| turn.contains(">spam<"));
        is_the_bots.then(|| turn_verdict(0.0))
    });
    assert_says(
        &run_day(&world, 13),
        &["counts as an ordinary one in the means: 1"],
    );

    let found = report(&world, 13);
    assert_eq!(found["metrics"]["judgeScore"]["mean"], 0.72);
    assert_eq!(found["metrics"]["judgeScore"]["n"], 69);
    assert_says(&world.file(&found), &[r#""TOTAL"|;"69""#]);
}

#[test]
fn a_regression_says_that_the_agents_model_has_changed() {
    let mut data = Data::default();
    for (day, model) in [(10, "large"), (11, "large"), (12, "large"), (13, "small")] {
        for n in 0..10 {
            let id = format!("{day}-{n}");
            let at = format!("{}T15:00:00Z", date(day));
            let turn = GenericTurn::new(&id, &at, "question", "reply").session(&id);
            data.extend(turn.meta("agent_model", model).build());
        }
    }
    let world = World::new(Version::V3, data);
    for day in 10..=12 {
        run_day(&world, day);
    }
    score_turns(&world, 0.55);
    run_day(&world, 13);
    assert_says(
        text(&report(&world, 13)["findings"][0]["description"]),
        &["The agent's model changed from large to small"],
    );
}
