//! The one rule for which of an agent's runs stands for a day.
//!
//! A day can have several runs: trials, a run that was superseded, and a rerun with `--force`.
//!
//! 1. If the day has a nightly run, its trials and manual runs are ignored.
//! 2. Of the rest, the one that finished and was started last stands for the day. So a rerun that
//!    is at work, or has failed, does not hide the file that was delivered.
//! 3. If none has finished, the one that was started last stands for the day.
//! 4. A finished `--ledger-only` run gives the day its scores, until a later run delivers the day.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use chrono_tz::Tz;

use super::{Run, RunKind, StoredRun};

/// The runs that matter for one agent's day.
#[derive(Clone, Debug, PartialEq)]
pub struct DayRuns {
    /// The local day.
    pub day: NaiveDate,
    /// The run that stands for the day in reports, trends and comparisons.
    pub standing: StoredRun,
    /// A run that was started after that one finished, and is at work or has failed.
    pub rerun: Option<StoredRun>,
    /// The `--ledger-only` run whose scores replace those of the standing run.
    pub rejudged: Option<Run>,
}

impl DayRuns {
    /// Returns the run that was started last.
    pub fn latest(&self) -> &StoredRun {
        self.rerun.as_ref().unwrap_or(&self.standing)
    }

    /// Returns the run whose scores stand for the day, if this program has finished one.
    pub fn scored(&self) -> Option<&Run> {
        self.rejudged.as_ref().or(self.finished())
    }

    /// Returns the run that a report on the day's scores shows.
    pub fn reported(&self) -> StoredRun {
        let rejudged = self.rejudged.clone().map(StoredRun::from);
        rejudged.unwrap_or_else(|| self.standing.clone())
    }

    fn finished(&self) -> Option<&Run> {
        self.standing.ours().filter(|run| run.is_finished())
    }

    /// Returns the run whose file is the day's, if this program has delivered one.
    pub fn delivered(&self) -> Option<&Run> {
        self.finished().filter(|run| run.plan.is_nightly())
    }

    fn choose(day: NaiveDate, mut runs: Vec<StoredRun>) -> Option<Self> {
        runs.sort_by_key(StoredRun::created_at);
        let rejudged = latest_rejudged(&runs).cloned();
        if runs.iter().any(StoredRun::counts_for_its_day) {
            runs.retain(StoredRun::counts_for_its_day);
        }
        let last_finished = runs.iter().rposition(|run| run.status().is_finished());
        let mut from_standing = runs
            .split_off(last_finished.unwrap_or(runs.len() - 1))
            .into_iter();
        Some(Self {
            day,
            standing: from_standing.next()?,
            rerun: from_standing.next_back(),
            rejudged,
        })
    }
}

/// Returns the last of the runs that have finished with real scores, if it is a ledger-only one.
fn latest_rejudged(oldest_first: &[StoredRun]) -> Option<&Run> {
    let mut ours = oldest_first.iter().filter_map(StoredRun::ours);
    let last = ours.rfind(|run| run.is_finished() && run.plan.kind.counts_for_trends())?;
    Some(last).filter(|run| run.plan.kind == RunKind::LedgerOnly)
}

/// Groups runs by agent and day. The result is in the order of the agents' ids, and then of days.
pub fn by_day(runs: impl IntoIterator<Item = StoredRun>, zone: Tz) -> Vec<DayRuns> {
    let mut groups = BTreeMap::<(String, NaiveDate), Vec<StoredRun>>::new();
    for run in runs {
        let key = (run.agent_id().to_owned(), run.day(zone));
        groups.entry(key).or_default().push(run);
    }
    groups
        .into_iter()
        .filter_map(|((_, day), runs)| DayRuns::choose(day, runs))
        .collect()
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use chrono_tz::UTC;

    use super::*;
    use crate::run::state::tests::{finished, nightly};

    /// Makes a day's runs from their descriptions, which are also their ids, oldest first.
    fn day_with(descriptions: &[&str]) -> DayRuns {
        let mut runs = Vec::new();
        for (description, hour) in descriptions.iter().zip(0..) {
            let mut run = nightly(description);
            run.created_at += TimeDelta::hours(hour);
            if description.contains("trial") {
                run.plan.kind = RunKind::Trial;
            }
            if description.contains("ledger") {
                run.plan.kind = RunKind::LedgerOnly;
            }
            if description.starts_with("done") {
                run = finished(run);
            }
            runs.push(StoredRun::from(run));
        }
        runs.reverse();
        by_day(runs, UTC).remove(0)
    }

    #[test]
    fn a_ledger_only_run_changes_the_scores_and_never_the_file() {
        for (runs, scored, delivered) in [
            (&["done", "done ledger"][..], "done ledger", Some("done")),
            (&["done", "open ledger"], "done", Some("done")),
            (&["done ledger", "done"], "done", Some("done")),
            (&["open", "done ledger"], "done ledger", None),
            (&["done ledger", "done trial"], "done ledger", None),
        ] {
            let day = day_with(runs);
            assert_eq!(day.scored().unwrap().id.as_str(), scored, "{runs:?}");
            assert_eq!(
                day.delivered().map(|run| run.id.as_str()),
                delivered,
                "{runs:?}"
            );
        }
    }

    #[test]
    fn the_last_finished_nightly_run_stands_for_its_day() {
        for (runs, standing, rerun, is_delivered) in [
            (&["open"][..], "open", None, false),
            (&["open 1", "open 2"], "open 2", None, false),
            (&["open", "done"], "done", None, true),
            (&["done 1", "done 2"], "done 2", None, true),
            (&["done", "open 1", "open 2"], "done", Some("open 2"), true),
            (&["done", "done trial"], "done", None, true),
            (&["open", "done trial"], "open", None, false),
            (
                &["done trial", "open trial"],
                "done trial",
                Some("open trial"),
                false,
            ),
        ] {
            let day = day_with(runs);
            assert_eq!(day.standing.id().as_str(), standing, "{runs:?}");
            assert_eq!(
                day.rerun.as_ref().map(|run| run.id().as_str()),
                rerun,
                "{runs:?}"
            );
            assert_eq!(day.delivered().is_some(), is_delivered, "{runs:?}");
        }
    }
}
