//! Parameters and passwords.

use std::collections::BTreeMap;

use af_model::conversation::Level;
use reqwest::header::HeaderValue;
use serde_json::Value;

use super::fixture::*;
use super::results::monitor_with_three_turns;

#[tokio::test]
async fn a_parameter_that_is_unknown_repeated_or_invalid_is_refused() {
    let monitor = monitor_with_three_turns().await;
    for path in [
        "/runs?colour=red",
        "/runs?limit=1001",
        "/runs?after=nothing",
        "/runs/night?events=many",
        "/runs/night/results?colour=red",
        "/runs/night/results?intent=a&intent=b",
        "/runs/night/results?after=nothing",
        "/runs/night/results?after=T0500",
        "/runs/night/results?after=night-0000001-0000000-T",
        "/ui/runs?page=0",
        "/ui/runs/night/results?level=word",
        "/ui/runs/night/results?sort=answerRate",
        "/ui/runs/night/results?level=session&sort=judgeScore",
        "/ui/runs/night/results?as_of=noon",
        "/ui/agents/billing?days=732",
    ] {
        monitor.get_with_status(path, 400).await;
    }
}

#[tokio::test]
async fn what_a_mail_program_adds_to_a_link_is_ignored() {
    let monitor = monitor_with_three_turns().await;
    for path in [
        "/ui?",
        "/ui/runs?",
        "/ui/runs/night?",
        "/ui/runs/night/results?",
        "/ui/agents/billing?",
        "/ui/search?q=session-0&",
        "/ui/compare?agent_id=billing&",
    ] {
        monitor
            .get(&format!("{path}utm_source=mail&fbclid=1&fbclid=2"))
            .await;
    }
    monitor.get("/api/runs?utm_source=mail").await;
}

#[tokio::test]
async fn unscored_alone_lists_both_levels_and_pages_across_them() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    let turns: Vec<_> = (0..3).map(turn).collect();
    monitor.fetch(&run, &turns).await;
    let mut verdicts = results(&run, &turns, &[0.5; 3]);
    for verdict in &mut verdicts[2..] {
        verdict.judgement = bad_reply();
    }
    monitor.record(&run, verdicts).await;

    let [session, turn] = [Level::Session, Level::Turn].map(Level::noun);
    for (query, expected) in [
        ("", &[session, session, turn, turn][..]),
        ("&limit=3", &[session, session, turn]),
        ("&after=S9999-0000001-0000002", &[turn, turn]),
        ("&after=T9999-0000001-0000001", &[turn]),
    ] {
        let path = format!("/api/runs/night/results?unscored=true{query}");
        let listed: Vec<Value> = serde_json::from_str(&monitor.get(&path).await).unwrap();
        let levels: Vec<_> = listed
            .iter()
            .map(|it| it["level"].as_str().unwrap())
            .collect();
        assert_eq!(levels, expected, "{query}");
        assert!(listed.iter().all(|it| it["unscored_reason"] == "bad_reply"));
    }
}

#[tokio::test]
async fn a_password_with_accents_is_accepted_in_utf_8_and_in_latin_1() {
    let variables = BTreeMap::from([("MONITOR_PASSWORD".into(), "ação".into())]);
    let monitor = TestMonitor::start_without_tables(variables).await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    for (authorization, status) in [
        ("Bearer ação".as_bytes(), 200),
        (b"Bearer a\xe7\xe3o", 200),
        (b"Basic dTphw6fDo28=", 200),
        (b"Basic dTph5+Nv", 200),
        (b"Bearer acao", 401),
    ] {
        let header = HeaderValue::from_bytes(authorization).unwrap();
        let request = client.get(format!("http://{}/metrics", monitor.address));
        let response = request.header("authorization", &header).send().await;
        assert_eq!(response.unwrap().status(), status, "{header:?}");
    }
}
