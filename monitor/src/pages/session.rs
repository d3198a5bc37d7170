//! A session's page: the conversation, with each turn's verdict and evidence beside it.

use std::sync::Arc;

use af_ledger::JudgedTurn;
use af_model::conversation::{Answer, Turn};
use af_model::ids::{ItemId, RunId};
use af_model::judging::Metric;
use af_model::run::StoredRun;
use askama::Template;
use axum::extract::{Path, State};
use axum::response::Html;
use chrono::Utc;
use chrono_tz::Tz;

use super::render;
use crate::App;
use crate::display::heading::RunHeading;
use crate::display::verdict::ShownVerdict;
use crate::display::{format, links};
use crate::error::{HttpError, HttpResult};

/// Evidence of this size or more starts folded, so that it does not push the next turn far down.
const MIN_FOLDED_EVIDENCE_BYTES: usize = 400;

const NO_SUCH_SESSION: HttpError = HttpError::not_found("This run has no such session.");

#[derive(Template)]
#[template(path = "session.html")]
struct SessionPage {
    run: RunHeading,
    session_id: String,
    /// The verdict on the whole session, if it has one yet.
    session_verdict: Option<ShownVerdict>,
    turns: Vec<ShownTurn>,
    zone: Tz,
}

struct ShownTurn {
    item_id: ItemId,
    /// What was said. It is `None` until the turn is fetched, and once it is purged.
    content: Option<Turn>,
    verdict: Option<ShownVerdict>,
    /// The address of the turn's trace, if it came from Langfuse.
    trace_url: Option<String>,
}

/// Shows the session that holds an item.
pub async fn page(
    State(app): State<Arc<App>>,
    Path((run_id, item_id)): Path<(RunId, String)>,
) -> HttpResult<Html<String>> {
    let (ledger, run) = app.reader.find_run(&run_id).await?;
    let item_id: ItemId = item_id.parse().map_err(|_| NO_SUCH_SESSION)?;
    if item_id.run() != run.id() {
        return Err(NO_SUCH_SESSION);
    }
    let conversation = ledger.conversation(&item_id).await?;
    let conversation = conversation.ok_or(NO_SUCH_SESSION)?;

    let metrics = run.metrics();
    let mut turns = Vec::new();
    for turn in conversation.turns {
        turns.push(ShownTurn::new(turn, &metrics, trace_url_prefix(&run)));
    }
    render(&SessionPage {
        run: RunHeading::new(&run, Utc::now(), app.zone),
        session_id: conversation.session_id,
        session_verdict: conversation
            .verdict
            .map(|result| ShownVerdict::new(&result, &metrics)),
        turns,
        zone: app.zone,
    })
}

impl ShownTurn {
    fn new(judged: JudgedTurn, metrics: &[Metric], trace_url_prefix: Option<&str>) -> Self {
        Self {
            item_id: judged.item_id,
            content: judged.turn,
            verdict: judged
                .verdict
                .map(|result| ShownVerdict::new(&result, metrics)),
            trace_url: trace_url_prefix.map(|prefix| links::trace(prefix, &judged.trace_id)),
        }
    }
}

fn trace_url_prefix(run: &StoredRun) -> Option<&str> {
    run.ours()?.collection()?.trace_link.as_deref()
}
