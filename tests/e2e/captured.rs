//! Traces that real frameworks wrote are read as their customers lived them.
//! They are not part of the project, so these tests are skipped where they are absent.

use std::io::Write;
use std::path::{Path, PathBuf};

use af_standins::langfuse::{Data, Version};
use serde_json::{Value, json};

use crate::world::*;

/// Returns a folder of the sample data, or says that the test is skipped.
pub fn sample_data(name: &str) -> Option<PathBuf> {
    let root = std::env::var_os("AF_SAMPLE_DATA").map_or(project("../shared/data"), PathBuf::from);
    let folder = root.join(name);
    if !folder.is_dir() {
        // This goes past the test runner's capture, so that it is seen.
        let _ = writeln!(
            std::io::stderr(),
            "skipped: no sample data in {}",
            folder.display()
        );
        return None;
    }
    Some(folder)
}

fn expected(folder: &Path) -> Vec<Value> {
    parse_lines(&std::fs::read_to_string(folder.join("expected.jsonl")).unwrap())
}

#[test]
fn every_captured_turn_is_read_as_the_customer_lived_it() {
    let Some(folder) = sample_data("framework") else {
        return;
    };
    let from_v3 = check_captured_day(&folder, Version::V3);
    let from_v4 = check_captured_day(&folder, Version::V4);
    assert_eq!(from_v3, from_v4);
}

/// Runs the captured day, checks each of its turns, and returns the file's lines.
fn check_captured_day(folder: &Path, version: Version) -> Vec<String> {
    let mut known_turns = expected(folder);
    known_turns.retain(|trace| trace["session_id_clean"].is_string());

    let mut world = World::new(version, Data::from_dir(folder).unwrap());
    let report = world.set("MASK_PII", "false").night("", 0);
    let lines = world.lines(&report);
    let total = format!("TOTAL,{}", known_turns.len());
    assert_eq!(lines.last(), Some(&total));
    let collection = &report["collection"];
    assert_eq!(collection["excluded"], json!({"no_customer_message": 10}));
    assert_eq!(collection["traces_without_session"], 1);

    let turns: Vec<Value> = parse_lines(&world.sql("SELECT RAW_JSON FROM @ITEM").join("\n"));
    for known in &known_turns {
        let is_this_turn = |turn: &&Value| turn["trace_id"] == known["trace_id"];
        let turn = turns.iter().find(is_this_turn).unwrap();
        assert_turn_is(turn, known);

        let ids = id_columns(known);
        let Some(line) = lines.iter().find(|line| line.ends_with(&ids)) else {
            panic!("no row for {ids}");
        };
        let has_answer = turn["answer"]["delivered"].is_string();
        assert_eq!(line.starts_with("0.80"), has_answer);
    }
    lines
}

fn assert_turn_is(turn: &Value, known: &Value) {
    assert_eq!(turn["user"], known["user_text"]);
    assert_eq!(turn["session_id"], known["session_id"]);
    if known["intent_is_stale"] == true {
        assert_eq!(turn["intent"], Value::Null);
    } else {
        assert_eq!(turn["intent"], known["intent"]);
    }

    let answer = &turn["answer"]["delivered"];
    let is_rightly_missing = answer.is_null() && known["answer_in_trace"] == false;
    assert!(*answer == known["answer"] || is_rightly_missing, "{turn}");

    let tools: Vec<_> = array(&turn["evidence"])
        .iter()
        .filter(|evidence| matches!(text(&evidence["kind"]), "tool_result" | "failed_tool"))
        .map(|evidence| &evidence["name"])
        .collect();
    assert_eq!(json!(tools), known["tools"]);
}

/// Returns the last four columns of the turn's row.
fn id_columns(known: &Value) -> String {
    let message_id = text(&known["message_id"]);
    let call_id = known["ura_call_id_sent"].as_str().unwrap_or(message_id);
    let channel = text(&known["channel"]);
    let session_id = text(&known["session_id_clean"]);
    format!("{call_id},{channel},{session_id},{message_id}")
}

#[test]
fn other_frameworks_traces_are_read_by_their_conventions() {
    let Some(folder) = sample_data("other-frameworks") else {
        return;
    };
    let world = World::with_sessions(0);
    let mut misread = Vec::new();
    for wanted in expected(&folder) {
        let name = text(&wanted["name"]);
        let trace = std::fs::read_to_string(folder.join(format!("{name}.json"))).unwrap();
        world.write("trace.json", &trace);
        let turn = world.run("inspect --input trace.json --json").json(0)["turns"][0].take();
        let evidence: String = array(&turn["evidence"])
            .iter()
            .map(|evidence| text(&evidence["text"]))
            .collect();
        let tool_results = (!evidence.is_empty()).then_some(evidence.as_str());
        for (key, found) in [
            ("user", turn["user"].as_str()),
            ("answer", turn["answer"]["delivered"].as_str()),
            ("tool", tool_results),
        ] {
            if !is_read_rightly(key, wanted[key].as_str(), found) {
                misread.push(format!("{name} {key}: {:.200}", found.unwrap_or("none")));
            }
        }
    }
    assert_eq!(misread, [""; 0]);
}

/// Says whether the text holds the wanted part. Only a tool's result may be left as JSON.
fn is_read_rightly(key: &str, wanted: Option<&str>, found: Option<&str>) -> bool {
    let (Some(wanted), Some(found)) = (wanted, found) else {
        return wanted == found;
    };
    let is_json = found.starts_with(['{', '[']);
    found.contains(wanted) && (key == "tool" || !is_json)
}
