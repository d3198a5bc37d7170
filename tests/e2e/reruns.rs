//! However often a day is run or stopped, it has one file and no verdict is paid for twice.

use std::process::Child;
use std::time::Duration;

use af_standins::langfuse::Version;
use af_standins::llm::Answer;
use chrono::{Days, TimeDelta, Timelike, Utc};
use serde_json::{Value, json};

use crate::world::*;

/// Runs a night of five sessions that fails with the turns of the first two scored, and nothing
/// else. Returns its report, and leaves the judge working again.
fn fail_halfway(world: &mut World) -> Value {
    world.llm.script(|call| {
        let answered = ["ask 0a", "ask 0b", "ask 1a", "ask 1b"];
        if answered.iter().any(|message| judges(call, message)) {
            return None;
        }
        Some(Answer::error(503, json!({"message": "down"})))
    });
    let report = world.set("OUTAGE_SECONDS", "2").night("", 1);
    assert_says(
        text(&report["error"]),
        &["the judge is not answering", "HTTP 503"],
    );
    assert_eq!(report["completed_items"], 4);
    assert_eq!(report["failed_items"], 0);
    world.llm.script(|_| None);
    world.llm.clear_calls();
    report
}

#[test]
fn an_outage_is_resumed_without_repeating_a_verdict_even_with_the_handoff_gone() {
    let mut world = World::with_sessions(5);
    let failed = fail_halfway(&mut world);
    std::fs::remove_dir_all(world.path(".af-evaluator/work")).unwrap();
    let report = world.night("", 0);
    assert_eq!(report["run_id"], failed["run_id"]);
    assert_eq!(report["retry_count"], 1);
    assert_eq!(world.llm.calls().len(), 15 - 4);
    assert_eq!(
        world.langfuse.written()[0].statuses,
        ["created", "failed", "created", "completed"]
    );
}

#[test]
fn a_changed_rubric_is_never_mixed_with_the_old_one() {
    let mut world = World::with_sessions(5);
    let failed = fail_halfway(&mut world);
    world.write("rubric.md", "# Be strict");
    let report = world.set("TRACE_PROMPT_PATH", "rubric.md").night("", 0);
    assert_eq!(report["run_id"], failed["run_id"]);
    assert_eq!(world.llm.calls().len(), 15);
    for call in world.llm.calls() {
        assert!(call.is_session() || call.system().starts_with("# Be strict"));
    }
}

#[test]
fn a_changed_model_is_never_mixed_with_the_old_one() {
    let mut world = World::with_sessions(5);
    fail_halfway(&mut world);
    world.set("LLM_MODEL", "other").night("", 0);
    let models = world.sql("SELECT JUDGE_MODEL || COUNT(*) FROM @RESULT GROUP BY JUDGE_MODEL");
    assert_eq!(models, ["other15"]);
}

#[test]
fn a_changed_percentage_supersedes_the_unfinished_run() {
    let mut world = World::with_sessions(5);
    let failed = fail_halfway(&mut world);
    world.agents("[{agentId: billing, percentage: 0.4}]");
    let report = world.night("", 0);
    assert_eq!(report["total_items"], 4);
    let runs = world.run("runs --json").json(0);
    assert_eq!(runs[1]["run_id"], failed["run_id"]);
    assert_eq!(
        runs[1]["error"],
        format!("superseded by run {}", run_id(&report))
    );
    assert_eq!(world.files(".af-evaluator/work"), [""; 0]);
}

#[test]
fn a_published_day_is_left_alone_until_it_is_forced() {
    let world = World::with_sessions(1);
    let first = world.night("", 0);
    world.langfuse.clear_requests();
    let again = world.night("", 0);
    assert_eq!(again["action"], "published");
    assert_eq!(again["run_id"], first["run_id"]);
    assert_eq!(world.llm.calls().len(), 3);
    assert_eq!(world.langfuse.requests().len(), 0);

    // A later clock time must not give the day a second name.
    std::thread::sleep(Duration::from_secs(1));
    world.langfuse.add(chats(DAY, 2));
    world.llm.script(|_| Some(quota_spent()));
    let forced = world.night("--force", 1);
    assert_ne!(forced["run_id"], first["run_id"]);
    assert_eq!(world.lines(&first).len(), 4);

    // A forced run that failed must still replace the file when it is resumed.
    world.llm.script(|_| None);
    let resumed = world.night("", 0);
    assert_eq!(resumed["run_id"], forced["run_id"]);
    assert_eq!(resumed["output_file"], first["output_file"]);
    assert_eq!(world.files("output").len(), 1);
    assert_eq!(world.lines(&resumed).len(), 6);
}

#[test]
fn a_file_that_is_in_the_way_is_kept_and_the_rerun_needs_no_judge() {
    let mut world = World::with_sessions(2);
    world
        .llm
        .script(|call| judges(call, "ask 0a").then(|| Answer::text("?")));
    let name = "output/billing/AGENTE_billing_LLM_JUDGE_20260814.TXT.GZ";
    world.write(name, "someone else's");
    world.set("EXPORT_LAYOUT", "v1");
    assert_says(&world.night_error(""), &["exists already", "--force"]);
    assert_eq!(world.read(name), "someone else's");

    world.llm.clear_calls();
    let report = world.night("--force", 0);
    assert_eq!(report["status"], "PARTIAL");
    assert_eq!(world.lines(&report).len(), 5);
    assert_eq!(world.llm.calls().len(), 0);
}

#[test]
fn a_new_ledger_does_not_give_a_published_day_a_second_file() {
    let mut world = World::with_sessions(1);
    let first = world.night("", 0);
    std::thread::sleep(Duration::from_secs(1));
    let second = world.set("DATA_DIR", "second").night("", 0);
    assert_eq!(second["output_file"], first["output_file"]);

    world.langfuse.add(chats(DAY, 2));
    world.set("DATA_DIR", "third");
    assert_says(&world.night_error(""), &["exists already", "--force"]);
    let forced = world.night("--force", 0);
    assert_eq!(world.lines(&forced).len(), 6);
    assert_eq!(world.files("output").len(), 1);
}

#[track_caller]
fn assert_is_trial(report: &Value) {
    assert_eq!(report["trial"], true, "{report}");
    let file = text(&report["output_file"]);
    assert!(file.starts_with("output/trial/billing/"), "{report}");
}

#[test]
fn trials_are_always_new_and_never_count_as_the_day() {
    let mut world = World::with_sessions(3);
    for (options, sessions) in [
        ("--trial", 3),
        ("--limit 2", 2),
        ("--source mock --limit 1", 1),
    ] {
        let trial = world.night(options, 0);
        assert_is_trial(&trial);
        assert_eq!(trial["summary"]["sessions"], sessions);
    }
    assert_is_trial(&world.set("LLM_PROVIDER", "mock").night("", 0));
    assert_eq!(world.files("output/billing"), [""; 0]);

    let real = world.unset("LLM_PROVIDER").night("", 0);
    assert_eq!(real["trial"], false);
    assert_eq!(real["action"], "judge");

    world.agents("[{agentId: billing, daysBack: 0, allow_empty: true}]");
    assert_eq!(world.run("run-agents --json").json(0)[0]["trial"], true);
}

#[test]
fn without_a_date_the_weeks_unfinished_days_are_finished_too() {
    // In this zone it is about noon now, so the date cannot change during the test.
    let now = Utc::now();
    let hours_west = i64::from(now.hour()) - 12;
    let today = (now - TimeDelta::hours(hours_west)).date_naive();
    let days = [1, 3, 20].map(|back| (today - Days::new(back)).to_string());
    let mut world = World::new(Version::V3, days.iter().map(|day| chats(day, 1)).collect());
    world.set("EVALUATOR_TIMEZONE", &format!("Etc/GMT{hours_west:+}"));
    world.llm.script(|_| Some(quota_spent()));
    for day in &days[1..] {
        world.run(&format!("run-agents --date {day}")).exits(1);
    }

    world.llm.script(|_| None);
    let reports = world.run("run-agents --json").json(0);
    assert_eq!(texts_of(&reports, "day"), days[..2]);
    let its_own_night = (today - Days::new(2)).format("_%Y%m%d_").to_string();
    assert_says(text(&reports[1]["output_file"]), &[&its_own_night]);
}

/// Starts a night in which the session verdicts hang, and returns once the turns' are recorded.
fn start_and_stall(world: &World, hang: Duration) -> Child {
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
    assert_eq!(second["action"], "busy");
    assert_eq!(second["status"], "RUNNING");
    assert_eq!(second["completed_items"], 6);

    kill(&mut first);
    world.llm.script(|_| None);
    assert_eq!(world.night("", 0)["run_id"], second["run_id"]);
    assert_eq!(world.llm.calls().len(), 9 + 3);
}

#[cfg(unix)]
#[test]
fn a_signal_saves_the_calls_in_flight() {
    let world = World::with_sessions(3);
    let child = start_and_stall(&world, Duration::from_secs(3));
    terminate(&child);
    Ran::of(child);
    world.night("", 0);
    assert_eq!(world.llm.calls().len(), 9);
    assert_eq!(world.files("output").len(), 1);
}
