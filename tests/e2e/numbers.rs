//! Metrics, findings, reports and calibration.

use af_standins::days::{GenericTurn, Shape, seeded_day};
use af_standins::langfuse::{Data, Version};
use af_standins::llm::{Answer, Call};
use serde_json::{Value, json};

use crate::world::*;

fn turn_verdict(quality: f64, hallucination: f64) -> Answer {
    let verdict = json!({
        "rationale": "=why",
        "judgeScore": quality,
        "accuracyScore": 1,
        "alucinationScore": hallucination,
    });
    Answer::text(&verdict.to_string())
}

/// Says whether the words are in the turn that the call judges.
fn is_about(call: &Call, words: &str) -> bool {
    call.judged_turn().is_some_and(|turn| turn.contains(words))
}

fn report(world: &World, night: &Value) -> Value {
    world
        .run(&format!("report {} --json", run_id(night)))
        .json(0)
}

/// Runs a day of August 2026, and returns what `report` says of it.
fn run_and_report(world: &World, day: u32) -> Value {
    let arguments = format!("run-agents --json --date 2026-08-{day}");
    let nights = world.run(&arguments).json(0);
    report(world, &nights[0])
}

fn categories(report: &Value) -> Vec<&str> {
    texts_of(&report["findings"], "category")
}

#[test]
fn a_drop_is_a_regression_that_names_its_intent_unless_the_judge_changed() {
    let mut data = Data::default();
    for day in 10..=15 {
        let date = format!("2026-08-{day}");
        data.extend(seeded_day(1, &date, "billing", 40, Shape::Generic));
    }
    let mut world = World::new(Version::V3, data);
    for day in 10..=12 {
        let steady = run_and_report(&world, day);
        assert!(!categories(&steady).contains(&"REGRESSION"));
    }

    world
        .llm
        .script(|call| is_about(call, "buscar_fatura").then(|| turn_verdict(0.1, 0.1)));
    // The second bad night is not excused by the first.
    for day in [13, 14] {
        let found = run_and_report(&world, day);
        assert_eq!(found["summary"]["regressed"], json!(["judgeScore"]));
        assert_says(
            text(&found["findings"][0]["title"]),
            &["Quality fell", "from a usual 0.80, mostly in billing"],
        );
    }
    let audit = world.langfuse.written().pop();
    assert_says(&format!("{audit:?}"), &["REGRESSION", "mostly in billing"]);

    world.set("LLM_MODEL", "another");
    let rejudged = run_and_report(&world, 15);
    assert!(!categories(&rejudged).contains(&"REGRESSION"), "{rejudged}");
    let stored = world.sql(&format!(
        "SELECT METRIC_VALUE FROM @METRIC
        WHERE RUN_ID = '{}' AND METRIC_NAME = 'judgeScore' AND DIMENSION_VALUE = 'plans'",
        run_id(&rejudged)
    ));
    assert_eq!(stored, ["0.8"]);
}

/// Returns a session that goes in circles, an invented amount, and 30 ordinary sessions.
fn day_of_bad_conversations() -> Data {
    let at = format!("{DAY}T13:00:00Z");
    let mut data = Data::default();
    for id in ["a", "b", "c"] {
        let repeated = GenericTurn::new(id, &at, "cancelar", "não entendi").session("loop");
        data.extend(repeated.build());
    }
    let invented = GenericTurn::new("x", &at, "quanto?", "R$ 214,50")
        .session("bill")
        .tool("bill", json!({"total": 154.5}));
    data.extend(invented.build());
    data.extend(chats(DAY, 30));
    data
}

fn harsh_verdict(call: &Call) -> Option<Answer> {
    let unresolved = r#"{"inferredCsiScore": 0, "resolution": 0, "conversationPrecision": 0}"#;
    if call.is_session() {
        let is_the_loop = call.user().contains("cancelar");
        is_the_loop.then(|| Answer::text(unresolved))
    } else if is_about(call, "214") {
        Some(turn_verdict(0.0, 1.0))
    } else if is_about(call, "ask") {
        Some(turn_verdict(0.5, 0.75))
    } else {
        None
    }
}

#[test]
fn each_kind_of_bad_conversation_is_found_with_its_evidence_and_the_list_is_bounded() {
    let world = World::new(Version::V3, day_of_bad_conversations());
    world.llm.script(harsh_verdict);
    let night = world.night("", 0);
    let found = report(&world, &night);
    let mut kinds = categories(&found);
    assert_eq!(kinds.len(), 13);
    assert_eq!(found["summary"]["flagged"]["HALLUCINATION"], 61);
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
    assert_eq!(evidence["trace_id"], "x");
    assert_eq!(evidence["agent"], "R$ 214,50");
    assert_eq!(evidence["rationale"], "=why");
    assert_eq!(found["metrics"]["judgeScore"]["n"], 64);
    assert_eq!(found["metrics"]["resolution"]["n"], 32);

    assert_eq!(found["findings"][11]["evidence"]["values"], "R$ 214,50");

    let id = run_id(&night);
    let in_full = world.stdout(&format!("report {id} --all"));
    assert_says(
        &in_full,
        &["Hallucination (higher is worse)", "UNGROUNDED_VALUE 1"],
    );
    // The turn is an example of a problem, and has two findings.
    assert_eq!(in_full.matches("agent: R$ 214,50").count(), 1);
    assert_says(&world.stdout("report"), &[DAY, "billing", "Resolved"]);
    let csv = world.stdout(&format!("report {id} --results csv"));
    assert_eq!(
        csv.lines().nth(33),
        Some("turn,bill,x,,,,stand-in,turn,'=why,0,1,1,,,,,,,")
    );
    let jsonl = world.stdout(&format!("report {id} --results jsonl"));
    assert_eq!(jsonl.lines().count(), 96);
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
        let has_rubric = call.system().contains("politeness: Be warm.");
        has_rubric.then(|| Answer::text(verdict))
    });
    let night = world.set("PUBLISH_LANGFUSE_SCORES", "true").night("", 0);
    assert_eq!(world.llm.calls().len(), 6);
    assert_eq!(world.lines(&night)[0], HEADER);
    let metrics = &report(&world, &night)["metrics"];
    assert_eq!(metrics["politeness"]["mean"], 0.25);
    let mut scores = world.langfuse.scores();
    scores.retain(|score| score["name"] == "offline_politeness");
    assert_eq!(scores.len(), 4);

    world.write(
        "configs/judge/metrics.yaml",
        "metrics: [{name: judge_score, rubric: x}]",
    );
    assert_says(
        &world.usage_error("run-agents"),
        &["metrics[0].name", "metrics.yaml", "in use"],
    );
}

#[test]
fn labels_from_a_brazilian_sheet_give_the_bias_and_a_corrected_mean() {
    let world = World::with_sessions(50);
    let night = world.night("", 0);
    let id = run_id(&night);
    let label = format!("label {id} --sessions 20 --separator ; --output sheet.csv");
    world.run(&label).exits(0);
    assert_says(&world.usage_error(&label), &["sheet.csv", "--output"]);
    let sheet = world.read("sheet.csv");
    assert_eq!(sheet.lines().count(), 41);
    assert_omits(&sheet, &["0.8", "stand-in"]);
    assert_says(&world.usage_error("calibrate sheet.csv"), &["no label"]);

    let filled_in = sheet.replace("reply;;;;;;;\n", "reply;0,5;;;;Sim;;\r\n");
    world.write("sheet.csv", &filled_in);
    let found = world.run("calibrate sheet.csv --json").json(0);
    let quality = &found["metrics"]["judgeScore"];
    assert_eq!(quality["n"], 40);
    assert_eq!(quality["bias"]["value"], 0.3);
    let resolution = &found["metrics"]["resolution"];
    assert_eq!(resolution["n"], 20);
    assert_eq!(resolution["agreement"]["value"], json!(1.0));
    assert_eq!(
        found["means"]["judgeScore"]["corrected"],
        json!({"value": 0.5, "low": 0.45, "high": 0.55})
    );
}

/// Returns the nth line of a labelled file. The first four sessions hold a hallucination.
fn labelled_session(n: usize) -> String {
    let is_invented = n < 4;
    let turn = json!({
        "user": "q",
        "agent": if is_invented { "invented" } else { "known" },
        "context": ["known"],
        "labels": {"alucinationScore": u8::from(is_invented)},
    });
    let unanswered = json!({"user": "bye", "agent": ""});
    json!({"session_id": n, "turns": [turn, unanswered], "labels": {"resolution": 1}}).to_string()
}

#[test]
fn two_judges_are_tried_on_labelled_conversations_side_by_side() {
    let world = World::with_sessions(0);
    let sessions: Vec<_> = (0..10).map(labelled_session).collect();
    world.write("labelled.jsonl", &sessions.join("\r\n"));
    world
        .llm
        .script(|call| is_about(call, "invented").then(|| turn_verdict(0.0, 0.9)));
    let found = world
        .run("calibrate labelled.jsonl --against JUDGE_MODE=session --json")
        .json(0);
    for (position, calls, auc) in [(0, 20, 1.0), (1, 10, 0.5)] {
        let judge = &found["judges"][position];
        assert_eq!(judge["usage"]["calls"], calls);
        let metrics = &judge["metrics"];
        assert_eq!(metrics["alucinationScore"]["auc"]["value"], json!(auc));
        assert_eq!(metrics["resolution"]["n"], 10);
    }
    assert_eq!(found["between_judges"]["judgeScore"]["bias"]["value"], 0.32);
    let baseline = &found["word_overlap_baseline"];
    assert_eq!(baseline["alucinationScore"]["auc"]["value"], 1.0);

    world.write(
        "configs/llm_profiles/llm_profiles.yaml",
        "profiles: {judge: {model: big}}",
    );
    assert_says(
        &world.usage_error("calibrate labelled.jsonl --against LLM_MODEL=small"),
        &["overrules LLM_MODEL"],
    );

    let misnamed = sessions[1].replace("resolution", "solved");
    world.write("labelled.jsonl", &format!("{}\n{misnamed}", sessions[0]));
    assert_says(
        &world.usage_error("calibrate labelled.jsonl"),
        &["labelled.jsonl", "line 2", "`solved`"],
    );
}

#[test]
fn the_demo_finds_its_incident_and_nothing_else() {
    let nights = World::with_sessions(0).run("demo --json").json(0);
    let regressed = array(&nights[0]["summary"]["regressed"]);
    assert!(regressed.contains(&json!("alucinationScore")), "{nights}");
    assert_eq!(nights[1]["summary"]["regressed"], json!([]));
}
