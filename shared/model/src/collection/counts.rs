//! The account of a day: how many traces were read, and what became of each.

use std::collections::BTreeMap;

use serde::Serialize;

use super::TraceProfile;
use crate::text::list_counts;

crate::spelled_enum! {
    /// Why a trace of the day is not one of the agent's turns.
    pub enum Exclusion {
        /// This program wrote it.
        Audit = "audit_trace",
        /// It is in one of Langfuse's own environments.
        InternalEnvironment = "internal_environment",
        HealthCheck = "health_check",
        NoCustomerMessage = "no_customer_message",
        /// It is work for the application, such as naming the chat.
        SideTask = "side_task",
        /// Its input has a shape in which the profile finds no message.
        UnknownShape = "unknown_shape",
        /// An experiment wrote it.
        Experiment = "experiment",
        /// Its environment is named like one for tests.
        TestEnvironment = "test_environment",
        /// The agent's `include` or `exclude` leaves it out.
        Filtered = "filtered",
        /// It names an agent that is not among the aliases.
        OtherAgent = "other_agent",
        /// Its trace id or session id does not fit the ledger.
        IdTooLong = "id_too_long",
        SessionTooLong = "session_too_long",
    }
}

/// What a day held.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Collection {
    /// The profile that the agent's traces are read with, which is `Auto` if they need both.
    pub profile: TraceProfile,
    /// The number of traces in the window, whoever they belong to.
    pub traces_read: u64,
    /// The number of the agent's traces that hold a customer's message and have a session. Only
    /// reading a trace shows whether it holds several turns, so each counts once here.
    pub turns: u64,
    /// The number of traces in those sessions that hold only the agent's side of a turn.
    #[serde(skip_serializing_if = "is_zero")]
    pub continuations: u64,
    /// The number of sessions that Langfuse's own `sessionId` names.
    pub native_sessions_read: u64,
    /// The number of sessions that only metadata names.
    pub metadata_sessions_recovered: u64,
    /// The number of the agent's turns that have no session, and so are not judged.
    pub traces_without_session: u64,
    /// The number of traces that were left out, by reason.
    pub excluded: BTreeMap<Exclusion, u64>,
    /// The number of turns of each agent that the traces name, before the aliases filter them.
    pub agents_seen: BTreeMap<String, u64>,
    /// The number of the agent's turns in each environment, before any are left out. It is empty if
    /// all are in the default one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environments_seen: BTreeMap<String, u64>,
    /// The number of traces that each of the agent's settings left out, such as `exclude.tag`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub filtered_by: BTreeMap<String, u64>,
    /// The number of traces of each unknown shape, by the keys of their input.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown_shapes: BTreeMap<String, u64>,
    /// The number of rows that the source counted in the window but never sent.
    #[serde(skip_serializing_if = "is_zero")]
    pub rows_missed: u64,
    /// The address of a trace's page, less the trace's id at its end.
    pub trace_link: Option<String>,
}

/// Some traces that were left out for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// The reason.
    pub reason: Exclusion,
    /// The number of traces.
    pub traces: u64,
    /// The reason in words, to follow "left out for".
    pub why: &'static str,
    /// What was seen, and the setting that changes the outcome, if there is one.
    pub advice: Option<String>,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "left out for {}: {}", self.why, self.traces)?;
        match &self.advice {
            Some(advice) => write!(f, " ({advice})"),
            None => Ok(()),
        }
    }
}

impl Exclusion {
    fn why(self) -> &'static str {
        match self {
            Self::Audit => "being the evaluator's own",
            Self::InternalEnvironment => "being Langfuse's own",
            Self::HealthCheck => "being health checks",
            Self::NoCustomerMessage => "having no customer's message",
            Self::SideTask => "being side tasks, such as naming the chat",
            Self::UnknownShape => "an input of unknown shape",
            Self::Experiment => "being experiments",
            Self::TestEnvironment => "a test environment",
            Self::Filtered => "the agent's include or exclude",
            Self::OtherAgent => "being another agent's",
            Self::IdTooLong => "an id that is too long",
            Self::SessionTooLong => "a session of too many turns",
        }
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Collection {
    /// Returns the number of the agent's sessions, sampled or not.
    pub fn sessions(&self) -> u64 {
        self.native_sessions_read + self.metadata_sessions_recovered
    }

    /// Returns the number of traces that were left out for `reason`.
    pub fn excluded_for(&self, reason: Exclusion) -> u64 {
        self.excluded.get(&reason).copied().unwrap_or(0)
    }

    /// Lists what was left out, and why.
    pub fn left_out(&self) -> Vec<LeftOut> {
        let describe = |(reason, traces): (&Exclusion, &u64)| LeftOut {
            reason: *reason,
            traces: *traces,
            why: reason.why(),
            advice: self.advice(*reason),
        };
        self.excluded.iter().map(describe).collect()
    }

    fn advice(&self, reason: Exclusion) -> Option<String> {
        match reason {
            Exclusion::Experiment | Exclusion::TestEnvironment => Some(format!(
                "turns by environment: {}; to judge one, list it under the agent's \
                 `include.environment`",
                list_counts(&self.environments_seen)
            )),
            Exclusion::Filtered => Some(list_counts(&self.filtered_by)),
            Exclusion::UnknownShape => Some(format!(
                "keys seen: {}; in trace_profiles.yaml, list the message's key under \
                 `generic.user`, or its role under `vocabulary.customer_roles`",
                list_counts(&self.unknown_shapes)
            )),
            Exclusion::OtherAgent => Some(format!(
                "turns by agent: {}; the agent's `aliases` say which are its own",
                list_counts(&self.agents_seen)
            )),
            _ => None,
        }
    }
}
