//! Finds the recent runs that a run can be compared with.

use af_model::analysis::Forecast;
use af_model::analysis::history;
use af_model::fault::Result;
use af_model::run::{DayRuns, Plan, Run, by_day};
use af_model::time::Window;
use chrono::Days;
use chrono_tz::Tz;

use crate::Ledger;

impl Ledger {
    /// Returns the finished run of each recent day that can be compared with the plan's, oldest
    /// first.
    pub async fn earlier_nights(&self, plan: &Plan, zone: Tz) -> Result<Vec<Run>> {
        let recent = Window {
            start: plan.window.start - Days::new(history::DAYS),
            end: plan.window.start,
        };
        let mut runs = self.runs_in(Some(&plan.agent_id), recent).await?;
        runs.retain(|run| run.ours().is_some_and(|run| is_comparable(run, plan)));
        let days = by_day(runs, zone);
        Ok(days.iter().filter_map(DayRuns::scored).cloned().collect())
    }

    /// Returns what those nights say of a sample of the plan's day.
    pub async fn forecast(&self, plan: &Plan, zone: Tz) -> Result<Forecast> {
        let earlier = self.earlier_nights(plan, zone).await?;
        let summaries: Vec<_> = earlier.iter().filter_map(Run::summary).collect();
        Ok(Forecast::new(&plan.own_metrics, &summaries))
    }
}

/// A run counts if it finished and read the same source. A trial counts only for another trial, and
/// only if its day was over when it ran.
fn is_comparable(earlier: &Run, plan: &Plan) -> bool {
    let is_of_a_kind = earlier.plan.kind.counts_for_trends()
        || (earlier.plan.kind == plan.kind && earlier.saw_whole_period());
    earlier.is_finished() && earlier.plan.source == plan.source && is_of_a_kind
}
