//! What to do with a day, given its current run.

use af_model::run::AuditStage;
use af_step::Planned;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// It is published and audited.
    Leave,
    Audit,
    Resume,
    Start,
    /// Its run reached a dead end and no setting has changed since, so a new one may well reach it too.
    Retry,
}

impl Choice {
    /// `new_id` is the id that a new run would get. If the current run has it, this is a repeat of the
    /// request that started it, and `force` has been obeyed already.
    pub fn of(current: Option<&Planned>, fingerprint: &str, new_id: &str, force: bool) -> Self {
        let Some(Planned { run, plan }) = current else {
            return Self::Start;
        };
        let is_repeat = run.id == new_id;
        if run.finished_at.is_some() {
            match run.audit_stage {
                _ if force && !is_repeat => Self::Start,
                Some(AuditStage::Completed) => Self::Leave,
                _ => Self::Audit,
            }
        } else if plan.fingerprint != fingerprint {
            Self::Start
        } else if run.abandoned && !is_repeat {
            Self::Retry
        } else {
            Self::Resume
        }
    }
}
