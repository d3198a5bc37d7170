//! `/metrics`. Only nightly runs count.

use std::collections::BTreeMap;
use std::fmt::Write;

use af_model::run::Status;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use crate::Shared;
use crate::problem::Answer;

const GAUGES: [(&str, &str); 6] = [
    (
        "last_delivery_timestamp_seconds",
        "When the agent's newest file was published, or for a backfill when its night ended; 0 if none was in 30 days of its runs.",
    ),
    (
        "last_run_failed",
        "1 if the run for the agent's latest day has failed.",
    ),
    ("score", "A metric's mean on the last published day."),
    ("score_low", "The lower end of its 95% interval."),
    ("score_high", "The upper end of its 95% interval."),
    ("regression", "1 if it was worse than on recent nights."),
];

pub async fn metrics(State(app): Shared) -> Answer<impl IntoResponse> {
    let mut samples = BTreeMap::<_, String>::new();
    for nights in app.nights(None, 30).await? {
        let Some(latest) = nights.runs.last().filter(|run| run.is_nightly()) else {
            continue;
        };
        let mut sample = |gauge: usize, labels: &str, value: f64| {
            let _ = writeln!(
                samples.entry(gauge).or_default(),
                "af_evaluator_{}{{{labels}}} {value}",
                GAUGES[gauge].0
            );
        };
        // Agents' and metrics' names hold no character that a label would have to escape.
        let agent = format!("agent=\"{}\"", nights.agent_id);
        sample(
            0,
            &agent,
            nights.last_delivery().map_or(0, |at| at.timestamp()) as f64,
        );
        sample(1, &agent, f64::from(latest.status == Status::Failed));
        let Some(summary) = nights.last_finished().and_then(|run| run.summary.as_ref()) else {
            continue;
        };
        for (name, found) in &summary.metrics {
            let values = [
                found.mean,
                found.low,
                found.high,
                f64::from(summary.regressed.contains(name)),
            ];
            (2..).zip(values).for_each(|(gauge, value)| {
                sample(gauge, &format!("{agent},metric=\"{name}\""), value)
            });
        }
    }
    let family = |(n, (name, help)): (usize, &(&str, &str))| {
        format!(
            "# HELP af_evaluator_{name} {help}\n# TYPE af_evaluator_{name} gauge\n{}",
            samples.get(&n).map_or("", String::as_str)
        )
    };
    Ok((
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        GAUGES.iter().enumerate().map(family).collect::<String>(),
    ))
}
