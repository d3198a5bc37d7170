//! Redrive, which no local engine has, against a scripted Step Functions.

use af_standins::llm::API_KEY;
use serde_json::json;

use super::executions::Failure;
use super::functions::broken_and_sound;
use super::walker::Walker;
use super::*;

/// A night in which `broken` failed and `sound` published, after which the judge works again.
struct FailedNight {
    walker: Walker,
    world: World,
    night_arn: String,
    broken_arn: String,
}

impl FailedNight {
    fn run() -> Self {
        let mut world = broken_and_sound();
        let walker = Walker::new(&mut world);
        let failure = walker.night("night", json!({"date": DAY})).unwrap_err();
        assert_says(
            &failure.to_string(),
            &["AgentFailed", "broken 2026-08-13", "quota is spent"],
        );
        world.llm.script(|_| None);
        Self {
            night_arn: walker.arn_of("night"),
            broken_arn: walker.arn_of("broken"),
            walker,
            world,
        }
    }

    #[track_caller]
    fn redrive(&self) {
        self.world.run("sfn redrive").exits(0);
    }

    fn resume_night(&self) -> Result<Value, Failure> {
        self.walker.resume(&self.night_arn)
    }

    fn resume_broken(&self) -> Result<Value, Failure> {
        self.walker.resume(&self.broken_arn)
    }

    /// Returns the statuses of the runs of `broken` and `sound`.
    fn statuses(&self) -> Vec<String> {
        self.world.sql("SELECT STATUS FROM @RUN ORDER BY AGENT_ID")
    }

    /// Returns the statuses that were written to the audit trace of `broken`.
    fn audit_statuses(&self) -> Vec<String> {
        let mut written = self.world.langfuse.written().into_iter();
        let audit = written.find(|trace| trace.name == "judge-job-broken");
        audit.unwrap().statuses
    }

    /// Returns the ARNs that were redriven, in order. A call that repeats a token does nothing.
    fn redriven(&self) -> Vec<String> {
        let mut calls = self.walker.aws.calls("RedriveExecution");
        calls.dedup();
        calls
            .iter()
            .map(|body| text(&body["executionArn"]).to_owned())
            .collect()
    }

    fn set_judge_key(&self, key: &str) {
        let secret = json!({"LLM_API_KEY": key});
        self.world.write("secret.json", &secret.to_string());
    }
}

#[test]
fn one_redrive_of_the_night_finishes_it() {
    let failed = FailedNight::run();
    let world = &failed.world;
    assert_eq!(failed.statuses(), ["FAILED", "COMPLETED"]);
    assert_eq!(failed.audit_statuses(), ["created", "failed"]);
    let refused = world.calls_about("ask 3b").len();
    assert_says(
        &world.run("sfn status").exits(1).stdout,
        &[
            "FAILED at Settle",
            "broken: QuotaSpent: the judge's quota is spent",
            "sfn redrive",
        ],
    );

    failed.redrive();
    for _ in 0..2 {
        assert_eq!(failed.resume_night().unwrap_err()["Error"], "Waiting");
    }
    assert_eq!(failed.redriven(), [&*failed.night_arn, &failed.broken_arn]);
    failed.resume_broken().unwrap();
    failed.resume_night().unwrap();
    assert_eq!(failed.statuses(), ["COMPLETED", "COMPLETED"]);
    assert_eq!(failed.audit_statuses().last().unwrap(), "completed");
    assert_eq!(world.llm.calls().len(), 12 + 3 + refused);
    assert_eq!(world.files("output/broken").len(), 1);
    assert_says(
        &world.usage_error("sfn redrive night"),
        &["nothing to redrive", "SUCCEEDED"],
    );
}

#[test]
fn an_agent_that_fails_again_is_not_redriven_again_and_a_fixed_secret_is_seen() {
    let failed = FailedNight::run();
    failed.set_judge_key("wrong");
    failed.redrive();
    failed.resume_night().unwrap_err();
    failed.resume_broken().unwrap_err();
    assert_eq!(failed.resume_night().unwrap_err()["Error"], "AgentFailed");

    failed.set_judge_key(API_KEY);
    failed.redrive();
    failed.resume_night().unwrap_err();
    failed.resume_broken().unwrap();
    failed.resume_night().unwrap();
    let one_redrive = [&*failed.night_arn, &failed.broken_arn];
    assert_eq!(failed.redriven(), one_redrive.repeat(2));
}

#[test]
fn one_agent_can_be_redriven_alone() {
    let failed = FailedNight::run();
    let world = &failed.world;
    assert_says(
        &world.usage_error("sfn redrive --agent-id sound"),
        &["no failed agent `sound`"],
    );
    world.run("sfn redrive --agent-id broken").exits(0);
    let status = world.run("sfn status --json").json(0);
    assert_eq!(status["agents"][0]["status"], "RUNNING");

    failed.resume_broken().unwrap();
    assert_eq!(failed.redriven(), [&*failed.broken_arn]);
    world.run("sfn status").exits(0);
    assert_eq!(world.files("output").len(), 2);
}

#[test]
fn an_agent_that_never_started_is_started_and_one_that_cannot_be_redriven_says_so() {
    let failed = FailedNight::run();
    let walker = &failed.walker;
    let broken = &failed.broken_arn;
    walker.executions().get_mut(broken).unwrap().status = "TIMED_OUT";
    failed.redrive();
    assert_says(
        &failed.resume_night().unwrap_err().to_string(),
        &["ExecutionNotRedrivable", "Start a new execution"],
    );

    walker.executions().remove(broken);
    failed.redrive();
    assert_eq!(failed.resume_night().unwrap_err()["Error"], "Waiting");
    failed.resume_broken().unwrap();
    assert_eq!(failed.resume_night().unwrap()[0]["status"], "COMPLETED");
}

#[test]
fn start_passes_its_options_as_the_machines_input() {
    let mut world = broken_and_sound();
    let walker = Walker::new(&mut world);
    let start = format!("sfn start --agent-id sound --date {DAY} --limit 1 --json");
    let started = world.run(&start).json(0);
    let reports = walker.resume(text(&started["arn"])).unwrap();
    assert_eq!(array(&reports).len(), 1);
    let file = text(&reports[0]["output_file"]);
    assert!(file.starts_with("output/trial/sound/AGENTE_sound_LLM_JUDGE_20260814_"));
}

#[test]
fn waiting_outlasts_descriptions_that_are_out_of_date() {
    let failed = FailedNight::run();
    let aws = &failed.walker.aws;
    let mut waiting = failed.world.command("sfn redrive --wait").spawn().unwrap();
    wait_until("it is redriven", || !failed.redriven().is_empty());
    let looks = aws.calls("DescribeExecution").len();
    wait_until("it has seen the old state and the new", || {
        assert!(is_running(&mut waiting));
        aws.calls("DescribeExecution").len() >= looks + 3
    });
    failed.resume_night().unwrap_err();
    failed.resume_broken().unwrap();
    failed.resume_night().unwrap();
    Ran::of(waiting).exits(0);

    let start = format!("sfn start --date {DAY} --wait");
    let mut waiting = failed.world.command(&start).spawn().unwrap();
    let looks = aws.calls("DescribeExecution").len();
    wait_until("it has seen no execution and then one", || {
        assert!(is_running(&mut waiting));
        aws.calls("DescribeExecution").len() >= looks + 2
    });
    let started = failed.walker.arn_of("manual");
    failed.walker.resume(&started).unwrap();
    Ran::of(waiting).exits(0);
}

#[test]
fn a_redrive_that_does_not_show_yet_is_waited_for() {
    let failed = FailedNight::run();
    failed.redrive();
    let mut executions = failed.walker.executions();
    let night = executions.get_mut(&failed.night_arn).unwrap();
    night.describe_as_failed(1);
    drop(executions);
    assert_eq!(failed.resume_night().unwrap_err()["Error"], "Waiting");
    assert_eq!(failed.redriven(), [&*failed.night_arn]);
    failed.resume_night().unwrap_err();
    assert_eq!(failed.redriven(), [&*failed.night_arn, &failed.broken_arn]);
}
