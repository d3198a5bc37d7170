//! Using the judge's quota, needing less of it, and the bill.

use std::time::Duration;

use af_standins::days::{GenericTurn, Shape, seeded_day};
use af_standins::langfuse::Version;
use af_standins::llm::Answer;
use serde_json::json;

use crate::world::*;

fn one_session(turns: usize) -> World {
    let turn = |n| {
        GenericTurn::new(
            &format!("t{n:02}"),
            &format!("{DAY}T12:{n:02}:00Z"),
            format!("ask {n}"),
            "reply",
        )
        .session("s")
        .build()
    };
    World::new(Version::V3, (0..turns).map(turn).collect())
}

#[test]
fn under_a_quota_few_calls_are_refused_and_none_is_lost() {
    let world = World::with_sessions(150);
    world.llm.delay(Duration::from_millis(500));
    world.llm.quota(Some(60));
    let report = world.night("", 0);
    assert_eq!(
        (&report["status"], &report["usage"]["calls"]),
        (&json!("COMPLETED"), &json!(450))
    );
    assert!(
        world.llm.calls().len() < 520,
        "{} calls",
        world.llm.calls().len()
    );
}

#[test]
fn a_slow_call_holds_up_no_later_batch() {
    let mut world = World::with_sessions(100);
    let held = Duration::from_secs(600);
    world.llm.script(move |call| {
        (call.number > 1 && call.number % 3 == 0 && call.number < 60)
            .then(|| Answer::text("").after(held))
    });
    let mut night = world.set("BATCH_SIZE", "2").start_night("");
    wait_until("every verdict is asked for", || {
        world.llm.calls().len() == 300
    });
    night.kill().unwrap();
    assert!(!night.wait().unwrap().success());
}

#[test]
fn session_mode_gives_the_same_rows_for_a_call_a_session_and_far_fewer_tokens() {
    let night = |mode| {
        let mut world = World::new(
            Version::V3,
            seeded_day(1, DAY, "billing", 30, Shape::Generic),
        );
        let report = world.set("JUDGE_MODE", mode).night("", 0);
        assert_eq!(world.sql("SELECT DISTINCT JUDGE_MODE FROM @RESULT"), [mode]);
        (
            world.lines(&report),
            world.llm.calls().len(),
            report["usage"]["prompt_tokens"].as_f64().unwrap(),
        )
    };
    let (by_turn, by_session) = (night("turn"), night("session"));
    assert_eq!((&by_session.0, by_session.1), (&by_turn.0, 30));
    assert!(
        by_turn.2 / by_session.2 > 2.5,
        "{} and {} tokens",
        by_turn.2,
        by_session.2
    );
}

#[test]
fn a_long_session_is_judged_in_windows() {
    let mut world = one_session(30);
    assert_eq!(
        world.set("JUDGE_MODE", "session").night("", 0)["evaluations"],
        30
    );
    let mut sizes: Vec<_> = world
        .llm
        .calls()
        .iter()
        .map(|call| call.numbered_turns())
        .collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [0, 6, 12, 12]);
}

#[test]
fn a_joint_reply_that_does_not_match_falls_back_to_single_turns() {
    let mut world = one_session(3);
    let turn = |number| json!({"turn": number, "judgeScore": 0, "accuracyScore": 0, "alucinationScore": 1});
    let reply = json!({"turns": [turn(1), turn(2)], "inferredCsiScore": 0.5, "resolution": 0, "conversationPrecision": 0});
    world
        .llm
        .script(move |call| (call.numbered_turns() > 0).then(|| Answer::text(&reply.to_string())));
    let report = world.set("JUDGE_MODE", "session").night("", 0);
    assert_eq!(
        json!([
            &report["avg_score"],
            &report["summary"]["metrics"]["inferredCsiScore"]["mean"],
            &report["usage"]["calls"]
        ]),
        json!([0.8, 0.5, 4])
    );
    assert_eq!(
        world.sql("SELECT JUDGE_MODE FROM @RESULT ORDER BY RESULT_ID"),
        ["session", "turn", "turn", "turn"]
    );
}

#[test]
fn a_budget_stops_the_run_with_nothing_published_and_a_higher_one_resumes_it() {
    let mut world = World::with_sessions(100);
    world
        .set("LLM_INPUT_PRICE", "2")
        .set("LLM_OUTPUT_PRICE", "8")
        .set("RUN_MAX_COST", "0.05")
        .set("LLM_MAX_CONCURRENCY", "4");
    let stopped = world.night("", 1);
    assert_says(
        text(&stopped["error"]),
        &["reached its budget", "RUN_MAX_COST"],
    );
    assert!(
        (0.045..0.06).contains(&stopped["usage"]["cost"].as_f64().unwrap()),
        "{}",
        stopped["usage"]
    );
    let calls = world.llm.calls().len();
    world.night("", 1);
    // What has not been asked for yet is neither.
    assert!(
        !world
            .run(&format!("run-agents --date {DAY}"))
            .exits(1)
            .stdout
            .contains("unscored or skipped")
    );
    assert_eq!(
        (world.llm.calls().len(), world.files("output").len()),
        (calls, 0)
    );

    let usage = world.set("RUN_MAX_COST", "5").night("", 0)["usage"].take();
    let [prompt, completion, cost] =
        ["prompt_tokens", "completion_tokens", "cost"].map(|key| usage[key].as_f64().unwrap());
    assert_eq!(
        (world.llm.calls().len(), &usage["calls"]),
        (300, &json!(300))
    );
    assert!((cost - (prompt * 2.0 + completion * 8.0) / 1e6).abs() < 1e-6);
    assert_says(
        &world
            .unset("LLM_INPUT_PRICE")
            .unset("LLM_OUTPUT_PRICE")
            .run("run-agents")
            .exits(2)
            .stderr,
        &["RUN_MAX_COST", "input_price"],
    );
}

#[test]
fn calls_that_give_no_verdict_are_billed_and_held_to_the_budget_too() {
    let mut world = World::with_sessions(100);
    world.llm.delay(Duration::from_millis(200));
    world
        .llm
        .script(|call| (!call.user().contains("could not be used")).then(|| Answer::text("no")));
    let usage = world.set("RUN_MAX_TOKENS", "10000").night("", 1)["usage"].take();
    assert_eq!(usage["calls"], world.llm.calls().len());
    assert!(usage["prompt_tokens"].as_u64() < Some(12_000), "{usage}");
}

#[test]
fn a_dry_run_shows_the_sample_and_the_bill_and_changes_nothing() {
    let world = World::new(
        Version::V4,
        seeded_day(1, DAY, "billing", 200, Shape::Generic),
    );
    world.agents("[{agentId: billing, percentage: 0.5}]");
    let dry = world.night("--dry-run", 0);
    assert_eq!(
        (
            world.llm.calls().len(),
            world.langfuse.written().len(),
            world.files(".af-evaluator").len()
        ),
        (0, 0, 0)
    );

    let report = world.night("", 0);
    assert_eq!(dry["sampled_turns"], report["total_items"]);
    assert_eq!(
        dry["sessions"],
        json!(
            world
                .sql("SELECT SESSION_ID FROM @ITEM WHERE ITEM_ID = FIRST_ITEM_ID ORDER BY ITEM_ID")
        )
    );
    for key in ["calls", "prompt_tokens"] {
        let ratio = dry["estimate"][key].as_f64().unwrap() / report["usage"][key].as_f64().unwrap();
        assert!((0.85..1.2).contains(&ratio), "{key}: {ratio}");
    }
}
