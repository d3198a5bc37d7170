//! Runs the retry layer against a scripted provider, on Tokio's paused clock.

use std::sync::{Arc, Mutex};

use af_config::{Billing, Settings, Variables};
use af_model::fault::{Fault, FaultKind};
use af_model::judging::{Budget, PromptKind, PromptTemplate, Usage};
use async_trait::async_trait;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::Meter;
use crate::provider::{PROBE_MESSAGE as PROBE, StopReason};

mod misleading;

const CALL_SECONDS: f64 = 0.1;
/// This is the default of `OUTAGE_SECONDS`.
const RETRY_TIMEOUT_SECONDS: f64 = 120.0;

/// A call that the provider has received.
#[derive(Clone, Debug)]
struct Received {
    message: String,
    /// The seconds from the start of the test until it arrived.
    at: f64,
    /// How many calls with the same message came before it.
    repeat: usize,
}

type Script = Box<dyn Fn(&Received) -> Result<Reply, Failure> + Send + Sync>;

struct ScriptedProvider {
    script: Script,
    epoch: Instant,
    log: Arc<Mutex<Vec<Received>>>,
}

impl ScriptedProvider {
    fn receive(&self, message: &str) -> Received {
        let mut log = self.log.lock().unwrap();
        let call = Received {
            message: message.to_owned(),
            at: self.epoch.elapsed().as_secs_f64(),
            repeat: log.iter().filter(|call| call.message == message).count(),
        };
        log.push(call.clone());
        call
    }
}

#[async_trait]
impl Provider for ScriptedProvider {
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        let call = self.receive(request.user);
        tokio::time::sleep(Duration::from_secs_f64(CALL_SECONDS)).await;
        (self.script)(&call)
    }
}

/// A retry layer with the default settings, which allow three attempts.
struct Harness {
    layer: RetryLayer,
    template: PromptTemplate,
    stop: CancellationToken,
    meter: Meter,
    epoch: Instant,
    log: Arc<Mutex<Vec<Received>>>,
}

impl Harness {
    fn new(script: impl Fn(&Received) -> Result<Reply, Failure> + Send + Sync + 'static) -> Self {
        fastrand::seed(7);
        let mock = [("LLM_PROVIDER".to_owned(), "mock".to_owned())];
        let settings = Settings::new(Variables::default().under("the test", mock)).unwrap();
        let judge = settings.judge().unwrap();
        let epoch = Instant::now();
        let log = Arc::default();
        let provider = ScriptedProvider {
            script: Box::new(script),
            epoch,
            log: Arc::clone(&log),
        };
        Self {
            layer: RetryLayer::new(Box::new(provider), &judge, SharedQuota::new(&judge)),
            template: PromptTemplate::new(PromptKind::Turn, &settings.rubrics().unwrap()),
            stop: CancellationToken::new(),
            meter: Meter::default(),
            epoch,
            log,
        }
    }

    async fn complete(&self, message: &str) -> Result<Completion, Halt> {
        let request = Request::new(&self.template, message, 100);
        let caller = Caller {
            stop: &self.stop,
            meter: &self.meter,
        };
        self.layer.complete(&request, caller).await
    }

    /// Completes `count` different requests concurrently.
    async fn complete_many(&self, count: usize) -> Vec<Result<Completion, Halt>> {
        let messages: Vec<_> = (0..count).map(|number| number.to_string()).collect();
        join_all(messages.iter().map(|message| self.complete(message))).await
    }

    async fn stop_after(&self, seconds: f64) {
        tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
        self.stop.cancel();
    }

    fn messages(&self) -> Vec<String> {
        let log = self.log.lock().unwrap();
        log.iter().map(|call| call.message.clone()).collect()
    }

    fn arrivals_of(&self, message: &str) -> Vec<f64> {
        let log = self.log.lock().unwrap();
        let calls = log.iter().filter(|call| call.message == message);
        calls.map(|call| call.at).collect()
    }

    fn seconds(&self) -> f64 {
        self.epoch.elapsed().as_secs_f64()
    }
}

fn reply() -> Reply {
    Reply {
        text: "{}".to_owned(),
        model: None,
        stop_reason: StopReason::Finished,
        usage: Usage {
            calls: 1,
            prompt_tokens: 10,
            ..Usage::default()
        },
    }
}

fn replied() -> Result<Completion, Halt> {
    Ok(Completion::Reply(reply()))
}

fn server_error() -> Failure {
    Failure::Failed {
        wait: None,
        problem: "HTTP 500".to_owned(),
    }
}

fn throttled(seconds: u64) -> Failure {
    Failure::Throttled {
        wait: Some(Duration::from_secs(seconds)),
        problem: "HTTP 429".to_owned(),
    }
}

#[track_caller]
fn fault_of(result: Result<Completion, Halt>) -> Fault {
    match result {
        Err(Halt::Fault(fault)) => fault,
        other => panic!("expected a fault, not {other:?}"),
    }
}

#[tokio::test(start_paused = true)]
async fn one_failure_is_retried_after_the_wait_that_was_asked_for() {
    let harness = Harness::new(|call| match call.repeat {
        0 => Err(Failure::Failed {
            wait: Some(Duration::from_secs(5)),
            problem: String::new(),
        }),
        _ => Ok(reply()),
    });
    assert_eq!(harness.complete("a").await, replied());
    assert_eq!(harness.messages(), ["a", "a"]);
    assert!(harness.arrivals_of("a")[1] >= 5.0);
    assert_eq!(harness.meter.report().usage, reply().usage);
}

#[tokio::test(start_paused = true)]
async fn the_last_attempt_counts_only_between_two_signs_that_the_service_is_up() {
    let harness = Harness::new(|call| match call.message.as_str() {
        PROBE => Ok(reply()),
        _ => Err(server_error()),
    });
    let failed = Completion::Failed("HTTP 500".to_owned());
    assert_eq!(harness.complete("a").await, Ok(failed));
    assert_eq!(harness.messages(), ["a", "a", PROBE, "a", PROBE]);
}

#[tokio::test(start_paused = true)]
async fn the_success_of_other_calls_saves_a_probe() {
    let harness = Harness::new(|call| match call.message.as_str() {
        "bad" => Err(server_error()),
        _ => Ok(reply()),
    });
    let other_calls = async {
        for _ in 0..50 {
            assert_eq!(harness.complete("good").await, replied());
        }
    };
    let (result, ()) = tokio::join!(harness.complete("bad"), other_calls);
    assert!(matches!(result, Ok(Completion::Failed(_))));
    assert_eq!(harness.arrivals_of("bad").len(), 3);
    // Only the last failure needs one, because no backoff follows in which others could succeed.
    assert_eq!(harness.arrivals_of(PROBE).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_outage_within_the_retry_timeout_costs_no_verdict_and_gets_few_calls() {
    let harness = Harness::new(|call| {
        if call.at < 90.0 {
            return Err(server_error());
        }
        Ok(reply())
    });
    let results = harness.complete_many(20).await;
    assert!(results.iter().all(|result| *result == replied()));
    // Each request fails twice, waits behind one series of probes, and then succeeds.
    let probes = harness.arrivals_of(PROBE).len();
    assert_eq!(harness.messages().len() - probes, 20 * 3);
    assert!(probes < 20, "{probes} probes");
}

#[tokio::test(start_paused = true)]
async fn an_outage_gives_a_request_its_attempts_back() {
    let harness = Harness::new(|call| {
        let is_down = call.at < 10.0;
        if is_down || (call.message == "a" && call.repeat < 4) {
            return Err(server_error());
        }
        Ok(reply())
    });
    assert_eq!(harness.complete("a").await, replied());
    assert_eq!(harness.arrivals_of("a").len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_longer_outage_fails_every_call_under_way_but_no_later_one() {
    let harness = Harness::new(|call| match call.message.as_str() {
        "later" => Ok(reply()),
        _ => Err(server_error()),
    });
    for result in harness.complete_many(5).await {
        let fault = fault_of(result);
        assert_eq!(fault.kind, FaultKind::Outage);
        assert!(fault.message.contains("not answering: HTTP 500"), "{fault}");
    }
    let overrun = harness.seconds() - RETRY_TIMEOUT_SECONDS;
    assert!((0.0..16.0).contains(&overrun), "{overrun}");

    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(harness.complete("later").await, replied());
}

#[tokio::test(start_paused = true)]
async fn throttles_and_adjustments_spend_no_attempts() {
    for failure in [throttled(2), Failure::Adjusted] {
        let harness = Harness::new(move |call| match call.repeat {
            0..10 => Err(failure.clone()),
            _ => Ok(reply()),
        });
        assert_eq!(harness.complete("a").await, replied());
        assert_eq!(harness.messages(), ["a"; 11]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_few_long_throttles_are_waited_out_but_endless_ones_are_an_outage() {
    let harness = Harness::new(|call| match call.repeat {
        0..3 => Err(throttled(300)),
        _ => Ok(reply()),
    });
    assert_eq!(harness.complete("a").await, replied());
    assert!(harness.seconds() >= 900.0);

    let harness = Harness::new(|_| Err(throttled(300)));
    assert_eq!(
        fault_of(harness.complete("a").await).kind,
        FaultKind::Outage
    );
    assert_eq!(harness.messages(), ["a", "a", "a", "a", PROBE]);
}

#[tokio::test(start_paused = true)]
async fn a_fatal_failure_ends_the_waiting_calls_without_sending_them() {
    let fault = FaultKind::QuotaSpent.because("spent");
    let failure = Failure::Fatal(fault.clone());
    let harness = Harness::new(move |_| Err(failure.clone()));
    for result in harness.complete_many(10).await {
        assert_eq!(fault_of(result), fault);
    }
    assert_eq!(harness.messages(), ["0"]);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_rejects_everything_is_found_out_in_two_calls() {
    let harness = Harness::new(|_| Err(Failure::Rejected("HTTP 400".to_owned())));
    for result in harness.complete_many(10).await {
        let fault = fault_of(result);
        assert_eq!(fault.kind, FaultKind::Misconfigured);
        assert!(fault.message.contains("rejects every request"), "{fault}");
    }
    assert_eq!(harness.messages(), ["0", PROBE]);
}

#[tokio::test(start_paused = true)]
async fn stopping_ends_a_wait_but_not_a_call_in_flight() {
    let harness = Harness::new(|_| Err(throttled(60)));
    let (result, ()) = tokio::join!(harness.complete("a"), harness.stop_after(1.0));
    assert_eq!(result, Err(Halt::Stopped));
    assert!(harness.seconds() < 2.0);

    let harness = Harness::new(|_| Ok(reply()));
    let stopping = harness.stop_after(CALL_SECONDS / 2.0);
    let (results, ()) = tokio::join!(harness.complete_many(2), stopping);
    assert_eq!(results, [replied(), Err(Halt::Stopped)]);
}

#[tokio::test(start_paused = true)]
async fn no_call_starts_once_the_budget_is_reached() {
    let mut harness = Harness::new(|_| Ok(reply()));
    harness.meter = Meter::new(Billing {
        prices: None,
        budget: Budget {
            tokens: Some(reply().usage.tokens()),
            cost: None,
        },
    });
    assert_eq!(harness.complete("a").await, replied());
    let fault = fault_of(harness.complete("b").await);
    assert_eq!(fault.kind, FaultKind::QuotaSpent);
    assert_eq!(harness.messages(), ["a"]);
}

fn refused() -> Failure {
    Failure::Refused {
        problem: "HTTP 403".to_owned(),
        fault: FaultKind::Misconfigured.because("the key"),
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_the_runs_fault_only_if_a_probe_is_refused_too() {
    let harness = Harness::new(|call| match call.message.as_str() {
        "blocked" => Err(refused()),
        _ => Ok(reply()),
    });
    let rejected = Completion::Rejected("HTTP 403".to_owned());
    assert_eq!(harness.complete("blocked").await, Ok(rejected));

    let harness = Harness::new(|_| Err(refused()));
    assert_eq!(fault_of(harness.complete("a").await).message, "the key");
    assert_eq!(harness.messages(), ["a", PROBE]);
}

#[tokio::test(start_paused = true)]
async fn refusals_after_a_success_are_waited_out_like_an_outage() {
    let refusing_until = |end: f64| {
        Harness::new(move |call| {
            if call.message != "first" && call.at < end {
                return Err(refused());
            }
            Ok(reply())
        })
    };
    let harness = refusing_until(60.0);
    assert_eq!(harness.complete("first").await, replied());
    assert_eq!(harness.complete("a").await, replied());

    let harness = refusing_until(f64::INFINITY);
    assert_eq!(harness.complete("first").await, replied());
    assert_eq!(fault_of(harness.complete("a").await).message, "the key");
}

#[tokio::test(start_paused = true)]
async fn a_request_that_the_service_cannot_serve_is_retried_for_the_retry_timeout() {
    let unavailable_until = |end: f64| {
        Harness::new(move |call| {
            if call.message == PROBE || call.at > end {
                return Ok(reply());
            }
            Err(Failure::Unavailable {
                wait: None,
                problem: "HTTP 200".to_owned(),
            })
        })
    };
    assert_eq!(unavailable_until(90.0).complete("a").await, replied());

    let harness = unavailable_until(f64::INFINITY);
    let failed = Completion::Failed("HTTP 200".to_owned());
    assert_eq!(harness.complete("a").await, Ok(failed));
    assert!(harness.arrivals_of("a").len() < 25);
}
