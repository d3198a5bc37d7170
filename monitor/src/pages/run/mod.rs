//! A run's page: how far the run has come, what it found, and what to do if it has stopped.

mod commands;
mod facts;

use std::sync::Arc;

use af_ledger::Event;
use af_model::analysis::{Finding, Measure};
use af_model::ids::RunId;
use af_model::run::Run;
use af_views::Progress;
use askama::Template;
use axum::extract::{Path, State};
use axum::response::Html;
use chrono::Utc;
use chrono_tz::Tz;

use self::commands::ResumeCommands;
use self::facts::FactGroup;
use super::{render, tiles_of};
use crate::App;
use crate::display::heading::RunHeading;
use crate::display::tile::Tile;
use crate::display::{format, links};
use crate::error::HttpResult;

/// The page is fetched again every few seconds, so it holds only the latest events.
const MAX_EVENTS: u64 = 30;

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage {
    run: RunHeading,
    /// Whether the run can still change, in which case the page refreshes itself.
    is_live: bool,
    /// Why the run failed, or the warning of a finished one.
    error: Option<String>,
    /// The commands that resume the run if it has stopped. A run of the Python evaluator has none.
    resume_commands: Option<ResumeCommands>,
    /// The number of turns that need no more work.
    done_turns: u64,
    percent_complete: f64,
    /// The path or address of the published file.
    file: Option<String>,
    tiles: Vec<Tile>,
    findings: Vec<Finding>,
    fact_groups: Vec<FactGroup>,
    /// The latest events, newest first.
    events: Vec<ShownEvent>,
}

/// An entry of the run's log.
struct ShownEvent {
    /// The local time of day.
    time: String,
    /// The kind of event, in words.
    kind: String,
    message: String,
}

/// Shows one run.
pub async fn page(
    State(app): State<Arc<App>>,
    Path(run_id): Path<RunId>,
) -> HttpResult<Html<String>> {
    let (ledger, run) = app.reader.find_run(&run_id).await?;
    let progress = Progress::of(ledger, &run, MAX_EVENTS).await?;
    let report = progress.report;
    let is_abandoned = run.ours().is_some_and(Run::is_abandoned);

    let mut events = Vec::new();
    for event in progress.events.into_iter().rev() {
        events.push(ShownEvent::new(event, app.zone));
    }
    render(&RunPage {
        run: RunHeading::new(&run, Utc::now(), app.zone),
        is_live: !report.is_finished() && !is_abandoned,
        resume_commands: run.ours().map(|run| ResumeCommands::new(&run.plan)),
        done_turns: report.done_items(),
        percent_complete: progress.percent_complete,
        tiles: tiles_of(&run),
        findings: ledger.findings(run.id()).await?,
        fact_groups: facts::groups(&report),
        events,
        file: report.output_file,
        error: report.error,
    })
}

impl RunPage {
    /// Returns whether a progress bar would say anything. It would not for a run that is over, or
    /// that stopped before it had a sample.
    fn shows_progress(&self) -> bool {
        let stopped_before_sampling = self.run.state.has_stopped() && self.run.turns == 0;
        self.is_live && !stopped_before_sampling
    }
}

impl ShownEvent {
    fn new(event: Event, zone: Tz) -> Self {
        Self {
            time: format::time_of_day(event.created_at, zone),
            kind: format::words(&event.stage),
            message: event.message,
        }
    }
}
