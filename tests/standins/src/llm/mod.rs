//! A stand-in for an OpenAI-compatible chat endpoint, which a test can script.

mod answer;
mod call;
mod quota;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::Method;
use tokio::sync::Semaphore;

pub use answer::Answer;
pub use call::Call;

use self::quota::Quota;
use crate::http::{Incoming, Reply, Server, lock};

pub const API_KEY: &str = "sk-llm-stand-in";

type Script = Arc<dyn Fn(&Call) -> Option<Answer> + Send + Sync>;

pub struct Llm {
    server: Server,
    state: Arc<Mutex<State>>,
}

impl Llm {
    /// Starts on a free port.
    pub fn start() -> Self {
        let llm = Self::serve(0).expect("a free loopback port");
        llm.clear_calls();
        llm
    }

    /// Starts on the given port and keeps no log of calls, for a server that runs for long.
    pub fn serve(port: u16) -> io::Result<Self> {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        let server = Server::start(port, move |incoming| respond(Arc::clone(&shared), incoming))?;
        Ok(Self { server, state })
    }

    /// The base URL, ending in `/v1`.
    pub fn url(&self) -> String {
        format!("{}/v1", self.server.url())
    }

    /// Every call in order of arrival, refused ones included.
    pub fn calls(&self) -> Vec<Call> {
        lock(&self.state).log.clone().unwrap_or_default()
    }

    pub fn clear_calls(&self) {
        lock(&self.state).log = Some(Vec::new());
    }

    /// The most calls that were ever open at once.
    pub fn peak_in_flight(&self) -> usize {
        lock(&self.state).peak_in_flight
    }

    /// How long every call that passes the key and the quota takes.
    pub fn delay(&self, delay: Duration) {
        lock(&self.state).delay = delay;
    }

    /// Replaces the script. Where it returns `None`, the call gets the default answer.
    pub fn script(&self, script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static) {
        lock(&self.state).script = Some(Arc::new(script));
    }

    /// Requests a second, beyond which the answer is a 429.
    pub fn quota(&self, per_second: Option<u32>) {
        lock(&self.state).quota = per_second.map(|limit| Quota::new(limit.into()));
    }

    /// The same for prompt tokens.
    pub fn token_quota(&self, per_second: Option<u64>) {
        lock(&self.state).token_quota = per_second.map(Quota::new);
    }

    /// Halves the request quota this long after the first call.
    pub fn halve_quota_after(&self, wait: Option<Duration>) {
        lock(&self.state).halve_after = wait;
    }

    /// Serves so many calls at a time and queues the rest, as a dedicated endpoint does.
    pub fn slots(&self, slots: Option<usize>) {
        lock(&self.state).slots = slots.map(|slots| Arc::new(Semaphore::new(slots)));
    }
}

#[derive(Default)]
struct State {
    /// `None` when calls are not logged.
    log: Option<Vec<Call>>,
    received: usize,
    in_flight: usize,
    peak_in_flight: usize,
    delay: Duration,
    script: Option<Script>,
    quota: Option<Quota>,
    token_quota: Option<Quota>,
    first_call: Option<Instant>,
    halve_after: Option<Duration>,
    slots: Option<Arc<Semaphore>>,
    /// Since `/v1/counts` was last asked: calls answered, calls refused, and the former's prompt tokens.
    counts: [u64; 3],
}

impl State {
    fn receive(&mut self, incoming: &Incoming) -> Call {
        self.received += 1;
        let header = |name: &str| {
            (
                name.to_owned(),
                incoming.header(name).unwrap_or_default().to_owned(),
            )
        };
        let call = Call {
            number: self.received,
            path: incoming.uri.path().into(),
            headers: incoming
                .headers
                .keys()
                .map(|name| header(name.as_str()))
                .collect(),
            body: serde_json::from_slice(&incoming.body).unwrap_or_default(),
        };
        if let Some(log) = &mut self.log {
            log.push(call.clone());
        }
        call
    }

    fn refuse(&mut self, call: &Call) -> Option<Answer> {
        let bearer = call
            .headers
            .get("authorization")
            .and_then(|value| value.strip_prefix("Bearer "));
        let key = bearer
            .or(call.headers.get("api-key").map(String::as_str))
            .unwrap_or_default();
        if key != API_KEY {
            // Providers do echo the key, so a client has to keep this message out of its logs.
            return Some(Answer::refusal(
                401,
                "invalid_api_key",
                &format!("Incorrect API key provided: {key}"),
            ));
        }
        if !call.body["messages"].is_array() {
            return Some(Answer::refusal(
                400,
                "missing_required_parameter",
                "Missing parameter: 'messages'.",
            ));
        }
        let age = self.first_call.get_or_insert_with(Instant::now).elapsed();
        if self.halve_after.take_if(|wait| age >= *wait).is_some() {
            self.quota.iter_mut().for_each(|quota| quota.limit /= 2);
        }
        let tokens = (call.system().len() + call.user().len()) as u64 / 4;
        let spend = |quota: &mut Option<Quota>, amount| quota.as_mut()?.spend(amount).err();
        let Some(wait) = spend(&mut self.quota, 1).or_else(|| spend(&mut self.token_quota, tokens))
        else {
            self.counts = [self.counts[0] + 1, self.counts[1], self.counts[2] + tokens];
            return None;
        };
        self.counts[1] += 1;
        let throttled = Answer::refusal(
            429,
            "rate_limit_exceeded",
            "Rate limit reached for requests",
        );
        Some(throttled.header("retry-after-ms", wait.as_millis() + 1))
    }
}

/// Counts a call until it is dropped, which also happens when the client hangs up.
struct InFlight<'a>(&'a Mutex<State>);

impl<'a> InFlight<'a> {
    fn enter(shared: &'a Mutex<State>) -> Self {
        let mut state = lock(shared);
        state.in_flight += 1;
        state.peak_in_flight = state.peak_in_flight.max(state.in_flight);
        Self(shared)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        lock(self.0).in_flight -= 1;
    }
}

async fn respond(state: Arc<Mutex<State>>, incoming: Incoming) -> Reply {
    if incoming.uri.path() == "/v1/counts" {
        let [answered, refused, tokens] = std::mem::take(&mut lock(&state).counts);
        return Reply::json(
            200,
            serde_json::json!({"answered": answered, "refused": refused, "tokens": tokens}),
        );
    }
    if incoming.method != Method::POST || !incoming.uri.path().ends_with("/chat/completions") {
        return Reply::json(
            404,
            serde_json::json!({"error": {"message": "Unknown request URL"}}),
        );
    }
    let _in_flight = InFlight::enter(&state);
    let (call, script, delay, slots) = {
        let mut state = lock(&state);
        let call = state.receive(&incoming);
        if let Some(refusal) = state.refuse(&call) {
            return refusal.into_reply(&call);
        }
        (call, state.script.clone(), state.delay, state.slots.clone())
    };
    let _slot = match &slots {
        Some(slots) => slots.acquire().await.ok(),
        None => None,
    };
    let answer = script
        .and_then(|script| script(&call))
        .unwrap_or_else(|| Answer::default_for(&call));
    let wait = delay + answer.wait;
    if !wait.is_zero() {
        tokio::time::sleep(wait).await;
    }
    answer.into_reply(&call)
}
