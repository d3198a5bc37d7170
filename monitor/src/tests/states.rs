//! How an unfinished run is shown.

use af_db::params;
use af_model::run::LEASE;
use chrono::{TimeDelta, Utc};

use super::fixture::{TestMonitor, assert_has, assert_lacks};

const RESUME_COMMAND: &str = "af-evaluator run-agents --agent-id billing --date";
const REDRIVE_COMMAND: &str = "af-evaluator sfn redrive --agent-id billing";

/// Makes it look as if the runner had been silent for longer than its lease.
pub async fn age_heartbeats(monitor: &TestMonitor) {
    let long_ago = Utc::now() - LEASE - TimeDelta::seconds(10);
    let update = "UPDATE @RUN SET LAST_HEARTBEAT_AT = $at:time";
    monitor.execute(update, params![at = long_ago]).await;
}

/// Asserts that every page which shows the run `night` gives it this badge.
async fn assert_badge(monitor: &TestMonitor, css_class: &str, label: &str) {
    let badge = format!(r#"<span class="badge {css_class}">{label}</span>"#);
    for path in ["/ui", "/ui/runs", "/ui/agents/billing", "/ui/runs/night"] {
        assert_has(&monitor.get(path).await, &[&badge]);
    }
}

#[tokio::test]
async fn a_queued_run_has_no_commands_however_long_it_waits_for_a_live_runner() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    let mut other_plan = monitor.plan(1);
    other_plan.agent_id = "sales".to_owned();
    let other_run = monitor.queue("other", other_plan).await;
    age_heartbeats(&monitor).await;
    monitor.begin(&other_run).await;

    assert_badge(&monitor, "plain", "Queued").await;
    let page = monitor.get("/ui/runs/night").await;
    assert_has(&page, &["data-live"]);
    assert_lacks(&page, &["has stopped", RESUME_COMMAND, REDRIVE_COMMAND]);
    let report = monitor.get("/api/runs/night").await;
    assert_has(&report, &[r#""status":"RUNNING""#]);

    monitor.begin(&run).await;
    assert_badge(&monitor, "busy", "Running").await;
    assert_lacks(&monitor.get("/ui").await, &["Queued"]);
}

#[tokio::test]
async fn a_run_whose_runner_is_silent_has_stalled_even_if_it_was_queued() {
    for has_begun in [true, false] {
        let monitor = TestMonitor::start().await;
        let run = monitor.queue("night", monitor.plan(1)).await;
        if has_begun {
            monitor.begin(&run).await;
        }
        age_heartbeats(&monitor).await;

        assert_badge(&monitor, "bad", "Stalled").await;
        let page = monitor.get("/ui/runs/night").await;
        assert_has(&page, &["no sign of life", RESUME_COMMAND, REDRIVE_COMMAND]);
    }
}

#[tokio::test]
async fn a_failed_run_shows_its_cause_and_the_commands_that_resume_it() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    monitor.fail(&run, "the judge is down").await;

    assert_badge(&monitor, "bad", "Failed").await;
    assert_has(&monitor.get("/ui").await, &["the judge is down", "no file"]);
    let page = monitor.get("/ui/runs/night").await;
    assert_has(
        &page,
        &["the judge is down", RESUME_COMMAND, REDRIVE_COMMAND],
    );
    assert_eq!(monitor.gauge("last_run_failed").await, 1);
    assert_eq!(monitor.gauge("last_delivery_timestamp_seconds").await, 0);
}
