//! The list of runs, newest first.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Html;

use super::{read_headings, render};
use crate::App;
use crate::display::heading::RunHeading;
use crate::display::{format, links};
use crate::error::HttpResult;
use crate::paging::{PageRequest, Pager};
use crate::query::Parameters;

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage {
    /// The only agent whose runs are listed.
    agent_id: Option<String>,
    runs: Vec<RunHeading>,
    pager: Pager,
}

/// Lists the runs of one agent or of all.
pub async fn page(State(app): State<Arc<App>>, uri: Uri) -> HttpResult<Html<String>> {
    let mut parameters = Parameters::of(&uri);
    let request = PageRequest::take(&mut parameters)?;
    let mut page = RunsPage {
        agent_id: parameters.take("agent_id")?,
        runs: Vec::new(),
        pager: Pager::default(),
    };
    if let Some(ledger) = app.reader.ledger().await? {
        let agent_id = page.agent_id.as_deref();
        let runs = ledger
            .runs_page(agent_id, request.offset(), request.limit)
            .await?;
        page.runs = read_headings(ledger, &runs, &app.observer()).await?;
        page.pager = request.pager(ledger.count_runs(agent_id).await?, &uri, &[]);
    }
    render(&page)
}
