//! The ways in which applications log their turns as traces. Each test is one kind of shape.

use af_model::collection::Exclusion;

use super::*;
use crate::testing::{DAY, dialogue, evidence};

pub(super) const ASKED: &str = "Has my refund gone out?";
pub(super) const ANSWERED: &str = "Yes, $1,204.75 left on Friday.";
pub(super) const ONE_TURN: &str = "Has my refund gone out? > Yes, $1,204.75 left on Friday.";

pub(super) fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

pub(super) fn at(second: usize) -> String {
    format!("{DAY}T12:{:02}:{:02}Z", second / 60, second % 60)
}

/// Returns a trace of the session `s`. Its steps follow it, a second apart.
pub(super) fn trace_at(
    second: usize,
    input: impl Into<Value>,
    output: impl Into<Value>,
    steps: &[Value],
) -> Value {
    let id = format!("t{second}");
    let mut observations = steps.to_vec();
    for (position, step) in observations.iter_mut().enumerate() {
        step["id"] = format!("o{position}").into();
        step["traceId"] = id.clone().into();
        step["startTime"] = at(second + position + 1).into();
    }
    let trace = json!({
        "id": id, "timestamp": at(second), "name": "chat", "sessionId": "s",
        "input": input.into(), "output": output.into(),
    });
    json!({"trace": trace, "observations": observations})
}

pub(super) fn trace(input: impl Into<Value>, output: impl Into<Value>, steps: &[Value]) -> Value {
    trace_at(0, input, output, steps)
}

pub(super) fn step(
    kind: &str,
    name: &str,
    input: impl Into<Value>,
    output: impl Into<Value>,
) -> Value {
    json!({"type": kind, "name": name, "input": input.into(), "output": output.into()})
}

pub(super) fn call(prompt: &[Value], reply: impl Into<Value>) -> Value {
    step("GENERATION", "llm", prompt, reply)
}

pub(super) fn calling(id: &str, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    json!({"role": "assistant", "content": null, "tool_calls": [{"id": id, "function": function}]})
}

pub(super) fn returning(id: &str, result: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": result})
}

pub(super) async fn turns_of(traces: &[Value]) -> Vec<Turn> {
    turns_in(json_lines(traces)).await.unwrap()
}

pub(super) async fn assert_each_is_the_one_turn(traces: impl IntoIterator<Item = Value>) {
    for trace in traces {
        let turns = turns_of(std::slice::from_ref(&trace)).await;
        assert_eq!(dialogue(&turns), [ONE_TURN], "{trace}");
    }
}

/// The messages of a call of three turns, in which the customer says one thing twice.
fn whole_call() -> Vec<Value> {
    let texts = [
        "I lost my card.",
        "Shall I block it?",
        "Yes.",
        "Send a new one?",
        "Yes.",
        "It is sent.",
    ];
    let roles = ["user", "assistant"].into_iter().cycle();
    roles
        .zip(texts)
        .map(|(role, text)| said(role, text))
        .collect()
}

const WHOLE_CALL: [&str; 3] = [
    "I lost my card. > Shall I block it?",
    "Yes. > Send a new one?",
    "Yes. > It is sent.",
];

#[tokio::test]
async fn a_trace_that_holds_a_whole_call_gives_each_turn_an_id_and_a_time() {
    let all = whole_call();
    let text = |position: usize| all[position]["content"].clone();
    let growing = [0, 2, 4].map(|asked| call(&all[..=asked], text(asked + 1)));
    let sliding =
        [0, 2, 4].map(|asked: usize| call(&all[asked.saturating_sub(2)..=asked], text(asked + 1)));
    let mut replies_only_in_history = growing.clone();
    replies_only_in_history[0]["output"] = Value::Null;
    let turn_spans = [0, 2, 4].map(|asked| step("SPAN", "turn-7", text(asked), text(asked + 1)));
    let requests = [0, 2, 4].map(|asked| step("SPAN", "handle", text(asked), text(asked + 1)));
    let speech = [0, 2, 4].map(|asked| {
        let heard = step(
            "SPAN",
            "stt",
            Value::Null,
            json!({"transcript": text(asked)}),
        );
        [heard, step("SPAN", "tts", text(asked + 1), Value::Null)]
    });
    let lines = "Agent: Hello!\nUser: I lost my card.\nAgent: Shall I block it?\nUser: Yes.\n\
        Agent: Send a new one?\nUser: Yes.\nAgent: It is sent.";
    for trace in [
        trace(Value::Null, Value::Null, &growing),
        trace(text(4), text(5), &sliding),
        trace(
            json!({"room": "r-1"}),
            json!({"ended": true}),
            &replies_only_in_history,
        ),
        trace(text(0), text(5), &turn_spans),
        trace(text(4), text(5), &requests),
        trace(Value::Null, Value::Null, speech.as_flattened()),
        trace(Value::Null, json!({"messages": all}), &[]),
        trace(json!({"transcript": all}), "The call has ended.", &[]),
        trace(json!({"call": 7}), json!({"transcript": lines}), &[]),
    ] {
        let turns = turns_of(std::slice::from_ref(&trace)).await;
        assert_eq!(dialogue(&turns), WHOLE_CALL, "{trace}");
        let ids: Vec<_> = turns
            .iter()
            .map(|turn| turn.message_id.as_deref().unwrap())
            .collect();
        assert_eq!(ids, ["t0", "t0-2", "t0-3"]);
        assert!(turns.iter().all(|turn| turn.trace_id == "t0"));
        assert!(turns.is_sorted_by(|a, b| a.at < b.at));
    }
}

#[tokio::test]
async fn a_tool_of_a_whole_call_is_in_the_turn_that_called_it() {
    let all = whole_call();
    let asking = calling("c", "block", "{}");
    let with_result = [&all[..3], &[asking.clone(), returning("c", "blocked")]].concat();
    let last = [&with_result[..], &all[3..5]].concat();
    let steps = [
        call(&all[..1], all[1].clone()),
        call(&all[..3], asking),
        step("TOOL", "block", json!({}), "blocked"),
        call(&with_result, all[3].clone()),
        step("RETRIEVER", "faq", "new card", "Cards take a week."),
        call(&last, all[5].clone()),
    ];
    let turns = turns_of(&[trace(Value::Null, Value::Null, &steps)]).await;
    let found: Vec<_> = turns.iter().map(evidence).collect();
    let blocked = ["tool_result block({}): blocked"];
    let faq = ["retrieved_text faq(new card): Cards take a week."];
    assert_eq!(found, [&[][..], &blocked, &faq]);
}

#[tokio::test]
async fn an_agents_prompts_to_itself_are_not_turns() {
    let asked = said("user", ASKED);
    let draft = said("assistant", "It has probably gone out by now.");
    let critique = "The draft guesses. Look the refund up first.";
    let checked = [
        call(std::slice::from_ref(&asked), draft.clone()),
        call(&[said("user", "Check this draft.")], critique),
        call(
            &[asked.clone(), draft.clone(), said("user", critique)],
            ANSWERED,
        ),
    ];
    let nudged = [
        call(std::slice::from_ref(&asked), draft.clone()),
        call(&[asked.clone(), draft, said("user", "Be exact.")], ANSWERED),
    ];
    let action = said("assistant", "Thought: look it up\nAction: refunds");
    let reacting = [
        call(std::slice::from_ref(&asked), action.clone()),
        call(
            &[asked, action, said("user", "Observation: sent")],
            ANSWERED,
        ),
    ];
    assert_each_is_the_one_turn([
        trace(ASKED, ANSWERED, &checked),
        trace(ASKED, ANSWERED, &nudged),
        trace(Value::Null, Value::Null, &reacting),
    ])
    .await;
}

#[tokio::test]
async fn a_history_that_a_request_repeats_is_not_judged_again() {
    let all = whole_call();
    let request = trace(json!({"messages": all[..5]}), all[5].clone(), &[]);
    let state = trace(json!({"messages": [all[4]]}), json!({"messages": all}), &[]);
    let beside = trace(
        json!({"messages": all[..4], "query": "Yes."}),
        "It is sent.",
        &[],
    );
    for trace in [request, state, beside] {
        assert_eq!(dialogue(&turns_of(&[trace]).await), WHOLE_CALL[2..]);
    }
    let growing =
        [2, 4, 6].map(|end| trace_at(end, Value::Null, json!({"messages": all[..end]}), &[]));
    assert_eq!(dialogue(&turns_of(&growing).await), WHOLE_CALL);
}

#[tokio::test]
async fn a_streamed_answer_is_joined_whatever_its_chunks_look_like() {
    let pieces = ["Yes", ",", " ", "$1,", "204", ".75 left", " on Friday."];
    let each = |chunk: fn(&str) -> Value| pieces.map(chunk).to_vec();
    let lines = |line: fn(&str) -> String| pieces.map(line).concat();
    let mut responses = each(|piece| json!({"type": "response.output_text.delta", "delta": piece}));
    responses.insert(
        0,
        json!({"type": "response.reasoning_text.delta", "delta": "Hmm."}),
    );
    responses.push(json!({"type": "response.output_text.done", "text": ANSWERED}));
    let anthropic = lines(|piece| {
        let event =
            json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": piece}});
        format!("event: content_block_delta\r\ndata: {event}\r\n\r\n")
    });
    let status = json!({"type": "status", "message": "Looking it up"});
    let tokens = lines(|piece| format!("{}\n", json!({"type": "token", "content": piece})));
    let outputs: [Value; 10] = [
        each(|piece| piece.into()).into(),
        each(|piece| json!({"type": "AIMessageChunk", "content": piece})).into(),
        each(|piece| json!({"message": {"role": "assistant", "content": piece}, "done": false}))
            .into(),
        each(
            |piece| json!({"event": "on_chat_model_stream", "data": {"chunk": {"content": piece}}}),
        )
        .into(),
        responses.into(),
        [4, 11, ANSWERED.len()]
            .map(|end| json!({"event": "stream", "text": ANSWERED[..end]}))
            .to_vec()
            .into(),
        format!("event: ping\ndata: {{}}\n\n{anthropic}").into(),
        format!("{status}\n{tokens}").into(),
        lines(|piece| format!("data: {piece}\n\n")).into(),
        lines(|piece| format!("0:{}\n", json!(piece))).into(),
    ];
    assert_each_is_the_one_turn(outputs.map(|output| trace(ASKED, output, &[]))).await;
}

#[tokio::test]
async fn a_placeholder_is_never_taken_for_what_was_said() {
    let steps = [call(&[said("user", ASKED)], ANSWERED)];
    let placeholders: [Value; 7] = [
        "<generator object reply at 0x7f3a>".into(),
        "<StreamingResponse>".into(),
        "[object ReadableStream]".into(),
        "<truncated due to size exceeding limit>".into(),
        "@@@langfuseMedia:type=text/plain|id=a|source=field_size_limit@@@".into(),
        json!({"status_code": 200, "body_iterator": "<async_generator>"}),
        json!({}),
    ];
    for output in placeholders {
        assert_each_is_the_one_turn([trace(ASKED, output.clone(), &steps)]).await;
        let alone = turns_of(&[trace(ASKED, output, &[])]).await;
        assert_eq!(dialogue(&alone), ["answer_not_found"]);
    }

    let masked = "<fully masked due to failed mask function>";
    assert_each_is_the_one_turn([trace(masked, masked, &steps)]).await;
    let tool = [step("TOOL", "refunds", masked, masked)];
    let turns = turns_of(&[trace(masked, ANSWERED, &tool)]).await;
    assert_eq!(dialogue(&turns), ["answer_not_found"]);
    assert_eq!(evidence(&turns[0]), ["unrecorded_result refunds(): "]);
}

#[tokio::test]
async fn the_message_is_found_inside_whatever_wraps_it() {
    let webhook = json!({"entry": [{"changes": [{"value": {"messages": [
        {"from": "5500", "type": "text", "text": {"body": ASKED}},
    ]}}]}]});
    let inputs = [
        json!({"args": ["<app.Bot object at 0x1>", ASKED, "s", 3], "kwargs": {"locale": "en"}}),
        json!({"args": ["u-77"], "kwargs": {"user_text": ASKED}}),
        json!({"args": [{"message": ASKED, "channel": "web chat"}]}),
        json!({"args": [ASKED, [said("user", "Hi."), said("assistant", "Hello.")]]}),
        json!({"args": [format!("ChatRequest(message='{ASKED}', user_id=7)")]}),
        json!({"payload": {"data": {"Chat Input": ASKED}}, "headers": {"message": "x"}}),
        json!({"prompt": format!("Answer politely: {ASKED}"), "user_input": ASKED}),
        json!({"messages": [["system", "Be brief."], ["user", ASKED]]}),
        json!(json!(json!([said("user", ASKED)]).to_string()).to_string()),
        json!(format!(
            "{{'messages': [HumanMessage(content='{ASKED}', id=None)]}}"
        )),
        json!({"sender": "5500", "message": ASKED}),
        webhook,
    ];
    assert_each_is_the_one_turn(inputs.map(|input| trace(input, ANSWERED, &[]))).await;
}

#[tokio::test]
async fn an_inner_prompt_is_never_taken_for_the_message() {
    let rewrite = call(
        &[said("user", format!("Make a search of: {ASKED}"))],
        "refund status",
    );
    let templated = call(
        &[said("user", format!("Facts: none.\nQ: {ASKED}"))],
        ANSWERED,
    );
    let exact = call(&[said("user", ASKED)], ANSWERED);
    let unknown_key = json!({"frase": ASKED, "tenant": "a"});
    assert_each_is_the_one_turn([
        trace(
            unknown_key.clone(),
            ANSWERED,
            &[rewrite.clone(), templated.clone()],
        ),
        trace(Value::Null, Value::Null, &[rewrite.clone(), exact]),
        trace(ASKED, Value::Null, &[rewrite, templated]),
    ])
    .await;

    let stranger = vec![said("system", "Be kind."), said("caller", ASKED)];
    let collection = collection_of(&trace(stranger, ANSWERED, &[]).to_string()).await;
    let shape = "{role, content} with the role `caller`";
    assert_eq!(collection.unknown_shapes, [(shape.into(), 1)].into());

    let translated = call(&[said("user", "O reembolso saiu?")], ANSWERED);
    let rows = json_lines(&[trace(unknown_key, ANSWERED, &[translated])]);
    let collection = collection_of(&rows).await;
    assert_eq!(collection.excluded, [(Exclusion::UnknownShape, 1)].into());
    assert_eq!(
        collection.unknown_shapes,
        [("{frase, tenant}".into(), 1)].into()
    );
}

#[tokio::test]
async fn the_answer_is_found_inside_whatever_wraps_it() {
    let wrote = [call(&[said("user", ASKED)], ANSWERED)];
    let mut failed = call(&[said("user", ASKED)], Value::Null);
    failed["level"] = "ERROR".into();
    let state = json!({"question": ASKED, "search": "refund status", "generation": ANSWERED});
    assert_each_is_the_one_turn([
        trace(ASKED, state, &[]),
        trace(
            ASKED,
            json!({"data": {"outputs": {"answer": ANSWERED}}, "status": "ok"}),
            &[],
        ),
        trace(
            ASKED,
            json!({"agent": {"messages": [said("ai", ANSWERED)]}}),
            &[],
        ),
        trace(
            ASKED,
            format!("content='{ANSWERED}' additional_kwargs={{}} id='a'"),
            &[],
        ),
        trace(ASKED, json!({"fala": ANSWERED, "ms": 9}), &wrote),
        trace(ASKED, Value::Null, &[failed, wrote[0].clone()]),
    ])
    .await;

    let turns = turns_of(&[trace(ASKED, json!({"fala": ANSWERED}), &[])]).await;
    assert_eq!(dialogue(&turns), ["answer_not_found"]);
    let place = &turns[0].read_from[1].place;
    assert!(
        place.contains("{fala}") && place.contains("`generic.answer`"),
        "{place}"
    );
    let turns = turns_of(&[trace(ASKED, json!({"error": {"message": "Boom."}}), &[])]).await;
    assert_eq!(dialogue(&turns), ["agent_error"]);
}

#[tokio::test]
async fn a_span_that_overwrites_the_trace_is_not_its_turn() {
    let mut feedback = step("SPAN", "feedback", "liked it", "saved");
    feedback["parentObservationId"] = "elsewhere".into();
    let steps = [step("SPAN", "chat", ASKED, ANSWERED), feedback];
    assert_each_is_the_one_turn([trace("liked it", "saved", &steps)]).await;
}

#[tokio::test]
async fn reasoning_is_no_part_of_the_answer() {
    let outputs: [Value; 5] = [
        format!("Maybe $900.\n</think>\n{ANSWERED}").into(),
        said(
            "assistant",
            format!("<thinking>Maybe $900.</thinking> {ANSWERED}"),
        ),
        json!(["<th", "ink>Maybe", " $900.</think>", ANSWERED]),
        json!({"role": "assistant", "reasoning_content": "Maybe $900.", "content": ANSWERED}),
        json!({"parts": [{"text": "Maybe $900.", "thought": true}, {"text": ANSWERED}]}),
    ];
    assert_each_is_the_one_turn(outputs.map(|output| trace(ASKED, output, &[]))).await;

    let cut_short = trace("What is </think>?", "<think>It is a", &[]);
    let turns = turns_of(&[cut_short]).await;
    assert_eq!(turns[0].user, "What is </think>?");
    assert_eq!(dialogue(&turns), ["answer_not_found"]);
}

#[tokio::test]
async fn a_structured_answer_keeps_what_the_customer_got_beside_its_text() {
    let written = json!({"reply": "Pick one.", "fee": 4.5, "confidence": 0.9}).to_string();
    for (output, expected) in [
        (
            json!({"text": "Pick one.", "choices": ["Card", "Pix"], "latency_ms": 80, "model": "m"}),
            "Pick one.\nchoices: [\"Card\",\"Pix\"]",
        ),
        (
            json!({"answer": "No.", "why_not": "The plan has ended.", "intent": "ask refund"}),
            "No.\nwhy_not: The plan has ended.",
        ),
        (said("assistant", written), "Pick one.\nfee: 4.5"),
        (
            said("assistant", json!({"eligible": false, "days": 3})),
            "eligible: false\ndays: 3",
        ),
        (
            json!([{"text": "Hello."}, {"text": "Pick one."}]),
            "Hello.\nPick one.",
        ),
    ] {
        let turns = turns_of(&[trace(ASKED, output, &[])]).await;
        assert_eq!(turns[0].answer.text(), Some(expected));
    }
}
