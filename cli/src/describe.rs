//! The words for a run that several commands share.

use std::collections::BTreeMap;

use af_model::analysis::{Summary, history, unanswered};
use af_model::collection::{Collection, Exclusion};
use af_model::judging::{BUILT_IN_METRICS, Metric};
use af_model::run::SourceKind;
use af_model::stats::regression::{MIN_NIGHTS, MIN_SESSIONS, Untested};
use af_model::text::list_counts;
use af_views::Report;

use crate::output::or_dash;

/// Returns a run's status, and says so if it is a trial.
pub fn status(report: &Report) -> String {
    if report.trial {
        format!("{} (trial)", report.status)
    } else {
        report.status.to_string()
    }
}

/// Returns a mean with two decimals, or a dash if there is none.
pub fn mean(mean: Option<f64>) -> String {
    or_dash(mean.map(|mean| format!("{mean:.2}")))
}

/// Returns the heading of a metric's column.
pub fn heading(metric: &str) -> String {
    Metric::title_of(metric).to_uppercase()
}

/// Returns each metric's name once: the built-in ones in their order, and then the rest.
pub fn in_metric_order<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut names: Vec<_> = names.map(String::as_str).collect();
    names.sort_by_key(|name| {
        let built_in = BUILT_IN_METRICS
            .iter()
            .position(|metric| metric.name == *name);
        (built_in.unwrap_or(usize::MAX), *name)
    });
    names.dedup();
    names
}

/// Says what a day held besides the agent's turns, a sentence each.
pub fn left_out(collection: &Collection) -> Vec<String> {
    let mut sentences = Vec::new();
    if !collection.environments_seen.is_empty() {
        let environments = list_counts(&collection.environments_seen);
        sentences.push(format!("Turns by environment: {environments}."));
    }
    if collection.traces_without_session > 0 {
        let turns = collection.traces_without_session;
        sentences.push(format!("Turns left out for having no session: {turns}."));
    }
    for left_out in collection.left_out() {
        sentences.push(format!("Traces {left_out}."));
    }
    sentences
}

/// Returns whatever a reader of the run's numbers should also know, a line each.
pub fn notes(report: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(file) = &report.output_file {
        notes.push(format!("file: {file}"));
    }
    if report.usage.usage.tokens() > 0 {
        notes.push(format!("judge: {}", report.usage));
    }
    if let Some(summary) = &report.summary {
        notes.extend(summary_notes(report, summary));
    }
    if let Some(collection) = &report.collection {
        notes.extend(collection_notes(report, collection));
    }
    match &report.error {
        Some(warning) if report.is_finished() => notes.push(format!("warning: {warning}")),
        Some(error) => {
            notes.push(format!("error: {error}"));
            if report.trial {
                notes.push("running a trial again starts a new run".to_owned());
            }
        }
        None => {}
    }
    notes
}

fn summary_notes(report: &Report, summary: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    if !summary.regressed.is_empty() {
        let names = summary.regressed.iter();
        let titles: Vec<_> = names.map(|name| Metric::title_of(name)).collect();
        notes.push(format!(
            "worse than on recent nights: {}",
            titles.join(", ")
        ));
    }
    for finding in history::day_findings(summary) {
        notes.push(format!("warning: {}", finding.title));
    }
    notes.extend(alarms_off_notes(summary));
    let warnings = [unanswered::agent_failures, unanswered::unreadable_turns];
    for finding in warnings.iter().filter_map(|find| find(summary)) {
        notes.push(format!("warning: {}", finding.title));
    }

    let without_row = summary.skipped(|reason| !reason.is_agent_failure());
    let mut with_zeros = summary.reasons.clone();
    with_zeros.retain(|reason, _| !without_row.contains_key(reason));
    if !with_zeros.is_empty() {
        let reasons = list_counts(&with_zeros);
        let rows = summary.zero_filled_rows;
        notes.push(match report.output_file {
            Some(_) => format!("rows with zeros for a missing verdict: {rows} ({reasons})"),
            None => format!("unscored or skipped: {reasons}"),
        });
    }
    if !without_row.is_empty() {
        let reasons = list_counts(&without_row);
        notes.push(format!("turns with no row and no score: {reasons}"));
    }

    if summary.outsized_sessions > 0 {
        notes.push(format!(
            "sessions so long that each counts as an ordinary one in the means: {}",
            summary.outsized_sessions
        ));
    }

    let gaps = [
        (
            "the agent's evidence was not recorded",
            summary.blind_verdicts,
        ),
        ("the conversation was cut to fit", summary.cut_verdicts),
    ];
    for (gap, verdicts) in gaps.into_iter().filter(|(_, verdicts)| *verdicts > 0) {
        notes.push(format!("verdicts for which {gap}: {verdicts}"));
    }
    if summary.reused_verdicts > 0 {
        let verdicts = summary.reused_verdicts;
        notes.push(format!(
            "verdicts reused from earlier runs (--fresh asks again): {verdicts}"
        ));
    }
    notes
}

/// Says which metrics were not tested for a regression, and why.
fn alarms_off_notes(summary: &Summary) -> Vec<String> {
    let mut by_reason = BTreeMap::<Untested, Vec<&String>>::new();
    for (metric, reason) in &summary.alarms_off {
        by_reason.entry(*reason).or_default().push(metric);
    }
    let mut notes = Vec::new();
    for (reason, metrics) in by_reason {
        let mut note = "alarms are off".to_owned();
        if metrics.len() < summary.definitions().count() {
            let names = in_metric_order(metrics.into_iter());
            let titles: Vec<_> = names.into_iter().map(Metric::title_of).collect();
            note += &format!(" for {}", titles.join(", "));
        }
        note += &match reason {
            Untested::TooLittleHistory => {
                format!(": too little history; they need {MIN_NIGHTS} good nights with this judge")
            }
            Untested::TooFewSessions => format!(": they need {MIN_SESSIONS} scored sessions"),
        };
        notes.push(note);
    }
    notes
}

fn collection_notes(report: &Report, collection: &Collection) -> Vec<String> {
    let mut notes = Vec::new();
    if collection.traces_without_session > 0 {
        let turns = collection.traces_without_session;
        notes.push(format!("turns left out for having no session: {turns}"));
    }
    for left_out in collection.left_out() {
        // In Langfuse, these are simply not the agent's conversations.
        let is_routine = match left_out.reason {
            Exclusion::Audit | Exclusion::InternalEnvironment | Exclusion::HealthCheck => true,
            Exclusion::NoCustomerMessage => report.source != SourceKind::File.as_str(),
            _ => false,
        };
        if !is_routine {
            notes.push(format!("turns {left_out}"));
        }
    }
    let has_listed_environments = [Exclusion::Experiment, Exclusion::TestEnvironment]
        .into_iter()
        .any(|reason| collection.excluded_for(reason) > 0);
    if collection.environments_seen.len() > 1 && !has_listed_environments {
        let environments = list_counts(&collection.environments_seen);
        notes.push(format!("turns by environment: {environments}"));
    }
    if collection.rows_missed > 0 {
        notes.push(format!(
            "rows that Langfuse counted but did not send: {}",
            collection.rows_missed
        ));
    }
    notes
}
