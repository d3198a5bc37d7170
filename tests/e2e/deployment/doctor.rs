//! `doctor` tries each service, and names the remedy for each that fails.

use af_standins::gcs::Fault;

use super::*;

/// Runs `doctor`, expects it to fail, and returns each failed check with its detail.
fn failures(world: &World) -> Vec<String> {
    let checks = world.run(&format!("doctor --date {DAY} --json")).json(1);
    array(&checks)
        .iter()
        .filter(|check| check["ok"] == false)
        .map(|check| format!("{}: {}", text(&check["check"]), text(&check["detail"])))
        .collect()
}

#[test]
fn a_sound_deployment_passes_and_nothing_is_left_behind() {
    let mut world = World::with_sessions(3);
    let gcs = start_gcs(world.set("JUDGE_GCS_BUCKET", "raw"));
    assert_says(
        &world.stdout(&format!("doctor --date {DAY}")),
        &[
            "answers as V3",
            "6 turns in 3 sessions, by the generic profile",
            "chat 6",
            "gave a verdict",
            "gs://raw/trial/billing can be written",
        ],
    );
    assert_eq!(gcs.buckets().objects.len(), 0);
    assert_eq!(world.llm.calls().len(), 2);
    assert_eq!(world.langfuse.written().len(), 0);
    assert_eq!(world.run("runs --json").json(0), json!([]));
}

#[test]
fn every_fault_is_found_in_one_go_with_its_remedy() {
    let mut world = World::with_sessions(1);
    let gcs = start_gcs(world.set("JUDGE_GCS_BUCKET", "raw"));
    gcs.buckets().fault = Some(Fault::Forbidden);
    world.agents("[{agentId: billing, aliases: [typo]}, {agentId: keyless}]");
    world.write(
        "configs/langfuse/langfuse_credentials.yaml",
        "langfuse:
          agents:
          - agentId: billing
            hostEnv: LANGFUSE_HOST
            publicKeyEnv: LANGFUSE_PUBLIC_KEY
            secretKeyEnv: LANGFUSE_SECRET_KEY",
    );
    world.set("LLM_API_KEY", "wrong");
    set_dummy_oracle(&mut world, "127.0.0.1:1/none");
    let expected: [&[&str]; 6] = [
        &["database:", "Check ADB_DSN"],
        &["judge:", "LLM_API_KEY"],
        &["traces:", "chat 2", "langfuse_agent_aliases"],
        &["destination:", "permissions"],
        &[
            "langfuse:",
            "No Langfuse credentials configured for agent keyless",
        ],
        &["destination:", "keyless"],
    ];
    let found = failures(&world);
    assert_eq!(found.len(), expected.len(), "{found:?}");
    for (failure, phrases) in found.iter().zip(expected) {
        assert_says(failure, phrases);
    }
}
