//! The words for a run's problems, which the night's output and `report` share.

use af_model::problems::Method;
use af_views::{GroupingReport, ProblemsReport};

/// Returns a line for each of the `limit` largest problems.
pub fn headlines(found: &ProblemsReport, limit: usize) -> Vec<String> {
    let Some(GroupingReport { grouping, .. }) = &found.grouping else {
        return Vec::new();
    };
    let problems = found
        .problems
        .iter()
        .take(limit)
        .map(|shown| &shown.problem);
    problems.map(|problem| problem.headline(grouping)).collect()
}

/// Returns what a reader should know about how the problems were grouped, if anything.
pub fn grouping_note(found: &ProblemsReport) -> Option<String> {
    let GroupingReport { grouping, pending } = found.grouping.as_ref()?;
    match grouping.method {
        Method::KindAndIntent => {
            let mut note = "Problems are grouped by kind and intent, not by the model".to_owned();
            if let Some(reason) = &grouping.note {
                note += &format!(": {}", reason.trim_end_matches('.'));
            }
            if *pending {
                note += ". Running the day again tries once more";
            }
            Some(note + ".")
        }
        Method::Model | Method::Wording if grouping.read_share < 1.0 => Some(format!(
            "The counts are estimated from a random {:.1}% of the sessions that went wrong.",
            grouping.read_share * 100.0
        )),
        Method::Model | Method::Wording | Method::NoSentences => None,
    }
}
