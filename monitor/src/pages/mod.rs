//! The pages. Each gathers plain values, and its template escapes them.

mod agent;
mod overview;
mod results;
mod run;
mod session;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::response::{Html, Redirect};
use axum::routing::get;

use crate::App;
use crate::problem::Answer;

type Page = Answer<Html<String>>;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/ui", get(overview::agents))
        .route("/ui/", get(async || Redirect::to("/ui")))
        .route("/ui/agents/{agent_id}", get(agent::page))
        .route("/ui/runs", get(overview::runs))
        .route("/ui/runs/{run_id}", get(run::page))
        .route("/ui/runs/{run_id}/results", get(results::page))
        .route("/ui/runs/{run_id}/sessions/{item_id}", get(session::page))
}

fn draw(template: &impl Template) -> Page {
    Ok(Html(template.render()?))
}
