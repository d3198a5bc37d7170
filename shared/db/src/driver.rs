//! The port that each kind of database implements.

use crate::{Result, Row, Value};

/// A blocking connection. Outside a transaction, each statement commits by itself.
pub trait Driver: Send {
    /// Returns how this database's SQL differs from the others'.
    fn dialect(&self) -> &'static Dialect;

    /// Runs a statement, and returns the number of rows that it changed.
    fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64>;

    /// Runs a statement once for each row of values, as one array if the database has them.
    fn execute_many(&mut self, sql: &str, rows: &[Vec<Value>]) -> Result<()>;

    /// Runs a query, and gives each row to `visit` as it arrives.
    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        row_size: RowSize,
        visit: &mut RowVisitor,
    ) -> Result<()>;

    /// Begins a transaction.
    fn begin(&mut self) -> Result<()>;

    /// Commits or rolls back the transaction.
    fn end(&mut self, ending: Ending) -> Result<()>;
}

/// Receives the rows of a query. An error stops the query.
pub type RowVisitor<'a> = dyn FnMut(&Row) -> Result<()> + 'a;

/// How large a query's rows can be, which decides how many are fetched at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowSize {
    /// A row has a few kilobytes at most.
    Small,
    /// A row can hold a whole turn.
    Large,
}

/// How a transaction ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Commit,
    Rollback,
}

/// Everything that SQL says differently from one database to another.
pub struct Dialect {
    /// Writes the placeholder for the nth value, from 1.
    pub placeholder: fn(usize) -> String,
    /// Wraps a placeholder that holds a time.
    pub time: fn(&str) -> String,
    /// Whether a stored time keeps the zone that it was written in.
    pub stores_time_zones: bool,
    /// Writes what follows `CREATE INDEX` on one column, so that rows in which it is NULL are left
    /// out. They then cost no writes, and a query for NULL cannot be led to read all of them.
    pub without_nulls: fn(&str) -> String,
    /// Writes the clause that keeps only the first rows, given the placeholder for their number.
    pub limit: fn(&str) -> String,
    /// Writes a column's type.
    pub column_type: fn(ColumnType) -> String,
    /// A template that lists the `COLUMN_NAME`s of the table named `$table`.
    pub list_columns: &'static str,
    /// The statements that remove deleted text from the database's own files.
    pub erase_deleted: &'static [&'static str],
}

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    /// Text of at most this many bytes.
    Text(usize),
    /// Text of any length. Oracle cannot compare, sort or group it, and needs it bound last.
    LongText,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// An instant.
    Time,
    /// A primary key that the database counts up.
    Identity,
}
