//! An open connection, which runs statement templates on a driver.

use std::collections::HashMap;
use std::sync::Arc;

use af_config::Database;

use crate::driver::{Driver, Ending, RowSize};
use crate::oracle::Oracle;
use crate::sqlite::Sqlite;
use crate::statement::Statement;
use crate::{DbOptions, Dialect, Error, Params, Result, Row, Value, params};

/// An array of rows is sent once it has this many, or this much text.
const MAX_ARRAY_ROWS: usize = 500;
const MAX_ARRAY_BYTES: usize = 4 << 20;

/// An open connection. Its methods block.
pub struct Connection {
    driver: Box<dyn Driver>,
    table_prefix: String,
    read_only: bool,
    /// The templates that have been rendered so far.
    statements: HashMap<String, Arc<Statement>>,
}

impl Connection {
    pub(crate) fn open(options: &DbOptions) -> Result<Self> {
        let driver: Box<dyn Driver> = match &options.database {
            Database::Sqlite(file) => Box::new(Sqlite::open(file)?),
            Database::Oracle(access) => Box::new(Oracle::new((**access).clone())),
        };
        Ok(Self {
            driver,
            table_prefix: options.table_prefix.clone(),
            read_only: options.read_only,
            statements: HashMap::new(),
        })
    }

    /// Returns how this database's SQL differs from the others'.
    pub fn dialect(&self) -> &'static Dialect {
        self.driver.dialect()
    }

    /// Runs a statement, and returns the number of rows that it changed.
    pub fn execute(&mut self, template: &str, params: impl Into<Params>) -> Result<u64> {
        let statement = self.statement(template);
        let values = statement.bind(params.into())?;
        self.writer()?.execute(&statement.sql, &values)
    }

    /// Runs a statement once for each of `rows`, which are sent in arrays of bounded size.
    pub fn execute_many(
        &mut self,
        template: &str,
        rows: impl IntoIterator<Item = Params>,
    ) -> Result<()> {
        self.try_execute_many(template, rows.into_iter().map(Ok))
    }

    /// Does what [`Connection::execute_many`] does, for rows that can fail to be made.
    pub fn try_execute_many(
        &mut self,
        template: &str,
        rows: impl IntoIterator<Item = Result<Params>>,
    ) -> Result<()> {
        let statement = self.statement(template);
        let mut array = Vec::new();
        let mut array_bytes = 0;
        for params in rows {
            let values = statement.bind(params?)?;
            array_bytes += values.iter().map(Value::text_bytes).sum::<usize>();
            array.push(values);
            if array.len() >= MAX_ARRAY_ROWS || array_bytes >= MAX_ARRAY_BYTES {
                self.writer()?.execute_many(&statement.sql, &array)?;
                array.clear();
                array_bytes = 0;
            }
        }
        if array.is_empty() {
            return Ok(());
        }
        self.writer()?.execute_many(&statement.sql, &array)
    }

    /// Runs a query, and gives each row to `visit` as it arrives.
    pub fn for_each(
        &mut self,
        template: &str,
        params: impl Into<Params>,
        visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        self.query(template, params.into(), RowSize::Small, visit)
    }

    /// Runs a query, and returns what `read` makes of each row.
    pub fn all<T>(
        &mut self,
        template: &str,
        params: impl Into<Params>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.collect(template, params.into(), RowSize::Small, read)
    }

    /// Does what [`Connection::all`] does, for rows that can each hold a whole turn.
    pub fn all_large<T>(
        &mut self,
        template: &str,
        params: impl Into<Params>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.collect(template, params.into(), RowSize::Large, read)
    }

    /// Runs a query, and returns what `read` makes of its last row, if it has any.
    pub fn one<T>(
        &mut self,
        template: &str,
        params: impl Into<Params>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(template, params, read)?.pop())
    }

    /// Does all of `work`, or none of it.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.writer()?.begin()?;
        let outcome = work(self).and_then(|value| {
            self.driver.end(Ending::Commit)?;
            Ok(value)
        });
        if outcome.is_err() {
            // The first error is the one to report. A connection that cannot roll back has lost
            // the work anyway.
            let _ = self.driver.end(Ending::Rollback);
        }
        outcome
    }

    /// Returns the names of the columns of the ledger's table `@<table>`. A table that does not
    /// exist has none.
    pub fn columns_of(&mut self, table: &str) -> Result<Vec<String>> {
        let full_name = self.statement(&format!("@{table}")).sql.clone();
        let listing = self.dialect().list_columns;
        self.all(listing, params![table = full_name], |row| {
            row.get("COLUMN_NAME")
        })
    }

    /// Removes deleted text from the database's own files, where the database allows that.
    pub fn erase_deleted(&mut self) -> Result<()> {
        for sql in self.dialect().erase_deleted {
            self.writer()?
                .query(sql, &[], RowSize::Small, &mut check_not_busy)?;
        }
        Ok(())
    }

    fn collect<T>(
        &mut self,
        template: &str,
        params: Params,
        row_size: RowSize,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.query(template, params, row_size, |row| {
            all.push(read(row)?);
            Ok(())
        })?;
        Ok(all)
    }

    fn query(
        &mut self,
        template: &str,
        params: Params,
        row_size: RowSize,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let statement = self.statement(template);
        let values = statement.bind(params)?;
        self.driver
            .query(&statement.sql, &values, row_size, &mut visit)
    }

    /// Returns the driver for a write. Every write gets it here.
    fn writer(&mut self) -> Result<&mut dyn Driver> {
        if self.read_only {
            return Err(Error::Refused("it is open only for reading".to_owned()));
        }
        Ok(&mut *self.driver)
    }

    fn statement(&mut self, template: &str) -> Arc<Statement> {
        if let Some(statement) = self.statements.get(template) {
            return Arc::clone(statement);
        }
        let statement = Arc::new(Statement::render(
            template,
            &self.table_prefix,
            self.dialect(),
        ));
        self.statements
            .insert(template.to_owned(), Arc::clone(&statement));
        statement
    }
}

/// SQLite does not fail a checkpoint that a reader holds up. It says so in the row that it returns.
fn check_not_busy(checkpoint: &Row) -> Result<()> {
    if checkpoint.get("busy")? {
        let problem = "another program is reading it, so deleted text is still in its log file";
        return Err(Error::Unavailable(problem.to_owned()));
    }
    Ok(())
}
