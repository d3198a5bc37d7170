//! Findings about a day on which many turns have no answer to judge.

use super::{Category, Finding, Measure, Severity, Summary};
use crate::conversation::NoAnswer;
use crate::judging::metric::ANSWER_RATE;
use crate::text::list_counts;

/// A few traces are always late, lost or broken. More than this share points to a fault.
const MAX_USUAL_UNREADABLE_SHARE: f64 = 0.05;

/// Returns a finding if the agent failed in most of the turns that could be read.
pub fn agent_failures(summary: &Summary) -> Option<Finding> {
    let failed = summary.failed_turns();
    let turns = summary.turns_to_answer() - summary.unreadable_turns();
    // The answer rate is the better guide when the failures are all in one outsized session.
    let has_answered_most = summary.mean(ANSWER_RATE).is_some_and(|rate| rate >= 0.5);
    if failed * 2 <= turns || has_answered_most {
        return None;
    }
    let reasons = list_counts(&summary.skipped(NoAnswer::is_agent_failure));
    Some(Finding {
        category: Category::AgentFailures,
        severity: Severity::High,
        title: format!("The agent failed or was blocked in {failed} of {turns} turns"),
        description: format!(
            "Their rows in the file hold zeros, and the other metrics describe only the turns that \
             it answered. The reasons: {reasons}."
        ),
        item_id: None,
        evidence: measure(failed, turns).into(),
    })
}

/// Returns a finding if more turns than usual could not be read.
pub fn unreadable_turns(summary: &Summary) -> Option<Finding> {
    let unreadable = summary.unreadable_turns();
    let turns = summary.turns_to_answer();
    if unreadable as f64 <= turns as f64 * MAX_USUAL_UNREADABLE_SHARE {
        return None;
    }
    let reasons = list_counts(&summary.skipped(NoAnswer::is_unreadable));
    Some(Finding {
        category: Category::Unreadable,
        severity: Severity::High,
        title: format!("{unreadable} of {turns} turns could not be read"),
        description: format!(
            "They have no row in the file, and are in no metric. The reasons: {reasons}. Use \
             `af-evaluator inspect` to see how the traces are read."
        ),
        item_id: None,
        evidence: measure(unreadable, turns).into(),
    })
}

fn measure(unanswered_turns: u64, turns: u64) -> Measure {
    Measure::Unanswered {
        unanswered_turns,
        turns,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::NoVerdict;

    fn of_120_turns(skipped: &[(NoAnswer, u64)]) -> Summary {
        let reasons = skipped.iter();
        Summary {
            turns: 120,
            reasons: reasons
                .map(|(reason, count)| (NoVerdict::Skipped(*reason), *count))
                .collect(),
            ..Summary::default()
        }
    }

    #[test]
    fn closing_messages_count_on_neither_side() {
        let with = |reason, count| of_120_turns(&[(NoAnswer::Closing, 20), (reason, count)]);
        assert_eq!(unreadable_turns(&with(NoAnswer::NotFound, 5)), None);
        assert_eq!(unreadable_turns(&with(NoAnswer::AgentError, 60)), None);
        let finding = unreadable_turns(&with(NoAnswer::TraceGone, 6)).unwrap();
        assert_eq!(finding.title, "6 of 100 turns could not be read");

        assert_eq!(agent_failures(&with(NoAnswer::AgentError, 50)), None);
        assert!(agent_failures(&with(NoAnswer::AgentError, 51)).is_some());
    }
}
