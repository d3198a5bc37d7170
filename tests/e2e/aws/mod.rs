//! The function binaries, under the committed state machines.

mod definitions;
mod executions;
mod functions;
mod ministack;
mod missed_days;
mod monitor;
mod problems;
mod redrive;
mod walker;
mod watch;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::world::*;

const FUNCTIONS: [&str; 9] = [
    "plan",
    "collect",
    "sample",
    "judge",
    "aggregate",
    "export",
    "audit",
    "problems",
    "settle",
];
/// A state machine's ARN is this, a colon and its name.
const MACHINES: &str = "arn:aws:states:us-east-1:000000000000:stateMachine";

/// Returns the name under which a definition refers to a function.
fn placeholder(function: &str) -> String {
    let (initial, rest) = function.split_at(1);
    format!("{}{rest}Function", initial.to_uppercase())
}

fn definition_text(machine: &str) -> String {
    read_project(&format!("statemachine/{machine}.asl.json"))
}

/// Returns a definition with its placeholders filled in, as a deployment fills them.
fn definition(machine: &str) -> Value {
    let mut text =
        definition_text(machine).replace("${AgentMachine}", &format!("{MACHINES}:agent"));
    for function in FUNCTIONS {
        text = text.replace(&format!("${{{}}}", placeholder(function)), function);
    }
    serde_json::from_str(&text).unwrap()
}

/// One state of a definition.
struct State {
    name: String,
    fields: Value,
}

/// Lists every state of a machine, those inside maps too.
fn states(machine: &Value) -> Vec<State> {
    let mut all = Vec::new();
    for (name, fields) in machine["States"].as_object().into_iter().flatten() {
        all.push(State {
            name: name.clone(),
            fields: fields.clone(),
        });
        all.extend(states(&fields["ItemProcessor"]));
    }
    all
}

fn states_of_both_machines() -> Vec<State> {
    let mut all = states(&definition("run"));
    all.extend(states(&definition("agent")));
    all
}

/// Points the world's programs at a loopback AWS, with dummy keys.
fn aim_at(world: &mut World, url: &str) {
    world
        .set("AWS_ENDPOINT_URL", url)
        .set("AWS_REGION", "us-east-1")
        .set("AWS_EC2_METADATA_DISABLED", "true")
        .set("AWS_ACCESS_KEY_ID", "test")
        .set("AWS_SECRET_ACCESS_KEY", "test")
        .set("STATE_MACHINE_ARN", &format!("{MACHINES}:run"));
}
