//! However often and however roughly a day is run, it has one file and no verdict is paid for twice.

use std::time::Duration;

use af_standins::langfuse::Version;
use af_standins::llm::Answer;
use chrono::{Days, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::world::*;

/// A failed run of five sessions, with the turns of the first two scored and nothing else.
fn half_judged() -> (World, Value) {
    let mut world = World::with_sessions(5);
    world.llm.script(|call| {
        let works = ["ask 0a", "ask 0b", "ask 1a", "ask 1b"]
            .iter()
            .any(|message| judges(call, message));
        (!works).then(|| Answer::error(503, json!({"message": "down"})))
    });
    let report = world.set("OUTAGE_SECONDS", "2").night("", 1);
    assert_says(
        text(&report["error"]),
        &["the judge is not answering", "HTTP 503"],
    );
    assert_eq!(
        json!([&report["completed_items"], &report["failed_items"]]),
        json!([4, 0])
    );
    world.llm.script(|_| None);
    world.llm.clear_calls();
    (world, report)
}

#[test]
fn an_outage_is_resumed_without_repeating_a_verdict_even_with_the_handoff_gone() {
    let (world, failed) = half_judged();
    std::fs::remove_dir_all(world.path(".af-evaluator/work")).unwrap();
    let report = world.night("", 0);
    assert_eq!(
        (
            &report["run_id"],
            &report["retry_count"],
            world.llm.calls().len()
        ),
        (&failed["run_id"], &json!(1), 15 - 4)
    );
    assert_eq!(
        world.langfuse.written()[0].statuses,
        ["created", "failed", "created", "completed"]
    );
}

#[test]
fn a_changed_rubric_or_model_is_never_mixed_with_the_old_one() {
    let (mut world, failed) = half_judged();
    world.write("rubric.md", "# Be strict");
    let report = world.set("TRACE_PROMPT_PATH", "rubric.md").night("", 0);
    assert_eq!(
        (&report["run_id"], world.llm.calls().len()),
        (&failed["run_id"], 15)
    );
    assert!(
        world
            .llm
            .calls()
            .iter()
            .all(|call| call.is_session() || call.system().starts_with("# Be strict"))
    );

    let (mut world, _) = half_judged();
    world.set("LLM_MODEL", "other").night("", 0);
    assert_eq!(
        world.sql("SELECT JUDGE_MODEL || COUNT(*) FROM @RESULT GROUP BY JUDGE_MODEL"),
        ["other15"]
    );
}

#[test]
fn a_changed_percentage_supersedes_the_unfinished_run() {
    let (world, failed) = half_judged();
    world.agents("[{agentId: billing, percentage: 0.4}]");
    let report = world.night("", 0);
    assert_eq!(report["total_items"], 4);
    let runs = world.run("runs --json").json(0);
    assert_eq!(runs[1]["run_id"], failed["run_id"]);
    assert_eq!(
        text(&runs[1]["error"]),
        format!("superseded by run {}", text(&report["run_id"]))
    );
    assert_eq!(world.files(".af-evaluator/work"), [""; 0]);
}

#[test]
fn a_published_day_is_left_alone_until_it_is_forced() {
    let world = World::with_sessions(1);
    let first = world.night("", 0);
    world.langfuse.clear_requests();
    let again = world.night("", 0);
    assert_eq!(
        (&again["action"], &again["run_id"]),
        (&json!("published"), &first["run_id"])
    );
    assert_eq!(
        (world.llm.calls().len(), world.langfuse.requests().len()),
        (3, 0)
    );

    // A later clock time must not give the day a second name, and a forced run that fails must still replace.
    std::thread::sleep(Duration::from_secs(1));
    world.langfuse.add(chats(DAY, 2));
    world.llm.script(|_| Some(Answer::error(402, json!({}))));
    let forced = world.night("--force", 1);
    assert_eq!(world.lines(&first).len(), 4);
    world.llm.script(|_| None);
    let resumed = world.night("", 0);
    assert_ne!(forced["run_id"], first["run_id"]);
    assert_eq!(
        (&resumed["run_id"], &resumed["output_file"]),
        (&forced["run_id"], &first["output_file"])
    );
    assert_eq!(
        (world.files("output").len(), world.lines(&resumed).len()),
        (1, 6)
    );
}

#[test]
fn a_file_that_is_in_the_way_is_kept_and_the_rerun_needs_no_judge() {
    let mut world = World::with_sessions(2);
    world
        .llm
        .script(|call| judges(call, "ask 0a").then(|| Answer::text("?")));
    let name = "output/billing/AGENTE_billing_LLM_JUDGE_20260814.TXT.GZ";
    world.write(name, "someone else's");
    assert_says(
        text(&world.set("EXPORT_LAYOUT", "v1").night("", 1)["error"]),
        &["exists already", "--force"],
    );
    assert_eq!(
        std::fs::read_to_string(world.path(name)).unwrap(),
        "someone else's"
    );

    world.llm.clear_calls();
    let report = world.night("--force", 0);
    assert_eq!(
        (
            text(&report["status"]),
            world.lines(&report).len(),
            world.llm.calls().len()
        ),
        ("PARTIAL", 5, 0)
    );
}

#[test]
fn a_new_ledger_does_not_give_a_published_day_a_second_file() {
    let mut world = World::with_sessions(1);
    let first = world.night("", 0);
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(
        world.set("DATA_DIR", "second").night("", 0)["output_file"],
        first["output_file"]
    );

    world.langfuse.add(chats(DAY, 2));
    assert_says(
        text(&world.set("DATA_DIR", "third").night("", 1)["error"]),
        &["exists already", "--force"],
    );
    assert_eq!(
        (
            world.lines(&world.night("--force", 0)).len(),
            world.files("output").len()
        ),
        (6, 1)
    );
}

#[test]
fn trials_are_always_new_and_never_count_as_the_day() {
    let mut world = World::with_sessions(3);
    let trials = [
        world.night("--trial", 0),
        world.night("--limit 2", 0),
        world.night("--source mock --limit 1", 0),
    ];
    assert_eq!(
        json!(trials.each_ref().map(|trial| &trial["summary"]["sessions"])),
        json!([3, 2, 1])
    );
    let mocked = world.set("LLM_PROVIDER", "mock").night("", 0);
    for trial in trials.iter().chain([&mocked]) {
        assert!(
            trial["trial"] == true
                && text(&trial["output_file"]).starts_with("output/trial/billing/"),
            "{trial}"
        );
    }
    assert_eq!(world.files("output/billing"), [""; 0]);
    let real = world.unset("LLM_PROVIDER").night("", 0);
    assert_eq!(
        (&real["trial"], &real["action"]),
        (&json!(false), &json!("judge"))
    );

    world.agents("[{agentId: billing, daysBack: 0, allow_empty: true}]");
    assert_eq!(world.run("run-agents --json").json(0)[0]["trial"], true);
}

#[test]
fn without_a_date_the_weeks_unfinished_days_are_finished_too() {
    // In this zone it is about noon now, so the date cannot change during the test.
    let hours_west = i64::from(chrono::Timelike::hour(&Utc::now())) - 12;
    let today = (Utc::now() - TimeDelta::hours(hours_west)).date_naive();
    let days = [1, 3, 20].map(|back| (today - Days::new(back)).to_string());
    let mut world = World::new(Version::V3, days.iter().map(|day| chats(day, 1)).collect());
    world.set("EVALUATOR_TIMEZONE", &format!("Etc/GMT{hours_west:+}"));
    world.llm.script(|_| Some(Answer::error(402, json!({}))));
    for day in &days[1..] {
        world.run(&format!("run-agents --date {day}")).exits(1);
    }
    world.llm.script(|_| None);
    let reports = world.run("run-agents --json").json(0);
    assert_eq!(
        json!([0, 1, 2].map(|n| &reports[n]["day"])),
        json!([days[0], days[1], null])
    );
    assert_says(
        text(&reports[1]["output_file"]),
        &[&(today - Days::new(2)).format("_%Y%m%d_").to_string()],
    );
}

/// Starts a night in which the session verdicts hang, and returns once the turns' are recorded.
fn start_and_stall(world: &World, hang: Duration) -> std::process::Child {
    let verdict = r#"{"inferredCsiScore": 0.75, "resolution": 1, "conversationPrecision": 1}"#;
    world
        .llm
        .script(move |call| call.is_session().then(|| Answer::text(verdict).after(hang)));
    let child = world.start_night("");
    wait_until("every call is made", || world.llm.calls().len() == 9);
    wait_until("the turns are recorded", || {
        world.sql("SELECT COUNT(*) FROM @RESULT WHERE JUDGE_TYPE = 'TRACE'") == ["6"]
    });
    child
}

#[test]
fn a_second_runner_stays_out_and_a_killed_one_is_taken_over_at_once() {
    let world = World::with_sessions(3);
    let mut first = start_and_stall(&world, Duration::from_secs(100));
    let second = world.night("", 1);
    assert_eq!(
        json!([
            &second["action"],
            &second["status"],
            &second["completed_items"]
        ]),
        json!(["busy", "RUNNING", 6])
    );

    first.kill().unwrap();
    first.wait().unwrap();
    world.llm.script(|_| None);
    assert_eq!(
        (&world.night("", 0)["run_id"], world.llm.calls().len()),
        (&second["run_id"], 9 + 3)
    );
}

#[cfg(unix)]
#[test]
fn a_signal_saves_the_calls_in_flight() {
    let world = World::with_sessions(3);
    let child = start_and_stall(&world, Duration::from_secs(3));
    terminate(&child);
    Ran::of(child);
    world.night("", 0);
    assert_eq!(
        (world.llm.calls().len(), world.files("output").len()),
        (9, 1)
    );
}
