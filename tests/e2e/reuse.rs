//! A verdict is paid for once, whichever runs need it.

use af_standins::llm::{Answer, Call};
use serde_json::{Value, json};

use crate::world::*;

/// What a night asked for and reused.
#[derive(Debug, PartialEq, Eq)]
struct Bill {
    calls: usize,
    reused: u64,
}

#[track_caller]
fn assert_night(world: &World, options: &str, calls: usize, reused: u64) -> Value {
    world.llm.clear_calls();
    let report = world.night(options, 0);
    let bill = Bill {
        calls: world.llm.calls().len(),
        reused: report["summary"]["reused_verdicts"].as_u64().unwrap(),
    };
    assert_eq!(bill, Bill { calls, reused });
    report
}

fn turn_verdict(score: f64) -> Value {
    json!({"rationale": "Why.", "judgeScore": score, "accuracyScore": 1, "alucinationScore": 0})
}

fn score_turns(world: &World, score: f64) {
    let verdict = turn_verdict(score).to_string();
    world
        .llm
        .script(move |call| (!call.is_session()).then(|| Answer::text(&verdict)));
}

#[test]
fn a_night_reuses_its_trial_and_gives_the_same_file() {
    let world = World::with_sessions(30);
    score_turns(&world, 0.25);
    let trial = assert_night(&world, "--trial", 90, 0);
    score_turns(&world, 1.0);
    let night = assert_night(&world, "", 0, 90);
    assert_eq!(world.lines(&night), world.lines(&trial));
    assert_eq!(night["usage"]["calls"], 0);
    let rationales = "SELECT DISTINCT RATIONALE FROM @RESULT WHERE IS_REUSED = 1 ORDER BY 1";
    assert_eq!(world.sql(rationales), ["Why.", "stand-in"]);
    let shown = world.stdout(&format!("run-agents --date {DAY} --trial"));
    assert_says(&shown, &["reused from earlier runs", "--fresh"]);
}

#[test]
fn each_verdict_of_a_joint_reply_goes_back_to_its_own_turn() {
    let mut world = World::with_sessions(1);
    let numbered = |number: u32, score| {
        let mut verdict = turn_verdict(score);
        verdict["turn"] = number.into();
        verdict
    };
    let reply = json!({
        "turns": [numbered(1, 0.25), numbered(2, 0.75)],
        "inferredCsiScore": 0.5,
        "resolution": 0,
        "conversationPrecision": 0,
    });
    world
        .llm
        .script(move |_| Some(Answer::text(&reply.to_string())));
    world.set("JUDGE_MODE", "session");
    assert_night(&world, "--trial", 1, 0);
    assert_night(&world, "", 0, 3);
    let reused = world.sql(
        "SELECT JUDGE_MODE || ' ' || COALESCE(JUDGE_SCORE, INFERRED_CSI_SCORE) FROM @RESULT
        WHERE IS_REUSED = 1 ORDER BY RESULT_ID",
    );
    assert_eq!(reused, ["session 0.5", "session 0.25", "session 0.75"]);
}

#[test]
fn only_what_a_change_touches_is_asked_for_again() {
    let mut world = World::with_sessions(2);
    assert_night(&world, "", 6, 0);
    world.write(
        "configs/judge/session_metrics.yaml",
        "session_metrics: Another rubric.",
    );
    assert_night(&world, "--force", 2, 4);
    assert!(world.llm.calls().iter().all(Call::is_session));

    assert_night(world.set("LLM_MODEL", "another"), "--force", 6, 0);
    world.write(
        "configs/llm_profiles/llm_profiles.yaml",
        "profiles: {judge: {temperature: 0.7}}",
    );
    assert_night(&world, "--force", 6, 0);
    assert_night(world.set("LLM_TIMEOUT_SECONDS", "50"), "--force", 0, 6);
}

#[test]
fn fresh_asks_again_and_its_verdicts_are_the_ones_that_later_runs_reuse() {
    let world = World::with_sessions(2);
    score_turns(&world, 0.25);
    assert_night(&world, "", 6, 0);
    score_turns(&world, 1.0);
    assert_eq!(
        assert_night(&world, "--force --fresh", 6, 0)["avg_score"],
        1.0
    );
    assert_eq!(assert_night(&world, "--force", 0, 6)["avg_score"], 1.0);
}

#[test]
fn a_run_that_is_fresh_at_any_attempt_holds_no_reused_verdict() {
    let world = World::with_sessions(2);
    assert_night(&world, "--limit 1", 3, 0);
    world.llm.script(|_| Some(quota_spent()));
    world.night("", 1);
    assert_eq!(world.sql("SELECT SUM(IS_REUSED) FROM @RESULT"), ["3"]);
    world.night("--fresh", 1);
    world.llm.script(|_| None);
    assert_night(&world, "", 6, 0);
}

#[test]
fn a_verdict_that_is_purged_unscored_or_given_on_less_is_not_reused() {
    let world = World::with_sessions(2);
    world.llm.script(|call| {
        if judges(call, "ask 0a") {
            return Some(Answer::text("No verdict."));
        }
        let has_context = judges(call, "ask 1b") && call.user().contains("ask 1a");
        has_context.then(Answer::declined)
    });
    world.night("--trial", 0);
    world.llm.script(|_| None);
    assert_night(&world, "--trial", 2, 4);

    world.stdout("purge --session s0");
    assert_night(&world, "--trial", 3, 3);
}

#[test]
fn the_mock_judge_neither_gives_nor_takes_a_verdict() {
    let mut world = World::with_sessions(2);
    world.set("LLM_PROVIDER", "mock");
    assert_night(&world, "", 0, 0);
    assert_night(&world, "", 0, 0);
    world.unset("LLM_PROVIDER").set("LLM_MODEL", "mock");
    assert_night(&world, "", 6, 0);
}

#[test]
fn a_file_pays_only_for_the_chats_that_are_new() {
    let world = World::with_sessions(0);
    let calls_for = |messages: &[&str], options: &str| {
        let lines: Vec<_> = messages
            .iter()
            .map(|it| one_turn_chat(*it).to_string())
            .collect();
        world.write("chats.jsonl", &lines.join("\n"));
        world.llm.clear_calls();
        world.stdout(&format!("run --input chats.jsonl {options}"));
        world.llm.calls().len()
    };
    assert_eq!(calls_for(&["a", "b"], ""), 4);
    assert_eq!(calls_for(&["a", "b"], ""), 0);
    assert_eq!(calls_for(&["new", "a", "b"], ""), 2);
    assert_eq!(calls_for(&["new", "a", "b"], "--fresh"), 6);
}

#[test]
fn a_reused_verdict_keeps_its_categories_and_its_diagnosis() {
    let world = World::with_sessions(1);
    let metrics = "metrics: [{name: tone, scale: category, values: [warm, curt], rubric: Tone.}]";
    world.write("configs/judge/metrics.yaml", metrics);
    let mut verdict = turn_verdict(0.25);
    verdict["tone"] = "curt".into();
    verdict["problem"] = "It gives no answer.".into();
    world
        .llm
        .script(move |call| (!call.is_session()).then(|| Answer::text(&verdict.to_string())));
    world.night("--trial", 0);
    assert_night(&world, "", 0, 3);
    let reused = world.sql(
        "SELECT (OTHER_DIMENSIONS ->> 'tone') || ': ' || PROBLEM FROM @RESULT
        WHERE IS_REUSED = 1 AND JUDGE_SCORE IS NOT NULL",
    );
    assert_eq!(reused, ["curt: It gives no answer."; 2]);
}
