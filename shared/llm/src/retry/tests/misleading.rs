//! Errors whose words say one thing, and which trying shows to be another.

use super::*;

fn overflow() -> Failure {
    Failure::ContextOverflow {
        wait: None,
        problem: "HTTP 413".to_owned(),
    }
}

fn filtered() -> Failure {
    Failure::Filtered("HTTP 400".to_owned())
}

fn spent() -> Failure {
    Failure::QuotaSpent {
        problem: "HTTP 402".to_owned(),
        fault: FaultKind::QuotaSpent.because("spent"),
    }
}

/// Makes a harness whose service gives `failure` to the calls that `fails` picks.
fn failing(failure: Failure, fails: impl Fn(&Received) -> bool + Send + Sync + 'static) -> Harness {
    Harness::new(move |call| {
        if fails(call) {
            return Err(failure.clone());
        }
        Ok(reply())
    })
}

#[tokio::test(start_paused = true)]
async fn an_overflow_or_a_filter_counts_only_while_the_service_is_up() {
    for (failure, expected) in [
        (overflow(), Completion::ContextOverflow),
        (filtered(), Completion::Filtered),
    ] {
        let harness = failing(failure.clone(), |call| call.message == "a");
        assert_eq!(harness.complete("a").await, Ok(expected));
        assert_eq!(harness.messages(), ["a", "a", PROBE, "a", PROBE]);

        let harness = failing(failure.clone(), |call| call.at < 90.0);
        assert_eq!(harness.complete("a").await, replied());

        let harness = failing(failure, |_| true);
        let fault = fault_of(harness.complete("a").await);
        assert_eq!(fault.kind, FaultKind::Outage);
    }
}

#[tokio::test(start_paused = true)]
async fn an_overflow_at_a_size_that_was_answered_is_waited_out() {
    let harness = failing(overflow(), |call| call.message == "b" && call.at < 60.0);
    assert_eq!(harness.complete("a").await, replied());
    assert_eq!(harness.complete("b").await, replied());
}

#[tokio::test(start_paused = true)]
async fn dense_text_that_really_overflows_is_waited_for_only_once() {
    let harness = failing(overflow(), |call| call.message.starts_with("dense"));
    assert_eq!(harness.complete("plain prose").await, replied());
    for message in ["dense 1", "dense 2", "dense 3"] {
        let completion = harness.complete(message).await;
        assert_eq!(completion, Ok(Completion::ContextOverflow));
    }
    let overrun = harness.seconds() - RETRY_TIMEOUT_SECONDS;
    assert!((0.0..30.0).contains(&overrun), "{overrun}");
}

#[tokio::test(start_paused = true)]
async fn a_quota_is_spent_only_if_that_is_said_again_with_no_success_between() {
    let is_stray = |call: &Received| call.repeat == 0 && call.message.ends_with('0');
    let harness = failing(spent(), is_stray);
    let results = harness.complete_many(20).await;
    assert!(results.iter().all(|result| *result == replied()));

    let refusing_until = |end: f64| {
        failing(spent(), move |call| {
            call.message != "first" && call.at < end
        })
    };
    let harness = refusing_until(4.0);
    assert_eq!(harness.complete("first").await, replied());
    let results = harness.complete_many(20).await;
    assert!(results.iter().all(|result| *result == replied()));

    let harness = refusing_until(f64::INFINITY);
    assert_eq!(harness.complete("first").await, replied());
    for result in harness.complete_many(20).await {
        assert_eq!(fault_of(result).kind, FaultKind::QuotaSpent);
    }
    assert!(harness.seconds() < 15.0, "{}", harness.seconds());
}

#[tokio::test(start_paused = true)]
async fn any_number_of_conversations_that_are_throttled_for_their_words_are_rejected() {
    let harness = failing(throttled(2), |call| !call.message.starts_with(PROBE));
    let rejected = Ok(Completion::Rejected("HTTP 429".to_owned()));
    for result in harness.complete_many(50).await {
        assert_eq!(result, rejected);
    }
    // Later requests do not each wait for the retry timeout.
    for message in ["a", "b", "c"] {
        assert_eq!(harness.complete(message).await, rejected);
    }
    let overrun = harness.seconds() - RETRY_TIMEOUT_SECONDS;
    assert!((0.0..60.0).contains(&overrun), "{overrun}");
}

#[tokio::test(start_paused = true)]
async fn such_a_conversation_is_found_while_other_calls_succeed() {
    let harness = failing(throttled(2), |call| call.message == "bad");
    let other_calls = async {
        loop {
            assert_eq!(harness.complete("good").await, replied());
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    let result = tokio::select! {
        result = harness.complete("bad") => result,
        () = other_calls => unreachable!(),
    };
    assert!(matches!(result, Ok(Completion::Rejected(_))));
}

#[tokio::test(start_paused = true)]
async fn a_quota_that_has_room_only_for_a_tiny_request_is_an_outage() {
    let harness = failing(throttled(2), |call| call.message.len() > 100);
    for bytes in [1000, 20_000] {
        let fault = fault_of(harness.complete(&"a".repeat(bytes)).await);
        assert_eq!(fault.kind, FaultKind::Outage);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_conversation_that_is_larger_than_the_quota_fails_alone() {
    let harness = failing(throttled(2), |call| call.message.len() > 10_000);
    let alone = Completion::Throttled("HTTP 429".to_owned());
    assert_eq!(harness.complete(&"a".repeat(20_000)).await, Ok(alone));
    assert!(harness.seconds() > RETRY_TIMEOUT_SECONDS);
}
