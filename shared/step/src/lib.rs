//! What every step needs: its [`Context`], the [guard](Context::guarded) that it works under, and
//! the glue that makes it a [Lambda function](lambda).

#![warn(missing_docs)]

mod aws;
pub mod executions;
mod guard;
pub mod lambda;
mod lease;
mod memory;
mod process_lock;
mod purge;

use std::sync::OnceLock;

use af_config::Settings;
use af_db::DbOptions;
use af_handoff::Handoff;
use af_langfuse::KnownProjects;
use af_ledger::{Ledger, Purpose};
pub use af_model::fault::{Fault, FaultKind, Result};
use af_model::ids::RunId;
use af_model::run::{Run, StoredRun};
use af_store::create_private_dir;
use chrono::NaiveDate;
pub use memory::{MemoryBudget, Reserved};
pub use process_lock::{ProcessLock, ProcessLocks};
pub use purge::Purger;
use serde::{Deserialize, Serialize};

/// What a process's steps share. It is made once.
pub struct Context {
    /// The process's settings.
    pub settings: Settings,
    /// The record of runs.
    pub ledger: Ledger,
    /// The bound on the text of the batches that are loaded.
    pub memory: MemoryBudget,
    /// The locks by which runners on this machine show that they are alive.
    pub process_locks: ProcessLocks,
    /// What has been learnt of each Langfuse project.
    pub langfuse_projects: KnownProjects,
    handoff: OnceLock<Handoff>,
}

/// All that a step's request says about a run. The rest is in the ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunRef {
    /// The run's id.
    pub run_id: RunId,
    /// The agent's id, for logs and for the names of executions.
    pub agent_id: String,
    /// The process or execution that is working on the run.
    pub owner: String,
}

/// The response of a step that can be told to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepStatus {
    /// Whether the step has saved its work and must be called again.
    pub more: bool,
}

impl StepStatus {
    /// The step has done all its work.
    pub const DONE: Self = Self { more: false };
    /// The step has more to do.
    pub const MORE: Self = Self { more: true };
}

impl Context {
    /// Opens the ledger for runs. Tables that are outdated get what they lack.
    pub async fn open(settings: Settings) -> Result<Self> {
        let options = DbOptions::from_settings(&settings)?;
        create_private_dir(&settings.data_dir)?;
        Ok(Self {
            ledger: Ledger::open(options, Purpose::Run).await?,
            memory: MemoryBudget::default(),
            process_locks: ProcessLocks::under(&settings.data_dir),
            langfuse_projects: KnownProjects::default(),
            handoff: OnceLock::new(),
            settings,
        })
    }

    /// Returns the settings as they are for the run's agent.
    pub fn settings_of(&self, run: &Run) -> Settings {
        self.settings.for_agent(&run.plan.agent_id, &run.plan.judge)
    }

    /// Returns the handoff. It is opened on first use, so that a function which needs none neither
    /// links nor starts a storage client.
    pub fn handoff(&self) -> Result<&Handoff> {
        if let Some(handoff) = self.handoff.get() {
            return Ok(handoff);
        }
        let opened = open_handoff(&self.settings)?;
        Ok(self.handoff.get_or_init(|| opened))
    }

    /// Returns one of this program's runs, as the ledger has it now.
    pub async fn load(&self, run_id: &RunId) -> Result<Run> {
        let run = self.ledger.run(run_id).await?;
        run.and_then(StoredRun::into_ours)
            .ok_or_else(|| missing_run(run_id))
    }

    /// Deletes a run's handoff. What is left behind does no harm, so a failure is only logged.
    pub async fn clear_handoff(&self, run_id: &RunId) {
        let delete = async { self.handoff()?.delete_run(run_id).await };
        if let Err(fault) = delete.await {
            tracing::warn!("the handoff of run {run_id} was not deleted: {fault}");
        }
    }

    /// Deletes the scans of a day that agents have shared. A failure is only logged.
    pub async fn clear_shared_scans(&self, day: NaiveDate) {
        let delete = async { self.handoff()?.delete_shared_scans(day).await };
        if let Err(fault) = delete.await {
            tracing::warn!("the shared scans of {day} were not deleted: {fault}");
        }
    }
}

/// Opens the handoff that the settings name.
pub fn open_handoff(settings: &Settings) -> Result<Handoff> {
    Handoff::open(&settings.work_location()?, settings.retry_timeout)
}

/// Returns the fault for a run that was planned, and is not in the ledger.
pub fn missing_run(run_id: &RunId) -> Fault {
    FaultKind::StartAnew.because(format!(
        "run {run_id} is not in the ledger. Run the day again"
    ))
}

/// Returns a text of the settings, beyond those in a plan, that decide what a stored turn holds.
/// `plan` stores digests of it, so the text for given settings must not change.
pub fn reading_rules(settings: &Settings) -> Result<String> {
    let rules = serde_json::json!([
        settings.trace_profiles()?,
        settings.identity()?,
        settings.mask_pii
    ]);
    let policy = settings.policy()?;
    let policy = policy.as_deref().unwrap_or_default();
    let masking = settings.own_masking_rules()?.join("\n");
    Ok(format!("{rules}{policy}{masking}"))
}

/// Returns the digest of [`reading_rules`] that a plan holds.
pub fn reading_rules_digest(settings: &Settings) -> Result<String> {
    Ok(af_model::text::digest(&[&reading_rules(settings)?], 16))
}
