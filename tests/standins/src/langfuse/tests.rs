use std::collections::BTreeSet;

use axum::http::{HeaderMap, Method};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::routes::Project;
use super::{Data, PUBLIC_KEY, SECRET_KEY, Version};
use crate::days::{FrameworkTurn, GenericTurn};
use crate::http::Incoming;

const NOON: &str = "2026-08-13T12:00:00.000Z";

fn send(project: &mut Project, method: Method, target: &str, body: Value) -> (u16, Value) {
    let mut headers = HeaderMap::new();
    let credentials = format!(
        "Basic {}",
        STANDARD.encode(format!("{PUBLIC_KEY}:{SECRET_KEY}"))
    );
    headers.insert("authorization", credentials.parse().unwrap());
    headers.insert("content-type", "application/json".parse().unwrap());
    let uri = format!("/api/public/{target}").parse().unwrap();
    let reply = project.answer(&Incoming {
        method,
        uri,
        headers,
        body: body.to_string().into(),
    });
    (
        reply.status,
        serde_json::from_slice(&reply.body).unwrap_or_default(),
    )
}

fn get(project: &mut Project, target: &str) -> Value {
    let (status, body) = send(project, Method::GET, target, Value::Null);
    assert_eq!(status, 200, "{body}");
    body
}

fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

fn ids(page: &Value) -> Vec<String> {
    page["data"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["id"].as_str().unwrap().into())
        .collect()
}

fn crowded_millisecond(version: Version) -> Project {
    let turn = |n| GenericTurn::new(&format!("{n:03}"), NOON, "oi", "olá").build();
    Project::new(version, (0..150).map(turn).collect())
}

#[test]
fn tied_rows_go_missing_unless_ordered_by_id() {
    let mut project = crowded_millisecond(Version::V3);
    assert!(distinct_traces(&mut project, "timestamp.asc") < 150);
    assert_eq!(distinct_traces(&mut project, "id.asc"), 150);
}

/// Counts the different traces on the first three pages.
fn distinct_traces(project: &mut Project, order: &str) -> usize {
    let mut seen = BTreeSet::new();
    for page in 1..=3 {
        let page = get(project, &format!("traces?page={page}&orderBy={order}"));
        seen.extend(ids(&page));
    }
    seen.len()
}

#[test]
fn bounds_are_half_open_and_cut_to_milliseconds() {
    let mut project = crowded_millisecond(Version::V3);
    let mut total =
        |bound: &str| get(&mut project, &format!("traces?{bound}"))["meta"]["totalItems"].clone();
    assert_eq!(total("fromTimestamp=2026-08-13T12:00:00Z"), 150);
    assert_eq!(total("toTimestamp=2026-08-13T12:00:00.000999Z"), 0);
    assert_eq!(total("toTimestamp=2026-08-13T09:00:00.001-03:00"), 150);
}

#[test]
fn bad_queries_are_refused() {
    let mut project = crowded_millisecond(Version::V3);
    let unknown_column =
        json!([{"type": "string", "column": "traceId", "operator": "=", "value": "001"}]);
    for (target, status) in [
        ("traces?limit=101".to_owned(), 400),
        ("traces?fromTimestamp=2026-08-13T12:00:00".into(), 400),
        ("traces?orderBy=latency.asc".into(), 400),
        (
            format!("traces?filter={}", encoded(&unknown_column.to_string())),
            400,
        ),
        (format!("traces?name={}", "x".repeat(9000)), 431),
        ("v2/observations".into(), 404),
    ] {
        let (found, _) = send(&mut project, Method::GET, &target, Value::Null);
        assert_eq!(found, status, "{target}");
    }
}

#[test]
fn a_filter_selects_ids_and_left_out_groups_are_placeholders() {
    let filter = json!([{
        "type": "stringOptions",
        "column": "id",
        "operator": "any of",
        "value": ["002", "001"],
    }]);
    let target = format!(
        "traces?fields=core&orderBy=id.asc&filter={}",
        encoded(&filter.to_string())
    );
    let page = get(&mut crowded_millisecond(Version::V3), &target);
    assert_eq!(ids(&page), ["001", "002"]);
    assert_eq!(page["data"][0]["input"], Value::Null);
    assert_eq!(page["data"][0]["latency"], -1);
}

#[test]
fn a_cursor_reaches_every_row_with_or_without_duplicates() {
    for duplicate_rows in [false, true] {
        let mut project = crowded_millisecond(Version::V4);
        project.faults.duplicate_rows = duplicate_rows;
        let mut seen = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = get(&mut project, &format!("v2/observations?limit=7{cursor}"));
            seen.extend(ids(&page));
            let Some(next) = page["meta"]["cursor"].as_str() else {
                break;
            };
            cursor = format!("&cursor={}", encoded(next));
        }
        assert_eq!(seen.len() > 150, duplicate_rows);
        assert_eq!(seen.iter().collect::<BTreeSet<_>>().len(), 150);
    }
}

#[test]
fn v4_turns_a_trace_into_a_flat_root_row() {
    let turn = GenericTurn::new("a", NOON, json!({"text": "oi"}), "olá")
        .session("s1")
        .meta("context", json!({"phone": "5511", "account": null}))
        .meta("note", "é".repeat(300))
        .tool("lookup", json!({"total": 1}));
    let mut project = Project::new(Version::V4, turn.build());

    let page = get(&mut project, "v2/observations?fields=basic,metadata");
    assert_eq!(ids(&page), ["a-1", "t-a"]);
    assert_eq!(page["data"][0]["sessionId"], "s1");
    assert_eq!(page["data"][0]["userId"], "");
    let cut = json!({"context.phone": 5511, "context.account": "", "note": "é".repeat(200)});
    assert_eq!(page["data"][1]["metadata"], cut);

    let roots = get(
        &mut project,
        "v2/observations?fields=io,metadata&isRootObservation=true",
    );
    assert_eq!(roots["data"][0]["input"], r#"{"text":"oi"}"#);
    assert_eq!(roots["data"][0]["metadata"]["note"], "é".repeat(300));
}

#[test]
fn a_verbose_framework_turn_has_no_root_on_v4() {
    let turn = FrameworkTurn::new("a", NOON, "billing", "s1", "oi", "olá").build();
    let mut project = Project::new(Version::V4, turn);
    let roots = get(&mut project, "v2/observations?isRootObservation=true");
    assert!(ids(&roots).is_empty());
}

fn trace_event(id: &str, at: &str, body: Value) -> Value {
    json!({"id": id, "type": "trace-create", "timestamp": at, "body": body})
}

#[test]
fn ingested_events_merge_on_v3_and_are_refused_on_v4() {
    let created = json!({"id": "run", "name": "job", "output": {"status": "created"}});
    let completed = json!({"id": "run", "output": {"status": "completed"}});
    let batch = json!({"batch": [
        trace_event("e2", "2026-08-13T12:00:01Z", completed),
        trace_event("e1", NOON, created),
    ]});
    let mut v3 = Project::new(Version::V3, Data::default());
    send(&mut v3, Method::POST, "ingestion", batch.clone());
    assert_eq!(v3.writes.traces()[0].statuses, ["created", "completed"]);
    assert_eq!(ids(&get(&mut v3, "traces?name=job")), ["run"]);

    let mut v4 = Project::new(Version::V4, Data::default());
    let (status, reply) = send(&mut v4, Method::POST, "ingestion", batch);
    assert_eq!(status, 207);
    assert_eq!(reply["successes"], json!([]));
}

#[test]
fn a_span_sent_twice_is_merged_on_v3_and_doubled_on_v4() {
    let span = json!({
        "traceId": "ab",
        "spanId": "cd",
        "name": "job",
        "startTimeUnixNano": "1786683600000000000",
        "endTimeUnixNano": "1786683900000000000",
        "attributes": [{
            "key": "langfuse.observation.output",
            "value": {"stringValue": r#"{"status":"completed"}"#},
        }],
    });
    let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]});
    for (version, list, rows) in [
        (Version::V3, "observations", 1),
        (Version::V4, "v2/observations", 2),
    ] {
        let mut project = Project::new(version, Data::default());
        for _ in 0..2 {
            send(&mut project, Method::POST, "otel/v1/traces", export.clone());
        }
        assert_eq!(ids(&get(&mut project, list)).len(), rows);
        assert_eq!(project.writes.traces()[0].statuses, vec!["completed"; rows]);
    }
}
