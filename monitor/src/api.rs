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

use crate::App;
use crate::error::{HttpError, HttpResult};
use crate::paging::ListPart;
use crate::query::{DEFAULT_LIMIT, MAX_LIMIT, Parameters};

const UNKNOWN_RUN: HttpError = HttpError::bad_request("`after` must be a run's id.");
const UNKNOWN_CURSOR: HttpError =
    HttpError::bad_request("`after` must be taken from the Link header of the page before.");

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
    let mut parameters = Parameters::of(&uri);
    let agent_id: Option<String> = parameters.take("agent_id")?;
    let after: Option<RunId> = parameters.take("after")?;
    let limit = parameters.take_limit()?;
    parameters.reject_unknown()?;

    let mut reports = Vec::new();
    let Some(ledger) = app.reader.ledger().await? else {
        return Ok(list_response(&reports, None));
    };
    let after = match after {
        Some(run_id) => Some(ledger.run(&run_id).await?.ok_or(UNKNOWN_RUN)?),
        None => None,
    };
    let runs = ledger
        .recent_runs(agent_id.as_deref(), after.as_ref(), limit + 1)
        .await?;
    let runs = ListPart::new(runs, limit, |run| run.id().to_string());
    for run in &runs.entries {
        reports.push(Report::of(ledger, run).await?);
    }
    Ok(list_response(&reports, runs.next_url(&uri)))
}

async fn progress(
    State(app): State<Arc<App>>,
    Path(run_id): Path<RunId>,
    uri: Uri,
) -> HttpResult<Json<Progress>> {
    let mut parameters = Parameters::of(&uri);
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
    let (ledger, run) = app.reader.find_run(&run_id).await?;
    let mut parameters = Parameters::of(&uri);
    let after: Option<String> = parameters.take("after")?;
    let limit = parameters.take_limit()?;
    let mut filter = parameters.take_filter()?;
    parameters.take_dimensions(&run.dimensions(), &mut filter)?;
    parameters.reject_unknown()?;
    if let Some(after) = &after
        && !ledger.is_cursor(&run, after).await?
    {
        return Err(UNKNOWN_CURSOR);
    }

    let results = ledger
        .results(&run, &filter, after.as_deref(), limit + 1)
        .await?;
    let results = ListPart::new(results, limit, |result| result.cursor.clone());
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
