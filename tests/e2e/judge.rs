//! What a model and its service can do wrong, and that none of it becomes a score.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use af_standins::days::GenericTurn;
use af_standins::langfuse::Version;
use af_standins::llm::{Answer, Call};
use serde_json::{Value, json};

use crate::world::*;

const VERDICT: &str =
    r#"{"judgeScore": 0.3, "accuracyScore": 0.3, "alucinationScore": 0.3, "rationale": "r"}"#;

fn error(status: u16, message: &str) -> Answer {
    Answer::error(status, json!({"error": {"message": message}}))
}

fn calls_about(world: &World, message: &str) -> Vec<Call> {
    world
        .llm
        .calls()
        .into_iter()
        .filter(|call| judges(call, message))
        .collect()
}

#[test]
fn calls_run_side_by_side_and_ask_for_a_schema() {
    let world = World::with_sessions(10);
    world.llm.delay(Duration::from_millis(300));
    world.night("", 0);
    assert!(world.llm.peak_in_flight() >= 8);
    let call = &calls_about(&world, "ask 0a")[0];
    assert_eq!(
        (
            &call.body["model"],
            &call.body["temperature"],
            &call.body["max_tokens"]
        ),
        (&json!("stand-in"), &json!(0.0), &json!(1000))
    );
    let required = &call.body["response_format"]["json_schema"]["schema"]["required"];
    assert_eq!(
        *required,
        json!([
            "rationale",
            "judgeScore",
            "accuracyScore",
            "alucinationScore"
        ])
    );
    assert_says(
        call.system(),
        &[
            "You review one reply",
            "in the language of the conversation",
        ],
    );
}

#[test]
fn oci_openai_gets_its_path_and_its_compartment() {
    let mut world = World::with_sessions(1);
    let origin = world.llm.url().replace("/v1", "");
    world
        .unset("LLM_BASE_URL")
        .set("OCI_GENAI_ENDPOINT", &origin)
        .set("OCI_GENAI_COMPARTMENT_ID", "ocid1.c");
    world.set("LLM_PROVIDER", "oci_openai").night("", 0);
    let call = &world.llm.calls()[0];
    assert_eq!(
        (&*call.path, &*call.headers["opc-compartment-id"]),
        ("/openai/v1/chat/completions", "ocid1.c")
    );
}

#[test]
fn refused_parameters_are_learnt_once() {
    let world = World::with_sessions(10);
    world.llm.script(|call| {
        let sent = |key: &str| call.body.get(key).is_some();
        let refusal = match call.body["response_format"]["type"].as_str() {
            _ if sent("max_tokens") => {
                "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            }
            _ if sent("temperature") => {
                "Unsupported value: 'temperature' does not support 0 with this model."
            }
            Some("json_schema") => "This response_format type is unavailable now",
            Some(_) => "json_object is not supported",
            None => return None,
        };
        Some(error(400, refusal))
    });
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
    let calls = world.llm.calls();
    assert_eq!(
        (calls.len(), &calls[33].body["max_completion_tokens"]),
        (30 + 4, &json!(1000))
    );
}

#[test]
fn a_verdict_is_found_wherever_the_message_keeps_it() {
    let world = World::with_sessions(2);
    world.llm.script(|call| {
        let messages = [
            ("ask 0a", json!({"content": [{"type": "thinking", "text": VERDICT.replace("0.3", "1")}, {"type": "text", "text": VERDICT}]})),
            ("ask 0b", json!({"content": null, "tool_calls": [{"function": {"arguments": VERDICT}}]})),
            ("ask 1a", json!({"content": format!("<think>hm</think>```json\n{}\n```", VERDICT.replace("0.3", "0,3"))})),
            ("ask 1b", json!({"content": VERDICT, "reasoning_content": VERDICT.replace("0.3", "1"), "refusal": null})),
        ];
        messages.into_iter().find(|(about, _)| judges(call, about)).map(|(_, message)| Answer::message(message, "stop"))
    });
    assert_eq!(
        (&world.night("", 0)["avg_score"], world.llm.calls().len()),
        (&json!(0.3), 6)
    );
}

#[test]
fn a_bad_reply_gets_one_hint_and_is_then_unscored_not_zero() {
    let world = World::with_sessions(2);
    world.llm.script(|call| {
        let is_bad = judges(call, "ask 0a")
            || judges(call, "ask 0b") && !call.user().contains("could not be used");
        is_bad.then(|| Answer::text(&VERDICT.replace("0.3", "9")))
    });
    let report = world.night("", 0);
    assert_eq!(
        json!([
            &report["status"],
            &report["failed_items"],
            &report["avg_score"]
        ]),
        json!(["PARTIAL", 1, 0.8])
    );
    assert_says(
        &calls_about(&world, "ask 0a")[1].user(),
        &["`judgeScore` is not a number from 0 to 1"],
    );
    assert_eq!(world.llm.calls().len(), 6 + 2);
    assert!(world.lines(&report)[1].starts_with("0.00,0.00,0.00,6,0,0.75,1,1"));
    assert_eq!(
        world.sql("SELECT JUDGE_SCORE FROM @RESULT WHERE UNSCORED_REASON = 'bad_reply'"),
        ["NULL"]
    );
    assert!(world.events(&report).contains(&"ITEM_FAILED".to_owned()));
}

#[test]
fn too_many_unscored_verdicts_publish_nothing_and_only_they_are_asked_again() {
    let world = World::with_sessions(5);
    world
        .llm
        .script(|call| call.is_session().then(|| Answer::text("I cannot say.")));
    assert_says(
        text(&world.night("", 1)["error"]),
        &[
            "5 of 15 verdicts are unscored",
            "bad_reply 5",
            "MAX_UNSCORED_RATIO",
        ],
    );
    assert_eq!(world.files("output"), [""; 0]);

    world.llm.script(|_| None);
    world.llm.clear_calls();
    assert_eq!(
        (&world.night("", 0)["status"], world.llm.calls().len()),
        (&json!("COMPLETED"), 5)
    );
}

#[test]
fn a_cut_reply_is_asked_again_with_a_higher_cap_which_is_remembered() {
    let mut world = World::with_sessions(3);
    world.llm.script(|call| {
        (call.body["max_tokens"].as_u64() < Some(3000) || judges(call, "ask 2b"))
            .then(|| Answer::cut(VERDICT))
    });
    let report = world.set("LLM_MAX_CONCURRENCY", "1").night("", 0);
    assert_eq!(
        (&report["summary"]["reasons"], &report["avg_score"]),
        (&json!({"reply_truncated": 1}), &json!(0.8))
    );
    assert_eq!(
        calls_about(&world, "ask 2b").last().unwrap().body["max_tokens"],
        16_000
    );
}

#[test]
fn an_overflow_is_asked_again_with_less_and_the_cut_is_recorded() {
    let turn = GenericTurn::new("t", &format!("{DAY}T12:00:00Z"), "oi", "olá")
        .session("s")
        .tool("dump", json!("x".repeat(30_000)));
    let world = World::new(Version::V3, turn.build());
    world.llm.script(|call| {
        (call.user().len() > 9000)
            .then(|| error(400, "This model's maximum context length is 4096 tokens"))
    });
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
    assert_says(
        &calls_about(&world, "oi")[2].user(),
        &["characters cut ...]", "<agent>olá</agent>"],
    );
    assert_eq!(
        world.sql("SELECT RESULT_JSON ->> 'cut_chars' > 20000 FROM @RESULT"),
        ["1", "1"]
    );
}

#[test]
fn a_filtered_or_declined_item_is_unscored_and_the_rest_go_on() {
    let world = World::with_sessions(2);
    world.llm.script(|call| match () {
        () if judges(call, "ask 0a") => Some(Answer::error(
            400,
            json!({"error": {"code": "content_filter"}}),
        )),
        () if judges(call, "ask 1a") => Some(Answer::message(
            json!({"content": null, "refusal": "No."}),
            "stop",
        )),
        () => None,
    });
    assert_eq!(
        (
            &world.night("", 0)["summary"]["reasons"],
            world.llm.calls().len()
        ),
        (&json!({"content_filtered": 2}), 6)
    );
}

#[test]
fn an_item_that_keeps_failing_while_the_service_is_up_is_unscored() {
    for status in [500, 400] {
        let world = World::with_sessions(1);
        world
            .llm
            .script(move |call| judges(call, "ask 0b").then(|| error(status, "boom")));
        assert_eq!(
            world.night("", 0)["summary"]["reasons"],
            json!({"call_failed": 1})
        );
        assert_eq!(calls_about(&world, "ask 0b").len(), 3);
    }
}

#[test]
fn a_short_outage_leaves_nothing_unscored() {
    let mut world = World::with_sessions(5);
    let began = std::sync::OnceLock::new();
    world.llm.script(move |call| {
        let is_down =
            call.number > 3 && began.get_or_init(Instant::now).elapsed() < Duration::from_secs(3);
        is_down.then(|| error(502, "bad gateway"))
    });
    assert_eq!(
        world.set("MAX_ATTEMPTS", "2").night("", 0)["status"],
        "COMPLETED"
    );
}

#[test]
fn an_outage_that_ends_with_the_last_attempt_leaves_nothing_unscored() {
    let world = World::with_sessions(1);
    let began = std::sync::OnceLock::new();
    // A gateway that takes a second to give up, for as long as three attempts take to set out.
    world.llm.script(move |call| {
        let is_down = call.number > 1
            && began.get_or_init(Instant::now).elapsed() < Duration::from_millis(3000);
        is_down.then(|| error(504, "gateway timeout").after(Duration::from_secs(1)))
    });
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
}

#[test]
fn a_cap_above_the_models_limit_is_lowered_to_it() {
    let world = World::with_sessions(2);
    world.llm.script(|call| match call.body["max_tokens"].as_u64().unwrap() {
        ..5000 => Some(Answer::cut("")),
        5000..=8192 => None,
        cap => Some(error(
            400,
            &format!("max_tokens is too large: {cap}. This model supports at most 8192 completion tokens"),
        )),
    });
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
}

#[test]
fn a_judge_that_scores_nothing_is_not_paid_for_the_whole_day() {
    let world = World::with_sessions(1000);
    world.llm.script(|_| Some(Answer::text("no")));
    assert_says(
        text(&world.night("", 1)["error"]),
        &["most verdicts are unscored", "no complete JSON object"],
    );
    assert!(
        world.llm.calls().len() < 3000,
        "{} of 6000 calls",
        world.llm.calls().len()
    );
}

#[test]
fn throttling_uses_up_no_attempts_and_is_waited_out() {
    let mut world = World::with_sessions(1);
    let refusals = AtomicUsize::new(0);
    world.llm.script(move |call| {
        let refuse = judges(call, "ask 0a") && refusals.fetch_add(1, Ordering::Relaxed) < 5;
        refuse.then(|| error(429, "slow down").header("retry-after-ms", 300))
    });
    let started = Instant::now();
    assert_eq!(
        world.set("MAX_ATTEMPTS", "1").night("", 0)["status"],
        "COMPLETED"
    );
    assert!(started.elapsed() >= Duration::from_millis(5 * 300));
}

#[test]
fn what_no_retry_can_mend_stops_the_run_at_once_with_its_cause() {
    let stops = |key: &str, status: u16, body: Value, words: &[&str], most_calls: usize| {
        let mut world = World::with_sessions(20);
        world
            .llm
            .script(move |_| Some(Answer::error(status, body.clone())));
        let ran = Ran::of(
            world
                .set("LLM_API_KEY", key)
                .set("MAX_ATTEMPTS", "1")
                .start_night(""),
        );
        assert_says(text(&ran.json(1)[0]["error"]), words);
        assert!(
            world.llm.calls().len() <= most_calls,
            "{} calls",
            world.llm.calls().len()
        );
        assert!(!(ran.stdout + &ran.stderr).contains(key));
        assert_eq!(world.sql("SELECT COUNT(*) FROM @RESULT"), ["0"]);
    };
    let key = af_standins::llm::API_KEY;
    stops(
        "sk-hunter2",
        200,
        json!({}),
        &["refused the key", "LLM_API_KEY"],
        1,
    );
    stops(
        key,
        429,
        json!({"error": {"code": "insufficient_quota"}}),
        &["quota is spent"],
        1,
    );
    stops(
        key,
        404,
        json!({"message": "no such model"}),
        &["no such model", "LLM_MODEL"],
        1,
    );
    stops(
        key,
        400,
        json!({"message": "bad deployment"}),
        &["rejects every request", "bad deployment"],
        2,
    );
}
