//! Oracle's own pure-Rust library.

use std::time::Duration;

use af_config::OracleAccess;
use af_model::window::Time;
use chrono::{Datelike, NaiveDate, Timelike};
use oracledb::{
    BindParameters, Config, Connection, ErrorKind, OracleNumber, OracleTimestamp, ToDbValue,
};
use secrecy::ExposeSecret;

use super::{Answer, Failure, ROWS_PER_FETCH, Session, decimal, exemplar, wallet};
use crate::driver::{Row, Value};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) fn connect(access: &OracleAccess) -> Answer<Box<dyn Session>> {
    let mut config =
        Config::default().set_credentials(&access.user, access.password.expose_secret());
    if let Some(folder) = wallet::folder(access)? {
        config = config.set_config_dir(&wallet::aliases_folder(access, &folder)?.to_string_lossy());
        if folder.join("ewallet.pem").exists() {
            config = config.set_wallet_location(folder.to_string_lossy());
        }
    }
    if let Some(password) = &access.wallet_password {
        config = config.set_wallet_password(password.expose_secret());
    }
    // An alias is looked up when the connect string is set, so that comes after the folder.
    let config = config
        .set_connect_string(&access.dsn)?
        .set_transport_connect_timeout(Some(CONNECT_TIMEOUT));
    Ok(Box::new(oracledb::connect(config)?))
}

impl From<oracledb::Error> for Failure {
    fn from(error: oracledb::Error) -> Self {
        let said = error.to_string();
        let setup = |remedy: &str| Self::Setup(format!("{said}. {remedy}"));
        match error.kind() {
            ErrorKind::DbError(server) => {
                Self::Server(server.code() as u32, server.message().to_owned())
            }
            ErrorKind::ListenerRefusedConnection(.., code) => Self::Server(*code as u32, said),
            ErrorKind::WalletPasswordMissingOrInvalid(..)
            | ErrorKind::WalletPrivateKeyInvalid(_) => setup(
                "Check ADB_WALLET_PASSWORD. If it is right, encrypt the key in ewallet.pem anew with `openssl pkcs8 -topk8 -v2 aes-256-cbc`",
            ),
            ErrorKind::WalletUnreadable(_)
            | ErrorKind::PemFileOperation
            | ErrorKind::TlsOperation => setup(
                "Check ADB_WALLET_LOCATION, and that ADB_DSN names the host on the server's certificate",
            ),
            ErrorKind::TnsAliasNotFound(..)
            | ErrorKind::NoConfigDir
            | ErrorKind::InvalidConnectString(..)
            | ErrorKind::InvalidDescriptorNode(..) => setup(
                "ADB_DSN must be host:port/service, a descriptor, or an alias in the tnsnames.ora at ADB_WALLET_LOCATION",
            ),
            ErrorKind::CallTimeoutExceeded
            | ErrorKind::DeadConnection
            | ErrorKind::InvalidServiceName(..)
            | ErrorKind::LockPoisoned
            | ErrorKind::NotConnected
            | ErrorKind::OutOfData
            | ErrorKind::StreamOperation
            | ErrorKind::UnableToRecover
            | ErrorKind::UnexpectedError
            | ErrorKind::UnexpectedRefuse(_) => Self::Link(said),
            _ => Self::Setup(said),
        }
    }
}

impl Session for Connection {
    fn execute(&mut self, sql: &str, rows: &[&[Value]]) -> Answer<u64> {
        let bound = bind(rows)?;
        let rows: Vec<Vec<&dyn ToDbValue>> = bound
            .iter()
            .map(|row| row.iter().map(Box::as_ref).collect())
            .collect();
        Ok(match &rows[..] {
            [one] => Connection::execute(self, sql, one)?.rows_affected(),
            many => self
                .execute_batch(
                    sql,
                    BindParameters::Slice(&many.iter().map(Vec::as_slice).collect::<Vec<_>>()),
                )?
                .rows_affected(),
        })
    }

    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Answer<()> {
        let bound = bind(&[values])?;
        let values: Vec<&dyn ToDbValue> = bound.iter().flatten().map(Box::as_ref).collect();
        let statement = self
            .statement(sql)?
            .fetch_array_size(ROWS_PER_FETCH)
            .prefetch_rows(100)
            .build()?;
        for row in statement.query(&values)? {
            let mut row = row?;
            let values = (0..row.columns().len())
                .map(|column| take(&mut row, column))
                .collect::<Answer<Vec<_>>>()?;
            if !each(Row(values.into_iter())) {
                break;
            }
        }
        Ok(())
    }

    fn finish(&mut self, commit: bool) -> Answer<()> {
        Ok(if commit {
            self.commit()
        } else {
            self.rollback()
        }?)
    }

    fn set_timeout(&mut self, timeout: Duration) -> Answer<()> {
        Ok(self.set_call_timeout(Some(timeout))?)
    }

    fn ping(&mut self) -> Answer<()> {
        Ok(Connection::ping(self)?)
    }
}

fn bind(rows: &[&[Value]]) -> Answer<Vec<Vec<Box<dyn ToDbValue>>>> {
    let exemplars: Vec<_> = (0..rows.first().map_or(0, |row| row.len()))
        .map(|column| exemplar(rows, column))
        .collect();
    let one = |(value, exemplar): (&Value, &&Value)| -> Answer<Box<dyn ToDbValue>> {
        Ok(match (value, exemplar) {
            (Value::Whole(number), _) => Box::new(*number),
            (Value::Number(number), _) => Box::new(decimal(*number).parse::<OracleNumber>()?),
            (Value::Text(text), _) => Box::new(text.clone()),
            (Value::Time(t), _) => {
                let [month, day, hour, minute, second] =
                    [t.month(), t.day(), t.hour(), t.minute(), t.second()].map(|part| part as u8);
                Box::new(OracleTimestamp::new_timestamp(
                    t.year() as i16,
                    month,
                    day,
                    hour,
                    minute,
                    second,
                    t.nanosecond() / 1000 * 1000,
                ))
            }
            (Value::Null, Value::Whole(_) | Value::Number(_)) => Box::new(None::<i64>),
            (Value::Null, Value::Time(_)) => Box::new(oracledb::DB_TYPE_TIMESTAMP),
            (Value::Null, _) => Box::new(None::<String>),
        })
    };
    rows.iter()
        .map(|row| row.iter().zip(&exemplars).map(one).collect())
        .collect()
}

fn take(row: &mut oracledb::Row, column: usize) -> Answer<Value> {
    let kind = row.columns()[column].db_type();
    Ok(if kind.is_date_type() {
        row.take::<Option<OracleTimestamp>>(column)?
            .and_then(|time| utc(&time))
            .into()
    } else if kind == oracledb::DB_TYPE_NUMBER || kind == oracledb::DB_TYPE_BINARY_DOUBLE {
        row.take::<Option<f64>>(column)?.into()
    } else {
        row.take::<Option<String>>(column)?
            .map_or(Value::Null, Value::Text)
    })
}

fn utc(time: &OracleTimestamp) -> Option<Time> {
    let date = NaiveDate::from_ymd_opt(time.year().into(), time.month().into(), time.day().into())?;
    Some(
        date.and_hms_nano_opt(
            time.hour().into(),
            time.minute().into(),
            time.second().into(),
            time.nanoseconds(),
        )?
        .and_utc(),
    )
}
