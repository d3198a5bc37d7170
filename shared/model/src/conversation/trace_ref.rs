//! What the index knows of a trace, which is enough to sample it and to fetch it.

use crate::time::Time;

crate::spelled_enum! {
    /// The rules that say where a trace keeps its message, answer, intent and evidence.
    #[derive(Default)]
    pub enum TraceProfile {
        /// Each trace is read with whichever of the others fits it.
        #[default]
        Auto = "auto",
        /// The traces of the Agent Framework.
        AgentFramework = "agent_framework",
        /// Any other trace.
        Generic = "generic",
    }
}

impl TraceProfile {
    /// Returns the profile for a day's traces that are not known to be generic, given whether the
    /// day holds the framework's anchor observation.
    pub fn resolve(self, saw_anchor: bool) -> Self {
        match self {
            Self::Auto if saw_anchor => Self::AgentFramework,
            Self::Auto => Self::Generic,
            chosen => chosen,
        }
    }
}

crate::spelled_enum! {
    /// Where a trace lies in relation to a run's window.
    #[derive(Default)]
    pub enum Placement {
        /// Its turns are context for those of its session that are in the window.
        Before = "before",
        /// Its turns are judged.
        #[default]
        Within = "within",
        /// Its turns only show that its session goes on.
        After = "after",
    }
}

/// A trace before it is read. It usually holds one turn, but can hold several, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceRef {
    /// The trace's id.
    pub trace_id: String,
    /// The id of its session, as the source spells it.
    pub session_id: String,
    /// When it began.
    pub at: Time,
    /// The profile that reads it. With `Auto`, that is the profile of its whole day.
    pub profile: TraceProfile,
    /// Where it lies in relation to the run's window.
    pub placement: Placement,
}

impl TraceRef {
    /// Makes the reference to a trace that is in the window.
    pub fn new(trace_id: impl Into<String>, session_id: impl Into<String>, at: Time) -> Self {
        Self {
            trace_id: trace_id.into(),
            session_id: session_id.into(),
            at,
            profile: TraceProfile::Auto,
            placement: Placement::Within,
        }
    }

    /// Returns whether the trace is in the window, and not in one of its margins.
    pub fn is_within_window(&self) -> bool {
        self.placement == Placement::Within
    }

    /// Returns whether both traces are of one session.
    pub fn same_session(&self, other: &Self) -> bool {
        self.session_id == other.session_id
    }
}
