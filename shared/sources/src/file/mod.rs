//! The source that reads files, which hold Langfuse's exports or chats.
//!
//! A trace's rows can be anywhere in any file. So the files are first loaded into a [`Spool`], once
//! for each process, and both the index and the turns are then read from that:
//!
//! ```text
//! input -> rows -> intake -> exports or chats -> spool -> index entries, turns
//! ```
//!
//! All of that runs on a [`Worker`] thread, which pauses when its caller's future is dropped and
//! goes on from the same row at the next call. [`progress`] says what another process can reuse.

mod chats;
mod error;
mod exports;
mod input;
mod intake;
mod loader;
mod progress;
mod row;
mod rows;
mod spool;
mod worker;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use af_config::Location;
use af_model::collection::{DayIndex, TraceProfile};
use af_model::conversation::{TraceRef, Turn};
use af_model::fault::Result;
use af_model::run::Plan;
use af_model::time::Window;
use async_trait::async_trait;
use chrono_tz::Tz;
pub use input::input_stamp;
use tokio::sync::{Mutex, MutexGuard};

use self::input::Input;
use self::intake::Intake;
use self::loader::{Loader, Need};
use self::progress::{FileProgress, SharedProgress};
use self::spool::{Spool, temporary_file_fault};
use self::worker::{Caller, Worker, crashed};
use crate::read::framework::{self, ObservationFacts, TurnSequence};
use crate::read::{generic, outline_entry};
use crate::trace::WholeTrace;
use crate::{Rules, ScanProgress, ScanSummary, Source};

pub struct FileSource {
    input: Input,
    input_name: String,
    zone: Tz,
    rules: Arc<Rules>,
    /// The worker has no loader before the files are listed, and after an error.
    worker: Worker<Option<Loader>>,
    /// One caller at a time holds this, so that no file is opened or downloaded twice.
    exclusive_use: Mutex<()>,
    progress: SharedProgress,
}

#[async_trait]
impl Source for FileSource {
    async fn scan(
        &self,
        plan: &Plan,
        saved: &mut ScanProgress,
        index: &mut DayIndex,
    ) -> Result<ScanSummary> {
        let _save_on_drop = self.progress.begin_attempt(saved);
        let _exclusive_use = self.load(plan.window).await?;
        let asked_profile = plan.profile;
        let rules = Arc::clone(&self.rules);
        let index_spool = move |loader: &mut Loader, caller: &dyn Caller| {
            let profile = asked_profile.resolve(loader.intake.saw_anchor);
            let index = build_index(&mut loader.intake.spool, profile, &rules, caller);
            Ok((profile, index.map_err(temporary_file_fault)?))
        };
        // The index is built whole or not at all, so the one that was passed in is empty.
        let (profile, built) = self.with_loader(index_spool).await?;
        *index = built;
        Ok(ScanSummary::new(profile))
    }

    async fn read(
        &self,
        plan: &Plan,
        profile: TraceProfile,
        traces: &[TraceRef],
    ) -> Result<Vec<Turn>> {
        let _exclusive_use = self.load(plan.window).await?;
        let traces = traces.to_vec();
        let rules = Arc::clone(&self.rules);
        let read_spool = move |loader: &mut Loader, caller: &dyn Caller| {
            let spool = &mut loader.intake.spool;
            let wanted = traces.iter().take_while(|_| !caller.has_left());
            let turns = match profile {
                TraceProfile::AgentFramework => framework_turns(spool, wanted, &rules),
                TraceProfile::Generic | TraceProfile::Auto => generic_turns(spool, wanted, &rules),
            };
            turns.map_err(temporary_file_fault)
        };
        self.with_loader(read_spool).await
    }

    fn check_not_stalled(&self, saved: &ScanProgress) -> Result<()> {
        let progress: FileProgress = saved.load();
        progress.check_not_stalled(&self.input_name)
    }

    fn reuse_scan(&self, saved: &ScanProgress) {
        self.progress.lock().merge(saved.load());
    }
}

impl FileSource {
    pub fn new(input: Location, zone: Tz, retry_timeout: Duration, rules: Rules) -> Result<Self> {
        Ok(Self {
            input_name: input.to_string(),
            input: Input::new(input, retry_timeout)?,
            zone,
            rules: Arc::new(rules),
            worker: Worker::start()?,
            exclusive_use: Mutex::default(),
            progress: SharedProgress::default(),
        })
    }

    /// Loads the window's rows into the spool, or what earlier calls have left of that work. The
    /// spool stays as it is while the returned guard is held.
    async fn load(&self, window: Window) -> Result<MutexGuard<'_, ()>> {
        let exclusive_use = self.exclusive_use.lock().await;
        let loaded_window = self
            .worker
            .run(|loader, _| Ok(loader.as_ref().map(|loader| loader.window)));
        if loaded_window.await? != Some(window) {
            self.start_loader(window).await?;
        }
        loop {
            match self.with_loader(Loader::advance).await? {
                Need::File(file) => {
                    let opened = self.input.open(&file).await?;
                    self.with_loader(|loader, _| loader.begin_file(opened))
                        .await?;
                }
                Need::AnotherCall => {}
                Need::Nothing => return Ok(exclusive_use),
            }
        }
    }

    async fn start_loader(&self, window: Window) -> Result<()> {
        let files = self.input.list().await?;
        let anchor_name = self.rules.profiles.framework.anchor.clone();
        let intake = Intake::new(window, self.zone, anchor_name)?;
        let input_name = self.input_name.clone();
        let progress = self.progress.clone();
        let start = move |loader: &mut Option<Loader>, _: &dyn Caller| {
            *loader = Some(Loader::new(input_name, files, window, intake, progress));
            Ok(())
        };
        self.worker.run(start).await
    }

    /// Runs a job on the loader. If the job fails, the loader is dropped, so that the next call
    /// starts again rather than go on past a broken row.
    async fn with_loader<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Loader, &dyn Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let run_or_drop = move |slot: &mut Option<Loader>, caller: &dyn Caller| {
            let mut loader = slot.take().ok_or_else(crashed)?;
            let value = job(&mut loader, caller)?;
            *slot = Some(loader);
            Ok(value)
        };
        self.worker.run(run_or_drop).await
    }
}

fn build_index(
    spool: &mut Spool,
    profile: TraceProfile,
    rules: &Rules,
    caller: &dyn Caller,
) -> io::Result<DayIndex> {
    let mut index = DayIndex::default();
    for whole in spool.traces().take_while(|_| !caller.has_left()) {
        let WholeTrace {
            trace,
            observations,
        } = whole?;
        if profile == TraceProfile::Generic {
            let entry = generic::index_entry(&trace, &observations, rules);
            index.add(&trace.id, entry);
            continue;
        }
        index.add(&trace.id, outline_entry(&trace, rules));
        let profile = &rules.profiles.framework;
        for observation in &observations {
            if observation.name == profile.anchor {
                index.add(&trace.id, framework::index_entry(observation, profile));
            }
        }
    }
    Ok(index)
}

fn generic_turns<'a>(
    spool: &mut Spool,
    traces: impl Iterator<Item = &'a TraceRef>,
    rules: &Rules,
) -> io::Result<Vec<Turn>> {
    let mut turns = Vec::new();
    for indexed in traces {
        turns.push(match spool.get(&indexed.trace_id)? {
            Some(whole) => generic::turn(indexed, &whole, rules),
            None => Turn::unread(indexed),
        });
    }
    Ok(turns)
}

fn framework_turns<'a>(
    spool: &mut Spool,
    traces: impl Iterator<Item = &'a TraceRef>,
    rules: &Rules,
) -> io::Result<Vec<Turn>> {
    let reduce = |observation| ObservationFacts::of(observation, &rules.profiles.framework);
    let mut turns = TurnSequence::new(rules);
    for indexed in traces {
        let whole = spool.get(&indexed.trace_id)?.unwrap_or_default();
        let facts: Vec<_> = whole.observations.into_iter().map(reduce).collect();
        turns.push(indexed, &facts);
    }
    Ok(turns.finish())
}

#[cfg(test)]
mod tests;
