//! The commands around the night.

use std::io::Write;

use af_standins::{langfuse, llm};
use serde_json::{Value, json};

use crate::world::*;

#[test]
fn the_demo_needs_nothing_and_touches_nothing_that_is_configured() {
    let mut world = World::with_sessions(0);
    world.write("configs/judge/agents.yaml", "broken: [");
    world
        .set("APP_ENV", "prod")
        .set("ADB_DSN", "db")
        .set("EXPORT_URL", "file://bucket");
    assert_says(
        &world.stdout("demo"),
        &[
            "demo-telecom",
            "COMPLETED (trial)",
            "file: output/trial/demo-store/AGENTE_",
            "NOT real",
            "--real-judge",
        ],
    );
    assert_eq!(world.llm.calls().len(), 0);
    assert_eq!(world.langfuse.requests().len(), 0);
    assert_eq!(world.files("bucket").len(), 0);

    for report in array(&world.run("demo --json").json(0)) {
        let lines = world.lines(report);
        assert_eq!(lines[0], HEADER);
        let summary = &report["summary"];
        let rows = number(&summary["scored_turns"]) + number(&summary["zero_filled_rows"]);
        assert_eq!(rows as usize, lines.len() - 2);
        for score in ["0.25", "1.00"] {
            let is_there = lines.iter().any(|line| line.starts_with(score));
            assert!(is_there, "no turn scored {score}");
        }
    }
    let judged = world.run("demo --real-judge --json").json(0);
    assert_eq!(judged[0]["avg_score"], 0.8);
}

#[test]
fn run_judges_a_period_and_delivers_nothing() {
    let world = World::with_sessions(3);
    let whole_day = "2026-08-13T00:00:00 2026-08-13T23:59:59 --source langfuse --show-progress";
    let one_minute = "--period-start 2026-08-13T09:00:00 --period-end 2026-08-13T09:01:00 \
        --no-show-progress";
    let limited = "2026-08-13T12:01:00Z 2026-08-14 --limit 2";
    for (period, turns) in [(whole_day, 6), (one_minute, 3), (limited, 2)] {
        let report = world.run(&format!("run {period} --json")).json(0);
        assert_eq!(report["status"], "COMPLETED");
        assert_eq!(report["evaluations"], turns);
        assert_eq!(report["output_file"], Value::Null);
    }
    let mocked = world.run("run --source mock --limit 3 --json").json(0);
    assert_eq!(mocked["summary"]["sessions"], 3);
    assert_eq!(world.files("output").len(), 0);
    assert_eq!(world.langfuse.written().len(), 0);
}

#[test]
fn runs_and_progress_show_people_tables() {
    let world = World::with_sessions(2);
    assert_says(&world.stdout("runs"), &["No runs yet"]);
    world.night("--trial", 0);
    let report = world.night("", 0);
    let run_id = run_id(&report);

    let listed = world.stdout("runs --limit 1");
    let rows: Vec<_> = listed.lines().collect();
    assert_eq!(rows.len(), 2);
    let cells: Vec<_> = rows[1].split_whitespace().take(7).collect();
    assert_eq!(
        cells,
        [run_id, "billing", DAY, "COMPLETED", "4/4", "0", "0.80"]
    );

    let shown = world.stdout(&format!("progress {run_id} --events 2"));
    assert_says(
        &shown,
        &[
            "turns: 4 of 4 (100%)",
            "file: output/billing/",
            "EXPORTED",
            "Audit trace: completed",
        ],
    );
    assert_omits(&shown, &["SAMPLED"]);
    assert_says(&world.usage_error("progress nope"), &["no run `nope`"]);
}

#[track_caller]
fn assert_shows(section: &Value, name: &str, value: &str, origin: &str) {
    let entry = json!({"name": name, "value": value, "origin": origin});
    assert!(
        array(section).contains(&entry),
        "{entry} is not in {section}"
    );
}

#[test]
fn show_config_gives_each_origin_and_no_secret() {
    let mut world = World::with_sessions(0);
    world.write(
        ".env",
        "EVALUATOR_BATCH_SIZE=7\n\
         LLM_MODEL=overruled\n\
         ADB_PASSWORD=hunter2\n\
         ADB_DSN=admin/hunter2@db_high\n",
    );
    world.write(
        "configs/llm_profiles/llm_profiles.yaml",
        "profiles: {judge: {api_key: hunter2, base_url: 'http://h/v1?key=hunter2'}}",
    );
    let shown = world.run("show-config --json").json(0);
    let variables = &shown["sections"]["variables"];
    assert_shows(variables, "BATCH_SIZE", "7", "EVALUATOR_BATCH_SIZE in .env");
    assert_shows(variables, "MAX_ATTEMPTS", "3", "default");
    let judge = &shown["sections"]["judge"];
    assert_shows(judge, "model", "stand-in", "LLM_MODEL in the environment");
    let agent = &shown["sections"]["agent billing"];
    assert_shows(
        agent,
        "secretKey",
        "***",
        "LANGFUSE_SECRET_KEY in the environment",
    );
    assert_eq!(shown["llm_provider"], "openai_compatible");
    assert_eq!(shown["adb_dsn"], "***@db_high");

    let secrets = ["hunter2", llm::API_KEY, langfuse::SECRET_KEY];
    assert_omits(&shown.to_string(), &secrets);
    assert_omits(&world.stdout("show-config"), &secrets);

    world.unset("LANGFUSE_HOST");
    assert_says(
        &world.stdout("show-config"),
        &["still needed", "LANGFUSE_HOST"],
    );
    world.agents("[{agentId: billing, percentage: 10}]");
    assert_says(
        &world.usage_error("show-config"),
        &["agents[0].percentage in configs/judge/agents.yaml"],
    );
}

/// Runs `reset-db`, types the reply to its question, and returns its exit status.
#[test]
fn show_config_prints_a_built_in_file_even_if_the_settings_are_wrong() {
    let mut world = World::with_sessions(0);
    world.set("BATCH_SIZE", "many");
    let expected = read_project("configs/trace_profiles.yaml");
    for name in ["trace_profiles.yaml", "configs/trace_profiles.yaml"] {
        assert_eq!(
            world.stdout(&format!("show-config --built-in {name}")),
            expected
        );
    }
    let refused = world.usage_error("show-config --built-in profiles.yaml");
    assert_says(&refused, &["profiles.yaml", "identity.yaml"]);
}

#[test]
fn run_refuses_an_input_that_is_not_there_and_records_nothing() {
    let world = World::with_sessions(0);
    assert_says(
        &world.usage_error("run --input gone.jsonl"),
        &["gone.jsonl"],
    );
    assert_eq!(count_runs(&world), 0);
}

fn reset_db(world: &World, reply: &str) -> i32 {
    let mut child = world.command("reset-db").spawn().unwrap();
    let stdin = child.stdin.as_mut().unwrap();
    stdin.write_all(reply.as_bytes()).unwrap();
    Ran::of(child).code
}

fn count_runs(world: &World) -> usize {
    array(&world.run("runs --json").json(0)).len()
}

#[test]
fn reset_db_asks_first_and_init_db_keeps_everything() {
    let world = World::with_sessions(1);
    world.night("--trial", 0);
    assert_eq!(world.run("init-db --json").json(0)["status"], "OK");
    assert_eq!(reset_db(&world, "n\n"), 2);
    assert_eq!(reset_db(&world, ""), 2);
    assert_eq!(count_runs(&world), 1);

    assert_eq!(reset_db(&world, "y\n"), 0);
    assert_eq!(count_runs(&world), 0);

    world.night("--trial", 0);
    world.run("reset-db --yes").exits(0);
    assert_eq!(count_runs(&world), 0);
}

/// Asserts that the command is refused under the `NAME=value` setting, before Langfuse is asked.
#[track_caller]
fn assert_refused(setting: &str, arguments: &str, phrase: &str) {
    let (name, value) = setting.split_once('=').unwrap();
    let mut world = World::with_sessions(1);
    world.set(name, value);
    assert_says(&world.usage_error(arguments), &[phrase]);
    assert_eq!(world.langfuse.requests().len(), 0);
}

#[test]
fn bad_usage_and_bad_settings_exit_with_2_before_anything_is_read() {
    assert_refused("LLM_BASE_URL=", "run-agents", "LLM_BASE_URL");
    assert_refused("APP_ENV=prod", "run-agents", "no bucket for APP_ENV `prod`");
    assert_refused("APP_ENV=prod", "runs", "needs a database");
    assert_refused(
        "LANGFUSE_ENABLED=false",
        "run-agents",
        "ENABLE_LANGFUSE is false",
    );
    assert_refused(
        "BATCH_SIZE=many",
        "runs",
        "BATCH_SIZE in the environment cannot be `many`",
    );
    assert_refused(
        "APP_ENV=local",
        "run-agents --agent-id sales",
        "choose from billing",
    );
    assert_refused(
        "APP_ENV=local",
        "run-agents --date 13/08/2026",
        "year first",
    );
    assert_refused(
        "APP_ENV=local",
        "run 2026-08-13",
        "both the start and the end",
    );
}

#[cfg(unix)]
#[test]
fn the_embedded_state_is_private() {
    use std::os::unix::fs::PermissionsExt;

    let world = World::with_sessions(0);
    world.run("demo").exits(0);
    for path in [".af-evaluator", LEDGER, ".af-evaluator/work"] {
        let mode = world.path(path).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{path}");
    }
}
