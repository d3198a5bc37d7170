//! Turns with no answer: whose failure each is, and what becomes of it.

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use serde_json::{Value, json};

use crate::world::*;

fn unanswered(id: &str, day: &str, session: &str, message: &str) -> GenericTurn {
    GenericTurn::new(id, &format!("{day}T20:00:00Z"), message, Value::Null).session(session)
}

/// Returns sessions of one turn each, in which the agent crashed.
fn crashes(day: &str, count: usize) -> Data {
    let crash = |n| {
        let id = format!("crash-{day}-{n}");
        let error = json!({"level": "ERROR", "statusMessage": "boom"});
        unanswered(&id, day, &id, "help").observation(error).build()
    };
    (0..count).map(crash).collect()
}

fn findings_of(world: &World, night: &Value) -> Vec<String> {
    let report = world.run(&format!("report {} --json", run_id(night)));
    let report = report.json(0);
    let categories = texts_of(&report["findings"], "category");
    categories.into_iter().map(str::to_owned).collect()
}

#[test]
fn only_the_agents_own_failures_have_rows_and_lower_its_answer_rate() {
    let mut data = chats(DAY, 3);
    data.extend(crashes(DAY, 2));
    data.extend(unanswered("thanks", DAY, "s0", "Muito obrigado!").build());
    data.extend(unanswered("lost", DAY, "lost", "qual o saldo").build());
    let world = World::new(Version::V3, data);
    let night = world.night("", 0);

    let file = world.file(&night);
    assert_says(&file, &["crash-", r#""TOTAL"|;"8""#]);
    assert_omits(&file, &["thanks", "lost"]);
    let summary = &night["summary"];
    assert_eq!(summary["metrics"]["answerRate"]["mean"], 0.75);
    assert_eq!(summary["zero_filled_rows"], 2);
    assert_eq!(summary["scored_sessions"], 5);
    assert_eq!(summary["skipped_sessions"], 1);
    let reasons = json!({"agent_error": 2, "answer_not_found": 1, "closing_message": 1});
    assert_eq!(summary["reasons"], reasons);
    assert_eq!(findings_of(&world, &night), ["UNREADABLE_TURNS"]);
    let calls = world.llm.calls();
    assert!(calls.iter().all(|call| !call.user().contains("saldo")));
}

#[test]
fn a_day_of_crashes_is_delivered_and_is_a_regression_under_any_judge() {
    let mut data = crashes(DAY, 30);
    for day in 10..=13 {
        data.extend(chats(&format!("2026-08-{day}"), 10));
    }
    let mut world = World::new(Version::V3, data);
    for day in 10..=12 {
        world
            .run(&format!("run-agents --date 2026-08-{day}"))
            .exits(0);
    }
    world.set("LLM_MODEL", "another");
    let printed = world.stdout(&format!("run-agents --date {DAY}"));
    assert_says(
        &printed,
        &["The agent failed or was blocked in 30 of 50 turns"],
    );

    let night = world.night("", 0);
    assert_says(&world.file(&night), &[r#""TOTAL"|;"50""#]);
    assert_eq!(night["summary"]["regressed"], json!(["answerRate"]));
    assert!(findings_of(&world, &night).contains(&"AGENT_FAILURES".to_owned()));
}

#[test]
fn a_stored_verdict_on_a_session_that_says_nothing_is_dropped_when_the_run_resumes() {
    let mut data = chats(DAY, 2);
    data.extend(unanswered("lost", DAY, "lost", "qual o saldo").build());
    let world = World::new(Version::V3, data);
    world.llm.script(|_| Some(quota_spent()));
    world.night_error("");
    let insert = "INSERT INTO AGENTFW_EVALUATION_RESULT
            (RESULT_ID, RUN_ID, JUDGE_TYPE, JUDGE_DIGEST, PROMPT_DIGEST, RUN_ATTEMPT)
        SELECT ITEM_ID || '-S', RUN_ID, 'SESSION', 'old', 'old', 0
        FROM AGENTFW_EVALUATION_ITEM WHERE TRACE_ID = 'lost'";
    assert_eq!(world.open_ledger().execute(insert, []), Ok(1));

    world.llm.script(|_| None);
    assert_eq!(world.night("", 0)["summary"]["scored_sessions"], 2);
}
