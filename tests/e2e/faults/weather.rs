//! How one service behaves during one run.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use af_standins::relay::Mishap;
use fastrand::Rng;

/// The product's timeouts for the judge and the ledger are set to this.
pub const TIMEOUT_SECONDS: u64 = 4;
/// Until the product's own timeout ends it, which for Langfuse and the store takes minutes.
const FOREVER: Duration = Duration::from_secs(3600);

const UNAVAILABLE: Mishap =
    Mishap::Reply("HTTP/1.1 503 Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
const THROTTLED: Mishap = Mishap::Reply(
    "HTTP/1.1 429 Too Many\r\nconnection: close\r\nretry-after-ms: 200\r\ncontent-length: 0\r\n\r\n",
);
const HOLLOW: Mishap =
    Mishap::Reply("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
const DROPPED: Mishap = Mishap::Reply("");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Langfuse,
    Judge,
    Ledger,
    Store,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Weather {
    Calm,
    /// One request in so many meets one of these.
    Flaky {
        one_in: usize,
        mishaps: Vec<Mishap>,
    },
    /// From this request on, and for so long, all meet it.
    Outage {
        from: usize,
        lasts: Duration,
        mishap: Mishap,
    },
    /// This one request is never answered.
    Stuck(usize),
}

impl Weather {
    /// `requests` is about how many the service gets in a night. A `patient` test waits for any timeout.
    pub fn draw(random: &mut Rng, service: Service, requests: usize, patient: bool) -> Self {
        let mut lasting = vec![DROPPED, Mishap::Truncate, Mishap::Swallow];
        let mut passing = vec![Mishap::Hang(Duration::from_millis(random.u64(100..1500)))];
        if service == Service::Ledger {
            passing.push(Mishap::Late(Duration::from_millis(random.u64(100..1500))));
        } else {
            lasting.extend([UNAVAILABLE, HOLLOW]);
            passing.push(THROTTLED);
        }
        // The first few are a login or a probe.
        let among = if random.u8(..4) == 0 {
            requests.min(6)
        } else {
            requests
        };
        let (from, any) = (random.usize(..among), [&lasting[..], &passing].concat());
        match random.u8(..10) {
            0..4 => Self::Flaky {
                one_in: random.usize(4..=4 + requests / 4),
                mishaps: any,
            },
            4..6 => {
                let lasts = Duration::from_millis(random.u64(100..2000));
                Self::Outage {
                    from,
                    lasts,
                    mishap: random.choice(any).unwrap(),
                }
            }
            6 if patient || matches!(service, Service::Judge | Service::Ledger) => {
                Self::Stuck(from)
            }
            _ => Self::Outage {
                from,
                lasts: FOREVER,
                mishap: random.choice(lasting).unwrap(),
            },
        }
    }

    /// Decides each request's fate.
    pub fn script(self, mut random: Rng) -> impl FnMut(&[u8]) -> Option<Mishap> + Send {
        let (mut numbers, mut began, mut struck) = (0.., None, HashMap::<Vec<u8>, u8>::new());
        move |request| match (&self, numbers.next()?) {
            (Self::Flaky { one_in, mishaps }, _) if random.usize(..*one_in) == 0 => {
                // A call that fails MAX_ATTEMPTS times while others succeed is rightly unscored, so none does.
                let times = struck.entry(request.to_vec()).or_default();
                *times += 1;
                random.choice(mishaps).copied().filter(|_| *times < 3)
            }
            (
                Self::Outage {
                    from,
                    lasts,
                    mishap,
                },
                number,
            ) if number >= *from => {
                Some(*mishap).filter(|_| began.get_or_insert_with(Instant::now).elapsed() < *lasts)
            }
            (Self::Stuck(stuck), number) if number == *stuck => Some(Mishap::Hang(FOREVER)),
            _ => None,
        }
    }
}
