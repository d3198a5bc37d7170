//! The JSON that the ledger and the handoff store.
//!
//! What a release has stored must open in every later one. So the stored form of each core type is
//! a separate type here, and changing the core changes nothing that is stored.
//!
//! Each document has a `format_version`, and one without that key is version 1. A field that is
//! added needs `#[serde(default)]`, so that older documents still read. `tests/released` holds
//! documents of version 1.

#![warn(missing_docs)]

mod batch;
mod collection;
mod finding;
mod judgement;
mod plan;
mod summary;
mod turn;

pub use batch::BatchHead;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The version that this program writes, and the newest that it reads.
const CURRENT_VERSION: u32 = 2;

/// A core type that can be stored.
pub trait ToStored {
    /// Returns the stored form, which borrows any long text.
    fn to_stored(&self) -> impl Serialize;
}

/// A core type that can be read back.
pub trait FromStored: Sized {
    /// The stored form.
    type Stored: DeserializeOwned;

    /// Converts the stored form, or returns `None` if its parts do not fit together.
    fn from_stored(stored: Self::Stored) -> Option<Self>;
}

/// The error for a document that cannot be written or read. It says no more, because a parser's
/// message can quote a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("holds JSON that this version cannot read or write")]
pub struct FormatError;

/// Writes a value as one line of JSON.
pub fn to_json(value: &impl ToStored) -> Result<String, FormatError> {
    serde_json::to_string(&value.to_stored()).map_err(|_| FormatError)
}

/// Reads a value that this or an earlier version wrote.
pub fn from_json<T: FromStored>(json: &str) -> Result<T, FormatError> {
    let stored = serde_json::from_str(json).map_err(|_| FormatError)?;
    T::from_stored(stored).ok_or(FormatError)
}

/// The `format_version` field. It writes the current version, and refuses to read a newer one.
#[derive(Clone, Copy, Debug, Default)]
struct FormatVersion;

impl Serialize for FormatVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(CURRENT_VERSION)
    }
}

impl<'de> Deserialize<'de> for FormatVersion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if u32::deserialize(deserializer)? > CURRENT_VERSION {
            return Err(D::Error::custom("a newer version wrote it"));
        }
        Ok(Self)
    }
}

#[cfg(test)]
mod tests;
