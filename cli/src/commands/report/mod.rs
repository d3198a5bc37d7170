//! `report`: a run's problems and metrics, a day's agents side by side, a period's days pooled, or
//! a run's every result or conversation.

mod conversations;
mod day;
mod one_run;
mod pooled;
mod problem_list;
mod results;

use std::collections::BTreeMap;

use af_config::Settings;
use af_ledger::Ledger;
use af_model::analysis::{DimensionMetric, Finding};
use af_model::run::StoredRun;
use af_model::stats::Estimate;
use af_step::Result;
use af_views::{ProblemsReport, Report, analyse_so_far};
use serde::Serialize;

use super::{find_run, open_ledger};
use crate::args::ReportArgs;
use crate::output::Output;

/// A run's report with its analysis. The keys of its JSON are an interface.
#[derive(Serialize)]
struct FullReport {
    #[serde(flatten)]
    report: Report,
    #[serde(flatten)]
    problems: ProblemsReport,
    metrics: BTreeMap<String, Estimate>,
    findings: Vec<Finding>,
    #[serde(rename = "parts")]
    dimension_metrics: Vec<DimensionMetric>,
}

pub async fn run(settings: &Settings, args: ReportArgs, output: &Output) -> Result<()> {
    let ledger = open_ledger(settings).await?;
    if let (Some(from), Some(to)) = (args.period.from, args.period.to) {
        let zone = settings.zone;
        return pooled::show(&ledger, &args.period, from..=to, zone, args.all, output).await;
    }
    let Some(run_id) = args.run_id else {
        return day::compare_agents(&ledger, args.date, settings.zone, args.all, output).await;
    };
    let run = find_run(&ledger, &run_id).await?;
    if let Some(format) = args.results {
        return results::write_all(&ledger, &run, format).await;
    }
    if args.conversations {
        return conversations::write_all(&ledger, &run_id, args.problem.as_deref()).await;
    }
    let report = FullReport::of(&ledger, &run).await?;
    output.result(&report, || one_run::describe(&report, args.all));
    Ok(())
}

impl FullReport {
    /// A run that has not been summed up yet is analysed from the verdicts that it has so far.
    async fn of(ledger: &Ledger, stored: &StoredRun) -> Result<Self> {
        let mut report = Report::of(ledger, stored).await?;
        let dimension_metrics = match stored.ours() {
            Some(run) if run.summary().is_none() => {
                let so_far = analyse_so_far(ledger, run).await?;
                report = report.with_summary(Some(so_far.summary()));
                so_far.dimension_metrics()
            }
            _ => ledger.dimension_metrics(stored.id()).await?,
        };
        let problems = match stored.ours() {
            Some(run) => ProblemsReport::of(ledger, run).await?,
            None => ProblemsReport::default(),
        };
        let summary = report.summary.as_ref();
        Ok(Self {
            problems,
            metrics: summary
                .map(|summary| summary.metrics.clone())
                .unwrap_or_default(),
            findings: ledger.findings(stored.id()).await?,
            dimension_metrics,
            report,
        })
    }
}
