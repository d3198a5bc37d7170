//! The `settle` step ends a night: it releases the night's days, reports how each run stands,
//! posts the digest, and purges old text.

#![warn(missing_docs)]

mod digest;
pub mod execution;

use std::collections::BTreeSet;

use af_step::{Context, Result, RunRef, missing_run};
use af_views::{Report, analyse_so_far};

/// Releases each run's day, and returns a report on each, in the same order.
pub async fn run(context: &Context, runs: &[RunRef]) -> Result<Vec<Report>> {
    let mut reports = Vec::new();
    for run_ref in runs {
        reports.push(settle(context, run_ref).await?);
    }
    digest::send(context, &reports).await;
    let days: BTreeSet<_> = reports.iter().filter_map(|report| report.day).collect();
    for day in days {
        context.clear_shared_scans(day).await;
    }
    // Tonight's unfinished runs need their text to be resumed, however old their days are.
    let unfinished = reports.iter().filter(|report| !report.is_finished());
    let unfinished: Vec<_> = unfinished.map(|report| report.run_id.clone()).collect();
    context.purge_expired_text(&unfinished).await;
    Ok(reports)
}

async fn settle(context: &Context, run_ref: &RunRef) -> Result<Report> {
    let ledger = &context.ledger;
    let stored = ledger.run(&run_ref.run_id).await?;
    let stored = stored.ok_or_else(|| missing_run(&run_ref.run_id))?;
    let Some(run) = stored.ours() else {
        return Report::of(ledger, &stored).await;
    };
    ledger.release_day(&run.plan, &run_ref.owner).await?;
    let report = Report::of(ledger, &stored).await?;
    if run.summary().is_some() {
        return Ok(report);
    }
    // What a failed run did score helps to see why it failed.
    let so_far = analyse_so_far(ledger, run).await?;
    Ok(report.with_summary(Some(so_far.summary())))
}
