//! Nights that fail: what each error says, and that the other agents still get their files.

use af_standins::langfuse::{self, Version};
use serde_json::{Value, json};

use super::{NOON, build, turn, varied_day};
use crate::world::*;

#[test]
fn one_agents_failure_does_not_stop_the_others() {
    let world = World::with_sessions(1);
    world.agents(
        "
        - {agentId: no-keys}
        - {agentId: bad-keys}
        - {agentId: good}
        - {agentId: off, enabled: false}",
    );
    world.write("secret", langfuse::SECRET_KEY);
    world.write(
        "configs/langfuse/langfuse_credentials.yaml",
        "langfuse:
          agents:
          - agentId: good
            hostEnv: LANGFUSE_HOST
            publicKey: '${LANGFUSE_PUBLIC_KEY}'
            secretKeyFile: secret
          - {agentId: bad-keys, hostEnv: LANGFUSE_HOST, publicKey: pk, secretKey: sk-hunter2}",
    );
    let ran = Ran::of(world.start_night(""));
    let reports = ran.json(1);
    assert_eq!(
        texts_of(&reports, "status"),
        ["FAILED", "FAILED", "COMPLETED"]
    );
    assert_says(
        text(&reports[0]["error"]),
        &["No Langfuse credentials configured for agent no-keys"],
    );
    assert_says(
        text(&reports[1]["error"]),
        &["HTTP 401", "Check the public and secret key"],
    );
    assert_omits(&ran.output(), &["hunter2"]);
    assert_eq!(world.files("output").len(), 1);
}

#[test]
fn an_empty_day_fails_with_what_was_seen_unless_it_is_allowed() {
    let world = World::new(Version::V4, varied_day());
    world.agents("[{agentId: billing, aliases: [typo]}]");
    assert_says(
        &world.night_error(""),
        &[
            "no session of billing on 2026-08-13",
            "contas 9, sales 1",
            "allow_empty",
        ],
    );
    assert_eq!(world.langfuse.written()[0].statuses, ["created", "failed"]);
    assert_eq!(world.files("output").len(), 0);
    assert_eq!(world.llm.calls().len(), 0);

    world.agents("[{agentId: billing, aliases: [typo], allow_empty: true}]");
    let report = world.night("", 0);
    assert_eq!(world.lines(&report), [HEADER, "TOTAL,0"]);
    assert_eq!(report["avg_score"], Value::Null);
}

#[test]
fn a_day_that_was_empty_is_read_again() {
    let world = World::with_sessions(0);
    world.night("", 1);
    world.langfuse.add(chats(DAY, 1));
    assert_eq!(world.night("", 0)["total_items"], 2);
}

#[test]
fn a_day_of_turns_without_answers_blames_the_profile() {
    let unanswered = |id| turn(id, NOON, "oi", json!({"status": "ok"})).session("s");
    let world = World::new(Version::V3, build(["t1", "t2", "t3"].map(unanswered)));
    assert_says(
        &world.night_error(""),
        &["3 of 3 turns have no answer", "trace_profile"],
    );

    world.write("configs/trace_profiles.yaml", "generic: {answer: [status]}");
    assert_eq!(world.night("", 0)["evaluations"], 3);
}

#[test]
fn with_uploads_off_the_night_fails_before_any_judge_call() {
    let mut world = World::with_sessions(1);
    let report = world.set("ENABLE_GCS_UPLOAD", "false").night("", 1);
    assert_says(text(&report["error"]), &["ENABLE_GCS_UPLOAD is false"]);
    assert_eq!(report["status"], "FAILED");
    assert_eq!(world.llm.calls().len(), 0);
}
