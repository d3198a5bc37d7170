//! `runs` and `progress`.

use af_config::Settings;
use af_ledger::Event;
use af_model::ids::RunId;
use af_model::time::{Time, local_day};
use af_step::Result;
use af_views::{Progress, Report};
use chrono_tz::Tz;

use super::{find_run, open_ledger};
use crate::describe;
use crate::output::{Output, lines, table};

pub async fn runs(settings: &Settings, limit: u64, output: &Output) -> Result<()> {
    let ledger = open_ledger(settings).await?;
    let mut reports = Vec::new();
    for run in ledger.recent_runs(None, None, limit).await? {
        reports.push(Report::of(&ledger, &run).await?);
    }
    output.result(&reports, || describe_runs(&reports, settings.zone));
    Ok(())
}

pub async fn progress(
    settings: &Settings,
    run_id: &RunId,
    max_events: u64,
    output: &Output,
) -> Result<()> {
    let ledger = open_ledger(settings).await?;
    let run = find_run(&ledger, run_id).await?;
    let progress = Progress::of(&ledger, &run, max_events).await?;
    output.result(&progress, || describe_progress(&progress, settings.zone));
    Ok(())
}

fn describe_runs(reports: &[Report], zone: Tz) -> String {
    if reports.is_empty() {
        return "No runs yet. Try `af-evaluator demo`.".to_owned();
    }
    let header = [
        "RUN", "AGENT", "DAY", "STATUS", "TURNS", "UNSCORED", "QUALITY", "STARTED",
    ];
    table(header, reports.iter().map(|report| run_row(report, zone)))
}

fn run_row(report: &Report, zone: Tz) -> [String; 8] {
    let start = report.period_start.unwrap_or(report.created_at);
    let day = report.day.unwrap_or(local_day(start, zone));
    [
        report.run_id.to_string(),
        report.agent_id.clone(),
        day.to_string(),
        describe::status(report),
        format!("{}/{}", report.completed_items, report.total_items),
        report.failed_items.to_string(),
        describe::mean(report.avg_score),
        local_time(report.created_at, zone),
    ]
}

fn describe_progress(progress: &Progress, zone: Tz) -> String {
    let report = &progress.report;
    let period = match (report.period_start, report.period_end) {
        (Some(start), Some(end)) => {
            format!(
                "{} to {} ({zone})",
                local_time(start, zone),
                local_time(end, zone)
            )
        }
        _ => "all that its input holds".to_owned(),
    };
    let mut facts = vec![
        format!("run: {}", report.run_id),
        format!("agent: {}", report.agent_id),
        format!("period: {period}"),
        format!("status: {}", describe::status(report)),
        format!(
            "turns: {} of {} ({}%), {} unscored",
            report.done_items(),
            report.total_items,
            progress.percent_complete,
            report.failed_items
        ),
    ];
    facts.extend(describe::notes(report));
    let events = progress.events.iter().map(|event| event_row(event, zone));
    format!(
        "{}\n{}",
        lines(facts),
        table(["TIME", "EVENT", "MESSAGE"], events)
    )
}

fn event_row(event: &Event, zone: Tz) -> [String; 3] {
    [
        local_time(event.created_at, zone),
        event.stage.clone(),
        event.message.clone(),
    ]
}

fn local_time(time: Time, zone: Tz) -> String {
    time.with_timezone(&zone).format("%F %T").to_string()
}
