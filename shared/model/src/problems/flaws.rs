//! Decides which turns of a session went wrong. The scores decide that, and a diagnosis only says
//! how.

use super::wording;
use crate::conversation::{Level, NoAnswer};
use crate::ids::ItemId;
use crate::judging::metric::{
    ACCURACY, HALLUCINATION, JUDGE_SCORE, PRECISION, RESOLUTION, SATISFACTION,
};
use crate::judging::{ProblemKind, Verdict};

/// The rubrics give this score to the mildest fault that matters to the customer. For satisfaction,
/// it means that there is no sign either way.
const MIDPOINT: f64 = 0.5;
/// One very long session, such as a bot's, must not use up the sentences that can be grouped.
const MAX_FLAWS_PER_SESSION: usize = 8;

/// A turn with its verdict, and without its text.
#[derive(Clone, Debug, PartialEq)]
pub struct TurnVerdict {
    /// The turn's item.
    pub item_id: ItemId,
    /// What the agent took the customer to want.
    pub intent: Option<String>,
    /// Why it has no answer, if it has none.
    pub no_answer: Option<NoAnswer>,
    /// The verdict, if it is scored. Only the built-in scores and the diagnosis are used.
    pub verdict: Option<Verdict>,
}

/// A session's verdict and those of its turns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionVerdicts {
    /// The turns, in order.
    pub turns: Vec<TurnVerdict>,
    /// The verdict on the whole session, if it is scored.
    pub verdict: Option<Verdict>,
}

/// A turn that went wrong.
pub(super) struct Flaw<'a> {
    pub turn: &'a TurnVerdict,
    /// The level of the verdict that says so.
    pub level: Level,
    /// That verdict's goodness, which is 0 for a turn that the agent did not answer.
    pub goodness: f64,
    pub kind: ProblemKind,
    pub sentence: Option<&'a str>,
}

impl TurnVerdict {
    /// Returns why the agent gave no answer, if that is its own fault.
    pub(super) fn agent_failure(&self) -> Option<NoAnswer> {
        self.no_answer.filter(|reason| reason.is_agent_failure())
    }

    fn flaw(&self) -> Option<Flaw<'_>> {
        let Some(reason) = self.agent_failure() else {
            return Flaw::in_verdict(self.verdict.as_ref()?, Level::Turn, self);
        };
        Some(Flaw {
            turn: self,
            level: Level::Turn,
            goodness: 0.0,
            kind: match reason {
                NoAnswer::AgentError => ProblemKind::AgentError,
                _ => ProblemKind::Blocked,
            },
            sentence: None,
        })
    }
}

impl SessionVerdicts {
    /// Returns whether anything is known about how the agent did in the session.
    pub(super) fn is_judged(&self) -> bool {
        let is_known =
            |turn: &TurnVerdict| turn.verdict.is_some() || turn.agent_failure().is_some();
        self.verdict.is_some() || self.turns.iter().any(is_known)
    }

    /// Returns the session's distinct flaws, the worst first. A turn has at most one.
    pub(super) fn flaws(&self) -> Vec<Flaw<'_>> {
        let mut flaws: Vec<_> = self.turns.iter().filter_map(TurnVerdict::flaw).collect();
        flaws.sort_by(|a, b| a.goodness.total_cmp(&b.goodness));
        self.add_own_flaw(&mut flaws);

        let mut distinct: Vec<Flaw> = Vec::new();
        for flaw in flaws {
            if distinct.len() == MAX_FLAWS_PER_SESSION {
                break;
            }
            if !distinct.iter().any(|kept| kept.is_like(&flaw)) {
                distinct.push(flaw);
            }
        }
        distinct
    }

    /// A bad verdict on the session mostly restates a bad turn, or its result. So it counts only if
    /// no turn went wrong, or if it has a sentence and the worst turn has none.
    fn add_own_flaw<'a>(&'a self, of_turns: &mut Vec<Flaw<'a>>) {
        let own_flaw = |turn| Flaw::in_verdict(self.verdict.as_ref()?, Level::Session, turn);
        let Some(worst) = of_turns.first_mut() else {
            of_turns.extend(self.weakest_turn().and_then(own_flaw));
            return;
        };
        let is_unexplained = worst.sentence.is_none() && worst.turn.agent_failure().is_none();
        if is_unexplained
            && let Some(flaw) = own_flaw(worst.turn)
            && flaw.sentence.is_some()
        {
            *worst = flaw;
        }
    }

    /// Returns the answered turn with the lowest scores. Of equal ones it is the first, since a
    /// session tends to end in goodbyes.
    fn weakest_turn(&self) -> Option<&TurnVerdict> {
        let goodness = |turn: &TurnVerdict| turn.verdict.as_ref().map_or(1.0, Verdict::goodness);
        let answered = self.turns.iter().filter(|turn| turn.no_answer.is_none());
        answered.min_by(|a, b| goodness(a).total_cmp(&goodness(b)))
    }
}

impl<'a> Flaw<'a> {
    /// Returns the flaw that a verdict shows, or `None` if its scores are good.
    fn in_verdict(verdict: &'a Verdict, level: Level, turn: &'a TurnVerdict) -> Option<Self> {
        let kind_from_scores = match level {
            Level::Turn => kind_from_turn_scores(verdict)?,
            Level::Session => kind_from_session_scores(verdict)?,
        };
        Some(Self {
            turn,
            level,
            goodness: verdict.goodness(),
            kind: verdict.diagnosis.kind.unwrap_or(kind_from_scores),
            sentence: verdict.diagnosis.sentence.as_deref(),
        })
    }

    /// Returns whether both flaws say the same thing, so that one of them is enough.
    fn is_like(&self, other: &Self) -> bool {
        match (self.sentence, other.sentence) {
            (Some(sentence), Some(other)) => wording(sentence) == wording(other),
            (None, None) => {
                self.kind == other.kind
                    && self.turn.intent == other.turn.intent
                    && self.turn.no_answer == other.turn.no_answer
            }
            _ => false,
        }
    }
}

fn kind_from_turn_scores(verdict: &Verdict) -> Option<ProblemKind> {
    let score = |metric: &str| verdict.scores.get(metric).copied();
    if score(HALLUCINATION)? >= MIDPOINT {
        Some(ProblemKind::InventedFact)
    } else if score(ACCURACY)? <= MIDPOINT {
        Some(ProblemKind::WrongFact)
    } else if score(JUDGE_SCORE)? <= MIDPOINT {
        Some(ProblemKind::Unhelpful)
    } else {
        None
    }
}

/// A session that is rightly handed over is unresolved too, but its customer is content.
fn kind_from_session_scores(verdict: &Verdict) -> Option<ProblemKind> {
    let score = |metric: &str| verdict.scores.get(metric).copied();
    let satisfaction = score(SATISFACTION)?;
    let is_unresolved = score(RESOLUTION)? == 0.0;
    if satisfaction < MIDPOINT || (is_unresolved && satisfaction == MIDPOINT) {
        Some(ProblemKind::Unhelpful)
    } else if score(PRECISION)? == 0.0 {
        Some(ProblemKind::Other)
    } else {
        None
    }
}
