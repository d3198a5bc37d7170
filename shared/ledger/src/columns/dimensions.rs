//! The dimensions of an item or a result.
//!
//! The intent and the channel have columns of their own, which analysts query. All other dimensions
//! share one column of JSON, so a new dimension needs no change here.

use std::collections::BTreeMap;

use af_db::{Params, Result, Row, Value};
use af_model::conversation::{Dimension, DimensionValues};
use af_model::text::{clip, one_line};

use super::json;

pub const INTENT_BYTES: usize = 256;
pub const CHANNEL_BYTES: usize = 64;
/// This is the most that Oracle's VARCHAR2 holds, which is enough for 13 dimensions whose names and
/// values are as long as they can be.
pub const SHARED_COLUMN_BYTES: usize = 4000;
const SHARED_COLUMN: &str = "OTHER_DIMENSIONS";
const MAX_SHARED_VALUE_BYTES: usize = 128;

struct OwnColumn {
    dimension: Dimension,
    name: &'static str,
    max_bytes: usize,
}

static OWN_COLUMNS: [OwnColumn; 2] = [
    OwnColumn {
        dimension: Dimension::INTENT,
        name: "INTENT",
        max_bytes: INTENT_BYTES,
    },
    OwnColumn {
        dimension: Dimension::CHANNEL,
        name: "CHANNEL",
        max_bytes: CHANNEL_BYTES,
    },
];

fn own_column(dimension: &Dimension) -> Option<&'static OwnColumn> {
    OWN_COLUMNS
        .iter()
        .find(|column| column.dimension == *dimension)
}

fn shared_value(value: &str) -> String {
    one_line(clip(value, MAX_SHARED_VALUE_BYTES))
}

/// Returns a value for each column that holds dimensions.
pub fn write(values: &DimensionValues) -> Result<Params> {
    let mut params = Params::default();
    for column in &OWN_COLUMNS {
        let value = values.get(&column.dimension);
        params.push(
            column.name,
            value.map(|value| clip(value, column.max_bytes)),
        );
    }
    let others: BTreeMap<_, _> = values
        .iter()
        .filter(|(dimension, _)| own_column(dimension).is_none())
        .map(|(dimension, value)| (dimension.name(), shared_value(value)))
        .collect();
    let others = if others.is_empty() {
        Value::Null
    } else {
        json::write_plain(&others)?
    };
    params.push(SHARED_COLUMN, others);
    Ok(params)
}

/// Lists the columns that hold dimensions in the table `alias`, for a `SELECT`.
pub fn select(alias: &str) -> String {
    format!("{alias}.INTENT, {alias}.CHANNEL, {alias}.{SHARED_COLUMN}")
}

/// Lists an item's dimensions with the categories that its turn's result adds, and then those of
/// its session's result.
pub fn select_judged(item: &str, turn: &str, session: &str) -> String {
    format!(
        "{item}.INTENT, {item}.CHANNEL,
        COALESCE({turn}.{SHARED_COLUMN}, {item}.{SHARED_COLUMN}) AS {SHARED_COLUMN},
        {session}.{SHARED_COLUMN} AS SESSION_DIMENSIONS"
    )
}

/// Reads the session's dimensions that [`select_judged`] lists.
pub fn read_of_session(row: &Row) -> Result<DimensionValues> {
    read_shared(row, "SESSION_DIMENSIONS")
}

fn read_shared(row: &Row, column: &str) -> Result<DimensionValues> {
    let values: BTreeMap<String, String> = json::read_plain(row, column)?;
    let named = values
        .into_iter()
        .map(|(name, value)| (Dimension::named(&name), value));
    Ok(named.collect())
}

/// Reads the columns that [`select`] lists.
pub fn read(row: &Row) -> Result<DimensionValues> {
    let mut values = read_shared(row, SHARED_COLUMN)?;
    for column in &OWN_COLUMNS {
        values.set(column.dimension.clone(), row.get(column.name)?);
    }
    Ok(values)
}

/// Writes an `AND` condition for each of the `wanted` values, and adds the values to `params`.
pub fn conditions(wanted: &DimensionValues, params: &mut Params) -> String {
    let mut sql = String::new();
    for (number, (dimension, value)) in wanted.iter().enumerate() {
        let param = format!("wanted_{number}");
        if let Some(column) = own_column(dimension) {
            sql += &format!(" AND {} = ${param}", column.name);
            params.push(param, clip(value, column.max_bytes));
        } else {
            // A quote inside a value is escaped, so this text can match only a whole member.
            let name = serde_json::Value::from(dimension.name());
            let value = serde_json::Value::from(shared_value(value));
            // Unlike LIKE, REPLACE has no wildcards, and minds case on every database.
            sql += &format!(" AND REPLACE({SHARED_COLUMN}, ${param}, '-') <> {SHARED_COLUMN}");
            params.push(param, format!("{name}:{value}"));
        }
    }
    sql
}
