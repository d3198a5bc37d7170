//! The gauges at `/metrics`, in Prometheus's text format. Only nightly runs count.

use std::sync::Arc;

use af_model::run::{Finished, Run};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use crate::App;
use crate::days::RecentDays;
use crate::deliveries::{Deliveries, Schedule};
use crate::error::HttpResult;
use crate::roster::{AgentsFile, Roster};
use crate::state::Observer;

/// The number of an agent's days that are searched for its last file and scores. The help text of
/// [`LAST_DELIVERY`] states it.
const DAYS_SEARCHED: u64 = 30;
const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A kind of value that Prometheus records. Alert rules and dashboards depend on its name.
struct Gauge {
    name: &'static str,
    help: &'static str,
}

const LAST_DELIVERY: Gauge = Gauge {
    name: "af_evaluator_last_delivery_timestamp_seconds",
    help: "When the agent's newest file was published, or for a backfill when its night ended; 0 \
           if none was in 30 days of its runs.",
};
const LAST_RUN_FAILED: Gauge = Gauge {
    name: "af_evaluator_last_run_failed",
    help: "1 if the run for the agent's latest day has failed or stalled.",
};
const MISSING_FILES: Gauge = Gauge {
    name: "af_evaluator_missing_files",
    help: "The days of the past two weeks, before last night's, that have no file and no run at \
           work.",
};
const SCORE: Gauge = Gauge {
    name: "af_evaluator_score",
    help: "A metric's mean on the last published day.",
};
const SCORE_LOW: Gauge = Gauge {
    name: "af_evaluator_score_low",
    help: "The lower end of its 95% interval.",
};
const SCORE_HIGH: Gauge = Gauge {
    name: "af_evaluator_score_high",
    help: "The upper end of its 95% interval.",
};
const REGRESSION: Gauge = Gauge {
    name: "af_evaluator_regression",
    help: "1 if it was worse than on recent nights.",
};
const ALARM_OFF: Gauge = Gauge {
    name: "af_evaluator_alarm_off",
    help: "1 if it could not be tested for a regression, for too little history or too few \
           sessions.",
};
const SESSIONS: Gauge = Gauge {
    name: "af_evaluator_sessions",
    help: "The number of sessions on the last published day, sampled or not.",
};
const VOLUME_UNUSUAL: Gauge = Gauge {
    name: "af_evaluator_volume_unusual",
    help: "1 if that is far more or far fewer than on like days.",
};
const JUDGE_MODEL_CHANGED: Gauge = Gauge {
    name: "af_evaluator_judge_model_changed",
    help: "1 if another model answered for the judge on that day, under the same settings.",
};

/// Every gauge, in the order in which they are written.
const GAUGES: [Gauge; 11] = [
    LAST_DELIVERY,
    LAST_RUN_FAILED,
    MISSING_FILES,
    SCORE,
    SCORE_LOW,
    SCORE_HIGH,
    REGRESSION,
    ALARM_OFF,
    SESSIONS,
    VOLUME_UNUSUAL,
    JUDGE_MODEL_CHANGED,
];

/// A gauge's value for one agent, or for one metric of an agent.
struct Reading {
    gauge_name: &'static str,
    /// The labels as they are written. Neither an agent's id nor a metric's name can hold a
    /// character that would have to be escaped.
    labels: String,
    value: f64,
}

impl Gauge {
    fn reading(&self, labels: &str, value: f64) -> Reading {
        Reading {
            gauge_name: self.name,
            labels: labels.to_owned(),
            value,
        }
    }
}

/// Returns every gauge of every agent that has nightly runs and is not retired.
pub async fn gauges(State(app): State<Arc<App>>) -> HttpResult<impl IntoResponse> {
    let mut readings = Vec::new();
    if let Some(ledger) = app.reader.ledger().await? {
        let observer = app.observer();
        let agents_file = AgentsFile::read(&app.settings);
        let roster = Roster::read(ledger, &agents_file, DAYS_SEARCHED, &observer).await?;
        for agent in &roster.active {
            if let Some(schedule) = agent.schedule {
                readings.extend(readings_of(&agent.days, schedule, &observer));
            }
        }
    }
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], to_text(&readings)))
}

fn readings_of(days: &RecentDays, schedule: Schedule, observer: &Observer) -> Vec<Reading> {
    let agent_label = format!("agent=\"{}\"", days.agent_id);
    let delivered_at = days.last_delivery().map_or(0, |at| at.timestamp());
    let last_run = days.latest_day.latest();
    let has_failed = observer.state_of(last_run).has_stopped();
    let missing_files = Deliveries::new(days, Some(schedule), observer).earlier_files_missing();
    let mut readings = vec![
        LAST_DELIVERY.reading(&agent_label, delivered_at as f64),
        LAST_RUN_FAILED.reading(&agent_label, f64::from(has_failed)),
        MISSING_FILES.reading(&agent_label, missing_files as f64),
    ];

    if let Some(finished) = days.last_scored().and_then(Run::finished) {
        readings.extend(readings_of_night(finished, &agent_label));
    }
    readings
}

fn readings_of_night(night: &Finished, agent_label: &str) -> Vec<Reading> {
    let summary = &night.summary;
    let has_new_judge_model = summary.judge_model_change.is_some();
    let mut readings = vec![
        SESSIONS.reading(agent_label, night.sample.collection.sessions() as f64),
        VOLUME_UNUSUAL.reading(agent_label, f64::from(summary.has_unusual_volume())),
        JUDGE_MODEL_CHANGED.reading(agent_label, f64::from(has_new_judge_model)),
    ];
    for metric in summary.definitions() {
        let name = &*metric.name;
        let labels = format!("{agent_label},metric=\"{name}\"");
        let is_alarm_off = summary.alarms_off.contains_key(name);
        readings.push(ALARM_OFF.reading(&labels, f64::from(is_alarm_off)));
        if let Some(estimate) = summary.metrics.get(name) {
            readings.extend([
                SCORE.reading(&labels, estimate.mean),
                SCORE_LOW.reading(&labels, estimate.low),
                SCORE_HIGH.reading(&labels, estimate.high),
                REGRESSION.reading(&labels, f64::from(summary.has_regressed(name))),
            ]);
        }
    }
    readings
}

/// Writes the readings grouped by gauge, as the format requires.
fn to_text(readings: &[Reading]) -> String {
    let mut text = String::new();
    for Gauge { name, help } in GAUGES {
        text += &format!("# HELP {name} {help}\n");
        text += &format!("# TYPE {name} gauge\n");
        for reading in readings {
            if reading.gauge_name == name {
                text += &format!("{name}{{{}}} {}\n", reading.labels, reading.value);
            }
        }
    }
    text
}
