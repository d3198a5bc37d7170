//! Combines the problems of several days into those of their period.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::counting::set_interval;
use super::{Grouping, Method, Origin, Problem, RunProblems, Trend};

/// One day's problems, with the size of the day.
#[derive(Clone, Debug)]
pub struct DayProblems {
    /// The problems.
    pub found: RunProblems,
    /// The number of its sessions that were sampled.
    pub sampled_sessions: u64,
    /// The number of all its sessions, by which the day counts in a share.
    pub sessions: u64,
}

/// Returns the problems of `days`, which are oldest first, or `None` if there is no day.
///
/// Each has its latest title, and its trend on the last day.
pub fn pool(days: &[DayProblems]) -> Option<RunProblems> {
    let last_day = days.last()?;
    let mut latest = BTreeMap::new();
    for problem in days.iter().flat_map(|day| &day.found.problems) {
        latest.insert(&problem.id, problem);
    }
    let mut problems = Vec::new();
    for problem in latest.into_values() {
        let mut pooled = pool_one(problem, days);
        // That it was new or growing on an earlier day says nothing of the last.
        if last_day.found.get(&problem.id).is_none() && pooled.trend != Trend::Fading {
            pooled.trend = Trend::Steady;
        }
        if pooled.sessions > 0 {
            problems.push(pooled);
        }
    }
    problems.sort_by_key(|problem| (Reverse(problem.sessions), problem.title.clone()));
    Some(RunProblems {
        grouping: pool_groupings(days, &last_day.found.grouping),
        problems,
    })
}

fn pool_one(latest: &Problem, days: &[DayProblems]) -> Problem {
    let mut pooled = Problem {
        sessions: 0,
        ..latest.clone()
    };
    let mut traffic = 0.0;
    let mut affected_traffic = 0.0;
    let mut variance_factor = 0.0;
    for day in days.iter().filter(|day| can_show(day, latest.origin)) {
        let weight = day.sessions as f64;
        let grouping = &day.found.grouping;
        let size = grouping.effective_size(day.sampled_sessions, latest.origin);
        traffic += weight;
        variance_factor += weight.powi(2) / size.max(1.0);
        if let Some(of_day) = day.found.get(&latest.id) {
            pooled.sessions += of_day.sessions;
            pooled.first_seen = pooled.first_seen.min(of_day.first_seen);
            affected_traffic += weight * of_day.share;
        }
    }
    // This is Kish's effective sample size.
    let size = traffic.powi(2) / variance_factor;
    set_interval(&mut pooled, affected_traffic / traffic, size);
    pooled
}

/// A day that was grouped without the model has no named problem, and may still have had it.
fn can_show(day: &DayProblems, origin: Origin) -> bool {
    origin != Origin::Sentences || day.found.grouping.method != Method::KindAndIntent
}

fn pool_groupings(days: &[DayProblems], last: &Grouping) -> Grouping {
    let groupings = || days.iter().map(|day| &day.found.grouping);
    let by_sentences = |method: &Method| matches!(method, Method::Model | Method::Wording);
    let best_method = groupings().map(|day| day.method).find(by_sentences);
    Grouping {
        method: best_method.unwrap_or(last.method),
        judged_sessions: groupings().map(|day| day.judged_sessions).sum(),
        read_share: groupings().map(|day| day.read_share).sum::<f64>() / days.len() as f64,
        note: None,
    }
}
