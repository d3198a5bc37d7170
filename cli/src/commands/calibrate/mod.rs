//! `calibrate`: measures how well a judge agrees with labels, which come from a filled-in sheet, from
//! Langfuse, or from labelled conversations.

mod disagreements;
mod labelled;
mod langfuse;
mod locate;
mod scored_run;
mod sheet;
mod stored;
mod try_judge;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use af_config::{Settings, Variables};
use af_model::judging::Metric;
use af_model::stats::agreement::Agreement;
use af_step::{Fault, FaultKind, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub use self::langfuse::ScoreChoice;
use super::open_ledger;
use crate::args::CalibrateArgs;
use crate::describe::in_metric_order;
use crate::output::{Output, or_dash, table};

/// The file is read whole.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The agreement on each metric, by name.
type Agreements = BTreeMap<String, Agreement>;

pub async fn run(variables: Variables, args: CalibrateArgs, output: &Output) -> Result<()> {
    let settings = Settings::new(variables)?;
    let calibration = match &args.file {
        None => {
            check_no_judge_is_asked_for(&args)?;
            stored::against_langfuse(&settings, &open_ledger(&settings).await?, &args).await?
        }
        Some(path) => {
            let bytes = read_file(path)?;
            if is_json_lines(path, &bytes) {
                drop(bytes);
                return try_judge::run(&settings, path, &args, output).await;
            }
            check_no_judge_is_asked_for(&args).map_err(|fault| bad_file(path, &fault.message))?;
            // Only ids and numbers are read from a sheet, so other cells' encoding does not matter.
            let rows = sheet::read(&String::from_utf8_lossy(&bytes))
                .map_err(|problem| bad_file(path, &problem))?;
            let ledger = open_ledger(&settings).await?;
            stored::against_sheet(&settings, &ledger, &args, path, &rows).await?
        }
    };
    output.result(&calibration, || calibration.describe());
    Ok(())
}

fn check_no_judge_is_asked_for(args: &CalibrateArgs) -> Result<()> {
    if !args.against.is_empty() || args.limit.is_some() || args.level.is_some() {
        let problem = "--against, --limit and --level need labelled conversations, as JSON Lines";
        return Err(FaultKind::BadRequest.because(problem));
    }
    Ok(())
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let bytes = read_decoded(path).map_err(|error| bad_file(path, &error.to_string()))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(bad_file(path, "it is over 256 MiB. Use a part of it"));
    }
    Ok(bytes)
}

/// Reads a file as UTF-8, or as the encoding that its byte-order mark names, up to just past the
/// size limit.
fn read_decoded(path: &Path) -> io::Result<Vec<u8>> {
    let decoder = DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(File::open(path)?);
    let mut bytes = Vec::new();
    decoder.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_json_lines(path: &Path, bytes: &[u8]) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    extension.to_lowercase().contains("json") || bytes.trim_ascii_start().starts_with(b"{")
}

fn bad_file(path: &Path, problem: &str) -> Fault {
    FaultKind::BadRequest.because(format!("{}: {problem}", path.display()))
}

fn agreement_table(agreements: &Agreements) -> String {
    let mut rows = Vec::new();
    for name in in_metric_order(agreements.keys()) {
        let agreement = &agreements[name];
        rows.push([
            Metric::title_of(name).to_owned(),
            agreement.n.to_string(),
            agreement.bias.to_string(),
            agreement.mean_absolute_error.to_string(),
            agreement.agreement.to_string(),
            or_dash(agreement.kappa),
            or_dash(agreement.auc),
        ]);
    }
    table(
        [
            "METRIC",
            "N",
            "BIAS",
            "MEAN ERROR",
            "AGREEMENT",
            "KAPPA",
            "AUC",
        ],
        rows,
    )
}
