//! Step Functions executions: starting them, redriving them, and finding out how they stand.

mod client;

use af_model::text::{clip, digest, one_line};
use af_model::time::Time;
use chrono::NaiveDate;
pub use client::{Executions, Position};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::RunRef;

/// An execution's name can have 80 characters, and the day and a digest take 24 of them.
const MAX_AGENT_CHARS: usize = 50;
const MAX_CAUSE_BYTES: usize = 2000;

/// One agent's day within a night. It is also the input of the `agent` state machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentExecution {
    /// The run that the execution works on.
    pub run: RunRef,
    /// The day that the run is for.
    pub day: NaiveDate,
    /// The execution's name. It is fixed beforehand, so that the execution can be found again and
    /// cannot be started twice.
    pub name: String,
    /// The execution's ARN.
    pub arn: String,
    /// The number of agents in the night, which may share the judge's quota.
    pub agents: usize,
}

impl AgentExecution {
    /// Names the execution of the machine `machine_arn` that will work on a run.
    pub fn new(run: RunRef, day: NaiveDate, machine_arn: &str, agents: usize) -> Self {
        // A name is safe in logs only if it is plain ASCII.
        let agent: String = run
            .agent_id
            .chars()
            .map(|c| {
                if c.is_ascii_alphanumeric() || c == '-' {
                    c
                } else {
                    '_'
                }
            })
            .take(MAX_AGENT_CHARS)
            .collect();
        let unique = digest(&[&run.owner, run.run_id.as_str()], 12);
        let name = format!("{agent}-{day}-{unique}");
        Self {
            arn: execution_arn(machine_arn, &name),
            name,
            run,
            day,
            agents,
        }
    }

    /// Returns the ARN of the execution's state machine.
    pub fn machine_arn(&self) -> String {
        let without_name = self.arn.rsplit_once(':').map_or("", |(start, _)| start);
        without_name.replacen(":execution:", ":stateMachine:", 1)
    }
}

/// Returns the ARN of a state machine's execution with this name.
pub fn execution_arn(machine_arn: &str, name: &str) -> String {
    format!(
        "{}:{name}",
        machine_arn.replacen(":stateMachine:", ":execution:", 1)
    )
}

/// An execution, as Step Functions describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Execution {
    /// The execution's ARN.
    pub arn: String,
    /// Its status, as Step Functions spells it.
    pub status: String,
    /// When it started.
    pub started_at: Option<Time>,
    /// When it last stopped.
    pub stopped_at: Option<Time>,
    /// When it was last redriven.
    pub redriven_at: Option<Time>,
    /// The name of the error that it failed with.
    pub error: Option<String>,
    /// That error's message.
    pub cause: Option<String>,
}

impl Execution {
    /// Returns whether it is at work, or about to be.
    pub fn is_running(&self) -> bool {
        matches!(&*self.status, "RUNNING" | "PENDING_REDRIVE")
    }

    /// Returns whether it has reached its end.
    pub fn succeeded(&self) -> bool {
        self.status == "SUCCEEDED"
    }

    /// Says why it stopped before its end.
    pub fn reason(&self) -> String {
        match self.cause.as_ref().or(self.error.as_ref()) {
            Some(reason) => reason.clone(),
            None => format!("its execution is {}", self.status),
        }
    }
}

/// Returns the message inside a cause. Each layer, from the function up to a parent execution,
/// wraps it in JSON once more.
pub fn readable_cause(cause: &str) -> Option<String> {
    if cause.is_empty() {
        return None;
    }
    let Ok(wrapper) = serde_json::from_str::<Value>(cause) else {
        return Some(one_line(clip(cause, MAX_CAUSE_BYTES)));
    };
    ["errorMessage", "Cause", "Error", "Status"]
        .iter()
        .find_map(|key| readable_cause(wrapper[key].as_str()?))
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
