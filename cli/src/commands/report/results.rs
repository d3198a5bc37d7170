//! Every result of a run, as CSV or JSON Lines on standard output.

use std::io::{self, Write};

use af_ledger::{Ledger, ResultFilter, StoredResult};
use af_model::conversation::Dimension;
use af_model::judging::Metric;
use af_model::run::StoredRun;
use af_step::{FaultKind, Result};

use crate::args::ResultsFormat;
use crate::spreadsheet::{score_column, text_cell};

const RESULTS_PER_PAGE: u64 = 2000;

pub async fn write_all(ledger: &Ledger, run: &StoredRun, format: ResultsFormat) -> Result<()> {
    let metrics = run.metrics();
    let everything = ResultFilter::default();
    let mut after = None;
    loop {
        let page = ledger
            .results(run, &everything, after.as_deref(), RESULTS_PER_PAGE)
            .await?;
        let bytes = match format {
            ResultsFormat::Jsonl => to_jsonl(&page),
            ResultsFormat::Csv => to_csv(&page, &metrics, after.is_none()),
        };
        match bytes.and_then(|bytes| io::stdout().write_all(&bytes)) {
            Ok(()) => {}
            // A reader that has gone away, as `head` does, is not an error.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            Err(error) => {
                return Err(
                    FaultKind::Outage.because(format!("the results cannot be written: {error}"))
                );
            }
        }
        if (page.len() as u64) < RESULTS_PER_PAGE {
            return Ok(());
        }
        after = page.last().map(|last| last.cursor.clone());
    }
}

fn to_jsonl(page: &[StoredResult]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for result in page {
        serde_json::to_writer(&mut bytes, result)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

fn to_csv(page: &[StoredResult], metrics: &[Metric], with_header: bool) -> io::Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    if with_header {
        csv.write_record(header(metrics))?;
    }
    for result in page {
        csv.write_record(row(result, metrics))?;
    }
    csv.into_inner().map_err(|error| error.into_error())
}

fn header(metrics: &[Metric]) -> Vec<String> {
    let mut texts = vec!["level", "session_id", "trace_id"];
    texts.extend(Dimension::BUILT_IN.iter().map(Dimension::name));
    texts.extend(["unscored_reason", "model", "mode", "rationale"]);
    let scores = metrics
        .iter()
        .map(|metric| score_column(&metric.name, &texts));
    texts
        .iter()
        .map(|name| name.to_string())
        .chain(scores)
        .collect()
}

fn row(result: &StoredResult, metrics: &[Metric]) -> Vec<String> {
    let mut texts = vec![
        Some(result.level.noun()),
        Some(&*result.session_id),
        result.trace_id.as_deref(),
    ];
    texts.extend(
        Dimension::BUILT_IN
            .iter()
            .map(|dimension| result.dimensions.get(dimension)),
    );
    texts.extend([
        result.unscored_reason.map(|reason| reason.as_str()),
        result.model.as_deref(),
        result.mode.map(|mode| mode.as_str()),
        result.rationale.as_deref(),
    ]);
    let mut row: Vec<_> = texts
        .iter()
        .map(|text| text_cell(text.unwrap_or_default()))
        .collect();
    for metric in metrics {
        row.push(
            result
                .scores
                .get(&metric.name)
                .map(f64::to_string)
                .unwrap_or_default(),
        );
    }
    row
}
