//! An agent's runs, one for each day.

use af_ledger::Run;
use af_model::window::Time;
use chrono::{Days, TimeDelta};

use crate::App;
use crate::problem::Answer;

pub struct Nights {
    pub agent_id: String,
    /// Oldest first, and never empty.
    pub runs: Vec<Run>,
}

impl App {
    /// Each agent's last `days` days, or only the named agent's.
    pub async fn nights(&self, only: Option<&str>, days: u64) -> Answer<Vec<Nights>> {
        let Some(ledger) = self.ledger().await? else {
            return Ok(Vec::new());
        };
        let mut all = Vec::new();
        for (agent_id, latest) in ledger
            .agents()
            .await?
            .into_iter()
            .filter(|(id, _)| only.is_none_or(|only| only == id))
        {
            let end = latest + TimeDelta::seconds(1);
            let runs = ledger
                .runs_between(Some(&agent_id), end - Days::new(days), end)
                .await?;
            all.extend(
                Some(Nights {
                    agent_id,
                    runs: one_a_day(runs),
                })
                .filter(|nights| !nights.runs.is_empty()),
            );
        }
        Ok(all)
    }
}

/// Trials are shown only for an agent that has nothing else, so that a rehearsal cannot hide a missing file.
fn one_a_day(mut runs: Vec<Run>) -> Vec<Run> {
    if runs.iter().any(Run::is_nightly) {
        runs.retain(|run| run.claim_to_its_day().0);
    }
    runs.sort_by_key(|run| (run.period_start, std::cmp::Reverse(run.claim_to_its_day())));
    runs.dedup_by_key(|run| run.period_start);
    runs
}

impl Nights {
    /// When the newest day's file was published. Filling in an old day does not make the agent punctual, so one that
    /// came after its next night was due counts from that time.
    pub fn last_delivery(&self) -> Option<Time> {
        let run = self
            .runs
            .iter()
            .rfind(|run| run.is_nightly() && run.finished_at.is_some())?;
        let days_back = run.plan.as_ref()?.days_back;
        run.finished_at
            .min(Some(run.period_end + Days::new(days_back)))
    }

    pub fn last_finished(&self) -> Option<&Run> {
        self.runs.iter().rfind(|run| run.finished_at.is_some())
    }
}
