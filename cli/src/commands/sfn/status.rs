//! How a night on Step Functions stands. The keys of its JSON are an interface.

use std::process::ExitCode;

use af_model::ids::RunId;
use af_step::executions::{AgentExecution, Execution, Executions};
use af_step::{FaultKind, Result};
use chrono::NaiveDate;
use serde::Serialize;

use crate::output::{Output, or_dash, table};

#[derive(Serialize)]
pub struct NightStatus {
    #[serde(flatten)]
    execution: Execution,
    step: Option<String>,
    agents: Vec<AgentStatus>,
}

#[derive(Serialize)]
struct AgentStatus {
    agent_id: String,
    day: NaiveDate,
    run_id: RunId,
    arn: String,
    /// The status of its execution, or `NOT_STARTED`.
    status: String,
    /// The state that it is in, or failed in.
    step: Option<String>,
    error: Option<String>,
    cause: Option<String>,
}

impl NightStatus {
    pub async fn of(executions: &Executions, execution: Execution) -> Result<Self> {
        let mut agents = Vec::new();
        for agent in executions.agents_of(&execution.arn).await? {
            agents.push(AgentStatus::of(executions, agent).await?);
        }
        let step = if execution.succeeded() {
            None
        } else {
            executions.position(&execution).await?.step
        };
        Ok(Self {
            execution,
            step,
            agents,
        })
    }

    pub fn is_running(&self) -> bool {
        self.execution.is_running() || self.agents.iter().any(|agent| agent.status == "RUNNING")
    }

    /// Prints the status, and returns the exit status that goes with it.
    pub fn show(&self, output: &Output) -> ExitCode {
        output.result(self, || self.describe());
        if self.has_failed() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        }
    }

    /// A night whose agents were redriven one by one stays FAILED in the console, although its work
    /// is done.
    fn has_failed(&self) -> bool {
        let every_agent_succeeded =
            !self.agents.is_empty() && self.agents.iter().all(|agent| agent.status == "SUCCEEDED");
        !(self.is_running() || self.execution.succeeded() || every_agent_succeeded)
    }

    fn describe(&self) -> String {
        let execution = &self.execution;
        let mut text = format!("{}\n{}", execution.arn, execution.status);
        if let Some(step) = &self.step {
            text += &format!(" at {step}");
        }
        text += "\n\n";
        if self.agents.is_empty() {
            return text
                + match &execution.cause {
                    Some(cause) => cause,
                    None if execution.succeeded() => "Every day was published already.",
                    None => "No agent is planned yet.",
                };
        }

        let header = ["AGENT", "DAY", "STATUS", "STEP", "RUN"];
        text += &table(header, self.agents.iter().map(AgentStatus::table_row));
        for agent in &self.agents {
            if let Some(error) = &agent.error {
                text += &format!(
                    "\n{}: {error}: {}\n",
                    agent.agent_id,
                    or_dash(agent.cause.as_ref())
                );
            }
        }
        if self.has_failed() {
            text += &format!(
                "\nFix the cause, then run `af-evaluator {}`.",
                self.next_command()
            );
        }
        text
    }

    fn next_command(&self) -> &'static str {
        let needs_new_run =
            |agent: &AgentStatus| agent.error.as_deref() == Some(FaultKind::StartAnew.as_str());
        if self.agents.iter().any(needs_new_run) {
            "sfn start --date DAY"
        } else {
            "sfn redrive"
        }
    }
}

impl AgentStatus {
    async fn of(executions: &Executions, agent: AgentExecution) -> Result<Self> {
        let execution = executions.describe(&agent.arn).await?;
        let mut status = Self {
            agent_id: agent.run.agent_id,
            day: agent.day,
            run_id: agent.run.run_id,
            arn: agent.arn,
            status: "NOT_STARTED".to_owned(),
            step: None,
            error: None,
            cause: None,
        };
        let Some(execution) = execution else {
            return Ok(status);
        };
        status.status = execution.status.clone();
        if !execution.succeeded() {
            let position = executions.position(&execution).await?;
            let innermost = position.failed_batch.unwrap_or(execution);
            status.step = position.step;
            status.error = innermost.error;
            status.cause = innermost.cause;
        }
        Ok(status)
    }

    fn table_row(&self) -> [String; 5] {
        [
            self.agent_id.clone(),
            self.day.to_string(),
            self.status.clone(),
            or_dash(self.step.as_ref()),
            self.run_id.to_string(),
        ]
    }
}
