//! Follows the page on invoking the functions locally, through `cargo lambda`.

use std::process::{Command, Stdio};

use super::*;

#[test]
fn the_documented_walk_publishes_a_file() {
    let Some(cargo_lambda) = tool("aws/bin/cargo-lambda") else {
        return;
    };
    let mut world = World::with_sessions(0);
    std::fs::remove_dir_all(world.path("configs")).unwrap();
    world.env.clear();
    let lambda = |arguments: &str| {
        let mut command = Command::new(&cargo_lambda);
        command
            .arg("lambda")
            .args(arguments.split_whitespace())
            .current_dir(project(""))
            .env("DO_NOT_TRACK", "1");
        command
    };
    // The binaries are built already, so they are started here and not by `watch`, which would build them again.
    let watch = Service::start(|port| {
        lambda(&format!(
            "watch -A 127.0.0.1 -P {port} --ignore-changes --only-lambda-apis"
        ))
    });
    world
        .set("LLM_PROVIDER", "mock")
        .set("AWS_LAMBDA_FUNCTION_VERSION", "1")
        .set("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "512");
    let mut functions = FUNCTIONS.map(|name| {
        let mut command = world.program(&binary(name));
        command.env("AWS_LAMBDA_FUNCTION_NAME", name).env(
            "AWS_LAMBDA_RUNTIME_API",
            format!("http://127.0.0.1:{}/.rt/{name}", watch.port),
        );
        command.stdout(Stdio::null()).spawn().unwrap()
    });

    let page = crate::docs::page("docs/lambda-locally.md");
    let steps = page
        .lines()
        .filter_map(|line| line.strip_prefix("cargo lambda invoke "));
    let invoke = |step: &str| {
        lambda(&format!(
            "invoke -P {} {}",
            watch.port,
            step.split('#').next().unwrap()
        ))
        .output()
        .unwrap()
    };
    let outputs: Vec<_> = steps.map(invoke).collect();
    for function in &mut functions {
        function.kill().unwrap();
        function.wait().unwrap();
    }
    assert!(
        outputs.len() == 10 && outputs.iter().all(|output| output.status.success()),
        "{outputs:?}"
    );
    let settled: Value = serde_json::from_slice(&outputs[9].stdout).unwrap();
    assert_eq!(
        world.lines(&settled[0]).last().unwrap(),
        &format!("TOTAL,{}", world.sql("SELECT COUNT(*) FROM @ITEM")[0])
    );
    assert_says(
        &page,
        &[
            text(&settled[0]["output_file"]),
            text(&settled[0]["run_id"]),
        ],
    );
}
