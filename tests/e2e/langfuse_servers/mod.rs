//! Each kind of Langfuse server: old, migrating, Cloud's and the newest.

mod late;
mod recorded;
mod replay;
mod sdk;

use af_standins::days::{GenericTurn, Shape, seeded_day};
use af_standins::langfuse::{Data, Faults, Request, Version};
use af_standins::relay::{NetworkFault, Relay};
use serde_json::{Value, json};

use crate::world::*;

const FORBIDDEN: NetworkFault =
    NetworkFault::Reply("HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");

/// Counts the requests to a route that ask for more than a probe does.
fn reads_of(world: &World, route: &str) -> usize {
    let is_read = |request: &&Request| {
        request.path == format!("/api/public/{route}")
            && request
                .param("fields")
                .is_some_and(|fields| fields.contains("io"))
    };
    world.langfuse.requests().iter().filter(is_read).count()
}

fn sorted_prompts(world: &World) -> Vec<String> {
    let mut prompts: Vec<_> = world.llm.calls().iter().map(|call| call.user()).collect();
    prompts.sort();
    prompts
}

#[test]
fn any_refusal_of_the_old_routes_leads_to_the_new() {
    for status in [404, 405, 410, 501] {
        let world = World::new(Version::V4, chats(DAY, 2));
        world
            .langfuse
            .faults(|faults| faults.old_routes_status = Some(status));
        let report = world.night("", 0);
        assert_eq!(report["evaluations"], 4, "{status}");
        assert_eq!(report["error"], Value::Null);
        assert_eq!(
            world.langfuse.written()[0].statuses,
            ["created", "completed"]
        );
        assert_says(
            &world.stdout(&format!("doctor --date {DAY}")),
            &["answers as V4"],
        );
    }
}

#[test]
fn the_newest_server_gives_the_same_prompts_though_it_cuts_metadata() {
    for shape in [Shape::Generic, Shape::Compact, Shape::Verbose] {
        let mut day = seeded_day(5, DAY, "billing", 12, shape);
        let context = json!({"session_id": "long", "note": "n".repeat(300)}).to_string();
        let at = format!("{DAY}T12:00:00Z");
        let turn = GenericTurn::new("long", &at, "oi", "olá").session("long");
        day.extend(turn.meta("context", context).build());

        let older = World::new(Version::V4, day.clone());
        let newest = World::new(Version::V4, day);
        newest.langfuse.faults(Faults::follow_newest_api);
        let files = [&older, &newest].map(|world| world.file(&world.night("", 0)));
        assert_eq!(files[0], files[1]);
        assert_eq!(sorted_prompts(&older), sorted_prompts(&newest));

        let expands = |request: &Request| request.param("expandMetadata").is_some();
        assert!(!older.langfuse.requests().iter().any(expands));
        assert!(newest.langfuse.requests().iter().any(expands));
    }
}

/// Returns the rows of the day's traces that `keep` accepts, by their number in time.
fn part_of(day: &Data, keep: impl Fn(usize) -> bool) -> Data {
    let mut traces = day.traces.clone();
    traces.sort_by_key(|trace| text(&trace["timestamp"]).to_owned());
    let kept = traces.into_iter().enumerate().filter(|(n, _)| keep(*n));
    Data {
        traces: kept.map(|(_, trace)| trace).collect(),
        observations: Vec::new(),
    }
}

#[test]
fn a_server_with_both_apis_is_read_by_the_new_one_only_if_that_has_the_day() {
    let day = chats(DAY, 3);
    let nothing = Data::default();
    for (case, old_rows, new_rows, uses_new) in [
        ("both have it", &day, &day, true),
        ("the old lists are empty", &nothing, &day, true),
        ("no history", &day, &nothing, false),
        ("migrated at noon", &day, &part_of(&day, |n| n > 2), false),
        ("lagging", &day, &part_of(&day, |n| n < 5), false),
    ] {
        let world = World::new(Version::V3, old_rows.clone());
        world.langfuse.migrate(new_rows.clone());
        assert_eq!(world.night("", 0)["evaluations"], 6, "{case}");
        assert_eq!(reads_of(&world, "v2/observations") > 0, uses_new, "{case}");
        assert_eq!(reads_of(&world, "traces") > 0, !uses_new, "{case}");
        assert_eq!(
            world.langfuse.written()[0].statuses,
            ["created", "completed"]
        );
    }
}

#[test]
fn an_index_that_began_on_the_old_api_is_not_continued_on_the_new() {
    let day = chats(DAY, 150);
    let mut world = World::new(Version::V3, day.clone());
    let relay = Relay::to(&world.langfuse.url()).unwrap();
    world
        .set("LANGFUSE_HOST", &relay.address)
        .set("OUTAGE_SECONDS", "0");
    let mut pages = 0;
    relay.script(move |request| {
        pages += usize::from(String::from_utf8_lossy(request).contains("fields=core%2Cio"));
        (pages > 2).then_some(NetworkFault::Reply(""))
    });
    world.night("", 1);

    relay.script(|_| None);
    world.langfuse.migrate(day);
    assert_eq!(world.night("", 0)["evaluations"], 300);
}

#[test]
fn a_gateway_that_forbids_the_routes_that_v3_does_not_need_costs_only_the_links() {
    let mut world = World::with_sessions(1);
    let relay = Relay::to(&world.langfuse.url()).unwrap();
    world.set("LANGFUSE_HOST", &relay.address);
    relay.script(|request| {
        let is_unlisted = request.starts_with(b"GET /api/public/v2/")
            || request.starts_with(b"GET /api/public/projects");
        is_unlisted.then_some(FORBIDDEN)
    });
    let link = format!("{}/trace/", relay.address);
    assert_eq!(world.night("", 0)["collection"]["trace_link"], link);
}

#[test]
fn cached_tokens_count_in_a_prompts_length_on_both_versions() {
    let usage = json!({"input": 20, "input_cached_tokens": 300, "output": 7});
    let day = GenericTurn::new("t", &format!("{DAY}T12:00:00Z"), "oi", "olá")
        .session("s")
        .observation(json!({"type": "GENERATION", "usageDetails": usage}))
        .build();
    for version in VERSIONS {
        let world = World::new(version, day.clone());
        world.night("", 0);
        assert_eq!(world.sql("SELECT PROMPT_SIZE FROM @ITEM"), ["320"]);
    }
}
