//! One deployment, drawn from a seed, with a relay in front of each of its services.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use af_standins::days::{Shape, seeded_day};
use af_standins::gcs::Gcs;
use af_standins::llm::{Answer, Call};
use af_standins::oracle::stock_descriptor;
use af_standins::relay::Relay;
use chrono::{TimeDelta, Utc};
use fastrand::Rng;
use serde_json::{Value, json};

use super::judge_limits::JudgeLimits;
use super::langfuse_kind::LangfuseKind;
use super::service_fault::{Dependency, Injector, ServiceFault};
use crate::deployment::{Oracle, start_gcs};
use crate::providers::PROVIDERS;
use crate::world::*;

/// The timeouts for the judge and the ledger are short, so that a hang costs the test little.
const TIMEOUT_SECONDS: &str = "4";
/// The manual promises that a killed runner's day is free on another machine within this time.
const MAX_LEASE: TimeDelta = TimeDelta::minutes(5);
/// This is the rationale of all but one of the verdicts of a call that gives several.
const JOINT: &str = "joint";

/// How many times each prompt occurs, by its hash.
pub type PromptCounts = BTreeMap<String, usize>;

pub struct Scenario {
    pub world: World,
    pub langfuse: LangfuseKind,
    pub limits: JudgeLimits,
    pub oracle: Option<Oracle>,
    gcs: Option<Gcs>,
    relays: BTreeMap<Dependency, Relay>,
    /// This counts the current run's requests to all services.
    requests: Arc<AtomicUsize>,
    /// This is the file of a night with no fault.
    pub clean_file: String,
    /// These are the prompts of a night with no fault.
    pub clean_prompts: PromptCounts,
}

/// A file that a loader would see.
#[derive(Debug)]
pub struct PublishedFile {
    pub address: String,
    pub text: String,
}

impl Scenario {
    pub fn draw(random: &mut Rng, on_oracle: bool) -> Self {
        let langfuse = random.choice(LangfuseKind::ALL).unwrap();
        let limits = JudgeLimits::draw(random);
        let mut world = draw_world(random, langfuse, limits);
        world.set("DATA_DIR", "clean").set("OUTPUT_DIR", "clean");
        script_judge(&world, limits, JudgeLimits::plain_error_for);
        let clean_report = world.night("", 0);
        let clean_file = world.file(&clean_report);
        let clean_prompts = asked_prompts(&world, limits);
        let thought = limits.thinking_tokens * clean_prompts.len();
        assert!(number(&clean_report["usage"]["completion_tokens"]) >= thought as f64);
        script_judge(&world, limits, JudgeLimits::error_for);
        // Only the nights with faults send scores, so that any that are missing show.
        if random.bool() {
            world.set("PUBLISH_LANGFUSE_SCORES", "true");
        }
        world.unset("DATA_DIR").unset("OUTPUT_DIR");

        world.llm.delay(Duration::from_millis(random.u64(..60)));
        world
            .set("OUTAGE_SECONDS", "1")
            .set("LLM_MAX_CONCURRENCY", &random.usize(2..12).to_string())
            .set("LLM_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
            .set("ADB_CALL_TIMEOUT_SECONDS", TIMEOUT_SECONDS);
        let oracle = if on_oracle {
            Oracle::attach(&mut world)
        } else {
            None
        };
        world.run("init-db").exits(0);
        let gcs = draw_store(random, &mut world);
        let relays = start_relays(&mut world);
        if let Some(relay) = relays.get(&Dependency::Ledger)
            && random.bool()
        {
            world.set("ADB_DSN", &stock_descriptor(&relay.address, "tcp").unwrap());
        }
        Self {
            world,
            langfuse,
            limits,
            oracle,
            gcs,
            relays,
            requests: Arc::default(),
            clean_file,
            clean_prompts,
        }
    }

    /// Lists the services that are reached through a relay.
    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> {
        self.relays.keys().copied()
    }

    /// Estimates how many requests a service gets in a night.
    pub fn usual_requests(&self, dependency: Dependency) -> usize {
        match dependency {
            Dependency::Langfuse => 20,
            Dependency::Judge => self.clean_prompts.values().sum(),
            Dependency::Ledger => 250,
            Dependency::Store if self.world.env.contains_key("WORK_URL") => 20,
            Dependency::Store => 3,
        }
    }

    /// Resets the counts, and sets the next run's faults. A service that is not listed has none.
    pub fn prepare_run(&self, random: &mut Rng, faults: &BTreeMap<Dependency, ServiceFault>) {
        self.requests.store(0, Ordering::Relaxed);
        self.world.llm.clear_calls();
        for (dependency, relay) in &self.relays {
            let mut injector = Injector::new(faults.get(dependency).cloned(), random.fork());
            let requests = Arc::clone(&self.requests);
            relay.script(move |request| {
                requests.fetch_add(1, Ordering::Relaxed);
                injector.fault_for(request)
            });
        }
    }

    /// Gives the next run an empty disk. It would have to wait for any lease that was left, so that
    /// is checked to end in time, and then ended.
    pub fn move_to_another_machine(&mut self, random: &mut Rng) {
        let data_dir = format!("machine-{}", random.u32(..));
        self.world.set("DATA_DIR", &data_dir);
        let oracle = self.oracle.as_ref().unwrap();
        let limit = (Utc::now() + MAX_LEASE).format("FROM_TZ(TIMESTAMP '%F %T%.6f', '+00:00')");
        let too_long = oracle.query(&format!(
            "SELECT RUN_ID FROM @DAY WHERE LEASE_UNTIL > {limit}"
        ));
        assert_eq!(too_long, [""; 0]);
        oracle.execute("UPDATE @DAY SET LEASE_UNTIL = CREATED_AT WHERE LEASE_UNTIL IS NOT NULL");
    }

    /// Counts the current run's requests to all services.
    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }

    /// Returns the one column of a query on the ledger, wherever that is.
    pub fn sql(&self, query: &str) -> Vec<String> {
        match &self.oracle {
            Some(oracle) => oracle.query(query),
            None => self.world.sql(query),
        }
    }

    /// Counts the prompts that the judge has been sent in the current run, and can answer.
    pub fn asked_prompts(&self) -> PromptCounts {
        asked_prompts(&self.world, self.limits)
    }

    /// Counts the prompts that were asked in place of a whole one, which the judge refused.
    pub fn shortened_prompts(&self) -> PromptCounts {
        let mut calls = self.world.llm.calls();
        calls.retain(JudgeLimits::is_shortened);
        count(calls.iter().map(prompt_name))
    }

    /// Counts the prompts whose verdicts are in the ledger.
    pub fn recorded_prompts(&self) -> PromptCounts {
        let mut prompts = self.sql("SELECT RATIONALE FROM @RESULT WHERE UNSCORED_REASON IS NULL");
        prompts.retain(|rationale| rationale != JOINT);
        count(prompts)
    }

    pub fn published(&self) -> Vec<PublishedFile> {
        match &self.gcs {
            Some(gcs) => published_in_bucket(gcs),
            None => published_on_disk(&self.world),
        }
    }
}

fn draw_world(random: &mut Rng, server: LangfuseKind, limits: JudgeLimits) -> World {
    let shape = random.choice([Shape::Generic, Shape::Compact]).unwrap();
    let mut day = seeded_day(random.u64(..), DAY, "billing", random.usize(3..8), shape);
    day.extend(limits.conversations());
    let mut world = server.start(day);
    if random.u8(..3) == 0 {
        let max_scores = random.usize(16..40);
        world
            .langfuse
            .faults(|faults| faults.max_scores = Some(max_scores));
    }
    world.set("BATCH_SIZE", &random.usize(3..20).to_string());
    let mode = random.choice(["turn", "turn", "session"]).unwrap();
    world.set("JUDGE_MODE", mode);
    random.choice(PROVIDERS).unwrap().attach(&mut world);
    world
}

/// Has the judge give a verdict for each call that `error_for` has no error for.
fn script_judge(
    world: &World,
    limits: JudgeLimits,
    error_for: fn(JudgeLimits, &Call) -> Option<Answer>,
) {
    world.llm.script(move |call| {
        let answer = || verdict(call).after_thinking(limits.thinking_tokens);
        Some(error_for(limits, call).unwrap_or_else(answer))
    });
}

/// Decides whether the file goes to a bucket, and whether the handoff does too.
fn draw_store(random: &mut Rng, world: &mut World) -> Option<Gcs> {
    if random.u8(..3) == 0 {
        return None;
    }
    world.set("EXPORT_URL", "gs://raw");
    if random.bool() {
        world.set("WORK_URL", "gs://work");
    }
    Some(start_gcs(world))
}

/// Puts a relay in front of each service that the world has on loopback.
fn start_relays(world: &mut World) -> BTreeMap<Dependency, Relay> {
    let mut relays = BTreeMap::new();
    for (dependency, variable) in [
        (Dependency::Langfuse, "LANGFUSE_HOST"),
        (Dependency::Judge, "LLM_BASE_URL"),
        (Dependency::Ledger, "ADB_DSN"),
        (Dependency::Store, "STORAGE_EMULATOR_HOST"),
    ] {
        let address = world.env.get(variable);
        if let Some(relay) = address.and_then(|address| Relay::to(address)) {
            world.set(variable, &relay.address);
            relays.insert(dependency, relay);
        }
    }
    relays
}

fn published_in_bucket(gcs: &Gcs) -> Vec<PublishedFile> {
    let mut files = Vec::new();
    for (name, bytes) in &gcs.buckets().objects {
        if name.starts_with("raw/") {
            files.push(PublishedFile {
                address: format!("gs://{name}"),
                text: unzipped(bytes),
            });
        }
    }
    files
}

fn published_on_disk(world: &World) -> Vec<PublishedFile> {
    let mut files = Vec::new();
    for name in world.files("output") {
        let is_partial = name.contains("/.");
        if !is_partial {
            let address = format!("output/{name}");
            let text = unzipped(&std::fs::read(world.path(&address)).unwrap());
            files.push(PublishedFile { address, text });
        }
    }
    files
}

fn asked_prompts(world: &World, limits: JudgeLimits) -> PromptCounts {
    let mut calls = world.llm.calls();
    // A probe holds no conversation.
    calls.retain(|call| call.user().contains("<conversation>") && limits.error_for(call).is_none());
    count(calls.iter().map(prompt_name))
}

fn prompt_name(call: &Call) -> String {
    format!("{:016x}", prompt_hash(call))
}

fn prompt_hash(call: &Call) -> u64 {
    let mut hasher = DefaultHasher::new();
    call.user().hash(&mut hasher);
    hasher.finish()
}

fn count(prompts: impl IntoIterator<Item = String>) -> PromptCounts {
    let mut counts = PromptCounts::new();
    for prompt in prompts {
        *counts.entry(prompt).or_default() += 1;
    }
    counts
}

/// Gives scores that depend on the prompt, so that a verdict on a damaged turn or in the wrong row
/// shows in the file. The rationale is the prompt's hash.
fn verdict(call: &Call) -> Answer {
    let prompt = prompt_name(call);
    let mut random = Rng::with_seed(prompt_hash(call));
    if call.numbered_turns() == 0 {
        return Answer::text(&scores(&mut random, &prompt, 0).to_string());
    }
    let mut reply = scores(&mut random, JOINT, 0);
    let mut turns = vec![scores(&mut random, &prompt, 1)];
    for turn in 2..=call.numbered_turns() {
        turns.push(scores(&mut random, JOINT, turn));
    }
    reply["turns"] = turns.into();
    Answer::text(&reply.to_string())
}

fn scores(random: &mut Rng, rationale: &str, turn: usize) -> Value {
    let mut score = || f64::from(random.u8(1..=100)) / 100.0;
    json!({
        "turn": turn,
        "rationale": rationale,
        "judgeScore": score(),
        "accuracyScore": score(),
        "alucinationScore": score(),
        "inferredCsiScore": score(),
        "resolution": score().round(),
        "conversationPrecision": score().round(),
    })
}
