//! Small conversations and judge's replies that many tests use.

use af_standins::days::GenericTurn;
use af_standins::langfuse::Data;
use af_standins::llm::{Answer, Call};
use serde_json::{Value, json};

/// Invents a day on which session `s<n>` says `ask <n>a` and then `ask <n>b`, in the traces
/// `<day>-<n>a` and `<day>-<n>b`.
pub fn chats(day: &str, sessions: usize) -> Data {
    let mut data = Data::default();
    for n in 0..sessions {
        for (minute, part) in ["a", "b"].into_iter().enumerate() {
            let trace_id = format!("{day}-{n}{part}");
            let at = format!("{day}T12:{minute:02}:{:02}.{:03}Z", n / 1000, n % 1000);
            let turn = GenericTurn::new(&trace_id, &at, format!("ask {n}{part}"), "reply");
            data.extend(turn.session(&format!("s{n}")).build());
        }
    }
    data
}

/// Returns a message of a chat, in OpenAI's shape.
pub fn message(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

/// Returns a chat of one turn, which the agent answers with `ok`.
pub fn one_turn_chat(customer: impl Into<Value>) -> Value {
    json!({"messages": [message("user", customer), message("assistant", "ok")]})
}

/// Says whether the call is about the turn in which the customer said `message`.
pub fn judges(call: &Call, message: &str) -> bool {
    let said = format!("<customer>{message}</customer>");
    call.judged_turn().is_some_and(|turn| turn.contains(&said))
}

/// Returns the refusal that stops a run, because the judge's quota is spent.
pub fn quota_spent() -> Answer {
    Answer::error(402, json!({}))
}
