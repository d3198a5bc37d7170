//! One module for each command, or family of commands.

mod calibrate;
mod compare;
mod database;
mod demo;
mod doctor;
mod dry_run;
mod history;
mod init;
mod inspect;
mod label;
mod monitor;
mod night;
mod period;
mod report;
mod sfn;
mod show_config;

use std::process::ExitCode;

use af_config::{Settings, Variables};
use af_db::DbOptions;
use af_ledger::{Ledger, Purpose};
use af_model::ids::RunId;
use af_model::run::StoredRun;
use af_step::{FaultKind, Result};
use clap::CommandFactory;
use clap_complete::Shell;

pub use self::calibrate::ScoreChoice;
use crate::args::{Args, Command};
use crate::output::Output;

/// Runs a command, and returns the exit status.
pub async fn dispatch(command: Command, output: &Output) -> Result<ExitCode> {
    let settings = || Settings::new(Variables::load()?);
    match command {
        // These can run to their end and still have a failure to report.
        Command::Demo { real_judge } => {
            return demo::run(Variables::load()?, real_judge, output).await;
        }
        Command::RunAgents(args) => return night::run_agents(settings()?, args, output).await,
        Command::Run(args) => return night::run_period(settings()?, args, output).await,
        Command::Sfn(args) => return sfn::run(&Variables::load()?, args, output).await,
        Command::Doctor(args) => return doctor::run(&settings()?, args, output).await,
        Command::Compare(args) => return compare::run(&settings()?, args, output).await,
        Command::ShowConfig { built_in: None } => {
            return Ok(show_config::run(&settings()?, output));
        }

        Command::ShowConfig {
            built_in: Some(name),
        } => show_config::built_in(&name, output)?,
        Command::Runs { limit } => history::runs(&settings()?, limit, output).await?,
        Command::Progress { run_id, events } => {
            history::progress(&settings()?, &run_id, events, output).await?
        }
        Command::Report(args) => report::run(&settings()?, args, output).await?,
        Command::Label(args) => label::run(&settings()?, args, output).await?,
        Command::Calibrate(args) => calibrate::run(Variables::load()?, args, output).await?,
        Command::Inspect(args) => inspect::run(&settings()?, args, output).await?,
        Command::Monitor { host, port } => monitor::run(&settings()?, &host, port, output).await?,
        Command::Init => init::run(output)?,
        Command::Completions { shell } => print_completions(shell, output),
        Command::Purge(args) => database::purge(&settings()?, args, output).await?,
        Command::InitDb => database::init(&settings()?, output).await?,
        Command::ResetDb { yes } => database::reset(&settings()?, yes, output).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Opens the ledger for a command that is not a run.
async fn open_ledger(settings: &Settings) -> Result<Ledger> {
    Ledger::open(DbOptions::from_settings(settings)?, Purpose::Look).await
}

/// Returns the run that a command names.
async fn find_run(ledger: &Ledger, run_id: &RunId) -> Result<StoredRun> {
    ledger.run(run_id).await?.ok_or_else(|| {
        FaultKind::BadRequest.because(format!(
            "there is no run `{run_id}`: `af-evaluator runs` lists them"
        ))
    })
}

fn print_completions(shell: Shell, output: &Output) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "af-evaluator", &mut script);
    let script = String::from_utf8_lossy(&script);
    output.result(&script, || script.to_string());
}
