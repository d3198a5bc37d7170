//! The account of a day: how many traces were read, and what became of each.

use std::collections::BTreeMap;

use serde::Serialize;

crate::spelled_enum! {
    /// The rules that say where a trace keeps its message, answer, intent and evidence.
    #[derive(Default)]
    pub enum TraceProfile {
        /// Choose one of the others by what the day holds.
        #[default]
        Auto = "auto",
        /// The traces of the Agent Framework.
        AgentFramework = "agent_framework",
        /// Any other trace.
        Generic = "generic",
    }
}

impl TraceProfile {
    /// Replaces `Auto` with a real profile, given whether the day holds the framework's anchor
    /// observation.
    pub fn resolve(self, saw_anchor: bool) -> Self {
        match self {
            Self::Auto if saw_anchor => Self::AgentFramework,
            Self::Auto => Self::Generic,
            chosen => chosen,
        }
    }
}

crate::spelled_enum! {
    /// Why a trace of the day is not one of the agent's turns.
    pub enum Exclusion {
        /// This program wrote it.
        Audit = "audit_trace",
        /// It is in one of Langfuse's own environments.
        InternalEnvironment = "internal_environment",
        HealthCheck = "health_check",
        NoCustomerMessage = "no_customer_message",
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
    /// The profile that the day is read with.
    pub profile: TraceProfile,
    /// The number of traces in the window, whoever they belong to.
    pub traces_read: u64,
    /// The number of the agent's turns that have a session.
    pub turns: u64,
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
    /// The number of rows that the source counted in the window but never sent.
    #[serde(skip_serializing_if = "is_zero")]
    pub rows_missed: u64,
    /// The address of a trace's page, less the trace's id at its end.
    pub trace_link: Option<String>,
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
}
