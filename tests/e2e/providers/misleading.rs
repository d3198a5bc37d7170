//! Errors whose words say one thing, and which trying shows to be another.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::*;

fn error(status: u16, message: &str) -> Answer {
    Answer::error(status, json!({"error": {"message": message}}))
}

#[test]
fn a_throttle_that_is_worded_like_an_overflow_cuts_nothing() {
    for (status, message) in [
        (400, "You have used the maximum number of tokens for now."),
        (413, "Too much is in flight for your tier."),
        (429, "Request too large for the tokens that are left."),
    ] {
        let world = Provider::OpenAi.world(long_turn());
        let seen = Mutex::new(HashSet::new());
        world.llm.script(move |call| {
            let is_first_try = seen.lock().unwrap().insert(call.user());
            (is_real(call) && is_first_try).then(|| error(status, message))
        });
        Night::complete(&world);
        assert_eq!(verdicts_on_less(&world), 0, "{message}");
    }
}

#[test]
fn a_short_outage_costs_nothing_in_the_words_of_a_filter_an_overflow_or_a_quota() {
    for (status, message) in [
        (400, "The guardrail service timed out."),
        (413, "Too much is in flight for your tier."),
        (402, "The upstream provider failed."),
    ] {
        let world = World::with_sessions(10);
        let began = OnceLock::new();
        world.llm.script(move |call| {
            let is_down = call.number > 5
                && began.get_or_init(Instant::now).elapsed() < Duration::from_secs(2);
            is_down.then(|| error(status, message))
        });
        Night::complete(&world);
        assert_eq!(verdicts_on_less(&world), 0, "{message}");
    }
}

#[test]
fn a_refused_message_costs_one_turn_under_any_status() {
    for answer in [
        error(400, "This cannot be processed. Try again later."),
        error(403, "A rule matched the words 'rate limit'."),
        error(500, "The input did not pass inspection."),
        error(503, "No."),
        Answer::error(200, json!({"status": "sensitive input", "choices": null})),
    ] {
        let mut messages: Vec<_> = (0..10).map(|turn| format!("ask {turn}")).collect();
        messages[0] = "poison".to_owned();
        let mut world = Provider::OpenAi.world(session_of(&messages));
        let refusal = answer.clone();
        world
            .llm
            .script(move |call| call.user().contains("poison").then(|| refusal.clone()));
        let night = Night::run(world.set("OUTAGE_SECONDS", "1"));
        let reasons = &night.report["summary"]["reasons"];
        assert_eq!(*reasons, json!({"call_failed": 2}), "{answer:?}");
        assert_eq!(night.report["evaluations"], 9, "{answer:?}");
    }
}

#[test]
fn a_busy_server_that_answers_503_spends_no_attempts() {
    let mut world = World::with_sessions(10);
    let busy = |call: &Call| (call.number % 3 == 2).then(|| error(503, "No capacity"));
    world.llm.script(busy);
    Night::complete(world.set("MAX_ATTEMPTS", "1"));
    assert_eq!(verdicts_on_less(&world), 0);
}

/// Returns the tokens that a server reads if it drops blocks of half its `context` until the
/// prompt fits.
fn after_dropping_blocks(tokens: usize, context: usize) -> usize {
    if tokens <= context {
        return tokens;
    }
    context / 2 + tokens % (context / 2)
}

#[test]
fn a_server_that_drops_whole_blocks_is_noticed_only_when_it_does() {
    // At seven bytes a token, the count is suspect even where the prompt fits.
    for (bytes_per_token, context, on_less) in [(4, 4000, 2), (7, 4000, 0)] {
        let world = Provider::OpenAi.world(long_turn());
        world.llm.script(move |call| {
            let tokens = (call.system().len() + call.user().len()) / bytes_per_token;
            let read = after_dropping_blocks(tokens, context);
            Some(Answer::default_for(call).reading_at_most(read))
        });
        Night::complete(&world);
        assert_eq!(verdicts_on_less(&world), on_less, "{bytes_per_token}");
    }
}
