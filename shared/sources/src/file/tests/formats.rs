//! What files are read as, and how broken and huge ones are treated.

use std::io::Write;

use af_model::conversation::Dimension;
use af_model::fault::FaultKind;
use af_standins::days::{Shape, seeded_day};
use flate2::write::GzEncoder;

use super::*;
use crate::testing::{DAY, NOON, dialogue, text_of_mebibytes, too_large_json};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

async fn sorted_dialogue(contents: &str) -> Vec<String> {
    let mut lines = dialogue(&turns_in(contents).await.unwrap());
    lines.sort();
    lines
}

#[tokio::test]
async fn an_export_reads_alike_in_any_layout_and_order() {
    for shape in [Shape::Generic, Shape::Compact] {
        let day = seeded_day(1, DAY, "billing", 3, shape);
        let rows: Vec<_> = day.traces.iter().chain(&day.observations).collect();
        let lines = json_lines(rows.iter().copied());
        let expected = turns_in(&lines).await.unwrap();
        assert!(expected.iter().any(|turn| !turn.evidence.is_empty()));

        let utf16 = format!("\u{feff}{lines}");
        for contents in [
            format!("\u{feff} {:#}\r\n", json!(rows)).into_bytes(),
            json_lines(rows.iter().copied().rev()).into_bytes(),
            gzip(lines.repeat(2).as_bytes()),
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            assert_eq!(turns_in(contents).await.unwrap(), expected);
        }
    }
}

#[tokio::test]
async fn a_chat_reads_alike_in_every_spelling() {
    let whole = r#"{"id": "s", "channel": "web", "conversations": [
        {"from": "gpt", "value": "hello"},
        {"From": "human", "value": "q1"}, {"from": "gpt", "value": "a1"},
        {"from": "system", "value": "rules"}, {"from": "bot", "value": "more?"},
        {"from": "customer", "value": "q2"}, {"from": "gpt", "value": "a2"}]}"#;
    let newest_first = "Chats, by day\r\n\r\nSession ID|role|text|created_at|Channel\r\n\
        s|ai|a2|2026-08-13 10:01|web\r\ns|user|q2|2026-08-13 10:01|\r\n||||\r\n\
        s|ai|more?|2026-08-13 10:00|\r\ns|ai|a1|2026-08-13 10:00|\r\ns|user|q1|2026-08-13 10:00|";
    for contents in [whole, &whole.repeat(2), newest_first] {
        let turns = turns_in(contents).await.unwrap();
        assert_eq!(
            dialogue(&turns),
            ["q1 > a1\nmore?", "q2 > a2"],
            "{contents}"
        );
        assert_eq!(turns[1].trace_id, "s-0002");
        assert_eq!(turns[1].dimensions.get(&Dimension::CHANNEL), Some("web"));
    }
}

#[tokio::test]
async fn a_chat_without_a_session_keeps_the_id_that_ledgers_have_stored() {
    let turns = turns_in(json_lines(&[chat("oi"), chat("oi")]))
        .await
        .unwrap();
    let ids: Vec<_> = turns.iter().map(|turn| &turn.trace_id).collect();
    assert_eq!(
        ids,
        [
            "chat-1649f4b19000244f-1-0001",
            "chat-1649f4b19000244f-2-0001"
        ]
    );
}

#[tokio::test]
async fn a_broken_file_is_refused_by_its_row() {
    let good = chat("a").to_string();
    let cases = [
        (
            format!("{good}\n{{\"messages\": ["),
            "row 2: it is not whole JSON",
        ),
        (
            format!("{good}\n{{\"messages\": \"a"),
            "row 2: a quote is never closed",
        ),
        (format!("{good}\n7"), "row 2: it is not a JSON object"),
        (format!("[{good},"), "row 2: it is not whole JSON"),
        (format!("[{good} {good}]"), "row 2: it is not whole JSON"),
        (format!("[{good}] x"), "row 2: it is not whole JSON"),
        (
            format!("{{\"a\": {}", "[".repeat(100_000)),
            "not whole JSON",
        ),
        (
            format!("{{{}}}", "\"\":0,".repeat(1 << 20)),
            "row 1: it has far too many fields",
        ),
        (
            good.replace("user", "caller"),
            "row 1: it has a `role` that is not known",
        ),
    ];
    let literal_cases = [
        (
            "id,timestamp\nt,yesterday",
            "row 1: its timestamp is not a time",
        ),
        (
            "role,content\nuser,oi, tudo bem",
            "row 1: it has 3 cells, and the header has 2",
        ),
        (
            "role,content,\nuser,oi, tudo bem",
            "row 1: it has 3 cells, and the header has 2",
        ),
        (
            "role,content\nuser,oi\nai,\"ok\nuser,e?",
            "row 2: a quote is never closed",
        ),
        (
            "session,role,content\na,user,oi\n,ai,ok",
            "row 2: its session id is empty",
        ),
        (
            "ticket,role,content\n7,user,oi",
            "row 1: it has no `session_id`",
        ),
        ("some words", "Give it a header row"),
        ("[]", "no trace, observation or chat"),
        ("", "no trace, observation or chat"),
    ];
    let borrowed = cases.iter().map(|(text, words)| (text.as_str(), *words));
    for (contents, words) in borrowed.chain(literal_cases) {
        let fault = turns_in(contents).await.unwrap_err();
        assert_eq!(fault.kind, FaultKind::Misconfigured);
        assert!(fault.message.contains("input: "), "{fault}");
        assert!(fault.message.contains(words), "{fault} lacks {words}");
    }
}

#[tokio::test]
async fn a_file_that_unpacks_without_end_is_refused() {
    let mut bomb = gzip(br#"{"messages": ""#);
    bomb.extend(gzip(&vec![b'a'; 1 << 20]).repeat(150));
    let fault = turns_in(bomb).await.unwrap_err();
    assert!(
        fault
            .message
            .contains("row 1: it unpacks to over 500 times")
    );
}

#[tokio::test]
async fn half_an_emoji_is_repaired_wherever_it_is() {
    let row = r#"{"session_id": "s\ud83d", "\ud83d": 1, "messages": [
        {"role": "user", "content": "a\ud83d"}, {"role": "ai", "content": "ok"}]}"#;
    assert_eq!(sorted_dialogue(row).await, ["a\u{fffd} > ok"]);
}

#[tokio::test]
async fn a_row_that_is_too_large_is_skipped_in_every_format() {
    let huge = too_large_json();
    let chats = [chat("a"), chat(huge.clone()), chat("x".repeat(9 << 20))];
    let table = format!(
        "session_id,role,content\na,user,a\na,ai,ok\nb,user,\"{huge}\"\nb,ai,ok\n\
         c,user,oi\nc,ai,\"{huge}\""
    );
    let trace = |id: &str, input: Value| {
        let session = id;
        json!({"id": id, "timestamp": NOON, "sessionId": session, "input": input, "output": "ok"})
    };
    let export = [
        trace("a", json!("a")),
        trace("b", huge.clone()),
        json!({"trace": trace("c", json!("oi")), "observations": huge}),
    ];
    for contents in [
        json!(chats).to_string(),
        json_lines(&chats),
        table,
        json_lines(&export),
    ] {
        let expected = ["a > ok", "too_large", "too_large"];
        assert_eq!(sorted_dialogue(&contents).await, expected);
    }
}

#[tokio::test]
async fn rows_that_are_too_large_only_together_are_skipped() {
    let message = |role, content| json!({"session_id": "s", "role": role, "content": content});
    let mut rows = vec![message("user", json!("q1"))];
    rows.extend(vec![message("tool", "x".repeat(3 << 20).into()); 3]);
    rows.extend([message("user", json!("q2")), message("ai", json!("ok"))]);

    rows.push(json!({"id": "t", "timestamp": NOON, "sessionId": "t", "input": "oi"}));
    let output = text_of_mebibytes(27);
    for id in 0..5 {
        rows.push(json!({"id": id, "traceId": "t", "startTime": NOON, "output": output}));
    }
    assert_eq!(
        sorted_dialogue(&json_lines(&rows)).await,
        ["q2 > ok", "too_large", "too_large"]
    );
}

#[tokio::test]
async fn a_result_that_is_nested_deeply_is_still_shown() {
    for depth in [120, 124, 125, 126, 127, 128, 100_000] {
        let deep = format!("{}7{}", "[".repeat(depth), "]".repeat(depth));
        let row = format!(
            r#"{{"messages": [{{"role": "user", "content": "oi"}},
                {{"role": "tool", "content": {deep}}}, {{"role": "ai", "content": "ok"}}]}}"#
        );
        let turns = turns_in(row).await.unwrap();
        let inner = &deep[3..deep.len() - 3];
        assert!(turns[0].evidence[0].text.contains(inner), "{depth}");
    }
}
