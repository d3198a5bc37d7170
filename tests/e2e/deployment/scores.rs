//! Scores that are sent back to Langfuse.

use std::time::Duration;

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Faults, Version};
use af_standins::llm::Answer;
use af_standins::relay::{NetworkFault, Relay};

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
        let abroad = GenericTurn::new("abroad", &format!("{DAY}T12:00:00Z"), "oi", "olá")
            .session("z")
            .environment("europe")
            .build();
        let mut world = World::new(version, Data::from_iter([chats(DAY, 20), abroad]));
        world
            .llm
            .script(|call| judges(call, "ask 0a").then(|| Answer::text("?")));
        world.set("PUBLISH_LANGFUSE_SCORES", "true");
        world.langfuse.faults(|faults| faults.refuse_writes = true);
        let report = world.night("", 0);
        assert_says(text(&report["error"]), &["some scores were not written"]);

        world.langfuse.faults(|faults| faults.refuse_writes = false);
        world.langfuse.clear_requests();
        world.night("", 0);
        let mut writes = world.langfuse.requests();
        writes.retain(|request| request.method == "POST");
        // These are the audit trace and two lists of scores, each of which v4 refuses once.
        assert!(writes.len() <= 5, "{}", writes.len());

        world.night("--force", 0);
        assert_eq!(world.langfuse.scores().len(), (40 + 21) * 3);
        assert_eq!(
            scores_of(&world, "traceId", "abroad"),
            [
                "offline_accuracy_score 0.9 europe",
                "offline_alucination_score 0.1 europe",
                "offline_judge_score 0.8 europe"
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

/// Makes a world that sends nine scores for each of its sessions.
fn scoring_world(version: Version, sessions: usize) -> World {
    let mut world = World::new(version, chats(DAY, sessions));
    world.set("PUBLISH_LANGFUSE_SCORES", "true");
    world
}

/// Returns the number of scores in each request that was answered with this status.
fn request_sizes(world: &World, status: u16) -> Vec<usize> {
    let mut sizes = Vec::new();
    for request in world.langfuse.requests() {
        let count = String::from_utf8_lossy(&request.body)
            .matches("NUMERIC")
            .count();
        if request.status == status && count > 0 {
            sizes.push(count);
        }
    }
    sizes
}

#[test]
fn the_newest_server_gets_lists_that_replace_what_the_older_route_wrote() {
    let world = scoring_world(Version::V4, 30);
    world.night("", 0);
    let by_ingestion = world.langfuse.scores();
    assert_eq!(by_ingestion.len(), 270);

    world.langfuse.faults(Faults::follow_newest_api);
    assert_eq!(world.night("--force", 0)["error"], Value::Null);
    assert_eq!(world.langfuse.scores(), by_ingestion);
    let mut sizes = request_sizes(&world, 202);
    sizes.sort_unstable();
    assert_eq!(sizes, [70, 100, 100]);
}

#[test]
fn a_slow_store_gets_smaller_requests() {
    for version in VERSIONS {
        let world = scoring_world(version, 100);
        world.langfuse.faults(|faults| faults.max_scores = Some(30));
        assert_eq!(world.night("", 0)["error"], Value::Null);
        assert_eq!(world.langfuse.scores().len(), 900);
        // Each of the first page's three requests can time out at 100 scores and at 50.
        assert!(request_sizes(&world, 504).len() <= 6);
    }
}

#[test]
fn a_request_that_is_never_answered_is_not_sent_again_at_its_size() {
    let mut world = scoring_world(Version::V3, 10);
    let relay = Relay::to(&world.langfuse.url()).unwrap();
    world.set("LANGFUSE_HOST", &relay.address);
    let mut posts = 0;
    relay.script(move |request| {
        let is_post = request.starts_with(b"POST");
        posts += usize::from(is_post);
        // The first two are the audit trace's.
        (is_post && posts == 3).then_some(NetworkFault::Hang(Duration::from_secs(3600)))
    });
    assert_eq!(world.night("", 0)["error"], Value::Null);
    assert_eq!(request_sizes(&world, 207), [45, 45]);
}

#[test]
fn scores_that_fail_hold_no_audit_back_and_a_rerun_sends_the_rest() {
    for version in VERSIONS {
        let world = scoring_world(version, 100);
        world
            .langfuse
            .faults(|faults| faults.score_quota = Some(650));
        let report = world.night("", 0);
        assert_says(text(&report["error"]), &["some scores were not written"]);
        assert_omits(text(&report["error"]), &["audit trace"]);
        assert_eq!(
            world.langfuse.written()[0].statuses,
            ["created", "completed"]
        );

        world.langfuse.faults(|faults| faults.score_quota = None);
        world.langfuse.clear_requests();
        let again = world.night("", 0);
        assert_eq!(again["action"], "audit");
        assert_eq!(again["error"], Value::Null);
        assert_eq!(world.langfuse.scores().len(), 900);
        assert_eq!(request_sizes(&world, 207).iter().sum::<usize>(), 300);
        assert_eq!(
            world.langfuse.written()[0].statuses,
            ["created", "completed"]
        );
        assert_eq!(world.night("", 0)["action"], "published");
    }
}

#[test]
fn a_trial_and_a_manual_run_leave_the_nights_scores_alone() {
    let world = scoring_world(Version::V4, 1);
    world.night("", 0);
    let nightly = world.langfuse.scores();
    let other_verdict = r#"{"judgeScore": 0.1, "accuracyScore": 0.1, "alucinationScore": 0.9,
        "inferredCsiScore": 0.1, "resolution": 0, "conversationPrecision": 0}"#;
    world.llm.script(|_| Some(Answer::text(other_verdict)));
    world.night("--trial --fresh", 0);
    assert_says(
        &scores_of(&world, "sessionId", "s0").join("\n"),
        &["offline_resolution 1.0", "trial_resolution 0.0"],
    );
    world.run(&format!("run {DAY} 2026-08-14")).exits(0);

    let all = world.langfuse.scores();
    assert_eq!(all.len(), 3 * nightly.len());
    assert!(nightly.iter().all(|score| all.contains(score)));
}
