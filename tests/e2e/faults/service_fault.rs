//! What goes wrong with one service during one run.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use af_standins::oracle::{NO_SESSION_FREE, is_connect_packet};
use af_standins::relay::NetworkFault;
use fastrand::Rng;

/// This outlasts the product's own timeouts, which for Langfuse and the store are minutes.
const FOREVER: Duration = Duration::from_secs(3600);
/// A call that fails `MAX_ATTEMPTS` times while others succeed is rightly unscored, so none does.
const MAX_FAULTS_PER_REQUEST: u8 = 2;

const UNAVAILABLE: NetworkFault = NetworkFault::Reply(
    "HTTP/1.1 503 Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
);
const THROTTLED: NetworkFault = NetworkFault::Reply(
    "HTTP/1.1 429 Too Many\r\nconnection: close\r\nretry-after-ms: 200\r\n\
     content-length: 0\r\n\r\n",
);
const EMPTY_SUCCESS: NetworkFault =
    NetworkFault::Reply("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
const CLOSED: NetworkFault = NetworkFault::Reply("");
/// These are the ways in which a judge's gateway fails and seems to say something else.
const MISLEADING_JUDGE_ERRORS: [NetworkFault; 14] = [
    NetworkFault::Reply(
        "HTTP/1.1 500 Error\r\n\r\n\
         {\"error\": {\"message\": \"Too many tokens, please wait before trying again.\"}}",
    ),
    NetworkFault::Reply(
        "HTTP/1.1 200 OK\r\n\r\n\
         {\"error\": {\"message\": \"Too many tokens\", \"code\": \"rate_limit_exceeded\"}}",
    ),
    NetworkFault::Reply(
        "HTTP/1.1 200 OK\r\n\r\n\
         {\"choices\": [{\"message\": {\"content\": \"\"}, \"finish_reason\": \"error\"}]}",
    ),
    NetworkFault::Reply("HTTP/1.1 402 Payment Required\r\nretry-after-ms: 200\r\n\r\n{}"),
    NetworkFault::Reply("HTTP/1.1 403 Forbidden\r\n\r\n<html>Request blocked</html>"),
    NetworkFault::Reply("HTTP/1.1 404 Not Found\r\n\r\n<html>No such route</html>"),
    NetworkFault::Reply("HTTP/1.1 529 Overloaded\r\n\r\n"),
    NetworkFault::Reply("HTTP/1.1 400 No\r\n\r\nThe maximum number of tokens is used for now."),
    NetworkFault::Reply("HTTP/1.1 413 No\r\n\r\nToo much is in flight for your tier."),
    NetworkFault::Reply("HTTP/1.1 429 No\r\n\r\nRequest too large for the tokens that are left."),
    NetworkFault::Reply("HTTP/1.1 400 No\r\n\r\nThe guardrail service timed out."),
    NetworkFault::Reply("HTTP/1.1 403 No\r\nretry-after-ms: 200\r\n\r\nRequest blocked."),
    NetworkFault::Reply("HTTP/1.1 429 No\r\nretry-after-ms: 200\r\n\r\nYou have 9000 per day."),
    NetworkFault::Reply("HTTP/1.1 402 No\r\n\r\nThe upstream provider failed."),
];

/// A service that the product depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependency {
    Langfuse,
    Judge,
    Ledger,
    Store,
}

#[derive(Clone, Debug)]
pub enum ServiceFault {
    /// One request in this many meets one of these faults.
    Flaky {
        one_in: usize,
        faults: Vec<NetworkFault>,
    },
    /// From this request on, and for this long, all meet the fault.
    Outage {
        from: usize,
        duration: Duration,
        fault: NetworkFault,
    },
    /// This one request is never answered.
    Stuck(usize),
}

impl ServiceFault {
    /// Draws a fault for a service that gets about this many requests in a night.
    pub fn draw(
        random: &mut Rng,
        dependency: Dependency,
        requests: usize,
        allow_long_hangs: bool,
    ) -> Self {
        // Only a fault that fails at once may last for the rest of a run.
        let mut failing = vec![CLOSED, NetworkFault::TruncateReply, NetworkFault::DropReply];
        let mut slowing = vec![NetworkFault::Hang(up_to_millis(random, 1500))];
        if dependency == Dependency::Ledger {
            failing.push(NO_SESSION_FREE);
            slowing.push(NetworkFault::Delay(up_to_millis(random, 1500)));
        } else {
            failing.extend([UNAVAILABLE, EMPTY_SUCCESS]);
            slowing.push(THROTTLED);
        }
        if dependency == Dependency::Judge {
            failing.extend(MISLEADING_JUDGE_ERRORS);
        }
        let all = [&failing[..], &slowing].concat();

        // The first few requests are a login or a probe, so they are aimed at more often.
        let aims_early = random.u8(..4) == 0;
        let among = if aims_early {
            requests.min(6)
        } else {
            requests
        };
        let from = random.usize(..among);
        let has_short_timeout = matches!(dependency, Dependency::Judge | Dependency::Ledger);
        match random.u8(..10) {
            0..4 => Self::Flaky {
                one_in: random.usize(4..=4 + requests / 4),
                faults: all,
            },
            4..6 => Self::Outage {
                from,
                duration: up_to_millis(random, 2000),
                fault: random.choice(all).unwrap(),
            },
            6 if allow_long_hangs || has_short_timeout => Self::Stuck(from),
            _ => Self::Outage {
                from,
                duration: FOREVER,
                fault: random.choice(failing).unwrap(),
            },
        }
    }
}

/// Draws a time from a tenth of a second up to `max` milliseconds.
fn up_to_millis(random: &mut Rng, max: u64) -> Duration {
    Duration::from_millis(random.u64(100..max))
}

/// Applies a service's fault, if it has one, to its requests.
pub struct Injector {
    fault: Option<ServiceFault>,
    random: Rng,
    requests: usize,
    outage_began: Option<Instant>,
    /// This counts how often each request, known by [`identity_of`], was picked for a fault.
    times_picked: HashMap<Vec<u8>, u8>,
}

impl Injector {
    pub fn new(fault: Option<ServiceFault>, random: Rng) -> Self {
        Self {
            fault,
            random,
            requests: 0,
            outage_began: None,
            times_picked: HashMap::new(),
        }
    }

    /// Decides what goes wrong with the next request.
    pub fn fault_for(&mut self, request: &[u8]) -> Option<NetworkFault> {
        match self.scheduled_fault(request)? {
            // Only a new connection can be refused, so an open one is closed to bring that about.
            NO_SESSION_FREE if !is_connect_packet(request) => Some(CLOSED),
            fault => Some(fault),
        }
    }

    fn scheduled_fault(&mut self, request: &[u8]) -> Option<NetworkFault> {
        let number = self.requests;
        self.requests += 1;
        match self.fault.as_ref()? {
            ServiceFault::Flaky { one_in, faults } => {
                if self.random.usize(..*one_in) != 0 {
                    return None;
                }
                let fault = self.random.choice(faults).copied();
                let times = self.times_picked.entry(identity_of(request)).or_default();
                *times += 1;
                if *times > MAX_FAULTS_PER_REQUEST {
                    return None;
                }
                fault
            }
            ServiceFault::Outage {
                from,
                duration,
                fault,
            } if number >= *from => {
                let began = self.outage_began.get_or_insert_with(Instant::now);
                (began.elapsed() < *duration).then_some(*fault)
            }
            ServiceFault::Stuck(stuck) if number == *stuck => Some(NetworkFault::Hang(FOREVER)),
            _ => None,
        }
    }
}

/// Returns what stays the same when a request is sent again, given its first bytes. That leaves
/// out the headers of AWS and of signatures, which hold the time.
fn identity_of(request: &[u8]) -> Vec<u8> {
    let changing: [&[u8]; 4] = [b"authorization:", b"date:", b"x-amz-date:", b"amz-sdk-"];
    let lines = request.split(|byte| *byte == b'\n');
    let stable = lines.filter(|line| !changing.iter().any(|name| line.starts_with(name)));
    stable.flatten().copied().collect()
}
