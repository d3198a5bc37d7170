//! The driver for the embedded database.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::SecondsFormat;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, ffi, params_from_iter};

use crate::driver::{Driver, Ending, RowSize, RowVisitor};
use crate::{ColumnType, Dialect, Error, Result, Row, Value};

/// How long a statement waits for another process's write to end.
const BUSY_TIMEOUT: Duration = Duration::from_secs(120);
/// This is enough to keep every statement of a night prepared.
const CACHED_STATEMENTS: usize = 64;

static DIALECT: Dialect = Dialect {
    placeholder: |number| format!("?{number}"),
    time: str::to_owned,
    stores_time_zones: false,
    without_nulls: |column| format!(" WHERE {column} IS NOT NULL"),
    limit: |placeholder| format!("LIMIT {placeholder}"),
    column_type,
    list_columns: "SELECT name AS COLUMN_NAME FROM pragma_table_info($table)",
    erase_deleted: &["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"],
};

fn column_type(column: ColumnType) -> String {
    let name = match column {
        ColumnType::Text(_) | ColumnType::LongText | ColumnType::Time => "TEXT",
        ColumnType::Integer => "INTEGER",
        ColumnType::Number => "REAL",
        ColumnType::Identity => "INTEGER PRIMARY KEY",
    };
    name.to_owned()
}

pub struct Sqlite {
    connection: Connection,
    file: PathBuf,
}

impl Sqlite {
    /// Opens the database, and creates it so that only this user can read it if it is new.
    pub fn open(file: &Path) -> Result<Self> {
        let not_writable = |error: io::Error| {
            let file = file.display();
            Error::Refused(format!(
                "{file}: {error}. Set DATA_DIR to a writable folder"
            ))
        };
        create_private_parent(file).map_err(not_writable)?;
        // Switching to WAL does not wait for other connections, so they open the file one by one.
        let opening_lock = open_private(&file.with_extension("lock")).map_err(not_writable)?;
        opening_lock.lock().map_err(not_writable)?;
        // Closing any handle on a file drops the process's SQLite locks on it, so only a new file
        // is opened here.
        if !file.exists() {
            open_private(file).map_err(not_writable)?;
        }
        let connection = connect(file).map_err(|error| classify(file, &error))?;
        drop(opening_lock);
        Ok(Self {
            connection,
            file: file.to_owned(),
        })
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| classify(&self.file, &error))
    }
}

/// Commits rewrite the same pages of the indexes, and a checkpoint copies each page once. So a log of
/// 32 MB is cheaper than the default of 4 MB.
const CHECKPOINT_PAGES: u32 = 8000;

fn create_private_parent(file: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(file.parent().unwrap_or(Path::new(".")))
}

fn open_private(file: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(file)
}

fn connect(file: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(file)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // A killed process loses nothing. A power cut can lose the last commits, which a rerun repeats.
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
    connection.pragma_update(None, "wal_autocheckpoint", CHECKPOINT_PAGES)?;
    Ok(connection)
}

impl Driver for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        let changed = self.checked(statement.execute(params_from_iter(values)))?;
        Ok(changed as u64)
    }

    fn execute_many(&mut self, sql: &str, rows: &[Vec<Value>]) -> Result<()> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        for values in rows {
            self.checked(statement.execute(params_from_iter(values)))?;
        }
        Ok(())
    }

    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        _: RowSize,
        visit: &mut RowVisitor,
    ) -> Result<()> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        let mut rows = self.checked(statement.query(params_from_iter(values)))?;
        let mut columns = Vec::new();
        while let Some(row) = self.checked(rows.next())? {
            // SQLite prepares a statement again if its table has changed, which can change its
            // columns, so they are asked for only once it runs.
            if columns.is_empty() {
                columns.extend(row.as_ref().column_names().map(str::to_owned));
            }
            let mut values = Vec::with_capacity(columns.len());
            for (position, column) in columns.iter().enumerate() {
                values.push(read(column, self.checked(row.get_ref(position))?)?);
            }
            visit(&Row {
                columns: &columns,
                values,
            })?;
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE", &[])?;
        Ok(())
    }

    fn end(&mut self, ending: Ending) -> Result<()> {
        let sql = match ending {
            Ending::Commit => "COMMIT",
            Ending::Rollback => "ROLLBACK",
        };
        self.execute(sql, &[])?;
        Ok(())
    }
}

impl ToSql for Value {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => to.assign_null(),
            Self::Integer(number) => to.assign_int(*number),
            Self::Number(number) => to.assign_real(*number),
            Self::Text(text) => to.assign_transient_text(text),
            // A fixed width makes the text sort as the times do.
            Self::Time(time) => {
                to.assign_transient_text(time.to_rfc3339_opts(SecondsFormat::Micros, true))
            }
        }
    }
}

fn read(column: &str, value: ValueRef) -> Result<Value> {
    match value {
        ValueRef::Null => Ok(Value::Null),
        ValueRef::Integer(number) => Ok(Value::Integer(number)),
        ValueRef::Real(number) => Ok(Value::Number(number)),
        ValueRef::Text(bytes) => Ok(String::from_utf8_lossy(bytes).into_owned().into()),
        ValueRef::Blob(_) => Err(Error::unreadable(column, "holds binary data")),
    }
}

fn classify(file: &Path, error: &rusqlite::Error) -> Error {
    let message = format!("{}: {error}", file.display());
    let extended_code = error.sqlite_error().map(|error| error.extended_code.get());
    let is_duplicate_key = matches!(
        extended_code,
        Some(ffi::SQLITE_CONSTRAINT_PRIMARYKEY | ffi::SQLITE_CONSTRAINT_UNIQUE)
    );
    // SQLite has no code of its own for a table, index or column that exists.
    let is_duplicate_name =
        message.contains("already exists") || message.contains("duplicate column");
    match error.sqlite_error().map(|error| error.code) {
        Some(
            ErrorCode::DatabaseBusy
            | ErrorCode::DatabaseLocked
            | ErrorCode::DiskFull
            | ErrorCode::SystemIoFailure,
        ) => Error::Unavailable(message),
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => Error::Refused(format!(
            "{message}. Restore it from a backup, or move it away to start an empty ledger"
        )),
        _ if is_duplicate_key || is_duplicate_name => Error::Duplicate,
        _ => Error::Refused(message),
    }
}
