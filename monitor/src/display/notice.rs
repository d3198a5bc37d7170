//! A notice says what is amiss with a run or a day, and what to do about it.

use af_model::ids::RunId;
use af_model::run::{LEASE, Run, StoredRun};
use chrono::NaiveDate;

use super::badge::Tone;
use super::{commands, format};
use crate::state::{Observer, RunState, Stall};

/// Something that an operator should know.
pub struct Notice {
    /// How urgent it is.
    pub tone: Tone,
    /// What has happened, in one sentence.
    pub title: String,
    /// Why, if that is known.
    pub cause: Option<String>,
    /// The run that it is about, if that is not the one which the page shows.
    pub run_id: Option<RunId>,
    /// The commands that put it right. Any one of them is enough.
    pub commands: Vec<String>,
}

impl Notice {
    /// Describes a run that has not finished. The title calls it `subject`.
    pub fn of_run(subject: &str, run: &StoredRun, observer: &Observer) -> Self {
        let state = observer.state_of(run);
        let predicate = match state {
            RunState::Queued => "is queued",
            RunState::Silent => "has gone silent",
            RunState::Stalled(_) => "has stalled",
            RunState::Failed => "has failed",
            _ => "is at work",
        };
        let commands = match run.ours() {
            Some(run) if state.has_stopped() => commands::to_finish(run, observer.now),
            _ => Vec::new(),
        };
        Self {
            tone: state.tone(),
            title: format!("{subject} {predicate}."),
            cause: cause(run, state, observer),
            run_id: None,
            commands,
        }
    }

    /// Describes a day that should have had a run like `latest`, and has none.
    pub fn of_missed_day(day: NaiveDate, latest: &Run) -> Self {
        let commands = commands::to_start(day, latest);
        let mut cause =
            "Check that the nightly job is scheduled and can reach the ledger.".to_owned();
        if commands.is_empty() {
            cause += &format!(" Then run that day's --input with --date {day}.");
        }
        Self {
            tone: Tone::Bad,
            title: format!("The file for {day} is overdue, and no run has started."),
            cause: Some(cause),
            run_id: None,
            commands,
        }
    }

    /// Makes a notice that is only a title.
    pub fn plain(tone: Tone, title: String) -> Self {
        Self {
            tone,
            title,
            cause: None,
            run_id: None,
            commands: Vec::new(),
        }
    }
}

fn cause(run: &StoredRun, state: RunState, observer: &Observer) -> Option<String> {
    let heartbeat_at = match run {
        StoredRun::Ours(run) => run.heartbeat_at,
        StoredRun::Python(run) => run.heartbeat_at.unwrap_or(run.created_at),
    };
    let last_seen = format::date_and_time(heartbeat_at, observer.zone);
    match state {
        RunState::Failed => match run {
            StoredRun::Ours(run) => run.problem().map(str::to_owned),
            StoredRun::Python(run) => run.error.clone(),
        },
        RunState::Silent => Some(format!(
            "Its runner has shown no sign of life since {last_seen}. If it was killed, the run can \
             be resumed from {}.",
            format::exact_time(heartbeat_at + LEASE, observer.zone)
        )),
        RunState::Stalled(Stall::ProcessEnded) => Some(format!(
            "Its process has ended without recording why, so it was probably killed or ran out of \
             memory. It was last seen at {last_seen}."
        )),
        RunState::Stalled(Stall::ProcessHangs) => Some(format!(
            "Its process exists, but has shown no sign of life since {last_seen}. End that process \
             first."
        )),
        RunState::Stalled(Stall::LeaseEnded) => Some(format!(
            "Its runner has shown no sign of life since {last_seen}, so it was probably killed or \
             ran out of memory."
        )),
        _ => None,
    }
}
