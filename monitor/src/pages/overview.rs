//! The overview, which has a card for each agent.

use std::cmp::Reverse;
use std::sync::Arc;

use af_ledger::Ledger;
use af_model::analysis::Finding;
use af_model::fault::Result;
use af_model::run::{DayRuns, StoredRun};
use af_model::time::Time;
use askama::Template;
use axum::extract::State;
use axum::response::Html;
use chrono::Datelike;

use super::{render, tiles_of};
use crate::App;
use crate::deliveries::{DAYS_SHOWN, DayDelivery, Deliveries, DeliveryState};
use crate::display::badge::{Badge, Tone};
use crate::display::finding::Headline;
use crate::display::heading::RunHeading;
use crate::display::notice::Notice;
use crate::display::problem::ProblemList;
use crate::display::tile::Tile;
use crate::display::{format, links};
use crate::error::HttpResult;
use crate::problems::{ListLength, read_list};
use crate::roster::{ActiveAgent, AgentsFile, Roster};
use crate::state::{Observer, RunState};

/// A card is a summary. The run's own page lists every finding.
const MAX_HEADLINES: usize = 3;
/// A card shows this many notices, and folds the rest.
const MAX_OPEN_NOTICES: usize = 2;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    cards: Vec<AgentCard>,
    /// The enabled agents that have no run of any kind.
    without_runs: Vec<String>,
    retired: Vec<String>,
    is_agents_file_unreadable: bool,
}

/// An agent's recent days, and the run whose scores stand for the latest of them.
struct AgentCard {
    run: RunHeading,
    /// The worst that is to be said of the agent's files, or else the run's state.
    status: Badge,
    /// When the day's file was published, in local time.
    published_at: Option<String>,
    /// What is amiss with the days, newest first.
    notices: Vec<Notice>,
    /// The run's problems, once it is grouped. The card leads with them.
    problems: Option<ProblemList>,
    headlines: Vec<Headline>,
    tiles: Vec<Tile>,
    strip: Vec<StripDay>,
}

/// One day in the strip of deliveries.
struct StripDay {
    day_of_month: u32,
    /// The date, and whether the day has its file.
    description: String,
    /// A sign that says the same as the colour.
    sign: &'static str,
    tone: Tone,
    /// The address of the run that stands for the day.
    url: Option<String>,
}

/// Shows each agent's recent days, with the agents that need attention first.
pub async fn page(State(app): State<Arc<App>>) -> HttpResult<Html<String>> {
    let observer = app.observer();
    let agents_file = AgentsFile::read(&app.settings);
    let mut roster = Roster::default();
    let mut cards = Vec::new();
    if let Some(ledger) = app.reader.ledger().await? {
        roster = Roster::read(ledger, &agents_file, DAYS_SHOWN, &observer).await?;
        for agent in &roster.active {
            cards.push(AgentCard::read(ledger, agent, &observer).await?);
        }
    }
    cards.sort_by_key(|card| Reverse((card.needs_operator(), card.run.has_regression)));
    render(&OverviewPage {
        cards,
        without_runs: roster.without_runs(&agents_file),
        retired: roster.retired,
        is_agents_file_unreadable: matches!(agents_file, AgentsFile::Unreadable),
    })
}

impl AgentCard {
    async fn read(ledger: &Ledger, agent: &ActiveAgent, observer: &Observer) -> Result<Self> {
        let zone = observer.zone;
        // The file is the standing run's, even if the day has been judged again since.
        let standing = &agent.days.latest_day.standing;
        let run = &agent.days.latest_day.reported();
        let heading = RunHeading::new(run, observer.state_of(run), zone);
        let deliveries = Deliveries::new(&agent.days, agent.schedule, observer);

        let mut problems = None;
        if let Some(run) = run.ours() {
            problems = read_list(ledger, run, ListLength::Short, zone).await?;
        }
        let findings = ledger.findings(run.id()).await?;
        let headlines = headlines(&findings, &heading, problems.is_some());
        Ok(Self {
            status: status(observer.state_of(standing), &deliveries),
            run: heading,
            published_at: published_at(standing).map(|at| format::date_and_time(at, zone)),
            notices: notices(agent, &deliveries, observer),
            problems,
            headlines,
            tiles: tiles_of(run),
            strip: deliveries.days.iter().map(StripDay::new).collect(),
        })
    }

    /// Returns whether someone has to resume a run, or find out why a file has not come.
    fn needs_operator(&self) -> bool {
        self.notices.iter().any(|notice| notice.tone == Tone::Bad)
    }
}

/// Returns the most urgent findings, each title once. Problems say more than a finding about one
/// conversation does, so a run that has them lists only the findings about the whole night.
fn headlines(findings: &[Finding], run: &RunHeading, has_problems: bool) -> Vec<Headline> {
    let mut headlines = Vec::<Headline>::new();
    for finding in findings {
        let is_repeat = headlines.iter().any(|shown| shown.title == finding.title);
        let is_in_problems = has_problems && finding.item_id.is_some();
        if !is_repeat && !is_in_problems {
            headlines.push(Headline::of_finding(finding, run));
        }
    }
    headlines.truncate(MAX_HEADLINES);
    headlines
}

/// A card is green only if every file that is due has been delivered.
fn status(latest: RunState, deliveries: &Deliveries) -> Badge {
    let missing = deliveries.earlier_files_missing();
    let is_finished = !latest.is_at_work() && !latest.has_stopped();
    match deliveries.of_due_day() {
        Some(DeliveryState::Missed) if is_finished => Badge::new(Tone::Bad, "Overdue"),
        _ if is_finished && missing > 0 => {
            let text = format!("{} missing", format::counted(missing, "file"));
            Badge::new(Tone::Bad, text)
        }
        Some(DeliveryState::NotStarted) if is_finished => Badge::new(Tone::Fair, "Not started"),
        _ => Badge::new(latest.tone(), latest.label()),
    }
}

fn notices(agent: &ActiveAgent, deliveries: &Deliveries, observer: &Observer) -> Vec<Notice> {
    let latest_day = &agent.days.latest_day;
    let mut notices = Vec::new();
    // The card is about the latest run, so its trouble leads, even if it is older than the strip.
    notices.extend(notice_of_runs(latest_day, observer));
    let (Some(schedule), Some(latest)) = (agent.schedule, agent.days.latest_nightly()) else {
        return notices;
    };

    if deliveries.of_due_day() == Some(DeliveryState::AtWork)
        && agent.days.last_delivery().is_some()
        && agent.days.is_file_overdue(observer.now)
    {
        let title = format!("The file for {} is overdue.", schedule.due_day);
        notices.push(Notice::plain(Tone::Bad, title));
    }
    for DayDelivery { day, state, runs } in deliveries.days.iter().rev() {
        match (state, runs) {
            _ if *day == latest_day.day || *day < schedule.first_day => {}
            (DeliveryState::Missed, _) => notices.push(Notice::of_missed_day(*day, latest)),
            (DeliveryState::NotStarted, _) => notices.push(Notice {
                tone: Tone::Fair,
                title: format!("The run for {day} has not started yet."),
                ..Notice::of_missed_day(*day, latest)
            }),
            (_, Some(runs)) => notices.extend(notice_of_runs(runs, observer)),
            (_, None) => {}
        }
    }
    notices
}

/// Returns a notice if the day has a rerun that has not finished, or a run that is in trouble.
fn notice_of_runs(runs: &DayRuns, observer: &Observer) -> Option<Notice> {
    let run = runs.latest();
    let state = observer.state_of(run);
    let subject = if runs.rerun.is_some() {
        format!("A rerun of {}", runs.day)
    } else if state.has_stopped() || state == RunState::Silent {
        format!("The run for {}", runs.day)
    } else {
        return None;
    };
    Some(Notice {
        run_id: Some(run.id().clone()),
        ..Notice::of_run(&subject, run, observer)
    })
}

impl StripDay {
    fn new(delivery: &DayDelivery) -> Self {
        let look = |tone, sign, words| Self {
            day_of_month: delivery.day.day(),
            description: format!("{}: {words}", delivery.day),
            sign,
            tone,
            url: delivery.runs.map(|runs| links::run(runs.standing.id())),
        };
        match delivery.state {
            DeliveryState::Delivered => look(Tone::Good, "✓", "delivered"),
            DeliveryState::Judged => look(Tone::Plain, "○", "judged, but not by a nightly run"),
            DeliveryState::AtWork => look(Tone::Busy, "…", "at work"),
            DeliveryState::Stopped => look(Tone::Bad, "✕", "missing, as its run has stopped"),
            DeliveryState::NotStarted => look(Tone::Fair, "?", "not started yet"),
            DeliveryState::Missed => look(Tone::Bad, "✕", "missing, as no run has started"),
            DeliveryState::NotDue => look(Tone::Plain, "", "nothing was due"),
        }
    }
}

fn published_at(run: &StoredRun) -> Option<Time> {
    let finished = run.ours()?.finished()?;
    // A manual run finishes without a file.
    finished.file.is_some().then_some(finished.at)
}
