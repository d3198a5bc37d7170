use af_config::DateOrder;
use chrono_tz::America::Sao_Paulo;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::testing::rules;

const IN_SAO_PAULO: TimeFormat = TimeFormat {
    zone: Sao_Paulo,
    date_order: DateOrder::DayFirst,
};

#[test]
fn a_time_is_read_however_it_is_written() {
    let expected = "2026-08-14T02:30:00Z".parse().unwrap();
    for written in [
        "2026-08-13 23:30",
        "2026/08/13T23:30:00",
        "2026-08-13 23:30:00.000000-03",
        "2026-08-13 23:30:00 -0300",
        "2026-08-13 23:30:00 -0300 -03",
        "2026-08-13T23:30-03:00[America/Sao_Paulo]",
        "2026-08-14 02:30:00,0 UTC",
        "2026-08-14 08:00+05:30",
        "20260814T023000Z",
        "13/08/2026 23:30",
        "13.8.2026, 11:30:00 pm",
        "13/08/2026 23h30",
        "Thu, 13 Aug 2026 23:30:00 -0300",
        "1786674600",
        "1786674600.0",
        "1786674600000",
        "1786674600000000000",
    ] {
        let found = IN_SAO_PAULO.parse(written).map(|time| time.at);
        assert_eq!(found, Ok(expected), "{written}");
    }
    for written in [
        "20260813",
        "0",
        "-1786674600",
        "inf",
        "13/08/26",
        "31/02/2026",
        "noon",
    ] {
        assert_eq!(
            IN_SAO_PAULO.parse(written),
            Err(TimeError::NotATime),
            "{written}"
        );
    }
}

#[test]
fn what_python_prints_reads_as_json_does() {
    for (printed, expected) in [
        (
            r#"{'a': "it's None", 'b': None, 1: (True, -2.5,)}"#,
            json!({"a": "it's None", "b": null, "1": [true, -2.5]}),
        ),
        (r"['\xe1\n\U0001f600']", json!(["á\n😀"])),
        ("{'a': array([1, 2], dtype=object)}", json!({"a": [1, 2]})),
        (
            "Reply(role=<Role.AI: 'ai'>, id=UUID('7'))",
            json!({"role": "ai", "id": "7", "type": "Reply"}),
        ),
    ] {
        assert_eq!(python::parse(printed), Some(expected), "{printed}");
    }
    let too_deep = "[".repeat(100_000);
    for text in [
        "[Billing] Hello",
        "(see above)",
        "Hello(world)",
        "x='1'",
        "{'a': 1",
        &too_deep,
    ] {
        assert_eq!(python::parse(text), None);
    }
}

#[test]
fn media_is_named_and_not_shown() {
    let parts = json!([
        {"type": "text", "text": "see data:image/png;base64,AAAA"},
        {"type": "input_audio", "input_audio": {"data": "AAAA"}},
        {"inlineData": {}},
    ]);
    let logged = read(
        &json!([{"role": "user", "content": parts}]),
        Side::Input,
        Reach::Whole,
    );
    assert_eq!(
        logged.message().unwrap().text(),
        "see [image]\n[audio]\n[file]"
    );
}

fn read(value: &Value, side: Side, reach: Reach) -> Logged {
    static RULES: std::sync::LazyLock<crate::Rules> = std::sync::LazyLock::new(rules);
    let context = Context {
        side,
        reach,
        known_ids: &[],
    };
    Shapes::for_traces(&RULES.lexicon).payload(value, context)
}

/// Draws JSON whose keys and texts are mostly words of the vocabulary.
fn any_payload() -> impl Strategy<Value = Value> {
    let key = "role|content|type|messages|args|kwargs|tool_calls|delta|resume|__interrupt__|id|x";
    let text = r#"user|ai|tool|tool_use|data: \{\}|0:"é"|<think>|\[\{'role': 'ai'\}\]|é\PC{0,4}"#;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i8>().prop_map(Value::from),
        text.prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 48, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner.clone()), 0..4).prop_map(Value::from_iter),
            inner.prop_map(|value| value.to_string().into()),
        ]
    })
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_payload_has_messages_or_an_unknown_shape_but_never_both(payload in any_payload()) {
        for side in [Side::Input, Side::Prompt, Side::Output] {
            let logged = read(&payload, side, Reach::Whole);
            prop_assert!(logged.messages.is_empty() || logged.unknown.is_none());
        }
    }

    #[test]
    fn the_end_of_a_list_reads_as_it_does_within_the_whole(roles in prop::collection::vec(0_usize..3, 0..12)) {
        let mut list = vec![json!({"role": "system", "content": "rules"})];
        for (position, role) in roles.into_iter().enumerate() {
            list.push(json!({"role": (["user", "ai", "tool"][role]), "content": position}));
        }
        let whole = read(&list.clone().into(), Side::Input, Reach::Whole);
        let end = read(&list.into(), Side::Input, Reach::LastTwoTurns);
        prop_assert_eq!(end.message(), whole.message());
        prop_assert_eq!(end.tail(), whole.tail());
        prop_assert_eq!(end.previous(), whole.previous());
        prop_assert!(end.instructions().eq(whole.instructions()));
    }

    #[test]
    fn an_answer_that_is_cut_anywhere_is_joined_again(cuts in prop::collection::btree_set(1_usize..29, 1..9)) {
        let answer = "You owe 1,100.00 on 11/11/26.";
        let bounds: Vec<_> = [0].into_iter().chain(cuts).chain([answer.len()]).collect();
        let chunk = |ends: &[usize]| json!({"choices": [{"delta": {"content": answer[ends[0]..ends[1]]}}]});
        let chunks: Value = bounds.windows(2).map(chunk).collect();
        let logged = read(&chunks, Side::Output, Reach::Whole);
        prop_assert_eq!(logged.answer().unwrap().text(), answer);
    }
}
