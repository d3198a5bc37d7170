//! The JSON API. A list that goes on has a `Link` header to its next page.

use std::sync::Arc;

use af_ledger::{Filter, StoredResult};
use af_model::verdict::Level;
use af_settle::{Progress, Report};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::Uri;
use axum::http::header::LINK;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use crate::problem::{Answer, Problem};
use crate::{App, Shared};

const USUAL_PAGE: u64 = 50;
const LONGEST_PAGE: u64 = 1000;

pub type Asked<T> = Result<Query<T>, QueryRejection>;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/runs", get(runs))
        .route("/runs/{run_id}", get(progress))
        .route("/runs/{run_id}/progress", get(progress))
        .route("/runs/{run_id}/results", get(results))
        .route("/runs/{run_id}/findings", get(findings))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunsQuery {
    pub agent_id: Option<String>,
    pub after: Option<String>,
    pub limit: Option<u64>,
}

/// A form sends an empty value for "any".
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResultsQuery {
    level: Option<String>,
    #[serde(default)]
    unscored: bool,
    intent: Option<String>,
    channel: Option<String>,
    pub after: Option<String>,
    pub limit: Option<u64>,
}

impl ResultsQuery {
    pub fn filter(&self, usual_level: Option<Level>) -> Answer<Filter> {
        let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        let level = given(&self.level)
            .map(|noun| Level::from_noun(&noun))
            .transpose();
        let level = level
            .map_err(|_| Problem::BadRequest("`level` must be turn or session."))?
            .or(usual_level);
        if self.unscored && level.is_none() {
            return Err(Problem::BadRequest("`unscored` needs a `level`."));
        }
        Ok(Filter {
            level,
            only_unscored: self.unscored,
            intent: given(&self.intent),
            channel: given(&self.channel),
        })
    }
}

pub fn page_length(limit: Option<u64>) -> Answer<u64> {
    Some(limit.unwrap_or(USUAL_PAGE))
        .filter(|limit| (1..=LONGEST_PAGE).contains(limit))
        .ok_or(Problem::BadRequest("`limit` must be from 1 to 1000."))
}

/// Given one item more than a page holds, takes it off and returns the next page's address, relative to this one's.
pub fn next_page<T>(
    items: &mut Vec<T>,
    length: u64,
    uri: &Uri,
    key: fn(&T) -> &String,
) -> Option<String> {
    let goes_on = items.len() as u64 > length;
    items.pop_if(|_| goes_on)?;
    let others = url::form_urlencoded::parse(uri.query().unwrap_or("").as_bytes())
        .filter(|(name, _)| name != "after");
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(others)
        .append_pair("after", key(items.last()?))
        .finish();
    Some(format!("?{query}"))
}

fn listing(items: impl Serialize, next: Option<String>) -> Response {
    (
        AppendHeaders(next.map(|next| (LINK, format!("<{next}>; rel=\"next\"")))),
        Json(items),
    )
        .into_response()
}

async fn runs(State(app): Shared, uri: Uri, query: Asked<RunsQuery>) -> Answer<Response> {
    let Query(query) = query?;
    let length = page_length(query.limit)?;
    let mut runs = app
        .runs(
            query.agent_id.as_deref(),
            query.after.as_deref(),
            length + 1,
        )
        .await?;
    let (next, mut reports) = (
        next_page(&mut runs, length, &uri, |run| &run.id),
        Vec::new(),
    );
    for run in runs {
        reports.push(Report::of(&app.context, run).await?);
    }
    Ok(listing(reports, next))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProgressQuery {
    events: Option<u64>,
}

async fn progress(
    State(app): Shared,
    Path(run_id): Path<String>,
    query: Asked<ProgressQuery>,
) -> Answer<Json<Progress>> {
    let events = query?.events.unwrap_or(USUAL_PAGE).min(LONGEST_PAGE);
    Ok(Json(
        Progress::of(&app.context, app.run(&run_id).await?, events).await?,
    ))
}

async fn results(
    State(app): Shared,
    Path(run_id): Path<String>,
    uri: Uri,
    query: Asked<ResultsQuery>,
) -> Answer<Response> {
    let Query(query) = query?;
    let (filter, length) = (query.filter(None)?, page_length(query.limit)?);
    let mut results = app
        .context
        .ledger
        .results(
            &app.run(&run_id).await?,
            &filter,
            query.after.as_deref(),
            length + 1,
        )
        .await?;
    let next = next_page(&mut results, length, &uri, |result: &StoredResult| {
        &result.key
    });
    Ok(listing(results, next))
}

async fn findings(State(app): Shared, Path(run_id): Path<String>) -> Answer<Response> {
    Ok(listing(
        app.context
            .ledger
            .findings(&app.run(&run_id).await?.id)
            .await?,
        None,
    ))
}
