//! Converts the times that version 1 of the tables stored with the named zone `UTC`, which neither
//! Instant Client nor the Python evaluator's driver can always read. Each keeps its instant, and
//! gets the offset `+00:00`.

use af_db::{ColumnType, Connection, params};

use crate::schema::{Table, VERSION_TABLE};
use crate::tables::{day, event, finding, item, metric, result, run, spend};

/// These tables also hold the Python evaluator's rows, so they are converted run by run. A run's
/// own row is last, so an upgrade that is interrupted goes on from the run that it had reached.
static SHARED_TABLES: [&Table; 6] = [
    &event::TABLE,
    &item::TABLE,
    &result::TABLE,
    &metric::TABLE,
    &finding::TABLE,
    &run::TABLE,
];
/// Only this program writes to these tables.
static OWN_TABLES: [&Table; 3] = [&day::TABLE, &spend::TABLE, &VERSION_TABLE];

/// Converts the times that this program stored. Doing it again changes nothing.
pub fn convert(connection: &mut Connection) -> af_db::Result<()> {
    if !connection.dialect().stores_time_zones {
        return Ok(());
    }
    let select = format!(
        "SELECT RUN_ID FROM @RUN WHERE ABANDONED IS NOT NULL AND {}",
        has_named_zone("CREATED_AT")
    );
    let run_ids: Vec<String> = connection.all(&select, params![], |row| row.get("RUN_ID"))?;
    if !run_ids.is_empty() {
        tracing::info!("converting the times of {} runs", run_ids.len());
    }
    for run_id in &run_ids {
        for table in SHARED_TABLES {
            let update = update(table, "RUN_ID = $run_id");
            connection.execute(&update, params![run_id = run_id])?;
        }
    }
    for table in OWN_TABLES {
        connection.execute(&update(table, &has_named_zone("CREATED_AT")), params![])?;
    }

    // A purge writes this one time, in a column of ours, on the Python evaluator's runs too.
    let update = format!(
        "UPDATE @RUN SET {} WHERE {}",
        set_offset("PURGED_AT"),
        has_named_zone("PURGED_AT")
    );
    connection.execute(&update, params![])?;
    Ok(())
}

/// Writes the statement that converts every time in the rows that meet `condition`.
fn update(table: &Table, condition: &str) -> String {
    let mut assignments = Vec::new();
    for (column, column_type) in table.columns {
        if *column_type == ColumnType::Time {
            assignments.push(set_offset(column));
        }
    }
    let assignments = assignments.join(", ");
    format!("UPDATE @{} SET {assignments} WHERE {condition}", table.name)
}

fn set_offset(column: &str) -> String {
    format!("{column} = FROM_TZ(CAST({column} AT TIME ZONE '+00:00' AS TIMESTAMP), '+00:00')")
}

/// `TZR` gives a zone's name if it has one, and otherwise its offset.
fn has_named_zone(column: &str) -> String {
    format!("TO_CHAR({column}, 'TZR') <> '+00:00'")
}
