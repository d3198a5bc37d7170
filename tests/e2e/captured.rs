//! Traces captured from a real deployment of the framework, checked against their known answers.
//! They are not part of the project, so the test is skipped where they are absent.

use std::path::PathBuf;

use af_standins::langfuse::Data;
use serde_json::{Value, json};

use crate::world::*;

/// The folder, if it is there.
pub fn sample_data(name: &str) -> Option<PathBuf> {
    let beside = project("../shared/data");
    let folder = std::env::var_os("AF_SAMPLE_DATA")
        .map_or(beside, PathBuf::from)
        .join(name);
    if !folder.is_dir() {
        skipped(&format!("no captured traces in {}", folder.display()));
    }
    folder.is_dir().then_some(folder)
}

#[test]
fn every_captured_turn_is_read_as_the_customer_lived_it() {
    let Some(folder) = sample_data("framework") else {
        return;
    };
    let expected = std::fs::read_to_string(folder.join("expected.jsonl")).unwrap();
    let expected: Vec<Value> = expected
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let with_row: Vec<_> = expected
        .iter()
        .filter(|trace| trace["session_id_clean"].is_string())
        .collect();
    let mut files = Vec::new();
    for version in VERSIONS {
        let mut world = World::new(version, Data::from_dir(&folder).unwrap());
        let report = world.set("MASK_PII", "false").night("", 0);
        let lines = world.lines(&report);
        assert_eq!(lines.last().unwrap(), &format!("TOTAL,{}", with_row.len()));
        assert_eq!(
            report["collection"]["excluded"],
            json!({"no_customer_message": 10})
        );
        assert_eq!(report["collection"]["traces_without_session"], 1);

        let turns: Vec<Value> = world
            .sql("SELECT RAW_JSON FROM @ITEM")
            .iter()
            .map(|raw| serde_json::from_str(raw).unwrap())
            .collect();
        for known in &with_row {
            let turn = turns
                .iter()
                .find(|turn| turn["trace_id"] == known["trace_id"])
                .unwrap();
            let intent = if known["intent_is_stale"] == true {
                &Value::Null
            } else {
                &known["intent"]
            };
            assert_eq!(
                (&turn["user"], &turn["intent"], &turn["session_id"]),
                (&known["user_text"], intent, &known["session_id"])
            );
            let answer = &turn["answer"]["delivered"];
            assert!(
                *answer == known["answer"] || answer.is_null() && known["answer_in_trace"] == false,
                "{turn}"
            );
            let tools = turn["evidence"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|evidence| evidence["kind"] != "retrieved_text");
            assert_eq!(
                json!(tools.map(|evidence| &evidence["name"]).collect::<Vec<_>>()),
                known["tools"]
            );

            let call = known["ura_call_id_sent"]
                .as_str()
                .unwrap_or(text(&known["message_id"]));
            let ids = [
                call,
                text(&known["channel"]),
                text(&known["session_id_clean"]),
                text(&known["message_id"]),
            ]
            .join(",");
            let line = lines
                .iter()
                .find(|line| line.ends_with(&ids))
                .unwrap_or_else(|| panic!("no row for {ids}"));
            assert_eq!(line.starts_with("0.80"), answer.is_string());
        }
        files.push(lines);
    }
    assert_eq!(files[0], files[1]);
}
