//! The library over Oracle's Instant Client, which it loads when it first connects.

use std::time::Duration;

use af_config::OracleAccess;
use af_model::window::Time;
use chrono::NaiveDateTime;
use oracle::sql_type::{OracleType, ToSql};
use oracle::{Connection, InitParams};
use secrecy::ExposeSecret;

use super::{Answer, Failure, ROWS_PER_FETCH, Session, decimal, exemplar, wallet};
use crate::driver::{Row, Value};

const LONGEST_VARCHAR: usize = 4000;

pub(super) fn connect(access: &OracleAccess) -> Answer<Box<dyn Session>> {
    if let Some(folder) = wallet::client_folder(access)? {
        InitParams::new().oracle_client_config_dir(folder)?.init()?;
    }
    Ok(Box::new(Connection::connect(
        &access.user,
        access.password.expose_secret(),
        &access.dsn,
    )?))
}

impl From<oracle::Error> for Failure {
    fn from(error: oracle::Error) -> Self {
        match (error.oci_code(), error.dpi_code()) {
            (Some(code), _) => Self::Server(code.unsigned_abs(), error.to_string()),
            (_, Some(1047)) => Self::Setup(
                "ADB_DRIVER=thick needs Oracle Instant Client, which was not found (DPI-1047). Install its Basic Light package and \
                 libaio, and put its folder in LD_LIBRARY_PATH; or use ADB_DRIVER=thin, which needs nothing"
                    .to_owned(),
            ),
            // Not connected, timed out, and closed by the server.
            (_, Some(1010 | 1067 | 1080)) => Self::Link(error.to_string()),
            _ => Self::Setup(error.to_string()),
        }
    }
}

impl Session for Connection {
    fn execute(&mut self, sql: &str, rows: &[&[Value]]) -> Answer<u64> {
        let types = types(rows);
        if let [one] = rows {
            return Ok(
                bound(one, &types, |values| Connection::execute(self, sql, values))?.row_count()?,
            );
        }
        // One place more than is filled, or the last row would send the batch before its counts can be read.
        let mut batch = self.batch(sql, rows.len() + 1).with_row_counts().build()?;
        rows.iter()
            .try_for_each(|row| bound(row, &types, |values| batch.append_row(values)))?;
        batch.execute()?;
        Ok(batch.row_counts()?.iter().sum())
    }

    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Answer<()> {
        let mut statement = self
            .statement(sql)
            .fetch_array_size(ROWS_PER_FETCH)
            .build()?;
        let types = types(&[values]);
        let statement = &mut statement;
        for row in bound(values, &types, move |values| statement.query(values))? {
            let values = row?
                .sql_values()
                .iter()
                .map(read)
                .collect::<oracle::Result<Vec<_>>>()?;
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

/// Left to itself the library binds text as NVARCHAR2, which keeps an index on a VARCHAR2 key from being used.
fn types(rows: &[&[Value]]) -> Vec<OracleType> {
    let is_long = |column: usize| {
        rows.iter()
            .any(|row| matches!(&row[column], Value::Text(text) if text.len() > LONGEST_VARCHAR))
    };
    let of = |column| match exemplar(rows, column) {
        Value::Whole(_) | Value::Number(_) => OracleType::Number(0, -127),
        Value::Time(_) => OracleType::Timestamp(6),
        _ if is_long(column) => OracleType::CLOB,
        _ => OracleType::Varchar2(LONGEST_VARCHAR as u32),
    };
    (0..rows.first().map_or(0, |row| row.len()))
        .map(of)
        .collect()
}

fn bound<T>(row: &[Value], types: &[OracleType], call: impl FnOnce(&[&dyn ToSql]) -> T) -> T {
    let plain = |value: &Value| -> Box<dyn ToSql> {
        match value {
            Value::Null => Box::new(None::<String>),
            Value::Whole(number) => Box::new(*number),
            Value::Number(number) => Box::new(decimal(*number)),
            Value::Text(text) => Box::new(text.clone()),
            Value::Time(time) => Box::new(time.naive_utc()),
        }
    };
    let values: Vec<_> = row.iter().map(plain).collect();
    let typed: Vec<_> = values
        .iter()
        .zip(types)
        .map(|(value, kind)| Typed(&**value, kind))
        .collect();
    call(
        &typed
            .iter()
            .map(|typed| typed as &dyn ToSql)
            .collect::<Vec<_>>(),
    )
}

struct Typed<'a>(&'a dyn ToSql, &'a OracleType);

impl ToSql for Typed<'_> {
    fn oratype(&self, _: &Connection) -> oracle::Result<OracleType> {
        Ok(self.1.clone())
    }

    fn to_sql(&self, value: &mut oracle::SqlValue) -> oracle::Result<()> {
        self.0.to_sql(value)
    }
}

fn read(value: &oracle::SqlValue) -> oracle::Result<Value> {
    Ok(match value.oracle_type()? {
        OracleType::TimestampTZ(_) | OracleType::TimestampLTZ(_) => value
            .get::<Option<chrono::DateTime<chrono::FixedOffset>>>()?
            .map(Time::from)
            .into(),
        OracleType::Timestamp(_) | OracleType::Date => value
            .get::<Option<NaiveDateTime>>()?
            .map(|time| time.and_utc())
            .into(),
        OracleType::Number(..)
        | OracleType::Float(_)
        | OracleType::BinaryDouble
        | OracleType::Int64 => value.get::<Option<f64>>()?.into(),
        _ => value.get::<Option<String>>()?.as_ref().into(),
    })
}
