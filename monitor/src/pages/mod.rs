//! The pages. Each module reads what its page needs into a struct, and the template of the same
//! name lays that out. Templates escape every value, so a customer's text stays text.

mod agent;
mod compare;
mod overview;
mod problem;
mod results;
mod run;
mod runs;
mod search;
mod session;

use std::sync::Arc;

use af_ledger::Ledger;
use af_model::conversation::Dimension;
use af_model::fault::Result;
use af_model::run::{Run, StoredRun};
use askama::Template;
use axum::Router;
use axum::response::{Html, Redirect};
use axum::routing::get;
use chrono::NaiveDate;

use crate::App;
use crate::days::RecentDays;
use crate::dimensions::ValueHistory;
use crate::display::chart::Calendar;
use crate::display::heading::RunHeading;
use crate::display::tile::Tile;
use crate::error::{HttpError, HttpResult};
use crate::state::{Observer, Successors};

const NO_SUCH_AGENT: HttpError = HttpError::not_found("That agent has no runs.");

/// Returns a route for each page. `display::links` builds the matching addresses.
pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/ui", get(overview::page))
        .route("/ui/", get(async || Redirect::to("/ui")))
        .route("/ui/agents/{agent_id}", get(agent::page))
        .route("/ui/compare", get(compare::page))
        .route("/ui/search", get(search::page))
        .route("/ui/runs", get(runs::page))
        .route("/ui/runs/{run_id}", get(run::page))
        .route(
            "/ui/runs/{run_id}/problems/{problem_id}",
            get(problem::page),
        )
        .route("/ui/runs/{run_id}/results", get(results::page))
        .route("/ui/runs/{run_id}/sessions/{item_id}", get(session::page))
}

fn render(page: &impl Template) -> HttpResult<Html<String>> {
    Ok(Html(page.render()?))
}

/// Returns a heading for each run, in the same order.
async fn read_headings(
    ledger: &Ledger,
    runs: &[StoredRun],
    observer: &Observer,
) -> Result<Vec<RunHeading>> {
    let successors = Successors::read(ledger, runs).await?;
    let heading = |run| heading(run, &successors, observer);
    Ok(runs.iter().map(heading).collect())
}

/// Returns the heading of one run.
async fn read_heading(ledger: &Ledger, run: &StoredRun, observer: &Observer) -> Result<RunHeading> {
    let successors = Successors::read(ledger, std::slice::from_ref(run)).await?;
    Ok(heading(run, &successors, observer))
}

fn heading(run: &StoredRun, successors: &Successors, observer: &Observer) -> RunHeading {
    let mut heading = RunHeading::new(run, observer.state_of(run), observer.zone);
    if let Some(state) = heading.state.once_succeeded()
        && let Some(successor) = successors.of(run, observer.zone)
    {
        heading.state = state;
        heading.successor = Some(successor);
    } else {
        heading.rejudged_by = successors.of_scores(run, observer.zone);
    }
    heading
}

/// Returns what lies behind the charts of `runs`, which are of `days` and come oldest first.
async fn read_calendar(
    ledger: &Ledger,
    days: &RecentDays,
    runs: &[&Run],
    chosen_day: Option<NaiveDate>,
) -> Result<Calendar> {
    let day_of = |run: Option<&&Run>| run.map_or(days.latest_day.day, |run| run.plan.day);
    let releases = ValueHistory::read(ledger, days, &Dimension::RELEASE).await?;
    Ok(Calendar {
        days: day_of(runs.first())..=day_of(runs.last()),
        chosen_day,
        releases: releases.changes_of_lead(),
    })
}

/// Returns a tile for each of a run's metrics, or none until its verdicts are final. The overview
/// and the run's own page both use this, so they show the same change.
fn tiles_of(run: &StoredRun) -> Vec<Tile> {
    match run.ours().and_then(Run::summary) {
        Some(summary) => Tile::of_each_metric(summary),
        None => Vec::new(),
    }
}
