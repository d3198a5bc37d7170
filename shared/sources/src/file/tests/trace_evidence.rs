//! Where traces log the calls, the retrieved text and the instructions of a turn.

use super::traces::*;
use super::*;
use crate::testing::{dialogue, evidence};

#[tokio::test]
async fn a_call_has_its_name_its_arguments_and_its_result_wherever_those_are() {
    let asked = said("user", ASKED);
    let asking = calling("c", "refunds", "{\"order\": 7}");
    let arguments = json!({"order": 7});
    let text = json!({"type": "text", "text": ANSWERED});
    let in_parts = json!([
        {"type": "dynamic-tool", "toolName": "refunds", "input": arguments, "output": "sent"},
        text,
    ]);
    let invocation = json!({"toolName": "refunds", "args": arguments, "result": "sent"});
    let bedrock = json!([
        asked,
        said(
            "assistant",
            json!([{"toolUse": {"toolUseId": "c", "name": "refunds", "input": arguments}}])
        ),
        said(
            "user",
            json!([{"text": "Be brief."}, {"toolResult": {"toolUseId": "c", "content": [{"text": "sent"}]}}])
        ),
    ]);
    let gemini = json!({"contents": [
        {"role": "user", "parts": [{"text": ASKED}]},
        {"role": "model", "parts": [{"functionCall": {"name": "refunds", "args": arguments}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "refunds", "response": "sent"}}]},
    ]});
    let responses = json!({"output": [
        {"type": "mcp_call", "id": "c", "name": "refunds", "arguments": "{\"order\":7}", "output": "sent"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWERED}]},
    ]});
    let chain = json!([[{"tool": "refunds", "tool_input": arguments}, "sent"]]);
    let told_three_times = [
        call(std::slice::from_ref(&asked), asking.clone()),
        step("TOOL", "refunds", "{'order': 7}", returning("c", "sent")),
        call(
            &[asked.clone(), asking.clone(), returning("c", "sent")],
            ANSWERED,
        ),
    ];
    let plain_span = [
        call(std::slice::from_ref(&asked), asking),
        step("SPAN", "refunds", arguments.clone(), "sent"),
    ];
    for trace in [
        trace(ASKED, said("assistant", in_parts), &[]),
        trace(
            ASKED,
            json!({"role": "assistant", "content": ANSWERED, "toolInvocations": [invocation]}),
            &[],
        ),
        trace(bedrock, ANSWERED, &[]),
        trace(gemini, ANSWERED, &[]),
        trace(ASKED, responses, &[]),
        trace(
            ASKED,
            json!({"output": ANSWERED, "intermediate_steps": chain}),
            &[],
        ),
        trace(ASKED, ANSWERED, &told_three_times),
        trace(ASKED, ANSWERED, &plain_span),
    ] {
        let turns = turns_of(std::slice::from_ref(&trace)).await;
        assert_eq!(dialogue(&turns), [ONE_TURN], "{trace}");
        let expected = [r#"tool_result refunds({"order":7}): sent"#];
        assert_eq!(evidence(&turns[0]), expected, "{trace}");
    }
}

#[tokio::test]
async fn a_failed_call_has_its_error_and_an_unlogged_result_is_marked() {
    let mut timed_out = step("TOOL", "refunds", json!({"order": 7}), Value::Null);
    timed_out["level"] = "ERROR".into();
    timed_out["statusMessage"] = "Timeout".into();
    let refused =
        json!([{"type": "tool_result", "tool_use_id": "c", "is_error": true, "content": "No."}]);
    let input = [
        said("user", ASKED),
        calling("c", "ledger", "{}"),
        said("user", refused),
        calling("d", "mail", ""),
    ];
    let steps = [timed_out, step("TOOL", "audit", "x", Value::Null)];
    let turns = turns_of(&[trace(input.to_vec(), ANSWERED, &steps)]).await;
    assert_eq!(
        evidence(&turns[0]),
        [
            r#"failed_tool refunds({"order":7}): Timeout"#,
            "unrecorded_result audit(x): ",
            "failed_tool ledger({}): No.",
            "unrecorded_result mail(): ",
        ]
    );
}

#[tokio::test]
async fn retrieved_text_is_found_once_in_a_plain_span_or_beside_the_answer() {
    let documents = json!([{"pageContent": "Refunds take a week."}]);
    let found = step("SPAN", "search", Value::Null, documents.clone());
    let carried = step("CHAIN", "grade", Value::Null, json!({"docs": documents}));
    let cited = json!({"result": ANSWERED, "source_documents": documents});
    for trace in [
        trace(ASKED, ANSWERED, &[found.clone(), carried]),
        trace(ASKED, cited.clone(), &[]),
        trace(ASKED, cited, &[found]),
    ] {
        let turns = turns_of(std::slice::from_ref(&trace)).await;
        assert_eq!(dialogue(&turns), [ONE_TURN]);
        let [only] = &evidence(&turns[0])[..] else {
            panic!("{:?} in {trace}", evidence(&turns[0]));
        };
        assert!(only.starts_with("retrieved_text") && only.contains("take a week"));
    }
}

#[tokio::test]
async fn instructions_come_from_the_request_or_from_the_call_that_wrote_the_answer() {
    let under = |rules: &str, asked: &str, reply: &str| {
        call(&[said("system", rules), said("user", asked)], reply)
    };
    let router = under("Pick a desk.", ASKED, "billing");
    let steps = [
        router.clone(),
        under("Be kind.", ASKED, ANSWERED),
        under("Repeat it if it is safe.", ANSWERED, ANSWERED),
    ];
    let signed = format!("{ANSWERED} Your bank.");
    let traces = [
        trace_at(0, ASKED, ANSWERED, &steps),
        trace_at(100, ASKED, signed, &steps),
        trace_at(
            200,
            json!({"system": "Be kind.", "prompt": ASKED}),
            ANSWERED,
            &[],
        ),
        trace_at(
            300,
            json!([said("developer", "Be kind."), said("user", ASKED)]),
            ANSWERED,
            &[],
        ),
        trace_at(400, ASKED, "A text from a template.", &[router]),
    ];
    let turns = turns_of(&traces).await;
    let found: Vec<_> = turns
        .iter()
        .map(|turn| turn.instructions.as_deref())
        .collect();
    let kind = Some("Be kind.");
    assert_eq!(found, [kind, kind, kind, kind, None]);
    let [first, last] = [0, 3].map(|position| turns[position].instructions.as_ref().unwrap());
    assert!(Arc::ptr_eq(first, last));
}
