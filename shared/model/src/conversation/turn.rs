//! A turn: one thing that a customer said, and what came of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Dimension, DimensionValues, DistinctInstructions, TraceRef};
use crate::time::Time;

/// The identity key that the file carries as `uraCallId`. It is never masked, because analysts join
/// on it.
pub const INTERACTION_KEY: &str = "interaction_key";
/// The identity key that the file carries as `sessionId`. It is never masked either.
pub const SESSION_KEY: &str = "session_key";
/// The limit on all of a turn's text together. A prompt shows about a hundredth of that.
pub const MAX_TURN_BYTES: usize = 8 << 20;

crate::spelled_enum! {
    /// The unit of conversation that a verdict or a metric is about.
    pub enum Level {
        Turn = "TRACE",
        Session = "SESSION",
    }
}

impl Level {
    /// Both levels, turns first.
    pub const ALL: [Self; 2] = [Self::Turn, Self::Session];

    /// Returns the key of the level's rubric in a prompt file, which is also the judge's name in
    /// the ledger.
    pub fn judge_name(self) -> &'static str {
        match self {
            Self::Turn => "trace_metrics",
            Self::Session => "session_metrics",
        }
    }

    /// Returns the level's name for people.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Turn => "turn",
            Self::Session => "session",
        }
    }

    /// Parses what [`Level::noun`] returns, in any case.
    pub fn from_noun(text: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|level| level.noun().eq_ignore_ascii_case(text))
            .ok_or_else(|| "use turn or session".to_owned())
    }
}

crate::spelled_enum! {
    /// Why the text that the customer received is not known.
    pub enum NoAnswer {
        /// A guardrail stopped the customer's message.
        InputBlocked = "input_blocked",
        /// A guardrail stopped the agent's answer.
        OutputBlocked = "output_blocked",
        /// The agent's reviewer replaced the answer, and the replacement was not logged.
        ReplacedAtReview = "replaced_at_review",
        /// The agent failed before it answered.
        AgentError = "agent_error",
        /// The trace profile found no answer in the trace.
        NotFound = "answer_not_found",
        /// The trace was in the index, but was gone when it was fetched.
        TraceGone = "trace_gone",
        /// The trace is past a size limit.
        TooLarge = "too_large",
        /// The customer only said thanks or goodbye, which needs no answer.
        Closing = "closing_message",
    }
}

impl NoAnswer {
    /// Returns whether the agent is to blame. Only such a turn has a row in the file, and counts
    /// against the answer rate.
    pub fn is_agent_failure(self) -> bool {
        match self {
            Self::InputBlocked
            | Self::OutputBlocked
            | Self::ReplacedAtReview
            | Self::AgentError => true,
            Self::NotFound | Self::TraceGone | Self::TooLarge | Self::Closing => false,
        }
    }

    /// Returns whether the agent may well have answered, and it is this program that cannot tell.
    pub fn is_unreadable(self) -> bool {
        !self.is_agent_failure() && self != Self::Closing
    }
}

/// What the agent answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The customer received this text.
    Delivered(String),
    /// There is no text to judge.
    Missing(NoAnswer),
}

impl Answer {
    /// Returns the text that the customer received, if it is known.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Delivered(text) => Some(text),
            Self::Missing(_) => None,
        }
    }

    /// Returns the answer as a judge reads it, whether the judge is a model or a person.
    pub fn shown(&self) -> String {
        match self {
            Self::Delivered(text) => text.clone(),
            Self::Missing(NoAnswer::Closing) => "[no reply to this closing message]".to_owned(),
            Self::Missing(reason) if reason.is_agent_failure() => {
                format!("[the agent gave no reply: {reason}]")
            }
            Self::Missing(reason) => format!("[reply not recorded: {reason}]"),
        }
    }

    /// Returns whether the turn says anything about the agent. Any other turn has no row in the
    /// file, and a session of only such turns has no verdict.
    pub fn is_assessable(&self) -> bool {
        match self {
            Self::Delivered(_) => true,
            Self::Missing(reason) => reason.is_agent_failure(),
        }
    }
}

crate::spelled_enum! {
    /// Where a piece of evidence came from. The spelling is its tag in a prompt.
    pub enum EvidenceKind {
        ToolResult = "tool_result",
        FailedTool = "failed_tool",
        Retrieved = "retrieved_text",
        /// The agent looked something up, and what came back was not logged.
        Unrecorded = "unrecorded_result",
    }
}

/// Something that the agent had in hand when it answered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Evidence {
    /// Where it came from.
    pub kind: EvidenceKind,
    /// The name of the tool or the retriever.
    pub name: String,
    /// What the agent passed to it. It is empty if that is not known.
    pub arguments: String,
    /// What it returned, or its error.
    pub text: String,
}

impl Evidence {
    /// Makes a piece of evidence whose arguments are not known.
    pub fn new(kind: EvidenceKind, name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            arguments: String::new(),
            text: text.into(),
        }
    }
}

/// Where in a trace one part of a turn was found. `inspect` shows it, and it is never stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provenance {
    /// The part, such as `answer`.
    pub part: &'static str,
    /// The place, in words.
    pub place: String,
}

/// One thing that a customer said, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    /// The id of the trace that holds the turn.
    pub trace_id: String,
    /// The id of the turn's session, as the source spells it.
    pub session_id: String,
    /// When the turn began.
    pub at: Time,
    /// Whether the source gave that time. If it did not, `at` only keeps the turns in order.
    pub time_is_known: bool,
    /// The trace's environment in Langfuse, which a score that is sent there has to repeat.
    pub environment: Option<String>,
    /// The agent's own id for the message.
    pub message_id: Option<String>,
    /// The turn's intent, channel and other dimensions.
    pub dimensions: DimensionValues,
    /// The values of the keys that `identity.yaml` lists.
    pub identity: BTreeMap<String, String>,
    /// The agent's system message, which many turns share.
    pub instructions: Option<Arc<str>>,
    /// The session's turns from before the run's window, in order. Only a session's first turn has
    /// any. They are context for the judge, and have no item, verdict or instructions of their own.
    pub earlier: Vec<Turn>,
    /// Whether the session goes on after the run's window. Only its last turn says so.
    pub continues: bool,
    /// What the customer said.
    pub user: String,
    /// What the agent answered.
    pub answer: Answer,
    /// What the agent had in hand when it answered.
    pub evidence: Vec<Evidence>,
    /// The number of characters in the turn's input, which is `promptLength` in layout v2.
    pub input_chars: u64,
    /// The agent's prompt tokens, or the nearest measure that was logged, which is `promptLength`
    /// in layout v1.
    pub prompt_size: u64,
    /// The session's longest series of turns with one intent, which is `loop` in layout v2.
    pub intent_streak: u64,
    /// Whether the customer keeps sending this message, which is `loop` in layout v1.
    pub repeated: bool,
    /// The amounts and dates in the answer that nothing before it holds.
    pub ungrounded: Vec<String>,
    /// Where each part was found.
    pub read_from: Vec<Provenance>,
}

impl Turn {
    /// Returns a turn of which only the index entry is known.
    pub fn unread(trace: &TraceRef) -> Self {
        Self {
            trace_id: trace.trace_id.clone(),
            session_id: trace.session_id.clone(),
            at: trace.at,
            time_is_known: true,
            environment: None,
            message_id: None,
            dimensions: DimensionValues::default(),
            identity: BTreeMap::new(),
            instructions: None,
            earlier: Vec::new(),
            continues: false,
            user: String::new(),
            answer: Answer::Missing(NoAnswer::TraceGone),
            evidence: Vec::new(),
            input_chars: 0,
            prompt_size: 0,
            intent_streak: 0,
            repeated: false,
            ungrounded: Vec::new(),
            read_from: Vec::new(),
        }
    }

    /// Returns a turn that holds only a message and its answer, and belongs to no trace.
    pub fn example(user: &str, answer: &str) -> Self {
        let trace = TraceRef::new("t", "s", Time::UNIX_EPOCH);
        Self {
            user: user.to_owned(),
            answer: Answer::Delivered(answer.to_owned()),
            time_is_known: false,
            ..Self::unread(&trace)
        }
    }

    /// Returns the turn's intent, if it is known.
    pub fn intent(&self) -> Option<&str> {
        self.dimensions.get(&Dimension::INTENT)
    }

    /// Iterates over the message, each tool's arguments and result, and the answer, in that order.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let evidence = self
            .evidence
            .iter()
            .flat_map(|evidence| [&*evidence.arguments, &*evidence.text]);
        std::iter::once(&*self.user)
            .chain(evidence)
            .chain(self.answer.text())
    }

    /// Returns whether the agent looked something up whose result was not logged.
    pub fn has_unrecorded_evidence(&self) -> bool {
        let mut kinds = self.evidence.iter().map(|evidence| evidence.kind);
        kinds.any(|kind| kind == EvidenceKind::Unrecorded)
    }

    /// Returns whether the turn's text is past the size limit.
    pub fn is_too_large(&self) -> bool {
        let instructions = self.instructions.as_deref().unwrap_or_default();
        self.own_bytes() + instructions.len() > MAX_TURN_BYTES
    }

    fn own_bytes(&self) -> usize {
        self.texts().map(str::len).sum()
    }

    /// Drops the turn's text, and marks it as too large to judge. It keeps its ids.
    pub fn skip_as_too_large(&mut self) {
        self.user = "[too large to read]".to_owned();
        self.instructions = None;
        self.evidence = Vec::new();
        self.answer = Answer::Missing(NoAnswer::TooLarge);
    }

    /// Returns whether both turns are of one session.
    pub fn same_session(&self, other: &Self) -> bool {
        self.session_id == other.session_id
    }
}

/// Returns the size of all the turns' text. Instructions that turns share count once.
pub fn text_bytes(turns: &[Turn]) -> usize {
    let instructions = DistinctInstructions::of(turns).texts;
    let instruction_bytes: usize = instructions.iter().map(|text| text.len()).sum();
    let turn_bytes: usize = with_earlier(turns).map(Turn::own_bytes).sum();
    instruction_bytes + turn_bytes
}

/// Iterates over some turns, with each session's turns from before the window in their place.
pub fn with_earlier(turns: &[Turn]) -> impl Iterator<Item = &Turn> {
    turns
        .iter()
        .flat_map(|turn| turn.earlier.iter().chain([turn]))
}

/// Returns the session's id in the file: its [`SESSION_KEY`] if a turn carries one, and otherwise
/// the source's id.
pub fn exported_session_id(session: &[Turn]) -> &str {
    let key = session
        .iter()
        .find_map(|turn| turn.identity.get(SESSION_KEY));
    let source_id = session.first().map(|turn| &turn.session_id);
    key.or(source_id).map_or("", String::as_str)
}
