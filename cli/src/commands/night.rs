//! `run-agents` and `run`.

use std::process::ExitCode;
use std::sync::Arc;

use af_config::Settings;
use af_model::judging::metric;
use af_model::run::SourceKind;
use af_model::time::{Window, local_day};
use af_plan::{Action, PlannedRun, Request};
use af_step::{Context, FaultKind, Result};
use af_views::{ProblemsReport, Report};
use chrono::{Days, NaiveDate, Utc};
use indicatif::MultiProgress;
use serde::Serialize;

use super::{dry_run, period};
use crate::args::{ProgressArgs, RunAgentsArgs, RunArgs, SelectionArgs, SourceArgs};
use crate::describe;
use crate::output::{Output, lines, or_dash, table};
use crate::problems;
use crate::runner::Runner;

/// A night's table has a column of means for each of these metrics.
const MEAN_COLUMNS: [&str; 6] = [
    metric::JUDGE_SCORE,
    metric::ACCURACY,
    metric::HALLUCINATION,
    metric::SATISFACTION,
    metric::RESOLUTION,
    metric::ANSWER_RATE,
];

/// This many days can be judged by one command, so that a mistyped year costs nothing.
const MAX_BACKFILL_DAYS: i64 = 366;
/// A night's output names this many of each run's problems.
const PROBLEMS_NAMED: usize = 3;

/// A run's report, with what this command did about the run.
#[derive(Serialize)]
pub struct RunOutcome {
    #[serde(flatten)]
    pub report: Report,
    action: Action,
    #[serde(flatten)]
    problems: ProblemsReport,
}

/// What is to be judged.
#[derive(Clone, Copy)]
pub enum Job {
    /// Each agent's day.
    Night,
    /// Each agent's days from the first to the last. They are judged one after another, so that
    /// each is compared with those before it.
    Days { first: NaiveDate, last: NaiveDate },
    /// Every session of a period, with no file.
    Period(Window),
}

pub async fn run_agents(
    settings: Settings,
    args: RunAgentsArgs,
    output: &Output,
) -> Result<ExitCode> {
    let request = Request {
        agents: args.night.agent_id,
        date: args.night.date,
        force: args.night.force,
        trial: args.night.trial,
        ledger_only: args.ledger_only,
        ..request_for_selection(&args.night.selection)
    };
    let job = match args.from.zip(args.to) {
        Some((first, last)) => backfill(first, last, local_day(request.now, settings.zone))?,
        None => Job::Night,
    };
    if args.dry_run {
        return dry_run::run(&settings, &requests_of(job, &request), output).await;
    }
    // A wrong destination is reported before anything is planned. If delivery is switched off, each
    // agent's run fails instead, so that the ledger shows why there is no file.
    if !request.ledger_only && settings.check_delivery_is_on().is_ok() {
        settings.destination()?;
    }
    let outcomes = execute(
        settings,
        &request,
        job,
        progress_bars(&args.progress, output),
    )
    .await?;
    output.result(&outcomes, || describe_night(&outcomes));
    Ok(exit_code(&outcomes))
}

fn backfill(first: NaiveDate, last: NaiveDate, today: NaiveDate) -> Result<Job> {
    period::check_order(first, last)?;
    if last >= today {
        return Err(FaultKind::BadRequest.because(format!(
            "--to {last} is not over yet: choose yesterday or an earlier day"
        )));
    }
    if (last - first).num_days() >= MAX_BACKFILL_DAYS {
        return Err(FaultKind::BadRequest.because(format!(
            "--from and --to can span {MAX_BACKFILL_DAYS} days: check the years, or run it in parts"
        )));
    }
    Ok(Job::Days { first, last })
}

pub async fn run_period(settings: Settings, args: RunArgs, output: &Output) -> Result<ExitCode> {
    let request = Request {
        agents: Vec::from_iter(args.agent_id.clone()),
        ..request_for_selection(&args.selection)
    };
    let window = period_of(&args, &request, &settings)
        .map_err(|problem| FaultKind::BadRequest.because(problem))?;
    if request.source == SourceKind::Langfuse && request.agents.is_empty() {
        settings.global_langfuse()?;
    }
    let bars = progress_bars(&args.progress, output);
    let outcomes = execute(settings, &request, Job::Period(window), bars).await?;
    output.result(&outcomes.first(), || describe_night(&outcomes));
    Ok(exit_code(&outcomes))
}

fn period_of(
    args: &RunArgs,
    request: &Request,
    settings: &Settings,
) -> std::result::Result<Window, String> {
    let start = args.start.as_ref().or(args.period_start.as_ref());
    let end = args.end.as_ref().or(args.period_end.as_ref());
    match (start, end) {
        (Some(start), Some(end)) => Window::parse(start, end, settings.zone),
        (None, None) if request.input.is_some() => Ok(Window::ALL_TIME),
        (None, None) => {
            let yesterday = local_day(request.now, settings.zone) - Days::new(1);
            Ok(Window::of_day(yesterday, settings.zone))
        }
        _ => Err("give both the start and the end of the period, or neither for yesterday".into()),
    }
}

fn progress_bars(args: &ProgressArgs, output: &Output) -> Option<MultiProgress> {
    (!args.no_show_progress).then(|| output.progress_bars.clone())
}

/// Returns the request for the usual night, under a new owner.
pub fn new_request(source: SourceKind) -> Request {
    let owner = format!("cli-{:032x}", fastrand::u128(..));
    Request::new(source, owner, Utc::now())
}

/// Returns the request for the usual night, from the source that a command names.
pub fn request_for_source(args: &SourceArgs) -> Request {
    Request {
        input: args.input.clone(),
        ..new_request(args.source)
    }
}

fn request_for_selection(args: &SelectionArgs) -> Request {
    Request {
        limit: args.limit.map(Into::into),
        fresh: args.fresh,
        ..request_for_source(&args.from)
    }
}

/// Plans the job and runs it.
pub async fn execute(
    settings: Settings,
    request: &Request,
    job: Job,
    progress_bars: Option<MultiProgress>,
) -> Result<Vec<RunOutcome>> {
    let context = Arc::new(Context::open(settings).await?);
    let agents = match job {
        Job::Night | Job::Days { .. } => context.settings.chosen_agents(&request.agents)?,
        Job::Period(_) => vec![af_plan::manual_agent(&context.settings, request)?],
    };
    let runner = Runner::new(Arc::clone(&context), &agents, progress_bars)?;
    let _process_lock = context.process_locks.lock(&request.owner)?;
    let mut planned = Vec::new();
    for request in requests_of(job, request) {
        let runs = plan(&context, &request, job).await?;
        runner.work_through(&runs).await;
        planned.extend(runs);
        if runner.is_interrupted() {
            break;
        }
    }
    let reports = runner.settle(&planned).await?;
    let mut outcomes = Vec::new();
    for (report, planned) in reports.into_iter().zip(&planned) {
        outcomes.push(RunOutcome {
            problems: problems_for_output(&context, &report).await,
            action: planned.action,
            report,
        });
    }
    Ok(outcomes)
}

/// A night's output often goes to a log, so it quotes no conversation. Nor does the night fail
/// because its problems cannot be read.
async fn problems_for_output(context: &Context, report: &Report) -> ProblemsReport {
    match ProblemsReport::stored(&context.ledger, &report.run_id, usize::MAX).await {
        Ok(found) => found.unwrap_or_default().without_quotes(),
        Err(fault) => {
            tracing::warn!("{}: its problems cannot be read: {fault}", report.agent_id);
            ProblemsReport::default()
        }
    }
}

fn requests_of(job: Job, request: &Request) -> Vec<Request> {
    let Job::Days { first, last } = job else {
        return vec![request.clone()];
    };
    let request_for = |day| Request {
        date: Some(day),
        is_backfill: first != last,
        ..request.clone()
    };
    let days = first.iter_days().take_while(|day| *day <= last);
    days.map(request_for).collect()
}

async fn plan(context: &Context, request: &Request, job: Job) -> Result<Vec<PlannedRun>> {
    let Job::Period(window) = job else {
        return af_plan::run(context, request).await;
    };
    let input_stamp = match &request.input {
        Some(input) => af_sources::input_stamp(&context.settings.input(input)?)?,
        None => String::new(),
    };
    Ok(vec![
        af_plan::manual(context, request, window, &input_stamp).await?,
    ])
}

pub fn exit_code(outcomes: &[RunOutcome]) -> ExitCode {
    let is_done =
        |outcome: &RunOutcome| outcome.report.is_finished() || outcome.action == Action::Published;
    if outcomes.iter().all(is_done) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

pub fn describe_night(outcomes: &[RunOutcome]) -> String {
    let headings = MEAN_COLUMNS.map(describe::heading);
    let mut header = vec!["AGENT", "DAY", "STATUS", "SESSIONS", "SCORED"];
    header.extend(headings.iter().map(String::as_str));
    let mut text = table(
        header,
        outcomes.iter().map(|outcome| table_row(&outcome.report)),
    );
    for outcome in outcomes {
        let RunOutcome { report, action, .. } = outcome;
        text += &format!("\n{}, run {}\n", report.agent_id, report.run_id);
        match action {
            Action::Published => {
                text += "  published already, and left alone; --force replaces it\n"
            }
            Action::Busy => text += "  another runner is at work on it\n",
            Action::Judge | Action::Audit => {}
        }
        for note in describe::notes(report) {
            text += &format!("  {note}\n");
        }
        let top = problems::headlines(&outcome.problems, PROBLEMS_NAMED);
        text += &lines(top.iter().map(|headline| format!("  problem: {headline}")));
        let note = problems::grouping_note(&outcome.problems);
        text += &lines(note.map(|note| format!("  {note}")));
    }
    text
}

fn table_row(report: &Report) -> Vec<String> {
    let summary = report.summary.clone().unwrap_or_default();
    let mut row = vec![
        report.agent_id.clone(),
        or_dash(report.day),
        describe::status(report),
        summary.sessions.to_string(),
        format!("{}/{}", summary.scored_turns, summary.turns),
    ];
    row.extend(MEAN_COLUMNS.map(|metric| describe::mean(summary.mean(metric))));
    row
}
