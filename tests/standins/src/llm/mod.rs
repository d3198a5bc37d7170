//! A stand-in for a judge, which speaks the wire format of every provider and can be scripted.

mod answer;
mod cache;
mod call;
mod completion;
mod format;
mod grouping;
mod load;
mod problem;
mod quota;
mod sigv4;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::Method;
use serde_json::json;
use tokio::sync::Semaphore;

pub use answer::Answer;
pub use cache::Caching;
pub use call::{Block, Call};
pub use format::Format;
pub use load::Spread;
pub use problem::Problem;
pub use sigv4::{AWS_KEY_ID, AWS_SECRET_KEY};

use self::cache::{CacheUse, PrefixCache};
use self::load::{RandomThrottle, VariedDelay};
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

    /// Returns the base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("{}/v1", self.server.url())
    }

    /// Returns the address without a path, as the providers with their own routes take it.
    pub fn origin(&self) -> String {
        self.server.url()
    }

    /// Gives the server an empty prompt cache. It starts without one.
    pub fn cache(&self, caching: Caching) {
        lock(&self.state).cache = Some(PrefixCache::new(caching));
    }

    /// Returns every call in order of arrival, refused ones included.
    pub fn calls(&self) -> Vec<Call> {
        lock(&self.state).log.clone().unwrap_or_default()
    }

    pub fn clear_calls(&self) {
        lock(&self.state).log = Some(Vec::new());
    }

    /// Returns the most calls that were ever open at once.
    pub fn peak_in_flight(&self) -> usize {
        lock(&self.state).peak_in_flight
    }

    /// Sets how long every call takes that passes the key and the quota.
    pub fn delay(&self, delay: Duration) {
        lock(&self.state).behaviour.delay = delay;
    }

    /// Replaces the script. Where it returns `None`, the call gets the default answer.
    pub fn script(&self, script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static) {
        lock(&self.state).behaviour.script = Some(Arc::new(script));
    }

    /// Sets the requests a second beyond which the answer is a 429.
    pub fn quota(&self, per_second: Option<u32>) {
        lock(&self.state).quota = per_second.map(|limit| Quota::new(limit.into()));
    }

    /// Sets the prompt tokens a second beyond which the answer is a 429.
    pub fn token_quota(&self, per_second: Option<u64>) {
        lock(&self.state).token_quota = per_second.map(Quota::new);
    }

    /// Halves the request quota this long after the first call.
    pub fn halve_quota_after(&self, wait: Option<Duration>) {
        lock(&self.state).halve_after = wait;
    }

    /// Serves so many calls at a time and queues the rest, as a dedicated endpoint does.
    pub fn slots(&self, slots: Option<usize>) {
        lock(&self.state).behaviour.slots = slots.map(|slots| Arc::new(Semaphore::new(slots)));
    }
}

#[derive(Default)]
struct State {
    /// This is `None` when calls are not logged.
    log: Option<Vec<Call>>,
    received: usize,
    in_flight: usize,
    peak_in_flight: usize,
    behaviour: Behaviour,
    random_throttle: Option<RandomThrottle>,
    quota: Option<Quota>,
    token_quota: Option<Quota>,
    first_call: Option<Instant>,
    halve_after: Option<Duration>,
    counts: Counts,
    cache: Option<PrefixCache>,
}

/// What the server has seen since `/v1/counts` was last asked.
#[derive(Default)]
struct Counts {
    answered: u64,
    refused: u64,
    /// These are the prompt tokens of the calls that were answered.
    tokens: u64,
    /// Of those, these were read from the cache.
    cached_tokens: u64,
    /// Of those, these were charged as written to the cache.
    cache_write_tokens: u64,
}

impl State {
    fn receive(&mut self, incoming: &Incoming, format: Format) -> Call {
        self.received += 1;
        let mut headers = BTreeMap::new();
        for name in incoming.headers.keys() {
            let value = incoming.header(name.as_str()).unwrap_or_default();
            headers.insert(name.to_string(), value.to_owned());
        }
        let call = Call {
            number: self.received,
            format,
            path: incoming.uri.path().into(),
            headers,
            body: serde_json::from_slice(&incoming.body).unwrap_or_default(),
        };
        if let Some(log) = &mut self.log {
            log.push(call.clone());
        }
        call
    }

    /// Returns the refusal of a throttled call. Any other is charged to the quotas.
    fn refuse_or_charge(&mut self, call: &Call) -> Option<Answer> {
        self.halve_quota_if_due();
        let tokens = (call.system().len() + call.user().len()) as u64 / 4;
        if let Err(wait) = self.spend(tokens) {
            self.counts.refused += 1;
            let throttled = Answer::problem(Problem::Throttled);
            return Some(throttled.header("retry-after-ms", wait.as_millis() + 1));
        }
        self.counts.answered += 1;
        self.counts.tokens += tokens;
        None
    }

    fn look_up_in_cache(&self, call: &Call) -> CacheUse {
        let cache = self.cache.as_ref();
        cache.map(|cache| cache.look_up(call)).unwrap_or_default()
    }

    /// Stores and counts what a call that has been answered did with the cache.
    fn store_in_cache(&mut self, used: &CacheUse) {
        if let Some(cache) = &mut self.cache {
            cache.store(used);
        }
        self.counts.cached_tokens += used.read_tokens as u64;
        self.counts.cache_write_tokens += used.written_tokens as u64;
    }

    fn halve_quota_if_due(&mut self) {
        let age = self.first_call.get_or_insert_with(Instant::now).elapsed();
        if self.halve_after.is_some_and(|wait| age >= wait) {
            self.halve_after = None;
            if let Some(quota) = &mut self.quota {
                quota.limit /= 2;
            }
        }
    }

    /// Spends one request and its tokens, or fails with the time until a quota is renewed.
    fn spend(&mut self, tokens: u64) -> Result<(), Duration> {
        if let Some(throttle) = &mut self.random_throttle {
            throttle.admit()?;
        }
        if let Some(quota) = &mut self.quota {
            quota.spend(1)?;
        }
        if let Some(quota) = &mut self.token_quota {
            quota.spend(tokens)?;
        }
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
    if incoming.uri.path() == "/v1/peak" {
        return Reply::json(200, lock(&state).peak_in_flight.into());
    }
    if incoming.uri.path() == "/v1/counts" {
        let Counts {
            answered,
            refused,
            tokens,
            cached_tokens,
            cache_write_tokens,
        } = std::mem::take(&mut lock(&state).counts);
        let counts = json!({
            "answered": answered,
            "refused": refused,
            "tokens": tokens,
            "cached_tokens": cached_tokens,
            "cache_write_tokens": cache_write_tokens,
        });
        return Reply::json(200, counts);
    }
    let (Some(format), &Method::POST) = (Format::of_path(incoming.uri.path()), &incoming.method)
    else {
        return Reply::json(404, json!({"error": {"message": "Unknown request URL"}}));
    };
    let _in_flight = InFlight::enter(&state);
    let call = lock(&state).receive(&incoming, format);
    if let Some(problem) = format::problem_with(&call, &incoming) {
        return problem.to_reply(format);
    }
    let refusal = lock(&state).refuse_or_charge(&call);
    if let Some(refusal) = refusal {
        return refusal.into_reply(&call, &CacheUse::default());
    }
    let cache_use = lock(&state).look_up_in_cache(&call);
    let behaviour = lock(&state).behaviour.clone();
    let answer = behaviour.answer(&call).await;
    if answer.is_completion() {
        lock(&state).store_in_cache(&cache_use);
    }
    answer.into_reply(&call, &cache_use)
}

/// How the server treats a call that it has admitted.
#[derive(Clone, Default)]
struct Behaviour {
    delay: Duration,
    varied_delay: Option<VariedDelay>,
    script: Option<Script>,
    slots: Option<Arc<Semaphore>>,
}

impl Behaviour {
    async fn answer(&self, call: &Call) -> Answer {
        let _slot = match &self.slots {
            Some(slots) => slots.acquire().await.ok(),
            None => None,
        };
        let scripted = self.script.as_ref().and_then(|script| script(call));
        let answer = scripted.unwrap_or_else(|| Answer::default_for(call));
        let mut wait = self.delay + answer.wait;
        if let Some(varied_delay) = &self.varied_delay {
            wait += varied_delay.of(call);
        }
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        answer
    }
}
