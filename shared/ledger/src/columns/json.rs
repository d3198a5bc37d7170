//! Columns that hold JSON.

use af_db::{Error, Result, Row, Value};
use af_formats::{FormatError, FromStored, ToStored};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Writes a [versioned document](af_formats).
pub fn write(value: &impl ToStored) -> Result<Value> {
    write_plain(&value.to_stored())
}

/// Reads a [versioned document](af_formats), unless the column is NULL.
pub fn read<T: FromStored>(row: &Row, column: &str) -> Result<Option<T>> {
    match row.text_or_empty(column)? {
        "" => Ok(None),
        json => af_formats::from_json(json)
            .map(Some)
            .map_err(|_| unreadable(column)),
    }
}

/// Writes JSON whose shape cannot change, such as a map from names to numbers.
pub fn write_plain(value: &impl Serialize) -> Result<Value> {
    match serde_json::to_string(value) {
        Ok(json) => Ok(json.into()),
        Err(_) => Err(Error::Refused(format!("a value {FormatError}"))),
    }
}

/// Reads what [`write_plain`] wrote. NULL gives the default value.
pub fn read_plain<T: DeserializeOwned + Default>(row: &Row, column: &str) -> Result<T> {
    match row.text_or_empty(column)? {
        "" => Ok(T::default()),
        json => serde_json::from_str(json).map_err(|_| unreadable(column)),
    }
}

fn unreadable(column: &str) -> Error {
    Error::unreadable(column, FormatError.to_string())
}
