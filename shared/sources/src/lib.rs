//! Where turns come from.
//!
//! A [`Source`] is read twice. [`Source::scan`] indexes a whole window cheaply, and
//! [`Source::read`] then fetches only the traces that were sampled.
//!
//! | Module | Job |
//! |---|---|
//! | `langfuse`, `file`, `framework_tables`, `mock` | One source each |
//! | `trace` | The traces and observations that sources produce |
//! | `shapes` | Pure functions that read typed messages out of JSON, for traces and chats alike |
//! | `read` | Pure functions that make index entries and [records] out of traces |
//! | `limits`, `json`, [`table`] | Reading JSON and CSV within the size limits |
//!
//! Every source's records go through [`af_model::dialogue::assemble`], which makes the turns.
//!
//! [records]: af_model::dialogue::Record
//!
//! To add a source, write a module that implements [`Source`], and give it a variant in
//! [`SourceConfig`] and an arm in [`open`].

#![warn(missing_docs)]

mod file;
mod framework_tables;
mod json;
mod langfuse;
mod limits;
mod mock;
mod progress;
mod read;
mod shapes;
pub mod table;
#[cfg(test)]
mod testing;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use af_config::{IdentityKey, Location, Term, TraceProfiles};
use af_db::Db;
use af_langfuse::Langfuse;
use af_model::collection::{DayIndex, TraceProfile};
use af_model::conversation::{Dimension, TraceRef, Turn};
use af_model::fault::Result;
use af_model::run::Plan;
use af_model::time::Window;
use async_trait::async_trait;
use chrono_tz::Tz;
pub use file::{LabelledChat, LabelledTurn, TurnRow, input_stamp, read_labelled_chats, turn_rows};
pub use progress::ScanProgress;

use crate::file::FileSource;
use crate::framework_tables::FrameworkTables;
use crate::langfuse::LangfuseSource;
use crate::mock::MockSource;
use crate::shapes::Lexicon;

/// Which source to open, with all that it needs.
pub enum SourceConfig {
    /// A Langfuse project.
    Langfuse {
        /// The project's client.
        client: Box<Langfuse>,
        /// The period that is to be read, which decides between a server's two APIs.
        window: Window,
    },
    /// Files that hold Langfuse's exports, or chats. This source keeps its window's rows in a
    /// temporary file until it is dropped, so open one for each run.
    File {
        /// A file or a folder.
        input: Location,
        /// The zone of a chat's time that names none.
        zone: Tz,
        /// How long a request to a bucket is retried.
        retry_timeout: Duration,
    },
    /// The Agent Framework's session and message tables.
    AgentFramework {
        /// The database that holds them, with their table prefix.
        db: Db,
    },
    /// The bundled conversations.
    Mock,
    /// The bundled conversations, drawn differently for each day, with an incident yesterday.
    Demo {
        /// The zone that decides which day is yesterday.
        zone: Tz,
    },
}

/// Opens a source. Nothing is read from it yet.
pub fn open(config: SourceConfig, rules: Rules) -> Result<Arc<dyn Source>> {
    Ok(match config {
        SourceConfig::Langfuse { client, window } => {
            Arc::new(LangfuseSource::new(*client, window, rules))
        }
        SourceConfig::File {
            input,
            zone,
            retry_timeout,
        } => Arc::new(FileSource::new(input, zone, retry_timeout, rules)?),
        SourceConfig::AgentFramework { db } => Arc::new(FrameworkTables::new(db, rules)),
        SourceConfig::Mock => Arc::new(MockSource::fixed(rules)?),
        SourceConfig::Demo { zone } => Arc::new(MockSource::demo(zone, rules)?),
    })
}

/// The configuration that says how a trace is read.
#[derive(Clone, Debug)]
pub struct Rules {
    /// Where each kind of trace keeps its message, its answer and its ids.
    pub profiles: TraceProfiles,
    /// Where a turn's identity keys are found.
    pub identity: Vec<IdentityKey>,
    dimensions: Vec<Dimension>,
    lexicon: Arc<Lexicon>,
}

impl Rules {
    /// Makes the rules, and arranges their vocabulary for reading.
    pub fn new(profiles: TraceProfiles, identity: Vec<IdentityKey>) -> Self {
        Self {
            lexicon: Arc::new(Lexicon::new(&profiles)),
            profiles,
            identity,
            dimensions: Vec::new(),
        }
    }

    /// Returns the rules that also read these metadata keys as dimensions. In a file of chats, a
    /// field or a column of that name counts as metadata.
    #[must_use]
    pub fn with_dimensions(mut self, dimensions: &[Dimension]) -> Self {
        let names = dimensions.iter().map(Dimension::to_string);
        self.profiles.vocabulary.extend(Term::ChatMetadata, names);
        Self {
            dimensions: dimensions.to_vec(),
            ..Self::new(self.profiles, self.identity)
        }
    }
}

/// A place that holds an agent's conversations.
#[async_trait]
pub trait Source: Send + Sync {
    /// Adds an entry to `index` for every trace in the plan's window and its margins.
    ///
    /// The future can be dropped at any point. After that, and after an error, `progress` and
    /// `index` can be saved together, and a later call goes on from them, in any process.
    async fn scan(
        &self,
        plan: &Plan,
        progress: &mut ScanProgress,
        index: &mut DayIndex,
    ) -> Result<ScanSummary>;

    /// Returns the turns that `traces` hold, which must be whole sessions, each in order. Those from
    /// the window's margins only go into [`Turn::earlier`] and [`Turn::continues`].
    ///
    /// Nothing is masked yet. The future can be dropped at any point.
    async fn read(&self, plan: &Plan, traces: &[TraceRef]) -> Result<Vec<Turn>>;

    /// Fails if the scan keeps being stopped without getting any further, so that asking for
    /// another attempt would loop for ever. Call it after a scan has been stopped and saved.
    fn check_not_stalled(&self, _progress: &ScanProgress) -> Result<()> {
        Ok(())
    }

    /// Tells the source what another process's scan of the same run found, so that
    /// [`Source::read`] can do less work. It changes no turn, and may be left out.
    fn reuse_scan(&self, _progress: &ScanProgress) {}
}

/// What a finished scan found, besides the index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScanSummary {
    /// The profile that reads the traces which the index does not mark as generic. It is never
    /// [`TraceProfile::Auto`].
    pub profile: TraceProfile,
    /// The address of a trace's page, less the trace's id at its end, if there are such pages.
    pub trace_link: Option<String>,
    /// The number of rows that the server counted in the window's lists but never sent.
    pub missed_rows: u64,
}

impl ScanSummary {
    /// Returns the summary of a source that has no pages for traces and misses no rows.
    fn new(profile: TraceProfile) -> Self {
        Self {
            profile,
            trace_link: None,
            missed_rows: 0,
        }
    }
}
