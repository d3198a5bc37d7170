//! Metrics, findings, reports and calibration.

use af_standins::days::{GenericTurn, Shape, seeded_day};
use af_standins::langfuse::{Data, Version};
use af_standins::llm::{Answer, Call};
use serde_json::{Value, json};

use crate::world::*;

fn turn_verdict(quality: f64, invented: f64) -> Answer {
    Answer::text(&json!({"rationale": "=why", "judgeScore": quality, "accuracyScore": 1, "alucinationScore": invented}).to_string())
}

fn is_about(call: &Call, words: &str) -> bool {
    call.user()
        .split("<turn_to_judge>")
        .nth(1)
        .is_some_and(|turn| turn.contains(words))
}

fn report(world: &World, night: &Value) -> Value {
    world
        .run(&format!("report {} --json", text(&night["run_id"])))
        .json(0)
}

fn categories(report: &Value) -> Vec<&str> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| text(&finding["category"]))
        .collect()
}

#[test]
fn a_drop_is_a_regression_that_names_its_intent_unless_the_judge_changed() {
    let days = ["10", "11", "12", "13", "14", "15"].map(|day| format!("2026-08-{day}"));
    let sessions = |day: &String| {
        seeded_day(
            1,
            day,
            "billing",
            if day.ends_with("15") { 10 } else { 40 },
            Shape::Generic,
        )
    };
    let mut world = World::new(Version::V3, days.iter().map(sessions).collect());
    let night = |world: &World, n: usize| {
        report(
            world,
            &world
                .run(&format!("run-agents --json --date {}", days[n]))
                .json(0)[0],
        )
    };
    for n in 0..3 {
        assert!(!categories(&night(&world, n)).contains(&"REGRESSION"));
    }
    world
        .llm
        .script(|call| is_about(call, "buscar_fatura").then(|| turn_verdict(0.1, 0.1)));
    // The second bad night is not excused by the first.
    for n in [3, 4] {
        let found = night(&world, n);
        assert_eq!(found["summary"]["regressed"], json!(["judgeScore"]));
        assert_says(
            text(&found["findings"][0]["title"]),
            &["judgeScore fell", "from a usual 0.80, mostly in billing"],
        );
    }
    assert_says(
        &format!("{:?}", world.langfuse.written().last()),
        &["REGRESSION", "mostly in billing"],
    );

    let quiet = night(world.set("LLM_MODEL", "another"), 5);
    assert!(
        categories(&quiet).contains(&"VOLUME") && !categories(&quiet).contains(&"REGRESSION"),
        "{quiet}"
    );
    let stored = world.sql(&format!("SELECT METRIC_VALUE FROM @METRIC WHERE RUN_ID = {} AND METRIC_NAME = 'judgeScore' AND DIMENSION_VALUE = 'plans'", quiet["run_id"]).replace('"', "'"));
    assert_eq!(stored, ["0.8"]);
}

#[test]
fn each_kind_of_bad_conversation_is_found_with_its_evidence_and_the_list_is_bounded() {
    let turn = |id: &str, session: &str, user: &str, answer: &str| {
        GenericTurn::new(id, &format!("{DAY}T13:00:00Z"), user, answer).session(session)
    };
    let looping = ["a", "b", "c"].map(|id| turn(id, "loop", "cancelar", "não entendi").build());
    let invented = turn("x", "bill", "quanto?", "R$ 214,50")
        .tool("bill", json!({"total": 154.5}))
        .build();
    let world = World::new(
        Version::V3,
        looping
            .into_iter()
            .chain([invented, chats(DAY, 30)])
            .collect::<Data>(),
    );
    world.llm.script(|call| match call.is_session() {
        true => call.user().contains("cancelar").then(|| {
            Answer::text(r#"{"inferredCsiScore": 0, "resolution": 0, "conversationPrecision": 0}"#)
        }),
        false if is_about(call, "214") => Some(turn_verdict(0.0, 1.0)),
        false => is_about(call, "ask").then(|| turn_verdict(0.5, 0.75)),
    });
    let night = world.night("", 0);
    let found = report(&world, &night);
    let mut kinds = categories(&found);
    assert_eq!(
        (kinds.len(), &found["summary"]["flagged"]["HALLUCINATION"]),
        (13, &json!(61))
    );
    kinds.dedup();
    assert_eq!(
        kinds,
        [
            "HALLUCINATION",
            "UNRESOLVED",
            "HALLUCINATION",
            "UNGROUNDED_VALUE",
            "LOOP"
        ]
    );
    let evidence = &found["findings"][0]["evidence"];
    assert_eq!(
        json!([
            &evidence["trace_id"],
            &evidence["agent"],
            &evidence["rationale"]
        ]),
        json!(["x", "R$ 214,50", "=why"])
    );
    assert_eq!(
        json!([
            &found["metrics"]["judgeScore"]["n"],
            &found["metrics"]["resolution"]["n"]
        ]),
        json!([64, 32])
    );

    let id = text(&night["run_id"]);
    assert_says(
        &world.run(&format!("report {id}")).exits(0).stdout,
        &["alucinationScore (higher is worse)", "values: R$ 214,50"],
    );
    assert_says(
        &world.run("report").exits(0).stdout,
        &[DAY, "billing", "resolution"],
    );
    let csv = world.run(&format!("report {id} --results csv")).stdout;
    assert_eq!(
        csv.lines().nth(33),
        Some("turn,bill,x,,,,stand-in,turn,'=why,0,1,1,,,")
    );
    assert_eq!(
        world
            .run(&format!("report {id} --results jsonl"))
            .stdout
            .lines()
            .count(),
        96
    );
}

#[test]
fn a_teams_own_metric_is_judged_in_the_same_call_and_stays_out_of_the_file() {
    let mut world = World::with_sessions(2);
    world.write(
        "configs/judge/metrics.yaml",
        "metrics: [{name: politeness, rubric: Be warm.}]",
    );
    world.llm.script(|call| {
        let verdict =
            r#"{"judgeScore": 1, "accuracyScore": 1, "alucinationScore": 0, "politeness": 0.25}"#;
        call.system()
            .contains("politeness: Be warm.")
            .then(|| Answer::text(verdict))
    });
    let night = world.set("PUBLISH_LANGFUSE_SCORES", "true").night("", 0);
    assert_eq!(
        (world.llm.calls().len(), &*world.lines(&night)[0]),
        (6, HEADER)
    );
    assert_eq!(
        report(&world, &night)["metrics"]["politeness"]["mean"],
        0.25
    );
    assert_eq!(
        world
            .langfuse
            .scores()
            .iter()
            .filter(|score| score["name"] == "offline_politeness")
            .count(),
        4
    );

    world.write(
        "configs/judge/metrics.yaml",
        "metrics: [{name: judge_score, rubric: x}]",
    );
    assert_says(
        &world.run("run-agents").exits(2).stderr,
        &["metrics[0].name", "metrics.yaml", "in use"],
    );
}

#[test]
fn labels_from_a_brazilian_sheet_give_the_bias_and_a_corrected_mean() {
    let world = World::with_sessions(50);
    let night = world.night("", 0);
    let label = format!(
        "label {} --sessions 20 --separator ; --output sheet.csv",
        text(&night["run_id"])
    );
    world.run(&label).exits(0);
    assert_says(
        &world.run(&label).exits(2).stderr,
        &["sheet.csv", "--output"],
    );
    let sheet = std::fs::read_to_string(world.path("sheet.csv")).unwrap();
    assert!(sheet.lines().count() == 41 && !sheet.contains("0.8") && !sheet.contains("stand-in"));
    assert_says(
        &world.run("calibrate sheet.csv").exits(2).stderr,
        &["no label"],
    );

    world.write(
        "sheet.csv",
        &sheet.replace("reply;;;;;;;\n", "reply;0,5;;;;Sim;;\r\n"),
    );
    let found = world.run("calibrate sheet.csv --json").json(0);
    let (quality, solved) = (
        &found["metrics"]["judgeScore"],
        &found["metrics"]["resolution"],
    );
    assert_eq!(
        json!([
            &quality["n"],
            &quality["bias"]["value"],
            &solved["n"],
            &solved["agreement"]["value"]
        ]),
        json!([40, 0.3, 20, 1.0])
    );
    assert_eq!(
        found["means"]["judgeScore"]["corrected"],
        json!({"value": 0.5, "low": 0.45, "high": 0.55})
    );
}

#[test]
fn two_judges_are_tried_on_labelled_conversations_side_by_side() {
    let world = World::with_sessions(0);
    let session = |n: usize| {
        let turn = json!({"user": "q", "agent": if n < 4 { "invented" } else { "known" }, "context": ["known"], "labels": {"alucinationScore": u8::from(n < 4)}});
        json!({"session_id": n, "turns": [turn, {"user": "bye", "agent": ""}], "labels": {"resolution": 1}})
            .to_string()
    };
    world.write(
        "labelled.jsonl",
        &(0..10).map(session).collect::<Vec<_>>().join("\r\n"),
    );
    world
        .llm
        .script(|call| is_about(call, "invented").then(|| turn_verdict(0.0, 0.9)));
    let found = world
        .run("calibrate labelled.jsonl --against JUDGE_MODE=session --json")
        .json(0);
    let figures = |judge: &Value| {
        json!([
            &judge["usage"]["calls"],
            &judge["metrics"]["alucinationScore"]["auc"]["value"],
            &judge["metrics"]["resolution"]["n"]
        ])
    };
    assert_eq!(
        [figures(&found["judges"][0]), figures(&found["judges"][1])],
        [json!([20, 1.0, 10]), json!([10, 0.5, 10])]
    );
    assert_eq!(found["between_judges"]["judgeScore"]["bias"]["value"], 0.32);
    assert_eq!(
        found["word_overlap_baseline"]["alucinationScore"]["auc"]["value"],
        1.0
    );

    world.write(
        "configs/llm_profiles/llm_profiles.yaml",
        "profiles: {judge: {model: big}}",
    );
    assert_says(
        &world
            .run("calibrate labelled.jsonl --against LLM_MODEL=small")
            .exits(2)
            .stderr,
        &["overrules LLM_MODEL"],
    );
    world.write(
        "labelled.jsonl",
        &format!(
            "{}\n{}",
            session(0),
            session(1).replace("resolution", "solved")
        ),
    );
    assert_says(
        &world.run("calibrate labelled.jsonl").exits(2).stderr,
        &["labelled.jsonl", "line 2", "`solved`"],
    );
}

#[test]
fn the_demo_finds_its_incident_and_nothing_else() {
    let nights = World::with_sessions(0).run("demo --json").json(0);
    assert!(
        nights[0]["summary"]["regressed"]
            .as_array()
            .unwrap()
            .contains(&json!("alucinationScore")),
        "{nights}"
    );
    assert_eq!(nights[1]["summary"]["regressed"], json!([]));
}
