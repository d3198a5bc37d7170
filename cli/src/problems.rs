//! The lines about a run's problems, which the night's output and `report` share.

use af_views::{GroupingReport, ProblemReport, ProblemWords, ProblemsReport};

/// Returns a line like "Invents a fine: 16 sessions, 10% (6 to 16), growing" for each of the
/// `limit` largest problems.
pub fn headlines(found: &ProblemsReport, limit: usize) -> Vec<String> {
    let Some(GroupingReport { grouping, .. }) = &found.grouping else {
        return Vec::new();
    };
    let mut lines = Vec::new();
    for ProblemReport { problem, .. } in found.problems.iter().take(limit) {
        let figures = ProblemWords::new(problem, grouping);
        lines.push(format!("{}: {figures}", problem.title));
    }
    lines
}

/// Returns what a reader should know about how the problems were grouped, if anything.
pub fn grouping_note(found: &ProblemsReport) -> Option<String> {
    found.grouping.as_ref()?.note()
}
