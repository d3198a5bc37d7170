//! Turns from files: Langfuse's exports, or chat messages.

mod chats;
mod intake;
mod rows;
mod spool;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use af_config::{Location, Settings};
use af_handoff::Store;
use af_model::fault::{Fault, FaultKind, Result};
use af_model::index::{DayIndex, TraceRef};
use af_model::run::{Plan, Profile};
use af_model::turn::Turn;
use async_trait::async_trait;
use chrono_tz::Tz;
use tokio::sync::{Mutex, OnceCell};

use self::intake::Intake;
use self::spool::{Spool, no_room};
use crate::read::framework::{self, Facts};
use crate::read::{generic, sight_row};
use crate::{Rules, Scan, Source};

pub struct FileSource {
    input: Location,
    patience: Duration,
    zone: Tz,
    rules: Rules,
    /// With whether the window holds the framework's anchor.
    spool: OnceCell<(Mutex<Spool>, bool)>,
}

#[async_trait]
impl Source for FileSource {
    async fn scan(&self, plan: &Plan, _: &mut Scan, index: &mut DayIndex) -> Result<Profile> {
        let ((spool, saw_anchor), rules) = (self.spool(plan).await?, &self.rules);
        let (mut spool, profile) = (spool.lock().await, plan.profile.settled(*saw_anchor));
        for id in spool.trace_ids() {
            let Some((trace, observations)) = spool.load(&id).map_err(unreadable)? else {
                continue;
            };
            if profile == Profile::Generic {
                index.note(&id, generic::sight(&trace, &observations, rules));
                continue;
            }
            index.note(&id, sight_row(&trace, rules));
            for anchor in observations
                .iter()
                .filter(|row| row.name == rules.profiles.framework.anchor)
            {
                index.note(&id, framework::sight(anchor, &rules.profiles.framework));
            }
        }
        Ok(profile)
    }

    async fn read(&self, plan: &Plan, profile: Profile, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let (mut spool, rules, mut turns) = (
            self.spool(plan).await?.0.lock().await,
            &self.rules,
            Vec::new(),
        );
        for session in traces.chunk_by(|a, b| a.session_id == b.session_id) {
            let mut facts = Vec::<Vec<_>>::new();
            for indexed in session {
                let (trace, observations) = spool
                    .load(&indexed.trace_id)
                    .map_err(unreadable)?
                    .unwrap_or_default();
                if profile == Profile::AgentFramework {
                    facts.push(
                        observations
                            .into_iter()
                            .map(|row| Facts::of(row, &rules.profiles.framework))
                            .collect(),
                    );
                } else {
                    turns.push(generic::turn(indexed, &trace, &observations, rules));
                }
            }
            turns.extend(framework::session(
                &session
                    .iter()
                    .zip(facts.iter().map(Vec::as_slice))
                    .collect::<Vec<_>>(),
                rules,
            ));
        }
        Ok(turns)
    }
}

impl FileSource {
    pub fn new(input: Location, settings: &Settings, rules: Rules) -> Self {
        Self {
            input,
            patience: settings.outage,
            zone: settings.zone,
            rules,
            spool: OnceCell::new(),
        }
    }

    /// The files are read once for a process.
    async fn spool(&self, plan: &Plan) -> Result<&(Mutex<Spool>, bool)> {
        let fill = async {
            let spool = Spool::new(plan.window).map_err(unreadable)?;
            let mut intake = Intake::new(
                spool,
                plan.window,
                self.zone,
                &self.rules.profiles.framework.anchor,
            );
            let mut add = |name: String, file| {
                intake
                    .add_file(&name, file)
                    .map_err(|problem| wrong(name, problem))
            };
            match self.input.clone().split() {
                (Location::Local(path), _) => {
                    for path in local_files(&path).map_err(|error| wrong(path.display(), error))? {
                        add(
                            path.display().to_string(),
                            File::open(&path).map_err(|error| wrong(path.display(), error))?,
                        )?;
                    }
                }
                (bucket, path) => {
                    let store = Store::open(&bucket, false, self.patience)?;
                    for name in store
                        .paths_at(&path)
                        .await?
                        .into_iter()
                        .filter(|name| *name == path || is_data(name))
                    {
                        add(
                            store.address(&name),
                            store
                                .download(&name, tempfile::tempfile().map_err(unreadable)?)
                                .await?,
                        )?;
                    }
                }
            }
            let (spool, saw_anchor) = intake
                .finish()
                .map_err(|problem| wrong(&self.input, problem))?;
            Ok((Mutex::new(spool), saw_anchor))
        };
        self.spool.get_or_try_init(|| fill).await
    }
}

/// Changes when a local input does. A bucket's exports are taken not to change.
pub fn stamp(input: &Location) -> String {
    let Location::Local(path) = input else {
        return String::new();
    };
    let about = |file: PathBuf| {
        file.metadata()
            .ok()
            .map(|about| (file, about.len(), about.modified().ok()))
    };
    format!(
        "{:?}",
        local_files(path)
            .into_iter()
            .flatten()
            .map(about)
            .collect::<Vec<_>>()
    )
}

/// A file itself, or the data files under a folder, in order. Links to other folders are not followed.
fn local_files(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in path.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            files.extend(local_files(&entry.path())?);
        } else if is_data(&entry.file_name().to_string_lossy()) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// macOS puts a `._` twin beside each file that it copies.
fn is_data(name: &str) -> bool {
    let name = name.to_lowercase();
    !name.starts_with('.')
        && [".json", ".jsonl", ".ndjson", ".csv", ".tsv"]
            .iter()
            .any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}

fn wrong(place: impl std::fmt::Display, problem: impl std::fmt::Display) -> Fault {
    FaultKind::Misconfigured.because(format!("{place}: {problem}"))
}

fn unreadable(error: std::io::Error) -> Fault {
    FaultKind::Outage.because(no_room(error))
}
