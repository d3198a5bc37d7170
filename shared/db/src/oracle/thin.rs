//! The session of `oracledb`, Oracle's own pure-Rust library.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::time::Duration;

use af_config::OracleAccess;
use af_model::time::Time;
use chrono::{Datelike, NaiveDate, Timelike};
use oracledb::{
    BindParameters, Config, Connection, ErrorKind, OracleNumber, OracleTimestamp, ToDbValue,
};
use secrecy::ExposeSecret;

use super::descriptor::without_retries;
use super::session::{Session, SessionError, SessionResult, decimal, type_examples};
use super::wallet;
use crate::driver::Ending;
use crate::{Row, Value};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Up to this many rows come back with the query itself, so most queries take one round trip.
const MAX_PREFETCHED_ROWS: u32 = 100;

type Bind = Box<dyn ToDbValue>;

pub fn connect(access: &OracleAccess) -> SessionResult<Box<dyn Session>> {
    let password = access.password.expose_secret();
    let mut config = Config::default().set_credentials(&access.user, password);
    if let Some(folder) = wallet::folder(access)? {
        let aliases = wallet::aliases_folder(access, &folder)?;
        config = config.set_config_dir(&aliases.to_string_lossy());
        if folder.join("ewallet.pem").exists() {
            config = config.set_wallet_location(folder.to_string_lossy());
        }
    }
    if let Some(password) = &access.wallet_password {
        config = config.set_wallet_password(password.expose_secret());
    }
    // An alias is looked up when the connect string is set, so that comes after the folder.
    config = config.set_connect_string(&access.dsn)?;
    if let Cow::Owned(descriptor) = without_retries(&config.get_connect_descriptor()) {
        config = config.set_connect_string(&descriptor)?;
    }
    config = config.set_transport_connect_timeout(Some(CONNECT_TIMEOUT));
    Ok(Box::new(oracledb::connect(config)?))
}

impl From<oracledb::Error> for SessionError {
    fn from(error: oracledb::Error) -> Self {
        let message = error.to_string();
        let remedy = match error.kind() {
            ErrorKind::DbError(server) => {
                return Self::Server(server.code() as u32, server.message().to_owned());
            }
            ErrorKind::ListenerRefusedConnection(.., code) => {
                return Self::Server(*code as u32, message);
            }
            // The library reports a failed TLS handshake as an I/O error, and hides its cause.
            ErrorKind::StreamOperation if message.contains("invalid peer certificate") => {
                "The thin driver needs ADB_DSN to name the host on the server's certificate, and \
                 trusts a private CA only from an ewallet.pem that holds no key. For any other \
                 setup, use ADB_DRIVER=thick"
            }
            ErrorKind::StreamOperation if is_client_certificate_refused(&message) => {
                "The server needs its current wallet. Check ADB_WALLET_LOCATION"
            }
            ErrorKind::CallTimeoutExceeded
            | ErrorKind::DeadConnection
            | ErrorKind::InvalidServiceName(..)
            | ErrorKind::LockPoisoned
            | ErrorKind::NotConnected
            | ErrorKind::OutOfData
            | ErrorKind::StreamOperation
            | ErrorKind::UnableToRecover
            | ErrorKind::UnexpectedError
            | ErrorKind::UnexpectedRefuse(_) => return Self::Network(message),
            ErrorKind::WalletPasswordMissingOrInvalid(..)
            | ErrorKind::WalletPrivateKeyInvalid(_) => {
                "Check ADB_WALLET_PASSWORD. If it is right, encrypt the key in ewallet.pem again \
                 with `openssl pkcs8 -topk8 -v2 aes-256-cbc`"
            }
            ErrorKind::WalletUnreadable(_)
            | ErrorKind::PemFileOperation
            | ErrorKind::TlsOperation => {
                "Check ADB_WALLET_LOCATION, and that ADB_DSN names the host on the server's \
                 certificate"
            }
            ErrorKind::TnsAliasNotFound(..)
            | ErrorKind::NoConfigDir
            | ErrorKind::InvalidConnectString(..)
            | ErrorKind::InvalidDescriptorNode(..) => {
                "ADB_DSN must be host:port/service, a descriptor, or an alias in the tnsnames.ora \
                 at ADB_WALLET_LOCATION"
            }
            _ => return Self::Setup(message),
        };
        Self::Setup(format!("{message}. {remedy}"))
    }
}

/// Returns whether a message quotes a TLS alert about the client's certificate.
fn is_client_certificate_refused(message: &str) -> bool {
    message
        .split_once("received fatal alert: ")
        .is_some_and(|(_, alert)| alert.contains("Certificate") || alert.starts_with("UnknownCA"))
}

impl Session for Connection {
    fn execute(&mut self, sql: &str, rows: &[&[Value]]) -> SessionResult<u64> {
        let owned = bind_rows(rows)?;
        let borrowed: Vec<_> = owned.iter().map(|row| borrow_binds(row)).collect();
        if let [row] = &borrowed[..] {
            return Ok(Connection::execute(self, sql, row)?.rows_affected());
        }
        let slices: Vec<_> = borrowed.iter().map(Vec::as_slice).collect();
        let outcome = self.execute_batch(sql, BindParameters::Slice(&slices))?;
        Ok(outcome.rows_affected())
    }

    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        rows_per_fetch: u32,
        visit: &mut dyn FnMut(&Row) -> ControlFlow<()>,
    ) -> SessionResult<()> {
        let owned = bind_row(values, &type_examples(&[values]))?;
        let statement = self
            .statement(sql)?
            .fetch_array_size(rows_per_fetch)
            .prefetch_rows(rows_per_fetch.min(MAX_PREFETCHED_ROWS))
            .build()?;
        let mut columns = Vec::new();
        for row in statement.query(&borrow_binds(&owned))? {
            let mut row = row?;
            if columns.is_empty() {
                columns.extend(row.columns().iter().map(|column| column.name().to_owned()));
            }
            let values = (0..columns.len()).map(|position| take_value(&mut row, position));
            let row = Row {
                values: values.collect::<SessionResult<_>>()?,
                columns: &columns,
            };
            if visit(&row).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn end(&mut self, ending: Ending) -> SessionResult<()> {
        match ending {
            Ending::Commit => Ok(self.commit()?),
            Ending::Rollback => Ok(self.rollback()?),
        }
    }

    fn set_timeout(&mut self, timeout: Duration) -> SessionResult<()> {
        Ok(self.set_call_timeout(Some(timeout))?)
    }

    fn ping(&mut self) -> SessionResult<()> {
        Ok(Connection::ping(self)?)
    }
}

fn borrow_binds(row: &[Bind]) -> Vec<&dyn ToDbValue> {
    row.iter().map(Box::as_ref).collect()
}

fn bind_rows(rows: &[&[Value]]) -> SessionResult<Vec<Vec<Bind>>> {
    let examples = type_examples(rows);
    rows.iter().map(|row| bind_row(row, &examples)).collect()
}

fn bind_row(row: &[Value], examples: &[&Value]) -> SessionResult<Vec<Bind>> {
    row.iter()
        .zip(examples)
        .map(|(value, example)| bind_value(value, example))
        .collect()
}

/// Converts a value. A NULL takes its type from `example`.
fn bind_value(value: &Value, example: &Value) -> SessionResult<Bind> {
    Ok(match (value, example) {
        (Value::Integer(number), _) => Box::new(*number),
        (Value::Number(number), _) => Box::new(decimal(*number).parse::<OracleNumber>()?),
        (Value::Text(text), _) => Box::new(text.clone()),
        (Value::Time(time), _) => Box::new(to_timestamp(time)),
        (Value::Null, Value::Integer(_) | Value::Number(_)) => Box::new(None::<i64>),
        (Value::Null, Value::Time(_)) => Box::new(oracledb::DB_TYPE_TIMESTAMP),
        (Value::Null, _) => Box::new(None::<String>),
    })
}

fn take_value(row: &mut oracledb::Row, position: usize) -> SessionResult<Value> {
    let db_type = row.columns()[position].db_type();
    if db_type.is_date_type() {
        let timestamp: Option<OracleTimestamp> = row.take(position)?;
        Ok(timestamp.as_ref().and_then(from_timestamp).into())
    } else if db_type == oracledb::DB_TYPE_NUMBER || db_type == oracledb::DB_TYPE_BINARY_DOUBLE {
        Ok(row.take::<Option<f64>>(position)?.into())
    } else {
        Ok(row.take::<Option<String>>(position)?.into())
    }
}

/// Converts a time, cut to the microseconds that a column keeps.
fn to_timestamp(time: &Time) -> OracleTimestamp {
    OracleTimestamp::new_timestamp(
        time.year() as i16,
        time.month() as u8,
        time.day() as u8,
        time.hour() as u8,
        time.minute() as u8,
        time.second() as u8,
        time.nanosecond() / 1000 * 1000,
    )
}

fn from_timestamp(timestamp: &OracleTimestamp) -> Option<Time> {
    let date = NaiveDate::from_ymd_opt(
        timestamp.year().into(),
        timestamp.month().into(),
        timestamp.day().into(),
    )?;
    let time = date.and_hms_nano_opt(
        timestamp.hour().into(),
        timestamp.minute().into(),
        timestamp.second().into(),
        timestamp.nanoseconds(),
    )?;
    Some(time.and_utc())
}
