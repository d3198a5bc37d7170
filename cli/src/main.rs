//! `af-evaluator`: the commands, and the runner that calls the steps in one process.

mod args;
mod commands;
mod describe;
mod forecast;
mod output;
mod preview;
mod problems;
mod progress;
mod runner;
mod signals;
mod spreadsheet;

use std::process::ExitCode;

use af_model::fault::FaultKind;
use clap::Parser;

use crate::args::Args;
use crate::output::Output;

/// The exit status for bad usage or settings. The argument parser uses the same one.
const BAD_USAGE: u8 = 2;

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    let output = Output::new(args.json);
    match commands::dispatch(args.command, &output).await {
        Ok(status) => status,
        Err(fault) => {
            output.fault(&fault);
            match fault.kind {
                FaultKind::Misconfigured | FaultKind::BadRequest => BAD_USAGE.into(),
                _ => ExitCode::FAILURE,
            }
        }
    }
}
