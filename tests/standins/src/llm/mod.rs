//! A stand-in for an OpenAI-compatible chat endpoint, which a test can script.

mod answer;
mod call;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::Method;

pub use answer::Answer;
pub use call::Call;

use crate::http::{Incoming, Reply, Server, lock};

pub const API_KEY: &str = "sk-llm-stand-in";

const QUOTA_WINDOW: Duration = Duration::from_secs(1);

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
        lock(&self.state).quota = per_second.map(|limit| Quota { limit, used: 0, since: None });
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
}

impl State {
    fn receive(&mut self, incoming: &Incoming) -> Call {
        self.received += 1;
        let header = |name: &str| (name.to_owned(), incoming.header(name).unwrap_or_default().to_owned());
        let call = Call {
            number: self.received,
            path: incoming.uri.path().into(),
            headers: incoming.headers.keys().map(|name| header(name.as_str())).collect(),
            body: serde_json::from_slice(&incoming.body).unwrap_or_default(),
        };
        if let Some(log) = &mut self.log {
            log.push(call.clone());
        }
        call
    }

    fn refuse(&mut self, call: &Call) -> Option<Answer> {
        let bearer = call.headers.get("authorization").and_then(|value| value.strip_prefix("Bearer "));
        let key = bearer.or(call.headers.get("api-key").map(String::as_str)).unwrap_or_default();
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
        let wait = self.quota.as_mut()?.spend().err()?;
        let throttled = Answer::refusal(429, "rate_limit_exceeded", "Rate limit reached for requests");
        Some(throttled.header("retry-after-ms", wait.as_millis() + 1))
    }
}

struct Quota {
    limit: u32,
    used: u32,
    since: Option<Instant>,
}

impl Quota {
    /// Fails with the time left until the quota is renewed.
    fn spend(&mut self) -> Result<(), Duration> {
        if self.since.take_if(|since| since.elapsed() >= QUOTA_WINDOW).is_some() {
            self.used = 0;
        }
        let since = self.since.get_or_insert_with(Instant::now);
        if self.used >= self.limit {
            return Err(QUOTA_WINDOW.saturating_sub(since.elapsed()));
        }
        self.used += 1;
        Ok(())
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
    if incoming.method != Method::POST || !incoming.uri.path().ends_with("/chat/completions") {
        return Reply::json(404, serde_json::json!({"error": {"message": "Unknown request URL"}}));
    }
    let _in_flight = InFlight::enter(&state);
    let (call, script, delay) = {
        let mut state = lock(&state);
        let call = state.receive(&incoming);
        if let Some(refusal) = state.refuse(&call) {
            return refusal.into_reply(&call);
        }
        (call, state.script.clone(), state.delay)
    };
    let answer = script.and_then(|script| script(&call)).unwrap_or_else(|| Answer::default_for(&call));
    let wait = delay + answer.wait;
    if !wait.is_zero() {
        tokio::time::sleep(wait).await;
    }
    answer.into_reply(&call)
}
