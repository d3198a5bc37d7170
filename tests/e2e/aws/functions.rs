//! The functions, as the definitions call them.

use std::collections::BTreeSet;
use std::time::Duration;

use af_standins::langfuse::Version;
use af_standins::llm::Answer;
use serde_json::json;

use super::walker::Walker;
use super::*;

fn walker(world: &mut World) -> Walker {
    // The walker reads the list of batches itself, so it needs a path that does not depend on the folder.
    let work = format!("file://{}", world.path("work").display());
    Walker::new(world.set("WORK_URL", &work))
}

pub fn broken_and_sound() -> (World, Walker) {
    let mut world = World::with_sessions(4);
    world.agents("[{agentId: broken}, {agentId: sound, percentage: 0.25}]");
    // The sound agent's sample is the session s0.
    world
        .llm
        .script(|call| judges(call, "ask 3b").then(|| Answer::error(402, json!({}))));
    let walker = walker(world.set("BATCH_SIZE", "2"));
    (world, walker)
}

#[test]
fn every_path_exists_in_the_real_payloads_and_every_step_can_be_sent_twice() {
    let (world, walker) = broken_and_sound();
    walker
        .night("one", json!({"scheduled_time": "2026-08-14T05:00:00Z"}))
        .unwrap_err();
    world.llm.script(|_| None);
    let reports = walker
        .night("two", json!({"date": DAY, "Comment": "again"}))
        .unwrap();
    assert_eq!(
        reports[0]["output_file"],
        "output/broken/AGENTE_broken_LLM_JUDGE_20260814_020000.TXT.GZ"
    );
    assert_eq!(
        (
            reports.as_array().unwrap().len(),
            world.files("output").len(),
            world.files("work").len()
        ),
        (1, 2, 0)
    );
    assert_eq!(world.llm.calls().len(), 12 + 3 + 1);

    let all: BTreeSet<_> = ["run", "agent"]
        .iter()
        .flat_map(|machine| states(&definition(machine)))
        .map(|(name, _)| name)
        .collect();
    assert_eq!(
        walker
            .sizes
            .lock()
            .unwrap()
            .keys()
            .cloned()
            .collect::<BTreeSet<_>>(),
        all
    );
}

#[test]
fn payloads_do_not_grow_with_the_day() {
    let sizes = |sessions| {
        let mut world = World::with_sessions(sessions);
        let walker = walker(world.set("BATCH_SIZE", "20"));
        walker.night("night", json!({"date": DAY})).unwrap();
        walker.sizes.into_inner().unwrap()
    };
    let (small, large) = (sizes(1), sizes(300));
    for (state, size) in large {
        // Only a count's digits may differ.
        assert!(
            size <= small[&state] + 2 && size < 1024,
            "{state}: {} and {size} bytes",
            small[&state]
        );
    }
}

#[test]
fn near_the_deadline_work_is_saved_and_goes_on() {
    let mut world = World::new(Version::V3, chats(DAY, 300));
    world.agents("[{agentId: billing, percentage: 0.02}]");
    world
        .langfuse
        .faults(|faults| faults.delay = Duration::from_millis(300));
    world.llm.delay(Duration::from_millis(200));
    // Shared among one agent's eight workers, this ceiling is one call each.
    let mut walker = walker(world.set("LLM_MAX_CONCURRENCY", "8"));
    walker.time_limit = Duration::from_secs(3);
    let reports = walker.night("night", json!({"date": DAY})).unwrap();
    assert!(
        walker
            .repeated
            .lock()
            .unwrap()
            .is_superset(&["Index".into(), "Judge".into()].into())
    );
    assert_eq!(
        (
            world.lines(&reports[0]).len(),
            world.llm.calls().len(),
            world.llm.peak_in_flight()
        ),
        (12 + 2, 18, 1)
    );
    assert_eq!(
        world.sql("SELECT COLLECTION_JSON ->> 'turns' FROM @RUN"),
        ["600"]
    );
}

#[test]
fn what_is_learnt_survives_warm_starts_and_logs_name_the_batch() {
    let mut world = World::with_sessions(3);
    world.llm.script(|call| {
        call.body
            .get("temperature")
            .map(|_| Answer::error(400, json!({"error": {"param": "temperature"}})))
    });
    let reports = walker(world.set("BATCH_SIZE", "2"))
        .night("night", json!({"date": DAY}))
        .unwrap();
    assert_eq!(world.llm.calls().len(), 9 + 1);

    let log = std::fs::read_to_string(world.path("judge.log")).unwrap();
    let line: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!(
        json!([
            line["span"]["run"],
            line["span"]["agent"],
            line["span"]["batch"]
        ]),
        json!([reports[0]["run_id"], "billing", 3])
    );
    assert!(!log.contains(af_standins::llm::API_KEY));
}

#[test]
fn errors_have_stable_names() {
    let mut world = World::with_sessions(1);
    world.langfuse.faults(|faults| faults.down = true);
    let walker = walker(world.set("OUTAGE_SECONDS", "0"));
    let error = |name: &str, input| walker.night(name, input).unwrap_err();
    assert_eq!(
        error("typo", json!({"agent": "billing"}))["Error"],
        "BadRequest"
    );
    assert_eq!(
        error("unknown", json!({"agents": ["sales"]}))["Error"],
        "Misconfigured"
    );
    assert_eq!(error("down", json!({"date": DAY}))["Error"], "AgentFailed");
    assert_eq!(walker.execution("billing").1.failure["Error"], "Outage");

    world.write("secret.json", "sk-hunter2");
    let unreadable = error("secret", json!({})).to_string();
    assert!(
        unreadable.contains("must be a JSON object") && !unreadable.contains("hunter2"),
        "{unreadable}"
    );
}
