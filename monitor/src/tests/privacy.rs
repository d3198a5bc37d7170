//! Ids that are a customer's phone number or e-mail address.

use af_model::collection::Collection;
use af_model::conversation::{Answer, INTERACTION_KEY, NoAnswer, SESSION_KEY, Turn};

use super::crawl::crawl_from;
use super::fixture::*;

const PHONE: &str = "5511987654321";
const ADDRESS: &str = "maria.souza@example.com";

/// Returns a session for each personal id, which is in all its ids. Its second turn is skipped.
fn personal_turns() -> Vec<Turn> {
    let mut turns = Vec::new();
    for id in [PHONE, ADDRESS] {
        for position in 0..2 {
            let mut turn = turn(position);
            turn.session_id = id.to_owned();
            turn.trace_id = format!("{id}-{position}");
            turn.message_id = Some(format!("{id}:message"));
            turn.identity.insert(SESSION_KEY.into(), id.into());
            turn.identity.insert(INTERACTION_KEY.into(), id.into());
            if position == 1 {
                turn.answer = Answer::Missing(NoAnswer::AgentError);
            }
            turns.push(turn);
        }
    }
    turns
}

#[tokio::test]
async fn a_personal_id_finds_its_conversation_and_no_page_shows_it_whole() {
    let monitor = TestMonitor::start().await;
    let turns = personal_turns();
    for (run_id, days_ago, score) in [("before", 2, 0.9), ("night", 1, 0.1)] {
        let run = monitor.queue(run_id, monitor.plan(days_ago)).await;
        let collection = Collection {
            trace_link: Some("/ui/runs?trace=".to_owned()),
            ..Collection::default()
        };
        monitor.fetch_from(&run, &turns, collection).await;
        let verdicts = results(&run, &turns, &[score; 4]);
        monitor.record(&run, verdicts).await;
        monitor.publish(&run, &[]).await;
        monitor.group(&run).await;
    }

    let searches = [PHONE, ADDRESS].map(|id| format!("/ui/search?q={id}"));
    for search in &searches {
        assert_has(&monitor.get(search).await, &["/night/sessions/"]);
    }
    let mut starts = searches.to_vec();
    starts.push("/api/runs/night/results".to_owned());
    let pages = crawl_from(&monitor, starts).await;
    for page in pages.values() {
        assert_lacks(page, &["987654321", "maria.souza"]);
    }
    let all: String = pages.into_values().collect();
    assert_has(&all, &["Session [", "[PHONE_", "[EMAIL_", "changed most"]);
    assert_has(&all, &["Share of the sampled sessions"]);
}
