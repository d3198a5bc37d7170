//! Reads a run's problems, and each one on the agent's other nights.

use af_ledger::Ledger;
use af_model::fault::Result;
use af_model::problems::{Grouping, Problem, Trend};
use af_model::run::Run;
use af_model::time::Window;
use af_views::GroupingReport;
use chrono::TimeDelta;
use chrono_tz::Tz;

use crate::days::RecentDays;
use crate::display::problem::{ProblemLine, ProblemList, ProblemNight, SPARKLINE_DAYS};

/// A short list has this many of the largest problems.
const MAX_LARGEST: usize = 3;
/// It also has smaller ones that are new or growing, up to this many in all.
const MAX_IN_SHORT_LIST: usize = 5;
/// Each sparkline takes a query, so a full list has this many, and folds its other problems.
const MAX_SPARKLINES: usize = 10;

/// How many of a run's problems a list has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListLength {
    /// The largest, and those that are new or growing.
    Short,
    /// All of them.
    Full,
}

/// Lists a run's problems, or returns `None` if it has not been grouped.
pub async fn read_list(
    ledger: &Ledger,
    run: &Run,
    length: ListLength,
    zone: Tz,
) -> Result<Option<ProblemList>> {
    let Some(found) = ledger.problems(&run.id).await? else {
        return Ok(None);
    };
    let start = run.plan.window.start;
    let days = RecentDays::read_until(ledger, &run.plan.agent_id, start, SPARKLINE_DAYS, zone);
    let days = days.await?;
    let runs = match &days {
        Some(days) => days.scored_with(run),
        None => vec![run],
    };

    let mut list = ProblemList::default();
    for problem in &found.problems {
        let mut line = ProblemLine::new(problem, &found.grouping, &run.id);
        if is_leading(problem, list.leading.len(), length) {
            let nights = read_nights(ledger, &runs, problem, &found.grouping).await?;
            line.set_sparkline(&nights, run.plan.day);
            list.leading.push(line);
        } else {
            list.others.push(line);
        }
    }
    list.note = read_note(ledger, run, found.grouping).await?;
    Ok(Some(list))
}

/// Returns whether a problem is shown in full, when `shown` larger ones already are.
fn is_leading(problem: &Problem, shown: usize, length: ListLength) -> bool {
    let is_rising = matches!(problem.trend, Trend::New | Trend::Growing);
    match length {
        ListLength::Full => shown < MAX_SPARKLINES,
        ListLength::Short if is_rising => shown < MAX_IN_SHORT_LIST,
        ListLength::Short => shown < MAX_LARGEST,
    }
}

/// Returns what a reader should know about how a run's problems were grouped, if anything.
pub async fn read_note(ledger: &Ledger, run: &Run, grouping: Grouping) -> Result<Option<String>> {
    let pending = ledger.has_pending_problems(&run.id).await?;
    Ok(GroupingReport { grouping, pending }.note())
}

/// Returns a problem on each of one agent's `runs`, in their order.
///
/// A run that could not have counted it as `grouping` did is left out, so that it is drawn as a gap
/// and not as a night that was free of the problem.
pub async fn read_nights<'a>(
    ledger: &Ledger,
    runs: &[&'a Run],
    problem: &Problem,
    grouping: &Grouping,
) -> Result<Vec<ProblemNight<'a>>> {
    let Some(first) = runs.first() else {
        return Ok(Vec::new());
    };
    let starts = runs.iter().map(|run| run.plan.window.start);
    let window = Window {
        start: starts.clone().min().unwrap_or_default(),
        // A window leaves out its end.
        end: starts.max().unwrap_or_default() + TimeDelta::seconds(1),
    };
    let by_run = ledger.problems_in(&first.plan.agent_id, window, Some(&problem.id));
    let mut by_run = by_run.await?;

    let mut nights = Vec::new();
    for &run in runs {
        if let Some(mut found) = by_run.remove(&run.id)
            && found.grouping.judged_sessions > 0
            && found.grouping.counts_like(grouping, problem.origin)
        {
            nights.push(ProblemNight {
                run,
                problem: found.problems.pop(),
                grouping: found.grouping,
            });
        }
    }
    Ok(nights)
}
