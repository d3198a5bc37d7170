//! Oracle, over either of two client libraries. What they share is here: the dialect, connecting again, and what errors mean.

mod thick;
mod thin;
mod wallet;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use af_config::{OracleAccess, OracleDriver};
use af_model::text::excerpt;
use secrecy::ExposeSecret;

use crate::driver::{Dialect, Driver, Error, Result, Row, Type, Value};

pub(crate) static DIALECT: Dialect = Dialect {
    bind: |n| format!(":{n}"),
    // A bare timestamp would be read in the session's zone, which is the host's.
    time: |bind| format!("FROM_TZ(CAST({bind} AS TIMESTAMP), 'UTC')"),
    first: |bind| format!("FETCH FIRST {bind} ROWS ONLY"),
    column_type: |column| match column {
        Type::Text(bytes) => format!("VARCHAR2({bytes})"),
        Type::LongText => "CLOB".to_owned(),
        Type::Whole => "NUMBER(19)".to_owned(),
        Type::Number => "NUMBER".to_owned(),
        Type::Time => "TIMESTAMP WITH TIME ZONE".to_owned(),
        Type::Identity => "INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY".to_owned(),
    },
    erase_freed: &[],
    columns: "SELECT COLUMN_NAME FROM USER_TAB_COLUMNS WHERE TABLE_NAME = :1",
};

/// The `_high` and `_medium` services turn parallel DML on, which forbids touching a table twice in a transaction.
const SESSION_SETTINGS: [&str; 2] = [
    "ALTER SESSION DISABLE PARALLEL DML",
    "ALTER SESSION SET NLS_SORT = BINARY",
];
/// A NAT drops a quiet socket without a word, as when a Lambda is frozen, so one this idle is tried first.
const IDLE: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
const ROWS_PER_FETCH: u32 = 1000;

/// An open connection. Nothing commits by itself.
trait Session: Send {
    /// Once for each row of values. Returns the number of rows changed.
    fn execute(&mut self, sql: &str, rows: &[&[Value]]) -> Answer<u64>;
    /// Stops early if `each` answers false.
    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Answer<()>;
    fn finish(&mut self, commit: bool) -> Answer<()>;
    fn set_timeout(&mut self, timeout: Duration) -> Answer<()>;
    fn ping(&mut self) -> Answer<()>;
}

type Answer<T> = std::result::Result<T, Failure>;

enum Failure {
    /// The server's own error, by its ORA number.
    Server(u32, String),
    Link(String),
    /// Something on our side: a setting, a wallet, a missing library.
    Setup(String),
}

pub struct Oracle {
    access: OracleAccess,
    session: Option<(Box<dyn Session>, SystemTime)>,
    in_transaction: bool,
    /// A refused login is not tried again, as that would lock the account.
    refused: Option<String>,
}

impl Oracle {
    pub fn new(access: OracleAccess) -> Self {
        Self {
            access,
            session: None,
            in_transaction: false,
            refused: None,
        }
    }

    fn with<T>(&mut self, work: impl FnOnce(&mut dyn Session) -> Answer<T>) -> Result<T> {
        if let Some(refusal) = &self.refused {
            return Err(Error::Refused(refusal.clone()));
        }
        let attempt = AssertUnwindSafe(|| {
            let mut session = self.ready_session()?;
            let result = work(&mut *session);
            if !result.as_ref().is_err_and(Failure::ends_session) {
                self.session = Some((session, SystemTime::now()));
            }
            result
        });
        // The thin library unwraps what the server sends.
        let result = catch_unwind(attempt)
            .unwrap_or_else(|_| Err(Failure::Link("the driver crashed".to_owned())));
        result.map_err(|failure| self.error(&failure))
    }

    fn ready_session(&mut self) -> Answer<Box<dyn Session>> {
        match self.session.take() {
            Some((session, used))
                if self.in_transaction || used.elapsed().is_ok_and(|idle| idle < IDLE) =>
            {
                return Ok(session);
            }
            Some((mut session, _)) => {
                let alive = session
                    .set_timeout(PING_TIMEOUT)
                    .and_then(|()| session.ping());
                if alive
                    .and_then(|()| session.set_timeout(self.access.call_timeout))
                    .is_ok()
                {
                    return Ok(session);
                }
            }
            None if self.in_transaction => {
                return Err(Failure::Link(
                    "the connection was lost in a transaction".to_owned(),
                ));
            }
            None => {}
        }
        let mut session = connect(self.access.clone())?;
        session.set_timeout(self.access.call_timeout)?;
        for setting in SESSION_SETTINGS {
            // A server that lacks one does not need it.
            session
                .execute(setting, &[&[]])
                .map(drop)
                .or_else(|failure| {
                    if failure.ends_session() {
                        Err(failure)
                    } else {
                        Ok(())
                    }
                })?;
        }
        Ok(session)
    }

    fn change(&mut self, sql: &str, rows: &[&[Value]]) -> Result<u64> {
        let commits = !self.in_transaction;
        self.with(|session| {
            let changed = session.execute(sql, rows);
            if commits && !changed.as_ref().is_err_and(Failure::ends_session) {
                session.finish(changed.is_ok())?;
            }
            changed
        })
    }

    fn error(&mut self, failure: &Failure) -> Error {
        let (Failure::Server(_, said) | Failure::Link(said) | Failure::Setup(said)) = failure;
        let said = excerpt(said, self.access.password.expose_secret());
        let remedy = match failure {
            Failure::Server(1 | 955 | 1408 | 1430, _) => return Error::Duplicate,
            Failure::Server(54 | 60 | 8177 | 30006, _) => {
                return Error::Unavailable(format!(
                    "{said}. Another session holds a lock; end it if this lasts"
                ));
            }
            Failure::Link(_) => {
                return Error::Unavailable(format!("{said}. Check ADB_DSN and the network"));
            }
            lost if lost.ends_session() => return Error::Unavailable(said),
            Failure::Server(1017 | 28000 | 28001, _) => {
                return Error::Refused(
                    self.refused
                        .insert(format!("{said}. Check ADB_USER and ADB_PASSWORD"))
                        .clone(),
                );
            }
            Failure::Server(904 | 942, _) => {
                ". Check ADB_TABLE_PREFIX. `af-evaluator init-db` makes the EVALUATION tables; the AGENT ones are the framework's, and exist only if it keeps its sessions and memory in Oracle"
            }
            Failure::Server(1950, _) => ". Grant the user a quota on its tablespace",
            Failure::Server(12506, _) => ". Add this address to the database's access control list",
            _ => "",
        };
        Error::Refused(said + remedy)
    }
}

/// Neither library bounds a login that is accepted and then never answered, so it runs on a thread that can be left behind.
fn connect(access: OracleAccess) -> Answer<Box<dyn Session>> {
    let (timeout, (send, connected)) = (access.call_timeout.min(LOGIN_TIMEOUT), mpsc::channel());
    std::thread::spawn(move || {
        let _ = send.send(match access.driver {
            OracleDriver::Thin => thin::connect(&access),
            OracleDriver::Thick => thick::connect(&access),
        });
    });
    connected
        .recv_timeout(timeout)
        .unwrap_or_else(|_| Err(Failure::Link("the login was not answered".to_owned())))
}

impl Failure {
    /// Whether only a new connection can help.
    fn ends_session(&self) -> bool {
        const LOST: [u32; 27] = [
            18, 20, 28, 1012, 1033, 1034, 1089, 1092, 2396, 3113, 3114, 3135, 12170, 12514, 12516,
            12519, 12520, 12528, 12537, 12541, 12543, 12545, 12547, 12560, 12570, 12571, 25408,
        ];
        matches!(self, Self::Link(_))
            || matches!(self, Self::Server(code, _) if LOST.contains(code))
    }
}

impl Driver for Oracle {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64> {
        self.change(sql, &[values])
    }

    fn batch(&mut self, sql: &str, rows: &[Vec<Value>]) -> Result<()> {
        self.change(sql, &rows.iter().map(Vec::as_slice).collect::<Vec<_>>())
            .map(drop)
    }

    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        each: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let mut read = Ok(());
        self.with(|session| {
            session.query(sql, values, &mut |row| {
                read = each(row);
                read.is_ok()
            })
        })?;
        read
    }

    fn begin(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.with(|_| Ok(()))?;
        self.in_transaction = true;
        Ok(())
    }

    fn finish(&mut self, commit: bool) -> Result<()> {
        let finished = self.with(|session| session.finish(commit));
        self.in_transaction = false;
        finished
    }
}

/// The value that gives a column its type. An array is bound by column, so its NULLs need that type too.
fn exemplar<'a>(rows: &[&'a [Value]], column: usize) -> &'a Value {
    rows.iter()
        .map(|row| &row[column])
        .find(|value| **value != Value::Null)
        .unwrap_or(&Value::Null)
}

/// In decimal, as a binary double would be stored as 0.80000000000000004.
fn decimal(number: f64) -> String {
    ((number * 1e12).round() / 1e12).to_string()
}

#[cfg(test)]
mod lint;
