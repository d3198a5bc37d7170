//! `af-evaluator`: the commands, and the runner that calls the steps in one process.

mod args;
mod commands;
mod output;
mod preview;
mod progress;
mod runner;

use std::process::ExitCode;

use af_model::fault::FaultKind;
use clap::Parser;

use crate::args::Args;
use crate::output::Output;

/// Bad usage or settings. The argument parser uses the same status.
const BAD_SETTINGS: u8 = 2;

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    let output = Output::new(args.json);
    match commands::dispatch(args.command, &output).await {
        Ok(status) => status,
        Err(fault) => {
            output.error(&fault);
            if fault.kind == FaultKind::Misconfigured {
                BAD_SETTINGS.into()
            } else {
                ExitCode::FAILURE
            }
        }
    }
}
