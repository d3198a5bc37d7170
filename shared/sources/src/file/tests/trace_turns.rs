//! Which of a trace's texts are the customer's and the agent's, where several could be.

use super::traces::*;
use super::*;
use crate::testing::{dialogue, evidence};

/// Returns a trace whose steps begin and end at these seconds.
fn timed(mut trace: Value, times: &[(usize, Option<usize>)]) -> Value {
    for (position, (start, end)) in times.iter().enumerate() {
        trace["observations"][position]["startTime"] = at(*start).into();
        trace["observations"][position]["endTime"] = end.map(at).into();
    }
    trace
}

fn failed(mut step: Value) -> Value {
    step["level"] = "ERROR".into();
    step
}

fn under(parent: usize, mut step: Value) -> Value {
    step["parentObservationId"] = format!("o{parent}").into();
    step
}

async fn assert_dialogue(traces: &[Value], expected: &[&str]) {
    assert_eq!(dialogue(&turns_of(traces).await), expected, "{traces:?}");
}

#[tokio::test]
async fn a_pause_tells_a_customers_second_message_from_a_programs() {
    let first = [said("user", ASKED)];
    let second = [
        said("user", ASKED),
        said("ai", "Which?"),
        said("user", "The last."),
    ];
    let both = trace(
        ASKED,
        ANSWERED,
        &[call(&first, "Which?"), call(&second, ANSWERED)],
    );
    for times in [[(1, Some(2)), (6, Some(7))], [(1, None), (15, None)]] {
        let expected = [
            format!("{ASKED} > Which?"),
            format!("The last. > {ANSWERED}"),
        ];
        assert_eq!(
            dialogue(&turns_of(&[timed(both.clone(), &times)]).await),
            expected
        );
    }
    let mut rootless = both.clone();
    rootless["trace"]["input"] = json!(first);
    rootless["trace"]["output"] = "Which?".into();
    assert_eq!(turns_of(&[rootless]).await.len(), 2);
    assert_each_is_the_one_turn([
        timed(both.clone(), &[(1, Some(30)), (30, Some(40))]),
        timed(both, &[(1, None), (3, None)]),
    ])
    .await;
}

#[tokio::test]
async fn a_plans_steps_and_a_request_for_a_correction_are_not_turns() {
    let rules = said("system", "Be kind.");
    let plan = [ASKED, "Open the ledger.", "Sum it up."]
        .map(|prompt| call(&[rules.clone(), said("user", prompt)], "Noted, in full."));
    let correction = [
        said("user", ASKED),
        said("ai", "It may have."),
        said("user", "2 validation errors for Reply"),
    ];
    let corrected = [
        call(&correction[..1], "It may have."),
        call(&correction, ANSWERED),
    ];
    assert_each_is_the_one_turn([
        timed(
            trace(ASKED, ANSWERED, &plan),
            &[(1, None), (20, None), (50, None)],
        ),
        trace(Value::Null, Value::Null, &corrected),
    ])
    .await;
}

#[tokio::test]
async fn messages_in_a_row_are_one_message_and_none_is_in_two_turns() {
    let burst = [
        said("user", "Hi."),
        said("user", "Order 7."),
        said("user", "Where?"),
    ];
    let looked_up = [
        &burst[..],
        &[calling("c", "find", "{}"), returning("c", "sent")],
    ]
    .concat();
    let tool_loop = [
        trace_at(0, burst.to_vec(), calling("c", "find", "{}"), &[]),
        trace_at(2, looked_up, "Sent.", &[]),
    ];
    assert_dialogue(&tool_loop, &["Hi.\nOrder 7.\nWhere? > Sent."]).await;

    let without_answers = [1, 2, 3].map(|end| trace_at(end * 99, burst[..end].to_vec(), "A.", &[]));
    assert_dialogue(
        &without_answers,
        &["Hi. > A.", "Order 7. > A.", "Where? > A."],
    )
    .await;

    let later = [&burst[..1], &[said("ai", "Hello.")], &burst[1..]].concat();
    let steps = [call(&burst[..1], "Hello."), call(&later, "Sent.")];
    let whole_call = trace(Value::Null, Value::Null, &steps);
    assert_dialogue(&[whole_call], &["Hi. > Hello.", "Order 7.\nWhere? > Sent."]).await;
}

#[tokio::test]
async fn an_answer_is_all_that_the_agent_says() {
    let mut announced = calling("c", "refunds", "{}");
    announced["content"] = "Let me look.".into();
    let so_far = [
        said("user", ASKED),
        announced.clone(),
        returning("c", "sent"),
    ];
    let state = [&so_far[..], &[said("ai", ANSWERED)]].concat();
    let outbound = |second, text| trace_at(second, Value::Null, text, &[]);
    for traces in [
        vec![trace(ASKED, json!({"messages": state}), &[])],
        vec![
            trace_at(0, so_far[..1].to_vec(), announced, &[]),
            trace_at(2, so_far.to_vec(), ANSWERED, &[]),
        ],
        vec![
            trace(ASKED, "Let me look.", &[]),
            outbound(70, ANSWERED),
            outbound(71, ANSWERED),
            outbound(3000, "Rate us, please."),
        ],
    ] {
        assert_dialogue(&traces, &[&format!("{ASKED} > Let me look.\n{ANSWERED}")]).await;
    }
}

#[tokio::test]
async fn a_customer_who_quotes_is_told_from_a_side_task_by_time_and_instructions() {
    let request = |second, rules: &str, text: &str| {
        trace_at(
            second,
            vec![said("system", rules), said("user", text)],
            ANSWERED,
            &[],
        )
    };
    let first = request(0, "12:00:00. You are the bank.", ASKED);
    let thread = format!("Still no money.\n> {ANSWERED}\n>> {ASKED}");
    for text in [ASKED, &format!("Again: {ASKED}"), &thread] {
        let again = request(25, "12:00:25. You are the bank.", text);
        assert_eq!(turns_of(&[first.clone(), again]).await.len(), 2, "{text}");
    }
    assert_dialogue(&[first, request(3000, "File it.", &thread)], &[ONE_TURN]).await;
}

#[tokio::test]
async fn the_first_words_that_a_prompt_gives_the_model_are_not_the_answer() {
    let history = [said("user", "Hi."), said("ai", "Hello.")];
    let prompt = [&history[..], &[said("user", ASKED), said("ai", "Yes,")]].concat();
    assert_each_is_the_one_turn([trace(prompt, ANSWERED, &[])]).await;
}

#[tokio::test]
async fn a_chat_that_speaks_of_titles_is_a_turn() {
    let rules = said("system", "Do not offer a title for this chat.");
    assert_each_is_the_one_turn([trace(vec![rules, said("user", ASKED)], ANSWERED, &[])]).await;
}

#[tokio::test]
async fn a_route_a_receipt_or_a_dump_is_not_the_answer() {
    let request = |second, rules: &str, reply: &str| {
        trace_at(
            second,
            vec![said("system", rules), said("user", ASKED)],
            reply,
            &[],
        )
    };
    let handoff = "This is a matter for the refunds desk, which I am passing it to.";
    let traces = [
        request(0, "Triage.", handoff),
        request(3, "Refunds.", ANSWERED),
    ];
    assert_dialogue(&traces, &[ONE_TURN]).await;

    let wrote = [call(&[said("user", ASKED)], ANSWERED)];
    let fenced = format!("```\n{}\n```", json!({"thought": "Hm.", "reply": ANSWERED}));
    let folded = format!("<details type=\"reasoning\" done>Hm.</details>\n{ANSWERED}");
    assert_each_is_the_one_turn([
        trace(ASKED, "EVENT_RECEIVED", &wrote),
        trace(ASKED, json!({"result": "ok"}), &wrote),
        trace(ASKED, "RunResultStreaming:\n- Current turn: 1", &wrote),
        trace(ASKED, said("ai", fenced), &[]),
        trace(ASKED, folded, &[]),
        trace(
            ASKED,
            format!("Thought: Easy.\nFinal Answer: {ANSWERED}"),
            &[],
        ),
        trace(ASKED, json!(["Yes,", ANSWERED[..14], ANSWERED]), &[]),
        trace(ASKED, json!(["s", ANSWERED]), &[]),
    ])
    .await;
    assert_dialogue(
        &[trace(ASKED, "Message queued.", &[])],
        &["answer_not_found"],
    )
    .await;

    for kept in [
        "OK",
        "2 + 2\nFinal Answer: 4",
        "See <details>this</details>.",
        "```\n{\"a\": 1}\n```",
    ] {
        assert_dialogue(&[trace(ASKED, kept, &[])], &[&format!("{ASKED} > {kept}")]).await;
    }
    let bubbles = trace("Code?", json!(["It is this:", "AB-12"]), &[]);
    assert_dialogue(&[bubbles], &["Code? > It is this:\nAB-12"]).await;
}

#[tokio::test]
async fn broken_json_a_template_or_another_argument_is_not_the_message() {
    let wrote = [call(&[said("user", ASKED)], ANSWERED)];
    let address = "12 High Street";
    assert_each_is_the_one_turn([
        trace("[{'role': 'user', 'content': 'Has my ref", ANSWERED, &wrote),
        trace(
            json!({"args": [ASKED, [["Hi there.", "Hello."]]]}),
            ANSWERED,
            &[],
        ),
    ])
    .await;
    let terse = [call(&[said("user", "refund")], ANSWERED)];
    let turns = turns_of(&[trace(
        json!({"args": ["refund", address]}),
        ANSWERED,
        &terse,
    )])
    .await;
    assert_eq!(turns[0].user, "refund");

    let prompt = format!(
        "Be brief.\n### Sources:\nQuestion: When?\nIn a week.\n\
         User question: {ASKED}\nHelpful answer:"
    );
    let turns = turns_of(&[trace(vec![said("user", prompt)], ANSWERED, &[])]).await;
    assert_eq!(dialogue(&turns), [ONE_TURN]);
    assert_eq!(turns[0].instructions.as_deref(), Some("Be brief."));
    assert_eq!(
        evidence(&turns[0]),
        ["retrieved_text context(): Question: When?\nIn a week."]
    );
}

#[tokio::test]
async fn a_failed_span_stops_the_turn_only_if_no_call_beside_it_succeeded_later() {
    let root = step("SPAN", "chat", ASKED, Value::Null);
    let attempt = failed(under(0, step("SPAN", "try", Value::Null, Value::Null)));
    let good = |parent| under(parent, call(&[said("user", ASKED)], ANSWERED));
    let retried = [root.clone(), attempt.clone(), good(0)];
    assert_each_is_the_one_turn([trace(ASKED, Value::Null, &retried)]).await;
    for steps in [
        [root.clone(), attempt.clone(), good(1)],
        [root, good(0), attempt],
    ] {
        assert_dialogue(&[trace(ASKED, Value::Null, &steps)], &["agent_error"]).await;
    }
}

#[tokio::test]
async fn a_session_id_in_quotes_is_the_same_session() {
    let mut quoted = trace_at(100, "Thanks, and the fee?", "None.", &[]);
    quoted["trace"]["sessionId"] = "\"s\"".into();
    let turns = turns_of(&[trace(ASKED, ANSWERED, &[]), quoted]).await;
    let sessions: Vec<_> = turns.iter().map(|turn| &turn.session_id).collect();
    assert_eq!(sessions, ["s", "s"]);
}

#[tokio::test]
async fn a_urls_path_does_not_hide_the_agent_that_a_span_names() {
    let mut span = step("SPAN", "app", ASKED, ANSWERED);
    span["metadata"] = json!({"agent_id": "refunds"});
    let mut routed = trace(ASKED, ANSWERED, &[span]);
    routed["trace"]["metadata"] = json!({"route": "POST /v1/talk"});
    let collection = collection_of(&routed.to_string()).await;
    assert_eq!(collection.agents_seen, [("refunds".into(), 1)].into());
}
