//! A run's results, worst first.

use af_ledger::{Filter, StoredResult};
use af_model::analysis::{Dimension, UNKNOWN};
use af_model::text::clip;
use af_model::turn::{Answer, Turn};
use af_model::verdict::Level;
use askama::Template;
use axum::extract::{Path, Query, State};
use axum::http::Uri;

use super::{Page, draw};
use crate::Shared;
use crate::api::{Asked, ResultsQuery, next_page, page_length};
use crate::show::{Heading, Verdict};

const LONGEST_EXCERPT: usize = 280;

#[derive(Template)]
#[template(path = "results.html")]
struct Results {
    run: Heading,
    /// The Python evaluator's runs have neither an order nor conversations to show.
    is_ours: bool,
    is_sessions: bool,
    filter: Filter,
    /// For each dimension, its values, and whether each is the chosen one.
    choices: [(Dimension, Vec<(String, bool)>); 2],
    rows: Vec<Row>,
    next: Option<String>,
}

struct Row {
    result: StoredResult,
    verdict: Verdict,
    customer: Option<String>,
    agent: Option<String>,
}

pub async fn page(
    State(app): Shared,
    Path(run_id): Path<String>,
    uri: Uri,
    query: Asked<ResultsQuery>,
) -> Page {
    let (Query(query), run, ledger) = (query?, app.run(&run_id).await?, &app.context.ledger);
    let (filter, length) = (query.filter(Some(Level::Turn))?, page_length(query.limit)?);
    let mut results = ledger
        .results(&run, &filter, query.after.as_deref(), length + 1)
        .await?;
    let next = next_page(&mut results, length, &uri, |result| &result.key);
    let turns = ledger
        .turns_of(
            results
                .iter()
                .map(|result| result.item_id.clone())
                .collect(),
        )
        .await?;
    let (parts, summary) = (ledger.parts(&run.id).await?, run.summary_or_blank());

    let choices = [
        (Dimension::Intent, &filter.intent),
        (Dimension::Channel, &filter.channel),
    ]
    .map(|(dimension, chosen)| {
        let known = parts
            .iter()
            .filter(|part| part.dimension == dimension && part.value != UNKNOWN)
            .map(|part| &part.value);
        let values: std::collections::BTreeSet<_> = known.chain(chosen).collect();
        (
            dimension,
            values
                .into_iter()
                .map(|value| (value.clone(), Some(value) == chosen.as_ref()))
                .collect(),
        )
    });
    let excerpt = |text: &str| {
        format!(
            "{}{}",
            clip(text, LONGEST_EXCERPT),
            if text.len() > LONGEST_EXCERPT {
                "…"
            } else {
                ""
            }
        )
    };
    let row = |(result, turn): (StoredResult, Option<Turn>)| Row {
        verdict: Verdict::new(&result, &summary),
        result,
        customer: turn.as_ref().map(|turn| excerpt(&turn.user)),
        agent: turn.and_then(|turn| {
            if let Answer::Delivered(text) = turn.answer {
                Some(excerpt(&text))
            } else {
                None
            }
        }),
    };
    let rows = results.into_iter().zip(turns).map(row).collect();
    let is_sessions = filter.level == Some(Level::Session);
    draw(&Results {
        run: app.heading(&run),
        is_ours: run.plan.is_some(),
        is_sessions,
        choices,
        filter,
        rows,
        next,
    })
}
