//! `calibrate`: how well a judge agrees with labels, from a filled-in sheet or from labelled conversations.

mod labelled;
mod scored_run;
mod sheet;
mod trial;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use af_config::{Settings, Variables};
use af_model::stats::agreement::Agreement;
use af_step::{Context, Fault, FaultKind, Result};

use super::report::metric_names;
use crate::args::Calibrate;
use crate::output::{Output, or_dash, table};

const LARGEST_FILE: u64 = 256 << 20;

pub async fn run(variables: Variables, args: Calibrate, output: &Output) -> Result<()> {
    let bytes = read(&args.file)?;
    let is_named_json = args
        .file
        .extension()
        .is_some_and(|ending| ending.to_string_lossy().to_lowercase().contains("json"));
    if is_named_json || bytes.trim_ascii_start().starts_with(b"{") {
        let text = std::str::from_utf8(&bytes)
            .map_err(|_| wrong(&args.file, "it is not UTF-8. Save it as that"))?;
        return trial::run(variables, text, &args, output).await;
    }
    if !args.against.is_empty() || args.limit.is_some() || args.level.is_some() {
        return Err(wrong(
            &args.file,
            "--against, --limit and --level need labelled conversations, as JSON Lines",
        ));
    }
    // Only ids and numbers are read from a sheet, so the encoding of its other cells does not matter.
    let rows = sheet::read(&String::from_utf8_lossy(&bytes))
        .map_err(|problem| wrong(&args.file, &problem))?;
    scored_run::run(
        &Context::open_to_read(Settings::new(variables)?).await?,
        &args.file,
        &rows,
        output,
    )
    .await
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let decode = |file| {
        encoding_rs_io::DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(file)
    };
    match std::fs::File::open(path)
        .and_then(|file| decode(file).take(LARGEST_FILE + 1).read_to_end(&mut bytes))
    {
        Ok(length) if length as u64 > LARGEST_FILE => {
            Err(wrong(path, "it is over 256 MiB. Use a part of it"))
        }
        Ok(_) => Ok(bytes),
        Err(error) => Err(wrong(path, &error.to_string())),
    }
}

fn wrong(path: &Path, problem: &str) -> Fault {
    FaultKind::Misconfigured.because(format!("{}: {problem}", path.display()))
}

fn agreement_table(metrics: &BTreeMap<String, Agreement>) -> String {
    let row = |name: String| {
        let it = &metrics[&name];
        let figures = [
            Some(it.bias),
            Some(it.mean_absolute_error),
            Some(it.agreement),
            it.kappa,
            it.auc,
        ];
        [name, it.n.to_string()]
            .into_iter()
            .chain(figures.map(or_dash))
    };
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
        metric_names(metrics.keys()).into_iter().map(row),
    )
}
