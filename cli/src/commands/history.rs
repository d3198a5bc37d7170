//! `runs` and `progress`.

use af_ledger::Run;
use af_model::window::Time;
use af_settle::{Progress, Report};
use af_step::{Context, FaultKind, Result};

use super::night;
use crate::output::{Output, or_dash, table};

pub async fn runs(context: &Context, limit: u64, output: &Output) -> Result<()> {
    let mut reports = Vec::new();
    for run in context.ledger.recent_runs(None, None, limit).await? {
        reports.push(Report::of(context, run).await?);
    }
    let row = |report: &Report| {
        [
            report.run_id.clone(),
            report.agent_id.clone(),
            report.day.map_or_else(
                || local(context, report.period_start, "%F"),
                |day| day.to_string(),
            ),
            night::status(report),
            format!("{}/{}", report.completed_items, report.total_items),
            report.failed_items.to_string(),
            or_dash(report.avg_score.map(|score| format!("{score:.2}"))),
            local(context, report.created_at, "%F %T"),
        ]
    };
    output.result(&reports, || match &reports[..] {
        [] => "No runs yet. Try `af-evaluator demo`.".to_owned(),
        _ => table(
            [
                "RUN", "AGENT", "DAY", "STATUS", "TURNS", "UNSCORED", "QUALITY", "STARTED",
            ],
            reports.iter().map(row),
        ),
    });
    Ok(())
}

pub async fn find(context: &Context, run_id: &str) -> Result<Run> {
    let unknown = || {
        FaultKind::Misconfigured.because(format!(
            "there is no run `{run_id}`: `af-evaluator runs` lists them"
        ))
    };
    context.ledger.run(run_id).await?.ok_or_else(unknown)
}

pub async fn progress(context: &Context, run_id: &str, events: u64, output: &Output) -> Result<()> {
    let progress = Progress::of(context, find(context, run_id).await?, events).await?;
    output.result(&progress, || {
        let Progress {
            report,
            percent_complete,
            ..
        } = &progress;
        let done = report.completed_items + report.failed_items;
        let period =
            [report.period_start, report.period_end].map(|time| local(context, time, "%F %T"));
        let facts = [
            ("run", report.run_id.clone()),
            ("agent", report.agent_id.clone()),
            (
                "period",
                format!("{} ({})", period.join(" to "), context.settings.zone),
            ),
            ("status", night::status(report)),
            (
                "turns",
                format!(
                    "{done} of {} ({percent_complete}%), {} unscored",
                    report.total_items, report.failed_items
                ),
            ),
        ];
        let facts = facts
            .map(|(name, value)| format!("{name}: {value}"))
            .into_iter()
            .chain(night::details(report));
        let event = |event: &af_ledger::Event| {
            [
                local(context, event.created_at, "%F %T"),
                event.stage.clone(),
                event.message.clone(),
            ]
        };
        format!(
            "{}\n{}",
            table([""], facts.map(|fact| [fact])),
            table(
                ["TIME", "EVENT", "MESSAGE"],
                progress.events.iter().map(event)
            )
        )
    });
    Ok(())
}

fn local(context: &Context, time: Time, format: &str) -> String {
    time.with_timezone(&context.settings.zone)
        .format(format)
        .to_string()
}
