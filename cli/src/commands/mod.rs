//! One module for each family of commands.

mod database;
mod demo;
mod history;
mod night;
mod sfn;
mod show_config;

use std::process::ExitCode;

use af_config::{Settings, Variables};
use af_step::{Context, Result};

use crate::args::Command;
use crate::output::Output;

pub async fn dispatch(command: Command, output: &Output) -> Result<ExitCode> {
    let variables = Variables::load()?;
    let settings = || Settings::new(variables.clone());
    let context = async || Context::open(settings()?).await;
    match command {
        Command::Demo { real_judge } => return demo::run(variables.clone(), real_judge, output).await,
        Command::RunAgents(args) => return night::run_agents(settings()?, args, output).await,
        Command::Run(args) => return night::run(settings()?, args, output).await,
        Command::Sfn(args) => return sfn::run(&variables, args, output).await,
        Command::ShowConfig => return Ok(show_config::run(&settings()?, output)),
        Command::Runs { limit } => history::runs(&context().await?, limit, output).await?,
        Command::Progress { run_id, events } => {
            history::progress(&context().await?, &run_id, events, output).await?
        }
        Command::InitDb => database::init(&context().await?, output).await?,
        Command::ResetDb { yes } => database::reset(&context().await?, yes, output).await?,
    }
    Ok(ExitCode::SUCCESS)
}
