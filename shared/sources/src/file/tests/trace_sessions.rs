//! Which of a session's traces make one turn, and which make none.

use super::traces::*;
use super::*;
use crate::testing::{dialogue, evidence};

#[tokio::test]
async fn a_turn_that_is_spread_over_traces_is_one_turn() {
    let rules = said("system", "You are the bank's agent.");
    let opening = vec![rules, said("user", ASKED)];
    let asking = calling("c", "refunds", "{}");
    let resumed = [&opening[..], &[asking.clone(), returning("c", "sent")]].concat();
    let only_result = json!([{"type": "function_call_output", "call_id": "c", "output": "sent"}]);
    let routing = [said("system", "Pick a desk."), said("user", ASKED)];
    let first = trace_at(1, opening.clone(), asking, &[]);
    let last = trace_at(5, resumed.clone(), ANSWERED, &[]);
    for traces in [
        vec![
            first.clone(),
            trace_at(3, resumed, Value::Null, &[]),
            last.clone(),
        ],
        vec![first.clone(), trace_at(3, only_result, ANSWERED, &[])],
        vec![trace_at(0, routing.to_vec(), "billing", &[]), first, last],
    ] {
        let turns = turns_of(&traces).await;
        assert_eq!(dialogue(&turns), [ONE_TURN], "{traces:?}");
        assert_eq!(evidence(&turns[0]), ["tool_result refunds({}): sent"]);
        assert_eq!(
            turns[0].instructions.as_deref(),
            Some("You are the bank's agent.")
        );
        assert_eq!(turns[0].trace_id, "t1");
    }
    let halves = [
        trace_at(0, ASKED, Value::Null, &[]),
        trace_at(2, Value::Null, ANSWERED, &[]),
    ];
    assert_eq!(dialogue(&turns_of(&halves).await), [ONE_TURN]);
}

#[tokio::test]
async fn a_customer_who_repeats_or_quotes_themselves_makes_a_new_turn() {
    let with_tool = vec![
        said("user", ASKED),
        calling("c", "refunds", "{}"),
        returning("c", "sent"),
    ];
    let insisting = format!("I asked you: {ASKED} Tell me now.");
    let traces = [
        trace_at(0, ASKED, Value::Null, &[]),
        trace_at(2, ASKED, ANSWERED, &[]),
        trace_at(4, with_tool.clone(), ANSWERED, &[]),
        trace_at(6, with_tool, ANSWERED, &[]),
        trace_at(8, insisting, ANSWERED, &[]),
        trace_at(10, format!("You said \"{ANSWERED}\""), "I did.", &[]),
    ];
    let turns = turns_of(&traces).await;
    assert_eq!(turns.len(), traces.len());
    assert_eq!(evidence(&turns[3]).len(), 1);
}

#[tokio::test]
async fn the_reply_to_an_interrupt_is_a_turn_and_the_result_stays_with_its_call() {
    let stopped = vec![
        said("user", "Close my account."),
        calling("c", "close", "{}"),
    ];
    let finished = [
        &stopped[..],
        &[returning("c", "done"), said("ai", "It is closed.")],
    ]
    .concat();
    let as_object = json!([{"value": {"question": "Are you sure?", "options": ["yes", "no"]}}]);
    let as_python = json!(["Interrupt(value='Are you sure?', id='1')"]);
    for (question, reply, expected) in [
        (
            as_object,
            json!({"resume": {"approved": true}}),
            "approved: true",
        ),
        (as_python, json!("Command(resume='yes')"), "yes"),
    ] {
        let output = json!({"messages": stopped, "__interrupt__": question});
        let traces = [
            trace_at(0, json!({"messages": stopped[..1]}), output, &[]),
            trace_at(
                9,
                reply,
                json!({"messages": finished}),
                &[step("TOOL", "close", json!({}), "done")],
            ),
        ];
        let turns = turns_of(&traces).await;
        let lines = dialogue(&turns);
        assert!(
            lines[0].starts_with("Close my account. > Are you sure?"),
            "{lines:?}"
        );
        assert_eq!(lines[1..], [format!("{expected} > It is closed.")]);
        assert_eq!(evidence(&turns[0]), ["tool_result close({}): done"]);
        assert_eq!(turns[1].evidence, []);
    }
}

#[tokio::test]
async fn a_side_task_is_no_turn_whether_its_name_or_only_its_prompt_shows_it() {
    let chat = trace_at(
        5,
        vec![
            said("system", "You are the bank's agent."),
            said("user", ASKED),
        ],
        ANSWERED,
        &[],
    );
    let mut named = trace_at(9, ASKED, "Refund status", &[]);
    named["trace"]["name"] = "generateChatTitle".into();
    let mut described = trace_at(9, ASKED, "Refund status", &[]);
    described["trace"]["metadata"] = json!({"task": "follow_up_generation"});
    let prompted = |second, prompt: String, reply: Value| {
        trace_at(second, vec![said("user", prompt)], reply, &[])
    };
    for side_task in [
        named,
        described,
        prompted(
            9,
            "Write a title for this conversation.".into(),
            "Refunds".into(),
        ),
        prompted(9, "Label it.".into(), json!({"tags": ["money"]})),
        prompted(
            9,
            format!("Resuma.\nCliente: {ASKED}\nBanco: {ANSWERED}"),
            "Reembolso".into(),
        ),
        prompted(
            9,
            format!("Three words on: {ASKED}"),
            "Refund has left".into(),
        ),
        prompted(
            0,
            format!("Make a search of: {ASKED}"),
            "refund status".into(),
        ),
    ] {
        let turns = turns_of(&[chat.clone(), side_task.clone()]).await;
        assert_eq!(dialogue(&turns), [ONE_TURN], "{side_task}");
    }
}

#[tokio::test]
async fn a_stub_of_an_observation_never_replaces_the_whole_one() {
    let whole = trace(
        ASKED,
        ANSWERED,
        &[step("TOOL", "refunds", json!({}), "sent")],
    );
    let stubs = trace(
        Value::Null,
        Value::Null,
        &[step("TOOL", "refunds", Value::Null, Value::Null)],
    );
    for rows in [[whole.clone(), stubs.clone()], [stubs, whole]] {
        let turns = turns_of(&rows).await;
        assert_eq!(dialogue(&turns), [ONE_TURN]);
        assert_eq!(evidence(&turns[0]), ["tool_result refunds({}): sent"]);
    }
}
