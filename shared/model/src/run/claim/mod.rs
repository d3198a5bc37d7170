//! Decides what a runner does with a day: start a run, resume one, or leave the day alone.

use super::{Plan, Run};
use crate::ids::RunId;

/// What the ledger says about an agent's day.
#[derive(Clone, Copy, Debug, Default)]
pub struct DayState<'a> {
    /// The day's current run, if it has one.
    pub current: Option<&'a Run>,
    /// Whether another runner, which seems to be alive, holds the day.
    pub is_held_by_another: bool,
    /// Whether the current run is published, and its problems are still to be grouped.
    pub has_pending_problems: bool,
    /// The name under which the day's file may already exist.
    pub file_name: Option<&'a str>,
    /// The Python evaluator's upload of the day's file, if there was one.
    pub python_upload: Option<&'a PythonUpload>,
}

/// The Python evaluator's upload of a day's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PythonUpload {
    /// The run that uploaded it.
    pub run_id: RunId,
    /// The file's name, if the run's log shows it.
    pub file_name: Option<String>,
}

/// Why a runner looks at a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It is tonight's day, or the one that the command names.
    Requested,
    /// The same, with `--force`, which replaces a published file.
    Forced,
    /// It is a recent day that is unfinished or never started. It is taken only if that can help.
    CatchUp,
}

/// What a runner wants to do with a day.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    /// Why it looks at the day.
    pub reason: Reason,
    /// The plan that the present settings give.
    pub plan: &'a Plan,
    /// The id that a new run would get. If the current run has it, this request is a repeat of the
    /// one that started that run.
    pub new_run_id: &'a RunId,
}

/// What the runner is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Do nothing, and say nothing about the day.
    Skip,
    /// Report that this run has published the day.
    Published(RunId),
    /// Report that another runner is at work on this run.
    Busy(RunId),
    /// Take the day.
    Take(Assignment),
}

/// The work that comes with a day.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The run to work on. If it is not the current run, it is new and supersedes that.
    pub run_id: RunId,
    /// Whether the file is published, and only the audit or the problems are pending.
    pub is_audit_only: bool,
    /// The name that the file must have, if it may already exist.
    pub file_name: Option<String>,
    /// Whether the run may overwrite the day's file.
    pub replace: bool,
}

/// What the day needs, whoever holds it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Nothing,
    Audit,
    Resume,
    NewRun,
    /// The run failed for good and no setting has changed since, so a new one may well fail too.
    NewRunAfterDeadEnd,
}

/// Decides what a runner does with a day.
pub fn decide(day: &DayState, claim: &Claim) -> Decision {
    let python_upload = day.python_upload.filter(|_| !has_taken_over(day.current));
    if let Some(upload) = python_upload {
        match claim.reason {
            Reason::Requested => return Decision::Published(upload.run_id.clone()),
            Reason::CatchUp => return Decision::Skip,
            Reason::Forced => {}
        }
    }

    // A forced run that failed still has to replace the file when it is resumed.
    let replacing = day.current.and_then(|run| run.plan.replacing_delivery());
    let file_name = day
        .file_name
        .or(python_upload.and_then(|upload| upload.file_name.as_deref()))
        .or(replacing.map(|delivery| &*delivery.file_name));
    let new_run = Assignment {
        run_id: claim.new_run_id.clone(),
        is_audit_only: false,
        file_name: file_name.map(str::to_owned),
        replace: claim.reason == Reason::Forced || replacing.is_some(),
    };
    let Some(current) = day.current else {
        return Decision::Take(new_run);
    };

    let mut need = need_of(current, claim);
    if need == Need::Nothing && day.has_pending_problems && !day.is_held_by_another {
        need = Need::Audit;
    }
    let is_catch_up = claim.reason == Reason::CatchUp;
    let had_another_source = current.plan.source != claim.plan.source;
    match need {
        Need::Nothing => Decision::Published(current.id.clone()),
        Need::NewRunAfterDeadEnd if is_catch_up => Decision::Skip,
        // Tonight's source says nothing about a day that was read from another.
        Need::NewRun if is_catch_up && had_another_source => Decision::Skip,
        _ if day.is_held_by_another && !current.is_audited() => Decision::Busy(current.id.clone()),
        Need::NewRun | Need::NewRunAfterDeadEnd => Decision::Take(new_run),
        Need::Resume | Need::Audit => Decision::Take(Assignment {
            run_id: current.id.clone(),
            is_audit_only: need == Need::Audit,
            ..new_run
        }),
    }
}

/// Returns whether this program has published the day, or has been told to replace its file.
fn has_taken_over(current: Option<&Run>) -> bool {
    current.is_some_and(|run| run.is_finished() || run.plan.replacing_delivery().is_some())
}

fn need_of(current: &Run, claim: &Claim) -> Need {
    // The request that started the run has had its `--force`, and its new run, already.
    let is_repeat = current.id == *claim.new_run_id;
    if current.is_finished() {
        if claim.reason == Reason::Forced && !is_repeat {
            Need::NewRun
        } else if current.is_audited() {
            Need::Nothing
        } else {
            Need::Audit
        }
    } else if current.plan.fingerprint != claim.plan.fingerprint {
        Need::NewRun
    } else if current.is_abandoned() && !is_repeat {
        Need::NewRunAfterDeadEnd
    } else {
        Need::Resume
    }
}

#[cfg(test)]
mod tests;
