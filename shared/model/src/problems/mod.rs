//! Says what went wrong in a run: its bad verdicts, grouped into problems that keep their ids from
//! night to night.
//!
//! | Module | Its job |
//! |---|---|
//! | `flaws` | It decides which turns of a session went wrong. |
//! | `survey` | It gathers a run's flaws and their distinct sentences, in bounded memory. |
//! | `naming`, `prompt` | A model assigns those sentences to problems, and names new ones. |
//! | `counting` | It counts each problem's sessions. The model counts nothing. |
//! | `history`, `trend` | They compare each count with the agent's other nights. |
//! | `pool` | It combines the days of a week or a month. |

mod counting;
mod flaws;
mod history;
mod naming;
mod pool;
mod prompt;
mod survey;
mod trend;

use chrono::NaiveDate;
pub use counting::{CountedProblems, Occurrence, count};
pub use flaws::{SessionVerdicts, TurnVerdict};
pub use history::{History, MEMORY};
pub use naming::{Assignments, Naming, NamingCall, TokenAllowance};
pub use pool::{DayProblems, pool};
pub use prompt::{BadAssignment, template};
use serde::Serialize;
pub use survey::{Survey, Surveyor};
pub use trend::Trend;

use crate::judging::ProblemKind;
use crate::text::digest;

/// The limit on a title, which has to fit on a line with its figures.
pub const MAX_TITLE_BYTES: usize = 120;
/// An agent has hundreds of problems at most, so twelve hex digits do not collide.
const ID_DIGITS: usize = 12;

/// The id of one of an agent's problems. It is the same on every night.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct ProblemId(String);

impl ProblemId {
    /// Derives the id from what defines the problem, so that two runs which find it agree.
    fn derive(agent_id: &str, origin: Origin, definition: &str) -> Self {
        Self(digest(&[agent_id, origin.as_str(), definition], ID_DIGITS))
    }

    /// Returns the id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for ProblemId {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

crate::spelled_enum! {
    /// What a problem's turns have in common.
    pub enum Origin {
        /// The judge's sentences about them say the same thing. The title is a model's text.
        Sentences = "sentences",
        /// They have one kind and one intent, and belong to no named problem.
        KindAndIntent = "kind_and_intent",
        /// The agent gave no answer in them, for one reason.
        NoAnswer = "no_answer",
    }
}

/// One problem in one run. The keys of its JSON are an interface.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    /// The problem's id.
    pub id: ProblemId,
    /// What goes wrong, in one line. It is untrusted text.
    pub title: String,
    /// The kind of problem.
    pub kind: ProblemKind,
    /// The number of sampled sessions that have it.
    pub sessions: u64,
    /// Their share of the sampled sessions.
    pub share: f64,
    /// The lower bound of that share's 95% interval.
    pub low: f64,
    /// The upper bound of that interval.
    pub high: f64,
    /// The first day on which the agent is known to have had it.
    pub first_seen: NaiveDate,
    /// How it compares with recent nights.
    pub trend: Trend,
    /// The first of those nights, or `None` if there was none to compare with.
    #[serde(skip)]
    pub compared_since: Option<NaiveDate>,
    /// What its turns have in common.
    #[serde(skip)]
    pub origin: Origin,
}

crate::spelled_enum! {
    /// How the judge's sentences were grouped.
    pub enum Method {
        /// The judge's model assigned them to problems.
        Model = "model",
        /// Equal sentences were put together, because the judge is the mock.
        Wording = "wording",
        /// They were left aside, and the turns were grouped by kind and intent.
        KindAndIntent = "kind_and_intent",
        /// There were none.
        NoSentences = "no_sentences",
    }
}

/// How a run's problems were found. The keys of its JSON are an interface.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Grouping {
    /// How the sentences were grouped.
    pub method: Method,
    /// The number of sampled sessions that have a verdict, or a failure of the agent.
    pub judged_sessions: u64,
    /// The share of the sessions with a sentence whose sentences were grouped. Below 1, the counts
    /// are estimates.
    pub read_share: f64,
    /// Why no model grouped the sentences, if none did.
    pub note: Option<String>,
}

impl Grouping {
    /// Returns whether a count of this origin is scaled up from a sample.
    pub fn is_estimate(&self, origin: Origin) -> bool {
        self.read_share < 1.0 && origin != Origin::NoAnswer
    }

    /// Returns whether two nights would give the same turns to a problem of this origin. A night
    /// without a model has no named problem, and its groups by kind and intent are larger.
    pub fn counts_like(&self, other: &Self, origin: Origin) -> bool {
        let methods = [self.method, other.method];
        origin == Origin::NoAnswer
            || self.method == other.method
            || methods.contains(&Method::NoSentences)
    }

    /// Returns the effective sample size: the number of sessions that, counted in full, would give
    /// a share as precise as one of this origin that is out of `sessions`.
    fn effective_size(&self, sessions: u64, origin: Origin) -> f64 {
        if self.is_estimate(origin) {
            sessions as f64 * self.read_share
        } else {
            sessions as f64
        }
    }
}

/// A run's problems.
#[derive(Clone, Debug, PartialEq)]
pub struct RunProblems {
    /// How they were found.
    pub grouping: Grouping,
    /// The problems. The one with the most sessions is first.
    pub problems: Vec<Problem>,
}

impl RunProblems {
    /// Returns the problem with this id, if the run has it.
    pub fn get(&self, id: &ProblemId) -> Option<&Problem> {
        self.problems.iter().find(|problem| problem.id == *id)
    }
}

/// Returns a text's words in lower case, so that texts which differ only in case, spacing or
/// punctuation are equal.
fn wording(text: &str) -> String {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join(" ")
}

#[cfg(test)]
mod tests;
