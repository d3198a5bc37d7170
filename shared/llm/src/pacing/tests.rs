//! Simulated services, in simulated time.

use std::collections::VecDeque;

use fastrand::Rng;

use super::*;

const OPEN: Ceilings = Ceilings {
    in_flight: 512.0,
    requests_per_second: f64::INFINITY,
    tokens_per_second: f64::INFINITY,
};

/// Given the time and a call's tokens and own duration: when it is answered, or how long until there is room.
type Service = Box<dyn FnMut(f64, f64, f64) -> Result<f64, f64>>;

fn fixed_window(limit: f64, length: f64) -> Service {
    let (mut window, mut used) = (0.0, 0.0);
    Box::new(move |now, _, takes| {
        let current = (now / length).floor();
        (window, used) = (current, if current == window { used + 1.0 } else { 1.0 });
        if used <= limit {
            Ok(now + takes)
        } else {
            Err((window + 1.0) * length - now)
        }
    })
}

fn sliding_window(limit: usize) -> Service {
    let mut taken = VecDeque::new();
    Box::new(move |now, _, takes| {
        taken.retain(|at| now - at < 1.0);
        if taken.len() >= limit {
            return Err(taken[0] + 1.0 - now);
        }
        taken.push_back(now);
        Ok(now + takes)
    })
}

/// It holds `burst` seconds of its rate. A call costs 1, or with `by_tokens` a thousandth of its tokens.
fn bucket(rate: fn(f64) -> f64, burst: f64, by_tokens: bool) -> Service {
    let (mut level, mut at) = (f64::INFINITY, 0.0);
    Box::new(move |now, tokens, takes| {
        (level, at) = ((level + (now - at) * rate(now)).min(rate(now) * burst), now);
        let cost = if by_tokens { tokens / 1000.0 } else { 1.0 };
        if level < cost {
            return Err((cost - level) / rate(now));
        }
        level -= cost;
        Ok(now + takes)
    })
}

fn queue(slots: usize) -> Service {
    let mut free_at = vec![0.0_f64; slots];
    Box::new(move |now, _, takes| {
        free_at.sort_by(f64::total_cmp);
        free_at[0] = free_at[0].max(now) + takes;
        Ok(free_at[0])
    })
}

struct Night {
    service: Service,
    calls: usize,
    processes: usize,
    latency: f64,
    timeout: f64,
    /// What the retry header says, given the true wait.
    header: fn(f64) -> Option<f64>,
    ceilings: Ceilings,
}

impl Night {
    fn new(service: Service, calls: usize) -> Self {
        Self {
            service,
            calls,
            processes: 1,
            latency: 1.0,
            timeout: 120.0,
            header: Some,
            ceilings: OPEN,
        }
    }

    /// Checks the share of the `ideal` pace that it reaches, that under a tenth is refused, and that nothing times out.
    #[track_caller]
    fn reaches(mut self, ideal: f64, share: f64) -> f64 {
        let mut random = Rng::with_seed(5);
        let mut processes: Vec<_> = (0..self.processes)
            .map(|_| Pacing::new(self.ceilings, self.timeout))
            .collect();
        // A call's end, or with no ticket a refused call's return to the queue.
        let mut events = Vec::<(f64, usize, Option<(Ticket, Ending)>)>::new();
        let (mut now, mut waiting, mut left, mut refused) = (0.0, self.calls, self.calls, 0.0);
        while left > 0 {
            let mut next = f64::INFINITY;
            for (n, pacing) in processes.iter_mut().enumerate() {
                while waiting > 0 {
                    let tokens = 200.0 + 1600.0 * random.f64();
                    let Ok(ticket) = pacing
                        .start(now, tokens)
                        .map_err(|due| next = next.min(due.unwrap_or(next)))
                    else {
                        break;
                    };
                    waiting -= 1;
                    match (self.service)(now, tokens, self.latency * (0.7 + 0.6 * random.f64())) {
                        Ok(at) => {
                            assert!(at - now < self.timeout, "a call timed out");
                            events.push((at, n, Some((ticket, Ending::Answered { tokens }))));
                        }
                        Err(wait) => {
                            let wait = (self.header)(wait);
                            events.push((
                                now + 0.002,
                                n,
                                Some((
                                    ticket,
                                    Ending::Throttled {
                                        wait,
                                        jitter: random.f64(),
                                    },
                                )),
                            ));
                            events.push((now + 0.002 + wait.unwrap_or(0.2), n, None));
                            refused += 1.0;
                        }
                    }
                }
            }
            now = events.iter().map(|event| event.0).fold(next, f64::min);
            for (_, n, event) in events
                .extract_if(.., |event| event.0 <= now)
                .collect::<Vec<_>>()
            {
                waiting += usize::from(event.is_none());
                left -= usize::from(matches!(event, Some((_, Ending::Answered { .. }))));
                event.into_iter().for_each(|(ticket, ending)| {
                    processes[n].end(now, ticket, ending, waiting > 0)
                });
            }
        }
        let (reached, refused) = (ideal / now, refused / (refused + self.calls as f64));
        assert!(
            reached >= share && refused < 0.1,
            "{reached:.3} of the pace, with {refused:.3} refused"
        );
        reached
    }
}

#[test]
fn a_request_quota_is_used_however_it_is_counted_and_whatever_its_refusals_say() {
    let quotas: [fn() -> Service; 4] = [
        || fixed_window(100.0, 1.0),
        || sliding_window(100),
        || bucket(|_| 100.0, 1.0, false),
        || bucket(|_| 100.0, 0.1, false),
    ];
    let headers: [fn(f64) -> Option<f64>; 3] = [Some, |wait| Some(wait.ceil()), |_| None];
    for (quota, header) in quotas
        .into_iter()
        .flat_map(|quota| headers.map(|header| (quota, header)))
    {
        Night {
            header,
            ..Night::new(quota(), 2379)
        }
        .reaches(23.79, 0.82);
        Night {
            header,
            ..Night::new(quota(), 11_895)
        }
        .reaches(118.95, 0.95);
    }
}

#[test]
fn a_token_quota_a_small_quota_and_one_by_the_minute_are_followed() {
    Night::new(bucket(|_| 50.0, 1.0, true), 6000).reaches(120.0, 0.93);
    Night::new(bucket(|_| 2.0, 1.0, false), 600).reaches(300.0, 0.8);
    Night::new(fixed_window(1000.0, 60.0), 10_000).reaches(540.0, 0.9);
    Night {
        latency: 0.002,
        ..Night::new(fixed_window(100.0, 1.0), 3000)
    }
    .reaches(30.0, 0.9);
}

#[test]
fn a_quota_that_halves_or_doubles_is_followed() {
    Night::new(
        bucket(|now| if now < 40.0 { 100.0 } else { 50.0 }, 1.0, false),
        7000,
    )
    .reaches(100.0, 0.93);
    Night::new(
        bucket(|now| if now < 40.0 { 50.0 } else { 100.0 }, 1.0, false),
        8000,
    )
    .reaches(100.0, 0.87);
}

#[test]
fn an_endpoint_that_queues_is_kept_busy_and_never_times_out() {
    Night::new(queue(20), 2400).reaches(120.0, 0.95);
    Night {
        timeout: 10.0,
        ..Night::new(queue(8), 1000)
    }
    .reaches(125.0, 0.93);
    Night {
        latency: 25.0,
        ..Night::new(queue(1), 100)
    }
    .reaches(2500.0, 0.93);
    Night {
        latency: 30.0,
        ..Night::new(queue(100), 5000)
    }
    .reaches(1500.0, 0.7);
}

#[test]
fn processes_that_share_a_quota_do_not_storm_it() {
    for processes in [4, 32] {
        Night {
            processes,
            ..Night::new(bucket(|_| 100.0, 1.0, false), 11_895)
        }
        .reaches(118.95, 0.93);
    }
}

#[test]
fn a_ceiling_is_reached_and_never_passed() {
    let open = || bucket(|_| 1e6, 1.0, false);
    for ceilings in [
        Ceilings {
            in_flight: 10.0,
            ..OPEN
        },
        Ceilings {
            requests_per_second: 10.0,
            ..OPEN
        },
        Ceilings {
            tokens_per_second: 10_000.0,
            ..OPEN
        },
    ] {
        assert!(
            Night {
                ceilings,
                ..Night::new(open(), 2000)
            }
            .reaches(200.0, 0.85)
                < 1.02,
            "{ceilings:?}"
        );
    }
}
