//! Reads an agent's recent days. [`by_day`] decides which run stands for each of them.

use af_ledger::{AgentActivity, Ledger};
use af_model::fault::Result;
use af_model::run::{DayRuns, Run, RunKind, StoredRun, by_day};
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
        Self::read_around(ledger, agent, days, None, zone).await
    }

    /// Reads the same, unless the `chosen` run is older than their middle. Then it is their middle.
    pub async fn read_around(
        ledger: &Ledger,
        agent: &AgentActivity,
        days: u64,
        chosen: Option<&Run>,
        zone: Tz,
    ) -> Result<Option<Self>> {
        let mut last_start = agent.latest_period_start;
        if let Some(start) = chosen.map(|run| run.plan.window.start) {
            last_start = last_start.clamp(start, start + Days::new(days / 2));
        }
        Self::read_until(ledger, &agent.agent_id, last_start, days, zone).await
    }

    /// Reads the `days` days that end with the one which starts at `last_start`.
    pub async fn read_until(
        ledger: &Ledger,
        agent_id: &str,
        last_start: Time,
        days: u64,
        zone: Tz,
    ) -> Result<Option<Self>> {
        // A window leaves out its end, so it has to end just after the last period starts.
        let window = days_before(last_start + TimeDelta::seconds(1), days);
        let mut runs = ledger.runs_in(Some(agent_id), window).await?;
        keep_those_that_count(&mut runs);

        let mut earlier_days = by_day(runs, zone);
        let Some(latest_day) = earlier_days.pop() else {
            return Ok(None);
        };
        Ok(Some(Self {
            agent_id: agent_id.to_owned(),
            earlier_days,
            latest_day,
        }))
    }

    /// Iterates over the days, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &DayRuns> {
        self.earlier_days.iter().chain([&self.latest_day])
    }

    /// Returns the first of the days.
    pub fn oldest(&self) -> &DayRuns {
        self.earlier_days.first().unwrap_or(&self.latest_day)
    }

    /// Returns when the period of the first day starts.
    pub fn start(&self) -> Time {
        self.oldest().standing.window().start
    }

    /// Returns the latest day's newest nightly run. There is none if that day has only trials,
    /// manual runs or runs of the Python evaluator, and then no files are expected of the agent.
    pub fn latest_nightly(&self) -> Option<&Run> {
        let runs = [self.latest_day.latest(), &self.latest_day.standing];
        runs.into_iter().find(|run| is_nightly(run))?.ours()
    }

    /// Iterates over the finished runs that stand for their days, oldest first.
    pub fn scored(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.iter().filter_map(DayRuns::scored)
    }

    /// Returns the same runs, with `chosen` for its day even if another stands for that.
    pub fn scored_with<'a>(&'a self, chosen: &'a Run) -> Vec<&'a Run> {
        let is_of_another_day = |run: &&Run| run.plan.day != chosen.plan.day;
        let mut runs: Vec<_> = self.scored().filter(is_of_another_day).collect();
        runs.push(chosen);
        runs.sort_by_key(|run| run.plan.day);
        runs
    }

    /// Returns the finished run that stands for the latest day that has one.
    pub fn last_scored(&self) -> Option<&Run> {
        self.scored().next_back()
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
            None => {
                let first_night = self.iter().find(|day| is_nightly(&day.standing));
                first_night.unwrap_or(self.oldest()).standing.created_at()
            }
        };
        now - waiting_since > MAX_TIME_BETWEEN_FILES
    }
}

/// Returns an agent's activity, if it has any run.
pub async fn find_agent(ledger: &Ledger, agent_id: &str) -> Result<Option<AgentActivity>> {
    let mut agents = ledger.agents().await?.into_iter();
    Ok(agents.find(|agent| agent.agent_id == agent_id))
}

/// Drops the runs of a kind that another outranks, so that no rehearsal becomes the latest day.
fn keep_those_that_count(runs: &mut Vec<StoredRun>) {
    let has_nightly = runs.iter().any(is_nightly);
    let ours = runs.iter().filter_map(StoredRun::ours);
    let top_rank = ours.map(|run| rank(run.plan.kind)).max();
    runs.retain(|stored| match stored.ours() {
        // Until it has scores, it says nothing about a day of the nightly job.
        Some(run) if run.plan.kind == RunKind::LedgerOnly => run.is_finished() || !has_nightly,
        Some(run) => Some(rank(run.plan.kind)) == top_rank,
        None => true,
    });
}

fn rank(kind: RunKind) -> u8 {
    match kind {
        RunKind::Nightly | RunKind::LedgerOnly => 2,
        RunKind::Trial => 1,
        RunKind::Manual => 0,
    }
}

fn days_before(end: Time, days: u64) -> Window {
    let start = end - Days::new(days);
    Window { start, end }
}

fn is_nightly(run: &StoredRun) -> bool {
    run.ours().is_some_and(|run| run.plan.is_nightly())
}
