//! Whatever Langfuse does to its lists, every turn and every tool result arrives once.

use std::time::Duration;

use af_standins::days::{GenericTurn, Shape, seeded_day};
use af_standins::langfuse::{Data, Faults, Version};
use serde_json::json;

use crate::world::*;

const CROWD: usize = 230;

/// More traces in one millisecond than a page holds, one trace with as many tool calls in one, and an ordinary day.
fn crowded_day() -> Data {
    let at = format!("{DAY}T15:00:00.000Z");
    let turn = |n: usize| {
        GenericTurn::new(&format!("crowd{n}"), &at, "oi", "olá")
            .session(&format!("crowd{}", n / 10))
    };
    let tool = |n: usize| json!({"type": "TOOL", "name": format!("tool{n}"), "output": n, "startTime": at});
    let busy = (0..CROWD).fold(turn(0), |turn, n| turn.observation(tool(n)));
    let crowd = (1..CROWD)
        .map(|n| turn(n).observation(tool(n)))
        .chain([busy]);
    crowd
        .map(GenericTurn::build)
        .chain([seeded_day(3, DAY, "billing", 30, Shape::Generic)])
        .collect()
}

#[track_caller]
fn survives(version: Version, fault: impl FnOnce(&mut Faults)) -> World {
    let data = crowded_day();
    let mut expected: Vec<_> = (data.traces.iter())
        .map(|trace| {
            let tools = data
                .observations
                .iter()
                .filter(|row| row["traceId"] == trace["id"] && row["type"] == "TOOL");
            format!("{} {}", text(&trace["id"]), tools.count())
        })
        .collect();
    expected.sort();
    let mut world = World::new(version, data);
    world.langfuse.faults(fault);
    let report = world.set("LLM_PROVIDER", "mock").night("", 0);
    let read = world.sql(
        "SELECT TRACE_ID || ' ' || json_array_length(RAW_JSON, '$.evidence') FROM @ITEM ORDER BY 1",
    );
    assert_eq!(read, expected, "{version:?}");
    assert_eq!(world.lines(&report).len(), expected.len() + 2);
    world
}

fn refusals(world: &World, status: u16) -> usize {
    world
        .langfuse
        .requests()
        .iter()
        .filter(|request| request.status == status)
        .count()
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
            (faults.max_window, faults.max_ids) = (Some(Duration::from_secs(3600)), Some(20))
        });
        assert!(refusals(&world, 422) > 0);
    }
}

#[test]
fn a_page_that_is_too_large_is_shortened() {
    for version in VERSIONS {
        assert!(
            refusals(
                &survives(version, |faults| faults.max_limit = Some(60)),
                422
            ) > 0
        );
    }
}

#[test]
fn throttling_and_proxy_errors_are_retried() {
    let world = survives(Version::V4, |faults| {
        (faults.throttle_every, faults.fail_every) = (Some(4), Some(5))
    });
    assert!(refusals(&world, 429) > 0 && refusals(&world, 502) > 0);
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
    assert_eq!(
        world.sql(
            "SELECT COUNT(DISTINCT TRACE_ID) || '/' || COUNT(*) FROM @ITEM WHERE TRACE_ID <> 'late'"
        ),
        ["300/300"]
    );
}

#[test]
fn requests_grow_with_pages_and_use_no_deep_offset() {
    for version in VERSIONS {
        let mut world = World::new(version, chats(DAY, 500));
        world.langfuse.faults(|faults| faults.max_offset = Some(0));
        assert_eq!(
            world.set("LLM_PROVIDER", "mock").night("", 0)["evaluations"],
            1000
        );
        let requests = world.langfuse.requests().len();
        assert!(requests <= 60, "{requests} requests on {version:?}");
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
    assert_says(
        text(&world.set("LANGFUSE_HOST", &host).night("", 1)["error"]),
        &["does not answer as Langfuse"],
    );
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
        assert_eq!(
            (&again["action"], &again["error"], &again["run_id"]),
            (&json!("audit"), &json!(null), &report["run_id"])
        );
        assert_eq!(world.langfuse.written()[0].statuses, ["completed"]);
        let reads = world
            .langfuse
            .requests()
            .into_iter()
            .filter(|request| request.method == "GET" && request.param("limit") != Some("1"));
        assert_eq!(
            (
                reads.count(),
                world.llm.calls().len(),
                world.files("output").len()
            ),
            (0, 3, 1)
        );
    }
}
