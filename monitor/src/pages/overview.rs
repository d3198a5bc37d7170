//! Each agent's last night, and the list of all runs.

use af_model::analysis::findings::Finding;
use askama::Template;
use axum::extract::{Query, State};
use axum::http::Uri;
use chrono::{TimeDelta, Utc};

use super::{Page, draw};
use crate::Shared;
use crate::api::{Asked, RunsQuery, next_page, page_length};
use crate::show::{Heading, Tile, tiles};

/// A day, and two hours' grace.
const LATE: TimeDelta = TimeDelta::hours(26);
const FINDINGS_SHOWN: usize = 3;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    agents: Vec<Agent>,
}

struct Agent {
    run: Heading,
    delivered: Option<String>,
    is_late: bool,
    error: Option<String>,
    tiles: Vec<Tile>,
    findings: Vec<Finding>,
    more_findings: usize,
}

pub async fn agents(State(app): Shared) -> Page {
    let mut agents = Vec::new();
    for nights in app.nights(None, 14).await? {
        let Some((last, earlier)) = nights.runs.split_last() else {
            continue;
        };
        let mut findings = app.context.ledger.findings(&last.id).await?;
        let more_findings = findings.split_off(findings.len().min(FINDINGS_SHOWN)).len();
        let time = |at| app.time(at, "%-d %b, %H:%M");
        agents.push(Agent {
            run: app.heading(last),
            delivered: last.finished_at.filter(|_| last.output.is_some()).map(time),
            is_late: last.is_nightly()
                && Utc::now() - nights.last_delivery().unwrap_or(nights.runs[0].created_at) > LATE,
            error: last
                .error
                .clone()
                .filter(|_| last.plan.is_some() && last.finished_at.is_none()),
            tiles: last
                .summary
                .as_ref()
                .map(|summary| tiles(summary, earlier))
                .unwrap_or_default(),
            findings,
            more_findings,
        });
    }
    // What needs attention comes first.
    agents.sort_by_key(|agent| {
        (
            agent.run.badge.tone != "bad" && !agent.is_late,
            !agent.run.regressed,
        )
    });
    draw(&Overview { agents })
}

#[derive(Template)]
#[template(path = "runs.html")]
struct Runs {
    agent_id: Option<String>,
    runs: Vec<Heading>,
    next: Option<String>,
}

pub async fn runs(State(app): Shared, uri: Uri, query: Asked<RunsQuery>) -> Page {
    let Query(query) = query?;
    let length = page_length(query.limit)?;
    let mut runs = app
        .runs(
            query.agent_id.as_deref(),
            query.after.as_deref(),
            length + 1,
        )
        .await?;
    let next = next_page(&mut runs, length, &uri, |run| &run.id);
    draw(&Runs {
        agent_id: query.agent_id,
        runs: runs.iter().map(|run| app.heading(run)).collect(),
        next,
    })
}
