//! Redrive, which no local engine has, against a scripted Step Functions.

use af_standins::llm::API_KEY;
use serde_json::json;

use super::functions::broken_and_sound;
use super::walker::Walker;
use super::*;

/// A night in which `broken` failed and `sound` published. Returns the ARNs of the night and of `broken`.
fn failed_night() -> (World, Walker, String, String) {
    let (world, walker) = broken_and_sound();
    let failure = walker.night("night", json!({"date": DAY})).unwrap_err();
    assert_says(
        &failure.to_string(),
        &["AgentFailed", "broken 2026-08-13", "quota is spent"],
    );
    world.llm.script(|_| None);
    let (night, broken) = (walker.execution("night").0, walker.execution("broken").0);
    (world, walker, night, broken)
}

fn statuses(world: &World) -> Vec<String> {
    world.sql("SELECT STATUS FROM @RUN ORDER BY AGENT_ID")
}

fn redriven(walker: &Walker) -> Vec<String> {
    walker
        .aws
        .calls("RedriveExecution")
        .iter()
        .map(|body| text(&body["executionArn"]).to_owned())
        .collect()
}

#[test]
fn one_redrive_of_the_night_finishes_it() {
    let (world, walker, night, broken) = failed_night();
    let audit = || {
        world
            .langfuse
            .written()
            .into_iter()
            .find(|trace| trace.name == "judge-job-broken")
            .unwrap()
            .statuses
    };
    assert_eq!(
        (statuses(&world), audit()),
        (
            vec!["FAILED".into(), "COMPLETED".into()],
            vec!["created".into(), "failed".into()]
        )
    );
    assert_says(
        &world.run("sfn status").exits(1).stdout,
        &[
            "FAILED at Settle",
            "broken: QuotaSpent: the judge's quota is spent",
            "sfn redrive",
        ],
    );

    world.run("sfn redrive").exits(0);
    for _ in 0..2 {
        assert_eq!(walker.resume(&night).unwrap_err()["Error"], "Waiting");
    }
    assert_eq!(redriven(&walker), [night.clone(), broken.clone()]);
    walker.resume(&broken).unwrap();
    walker.resume(&night).unwrap();
    assert_eq!(
        (statuses(&world), audit().pop()),
        (vec!["COMPLETED".into(); 2], Some("completed".into()))
    );
    assert_eq!(
        (world.llm.calls().len(), world.files("output/broken").len()),
        (12 + 3 + 1, 1)
    );
    assert_says(
        &world.run("sfn redrive night").exits(2).stderr,
        &["nothing to redrive", "SUCCEEDED"],
    );
}

#[test]
fn an_agent_that_fails_again_is_not_redriven_again_and_a_mended_secret_is_seen() {
    let (world, walker, night, broken) = failed_night();
    for (key, ending) in [("wrong", Some("AgentFailed")), (API_KEY, None)] {
        world.write("secret.json", &json!({"LLM_API_KEY": key}).to_string());
        world.run("sfn redrive").exits(0);
        walker.resume(&night).unwrap_err();
        assert_eq!(walker.resume(&broken).is_ok(), ending.is_none());
        assert_eq!(
            walker.resume(&night).err().unwrap_or_default()["Error"].as_str(),
            ending
        );
    }
    assert_eq!(redriven(&walker), [&*night, &broken, &night, &broken]);
}

#[test]
fn one_agent_can_be_redriven_alone() {
    let (world, walker, _, broken) = failed_night();
    assert_says(
        &world.run("sfn redrive --agent-id sound").exits(2).stderr,
        &["no failed agent `sound`"],
    );
    world.run("sfn redrive --agent-id broken").exits(0);
    assert_eq!(
        world.run("sfn status --json").json(0)["agents"][0]["status"],
        "RUNNING"
    );
    walker.resume(&broken).unwrap();
    assert_eq!(
        (
            redriven(&walker),
            world.run("sfn status").code,
            world.files("output").len()
        ),
        (vec![broken], 0, 2)
    );
}

#[test]
fn an_agent_that_never_started_is_started_and_one_that_cannot_be_redriven_says_so() {
    let (world, walker, night, broken) = failed_night();
    walker
        .executions
        .lock()
        .unwrap()
        .get_mut(&broken)
        .unwrap()
        .status = "TIMED_OUT";
    world.run("sfn redrive").exits(0);
    assert_says(
        &walker.resume(&night).unwrap_err().to_string(),
        &["ExecutionNotRedrivable", "Start a new execution"],
    );

    walker.executions.lock().unwrap().remove(&broken);
    world.run("sfn redrive").exits(0);
    assert_eq!(walker.resume(&night).unwrap_err()["Error"], "Waiting");
    walker.resume(&broken).unwrap();
    assert_eq!(walker.resume(&night).unwrap()[0]["status"], "COMPLETED");
}

#[test]
fn start_passes_its_options_as_the_machines_input() {
    let (world, walker) = broken_and_sound();
    let started = world
        .run(&format!(
            "sfn start --agent-id sound --date {DAY} --limit 1 --json"
        ))
        .json(0);
    let reports = walker.resume(text(&started["arn"])).unwrap();
    assert!(
        text(&reports[0]["output_file"])
            .starts_with("output/trial/sound/AGENTE_sound_LLM_JUDGE_20260814_")
    );
    assert_eq!(reports.as_array().unwrap().len(), 1);
}
