//! What a bad verdict says went wrong. The `problems` module groups these.

use serde::Serialize;

use super::Metric;
use crate::text::{fold_key, tidy_line};

/// The judge is asked for a dozen words. The limit bounds what a longer sentence costs to group.
pub const MAX_SENTENCE_BYTES: usize = 200;

crate::spelled_enum! {
    /// The kinds of problem.
    pub enum ProblemKind {
        /// The agent states something that has no support.
        InventedFact = "invented_fact",
        /// The agent states something that its evidence contradicts.
        WrongFact = "wrong_fact",
        /// The agent claims an action that was not done.
        FalseAction = "false_action",
        /// The agent breaks its instructions.
        PolicyBreach = "policy_breach",
        /// A tool failed, or was used wrongly.
        ToolFailure = "tool_failure",
        /// The agent misread the customer.
        Misunderstanding = "misunderstanding",
        /// The customer did not get what they needed.
        Unhelpful = "unhelpful",
        /// Something else went wrong.
        Other = "other",
        /// The agent failed before it answered. Code finds this, not the judge.
        AgentError = "agent_error",
        /// A guardrail or a reviewer stopped the turn. Code finds this too.
        Blocked = "blocked",
    }
}

impl ProblemKind {
    /// The kinds that the judge chooses from.
    pub const JUDGED: [Self; 8] = [
        Self::InventedFact,
        Self::WrongFact,
        Self::FalseAction,
        Self::PolicyBreach,
        Self::ToolFailure,
        Self::Misunderstanding,
        Self::Unhelpful,
        Self::Other,
    ];

    /// Returns the title of a problem of which only the kind is known.
    pub fn title(self) -> &'static str {
        match self {
            Self::InventedFact => "Invents a fact",
            Self::WrongFact => "States a wrong fact",
            Self::FalseAction => "Claims an action that was not done",
            Self::PolicyBreach => "Breaks its instructions",
            Self::ToolFailure => "A tool fails",
            Self::Misunderstanding => "Misunderstands the customer",
            Self::Unhelpful => "Does not help",
            Self::Other => "Another fault",
            Self::AgentError => "Fails before it answers",
            Self::Blocked => "Is blocked",
        }
    }
}

/// What the judge says went wrong. Either part can be missing, and a good verdict needs neither.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Diagnosis {
    /// The kind of problem.
    #[serde(rename = "problem_kind")]
    pub kind: Option<ProblemKind>,
    /// One line on what went wrong. A customer can steer the judge, so it is untrusted text.
    #[serde(rename = "problem")]
    pub sentence: Option<String>,
}

impl Diagnosis {
    /// Makes a diagnosis from what the judge wrote, and leaves out a part that cannot be used.
    pub fn new(kind: &str, sentence: &str) -> Self {
        let kind = fold_key(kind);
        let mut kinds = ProblemKind::JUDGED.into_iter();
        let sentence = tidy_line(sentence, MAX_SENTENCE_BYTES);
        Self {
            kind: kinds.find(|known| fold_key(known.as_str()) == kind),
            sentence: Some(sentence).filter(|sentence| says_something(sentence)),
        }
    }
}

/// Returns false for the ways in which models spell null inside a string.
fn says_something(sentence: &str) -> bool {
    let letters = sentence
        .to_lowercase()
        .replace(|c: char| !c.is_alphabetic(), "");
    !matches!(&*letters, "" | "null" | "none" | "na" | "nenhum")
}

/// The keys of a diagnosis in a reply.
#[derive(Clone, Copy)]
pub(super) struct DiagnosisKeys {
    pub kind: &'static str,
    pub sentence: &'static str,
}

impl DiagnosisKeys {
    pub const USUAL: Self = Self {
        kind: "kind",
        sentence: "problem",
    };
    const SPARE: Self = Self {
        kind: "kind_of_fault",
        sentence: "what_went_wrong",
    };

    /// Returns the usual keys, unless a team has given one of those names to a metric.
    pub fn beside(metrics: &[Metric]) -> Self {
        let Self { kind, sentence } = Self::USUAL;
        let has_usual_key = |metric: &Metric| {
            let name = fold_key(&metric.name);
            name == kind || name == sentence
        };
        if metrics.iter().any(has_usual_key) {
            Self::SPARE
        } else {
            Self::USUAL
        }
    }
}
