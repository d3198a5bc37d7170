//! Checks the pace that is reached against each kind of simulated service.

use std::rc::Rc;

use af_config::RateLimits;

use super::services::{
    Service, Unit, bucket, changing_fixed_window, concurrency_quota, fixed_window, queue,
    sliding_window, throttling_at_random, unlimited,
};
use super::{DEFAULT_LIMITS, Figures, Header, Latency, Scenario, about};

/// A quota is used well if no more than this share of the calls is throttled.
const MAX_THROTTLED_SHARE: f64 = 0.1;

impl Scenario {
    fn with_latency(self, latency: Latency) -> Self {
        Self { latency, ..self }
    }

    /// Asserts that the night reaches `share` of the pace at which it would take `ideal_seconds`.
    #[track_caller]
    fn reaches(&self, ideal_seconds: f64, share: f64) -> Figures {
        let figures = self.run();
        let reached = ideal_seconds / figures.seconds;
        assert!(reached >= share, "{reached:.3} with {figures:?}");
        figures
    }

    /// Asserts that too, and that few calls are throttled and none times out.
    #[track_caller]
    fn uses_quota(&self, ideal_seconds: f64, share: f64) -> Figures {
        let figures = self.reaches(ideal_seconds, share);
        let throttled = figures.throttled_share();
        assert!(throttled < MAX_THROTTLED_SHARE, "{figures:?}");
        assert_eq!(figures.timed_out, 0, "{figures:?}");
        figures
    }

    /// Asserts that each of a few nights reaches half the pace of a client with the best concurrency.
    #[track_caller]
    fn reaches_half_of_hand_tuned(&self, best_concurrency: usize) {
        for seed in 0..3 {
            let night = Self {
                seed,
                ..self.clone()
            };
            night.reaches(night.run_hand_tuned(best_concurrency).seconds, 0.5);
        }
    }
}

fn hundred_a_second() -> Service {
    fixed_window(100.0, 1.0)
}

fn uniform_5_to_60() -> Latency {
    Rc::new(|_| 5.0 + 55.0 * fastrand::f64())
}

fn log_normal_5_to_60(median: f64) -> Latency {
    Rc::new(move |_| {
        // The sum of twelve uniform numbers is close to normal, with a variance of 1.
        let normal = (0..12).map(|_| fastrand::f64()).sum::<f64>() - 6.0;
        (median * (0.7 * normal).exp()).clamp(5.0, 60.0)
    })
}

#[test]
fn the_quotas_of_the_benchmark_are_used() {
    let steady = |scenario: Scenario| scenario.with_latency(Rc::new(|_| 1.003));
    let by_tokens = || changing_fixed_window(|_| 100.0, 1.0, Unit::ThousandTokens);
    let halved_limit = |at| if at < 15.0 { 100.0 } else { 50.0 };
    let halving = move || changing_fixed_window(halved_limit, 1.0, Unit::Calls);
    steady(Scenario::new(hundred_a_second, 2355)).uses_quota(23.55, 0.88);
    steady(Scenario::new(hundred_a_second, 11_889)).uses_quota(118.89, 0.97);
    steady(Scenario::new(by_tokens, 4745)).uses_quota(47.45, 0.92);
    steady(Scenario::new(halving, 4745)).uses_quota(79.9, 0.935);
    steady(Scenario::new(|| queue(100), 4745)).uses_quota(47.45, 0.93);
    let four_processes = Scenario {
        processes: 4,
        ..steady(Scenario::new(hundred_a_second, 4792))
    };
    four_processes.uses_quota(47.92, 0.93);
}

#[test]
fn a_request_quota_is_used_however_it_is_counted_and_whatever_its_headers_say() {
    let sliding: fn() -> Service = || sliding_window(100);
    // A sliding window cannot make up for a moment in which it was not full.
    let quotas = [
        (sliding, 0.94),
        (hundred_a_second, 0.95),
        (|| bucket(|_| 100.0, 1.0, Unit::Calls), 0.95),
        (|| bucket(|_| 100.0, 0.1, Unit::Calls), 0.95),
    ];
    let exact: Header = Some;
    let absent: Header = |_| None;
    // A wait in whole seconds makes each pause longer than it need be.
    let rounded_up: Header = |wait| Some(wait.ceil());
    for (quota, usual) in quotas {
        for (header, share) in [(exact, usual), (absent, usual), (rounded_up, 0.94)] {
            let night = |calls| Scenario {
                header,
                ..Scenario::new(quota, calls)
            };
            night(2379).uses_quota(23.79, 0.82);
            night(11_895).uses_quota(118.95, share);
        }
    }
}

#[test]
fn a_token_quota_a_small_quota_and_one_by_the_minute_are_followed() {
    Scenario::new(|| bucket(|_| 50.0, 1.0, Unit::ThousandTokens), 6000).uses_quota(120.0, 0.93);
    Scenario::new(|| bucket(|_| 2.0, 1.0, Unit::Calls), 600).uses_quota(300.0, 0.8);
    Scenario::new(|| fixed_window(1000.0, 60.0), 10_000).uses_quota(540.0, 0.9);
    Scenario::new(|| concurrency_quota(20), 2000).uses_quota(100.0, 0.9);
    let instant = Scenario::new(hundred_a_second, 3000).with_latency(about(0.002));
    instant.reaches(30.0, 0.9);
}

#[test]
fn a_quota_that_halves_or_doubles_is_followed() {
    let halving = |at| if at < 40.0 { 100.0 } else { 50.0 };
    let doubling = |at| if at < 40.0 { 50.0 } else { 100.0 };
    Scenario::new(move || bucket(halving, 1.0, Unit::Calls), 7000).uses_quota(100.0, 0.93);
    Scenario::new(move || bucket(doubling, 1.0, Unit::Calls), 8000).uses_quota(100.0, 0.87);
}

#[test]
fn an_endpoint_that_queues_is_kept_busy_and_never_times_out() {
    Scenario::new(|| queue(20), 2400).uses_quota(120.0, 0.95);
    let impatient = Scenario {
        timeout: 10.0,
        ..Scenario::new(|| queue(8), 1000)
    };
    impatient.uses_quota(125.0, 0.93);
    let serial = Scenario::new(|| queue(1), 100).with_latency(about(25.0));
    serial.uses_quota(2500.0, 0.93);
    let slow = Scenario::new(|| queue(100), 5000).with_latency(about(30.0));
    slow.uses_quota(1500.0, 0.7);
}

#[test]
fn a_server_with_sixteen_slots_is_kept_busy_and_not_flooded() {
    for (latency, mean_seconds) in [
        (about(0.05), 0.05),
        (about(1.0), 1.0),
        (uniform_5_to_60(), 32.5),
    ] {
        let night = Scenario::new(|| queue(16), 2400).with_latency(latency);
        let figures = night.reaches(2400.0 / 16.0 * mean_seconds, 0.95);
        assert!(figures.peak_in_flight <= 4 * 16, "{figures:?}");
    }
}

#[test]
fn a_slow_judge_with_varied_latency_gets_half_the_pace_of_a_hand_tuned_client() {
    for latency in [
        uniform_5_to_60(),
        log_normal_5_to_60(20.0),
        log_normal_5_to_60(35.0),
    ] {
        let night = Scenario::new(unlimited, 10_000).with_latency(latency);
        night.reaches_half_of_hand_tuned(DEFAULT_LIMITS.max_concurrency);
    }
}

#[test]
fn a_judge_that_becomes_slower_by_itself_is_not_taken_for_a_queue() {
    let slowing: Latency = Rc::new(|work| if work.at < 100.0 { 5.0 } else { 45.0 });
    let night = Scenario::new(unlimited, 20_000).with_latency(slowing);
    night.reaches_half_of_hand_tuned(DEFAULT_LIMITS.max_concurrency);
}

#[test]
fn a_judge_that_throttles_at_random_gets_half_the_pace_of_a_hand_tuned_client() {
    for share in [0.03, 0.1, 0.3] {
        let night = Scenario::new(move || throttling_at_random(share, unlimited()), 10_000);
        night.reaches_half_of_hand_tuned(DEFAULT_LIMITS.max_concurrency);
    }
}

#[test]
fn random_throttles_do_not_hide_a_quota_behind_them() {
    let night = Scenario::new(|| throttling_at_random(0.1, hundred_a_second()), 10_000);
    let figures = night.reaches(100.0, 0.6);
    assert!(figures.throttled_share() < 0.15, "{figures:?}");
}

#[test]
fn processes_that_share_a_quota_do_not_storm_it() {
    let night = |processes| Scenario {
        processes,
        shares_limits: true,
        ..Scenario::new(|| bucket(|_| 100.0, 1.0, Unit::Calls), 11_895)
    };
    night(4).uses_quota(118.95, 0.93);
    let figures = night(32).reaches(118.95, 0.93);
    assert!(figures.throttled_share() < 0.12, "{figures:?}");
}

#[test]
fn a_limit_is_reached_and_never_passed() {
    for limits in [
        RateLimits {
            max_concurrency: 10,
            ..DEFAULT_LIMITS
        },
        RateLimits {
            max_requests_per_minute: Some(600),
            ..DEFAULT_LIMITS
        },
        RateLimits {
            max_tokens_per_minute: Some(600_000),
            ..DEFAULT_LIMITS
        },
    ] {
        let night = Scenario {
            limits,
            ..Scenario::new(unlimited, 2000)
        };
        let figures = night.uses_quota(200.0, 0.85);
        assert!(200.0 / figures.seconds < 1.02, "{limits:?}");
    }
}
