//! The page of one conversation.

use af_model::conversation::{Evidence, EvidenceKind, INTERACTION_KEY, SESSION_KEY, Turn};
use af_model::run::Run;
use chrono::TimeDelta;

use super::fixture::*;

const SESSION: &str = "/ui/runs/night/sessions/night-0000001-0000000";

/// Returns a session of three turns that has everything which a turn can have.
pub fn full_session() -> Vec<Turn> {
    let mut turns = turns_with(3, "release", "r7");
    for (turn, minutes) in turns.iter_mut().zip(0..) {
        turn.session_id = "chat:1".to_owned();
        turn.message_id = Some(format!("message-{minutes}"));
        turn.identity
            .insert(INTERACTION_KEY.into(), "call-1".into());
        turn.identity.insert(SESSION_KEY.into(), "key-1".into());
        turn.at += TimeDelta::minutes(minutes);
        turn.time_is_known = true;
        turn.instructions = Some("Be <b>brief</b>.".into());
        set(turn, "channel", Some("web"));
    }
    turns[0].earlier = vec![Turn::example("asked yesterday", "answered yesterday")];
    turns[0].evidence = vec![
        Evidence {
            arguments: r#"{"month":8}"#.to_owned(),
            ..Evidence::new(
                EvidenceKind::ToolResult,
                "get_bill",
                r#"{"total":165.00,"lines":[{"name":"A plan with a long name"}]}"#,
            )
        },
        Evidence::new(EvidenceKind::FailedTool, "refund", "HTTP 502"),
        Evidence::new(EvidenceKind::Unrecorded, "lookup", ""),
    ];
    turns[2].instructions = Some("Be kind.".into());
    turns[2].continues = true;
    turns
}

async fn deliver(monitor: &TestMonitor, turns: &[Turn]) -> Run {
    let run = monitor.queue("night", monitor.plan(1)).await;
    monitor.fetch(&run, turns).await;
    let mut verdicts = results(&run, turns, &[0.5; 3]);
    verdicts[0].is_blind = true;
    verdicts[1].judgement.cut_chars = 1234;
    monitor.record(&run, verdicts).await;
    monitor.publish(&run, &[]).await;
    run
}

#[tokio::test]
async fn a_conversation_shows_what_the_judge_saw_and_what_it_did_not() {
    let monitor = TestMonitor::start().await;
    deliver(&monitor, &full_session()).await;

    let page = monitor.get(SESSION).await;
    let texts = [
        "not shown 1,234 characters",
        "Before this day",
        "asked yesterday",
        "answered yesterday",
        "Be &#60;b&#62;brief",
        "question 0",
        "Judged blind",
        "get_bill",
        "Arguments",
        "{&#34;month&#34;:8}",
        "{ &#34;total&#34;: 165.00, &#34;lines&#34;: [ {",
        "refund",
        ">failed<",
        "HTTP 502",
        "result not recorded",
        "question 1",
        "from this turn on",
        "Be kind.",
        "question 2",
        "goes on after this day",
    ];
    assert_in_order(&page, &texts);
    assert_eq!(page.matches("brief").count(), 1);

    let run_page = monitor.get("/ui/runs/night").await;
    assert_has(
        &run_page,
        &["given blind</dt><dd>1<", "cut conversation</dt><dd>1<"],
    );
}

#[tokio::test]
async fn a_conversation_keeps_its_ids_and_dimensions_after_a_purge() {
    let monitor = TestMonitor::start().await;
    let run = deliver(&monitor, &full_session()).await;
    let facts = [
        "chat:1",
        "key-1",
        "<dt>Call</dt><dd>call-1<",
        "<dt>Intent</dt><dd>intent-0, intent-1, intent-2<",
        "<dt>Channel</dt><dd>web<",
        "<dt>Release</dt><dd>r7<",
        "Trace trace-0 · message message-0",
    ];
    assert_in_order(&monitor.get(SESSION).await, &facts);

    monitor.purge(&run).await;
    let page = monitor.get(SESSION).await;
    assert_in_order(&page, &facts);
    assert_lacks(&page, &["question", "brief", "yesterday", "get_bill"]);
}

#[tokio::test]
async fn a_session_that_was_purged_by_its_id_says_so() {
    let monitor = TestMonitor::start().await;
    deliver(&monitor, &full_session()).await;
    let ids = ["chat:1".to_owned()];
    let found = monitor.ledger.find_sessions(&ids).await.unwrap();
    monitor.ledger.purge_sessions(&found.runs[0]).await.unwrap();

    let page = monitor.get(SESSION).await;
    assert_has(&page, &["The text has been purged"]);
    assert_lacks(&page, &["question", "not been collected"]);
}

#[tokio::test]
async fn a_turn_shows_a_time_only_if_that_is_its_own() {
    let with_own_times = full_session();
    let mut with_one_time = full_session();
    let mut with_no_time = full_session();
    for position in 0..3 {
        with_one_time[position].at =
            with_own_times[0].at + TimeDelta::microseconds(position as i64);
        with_no_time[position].time_is_known = false;
    }
    for (turns, times) in [(with_own_times, 3), (with_one_time, 1), (with_no_time, 0)] {
        let monitor = TestMonitor::start().await;
        deliver(&monitor, &turns).await;
        let page = monitor.get(SESSION).await;
        assert_eq!(page.matches(":00 UTC").count(), times, "{page}");
    }
}

#[tokio::test]
async fn a_session_is_shown_as_text_and_only_under_its_own_run() {
    let monitor = TestMonitor::start().await;
    monitor.deliver("night", monitor.plan(1), &[0.5]).await;
    let other_run = monitor.deliver("other", monitor.plan(2), &[0.5]).await;
    let item_id = other_run.id.batch(1).item(0);

    let page = monitor
        .get(&format!("/ui/runs/other/sessions/{item_id}"))
        .await;
    assert_has(
        &page,
        &["question 0", "&#60;i&#62;answer", "Quality <b>0.50"],
    );
    assert_lacks(&page, &["<i>"]);

    let under_another_run = format!("/ui/runs/night/sessions/{item_id}");
    for path in [&under_another_run, "/ui/runs/night/sessions/nothing"] {
        let page = monitor.get_with_status(path, 404).await;
        assert_has(&page, &["<p>This run has no such session.</p>"]);
    }
}
