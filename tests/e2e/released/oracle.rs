//! Puts the released ledger into Oracle, as the release would have written it there.

use chrono::{DateTime, Datelike, Timelike, Utc};
use oracledb::{OracleNumber, OracleTimestamp, ToDbValue};
use rusqlite::Connection;
use rusqlite::types::Value;

use super::fixture;
use crate::deployment::{Oracle, PYTHON_TABLES};
use crate::world::*;

/// These are the release's tables, with parents before their children.
pub const TABLES: [&str; 9] = [
    "RUN",
    "DAY",
    "PROGRESS_EVENT",
    "ITEM",
    "RESULT",
    "SPEND",
    "METRIC",
    "FINDING",
    "SCHEMA",
];

#[derive(Clone, Copy)]
pub enum Tables {
    /// The release created them.
    New,
    /// The Python evaluator created them, and the release added to them.
    Adopted,
}

/// Moves the world's ledger from SQLite to Oracle. Returns `None` if there is no database.
pub fn move_ledger(world: &mut World, tables: Tables) -> Option<Oracle> {
    let oracle = Oracle::attach(world)?;
    match tables {
        Tables::New => oracle.execute(&fixture::read("oracle/new-tables.sql")),
        Tables::Adopted => {
            let (definitions, _rows) = PYTHON_TABLES.split_once("INSERT").unwrap();
            oracle.execute(definitions);
            oracle.execute(&fixture::read("oracle/adopted-tables.sql"));
        }
    }
    let sqlite = world.open_ledger();
    for table in TABLES {
        copy_table(&sqlite, &oracle, table);
    }
    drop(sqlite);
    std::fs::remove_file(world.path(LEDGER)).unwrap();
    Some(oracle)
}

fn copy_table(sqlite: &Connection, oracle: &Oracle, table: &str) {
    let columns = columns(sqlite, table);
    let mut names = Vec::new();
    let mut placeholders = Vec::new();
    for (column, number) in columns.iter().zip(1..) {
        names.push(column.name.as_str());
        placeholders.push(column.placeholder(number));
    }
    let names = names.join(", ");
    let placeholders = placeholders.join(", ");

    let select = format!("SELECT {names} FROM AGENTFW_EVALUATION_{table} ORDER BY rowid");
    let mut select = sqlite.prepare(&select).unwrap();
    let mut stored = select.query([]).unwrap();
    let mut rows = Vec::new();
    while let Some(row) = stored.next().unwrap() {
        let bind = |column: &Column| column.bind(row.get(column.name.as_str()).unwrap());
        rows.push(columns.iter().map(bind).collect());
    }
    let insert = format!("INSERT INTO @{table} ({names}) VALUES ({placeholders})");
    oracle.execute_for_each(&insert, &rows);
}

/// Lists a table's columns, except the events' `ID`, which Oracle counts up by itself.
fn columns(sqlite: &Connection, table: &str) -> Vec<Column> {
    let query = "SELECT name, type FROM pragma_table_info(?1) WHERE name <> 'ID'";
    let mut query = sqlite.prepare(query).unwrap();
    let read = |row: &rusqlite::Row| {
        Ok(Column {
            name: row.get(0)?,
            sqlite_type: row.get(1)?,
        })
    };
    let columns = query.query_map([format!("AGENTFW_EVALUATION_{table}")], read);
    columns.unwrap().map(Result::unwrap).collect()
}

struct Column {
    name: String,
    sqlite_type: String,
}

impl Column {
    fn is_time(&self) -> bool {
        self.name.ends_with("_AT") || self.name.starts_with("PERIOD_") || self.name == "LEASE_UNTIL"
    }

    fn placeholder(&self, number: usize) -> String {
        if self.is_time() {
            format!("FROM_TZ(CAST(:{number} AS TIMESTAMP), 'UTC')")
        } else {
            format!(":{number}")
        }
    }

    fn bind(&self, value: Value) -> Box<dyn ToDbValue> {
        match value {
            Value::Integer(number) => Box::new(number),
            Value::Real(number) => Box::new(decimal(number)),
            Value::Text(time) if self.is_time() => Box::new(timestamp(time.parse().unwrap())),
            Value::Text(text) => Box::new(text),
            Value::Null if self.is_time() => Box::new(oracledb::DB_TYPE_TIMESTAMP),
            Value::Null if self.sqlite_type == "TEXT" => Box::new(None::<String>),
            Value::Null => Box::new(None::<i64>),
            Value::Blob(_) => panic!("the release stores no blob, but {} has one", self.name),
        }
    }
}

/// Rounds to the twelve decimals that the release sends.
fn decimal(number: f64) -> OracleNumber {
    let rounded = (number * 1e12).round() / 1e12;
    rounded.to_string().parse().unwrap()
}

fn timestamp(time: DateTime<Utc>) -> OracleTimestamp {
    OracleTimestamp::new_timestamp(
        time.year() as i16,
        time.month() as u8,
        time.day() as u8,
        time.hour() as u8,
        time.minute() as u8,
        time.second() as u8,
        time.nanosecond(),
    )
}
