//! Compares a filled-in sheet with the verdicts of the run that it came from.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use af_ledger::{Conversation, Ledger};
use af_model::analysis::Summary;
use af_model::conversation::Level;
use af_model::ids::{ItemId, RunId};
use af_model::judging::Metric;
use af_model::stats::Estimate;
use af_model::stats::agreement::{Agreement, Pair, Ranged, corrected};
use af_model::text::{clip, one_line};
use af_step::{Fault, Result};
use serde::Serialize;

use super::sheet::SheetRow;
use super::{Agreements, agreement_table, bad_file};
use crate::describe::in_metric_order;
use crate::output::{Output, or_dash, table};

const MAX_ID_BYTES_QUOTED: usize = 80;

#[derive(Serialize)]
struct Calibration {
    run_id: RunId,
    metrics: Agreements,
    /// Each labelled metric's mean over the whole run.
    means: BTreeMap<String, Means>,
    /// The number of labels on items that the judge has no score for.
    unpaired_labels: usize,
}

#[derive(Serialize)]
struct Means {
    judge: Estimate,
    /// The judge's mean, corrected by its bias against the labels.
    corrected: Option<Ranged>,
}

/// A session of the run, with the sheet's rows for its turns.
struct LabelledSession<'a> {
    conversation: Conversation,
    rows: Vec<(ItemId, &'a SheetRow)>,
}

/// A label, with the judge's score for the same turn or session if it has one.
struct Label {
    value: f64,
    row_number: usize,
    judge: Option<f64>,
}

pub async fn run(ledger: &Ledger, file: &Path, rows: &[SheetRow], output: &Output) -> Result<()> {
    let first = rows
        .first()
        .ok_or_else(|| bad_file(file, "it has no rows"))?;
    let run_id = item_of(file, first)?.run().clone();
    let run = ledger.run(&run_id).await?;
    let summary = run.as_ref().and_then(|run| run.ours()?.summary());
    let summary = summary.ok_or_else(|| unknown_item(file, first))?;

    let sessions = group_by_session(ledger, file, &run_id, rows).await?;
    let calibration =
        calibrate(run_id, summary, &sessions).map_err(|problem| bad_file(file, &problem))?;
    output.result(&calibration, || describe(&calibration));
    Ok(())
}

fn item_of(file: &Path, row: &SheetRow) -> Result<ItemId> {
    row.item_id.parse().map_err(|_| unknown_item(file, row))
}

fn unknown_item(file: &Path, row: &SheetRow) -> Fault {
    let problem = format!(
        "row {}: `{}` is no item of this sheet's run in this ledger. Leave the id column as it was \
         written",
        row.number,
        one_line(clip(&row.item_id, MAX_ID_BYTES_QUOTED))
    );
    bad_file(file, &problem)
}

async fn group_by_session<'a>(
    ledger: &Ledger,
    file: &Path,
    run_id: &RunId,
    rows: &'a [SheetRow],
) -> Result<Vec<LabelledSession<'a>>> {
    let mut sessions = Vec::new();
    let mut session_of_item = HashMap::new();
    for row in rows {
        let item_id = item_of(file, row)?;
        if !session_of_item.contains_key(&item_id) {
            let conversation = ledger.conversation(&item_id).await?;
            let conversation = conversation.filter(|_| item_id.run() == run_id);
            let conversation = conversation.ok_or_else(|| unknown_item(file, row))?;
            for judged in &conversation.turns {
                session_of_item.insert(judged.item_id.clone(), sessions.len());
            }
            sessions.push(LabelledSession {
                conversation,
                rows: Vec::new(),
            });
        }
        sessions[session_of_item[&item_id]]
            .rows
            .push((item_id, row));
    }
    // The order of the rows must not change an interval.
    sessions.sort_by(|a, b| a.conversation.session_id.cmp(&b.conversation.session_id));
    Ok(sessions)
}

fn calibrate(
    run_id: RunId,
    summary: &Summary,
    sessions: &[LabelledSession],
) -> std::result::Result<Calibration, String> {
    let mut calibration = Calibration {
        run_id,
        metrics: Agreements::new(),
        means: BTreeMap::new(),
        unpaired_labels: 0,
    };
    for metric in summary.judged_metrics() {
        let mut pairs = Vec::new();
        for (labelled, session) in sessions.iter().zip(0..) {
            for label in labelled.labels(metric)? {
                match label.judge {
                    Some(judge) => pairs.push(Pair {
                        session,
                        judge,
                        label: label.value,
                    }),
                    None => calibration.unpaired_labels += 1,
                }
            }
        }
        let name = metric.name.to_string();
        if let (Some(agreement), Some(judge)) = (Agreement::of(&pairs), summary.metrics.get(&name))
        {
            let means = Means {
                judge: *judge,
                corrected: corrected(judge, &pairs),
            };
            calibration.metrics.insert(name.clone(), agreement);
            calibration.means.insert(name, means);
        }
    }
    if calibration.metrics.is_empty() {
        return Err(
            "it holds no label for a scored item. Fill in the metrics' columns, and keep \
                    their names"
                .to_owned(),
        );
    }
    Ok(calibration)
}

impl LabelledSession<'_> {
    /// Returns a metric's labels. A session's label can be on any of its rows, or on all of them.
    fn labels(&self, metric: &Metric) -> std::result::Result<Vec<Label>, String> {
        let mut by_subject = BTreeMap::new();
        for (item_id, row) in &self.rows {
            let Some(value) = row.label(metric)? else {
                continue;
            };
            let verdict = self.conversation.verdict_at(metric.level, item_id);
            let label = Label {
                value,
                row_number: row.number,
                judge: verdict.and_then(|verdict| verdict.scores.get(&metric.name).copied()),
            };
            let subject = (metric.level == Level::Turn).then_some(item_id);
            if let Some(earlier) = by_subject.insert(subject, label)
                && earlier.value != value
            {
                return Err(format!(
                    "rows {} and {} give one {} different values of {}. Keep one",
                    earlier.row_number,
                    row.number,
                    metric.level.noun(),
                    metric.name
                ));
            }
        }
        Ok(by_subject.into_values().collect())
    }
}

fn describe(calibration: &Calibration) -> String {
    let mut rows = Vec::new();
    for name in in_metric_order(calibration.means.keys()) {
        let means = &calibration.means[name];
        rows.push([
            Metric::title_of(name).to_owned(),
            means.judge.to_string(),
            or_dash(means.corrected),
        ]);
    }
    format!(
        "Run {}: the judge against the labels, with 95% intervals. Bias is the judge minus the \
         labels.\n\n{}\n{}\nLabels with no verdict to compare: {}",
        calibration.run_id,
        agreement_table(&calibration.metrics),
        table(
            ["METRIC", "THE JUDGE'S MEAN", "CORRECTED BY THE LABELS"],
            rows
        ),
        calibration.unpaired_labels
    )
}
