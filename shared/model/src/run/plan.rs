//! What the `plan` step fixes for a run, so that no later step asks the clock or the agents file.

use chrono::NaiveDate;

use crate::analysis::Forecast;
use crate::collection::{SamplingRule, Scope, Share, TraceFilter, TraceProfile};
use crate::conversation::Dimension;
use crate::export::Layout;
use crate::judging::Metric;
use crate::time::Window;

/// A manual run that names no agent is recorded under this name.
pub const MANUAL_AGENT: &str = "manual";

crate::spelled_enum! {
    /// What a run is for.
    pub enum RunKind {
        /// The run whose file counts for its day.
        Nightly = "nightly",
        /// A rehearsal of the whole job, whose file is published in a separate folder.
        Trial = "trial",
        /// A period that is judged into the ledger, with no file and no audit trace.
        Manual = "manual",
        /// A day that is judged again for the trends, with no file and no audit trace.
        LedgerOnly = "ledger_only",
    }
}

impl RunKind {
    /// Returns whether a run of this kind publishes a file and an audit trace.
    pub fn delivers(self) -> bool {
        matches!(self, Self::Nightly | Self::Trial)
    }

    /// Returns whether the scores of such a run are its day's real ones, unlike a rehearsal's.
    pub fn counts_for_trends(self) -> bool {
        matches!(self, Self::Nightly | Self::LedgerOnly)
    }
}

crate::spelled_enum! {
    /// Where a run's conversations come from.
    pub enum SourceKind {
        Langfuse = "langfuse",
        /// The Agent Framework's session and message tables.
        AgentFramework = "agent_framework",
        /// Files that hold Langfuse's exports, or chat messages.
        File = "file",
        /// The bundled conversations.
        Mock = "mock",
        /// The bundled conversations, drawn differently for each day, with an incident on the last.
        Demo = "demo",
    }
}

impl SourceKind {
    /// Returns whether the source's conversations are made up.
    pub fn is_invented(self) -> bool {
        matches!(self, Self::Mock | Self::Demo)
    }
}

/// What a run reads, samples and delivers.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The agent's id in the agents file.
    pub agent_id: String,
    /// What the run is for.
    pub kind: RunKind,
    /// Where its conversations come from.
    pub source: SourceKind,
    /// The file, folder or address that the file source reads.
    pub input: Option<String>,
    /// The local day that the run stands for.
    pub day: NaiveDate,
    /// Whether one command judges other days too, from the same source.
    pub is_backfill: bool,
    /// The number of days between that day and the night that judges it.
    pub days_back: u64,
    /// The period whose turns are judged.
    pub window: Window,
    /// The names by which traces know the agent. With none, every trace is the agent's.
    pub aliases: Vec<String>,
    /// The rules by which its traces are read.
    pub profile: TraceProfile,
    /// The name of the agent's own profile in `trace_profiles.yaml`, if it has one.
    pub own_profile: Option<String>,
    /// Which of its traces are wanted.
    pub filter: TraceFilter,
    /// The metadata keys that the agent has as dimensions.
    pub metadata_dimensions: Vec<Dimension>,
    /// Whether the deployment is a production one, which judges no test environment unasked.
    pub is_production: bool,
    /// The share of the sessions that is judged.
    pub share: Share,
    /// How far each metric's interval should reach to either side, if that sizes the sample. The
    /// share is then the whole.
    pub precision: Option<f64>,
    /// The agent's own cap on its sessions.
    pub max_sessions: Option<usize>,
    /// The cap that a trial or a manual run was asked for.
    pub limit: Option<usize>,
    /// Whether a day with no session gets an empty file rather than an error.
    pub allow_empty: bool,
    /// Whether the judge is the mock, whose scores go nowhere that people would trust them.
    pub mock_judge: bool,
    /// Whether every verdict is asked for, even one that an earlier run has.
    pub fresh: bool,
    /// The agent's own settings for its judge.
    pub judge: JudgeChoice,
    /// The team's own metrics.
    pub own_metrics: Vec<Metric>,
    /// The dimensions that the team's own categories give.
    pub categories: Vec<Dimension>,
    /// A digest of everything that decides which turns are read, and how. When it changes, `plan`
    /// starts a new run rather than resume this one.
    pub fingerprint: String,
    /// A digest of the part of that which `collect` reads from its own settings, so that it can
    /// refuse to read one run in two ways. A plan in format version 1 has none.
    pub reading_rules: Option<String>,
    /// Where the file goes. A manual run has no file.
    pub delivery: Option<Delivery>,
}

/// What an agent sets for its own judge. Whatever it leaves out is the same for all agents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JudgeChoice {
    /// The path of the rubric for a turn.
    pub trace_prompt: Option<String>,
    /// The path of the rubric for a session.
    pub session_prompt: Option<String>,
    /// The path of the agent's business rules.
    pub policy: Option<String>,
    /// The path of its own metrics.
    pub metrics: Option<String>,
    /// The name of its LLM profile.
    pub llm_profile: Option<String>,
}

/// Where a run's file goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// The folder within the destination.
    pub folder: String,
    /// The file's name, unless the destination turns out to hold the day's file under another.
    pub file_name: String,
    /// The version of the file's contents.
    pub layout: Layout,
    /// Whether a file of that name may be overwritten.
    pub replace: bool,
}

impl Plan {
    /// Returns the plan of a trial that judges every session in `window` and delivers nothing.
    /// Other plans are built from it.
    pub fn new(agent_id: &str, source: SourceKind, day: NaiveDate, window: Window) -> Self {
        Self {
            agent_id: agent_id.to_owned(),
            kind: RunKind::Trial,
            source,
            input: None,
            day,
            is_backfill: false,
            days_back: 1,
            window,
            aliases: Vec::new(),
            profile: TraceProfile::Auto,
            own_profile: None,
            filter: TraceFilter::default(),
            metadata_dimensions: Vec::new(),
            is_production: false,
            share: Share::ALL,
            precision: None,
            max_sessions: None,
            limit: None,
            allow_empty: false,
            mock_judge: false,
            fresh: false,
            judge: JudgeChoice::default(),
            own_metrics: Vec::new(),
            categories: Vec::new(),
            fingerprint: String::new(),
            reading_rules: None,
            delivery: None,
        }
    }

    /// Returns whether the run's file counts for its day.
    pub fn is_nightly(&self) -> bool {
        self.kind == RunKind::Nightly
    }

    /// Returns the dimensions by which the run's scores are split, in the order of showing.
    pub fn dimensions(&self) -> Vec<Dimension> {
        let mut dimensions = [Dimension::BUILT_IN, &self.metadata_dimensions].concat();
        dimensions.retain(|dimension| !self.categories.contains(dimension));
        dimensions.extend_from_slice(&self.categories);
        dimensions
    }

    /// Returns the period that the run judges, unless it judges all that its input holds.
    pub fn period(&self) -> Option<Window> {
        Some(self.window).filter(|window| *window != Window::ALL_TIME)
    }

    /// Returns what decides which traces are the run's.
    pub fn scope(&self) -> Scope<'_> {
        Scope {
            window: self.window,
            aliases: &self.aliases,
            owns_unnamed: self.kind == RunKind::Manual,
            filter: &self.filter,
            is_production: self.is_production,
        }
    }

    /// Returns the rule that picks the run's sessions, before any precision sizes it.
    pub fn sampling_rule(&self) -> SamplingRule<'_> {
        let rule = SamplingRule {
            agent_id: &self.agent_id,
            day: self.day,
            share: self.share,
            limit: self.limit,
        };
        rule.at_most(self.max_sessions)
    }

    /// Returns the rule that picks the run's sessions, in the number that its precision needs.
    pub fn sized_sampling_rule(&self, forecast: &Forecast) -> SamplingRule<'_> {
        let needed = self.precision.map(|wanted| forecast.sessions_for(wanted));
        self.sampling_rule().at_most(needed)
    }

    /// Returns the agent's `percentage`, unless a precision takes its place.
    pub fn percentage(&self) -> Option<f64> {
        match self.precision {
            Some(_) => None,
            None => Some(self.share.fraction()),
        }
    }

    /// Says where the run looks, for a message: `on 2026-08-13`, or `in chats.jsonl`.
    pub fn place(&self) -> String {
        match &self.input {
            Some(input) if self.window == Window::ALL_TIME => format!("in {input}"),
            _ => format!("on {}", self.day),
        }
    }

    /// Returns the run's delivery if it may overwrite its day's file.
    pub fn replacing_delivery(&self) -> Option<&Delivery> {
        self.delivery.as_ref().filter(|delivery| delivery.replace)
    }
}
