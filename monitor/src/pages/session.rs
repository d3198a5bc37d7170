//! A conversation, with each turn's verdict and evidence beside it.

use af_ledger::Exchange;
use af_model::turn::{Answer, Turn};
use askama::Template;
use axum::extract::{Path, State};

use super::{Page, draw};
use crate::Shared;
use crate::problem::Problem;
use crate::show::{Heading, Verdict, words};

#[derive(Template)]
#[template(path = "session.html")]
struct Session {
    run: Heading,
    session_id: String,
    trace_link: Option<String>,
    verdict: Option<Verdict>,
    lines: Vec<Line>,
}

struct Line {
    item_id: String,
    trace_id: String,
    time: String,
    turn: Option<Turn>,
    verdict: Option<Verdict>,
}

pub async fn page(State(app): Shared, Path((run_id, item_id)): Path<(String, String)>) -> Page {
    let run = app.run(&run_id).await?;
    let conversation = app.context.ledger.conversation(&run_id, &item_id).await?;
    let (conversation, summary) = (
        conversation.ok_or(Problem::NotFound("This run has no such session."))?,
        run.summary_or_blank(),
    );
    let line = |Exchange {
                    item_id,
                    trace_id,
                    turn,
                    verdict,
                }| Line {
        item_id,
        trace_id,
        time: turn
            .as_ref()
            .map(|turn| app.time(turn.at, "%H:%M:%S"))
            .unwrap_or_default(),
        turn,
        verdict: verdict.map(|result| Verdict::new(&result, &summary)),
    };
    draw(&Session {
        run: app.heading(&run),
        session_id: conversation.session_id,
        trace_link: run.collection.and_then(|day| day.trace_link),
        verdict: conversation
            .verdict
            .map(|result| Verdict::new(&result, &summary)),
        lines: conversation.turns.into_iter().map(line).collect(),
    })
}
