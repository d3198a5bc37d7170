//! What the tests of several sources share.

use std::sync::Arc;

use af_config::{Settings, Variables};
use af_model::collection::DayIndex;
use af_model::conversation::{Answer, Evidence, TraceRef, Turn};
use af_model::fault::Result;
use af_model::run::{Plan, SourceKind};
use af_model::time::Window;
use chrono_tz::Tz;
use serde_json::{Value, json};

use crate::{Rules, ScanProgress, Source, SourceConfig};

pub const DAY: &str = "2026-08-13";
pub const NOON: &str = "2026-08-13T12:00:00.000Z";

/// Returns the built-in rules.
pub fn rules() -> Rules {
    let settings = Settings::new(Variables::default()).unwrap();
    Rules::new(
        settings.trace_profiles().unwrap(),
        settings.identity().unwrap(),
    )
}

/// Opens a source with the built-in rules.
pub fn open(config: SourceConfig) -> Arc<dyn Source> {
    crate::open(config, rules()).unwrap()
}

/// Returns the plan for every agent's turns on [`DAY`], in UTC.
pub fn plan() -> Plan {
    let day = DAY.parse().unwrap();
    Plan::new("any", SourceKind::Mock, day, Window::of_day(day, Tz::UTC))
}

/// Returns JSON whose estimated memory is about this many MiB, in under 10 KB of text for each.
pub fn json_of_mebibytes(mebibytes: usize) -> Value {
    vec![json!([[[[[[[[0]]]]]]]]); 500 * mebibytes].into()
}

/// Returns a text whose estimated memory is about this many MiB, and that is quick to parse.
pub fn text_of_mebibytes(mebibytes: usize) -> Value {
    "x[".repeat(4096 * mebibytes).into()
}

/// Returns JSON that is just past the limit on a row.
pub fn too_large_json() -> Value {
    json_of_mebibytes(33)
}

/// Scans the day and reads all of its turns, by session and then by time.
pub async fn read_day(source: &dyn Source) -> Result<Vec<Turn>> {
    finish_day(source, ScanProgress::default(), DayIndex::default()).await
}

/// Does what [`read_day`] does, but goes on from a scan that was stopped.
pub async fn finish_day(
    source: &dyn Source,
    progress: ScanProgress,
    mut index: DayIndex,
) -> Result<Vec<Turn>> {
    let plan = plan();
    let mut progress = serde_json::from_value(json!(progress)).unwrap();
    let profile = source.scan(&plan, &mut progress, &mut index).await?.profile;
    let mut traces = index.finish(&plan.scope(), profile).turns;
    traces.sort_by_key(|trace| (trace.session_id.clone(), trace.at, trace.trace_id.clone()));
    source.read(&plan, &traces).await
}

/// Returns what the index held of a turn.
pub fn trace_ref(turn: &Turn) -> TraceRef {
    TraceRef::new(&turn.trace_id, &turn.session_id, turn.at)
}

/// Writes each piece of a turn's evidence as `kind name(arguments): text`.
pub fn evidence(turn: &Turn) -> Vec<String> {
    let line =
        |one: &Evidence| format!("{} {}({}): {}", one.kind, one.name, one.arguments, one.text);
    turn.evidence.iter().map(line).collect()
}

/// Writes each turn as `message > answer`, or as only the reason if it has no answer.
pub fn dialogue(turns: &[Turn]) -> Vec<String> {
    let line = |turn: &Turn| match &turn.answer {
        Answer::Delivered(answer) => format!("{} > {answer}", turn.user),
        Answer::Missing(reason) => reason.to_string(),
    };
    turns.iter().map(line).collect()
}
