//! A run's problems with their examples, as text.

use af_model::text::tidy_line;
use af_views::{Example, ProblemsReport};

use crate::problems::{grouping_note, headlines};

/// The short list names this many problems however little room is left, and quotes as many.
const TOP_PROBLEMS: usize = 3;
/// A quote of this length fits on a line of a terminal.
const SHORT_QUOTE_BYTES: usize = 100;
const LONG_QUOTE_BYTES: usize = 200;

/// Lists the largest problems in about `max_lines` lines, and quotes one turn for the first few.
pub fn short(found: &ProblemsReport, max_lines: usize) -> Vec<String> {
    let mut lines = heading(found);
    let all = numbered_headlines(found);
    for (listed, (headline, shown)) in all.into_iter().zip(&found.problems).enumerate() {
        let is_top = listed < TOP_PROBLEMS;
        // The last line is kept for the number of those that are left out.
        if !is_top && lines.len() + 1 >= max_lines {
            lines.push(format!("and {} more", found.problems.len() - listed));
            break;
        }
        lines.push(headline);
        if is_top && let Some(example) = shown.examples.first() {
            lines.extend(exchange(example, SHORT_QUOTE_BYTES));
        }
    }
    lines
}

/// Lists every problem, with all its examples.
pub fn long(found: &ProblemsReport) -> Vec<String> {
    let mut lines = heading(found);
    for (headline, shown) in numbered_headlines(found).into_iter().zip(&found.problems) {
        let problem = &shown.problem;
        lines.extend([String::new(), headline]);
        lines.push(format!(
            "   id {}, {}, first seen on {}",
            problem.id.as_str(),
            problem.kind,
            problem.first_seen
        ));
        for example in &shown.examples {
            lines.push(format!("   trace_id: {}", example.trace_id));
            lines.extend(exchange(example, LONG_QUOTE_BYTES));
            let reasons = example.rationale.as_ref().or(example.problem.as_ref());
            lines.extend(quoted("judge", reasons, LONG_QUOTE_BYTES));
        }
    }
    lines
}

fn heading(found: &ProblemsReport) -> Vec<String> {
    if found.problems.is_empty() {
        return vec!["No problems were found.".to_owned()];
    }
    let mut lines = vec!["PROBLEMS, with their share of the sessions (95% interval)".to_owned()];
    lines.extend(grouping_note(found));
    let mut problems = found.problems.iter();
    if problems.all(|shown| shown.problem.compared_since.is_none()) {
        lines.push("No earlier night can be compared, so there are no trends.".to_owned());
    }
    lines
}

fn numbered_headlines(found: &ProblemsReport) -> Vec<String> {
    let numbered = headlines(found, usize::MAX).into_iter().zip(1..);
    numbered
        .map(|(headline, number): (_, usize)| format!("{number}. {headline}"))
        .collect()
}

fn exchange(example: &Example, max_bytes: usize) -> impl Iterator<Item = String> {
    let customer = quoted("customer", example.customer.as_ref(), max_bytes);
    let agent = quoted("agent", example.agent.as_ref(), max_bytes);
    customer.into_iter().chain(agent)
}

fn quoted(label: &str, text: Option<&String>, max_bytes: usize) -> Option<String> {
    let text = text?;
    let ellipsis = if text.len() > max_bytes { "..." } else { "" };
    Some(format!(
        "     {label}: {}{ellipsis}",
        tidy_line(text, max_bytes)
    ))
}
