//! The prompt cache and the flex tier, and what they do to the bill.

use std::collections::BTreeSet;

use af_standins::llm::Caching;

use super::*;

const TURNS: usize = 5;
/// The providers that have a flex tier.
const WITH_FLEX: [Provider; 2] = [Provider::OpenAi, Provider::BedrockRole];

/// Makes a world with a cache, and one session whose turns have 2,000 tokens each.
pub fn world_with_long_session(provider: Provider, caching: Caching) -> World {
    let message = |turn| format!("Turn {turn}. {}", "Some words. ".repeat(666));
    let messages: Vec<_> = (0..TURNS).map(message).collect();
    let mut world = provider.world(session_of(&messages));
    world.llm.cache(caching);
    world
        .set("LLM_INPUT_PRICE", "1000")
        .set("LLM_CACHED_INPUT_PRICE", "100")
        .set("LLM_OUTPUT_PRICE", "4000");
    world
}

/// Returns what a night costs at those prices on the standard tier.
fn standard_cost(night: &Night) -> f64 {
    let cached = night.used("cached_tokens");
    let written = night.used("cache_write_tokens");
    let plain = night.used("prompt_tokens") - cached - written;
    (plain + 0.1 * cached + 1.25 * written + 4.0 * night.used("completion_tokens")) / 1000.0
}

#[track_caller]
fn assert_costs(night: &Night, expected: f64) {
    let cost = night.used("cost");
    assert!((cost - expected).abs() < 1e-6, "{cost} is not {expected}");
}

/// Returns the blocks of each prefix that a call marks.
fn marked_prefixes(call: &Call) -> Vec<Vec<String>> {
    let mut blocks = Vec::new();
    let mut prefixes = Vec::new();
    for block in call.blocks() {
        blocks.push(block.text.to_owned());
        if block.is_marked {
            prefixes.push(blocks.clone());
        }
    }
    prefixes
}

fn turn_calls(world: &World) -> Vec<Call> {
    let mut calls = world.llm.calls();
    calls.retain(|call| !call.is_session());
    calls
}

#[test]
fn marks_make_each_turn_read_the_last_and_writes_are_priced() {
    for provider in [Provider::Anthropic, Provider::BedrockRole] {
        let world = world_with_long_session(provider, Caching::ByMarks);
        let night = Night::complete(&world);
        assert!(night.used("cache_write_tokens") > 0.0);
        assert_costs(&night, standard_cost(&night));
        let shown = world.stdout(&format!("report {}", run_id(&night.report)));
        assert_says(&shown, &["% cached", "written to the cache"]);

        // Each turn but the last is written once, and read by all the later ones.
        let turn_tokens = 2000.0;
        let written = night.used("cache_write_tokens") / turn_tokens;
        assert!((4.0..5.0).contains(&written), "{provider:?}: {written}");
        let read = night.used("cached_tokens") / turn_tokens;
        assert!(read >= 1.0 + 2.0 + 3.0 + 4.0, "{provider:?}: {read}");
    }
}

#[test]
fn a_turn_is_not_written_once_the_context_has_moved_on() {
    let mut world = world_with_long_session(Provider::Anthropic, Caching::ByMarks);
    Night::complete(world.set("CONTEXT_TURN_LIMIT", "2"));
    let marked_turns = |call: &Call| {
        let longest = marked_prefixes(call).pop().unwrap();
        longest.concat().matches("<customer>Turn").count()
    };
    let mut marked: Vec<_> = turn_calls(&world).iter().map(marked_turns).collect();
    marked.sort_unstable();
    assert_eq!(marked, [0, 0, 1, 2, 2]);
}

#[test]
fn a_call_with_no_later_one_marks_nothing_past_the_shared_prefix() {
    for mode in ["turn", "session"] {
        let mut world = world_with_long_session(Provider::Anthropic, Caching::ByMarks);
        Night::complete(world.set("JUDGE_MODE", mode));
        let call = world.llm.calls().into_iter().find(Call::is_session);
        let marks = marked_prefixes(&call.unwrap());
        assert_eq!(marks.len(), 2);
        assert_omits(&marks.concat().concat(), &["Turn 0."]);
    }
}

#[test]
fn openai_gets_a_key_and_gets_marks_only_once_it_charges_for_writes() {
    let world = world_with_long_session(Provider::OpenAi, Caching::Automatic);
    assert_eq!(Night::complete(&world).used("cache_write_tokens"), 0.0);
    let calls = turn_calls(&world);
    let key_of = |call: &Call| text(&call.body["prompt_cache_key"]).to_owned();
    let keys: BTreeSet<_> = calls.iter().map(key_of).collect();
    assert_eq!(keys.len(), 1);
    assert!(calls.iter().all(|call| marked_prefixes(call).is_empty()));

    let world = world_with_long_session(Provider::OpenAi, Caching::ByMarks);
    let night = Night::complete(&world);
    assert!(night.used("cached_tokens") > 0.0);
    assert_costs(&night, standard_cost(&night));
}

#[test]
fn a_service_that_takes_no_hints_for_its_cache_gets_none() {
    for (provider, message, logged) in [
        (
            Provider::OpenAi,
            "Unknown name \"prompt_cache_key\"",
            "`prompt_cache_key` is not",
        ),
        (
            Provider::OpenAi,
            "Invalid request",
            "`prompt_cache_key` is not",
        ),
        (
            Provider::BedrockKey,
            "Your request did not allow prompt caching",
            "no prefix is marked",
        ),
    ] {
        let world = provider.world(chats(DAY, 2));
        world.llm.script(|call| {
            let has_key = call.body.get("prompt_cache_key").is_some();
            (has_key || !marked_prefixes(call).is_empty()).then(|| rejection(message))
        });
        assert_says(&Night::complete(&world).log, &[logged]);
        assert_eq!(world.llm.calls().len(), 6 + 1);
    }
}

fn flex_world(provider: Provider, more_keys: &str) -> World {
    let mut world = provider.world(chats(DAY, 4));
    set_profile(&world, &format!("service_tier: flex, {more_keys}"));
    world
        .set("LLM_INPUT_PRICE", "1000")
        .set("LLM_OUTPUT_PRICE", "4000");
    world
}

#[test]
fn each_call_is_priced_by_the_tier_that_served_it() {
    for provider in WITH_FLEX {
        let world = flex_world(provider, "");
        let night = Night::complete(&world);
        assert_eq!(night.used("flex_calls"), 12.0);
        assert_costs(&night, standard_cost(&night) / 2.0);

        // Only one call falls back, and the others differ from it in size.
        let world = flex_world(provider, "");
        world.llm.script(|call| {
            let is_refused = call.is_flex() && judges(call, "ask 1a");
            is_refused.then(|| Answer::problem(Problem::FlexFull))
        });
        let night = Night::complete(&world);
        assert_eq!(night.used("flex_calls"), 11.0);
        let standard_call = world.sql(
            "SELECT RESULT_JSON ->> '$.usage.prompt_tokens'
                + 4 * (RESULT_JSON ->> '$.usage.completion_tokens')
            FROM @RESULT WHERE RESULT_JSON ->> '$.usage.flex_calls' = 0",
        );
        let full_price = standard_call[0].parse::<f64>().unwrap() / 1000.0;
        assert_costs(&night, (standard_cost(&night) + full_price) / 2.0);
    }
}

#[test]
fn a_flex_tier_that_is_full_or_unknown_costs_no_verdict() {
    for provider in WITH_FLEX {
        for answer in [
            Answer::problem(Problem::FlexFull),
            rejection("This model has no such tier"),
        ] {
            let world = flex_world(provider, "");
            world
                .llm
                .script(move |call| call.is_flex().then(|| answer.clone()));
            let night = Night::complete(&world);
            assert_eq!(night.used("flex_calls"), 0.0);
            assert_costs(&night, standard_cost(&night));
            assert_eq!(night.log.matches("go to the standard tier").count(), 1);
        }
    }
}

#[test]
fn a_run_that_is_late_uses_the_standard_tier_and_keeps_its_verdicts() {
    let mut world = flex_world(Provider::OpenAi, "flex_seconds: 3600");
    world.llm.script(|call| (call.number > 5).then(quota_spent));
    world.set("LLM_MAX_CONCURRENCY", "1").night("", 1);
    assert!(world.llm.calls().iter().all(Call::is_flex));

    // The time is counted from the run's start, and not from this process's.
    set_profile(&world, "service_tier: flex, flex_seconds: 2");
    std::thread::sleep(std::time::Duration::from_secs(2));
    world.llm.script(|_| None);
    world.llm.clear_calls();
    assert_eq!(Night::complete(&world).used("flex_calls"), 5.0);
    assert_eq!(world.llm.calls().len(), 12 - 5);
}

#[test]
fn what_a_provider_lacks_is_logged_and_not_sent() {
    let world = flex_world(Provider::Anthropic, "seed: 1, reasoning_effort: low");
    let night = Night::complete(&world);
    assert_says(&night.log, &["has no flex tier", "`seed` is not sent"]);
    assert_eq!(world.llm.calls()[0].body["output_config"]["effort"], "low");
}
