//! A driver with the catalogue's statements rendered for it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::driver::{Dialect, Driver, Error, Result, Row, Value};

/// The values of a statement, in order.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::driver::Value::from($value)),*] };
}
pub(crate) use values;

pub struct Db {
    pub driver: Box<dyn Driver>,
    pub read_only: bool,
    prefix: String,
    rendered: HashMap<&'static str, Arc<str>>,
}

impl Db {
    pub fn new(driver: Box<dyn Driver>, table_prefix: &str) -> Self {
        Self {
            driver,
            read_only: false,
            prefix: table_prefix.to_owned(),
            rendered: HashMap::new(),
        }
    }

    /// The full name of a table or an index.
    pub fn name(&self, short: &str) -> String {
        format!("{}_EVALUATION_{short}", self.prefix)
    }

    pub fn execute(&mut self, statement: &'static str, values: impl AsRef<[Value]>) -> Result<u64> {
        let sql = self.sql(statement);
        self.writer()?.execute(&sql, values.as_ref())
    }

    pub fn batch(
        &mut self,
        statement: &'static str,
        rows: impl IntoIterator<Item = Vec<Value>>,
    ) -> Result<()> {
        const ROWS_AT_ONCE: usize = 500;
        const BYTES_AT_ONCE: usize = 4 << 20;
        let (sql, mut rows) = (self.sql(statement), rows.into_iter().peekable());
        while rows.peek().is_some() {
            let (mut some, mut bytes) = (Vec::new(), 0);
            while let Some(row) =
                rows.next_if(|_| some.len() < ROWS_AT_ONCE && bytes < BYTES_AT_ONCE)
            {
                bytes += row
                    .iter()
                    .map(|value| {
                        if let Value::Text(text) = value {
                            text.len()
                        } else {
                            0
                        }
                    })
                    .sum::<usize>();
                some.push(row);
            }
            self.writer()?.batch(&sql, &some)?;
        }
        Ok(())
    }

    pub fn each(
        &mut self,
        statement: &'static str,
        values: impl AsRef<[Value]>,
        mut each: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let sql = self.sql(statement);
        self.driver.query(&sql, values.as_ref(), &mut each)
    }

    pub fn all<T>(
        &mut self,
        statement: &'static str,
        values: impl AsRef<[Value]>,
        read: impl Fn(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(statement, values, |row| {
            read(row).map(|value| all.push(value))
        })?;
        Ok(all)
    }

    pub fn one<T>(
        &mut self,
        statement: &'static str,
        values: impl AsRef<[Value]>,
        read: impl Fn(Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(statement, values, read)?.pop())
    }

    /// All of `work`, or none of it.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.writer()?.begin()?;
        let done = work(self).and_then(|value| self.driver.finish(true).map(|()| value));
        if done.is_err() {
            // The first error is the one to report; a connection that cannot roll back has lost the work anyway.
            let _ = self.driver.finish(false);
        }
        done
    }

    /// Every write goes through here.
    pub fn writer(&mut self) -> Result<&mut dyn Driver> {
        if self.read_only {
            Err(Error::Refused("it is open only for reading".to_owned()))
        } else {
            Ok(&mut *self.driver)
        }
    }

    fn sql(&mut self, statement: &'static str) -> Arc<str> {
        let rendered = self.rendered.entry(statement);
        Arc::clone(
            rendered
                .or_insert_with(|| render(statement, &self.prefix, self.driver.dialect()).into()),
        )
    }
}

/// Fills in the marks that [`crate::sql`] describes.
pub fn render(statement: &str, prefix: &str, dialect: &Dialect) -> String {
    let statement = statement
        .replace('@', "#EVALUATION_")
        .replace('#', &format!("{prefix}_"));
    let mut parts = statement.split('?');
    let mut sql = parts.next().unwrap_or_default().to_owned();
    for (n, part) in parts.enumerate() {
        let bind = (dialect.bind)(n + 1);
        sql += &match (part.strip_prefix("time"), part.strip_prefix("rows")) {
            (Some(rest), _) => (dialect.time)(&bind) + rest,
            (_, Some(rest)) => (dialect.first)(&bind) + rest,
            _ => bind + part,
        };
    }
    sql
}
