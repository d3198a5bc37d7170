//! The dimensions whose values the judge chooses.

use af_model::conversation::{Dimension, Level};

use super::fixture::*;

const RESULTS: &str = "/ui/runs/sorted/results";

/// Delivers three sessions of one turn. Each turn has a `tone`, and each session a `topic`.
pub async fn deliver_with_categories(monitor: &TestMonitor, days_ago: u64) {
    let mut plan = monitor.plan(days_ago);
    plan.categories = vec![Dimension::named("tone"), Dimension::named("topic")];
    let run = monitor.queue("sorted", plan).await;
    let turns: Vec<_> = (0..3).map(turn).collect();
    let mut verdicts = results(&run, &turns, &[0.5; 3]);
    for (number, verdict) in verdicts.iter_mut().enumerate() {
        let name = match verdict.id.level {
            Level::Turn => "tone",
            Level::Session => "topic",
        };
        let value = format!("{name}-{}", number / 2);
        verdict.dimensions.set(Dimension::named(name), Some(value));
    }
    monitor.fetch(&run, &turns).await;
    monitor.record(&run, verdicts).await;
    monitor.publish(&run, &[]).await;
}

#[tokio::test]
async fn a_category_splits_the_trends_and_filters_the_level_that_has_it() {
    let monitor = TestMonitor::start().await;
    deliver_with_categories(&monitor, 1).await;
    let turns = monitor.get(RESULTS).await;
    assert_has(&turns, &[r#"<option value="tone-2">"#]);
    assert_lacks(&turns, &[r#"name="topic""#]);

    for (category, title) in [("tone", "<h1>Turns"), ("topic", "<h1>Sessions")] {
        let trends = format!("/ui/agents/billing?by={category}&value={category}-1");
        let listed = monitor.follow(&trends, "Read the conversations").await;
        assert_has(&listed, &[title, "question 1", "1–1 of 1"]);
        let json = format!("/api/runs/sorted/results?{category}={category}-1");
        assert_eq!(monitor.get(&json).await.matches("result_id").count(), 1);
    }

    let by_topic = format!("{RESULTS}?sort=judgeScore&topic=topic-1");
    let turns = monitor.follow(&by_topic, "Turns").await;
    assert_has(&turns, &["<h1>Turns", "1–3 of 3"]);
    let conversation = monitor.follow(&by_topic, "question 1").await;
    let facts = ["<dt>Tone</dt><dd>tone-1<", "<dt>Topic</dt><dd>topic-1<"];
    assert_in_order(&conversation, &facts);
}
