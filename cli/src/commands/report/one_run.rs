//! One run's metrics and findings, as text.

use af_model::analysis::{DimensionMetric, Finding, Measure, Summary};
use af_model::conversation::Dimension;
use af_model::judging::Metric;
use af_model::judging::metric::{HALLUCINATION, JUDGE_SCORE, RESOLUTION};
use af_model::stats::Estimate;
use af_model::text::{clip, list_counts, one_line};

use super::FullReport;
use crate::describe::{heading, in_metric_order, notes, status};
use crate::output::{lines, or_dash, table};

/// A dimension's table shows these metrics, for the values with the most turns.
const METRICS_BY_DIMENSION: [&str; 3] = [JUDGE_SCORE, HALLUCINATION, RESOLUTION];
const MAX_VALUES_PRINTED: usize = 10;
const MAX_QUOTE_BYTES: usize = 200;

pub fn describe(full: &FullReport) -> String {
    let report = &full.report;
    let mut text = format!(
        "{}, {}: {}, run {}\n",
        report.agent_id,
        or_dash(report.day),
        status(report),
        report.run_id
    );
    text += &lines(notes(report));
    let Some(summary) = &report.summary else {
        return text + "\nThis run is the Python evaluator's, and has no metrics.";
    };
    if !report.is_finished() {
        text += "The run is not finished. These are its verdicts so far, which lean to the start \
                 of the day.\n";
    }

    text += &format!("\n{}", metrics_table(summary));
    for dimension in Dimension::BUILT_IN {
        if let Some(table) = dimension_table(dimension, &full.dimension_metrics) {
            text += &format!("\n{table}");
        }
    }
    text += &format!("\nFlagged: {}\n", list_counts(&summary.flagged));
    for finding in &full.findings {
        text += &describe_finding(finding);
    }
    text
}

fn metrics_table(summary: &Summary) -> String {
    let mut rows = Vec::new();
    for name in in_metric_order(summary.metrics.keys()) {
        let estimate = &summary.metrics[name];
        let definition = summary.definitions().find(|metric| metric.name == name);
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

fn describe_finding(finding: &Finding) -> String {
    let mut text = format!(
        "\n{} {}: {}\n  {}\n",
        finding.severity, finding.category, finding.title, finding.description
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
