//! `sfn start | status | redrive`. They need only AWS: no ledger, and none of the night's secrets.

use std::process::ExitCode;
use std::time::Duration;

use af_config::Variables;
use af_plan::execution::Input;
use af_step::executions::{AgentExecution, Execution, Executions, execution_arn};
use af_step::{FaultKind, Result};
use chrono::{NaiveDate, Utc};
use serde::Serialize;
use serde_json::json;

use crate::args::{Night, Sfn, SfnCommand};
use crate::output::{Output, or_dash, table};

const NOT_STARTED: &str = "NOT_STARTED";

#[derive(Serialize)]
struct NightStatus {
    #[serde(flatten)]
    execution: Execution,
    step: Option<String>,
    agents: Vec<AgentStatus>,
}

#[derive(Serialize)]
struct AgentStatus {
    agent_id: String,
    day: NaiveDate,
    run_id: String,
    arn: String,
    status: String,
    /// Where it is, or where it failed.
    step: Option<String>,
    error: Option<String>,
    cause: Option<String>,
}

struct Machine {
    executions: Executions,
    arn: Option<String>,
}

pub async fn run(variables: &Variables, args: Sfn, output: &Output) -> Result<ExitCode> {
    let arn = args
        .state_machine
        .or_else(|| variables.text("STATE_MACHINE_ARN"));
    let machine = Machine {
        executions: Executions::new(variables)?,
        arn,
    };
    let (night, done, wait) = match args.command {
        SfnCommand::Status { execution } => {
            return machine
                .show(&machine.find(execution).await?.arn, false, output)
                .await;
        }
        SfnCommand::Start { night, wait } => (machine.start(night).await?, "Started", wait),
        SfnCommand::Redrive {
            execution,
            agent_id,
            wait,
        } => {
            let night = machine.find(execution).await?;
            machine.redrive(&night, agent_id.as_deref()).await?;
            (night.arn, "Redrove", wait)
        }
    };
    if wait {
        tracing::info!("{done} {night}");
        return machine.show(&night, true, output).await;
    }
    output.result(&json!({"arn": night}), || {
        format!("{done} {night}\nFollow it with `af-evaluator sfn status`.")
    });
    Ok(ExitCode::SUCCESS)
}

impl Machine {
    fn arn(&self) -> Result<&str> {
        let unset = || {
            FaultKind::Misconfigured.because(
                "set STATE_MACHINE_ARN or --state-machine to the stack's RunMachineArn output",
            )
        };
        self.arn.as_deref().ok_or_else(unset)
    }

    async fn start(
        &self,
        Night {
            agent_id: agents,
            date,
            force,
            trial,
            common,
        }: Night,
    ) -> Result<String> {
        let input = Input {
            agents,
            date,
            force,
            trial,
            limit: common.limit,
            source: Some(common.from.source),
            input: common.from.input,
            ..Input::default()
        };
        let name = format!(
            "manual-{}-{:04x}",
            Utc::now().format("%Y%m%dT%H%M%SZ"),
            fastrand::u16(..)
        );
        self.executions.start(self.arn()?, &name, &input).await
    }

    async fn find(&self, execution: Option<String>) -> Result<Execution> {
        let missing = |what: &str| {
            FaultKind::Misconfigured.because(format!(
                "there is no {what}. `af-evaluator sfn start` starts one"
            ))
        };
        let arn = match execution {
            Some(arn) if arn.starts_with("arn:") => arn,
            Some(name) => execution_arn(self.arn()?, &name),
            None => self
                .executions
                .latest(self.arn()?)
                .await?
                .ok_or_else(|| missing("execution yet"))?,
        };
        self.executions
            .describe(&arn)
            .await?
            .ok_or_else(|| missing(&format!("execution {arn}")))
    }

    async fn redrive(&self, night: &Execution, agent_id: Option<&str>) -> Result<()> {
        let mut chosen = Vec::from_iter(agent_id.is_none().then(|| night.clone()));
        if let Some(agent_id) = agent_id {
            for agent in self
                .executions
                .agents_of(&night.arn)
                .await?
                .iter()
                .filter(|agent| agent.run.agent_id == agent_id)
            {
                chosen.extend(self.executions.describe(&agent.arn).await?);
            }
        }
        chosen.retain(|execution| !execution.is_running() && !execution.succeeded());
        if chosen.is_empty() {
            let what = agent_id.map_or_else(
                || format!("it is {}", night.status),
                |id| format!("it has no failed agent `{id}`"),
            );
            return Err(FaultKind::Misconfigured
                .because(format!("nothing to redrive in {}: {what}", night.arn)));
        }
        for execution in &chosen {
            self.executions.redrive(execution).await?;
        }
        Ok(())
    }

    /// The status is a failure if the night is over and has not finished every agent.
    async fn show(&self, night_arn: &str, wait: bool, output: &Output) -> Result<ExitCode> {
        let mut pause = Duration::from_millis(500);
        let night = loop {
            let execution = self.find(Some(night_arn.to_owned())).await?;
            if !(wait && execution.is_running()) {
                let night = self.status(execution).await?;
                if !(wait && night.is_running()) {
                    break night;
                }
            }
            tokio::time::sleep(pause).await;
            pause = pause.mul_f64(1.2).min(Duration::from_secs(15));
        };
        output.result(&night, || night.describe());
        Ok(if night.is_running() || night.is_finished() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    async fn status(&self, execution: Execution) -> Result<NightStatus> {
        let mut agents = Vec::new();
        for agent in self.executions.agents_of(&execution.arn).await? {
            agents.push(self.agent_status(agent).await?);
        }
        let step = if execution.succeeded() {
            None
        } else {
            self.executions.position(&execution).await?.step
        };
        Ok(NightStatus {
            execution,
            step,
            agents,
        })
    }

    async fn agent_status(
        &self,
        AgentExecution { run, day, arn, .. }: AgentExecution,
    ) -> Result<AgentStatus> {
        let found = self.executions.describe(&arn).await?;
        let status = found
            .as_ref()
            .map_or(NOT_STARTED, |execution| &execution.status)
            .to_owned();
        let (mut step, mut error, mut cause) = (None, None, None);
        if let Some(execution) = found.filter(|execution| !execution.succeeded()) {
            let position = self.executions.position(&execution).await?;
            let deepest = position.failed_batch.unwrap_or(execution);
            (step, error, cause) = (position.step, deepest.error, deepest.cause);
        }
        Ok(AgentStatus {
            agent_id: run.agent_id,
            day,
            run_id: run.run_id,
            arn,
            status,
            step,
            error,
            cause,
        })
    }
}

impl NightStatus {
    fn is_running(&self) -> bool {
        self.execution.is_running() || self.agents.iter().any(|agent| agent.status == "RUNNING")
    }

    /// A night whose agents were redriven one by one stays FAILED in the console, though its work is done.
    fn is_finished(&self) -> bool {
        self.execution.succeeded()
            || !self.agents.is_empty()
                && self.agents.iter().all(|agent| agent.status == "SUCCEEDED")
    }

    fn describe(&self) -> String {
        let at = self
            .step
            .as_ref()
            .map(|step| format!(" at {step}"))
            .unwrap_or_default();
        let mut text = format!("{}\n{}{at}\n\n", self.execution.arn, self.execution.status);
        if self.agents.is_empty() {
            let nothing = if self.execution.succeeded() {
                "Every day was published already."
            } else {
                "No agent is planned yet."
            };
            return text + self.execution.cause.as_deref().unwrap_or(nothing);
        }
        let row = |agent: &AgentStatus| {
            [
                agent.agent_id.clone(),
                agent.day.to_string(),
                agent.status.clone(),
                or_dash(agent.step.as_ref()),
                agent.run_id.clone(),
            ]
        };
        text += &table(
            ["AGENT", "DAY", "STATUS", "STEP", "RUN"],
            self.agents.iter().map(row),
        );
        for agent in self.agents.iter().filter(|agent| agent.error.is_some()) {
            text += &format!(
                "\n{}: {}: {}\n",
                agent.agent_id,
                or_dash(agent.error.as_ref()),
                or_dash(agent.cause.as_ref())
            );
        }
        if !self.is_running() && !self.is_finished() {
            let anew = self
                .agents
                .iter()
                .any(|agent| agent.error.as_deref() == Some(FaultKind::StartAnew.as_str()));
            text += if anew {
                "\nMend the cause, then run `af-evaluator sfn start --date DAY`."
            } else {
                "\nMend the cause, then run `af-evaluator sfn redrive`."
            };
        }
        text
    }
}
