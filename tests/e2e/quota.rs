//! Using the judge's quota, needing less of it, and the bill.

use std::time::Duration;

use af_standins::days::{GenericTurn, Shape, seeded_day};
use af_standins::langfuse::{Data, Version};
use af_standins::llm::{Answer, Call};
use serde_json::{Value, json};

use crate::world::*;

fn one_session(turns: usize) -> World {
    let mut data = Data::default();
    for n in 0..turns {
        let at = format!("{DAY}T12:{n:02}:00Z");
        let turn = GenericTurn::new(&format!("t{n:02}"), &at, format!("ask {n}"), "reply");
        data.extend(turn.session("s").build());
    }
    World::new(Version::V3, data)
}

#[test]
fn under_a_quota_few_calls_are_refused_and_none_is_lost() {
    let world = World::with_sessions(150);
    world.llm.delay(Duration::from_millis(500));
    world.llm.quota(Some(60));
    let report = world.night("", 0);
    assert_eq!(report["status"], "COMPLETED");
    assert_eq!(report["usage"]["calls"], 450);
    let calls = world.llm.calls().len();
    assert!(calls < 520, "{calls} calls");
}

#[test]
fn a_slow_call_holds_up_no_later_batch() {
    let mut world = World::with_sessions(100);
    world.llm.script(|call| {
        let is_slow = call.number < 60 && call.number % 3 == 0;
        is_slow.then(|| Answer::text("").after(Duration::from_secs(600)))
    });
    let mut night = world.set("BATCH_SIZE", "2").start_night("");
    wait_until("every verdict is asked for", || {
        world.llm.calls().len() == 300
    });
    night.kill().unwrap();
    assert!(!night.wait().unwrap().success());
}

/// What a night in one judge mode gave and cost.
struct ModeResult {
    lines: Vec<String>,
    calls: usize,
    prompt_tokens: f64,
}

fn night_in_mode(mode: &str) -> ModeResult {
    let day = seeded_day(1, DAY, "billing", 30, Shape::Generic);
    let mut world = World::new(Version::V3, day);
    let report = world.set("JUDGE_MODE", mode).night("", 0);
    assert_eq!(world.sql("SELECT DISTINCT JUDGE_MODE FROM @RESULT"), [mode]);
    ModeResult {
        lines: world.lines(&report),
        calls: world.llm.calls().len(),
        prompt_tokens: number(&report["usage"]["prompt_tokens"]),
    }
}

#[test]
fn session_mode_gives_the_same_rows_for_a_call_a_session_and_far_fewer_tokens() {
    let by_turn = night_in_mode("turn");
    let by_session = night_in_mode("session");
    assert_eq!(by_session.lines, by_turn.lines);
    assert_eq!(by_session.calls, 30);
    let ratio = by_turn.prompt_tokens / by_session.prompt_tokens;
    assert!(ratio > 2.5, "{ratio} times the tokens");
}

#[test]
fn a_long_session_is_judged_in_windows() {
    let mut world = one_session(30);
    let report = world.set("JUDGE_MODE", "session").night("", 0);
    assert_eq!(report["evaluations"], 30);
    let mut sizes: Vec<_> = world.llm.calls().iter().map(Call::numbered_turns).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [0, 6, 12, 12]);
}

fn numbered_verdict(turn: usize) -> Value {
    json!({"turn": turn, "judgeScore": 0, "accuracyScore": 0, "alucinationScore": 1})
}

#[test]
fn a_joint_reply_that_does_not_match_falls_back_to_single_turns() {
    let mut world = one_session(3);
    let one_turn_short = json!({
        "turns": [numbered_verdict(1), numbered_verdict(2)],
        "inferredCsiScore": 0.5,
        "resolution": 0,
        "conversationPrecision": 0,
    });
    world.llm.script(move |call| {
        let is_joint = call.numbered_turns() > 0;
        is_joint.then(|| Answer::text(&one_turn_short.to_string()))
    });
    let report = world.set("JUDGE_MODE", "session").night("", 0);
    assert_eq!(report["avg_score"], 0.8);
    let metrics = &report["summary"]["metrics"];
    assert_eq!(metrics["inferredCsiScore"]["mean"], 0.5);
    assert_eq!(report["usage"]["calls"], 4);
    let modes = world.sql("SELECT JUDGE_MODE FROM @RESULT ORDER BY RESULT_ID");
    assert_eq!(modes, ["session", "turn", "turn", "turn"]);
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
    let spent = number(&stopped["usage"]["cost"]);
    assert!((0.045..0.06).contains(&spent), "{}", stopped["usage"]);

    let calls = world.llm.calls().len();
    world.night("", 1);
    let again = world.run(&format!("run-agents --date {DAY}"));
    // A verdict that has not been asked for yet is neither unscored nor skipped.
    assert_omits(&again.exits(1).stdout, &["unscored or skipped"]);
    assert_eq!(world.llm.calls().len(), calls);
    assert_eq!(world.files("output").len(), 0);

    let usage = world.set("RUN_MAX_COST", "5").night("", 0)["usage"].take();
    assert_eq!(world.llm.calls().len(), 300);
    assert_eq!(usage["calls"], 300);
    let input_cost = number(&usage["prompt_tokens"]) * 2.0 / 1e6;
    let output_cost = number(&usage["completion_tokens"]) * 8.0 / 1e6;
    assert!((number(&usage["cost"]) - (input_cost + output_cost)).abs() < 1e-6);

    world.unset("LLM_INPUT_PRICE").unset("LLM_OUTPUT_PRICE");
    assert_says(
        &world.usage_error("run-agents"),
        &["RUN_MAX_COST", "input_price"],
    );
}

#[test]
fn calls_that_give_no_verdict_are_billed_and_held_to_the_budget_too() {
    let mut world = World::with_sessions(100);
    world.llm.delay(Duration::from_millis(200));
    world.llm.script(|call| {
        let is_first_try = !call.user().contains("could not be used");
        is_first_try.then(|| Answer::text("no"))
    });
    let usage = world.set("RUN_MAX_TOKENS", "10000").night("", 1)["usage"].take();
    assert_eq!(usage["calls"], world.llm.calls().len());
    assert!(number(&usage["prompt_tokens"]) < 12_000.0, "{usage}");
}

#[test]
fn a_dry_run_shows_the_sample_and_the_bill_and_changes_nothing() {
    let day = seeded_day(1, DAY, "billing", 200, Shape::Generic);
    let world = World::new(Version::V4, day);
    world.agents("[{agentId: billing, percentage: 0.5}]");
    let dry = world.night("--dry-run", 0);
    assert_eq!(world.llm.calls().len(), 0);
    assert_eq!(world.langfuse.written().len(), 0);
    assert_eq!(world.files(".af-evaluator").len(), 0);

    let report = world.night("", 0);
    assert_eq!(dry["sampled_turns"], report["total_items"]);
    let sampled =
        world.sql("SELECT SESSION_ID FROM @ITEM WHERE ITEM_ID = FIRST_ITEM_ID ORDER BY ITEM_ID");
    assert_eq!(dry["sessions"], json!(sampled));
    for key in ["calls", "prompt_tokens"] {
        let ratio = number(&dry["estimate"][key]) / number(&report["usage"][key]);
        assert!((0.85..1.2).contains(&ratio), "{key}: {ratio}");
    }
}

#[test]
fn a_dry_run_prices_both_modes() {
    let mut world = World::with_sessions(10);
    world
        .set("LLM_INPUT_PRICE", "2")
        .set("LLM_OUTPUT_PRICE", "8");
    let by_turn = world.night("--dry-run", 0);
    assert_eq!(by_turn["mode"], "turn");
    assert_eq!(by_turn["estimate"], by_turn["estimates"]["turn"]);
    assert_eq!(by_turn["estimates"]["turn"]["calls"], 30);
    assert_eq!(by_turn["estimates"]["session"]["calls"], 10);
    let shown = world.stdout(&format!("run-agents --date {DAY} --dry-run"));
    assert_says(&shown, &["with JUDGE_MODE=session, 10 calls", ", cost 0."]);

    let by_session = world.set("JUDGE_MODE", "session").night("--dry-run", 0);
    assert_eq!(by_session["estimate"], by_turn["estimates"]["session"]);
    assert_eq!(by_session["estimates"], by_turn["estimates"]);
}

#[test]
fn a_new_folder_judges_by_session() {
    let world = World::with_sessions(2);
    world.stdout("init");
    assert_eq!(world.night("", 0)["usage"]["calls"], 2);
}
