//! `calibrate` with labels that people gave outside a sheet from `label`.

use af_standins::langfuse::{Data, GivenScores};
use serde_json::{Value, json};

use crate::world::*;

const LATER: &str = "2026-08-20T09:00:00.000Z";

/// Returns 120 annotations, which are more than one page, and three customers' feedback.
pub fn given_scores() -> GivenScores {
    let mut scores = Vec::new();
    for number in 0..60 {
        for part in ["a", "b"] {
            let grade = if number == 7 && part == "b" {
                "bad"
            } else {
                "good"
            };
            scores.push(json!({
                "name": "grade", "timestamp": LATER, "traceId": format!("{DAY}-{number}{part}"),
                "dataType": "CATEGORICAL", "stringValue": grade, "value": 0, "configId": "grades",
            }));
        }
    }
    let stars =
        |value: u8| json!({"name": "stars", "timestamp": LATER, "source": "API", "value": value});
    let mut feedback = [stars(5), stars(1), stars(3), stars(5)];
    feedback[0]["sessionId"] = "s1".into();
    feedback[1]["sessionId"] = "s1".into();
    feedback[2]["traceId"] = format!("{DAY}-2b").into();
    feedback[2]["observationId"] = "root".into();
    feedback[3]["sessionId"] = "not sampled".into();
    scores.extend(feedback);
    let configs = vec![json!({
        "id": "grades", "name": "grade", "projectId": "stand-in", "dataType": "CATEGORICAL",
        "isArchived": false, "createdAt": LATER, "updatedAt": LATER,
        "categories": [{"label": "bad", "value": 1}, {"label": "good", "value": 2}],
    })];
    GivenScores { scores, configs }
}

#[test]
fn annotations_and_feedback_are_read_from_either_list() {
    for version in VERSIONS {
        let world = World::new(version, chats(DAY, 60));
        let night = world.night("", 0);
        world.langfuse.give_scores(given_scores());
        let command = format!("calibrate --run {}", run_id(&night));
        let scores = "--score grade=judgeScore --score stars=inferred_csi_score:1..5";

        let found = world.run(&format!("{command} {scores} --json")).json(0);
        assert_eq!(found["metrics"]["judgeScore"]["n"], 120);
        assert_eq!(found["metrics"]["inferredCsiScore"]["n"], 2);
        assert_eq!(found["unpaired_labels"], 1);
        let worst = &found["disagreements"][0];
        assert_eq!(worst["trace_id"], format!("{DAY}-7b"));
        assert_eq!(
            (number(&worst["judge"]), number(&worst["label"])),
            (0.8, 0.0)
        );
        assert_eq!(found["means"]["judgeScore"]["corrected"], Value::Null);
        assert_says(
            &world.stdout(&format!("{command} {scores}")),
            &["No mean is corrected", "worst disagreements"],
        );

        let random = world
            .run(&format!("{command} {scores} --random-sample --json"))
            .json(0);
        assert!(number(&random["means"]["judgeScore"]["corrected"]["value"]) > 0.99);

        for (score, words) in [
            ("stars=judgeScore", "stars=judgeScore:1..5"),
            ("Stars=judgeScore", "no score named `Stars`"),
            ("stars", "is no metric"),
        ] {
            assert_says(
                &world.usage_error(&format!("{command} --score {score}")),
                &[words],
            );
        }
    }
}

#[test]
fn a_sheet_keyed_by_trace_id_can_span_several_nights() {
    let days = ["2026-08-12", DAY];
    let world = World::new(VERSIONS[0], Data::from_iter(days.map(|day| chats(day, 3))));
    world
        .run("run-agents --from 2026-08-12 --to 2026-08-13")
        .exits(0);
    let trial = world.night("--trial", 0);
    world.write(
        "qa.csv",
        &format!("Reviewed in August\nID;Trace ID;Judge Score\n1;2026-08-12-0a;0,5\n2;{DAY}-1b;1\n3;unsampled;1\n"),
    );

    let found = world.run("calibrate qa.csv --json").json(0);
    assert_eq!(found["metrics"]["judgeScore"]["n"], 2);
    assert_eq!(found["unpaired_labels"], 1);
    assert_eq!(array(&found["runs"]).len(), 2);
    assert!(!array(&found["runs"]).contains(&trial["run_id"]));

    let of_trial = world
        .run(&format!("calibrate qa.csv --run {} --json", run_id(&trial)))
        .json(0);
    assert_eq!(of_trial["run_id"], trial["run_id"]);
    assert_eq!(of_trial["means"]["judgeScore"]["corrected"], Value::Null);
}

#[test]
fn the_bundled_labelled_conversations_can_be_given_to_calibrate() {
    let world = World::with_sessions(0);
    world.write("telecom.jsonl", &read_project("examples/telecom-pt.jsonl"));
    world.write("rules.md", "Never promise a refund.");
    world.agents("[{agentId: billing, policy: rules.md}]");
    let found = world
        .run("calibrate telecom.jsonl --agent-id billing --json")
        .json(0);
    let judge = &found["judges"][0];
    assert_eq!(judge["metrics"]["alucinationScore"]["n"], 138);
    assert_eq!(array(&judge["disagreements"]).len(), 10);
    let call = &world.llm.calls()[0];
    assert!(call.user().contains("Never promise a refund."));
}
