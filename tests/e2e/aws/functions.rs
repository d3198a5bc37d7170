//! The functions, as the definitions call them.

use std::collections::BTreeSet;
use std::time::Duration;

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::{API_KEY, Answer};
use serde_json::json;

use super::walker::Walker;
use super::*;
use crate::shared_project;

/// Makes a world in which the agent `broken` spends the judge's quota, and `sound` does not.
pub fn broken_and_sound() -> World {
    let mut world = World::with_sessions(4);
    world.agents("[{agentId: broken}, {agentId: sound, percentage: 0.25}]");
    world.set("BATCH_SIZE", "2");
    // The sound agent's sample is the session s0.
    world
        .llm
        .script(|call| judges(call, "ask 3b").then(quota_spent));
    world
}

#[test]
fn every_path_exists_in_the_real_payloads_and_every_step_can_be_sent_twice() {
    let mut world = broken_and_sound();
    let walker = Walker::new(&mut world);
    let scheduled = json!({"scheduled_time": "2026-08-14T05:00:00Z"});
    walker.night("one", scheduled).unwrap_err();
    let refused = world.calls_about("ask 3b").len();

    world.llm.script(|_| None);
    let by_hand = json!({"date": DAY, "Comment": "again"});
    let reports = walker.night("two", by_hand).unwrap();
    assert_eq!(
        texts_of(&reports, "output_file"),
        ["output/broken/AGENTE_broken_LLM_JUDGE_20260814_020000.TXT.GZ"]
    );
    assert_eq!(world.files("output").len(), 2);
    assert_eq!(world.files("work").len(), 0);
    assert_eq!(world.llm.calls().len(), 12 + 3 + refused);

    let entered: BTreeSet<_> = walker.payload_sizes().into_keys().collect();
    let defined = states_of_both_machines()
        .into_iter()
        .map(|state| state.name);
    assert_eq!(entered, defined.collect());
}

#[test]
fn the_judge_function_serves_agents_with_different_judges() {
    let (mut world, second) = crate::agent_judges::two_judges();
    let walker = Walker::new(&mut world);
    walker.night("one", json!({"date": DAY})).unwrap();
    crate::agent_judges::assert_each_had_its_own_judge(&world, &second);
}

fn payload_sizes_of_a_night(sessions: usize) -> BTreeMap<String, usize> {
    let mut world = World::with_sessions(sessions);
    let walker = Walker::new(world.set("BATCH_SIZE", "20"));
    walker.night("night", json!({"date": DAY})).unwrap();
    walker.payload_sizes()
}

#[test]
fn payloads_do_not_grow_with_the_day() {
    let small_day = payload_sizes_of_a_night(1);
    for (state, large) in payload_sizes_of_a_night(300) {
        let small = small_day[&state];
        // Only a count's digits may differ.
        assert!(large <= small + 2, "{state}: {small} and {large} bytes");
        assert!(large < 1024, "{state}: {large} bytes");
    }
}

#[test]
fn near_the_deadline_work_is_saved_and_goes_on() {
    let mut world = World::with_sessions(300);
    world.agents("[{agentId: billing, percentage: 0.02}]");
    world
        .langfuse
        .faults(|faults| faults.delay = Duration::from_millis(300));
    world.llm.delay(Duration::from_millis(200));
    // Shared among one agent's eight workers, this ceiling is one call each.
    let mut walker = Walker::new(world.set("LLM_MAX_CONCURRENCY", "8"));
    walker.time_limit = Duration::from_secs(3);
    let reports = walker.night("night", json!({"date": DAY})).unwrap();
    assert!(walker.was_repeated("Index"));
    assert!(walker.was_repeated("Judge"));
    assert_eq!(world.lines(&reports[0]).len(), 12 + 2);
    assert_eq!(world.llm.calls().len(), 18);
    assert_eq!(world.llm.peak_in_flight(), 1);
    let indexed = world.sql("SELECT COLLECTION_JSON ->> 'turns' FROM @RUN");
    assert_eq!(indexed, ["600"]);
}

#[test]
fn what_is_learnt_survives_warm_starts_and_logs_name_the_batch() {
    let mut world = World::with_sessions(3);
    world.llm.script(|call| {
        let has_temperature = call.body.get("temperature").is_some();
        has_temperature.then(|| Answer::error(400, json!({"error": {"param": "temperature"}})))
    });
    let walker = Walker::new(world.set("BATCH_SIZE", "2"));
    let reports = walker.night("night", json!({"date": DAY})).unwrap();
    assert_eq!(world.llm.calls().len(), 9 + 1);

    let log = world.read("judge.log");
    let last_line: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!(last_line["span"]["run"], reports[0]["run_id"]);
    assert_eq!(last_line["span"]["agent"], "billing");
    assert_eq!(last_line["span"]["batch"], 3);
    assert_omits(&log, &[API_KEY]);
}

#[test]
fn errors_have_stable_names() {
    let mut world = World::with_sessions(1);
    world.langfuse.faults(|faults| faults.down = true);
    let walker = Walker::new(world.set("OUTAGE_SECONDS", "0"));
    for (name, input, error) in [
        ("typo", json!({"agent": "billing"}), "BadRequest"),
        ("unknown", json!({"agents": ["sales"]}), "Misconfigured"),
        ("down", json!({"date": DAY}), "AgentFailed"),
    ] {
        assert_eq!(walker.night(name, input).unwrap_err()["Error"], error);
    }
    let agent = walker.arn_of("billing");
    assert_eq!(walker.executions()[&agent].failure["Error"], "Outage");

    world.write("secret.json", "sk-hunter2");
    let unreadable = walker.night("secret", json!({})).unwrap_err().to_string();
    assert_says(&unreadable, &["must be a JSON object"]);
    assert_omits(&unreadable, &["hunter2"]);
}

#[test]
fn a_redrive_does_not_read_one_run_in_two_ways() {
    let mut world = World::with_sessions(4);
    world.llm.script(|_| Some(quota_spent()));
    let walker = Walker::new(world.set("BATCH_SIZE", "2"));
    walker.night("night", json!({"date": DAY})).unwrap_err();

    world.llm.script(|_| None);
    let changed = json!({"LLM_API_KEY": API_KEY, "MASK_PII": "false"});
    world.write("secret.json", &changed.to_string());
    let refusal = walker.resume(&walker.arn_of("billing")).unwrap_err();
    assert_says(&refusal.to_string(), &["StartAnew", "MASK_PII has changed"]);

    world.run("sfn redrive").exits(0);
    walker.resume(&walker.arn_of("night")).unwrap_err();
    walker.resume(&walker.arn_of("billing")).unwrap_err();
    walker.resume(&walker.arn_of("night")).unwrap_err();
    let reports = walker.night("again", json!({"date": DAY})).unwrap();
    assert_eq!(world.lines(&reports[0]).len(), 8 + 2);
}

#[test]
fn scores_that_outlast_an_invocation_are_sent_by_the_next() {
    let mut world = World::with_sessions(400);
    world
        .set("JUDGE_MODE", "session")
        .set("PUBLISH_LANGFUSE_SCORES", "true");
    world.langfuse.faults(|faults| faults.refuse_writes = true);
    world.night("", 0);

    world.langfuse.faults(|faults| {
        faults.refuse_writes = false;
        faults.delay = Duration::from_millis(500);
    });
    let mut walker = Walker::new(&mut world);
    walker.time_limit = Duration::from_secs(12);
    let reports = walker.night("night", json!({"date": DAY})).unwrap();
    assert!(walker.was_repeated("AuditCompleted"));
    assert_eq!(reports[0]["warning"], Value::Null);
    assert_eq!(world.langfuse.scores().len(), 400 * 9);
    assert_eq!(world.langfuse.written()[0].statuses, ["completed"]);
}

#[test]
fn the_functions_read_a_teams_masking_rules_and_purge_old_text() {
    let mut world = World::with_sessions(1);
    world.write("configs/masking.yaml", "masking: {patterns: {id: ['0a']}}");
    let walker = Walker::new(world.set("RETAIN_TEXT_DAYS", "0"));
    walker.night("night", json!({"date": DAY})).unwrap();
    assert_eq!(world.calls_about("ask [ID_1]").len(), 1);
    assert_eq!(world.sql("SELECT COUNT(RAW_JSON) FROM @ITEM"), ["0"]);
}

#[test]
fn an_execution_reuses_earlier_verdicts_unless_it_is_fresh() {
    let mut world = World::with_sessions(2);
    let walker = Walker::new(&mut world);
    walker
        .night("trial", json!({"date": DAY, "trial": true}))
        .unwrap();
    walker.night("night", json!({"date": DAY})).unwrap();
    assert_eq!(world.llm.calls().len(), 6);
    let fresh = json!({"date": DAY, "force": true, "fresh": true});
    walker.night("fresh", fresh).unwrap();
    assert_eq!(world.llm.calls().len(), 12);
}

/// Runs a night on one session, checks the `judge` function's memory, and returns the summary.
fn night_within_judges_memory(turns: usize, message: &str, char_budget: &str) -> Value {
    let mut data = Data::default();
    for n in 0..turns {
        let at = format!("{DAY}T12:{:02}:{:02}Z", n / 60, n % 60);
        let turn = GenericTurn::new(&format!("t{n}"), &at, format!("{n} {message}"), "reply");
        data.extend(turn.session("s").build());
    }
    let mut world = World::new(Version::V3, data);
    world
        .set("MASK_PII", "false")
        .set("MALLOC_MMAP_THRESHOLD_", "1048576")
        .set("PROMPT_CHAR_BUDGET", char_budget);
    let walker = Walker::new(&mut world);
    let reports = walker.night("night", json!({"date": DAY})).unwrap();
    let peak = walker.peak_megabytes("judge");
    assert!(peak < Some(256), "{peak:?} MB");
    let summary = world.sql("SELECT SUMMARY_JSON FROM @RUN");
    assert!(reports[0]["output_file"].is_string());
    serde_json::from_str(&summary[0]).unwrap()
}

#[test]
fn a_session_that_is_too_large_to_hold_loses_only_its_excess() {
    let summary = night_within_judges_memory(7, &"x".repeat(5 << 20), "48000");
    assert_eq!(summary["scored_turns"], 6);
    assert_eq!(summary["reasons"], json!({"too_large": 1}));
}

#[test]
fn prompts_that_would_not_fit_in_memory_together_take_turns() {
    // Each `<` becomes four bytes, so these prompts have over 300 MB in all.
    let summary = night_within_judges_memory(120, &"<".repeat(100_000), "800000");
    assert_eq!(summary["scored_turns"], 120);
}

#[test]
fn the_functions_scan_a_project_once_for_all_its_agents() {
    let mut pages = Vec::new();
    for agents in [json!(["agent0"]), json!([])] {
        let mut world = World::new(Version::V3, shared_project::ten_agents_day());
        world.agents(&shared_project::ten_agents());
        let walker = Walker::new(&mut world);
        walker
            .night("night", json!({"date": DAY, "agents": agents}))
            .unwrap();
        pages.push(shared_project::pages_scanned(&world));
    }
    assert_eq!(pages[0], pages[1]);
}
