//! Checks the pace that is reached against each kind of simulated service.

use super::Limits;
use super::simulation::{
    NO_LIMITS, Scenario, Service, Unit, bucket, fixed_window, queue, sliding_window,
};

#[test]
fn a_request_quota_is_used_however_it_is_counted_and_whatever_its_headers_say() {
    let quotas: [fn() -> Service; 4] = [
        || fixed_window(100.0, 1.0),
        || sliding_window(100),
        || bucket(|_| 100.0, 1.0, Unit::Calls),
        || bucket(|_| 100.0, 0.1, Unit::Calls),
    ];
    let headers: [fn(f64) -> Option<f64>; 3] = [Some, |wait| Some(wait.ceil()), |_| None];
    for quota in quotas {
        for header in headers {
            let scenario = |calls| Scenario {
                header,
                ..Scenario::new(quota(), calls)
            };
            scenario(2379).reaches(23.79, 0.82);
            scenario(11_895).reaches(118.95, 0.95);
        }
    }
}

#[test]
fn a_token_quota_a_small_quota_and_one_by_the_minute_are_followed() {
    Scenario::new(bucket(|_| 50.0, 1.0, Unit::ThousandTokens), 6000).reaches(120.0, 0.93);
    Scenario::new(bucket(|_| 2.0, 1.0, Unit::Calls), 600).reaches(300.0, 0.8);
    Scenario::new(fixed_window(1000.0, 60.0), 10_000).reaches(540.0, 0.9);
    Scenario {
        latency: 0.002,
        ..Scenario::new(fixed_window(100.0, 1.0), 3000)
    }
    .reaches(30.0, 0.9);
}

#[test]
fn a_quota_that_halves_or_doubles_is_followed() {
    Scenario::new(
        bucket(
            |now| if now < 40.0 { 100.0 } else { 50.0 },
            1.0,
            Unit::Calls,
        ),
        7000,
    )
    .reaches(100.0, 0.93);
    Scenario::new(
        bucket(
            |now| if now < 40.0 { 50.0 } else { 100.0 },
            1.0,
            Unit::Calls,
        ),
        8000,
    )
    .reaches(100.0, 0.87);
}

#[test]
fn an_endpoint_that_queues_is_kept_busy_and_never_times_out() {
    Scenario::new(queue(20), 2400).reaches(120.0, 0.95);
    Scenario {
        timeout: 10.0,
        ..Scenario::new(queue(8), 1000)
    }
    .reaches(125.0, 0.93);
    Scenario {
        latency: 25.0,
        ..Scenario::new(queue(1), 100)
    }
    .reaches(2500.0, 0.93);
    Scenario {
        latency: 30.0,
        ..Scenario::new(queue(100), 5000)
    }
    .reaches(1500.0, 0.7);
}

#[test]
fn processes_that_share_a_quota_do_not_storm_it() {
    for processes in [4, 32] {
        Scenario {
            processes,
            ..Scenario::new(bucket(|_| 100.0, 1.0, Unit::Calls), 11_895)
        }
        .reaches(118.95, 0.93);
    }
}

#[test]
fn a_limit_is_reached_and_never_passed() {
    let open = || bucket(|_| 1e6, 1.0, Unit::Calls);
    for limits in [
        Limits {
            in_flight: 10.0,
            ..NO_LIMITS
        },
        Limits {
            requests_per_second: 10.0,
            ..NO_LIMITS
        },
        Limits {
            tokens_per_second: 10_000.0,
            ..NO_LIMITS
        },
    ] {
        let scenario = Scenario {
            limits,
            ..Scenario::new(open(), 2000)
        };
        assert!(scenario.reaches(200.0, 0.85) < 1.02, "{limits:?}");
    }
}
