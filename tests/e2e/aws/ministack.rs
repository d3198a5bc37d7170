//! The committed definitions and the real binaries on MiniStack, with its S3 and its Secrets Manager.

use std::process::Command;
use std::time::Duration;

use af_standins::days::{FrameworkTurn, Shape, seeded_day};
use af_standins::langfuse::Version;
use af_standins::llm::{self, Answer};
use base64::Engine;
use reqwest::Method;
use serde_json::json;

use super::*;

const ROLE: &str = "arn:aws:iam::000000000000:role/test";
/// A message of one agent's, on which the judge runs out of quota.
const BREAKS: &str = "the last straw";
/// A Lambda package whose `bootstrap` starts the binary where it is, as a debug build is large.
const ZIP: &str = "import sys, zipfile
entry = zipfile.ZipInfo('bootstrap'); entry.external_attr = 0o100755 << 16
with zipfile.ZipFile(sys.argv[1], 'w') as package: package.writestr(entry, f'#!/bin/sh\\nexec \"{sys.argv[2]}\"\\n')";

pub struct MiniStack {
    service: Service,
    runtime: tokio::runtime::Runtime,
}

impl MiniStack {
    /// Deploys the world's settings. Its keys go to Secrets Manager, and not to the functions' environment.
    pub fn deploy(world: &mut World) -> Option<Self> {
        let (ministack, python) = (tool("aws/bin/ministack")?, tool("aws/bin/python")?);
        let scratch = world.path("ministack");
        std::fs::create_dir(&scratch).unwrap();
        let service = Service::start(|port| {
            let mut command = Command::new(ministack);
            command
                .env_clear()
                .env("PATH", "/usr/bin:/bin")
                .env("TMPDIR", &scratch)
                .env("S3_DATA_DIR", scratch.join("s3"));
            // Left alone, it would listen on every interface, open more ports, and look for Docker.
            command.envs([
                ("BIND_HOST", "127.0.0.1"),
                ("SFTP_ENABLED", "0"),
                ("IOT_MTLS_ENABLED", "0"),
                ("SFN_WAIT_SCALE", "0.01"),
            ]);
            command
                .env("GATEWAY_PORT", port.to_string())
                .env("DOCKER_HOST", format!("unix://{}/none", scratch.display()));
            command
                .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}"))
                .env("AWS_EC2_METADATA_DISABLED", "true");
            command
        });
        let stack = Self {
            service,
            runtime: tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap(),
        };
        aim_at(world, &format!("http://127.0.0.1:{}", stack.service.port));
        stack.send(Method::PUT, "/handoff", "", &Value::Null);

        let mut variables = world.env.clone();
        let keys = [
            "LLM_API_KEY",
            "LANGFUSE_PUBLIC_KEY",
            "LANGFUSE_SECRET_KEY",
            "ADB_PASSWORD",
        ];
        let secret: Value = keys
            .iter()
            .filter_map(|key| Some((*key, variables.remove(*key)?)))
            .collect();
        stack.send(
            Method::POST,
            "/",
            "secretsmanager.CreateSecret",
            &json!({"Name": "keys", "SecretString": secret.to_string()}),
        );
        world.write(
            "configs/functions.env",
            &format!("LLM_MODEL={}", variables.remove("LLM_MODEL").unwrap()),
        );
        variables.extend([
            ("SECRET_IDS".into(), "keys".into()),
            ("WORK_URL".into(), "s3://handoff/work".into()),
        ]);
        for (name, folder) in [
            ("CONFIG_DIR", "configs"),
            ("DATA_DIR", ".af-evaluator"),
            ("OUTPUT_DIR", "output"),
        ] {
            variables.insert(name.into(), world.path(folder).display().to_string());
        }
        for name in FUNCTIONS {
            let package = scratch.join("package.zip");
            assert!(
                Command::new(&python)
                    .args(["-c", ZIP])
                    .arg(&package)
                    .arg(binary(name))
                    .status()
                    .unwrap()
                    .success()
            );
            let function = json!({
                "FunctionName": name,
                "Runtime": "provided.al2023",
                "Handler": "bootstrap",
                "Role": ROLE,
                // The judge is told to stop halfway through its time.
                "Timeout": if name == "judge" { 10 } else { 120 },
                "Environment": {"Variables": variables},
                "Code": {"ZipFile": base64::prelude::BASE64_STANDARD.encode(std::fs::read(package).unwrap())},
            });
            stack.send(Method::POST, "/2015-03-31/functions", "", &function);
        }
        for name in ["agent", "run"] {
            let machine =
                json!({"name": name, "roleArn": ROLE, "definition": definition(name).to_string()});
            stack.send(
                Method::POST,
                "/",
                "AWSStepFunctions.CreateStateMachine",
                &machine,
            );
        }
        let settle = || {
            stack.send(
                Method::GET,
                "/2015-03-31/functions/settle/configuration",
                "",
                &Value::Null,
            )
        };
        wait_until("the functions are active", || {
            settle().contains("\"Active\"")
        });
        Some(stack)
    }

    fn send(&self, method: Method, path: &str, target: &str, body: &Value) -> String {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut request = client.request(
            method,
            format!("http://127.0.0.1:{}{path}", self.service.port),
        );
        if !body.is_null() {
            request = request.json(body);
        }
        if !target.is_empty() {
            request = request.header("x-amz-target", target);
        }
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            let (status, text) = (response.status(), response.text().await.unwrap());
            assert!(status.is_success(), "{path} {target}: {text}");
            text
        })
    }
}

fn three_agents() -> World {
    let day = |(seed, agent, shape)| seeded_day(seed, DAY, agent, 8, shape);
    let days = [
        (1, "alpha", Shape::Compact),
        (2, "beta", Shape::Compact),
        (3, "gamma", Shape::Verbose),
    ];
    let breaking = FrameworkTurn::new(
        "breaks",
        &format!("{DAY}T23:00:00Z"),
        "gamma",
        "last",
        BREAKS,
        "ok",
    )
    .build();
    let mut world = World::new(
        Version::V4,
        days.into_iter().map(day).chain([breaking]).collect(),
    );
    world.agents("[{agentId: alpha, aliases: [alpha]}, {agentId: beta, aliases: [beta]}, {agentId: gamma, aliases: [gamma]}]");
    world.set("BATCH_SIZE", "8");
    world
}

/// A score that depends on the prompt, so that equal files mean equal prompts.
fn verdict(call: &llm::Call) -> Answer {
    let score = (call.user().len() % 100) as f64 / 100.0;
    let verdict = json!({
        "judgeScore": score, "accuracyScore": 1, "alucinationScore": 0,
        "inferredCsiScore": score, "resolution": 1, "conversationPrecision": 0,
    });
    Answer::text(&verdict.to_string())
}

#[test]
fn a_night_with_one_broken_agent_and_then_a_new_execution() {
    broken_and_mended(three_agents());
}

#[test]
fn the_same_night_with_its_status_in_oracle() {
    let mut world = three_agents();
    let Some(_oracle) = crate::deployment::Oracle::attach(&mut world) else {
        return;
    };
    world.run("init-db").exits(0);
    broken_and_mended(world);
}

fn broken_and_mended(mut world: World) {
    let by_cli = three_agents();
    by_cli.llm.script(|call| Some(verdict(call)));
    let expected = Ran::of(by_cli.start_night("")).json(0);

    // One call at a time for each worker, and slow ones, so that a batch outlasts a call to the function.
    let Some(stack) = MiniStack::deploy(world.set("LLM_MAX_CONCURRENCY", "1")) else {
        return;
    };
    world.llm.delay(Duration::from_millis(800));
    world.llm.script(|call| {
        Some(if call.user().contains(BREAKS) {
            Answer::error(402, json!({}))
        } else {
            verdict(call)
        })
    });

    let night = world
        .run(&format!("sfn start --date {DAY} --wait --json"))
        .json(1);
    let agents = night["agents"]
        .as_array()
        .unwrap()
        .iter()
        .map(|agent| json!([agent["status"], agent["error"]]));
    assert_eq!(
        json!(agents.collect::<Vec<_>>()),
        json!([
            ["SUCCEEDED", null],
            ["SUCCEEDED", null],
            ["FAILED", "QuotaSpent"]
        ])
    );
    assert_eq!(
        json!([night["status"], night["step"], night["error"]]),
        json!(["FAILED", "Settle", "AgentFailed"])
    );
    assert_says(text(&night["agents"][2]["cause"]), &["quota is spent"]);
    let runs = || {
        let mut runs = world.run("runs --json").json(0).as_array().unwrap().clone();
        runs.sort_by_key(|run| run["agent_id"].to_string());
        runs
    };
    assert_eq!(
        json!(runs().iter().map(|run| &run["status"]).collect::<Vec<_>>()),
        json!(["COMPLETED", "COMPLETED", "FAILED"])
    );
    assert!(
        world
            .langfuse
            .written()
            .iter()
            .any(|trace| trace.name == "judge-job-gamma" && trace.output["status"] == "failed")
    );

    let refused = world
        .llm
        .calls()
        .iter()
        .filter(|call| call.user().contains(BREAKS))
        .count();
    world.llm.script(|call| Some(verdict(call)));
    assert_eq!(
        world
            .run(&format!("sfn start --date {DAY} --wait --json"))
            .json(0)["agents"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    for (n, run) in runs().iter().enumerate() {
        assert_eq!(world.file(run), by_cli.file(&expected[n]));
    }
    assert_eq!(
        (
            world.files("output").len(),
            world.llm.calls().len() - refused
        ),
        (3, by_cli.llm.calls().len())
    );
    assert!(
        !stack
            .send(
                Method::GET,
                "/handoff?list-type=2&prefix=work/runs",
                "",
                &Value::Null
            )
            .contains("<Key>")
    );
    // A batch that needed a second call reports its turns twice.
    let events = world
        .run(&format!(
            "progress {} --events 1000 --json",
            text(&runs()[0]["run_id"])
        ))
        .json(0)["events"]
        .take();
    let count = |stage: &str| {
        events
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["stage"] == stage)
            .count()
    };
    assert!(
        count("BATCH_STARTED") >= 4 && count("ITEM_COMPLETED") > count("BATCH_STARTED"),
        "{events}"
    );
}
