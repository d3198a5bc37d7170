//! A run: one agent's window, judged once.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::export::Layout;
use crate::sampling::Share;
use crate::verdict::Metric;
use crate::window::Window;

/// Audit traces are named `judge-job-<agent>` and live in their own environment, so that no run judges them.
pub const AUDIT_NAME_PREFIX: &str = "judge-job-";
pub const AUDIT_ENVIRONMENT: &str = "llm-judge";

crate::spelled_enum! {
    pub enum Status {
        Running = "RUNNING",
        Completed = "COMPLETED",
        /// Finished, with a tolerable few verdicts missing.
        Partial = "PARTIAL",
        Failed = "FAILED",
    }
}

crate::spelled_enum! {
    pub enum Kind {
        /// The run whose file counts for its day.
        Nightly = "nightly",
        /// A rehearsal of the whole job, published apart.
        Trial = "trial",
        /// A period judged into the ledger, with no file and no audit.
        Manual = "manual",
    }
}

crate::spelled_enum! {
    pub enum Source {
        Langfuse = "langfuse",
        /// The framework's session and message tables.
        AgentFramework = "agent_framework",
        /// Langfuse's exports, or chat messages.
        File = "file",
        Mock = "mock",
        /// The mock's conversations, drawn anew for each day, with an incident on the last.
        Demo = "demo",
    }
}

impl Source {
    pub fn is_invented(self) -> bool {
        matches!(self, Self::Mock | Self::Demo)
    }
}

crate::spelled_enum! {
    /// Where a trace keeps its text, answer, intent and evidence.
    #[derive(Default)]
    pub enum Profile {
        #[default]
        Auto = "auto",
        AgentFramework = "agent_framework",
        Generic = "generic",
    }
}

impl Profile {
    /// What `auto` comes to, given whether the day holds the framework's anchor observation.
    pub fn settled(self, saw_anchor: bool) -> Self {
        match self {
            Self::Auto if saw_anchor => Self::AgentFramework,
            Self::Auto => Self::Generic,
            chosen => chosen,
        }
    }
}

crate::spelled_enum! {
    pub enum AuditStage {
        Created = "created",
        Completed = "completed",
        Failed = "failed",
    }
}

crate::spelled_enum! {
    /// The kinds of progress event.
    pub enum Stage {
        RunCreated = "RUN_CREATED",
        RunResumed = "RUN_RESUMED",
        Audit = "LANGFUSE_JOB_AUDIT",
        AuditFailed = "LANGFUSE_JOB_AUDIT_FAILED",
        Collecting = "COLLECTING",
        Collected = "COLLECTED",
        Sampled = "SAMPLED",
        ItemsInserted = "ITEMS_INSERTED",
        BatchStarted = "BATCH_STARTED",
        IdentityMissing = "IDENTITY_MISSING",
        ItemCompleted = "ITEM_COMPLETED",
        ItemFailed = "ITEM_FAILED",
        SessionJudgeCompleted = "SESSION_JUDGE_COMPLETED",
        SessionJudgeFailed = "SESSION_JUDGE_FAILED",
        Completed = "COMPLETED",
        Partial = "PARTIAL",
        Exported = "EXPORTED",
        Uploaded = "GCS_UPLOADED",
        LocalFileDeleted = "LOCAL_FILE_DELETED",
        ScoresPublished = "SCORES_PUBLISHED",
        Failed = "FAILED",
    }
}

/// What `plan` fixes for a run, so that no later step asks the clock or the agents file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub agent_id: String,
    pub kind: Kind,
    pub source: Source,
    /// The file source's file, folder or address.
    pub input: Option<String>,
    pub day: NaiveDate,
    /// Its night is this many days after it.
    pub days_back: u64,
    pub window: Window,
    pub aliases: Vec<String>,
    pub profile: Profile,
    pub share: Share,
    pub limit: Option<usize>,
    pub allow_empty: bool,
    /// Its scores mean nothing, and go nowhere that people would trust them.
    pub mock_judge: bool,
    /// The team's own metrics, for whoever reads the run before it is summed up.
    pub own_metrics: Vec<Metric>,
    /// A digest of the settings that decide which turns are read, and how. A run cannot outlive a change to it.
    pub fingerprint: String,
    /// `None` for a manual run.
    pub delivery: Option<Delivery>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    pub folder: String,
    pub file_name: String,
    pub layout: Layout,
    /// Whether a file of that name may be overwritten.
    pub replace: bool,
}

impl Plan {
    /// Where it looks, for a message: `on 2026-08-13`, or `in chats.jsonl`.
    pub fn place(&self) -> String {
        match &self.input {
            Some(input) if self.window == Window::ALL_TIME => format!("in {input}"),
            _ => format!("on {}", self.day),
        }
    }

    /// Whether it may overwrite its day's file.
    pub fn replaces(&self) -> bool {
        self.delivery
            .as_ref()
            .is_some_and(|delivery| delivery.replace)
    }
}
