//! `run-agents` and `run`.

use std::fmt::Write;
use std::process::ExitCode;
use std::sync::Arc;

use af_config::Settings;
use af_model::index::Exclusion;
use af_model::run::Source;
use af_model::summary::list_counts;
use af_model::verdict::METRICS;
use af_model::window::{Window, local_day};
use af_plan::{Action, Request};
use af_settle::Report;
use af_step::{Context, FaultKind, Result};
use chrono::{Days, Utc};
use serde::Serialize;

use crate::args::{Common, Night, Origin, Run, RunAgents};
use crate::output::{Output, or_dash, table};
use crate::runner::Runner;

/// A run's report, with what this command did about it.
#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub report: Report,
    action: Action,
}

pub async fn run_agents(settings: Settings, args: RunAgents, output: &Output) -> Result<ExitCode> {
    let Night {
        agent_id: agents,
        date,
        force,
        trial,
        common,
    } = args.night;
    let request = Request {
        agents,
        date,
        force,
        trial,
        ..request_for(&common)
    };
    if args.dry_run {
        return super::dry_run::run(&settings, &request, output).await;
    }
    // With delivery switched off, each agent's run fails on the record instead.
    if settings.check_delivery_is_on().is_ok() {
        settings.destination()?;
    }
    let outcomes = work(
        settings,
        &request,
        None,
        !args.progress.no_show_progress,
        output,
    )
    .await?;
    output.result(&outcomes, || describe(&outcomes));
    Ok(exit_code(&outcomes))
}

pub async fn run(settings: Settings, args: Run, output: &Output) -> Result<ExitCode> {
    let request = request_for(&args.common);
    let window = match (
        args.start.or(args.period_start),
        args.end.or(args.period_end),
    ) {
        (Some(start), Some(end)) => Window::parse(&start, &end, settings.zone),
        (None, None) if request.input.is_some() => Ok(Window::ALL_TIME),
        (None, None) => Ok(Window::of_day(
            local_day(request.now, settings.zone) - Days::new(1),
            settings.zone,
        )),
        _ => Err(
            "give both the start and the end of the period, or neither for yesterday".to_owned(),
        ),
    };
    let window = window.map_err(|problem| FaultKind::Misconfigured.because(problem))?;
    if request.source == Source::Langfuse {
        settings.global_langfuse()?;
    }
    let outcomes = work(
        settings,
        &request,
        Some(window),
        !args.progress.no_show_progress,
        output,
    )
    .await?;
    output.result(&outcomes.first(), || describe(&outcomes));
    Ok(exit_code(&outcomes))
}

/// Yesterday, for every agent.
pub fn request(source: Source) -> Request {
    Request::new(
        source,
        format!("cli-{:032x}", fastrand::u128(..)),
        Utc::now(),
    )
}

fn request_for(common: &Common) -> Request {
    Request {
        limit: common.limit.map(Into::into),
        ..request_from(&common.from)
    }
}

pub fn request_from(origin: &Origin) -> Request {
    Request {
        input: origin.input.clone(),
        ..request(origin.source)
    }
}

/// Plans and runs a night, or a manual run over `window`.
pub async fn work(
    settings: Settings,
    request: &Request,
    window: Option<Window>,
    show: bool,
    output: &Output,
) -> Result<Vec<Outcome>> {
    let context = Arc::new(Context::open(settings).await?);
    let runner = Runner::new(Arc::clone(&context), show.then(|| output.bars.clone()))?;
    let _alive = context.ledger.announce(&request.owner)?;
    let planned = match window {
        Some(window) => {
            let input = request
                .input
                .as_deref()
                .map(|input| context.settings.input(input))
                .transpose()?;
            let stamp = input.as_ref().map(af_sources::stamp).unwrap_or_default();
            vec![af_plan::manual(&context, request, window, &stamp).await?]
        }
        None => af_plan::run(&context, request).await?,
    };
    let reports = runner.night(&planned).await?;
    Ok(reports
        .into_iter()
        .zip(planned)
        .map(|(report, planned)| Outcome {
            report,
            action: planned.action,
        })
        .collect())
}

pub fn exit_code(outcomes: &[Outcome]) -> ExitCode {
    if outcomes
        .iter()
        .all(|outcome| outcome.report.is_finished() || outcome.action == Action::Published)
    {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

pub fn describe(outcomes: &[Outcome]) -> String {
    let row = |Outcome { report, .. }: &Outcome| {
        let summary = report.summary.clone().unwrap_or_default();
        let mean = |n: usize| {
            or_dash(
                summary
                    .mean(&METRICS[n].name)
                    .map(|mean| format!("{mean:.2}")),
            )
        };
        [
            report.agent_id.clone(),
            or_dash(report.day),
            status(report),
            summary.sessions.to_string(),
            format!("{}/{}", summary.scored_turns, summary.turns),
            mean(0),
            mean(1),
            mean(2),
            mean(3),
            mean(4),
        ]
    };
    let header = [
        "AGENT", "DAY", "STATUS", "SESSIONS", "SCORED", "QUALITY", "ACCURACY", "HALLUC.", "CSI",
        "RESOLVED",
    ];
    let mut text = table(header, outcomes.iter().map(row));
    for Outcome { report, action } in outcomes {
        let _ = writeln!(text, "\n{}, run {}", report.agent_id, report.run_id);
        let mut notes = Vec::from_iter(match action {
            Action::Published => {
                Some("published already, and left alone; --force replaces it".to_owned())
            }
            Action::Busy => Some("another runner is at work on it".to_owned()),
            Action::Judge | Action::Audit => None,
        });
        notes.extend(details(report));
        text.extend(notes.iter().map(|note| format!("  {note}\n")));
    }
    text
}

pub fn status(report: &Report) -> String {
    if report.trial {
        format!("{} (trial)", report.status)
    } else {
        report.status.to_string()
    }
}

/// Whatever a reader of the numbers should also know.
pub fn details(report: &Report) -> Vec<String> {
    let mut notes = Vec::from_iter(
        report
            .output_file
            .as_ref()
            .map(|file| format!("file: {file}")),
    );
    notes.extend((report.usage.usage.tokens() > 0).then(|| format!("judge: {}", report.usage)));
    if let Some(summary) = report
        .summary
        .as_ref()
        .filter(|summary| !summary.regressed.is_empty())
    {
        notes.push(format!(
            "worse than on recent nights: {}",
            summary.regressed.join(", ")
        ));
    }
    if let Some(summary) = report
        .summary
        .as_ref()
        .filter(|summary| !summary.reasons.is_empty())
    {
        let (rows, reasons) = (summary.zero_filled_rows, list_counts(&summary.reasons));
        notes.push(match report.output_file {
            Some(_) => format!("rows with zeros for a missing verdict: {rows} ({reasons})"),
            None => format!("unscored or skipped: {reasons}"),
        });
    }
    if let Some(day) = &report.collection {
        let excluded = |reason| day.excluded.get(&reason).copied().unwrap_or(0);
        let left_out = [
            ("having no session", day.traces_without_session),
            (
                "having no customer's message",
                if report.source == Source::File.as_str() {
                    excluded(Exclusion::NoCustomerMessage)
                } else {
                    0
                },
            ),
            (
                "a session of too many turns",
                excluded(Exclusion::SessionTooLong),
            ),
            ("an id that is too long", excluded(Exclusion::IdTooLong)),
        ];
        let left_out = left_out.into_iter().filter(|(_, turns)| *turns > 0);
        notes.extend(left_out.map(|(why, turns)| format!("turns left out for {why}: {turns}")));
    }
    notes.extend(report.error.as_ref().map(|error| {
        format!(
            "{}: {error}",
            if report.is_finished() {
                "warning"
            } else {
                "error"
            }
        )
    }));
    notes.extend(
        (report.trial && report.error.is_some() && !report.is_finished())
            .then(|| "a trial starts anew when it is run again".to_owned()),
    );
    notes
}
