//! The source that reads files, which hold Langfuse's exports or chats.
//!
//! A trace's rows can be anywhere in any file. So the files are first loaded into a [spool](spool::Spool), once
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
mod labelled;
mod loader;
mod open_file;
mod progress;
mod reading;
mod row;
mod rows;
mod spool;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use af_config::Location;
use af_model::collection::DayIndex;
use af_model::conversation::{TraceRef, Turn};
use af_model::fault::{FaultKind, Result};
use af_model::run::Plan;
use af_model::text::counted;
use af_model::time::Window;
use async_trait::async_trait;
pub use chats::{TurnRow, turn_rows};
use chrono_tz::Tz;
pub use input::input_stamp;
pub use labelled::{LabelledChat, LabelledTurn, read_labelled_chats};
use tokio::sync::{Mutex, MutexGuard};

use self::input::Input;
use self::intake::Intake;
use self::loader::{Loader, Need};
use self::progress::{FileProgress, SharedProgress};
use self::spool::temporary_file_fault;
use self::worker::{Caller, Worker, crashed};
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
        let _exclusive_use = self.load(plan).await?;
        if plan.is_backfill {
            self.check_chats_have_times().await?;
        }
        let plan = plan.clone();
        let index_spool = move |loader: &mut Loader, caller: &dyn Caller| {
            let profile = plan.profile.resolve(loader.intake.saw_anchor);
            let index = reading::index(&mut loader.intake, &plan, caller);
            Ok((profile, index.map_err(temporary_file_fault)?))
        };
        // The index is built whole or not at all, so the one that was passed in is empty.
        let (profile, built) = self.with_loader(index_spool).await?;
        *index = built;
        Ok(ScanSummary::new(profile))
    }

    async fn read(&self, plan: &Plan, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let _exclusive_use = self.load(plan).await?;
        let traces = traces.to_vec();
        let read_spool = move |loader: &mut Loader, caller: &dyn Caller| {
            reading::turns(&mut loader.intake, &traces, caller).map_err(temporary_file_fault)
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
    async fn load(&self, plan: &Plan) -> Result<MutexGuard<'_, ()>> {
        let window = plan.scope().with_margins();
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

    /// A chat with no time belongs to any day that is asked for, so each day of a range would
    /// count it again.
    async fn check_chats_have_times(&self) -> Result<()> {
        let without_time = self
            .with_loader(|loader, _| Ok(loader.intake.chats.count_without_time()))
            .await?;
        if without_time == 0 {
            return Ok(());
        }
        Err(FaultKind::StartAnew.because(format!(
            "{}: there is no time in {}, so --from and --to cannot tell the days apart. Give each \
             chat a `timestamp`, or run each day with --date and its own input",
            self.input_name,
            counted(without_time as u64, "chat")
        )))
    }

    async fn start_loader(&self, window: Window) -> Result<()> {
        let files = self.input.list().await?;
        let intake = Intake::new(window, self.zone, Arc::clone(&self.rules))?;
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

#[cfg(test)]
mod tests;
