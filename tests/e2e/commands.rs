//! The commands around the night.

use std::io::Write;

use af_standins::{langfuse, llm};
use serde_json::json;

use crate::world::*;

#[test]
fn the_demo_needs_nothing_and_touches_nothing_that_is_configured() {
    let mut world = World::with_sessions(0);
    world.write("configs/judge/agents.yaml", "broken: [");
    world
        .set("APP_ENV", "prod")
        .set("ADB_DSN", "db")
        .set("EXPORT_URL", "file://bucket");
    let said = world.run("demo").exits(0).stdout.clone();
    assert_says(
        &said,
        &[
            "demo-telecom",
            "COMPLETED (trial)",
            "file: output/trial/demo-store/AGENTE_",
            "NOT real",
            "--real-judge",
        ],
    );
    assert_eq!(
        (
            world.llm.calls().len(),
            world.langfuse.requests().len(),
            world.files("bucket").len()
        ),
        (0, 0, 0)
    );

    for report in world.run("demo --json").json(0).as_array().unwrap() {
        let lines = world.lines(report);
        assert_eq!(
            (&*lines[0], json!(lines.len() - 2)),
            (HEADER, report["total_items"].clone())
        );
        assert!(
            ["0.25", "1.00"]
                .iter()
                .all(|score| lines.iter().any(|line| line.starts_with(score))),
            "good and bad turns"
        );
    }
    assert_eq!(
        world.run("demo --real-judge --json").json(0)[0]["avg_score"],
        0.8
    );
}

#[test]
fn run_judges_a_period_and_delivers_nothing() {
    let world = World::with_sessions(3);
    for (period, turns) in [
        (
            "2026-08-13T00:00:00 2026-08-13T23:59:59 --source langfuse --show-progress",
            6,
        ),
        (
            "--period-start 2026-08-13T09:00:00 --period-end 2026-08-13T09:01:00 --no-show-progress",
            3,
        ),
        ("2026-08-13T12:01:00Z 2026-08-14 --limit 2", 2),
    ] {
        let report = world.run(&format!("run {period} --json")).json(0);
        assert_eq!(
            json!([
                &report["status"],
                &report["evaluations"],
                &report["output_file"]
            ]),
            json!(["COMPLETED", turns, null])
        );
    }
    assert_eq!(
        world.run("run --source mock --limit 3 --json").json(0)["summary"]["sessions"],
        3
    );
    assert_eq!(
        (world.files("output").len(), world.langfuse.written().len()),
        (0, 0)
    );
}

#[test]
fn runs_and_progress_show_people_tables() {
    let world = World::with_sessions(2);
    assert_says(&world.run("runs").exits(0).stdout, &["No runs yet"]);
    world.night("--trial", 0);
    let run_id = text(&world.night("", 0)["run_id"]).to_owned();
    let listed = world.run("runs --limit 1").stdout;
    assert_eq!(
        listed
            .lines()
            .nth(1)
            .unwrap()
            .split_whitespace()
            .take(7)
            .collect::<Vec<_>>(),
        [&run_id, "billing", DAY, "COMPLETED", "4/4", "0", "0.80"]
    );
    assert_eq!(listed.lines().count(), 2);

    let shown = world.run(&format!("progress {run_id} --events 2")).stdout;
    assert_says(
        &shown,
        &[
            "turns: 4 of 4 (100%)",
            "file: output/billing/",
            "EXPORTED",
            "Audit trace: completed",
        ],
    );
    assert!(!shown.contains("SAMPLED"));
    assert_says(
        &world.run("progress nope").exits(2).stderr,
        &["no run `nope`"],
    );
}

#[test]
fn show_config_gives_each_origin_and_no_secret() {
    let mut world = World::with_sessions(0);
    world.write(
        ".env",
        "EVALUATOR_BATCH_SIZE=7\nLLM_MODEL=overruled\nADB_PASSWORD=hunter2\nADB_DSN=admin/hunter2@db_high\n",
    );
    world.write(
        "configs/llm_profiles/llm_profiles.yaml",
        "profiles: {judge: {api_key: hunter2, base_url: 'http://h/v1?key=hunter2'}}",
    );
    let shown = world.run("show-config --json").json(0);
    let has = |section: &str, entry| {
        shown["sections"][section]
            .as_array()
            .unwrap()
            .contains(&entry)
    };
    assert!(has(
        "variables",
        json!({"name": "BATCH_SIZE", "value": "7", "origin": "EVALUATOR_BATCH_SIZE in .env"})
    ));
    assert!(has(
        "variables",
        json!({"name": "MAX_ATTEMPTS", "value": "3", "origin": "default"})
    ));
    assert!(has(
        "judge",
        json!({"name": "model", "value": "stand-in", "origin": "LLM_MODEL in the environment"})
    ));
    assert!(has(
        "agent billing",
        json!({"name": "secretKey", "value": "***", "origin": "LANGFUSE_SECRET_KEY in the environment"})
    ));
    assert_eq!(
        (&shown["llm_provider"], &shown["adb_dsn"]),
        (&json!("openai_compatible"), &json!("***@db_high"))
    );
    let everything = shown.to_string() + &world.run("show-config").stdout;
    assert!(
        ["hunter2", llm::API_KEY, langfuse::SECRET_KEY]
            .iter()
            .all(|secret| !everything.contains(secret))
    );

    assert_says(
        &world
            .unset("LANGFUSE_HOST")
            .run("show-config")
            .exits(0)
            .stdout,
        &["still needed", "LANGFUSE_HOST"],
    );
    world.agents("[{agentId: billing, percentage: 10}]");
    assert_says(
        &world.run("show-config").exits(2).stderr,
        &["agents[0].percentage in configs/judge/agents.yaml"],
    );
}

#[test]
fn reset_db_asks_first_and_init_db_keeps_everything() {
    let world = World::with_sessions(1);
    let answer = |answer: &str| {
        let mut child = world.command("reset-db").spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(answer.as_bytes())
            .unwrap();
        Ran::of(child).code
    };
    let runs = || world.run("runs --json").json(0).as_array().unwrap().len();
    world.night("--trial", 0);
    assert_eq!(world.run("init-db --json").json(0)["status"], "OK");
    assert_eq!((answer("n\n"), answer(""), runs()), (2, 2, 1));
    assert_eq!((answer("y\n"), runs()), (0, 0));
    world.night("--trial", 0);
    assert_eq!((world.run("reset-db --yes").code, runs()), (0, 0));
}

#[test]
fn bad_usage_and_bad_settings_exit_with_2_before_anything_is_read() {
    for ((name, value), arguments, words) in [
        (("LLM_BASE_URL", ""), "run-agents", "LLM_BASE_URL"),
        (
            ("APP_ENV", "prod"),
            "run-agents",
            "no bucket for APP_ENV `prod`",
        ),
        (("APP_ENV", "prod"), "runs", "needs a database"),
        (
            ("LANGFUSE_ENABLED", "false"),
            "run-agents",
            "ENABLE_LANGFUSE is false",
        ),
        (
            ("BATCH_SIZE", "many"),
            "runs",
            "BATCH_SIZE in the environment cannot be `many`",
        ),
        (
            ("APP_ENV", "local"),
            "run-agents --agent-id sales",
            "choose from billing",
        ),
        (
            ("APP_ENV", "local"),
            "run-agents --date 13/08/2026",
            "year first",
        ),
        (
            ("APP_ENV", "local"),
            "run 2026-08-13",
            "both the start and the end",
        ),
    ] {
        let mut world = World::with_sessions(1);
        assert_says(
            &world.set(name, value).run(arguments).exits(2).stderr,
            &[words],
        );
        assert_eq!(world.langfuse.requests().len(), 0);
    }
}

#[cfg(unix)]
#[test]
fn the_embedded_state_is_private() {
    use std::os::unix::fs::PermissionsExt;

    let world = World::with_sessions(0);
    world.run("demo").exits(0);
    for path in [
        ".af-evaluator",
        ".af-evaluator/ledger.sqlite",
        ".af-evaluator/work",
    ] {
        assert_eq!(
            world.path(path).metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path}"
        );
    }
}
