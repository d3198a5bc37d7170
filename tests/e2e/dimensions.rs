//! The dimensions that name an agent's software, and a team's own.

use af_standins::days::{GenericTurn, Shape, seeded_day};
use af_standins::langfuse::Data;
use af_standins::llm::Answer;
use serde_json::{Value, json};

use crate::world::*;

/// A build number like this one looks like a phone number.
const RELEASE: &str = "11987654321";

fn turn_results(world: &World, report: &Value) -> Vec<Value> {
    let lines = world.stdout(&format!("report {} --results jsonl", run_id(report)));
    let results = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    results
        .filter(|result: &Value| result["level"] == "turn")
        .collect()
}

fn turn_of_release(id: &str, release: &str) -> Data {
    let mut data = GenericTurn::new(id, &format!("{DAY}T15:00:00Z"), "q", "a")
        .session(id)
        .meta("customer", json!({"tier": "gold"}))
        .meta("level", "call me at (11) 91234-5678")
        .observation(json!({
            "type": "GENERATION", "name": "answer", "model": "large-2", "output": "a",
            "promptName": "billing", "promptVersion": 7,
        }))
        .observation(json!({"type": "GENERATION", "name": "output_guardrail", "model": "small-1"}))
        .build();
    data.traces[0]["release"] = release.into();
    data.traces[0]["version"] = "2.1".into();
    data
}

#[test]
fn a_turn_has_its_software_and_the_metadata_that_its_agent_lists() {
    for version in VERSIONS {
        let data = [
            turn_of_release("one", RELEASE),
            turn_of_release("two", "r2"),
        ];
        let world = World::new(version, Data::from_iter(data));
        world.agents("[{agentId: billing, dimensions: [metadata.customer.tier, level, release]}]");
        let report = world.night("", 0);

        let results = turn_results(&world, &report);
        let first = results.iter().find(|it| it["trace_id"] == "one").unwrap();
        assert_eq!(first["release"], RELEASE);
        assert_eq!(first["version"], "2.1");
        assert_eq!(first["agent_model"], "large-2");
        assert_eq!(first["prompt_version"], "billing@7");
        let own = json!({"customer.tier": "gold", "level": "call me at [PHONE_1]"});
        assert_eq!(first["dimensions"], own);

        let sheet = world.stdout(&format!("report {} --results csv", run_id(&report)));
        let added = ",release,version,agent_model,prompt_version,customer.tier,dimension.level";
        assert!(sheet.lines().next().unwrap().ends_with(added), "{sheet}");
        let splits = world.sql(
            "SELECT DISTINCT DIMENSION_VALUE FROM @METRIC
            WHERE DIMENSION_NAME IN ('release', 'customer.tier') ORDER BY 1",
        );
        assert_eq!(splits, [RELEASE, "gold", "r2"]);
    }
}

#[test]
fn the_frameworks_turns_have_their_traces_release() {
    for version in VERSIONS {
        let mut data = seeded_day(1, DAY, "billing", 2, Shape::Verbose);
        for trace in &mut data.traces {
            trace["release"] = "r9".into();
        }
        let world = World::new(version, data);
        let results = turn_results(&world, &world.night("", 0));
        assert!(!results.is_empty());
        assert!(results.iter().all(|result| result["release"] == "r9"));
    }
}

#[test]
fn a_chats_columns_are_dimensions() {
    let world = World::with_sessions(0);
    world.agents("[{agentId: billing, dimensions: [plan]}]");
    world.write(
        "chats.csv",
        "session_id,role,content,Release,Model,Plan\ns,user,q,r1,large-2,fibre\ns,assistant,a,r1,large-2,fibre\n",
    );
    let report = world
        .run("run --input chats.csv --agent-id billing --json")
        .json(0);
    let result = &turn_results(&world, &report)[0];
    assert_eq!(result["release"], "r1");
    assert_eq!(result["agent_model"], "large-2");
    assert_eq!(result["dimensions"]["plan"], "fibre");
}

const CATEGORIES: &str = "metrics:
  - {name: tone, scale: category, values: [warm, very curt], rubric: How it sounds.}
  - {name: topic, level: session, scale: category, values: [billing, outage], rubric: The subject.}";

#[test]
fn the_judges_categories_split_the_scores_in_both_modes() {
    for mode in ["turn", "session"] {
        let mut world = World::with_sessions(2);
        world
            .set("JUDGE_MODE", mode)
            .write("configs/judge/metrics.yaml", CATEGORIES);
        world.llm.script(move |call| {
            let turn = |number: u8, tone: &str| json!({"turn": number, "judgeScore": 0.5, "accuracyScore": 1, "alucinationScore": 0, "tone": tone});
            let topic = if call.user().contains("ask 0a") { "Outage" } else { "weather" };
            let mut reply = json!({"inferredCsiScore": 1, "resolution": 1, "conversationPrecision": 1, "topic": topic});
            if mode == "session" {
                reply["turns"] = json!([turn(1, "warm"), turn(2, "Very_Curt")]);
            } else if let Some(judged) = call.judged_turn() {
                reply = turn(1, if judged.contains("a</customer>") { "warm" } else { "Very_Curt" });
            }
            Some(Answer::text(&reply.to_string()))
        });
        let report = world.night("", 0);
        assert_eq!(report["summary"]["scored_turns"], 4);
        let splits = world.sql(
            "SELECT DIMENSION_NAME || '=' || DIMENSION_VALUE FROM @METRIC
            WHERE DIMENSION_NAME IN ('tone', 'topic') AND METRIC_NAME = 'judgeScore' ORDER BY 1",
        );
        assert_eq!(
            splits,
            [
                "tone=very curt",
                "tone=warm",
                "topic=(none)",
                "topic=outage"
            ]
        );
        assert!(turn_results(&world, &report)[0]["dimensions"]["tone"].is_string());
        let printed = world.stdout(&format!("report {} --all", run_id(&report)));
        assert_says(&printed, &["very curt", "outage"]);
    }
}

#[test]
fn a_wrong_category_is_refused_with_its_remedy() {
    let world = World::with_sessions(0);
    for (keys, remedy) in [
        ("name: a, scale: category", "values"),
        ("name: a, values: [b, c]", "scale: category"),
        (
            "name: a, scale: category, values: [b, B]",
            "different values",
        ),
        ("name: intent, scale: category, values: [b, c]", "in use"),
    ] {
        world.write(
            "configs/judge/metrics.yaml",
            &format!("metrics: [{{{keys}, rubric: r}}]"),
        );
        assert_says(&world.usage_error("run-agents"), &["metrics.yaml", remedy]);
    }
}

#[test]
fn a_wrong_list_of_dimensions_is_refused_with_its_remedy() {
    let world = World::with_sessions(0);
    for (list, remedy) in [
        ("'a, b'", "like [a, b]"),
        ("['a b']", "use a metadata key"),
        ("[a, b, c, d, e, f]", "can have 5"),
    ] {
        world.agents(&format!("[{{agentId: billing, dimensions: {list}}}]"));
        assert_says(
            &world.usage_error("run-agents"),
            &["agents.yaml", "dimensions", remedy],
        );
    }
}
