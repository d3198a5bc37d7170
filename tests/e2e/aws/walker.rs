//! Walks the committed definitions over the real binaries, more strictly than any local engine: a path that is
//! missing from a payload fails the test, every step is sent twice, and an execution can be redriven.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use af_standins::aws::Aws;
use af_standins::lambda::Function;
use serde_json::{Value, json};

use super::*;

/// `Error` and `Cause`, as a Catch would see them.
type Failure = Value;

#[derive(Clone, Debug, Default)]
pub struct Execution {
    machine: String,
    pub status: &'static str,
    /// The state that it is in, and that state's input.
    pub at: (String, Value),
    pub failure: Failure,
    stopped: Option<f64>,
    redriven: Option<f64>,
    planned: Value,
}

type Executions = Arc<Mutex<BTreeMap<String, Execution>>>;

pub struct Walker {
    pub aws: Aws,
    pub executions: Executions,
    functions: BTreeMap<&'static str, Function>,
    /// What each function is told of its time.
    pub time_limit: Duration,
    /// The largest input and output of each state.
    pub sizes: Mutex<BTreeMap<String, usize>>,
    pub repeated: Mutex<BTreeSet<String>>,
}

fn now() -> Option<f64> {
    Some(chrono::Utc::now().timestamp_millis() as f64 / 1000.0)
}

impl Walker {
    /// The judge's key is only in Secrets Manager, as the file `secret.json`.
    pub fn new(world: &mut World) -> Self {
        let (executions, secret) = (Executions::default(), world.path("secret.json"));
        world.write(
            "secret.json",
            &json!({"LLM_API_KEY": af_standins::llm::API_KEY}).to_string(),
        );
        let known = Arc::clone(&executions);
        let aws = Aws::start(move |action, body| match action {
            "GetSecretValue" => {
                Ok(json!({"SecretString": std::fs::read_to_string(&secret).unwrap()}))
            }
            _ => step_functions(&mut known.lock().unwrap(), action, body),
        });
        aim_at(
            world.unset("LLM_API_KEY").set("SECRET_IDS", "judge"),
            &aws.url(),
        );
        let functions = FUNCTIONS
            .into_iter()
            .map(|name| (name, start_function(world, name)))
            .collect();
        Self {
            aws,
            executions,
            functions,
            time_limit: Duration::from_secs(900),
            sizes: Mutex::default(),
            repeated: Mutex::default(),
        }
    }

    pub fn night(&self, name: &str, input: Value) -> Result<Value, Failure> {
        self.start("run", name, input)
    }

    pub fn execution(&self, name_starts: &str) -> (String, Execution) {
        let executions = self.executions.lock().unwrap();
        let found = executions
            .iter()
            .find(|(arn, _)| arn.rsplit(':').next().unwrap().starts_with(name_starts))
            .unwrap();
        (found.0.clone(), found.1.clone())
    }

    /// Goes on from the state that an execution is in.
    pub fn resume(&self, arn: &str) -> Result<Value, Failure> {
        let Execution { machine, at, .. } = self.executions.lock().unwrap()[arn].clone();
        let context = json!({"Execution": {"Id": arn, "StartTime": "2026-08-20T12:00:00.000Z"}});
        let result = self.walk(&definition(&machine), at, &context, Some(arn));
        let mut executions = self.executions.lock().unwrap();
        let execution = executions.get_mut(arn).unwrap();
        execution.failure = result.clone().err().unwrap_or_default();
        // Retry would send it again, so it is not over.
        if execution.failure["Error"] != "Waiting" {
            (execution.status, execution.stopped) = (
                if result.is_ok() {
                    "SUCCEEDED"
                } else {
                    "FAILED"
                },
                now(),
            );
        }
        result
    }

    fn start(&self, machine: &str, name: &str, input: Value) -> Result<Value, Failure> {
        let arn = format!("{MACHINES}:{machine}:{name}").replace("stateMachine", "execution");
        self.executions
            .lock()
            .unwrap()
            .insert(arn.clone(), started(machine, input));
        self.resume(&arn)
    }

    fn walk(
        &self,
        machine: &Value,
        (mut name, mut input): (String, Value),
        context: &Value,
        arn: Option<&str>,
    ) -> Result<Value, Failure> {
        loop {
            let state = &machine["States"][&name];
            self.measure(&name, &input);
            if let Some(arn) = arn {
                let mut executions = self.executions.lock().unwrap();
                let execution = executions.get_mut(arn).unwrap();
                execution.at = (name.clone(), input.clone());
                if name == "Agents" {
                    execution.planned = input.clone();
                }
            }
            let result = match text(&state["Type"]) {
                "Choice" => {
                    let rule = &state["Choices"][0];
                    let value = select(&rule["Variable"], &input, context);
                    let holds = value == rule["BooleanEquals"]
                        || rule["NumericGreaterThan"].is_u64()
                            && value.as_u64() > rule["NumericGreaterThan"].as_u64();
                    name = text(if holds {
                        &rule["Next"]
                    } else {
                        &state["Default"]
                    })
                    .to_owned();
                    continue;
                }
                "Succeed" => Ok(input.clone()),
                "Map" => self.map(state, &input, context),
                _ => self.task(&name, &fill(&state["Parameters"], &input, context)),
            };
            let (rules, result) = match result {
                Ok(result) if state.get("ResultSelector").is_some() => {
                    (state, fill(&state["ResultSelector"], &result, context))
                }
                Ok(result) => (state, result),
                Err(failure) => (
                    state["Catch"].get(0).ok_or_else(|| failure.clone())?,
                    failure,
                ),
            };
            match rules.get("ResultPath") {
                None => input = result,
                Some(Value::Null) => {}
                Some(path) => input[&text(path)[2..]] = result,
            }
            input = rules
                .get("OutputPath")
                .map_or(input.clone(), |path| select(path, &input, context));
            self.measure(&name, &input);
            let Some(next) = rules["Next"].as_str() else {
                return Ok(input);
            };
            next.clone_into(&mut name);
        }
    }

    fn task(&self, state: &str, parameters: &Value) -> Result<Value, Failure> {
        let Some(function) = parameters["FunctionName"].as_str() else {
            let failed =
                |child: Failure| json!({"Error": "States.TaskFailed", "Cause": child.to_string()});
            return self
                .start(
                    "agent",
                    text(&parameters["Name"]),
                    parameters["Input"].clone(),
                )
                .map_err(failed);
        };
        let invoke = || self.functions[function].invoke(&parameters["Payload"], self.time_limit);
        let first = invoke();
        if first
            .as_ref()
            .is_ok_and(|response| response["more"] == true)
        {
            self.repeated.lock().unwrap().insert(state.to_owned());
        } else if first.is_ok() {
            assert_eq!(invoke(), first, "{state}, sent again");
        }
        first
            .map(|response| json!({"Payload": response}))
            .map_err(|error| json!({"Error": error["errorType"], "Cause": error.to_string()}))
    }

    fn map(&self, state: &Value, input: &Value, context: &Value) -> Result<Value, Failure> {
        fill(&state["ResultWriter"], input, context);
        let items = match state
            .get("ItemReader")
            .map(|reader| fill(&reader["Parameters"], input, context))
        {
            Some(list) => serde_json::from_slice(
                &std::fs::read(format!("{}/{}", text(&list["Bucket"]), text(&list["Key"])))
                    .unwrap(),
            )
            .unwrap(),
            None => select(&state["ItemsPath"], input, context),
        };
        let (machine, mut context) = (&state["ItemProcessor"], context.clone());
        let each = |item: &Value| {
            context["Map"] = json!({"Item": {"Value": item}});
            let item = state
                .get("ItemSelector")
                .map_or(item.clone(), |selector| fill(selector, input, &context));
            self.walk(
                machine,
                (text(&machine["StartAt"]).to_owned(), item),
                &context,
                None,
            )
        };
        items.as_array().unwrap().iter().map(each).collect()
    }

    fn measure(&self, state: &str, payload: &Value) {
        let mut sizes = self.sizes.lock().unwrap();
        let size = sizes.entry(state.to_owned()).or_default();
        *size = payload.to_string().len().max(*size);
    }
}

fn started(machine: &str, input: Value) -> Execution {
    let at = (text(&definition(machine)["StartAt"]).to_owned(), input);
    Execution {
        machine: machine.to_owned(),
        status: "RUNNING",
        at,
        ..Execution::default()
    }
}

fn select(path: &Value, input: &Value, context: &Value) -> Value {
    let path = text(path);
    if let Some(inner) = path.strip_prefix("States.JsonToString(") {
        return select(&inner.trim_end_matches(')').into(), input, context)
            .to_string()
            .into();
    }
    let (root, rest) = path
        .strip_prefix("$$")
        .map_or((input, &path[1..]), |rest| (context, rest));
    root.pointer(&rest.replace('.', "/"))
        .unwrap_or_else(|| panic!("{path} is not in {root}"))
        .clone()
}

fn fill(template: &Value, input: &Value, context: &Value) -> Value {
    let Some(fields) = template.as_object() else {
        return template.clone();
    };
    let field = |(key, value): (&String, &Value)| match key.strip_suffix(".$") {
        Some(key) => (key.to_owned(), select(value, input, context)),
        None => (key.clone(), fill(value, input, context)),
    };
    fields.iter().map(field).collect()
}

/// What Step Functions would say of these executions. Starting or redriving one only marks it as running.
fn step_functions(
    executions: &mut BTreeMap<String, Execution>,
    action: &str,
    body: &Value,
) -> Result<Value, &'static str> {
    if let Some(machine) = body["stateMachineArn"].as_str() {
        let prefix = machine.replace("stateMachine", "execution");
        if action == "ListExecutions" {
            let listed = executions
                .keys()
                .rev()
                .filter(|arn| arn.starts_with(&prefix));
            return Ok(
                json!({"executions": listed.map(|arn| json!({"executionArn": arn, "stateMachineArn": machine, "name": "n", "status": "FAILED", "startDate": 1})).collect::<Vec<_>>()}),
            );
        }
        let arn = format!("{prefix}:{}", text(&body["name"]));
        executions.insert(
            arn.clone(),
            started(
                machine.rsplit(':').next().unwrap(),
                serde_json::from_str(text(&body["input"])).unwrap(),
            ),
        );
        return Ok(json!({"executionArn": arn, "startDate": now()}));
    }
    let execution = executions
        .get_mut(text(&body["executionArn"]))
        .ok_or("ExecutionDoesNotExist")?;
    match action {
        "DescribeExecution" => Ok(json!({
            "status": execution.status,
            "startDate": 1,
            "stopDate": execution.stopped,
            "redriveDate": execution.redriven,
            "error": execution.failure["Error"],
            "cause": execution.failure["Cause"],
        })),
        "RedriveExecution" if execution.status == "FAILED" => {
            (
                execution.status,
                execution.stopped,
                execution.redriven,
                execution.failure,
            ) = ("RUNNING", None, now(), Value::Null);
            Ok(json!({"redriveDate": now()}))
        }
        "GetExecutionHistory" => Ok(json!({"events": [
            {"type": "TaskStateExited", "timestamp": 1, "id": 1, "stateExitedEventDetails": {"name": "Plan", "output": execution.planned.to_string()}},
            {"type": "TaskStateEntered", "timestamp": 2, "id": 2, "stateEnteredEventDetails": {"name": execution.at.0}},
        ]})),
        _ => Err("ExecutionNotRedrivable"),
    }
}
