//! Regressions, releases and splits on an agent's page.

use af_model::analysis::{Category, Finding, Measure, Severity};
use af_model::judging::metric::JUDGE_SCORE;
use af_model::stats::regression::{Cause, Regression};

use super::fixture::*;

const TRENDS: &str = "/ui/agents/billing";
const TITLE: &str = "Quality fell, mostly in refund";
const REGRESSED_DOT: &str = r#"class="regressed""#;

fn regression_in(intent: &str) -> Finding {
    let measure = Measure::Regression {
        regression: Regression {
            mean: 0.5,
            usual: 0.8,
            change: -0.3,
            threshold: 0.1,
            nights: 7,
            span: 1,
            intent: None,
        },
        metric: JUDGE_SCORE.to_owned(),
        intents: vec![Cause {
            intent: intent.to_owned(),
            mean: 0.2,
            usual: Some(0.8),
            share: 1.0,
        }],
        changes: Vec::new(),
    };
    Finding {
        category: Category::Regression,
        severity: Severity::High,
        title: TITLE.to_owned(),
        description: "It is worse.".to_owned(),
        item_id: None,
        evidence: measure.into(),
    }
}

/// Delivers a night whose first turn is about a refund and has this score. A low one is a
/// regression. Its other two turns are about plans, and have the night's release.
pub async fn deliver_night(monitor: &TestMonitor, days_ago: u64, release: &str, refund: f64) {
    let run = monitor
        .queue(&format!("n{days_ago}"), monitor.plan(days_ago))
        .await;
    let mut turns = turns_with(3, "intent", "plans");
    for turn in &mut turns {
        set(turn, "channel", None);
        set(turn, "release", Some(release));
    }
    set(&mut turns[0], "intent", Some("refund"));
    set(&mut turns[0], "release", Some("canary"));
    monitor.fetch(&run, &turns).await;
    monitor
        .record(&run, results(&run, &turns, &[refund, 0.8, 0.8]))
        .await;
    let mut findings = Vec::new();
    if refund < 0.5 {
        findings.push(regression_in("refund"));
    }
    monitor.publish(&run, &findings).await;
    monitor.group(&run).await;
}

#[tokio::test]
async fn a_regression_leads_to_its_night_and_intent_and_then_to_their_conversations() {
    let monitor = TestMonitor::start().await;
    deliver_night(&monitor, 61, "r1", 0.8).await;
    deliver_night(&monitor, 60, "r1", 0.2).await;
    let from_overview = link("/ui", &monitor.get("/ui").await, TITLE);
    deliver_night(&monitor, 1, "r1", 0.9).await;

    let run_page = monitor.get("/ui/runs/n60").await;
    let url = link("/ui/runs/n60", &run_page, TITLE);
    assert_eq!(url, from_overview);
    let page = monitor.get(&url).await;
    let night = format!("on {}", monitor.plan(60).day);
    assert_has(
        &page,
        &[
            "· intent refund",
            "<b>0.20</b>",
            &night,
            r#"class="chosen""#,
        ],
    );
    assert_eq!(page.matches(REGRESSED_DOT).count(), 1);

    let by_night = monitor.follow(&url, "Worst by Quality").await;
    let by_finding = monitor.follow("/ui/runs/n60", "refund").await;
    for results in [by_night, by_finding] {
        assert_has(
            &results,
            &["/ui/runs/n60/sessions", "question 0", "1–1 of 1"],
        );
        assert_has(
            &results,
            &[r#""judgeScore" selected"#, r#""refund" selected"#],
        );
    }
    monitor
        .get_with_status(&format!("{TRENDS}?run=nothing"), 404)
        .await;
}

#[tokio::test]
async fn a_trend_marks_a_regression_only_for_the_intents_that_explain_it() {
    let monitor = TestMonitor::start().await;
    deliver_night(&monitor, 2, "r1", 0.2).await;
    deliver_night(&monitor, 1, "r1", 0.8).await;
    for (query, marks) in [
        ("", 1),
        ("by=intent", 1),
        ("by=intent&value=refund", 1),
        ("by=intent&value=plans", 0),
        ("by=release&value=refund", 0),
    ] {
        let page = monitor.get(&format!("{TRENDS}?{query}")).await;
        assert_eq!(page.matches(REGRESSED_DOT).count(), marks, "{query}");
    }
}

#[tokio::test]
async fn a_night_is_marked_if_another_release_leads_in_it() {
    let monitor = TestMonitor::start().await;
    for (days_ago, release) in [
        (6, "r1"),
        (5, "r1"),
        (4, "(none)"),
        (3, "r1"),
        (2, "r2"),
        (1, "r2"),
    ] {
        deliver_night(&monitor, days_ago, release, 0.8).await;
    }
    let page = monitor.get(TRENDS).await;
    let mark = format!("<title>{}: release r2</title>", monitor.plan(2).day);
    let charts = page.matches("<figure").count();
    assert_eq!(page.matches(&mark).count(), charts);
    assert_eq!(page.matches(r#"class="release""#).count(), charts);

    let compared = monitor.follow(TRENDS, "Compare with r1").await;
    assert_in_order(
        &compared,
        &[
            r#""r1" selected"#,
            r#""r2" selected"#,
            "6 sessions",
            "4 sessions",
        ],
    );
}

#[tokio::test]
async fn any_dimension_that_has_a_value_splits_the_trends() {
    let monitor = TestMonitor::start().await;
    deliver_night(&monitor, 2, "r1", 0.8).await;
    deliver_night(&monitor, 1, "r2", 0.8).await;
    let page = monitor.get(TRENDS).await;
    assert_has(&page, &["By intent", "By release"]);
    assert_lacks(&page, &["By channel"]);

    let split = monitor.follow(TRENDS, "By release").await;
    assert_in_order(
        &split,
        &["legend line-0", "r2", "line-1", "canary", "line-2", "r1"],
    );
    assert_has(&split, &[r#"<g class="line-2">"#]);
    assert_lacks(&split, &["line-3"]);

    let unknown = monitor.get(&format!("{TRENDS}?by=colour")).await;
    assert_has(&unknown, &["These days have no scores by colour"]);
}
