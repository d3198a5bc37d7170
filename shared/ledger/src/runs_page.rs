//! Lists runs in numbered pages.

use af_db::params;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::run::StoredRun;

use crate::Ledger;

impl Ledger {
    /// Counts the runs of one agent or of all.
    pub async fn count_runs(&self, agent_id: Option<&str>) -> Result<u64> {
        let select = format!("SELECT COUNT(*) AS RUNS FROM @RUN {}", of_agent(agent_id));
        let params = params![agent_id = agent_id];
        let mut counts = self.query(select, params, |row| row.get("RUNS")).await?;
        Ok(counts.pop().unwrap_or(0))
    }

    /// Returns what [`Ledger::recent_runs`] does, but leaves out the `offset` newest runs.
    pub async fn runs_page(
        &self,
        agent_id: Option<&str>,
        offset: u64,
        limit: u64,
    ) -> Result<Vec<StoredRun>> {
        if offset == 0 {
            return self.recent_runs(agent_id, None, limit).await;
        }
        let select = format!(
            "SELECT RUN_ID FROM @RUN {} ORDER BY CREATED_AT DESC, RUN_ID $offset:rows",
            of_agent(agent_id)
        );
        let params = params![agent_id = agent_id, offset = offset];
        let left_out: Vec<RunId> = self
            .query(select, params, |row| row.parse("RUN_ID"))
            .await?;
        let after = match left_out.last() {
            Some(run_id) => self.run(run_id).await?,
            None => None,
        };
        self.recent_runs(agent_id, after.as_ref(), limit).await
    }
}

fn of_agent(agent_id: Option<&str>) -> &'static str {
    match agent_id {
        Some(_) => "WHERE AGENT_ID = $agent_id",
        None => "",
    }
}
