//! What a model and its service can do wrong, and that none of it becomes a score.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use af_standins::days::GenericTurn;
use af_standins::langfuse::Version;
use af_standins::llm::{API_KEY, Answer, Call};
use serde_json::{Value, json};

use crate::world::*;

const VERDICT: &str =
    r#"{"judgeScore": 0.3, "accuracyScore": 0.3, "alucinationScore": 0.3, "rationale": "r"}"#;

fn error(status: u16, message: &str) -> Answer {
    Answer::error(status, json!({"error": {"message": message}}))
}

#[test]
fn calls_run_side_by_side_and_ask_for_a_schema() {
    let world = World::with_sessions(10);
    world.llm.delay(Duration::from_millis(300));
    world.night("", 0);
    assert!(world.llm.peak_in_flight() >= 8);

    let call = &world.calls_about("ask 0a")[0];
    assert_eq!(call.body["model"], "stand-in");
    assert_eq!(call.body["temperature"], json!(0.0));
    assert_eq!(call.body["max_tokens"], 1000);
    let schema = &call.body["response_format"]["json_schema"]["schema"];
    let required = [
        "rationale",
        "judgeScore",
        "accuracyScore",
        "alucinationScore",
        "kind",
        "problem",
    ];
    assert_eq!(schema["required"], json!(required));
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
        .set("OCI_GENAI_COMPARTMENT_ID", "ocid1.c")
        .set("LLM_PROVIDER", "oci_openai");
    world.night("", 0);
    let call = &world.llm.calls()[0];
    assert_eq!(call.path, "/openai/v1/chat/completions");
    assert_eq!(call.headers["opc-compartment-id"], "ocid1.c");
}

/// Refuses the first optional parameter that the call still has.
fn refuse_optional_parameters(call: &Call) -> Option<Answer> {
    let format = call.body["response_format"]["type"].as_str();
    let refusal = if call.body.get("max_tokens").is_some() {
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    } else if call.body.get("temperature").is_some() {
        "Unsupported value: 'temperature' does not support 0 with this model."
    } else if format == Some("json_schema") {
        "This response_format type is unavailable now"
    } else if format.is_some() {
        "json_object is not supported"
    } else {
        return None;
    };
    Some(error(400, refusal))
}

#[test]
fn refused_parameters_are_learnt_once() {
    let world = World::with_sessions(10);
    world.llm.script(refuse_optional_parameters);
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
    let calls = world.llm.calls();
    assert_eq!(calls.len(), 30 + 4);
    assert_eq!(calls[33].body["max_completion_tokens"], 1000);
}

/// Puts each turn's verdict in another part of the message, some of them beside a decoy.
fn verdict_in_an_odd_place(call: &Call) -> Option<Answer> {
    let decoy = VERDICT.replace("0.3", "1");
    let message = if judges(call, "ask 0a") {
        let thinking = json!({"type": "thinking", "text": decoy});
        json!({"content": [thinking, {"type": "text", "text": VERDICT}]})
    } else if judges(call, "ask 0b") {
        json!({"content": null, "tool_calls": [{"function": {"arguments": VERDICT}}]})
    } else if judges(call, "ask 1a") {
        let with_commas = VERDICT.replace("0.3", "0,3");
        json!({"content": format!("<think>hm</think>```json\n{with_commas}\n```")})
    } else if judges(call, "ask 1b") {
        json!({"content": VERDICT, "reasoning_content": decoy, "refusal": null})
    } else {
        return None;
    };
    Some(Answer::message(message, "stop"))
}

#[test]
fn a_verdict_is_found_wherever_the_message_keeps_it() {
    let world = World::with_sessions(2);
    world.llm.script(verdict_in_an_odd_place);
    assert_eq!(world.night("", 0)["avg_score"], 0.3);
    assert_eq!(world.llm.calls().len(), 6);
}

#[test]
fn a_bad_reply_gets_one_hint_and_is_then_unscored_not_zero() {
    let world = World::with_sessions(2);
    world.llm.script(|call| {
        let has_hint = call.user().contains("could not be used");
        let is_bad = judges(call, "ask 0a") || (judges(call, "ask 0b") && !has_hint);
        is_bad.then(|| Answer::text(&VERDICT.replace("0.3", "9")))
    });
    let report = world.night("", 0);
    assert_eq!(report["status"], "PARTIAL");
    assert_eq!(report["failed_items"], 1);
    assert_eq!(report["avg_score"], 0.8);
    assert_says(
        &world.calls_about("ask 0a")[1].user(),
        &["`judgeScore` is not a number from 0 to 1"],
    );
    assert_eq!(world.llm.calls().len(), 6 + 2);
    assert!(world.lines(&report)[1].starts_with("0.00,0.00,0.00,6,0,0.75,1,1"));
    let stored = world.sql("SELECT JUDGE_SCORE FROM @RESULT WHERE UNSCORED_REASON = 'bad_reply'");
    assert_eq!(stored, ["NULL"]);
    assert!(world.events(&report).contains(&"ITEM_FAILED".to_owned()));
}

#[test]
fn too_many_unscored_verdicts_publish_nothing_and_only_they_are_asked_again() {
    let world = World::with_sessions(5);
    world
        .llm
        .script(|call| call.is_session().then(|| Answer::text("I cannot say.")));
    assert_says(
        &world.night_error(""),
        &[
            "5 of 15 verdicts are unscored",
            "bad_reply 5",
            "MAX_UNSCORED_RATIO",
        ],
    );
    assert_eq!(world.files("output"), [""; 0]);

    world.llm.script(|_| None);
    world.llm.clear_calls();
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
    assert_eq!(world.llm.calls().len(), 5);
}

#[test]
fn a_cut_reply_is_asked_again_with_a_higher_cap_which_is_remembered() {
    let mut world = World::with_sessions(3);
    world.llm.script(|call| {
        let is_cut = call.body["max_tokens"].as_u64() < Some(3000) || judges(call, "ask 2b");
        is_cut.then(|| Answer::cut(VERDICT))
    });
    let report = world.set("LLM_MAX_CONCURRENCY", "1").night("", 0);
    assert_eq!(report["summary"]["reasons"], json!({"reply_truncated": 1}));
    assert_eq!(report["avg_score"], 0.8);
    let last_try = world.calls_about("ask 2b").pop().unwrap();
    assert_eq!(last_try.body["max_tokens"], 16_000);
}

#[test]
fn an_overflow_is_asked_again_with_less_and_the_cut_is_recorded() {
    let turn = GenericTurn::new("t", &format!("{DAY}T12:00:00Z"), "oi", "olá")
        .session("s")
        .tool("dump", json!("x".repeat(30_000)));
    let world = World::new(Version::V3, turn.build());
    world.llm.script(|call| {
        let overflows = call.user().len() > 9000;
        overflows.then(|| error(400, "This model's maximum context length is 4096 tokens"))
    });
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
    let mut calls = world.calls_about("oi").into_iter();
    let cut_call = calls.find(|call| call.user().len() <= 9000).unwrap();
    assert_says(
        &cut_call.user(),
        &["characters cut ...]", "<agent>olá</agent>"],
    );
    let was_cut = world.sql("SELECT RESULT_JSON ->> 'cut_chars' > 20000 FROM @RESULT");
    assert_eq!(was_cut, ["1", "1"]);
}

#[test]
fn a_filtered_or_declined_item_is_unscored_and_the_rest_go_on() {
    let world = World::with_sessions(2);
    world.llm.script(|call| {
        if judges(call, "ask 0a") {
            let filtered = json!({"error": {"code": "content_filter"}});
            Some(Answer::error(400, filtered))
        } else if judges(call, "ask 1a") {
            let declined = json!({"content": null, "refusal": "No."});
            Some(Answer::message(declined, "stop"))
        } else {
            None
        }
    });
    let report = world.night("", 0);
    assert_eq!(report["summary"]["reasons"], json!({"content_filtered": 2}));
    // A refusal is free, and gets every attempt. A model that declines has been paid.
    assert_eq!(world.calls_about("ask 0a").len(), 3);
    assert_eq!(world.calls_about("ask 1a").len(), 1);
}

#[test]
fn an_item_that_keeps_failing_while_the_service_is_up_is_unscored() {
    // The turn gets as many attempts again without the earlier one.
    for status in [500, 400] {
        let world = World::with_sessions(1);
        world
            .llm
            .script(move |call| judges(call, "ask 0b").then(|| error(status, "boom")));
        let report = world.night("", 0);
        assert_eq!(report["summary"]["reasons"], json!({"call_failed": 1}));
        assert_eq!(world.calls_about("ask 0b").len(), 6);
    }
}

/// Lets the first calls succeed, and then gives `failure` to every call for three seconds.
fn script_outage(world: &World, good_calls: usize, failure: Answer) {
    let began = OnceLock::new();
    world.llm.script(move |call| {
        if call.number <= good_calls {
            return None;
        }
        let is_down = began.get_or_init(Instant::now).elapsed() < Duration::from_secs(3);
        is_down.then(|| failure.clone())
    });
}

#[test]
fn a_short_outage_leaves_nothing_unscored() {
    let mut world = World::with_sessions(5);
    script_outage(&world, 3, error(502, "bad gateway"));
    world.set("MAX_ATTEMPTS", "2");
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
}

#[test]
fn an_outage_that_ends_with_the_last_attempt_leaves_nothing_unscored() {
    let world = World::with_sessions(1);
    // The gateway takes a second to give up, so the outage lasts while three attempts start.
    let slow_failure = error(504, "gateway timeout").after(Duration::from_secs(1));
    script_outage(&world, 1, slow_failure);
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
}

/// Imitates a model that needs 5,000 tokens for its reply, and allows 8,192.
fn narrow_token_range(call: &Call) -> Option<Answer> {
    match call.body["max_tokens"].as_u64().unwrap() {
        ..5000 => Some(Answer::cut("")),
        5000..=8192 => None,
        cap => {
            let message = format!(
                "max_tokens is too large: {cap}. This model supports at most 8192 completion tokens"
            );
            Some(error(400, &message))
        }
    }
}

#[test]
fn a_cap_above_the_models_limit_is_lowered_to_it() {
    let world = World::with_sessions(2);
    world.llm.script(narrow_token_range);
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
}

#[test]
fn a_judge_that_scores_nothing_is_not_paid_for_the_whole_day() {
    let world = World::with_sessions(1000);
    world.llm.script(|_| Some(Answer::text("no")));
    assert_says(
        &world.night_error(""),
        &["most verdicts are unscored", "no complete JSON object"],
    );
    let calls = world.llm.calls().len();
    assert!(calls < 3000, "{calls} of 6000 calls");
}

#[test]
fn throttling_uses_up_no_attempts_and_is_waited_out() {
    let mut world = World::with_sessions(1);
    let tries = AtomicUsize::new(0);
    world.llm.script(move |call| {
        if !judges(call, "ask 0a") {
            return None;
        }
        let earlier_tries = tries.fetch_add(1, Ordering::Relaxed);
        (earlier_tries < 5).then(|| error(429, "slow down").header("retry-after-ms", 300))
    });
    world.set("MAX_ATTEMPTS", "1");
    let started = Instant::now();
    assert_eq!(world.night("", 0)["status"], "COMPLETED");
    assert!(started.elapsed() >= Duration::from_millis(5 * 300));
}

/// A failure that every call meets, and how the run must end on it.
struct FatalCase {
    key: &'static str,
    status: u16,
    body: Value,
    says: &'static [&'static str],
    max_calls: usize,
}

#[test]
fn what_no_retry_can_fix_stops_the_run_at_once_with_its_cause() {
    assert_stops(FatalCase {
        key: "sk-hunter2",
        status: 200,
        body: json!({}),
        says: &["refused the key", "LLM_API_KEY"],
        max_calls: 2,
    });
    assert_stops(FatalCase {
        key: API_KEY,
        status: 429,
        body: json!({"error": {"code": "insufficient_quota"}}),
        says: &["quota is spent"],
        max_calls: 2,
    });
    assert_stops(FatalCase {
        key: API_KEY,
        status: 404,
        body: json!({"message": "no such model"}),
        says: &["no such model", "LLM_MODEL"],
        max_calls: 2,
    });
    assert_stops(FatalCase {
        key: API_KEY,
        status: 400,
        body: json!({"message": "bad deployment"}),
        says: &["rejects every request", "bad deployment"],
        // The first call and the probe are each sent with and without the cache's hints.
        max_calls: 4,
    });
}

#[track_caller]
fn assert_stops(case: FatalCase) {
    let mut world = World::with_sessions(20);
    let failure = Answer::error(case.status, case.body);
    world.llm.script(move |_| Some(failure.clone()));
    world.set("LLM_API_KEY", case.key).set("MAX_ATTEMPTS", "1");
    let ran = Ran::of(world.start_night(""));
    assert_says(text(&ran.json(1)[0]["error"]), case.says);
    let calls = world.llm.calls().len();
    assert!(calls <= case.max_calls, "{calls} calls");
    assert_omits(&ran.output(), &[case.key]);
    assert_eq!(world.sql("SELECT COUNT(*) FROM @RESULT"), ["0"]);
}
