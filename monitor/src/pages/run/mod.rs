//! A run's page: how far the run has come, what it found, and what to do if it has stopped.

mod facts;

use std::sync::Arc;

use af_ledger::Event;
use af_model::analysis::{Finding, Measure};
use af_model::conversation::Dimension;
use af_model::ids::RunId;
use af_model::judging::metric::ANSWER_RATE_METRIC;
use af_model::run::{RunKind, SourceKind, StoredRun};
use af_views::Progress;
use askama::Template;
use axum::extract::{Path, State};
use axum::response::Html;
use chrono_tz::Tz;

use self::facts::FactGroup;
use super::{read_heading, render, tiles_of};
use crate::App;
use crate::display::finding::Headline;
use crate::display::heading::RunHeading;
use crate::display::links::{Link, Subset};
use crate::display::notice::Notice;
use crate::display::problem::ProblemList;
use crate::display::tile::Tile;
use crate::display::{format, links};
use crate::error::HttpResult;
use crate::problems::{ListLength, read_list};
use crate::roster::AgentsFile;
use crate::state::RunState;

/// The page is fetched again every few seconds, so it holds only the latest events.
const MAX_EVENTS: u64 = 30;

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage {
    run: RunHeading,
    /// Whether the run can still change, in which case the page refreshes itself.
    is_live: bool,
    /// Why the run has stopped or gone silent, and what to do about it.
    trouble: Option<Notice>,
    /// Whether the agents file would have the trouble's command refused.
    is_agent_left_out: bool,
    /// What else the ledger records as wrong, such as that the audit trace is missing.
    warning: Option<String>,
    /// The number of turns that need no more work.
    done_turns: u64,
    percent_complete: f64,
    /// The path or address of the published file.
    file: Option<String>,
    tiles: Vec<Tile>,
    /// The run's problems, once it is grouped.
    problems: Option<ProblemList>,
    findings: Vec<ShownFinding>,
    fact_groups: Vec<FactGroup>,
    /// The latest events, newest first.
    events: Vec<ShownEvent>,
}

struct ShownFinding {
    finding: Finding,
    headline: Headline,
    /// The intents that explain a regression.
    causes: Vec<ShownCause>,
}

struct ShownCause {
    intent: String,
    /// The address of the intent's conversations, with the worst for the metric first.
    url: Link,
}

/// An entry of the run's log.
struct ShownEvent {
    /// The local time.
    time: String,
    /// The kind of event, in words.
    kind: String,
    message: String,
}

/// Shows one run.
pub async fn page(
    State(app): State<Arc<App>>,
    Path(run_id): Path<RunId>,
) -> HttpResult<Html<String>> {
    let observer = app.observer();
    let zone = observer.zone;
    let (ledger, run) = app.reader.find_run(&run_id).await?;
    let heading = read_heading(ledger, &run, &observer).await?;
    let state = heading.state;
    let progress = Progress::of(ledger, &run, MAX_EVENTS).await?;
    let report = progress.report;

    let mut trouble = None;
    if state.has_stopped() || state == RunState::Silent {
        trouble = Some(Notice::of_run("This run", &run, &observer));
    }
    let has_pending_problems = ledger.has_pending_problems(run.id()).await?;
    let expects_problems = has_pending_problems && heading.successor.is_none();
    let mut problems = None;
    if let Some(run) = run.ours() {
        problems = read_list(ledger, run, ListLength::Full, zone).await?;
    }
    let mut findings = Vec::new();
    for finding in ledger.findings(run.id()).await? {
        findings.push(ShownFinding::new(finding, &run, &heading));
    }
    let mut events = Vec::new();
    for event in progress.events.into_iter().rev() {
        events.push(ShownEvent::new(event, zone));
    }
    render(&RunPage {
        run: heading,
        is_live: state.is_at_work() || state.has_stopped() || expects_problems,
        trouble,
        is_agent_left_out: state.has_stopped() && is_agent_left_out(&app, &run),
        done_turns: report.done_items(),
        percent_complete: progress.percent_complete,
        tiles: tiles_of(&run),
        problems,
        findings,
        fact_groups: facts::groups(&report),
        events,
        warning: report.error.clone().filter(|_| report.is_finished()),
        file: report.output_file,
    })
}

/// A manual run and the demo name no agent of the file.
fn is_agent_left_out(app: &App, run: &StoredRun) -> bool {
    let Some(plan) = run.ours().map(|run| &run.plan) else {
        return false;
    };
    let needs_file = plan.kind != RunKind::Manual && plan.source != SourceKind::Demo;
    needs_file && AgentsFile::read(&app.settings).leaves_out(&plan.agent_id)
}

impl ShownFinding {
    fn new(finding: Finding, run: &StoredRun, heading: &RunHeading) -> Self {
        let mut causes = Vec::new();
        if let Some(Measure::Regression {
            metric, intents, ..
        }) = &finding.evidence.measure
        {
            let metrics = run.metrics();
            let mut definitions = metrics.iter().chain([&ANSWER_RATE_METRIC]);
            let definition = definitions.find(|it| it.name == *metric);
            for cause in intents {
                let subset = Subset {
                    dimension: &Dimension::INTENT,
                    value: &cause.intent,
                };
                causes.push(ShownCause {
                    intent: cause.intent.clone(),
                    url: links::worst(run.id(), definition, Some(subset)),
                });
            }
        }
        Self {
            headline: Headline::of_finding(&finding, heading),
            finding,
            causes,
        }
    }
}

impl ShownEvent {
    fn new(event: Event, zone: Tz) -> Self {
        Self {
            time: format::exact_time(event.created_at, zone),
            kind: format::words(&event.stage),
            message: event.message,
        }
    }
}
