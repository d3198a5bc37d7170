//! Which command a stopped run is given. The end-to-end tests run such commands.

use af_db::params;
use af_model::fault::FaultKind;
use af_model::run::{Failure, MANUAL_AGENT, Run, RunKind, SourceKind};
use af_model::time::Window;
use chrono::{TimeDelta, Utc};
use chrono_tz::UTC;

use super::fixture::{TestMonitor, assert_has, assert_lacks};
use crate::display::commands::{to_finish, to_start};

const EXECUTION: &str = "arn:aws:states:sa-east-1:1:execution:run:night";

/// Returns a failed nightly run of 13 August 2026.
async fn failed_run() -> Run {
    let monitor = TestMonitor::start().await;
    let mut plan = monitor.plan(1);
    plan.day = "2026-08-13".parse().unwrap();
    plan.window = Window::of_day(plan.day, UTC);
    let mut run = monitor.queue("night", plan).await;
    run.failure = Some(Failure::of_step(&FaultKind::Outage.because("down")));
    run
}

#[tokio::test]
async fn a_command_repeats_the_options_of_its_run() {
    let mut run = failed_run().await;
    run.plan.source = SourceKind::File;
    run.plan.input = Some("it's $HOME.csv".to_owned());
    assert_eq!(to_start(run.plan.day, &run), [""; 0]);

    run.plan.limit = Some(5);
    run.plan.kind = RunKind::Trial;
    let options = r"--source file --input 'it'\''s $HOME.csv' --limit 5";
    let run_day = "af-evaluator run-agents --agent-id billing --date 2026-08-13";
    assert_eq!(
        to_finish(&run, Utc::now()),
        [format!("{run_day} {options} --trial")]
    );

    run.plan.kind = RunKind::Manual;
    let period = "2026-08-13T00:00:00+00:00 2026-08-14T00:00:00+00:00";
    assert_eq!(
        to_finish(&run, Utc::now()),
        [format!(
            "af-evaluator run {period} {options} --agent-id billing"
        )]
    );

    run.plan.agent_id = MANUAL_AGENT.to_owned();
    run.plan.window = Window::ALL_TIME;
    assert_eq!(
        to_finish(&run, Utc::now()),
        [format!("af-evaluator run {options}")]
    );
}

#[tokio::test]
async fn a_redrive_names_its_execution_and_is_offered_only_where_it_can_help() {
    let mut run = failed_run().await;
    run.runner = Some(EXECUTION.to_owned());
    let redrive = format!("af-evaluator sfn redrive {EXECUTION} --agent-id billing");
    assert_eq!(to_finish(&run, Utc::now()), [redrive]);

    let start = "af-evaluator sfn start --agent-id billing --date 2026-08-13";
    assert_eq!(to_finish(&run, Utc::now() + TimeDelta::days(15)), [start]);
    assert_eq!(to_start(run.plan.day, &run), [start]);
    for failure in [
        Some(Failure::of_step(
            &FaultKind::StartAnew.because("the day is empty"),
        )),
        Some(Failure::permanent("it was purged")),
        None,
    ] {
        run.failure = failure;
        assert_eq!(to_finish(&run, Utc::now()), [start]);
    }
}

#[tokio::test]
async fn a_run_whose_runner_is_not_recorded_gets_a_command_for_each_place() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    monitor.fail(&run, "the judge is down").await;
    assert_lacks(
        &monitor.get("/ui/runs/night").await,
        &["sfn", "agents file"],
    );

    monitor
        .execute("UPDATE @RUN SET RUNNER_ID = NULL", params![])
        .await;
    monitor.list_agents("[{agentId: sales}]");
    let page = monitor.get("/ui/runs/night").await;
    assert_has(
        &page,
        &[
            "run-agents",
            "sfn start",
            "to be enabled in the agents file",
        ],
    );
    assert_lacks(&page, &["redrive"]);
}
