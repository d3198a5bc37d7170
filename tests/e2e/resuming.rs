//! What an earlier attempt left behind, or what changed since, must not spoil the next one.

use std::time::Duration;

use af_standins::llm::{Answer, Call};
use serde_json::json;

use crate::world::*;

/// Returns the number of the session that a call is about, in a day of [`chats`].
fn session_number(call: &Call) -> usize {
    let prompt = call.user();
    let (_, after) = prompt.split_once("<customer>ask ").unwrap();
    after[..after.find(['a', 'b']).unwrap()].parse().unwrap()
}

#[test]
fn verdicts_that_an_earlier_attempt_left_unscored_do_not_stop_a_resumed_run() {
    let mut world = World::with_sessions(150);
    world.set("BATCH_SIZE", "20").set("MAX_ATTEMPTS", "1");
    let is_filtered = |call: &Call| judges(call, "ask 0a");
    world.llm.script(move |call| {
        let is_junk = is_filtered(call) || session_number(call) >= 10;
        is_junk.then(|| Answer::text("?"))
    });
    assert_says(&world.night_error(""), &["unscored"]);

    // The first batch asks only for its one bad turn, and is done before the others.
    world
        .llm
        .script(move |call| is_filtered(call).then(|| Answer::text("?")));
    world.llm.delay(Duration::from_millis(100));
    let report = world.night("", 0);
    assert_eq!(report["retry_count"], 1);
    assert_eq!(report["failed_items"], 1);
}

#[test]
fn a_change_to_anything_that_decides_a_verdict_makes_another_judge() {
    let mut world = World::with_sessions(1);
    let judge_of = |world: &World| world.night("--trial", 0)["summary"]["judge"].take();
    let mut judges = vec![judge_of(&world)];
    assert_eq!(judge_of(world.set("LLM_MAX_CONCURRENCY", "3")), judges[0]);

    world.write(
        "configs/llm_profiles/llm_profiles.yaml",
        "profiles: {judge: {temperature: 0.7}}",
    );
    judges.push(judge_of(&world));
    judges.push(judge_of(world.set("CONTEXT_TURN_LIMIT", "2")));
    judges.push(judge_of(world.set("PROMPT_CHAR_BUDGET", "5000")));
    judges.dedup();
    assert_eq!(judges.len(), 4);
}

#[test]
fn a_failed_forced_rerun_does_not_hide_the_delivered_run_from_the_report() {
    let world = World::with_sessions(1);
    let delivered = world.night("", 0);
    world.llm.script(|_| Some(quota_spent()));
    world.night("--force --fresh", 1);
    let day = world.run(&format!("report --date {DAY} --json")).json(0);
    assert_eq!(texts_of(&day, "run_id"), [run_id(&delivered)]);
}

#[test]
fn an_outage_during_indexing_keeps_the_index_so_far() {
    let mut world = World::with_sessions(600);
    world.agents("[{agentId: billing, percentage: 0.001}]");
    world.night("--trial", 0);
    let whole_night = world.langfuse.requests().len();

    world.langfuse.clear_requests();
    world
        .langfuse
        .faults(|faults| faults.delay = Duration::from_millis(100));
    let night = world.set("OUTAGE_SECONDS", "0").start_night("");
    wait_until("most of the day is indexed", || {
        world.langfuse.requests().len() > whole_night / 2
    });
    world.langfuse.faults(|faults| faults.down = true);
    Ran::of(night).exits(1);

    world.langfuse.faults(|faults| *faults = Default::default());
    world.langfuse.clear_requests();
    let report = world.night("", 0);
    assert_eq!(report["collection"]["turns"], 1200);
    assert!(world.langfuse.requests().len() < whole_night);
}

#[test]
fn a_batch_that_is_too_large_for_the_handoff_is_judged_in_parts() {
    let mut world = World::with_sessions(0);
    let chats: Vec<_> = (0..20)
        .map(|number| {
            let customer = format!("ask {number}a {}", "x ".repeat(500_000));
            let messages = [message("user", customer), message("assistant", "reply")];
            json!({"session_id": format!("s{number:02}"), "messages": messages})
        })
        .collect();
    world.write("chats.jsonl", &to_lines(&chats));
    world.llm.script(|call| {
        let score = session_number(call) as f64 / 100.0;
        let verdict = json!({"judgeScore": score, "accuracyScore": 1, "alucinationScore": 0});
        (!call.is_session()).then(|| Answer::text(&verdict.to_string()))
    });
    let report = world
        .set("BATCH_SIZE", "50")
        .run("run --input chats.jsonl --json")
        .json(0);
    assert_eq!(report["summary"]["scored_sessions"], 20);
    let on_their_own_turns = world.sql(
        "SELECT COUNT(*) FROM @RESULT r JOIN @ITEM i ON i.ITEM_ID = r.ITEM_ID
        WHERE r.JUDGE_TYPE = 'TRACE' AND i.SESSION_ID = printf('s%02d', ROUND(r.JUDGE_SCORE * 100))",
    );
    assert_eq!(on_their_own_turns, ["20"]);
}

#[test]
fn a_metric_can_have_the_name_of_a_column_or_a_stored_key() {
    let mut world = World::with_sessions(2);
    world.write(
        "configs/judge/metrics.yaml",
        "metrics: [{name: usage, rubric: a}, {name: mode, rubric: b}, {name: notes, rubric: c}]",
    );
    world.llm.script(|call| {
        let verdict = json!({
            "judgeScore": 1, "accuracyScore": 1, "alucinationScore": 0,
            "usage": 0.1, "mode": 0.2, "notes": 0.3,
        });
        (!call.is_session()).then(|| Answer::text(&verdict.to_string()))
    });
    let report = world.set("PUBLISH_LANGFUSE_SCORES", "true").night("", 0);
    assert_eq!(report["error"], json!(null));
    assert_eq!(world.langfuse.scores().len(), 4 * 6 + 2 * 3);

    let results = world.stdout(&format!("report {} --results csv", run_id(&report)));
    assert_says(&results, &[",usage,score:mode,notes,release"]);
    world
        .run(&format!("label {} -o sheet.csv", run_id(&report)))
        .exits(0);
    let sheet = world.read("sheet.csv");
    assert_says(&sheet, &[",usage,mode,score:notes,"]);
    world.write("sheet.csv", &sheet.replace(",,,,,\n", ",0.5,,,,rude\n"));
    let calibration = world.run("calibrate sheet.csv --json").json(0);
    assert_eq!(calibration["metrics"]["notes"]["bias"]["value"], -0.2);
}
