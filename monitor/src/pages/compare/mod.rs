//! Compares two runs, or two values of a dimension, as the `compare` command does.

mod table;

use std::sync::Arc;

use af_ledger::Ledger;
use af_model::conversation::Dimension;
use af_model::fault::{FaultKind, Result};
use af_model::ids::RunId;
use af_model::run::{Run, StoredRun};
use af_views::{Comparison, JudgedRun};
use askama::Template;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Html;

use self::table::ComparisonTable;
use super::{NO_SUCH_AGENT, read_headings, render};
use crate::App;
use crate::days::{RecentDays, find_agent};
use crate::dimensions::{self, ValueHistory};
use crate::display::heading::RunHeading;
use crate::display::{format, links};
use crate::error::HttpResult;
use crate::query::Parameters;
use crate::state::Observer;

/// Pairing reads both runs whole. This many turns in the two together take a few tens of
/// milliseconds.
const MAX_PAIRED_TURNS: u64 = 5000;
/// The lists offer about two months of runs.
const MAX_RUNS_OFFERED: u64 = 60;

#[derive(Template)]
#[template(path = "compare.html")]
struct ComparePage {
    agent_id: String,
    /// The dimension whose values are compared. With none, runs are.
    by: Option<Dimension>,
    days: u64,
    /// The dimensions that the agent's last scored run has values for.
    dimensions: Vec<Dimension>,
    sides: Sides,
}

/// The two sides, and what came of comparing them.
struct Sides {
    a: String,
    b: String,
    /// What either side can be.
    choices: Vec<Choice>,
    outcome: Outcome,
    /// The command that pairs the sessions, if the runs are too large to do that here.
    pairing_command: Option<String>,
}

enum Outcome {
    Compared(ComparisonTable),
    /// This sentence says why the sides cannot be compared.
    Refused(String),
}

/// An entry of a drop-down list.
struct Choice {
    value: String,
    label: String,
}

/// The sides that the address names.
struct NamedSides {
    a: Option<String>,
    b: Option<String>,
}

/// Compares the sides `a` and `b`. Those that the address leaves out are the latest two.
pub async fn page(State(app): State<Arc<App>>, uri: Uri) -> HttpResult<Html<String>> {
    let observer = app.observer();
    let mut parameters = Parameters::of(&uri);
    let named = NamedSides {
        a: parameters.take("a")?,
        b: parameters.take("b")?,
    };
    let by = parameters.take_by()?;
    let days = parameters.take_days()?;
    let agent_id = match (parameters.take("agent_id")?, &named.b) {
        (Some(agent_id), _) => agent_id,
        (None, Some(run_id)) if by.is_none() => {
            let (_, run) = app.reader.find_run(&run_id.as_str().into()).await?;
            run.agent_id().to_owned()
        }
        (None, _) => return Err(NO_SUCH_AGENT),
    };

    let ledger = app.reader.ledger().await?.ok_or(NO_SUCH_AGENT)?;
    let agent = find_agent(ledger, &agent_id).await?.ok_or(NO_SUCH_AGENT)?;
    let recent = RecentDays::read(ledger, &agent, days, observer.zone).await?;
    let recent = recent.ok_or(NO_SUCH_AGENT)?;
    let sides = match &by {
        Some(dimension) => compare_values(ledger, &recent, dimension, named).await?,
        None => compare_runs(&app, ledger, &recent, named, &observer).await?,
    };
    let stored = match recent.last_scored() {
        Some(run) => ledger.dimension_metrics(&run.id).await?,
        None => Vec::new(),
    };
    render(&ComparePage {
        agent_id,
        by,
        days,
        dimensions: dimensions::with_values(&stored),
        sides,
    })
}

async fn compare_values(
    ledger: &Ledger,
    days: &RecentDays,
    dimension: &Dimension,
    named: NamedSides,
) -> Result<Sides> {
    let history = ValueHistory::read(ledger, days, dimension).await?;
    let values = history.newest_first();
    let mut choices = Vec::new();
    for value in &values {
        choices.push(Choice {
            value: value.clone(),
            label: value.clone(),
        });
    }

    let b = named.b.or_else(|| values.first().cloned());
    let other = values.iter().find(|value| Some(*value) != b.as_ref());
    let (Some(a), Some(b)) = (named.a.or(other.cloned()), b) else {
        let reason = format!("These days have fewer than two values of {dimension}.");
        return Ok(Sides::none(choices, reason));
    };
    let runs: Vec<_> = days.scored().filter_map(JudgedRun::if_judged).collect();
    let compared = Comparison::of_values(ledger, &runs, dimension, [&a, &b]).await;
    Ok(Sides {
        a,
        b,
        choices,
        outcome: outcome(compared)?,
        pairing_command: None,
    })
}

async fn compare_runs(
    app: &App,
    ledger: &Ledger,
    days: &RecentDays,
    named: NamedSides,
    observer: &Observer,
) -> HttpResult<Sides> {
    let b = find_side(app, named.b, days.last_scored()).await?;
    let day_of_b = b.as_ref().map(|run| run.day(observer.zone));
    let before_b = days.scored().rfind(|run| Some(run.plan.day) < day_of_b);
    let a = find_side(app, named.a, before_b).await?;

    let mut offered = ledger
        .recent_runs(Some(&days.agent_id), None, MAX_RUNS_OFFERED)
        .await?;
    offered.retain(|run| JudgedRun::of(run).is_ok());
    for side in a.iter().chain(&b) {
        if offered.iter().all(|run| run.id() != side.id()) {
            offered.push(side.clone());
        }
    }
    let headings = read_headings(ledger, &offered, observer).await?;
    let choices = headings.iter().map(Choice::of_run).collect();

    let (Some(a), Some(b)) = (a, b) else {
        let reason = "No earlier day has scores. Choose two runs.".to_owned();
        return Ok(Sides::none(choices, reason));
    };
    let can_pair = a.counts().total + b.counts().total <= MAX_PAIRED_TURNS;
    let compared = match (JudgedRun::of(&a), JudgedRun::of(&b)) {
        (Ok(a), Ok(b)) => Comparison::of_runs(ledger, a, b, can_pair).await,
        (Err(fault), _) | (_, Err(fault)) => Err(fault),
    };
    let command = format!("af-evaluator compare {} {}", a.id(), b.id());
    Ok(Sides {
        a: a.id().to_string(),
        b: b.id().to_string(),
        choices,
        outcome: outcome(compared)?,
        pairing_command: (!can_pair).then_some(command),
    })
}

/// Returns the run that the address names, or else the default.
async fn find_side(
    app: &App,
    named: Option<String>,
    default: Option<&Run>,
) -> HttpResult<Option<StoredRun>> {
    let Some(run_id) = named else {
        return Ok(default.cloned().map(StoredRun::from));
    };
    let (_, run) = app.reader.find_run(&RunId::from(&*run_id)).await?;
    Ok(Some(run))
}

/// Keeps the reason why two sides cannot be compared for the page. Any other fault is an error.
fn outcome(compared: Result<Comparison>) -> Result<Outcome> {
    match compared {
        Ok(comparison) => Ok(Outcome::Compared(ComparisonTable::new(&comparison))),
        Err(fault) if fault.kind == FaultKind::BadRequest => Ok(Outcome::Refused(format!(
            "These cannot be compared: {fault}."
        ))),
        Err(fault) => Err(fault),
    }
}

impl Sides {
    fn none(choices: Vec<Choice>, reason: String) -> Self {
        Self {
            a: String::new(),
            b: String::new(),
            choices,
            outcome: Outcome::Refused(reason),
            pairing_command: None,
        }
    }
}

impl Choice {
    fn of_run(run: &RunHeading) -> Self {
        let mut label = format!("{}, run {}", run.day, run.id);
        if run.is_trial {
            label += ", a trial";
        }
        if run.successor.is_some() {
            label += ", replaced";
        }
        Self {
            value: run.id.to_string(),
            label,
        }
    }
}
