//! Reads an agent's recent days. [`by_day`] decides which run stands for each of them.

use af_ledger::{AgentActivity, Ledger};
use af_model::fault::Result;
use af_model::run::{DayRuns, Run, StoredRun, by_day};
use af_model::time::{Time, Window};
use chrono::{Days, TimeDelta};
use chrono_tz::Tz;

/// A file is due each day, and is given two hours more. The alert rule has the same limit.
const MAX_TIME_BETWEEN_FILES: TimeDelta = TimeDelta::hours(26);

/// The days of one agent that have a run, within some period.
pub struct RecentDays {
    /// The agent's id.
    pub agent_id: String,
    /// The days before the latest one, oldest first.
    earlier_days: Vec<DayRuns>,
    /// The latest day.
    pub latest_day: DayRuns,
}

impl RecentDays {
    /// Reads the `days` days that end with the agent's latest one, however long ago that was.
    pub async fn read(
        ledger: &Ledger,
        agent: &AgentActivity,
        days: u64,
        zone: Tz,
    ) -> Result<Option<Self>> {
        // A window leaves out its end, so it has to end just after the latest period starts.
        let end = agent.latest_period_start + TimeDelta::seconds(1);
        let window = days_before(end, days);
        let mut runs = ledger.runs_in(Some(&agent.agent_id), window).await?;
        // A trial on a day of its own must not hide that the day has no file.
        if runs.iter().any(is_nightly) {
            runs.retain(StoredRun::counts_for_its_day);
        }

        let mut earlier_days = by_day(runs, zone);
        let Some(latest_day) = earlier_days.pop() else {
            return Ok(None);
        };
        Ok(Some(Self {
            agent_id: agent.agent_id.clone(),
            earlier_days,
            latest_day,
        }))
    }

    /// Does what [`RecentDays::read`] does for every agent, in the order of their ids.
    pub async fn read_all(ledger: &Ledger, days: u64, zone: Tz) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for agent in ledger.agents().await? {
            all.extend(Self::read(ledger, &agent, days, zone).await?);
        }
        Ok(all)
    }

    /// Iterates over the days, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &DayRuns> {
        self.earlier_days.iter().chain([&self.latest_day])
    }

    /// Returns the first of the days.
    pub fn oldest(&self) -> &DayRuns {
        self.earlier_days.first().unwrap_or(&self.latest_day)
    }

    /// Returns whether this program is expected to deliver the agent's files. It is not if the
    /// latest day has only trials, manual runs or runs of the Python evaluator.
    pub fn expects_files(&self) -> bool {
        is_nightly(&self.latest_day.standing) || is_nightly(self.latest_day.latest())
    }

    /// Returns the finished run that stands for the latest day that has one.
    pub fn last_scored(&self) -> Option<&Run> {
        self.iter().rev().find_map(DayRuns::scored)
    }

    /// Returns when the latest day's file was published, of the days that have one.
    ///
    /// Filling in an old day does not make the agent punctual, so a file that came after the end of
    /// the day on which it was due counts as published at that end.
    pub fn last_delivery(&self) -> Option<Time> {
        let run = self.iter().rev().find_map(DayRuns::delivered)?;
        let published_at = run.finished()?.at;
        let due_by = run.plan.window.end + Days::new(run.plan.days_back);
        Some(published_at.min(due_by))
    }

    /// Returns whether the agent's next file should have been published by `now`.
    pub fn is_file_overdue(&self, now: Time) -> bool {
        let waiting_since = match self.last_delivery() {
            Some(published_at) => published_at,
            None => self.oldest().standing.created_at(),
        };
        self.expects_files() && now - waiting_since > MAX_TIME_BETWEEN_FILES
    }
}

fn days_before(end: Time, days: u64) -> Window {
    let start = end - Days::new(days);
    Window { start, end }
}

fn is_nightly(run: &StoredRun) -> bool {
    run.ours().is_some_and(|run| run.plan.is_nightly())
}
