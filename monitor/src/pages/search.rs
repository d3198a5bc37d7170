//! Finds a conversation by any of its ids.

use std::cmp::Reverse;
use std::sync::Arc;

use af_ledger::{IdKind, Ledger, SearchHit};
use af_model::fault::Result;
use af_model::ids::RunId;
use askama::Template;
use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};

use super::{read_headings, render};
use crate::App;
use crate::display::heading::RunHeading;
use crate::display::{format, links};
use crate::error::HttpResult;
use crate::query::Parameters;
use crate::state::Observer;

/// An id that more conversations than this share does not identify one.
const MAX_HITS: usize = 50;
/// A run's id fits a column of this size.
const MAX_RUN_ID_BYTES: usize = 64;

#[derive(Template)]
#[template(path = "search.html")]
struct SearchPage {
    /// The id that was asked for, whole.
    id: String,
    hits: Vec<ShownHit>,
    /// Whether more conversations have the id than are listed.
    has_more: bool,
}

struct ShownHit {
    run: RunHeading,
    session_id: String,
    kind: IdKind,
    /// The address of the conversation. The Python evaluator's have none.
    url: Option<String>,
}

/// Goes to the one conversation or run that has the id `q`, or else lists those that have it.
pub async fn page(State(app): State<Arc<App>>, uri: Uri) -> HttpResult<Response> {
    let typed: String = Parameters::of(&uri).take("q")?.unwrap_or_default();
    let mut page = SearchPage {
        // The delivered file has its ids in quotes, which are easily copied with them.
        id: typed.trim().trim_matches('"').to_owned(),
        hits: Vec::new(),
        has_more: false,
    };
    if !page.id.is_empty()
        && let Some(ledger) = app.reader.ledger().await?
    {
        let mut found = ledger.search(&page.id).await?;
        if found.hits.is_empty() && typed != page.id {
            found = ledger.search(&typed).await?;
        }
        if let Some(url) = only_match(ledger, &page.id, &found.hits).await? {
            return Ok(Redirect::to(&url).into_response());
        }
        page.has_more = found.is_partial || found.hits.len() > MAX_HITS;
        found.hits.truncate(MAX_HITS);
        page.hits = read_hits(ledger, &found.hits, &app.observer()).await?;
    }
    Ok(render(&page)?.into_response())
}

impl SearchPage {
    /// Returns what the search field holds. A masked id would find nothing, so it is left out.
    fn field_text(&self) -> &str {
        if format::is_personal(&self.id) {
            return "";
        }
        &self.id
    }
}

/// Returns the address of the one thing that has the id, if there is just one.
async fn only_match(ledger: &Ledger, id: &str, hits: &[SearchHit]) -> Result<Option<String>> {
    match hits {
        [] if id.len() <= MAX_RUN_ID_BYTES => {
            let run = ledger.run(&RunId::from(id)).await?;
            Ok(run.map(|run| links::run(run.id())))
        }
        [hit] => Ok(url_of(hit)),
        _ => Ok(None),
    }
}

async fn read_hits(
    ledger: &Ledger,
    hits: &[SearchHit],
    observer: &Observer,
) -> Result<Vec<ShownHit>> {
    let mut runs = Vec::new();
    for of_run in hits.chunk_by(|a, b| a.run_id == b.run_id) {
        runs.extend(ledger.run(&of_run[0].run_id).await?);
    }
    let mut shown = Vec::new();
    for run in read_headings(ledger, &runs, observer).await? {
        for hit in hits.iter().filter(|hit| hit.run_id == run.id) {
            shown.push(ShownHit {
                run: run.clone(),
                session_id: format::source_id(&hit.session_id),
                kind: hit.kind,
                url: url_of(hit),
            });
        }
    }
    // Of a day's runs, the one that counts comes first.
    shown.sort_by_key(|hit| {
        let run = &hit.run;
        let is_unfinished = run.state.is_at_work() || run.state.has_stopped();
        let is_secondary = is_unfinished || run.successor.is_some() || run.is_trial;
        (Reverse(hit.run.day), is_secondary)
    });
    Ok(shown)
}

fn url_of(hit: &SearchHit) -> Option<String> {
    let item_id = hit.item_id.as_ref()?;
    Some(match hit.kind {
        IdKind::Session | IdKind::Call => links::session(item_id),
        IdKind::Trace | IdKind::Message => links::turn(item_id),
    })
}
