//! What every step needs: its context, the guard that it works under, and the glue that makes it a Lambda function.

mod aws;
pub mod executions;
mod guard;
pub mod lambda;
mod room;

use std::sync::OnceLock;

use af_config::{Database, Settings};
use af_handoff::{Handoff, create_private_dir};
use af_ledger::{Ledger, Run, SchemaState};
pub use af_model::fault::{Fault, FaultKind, Result};
use af_model::run::Plan;
use serde::{Deserialize, Serialize};

use crate::room::Room;

/// Made once for a process.
pub struct Context {
    pub settings: Settings,
    pub ledger: Ledger,
    pub room: Room,
    handoff: OnceLock<Handoff>,
}

impl Context {
    /// For a night. Tables that it finds outdated, such as the Python evaluator's, get what they lack.
    pub async fn open(settings: Settings) -> Result<Self> {
        Self::open_if(settings, SchemaState::Outdated).await
    }

    /// For a look at the ledger, which should not change a database that others share.
    pub async fn open_to_read(settings: Settings) -> Result<Self> {
        Self::open_if(settings, SchemaState::Current).await
    }

    /// Whatever state its tables are in.
    pub fn unchecked(settings: Settings) -> Result<Self> {
        settings.database()?;
        create_private_dir(&settings.data_dir)?;
        Ok(Self {
            ledger: Ledger::new(&settings)?,
            settings,
            room: Room::default(),
            handoff: OnceLock::new(),
        })
    }

    async fn open_if(settings: Settings, tolerated: SchemaState) -> Result<Self> {
        let (database, context) = (settings.database()?, Self::unchecked(settings)?);
        match context.ledger.schema_state().await? {
            SchemaState::Current => {}
            state if state == tolerated || matches!(database, Database::Sqlite(_)) => {
                context.ledger.create_schema().await?
            }
            _ => {
                let prefix = &context.settings.table_prefix;
                let problem = format!(
                    "{database} has no up-to-date {prefix}_EVALUATION tables. Check ADB_TABLE_PREFIX, and run `af-evaluator init-db`"
                );
                return Err(FaultKind::Misconfigured.because(problem));
            }
        }
        Ok(context)
    }

    /// Opened on first use, so that a function without one neither links nor starts a storage client.
    pub fn handoff(&self) -> Result<&Handoff> {
        if let Some(handoff) = self.handoff.get() {
            return Ok(handoff);
        }
        let opened = Handoff::open(&self.settings.work_location()?, self.settings.outage)?;
        Ok(self.handoff.get_or_init(|| opened))
    }

    /// The run as the ledger has it now.
    pub async fn load(&self, run_id: &str) -> Result<Planned> {
        let run = self.ledger.run(run_id).await?;
        let planned = run.and_then(|run| {
            Some(Planned {
                plan: run.plan.clone()?,
                run,
            })
        });
        planned.ok_or_else(|| {
            FaultKind::StartAnew.because(format!(
                "run {run_id} is not in the ledger. Run the day again"
            ))
        })
    }

    /// Deletes the run's handoff. What is left behind does no harm, so a failure is only logged.
    pub async fn clear_handoff(&self, run_id: &str) {
        if let Err(fault) = async { self.handoff()?.delete_run(run_id).await }.await {
            tracing::warn!("the handoff of run {run_id} was not deleted: {fault}");
        }
    }
}

/// All that a payload says of a run. The rest is in the ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunRef {
    pub run_id: String,
    pub agent_id: String,
    /// The process or execution that is working on it.
    pub owner: String,
}

/// A run with its plan.
#[derive(Clone, Debug)]
pub struct Planned {
    pub run: Run,
    pub plan: Plan,
}

/// The answer of a step that can run out of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// It has saved its work and must be called again.
    pub more: bool,
}

impl Progress {
    pub const DONE: Self = Self { more: false };
    pub const MORE: Self = Self { more: true };
}
