//! Several agents whose traces are in one Langfuse project.

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use serde_json::{Value, json};

use crate::world::*;

const AGENTS: usize = 10;
const TURNS_OF_EACH: usize = 120;

/// Returns a day on which each of ten agents is known by its traces' name and by a tag.
pub fn ten_agents_day() -> Data {
    let mut data = Data::default();
    for number in 0..AGENTS * TURNS_OF_EACH {
        let id = format!("t{number}");
        let agent = format!("agent{}", number % AGENTS);
        let at = format!("{DAY}T12:{:02}:{:02}Z", number / 60, number % 60);
        let mut turn = GenericTurn::new(&id, &at, "q", "a")
            .session(&id)
            .name(&agent)
            .build();
        turn.traces[0]["tags"] = json!([agent]);
        data.extend(turn);
    }
    data
}

/// Lists the agents. Half of them go by an alias, and half by a filter.
pub fn ten_agents() -> String {
    let entry = |number: usize| {
        let id = format!("agent{number}");
        let mut agent = json!({"agentId": id, "percentage": 0.02});
        if number.is_multiple_of(2) {
            agent["langfuse_agent_aliases"] = json!([id]);
        } else {
            agent["include"] = json!({"tag": [id]});
        }
        agent
    };
    Value::from_iter((0..AGENTS).map(entry)).to_string()
}

/// Counts the requests that walk through the day, rather than ask for chosen traces.
pub fn pages_scanned(world: &World) -> usize {
    let requests = world.langfuse.requests();
    let pages = requests.iter().filter(|request| {
        let is_by_id = request
            .param("filter")
            .or(request.param("traceId"))
            .is_some();
        request.param("limit").is_some_and(|limit| limit != "1") && !is_by_id
    });
    pages.count()
}

#[test]
fn ten_agents_scan_their_project_once_and_get_the_turns_that_each_would_alone() {
    for version in VERSIONS {
        let alone = World::new(version, ten_agents_day());
        alone.agents(&ten_agents());
        let first = alone.night("--agent-id agent4", 0);
        let pages_of_one = pages_scanned(&alone);
        let second = alone.night("--agent-id agent7", 0);

        let world = World::new(version, ten_agents_day());
        world.agents(&ten_agents());
        let reports = Ran::of(world.start_night("")).json(0);
        assert_eq!(pages_scanned(&world), pages_of_one);
        for report in array(&reports) {
            assert_eq!(report["collection"]["turns"], TURNS_OF_EACH);
        }
        assert_eq!(world.lines(&reports[4]), alone.lines(&first));
        assert_eq!(world.lines(&reports[7]), alone.lines(&second));
        assert!(
            !world
                .files(".af-evaluator")
                .iter()
                .any(|file| file.contains("scans"))
        );
    }
}

#[test]
fn a_further_agent_adds_only_its_own_requests() {
    for version in VERSIONS {
        let requests = |selection: &str| {
            let world = World::new(version, ten_agents_day());
            world.agents(&ten_agents());
            Ran::of(world.start_night(selection)).exits(0);
            world.langfuse.requests().len()
        };
        // An agent writes its audit trace twice, counts its day, and fetches its only batch.
        let fetches = if version == Version::V3 { 2 } else { 1 };
        let of_two = requests("--agent-id agent0 --agent-id agent2");
        assert!(requests("") <= of_two + (AGENTS - 2) * (3 + fetches));
    }
}

#[test]
fn a_trace_is_each_agents_own_by_its_name_or_by_a_child_span() {
    let turn = GenericTurn::new("t", &format!("{DAY}T12:00:00Z"), "q", "a")
        .session("s")
        .observation(json!({"metadata": {"agent_id": "router"}}))
        .observation(json!({"metadata": {"agent_id": "billing"}}));
    let world = World::new(Version::V3, turn.build());
    world.agents(
        "[{agentId: a, langfuse_agent_aliases: [chat]}, {agentId: b, langfuse_agent_aliases: [billing]},
          {agentId: c, langfuse_agent_aliases: [sales], allow_empty: true}]",
    );
    let reports = Ran::of(world.start_night("")).json(0);
    let turns: Vec<_> = array(&reports)
        .iter()
        .map(|it| &it["collection"]["turns"])
        .collect();
    assert_eq!(turns, [1, 1, 0]);
}

#[test]
fn a_later_night_does_not_use_an_earlier_scan() {
    let world = World::with_sessions(1);
    world.agents("[{agentId: a}, {agentId: b}]");
    world.night("", 0);
    world.langfuse.add(chats(DAY, 2));
    let reports = Ran::of(world.start_night("--force")).json(0);
    assert!(
        array(&reports)
            .iter()
            .all(|it| it["collection"]["turns"] == 4)
    );
}
