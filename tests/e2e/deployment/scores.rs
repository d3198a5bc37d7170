//! Scores that are sent back to Langfuse.

use af_standins::days::GenericTurn;
use af_standins::llm::Answer;

use super::*;

#[test]
fn scores_are_sent_in_batches_once_and_never_for_the_unscored() {
    for version in VERSIONS {
        let staged = GenericTurn::new("staged", &format!("{DAY}T12:00:00Z"), "oi", "olá")
            .session("z")
            .environment("staging")
            .build();
        let mut world = World::new(version, [chats(DAY, 20), staged].into_iter().collect());
        world
            .llm
            .script(|call| judges(call, "ask 0a").then(|| Answer::text("?")));
        world
            .set("PUBLISH_LANGFUSE_SCORES", "true")
            .langfuse
            .faults(|faults| faults.refuse_writes = true);
        assert_says(
            text(&world.night("", 0)["error"]),
            &["or a score was not written"],
        );

        world.langfuse.faults(|faults| faults.refuse_writes = false);
        world.langfuse.clear_requests();
        world.night("", 0);
        assert!(
            world
                .langfuse
                .requests()
                .iter()
                .filter(|request| request.method == "POST")
                .count()
                <= 2
        );
        world.night("--force", 0);
        let scores = world.langfuse.scores();
        assert_eq!(scores.len(), (40 + 21) * 3);
        let of = |key: &str, id: &str| {
            let mut found: Vec<_> = scores
                .iter()
                .filter(|score| score[key] == id)
                .map(|s| {
                    format!(
                        "{} {} {}",
                        text(&s["name"]),
                        s["value"],
                        text(&s["environment"])
                    )
                })
                .collect();
            found.sort();
            found
        };
        assert_eq!(
            of("traceId", "staged"),
            [
                "offline_accuracy_score 0.9 staging",
                "offline_alucination_score 0.1 staging",
                "offline_judge_score 0.8 staging"
            ]
        );
        assert_eq!(
            of("sessionId", "s1"),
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
    let mut world = World::new(VERSIONS[1], chats(DAY, 1));
    world.langfuse.faults(|faults| faults.no_ingestion = true);
    world
        .set("PUBLISH_LANGFUSE_SCORES", "true")
        .set("LLM_PROVIDER", "mock")
        .night("", 0);
    assert_eq!(world.langfuse.scores().len(), 0);
    world
        .unset("LLM_PROVIDER")
        .run(&format!("run {DAY} 2026-08-14"))
        .exits(0);
    assert_eq!(world.langfuse.scores().len(), 9);
}
