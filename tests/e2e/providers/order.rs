//! A session's calls go in order, for the prompt cache, while sessions run side by side.

use std::collections::HashMap;
use std::time::Duration;

use af_standins::llm::Caching;

use super::*;

const TURNS: usize = 6;
/// Each message is long enough to be cached by itself.
const MESSAGE_TOKENS: usize = 1200;

fn world_with(sessions: usize) -> World {
    let mut data = Data::default();
    for session in 0..sessions {
        for turn in 0..TURNS {
            let message = format!("Session {session}. {}", "Yes ".repeat(MESSAGE_TOKENS));
            let at = format!("{DAY}T12:{turn:02}:00Z");
            let trace = GenericTurn::new(&format!("t{session}-{turn}"), &at, message, "reply");
            data.extend(trace.session(&format!("s{session}")).build());
        }
    }
    World::new(Version::V3, data)
}

/// Returns the number of the session that a call is about.
fn session_number(call: &Call) -> usize {
    let user = call.user();
    let (_, rest) = user.split_once("Session ").unwrap();
    rest.split_once('.').unwrap().0.parse().unwrap()
}

fn is_last_turn(call: &Call) -> bool {
    !call.is_session() && call.user().matches("<customer>").count() == TURNS
}

#[test]
fn every_turn_reads_the_one_before_it_while_sessions_overlap() {
    let sessions = 12;
    let world = world_with(sessions);
    world.llm.cache(Caching::Automatic);
    world.llm.delay(Duration::from_millis(200));
    let night = Night::complete(&world);
    let earlier_turns: usize = (0..TURNS).sum();
    let readable_tokens = sessions * earlier_turns * MESSAGE_TOKENS;
    assert!(night.used("cached_tokens") >= readable_tokens as f64);
    assert!(night.used("cached_share") > 0.55);
    assert!(world.llm.peak_in_flight() >= sessions / 2);
}

#[test]
fn a_slow_quota_finishes_the_sessions_that_it_has_begun_before_the_cache_forgets_them() {
    let mut world = world_with(30);
    world.llm.cache(Caching::Automatic);
    // In one batch, the order of the calls does not depend on how threads are scheduled.
    world.set("BATCH_SIZE", "1000");
    Night::complete(world.set("LLM_MAX_CONCURRENCY", "1"));
    let mut previous_call = HashMap::new();
    for call in world.llm.calls().iter().filter(|call| !call.is_session()) {
        if let Some(previous) = previous_call.insert(session_number(call), call.number) {
            assert!(
                call.number - previous <= 2 * TURNS,
                "{previous}, {}",
                call.number
            );
        }
    }
}

/// Asserts that a session's last turn is asked for while its second still has no answer.
fn assert_goes_on_past_a_slow_call(world: &World, is_throttled: fn(&Call) -> bool) {
    world.llm.script(move |call| {
        if is_throttled(call) {
            return Some(Answer::problem(Problem::Throttled).header("retry-after-ms", 1));
        }
        let is_second_turn = call.user().matches("<customer>").count() == 2;
        let is_slow = is_second_turn && session_number(call) == 0;
        is_slow.then(|| Answer::text("").after(Duration::from_secs(600)))
    });
    let mut night = world.start_night("");
    wait_until("the last turn is asked for", || {
        let calls = world.llm.calls();
        calls
            .iter()
            .any(|call| is_last_turn(call) && session_number(call) == 0)
    });
    night.kill().unwrap();
    night.wait().unwrap();
}

#[test]
fn calls_overlap_rather_than_leave_a_quota_unused() {
    let world = world_with(2);
    world.llm.cache(Caching::Automatic);
    assert_goes_on_past_a_slow_call(&world, |call| call.number == 2);
}

#[test]
fn calls_overlap_if_the_provider_has_no_cache() {
    assert_goes_on_past_a_slow_call(&world_with(12), |_| false);
}
