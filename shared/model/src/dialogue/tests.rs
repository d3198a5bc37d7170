use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::conversation::{Answer, EvidenceKind, MAX_TURN_BYTES, NoAnswer};

fn message(role: Role, text: &str) -> Message {
    Message::saying(role, text)
}

fn call(id: &str) -> Message {
    let call = ToolCall {
        id: id.to_owned(),
        name: format!("tool {id}"),
        arguments: String::new(),
    };
    Message::new(Role::Agent, vec![Part::ToolCall(call)])
}

fn result(id: &str) -> Message {
    let result = ToolResult {
        id: id.to_owned(),
        ..ToolResult::new(EvidenceKind::ToolResult, "", format!("result {id}"))
    };
    Message::new(Role::Tool, vec![Part::ToolResult(result)])
}

fn turns(kind: RecordKind, rows: impl IntoIterator<Item = Vec<Message>>) -> Vec<Exchange<()>> {
    assemble(rows.into_iter().map(|row| Record::new((), kind, row))).collect()
}

#[test]
fn a_late_result_goes_to_the_turn_that_made_the_call() {
    let chat = vec![
        call("before"),
        result("before"),
        message(Role::Customer, "close it"),
        call("a"),
        message(Role::Agent, "sure?"),
        message(Role::Customer, "yes"),
        result("a"),
        call("before"),
        message(Role::Agent, "closed"),
    ];
    let turns = turns(RecordKind::Messages, [chat]);
    let texts = |turn: &Exchange<()>| {
        turn.evidence
            .iter()
            .map(|one| one.text.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(texts(&turns[0]), ["result before", "result a"]);
    assert_eq!(texts(&turns[1]), [""]);
    assert_eq!(turns[1].evidence[0].kind, EvidenceKind::Unrecorded);
}

#[test]
fn instructions_are_the_first_system_messages_and_the_latest() {
    let mut chat = vec![
        message(Role::Instructions, "policy"),
        message(Role::Instructions, "tone"),
    ];
    for note in ["policy", "is verified", "has paid"] {
        chat.push(message(Role::Customer, "q"));
        chat.push(message(Role::Instructions, note));
        chat.push(message(Role::Agent, "a"));
    }
    let turns = turns(RecordKind::Messages, [chat]);
    let found: Vec<_> = turns
        .iter()
        .map(|turn| turn.instructions.as_deref().unwrap())
        .collect();
    assert_eq!(
        found,
        [
            "policy\n\ntone",
            "policy\n\ntone\n\nis verified",
            "policy\n\ntone\n\nhas paid"
        ]
    );
}

#[test]
fn a_turn_past_the_limit_keeps_no_text_and_spares_its_neighbour() {
    let half = "x".repeat(MAX_TURN_BYTES / 2);
    let said = [
        (Role::Customer, "q1"),
        (Role::Agent, &half),
        (Role::Agent, &half),
        (Role::Customer, "q2"),
        (Role::Agent, "a2"),
    ];
    let turns = turns(
        RecordKind::Messages,
        said.map(|(role, text)| vec![message(role, text)]),
    );
    assert_eq!(turns[0].answer, Answer::Missing(NoAnswer::TooLarge));
    assert_eq!(turns[0].message, "");
    assert_eq!(turns[1].answer.text(), Some("a2"));
}

/// Returns a chat in which the customer's texts repeat, with a call in each turn that is marked.
fn chat_of(shape: &[(u8, bool)]) -> Vec<Message> {
    let mut chat = vec![message(Role::Instructions, "policy")];
    for (position, (text, has_call)) in shape.iter().enumerate() {
        chat.push(message(Role::Customer, &format!("q{text}")));
        if *has_call {
            chat.extend([call(&position.to_string()), result(&position.to_string())]);
        }
        chat.push(message(Role::Agent, &format!("a{position}.")));
    }
    chat
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn a_chat_gives_the_same_turns_however_it_is_spread_over_rows(
        shape in vec((0_u8..2, any::<bool>()), 1..7),
        ends in vec(any::<prop::sample::Index>(), 0..5),
    ) {
        let chat = chat_of(&shape);
        let whole = turns(RecordKind::Transcript, [chat.clone()]);
        prop_assert_eq!(whole.len(), shape.len());

        let one_each = chat.iter().map(|message| vec![message.clone()]);
        prop_assert_eq!(&turns(RecordKind::Messages, one_each), &whole);

        let snapshots = ends.iter().map(|end| chat[..=end.index(chat.len())].to_vec());
        prop_assert_eq!(&turns(RecordKind::Transcript, snapshots.chain([chat.clone()])), &whole);
    }

    #[test]
    fn rows_with_their_own_times_are_put_in_order(order in Just((0..8_i64).collect::<Vec<_>>()).prop_shuffle()) {
        let mut rows = order;
        put_in_order(&mut rows, |second| Position {
            at: crate::time::Time::from_timestamp(*second, 0),
            ..Position::default()
        });
        prop_assert!(rows.is_sorted());
    }
}
