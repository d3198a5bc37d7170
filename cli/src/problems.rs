//! The words for a run's problems, which the night's output and `report` share.

use af_model::problems::{Method, Problem, Trend};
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
    problems
        .map(|problem| headline(problem, grouping.is_estimate(problem.origin)))
        .collect()
}

/// Returns a line like "Invents a fine: 16 sessions, 10% (6 to 16), new on 1 Jan, growing".
fn headline(problem: &Problem, is_estimate: bool) -> String {
    let about = if is_estimate { "about " } else { "" };
    let plural = if problem.sessions == 1 { "" } else { "s" };
    // A small share needs a decimal to be told from nothing.
    let decimals = usize::from(problem.low < 0.01);
    let percent = |share: f64| format!("{:.decimals$}", share * 100.0);
    let line = format!(
        "{}: {about}{} session{plural}, {}% ({} to {})",
        problem.title,
        problem.sessions,
        percent(problem.share),
        percent(problem.low),
        percent(problem.high),
    );
    let Some(compared_since) = problem.compared_since else {
        return line;
    };
    let first_seen = problem.first_seen.format("%-d %b");
    let is_recent = problem.first_seen > compared_since;
    match problem.trend {
        Trend::New => format!("{line}, new on {first_seen}"),
        Trend::Growing if is_recent => format!("{line}, new on {first_seen}, growing"),
        Trend::Steady if is_recent => format!("{line}, steady, first seen on {first_seen}"),
        trend => format!("{line}, {trend}"),
    }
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
