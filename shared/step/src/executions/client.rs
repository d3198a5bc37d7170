//! The calls to Step Functions.

use af_config::AwsAccess;
use af_model::text::digest;
use af_model::time::Time;
use aws_sdk_sfn::error::ProvideErrorMetadata;
use aws_sdk_sfn::primitives::DateTime;
use aws_sdk_sfn::types::{ExecutionStatus, HistoryEvent};
use serde::{Deserialize, Serialize};

use super::{AgentExecution, Execution, readable_cause};
use crate::{FaultKind, Result, aws};

/// The state of the `run` machine whose output lists the night's agents.
const PLAN_STATE: &str = "Plan";
/// The error of a map in which a batch has failed. It does not say which, or why.
const MAP_FAILED: &str = "States.ExceedToleratedFailureThreshold";

/// A client for Step Functions.
pub struct Executions(aws_sdk_sfn::Client);

/// Where an execution is, or where it stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// The name of the state.
    pub step: Option<String>,
    /// The batch's own execution, if it is a batch that failed.
    pub failed_batch: Option<Execution>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    OldestFirst,
    NewestFirst,
}

impl Executions {
    /// Makes a client. It sends nothing yet.
    pub fn new(access: AwsAccess) -> Self {
        Self(aws::client!(aws_sdk_sfn, access))
    }

    /// Starts an execution, and returns its ARN.
    pub async fn start(
        &self,
        machine_arn: &str,
        name: &str,
        input: &impl Serialize,
    ) -> Result<String> {
        let input = serde_json::to_string(input).map_err(|error| {
            FaultKind::BadRequest.because(format!("the input cannot be written: {error}"))
        })?;
        let request = self
            .0
            .start_execution()
            .state_machine_arn(machine_arn)
            .name(name)
            .input(input);
        let started = request
            .send()
            .await
            .map_err(|error| aws::fault("start an execution", &error))?;
        Ok(started.execution_arn)
    }

    /// Redrives an execution. Repeating this for the same stop redrives it only once.
    pub async fn redrive(&self, execution: &Execution) -> Result<()> {
        let token = digest(
            &[&execution.arn, &format!("{:?}", execution.stopped_at)],
            32,
        );
        let request = self
            .0
            .redrive_execution()
            .execution_arn(&execution.arn)
            .client_token(token);
        request
            .send()
            .await
            .map_err(|error| aws::fault(&format!("redrive {}", execution.arn), &error))?;
        Ok(())
    }

    /// Describes an execution, or returns `None` if it was never started.
    pub async fn describe(&self, arn: &str) -> Result<Option<Execution>> {
        match self.0.describe_execution().execution_arn(arn).send().await {
            Ok(found) => Ok(Some(Execution {
                arn: arn.to_owned(),
                status: found.status().as_str().to_owned(),
                started_at: to_time(found.start_date()),
                stopped_at: found.stop_date().and_then(to_time),
                redriven_at: found.redrive_date().and_then(to_time),
                error: found.error().map(str::to_owned),
                cause: found.cause().and_then(readable_cause),
            })),
            Err(error) if error.code() == Some("ExecutionDoesNotExist") => Ok(None),
            Err(error) => Err(aws::fault("describe an execution", &error)),
        }
    }

    /// Returns the ARN of a state machine's newest execution.
    pub async fn latest(&self, machine_arn: &str) -> Result<Option<String>> {
        let request = self
            .0
            .list_executions()
            .state_machine_arn(machine_arn)
            .max_results(1);
        let listed = request
            .send()
            .await
            .map_err(|error| aws::fault("list executions", &error))?;
        let newest = listed.executions.into_iter().next();
        Ok(newest.map(|execution| execution.execution_arn))
    }

    /// Returns the agents that a night's plan chose. There are none until it has run.
    pub async fn agents_of(&self, night_arn: &str) -> Result<Vec<AgentExecution>> {
        let agents = self
            .find_event(night_arn, Order::OldestFirst, planned_agents)
            .await?;
        Ok(agents.unwrap_or_default())
    }

    /// Finds where an execution is, or where it stopped.
    pub async fn position(&self, execution: &Execution) -> Result<Position> {
        let step = self.last_step(&execution.arn).await?;
        if execution.error.as_deref() == Some(MAP_FAILED)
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
        self.find_event(arn, Order::NewestFirst, entered_state)
            .await
    }

    async fn failed_batch(&self, arn: &str) -> Result<Option<Execution>> {
        let request = self.0.list_map_runs().execution_arn(arn);
        let maps = request
            .send()
            .await
            .map_err(|error| aws::fault("list map runs", &error))?;
        let Some(map) = maps.map_runs().first() else {
            return Ok(None);
        };
        let request = self
            .0
            .list_executions()
            .map_run_arn(map.map_run_arn())
            .status_filter(ExecutionStatus::Failed)
            .max_results(1);
        let failed = request
            .send()
            .await
            .map_err(|error| aws::fault("list executions", &error))?;
        match failed.executions().first() {
            Some(batch) => self.describe(batch.execution_arn()).await,
            None => Ok(None),
        }
    }

    /// Returns the first thing that `read` finds in an execution's history.
    async fn find_event<T>(
        &self,
        arn: &str,
        order: Order,
        read: fn(&HistoryEvent) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut pages = self
            .0
            .get_execution_history()
            .execution_arn(arn)
            .reverse_order(order == Order::NewestFirst)
            .into_paginator()
            .send();
        while let Some(page) = pages.next().await {
            let page = page.map_err(|error| aws::fault("read an execution's history", &error))?;
            if let Some(found) = page.events().iter().find_map(read) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

fn to_time(time: &DateTime) -> Option<Time> {
    Time::from_timestamp(time.secs(), time.subsec_nanos())
}

fn entered_state(event: &HistoryEvent) -> Option<String> {
    Some(event.state_entered_event_details()?.name().to_owned())
}

fn planned_agents(event: &HistoryEvent) -> Option<Vec<AgentExecution>> {
    #[derive(Deserialize)]
    struct PlanOutput {
        agents: Vec<AgentExecution>,
    }

    let exit = event.state_exited_event_details()?;
    if exit.name() != PLAN_STATE {
        return None;
    }
    let output: PlanOutput = serde_json::from_str(exit.output()?).ok()?;
    Some(output.agents)
}
