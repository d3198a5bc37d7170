//! `doctor`.

use af_standins::gcs::Fault;

use super::*;

fn failures(world: &World, code: i32) -> Vec<String> {
    let checks = world.run(&format!("doctor --date {DAY} --json")).json(code);
    let failed = checks
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["ok"] == false);
    failed
        .map(|check| format!("{}: {}", text(&check["check"]), text(&check["detail"])))
        .collect()
}

#[test]
fn a_sound_deployment_passes_and_nothing_is_left_behind() {
    let mut world = World::with_sessions(3);
    let gcs = start_gcs(world.set("JUDGE_GCS_BUCKET", "raw"));
    let said = world
        .run(&format!("doctor --date {DAY}"))
        .exits(0)
        .stdout
        .clone();
    assert_says(
        &said,
        &[
            "answers as V3",
            "6 turns in 3 sessions, by the generic profile",
            "chat 6",
            "gave a verdict",
            "gs://raw/trial/billing can be written",
        ],
    );
    assert_eq!(
        (
            gcs.buckets().objects.len(),
            world.llm.calls().len(),
            world.langfuse.written().len()
        ),
        (0, 1, 0)
    );
    assert_eq!(world.run("runs --json").json(0), json!([]));
}

#[test]
fn every_fault_is_found_in_one_go_with_its_remedy() {
    let mut world = World::with_sessions(1);
    let gcs = start_gcs(world.set("JUDGE_GCS_BUCKET", "raw"));
    gcs.buckets().fault = Some(Fault::Forbidden);
    world.agents("[{agentId: billing, aliases: [typo]}, {agentId: keyless}]");
    let entry = "{agentId: billing, hostEnv: LANGFUSE_HOST, publicKeyEnv: LANGFUSE_PUBLIC_KEY, secretKeyEnv: LANGFUSE_SECRET_KEY}";
    world.write(
        "configs/langfuse/langfuse_credentials.yaml",
        &format!("langfuse: {{agents: [{entry}]}}"),
    );
    world
        .set("LLM_API_KEY", "wrong")
        .set("ADB_DSN", "127.0.0.1:1/none")
        .set("ADB_USER", "u")
        .set("ADB_PASSWORD", "password");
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
    let found = failures(&world, 1);
    assert_eq!(found.len(), expected.len(), "{found:?}");
    found
        .iter()
        .zip(expected)
        .for_each(|(failure, words)| assert_says(failure, words));
}
