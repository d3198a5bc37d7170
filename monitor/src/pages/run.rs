//! One run: how far it is, what it found, and what to do if it failed.

use af_ledger::Run;
use af_model::analysis::findings::Finding;
use af_model::run::{Kind, Source, Status};
use af_settle::{Progress, Report};
use askama::Template;
use axum::extract::{Path, State};
use chrono::Days;

use super::{Page, draw};
use crate::Shared;
use crate::show::{Heading, Tile, count, is_stalled, tiles, words};

const EVENTS_SHOWN: u64 = 30;

type Facts = Vec<(String, String)>;

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage {
    run: Heading,
    /// Anything but a finished run can still move.
    is_live: bool,
    has_stopped: bool,
    error: Option<String>,
    commands: Vec<String>,
    percent: f64,
    done: String,
    file: Option<String>,
    tiles: Vec<Tile>,
    findings: Vec<Finding>,
    facts: [(&'static str, Facts); 3],
    /// Time, stage and message, newest first.
    events: Vec<(String, String, String)>,
}

pub async fn page(State(app): Shared, Path(run_id): Path<String>) -> Page {
    let (run, ledger) = (app.run(&run_id).await?, &app.context.ledger);
    let mut earlier = ledger
        .runs_between(
            Some(&run.agent_id),
            run.period_start - Days::new(14),
            run.period_start,
        )
        .await?;
    earlier.retain(|other| other.finished_at.is_some() && other.is_nightly() == run.is_nightly());
    let Progress {
        report,
        percent_complete,
        events,
    } = Progress::of(&app.context, run.clone(), EVENTS_SHOWN).await?;
    draw(&RunPage {
        run: app.heading(&run),
        is_live: !report.is_finished() && !run.abandoned,
        has_stopped: run.status == Status::Failed || is_stalled(&run),
        commands: commands(&run),
        percent: percent_complete,
        done: count(report.completed_items + report.failed_items),
        tiles: run
            .summary
            .as_ref()
            .map(|summary| tiles(summary, &earlier))
            .unwrap_or_default(),
        findings: ledger.findings(&run.id).await?,
        facts: [
            ("The day", collection(&report)),
            ("Coverage", coverage(&report)),
            ("The judge", bill(&report)),
        ],
        events: events
            .into_iter()
            .rev()
            .map(|event| {
                (
                    app.time(event.created_at, "%H:%M:%S"),
                    words(&event.stage),
                    event.message,
                )
            })
            .collect(),
        file: report.output_file,
        error: report.error,
    })
}

/// What takes the run up again: from a terminal, and on AWS.
fn commands(run: &Run) -> Vec<String> {
    let Some(plan) = &run.plan else {
        return Vec::new();
    };
    let mut options = if plan.source == Source::Langfuse {
        String::new()
    } else {
        format!(" --source {}", plan.source)
    };
    options.extend(
        plan.input
            .as_ref()
            .map(|input| format!(" --input '{}'", input.replace('\'', r"'\''"))),
    );
    options.extend(plan.limit.map(|limit| format!(" --limit {limit}")));
    let night = format!(
        "af-evaluator run-agents --agent-id {} --date {}{options}",
        plan.agent_id, plan.day
    );
    match plan.kind {
        Kind::Manual => vec![format!(
            "af-evaluator run {} {}{options}",
            plan.window.start.to_rfc3339(),
            plan.window.end.to_rfc3339()
        )],
        Kind::Trial => vec![night + " --trial"],
        Kind::Nightly => vec![
            night,
            format!("af-evaluator sfn redrive --agent-id {}", plan.agent_id),
        ],
    }
}

fn counted<'a>(counts: impl IntoIterator<Item = (&'a str, u64)>) -> Facts {
    counts
        .into_iter()
        .map(|(name, number)| (name.to_owned(), count(number)))
        .collect()
}

fn collection(report: &Report) -> Facts {
    let Some(day) = &report.collection else {
        return Vec::new();
    };
    let mut facts = counted([
        ("Traces read", day.traces_read),
        ("Turns", day.turns),
        ("Sessions", day.sessions()),
        (
            "Sessions named only in metadata",
            day.metadata_sessions_recovered,
        ),
        ("Turns without a session", day.traces_without_session),
    ]);
    facts.extend(
        day.excluded
            .iter()
            .map(|(why, number)| (format!("Left out: {}", words(why.as_str())), count(*number))),
    );
    facts.push(("Trace profile".to_owned(), day.profile.to_string()));
    facts
}

fn coverage(report: &Report) -> Facts {
    let Some(summary) = &report.summary else {
        return counted([
            ("Turns sampled", report.total_items),
            ("Turns unscored", report.failed_items),
        ]);
    };
    let of = |name: &str, part, whole| {
        (
            name.to_owned(),
            format!("{} of {}", count(part), count(whole)),
        )
    };
    let mut facts = vec![
        of("Turns scored", summary.scored_turns, summary.turns),
        of("Sessions scored", summary.scored_sessions, summary.sessions),
        of(
            "Rows with zeros in the file",
            summary.zero_filled_rows,
            summary.turns,
        ),
    ];
    facts.extend(
        summary
            .reasons
            .iter()
            .map(|(why, number)| (format!("No verdict: {}", words(why)), count(*number))),
    );
    facts.extend(
        summary
            .flagged
            .iter()
            .map(|(what, number)| (format!("Flagged: {}", words(what.as_str())), count(*number))),
    );
    facts
}

fn bill(report: &Report) -> Facts {
    let usage = report.usage.usage;
    let mut facts = counted([
        ("Calls", usage.calls),
        ("Prompt tokens", usage.prompt_tokens),
        ("Of those, cached", usage.cached_tokens),
        ("Completion tokens", usage.completion_tokens),
    ]);
    facts.push((
        "Cost".to_owned(),
        report
            .usage
            .cost
            .map_or_else(|| "unknown".to_owned(), |cost| format!("{cost:.4}")),
    ));
    facts.push(("Times resumed".to_owned(), count(report.retry_count)));
    facts
}
