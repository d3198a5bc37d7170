//! A night on the rows that real servers sent, served as they came.

use std::collections::HashSet;

use af_standins::http::{Incoming, Reply, Server};
use af_standins::langfuse::Version;
use serde_json::{Value, json};

use crate::captured::sample_data;
use crate::world::*;

/// Returns the rows that a real server sent during a recorded night, each in its fullest form.
fn recorded_rows(recording: &str) -> Vec<Value> {
    let mut rows = Vec::new();
    for exchange in parse_lines::<Value>(recording) {
        let page = exchange["response"]["body"]["data"].as_array();
        let is_whole =
            |row: &&Value| row.get("input").is_some() && row["environment"] == "production";
        rows.extend(page.into_iter().flatten().filter(is_whole).cloned());
    }
    rows
}

#[test]
fn what_real_servers_sent_is_read_whole() {
    let Some(folder) = sample_data("langfuse-recorded") else {
        return;
    };
    for (version, name) in [
        (Version::V3, "v3-night.jsonl"),
        (Version::V4, "v4-night.jsonl"),
    ] {
        let rows = recorded_rows(&std::fs::read_to_string(folder.join(name)).unwrap());
        let replay = start_replay(version, rows);
        let mut world = World::with_sessions(0);
        world.set("LANGFUSE_HOST", &replay.url());
        world.agents("[{agentId: billing, aliases: [billing]}]");
        let inspected = world
            .run("inspect --date 2027-01-03 --sessions 50 --json")
            .json(0);
        let sessions: HashSet<_> = texts_of(&inspected["turns"], "session_id")
            .into_iter()
            .collect();
        let expected = ["s-1", "s-metadata", "s-set-on-child", "s-under-fastapi"];
        assert_eq!(sessions, expected.into(), "{name}");
        let error =
            r#""kind":"failed_tool","name":"invoice","arguments":"","text":"TimeoutError: "#;
        assert_says(&inspected["turns"].to_string(), &[error]);

        world.agents("[{agentId: billing}]");
        let positional = world
            .run("inspect --date 2027-01-03 --session s-positional --json")
            .json(0);
        assert_eq!(positional["turns"][0]["user"], "Cadê meu pedido?");
    }
}

/// Starts a server that answers each list with all of the recorded rows of that list, exactly as they were
/// sent. The client checks each row against its own query.
fn start_replay(version: Version, rows: Vec<Value>) -> Server {
    let answer = move |request: Incoming| {
        let of_traces = match (
            version,
            request.uri.path().trim_start_matches("/api/public/"),
        ) {
            (Version::V3, "traces") => Some(true),
            (Version::V3, "observations") | (Version::V4, "v2/observations") => Some(false),
            _ => None,
        };
        let is_listed = |row: &&Value| Some(row.get("traceId").is_none()) == of_traces;
        let page = json!({"data": rows.iter().filter(is_listed).collect::<Vec<_>>()});
        let status = if of_traces.is_some() { 200 } else { 404 };
        std::future::ready(Reply::new(status, "application/json", page.to_string()))
    };
    Server::start(0, answer).unwrap()
}
