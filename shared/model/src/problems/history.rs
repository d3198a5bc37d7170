//! What an agent's other nights say about its problems.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use chrono::{Days, NaiveDate};
use chrono_tz::Tz;

use super::naming::NamedProblem;
use super::trend::{self, Rate};
use super::{Grouping, Origin, Problem, ProblemId, RunProblems, Trend};
use crate::conversation::Level;
use crate::ids::RunId;
use crate::run::{DayRuns, Plan, Run, RunKind, StoredRun, by_day};

/// A problem keeps its id while it occurs within this long of the day that is being grouped.
pub const MEMORY: Days = Days::new(90);
/// A trend is against the nights this far back.
const TREND_PERIOD: Days = Days::new(14);

/// Returns whether a run's problems are known to a run with this plan.
///
/// Nightly runs count for every run. A trial counts only for another trial, and only if its day was
/// over when it ran. Made-up conversations and mock scores count only for their like.
fn is_history_for(other: &Run, plan: &Plan) -> bool {
    let are_trials = other.plan.kind == RunKind::Trial && plan.kind == RunKind::Trial;
    let is_as_real = other.plan.source.is_invented() == plan.source.is_invented()
        && other.plan.mock_judge == plan.mock_judge;
    is_as_real && (other.plan.kind.counts_for_trends() || (are_trials && other.saw_whole_period()))
}

/// The problems of an agent's other runs. The default has none.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The latest first.
    nights: Vec<Night>,
}

#[derive(Clone, Debug)]
struct Night {
    day: NaiveDate,
    found: RunProblems,
    /// Whether the run stands for its day. One that was replaced lends only its ids and titles.
    is_standing: bool,
    /// Whether it stands for a recent earlier day, and had the same judge.
    is_baseline: bool,
}

impl History {
    /// Makes the history of `run` from its agent's `runs`, and the problems that those have.
    pub fn new(
        run: &Run,
        mut runs: Vec<StoredRun>,
        mut found: HashMap<RunId, RunProblems>,
        zone: Tz,
    ) -> Self {
        let counts = |other: &Run| other.id != run.id && is_history_for(other, &run.plan);
        runs.retain(|other| other.ours().is_some_and(counts));
        let days = by_day(runs.clone(), zone);
        let standing = days.iter().filter_map(DayRuns::scored);
        let standing: HashSet<_> = standing.map(|other| &other.id).collect();
        let recent = run.plan.day - TREND_PERIOD..run.plan.day;

        let mut nights = Vec::new();
        for other in runs.iter().rev().filter_map(StoredRun::ours) {
            let Some(found) = found.remove(&other.id) else {
                continue;
            };
            let day = other.plan.day;
            let is_standing = standing.contains(&other.id);
            let is_comparable = recent.contains(&day) && turn_judge(other) == turn_judge(run);
            nights.push(Night {
                day,
                is_standing,
                is_baseline: is_standing && is_comparable && found.grouping.judged_sessions > 0,
                found,
            });
        }
        nights.sort_by_key(|night| Reverse(night.day));
        Self { nights }
    }

    /// Returns the problems that have a model's title: the most recent first, and of those the
    /// largest.
    pub(super) fn named_problems(&self) -> Vec<NamedProblem> {
        let mut seen = HashSet::new();
        let mut named = Vec::new();
        for problem in self.nights.iter().flat_map(|night| &night.found.problems) {
            if problem.has_own_title() && seen.insert(&problem.id) {
                named.push(NamedProblem {
                    id: problem.id.clone(),
                    title: problem.title.clone(),
                });
            }
        }
        named
    }

    /// Returns the latest record of a problem that has a model's title.
    pub(super) fn latest(&self, id: &ProblemId) -> Option<&Problem> {
        let mut records = self.nights.iter().filter_map(|night| night.found.get(id));
        records.find(|problem| problem.has_own_title())
    }

    /// Gives one of tonight's problems its known kind, its first day and its trend.
    pub(super) fn compare(&self, problem: &mut Problem, tonight: &Grouping) {
        let day = problem.first_seen;
        if let Some(known) = self.latest(&problem.id) {
            problem.kind = known.kind;
        }
        for night in self.nights.iter().filter(|night| night.is_standing) {
            if let Some(known) = night.found.get(&problem.id) {
                problem.first_seen = problem.first_seen.min(known.first_seen);
            }
        }
        self.set_trend(problem, tonight, day);
    }

    /// Returns the problems that the night before had, that are gone, and that were too common for
    /// this to be chance. So each is reported once more, with no sessions.
    pub(super) fn ended_problems(
        &self,
        present: &[Problem],
        tonight: &Grouping,
        day: NaiveDate,
    ) -> Vec<Problem> {
        let mut ended = Vec::new();
        let Some(previous) = self.nights.iter().find(|night| night.is_baseline) else {
            return ended;
        };
        for earlier in &previous.found.problems {
            let is_present = present.iter().any(|problem| problem.id == earlier.id);
            if is_present || earlier.sessions == 0 || tonight.judged_sessions == 0 {
                continue;
            }
            let mut problem = Problem {
                sessions: 0,
                ..earlier.clone()
            };
            self.set_trend(&mut problem, tonight, day);
            let is_comparable = previous.found.grouping.counts_like(tonight, problem.origin);
            if is_comparable && problem.trend == Trend::Fading {
                ended.push(problem);
            }
        }
        ended
    }

    fn set_trend(&self, problem: &mut Problem, tonight: &Grouping, day: NaiveDate) {
        let mut before_first_seen = Vec::new();
        let mut since_first_seen = Vec::new();
        problem.compared_since = None;
        for night in self.nights.iter().filter(|night| night.is_baseline) {
            let grouping = &night.found.grouping;
            if !grouping.counts_like(tonight, problem.origin) {
                continue;
            }
            let sessions = night.found.get(&problem.id).map_or(0, |then| then.sessions);
            let rate = rate(sessions, grouping, problem.origin);
            if night.day < problem.first_seen {
                before_first_seen.push(rate);
            } else {
                since_first_seen.push(rate);
            }
            problem.compared_since = Some(night.day);
        }
        problem.trend = trend::test(&trend::Evidence {
            tonight: rate(problem.sessions, tonight, problem.origin),
            since_first_seen: &since_first_seen,
            before_first_seen: &before_first_seen,
            age_in_days: (day - problem.first_seen).num_days(),
        });
    }
}

impl Problem {
    /// Returns whether the problem has a model's title, which a purge replaces with its kind's.
    fn has_own_title(&self) -> bool {
        self.origin == Origin::Sentences && self.title != self.kind.title()
    }
}

fn turn_judge(run: &Run) -> Option<&String> {
    run.summary()?.judges.get(&Level::Turn)
}

/// The rate is of the judged sessions, so that a night with many unreadable ones is no improvement.
fn rate(sessions: u64, grouping: &Grouping, origin: Origin) -> Rate {
    Rate {
        share: sessions as f64 / grouping.judged_sessions as f64,
        size: grouping.effective_size(grouping.judged_sessions, origin),
    }
}
