//! A problem's page: its share of the sessions from night to night, and one night's conversations.

use std::sync::Arc;

use af_ledger::Ledger;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::problems::{Grouping, Problem, ProblemId};
use af_model::run::Run;
use af_views::Example;
use askama::Template;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::Html;
use chrono_tz::Tz;

use super::{read_calendar, read_heading, render};
use crate::App;
use crate::days::{RecentDays, find_agent};
use crate::display::chart::{Chart, Unit};
use crate::display::heading::RunHeading;
use crate::display::problem::{ProblemLine, ProblemNight};
use crate::display::{format, links};
use crate::error::{HttpError, HttpResult};
use crate::paging::{PageRequest, Pager};
use crate::problems::{read_nights, read_note};
use crate::query::{PERIODS, Parameters};
use crate::state::RunState;

const NO_SUCH_PROBLEM: HttpError = HttpError::not_found("This run has no such problem.");

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    run: RunHeading,
    problem: Problem,
    line: ProblemLine,
    /// What a reader should know about how the run's problems were grouped.
    note: Option<String>,
    /// The length of the chart's period.
    days: u64,
    history: Option<Chart>,
    /// The turn that went wrong in each session, the worst first.
    examples: Vec<Example>,
    pager: Pager,
}

/// Shows one of a run's problems.
pub async fn page(
    State(app): State<Arc<App>>,
    Path((run_id, problem_id)): Path<(RunId, String)>,
    uri: Uri,
) -> HttpResult<Html<String>> {
    let observer = app.observer();
    let mut parameters = Parameters::of(&uri);
    let request = PageRequest::take(&mut parameters)?;
    let days = parameters.take_days()?;

    let (ledger, stored) = app.reader.find_run(&run_id).await?;
    let run = stored.ours().ok_or(NO_SUCH_PROBLEM)?;
    let found = ledger.problems(&run.id).await?.ok_or(NO_SUCH_PROBLEM)?;
    let problem = found.get(&ProblemId::from(&*problem_id));
    let problem = problem.ok_or(NO_SUCH_PROBLEM)?.clone();
    let grouping = found.grouping;

    let total = ledger.count_occurrences(&run.id, &problem.id).await?;
    let ranked = ledger.occurrences(&run.id, &problem.id, request.offset(), request.limit);
    let ranked = ranked.await?;
    let occurrences: Vec<_> = ranked.into_iter().map(|it| it.occurrence).collect();
    render(&ProblemPage {
        run: read_heading(ledger, &stored, &observer).await?,
        line: ProblemLine::new(&problem, &grouping, &run.id),
        history: read_history(ledger, run, &problem, &grouping, days, observer.zone).await?,
        note: read_note(ledger, run, grouping).await?,
        problem,
        days,
        examples: Example::of_each(ledger, &occurrences).await?,
        pager: request.pager(total, &uri, &[]),
    })
}

/// Charts the problem over a period that holds `run`.
async fn read_history(
    ledger: &Ledger,
    run: &Run,
    problem: &Problem,
    grouping: &Grouping,
    days: u64,
    zone: Tz,
) -> Result<Option<Chart>> {
    let Some(agent) = find_agent(ledger, &run.plan.agent_id).await? else {
        return Ok(None);
    };
    let Some(days) = RecentDays::read_around(ledger, &agent, days, Some(run), zone).await? else {
        return Ok(None);
    };
    let runs = days.scored_with(run);
    let calendar = read_calendar(ledger, &days, &runs, Some(run.plan.day)).await?;
    let nights = read_nights(ledger, &runs, problem, grouping).await?;
    let points = nights.iter().map(ProblemNight::point).collect();
    Ok(Some(Chart::new(&[points], Unit::Share, &calendar)))
}
