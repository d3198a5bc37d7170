//! What a digest says about one run. It quotes no conversation.

use af_model::analysis::Finding;
use af_model::judging::metric::JUDGE_SCORE;
use af_model::judging::{Metric, Spend};
use af_model::problems::RunProblems;
use af_model::run::{Phase, Run};
use af_model::text::digest;
use af_views::{ProblemWords, Report};
use chrono::NaiveDate;

/// A chat message is read at a glance, so it names this many of a run's alarms and of its problems.
const MAX_NAMED: usize = 3;
/// An error's own words end at the first of these. What follows can be another service's text,
/// which can quote a conversation.
const END_OF_CAUSE: [&str; 7] = [": ", ". ", " (", "`", "\"", "{", "\n"];

/// How urgently a run needs a person. The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Failed,
    Alarmed,
    Delivered,
}

/// One run, in words.
#[derive(Clone, Debug)]
pub struct Entry {
    pub agent_id: String,
    pub day: NaiveDate,
    pub urgency: Urgency,
    /// What became of the day.
    pub outcome: String,
    /// Further lines, the most important first. They hold untrusted text.
    pub details: Vec<String>,
    pub spend: Spend,
    /// A hash that changes only when there is something new to say about the day.
    pub state: String,
}

impl Entry {
    pub fn new(
        run: &Run,
        report: &Report,
        findings: &[Finding],
        problems: Option<&RunProblems>,
    ) -> Self {
        let mut entry = Self {
            agent_id: run.plan.agent_id.clone(),
            day: run.plan.day,
            urgency: Urgency::Failed,
            outcome: String::new(),
            details: Vec::new(),
            spend: report.usage,
            state: String::new(),
        };
        if !run.is_finished() {
            let cause = cause_of(report.error.as_deref().unwrap_or_default());
            entry.outcome = format!("FAILED {}, and has no new file", stage_of(run));
            entry.details = vec![
                cause.to_owned(),
                format!("af-evaluator progress {}", run.id),
            ];
            // Another attempt can have a new run and other counts, and still be the same failure.
            let kind_of_cause = cause.replace(|c: char| c.is_ascii_digit(), "");
            entry.state = digest(&[&entry.outcome, &kind_of_cause], 16);
            return entry;
        }

        entry.outcome = delivery_of(report);
        entry.details = alarm_lines(findings);
        entry.urgency = if entry.details.is_empty() {
            Urgency::Delivered
        } else {
            Urgency::Alarmed
        };
        if let Some(found) = problems {
            for problem in found.problems.iter().take(MAX_NAMED) {
                let figures = ProblemWords::new(problem, &found.grouping);
                entry
                    .details
                    .push(format!("Problem: {}: {figures}", problem.title));
            }
        }
        // A finished run's figures are final.
        entry.state = run.id.to_string();
        entry
    }
}

fn stage_of(run: &Run) -> &'static str {
    match run.phase {
        Phase::Indexing => "while reading the day",
        Phase::Judging { .. } => "while judging",
        Phase::Judged { .. } | Phase::Finished(_) => "while delivering",
    }
}

/// Returns the words with which an error begins, which are this program's own.
fn cause_of(error: &str) -> &str {
    let ends = END_OF_CAUSE.iter().filter_map(|mark| error.find(mark));
    error[..ends.min().unwrap_or(error.len())].trim_end()
}

fn delivery_of(report: &Report) -> String {
    let mut text = "delivered".to_owned();
    if let Some(summary) = &report.summary {
        let plural = if summary.sessions == 1 { "" } else { "s" };
        text += &format!(", {} session{plural}", summary.sessions);
        if let Some(score) = summary.metrics.get(JUDGE_SCORE) {
            text += &format!(", {} {score}", Metric::title_of(JUDGE_SCORE));
        }
    }
    if let Some(cost) = report.usage.cost {
        text += &format!(", cost {cost:.4}");
    }
    text
}

/// Names the findings about the whole run. Those about one conversation quote it.
fn alarm_lines(findings: &[Finding]) -> Vec<String> {
    let of_run = findings.iter().filter(|finding| finding.item_id.is_none());
    let mut lines: Vec<_> = of_run
        .map(|finding| format!("{}: {}", finding.category, finding.title))
        .collect();
    if lines.len() > MAX_NAMED + 1 {
        let left_out = lines.split_off(MAX_NAMED).len();
        lines.push(format!("and {left_out} more alarms"));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_cut_before_anything_that_it_quotes() {
        for error in [
            "the judge refused the key: HTTP 401: my bill is wrong. Check LLM_API_KEY",
            "the judge refused the key (my bill is wrong)",
            "the judge refused the key `my bill is wrong`: check it",
            "the judge refused the key {\"message\": \"my bill is wrong\"}",
            "the judge refused the key",
        ] {
            assert_eq!(cause_of(error), "the judge refused the key");
        }
    }
}
