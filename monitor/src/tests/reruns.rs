//! Which run stands for a day that has several.

use af_model::run::RunKind;

use super::fixture::{TestMonitor, assert_has, assert_in_order, assert_lacks};
use super::states::age_heartbeats;

const LAST_DELIVERY: &str = "last_delivery_timestamp_seconds";

/// Returns the part of a chart that draws a run's dot.
fn dot_of(run_id: &str) -> String {
    format!("href=\"/ui/runs/{run_id}\" tabindex")
}

/// Asserts that the run `delivered` stands for the latest day, beside a notice about `rerun`.
async fn assert_delivery_stands(monitor: &TestMonitor, delivered_at: i64, notice: &str) {
    let overview = monitor.get("/ui").await;
    assert_has(&overview, &[">Delivered<", "file published", "<b>0.75</b>"]);
    assert_has(&overview, &[r#"/ui/runs/delivered">Open the run<"#]);
    assert_has(&overview, &[notice, r#"/ui/runs/rerun">Open that run<"#]);
    assert_lacks(&overview, &["no file", "overdue", "missing"]);

    assert_has(
        &monitor.get("/ui/agents/billing").await,
        &[&dot_of("delivered")],
    );
    assert_eq!(monitor.gauge(LAST_DELIVERY).await, delivered_at);
    let gauges = monitor.get("/metrics").await;
    assert_has(
        &gauges,
        &[r#"score{agent="billing",metric="judgeScore"} 0.75"#],
    );
}

#[tokio::test]
async fn a_rerun_hides_nothing_until_it_has_finished() {
    let monitor = TestMonitor::start().await;
    monitor.deliver("earlier", monitor.plan(2), &[0.5]).await;
    monitor.deliver("delivered", monitor.plan(1), &[0.75]).await;
    let delivered_at = monitor.gauge(LAST_DELIVERY).await;
    assert!(delivered_at >= monitor.plan(1).window.end.timestamp());
    assert_lacks(&monitor.get("/ui").await, &["rerun"]);

    let rerun = monitor.queue("rerun", monitor.plan(1)).await;
    assert_delivery_stands(&monitor, delivered_at, "is queued").await;

    monitor.begin(&rerun).await;
    assert_delivery_stands(&monitor, delivered_at, "is at work").await;
    assert_eq!(monitor.gauge("last_run_failed").await, 0);

    age_heartbeats(&monitor).await;
    assert_delivery_stands(&monitor, delivered_at, "has stalled").await;

    monitor.fail(&rerun, "the judge is down").await;
    assert_delivery_stands(&monitor, delivered_at, "has failed").await;
    assert_has(&monitor.get("/ui").await, &["the judge is down"]);
    assert_eq!(monitor.gauge("missing_files").await, 0);
    assert_eq!(monitor.gauge("last_run_failed").await, 1);

    monitor.finish(&rerun, &[0.25]).await;
    let overview = monitor.get("/ui").await;
    assert_has(
        &overview,
        &[r#"/ui/runs/rerun">Open the run<"#, "<b>0.25</b>"],
    );
    assert_lacks(&overview, &["A rerun", "/ui/runs/delivered"]);
    let trends = monitor.get("/ui/agents/billing").await;
    assert_has(&trends, &[&dot_of("earlier"), &dot_of("rerun")]);
    assert_lacks(&trends, &[&dot_of("delivered")]);
    assert_eq!(monitor.gauge("last_run_failed").await, 0);
}

#[tokio::test]
async fn an_agent_whose_rerun_has_failed_is_listed_first() {
    let monitor = TestMonitor::start().await;
    let mut other_plan = monitor.plan(1);
    other_plan.agent_id = "accounts".to_owned();
    monitor.deliver("other", other_plan, &[0.75]).await;
    monitor.deliver("delivered", monitor.plan(1), &[0.75]).await;
    let rerun = monitor.queue("rerun", monitor.plan(1)).await;
    assert!(!is_billing_first(&monitor.get("/ui").await));

    monitor.fail(&rerun, "the judge is down").await;
    assert!(is_billing_first(&monitor.get("/ui").await));
}

fn is_billing_first(overview: &str) -> bool {
    overview.find("billing").unwrap() < overview.find("accounts").unwrap()
}

#[tokio::test]
async fn a_trial_is_shown_only_until_the_agent_has_a_nightly_run() {
    let monitor = TestMonitor::start().await;
    let mut trial = monitor.plan(1);
    trial.kind = RunKind::Trial;
    monitor.deliver("trial", trial, &[0.9]).await;
    assert_has(&monitor.get("/ui").await, &["/ui/runs/trial"]);
    assert_lacks(&monitor.get("/metrics").await, &["billing"]);

    monitor.deliver("night", monitor.plan(5), &[0.5]).await;
    let overview = monitor.get("/ui").await;
    assert_has(&overview, &["/ui/runs/night", "overdue"]);
    assert_lacks(&overview, &["/ui/runs/trial"]);
    // The file is late, so it counts as published at the end of the day on which it was due.
    let due_by = monitor.plan(4).window.end;
    assert_eq!(monitor.gauge(LAST_DELIVERY).await, due_by.timestamp());
}

#[tokio::test]
async fn a_superseded_or_replaced_run_says_so_and_links_to_the_run_that_stands() {
    let monitor = TestMonitor::start().await;
    monitor.queue("superseded", monitor.plan(1)).await;
    monitor.deliver("replaced", monitor.plan(1), &[0.5]).await;
    let last = monitor.queue("last", monitor.plan(1)).await;
    let page = monitor.get("/ui/runs/replaced").await;
    assert_has(&page, &[">Delivered<"]);
    assert_lacks(&page, &["/ui/runs/last"]);

    monitor.finish(&last, &[0.75]).await;
    monitor.deliver("next-day", monitor.plan(0), &[0.75]).await;
    for (run, badge) in [("superseded", ">Superseded<"), ("replaced", ">Replaced<")] {
        for path in [format!("/ui/runs/{run}"), format!("/ui/runs/{run}/results")] {
            let page = monitor.get(&path).await;
            assert_has(
                &page,
                &[badge, r#"/ui/runs/last">Open the run that stands<"#],
            );
            assert_lacks(
                &page,
                &[">Delivered<", "has failed", "run-agents", "data-live"],
            );
        }
    }
    let newest_first = [">Delivered<", ">Delivered<", ">Replaced<", ">Superseded<"];
    assert_in_order(&monitor.get("/ui/runs").await, &newest_first);
    // Its successor is on another page.
    assert_has(
        &monitor.get("/ui/runs?limit=1&page=3").await,
        &[">Replaced<"],
    );
}

#[tokio::test]
async fn a_failed_trial_is_superseded_by_the_next_trial_and_not_by_the_night() {
    let monitor = TestMonitor::start().await;
    let mut trial = monitor.plan(1);
    trial.kind = RunKind::Trial;
    let first = monitor.queue("first", trial.clone()).await;
    monitor.fail(&first, "the judge is down").await;
    monitor.deliver("night", monitor.plan(1), &[0.5]).await;
    assert_has(&monitor.get("/ui/runs/first").await, &[">Failed<"]);

    monitor.deliver("second", trial, &[0.5]).await;
    let page = monitor.get("/ui/runs/first").await;
    assert_has(&page, &[">Superseded<", "/ui/runs/second"]);
    assert_has(&monitor.get("/ui/runs/night").await, &[">Delivered<"]);
}
