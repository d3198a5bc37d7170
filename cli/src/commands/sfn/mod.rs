//! `sfn start`, `sfn status` and `sfn redrive`. They need only AWS: no ledger, and none of the
//! night's secrets.

mod status;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use af_config::Variables;
use af_plan::execution::Input;
use af_step::executions::{Execution, Executions, execution_arn};
use af_step::{Fault, FaultKind, Result};
use chrono::Utc;
use serde_json::json;

use self::status::NightStatus;
use crate::args::{NightArgs, SfnArgs, SfnCommand};
use crate::output::Output;

/// `--wait` looks often at first, and less and less often as the night goes on.
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(15);
const POLL_INTERVAL_GROWTH: f64 = 1.2;
/// Step Functions shows a change within seconds, so this is generous.
const MAX_STALENESS: Duration = Duration::from_secs(30);

/// The `run` state machine.
struct RunMachine {
    executions: Executions,
    /// It is not needed when a command names an execution by its ARN.
    arn: Option<String>,
}

pub async fn run(variables: &Variables, args: SfnArgs, output: &Output) -> Result<ExitCode> {
    let machine = RunMachine {
        executions: Executions::new(variables.aws()?),
        arn: args
            .state_machine
            .or_else(|| variables.text("STATE_MACHINE_ARN")),
    };
    match args.command {
        SfnCommand::Status { execution } => {
            let night = machine.find(execution.as_deref()).await?;
            Ok(NightStatus::of(&machine.executions, night)
                .await?
                .show(output))
        }
        SfnCommand::Start { night, wait } => {
            let arn = machine.start(night).await?;
            machine.follow("Started", &arn, wait, output).await
        }
        SfnCommand::Redrive {
            execution,
            agent_id,
            wait,
        } => {
            let night = machine.find(execution.as_deref()).await?;
            machine.redrive(&night, agent_id.as_deref()).await?;
            machine.follow("Redrove", &night.arn, wait, output).await
        }
    }
}

impl RunMachine {
    fn arn(&self) -> Result<&str> {
        self.arn.as_deref().ok_or_else(|| {
            FaultKind::Misconfigured.because(
                "set STATE_MACHINE_ARN or --state-machine to the stack's RunMachineArn output",
            )
        })
    }

    /// Starts a night, and returns its ARN.
    async fn start(&self, args: NightArgs) -> Result<String> {
        let input = Input {
            agents: args.agent_id,
            date: args.date,
            force: args.force,
            fresh: args.selection.fresh,
            trial: args.trial,
            limit: args.selection.limit,
            source: Some(args.selection.from.source),
            input: args.selection.from.input,
            ..Input::default()
        };
        let now = Utc::now().format("%Y%m%dT%H%M%SZ");
        let name = format!("manual-{now}-{:04x}", fastrand::u16(..));
        let arn = self.executions.start(self.arn()?, &name, &input).await?;
        self.wait_until_shown(&arn, |_| true).await;
        Ok(arn)
    }

    /// Finds a night by its name or its ARN, or else the latest.
    async fn find(&self, name_or_arn: Option<&str>) -> Result<Execution> {
        let arn = match name_or_arn {
            Some(arn) if arn.starts_with("arn:") => arn.to_owned(),
            Some(name) => execution_arn(self.arn()?, name),
            None => {
                let latest = self.executions.latest(self.arn()?).await?;
                latest.ok_or_else(|| not_found("execution yet"))?
            }
        };
        let execution = self.executions.describe(&arn).await?;
        execution.ok_or_else(|| not_found(&format!("execution {arn}")))
    }

    /// Redrives the night, or only one agent's executions in it.
    async fn redrive(&self, night: &Execution, agent_id: Option<&str>) -> Result<()> {
        let mut failed = match agent_id {
            Some(agent_id) => self.executions_of(night, agent_id).await?,
            None => vec![night.clone()],
        };
        failed.retain(|execution| !execution.is_running() && !execution.succeeded());
        if failed.is_empty() {
            let reason = match agent_id {
                Some(agent_id) => format!("it has no failed agent `{agent_id}`"),
                None => format!("it is {}", night.status),
            };
            return Err(FaultKind::BadRequest
                .because(format!("nothing to redrive in {}: {reason}", night.arn)));
        }
        for execution in &failed {
            self.executions.redrive(execution).await?;
            let is_redriven = |now: &Execution| now.redriven_at != execution.redriven_at;
            self.wait_until_shown(&execution.arn, is_redriven).await;
        }
        Ok(())
    }

    /// Waits until an execution's description shows a change that has just been made. Descriptions
    /// are eventually consistent, so `--wait` or `sfn status` could otherwise report the old state.
    async fn wait_until_shown(&self, arn: &str, is_changed: impl Fn(&Execution) -> bool) {
        let started = Instant::now();
        while started.elapsed() < MAX_STALENESS {
            match self.executions.describe(arn).await {
                Ok(Some(execution)) if is_changed(&execution) => return,
                Ok(_) => tokio::time::sleep(FIRST_POLL_INTERVAL).await,
                // The change itself has been made, by a key that need not be allowed to look.
                Err(_) => return,
            }
        }
    }

    async fn executions_of(&self, night: &Execution, agent_id: &str) -> Result<Vec<Execution>> {
        let mut found = Vec::new();
        for agent in self.executions.agents_of(&night.arn).await? {
            if agent.run.agent_id == agent_id {
                found.extend(self.executions.describe(&agent.arn).await?);
            }
        }
        Ok(found)
    }

    /// Says what was done to a night, and with `wait` also shows how that ends.
    async fn follow(
        &self,
        done: &str,
        night_arn: &str,
        wait: bool,
        output: &Output,
    ) -> Result<ExitCode> {
        if !wait {
            output.result(&json!({"arn": night_arn}), || {
                format!("{done} {night_arn}\nFollow it with `af-evaluator sfn status`.")
            });
            return Ok(ExitCode::SUCCESS);
        }
        tracing::info!("{done} {night_arn}");
        Ok(self.wait_for_end(night_arn).await?.show(output))
    }

    async fn wait_for_end(&self, night_arn: &str) -> Result<NightStatus> {
        let mut interval = FIRST_POLL_INTERVAL;
        loop {
            let night = self.find(Some(night_arn)).await?;
            // An agent that was redriven alone can be at work while the night is not.
            if !night.is_running() {
                let status = NightStatus::of(&self.executions, night).await?;
                if !status.is_running() {
                    return Ok(status);
                }
            }
            tokio::time::sleep(interval).await;
            interval = interval
                .mul_f64(POLL_INTERVAL_GROWTH)
                .min(MAX_POLL_INTERVAL);
        }
    }
}

fn not_found(what: &str) -> Fault {
    FaultKind::BadRequest.because(format!(
        "there is no {what}. `af-evaluator sfn start` starts one"
    ))
}
