//! Rows of chats whose order, columns or times could be read in more than one way.

use super::chats::{TWO_TURNS, assert_each_has_the_two_turns, plain, table};
use super::*;
use crate::testing::dialogue;

#[tokio::test]
async fn rows_that_share_a_time_or_have_skewed_clocks_keep_their_pairs() {
    let turn_minute = |position: usize| format!("2026-08-13 10:0{}", position / 2);
    let skewed = |position: usize| format!("2026-08-13 10:00:{}", [12, 10, 40, 38][position]);
    assert_each_has_the_two_turns([
        table("created", &[2, 3, 0, 1], turn_minute),
        table("created", &[3, 2, 1, 0], turn_minute),
        table("created", &[3, 2, 0, 1], turn_minute),
        table("created", &[0, 1, 2, 3], skewed),
    ])
    .await;
}

#[tokio::test]
async fn every_chat_of_a_row_that_holds_several_is_read() {
    let all = plain();
    let (first, second) = all.split_at(2);
    for row in [
        json!({"c-1": first, "c-2": second}),
        json!({"version": 2, "conversations": {"c-1": {"log": first}, "c-2": {"log": second}}}),
        json!({"chats": {"ann": {"messages": first}, "bob": {"messages": second}}}),
        json!({"data": [first, second]}),
    ] {
        let turns = turns_in(row.to_string()).await.unwrap();
        let mut lines = dialogue(&turns);
        lines.sort_by(|a, b| b.cmp(a));
        assert_eq!(lines, TWO_TURNS, "{row}");
        assert_ne!(turns[0].session_id, turns[1].session_id);
    }
}

#[tokio::test]
async fn a_message_or_a_turn_beside_the_list_is_in_the_chat_once() {
    let all = plain();
    let rows = [
        json!({"first_message": all[0], "comments": all[1..]}),
        json!({"first_message": all[0], "messages": all}),
        json!({"messages": all[..2], "query": "And Sunday?", "reply": "It is closed."}),
        json!({"messages": all, "query": "Is it open?", "answer": "The reference."}),
        json!({"messages": all, "user": "u-1", "agent": "shop"}),
    ];
    assert_each_has_the_two_turns(rows.map(|row| row.to_string())).await;
}

#[tokio::test]
async fn a_column_of_names_is_not_what_was_said() {
    let file = |header: &str| {
        format!(
            "session,{header}\ns,Ann Lee,shop,Is it open?,Until six.\n\
             s,Ann Lee,shop,And Sunday?,It is closed.\n"
        )
    };
    assert_each_has_the_two_turns([
        file("customer,bot,customerText,botText"),
        file("cliente,agent,Mensagem Cliente,resposta_agente"),
    ])
    .await;
    for (header, setting) in [
        ("customer,team,said,answer", "`vocabulary.turn_message`"),
        ("who_for,bot,question,returned", "`vocabulary.turn_answer`"),
    ] {
        let fault = turns_in(file(header)).await.unwrap_err();
        assert!(fault.message.contains(setting), "{fault}");
    }
}

#[tokio::test]
async fn a_spreadsheets_times_are_read() {
    for contents in [
        table("timestamp", &[0, 1, 2, 3], |_| "46247.4375".into()),
        table("date,time", &[0, 1, 2, 3], |_| "46247,10:30".into()),
        table("Data,Hora", &[0, 1, 2, 3], |_| "13/08/2026,10:30".into()),
    ] {
        let turns = turns_in(&contents).await.unwrap();
        assert_eq!(dialogue(&turns), TWO_TURNS);
        assert_eq!(turns[0].at.to_rfc3339(), "2026-08-13T10:30:00+00:00");
    }
    let into_call = table("timestamp", &[0, 1, 2, 3], |_| "46247".into());
    assert!(!turns_in(into_call).await.unwrap()[0].time_is_known);
}

#[tokio::test]
async fn an_id_as_mongodb_writes_it_names_the_session() {
    let row = json!({"thread_id": {"$oid": "ab12"}, "messages": plain()});
    let turns = turns_in(row.to_string()).await.unwrap();
    assert_eq!(turns[0].session_id, "ab12");
}

#[tokio::test]
async fn a_layout_that_is_not_read_is_refused_with_the_one_that_is() {
    let columns = json!({"role": {"0": "user"}, "content": {"0": "Hi."}});
    for (contents, remedy) in [
        (json!([plain()]), r#"{"messages": [...]}"#),
        (columns, "records"),
    ] {
        let fault = turns_in(contents.to_string()).await.unwrap_err();
        assert!(fault.message.contains(remedy), "{fault}");
    }
}
