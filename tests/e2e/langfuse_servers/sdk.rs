//! Checks our requests, and the stand-in's replies, against the newest Langfuse SDK.

use std::process::Stdio;

use af_standins::langfuse::{PUBLIC_KEY, SECRET_KEY};

use super::*;

#[test]
fn the_sdks_generated_client_would_send_what_we_send() {
    let Some(python) = tool("clients/bin/python") else {
        return;
    };
    let day_before = "2026-08-12";
    let days = Data::from_iter([
        seeded_day(1, day_before, "billing", 5, Shape::Generic),
        seeded_day(2, DAY, "billing", 5, Shape::Verbose),
    ]);
    let mut world = World::new(Version::V4, days);
    world.langfuse.faults(Faults::follow_newest_api);
    world.set("PUBLISH_LANGFUSE_SCORES", "true");
    world
        .run(&format!("run-agents --date {day_before}"))
        .exits(0);
    world.llm.script(|_| Some(quota_spent()));
    world.night("", 1);
    world.llm.script(|_| None);
    let report = world.night("", 0);
    world.langfuse.give_scores(crate::labels::given_scores());
    let calibrate = format!(
        "calibrate --run {} --score grade=judgeScore",
        run_id(&report)
    );
    assert_says(&world.usage_error(&calibrate), &["none of the 120 scores"]);

    let mut requests = Vec::new();
    for request in world.langfuse.requests() {
        // The refused ones are the probes of the old API.
        if request.status < 400 {
            let body: Option<Value> = serde_json::from_slice(&request.body).ok();
            requests.push(json!({"path": request.path, "query": request.query, "body": body}));
        }
    }
    world.write("requests.jsonl", &to_lines(&requests));
    let mut check = world.program(&python);
    check.arg(project("tests/e2e/langfuse_servers/sdk.py"));
    check.args([
        "requests.jsonl",
        &world.langfuse.url(),
        PUBLIC_KEY,
        SECRET_KEY,
    ]);
    check.stdout(Stdio::piped()).stderr(Stdio::piped());
    let checked = Ran::of(check.spawn().unwrap()).json(0);

    let routes = [
        "otel/v1/traces",
        "projects",
        "score-configs/grades",
        "scores",
        "v2/metrics",
        "v2/observations",
        "v3/scores",
    ];
    assert_eq!(checked["routes"], json!(routes));
    assert_eq!(checked["trace_link"], report["collection"]["trace_link"]);
}
