//! How an unfinished run is shown.

use std::collections::BTreeMap;

use af_db::params;
use af_model::conversation::Level;
use af_model::run::LEASE;
use af_step::ProcessLocks;
use chrono::{TimeDelta, Utc};

use super::fixture::{RUNNER, TestMonitor, assert_has, assert_lacks, bad_reply, results, turn};

const RESUME_COMMAND: &str = "af-evaluator run-agents --agent-id billing --date";

/// Makes it look as if the runner had been silent for longer than its lease.
pub async fn age_heartbeats(monitor: &TestMonitor) {
    silence_for(monitor, LEASE + TimeDelta::seconds(10)).await;
}

pub async fn silence_for(monitor: &TestMonitor, silence: TimeDelta) {
    let long_ago = Utc::now() - silence;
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

/// Asserts that the overview and the run's page give a cause and a command, and that the gauge
/// reports a failure.
async fn assert_explains(monitor: &TestMonitor, cause: &str) {
    for path in ["/ui", "/ui/runs/night"] {
        assert_has(
            &monitor.get(path).await,
            &[cause, RESUME_COMMAND, "data-copy"],
        );
    }
    assert_eq!(monitor.gauge("last_run_failed").await, 1);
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
    assert_lacks(&page, &["has stalled", RESUME_COMMAND]);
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
        assert_explains(&monitor, "no sign of life").await;
    }
}

#[tokio::test]
async fn a_failed_run_shows_its_cause_and_the_commands_that_resume_it() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    monitor.fail(&run, "the judge is down").await;

    assert_badge(&monitor, "bad", "Failed").await;
    assert_has(&monitor.get("/ui").await, &["no file"]);
    assert_explains(&monitor, "the judge is down").await;
    assert_eq!(monitor.gauge("last_delivery_timestamp_seconds").await, 0);
}

#[tokio::test]
async fn a_runner_on_this_machine_is_seen_to_hang_or_to_have_ended() {
    let monitor = TestMonitor::start().await;
    let lock = ProcessLocks::under(monitor.folder.path()).lock(RUNNER);
    let run = monitor.queue("night", monitor.plan(1)).await;
    monitor.begin(&run).await;
    assert_badge(&monitor, "busy", "Running").await;

    age_heartbeats(&monitor).await;
    assert_explains(&monitor, "End that process first").await;

    monitor.begin(&run).await;
    drop(lock);
    assert_badge(&monitor, "bad", "Stalled").await;
    assert_explains(&monitor, "Its process has ended").await;
}

#[tokio::test]
async fn a_runner_elsewhere_is_silent_before_its_lease_lets_a_command_work() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    monitor.begin(&run).await;
    silence_for(&monitor, TimeDelta::minutes(2)).await;

    assert_badge(&monitor, "fair", "Silent").await;
    let overview = monitor.get("/ui").await;
    assert_has(&overview, &["no sign of life since", "can be resumed from"]);
    assert_lacks(&overview, &[RESUME_COMMAND]);
    assert_eq!(monitor.gauge("last_run_failed").await, 0);
}

#[tokio::test]
async fn a_resumed_run_counts_its_unscored_verdicts_as_still_to_do() {
    // Of four turns and four sessions, all of one level are unscored at first.
    for (level, when_resumed, after_one) in [(Level::Turn, 0.0, 25.0), (Level::Session, 50.0, 57.1)]
    {
        let monitor = TestMonitor::start().await;
        let run = monitor.queue("night", monitor.plan(1)).await;
        let turns: Vec<_> = (0..4).map(turn).collect();
        monitor.fetch(&run, &turns).await;
        let mut verdicts = results(&run, &turns, &[0.5; 4]);
        for verdict in verdicts.iter_mut().filter(|it| it.id.level == level) {
            verdict.judgement = bad_reply();
        }
        monitor.record(&run, verdicts.clone()).await;
        monitor.fail(&run, "too many are unscored").await;
        assert_lacks(&monitor.get("/ui/runs/night").await, &["<progress"]);

        monitor.ledger.reopen(&run, RUNNER).await.unwrap();
        let page = monitor.get("/ui/runs/night").await;
        assert_has(&page, &[&format!(r#"value="{when_resumed}""#)]);

        // A verdict that this attempt leaves unscored too needs no more work.
        verdicts.retain(|verdict| verdict.id == run.id.batch(1).item(0).result(level));
        monitor.record(&monitor.load(&run.id).await, verdicts).await;
        let progress = monitor.get("/api/runs/night").await;
        assert_has(
            &progress,
            &[&format!(r#""percent_complete":{after_one:.1}"#)],
        );
    }
}

#[tokio::test]
async fn times_have_their_year_and_their_zone() {
    for (zone, time) in [
        ("America/Sao_Paulo", "31 Dec 2026, 22:30 UTC-03"),
        ("Europe/Paris", "1 Jan 2027, 02:30 CET"),
    ] {
        let variables = BTreeMap::from([("EVALUATOR_TIMEZONE".into(), zone.into())]);
        let monitor = TestMonitor::start_without_tables(variables).await;
        monitor.ledger.create_schema().await.unwrap();
        monitor.queue("night", monitor.plan(1)).await;
        let update = "UPDATE @RUN SET CREATED_AT = '2027-01-01T01:30:00.000000Z'";
        monitor.execute(update, params![]).await;
        for path in ["/ui/runs", "/ui/runs/night"] {
            assert_has(&monitor.get(path).await, &[time]);
        }
    }
}
