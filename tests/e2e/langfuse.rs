//! Whatever Langfuse does to its lists, every turn and every tool result arrives once.

use std::time::Duration;

use af_standins::days::{GenericTurn, Shape, seeded_day};
use af_standins::langfuse::{Data, Faults, Version};
use serde_json::{Value, json};

use crate::world::*;

/// This is more rows than two of v3's pages hold.
const CROWD: usize = 230;

/// Returns a crowd of traces in one millisecond, of which the first has a crowd of tool calls in
/// that millisecond, and an ordinary day around them.
fn crowded_day() -> Data {
    let at = format!("{DAY}T15:00:00.000Z");
    let mut data = Data::default();
    for n in 0..CROWD {
        let session = format!("crowd{}", n / 10);
        let mut turn = GenericTurn::new(&format!("crowd{n}"), &at, "oi", "olá").session(&session);
        let tools = if n == 0 { 0..CROWD } else { n..n + 1 };
        for tool in tools {
            let name = format!("tool{tool}");
            let call = json!({"type": "TOOL", "name": name, "output": tool, "startTime": at});
            turn = turn.observation(call);
        }
        data.extend(turn.build());
    }
    data.extend(seeded_day(3, DAY, "billing", 30, Shape::Generic));
    data
}

/// Lists each trace's id with the number of its tool calls, in order.
fn tool_counts(data: &Data) -> Vec<String> {
    let mut counts = Vec::new();
    for trace in &data.traces {
        let is_its_tool = |row: &&Value| row["traceId"] == trace["id"] && row["type"] == "TOOL";
        let tools = data.observations.iter().filter(is_its_tool).count();
        counts.push(format!("{} {tools}", text(&trace["id"])));
    }
    counts.sort();
    counts
}

/// Runs the crowded day under the faults, and asserts that all of it was read once.
#[track_caller]
fn survives(version: Version, set_faults: impl FnOnce(&mut Faults)) -> World {
    let data = crowded_day();
    let expected = tool_counts(&data);
    let mut world = World::new(version, data);
    world.langfuse.faults(set_faults);
    let report = world.set("LLM_PROVIDER", "mock").night("", 0);
    let read = world.sql(
        "SELECT TRACE_ID || ' ' || json_array_length(RAW_JSON, '$.evidence') FROM @ITEM ORDER BY 1",
    );
    assert_eq!(read, expected, "{version:?}");
    assert_eq!(world.lines(&report).len(), expected.len() + 2);
    world
}

fn has_refused(world: &World, status: u16) -> bool {
    let requests = world.langfuse.requests();
    requests.iter().any(|request| request.status == status)
}

#[test]
fn rows_that_share_a_millisecond_and_counts_that_overshoot() {
    survives(Version::V3, |faults| faults.count_overshoot = 250);
}

#[test]
fn a_server_too_old_for_filters() {
    survives(Version::V3, |faults| faults.ignore_filter = true);
}

#[test]
fn rows_that_come_twice() {
    survives(Version::V4, |faults| faults.duplicate_rows = true);
}

#[test]
fn a_query_that_times_out_is_narrowed() {
    for version in VERSIONS {
        let world = survives(version, |faults| {
            faults.max_window = Some(Duration::from_secs(3600));
            faults.max_ids = Some(20);
        });
        assert!(has_refused(&world, 422));
    }
}

#[test]
fn a_page_that_is_too_large_is_shortened() {
    for version in VERSIONS {
        let world = survives(version, |faults| faults.max_limit = Some(60));
        assert!(has_refused(&world, 422));
    }
}

#[test]
fn throttling_and_proxy_errors_are_retried() {
    let world = survives(Version::V4, |faults| {
        faults.throttle_every = Some(4);
        faults.fail_every = Some(5);
    });
    assert!(has_refused(&world, 429));
    assert!(has_refused(&world, 502));
}

#[test]
fn rows_that_arrive_during_the_walk_shift_nothing() {
    let world = World::with_sessions(150);
    let late = GenericTurn::new("late", &format!("{DAY}T20:00:00.000Z"), "oi", "olá")
        .session("late")
        .build();
    world
        .langfuse
        .faults(|faults| faults.late = Some((4, late)));
    world.night("", 0);
    let counts = world.sql(
        "SELECT COUNT(DISTINCT TRACE_ID) || '/' || COUNT(*) FROM @ITEM WHERE TRACE_ID <> 'late'",
    );
    assert_eq!(counts, ["300/300"]);
}

#[test]
fn requests_grow_with_pages_and_use_no_deep_offset() {
    for version in VERSIONS {
        let mut world = World::new(version, chats(DAY, 500));
        world.langfuse.faults(|faults| faults.max_offset = Some(0));
        let report = world.set("LLM_PROVIDER", "mock").night("", 0);
        assert_eq!(report["evaluations"], 1000);
        let requests = world.langfuse.requests().len();
        assert!(requests <= 65, "{requests} requests on {version:?}");
    }
}

#[test]
fn an_outage_fails_the_run_and_a_rerun_finishes_it() {
    let mut world = World::with_sessions(1);
    world.langfuse.faults(|faults| faults.down = true);
    let failed = world.set("OUTAGE_SECONDS", "0").night("", 1);
    assert_says(text(&failed["error"]), &["is not answering", "HTTP 503"]);
    world.langfuse.faults(|faults| faults.down = false);
    assert_eq!(world.night("", 0)["run_id"], failed["run_id"]);
}

#[test]
fn a_host_that_is_not_langfuse_is_named() {
    let mut world = World::with_sessions(1);
    let host = format!("{}/project/p1", world.langfuse.url());
    world.set("LANGFUSE_HOST", &host);
    assert_says(&world.night_error(""), &["does not answer as Langfuse"]);
}

#[test]
fn a_refused_audit_is_reported_and_a_rerun_writes_only_that() {
    for version in VERSIONS {
        let world = World::new(version, chats(DAY, 1));
        world.langfuse.faults(|faults| faults.refuse_writes = true);
        let report = world.night("", 0);
        assert_says(
            text(&report["error"]),
            &[
                "the file is published",
                "audit trace (completed) was not written",
            ],
        );

        world.langfuse.faults(|faults| faults.refuse_writes = false);
        world.langfuse.clear_requests();
        let again = world.night("", 0);
        assert_eq!(again["action"], "audit");
        assert_eq!(again["error"], Value::Null);
        assert_eq!(again["run_id"], report["run_id"]);
        assert_eq!(world.langfuse.written()[0].statuses, ["completed"]);
        for request in world.langfuse.requests() {
            // A request for one row only finds out the server's version.
            let is_read = request.method == "GET" && request.param("limit") != Some("1");
            assert!(!is_read, "{request:?}");
        }
        assert_eq!(world.llm.calls().len(), 3);
        assert_eq!(world.files("output").len(), 1);
    }
}
