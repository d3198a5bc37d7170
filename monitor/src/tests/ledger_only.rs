//! Runs that deliver no file: those that judge a day again, and an agent's manual ones.

use af_model::run::{Plan, RunKind};

use super::fixture::*;

fn plan_of(monitor: &TestMonitor, kind: RunKind, days_ago: u64) -> Plan {
    Plan {
        kind,
        ..monitor.plan(days_ago)
    }
}

#[tokio::test]
async fn a_day_that_is_judged_again_has_the_new_scores_and_keeps_its_file() {
    let monitor = TestMonitor::start().await;
    monitor.deliver("night", monitor.plan(1), &[0.9]).await;
    let plan = plan_of(&monitor, RunKind::LedgerOnly, 1);
    let again = monitor.queue("again", plan).await;
    monitor.fail(&again, "the judge is down").await;
    let overview = monitor.get("/ui").await;
    assert_has(&overview, &["<b>0.90</b>", r#"good">Delivered<"#]);
    assert_eq!(monitor.gauge("last_run_failed").await, 0);
    assert_has(&monitor.get("/ui/runs/again").await, &["--ledger-only<"]);

    monitor.finish(&again, &[0.3]).await;
    for path in ["/ui", "/ui/agents/billing"] {
        let page = monitor.get(path).await;
        assert_has(&page, &["<b>0.30</b>", "Judged again", ">Delivered<"]);
        assert_lacks(&page, &["<b>0.90</b>"]);
    }
    assert_has(&monitor.get("/metrics").await, &[r#""judgeScore"} 0.3"#]);
    let later = monitor.follow("/ui/runs/night", "Open that run").await;
    assert_has(&later, &["Run again,", "delivers no file"]);

    monitor.deliver("forced", monitor.plan(1), &[0.6]).await;
    assert_has(&monitor.get("/ui").await, &["<b>0.60</b>"]);
    let later = monitor.follow("/ui/runs/again", "Open that run").await;
    assert_has(&later, &["Run forced,"]);
}

#[tokio::test]
async fn scores_without_a_file_hide_no_missing_day() {
    let monitor = TestMonitor::start().await;
    monitor.deliver("first", monitor.plan(4), &[0.9]).await;
    let failed = monitor.queue("failed", monitor.plan(1)).await;
    monitor.fail(&failed, "the judge is down").await;
    for days_ago in [5, 3, 2, 1] {
        let plan = plan_of(&monitor, RunKind::LedgerOnly, days_ago);
        let run_id = format!("again-{days_ago}");
        monitor.deliver(&run_id, plan, &[0.3]).await;
    }

    let overview = monitor.get("/ui").await;
    let missed = format!("The file for {} is overdue", monitor.plan(2).day);
    assert_has(&overview, &[r#"bad">Failed<"#, "no file", &missed]);
    assert_eq!(overview.matches('✕').count(), 3);
    assert_eq!(overview.matches('○').count(), 1);
    assert_eq!(monitor.gauge("missing_files").await, 2);
    assert_eq!(monitor.gauge("last_run_failed").await, 1);
    let trends = monitor.get("/ui/agents/billing").await;
    let first_dot = format!("<title>{}: 0.30", monitor.plan(5).day);
    assert_has(&trends, &[&first_dot]);
}

#[tokio::test]
async fn a_manual_run_does_not_become_its_agents_latest_day() {
    for kind in [RunKind::Nightly, RunKind::LedgerOnly, RunKind::Trial] {
        let monitor = TestMonitor::start().await;
        let plan = plan_of(&monitor, kind, 2);
        monitor.deliver("day", plan, &[0.9]).await;
        for days_ago in [2, 0] {
            let plan = plan_of(&monitor, RunKind::Manual, days_ago);
            let run_id = format!("manual-{days_ago}");
            monitor.deliver(&run_id, plan, &[0.3]).await;
        }
        for path in ["/ui", "/ui/agents/billing"] {
            let page = monitor.get(path).await;
            assert_has(&page, &["<b>0.90</b>"]);
            assert_lacks(&page, &["<b>0.30</b>"]);
        }
    }
}
