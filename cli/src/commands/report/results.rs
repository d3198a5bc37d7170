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
const TEXT_COLUMNS: [&str; 9] = [
    "level",
    "session_id",
    "trace_id",
    "intent",
    "channel",
    "unscored_reason",
    "model",
    "mode",
    "rationale",
];

pub async fn write_all(ledger: &Ledger, run: &StoredRun, format: ResultsFormat) -> Result<()> {
    let columns = Columns::of(run);
    let everything = ResultFilter::default();
    let mut after = None;
    loop {
        let page = ledger
            .results(run, &everything, after.as_deref(), RESULTS_PER_PAGE)
            .await?;
        let bytes = match format {
            ResultsFormat::Jsonl => to_jsonl(&page),
            ResultsFormat::Csv => to_csv(&page, &columns, after.is_none()),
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

fn to_csv(page: &[StoredResult], columns: &Columns, with_header: bool) -> io::Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    if with_header {
        csv.write_record(columns.header())?;
    }
    for result in page {
        csv.write_record(columns.row(result))?;
    }
    csv.into_inner().map_err(|error| error.into_error())
}

/// The columns that follow [`TEXT_COLUMNS`], and differ from run to run.
struct Columns {
    metrics: Vec<Metric>,
    other_dimensions: Vec<Dimension>,
}

impl Columns {
    fn of(run: &StoredRun) -> Self {
        let mut other_dimensions = run.dimensions();
        other_dimensions
            .retain(|dimension| ![Dimension::INTENT, Dimension::CHANNEL].contains(dimension));
        Self {
            metrics: run.metrics(),
            other_dimensions,
        }
    }

    fn header(&self) -> Vec<String> {
        let mut header = TEXT_COLUMNS.map(str::to_owned).to_vec();
        for metric in &self.metrics {
            header.push(score_column(&metric.name, &TEXT_COLUMNS));
        }
        for dimension in &self.other_dimensions {
            let name = dimension.to_string();
            let is_taken = header.contains(&name);
            header.push(if is_taken {
                format!("dimension.{name}")
            } else {
                name
            });
        }
        header
    }

    fn row(&self, result: &StoredResult) -> Vec<String> {
        let texts: [_; TEXT_COLUMNS.len()] = [
            Some(result.level.noun()),
            Some(&*result.session_id),
            result.trace_id.as_deref(),
            result.dimensions.get(&Dimension::INTENT),
            result.dimensions.get(&Dimension::CHANNEL),
            result.unscored_reason.map(|reason| reason.as_str()),
            result.model.as_deref(),
            result.mode.map(|mode| mode.as_str()),
            result.rationale.as_deref(),
        ];
        let cell = |text: Option<&str>| text_cell(text.unwrap_or_default());
        let mut row = texts.map(cell).to_vec();
        for metric in &self.metrics {
            let score = result.scores.get(&metric.name);
            row.push(score.map(f64::to_string).unwrap_or_default());
        }
        for dimension in &self.other_dimensions {
            row.push(cell(result.dimensions.get(dimension)));
        }
        row
    }
}
