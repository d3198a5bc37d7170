//! A finding: something in a run that deserves a person's attention, with its evidence.

use serde::Serialize;

use super::history::{DimensionChange, ValueChange};
use crate::conversation::{Level, Turn};
use crate::ids::ItemId;
use crate::mask::shown_id;
use crate::stats::regression::{Cause, Regression};
use crate::text::clip;

/// A quote is there to recognise the turn by. The ledger has the whole text.
const MAX_QUOTE_BYTES: usize = 600;

crate::spelled_enum! {
    /// The kinds of finding, in the order in which they are listed within a severity.
    pub enum Category {
        /// A metric is worse than on recent nights.
        Regression = "REGRESSION",
        /// The day has far more or far fewer sessions than recent like days.
        Volume = "VOLUME",
        /// Another model answered for the judge, under the same settings.
        JudgeModel = "JUDGE_MODEL_CHANGED",
        /// The agent failed, or was blocked, in most turns.
        AgentFailures = "AGENT_FAILURES",
        /// Many turns could not be read, and are missing from the file.
        Unreadable = "UNREADABLE_TURNS",
        /// The judge thinks that an answer is invented.
        Hallucination = "HALLUCINATION",
        /// An unhappy customer left with no solution.
        Unresolved = "UNRESOLVED",
        /// An answer states an amount or a date that has no source.
        Ungrounded = "UNGROUNDED_VALUE",
        /// A conversation went in circles.
        Loop = "LOOP",
    }
}

impl Category {
    /// Returns the level of the verdict that explains a finding about a conversation.
    pub fn verdict_level(self) -> Level {
        match self {
            Self::Unresolved | Self::Loop => Level::Session,
            _ => Level::Turn,
        }
    }
}

crate::spelled_enum! {
    /// How urgent a finding is, the most urgent first.
    pub enum Severity {
        High = "HIGH",
        Medium = "MEDIUM",
        Low = "LOW",
    }
}

/// Something that deserves a person's attention.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The kind of finding.
    pub category: Category,
    /// How urgent it is.
    pub severity: Severity,
    /// One line that holds no conversation text, so that it can go into the audit trace.
    pub title: String,
    /// A sentence or two of explanation.
    pub description: String,
    /// The turn that the finding is about, if it is about a conversation.
    pub item_id: Option<ItemId>,
    /// What supports it.
    pub evidence: FindingEvidence,
}

/// What supports a finding. It is empty once the run's text has been purged.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FindingEvidence {
    /// The figure that raised the finding.
    #[serde(flatten)]
    pub measure: Option<Measure>,
    /// What was said, if the finding is about a conversation.
    #[serde(flatten)]
    pub quote: Option<Quote>,
}

impl From<Measure> for FindingEvidence {
    fn from(measure: Measure) -> Self {
        Self {
            measure: Some(measure),
            quote: None,
        }
    }
}

/// The figure that raised a finding.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Measure {
    /// A metric got worse.
    Regression {
        /// The result of the test.
        #[serde(flatten)]
        regression: Regression,
        /// The metric's name.
        metric: String,
        /// The intents that stand out, the largest share of the change first.
        intents: Vec<Cause>,
        /// How the agent's model and release differ from the last good night's.
        changes: Vec<DimensionChange>,
    },
    /// Another model answered for the judge.
    JudgeModel(ValueChange),
    /// The number of sessions is unusual.
    Volume {
        /// The day's sessions.
        sessions: u64,
        /// The sessions of the quietest recent day.
        least: u64,
        /// The sessions of the busiest recent day.
        most: u64,
        /// The number of recent days.
        nights: usize,
    },
    /// Many turns have no answer to judge.
    Unanswered {
        /// The number of those turns.
        unanswered_turns: u64,
        /// The number of turns that they are a share of.
        turns: u64,
    },
    /// An answer seems invented.
    Hallucination {
        /// The turn's hallucination score.
        #[serde(rename = "alucinationScore")]
        score: f64,
    },
    /// A customer left unhappy.
    Unresolved {
        /// The session's satisfaction score.
        #[serde(rename = "inferredCsiScore")]
        satisfaction: f64,
    },
    /// An answer states values that have no source.
    Ungrounded {
        /// The values, as the answer spells them.
        values: String,
    },
    /// A conversation went in circles.
    Loop {
        /// The session's longest series of turns with one intent.
        intent_streak: u64,
    },
}

/// The start of what was said in a turn, and of the judge's reasons.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Quote {
    /// The turn's trace.
    pub trace_id: String,
    /// The turn's session.
    pub session_id: String,
    /// What the customer said.
    pub customer: String,
    /// What the agent answered, if that is known.
    pub agent: Option<String>,
    /// The judge's reasons, if it gave any.
    pub rationale: Option<String>,
}

impl Quote {
    /// Quotes a turn and the rationale of its verdict.
    pub fn new(turn: &Turn, rationale: Option<&str>) -> Self {
        Self {
            trace_id: shown_id(&turn.trace_id),
            session_id: shown_id(&turn.session_id),
            customer: shorten(&turn.user),
            agent: turn.answer.text().map(shorten),
            rationale: rationale.map(shorten),
        }
    }
}

fn shorten(text: &str) -> String {
    clip(text, MAX_QUOTE_BYTES).to_owned()
}
