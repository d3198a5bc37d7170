//! Scores that are sent back to Langfuse.

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::Answer;

use super::*;

/// Lists the name, value and environment of each score that has this id under `key`, sorted.
fn scores_of(world: &World, key: &str, id: &str) -> Vec<String> {
    let mut found = Vec::new();
    for score in world.langfuse.scores() {
        if score[key] == id {
            let name = text(&score["name"]);
            let environment = text(&score["environment"]);
            found.push(format!("{name} {} {environment}", score["value"]));
        }
    }
    found.sort();
    found
}

#[test]
fn scores_are_sent_in_batches_once_and_never_for_the_unscored() {
    for version in VERSIONS {
        let staged = GenericTurn::new("staged", &format!("{DAY}T12:00:00Z"), "oi", "olá")
            .session("z")
            .environment("staging")
            .build();
        let mut world = World::new(version, Data::from_iter([chats(DAY, 20), staged]));
        world
            .llm
            .script(|call| judges(call, "ask 0a").then(|| Answer::text("?")));
        world.set("PUBLISH_LANGFUSE_SCORES", "true");
        world.langfuse.faults(|faults| faults.refuse_writes = true);
        let report = world.night("", 0);
        assert_says(text(&report["error"]), &["or a score was not written"]);

        world.langfuse.faults(|faults| faults.refuse_writes = false);
        world.langfuse.clear_requests();
        world.night("", 0);
        let mut writes = world.langfuse.requests();
        writes.retain(|request| request.method == "POST");
        assert!(writes.len() <= 2);

        world.night("--force", 0);
        assert_eq!(world.langfuse.scores().len(), (40 + 21) * 3);
        assert_eq!(
            scores_of(&world, "traceId", "staged"),
            [
                "offline_accuracy_score 0.9 staging",
                "offline_alucination_score 0.1 staging",
                "offline_judge_score 0.8 staging"
            ]
        );
        assert_eq!(
            scores_of(&world, "sessionId", "s1"),
            [
                "offline_conversation_precision 1.0 default",
                "offline_inferred_csi_score 0.75 default",
                "offline_resolution 1.0 default"
            ]
        );
    }
}

#[test]
fn a_server_without_the_batch_route_takes_them_singly_and_the_mock_sends_none() {
    let mut world = World::new(Version::V4, chats(DAY, 1));
    world.langfuse.faults(|faults| faults.no_ingestion = true);
    world.set("PUBLISH_LANGFUSE_SCORES", "true");
    world.set("LLM_PROVIDER", "mock").night("", 0);
    assert_eq!(world.langfuse.scores().len(), 0);

    world.unset("LLM_PROVIDER");
    world.run(&format!("run {DAY} 2026-08-14")).exits(0);
    assert_eq!(world.langfuse.scores().len(), 9);
}
