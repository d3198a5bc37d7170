//! Filters, paging and conversations.

use af_model::conversation::Dimension;
use serde_json::Value;

use super::fixture::{TestMonitor, assert_has, assert_lacks, dimension_value};

async fn monitor_with_three_turns() -> TestMonitor {
    let monitor = TestMonitor::start().await;
    let scores = [0.9, 0.2, 0.4];
    monitor.deliver("night", monitor.plan(1), &scores).await;
    monitor
}

#[tokio::test]
async fn every_built_in_dimension_filters_results_and_splits_trends() {
    let monitor = monitor_with_three_turns().await;
    for dimension in Dimension::BUILT_IN {
        let value = dimension_value(dimension, 1);
        let other_value = dimension_value(dimension, 2);
        let query = format!("level=turn&{dimension}={value}");

        let json = monitor
            .get(&format!("/api/runs/night/results?{query}"))
            .await;
        let results: Vec<Value> = serde_json::from_str(&json).unwrap();
        assert_eq!(results.len(), 1, "{query}");
        assert_eq!(results[0][dimension.name()], value);

        let page = monitor
            .get(&format!("/ui/runs/night/results?{query}"))
            .await;
        let list = format!(r#"<select name="{dimension}">"#);
        let selected = format!(r#"<option value="{value}" selected>"#);
        let offered = format!(r#"<option value="{other_value}">"#);
        let listed = format!("· {value}");
        assert_has(&page, &["question 1", &list, &selected, &offered, &listed]);
        assert_lacks(&page, &["question 0", "question 2"]);

        let path = format!("/ui/agents/billing?by={dimension}&value={value}");
        let page = monitor.get(&path).await;
        assert_has(&page, &[&format!("By {dimension}"), "<b>0.20</b>"]);
        assert_lacks(&page, &["<b>0.50</b>"]);
    }
}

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
        "/runs/night/results?unscored=true",
        "/ui/runs/night/results?colour=",
        "/ui/runs/night/results?level=word",
        "/ui/agents/billing?by=colour&value=red",
        "/ui/agents/billing?days=732",
    ] {
        monitor.get_with_status(path, 400).await;
    }
}

#[tokio::test]
async fn the_next_page_keeps_the_filters_and_goes_on_from_worst_to_best() {
    let monitor = monitor_with_three_turns().await;
    let first = monitor.get("/ui/runs/night/results?limit=2&intent=").await;
    assert!(first.find("question 1").unwrap() < first.find("question 2").unwrap());
    assert_lacks(&first, &["question 0"]);

    let (_, from_link) = first.split_once(r#"rel="next" href=""#).unwrap();
    let (escaped_query, _) = from_link.split_once('"').unwrap();
    let query = escaped_query.replace("&#38;", "&");
    assert!(query.starts_with("?limit=2&intent=&after="), "{query}");
    let second = monitor.get(&format!("/ui/runs/night/results{query}")).await;
    assert_has(&second, &["question 0"]);
    assert_lacks(&second, &["question 1", "question 2", "Next page"]);
}

#[tokio::test]
async fn a_session_is_shown_as_text_and_only_under_its_own_run() {
    let monitor = monitor_with_three_turns().await;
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
