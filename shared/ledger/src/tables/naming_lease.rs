//! The naming lease table. A row says which run may name an agent's problems at present.
//!
//! A night can finish several days of one agent at once. If both named the same new problem, it
//! would get two titles and two ids.

use af_db::ColumnType::{Text, Time as TimeColumn};
use af_db::{Connection, Error, Params, Row, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::time::Time;

use crate::Ledger;
use crate::schema::{ID, Table};

pub static TABLE: Table = Table {
    name: "NAMING_LEASE",
    primary_key: Some("AGENT_ID"),
    columns: &[
        ("AGENT_ID", Text(128)),
        ("RUN_ID", ID),
        ("OWNER_ID", Text(512)),
        ("LEASE_UNTIL", TimeColumn),
    ],
    indexes: &[],
};

const DELETE: &str = "DELETE FROM @NAMING_LEASE
    WHERE AGENT_ID = $agent_id AND RUN_ID = $run_id AND OWNER_ID = $owner_id";

/// A run's claim to be the only one that names its agent's problems.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamingLease {
    /// The agent's id.
    pub agent_id: String,
    /// The run.
    pub run_id: RunId,
    /// The process or execution that is working on the run.
    pub owner: String,
    /// When the lease ends, unless it is released before.
    pub until: Time,
}

impl Ledger {
    /// Returns the agent's lease, which may have ended, unless it has been released.
    pub async fn naming_lease(&self, agent_id: &str) -> Result<Option<NamingLease>> {
        let select = "SELECT * FROM @NAMING_LEASE WHERE AGENT_ID = $agent_id";
        let found = self.query(select, params![agent_id = agent_id], read);
        Ok(found.await?.pop())
    }

    /// Stores `lease` in place of the one that was `seen`, and returns whether it did. It does not
    /// if another run has taken the lease since.
    pub async fn take_naming_lease(
        &self,
        lease: &NamingLease,
        seen: Option<&NamingLease>,
    ) -> Result<bool> {
        // With none seen, this deletes the row that a try before a lost connection may have left.
        let replaced = key_params(seen.unwrap_or(lease));
        let row = key_params(lease).and(params![lease_until = lease.until]);
        let take = move |connection: &mut Connection| {
            connection.execute(DELETE, &replaced)?;
            TABLE.insert(connection, [row.clone()])
        };
        self.db
            .call(move |connection| match connection.transaction(&take) {
                Err(Error::Duplicate) => Ok(false),
                outcome => outcome.map(|()| true),
            })
            .await
    }

    /// Ends the lease, unless another run has taken it.
    pub async fn release_naming_lease(&self, lease: &NamingLease) -> Result<()> {
        self.execute(DELETE, key_params(lease)).await
    }
}

fn key_params(lease: &NamingLease) -> Params {
    params![
        agent_id = &lease.agent_id,
        run_id = &lease.run_id,
        owner_id = &lease.owner
    ]
}

fn read(row: &Row) -> af_db::Result<NamingLease> {
    Ok(NamingLease {
        agent_id: row.get("AGENT_ID")?,
        run_id: row.parse("RUN_ID")?,
        owner: row.get("OWNER_ID")?,
        until: row.get("LEASE_UNTIL")?,
    })
}
