//! What every provider must do. Each check here runs once for each of them.

use std::sync::atomic::{AtomicUsize, Ordering};

use af_standins::llm::Caching;

use super::*;

/// Makes a module for each provider, with a test for each check.
macro_rules! on_every_provider {
    ($($check:ident,)+) => {
        on_every_provider!(openai_compatible, OpenAi: $($check)+);
        on_every_provider!(anthropic, Anthropic: $($check)+);
        on_every_provider!(bedrock_with_a_role, BedrockRole: $($check)+);
        on_every_provider!(bedrock_with_a_key, BedrockKey: $($check)+);
        on_every_provider!(oci_openai, OciOpenAi: $($check)+);
        on_every_provider!(oci_sdk, OciSdk: $($check)+);
    };
    ($module:ident, $provider:ident: $($check:ident)+) => {
        mod $module {
            $(
                #[test]
                fn $check() {
                    super::$check(super::Provider::$provider);
                }
            )+
        }
    };
}

on_every_provider!(
    a_request_has_its_schema_and_headers_and_every_token_is_counted,
    a_rejected_parameter_is_dropped_and_logged_once,
    an_echo_of_a_customer_changes_no_request_and_is_not_stored,
    a_cut_reply_is_asked_for_again_with_more_tokens,
    passing_errors_cost_no_verdict_and_no_evidence,
    an_overflow_is_cut_to_fit_in_any_words,
    a_silent_cut_is_noticed,
    a_refused_turn_does_not_take_the_later_ones_with_it,
    wrong_settings_stop_the_run_with_a_remedy,
    a_sessions_calls_read_what_the_earlier_ones_cached,
);

fn a_request_has_its_schema_and_headers_and_every_token_is_counted(provider: Provider) {
    let world = provider.world(chats(DAY, 1));
    set_profile(&world, "temperature: 0.5, headers: {X-Team: 'a b'}");
    let thinking = |call: &Call| Some(Answer::default_for(call).after_thinking(900));
    world.llm.script(thinking);
    let night = Night::complete(&world);
    assert_eq!(night.report["avg_score"], 0.8);
    assert_omits(&night.log, &["WARN"]);

    let call = &world.calls_about("ask 0a")[0];
    assert_eq!(call.schema().unwrap()["required"][1], "judgeScore");
    assert_eq!(call.temperature(), Some(0.5));
    assert_eq!(call.max_tokens(), Some(1000));
    assert_eq!(call.header("x-team"), "a b");
    assert_says(call.system(), &["judgeScore"]);

    let calls = world.llm.calls();
    let tokens_in = |text: &str| text.chars().count().div_ceil(4);
    let prompt_tokens = |call: &Call| tokens_in(call.system()) + tokens_in(&call.user());
    let sent: usize = calls.iter().map(prompt_tokens).sum();
    assert_eq!(night.used("calls"), 3.0);
    assert_eq!(night.used("prompt_tokens"), sent as f64);
    // The stand-in's verdicts on the two turns have 21 tokens, and that on the session has 23.
    assert_eq!(night.report["usage"]["completion_tokens"], 3 * 900 + 65);
}

fn a_rejected_parameter_is_dropped_and_logged_once(provider: Provider) {
    let world = provider.world(chats(DAY, 5));
    world.llm.script(|call| {
        if call.temperature().is_some() {
            return Some(rejection("`temperature` is deprecated for this model."));
        }
        let unsupported = rejection("This model does not support a schema.");
        call.schema().map(|_| unsupported)
    });
    let night = Night::complete(&world);
    for change in ["`temperature` is not sent", "the schema is not sent"] {
        assert_eq!(night.log.matches(change).count(), 1, "{}", night.log);
    }
    assert_eq!(world.llm.calls().len(), 15 + 2);
}

fn an_echo_of_a_customer_changes_no_request_and_is_not_stored(provider: Provider) {
    let words = "the temperature schema of my credit balance per day".to_owned();
    let mut world = provider.world(session_of(std::slice::from_ref(&words)));
    world.langfuse.add(chats(DAY, 2));
    world.llm.script(move |call| {
        let echo = rejection(&format!("Cannot take \"{words}\" or 'schema'"));
        call.user().contains(&words).then_some(echo)
    });
    let night = Night::run(world.set("MAX_ATTEMPTS", "1"));
    let reasons = &night.report["summary"]["reasons"];
    assert_eq!(*reasons, json!({"call_failed": 2}));
    assert_omits(&night.log, &["is not sent", "credit"]);
    let results = world.sql("SELECT RESULT_JSON FROM @RESULT").concat();
    assert_says(&results, &["Cannot take"]);
    assert_omits(&results, &["credit"]);
    for call in world.calls_about("ask 1b") {
        assert!(call.schema().is_some() && call.temperature().is_some());
    }
}

fn a_cut_reply_is_asked_for_again_with_more_tokens(provider: Provider) {
    let world = provider.world(chats(DAY, 1));
    let needs_more = |call: &Call| (call.max_tokens() < Some(4000)).then(|| Answer::cut("{"));
    world.llm.script(needs_more);
    Night::complete(&world);
}

fn passing_errors_cost_no_verdict_and_no_evidence(provider: Provider) {
    for problem in [
        Problem::Throttled,
        Problem::RelayedThrottle,
        Problem::ErrorInSuccess,
        Problem::ServerError,
        Problem::Page(404),
    ] {
        let mut world = provider.world(long_turn());
        // The call fails more often than it has attempts, while the probes succeed.
        let failures = AtomicUsize::new(0);
        let answer = Answer::problem(problem.clone());
        world.llm.script(move |call| {
            let fails = judges(call, "ask") && failures.fetch_add(1, Ordering::Relaxed) < 2;
            fails.then(|| answer.clone())
        });
        Night::complete(world.set("MAX_ATTEMPTS", "1"));
        assert_eq!(verdicts_on_less(&world), 0, "{problem:?}");
    }
}

fn an_overflow_is_cut_to_fit_in_any_words(provider: Provider) {
    for answer in [
        Answer::problem(Problem::Overflow),
        rejection("Entrada grande demais."),
    ] {
        let mut world = provider.world(long_turn());
        world
            .llm
            .script(move |call| (call.user().len() > 8000).then(|| answer.clone()));
        let night = Night::complete(world.set("MAX_ATTEMPTS", "1"));
        assert_eq!(verdicts_on_less(&world), 2);
        assert_eq!(night.log.matches("cut_chars").count(), 1);
    }
}

fn a_silent_cut_is_noticed(provider: Provider) {
    let world = provider.world(long_turn());
    let cutting = |call: &Call| Some(Answer::default_for(call).reading_at_most(2500));
    world.llm.script(cutting);
    let night = Night::complete(&world);
    assert_eq!(night.log.matches("OLLAMA_CONTEXT_LENGTH").count(), 1);
    // A test of the server has a lower limit on its reply than a call for a verdict.
    let mut calls = world.calls_about("ask").into_iter();
    let last = calls.rfind(|call| call.max_tokens() == Some(1000)).unwrap();
    assert!((last.system().len() + last.user().len()) / 4 < 2500);
    assert_eq!(verdicts_on_less(&world), 2);
}

fn a_refused_turn_does_not_take_the_later_ones_with_it(provider: Provider) {
    for (answer, reason) in [
        (Answer::declined(), "content_filtered"),
        (Answer::problem(Problem::Page(403)), "call_failed"),
    ] {
        let messages = ["hello", "poison", "and then", "bye"].map(str::to_owned);
        let mut world = provider.world(session_of(&messages));
        world
            .llm
            .script(move |call| call.user().contains("poison").then(|| answer.clone()));
        let night = Night::run(world.set("MAX_ATTEMPTS", "1"));
        // The session's own verdict needs that turn too.
        assert_eq!(night.report["summary"]["reasons"], json!({reason: 2}));
        assert_eq!(night.report["evaluations"], 3);
        assert_eq!(verdicts_on_less(&world), 2);
    }
}

fn wrong_settings_stop_the_run_with_a_remedy(provider: Provider) {
    let mut world = provider.world(chats(DAY, 5));
    let assert_stops = |world: &World, says: &[&str]| {
        world.llm.clear_calls();
        let ran = Ran::of(world.start_night(""));
        assert_says(text(&ran.json(1)[0]["error"]), says);
        assert!(world.llm.calls().len() <= 2, "{says:?}");
        assert_eq!(world.sql("SELECT COUNT(*) FROM @RESULT"), ["0"]);
        ran
    };
    let always = |problem: Problem| move |_: &Call| Some(Answer::problem(problem.clone()));
    world.llm.script(always(Problem::UnknownModel));
    assert_stops(&world, &["was not found", "MODEL"]);
    world.llm.script(always(Problem::QuotaSpent));
    assert_stops(&world, &["quota is spent"]);

    world.set(provider.credential(), "hunter2");
    let ran = assert_stops(&world, &["refused the key", "Check"]);
    // A fingerprint is no secret.
    if provider != Provider::OciSdk {
        assert_omits(&ran.output(), &["hunter2"]);
    }
}

fn a_sessions_calls_read_what_the_earlier_ones_cached(provider: Provider) {
    let world = super::bill::world_with_long_session(provider, Caching::Automatic);
    let night = Night::complete(&world);
    assert!(night.used("cached_tokens") > 0.0);
    let share = night.used("cached_tokens") / night.used("prompt_tokens");
    assert!((night.used("cached_share") - share).abs() < 1e-9);
}
