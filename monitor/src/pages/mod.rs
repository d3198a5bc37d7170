//! The pages. Each module reads what its page needs into a struct, and the template of the same
//! name lays that out. Templates escape every value, so a customer's text stays text.

mod agent;
mod overview;
mod results;
mod run;
mod runs;
mod session;

use std::sync::Arc;

use af_model::run::{Run, StoredRun};
use askama::Template;
use axum::Router;
use axum::response::{Html, Redirect};
use axum::routing::get;

use crate::App;
use crate::display::tile::Tile;
use crate::error::HttpResult;

/// Returns a route for each page. `display::links` builds the matching addresses.
pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/ui", get(overview::page))
        .route("/ui/", get(async || Redirect::to("/ui")))
        .route("/ui/agents/{agent_id}", get(agent::page))
        .route("/ui/runs", get(runs::page))
        .route("/ui/runs/{run_id}", get(run::page))
        .route("/ui/runs/{run_id}/results", get(results::page))
        .route("/ui/runs/{run_id}/sessions/{item_id}", get(session::page))
}

fn render(page: &impl Template) -> HttpResult<Html<String>> {
    Ok(Html(page.render()?))
}

/// Returns a tile for each of a run's metrics, or none until its verdicts are final. The overview
/// and the run's own page both use this, so they show the same change.
fn tiles_of(run: &StoredRun) -> Vec<Tile> {
    match run.ours().and_then(Run::summary) {
        Some(summary) => Tile::of_each_metric(summary),
        None => Vec::new(),
    }
}
