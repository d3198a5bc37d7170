//! Says of each recent day whether it has its file. It goes by the calendar and not by the runs, so
//! a day that has no run is seen too.

use af_model::run::{DayRuns, Run};
use chrono::{Days, NaiveDate};

use crate::days::RecentDays;
use crate::state::Observer;

/// Two weeks hold the week that a night makes up for by itself, and the week that it has given up.
pub const DAYS_SHOWN: u64 = 14;

/// The days for which an agent's files are due.
#[derive(Clone, Copy)]
pub struct Schedule {
    /// The first day that had a nightly run.
    pub first_day: NaiveDate,
    /// The day that the night of today's date judges.
    pub due_day: NaiveDate,
}

/// Whether a day has its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeliveryState {
    /// It has.
    Delivered,
    /// The Python evaluator has judged it, or no file is due and some other run has.
    Judged,
    /// Its run is queued or at work.
    AtWork,
    /// Its run has failed or stalled.
    Stopped,
    /// It is the latest day that is due, and has no run yet. Its night may be still to come.
    NotStarted,
    /// It has no nightly run, and its file is late.
    Missed,
    /// It has no run, and no file is due.
    NotDue,
}

/// One day of an agent.
pub struct DayDelivery<'a> {
    /// The local day.
    pub day: NaiveDate,
    /// Whether it has its file.
    pub state: DeliveryState,
    /// Its runs, if it has any.
    pub runs: Option<&'a DayRuns>,
}

/// An agent's last [`DAYS_SHOWN`] days.
pub struct Deliveries<'a> {
    /// The days, oldest first.
    pub days: Vec<DayDelivery<'a>>,
    schedule: Option<Schedule>,
}

impl<'a> Deliveries<'a> {
    /// Lists the days up to the one that is due, or up to the latest run's if that is later.
    pub fn new(recent: &'a RecentDays, schedule: Option<Schedule>, observer: &Observer) -> Self {
        let latest_day = recent.latest_day.day;
        let last_day = schedule.map_or(latest_day, |schedule| schedule.due_day.max(latest_day));
        let first_day = last_day - Days::new(DAYS_SHOWN - 1);
        let is_overdue = recent.is_file_overdue(observer.now);

        let mut days = Vec::new();
        for day in first_day.iter_days().take_while(|day| *day <= last_day) {
            let runs = recent.iter().find(|runs| runs.day == day);
            let without_runs = state_without_runs(day, schedule, is_overdue);
            let is_due = without_runs != DeliveryState::NotDue;
            let state = match runs {
                // A run that delivers no file does not make up for one that is due.
                Some(runs) if is_due && !runs.standing.counts_for_its_day() => without_runs,
                Some(runs) => state_with_runs(runs, observer),
                None => without_runs,
            };
            days.push(DayDelivery { day, state, runs });
        }
        Self { days, schedule }
    }

    /// Returns the state of the latest day that is due, if any is.
    pub fn of_due_day(&self) -> Option<DeliveryState> {
        let due_day = self.schedule?.due_day;
        let found = self.days.iter().find(|delivery| delivery.day == due_day);
        found.map(|delivery| delivery.state)
    }

    /// Counts the days before that one which should have a file, and have no run at work on it.
    pub fn earlier_files_missing(&self) -> u64 {
        let Some(schedule) = self.schedule else {
            return 0;
        };
        let is_missing = |delivery: &&DayDelivery| {
            let is_due = (schedule.first_day..schedule.due_day).contains(&delivery.day);
            is_due
                && matches!(
                    delivery.state,
                    DeliveryState::Stopped | DeliveryState::Missed
                )
        };
        self.days.iter().filter(is_missing).count() as u64
    }
}

fn state_with_runs(runs: &DayRuns, observer: &Observer) -> DeliveryState {
    let state = observer.state_of(&runs.standing);
    if runs.delivered().and_then(Run::file).is_some() {
        DeliveryState::Delivered
    } else if state.is_at_work() {
        DeliveryState::AtWork
    } else if state.has_stopped() {
        DeliveryState::Stopped
    } else {
        DeliveryState::Judged
    }
}

fn state_without_runs(
    day: NaiveDate,
    schedule: Option<Schedule>,
    is_overdue: bool,
) -> DeliveryState {
    match schedule {
        Some(schedule) if day == schedule.due_day && !is_overdue => DeliveryState::NotStarted,
        Some(schedule) if (schedule.first_day..=schedule.due_day).contains(&day) => {
            DeliveryState::Missed
        }
        _ => DeliveryState::NotDue,
    }
}
