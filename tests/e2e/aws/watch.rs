//! Follows the page on invoking the functions locally, through `cargo lambda`.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::*;

fn cargo_lambda(program: &Path, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command
        .arg("lambda")
        .args(arguments.split_whitespace())
        .current_dir(project(""))
        .env("DO_NOT_TRACK", "1");
    command
}

/// Starts a binary that is built already. `watch` would build it again.
fn start_under_watch(world: &World, watch: &Service, name: &str) -> Child {
    world
        .program(&binary(name))
        .env("AWS_LAMBDA_FUNCTION_NAME", name)
        .env("AWS_LAMBDA_FUNCTION_VERSION", "1")
        .env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "512")
        .env(
            "AWS_LAMBDA_RUNTIME_API",
            format!("{}/.rt/{name}", watch.url()),
        )
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

/// Returns the arguments of each `cargo lambda invoke` on the page, without their comments.
fn documented_steps(page: &str) -> Vec<&str> {
    page.lines()
        .filter_map(|line| line.strip_prefix("cargo lambda invoke "))
        .map(|step| step.split('#').next().unwrap())
        .collect()
}

#[test]
fn the_documented_walk_publishes_a_file() {
    let Some(program) = tool("aws/bin/cargo-lambda") else {
        return;
    };
    let mut world = World::with_sessions(0);
    std::fs::remove_dir_all(world.path("configs")).unwrap();
    world.env.clear();
    world.set("LLM_PROVIDER", "mock");
    let watch = Service::start(|port| {
        let arguments = format!("watch -A 127.0.0.1 -P {port} --ignore-changes --only-lambda-apis");
        cargo_lambda(&program, &arguments)
    });
    let mut functions = FUNCTIONS.map(|name| start_under_watch(&world, &watch, name));

    let page = read_project("docs/lambda-locally.md");
    let mut outputs = Vec::new();
    for step in documented_steps(&page) {
        let arguments = format!("invoke -P {} {step}", watch.port);
        outputs.push(cargo_lambda(&program, &arguments).output().unwrap());
    }
    for function in &mut functions {
        kill(function);
    }
    assert_eq!(outputs.len(), 11);
    for output in &outputs {
        assert!(output.status.success(), "{outputs:?}");
    }

    let reports: Value = serde_json::from_slice(&outputs[10].stdout).unwrap();
    let report = &reports[0];
    let items = &world.sql("SELECT COUNT(*) FROM @ITEM")[0];
    assert_eq!(world.lines(report).pop(), Some(format!("TOTAL,{items}")));
    assert_says(&page, &[text(&report["output_file"]), run_id(report)]);
}
