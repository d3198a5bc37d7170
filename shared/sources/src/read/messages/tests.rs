use serde_json::json;

use super::*;

fn read(value: &Value, speaker: Speaker) -> Option<String> {
    said(
        value,
        speaker,
        &["messages", "choices", "text", "message"].map(String::from),
    )
}

#[test]
fn the_customers_last_message_is_found() {
    let chat = json!([
        {"role": "system", "content": "rules"},
        {"role": "user", "content": "earlier"},
        {"role": "assistant", "content": "reply"},
        {"role": "user", "content": [{"type": "text", "text": "oi"}]},
    ]);
    for input in [
        json!("oi"),
        json!({"text": "oi"}),
        json!(r#"{"text": "oi"}"#),
        json!({"messages": chat}),
        chat,
    ] {
        assert_eq!(
            read(&input, Speaker::Customer).as_deref(),
            Some("oi"),
            "{input}"
        );
    }
    assert_eq!(read(&json!(42), Speaker::Customer).as_deref(), Some("42"));
    let image = json!({"type": "image_url", "image_url": {"url": "data:..."}});
    let picture = json!([{"role": "user", "content": [image]}]);
    assert_eq!(
        read(&picture, Speaker::Customer).as_deref(),
        Some("[image]")
    );
    for silent in [
        json!(null),
        json!(" "),
        json!({"path": "/health"}),
        json!([{"role": "system", "content": "x"}]),
    ] {
        assert_eq!(read(&silent, Speaker::Customer), None, "{silent}");
    }
}

#[test]
fn only_this_turns_reply_and_results_count() {
    let mut chat = vec![
        json!({"role": "tool", "content": "stale"}),
        json!({"role": "assistant", "content": "earlier reply"}),
        json!({"role": "user", "content": "oi"}),
        json!({"role": "assistant", "content": null, "tool_calls": []}),
        json!({"role": "tool", "name": "bill", "content": {"total": 9}}),
    ];
    assert_eq!(read(&json!(chat), Speaker::Agent), None);
    assert_eq!(
        tool_results(&json!({"messages": chat})),
        [Evidence {
            kind: EvidenceKind::ToolResult,
            name: "bill".to_owned(),
            arguments: String::new(),
            text: r#"{"total":9}"#.to_owned(),
        }]
    );

    let reply = json!({"role": "assistant", "content": "olá"});
    chat.push(reply.clone());
    for output in [json!(chat), json!({"choices": [{"message": reply}]}), reply] {
        assert_eq!(
            read(&output, Speaker::Agent).as_deref(),
            Some("olá"),
            "{output}"
        );
    }
}

#[test]
fn a_python_object_reads_as_json_does() {
    let logged = json!("[{'role': 'user', 'content': \"it's None\", 'name': None, 'ok': True}]");
    assert_eq!(read(&logged, Speaker::Customer).unwrap(), "it's None");
}

#[test]
fn reasoning_is_left_out_and_media_is_named() {
    let parts = json!([
        {"type": "thinking", "text": "hidden"},
        {"type": "text", "text": "see data:image/png;base64,AAAA"},
        {"inlineData": {}},
    ]);
    let reply = json!({"role": "model", "parts": parts});
    assert_eq!(read(&reply, Speaker::Agent).unwrap(), "see [image]\n[file]");
}
