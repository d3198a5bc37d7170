//! The executions that the walker runs, and what Step Functions would say of them.

use serde_json::json;

use super::*;

/// An error, as a Catch sees it: an object with `Error` and `Cause`.
pub type Failure = Value;
/// The executions, by their ARNs.
pub type Executions = BTreeMap<String, Execution>;

/// A state of a machine, with its input.
#[derive(Clone, Debug, Default)]
pub struct Position {
    pub state: String,
    pub input: Value,
}

impl Position {
    pub fn start_of(machine: &Value, input: Value) -> Self {
        let state = text(&machine["StartAt"]).to_owned();
        Self { state, input }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Execution {
    pub machine: String,
    pub status: &'static str,
    pub position: Position,
    pub failure: Failure,
    stopped_at: Option<f64>,
    redriven_at: Option<f64>,
    /// This is the output of the state `Plan`, which the execution's history shows.
    plan_output: Value,
    /// A redrive that repeats this token succeeds, and does nothing.
    redrive_token: Value,
    /// Step Functions is eventually consistent, so the next descriptions are these old ones.
    stale: Vec<Result<Value, &'static str>>,
}

impl Execution {
    pub fn start(machine: &str, input: Value) -> Self {
        Self {
            machine: machine.to_owned(),
            status: "RUNNING",
            position: Position::start_of(&definition(machine), input),
            ..Self::default()
        }
    }

    pub fn enter(&mut self, position: &Position) {
        self.position = position.clone();
        if position.state == "Agents" {
            self.plan_output = position.input.clone();
        }
    }

    pub fn record(&mut self, result: &Result<Value, Failure>) {
        self.stale.clear();
        self.failure = result.clone().err().unwrap_or_default();
        if self.failure["Error"] == "Waiting" {
            // A Retry rule would send the step again, so the execution is not over.
            return;
        }
        self.status = if result.is_ok() {
            "SUCCEEDED"
        } else {
            "FAILED"
        };
        self.stopped_at = Some(epoch_seconds());
    }

    fn describe(&self) -> Value {
        json!({
            "status": self.status,
            "startDate": 1,
            "stopDate": self.stopped_at,
            "redriveDate": self.redriven_at,
            "error": self.failure["Error"],
            "cause": self.failure["Cause"],
        })
    }

    /// Makes the next descriptions show the execution as it was before it was last redriven.
    pub fn describe_as_failed(&mut self, times: usize) {
        let failed = json!({"status": "FAILED", "startDate": 1, "stopDate": 2});
        self.stale = vec![Ok(failed); times];
    }

    fn redrive(&mut self, token: &Value) -> Value {
        self.redrive_token = token.clone();
        self.stale = vec![Ok(self.describe())];
        self.status = "RUNNING";
        self.stopped_at = None;
        self.redriven_at = Some(epoch_seconds());
        self.failure = Value::Null;
        json!({"redriveDate": self.redriven_at})
    }

    fn history(&self) -> Value {
        let planned = json!({
            "type": "TaskStateExited",
            "timestamp": 1,
            "id": 1,
            "stateExitedEventDetails": {"name": "Plan", "output": self.plan_output.to_string()},
        });
        let current = json!({
            "type": "TaskStateEntered",
            "timestamp": 2,
            "id": 2,
            "stateEnteredEventDetails": {"name": self.position.state},
        });
        json!({"events": [planned, current]})
    }
}

/// Returns the ARN of a machine's execution with this name.
pub fn execution_arn(machine_arn: &str, name: &str) -> String {
    format!(
        "{}:{name}",
        machine_arn.replace("stateMachine", "execution")
    )
}

/// Returns the name at the end of an ARN.
pub fn name_in(arn: &str) -> &str {
    arn.rsplit(':').next().unwrap()
}

/// Answers a call to Step Functions. Starting or redriving an execution only marks it as running.
pub fn answer(
    executions: &mut Executions,
    action: &str,
    body: &Value,
) -> Result<Value, &'static str> {
    if let Some(machine_arn) = body["stateMachineArn"].as_str() {
        if action == "ListExecutions" {
            return Ok(list(executions, machine_arn));
        }
        let arn = execution_arn(machine_arn, text(&body["name"]));
        let input = serde_json::from_str(text(&body["input"])).unwrap();
        let execution = Execution {
            stale: vec![Err("ExecutionDoesNotExist")],
            ..Execution::start(name_in(machine_arn), input)
        };
        executions.insert(arn.clone(), execution);
        return Ok(json!({"executionArn": arn, "startDate": epoch_seconds()}));
    }
    let Some(execution) = executions.get_mut(text(&body["executionArn"])) else {
        return Err("ExecutionDoesNotExist");
    };
    match action {
        "DescribeExecution" => execution.stale.pop().unwrap_or(Ok(execution.describe())),
        "RedriveExecution" if execution.redrive_token == body["clientToken"] => {
            Ok(json!({"redriveDate": execution.redriven_at}))
        }
        "RedriveExecution" if execution.status == "FAILED" => {
            Ok(execution.redrive(&body["clientToken"]))
        }
        "GetExecutionHistory" => Ok(execution.history()),
        _ => Err("ExecutionNotRedrivable"),
    }
}

fn list(executions: &Executions, machine_arn: &str) -> Value {
    let prefix = execution_arn(machine_arn, "");
    let mut listed = Vec::new();
    for arn in executions.keys().rev() {
        if arn.starts_with(&prefix) {
            listed.push(json!({
                "executionArn": arn,
                "stateMachineArn": machine_arn,
                "name": "n",
                "status": "FAILED",
                "startDate": 1,
            }));
        }
    }
    json!({"executions": listed})
}

fn epoch_seconds() -> f64 {
    chrono::Utc::now().timestamp_millis() as f64 / 1000.0
}
