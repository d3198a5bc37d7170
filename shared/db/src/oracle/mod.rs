//! The driver for Oracle, over either of two client libraries. This module holds what they share:
//! the dialect, reconnecting, and what errors mean.

mod descriptor;
mod session;
mod thick;
mod thin;
mod wallet;

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use af_config::{OracleAccess, OracleDriver};
use af_remote::excerpt;
use secrecy::ExposeSecret;

use self::session::{Session, SessionError, SessionResult};
use crate::driver::{Driver, Ending, RowSize, RowVisitor};
use crate::{ColumnType, Dialect, Error, Result, Value};

pub static DIALECT: Dialect = Dialect {
    placeholder: |number| format!(":{number}"),
    // A bare timestamp would be read in the session's zone, which is the host's. The zone is an
    // offset, because other drivers cannot read a named one such as `UTC` (ORA-01805, DPY-3022).
    time: |placeholder| format!("FROM_TZ(CAST({placeholder} AS TIMESTAMP), '+00:00')"),
    stores_time_zones: true,
    // Oracle leaves those rows out by itself.
    without_nulls: |_| String::new(),
    limit: |placeholder| format!("FETCH FIRST {placeholder} ROWS ONLY"),
    column_type,
    list_columns: "SELECT COLUMN_NAME FROM USER_TAB_COLUMNS WHERE TABLE_NAME = $table",
    erase_deleted: &[],
};

fn column_type(column: ColumnType) -> String {
    match column {
        ColumnType::Text(bytes) => format!("VARCHAR2({bytes})"),
        ColumnType::LongText => "CLOB".to_owned(),
        ColumnType::Integer => "NUMBER(19)".to_owned(),
        ColumnType::Number => "NUMBER".to_owned(),
        ColumnType::Time => "TIMESTAMP WITH TIME ZONE".to_owned(),
        ColumnType::Identity => "INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY".to_owned(),
    }
}

const SESSION_SETTINGS: [&str; 3] = [
    // The `_high` and `_medium` services turn parallel DML on, which forbids touching a table twice
    // in one transaction.
    "ALTER SESSION DISABLE PARALLEL DML",
    // They also queue parallel queries, and `_high` runs only three at a time.
    "ALTER SESSION DISABLE PARALLEL QUERY",
    // Ids are read in ranges, so they must sort by their bytes.
    "ALTER SESSION SET NLS_SORT = BINARY",
];
/// A NAT silently drops a quiet socket, as when a Lambda function is frozen. So a session that has
/// been idle this long is pinged before it is used.
const MAX_IDLE: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);

/// The ORA numbers for a key, name, index or column that exists already.
const ALREADY_EXISTS: [u32; 4] = [1, 955, 1408, 1430];
/// The ORA numbers for a lock that another session holds, and for a deadlock.
const LOCKED: [u32; 4] = [54, 60, 8177, 30006];
/// The ORA numbers for a wrong password, a locked account and an expired password.
const LOGIN_REFUSED: [u32; 3] = [1017, 28000, 28001];

pub struct Oracle {
    access: OracleAccess,
    open: Option<OpenSession>,
    in_transaction: bool,
    /// A refused login is not tried again, because that would lock the account.
    login_refusal: Option<String>,
}

struct OpenSession {
    session: Box<dyn Session>,
    /// This is the wall clock, which goes on while a function is frozen.
    last_used: SystemTime,
}

impl Oracle {
    /// Makes a driver that logs in when it is first used.
    pub fn new(access: OracleAccess) -> Self {
        Self {
            access,
            open: None,
            in_transaction: false,
            login_refusal: None,
        }
    }

    fn with_session<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Session) -> SessionResult<T>,
    ) -> Result<T> {
        if let Some(refusal) = &self.login_refusal {
            return Err(Error::Refused(refusal.clone()));
        }
        let attempt = AssertUnwindSafe(|| {
            let mut session = self.take_live_session()?;
            let outcome = work(&mut *session);
            if !outcome.as_ref().is_err_and(SessionError::ends_session) {
                let last_used = SystemTime::now();
                self.open = Some(OpenSession { session, last_used });
            }
            outcome
        });
        // The thin library panics on some of what a server can send.
        let outcome = catch_unwind(attempt)
            .unwrap_or_else(|_| Err(SessionError::Network("the driver crashed".to_owned())));
        outcome.map_err(|error| self.classify(&error))
    }

    /// Returns the open session if it is still alive, and otherwise a new one.
    fn take_live_session(&mut self) -> SessionResult<Box<dyn Session>> {
        if let Some(mut open) = self.open.take() {
            let is_fresh = open.last_used.elapsed().is_ok_and(|idle| idle < MAX_IDLE);
            if self.in_transaction || is_fresh || self.ping(&mut *open.session).is_ok() {
                return Ok(open.session);
            }
        }
        if self.in_transaction {
            let problem = "the connection was lost in a transaction";
            return Err(SessionError::Network(problem.to_owned()));
        }
        let mut session = log_in(self.access.clone())?;
        session.set_timeout(self.access.call_timeout)?;
        for setting in SESSION_SETTINGS {
            // A server that does not know a setting does not need it.
            if let Err(error) = session.execute(setting, &[&[]])
                && error.ends_session()
            {
                return Err(error);
            }
        }
        Ok(session)
    }

    fn ping(&self, session: &mut dyn Session) -> SessionResult<()> {
        session.set_timeout(PING_TIMEOUT)?;
        session.ping()?;
        session.set_timeout(self.access.call_timeout)
    }

    /// Runs a statement, and commits it unless a transaction is open.
    fn change(&mut self, sql: &str, rows: &[&[Value]]) -> Result<u64> {
        let commits_itself = !self.in_transaction;
        self.with_session(|session| {
            let changed = session.execute(sql, rows);
            match &changed {
                Ok(_) if commits_itself => session.end(Ending::Commit)?,
                Err(error) if commits_itself && !error.ends_session() => {
                    session.end(Ending::Rollback)?;
                }
                _ => {}
            }
            changed
        })
    }

    fn classify(&mut self, error: &SessionError) -> Error {
        let message = excerpt(error.message(), self.access.password.expose_secret());
        match error {
            SessionError::Setup(_) => Error::Refused(message),
            SessionError::Network(_) => {
                Error::Unavailable(format!("{message}. Check ADB_DSN and the network"))
            }
            _ if error.ends_session() => Error::Unavailable(message),
            SessionError::Server(code, _) if ALREADY_EXISTS.contains(code) => Error::Duplicate,
            SessionError::Server(code, _) if LOCKED.contains(code) => Error::Unavailable(format!(
                "{message}. Another session holds a lock; end it if this lasts"
            )),
            SessionError::Server(code, _) if LOGIN_REFUSED.contains(code) => {
                let refusal = format!("{message}. Check ADB_USER and ADB_PASSWORD");
                self.login_refusal = Some(refusal.clone());
                Error::Refused(refusal)
            }
            SessionError::Server(code, _) => match remedy(*code) {
                Some(remedy) => Error::Refused(format!("{message}. {remedy}")),
                None => Error::Refused(message),
            },
        }
    }
}

/// Returns how many rows a query fetches in one round trip.
///
/// Before Oracle 23ai, the thin library parses a whole reply again after each packet of it, so the
/// time for a fetch grows with the square of its size.
fn rows_per_fetch(row_size: RowSize) -> u32 {
    match row_size {
        RowSize::Small => 1000,
        RowSize::Large => 10,
    }
}

/// Returns what a user can do about an ORA number, if that is known.
fn remedy(code: u32) -> Option<&'static str> {
    match code {
        904 | 942 => Some(
            "Check ADB_TABLE_PREFIX. `af-evaluator init-db` makes the EVALUATION tables; the AGENT \
             ones are the framework's, and exist only if it keeps its sessions and memory in Oracle",
        ),
        1031 => Some("Grant the user CREATE TABLE and CREATE SEQUENCE"),
        1045 => Some("Grant the user CREATE SESSION"),
        1950 => Some("Grant the user a quota on its tablespace"),
        12506 => Some("Add this address to the database's access control list"),
        _ => None,
    }
}

/// Neither library has a timeout for a login that is accepted and then never answered, so the login
/// runs on a thread that can be left behind.
fn log_in(access: OracleAccess) -> SessionResult<Box<dyn Session>> {
    let timeout = access.call_timeout.min(LOGIN_TIMEOUT);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let session = match access.driver {
            OracleDriver::Thin => thin::connect(&access),
            OracleDriver::Thick => thick::connect(&access),
        };
        // Nobody is listening once the timeout has passed.
        let _ = sender.send(session);
    });
    receiver.recv_timeout(timeout).unwrap_or_else(|_| {
        Err(SessionError::Network(
            "the login was not answered".to_owned(),
        ))
    })
}

impl Driver for Oracle {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64> {
        self.change(sql, &[values])
    }

    fn execute_many(&mut self, sql: &str, rows: &[Vec<Value>]) -> Result<()> {
        let rows: Vec<_> = rows.iter().map(Vec::as_slice).collect();
        self.change(sql, &rows)?;
        Ok(())
    }

    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        row_size: RowSize,
        visit: &mut RowVisitor,
    ) -> Result<()> {
        let mut visited = Ok(());
        self.with_session(|session| {
            session.query(sql, values, rows_per_fetch(row_size), &mut |row| {
                visited = visit(row);
                match visited {
                    Ok(()) => ControlFlow::Continue(()),
                    Err(_) => ControlFlow::Break(()),
                }
            })
        })?;
        visited
    }

    fn begin(&mut self) -> Result<()> {
        // A session cannot be replaced inside a transaction, so a live one is found first.
        self.in_transaction = false;
        self.with_session(|_| Ok(()))?;
        self.in_transaction = true;
        Ok(())
    }

    fn end(&mut self, ending: Ending) -> Result<()> {
        let ended = self.with_session(|session| session.end(ending));
        self.in_transaction = false;
        ended
    }
}
