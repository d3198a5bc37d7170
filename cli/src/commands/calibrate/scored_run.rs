//! Sets a filled-in sheet beside the verdicts of the run that it came from.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use af_ledger::Conversation;
use af_model::stats::Estimate;
use af_model::stats::agreement::{Agreement, Pair, Ranged, corrected};
use af_model::text::{clip, one_line};
use af_model::verdict::{Level, Metric};
use af_step::{Context, Result};
use serde::Serialize;

use super::sheet::Row;
use super::{agreement_table, metric_names, wrong};
use crate::output::{Output, or_dash, table};

#[derive(Serialize)]
struct Calibration {
    run_id: String,
    metrics: BTreeMap<String, Agreement>,
    /// Each labelled metric's mean over the run: the judge's, and that corrected by the labels.
    means: BTreeMap<String, Means>,
    /// Labels on items that the judge has no score for.
    unpaired_labels: usize,
}

#[derive(Serialize)]
struct Means {
    judge: Estimate,
    corrected: Option<Ranged>,
}

pub async fn run(context: &Context, file: &Path, rows: &[Row], output: &Output) -> Result<()> {
    let unknown = |row: &Row| {
        let id = one_line(clip(&row.item_id, 80));
        wrong(
            file,
            &format!(
                "row {}: `{id}` is no item of this sheet's run in this ledger. Leave the id column as it was written",
                row.number
            ),
        )
    };
    let first = rows.first().ok_or_else(|| wrong(file, "it has no rows"))?;
    let run = context
        .ledger
        .run(first.item_id.rsplitn(3, '-').last().unwrap_or_default())
        .await?;
    let (run_id, summary) = run
        .and_then(|run| Some((run.id, run.summary?)))
        .ok_or_else(|| unknown(first))?;

    let (mut sessions, mut session_of) = (Vec::<(Conversation, Vec<&Row>)>::new(), HashMap::new());
    for row in rows {
        if !session_of.contains_key(&row.item_id) {
            let conversation = context
                .ledger
                .conversation(&run_id, &row.item_id)
                .await?
                .ok_or_else(|| unknown(row))?;
            session_of.extend(
                conversation
                    .turns
                    .iter()
                    .map(|turn| (turn.item_id.clone(), sessions.len())),
            );
            sessions.push((conversation, Vec::new()));
        }
        sessions[session_of[&row.item_id]].1.push(row);
    }
    // The rows' order must not change an interval.
    sessions.sort_by(|a, b| a.0.session_id.cmp(&b.0.session_id));

    let mut found = Calibration {
        run_id,
        metrics: BTreeMap::new(),
        means: BTreeMap::new(),
        unpaired_labels: 0,
    };
    for metric in summary.definitions() {
        let mut pairs = Vec::new();
        for ((conversation, rows), session) in sessions.iter().zip(0..) {
            for (judge, label) in scores_and_labels(metric, conversation, rows)
                .map_err(|problem| wrong(file, &problem))?
            {
                pairs.extend(judge.map(|judge| Pair {
                    session,
                    judge,
                    label,
                }));
                found.unpaired_labels += usize::from(judge.is_none());
            }
        }
        if let Some((agreement, judge)) =
            Agreement::of(&pairs).zip(summary.metrics.get(&*metric.name))
        {
            found.metrics.insert(metric.name.to_string(), agreement);
            found.means.insert(
                metric.name.to_string(),
                Means {
                    judge: *judge,
                    corrected: corrected(judge, &pairs),
                },
            );
        }
    }
    if found.metrics.is_empty() {
        return Err(wrong(
            file,
            "it holds no label for a scored item. Fill in the metrics' columns, and keep their names",
        ));
    }
    output.result(&found, || {
        let row = |name: String| [name.clone(), found.means[&name].judge.to_string(), or_dash(found.means[&name].corrected)];
        format!(
            "Run {}: the judge against the labels, with 95% intervals. Bias is the judge less the labels.\n\n{}\n{}\nLabels with no verdict to compare: {}",
            found.run_id,
            agreement_table(&found.metrics),
            table(["METRIC", "THE JUDGE'S MEAN", "CORRECTED BY THE LABELS"], metric_names(found.means.keys()).into_iter().map(row)),
            found.unpaired_labels
        )
    });
    Ok(())
}

/// A session's label can be on any of its rows, or on all of them.
fn scores_and_labels(
    metric: &Metric,
    conversation: &Conversation,
    rows: &[&Row],
) -> std::result::Result<Vec<(Option<f64>, f64)>, String> {
    let mut labels = BTreeMap::new();
    for row in rows {
        let Some(label) = row.label(metric)? else {
            continue;
        };
        let item = (metric.level == Level::Turn).then_some(&row.item_id);
        if let Some((_, other)) = labels
            .insert(item, (label, row.number))
            .filter(|(earlier, _)| *earlier != label)
        {
            let (name, level) = (&metric.name, metric.level.noun());
            return Err(format!(
                "rows {other} and {} give one {level} different values of {name}. Keep one",
                row.number
            ));
        }
    }
    let score = |item: Option<&String>| {
        let verdict = match item {
            Some(item) => {
                &conversation
                    .turns
                    .iter()
                    .find(|turn| turn.item_id == *item)?
                    .verdict
            }
            None => &conversation.verdict,
        };
        verdict.as_ref()?.scores.get(&*metric.name).copied()
    };
    Ok(labels
        .into_iter()
        .map(|(item, (label, _))| (score(item), label))
        .collect())
}
