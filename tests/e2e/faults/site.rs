//! One deployment, drawn from a seed, with a relay in front of each of its services.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use af_model::text::digest;
use af_standins::days::{Shape, seeded_day};
use af_standins::gcs::Gcs;
use af_standins::llm::{Answer, Call};
use af_standins::relay::Relay;
use fastrand::Rng;
use serde_json::json;

use super::weather::{Service, TIMEOUT_SECONDS, Weather};
use crate::deployment::{Oracle, start_gcs, unzipped};
use crate::world::*;

/// How many times each prompt occurs, by its digest.
pub type Prompts = BTreeMap<String, usize>;

pub struct Site {
    pub world: World,
    pub oracle: Option<Oracle>,
    gcs: Option<Gcs>,
    relays: Vec<(Service, Relay)>,
    /// To any service, in this run.
    requests: Arc<AtomicUsize>,
    /// What a night with no fault gives, and asks.
    pub clean_file: String,
    pub clean_prompts: Prompts,
}

impl Site {
    pub fn draw(random: &mut Rng, on_oracle: bool) -> Self {
        let shape = random.choice([Shape::Generic, Shape::Compact]).unwrap();
        let day = seeded_day(random.u64(..), DAY, "billing", random.usize(3..8), shape);
        let mut world = World::new(random.choice(VERSIONS).unwrap(), day);
        world.llm.script(|call| Some(verdict(call)));
        world.set("BATCH_SIZE", &random.usize(3..20).to_string());
        world.set(
            "JUDGE_MODE",
            random.choice(["turn", "turn", "session"]).unwrap(),
        );
        let clean = world
            .set("DATA_DIR", "clean")
            .set("OUTPUT_DIR", "clean")
            .night("", 0);
        let (clean_file, clean_prompts) = (world.file(&clean), asked(&world));

        world.llm.delay(Duration::from_millis(random.u64(..60)));
        world
            .unset("DATA_DIR")
            .unset("OUTPUT_DIR")
            .set("OUTAGE_SECONDS", "1");
        world.set("LLM_MAX_CONCURRENCY", &random.usize(2..12).to_string());
        for timeout in ["LLM_TIMEOUT_SECONDS", "ADB_CALL_TIMEOUT_SECONDS"] {
            world.set(timeout, &TIMEOUT_SECONDS.to_string());
        }
        let oracle = on_oracle.then(|| Oracle::attach(&mut world)).flatten();
        world.run("init-db").exits(0);
        let gcs = (random.u8(..3) > 0).then(|| start_gcs(world.set("EXPORT_URL", "gs://raw")));
        if gcs.is_some() && random.bool() {
            world.set("WORK_URL", "gs://work");
        }
        let addresses = [
            (Service::Langfuse, "LANGFUSE_HOST"),
            (Service::Judge, "LLM_BASE_URL"),
            (Service::Ledger, "ADB_DSN"),
            (Service::Store, "STORAGE_EMULATOR_HOST"),
        ];
        let relay = |(service, variable)| {
            let relay = Relay::to(world.env.get(variable)?)?;
            world.set(variable, &relay.address);
            Some((service, relay))
        };
        let relays = addresses.into_iter().filter_map(relay).collect();
        Self {
            world,
            oracle,
            gcs,
            relays,
            requests: Arc::default(),
            clean_file,
            clean_prompts,
        }
    }

    /// About how many requests each of its services gets in a night.
    pub fn usual_requests(&self) -> impl Iterator<Item = (Service, usize)> {
        let calls = self.clean_prompts.values().sum();
        self.relays.iter().map(move |(service, _)| {
            let usual = match service {
                Service::Langfuse => 12,
                Service::Judge => calls,
                Service::Ledger => 250,
                Service::Store if self.world.env.contains_key("WORK_URL") => 20,
                Service::Store => 3,
            };
            (*service, usual)
        })
    }

    /// For the next run. A service that is not listed is calm.
    pub fn set_weather(&self, random: &mut Rng, weather: &[(Service, Weather)]) {
        self.requests.store(0, Ordering::Relaxed);
        self.world.llm.clear_calls();
        for (service, relay) in &self.relays {
            let its = weather
                .iter()
                .find(|(listed, _)| listed == service)
                .map(|(_, its)| its.clone());
            let (mut fate, requests) = (
                its.unwrap_or(Weather::Calm).script(random.fork()),
                Arc::clone(&self.requests),
            );
            relay.script(move |request| {
                requests.fetch_add(1, Ordering::Relaxed);
                fate(request)
            });
        }
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }

    pub fn sql(&self, query: &str) -> Vec<String> {
        self.oracle
            .as_ref()
            .map_or_else(|| self.world.sql(query), |oracle| oracle.query(query))
    }

    /// The prompts whose verdicts are in the ledger.
    pub fn recorded(&self) -> Prompts {
        let mut prompts = self.sql("SELECT RATIONALE FROM @RESULT WHERE UNSCORED_REASON IS NULL");
        prompts.retain(|rationale| rationale != JOINT);
        counted(prompts)
    }

    /// The address and the text of every file that a loader would see.
    pub fn published(&self) -> Vec<(String, String)> {
        let Some(gcs) = &self.gcs else {
            let read = |name: String| {
                let path = format!("output/{name}");
                (
                    path.clone(),
                    unzipped(&std::fs::read(self.world.path(&path)).unwrap()),
                )
            };
            return self
                .world
                .files("output")
                .into_iter()
                .filter(|name| !name.contains("/."))
                .map(read)
                .collect();
        };
        let objects = gcs
            .buckets()
            .objects
            .clone()
            .into_iter()
            .filter(|(name, _)| name.starts_with("raw/"));
        objects
            .map(|(name, bytes)| (format!("gs://{name}"), unzipped(&bytes)))
            .collect()
    }
}

/// The prompts that the judge has been sent in this run.
pub fn asked(world: &World) -> Prompts {
    counted(world.llm.calls().iter().map(name_of))
}

fn name_of(call: &Call) -> String {
    digest(&[&call.user()], 16)
}

fn counted(names: impl IntoIterator<Item = String>) -> Prompts {
    let mut prompts = Prompts::new();
    names
        .into_iter()
        .for_each(|name| *prompts.entry(name).or_default() += 1);
    prompts
}

/// The rationale of all but one of the verdicts of a call that gives several.
const JOINT: &str = "joint";

/// Its scores depend on the prompt, so a verdict on a damaged turn or in the wrong row shows in the file.
/// Its rationale names the prompt.
fn verdict(call: &Call) -> Answer {
    let name = name_of(call);
    let mut random = Rng::with_seed(u64::from_str_radix(&name, 16).unwrap());
    let mut score = || f64::from(random.u8(1..=100)) / 100.0;
    let mut scores = |rationale: &str, turn: usize| {
        json!({
            "turn": turn, "rationale": rationale, "judgeScore": score(), "accuracyScore": score(), "alucinationScore": score(),
            "inferredCsiScore": score(), "resolution": score().round(), "conversationPrecision": score().round(),
        })
    };
    if call.numbered_turns() == 0 {
        return Answer::text(&scores(&name, 0).to_string());
    }
    let mut reply = scores(JOINT, 0);
    reply["turns"] = (1..=call.numbered_turns())
        .map(|turn| scores(if turn == 1 { &name } else { JOINT }, turn))
        .collect();
    Answer::text(&reply.to_string())
}
