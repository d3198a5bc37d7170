//! `compare`: says whether one run, or one value of a dimension, scores better than another.

use std::process::ExitCode;

use af_config::Settings;
use af_ledger::Ledger;
use af_model::comparison::ChangedSession;
use af_model::conversation::Dimension;
use af_model::judging::Metric;
use af_model::text::signed;
use af_step::{FaultKind, Result};
use af_views::{Comparison, JudgedRun};

use super::{find_run, open_ledger, period};
use crate::args::CompareArgs;
use crate::output::{Output, lines, table};

pub async fn run(settings: &Settings, args: CompareArgs, output: &Output) -> Result<ExitCode> {
    let ledger = open_ledger(settings).await?;
    let comparison = match &args.by {
        Some(dimension) => of_values(&ledger, settings, &args, dimension).await?,
        None if args.period.from.is_some() => {
            return Err(FaultKind::BadRequest
                .because("--from and --to need --by, as in `--by release r1 r2`"));
        }
        None => of_runs(&ledger, &args).await?,
    };
    if !comparison.mixed_judges.is_empty() && !args.allow_different_judges {
        return Err(FaultKind::BadRequest.because(format!(
            "{}, so a difference could be the judge's. Judge both sides with the same model, \
             rubrics and settings, or add --allow-different-judges",
            mixed_judges(&comparison)
        )));
    }
    if comparison.differences.metrics.is_empty() {
        return Err(FaultKind::BadRequest.because(
            "the two sides have no metric in common. Check that both have scored conversations",
        ));
    }
    output.result(&comparison, || describe(&comparison));
    let is_worse = !comparison.differences.clearly_worse.is_empty();
    if args.fail_if_worse && (is_worse || comparison.missing_from_b.is_some()) {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

async fn of_runs(ledger: &Ledger, args: &CompareArgs) -> Result<Comparison> {
    let a = find_run(ledger, &args.a.as_str().into()).await?;
    let b = find_run(ledger, &args.b.as_str().into()).await?;
    Comparison::of_runs(ledger, JudgedRun::of(&a)?, JudgedRun::of(&b)?, true).await
}

async fn of_values(
    ledger: &Ledger,
    settings: &Settings,
    args: &CompareArgs,
    dimension: &str,
) -> Result<Comparison> {
    let runs = period::runs_of_one_agent(ledger, &args.period, settings.zone).await?;
    let judged: Vec<_> = runs.iter().filter_map(JudgedRun::if_judged).collect();
    let dimension = Dimension::named(dimension);
    Comparison::of_values(ledger, &judged, &dimension, [&args.a, &args.b]).await
}

fn mixed_judges(comparison: &Comparison) -> String {
    let levels = comparison.mixed_judges.iter();
    let nouns: Vec<_> = levels.map(|level| format!("{}s", level.noun())).collect();
    format!("different judges scored the {}", nouns.join(" and "))
}

fn describe(comparison: &Comparison) -> String {
    let mut rows = Vec::new();
    for metric in &comparison.definitions {
        let Some(found) = comparison.differences.metrics.get(&*metric.name) else {
            continue;
        };
        rows.push([
            metric.title().to_owned(),
            format!("{:.2}", found.a.mean),
            format!("{:.2}", found.b.mean),
            format!(
                "{} ({} to {})",
                signed(found.difference),
                signed(found.low),
                signed(found.high)
            ),
            format!("{} and {}", found.a.sessions, found.b.sessions),
            found.outcome.to_string(),
        ]);
    }
    let header = [
        "METRIC",
        "A",
        "B",
        "B MINUS A (95% INTERVAL)",
        "SESSIONS",
        "B IS",
    ];
    let title = format!("A is {}, and B is {}.", comparison.a, comparison.b);
    format!(
        "{}\n{}\n{}",
        lines([title]),
        table(header, rows),
        lines(conclusions(comparison))
    )
}

fn conclusions(comparison: &Comparison) -> Vec<String> {
    let worse = &comparison.differences.clearly_worse;
    let worse: Vec<_> = worse.iter().map(|name| Metric::title_of(name)).collect();
    let mut notes = vec![match worse.is_empty() {
        true => "Allowing for the number of metrics, none is clearly worse.".to_owned(),
        false => format!(
            "Clearly worse, allowing for the number of metrics: {}.",
            worse.join(", ")
        ),
    }];
    if !comparison.mixed_judges.is_empty() {
        notes.push(format!("Warning: {}.", mixed_judges(comparison)));
    }
    if let Some(missing) = &comparison.missing_from_b {
        notes.push(format!(
            "B is incomplete, which could hide a change for the worse: {missing}."
        ));
    }
    let pairs = &comparison.pairs;
    if pairs.sessions > 0 {
        notes.push(format!(
            "Both runs hold {} of these sessions.",
            pairs.sessions
        ));
    }
    if !pairs.changed_most.is_empty() {
        notes.push("These changed most:".to_owned());
    }
    for session in &pairs.changed_most {
        notes.push(describe_session(session));
    }
    notes
}

fn describe_session(session: &ChangedSession) -> String {
    let changes: Vec<_> = session
        .differences
        .iter()
        .map(|(name, difference)| format!("{} {}", Metric::title_of(name), signed(*difference)))
        .collect();
    format!("  {}: {}", session.session_id, changes.join(", "))
}
