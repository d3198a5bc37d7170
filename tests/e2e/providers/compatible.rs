//! The ways in which servers that speak OpenAI's format differ from it.

use super::*;

/// Returns the verdict that the stand-in would not give, for a turn or a session alike.
fn verdict(score: f64) -> String {
    let verdict = json!({
        "rationale": "r",
        "judgeScore": score,
        "accuracyScore": score,
        "alucinationScore": score,
        "inferredCsiScore": score,
        "resolution": 1,
        "conversationPrecision": 1,
    });
    verdict.to_string()
}

/// Replies with a good verdict, and says that the prompt had this many tokens.
fn counting(prompt_tokens: usize) -> Answer {
    let choice = json!({"message": {"content": verdict(0.3)}, "finish_reason": "stop"});
    let usage = json!({"prompt_tokens": prompt_tokens, "completion_tokens": 40});
    Answer::error(200, json!({"choices": [choice], "usage": usage}))
}

#[test]
fn azure_gets_its_key_in_its_own_header_and_a_gateways_key_is_never_shown() {
    let mut world = World::with_sessions(1);
    set_profile(&world, "headers: {x-gateway: 'Bearer ${GATEWAY_KEY}'}");
    let url = format!("{}/deployments/d?api-version=1", world.llm.origin());
    world
        .set("LLM_BASE_URL", &url)
        .set("LLM_AUTH_HEADER", "API-Key")
        .set("GATEWAY_KEY", "hunter2-hunter2");
    Night::complete(&world);
    let call = &world.llm.calls()[0];
    assert_eq!(call.header("api-key"), API_KEY);
    assert_eq!(call.header("authorization"), "");
    assert_eq!(call.header("x-gateway"), "Bearer hunter2-hunter2");

    world.llm.script(|_| Some(rejection("No: hunter2-hunter2")));
    assert_says(&world.night_error("--force --fresh"), &["No: ***"]);
    assert_omits(&world.run("show-config").output(), &["hunter2"]);
}

#[test]
fn a_verdict_that_is_filed_as_reasoning_is_read_but_a_draft_there_is_not() {
    let in_reasoning = |text: String| {
        let message = json!({"content": "", "reasoning_content": text});
        Answer::message(message, "stop")
    };
    let world = World::with_sessions(2);
    world.llm.script(move |_| Some(in_reasoning(verdict(0.3))));
    assert_eq!(Night::complete(&world).report["avg_score"], 0.3);

    let world = World::with_sessions(2);
    world.llm.script(move |call| {
        let draft = in_reasoning(format!("Perhaps {}? No.", verdict(0.0)));
        call.schema().map(|_| draft)
    });
    let night = Night::complete(&world);
    assert_eq!(night.report["avg_score"], 0.8);
    assert_says(&night.log, &["the schema is not sent"]);
}

#[test]
fn a_limit_that_is_reported_as_an_error_is_raised_and_fails_no_probe() {
    let world = World::with_sessions(2);
    world.llm.script(|call| {
        if judges(call, "ask 1a") {
            return Some(Answer::problem(Problem::ServerError));
        }
        let spent = "Could not finish the message because max_tokens or model output limit \
                     was reached. Please try again with higher max_tokens.";
        (!is_real(call) || call.max_tokens() < Some(4000)).then(|| rejection(spent))
    });
    let reasons = &Night::run(&world).report["summary"]["reasons"];
    assert_eq!(*reasons, json!({"call_failed": 1}));
}

#[test]
fn a_limit_that_does_not_fit_in_the_context_is_lowered_before_evidence_is_cut() {
    let world = Provider::OpenAi.world(long_turn());
    world.llm.script(|call| {
        let limit = call.max_tokens().unwrap();
        if call.user().len() as u64 / 4 + limit > 16_384 {
            let message = "'max_tokens' is too large. This model's maximum context length is 16384";
            return Some(rejection(message));
        }
        (limit < 5000).then(|| Answer::cut(""))
    });
    // Each of the two verdicts is paid for at 1,000 and 4,000 tokens, at most, and then once more.
    assert!(Night::complete(&world).used("calls") <= 6.0);
    assert_eq!(verdicts_on_less(&world), 0);
}

#[test]
fn a_low_count_that_has_another_cause_cuts_nothing() {
    let few_tokens_for_its_size = |call: &Call| (call.system().len() + call.user().len()) / 7;
    let counts: [fn(&Call) -> usize; 2] = [few_tokens_for_its_size, |_| 700];
    for count in counts {
        let world = Provider::OpenAi.world(long_turn());
        world.llm.script(move |call| Some(counting(count(call))));
        assert_omits(&Night::complete(&world).log, &["OLLAMA"]);
        assert_eq!(verdicts_on_less(&world), 0);
        // One test of the server is enough for both verdicts.
        assert!(world.llm.calls().len() <= 2 + 2);
    }
}

#[test]
fn doctor_finds_a_context_that_is_too_small() {
    let world = World::with_sessions(1);
    let cutting = |call: &Call| Some(Answer::default_for(call).reading_at_most(4096));
    world.llm.script(cutting);
    let ran = world.run(&format!("doctor --date {DAY}"));
    let says = ["48000 characters had to be cut", "OLLAMA_CONTEXT_LENGTH"];
    assert_says(&ran.exits(0).output(), &says);
}
