//! Reads `tests/released`, and sets a copy of its deployment up in a world.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use af_standins::langfuse::{Data, Version};
use af_standins::llm::{Answer, Call};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::world::*;

/// A command or an address, and what the release answered.
#[derive(Deserialize)]
pub struct Recorded {
    pub request: String,
    pub answer: Value,
}

/// What the release did when it was asked to finish a night.
#[derive(Deserialize)]
pub struct UnfinishedNight {
    pub day: String,
    pub report: Value,
    /// These are the verdicts that it asked the judge for, as [`asked`] lists them.
    pub asked: Vec<String>,
    pub file: String,
}

/// The judge's reply about a turn, or about the session that begins with that turn.
#[derive(Deserialize)]
struct ScriptedVerdict {
    level: String,
    customer: String,
    verdict: Value,
}

impl ScriptedVerdict {
    fn answers(&self, call: &Call) -> bool {
        if call.is_session() {
            self.level == "session" && call.user().contains(&self.customer)
        } else {
            self.level == "turn" && judges(call, &self.customer)
        }
    }
}

/// Returns a world that holds a copy of the deployment, with its Langfuse and its judge.
pub fn open() -> World {
    open_with(traces())
}

/// Does what [`open`] does, with other traces in Langfuse.
pub fn open_with(traces: Data) -> World {
    let mut world = World::new(Version::V3, traces);
    // The keys and the model come from the deployment's own files.
    let kept = ["LANGFUSE_HOST", "LLM_BASE_URL", "OUTAGE_SECONDS", "TZ"];
    world.env.retain(|name, _| kept.contains(&name.as_str()));

    copy_folder(&path("deployment"), &world.path(""));
    let packed = world.path(&format!("{LEDGER}.gz"));
    let mut unpacked = GzDecoder::new(File::open(&packed).unwrap());
    let mut ledger = File::create(world.path(LEDGER)).unwrap();
    std::io::copy(&mut unpacked, &mut ledger).unwrap();
    fs::remove_file(packed).unwrap();

    let script = verdicts();
    world.llm.script(move |call| {
        let scripted = script.iter().find(|scripted| scripted.answers(call))?;
        Some(Answer::text(&scripted.verdict.to_string()))
    });
    world
}

/// Returns the traces of the unfinished days.
pub fn traces() -> Data {
    Data::from_dir(path("services")).unwrap()
}

pub fn expected(name: &str) -> Vec<Recorded> {
    json_lines(&format!("expected/{name}"))
}

pub fn unfinished_nights() -> Vec<UnfinishedNight> {
    json_lines("expected/finished.jsonl")
}

/// Lists the judge's calls, sorted, each as its level and its customer's message.
pub fn asked(world: &World) -> Vec<String> {
    let script = verdicts();
    let mut asked = Vec::new();
    for call in world.llm.calls() {
        let Some(scripted) = script.iter().find(|scripted| scripted.answers(&call)) else {
            panic!("no verdict is scripted for: {}", call.user());
        };
        asked.push(format!("{}: {}", scripted.level, scripted.customer));
    }
    asked.sort();
    asked
}

pub fn read(relative: &str) -> String {
    fs::read_to_string(path(relative)).unwrap()
}

pub fn json_lines<T: DeserializeOwned>(relative: &str) -> Vec<T> {
    let lines = parse_lines(&read(relative));
    assert!(!lines.is_empty(), "{relative} is empty");
    lines
}

fn verdicts() -> Vec<ScriptedVerdict> {
    json_lines("services/verdicts.jsonl")
}

fn path(relative: &str) -> PathBuf {
    project("tests/released").join(relative)
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            fs::write(target, fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}
