//! One module for each family of commands.

mod calibrate;
mod database;
mod demo;
mod doctor;
mod dry_run;
mod history;
mod init;
mod inspect;
mod label;
mod night;
mod report;
mod sfn;
mod show_config;

use std::process::ExitCode;

use af_config::{Settings, Variables};
use af_monitor::Monitor;
use af_step::{Context, Result};
use clap::CommandFactory;

use crate::args::{Args, Command};
use crate::output::Output;

pub async fn dispatch(command: Command, output: &Output) -> Result<ExitCode> {
    let settings = || Settings::new(Variables::load()?);
    let context = async || Context::open_to_read(settings()?).await;
    match command {
        Command::Demo { real_judge } => {
            return demo::run(Variables::load()?, real_judge, output).await;
        }
        Command::RunAgents(args) => return night::run_agents(settings()?, args, output).await,
        Command::Run(args) => return night::run(settings()?, args, output).await,
        Command::Sfn(args) => return sfn::run(&Variables::load()?, args, output).await,
        Command::Doctor {
            agent_id,
            date,
            from,
        } => {
            let request = af_plan::Request {
                date,
                agents: agent_id,
                ..night::request_from(&from)
            };
            return doctor::run(settings()?, &request, output).await;
        }
        Command::ShowConfig => return Ok(show_config::run(&settings()?, output)),
        Command::Runs { limit } => history::runs(&context().await?, limit, output).await?,
        Command::Progress { run_id, events } => {
            history::progress(&context().await?, &run_id, events, output).await?
        }
        Command::Report(args) => report::run(&context().await?, args, output).await?,
        Command::Label(args) => label::run(&context().await?, args, output).await?,
        Command::Calibrate(args) => calibrate::run(Variables::load()?, args, output).await?,
        Command::Inspect(args) => inspect::run(&settings()?, args, output).await?,
        Command::Monitor { host, port } => {
            let monitor = Monitor::bind(settings()?, &host, port).await?;
            let url = format!("http://{}/ui", monitor.address);
            output.result(&serde_json::json!({"url": url}), || {
                format!("The monitor is at {url}")
            });
            // It holds nothing to save, but as a container's first process it has to end itself.
            tokio::select! { ended = monitor.serve() => ended?, () = crate::runner::signal() => () }
        }
        Command::Init => init::run(output)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "af-evaluator", &mut script);
            let script = String::from_utf8_lossy(&script);
            output.result(&script, || script.to_string());
        }
        Command::Purge { older_than } => {
            database::purge(&context().await?, older_than, output).await?
        }
        Command::InitDb => database::init(&Context::unchecked(settings()?)?, output).await?,
        Command::ResetDb { yes } => {
            database::reset(&Context::unchecked(settings()?)?, yes, output).await?
        }
    }
    Ok(ExitCode::SUCCESS)
}
