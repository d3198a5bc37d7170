//! The function binaries, under the committed state machines.

mod definitions;
mod functions;
mod ministack;
mod redrive;
mod walker;
mod watch;

use serde_json::Value;

use crate::world::*;

pub const FUNCTIONS: [&str; 8] = [
    "plan",
    "collect",
    "sample",
    "judge",
    "aggregate",
    "export",
    "audit",
    "settle",
];
pub const MACHINES: &str = "arn:aws:states:us-east-1:000000000000:stateMachine";

/// The name under which a definition refers to a function.
pub fn placeholder(function: &str) -> String {
    format!("{}{}Function", function[..1].to_uppercase(), &function[1..])
}

/// A definition with its placeholders filled in, as a deployment fills them.
pub fn definition(machine: &str) -> Value {
    let text =
        std::fs::read_to_string(project(&format!("statemachine/{machine}.asl.json"))).unwrap();
    let text = FUNCTIONS.iter().fold(text, |text, name| {
        text.replace(&format!("${{{}}}", placeholder(name)), name)
    });
    serde_json::from_str(&text.replace("${AgentMachine}", &format!("{MACHINES}:agent"))).unwrap()
}

/// Every state of a machine, those inside maps too.
pub fn states(machine: &Value) -> Vec<(String, Value)> {
    let own = machine["States"].as_object().into_iter().flatten();
    own.flat_map(|(name, state)| {
        [
            vec![(name.clone(), state.clone())],
            states(&state["ItemProcessor"]),
        ]
        .concat()
    })
    .collect()
}

/// Points the world's programs at a loopback AWS, with dummy keys.
pub fn aim_at(world: &mut World, url: &str) {
    world
        .set("AWS_ENDPOINT_URL", url)
        .set("AWS_REGION", "us-east-1")
        .set("AWS_EC2_METADATA_DISABLED", "true");
    world
        .set("AWS_ACCESS_KEY_ID", "test")
        .set("AWS_SECRET_ACCESS_KEY", "test");
    world.set("STATE_MACHINE_ARN", &format!("{MACHINES}:run"));
}

pub fn start_function(world: &World, name: &str) -> af_standins::lambda::Function {
    let mut command = world.program(&binary(name));
    command.stdout(std::fs::File::create(world.path(&format!("{name}.log"))).unwrap());
    af_standins::lambda::Function::start(command)
}
