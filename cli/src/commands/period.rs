//! Finds the runs that stand for a range of days.

use af_ledger::Ledger;
use af_model::run::{DayRuns, MANUAL_AGENT, Run, by_day};
use af_model::time::Window;
use af_step::{FaultKind, Result};
use chrono::NaiveDate;
use chrono_tz::Tz;

use crate::args::PeriodArgs;

/// Fails if `--from` is after `--to`.
pub fn check_order(from: NaiveDate, to: NaiveDate) -> Result<()> {
    if from > to {
        return Err(FaultKind::BadRequest.because(format!("--from {from} is after --to {to}")));
    }
    Ok(())
}

/// Returns the finished run of each day in the period, by agent and then by day. There is at least
/// one.
///
/// An agent's trials count only if it has no nightly run in the period, as in the demo.
pub async fn runs(ledger: &Ledger, period: &PeriodArgs, zone: Tz) -> Result<Vec<Run>> {
    let (Some(from), Some(to)) = (period.from, period.to) else {
        return Err(FaultKind::BadRequest.because("give both --from and --to"));
    };
    check_order(from, to)?;
    let window = Window {
        start: Window::of_day(from, zone).start,
        end: Window::of_day(to, zone).end,
    };
    let stored = ledger.runs_in(period.agent_id.as_deref(), window).await?;
    let days = by_day(stored, zone);
    let scored: Vec<_> = days.iter().filter_map(DayRuns::scored).collect();

    let mut runs = Vec::new();
    for of_agent in scored.chunk_by(|a, b| a.plan.agent_id == b.plan.agent_id) {
        let has_nightly = of_agent.iter().any(|run| run.plan.kind.counts_for_trends());
        let counted = of_agent
            .iter()
            .filter(|run| run.plan.kind.counts_for_trends() == has_nightly);
        runs.extend(counted.map(|run| (*run).clone()));
    }
    if runs.is_empty() {
        let whose = period.agent_id.as_deref().unwrap_or("any agent");
        return Err(FaultKind::BadRequest.because(format!(
            "there is no finished run of {whose} from {from} to {to}: `af-evaluator runs` lists them"
        )));
    }
    Ok(runs)
}

/// Returns what [`runs`] does, or an error if those are of several agents.
pub async fn runs_of_one_agent(ledger: &Ledger, period: &PeriodArgs, zone: Tz) -> Result<Vec<Run>> {
    let mut runs = runs(ledger, period, zone).await?;
    // Runs of `run` that name no agent do not make a second one.
    let is_of_an_agent = |run: &Run| run.plan.agent_id != MANUAL_AGENT;
    if runs.iter().any(is_of_an_agent) {
        runs.retain(is_of_an_agent);
    }
    let mut agents: Vec<_> = runs.iter().map(|run| &*run.plan.agent_id).collect();
    agents.dedup();
    if agents.len() > 1 {
        return Err(FaultKind::BadRequest.because(format!(
            "those days have several agents. Choose one with --agent-id: {}",
            agents.join(", ")
        )));
    }
    Ok(runs)
}
