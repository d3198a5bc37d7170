//! The overview, which has a card for each agent's latest day.

use std::cmp::Reverse;
use std::sync::Arc;

use af_ledger::Ledger;
use af_model::analysis::Finding;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::run::StoredRun;
use af_model::time::Time;
use askama::Template;
use axum::extract::State;
use axum::response::Html;
use chrono::Utc;
use chrono_tz::Tz;

use super::{render, tiles_of};
use crate::App;
use crate::days::RecentDays;
use crate::display::heading::{RunHeading, RunState};
use crate::display::tile::Tile;
use crate::display::{format, links};
use crate::error::HttpResult;

/// The number of an agent's days that are searched for its last file. An older one is overdue in
/// any case.
const DAYS_SEARCHED: u64 = 14;
/// A card is a summary. The run's own page lists every finding.
const MAX_FINDINGS: usize = 3;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    cards: Vec<AgentCard>,
}

/// An agent's latest day, as the run that stands for it tells it.
struct AgentCard {
    run: RunHeading,
    /// When the run's file was published, in local time.
    published_at: Option<String>,
    is_file_overdue: bool,
    /// Why the run failed, if it has.
    error: Option<String>,
    rerun: Option<RerunNotice>,
    tiles: Vec<Tile>,
    /// The most urgent findings.
    findings: Vec<Finding>,
    /// The number of findings that the card leaves out.
    more_findings: usize,
}

/// A later run of the card's day, which has not finished and so has replaced nothing.
struct RerunNotice {
    run_id: RunId,
    state: RunState,
    /// Why it failed, if it has.
    error: Option<String>,
}

/// Shows each agent's latest day, with the agents that need attention first.
pub async fn page(State(app): State<Arc<App>>) -> HttpResult<Html<String>> {
    let now = Utc::now();
    let mut cards = Vec::new();
    if let Some(ledger) = app.reader.ledger().await? {
        for days in RecentDays::read_all(ledger, DAYS_SEARCHED, app.zone).await? {
            cards.push(AgentCard::read(ledger, &days, now, app.zone).await?);
        }
    }
    cards.sort_by_key(|card| Reverse((card.needs_operator(), card.run.has_regression)));
    render(&OverviewPage { cards })
}

impl AgentCard {
    async fn read(ledger: &Ledger, days: &RecentDays, now: Time, zone: Tz) -> Result<Self> {
        let run = &days.latest_day.standing;
        let rerun = days.latest_day.rerun.as_ref();
        let mut findings = ledger.findings(run.id()).await?;
        let more_findings = findings.len().saturating_sub(MAX_FINDINGS);
        findings.truncate(MAX_FINDINGS);
        Ok(Self {
            run: RunHeading::new(run, now, zone),
            published_at: published_at(run).map(|at| format::date_and_time(at, zone)),
            is_file_overdue: days.is_file_overdue(now),
            error: failure_message(run),
            rerun: rerun.map(|rerun| RerunNotice::new(rerun, now)),
            tiles: tiles_of(run),
            findings,
            more_findings,
        })
    }

    /// Returns whether someone has to resume a run, or find out why a file has not come.
    fn needs_operator(&self) -> bool {
        let rerun = self.rerun.as_ref();
        let rerun_has_stopped = rerun.is_some_and(|rerun| rerun.state.has_stopped());
        self.run.state.has_stopped() || rerun_has_stopped || self.is_file_overdue
    }
}

impl RerunNotice {
    fn new(rerun: &StoredRun, now: Time) -> Self {
        Self {
            run_id: rerun.id().clone(),
            state: RunState::of(rerun, now),
            error: failure_message(rerun),
        }
    }
}

fn published_at(run: &StoredRun) -> Option<Time> {
    let finished = run.ours()?.finished()?;
    // A manual run finishes without a file.
    finished.file.is_some().then_some(finished.at)
}

fn failure_message(run: &StoredRun) -> Option<String> {
    let failure = run.ours()?.failure.as_ref()?;
    Some(failure.message.clone())
}
