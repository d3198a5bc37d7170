//! Step Functions executions: starting them, redriving them, and finding out how they stand.

use af_config::Variables;
use af_model::text::{clip, digest, one_line};
use af_model::window::Time;
use aws_sdk_sfn::error::ProvideErrorMetadata;
use aws_sdk_sfn::primitives::DateTime;
use aws_sdk_sfn::types::{ExecutionStatus, HistoryEvent};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Result, RunRef, aws};

/// The state of the `run` machine whose output lists the night's agents.
const PLAN_STATE: &str = "Plan";

/// One agent's day within a night. It is also the input of the `agent` machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentExecution {
    pub run: RunRef,
    pub day: NaiveDate,
    /// Its name is fixed beforehand, so that it can be found again and cannot be started twice.
    pub name: String,
    pub arn: String,
    /// How many agents the night has, and so how many may share the judge.
    pub agents: usize,
}

impl AgentExecution {
    pub fn new(run: RunRef, day: NaiveDate, machine_arn: &str, agents: usize) -> Self {
        // A name has at most 80 characters, and is safe in logs only if they are plain ASCII.
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        let agent: String = run.agent_id.chars().map(plain).take(50).collect();
        let name = format!("{agent}-{day}-{}", digest(&[&run.owner, &run.run_id], 12));
        Self {
            arn: execution_arn(machine_arn, &name),
            name,
            run,
            day,
            agents,
        }
    }

    pub fn machine_arn(&self) -> String {
        self.arn
            .rsplit_once(':')
            .map_or("", |(machine, _)| machine)
            .replacen(":execution:", ":stateMachine:", 1)
    }
}

pub fn execution_arn(machine_arn: &str, name: &str) -> String {
    format!(
        "{}:{name}",
        machine_arn.replacen(":stateMachine:", ":execution:", 1)
    )
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Execution {
    pub arn: String,
    pub status: String,
    pub started_at: Option<Time>,
    pub stopped_at: Option<Time>,
    pub redriven_at: Option<Time>,
    pub error: Option<String>,
    pub cause: Option<String>,
}

impl Execution {
    pub fn is_running(&self) -> bool {
        matches!(&*self.status, "RUNNING" | "PENDING_REDRIVE")
    }

    pub fn succeeded(&self) -> bool {
        self.status == "SUCCEEDED"
    }

    /// Why it stopped short.
    pub fn reason(&self) -> String {
        self.cause
            .clone()
            .or(self.error.clone())
            .unwrap_or_else(|| format!("its execution is {}", self.status))
    }
}

/// The state that an execution is in, or stopped in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub step: Option<String>,
    /// The batch's own execution, if it is a batch that failed.
    pub failed_batch: Option<Execution>,
}

pub struct Executions(aws_sdk_sfn::Client);

impl Executions {
    pub fn new(variables: &Variables) -> Result<Self> {
        Ok(Self(aws::client!(aws_sdk_sfn, variables.aws()?)))
    }

    /// Returns the execution's ARN.
    pub async fn start(
        &self,
        machine_arn: &str,
        name: &str,
        input: &impl Serialize,
    ) -> Result<String> {
        let input = serde_json::to_string(input).unwrap_or_default();
        let started = self
            .0
            .start_execution()
            .state_machine_arn(machine_arn)
            .name(name)
            .input(input)
            .send()
            .await;
        Ok(started
            .map_err(|error| aws::fault("start an execution", &error))?
            .execution_arn)
    }

    /// Repeating it for the same stop redrives once.
    pub async fn redrive(&self, execution: &Execution) -> Result<()> {
        let token = digest(
            &[&execution.arn, &format!("{:?}", execution.stopped_at)],
            32,
        );
        let redriven = self
            .0
            .redrive_execution()
            .execution_arn(&execution.arn)
            .client_token(token)
            .send()
            .await;
        redriven
            .map(drop)
            .map_err(|error| aws::fault(&format!("redrive {}", execution.arn), &error))
    }

    /// `None` if it was never started.
    pub async fn describe(&self, arn: &str) -> Result<Option<Execution>> {
        let time = |time: &DateTime| Time::from_timestamp(time.secs(), time.subsec_nanos());
        match self.0.describe_execution().execution_arn(arn).send().await {
            Ok(found) => Ok(Some(Execution {
                arn: arn.to_owned(),
                status: found.status().as_str().to_owned(),
                started_at: time(found.start_date()),
                stopped_at: found.stop_date().and_then(time),
                redriven_at: found.redrive_date().and_then(time),
                error: found.error().map(str::to_owned),
                cause: found.cause().and_then(readable_cause),
            })),
            Err(error) if error.code() == Some("ExecutionDoesNotExist") => Ok(None),
            Err(error) => Err(aws::fault("describe an execution", &error)),
        }
    }

    /// The ARN of the machine's newest execution.
    pub async fn latest(&self, machine_arn: &str) -> Result<Option<String>> {
        let listed = self
            .0
            .list_executions()
            .state_machine_arn(machine_arn)
            .max_results(1)
            .send()
            .await;
        let listed = listed.map_err(|error| aws::fault("list executions", &error))?;
        Ok(listed
            .executions
            .into_iter()
            .next()
            .map(|execution| execution.execution_arn))
    }

    /// The agents that a night's plan chose. There are none until it has run.
    pub async fn agents_of(&self, night_arn: &str) -> Result<Vec<AgentExecution>> {
        let planned = |event: &HistoryEvent| {
            let exit = event
                .state_exited_event_details()
                .filter(|exit| exit.name() == PLAN_STATE)?;
            serde_json::from_value(
                serde_json::from_str::<Value>(exit.output()?).ok()?["agents"].take(),
            )
            .ok()
        };
        Ok(self
            .find_event(night_arn, false, planned)
            .await?
            .unwrap_or_default())
    }

    pub async fn position(&self, execution: &Execution) -> Result<Position> {
        let step = self.last_step(&execution.arn).await?;
        // A map's own error says only that some batch failed.
        if execution.error.as_deref() == Some("States.ExceedToleratedFailureThreshold")
            && let Some(batch) = self.failed_batch(&execution.arn).await?
        {
            return Ok(Position {
                step: self.last_step(&batch.arn).await?.or(step),
                failed_batch: Some(batch),
            });
        }
        Ok(Position {
            step,
            failed_batch: None,
        })
    }

    async fn last_step(&self, arn: &str) -> Result<Option<String>> {
        self.find_event(arn, true, |event| {
            Some(event.state_entered_event_details()?.name().to_owned())
        })
        .await
    }

    async fn failed_batch(&self, arn: &str) -> Result<Option<Execution>> {
        let maps = self
            .0
            .list_map_runs()
            .execution_arn(arn)
            .send()
            .await
            .map_err(|error| aws::fault("list map runs", &error))?;
        let Some(map) = maps.map_runs().first() else {
            return Ok(None);
        };
        let failed = self
            .0
            .list_executions()
            .map_run_arn(map.map_run_arn())
            .status_filter(ExecutionStatus::Failed)
            .max_results(1);
        match failed
            .send()
            .await
            .map_err(|error| aws::fault("list executions", &error))?
            .executions()
            .first()
        {
            Some(batch) => self.describe(batch.execution_arn()).await,
            None => Ok(None),
        }
    }

    async fn find_event<T>(
        &self,
        arn: &str,
        newest_first: bool,
        read: impl Fn(&HistoryEvent) -> Option<T>,
    ) -> Result<Option<T>> {
        let history = self
            .0
            .get_execution_history()
            .execution_arn(arn)
            .reverse_order(newest_first);
        let mut pages = history.into_paginator().send();
        while let Some(page) = pages
            .try_next()
            .await
            .map_err(|error| aws::fault("read an execution's history", &error))?
        {
            if let Some(found) = page.events().iter().find_map(&read) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

/// The words in a cause. Each layer, from the function to a parent execution, wraps them in JSON once more.
pub fn readable_cause(cause: &str) -> Option<String> {
    match serde_json::from_str::<Value>(cause) {
        Ok(wrapper) => ["errorMessage", "Cause", "Error", "Status"]
            .iter()
            .find_map(|key| readable_cause(wrapper[key].as_str()?)),
        Err(_) => (!cause.is_empty()).then(|| one_line(clip(cause, 2000))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cause_is_unwrapped_to_its_words() {
        let function = json!({"errorType": "Outage", "errorMessage": "the judge is down"});
        let child = json!({"Status": "FAILED", "Error": "Outage", "Cause": function.to_string()});
        let caught = json!({"Error": "States.TaskFailed", "Cause": child.to_string()});
        assert_eq!(
            readable_cause(&caught.to_string()).as_deref(),
            Some("the judge is down")
        );
        assert_eq!(
            readable_cause(r#"{"Error": "States.Timeout", "Cause": ""}"#).as_deref(),
            Some("States.Timeout")
        );
    }

    #[test]
    fn any_agent_gets_a_legal_execution_name() {
        let run = RunRef {
            run_id: "r".into(),
            agent_id: "ação.".repeat(25),
            owner: "arn:night".into(),
        };
        let machine = "arn:aws:states:sa-east-1:1:stateMachine:af-agent";
        let agent = AgentExecution::new(run, "2026-08-13".parse().unwrap(), machine, 1);
        assert!(agent.name.len() <= 80 && agent.name.starts_with("a__o_a__o_"));
        assert_eq!(
            agent.arn,
            format!(
                "arn:aws:states:sa-east-1:1:execution:af-agent:{}",
                agent.name
            )
        );
        assert_eq!(agent.machine_arn(), machine);
    }
}
