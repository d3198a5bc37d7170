//! The dimensions of an item or a result.
//!
//! The intent and the channel have columns of their own, which analysts query. All other dimensions
//! share one column of JSON, so a new dimension needs no change here.

use std::collections::BTreeMap;

use af_db::{Params, Result, Row, Value};
use af_model::analysis::NO_VALUE;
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

/// `AND` conditions on a row's dimensions.
#[derive(Default)]
pub struct Conditions {
    /// Those on the dimensions' own columns, which the index of results holds.
    pub on_own_columns: String,
    /// Those on the shared column, which can be tested only by reading the row.
    pub on_shared_column: String,
}

impl Conditions {
    /// Writes a condition for each of the `wanted` values, and adds the values to `params`. As in
    /// the metrics, [`NO_VALUE`] stands for a dimension that is not set.
    pub fn new(wanted: &DimensionValues, params: &mut Params) -> Self {
        let mut conditions = Self::default();
        for (number, (dimension, value)) in wanted.iter().enumerate() {
            let param = format!("wanted_{number}");
            if let Some(column) = own_column(dimension) {
                conditions.on_own_columns += &own_condition(column, value, param, params);
            } else {
                conditions.on_shared_column += &shared_condition(dimension, value, param, params);
            }
        }
        conditions
    }

    /// Returns all the conditions.
    pub fn all(&self) -> String {
        format!("{}{}", self.on_own_columns, self.on_shared_column)
    }
}

fn own_condition(column: &OwnColumn, value: &str, param: String, params: &mut Params) -> String {
    let name = column.name;
    let mut test = format!("{name} = ${param}");
    if value == NO_VALUE {
        test += &format!(" OR {name} IS NULL");
    }
    params.push(param, clip(value, column.max_bytes));
    format!(" AND ({test})")
}

fn shared_condition(
    dimension: &Dimension,
    value: &str,
    param: String,
    params: &mut Params,
) -> String {
    // A quote inside a value is escaped, so these texts can match only at the start of a member.
    let key = format!("{}:", serde_json::Value::from(dimension.name()));
    let member = format!("{key}{}", serde_json::Value::from(shared_value(value)));

    let mut test = holds(&param);
    if value == NO_VALUE {
        let key_param = format!("{param}_key");
        test += &format!(" OR {SHARED_COLUMN} IS NULL OR NOT ({})", holds(&key_param));
        params.push(key_param, key);
    }
    params.push(param, member);
    format!(" AND ({test})")
}

/// Writes the test that the shared column holds a parameter's text. Unlike LIKE, REPLACE has no
/// wildcards, and minds case on every database.
fn holds(param: &str) -> String {
    format!("REPLACE({SHARED_COLUMN}, ${param}, '-') <> {SHARED_COLUMN}")
}
