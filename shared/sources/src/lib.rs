//! Where turns come from. A [`Source`] indexes a window cheaply, and then reads only the chosen traces.

mod langfuse;
mod mock;
mod read;

use af_config::{IdentityKey, Settings, TraceProfiles};
use af_langfuse::Cursor;
use af_model::fault::Result;
use af_model::index::{DayIndex, TraceRef};
use af_model::run::{Plan, Profile};
use af_model::turn::Turn;
use async_trait::async_trait;
pub use langfuse::LangfuseSource;
pub use mock::MockSource;
use serde::{Deserialize, Serialize};

#[async_trait]
pub trait Source: Send + Sync {
    /// Notes every trace of the plan's window in `index`, and returns the profile that reads them.
    /// The future can be dropped at any point: `scan` and `index` then say where to go on from.
    async fn scan(&self, plan: &Plan, scan: &mut Scan, index: &mut DayIndex) -> Result<Profile>;

    /// One turn for each of `traces`, which are whole sessions in order. Nothing is masked yet.
    async fn read(&self, plan: &Plan, profile: Profile, traces: &[TraceRef]) -> Result<Vec<Turn>>;
}

/// How far a scan has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scan {
    passes_done: usize,
    cursor: Cursor,
    saw_anchor: bool,
}

/// The configuration that says how a trace is read.
#[derive(Clone, Debug)]
pub struct Rules {
    pub profiles: TraceProfiles,
    pub identity: Vec<IdentityKey>,
}

impl Rules {
    pub fn load(settings: &Settings) -> Result<Self> {
        Ok(Self { profiles: settings.trace_profiles()?, identity: settings.identity()? })
    }
}
