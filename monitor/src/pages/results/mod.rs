//! The list of a run's turns or sessions, worst first.

mod filters;

use std::sync::Arc;

use af_ledger::{Ledger, Listed, ListingQuery, MAX_EXAMINED};
use af_model::conversation::{DimensionValues, Level};
use af_model::fault::Result;
use af_model::ids::{ItemId, RunId};
use af_model::judging::Metric;
use af_model::text::clip;
use af_model::time::Time;
use askama::Template;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::Html;
use chrono::SecondsFormat;

use self::filters::DimensionFilter;
use super::{read_heading, render};
use crate::App;
use crate::dimensions::display_order;
use crate::display::heading::RunHeading;
use crate::display::verdict::ShownVerdict;
use crate::display::{format, links};
use crate::error::{HttpError, HttpResult};
use crate::paging::{PageRequest, Pager};
use crate::query::{Parameters, dimension_parameter, with_changes};
use crate::state::RunState;

/// An excerpt is about three lines, which is enough to recognise a turn by.
const MAX_EXCERPT_BYTES: usize = 280;

const UNKNOWN_SORT: HttpError =
    HttpError::bad_request("`sort` must be a metric that the judge scores at that level.");

#[derive(Template)]
#[template(path = "results.html")]
struct ResultsPage {
    run: RunHeading,
    /// Whether the Python evaluator made the run. Its results are not ranked, and only their level
    /// can filter them.
    is_python_run: bool,
    level: Level,
    only_unscored: bool,
    /// The metrics that the list can be sorted by.
    sortable: Vec<Metric>,
    /// The name of the one that it is sorted by, which is empty for the overall rank.
    sort: String,
    dimension_filters: Vec<DimensionFilter>,
    /// The parameters of the filters that hold for one level only.
    category_parameters: Vec<String>,
    /// The time after which verdicts are left out, if the address gives one.
    as_of: Option<String>,
    /// Whether the run is too large for all of it to be examined.
    is_partial: bool,
    results: Vec<ListedResult>,
    pager: Pager,
    uri: Uri,
}

/// A result, with the start of its turn, or of its session's first turn.
struct ListedResult {
    /// The address of its conversation. A result of the Python evaluator has none.
    url: Option<String>,
    session_id: String,
    /// The values of the dimensions that are known for it.
    dimension_values: Vec<String>,
    /// The start of the customer's message, unless that is gone or empty.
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
    let observer = app.observer();
    let (ledger, run) = app.reader.find_run(&run_id).await?;
    let metrics = run.metrics();

    let mut parameters = Parameters::of(&uri);
    let request = PageRequest::take(&mut parameters)?;
    let mut filter = parameters.take_filter()?;
    parameters.take_dimensions(&run.dimensions(), &mut filter)?;
    let mut sort_by = take_sort(&mut parameters, &metrics, filter.level)?;
    let level_of_sort = sort_by.as_ref().map(|metric| metric.level);
    let wanted_level = filter.level.or(level_of_sort).unwrap_or(Level::Turn);
    let level = filters::choose_level(ledger, &run, &filter, wanted_level).await?;
    if level != wanted_level {
        sort_by = None;
    }
    filter.level = Some(level);
    let given_time: Option<Time> = parameters.take("as_of")?;

    // New verdicts would push others from one page to another, so the links fix the time.
    let is_final = run.status().is_finished();
    let as_of = given_time.or((!is_final).then_some(observer.now));
    let as_of_text = as_of.map(|time| time.to_rfc3339_opts(SecondsFormat::Micros, true));
    let query = ListingQuery {
        filter,
        sort_by,
        as_of,
        offset: request.offset(),
        limit: request.limit,
    };
    let listing = ledger.listing(&run, &query).await?;
    let mut results = Vec::new();
    for entry in &listing.entries {
        results.push(ListedResult::read(ledger, entry, &metrics).await?);
    }

    let values = filters::read_values(ledger, &run, level).await?;
    let categories = filters::categories_of(&run).iter();
    let pinned = [("as_of", as_of_text.unwrap_or_default())];
    render(&ResultsPage {
        run: read_heading(ledger, &run, &observer).await?,
        is_python_run: run.ours().is_none(),
        level,
        only_unscored: query.filter.only_unscored,
        sortable: metrics.into_iter().filter(|it| it.level == level).collect(),
        sort: query.sort_by.map(|it| it.name.into()).unwrap_or_default(),
        dimension_filters: filters::controls(&run, values, &query.filter),
        category_parameters: categories.map(dimension_parameter).collect(),
        as_of: given_time.map(|time| format::exact_time(time, observer.zone)),
        is_partial: listing.is_partial,
        results,
        pager: request.pager(listing.total, &uri, &pinned),
        uri,
    })
}

fn take_sort(
    parameters: &mut Parameters,
    metrics: &[Metric],
    level: Option<Level>,
) -> HttpResult<Option<Metric>> {
    let Some(name) = parameters.take::<String>("sort")? else {
        return Ok(None);
    };
    let metric = metrics.iter().find(|metric| metric.name == name);
    match metric {
        Some(metric) if level.is_none_or(|level| level == metric.level) => Ok(Some(metric.clone())),
        _ => Err(UNKNOWN_SORT),
    }
}

impl ResultsPage {
    /// Returns the address of the first page of a level's list, with the filters that both share.
    fn url_of_level(&self, level: &Level) -> String {
        let mut changes = vec![
            ("level", level.noun().to_owned()),
            ("sort", String::new()),
            ("page", String::new()),
            ("as_of", String::new()),
        ];
        for parameter in &self.category_parameters {
            changes.push((parameter, String::new()));
        }
        with_changes(&self.uri, &changes)
    }

    /// Returns the address of the first page of this list as it is now.
    fn url_of_latest(&self) -> String {
        let changes = [("page", String::new()), ("as_of", String::new())];
        with_changes(&self.uri, &changes)
    }
}

impl ListedResult {
    /// Reads the entry's turn and keeps only its excerpts. A turn can hold megabytes, so a page has
    /// just one in memory at a time.
    async fn read(ledger: &Ledger, entry: &Listed, metrics: &[Metric]) -> Result<Self> {
        match entry {
            Listed::Judged(result) => {
                let verdict = ShownVerdict::new(result, metrics);
                let listed = Self::new(&result.session_id, &result.dimensions, verdict);
                match result.item_id.ours() {
                    Some(item_id) => listed.with_turn(ledger, item_id, result.level).await,
                    None => Ok(listed),
                }
            }
            Listed::Skipped(turn) => {
                let verdict = ShownVerdict::skipped(turn.reason);
                let listed = Self::new(&turn.session_id, &turn.dimensions, verdict);
                listed.with_turn(ledger, &turn.item_id, Level::Turn).await
            }
        }
    }

    fn new(session_id: &str, dimensions: &DimensionValues, verdict: ShownVerdict) -> Self {
        let mut known: Vec<_> = dimensions.iter().collect();
        known.sort_by_key(|(dimension, _)| display_order(dimension));
        Self {
            url: None,
            session_id: format::source_id(session_id),
            dimension_values: known.iter().map(|(_, value)| value.to_string()).collect(),
            customer_excerpt: None,
            agent_excerpt: None,
            verdict,
        }
    }

    async fn with_turn(mut self, ledger: &Ledger, item_id: &ItemId, level: Level) -> Result<Self> {
        self.url = Some(match level {
            Level::Turn => links::turn(item_id),
            Level::Session => links::session(item_id),
        });
        if let Some(turn) = ledger.turn(item_id).await? {
            self.customer_excerpt = excerpt(&turn.user);
            self.agent_excerpt = turn.answer.text().and_then(excerpt);
        }
        Ok(self)
    }
}

fn excerpt(text: &str) -> Option<String> {
    let text = text.trim();
    match text.len() {
        0 => None,
        1..=MAX_EXCERPT_BYTES => Some(text.to_owned()),
        _ => Some(format!("{}…", clip(text, MAX_EXCERPT_BYTES))),
    }
}
