//! The list of a run's results, worst first, with its filters.

use std::collections::BTreeSet;
use std::sync::Arc;

use af_ledger::{Ledger, ResultFilter, StoredResult};
use af_model::analysis::{DimensionMetric, NO_VALUE};
use af_model::conversation::{Dimension, DimensionValues, Level};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::Metric;
use af_model::text::clip;
use askama::Template;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::Html;
use chrono::Utc;

use super::render;
use crate::display::heading::RunHeading;
use crate::display::links;
use crate::display::verdict::ShownVerdict;
use crate::error::HttpResult;
use crate::query::ResultsQuery;
use crate::{App, paging};

/// An excerpt is about three lines, which is enough to recognise a turn by.
const MAX_EXCERPT_BYTES: usize = 280;

#[derive(Template)]
#[template(path = "results.html")]
struct ResultsPage {
    run: RunHeading,
    /// Whether the Python evaluator made the run. Its results are not ranked, and only their level
    /// can filter them.
    is_python_run: bool,
    lists_sessions: bool,
    only_unscored: bool,
    dimension_filters: Vec<DimensionFilter>,
    results: Vec<ListedResult>,
    next_url: Option<String>,
}

/// The drop-down list that filters the results by one dimension.
struct DimensionFilter {
    dimension: &'static Dimension,
    choices: Vec<Choice>,
}

struct Choice {
    value: String,
    is_selected: bool,
}

/// A result, with the start of its turn, or of its session's first turn.
struct ListedResult {
    /// The address of its conversation. A result of the Python evaluator has none.
    url: Option<String>,
    session_id: String,
    /// The values of the dimensions that are known for it.
    dimension_values: Vec<String>,
    customer_excerpt: Option<String>,
    agent_excerpt: Option<String>,
    verdict: ShownVerdict,
}

/// Lists a run's turns or sessions.
pub async fn page(
    State(app): State<Arc<App>>,
    Path(run_id): Path<RunId>,
    uri: Uri,
) -> HttpResult<Html<String>> {
    let query = ResultsQuery::parse(&uri, Some(Level::Turn))?;
    let (ledger, run) = app.reader.find_run(&run_id).await?;
    let part = paging::results(ledger, &run, &query).await?;

    let metrics = run.metrics();
    let mut results = Vec::new();
    for result in &part.entries {
        results.push(ListedResult::read(ledger, result, &metrics).await?);
    }
    let dimension_metrics = ledger.dimension_metrics(run.id()).await?;
    render(&ResultsPage {
        run: RunHeading::new(&run, Utc::now(), app.zone),
        is_python_run: run.ours().is_none(),
        lists_sessions: query.filter.level == Some(Level::Session),
        only_unscored: query.filter.only_unscored,
        dimension_filters: dimension_filters(&dimension_metrics, &query.filter),
        results,
        next_url: part.next_url(&uri),
    })
}

impl ListedResult {
    /// Reads the result's turn and keeps only its excerpts. A turn can hold megabytes, so a page
    /// has just one in memory at a time.
    async fn read(ledger: &Ledger, result: &StoredResult, metrics: &[Metric]) -> Result<Self> {
        let mut listed = Self {
            url: None,
            session_id: result.session_id.clone(),
            dimension_values: known_values(&result.dimensions),
            customer_excerpt: None,
            agent_excerpt: None,
            verdict: ShownVerdict::new(result, metrics),
        };
        let Some(item_id) = result.item_id.ours() else {
            return Ok(listed);
        };
        listed.url = Some(match result.level {
            Level::Turn => links::turn(item_id),
            Level::Session => links::session(item_id),
        });
        if let Some(turn) = ledger.turn(item_id).await? {
            listed.customer_excerpt = Some(excerpt(&turn.user));
            listed.agent_excerpt = turn.answer.text().map(excerpt);
        }
        Ok(listed)
    }
}

/// Returns a filter for each dimension. It offers the values that the run has metrics for, and the
/// selected value even if the run has none for that.
fn dimension_filters(stored: &[DimensionMetric], filter: &ResultFilter) -> Vec<DimensionFilter> {
    let mut filters = Vec::new();
    for dimension in Dimension::BUILT_IN {
        let selected = filter.dimensions.get(dimension);
        let mut values: BTreeSet<&str> = stored
            .iter()
            .filter(|entry| entry.dimension == *dimension && entry.value != NO_VALUE)
            .map(|entry| entry.value.as_str())
            .collect();
        values.extend(selected);

        let mut choices = Vec::new();
        for value in values {
            choices.push(Choice {
                value: value.to_owned(),
                is_selected: selected == Some(value),
            });
        }
        filters.push(DimensionFilter { dimension, choices });
    }
    filters
}

/// Returns the known values in the order in which dimensions are shown.
fn known_values(values: &DimensionValues) -> Vec<String> {
    Dimension::BUILT_IN
        .iter()
        .filter_map(|dimension| values.get(dimension))
        .map(str::to_owned)
        .collect()
}

fn excerpt(text: &str) -> String {
    if text.len() <= MAX_EXCERPT_BYTES {
        return text.to_owned();
    }
    format!("{}…", clip(text, MAX_EXCERPT_BYTES))
}
