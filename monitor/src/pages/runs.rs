//! The list of runs, newest first.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Html;
use chrono::Utc;

use super::render;
use crate::display::heading::RunHeading;
use crate::display::{format, links};
use crate::error::HttpResult;
use crate::query::RunsQuery;
use crate::{App, paging};

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage {
    /// The only agent whose runs are listed.
    agent_id: Option<String>,
    runs: Vec<RunHeading>,
    next_url: Option<String>,
}

/// Lists the runs of one agent or of all.
pub async fn page(State(app): State<Arc<App>>, uri: Uri) -> HttpResult<Html<String>> {
    let query = RunsQuery::parse(&uri)?;
    let mut page = RunsPage {
        agent_id: query.agent_id.clone(),
        runs: Vec::new(),
        next_url: None,
    };
    if let Some(ledger) = app.reader.ledger().await? {
        let runs = paging::runs(ledger, &query).await?;
        page.runs = RunHeading::of_each(&runs.entries, Utc::now(), app.zone);
        page.next_url = runs.next_url(&uri);
    }
    render(&page)
}
