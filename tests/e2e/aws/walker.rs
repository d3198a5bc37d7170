//! Walks the committed definitions over the real binaries, more strictly than any local engine.
//!
//! A path that is missing from a payload fails the test, every step is sent twice, and an execution
//! can be redriven.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use af_standins::aws::Aws;
use af_standins::lambda::Function;
use af_standins::llm::API_KEY;
use serde_json::json;

use super::executions::{self, Execution, Executions, Failure, Position, execution_arn, name_in};
use super::*;

pub struct Walker {
    pub aws: Aws,
    executions: Arc<Mutex<Executions>>,
    functions: BTreeMap<&'static str, Function>,
    /// Each function is told that it has this long.
    pub time_limit: Duration,
    payload_sizes: Mutex<BTreeMap<String, usize>>,
    repeated_states: Mutex<BTreeSet<String>>,
}

impl Walker {
    /// Starts the functions. The judge's key is only in Secrets Manager, as the file `secret.json`.
    pub fn new(world: &mut World) -> Self {
        // The walker reads the list of batches itself, so it needs an absolute path to it.
        let work = format!("file://{}", world.path("work").display());
        world.set("WORK_URL", &work);
        world.write("secret.json", &json!({"LLM_API_KEY": API_KEY}).to_string());
        world.unset("LLM_API_KEY").set("SECRET_IDS", "judge");

        let secret = world.path("secret.json");
        let executions = Arc::new(Mutex::new(Executions::new()));
        let shared = Arc::clone(&executions);
        let aws = Aws::start(move |action, body| {
            if action == "GetSecretValue" {
                return Ok(json!({"SecretString": std::fs::read_to_string(&secret).unwrap()}));
            }
            executions::answer(&mut shared.lock().unwrap(), action, body)
        });
        aim_at(world, &aws.url());
        let functions = FUNCTIONS.map(|name| (name, start_function(world, name)));
        Self {
            aws,
            executions,
            functions: functions.into(),
            time_limit: Duration::from_secs(900),
            payload_sizes: Mutex::default(),
            repeated_states: Mutex::default(),
        }
    }

    /// Runs an execution of the machine `run`, and returns its output.
    pub fn night(&self, name: &str, input: Value) -> Result<Value, Failure> {
        self.start("run", name, input)
    }

    /// Returns the most memory that a function has used, on a system that reports it.
    pub fn peak_megabytes(&self, function: &str) -> Option<u64> {
        self.functions[function].peak_megabytes()
    }

    pub fn executions(&self) -> MutexGuard<'_, Executions> {
        self.executions.lock().unwrap()
    }

    /// Returns the ARN of the first execution whose name starts like this.
    pub fn arn_of(&self, name_start: &str) -> String {
        let executions = self.executions();
        let found = executions
            .keys()
            .find(|arn| name_in(arn).starts_with(name_start));
        found.unwrap().clone()
    }

    /// Returns the size of the largest input or output of each state that was entered.
    pub fn payload_sizes(&self) -> BTreeMap<String, usize> {
        self.payload_sizes.lock().unwrap().clone()
    }

    /// Says whether the state's function ever asked to be called again.
    pub fn was_repeated(&self, state: &str) -> bool {
        self.repeated_states.lock().unwrap().contains(state)
    }

    /// Goes on from the state that an execution is in.
    pub fn resume(&self, arn: &str) -> Result<Value, Failure> {
        let execution = self.executions()[arn].clone();
        let machine = definition(&execution.machine);
        let context = json!({"Execution": {"Id": arn, "StartTime": "2026-08-20T12:00:00.000Z"}});
        let result = self.walk(&machine, execution.position, &context, Some(arn));
        self.executions().get_mut(arn).unwrap().record(&result);
        result
    }

    fn start(&self, machine: &str, name: &str, input: Value) -> Result<Value, Failure> {
        let arn = execution_arn(&format!("{MACHINES}:{machine}"), name);
        let execution = Execution::start(machine, input);
        self.executions().insert(arn.clone(), execution);
        self.resume(&arn)
    }

    /// Runs a machine to its end. `arn` is `None` for the machine inside a map.
    fn walk(
        &self,
        machine: &Value,
        mut at: Position,
        context: &Value,
        arn: Option<&str>,
    ) -> Result<Value, Failure> {
        loop {
            let state = &machine["States"][&at.state];
            self.measure(&at);
            if let Some(arn) = arn {
                self.executions().get_mut(arn).unwrap().enter(&at);
            }
            if state["Type"] == "Choice" {
                at.state = choose(state, &at.input, context).to_owned();
                continue;
            }
            // A failure that is caught takes its paths and its next state from the Catch rule.
            let (rules, result) = match self.run_state(state, &at, context) {
                Ok(result) => (state, result),
                Err(failure) => match state["Catch"].get(0) {
                    Some(catch) => (catch, failure),
                    None => return Err(failure),
                },
            };
            at.input = output_of(rules, at.input, result, context);
            self.measure(&at);
            match rules["Next"].as_str() {
                Some(next) => at.state = next.to_owned(),
                None => return Ok(at.input),
            }
        }
    }

    /// Runs any state but a Choice, and returns its result after any `ResultSelector`.
    fn run_state(&self, state: &Value, at: &Position, context: &Value) -> Result<Value, Failure> {
        let result = match text(&state["Type"]) {
            "Succeed" => at.input.clone(),
            "Map" => self.run_map(state, &at.input, context)?,
            _ => self.run_task(&at.state, &fill(&state["Parameters"], &at.input, context))?,
        };
        match state.get("ResultSelector") {
            Some(selector) => Ok(fill(selector, &result, context)),
            None => Ok(result),
        }
    }

    fn run_task(&self, state: &str, parameters: &Value) -> Result<Value, Failure> {
        match parameters["FunctionName"].as_str() {
            Some(function) => self.invoke(state, function, &parameters["Payload"]),
            None => self.run_agent_machine(parameters),
        }
    }

    fn run_agent_machine(&self, parameters: &Value) -> Result<Value, Failure> {
        let name = text(&parameters["Name"]);
        self.start("agent", name, parameters["Input"].clone())
            .map_err(|failure| json!({"Error": "States.TaskFailed", "Cause": failure.to_string()}))
    }

    /// Invokes a function. One that has finished is invoked again, and must give the same response.
    pub fn invoke(&self, state: &str, function: &str, payload: &Value) -> Result<Value, Failure> {
        let function = &self.functions[function];
        let response = function
            .invoke(payload, self.time_limit)
            .map_err(|error| json!({"Error": error["errorType"], "Cause": error.to_string()}))?;
        if response["more"] == true {
            let mut repeated = self.repeated_states.lock().unwrap();
            repeated.insert(state.to_owned());
        } else {
            let again = function.invoke(payload, self.time_limit);
            assert_eq!(again.as_ref(), Ok(&response), "{state}, sent again");
        }
        Ok(json!({"Payload": response}))
    }

    fn run_map(&self, state: &Value, input: &Value, context: &Value) -> Result<Value, Failure> {
        // No results are written here, but the writer's paths must exist.
        fill(&state["ResultWriter"], input, context);
        let items = map_items(state, input, context);
        let machine = &state["ItemProcessor"];
        let mut context = context.clone();
        let mut results = Vec::new();
        for item in array(&items) {
            context["Map"] = json!({"Item": {"Value": item}});
            let item_input = match state.get("ItemSelector") {
                Some(selector) => fill(selector, input, &context),
                None => item.clone(),
            };
            let start = Position::start_of(machine, item_input);
            results.push(self.walk(machine, start, &context, None)?);
        }
        Ok(results.into())
    }

    fn measure(&self, at: &Position) {
        let mut sizes = self.payload_sizes.lock().unwrap();
        let largest = sizes.entry(at.state.clone()).or_default();
        *largest = at.input.to_string().len().max(*largest);
    }
}

/// Starts a function binary, which logs to `<name>.log`.
fn start_function(world: &World, name: &str) -> Function {
    let mut command = world.program(&binary(name));
    command.stdout(File::create(world.path(&format!("{name}.log"))).unwrap());
    Function::start(command)
}

/// Returns the state that a Choice with one rule goes to.
fn choose<'a>(state: &'a Value, input: &Value, context: &Value) -> &'a str {
    let rule = &state["Choices"][0];
    let value = select(text(&rule["Variable"]), input, context);
    let holds = match rule["NumericGreaterThan"].as_u64() {
        Some(bound) => value.as_u64() > Some(bound),
        None => value == rule["BooleanEquals"],
    };
    if holds {
        text(&rule["Next"])
    } else {
        text(&state["Default"])
    }
}

/// Applies a state's `ResultPath` and `OutputPath`.
fn output_of(rules: &Value, mut input: Value, result: Value, context: &Value) -> Value {
    match rules.get("ResultPath") {
        None => input = result,
        Some(Value::Null) => {}
        Some(path) => input[text(path).trim_start_matches("$.")] = result,
    }
    match rules.get("OutputPath") {
        Some(path) => select(text(path), &input, context),
        None => input,
    }
}

/// Returns the items of a map, from its input or from the local file that stands for an object.
fn map_items(state: &Value, input: &Value, context: &Value) -> Value {
    let Some(reader) = state.get("ItemReader") else {
        return select(text(&state["ItemsPath"]), input, context);
    };
    let object = fill(&reader["Parameters"], input, context);
    let path = format!("{}/{}", text(&object["Bucket"]), text(&object["Key"]));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Evaluates a path, and fails the test if nothing is there.
fn select(path: &str, input: &Value, context: &Value) -> Value {
    if let Some(argument) = path.strip_prefix("States.JsonToString(") {
        let value = select(argument.trim_end_matches(')'), input, context);
        return value.to_string().into();
    }
    let root = if path.starts_with("$$") {
        context
    } else {
        input
    };
    let pointer = path.trim_start_matches('$').replace('.', "/");
    match root.pointer(&pointer) {
        Some(value) => value.clone(),
        None => panic!("{path} is not in {root}"),
    }
}

/// Fills a payload template in. The value of a key that ends in `.$` is a path.
fn fill(template: &Value, input: &Value, context: &Value) -> Value {
    let Some(fields) = template.as_object() else {
        return template.clone();
    };
    let mut filled = json!({});
    for (key, value) in fields {
        match key.strip_suffix(".$") {
            Some(key) => filled[key] = select(text(value), input, context),
            None => filled[key] = fill(value, input, context),
        }
    }
    filled
}
