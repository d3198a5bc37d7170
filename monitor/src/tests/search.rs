//! Finding a conversation by an id.

use af_db::params;
use af_model::conversation::INTERACTION_KEY;

use super::conversation::full_session;
use super::fixture::*;

#[tokio::test]
async fn each_kind_of_id_leads_to_its_conversation_in_any_run() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("old", monitor.plan(90)).await;
    monitor.finish_with(&run, &full_session(), &[0.5; 3]).await;
    monitor.deliver("night", monitor.plan(1), &[0.5]).await;

    for id in [
        "chat%3A1",
        "key-1",
        "call-1",
        "message-1",
        "trace-2",
        "+%22call-1%22+",
    ] {
        let page = monitor.get(&format!("/ui/search?q={id}")).await;
        assert_has(&page, &["<title>Session chat:1"]);
    }
    assert_has(&monitor.get("/ui/search?q=old").await, &["Run old,"]);

    for id in ["chat", "CALL-1", "%25", "%3Cb%3E%22x", &"x".repeat(5000)] {
        let page = monitor.get(&format!("/ui/search?q={id}")).await;
        assert_has(&page, &["Nothing has this id", "has sampled"]);
        assert_lacks(&page, &["<b>"]);
    }
    assert_has(
        &monitor.get("/ui/search").await,
        &["<h2>Find a conversation"],
    );
}

#[tokio::test]
async fn a_conversation_that_several_runs_hold_is_listed_once_for_each() {
    let monitor = TestMonitor::start().await;
    for (run_id, days_ago) in [("c", 2), ("b", 1), ("a", 1)] {
        let run = monitor.queue(run_id, monitor.plan(days_ago)).await;
        monitor.finish_with(&run, &full_session(), &[0.5; 3]).await;
    }
    let rerun = monitor.queue("z", monitor.plan(1)).await;
    monitor.fetch(&rerun, &full_session()).await;
    let page = monitor.get("/ui/search?q=call-1").await;
    assert_eq!(page.matches("call id").count(), 4);
    let order = [
        "/a/sessions",
        ">Delivered<",
        "/z/sessions",
        "/b/sessions",
        ">Replaced<",
        "/c/sessions",
    ];
    assert_in_order(&page, &order);

    let page = monitor.get("/ui/search?q=trace-1").await;
    assert_has(&page, &["#a-0000001-0000001\""]);
}

#[tokio::test]
async fn an_id_that_many_conversations_share_lists_some_and_says_so() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    let mut turns: Vec<_> = (0..60).map(turn).collect();
    for turn in &mut turns {
        turn.identity
            .insert(INTERACTION_KEY.into(), "unknown".into());
    }
    monitor.fetch(&run, &turns).await;
    let page = monitor.get("/ui/search?q=unknown").await;
    assert_eq!(page.matches("call id").count(), 50);
    assert_has(&page, &["only some of them are listed"]);
}

#[tokio::test]
async fn every_kind_of_id_has_an_index() {
    let monitor = TestMonitor::start().await;
    for column in [
        "SESSION_ID",
        "SESSION_KEY",
        "CALL_ID",
        "MESSAGE_ID",
        "TRACE_ID",
    ] {
        let explain = format!("EXPLAIN QUERY PLAN SELECT RUN_ID FROM @ITEM WHERE {column} = 'x'");
        let plan = monitor.ledger.db().call(move |connection| {
            connection.all(&explain, params![], |row| row.get::<String>("detail"))
        });
        assert_has(&plan.await.unwrap().concat(), &["SEARCH", "USING INDEX"]);
    }
}
