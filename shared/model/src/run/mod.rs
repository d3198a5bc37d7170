//! A run: one agent's window, judged once. This module says what is fixed about a run when it is
//! planned, which phases it goes through, and how the runs of a day relate to each other.

pub mod catch_up;
pub mod claim;
mod days;
mod event;
pub mod file_name;
mod plan;
mod row_count;
pub(crate) mod state;
mod stored;

pub use days::{DayRuns, by_day};
pub use event::{AUDIT_ENVIRONMENT, AUDIT_NAME_PREFIX, AuditStage, EventKind};
pub use plan::{Delivery, JudgeChoice, MANUAL_AGENT, Plan, RunKind, SourceKind};
pub use row_count::RowCount;
pub use state::{
    Audit, Failure, Finished, ItemCounts, LEASE, Phase, PublishedFile, Run, RunStatus, Sample,
};
pub use stored::{PythonRun, StoredRun};
