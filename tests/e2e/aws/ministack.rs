//! The committed definitions and the real binaries on MiniStack, with its S3 and Secrets Manager.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use af_standins::days::{FrameworkTurn, Shape, seeded_day};
use af_standins::langfuse::{Data, Version};
use af_standins::llm::{Answer, Call};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Method, RequestBuilder};
use serde_json::json;
use tokio::runtime::{self, Runtime};

use super::*;
use crate::deployment::Oracle;

const ROLE: &str = "arn:aws:iam::000000000000:role/test";
/// The judge runs out of quota on this message, which only the agent `gamma` has.
const FATAL_MESSAGE: &str = "the last straw";
/// These go to Secrets Manager, and not to the functions' environment.
const SECRET_VARIABLES: [&str; 4] = [
    "LLM_API_KEY",
    "LANGFUSE_PUBLIC_KEY",
    "LANGFUSE_SECRET_KEY",
    "ADB_PASSWORD",
];
/// This writes a package whose `bootstrap` starts the binary in place, as a debug build is large.
const PACKAGE_SCRIPT: &str = r#"
import sys, zipfile
entry = zipfile.ZipInfo('bootstrap')
entry.external_attr = 0o100755 << 16
with zipfile.ZipFile(sys.argv[1], 'w') as package:
    package.writestr(entry, f'#!/bin/sh\nexec "{sys.argv[2]}"\n')
"#;

struct MiniStack {
    service: Service,
    runtime: Runtime,
}

impl MiniStack {
    /// Starts MiniStack, and deploys the functions and the machines with the world's settings.
    fn deploy(world: &mut World) -> Option<Self> {
        let program = tool("aws/bin/ministack")?;
        let python = tool("aws/bin/python")?;
        let scratch = world.path("ministack");
        std::fs::create_dir(&scratch).unwrap();
        let stack = Self {
            service: Service::start(|port| ministack_command(&program, &scratch, port)),
            runtime: runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap(),
        };
        aim_at(world, &stack.service.url());
        stack.send(stack.request(Method::PUT, "/handoff"));

        let variables = stack.distribute_settings(world);
        for name in FUNCTIONS {
            stack.create_function(name, &variables, &package(&python, &scratch, name));
        }
        for name in ["agent", "run"] {
            let definition = definition(name).to_string();
            let machine = json!({"name": name, "roleArn": ROLE, "definition": definition});
            stack.call("AWSStepFunctions.CreateStateMachine", &machine);
        }
        wait_until("the functions are active", || {
            let last = stack.get("/2015-03-31/functions/settle/configuration");
            last.contains("\"Active\"")
        });
        Some(stack)
    }

    /// Puts the keys in a secret and the model in `functions.env`. Returns the other variables.
    fn distribute_settings(&self, world: &World) -> BTreeMap<String, String> {
        let mut variables = world.env.clone();
        let mut keys = json!({});
        for name in SECRET_VARIABLES {
            if let Some(value) = variables.remove(name) {
                keys[name] = value.into();
            }
        }
        let secret = json!({"Name": "keys", "SecretString": keys.to_string()});
        self.call("secretsmanager.CreateSecret", &secret);
        variables.insert("SECRET_IDS".into(), "keys".into());

        let model = variables.remove("LLM_MODEL").unwrap();
        world.write("configs/functions.env", &format!("LLM_MODEL={model}"));

        variables.insert("WORK_URL".into(), "s3://handoff/work".into());
        for (name, folder) in [
            ("CONFIG_DIR", "configs"),
            ("DATA_DIR", ".af-evaluator"),
            ("OUTPUT_DIR", "output"),
        ] {
            variables.insert(name.into(), world.path(folder).display().to_string());
        }
        variables
    }

    fn create_function(&self, name: &str, variables: &BTreeMap<String, String>, package: &[u8]) {
        let function = json!({
            "FunctionName": name,
            "Runtime": "provided.al2023",
            "Handler": "bootstrap",
            "Role": ROLE,
            // The judge is told to stop halfway through its time.
            "Timeout": if name == "judge" { 10 } else { 120 },
            "Environment": {"Variables": variables},
            "Code": {"ZipFile": BASE64_STANDARD.encode(package)},
        });
        let request = self.request(Method::POST, "/2015-03-31/functions");
        self.send(request.json(&function));
    }

    /// Calls an action of a service that speaks JSON.
    fn call(&self, action: &str, body: &Value) {
        let request = self.request(Method::POST, "/");
        self.send(request.header("x-amz-target", action).json(body));
    }

    fn get(&self, path: &str) -> String {
        self.send(self.request(Method::GET, path))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        client.request(method, self.service.url() + path)
    }

    /// Sends a request that must succeed, and returns the body of its response.
    fn send(&self, request: RequestBuilder) -> String {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            let url = response.url().clone();
            let status = response.status();
            let body = response.text().await.unwrap();
            assert!(status.is_success(), "{url}: {body}");
            body
        })
    }
}

fn ministack_command(program: &Path, scratch: &Path, port: u16) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("TMPDIR", scratch)
        .env("S3_DATA_DIR", scratch.join("s3"))
        .env("GATEWAY_PORT", port.to_string())
        .env("SFN_WAIT_SCALE", "0.01")
        .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}"))
        .env("AWS_EC2_METADATA_DISABLED", "true");
    // Left alone, it would listen on every interface, open more ports, and look for Docker.
    command
        .env("BIND_HOST", "127.0.0.1")
        .env("SFTP_ENABLED", "0")
        .env("IOT_MTLS_ENABLED", "0")
        .env("DOCKER_HOST", format!("unix://{}/none", scratch.display()));
    command
}

/// Returns a function's Lambda package. `AF_LAMBDA_DIR` can name a folder that holds the real ones,
/// as `cargo lambda build` leaves them.
fn package(python: &Path, scratch: &Path, function: &str) -> Vec<u8> {
    if let Ok(folder) = std::env::var("AF_LAMBDA_DIR") {
        let path = project(&folder).join(function).join("bootstrap.zip");
        return std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }
    let path = scratch.join("package.zip");
    let status = Command::new(python)
        .args(["-c", PACKAGE_SCRIPT])
        .arg(&path)
        .arg(binary(function))
        .status()
        .unwrap();
    assert!(status.success());
    std::fs::read(path).unwrap()
}

fn three_agents() -> World {
    let at = format!("{DAY}T23:00:00Z");
    let data = Data::from_iter([
        seeded_day(1, DAY, "alpha", 8, Shape::Compact),
        seeded_day(2, DAY, "beta", 8, Shape::Compact),
        seeded_day(3, DAY, "gamma", 8, Shape::Verbose),
        FrameworkTurn::new("breaks", &at, "gamma", "last", FATAL_MESSAGE, "ok").build(),
    ]);
    let mut world = World::new(Version::V4, data);
    world.agents(
        "
        - {agentId: alpha, aliases: [alpha]}
        - {agentId: beta, aliases: [beta]}
        - {agentId: gamma, aliases: [gamma]}",
    );
    world.set("BATCH_SIZE", "8");
    world
}

/// Gives a score that depends on the prompt, so that equal files mean equal prompts.
fn verdict(call: &Call) -> Answer {
    let score = (call.user().len() % 100) as f64 / 100.0;
    let verdict = json!({
        "judgeScore": score,
        "accuracyScore": 1,
        "alucinationScore": 0,
        "inferredCsiScore": score,
        "resolution": 1,
        "conversationPrecision": 0,
    });
    Answer::text(&verdict.to_string())
}

fn is_fatal(call: &Call) -> bool {
    call.user().contains(FATAL_MESSAGE)
}

#[test]
fn a_night_with_one_broken_agent_and_then_a_new_execution() {
    fail_and_then_finish(three_agents());
}

#[test]
fn the_same_night_with_its_status_in_oracle() {
    let mut world = three_agents();
    let Some(_oracle) = Oracle::attach(&mut world) else {
        return;
    };
    world.run("init-db").exits(0);
    fail_and_then_finish(world);
}

/// Runs a night in which one agent fails, and then another, which must end as the CLI's night does.
fn fail_and_then_finish(mut world: World) {
    let by_cli = three_agents();
    by_cli.llm.script(|call| Some(verdict(call)));
    let cli_reports = Ran::of(by_cli.start_night("")).json(0);

    // Each worker makes one slow call at a time, so that a batch outlasts a call to the function.
    world.set("LLM_MAX_CONCURRENCY", "1");
    world.llm.delay(Duration::from_millis(800));
    let Some(stack) = MiniStack::deploy(&mut world) else {
        return;
    };
    let start = format!("sfn start --date {DAY} --wait --json");
    world.llm.script(|call| {
        if is_fatal(call) {
            Some(quota_spent())
        } else {
            Some(verdict(call))
        }
    });
    assert_only_gamma_failed(&world, &world.run(&start).json(1));
    let refused = world.llm.calls().into_iter().filter(is_fatal).count();

    world.llm.script(|call| Some(verdict(call)));
    let second_night = world.run(&start).json(0);
    assert_eq!(array(&second_night["agents"]).len(), 1);
    let runs = runs_by_agent(&world);
    for (n, run) in array(&runs).iter().enumerate() {
        assert_eq!(world.file(run), by_cli.file(&cli_reports[n]));
    }
    assert_eq!(world.files("output").len(), 3);
    assert_eq!(world.llm.calls().len() - refused, by_cli.llm.calls().len());
    let handoff = stack.get("/handoff?list-type=2&prefix=work/runs");
    assert_omits(&handoff, &["<Key>"]);
    assert_a_batch_needed_a_second_call(&world, &runs[0]);
}

fn runs_by_agent(world: &World) -> Value {
    let mut runs = array(&world.run("runs --json").json(0)).to_vec();
    runs.sort_by_key(|run| run["agent_id"].to_string());
    runs.into()
}

fn assert_only_gamma_failed(world: &World, night: &Value) {
    let agents = &night["agents"];
    assert_eq!(
        texts_of(agents, "status"),
        ["SUCCEEDED", "SUCCEEDED", "FAILED"],
        "{night}"
    );
    assert_eq!(agents[0]["error"], Value::Null);
    assert_eq!(agents[1]["error"], Value::Null);
    assert_eq!(agents[2]["error"], "QuotaSpent");
    assert_says(text(&agents[2]["cause"]), &["quota is spent"]);
    assert_eq!(night["status"], "FAILED");
    assert_eq!(night["step"], "Settle");
    assert_eq!(night["error"], "AgentFailed");

    assert_eq!(
        texts_of(&runs_by_agent(world), "status"),
        ["COMPLETED", "COMPLETED", "FAILED"]
    );
    let mut audits = world.langfuse.written();
    audits.retain(|trace| trace.name == "judge-job-gamma");
    assert!(
        audits
            .iter()
            .any(|audit| audit.output["status"] == "failed")
    );
}

/// Asserts that a batch reported its turns twice, which it does when it needs a second call.
fn assert_a_batch_needed_a_second_call(world: &World, run: &Value) {
    let events = world.events(run);
    let count = |stage: &str| events.iter().filter(|event| *event == stage).count();
    let batches = count("BATCH_STARTED");
    assert!(batches >= 4, "{events:?}");
    assert!(count("ITEM_COMPLETED") > batches, "{events:?}");
}
