//! Creates and upgrades the tables. They are described as data, so that an upgrade can add whatever
//! an existing table lacks.

use af_db::ColumnType::{self, Integer, Time};
use af_db::{Connection, Dialect, Error, Params, ignore_duplicate, params};
use af_model::fault::Result;
use chrono::Utc;

use crate::tables::{day, event, finding, instructions, item, metric, result, run, spend};
use crate::tables::{grouping, naming_lease, occurrence, problem};
use crate::{Ledger, named_zones};

/// The version of the tables. Version 1 lacks some of them, and the Python evaluator's have none.
const VERSION: u64 = 2;

/// The type of a column that holds an id or a digest.
pub const ID: ColumnType = ColumnType::Text(64);

/// Every table, with parents before their children.
pub static TABLES: [&Table; 14] = [
    &run::TABLE,
    &day::TABLE,
    &event::TABLE,
    &item::TABLE,
    &instructions::TABLE,
    &result::TABLE,
    &spend::TABLE,
    &metric::TABLE,
    &finding::TABLE,
    &grouping::TABLE,
    &problem::TABLE,
    &occurrence::TABLE,
    &naming_lease::TABLE,
    &VERSION_TABLE,
];

pub static VERSION_TABLE: Table = Table {
    name: "SCHEMA",
    primary_key: Some("SCHEMA_VERSION"),
    columns: &[("SCHEMA_VERSION", Integer), ("CREATED_AT", Time)],
    indexes: &[],
};

/// The description of a table.
pub struct Table {
    /// The name, less `<prefix>_EVALUATION_`.
    pub name: &'static str,
    /// The key's columns, unless the database counts the key up.
    pub primary_key: Option<&'static str>,
    /// Each column's name and type. Long texts come last: Oracle needs them bound last, and SQLite
    /// then skips them when it reads the other columns.
    pub columns: &'static [(&'static str, ColumnType)],
    /// Each index's name and columns.
    pub indexes: &'static [(&'static str, &'static str)],
}

/// The state of a database's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaState {
    /// There are no tables.
    Absent,
    /// The tables are the Python evaluator's, or an earlier version's.
    Outdated,
    /// The tables are ready.
    Current,
}

impl Table {
    /// Inserts rows whose values are named as their columns are. All must name the same columns.
    pub fn insert(
        &self,
        connection: &mut Connection,
        rows: impl IntoIterator<Item = Params>,
    ) -> af_db::Result<()> {
        let mut rows = rows.into_iter().peekable();
        let Some(Params(first)) = rows.peek() else {
            return Ok(());
        };
        let names: Vec<&str> = first.iter().map(|(name, _)| &**name).collect();
        let template = self.insert_template(&names)?;
        connection.execute_many(&template, rows)
    }

    /// Writes the statement that inserts the columns with these `names`.
    pub fn insert_template(&self, names: &[&str]) -> af_db::Result<String> {
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for (column, column_type) in self.columns {
            if names.iter().any(|name| name.eq_ignore_ascii_case(column)) {
                let mark = if *column_type == Time { ":time" } else { "" };
                columns.push(*column);
                values.push(format!("${column}{mark}"));
            }
        }
        if columns.len() != names.len() {
            let problem = format!("{} lacks one of the columns {names:?}", self.name);
            return Err(Error::Refused(problem));
        }
        Ok(format!(
            "INSERT INTO @{} ({}) VALUES ({})",
            self.name,
            columns.join(", "),
            values.join(", ")
        ))
    }

    /// Writes the statements that complete a table which has the `existing` columns.
    pub fn definitions(&self, dialect: &Dialect, existing: &[String]) -> Vec<String> {
        let table = self.name;
        let mut missing = Vec::new();
        for (column, column_type) in self.columns {
            if !existing.iter().any(|name| name == column) {
                missing.push(format!("{column} {}", (dialect.column_type)(*column_type)));
            }
        }
        let mut statements = Vec::new();
        if existing.is_empty() {
            missing.extend(self.primary_key.map(|key| format!("PRIMARY KEY ({key})")));
            statements.push(format!("CREATE TABLE @{table} ({})", missing.join(", ")));
        } else {
            for column in missing {
                statements.push(format!("ALTER TABLE @{table} ADD {column}"));
            }
        }
        for (index, columns) in self.indexes {
            let mut statement = format!("CREATE INDEX @{index} ON @{table} ({columns})");
            if !columns.contains(',') {
                statement += &(dialect.without_nulls)(columns);
            }
            statements.push(statement);
        }
        statements
    }
}

impl Ledger {
    /// Returns the state of the tables. Those of a newer version are an error, because writing to
    /// them could do harm.
    pub async fn schema_state(&self) -> Result<SchemaState> {
        self.db.call(state).await
    }

    /// Adds whatever the tables lack, and converts the times that version 1 stored.
    pub async fn create_schema(&self) -> Result<()> {
        self.db.call(create).await
    }

    /// Drops every table, erases its rows from SQLite's files, and creates it again.
    pub async fn reset_schema(&self) -> Result<()> {
        self.db.call(drop_all).await?;
        self.create_schema().await?;
        self.erase_deleted().await
    }
}

fn state(connection: &mut Connection) -> af_db::Result<SchemaState> {
    if connection.columns_of(VERSION_TABLE.name)?.is_empty() {
        if connection.columns_of(run::TABLE.name)?.is_empty() {
            return Ok(SchemaState::Absent);
        }
        return Ok(SchemaState::Outdated);
    }
    let newest = "SELECT MAX(SCHEMA_VERSION) AS NEWEST FROM @SCHEMA";
    let version = connection.one(newest, params![], |row| row.get::<Option<u64>>("NEWEST"))?;
    match version.flatten() {
        Some(VERSION) => Ok(SchemaState::Current),
        None | Some(..VERSION) => Ok(SchemaState::Outdated),
        Some(newer) => Err(Error::Refused(format!(
            "its schema has version {newer}, and this program knows up to {VERSION}. Upgrade \
             af-evaluator"
        ))),
    }
}

/// Every added column may be NULL, so the Python evaluator can go on using the tables. Oracle
/// commits each statement by itself, so the version is written last. Two processes can do this at
/// once.
fn create(connection: &mut Connection) -> af_db::Result<()> {
    let was_current = state(connection)? == SchemaState::Current;
    for table in TABLES {
        let existing = connection.columns_of(table.name)?;
        for statement in table.definitions(connection.dialect(), &existing) {
            ignore_duplicate(connection.execute(&statement, params![]))?;
        }
    }
    named_zones::convert(connection)?;
    if was_current {
        return Ok(());
    }
    let version = params![schema_version = VERSION, created_at = Utc::now()];
    ignore_duplicate(VERSION_TABLE.insert(connection, [version]))
}

pub fn drop_all(connection: &mut Connection) -> af_db::Result<()> {
    for table in TABLES.iter().rev() {
        if !connection.columns_of(table.name)?.is_empty() {
            connection.execute(&format!("DROP TABLE @{}", table.name), params![])?;
        }
    }
    Ok(())
}
