//! Gathers the labels on runs that the ledger holds, from a sheet or from Langfuse.

use std::collections::BTreeSet;
use std::path::Path;

use af_config::Settings;
use af_ledger::Ledger;
use af_model::ids::RunId;
use af_model::judging::Metric;
use af_model::run::Run;
use af_step::{Fault, FaultKind, Result};

use super::locate::Locator;
use super::scored_run::{Calibration, LabelledSessions, Subject};
use super::sheet::SheetRow;
use super::{bad_file, langfuse};
use crate::args::{CalibrateArgs, PeriodArgs};
use crate::commands::{find_run, period};

/// Measures the judge against a filled-in sheet.
pub async fn against_sheet(
    settings: &Settings,
    ledger: &Ledger,
    args: &CalibrateArgs,
    file: &Path,
    rows: &[SheetRow],
) -> Result<Calibration> {
    let in_file = |problem: String| bad_file(file, &problem);
    if rows.is_empty() {
        return Err(bad_file(file, "it has no rows"));
    }
    let mut locator = Locator::new(ledger, chosen_runs(settings, ledger, args).await?);
    let mut sessions = LabelledSessions::default();
    let mut is_from_label = true;
    for row in rows {
        let subject = row.subject().map_err(in_file)?;
        let is_item = matches!(subject, Subject::Item(_));
        is_from_label &= is_item;
        let item_id = locator.find(&subject).await?;
        let run = item_id.as_ref().and_then(|item| locator.run(item.run()));
        let labels = row.labels(subject, &metrics_of(run)).map_err(in_file)?;
        // Only a sample of a day's traces is judged, but an item is in the ledger by definition.
        if !sessions.add(ledger, item_id, labels).await? && is_item {
            return Err(in_file(row.unknown_item()));
        }
    }
    let calibration = calibrate(&sessions, &locator, is_from_label || args.random_sample)
        .map_err(|fault| in_file(fault.message))?;
    if calibration.is_empty() {
        return Err(bad_file(
            file,
            "it holds no label for a scored item. Fill in the metrics' columns, and keep their names",
        ));
    }
    Ok(calibration)
}

/// Measures the judge against the scores that people gave in Langfuse.
pub async fn against_langfuse(
    settings: &Settings,
    ledger: &Ledger,
    args: &CalibrateArgs,
) -> Result<Calibration> {
    let runs = chosen_runs(settings, ledger, args).await?;
    if runs.is_empty() {
        return Err(bad_request("--score needs --run, or --from and --to"));
    }
    let all_labels = langfuse::read(settings, &runs, &args.score, &metrics_of(&runs)).await?;
    let count = all_labels.len();
    let mut locator = Locator::new(ledger, runs);
    let mut sessions = LabelledSessions::default();
    for labels in all_labels {
        let item_id = locator.find(&labels.subject).await?;
        sessions.add(ledger, item_id, labels).await?;
    }
    let calibration = calibrate(&sessions, &locator, args.random_sample)?;
    if calibration.is_empty() {
        return Err(bad_request(&format!(
            "none of the {count} scores is on a conversation that was sampled and scored. Choose \
             more days with --from and --to"
        )));
    }
    Ok(calibration)
}

fn calibrate(
    sessions: &LabelledSessions,
    locator: &Locator,
    is_random_sample: bool,
) -> Result<Calibration> {
    let ids: BTreeSet<RunId> = sessions.runs();
    let runs: Vec<_> = ids.iter().filter_map(|id| locator.run(id)).collect();
    let only_run = match runs[..] {
        [only] => Some(only),
        _ => None,
    };
    sessions.calibrate(&metrics_of(runs), only_run, is_random_sample)
}

/// Returns the runs that the arguments name, oldest first. They need not name any.
async fn chosen_runs(
    settings: &Settings,
    ledger: &Ledger,
    args: &CalibrateArgs,
) -> Result<Vec<Run>> {
    if let Some(run_id) = &args.run {
        let run = find_run(ledger, run_id).await?.into_ours();
        return match run.filter(|run| run.summary().is_some()) {
            Some(run) => Ok(vec![run]),
            None => Err(bad_request(&format!(
                "run {run_id} has not been judged to its end. Finish it first"
            ))),
        };
    }
    if args.from.is_none() {
        return Ok(Vec::new());
    }
    let days = PeriodArgs {
        from: args.from,
        to: args.to,
        agent_id: args.agent_id.clone(),
    };
    period::runs_of_one_agent(ledger, &days, settings.zone).await
}

/// Returns the metrics that the judge scored in any of the runs.
fn metrics_of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Metric> {
    let mut metrics = af_model::judging::BUILT_IN_METRICS.to_vec();
    for own in runs.into_iter().flat_map(|run| &run.plan.own_metrics) {
        if metrics.iter().all(|known| known.name != own.name) {
            metrics.push(own.clone());
        }
    }
    metrics
}

fn bad_request(problem: &str) -> Fault {
    FaultKind::BadRequest.because(problem)
}
