//! The JSON API. The keys of its JSON are those of `af_views` and `af_ledger`.

use std::sync::Arc;

use af_model::analysis::Finding;
use af_model::ids::RunId;
use af_views::{Progress, Report};
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::http::header::LINK;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;

use crate::error::HttpResult;
use crate::query::{DEFAULT_LIMIT, MAX_LIMIT, Parameters, ResultsQuery, RunsQuery};
use crate::{App, paging};

/// Returns the API's routes.
pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/runs", get(runs))
        .route("/runs/{run_id}", get(progress))
        .route("/runs/{run_id}/progress", get(progress))
        .route("/runs/{run_id}/results", get(results))
        .route("/runs/{run_id}/findings", get(findings))
}

async fn runs(State(app): State<Arc<App>>, uri: Uri) -> HttpResult<Response> {
    let query = RunsQuery::parse(&uri)?;
    let mut reports = Vec::new();
    let mut next_url = None;
    if let Some(ledger) = app.reader.ledger().await? {
        let runs = paging::runs(ledger, &query).await?;
        for run in &runs.entries {
            reports.push(Report::of(ledger, run).await?);
        }
        next_url = runs.next_url(&uri);
    }
    Ok(list_response(&reports, next_url))
}

async fn progress(
    State(app): State<Arc<App>>,
    Path(run_id): Path<RunId>,
    uri: Uri,
) -> HttpResult<Json<Progress>> {
    let mut parameters = Parameters::of(&uri)?;
    let max_events = parameters.take("events")?.unwrap_or(DEFAULT_LIMIT);
    parameters.reject_unknown()?;

    let (ledger, run) = app.reader.find_run(&run_id).await?;
    let progress = Progress::of(ledger, &run, max_events.min(MAX_LIMIT)).await?;
    Ok(Json(progress))
}

async fn results(
    State(app): State<Arc<App>>,
    Path(run_id): Path<RunId>,
    uri: Uri,
) -> HttpResult<Response> {
    let query = ResultsQuery::parse(&uri, None)?;
    let (ledger, run) = app.reader.find_run(&run_id).await?;
    let results = paging::results(ledger, &run, &query).await?;
    Ok(list_response(&results.entries, results.next_url(&uri)))
}

async fn findings(
    State(app): State<Arc<App>>,
    Path(run_id): Path<RunId>,
) -> HttpResult<Json<Vec<Finding>>> {
    let (ledger, run) = app.reader.find_run(&run_id).await?;
    Ok(Json(ledger.findings(run.id()).await?))
}

/// Returns a JSON array, with a `Link` header if the list goes on.
fn list_response(entries: &[impl Serialize], next_url: Option<String>) -> Response {
    let link = next_url.map(|url| [(LINK, format!("<{url}>; rel=\"next\""))]);
    (link, Json(entries)).into_response()
}
