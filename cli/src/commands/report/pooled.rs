//! Each agent's week or month.

use std::ops::RangeInclusive;

use af_ledger::Ledger;
use af_model::run::Run;
use af_model::text::counted;
use af_step::Result;
use af_views::PeriodReport;
use chrono::NaiveDate;
use chrono_tz::Tz;

use super::one_run::{SCREEN_LINES, metrics_table};
use super::problem_list;
use crate::args::PeriodArgs;
use crate::commands::period;
use crate::output::{Output, lines};

/// Shows the period of every agent that has a finished run in it.
pub async fn show(
    ledger: &Ledger,
    args: &PeriodArgs,
    days: RangeInclusive<NaiveDate>,
    zone: Tz,
    show_all: bool,
    output: &Output,
) -> Result<()> {
    let runs = period::runs(ledger, args, zone).await?;
    let mut reports = Vec::new();
    let mut texts = Vec::new();
    for of_agent in runs.chunk_by(|a, b| a.plan.agent_id == b.plan.agent_id) {
        let agent_id = &of_agent[0].plan.agent_id;
        let report = PeriodReport::of(ledger, agent_id, of_agent, days.clone(), zone).await?;
        texts.push(describe(&report, of_agent, show_all));
        reports.push(report);
    }
    output.result(&reports, || texts.join("\n"));
    Ok(())
}

fn describe(report: &PeriodReport, runs: &[Run], show_all: bool) -> String {
    let heading = format!(
        "{}, {} to {}: {}, {}, {}",
        report.agent_id,
        report.from,
        report.to,
        counted(report.days.len() as u64, "day"),
        counted(report.sessions, "sampled session"),
        counted(report.turns, "turn")
    );
    let summaries = runs.iter().filter_map(Run::summary);
    let definitions: Vec<_> = summaries.flat_map(|day| day.definitions()).collect();
    let metrics = metrics_table(&report.metrics, &definitions);
    let notes = lines(notes(report));
    let frame = |problems: &str| format!("{heading}\n\n{problems}\n{metrics}\n{notes}");
    let problems = if show_all {
        problem_list::long(&report.problems)
    } else {
        let room = SCREEN_LINES.saturating_sub(frame("").lines().count());
        problem_list::short(&report.problems, room)
    };
    frame(&lines(problems))
}

fn notes(report: &PeriodReport) -> Vec<String> {
    let mut notes = vec![format!(
        "judge, in all runs of these days: {}",
        report.usage
    )];
    if report.missing_days > 0 {
        notes.push(format!(
            "days with no finished run: {}",
            report.missing_days
        ));
    }
    let regressed = report.days.iter().filter(|day| !day.regressed.is_empty());
    let regressed: Vec<_> = regressed.map(|day| day.day).collect();
    if !regressed.is_empty() {
        notes.push(format!("days with a regression: {}", list_days(&regressed)));
    }
    if !report.judge_changes.is_empty() {
        notes.push(format!(
            "warning: the means mix several judges. The judge changed on {}",
            list_days(&report.judge_changes)
        ));
    }
    notes
}

fn list_days(days: &[NaiveDate]) -> String {
    let days: Vec<_> = days.iter().map(NaiveDate::to_string).collect();
    days.join(", ")
}
