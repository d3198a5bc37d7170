//! The session of the `oracle` crate, which loads Oracle's Instant Client when it first connects.

use std::ops::ControlFlow;
use std::time::Duration;

use af_config::OracleAccess;
use af_model::time::Time;
use chrono::{DateTime, FixedOffset, NaiveDateTime};
use oracle::sql_type::{OracleType, ToSql};
use oracle::{Connection, InitParams, SqlValue};
use secrecy::ExposeSecret;

use super::descriptor::without_retries;
use super::session::{Session, SessionError, SessionResult, decimal, type_examples};
use super::wallet;
use crate::driver::Ending;
use crate::{Row, Value};

/// Longer text has to be bound as a CLOB.
const MAX_VARCHAR_BYTES: usize = 4000;
/// The library takes a text's size in characters, and reserves this many bytes for each.
const BYTES_PER_CHAR: usize = 4;
/// The library's own error number for a missing Instant Client.
const CLIENT_NOT_FOUND: i32 = 1047;
/// Its numbers for a connection that is closed, has timed out, or was closed by the server.
const CONNECTION_LOST: [i32; 3] = [1010, 1067, 1080];

pub fn connect(access: &OracleAccess) -> SessionResult<Box<dyn Session>> {
    if let Some(folder) = wallet::client_folder(access)? {
        InitParams::new().oracle_client_config_dir(folder)?.init()?;
    }
    let password = access.password.expose_secret();
    let dsn = without_retries(&access.dsn);
    Ok(Box::new(Connection::connect(&access.user, password, dsn)?))
}

impl From<oracle::Error> for SessionError {
    fn from(error: oracle::Error) -> Self {
        if let Some(code) = error.oci_code() {
            return Self::Server(code.unsigned_abs(), error.to_string());
        }
        match error.dpi_code() {
            Some(CLIENT_NOT_FOUND) => Self::Setup(
                "ADB_DRIVER=thick needs Oracle Instant Client, which was not found (DPI-1047). \
                 Install its Basic Light package and libaio, and put its folder in \
                 LD_LIBRARY_PATH; or use ADB_DRIVER=thin, which needs nothing"
                    .to_owned(),
            ),
            Some(code) if CONNECTION_LOST.contains(&code) => Self::Network(error.to_string()),
            _ => Self::Setup(error.to_string()),
        }
    }
}

impl Session for Connection {
    fn execute(&mut self, sql: &str, rows: &[&[Value]]) -> SessionResult<u64> {
        let types = bind_types(rows);
        if let [row] = rows {
            let values = typed(row, &types);
            let statement = Connection::execute(self, sql, &as_binds(&values))?;
            return Ok(statement.row_count()?);
        }
        // A batch sends itself when it is full, before its counts can be read, so it is given room
        // for one more row.
        let mut batch = self.batch(sql, rows.len() + 1).with_row_counts().build()?;
        for row in rows {
            batch.append_row(&as_binds(&typed(row, &types)))?;
        }
        batch.execute()?;
        Ok(batch.row_counts()?.iter().sum())
    }

    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        rows_per_fetch: u32,
        visit: &mut dyn FnMut(&Row) -> ControlFlow<()>,
    ) -> SessionResult<()> {
        let mut statement = self
            .statement(sql)
            .fetch_array_size(rows_per_fetch)
            .build()?;
        let types = bind_types(&[values]);
        let rows = statement.query(&as_binds(&typed(values, &types)))?;
        let columns = rows.column_info().iter();
        let columns: Vec<_> = columns.map(|column| column.name().to_owned()).collect();
        for row in rows {
            let row = Row {
                columns: &columns,
                values: row?
                    .sql_values()
                    .iter()
                    .map(read)
                    .collect::<oracle::Result<_>>()?,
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

/// Chooses each column's type. Left to itself, the library binds text as NVARCHAR2, which keeps an
/// index on a VARCHAR2 key from being used.
fn bind_types(rows: &[&[Value]]) -> Vec<OracleType> {
    let mut types = Vec::new();
    for (column, example) in type_examples(rows).into_iter().enumerate() {
        let is_long = rows
            .iter()
            .any(|row| row[column].text_bytes() > MAX_VARCHAR_BYTES);
        types.push(match example {
            // These are the precision and scale of an unconstrained NUMBER.
            Value::Integer(_) | Value::Number(_) => OracleType::Number(0, -127),
            Value::Time(_) => OracleType::Timestamp(6),
            _ if is_long => OracleType::CLOB,
            // Reserving more would make it a LONG, which no other value may follow (ORA-24816).
            _ => OracleType::Varchar2((MAX_VARCHAR_BYTES / BYTES_PER_CHAR) as u32),
        });
    }
    types
}

/// A value, with the type that it is bound as.
struct TypedValue<'a> {
    value: &'a Value,
    bind_type: &'a OracleType,
}

fn typed<'a>(row: &'a [Value], types: &'a [OracleType]) -> Vec<TypedValue<'a>> {
    row.iter()
        .zip(types)
        .map(|(value, bind_type)| TypedValue { value, bind_type })
        .collect()
}

fn as_binds<'a>(values: &'a [TypedValue]) -> Vec<&'a dyn ToSql> {
    values.iter().map(|value| value as &dyn ToSql).collect()
}

impl ToSql for TypedValue<'_> {
    fn oratype(&self, _: &Connection) -> oracle::Result<OracleType> {
        Ok(self.bind_type.clone())
    }

    fn to_sql(&self, target: &mut SqlValue) -> oracle::Result<()> {
        match self.value {
            Value::Null => None::<String>.to_sql(target),
            Value::Integer(number) => number.to_sql(target),
            Value::Number(number) => decimal(*number).to_sql(target),
            Value::Text(text) => text.to_sql(target),
            Value::Time(time) => time.naive_utc().to_sql(target),
        }
    }
}

fn read(value: &SqlValue) -> oracle::Result<Value> {
    Ok(match value.oracle_type()? {
        OracleType::TimestampTZ(_) | OracleType::TimestampLTZ(_) => {
            let time: Option<DateTime<FixedOffset>> = value.get()?;
            time.map(Time::from).into()
        }
        OracleType::Timestamp(_) | OracleType::Date => {
            let time: Option<NaiveDateTime> = value.get()?;
            time.map(|time| time.and_utc()).into()
        }
        OracleType::Number(..)
        | OracleType::Float(_)
        | OracleType::BinaryDouble
        | OracleType::Int64 => value.get::<Option<f64>>()?.into(),
        _ => value.get::<Option<String>>()?.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_bound_in_4000_bytes_or_as_a_clob() {
        let row = [4000, 4001].map(|bytes| Value::Text("a".repeat(bytes)));
        assert_eq!(
            bind_types(&[&row]),
            [OracleType::Varchar2(1000), OracleType::CLOB]
        );
    }
}
