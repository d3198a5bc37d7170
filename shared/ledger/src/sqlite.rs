//! The embedded driver.

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::SecondsFormat;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, ffi, params_from_iter};

use crate::driver::{Dialect, Driver, Error, Result, Row, Type, Value};

static DIALECT: Dialect = Dialect {
    bind: |n| format!("?{n}"),
    time: str::to_owned,
    first: |bind| format!("LIMIT {bind}"),
    column_type: |column| {
        match column {
            Type::Text(_) | Type::LongText | Type::Time => "TEXT",
            Type::Whole => "INTEGER",
            Type::Number => "REAL",
            Type::Identity => "INTEGER PRIMARY KEY",
        }
        .to_owned()
    },
    erase_freed: &["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"],
    columns: "SELECT name FROM pragma_table_info(?1)",
};

pub struct Sqlite {
    connection: Connection,
    file: PathBuf,
}

impl Sqlite {
    pub fn open(file: &Path) -> Result<Self> {
        let refused = |error: std::io::Error| {
            Error::Refused(format!(
                "{}: {error}. Set DATA_DIR to a writable folder",
                file.display()
            ))
        };
        let mut private = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut private, 0o600);
        private.create(true).append(true);
        // Switching to WAL does not wait for other connections, so processes take turns to open the file.
        let turn = private
            .open(file.with_extension("lock"))
            .and_then(|lock| lock.lock().map(|()| lock))
            .map_err(refused)?;
        // Closing any handle on a file drops the process's SQLite locks on it, so only a new one is touched.
        if !file.exists() {
            private.open(file).map_err(refused)?;
        }
        let connection = Connection::open(file).and_then(|connection| {
            connection.busy_timeout(Duration::from_secs(120))?;
            connection.set_prepared_statement_cache_capacity(64);
            // A killed process loses nothing. A power cut can lose the last commits, which a rerun repeats.
            connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
            Ok(connection)
        });
        drop(turn);
        Ok(Self {
            connection: connection.map_err(|error| classify(file, &error))?,
            file: file.to_owned(),
        })
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| classify(&self.file, &error))
    }
}

impl Driver for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        Ok(self.checked(statement.execute(params_from_iter(values)))? as u64)
    }

    fn batch(&mut self, sql: &str, rows: &[Vec<Value>]) -> Result<()> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        rows.iter().try_for_each(|values| {
            self.checked(statement.execute(params_from_iter(values)))
                .map(drop)
        })
    }

    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        each: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        let width = statement.column_count();
        let mut rows = self.checked(statement.query(params_from_iter(values)))?;
        while let Some(row) = self.checked(rows.next())? {
            let values: rusqlite::Result<Vec<_>> = (0..width)
                .map(|column| row.get_ref(column).map(read))
                .collect();
            each(Row(self.checked(values)?.into_iter()))?;
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn finish(&mut self, commit: bool) -> Result<()> {
        self.execute(if commit { "COMMIT" } else { "ROLLBACK" }, &[])
            .map(drop)
    }
}

impl ToSql for Value {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => to.assign_null(),
            Self::Whole(number) => to.assign_int(*number),
            Self::Number(number) => to.assign_real(*number),
            Self::Text(text) => to.assign_transient_text(text),
            // A fixed width makes the text sort as the times do.
            Self::Time(time) => {
                to.assign_transient_text(time.to_rfc3339_opts(SecondsFormat::Micros, true))
            }
        }
    }
}

fn read(value: ValueRef) -> Value {
    match value {
        ValueRef::Null | ValueRef::Blob(_) => Value::Null,
        ValueRef::Integer(number) => Value::Whole(number),
        ValueRef::Real(number) => Value::Number(number),
        ValueRef::Text(bytes) => Value::Text(String::from_utf8_lossy(bytes).into_owned()),
    }
}

fn classify(file: &Path, error: &rusqlite::Error) -> Error {
    let message = format!("{}: {error}", file.display());
    match error
        .sqlite_error()
        .map(|error| (error.code, error.extended_code.get()))
    {
        Some((_, ffi::SQLITE_CONSTRAINT_PRIMARYKEY | ffi::SQLITE_CONSTRAINT_UNIQUE)) => {
            Error::Duplicate
        }
        Some((
            ErrorCode::DatabaseBusy
            | ErrorCode::DatabaseLocked
            | ErrorCode::DiskFull
            | ErrorCode::SystemIoFailure,
            _,
        )) => Error::Unavailable(message),
        Some((ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt, _)) => Error::Refused(format!(
            "{message}. Restore it from a backup, or move it away to start an empty ledger"
        )),
        _ if message.contains("already exists") || message.contains("duplicate column") => {
            Error::Duplicate
        }
        _ => Error::Refused(message),
    }
}
