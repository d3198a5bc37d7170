//! Writes the commands that deliver a day whose run has stopped, or never started.

use af_model::fault::FaultKind;
use af_model::run::{MANUAL_AGENT, Plan, Run, RunKind, SourceKind};
use af_model::time::{Time, Window};
use chrono::{NaiveDate, TimeDelta};

/// Step Functions redrives an execution for 14 days after it has ended.
const MAX_REDRIVE_AGE: TimeDelta = TimeDelta::days(14);

/// Returns the commands that finish a stopped run's work. Any one of them is enough.
pub fn to_finish(run: &Run, now: Time) -> Vec<String> {
    let plan = &run.plan;
    if plan.source == SourceKind::Demo {
        return vec!["af-evaluator demo".to_owned()];
    }
    if let Some(execution) = execution_of(run)
        && can_redrive(run, now)
    {
        let agent_id = &plan.agent_id;
        return vec![format!(
            "af-evaluator sfn redrive {execution} --agent-id {agent_id}"
        )];
    }

    let mut options = input_options(plan);
    match plan.kind {
        RunKind::Nightly if needs_force(run) => options += " --force",
        RunKind::Nightly => {}
        RunKind::Trial => options += " --trial",
        RunKind::LedgerOnly => options += " --ledger-only",
        RunKind::Manual => {
            if plan.agent_id != MANUAL_AGENT {
                options += &format!(" --agent-id {}", plan.agent_id);
            }
            let period = plan.period().map(period_arguments).unwrap_or_default();
            return vec![format!("af-evaluator run{period}{options}")];
        }
    }
    run_day(run, plan.day, &options)
}

/// Returns the commands that judge a day as `latest` judged its own. There are none if that read
/// an input, which says nothing about another day.
pub fn to_start(day: NaiveDate, latest: &Run) -> Vec<String> {
    if latest.plan.input.is_some() {
        return Vec::new();
    }
    run_day(latest, day, &input_options(&latest.plan))
}

/// Writes the command that runs a day where `run` ran, or one for each place if that is unknown.
fn run_day(run: &Run, day: NaiveDate, options: &str) -> Vec<String> {
    let arguments = format!("--agent-id {} --date {day}{options}", run.plan.agent_id);
    let local = format!("af-evaluator run-agents {arguments}");
    let on_aws = format!("af-evaluator sfn start {arguments}");
    if run.runner.is_none() {
        vec![local, on_aws]
    } else if execution_of(run).is_some() {
        vec![on_aws]
    } else {
        vec![local]
    }
}

/// Returns the ARN of the night's execution, if Step Functions ran the run.
fn execution_of(run: &Run) -> Option<&str> {
    let runner = run.runner.as_deref();
    runner.filter(|runner| runner.starts_with("arn:"))
}

/// A redrive repeats the step that failed. A run with no failure on record may have an execution
/// that is still open, or that never started.
fn can_redrive(run: &Run, now: Time) -> bool {
    let has_resumable_failure = run.failure.is_some() && !run.is_abandoned();
    has_resumable_failure && !must_start_again(run) && now - run.heartbeat_at < MAX_REDRIVE_AGE
}

fn must_start_again(run: &Run) -> bool {
    let kind = run.failure.as_ref().and_then(|failure| failure.kind);
    kind == Some(FaultKind::StartAnew)
}

/// Once its verdicts are final, a run is refused only because another file is in its place.
fn needs_force(run: &Run) -> bool {
    let has_met_another_file = run.summary().is_some() && must_start_again(run);
    has_met_another_file || run.plan.replacing_delivery().is_some()
}

/// Writes a period's start and end, each with a space before it.
fn period_arguments(period: Window) -> String {
    format!(" {} {}", period.start.to_rfc3339(), period.end.to_rfc3339())
}

/// Writes the options that select the same conversations again, each with a space before it.
fn input_options(plan: &Plan) -> String {
    let mut options = String::new();
    if plan.source != SourceKind::Langfuse {
        options += &format!(" --source {}", plan.source);
    }
    if let Some(input) = &plan.input {
        options += &format!(" --input {}", shell_quote(input));
    }
    if let Some(limit) = plan.limit {
        options += &format!(" --limit {limit}");
    }
    options
}

/// Quotes text so that a POSIX shell reads it as one word, and expands nothing in it.
fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
