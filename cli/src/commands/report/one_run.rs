//! One run's problems, metrics and findings, as text.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use af_model::analysis::{DimensionMetric, Finding, Measure, Summary};
use af_model::conversation::Dimension;
use af_model::judging::Metric;
use af_model::judging::metric::{HALLUCINATION, JUDGE_SCORE, RESOLUTION};
use af_model::stats::Estimate;
use af_model::text::{clip, list_counts, one_line};

use super::{FullReport, problem_list};
use crate::describe::{heading, in_metric_order, notes, status};
use crate::output::{lines, or_dash, table};

/// A dimension's table shows these metrics, for the values with the most turns.
const METRICS_BY_DIMENSION: [&str; 3] = [JUDGE_SCORE, HALLUCINATION, RESOLUTION];
const MAX_VALUES_PRINTED: usize = 10;
const MAX_QUOTE_BYTES: usize = 200;
/// Without `--all`, a report aims to fit a screen of this many lines.
pub const SCREEN_LINES: usize = 40;
/// It then names this many of the findings about the whole run.
const MAX_FINDINGS_NAMED: usize = 5;

pub fn describe(full: &FullReport, show_all: bool) -> String {
    let report = &full.report;
    let mut text = format!(
        "{}, {}: {}, run {}\n",
        report.agent_id,
        or_dash(report.day),
        status(report),
        report.run_id
    );
    let Some(summary) = &report.summary else {
        text += &lines(notes(report));
        return text + "\nThis run is the Python evaluator's, and has no metrics.";
    };
    if !report.is_finished() {
        text += "The run is not finished. These are its verdicts so far, which lean to the start \
                 of the day.\n";
    }

    let figures = if show_all {
        all_figures(full, summary)
    } else {
        main_figures(full, summary)
    };
    let rest = format!("{figures}\n{}", lines(notes(report)));
    if show_all {
        return format!(
            "{text}\n{}\n{rest}",
            lines(problem_list::long(&full.problems))
        );
    }
    let frame = |problems: &str| {
        format!("{text}\n{problems}\n{rest}--all shows every problem, example, finding and table.")
    };
    let room = SCREEN_LINES.saturating_sub(frame("").lines().count());
    frame(&lines(problem_list::short(&full.problems, room)))
}

/// Names the findings about the whole run, and gives the metrics.
fn main_figures(full: &FullReport, summary: &Summary) -> String {
    let of_run = full.findings.iter().filter(|found| found.item_id.is_none());
    let mut text = lines(of_run.take(MAX_FINDINGS_NAMED).map(finding_heading));
    if !text.is_empty() {
        text += "\n";
    }
    text + &metrics_of(summary)
}

fn all_figures(full: &FullReport, summary: &Summary) -> String {
    let mut text = metrics_of(summary);
    let others = full.dimension_metrics.iter().map(|split| &split.dimension);
    let own: BTreeSet<_> = others
        .filter(|dimension| !dimension.is_built_in())
        .collect();
    for dimension in Dimension::BUILT_IN.iter().chain(own) {
        if let Some(table) = dimension_table(dimension, &full.dimension_metrics) {
            text += &format!("\n{table}");
        }
    }
    text += &format!("\nFlagged: {}\n", list_counts(&summary.flagged));

    // A turn appears once: as an example of its problem, or else under its most severe finding.
    let examples = full
        .problems
        .problems
        .iter()
        .flat_map(|shown| &shown.examples);
    let mut shown_turns: HashSet<_> = examples.map(|example| &example.item_id).collect();
    for finding in &full.findings {
        let item_id = finding.item_id.as_ref();
        if item_id.is_none_or(|item_id| shown_turns.insert(item_id)) {
            text += &describe_finding(finding);
        }
    }
    text
}

fn metrics_of(summary: &Summary) -> String {
    let definitions: Vec<_> = summary.definitions().collect();
    metrics_table(&summary.metrics, &definitions)
}

pub fn metrics_table(metrics: &BTreeMap<String, Estimate>, definitions: &[&Metric]) -> String {
    let mut rows = Vec::new();
    for name in in_metric_order(metrics.keys()) {
        let estimate = &metrics[name];
        let definition = definitions.iter().find(|metric| metric.name == name);
        let title = match definition {
            Some(metric) if metric.higher_is_worse => {
                format!("{} (higher is worse)", metric.title())
            }
            _ => Metric::title_of(name).to_owned(),
        };
        let coverage = format!("{:.1}%", estimate.coverage * 100.0);
        rows.push([
            title,
            estimate.to_string(),
            estimate.n.to_string(),
            coverage,
        ]);
    }
    table(["METRIC", "MEAN (95% INTERVAL)", "N", "COVERAGE"], rows)
}

/// Returns `None` for a dimension with one value, whose table would only repeat the overall means.
fn dimension_table(dimension: &Dimension, all: &[DimensionMetric]) -> Option<String> {
    let rows: Vec<_> = all
        .chunk_by(|a, b| a.dimension == b.dimension && a.value == b.value)
        .filter(|of_value| of_value[0].dimension == *dimension)
        .take(MAX_VALUES_PRINTED)
        .map(value_row)
        .collect();
    if rows.len() < 2 {
        return None;
    }
    let title = dimension.name().to_uppercase();
    let mut header = vec![title, "TURNS".to_owned()];
    header.extend(METRICS_BY_DIMENSION.map(heading));
    Some(table(header, rows))
}

fn value_row(of_value: &[DimensionMetric]) -> Vec<String> {
    let estimate_of = |name: &str| -> Option<Estimate> {
        Some(of_value.iter().find(|split| split.metric == name)?.estimate)
    };
    let turns = estimate_of(JUDGE_SCORE).map(|estimate| estimate.n);
    let mut row = vec![of_value[0].value.clone(), or_dash(turns)];
    row.extend(METRICS_BY_DIMENSION.map(|name| or_dash(estimate_of(name))));
    row
}

fn finding_heading(finding: &Finding) -> String {
    format!(
        "{} {}: {}",
        finding.severity, finding.category, finding.title
    )
}

fn describe_finding(finding: &Finding) -> String {
    let mut text = format!(
        "\n{}\n  {}\n",
        finding_heading(finding),
        finding.description
    );
    if let Some(Measure::Ungrounded { values }) = &finding.evidence.measure {
        text += &quoted("values", Some(values));
    }
    if let Some(quote) = &finding.evidence.quote {
        text += &quoted("customer", Some(&quote.customer));
        text += &quoted("agent", quote.agent.as_ref());
        text += &quoted("rationale", quote.rationale.as_ref());
        text += &quoted("trace_id", Some(&quote.trace_id));
    }
    text
}

fn quoted(label: &str, text: Option<&String>) -> String {
    match text {
        Some(text) => format!("  {label}: {}\n", one_line(clip(text, MAX_QUOTE_BYTES))),
        None => String::new(),
    }
}
