//! Who may work on a day. A runner holds a lease on it, and renews that as it works.

use af_ledger::DayRecord;
use af_model::run::{Failure, LEASE, Run};
use af_model::time::Time;
use chrono::TimeDelta;

use crate::{Context, FaultKind, Result};

/// A lease younger than this is not renewed, so that many workers do not queue for one row.
const RECENT_RENEWAL: TimeDelta = TimeDelta::seconds(20);

impl Context {
    /// Renews `owner`'s lease on the day of a nightly run, or takes the lease if it is free.
    ///
    /// It fails if another runner holds the day, or if a newer run has replaced this one.
    pub async fn hold_day(&self, run: &Run, owner: &str, now: Time) -> Result<()> {
        let plan = &run.plan;
        if !plan.is_nightly() {
            return Ok(());
        }
        loop {
            let Some(day) = self.ledger.day(&plan.agent_id, plan.day).await? else {
                return Err(
                    FaultKind::StartAnew.because("the ledger has been reset. Run the day again")
                );
            };
            if day.run_id != run.id {
                let message = Failure::superseded_by(&day.run_id).message;
                return Err(FaultKind::Superseded.because(message));
            }
            if self.is_held_by_another(&day, owner, now) {
                let message = format!("another runner is at work on run {}", run.id);
                return Err(FaultKind::Busy.because(message));
            }
            let is_recent = day
                .lease_until
                .is_some_and(|until| until > now + LEASE - RECENT_RENEWAL);
            if day.owner == owner && is_recent {
                return Ok(());
            }
            if self.ledger.renew_lease(&day, plan, owner, now).await? {
                return Ok(());
            }
        }
    }

    /// Returns whether a runner other than `owner` is at work on the day.
    ///
    /// A runner on this machine is seen directly, so a killed run can be resumed at once. Any other
    /// runner is trusted until its lease ends.
    pub fn is_held_by_another(&self, day: &DayRecord, owner: &str, now: Time) -> bool {
        match day.lease_until {
            Some(until) if day.owner != owner => self
                .process_locks
                .is_alive(&day.owner)
                .unwrap_or(until > now),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use af_config::{Settings, Variables};
    use af_ledger::DayClaim;
    use af_model::run::{Plan, RunKind, SourceKind};
    use af_model::time::Window;
    use chrono::Utc;

    use super::*;

    #[tokio::test]
    async fn a_lease_keeps_others_out_until_it_ends_or_is_released() {
        let folder = tempfile::tempdir().unwrap();
        let data_dir = [("DATA_DIR".to_owned(), folder.path().display().to_string())];
        let settings = Settings::new(Variables::default().under("test", data_dir)).unwrap();
        let context = Context::open(settings).await.unwrap();
        let now = Utc::now();
        let plan = Plan {
            kind: RunKind::Nightly,
            ..Plan::new(
                "billing",
                SourceKind::Langfuse,
                now.date_naive(),
                Window::ALL_TIME,
            )
        };
        let claim = DayClaim {
            seen: None,
            run_id: "r".into(),
            plan: plan.clone(),
            owner: "one".into(),
            started_at: now,
        };
        assert!(context.ledger.claim_day(claim).await.unwrap());
        let run = context.load(&"r".into()).await.unwrap();
        let older = Run {
            id: "older".into(),
            ..run.clone()
        };
        let hold = async |run, owner, now| {
            context
                .hold_day(run, owner, now)
                .await
                .map_err(|fault| fault.kind)
        };

        assert_eq!(hold(&run, "one", now + LEASE / 2).await, Ok(()));
        assert_eq!(hold(&run, "two", now + LEASE).await, Err(FaultKind::Busy));
        assert_eq!(hold(&run, "two", now + LEASE * 2).await, Ok(()));
        assert_eq!(hold(&older, "two", now).await, Err(FaultKind::Superseded));

        context.ledger.release_day(&plan, "one").await.unwrap();
        assert_eq!(hold(&run, "one", now).await, Err(FaultKind::Busy));
        context.ledger.release_day(&plan, "two").await.unwrap();
        assert_eq!(hold(&run, "one", now).await, Ok(()));

        let _lock = context.process_locks.lock("one").unwrap();
        assert_eq!(
            hold(&run, "two", now + LEASE * 9).await,
            Err(FaultKind::Busy)
        );
    }
}
