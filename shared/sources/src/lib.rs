//! Where turns come from. A [`Source`] indexes a window cheaply, and then reads only the chosen traces.

mod file;
mod langfuse;
mod mock;
mod read;
mod tables;

use std::sync::Arc;

use af_config::{IdentityKey, Settings, TraceProfiles};
use af_langfuse::{Cursor, Langfuse};
use af_ledger::Ledger;
use af_model::fault::Result;
use af_model::index::{DayIndex, TraceRef};
use af_model::run::{self, Plan, Profile};
use af_model::turn::Turn;
use async_trait::async_trait;
pub use file::stamp;
use serde::{Deserialize, Serialize};

#[async_trait]
pub trait Source: Send + Sync {
    /// Notes every trace of the plan's window in `index`, and returns the profile that reads them.
    /// The future can be dropped at any point: `scan` and `index` then say where to go on from.
    async fn scan(&self, plan: &Plan, scan: &mut Scan, index: &mut DayIndex) -> Result<Profile>;

    /// One turn for each of `traces`, which are whole sessions in order. Nothing is masked yet.
    async fn read(&self, plan: &Plan, profile: Profile, traces: &[TraceRef]) -> Result<Vec<Turn>>;

    /// With a trace's id after it, the address where people can see that trace.
    fn trace_link(&self) -> Option<String> {
        None
    }
}

/// The plan's source. `ledger` is asked for only by the one that shares its database.
pub fn open(
    settings: &Settings,
    plan: &Plan,
    rules: Rules,
    ledger: impl FnOnce() -> Result<Ledger>,
) -> Result<Arc<dyn Source>> {
    Ok(match plan.source {
        run::Source::Langfuse => Arc::new(langfuse::LangfuseSource::new(
            Langfuse::new(settings.langfuse_of(plan)?, settings.outage)?,
            rules,
        )),
        run::Source::File => {
            let input = settings.input(plan.input.as_deref().unwrap_or_default())?;
            Arc::new(file::FileSource::new(input, settings, rules))
        }
        run::Source::AgentFramework => Arc::new(tables::TableSource {
            ledger: ledger()?,
            rules,
        }),
        run::Source::Mock | run::Source::Demo => {
            Arc::new(mock::MockSource::new(rules, settings.zone)?)
        }
    })
}

/// How far a scan has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scan {
    passes_done: usize,
    cursor: Cursor,
    saw_anchor: bool,
    /// For a source that is read in the order of a number.
    last_row: u64,
}

/// The configuration that says how a trace is read.
#[derive(Clone, Debug)]
pub struct Rules {
    pub profiles: TraceProfiles,
    pub identity: Vec<IdentityKey>,
}

impl Rules {
    pub fn load(settings: &Settings) -> Result<Self> {
        Ok(Self {
            profiles: settings.trace_profiles()?,
            identity: settings.identity()?,
        })
    }
}
