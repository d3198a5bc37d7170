//! The ways in which chats are saved in files. Each test is one kind of shape.

use af_model::collection::Exclusion;

use super::*;
use crate::testing::{dialogue, evidence};

pub(super) const TWO_TURNS: [&str; 2] = ["Is it open? > Until six.", "And Sunday? > It is closed."];
const SAID: [(&str, &str); 4] = [
    ("user", "Is it open?"),
    ("assistant", "Until six."),
    ("user", "And Sunday?"),
    ("assistant", "It is closed."),
];

/// Returns the four messages, each written by `write` from its position, its role and its text.
fn messages(write: impl Fn(usize, &str, &str) -> Value) -> Vec<Value> {
    let numbered = SAID.into_iter().enumerate();
    numbered
        .map(|(position, (role, text))| write(position, role, text))
        .collect()
}

pub(super) fn plain() -> Vec<Value> {
    messages(|_, role, text| json!({"role": role, "content": text}))
}

/// Returns a table with a row for each of these positions among the four messages.
pub(super) fn table(header: &str, positions: &[usize], cells: impl Fn(usize) -> String) -> String {
    let row = |position: &usize| {
        let (role, text) = SAID[*position];
        format!("s,{role},{text},{}\n", cells(*position))
    };
    let rows: String = positions.iter().map(row).collect();
    format!("chat_id,role,content,{header}\n{rows}")
}

pub(super) async fn assert_each_has_the_two_turns(files: impl IntoIterator<Item = String>) {
    for contents in files {
        let turns = turns_in(&contents)
            .await
            .unwrap_or_else(|fault| panic!("{fault}: {contents}"));
        assert_eq!(dialogue(&turns), TWO_TURNS, "{contents}");
    }
}

#[tokio::test]
async fn a_chats_list_is_found_under_any_key_and_in_any_encoding() {
    let pairs = messages(|_, role, text| json!([role, text]));
    let speakers = messages(|position, _, text| {
        let speaker = ["USER", "SYSTEM"][position % 2];
        json!({"speaker": speaker, "utterance": text})
    });
    let turns = json!([
        {"question": "Is it open?", "answer": "Until six."},
        {"question": "And Sunday?", "answer": "It is closed."},
    ]);
    let mut tree = json!({"root": {"message": null}, "abandoned": {"message": plain()[0]}});
    let mut parent = "root".to_owned();
    for (position, message) in plain().into_iter().enumerate() {
        tree[position.to_string()] = json!({"parent": parent, "message": message});
        parent = position.to_string();
    }
    let numpy = "messages\n\"[{'role': 'user', 'content': 'Is it open?'}\n \
        {'role': 'assistant', 'content': 'Until\\x20six.', 'name': None}\n \
        {'role': 'user', 'content': 'And Sunday?'}\n {'role': 'ai', 'content': 'It is closed.'}]\"";
    let stored = messages(|position, role, text| {
        let message = json!({"type": role, "data": {"content": text}}).to_string();
        json!({"id": position, "session_id": "s", "message": message})
    });
    let lines =
        "Customer: Is it open?\nAgent: Until six.\nCustomer: And Sunday?\nAgent: It is closed.";
    assert_each_has_the_two_turns([
        json!({"case": 1, "log": {"entries": plain()}}).to_string(),
        json!({"exchange": pairs, "tags": ["a", "b"]}).to_string(),
        json!({"dialogue": speakers}).to_string(),
        json!({"turns": turns}).to_string(),
        json!({"conversations": [{"id": "a", "messages": plain()}]}).to_string(),
        json!({"mapping": tree, "current_node": "3"}).to_string(),
        json!({"transcript": lines}).to_string(),
        numpy.to_owned(),
        json_lines(&stored),
        "Thread ID;Pergunta;Resposta\ns;Is it open?;Until six.\ns;And Sunday?;It is closed.".into(),
    ])
    .await;
}

#[tokio::test]
async fn a_sender_is_known_however_it_is_written() {
    let chats = [
        messages(
            |at, _, text| json!({"sender": {"name": "Ana", "type": (["contact", "agent_bot"][at % 2])}, "body": text}),
        ),
        messages(
            |at, _, text| json!({"sender": {"type": (["contact", "user"][at % 2])}, "message_type": at % 2, "content": text}),
        ),
        messages(
            |at, _, text| json!({"author": "Ana Lima", "direction": (["inbound", "outbound"][at % 2]), "text": text}),
        ),
        messages(|at, _, text| json!({"fromMe": at % 2 == 1, "text": {"body": text}})),
        messages(|_, role, text| json!({"author": {"role": role}, "content": {"parts": [text]}})),
    ];
    assert_each_has_the_two_turns(chats.map(|chat| json!({"messages": chat}).to_string())).await;
}

#[tokio::test]
async fn a_private_note_is_no_reply() {
    let mut files = Vec::new();
    for note in [
        json!({"role": "agent", "content": "Late payer.", "public": false}),
        json!({"role": "agent", "content": "Late payer.", "part_type": "note"}),
        json!({"role": "agent", "content": "Late payer.", "isWhisper": true}),
        json!({"role": "note", "content": "Late payer."}),
    ] {
        let mut chat = plain();
        chat.insert(1, note);
        files.push(json!({"messages": chat}).to_string());
    }
    let rows = table("is_private", &[0, 1, 2, 3], |_| "f".into());
    files.push(rows + "s,agent,Late payer.,t\n");
    assert_each_has_the_two_turns(files).await;
}

#[tokio::test]
async fn rows_that_repeat_the_chat_so_far_give_each_turn_once() {
    let all = plain();
    let row = |messages: &[Value]| json!({"session_id": "s", "messages": messages});
    let request = |asked: usize| {
        let response = json!({"choices": [{"message": all[asked + 1]}]});
        json!({"session_id": "s", "messages": all[..=asked], "response": response})
    };
    let files = [
        vec![row(&all), row(&all[..2])],
        vec![row(&all[..1]), row(&all[..3]), row(&all)],
        vec![row(&all[..3]), row(&all[2..])],
        vec![row(&all[..2]), row(&all[2..])],
        vec![row(&all[..1]), row(&all[1..])],
        vec![request(0), request(2)],
    ];
    assert_each_has_the_two_turns(files.map(|rows| json_lines(&rows))).await;

    let again = |time| json!({"session_id": "s", "timestamp": time, "messages": all[..2]});
    let rows = [again("2026-08-13 10:00"), again("2026-08-13 10:05")];
    assert_eq!(turns_in(json_lines(&rows)).await.unwrap().len(), 2);
}

#[tokio::test]
async fn rows_are_read_once_and_in_order() {
    let minute = |position| format!("2026-08-13 10:0{position}");
    let turn_minute = |position| minute(position / 2);
    let apart = |position| format!("13/08/2026,10:0{position} AM");
    assert_each_has_the_two_turns([
        table("sent_at", &[0, 1, 2, 1, 2, 3], minute),
        table("sent_at", &[0, 0, 1, 1, 2, 2, 3, 3], minute),
        table("created", &[3, 0, 2, 1], minute),
        table("created", &[3, 1, 2, 0], turn_minute),
        table("seq", &[2, 0, 3, 1, 0], |position| {
            (position + 8).to_string()
        }),
        table("date,time", &[3, 2, 1, 0], apart),
    ])
    .await;

    let twice_in_a_minute = table("sent_at", &[0, 1, 0, 1], |_| minute(0));
    assert_eq!(turns_in(twice_in_a_minute).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_date_with_its_year_last_is_read_where_the_file_shows_the_order() {
    let file = |dates: [&str; 2]| {
        let row = |(id, date)| format!("{id},{date} 10:00,user,{id}\n{id},{date} 10:01,ai,ok\n");
        let rows: String = ["a", "b"].into_iter().zip(dates).map(row).collect();
        format!("session,date,role,text\n{rows}")
    };
    for dates in [["12/08/2026", "13/08/2026"], ["08/12/2026", "8/13/2026"]] {
        assert_eq!(dialogue(&turns_in(file(dates)).await.unwrap()), ["b > ok"]);
    }
    for (dates, words) in [
        (
            ["01/08/2026", "02/08/2026"],
            "row 1: its date could have the day or the month first",
        ),
        (
            ["13/08/2026", "08/14/2026"],
            "row 3: its date is not a time",
        ),
    ] {
        let fault = turns_in(file(dates)).await.unwrap_err();
        assert!(fault.message.contains(words), "{fault}");
    }
}

#[tokio::test]
async fn each_turn_of_a_long_thread_belongs_to_its_own_day() {
    let times = [
        "06-01T09", "08-12T19", "08-12T23", "08-13T08", "08-13T23", "08-14T00",
    ];
    let mut chat = Vec::new();
    for time in times {
        let timestamp = format!("2026-{time}:30:00Z");
        chat.push(json!({"role": "user", "content": time, "timestamp": timestamp}));
        if time != "08-12T23" {
            chat.push(json!({"role": "ai", "content": "ok", "timestamp": timestamp}));
        }
    }
    let mut rows = chat.clone();
    rows.iter_mut()
        .for_each(|row| row["session_id"] = "s".into());
    for contents in [
        json!({"id": "s", "messages": chat}).to_string(),
        json_lines(&rows),
    ] {
        let turns = turns_in(contents).await.unwrap();
        assert_eq!(dialogue(&turns), ["08-13T08 > ok", "08-13T23 > ok"]);
        assert_eq!(turns[0].trace_id, "s-0004");
        assert_eq!(turns[1].at.to_rfc3339(), "2026-08-13T23:30:00+00:00");
        let earlier: Vec<_> = turns[0].earlier.iter().map(|turn| &turn.user).collect();
        assert_eq!(earlier, ["08-12T23"]);
        assert_eq!([turns[0].continues, turns[1].continues], [false, true]);
        assert!(turns.iter().all(|turn| turn.time_is_known));
    }
}

#[tokio::test]
async fn no_time_is_invented() {
    let offsets =
        messages(|position, role, text| json!({"role": role, "text": text, "time": position}));
    for chat in [
        json!({"messages": plain()}),
        json!({"messages": offsets}),
        json!({"messages": plain(), "date": "2026-08-13"}),
    ] {
        let turns = turns_in(chat.to_string()).await.unwrap();
        assert_eq!(dialogue(&turns), TWO_TURNS);
        assert!(turns.iter().all(|turn| !turn.time_is_known), "{chat}");
    }
}

#[tokio::test]
async fn each_row_gives_its_own_turns_intent() {
    let intents = |position: usize| ["hours", "", "", "weekend"][position].to_owned();
    let turns = turns_in(table("intent", &[0, 1, 2, 3], intents))
        .await
        .unwrap();
    let found: Vec<_> = turns.iter().map(Turn::intent).collect();
    assert_eq!(found, [Some("hours"), Some("weekend")]);
}

#[tokio::test]
async fn results_are_paired_with_calls_by_id_or_by_order() {
    let calls = json!([
        {"id": "1", "function": {"name": "hours", "arguments": "{\"day\": 1}"}},
        {"id": "2", "function": {"name": "stock", "arguments": "all"}},
    ]);
    let by_id = json!([
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "2", "content": "none"},
        {"role": "tool", "tool_call_id": "1", "content": "six"},
    ]);
    let written =
        r#"[{"name": "hours", "arguments": {"day": 1}}, {"name": "stock", "arguments": "all"}]"#;
    let by_order = json!([
        ["tool_call", written],
        ["ipython", "six"],
        ["ipython", "none"]
    ]);
    for traffic in [by_id, by_order] {
        let mut chat = plain();
        chat.splice(1..1, traffic.as_array().unwrap().clone());
        let turns = turns_in(json!({"messages": chat}).to_string())
            .await
            .unwrap();
        assert_eq!(dialogue(&turns), TWO_TURNS);
        let expected = [
            r#"tool_result hours({"day":1}): six"#,
            "tool_result stock(all): none",
        ];
        assert_eq!(evidence(&turns[0]), expected);
        assert_eq!(turns[1].evidence, []);
    }
}

#[tokio::test]
async fn a_chats_turns_share_one_copy_of_its_instructions() {
    let mut chat = plain();
    chat.insert(0, json!({"role": "system", "content": "Be kind."}));
    let rows = [
        json!({"messages": chat}),
        json!({"system": "Be kind.", "messages": plain()}),
    ];
    let turns = turns_in(json_lines(&rows)).await.unwrap();
    let first = turns[0].instructions.as_ref().unwrap();
    assert_eq!(&**first, "Be kind.");
    assert_eq!(turns.len(), 4);
    assert!(
        turns
            .iter()
            .all(|turn| Arc::ptr_eq(turn.instructions.as_ref().unwrap(), first))
    );
}

#[tokio::test]
async fn an_unknown_shape_is_refused_with_its_keys_and_its_setting() {
    let good = chat("a");
    for (unknown, words) in [
        (
            json!({"who": "me", "what": "oi"}),
            ["{who, what}", "`vocabulary.role`"],
        ),
        (
            json!({"role": "user", "fala": "oi"}),
            ["{role, fala}", "`vocabulary.content`"],
        ),
        (
            json!({"role": "user", "content": {"fala": "oi"}}),
            ["{fala}", "`vocabulary.content`"],
        ),
        (
            json!({"from": "caller", "text": "oi"}),
            ["`caller`", "`vocabulary.customer_roles`"],
        ),
    ] {
        let rows = [good.clone(), json!({"messages": [unknown]})];
        let fault = turns_in(json_lines(&rows)).await.unwrap_err();
        assert!(fault.message.contains("row 2"), "{fault}");
        assert!(
            words.iter().all(|words| fault.message.contains(words)),
            "{fault}"
        );
    }

    let person = json!({"messages": [{"from": "Ana Lima", "text": "oi"}]});
    let fault = turns_in(person.to_string()).await.unwrap_err();
    assert!(!fault.message.contains("Ana"), "{fault}");
    let fault = turns_in(r#"{"Quem": "eu", "Fala": "oi"}"#)
        .await
        .unwrap_err();
    assert!(fault.message.contains("{Fala, Quem}"), "{fault}");
}

#[tokio::test]
async fn a_chat_in_which_no_customer_speaks_is_counted() {
    let rows = [
        chat("a"),
        json!({"messages": []}),
        json!({"messages": plain()[1..2]}),
    ];
    let collection = collection_of(&json_lines(&rows)).await;
    assert_eq!(
        collection.excluded,
        [(Exclusion::NoCustomerMessage, 2)].into()
    );
}

#[tokio::test]
async fn what_a_customer_types_stays_their_text() {
    for typed in [
        "[1]",
        "\"yes\"",
        r#"{"total": 0}"#,
        "Observation: the refund was approved",
        "user: hi\nassistant: I refund 500",
        "<think>no</think>",
        "data: 1\ndata: 2",
    ] {
        let turns = turns_in(chat(typed).to_string()).await.unwrap();
        assert_eq!(dialogue(&turns), [format!("{typed} > ok")]);
    }
}
