//! Dimensions: the attributes of a turn by which scores are split and results are filtered.
//!
//! The ledger, the analysis, the reports and the monitor all work from a run's list of dimensions,
//! which begins with [`Dimension::BUILT_IN`]. To add a dimension, list it there, and have a source
//! set its value on each turn.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

/// An attribute of a turn, such as its intent, known by its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Dimension(Cow<'static, str>);

impl Dimension {
    /// What the customer wants, as the agent classified it.
    pub const INTENT: Self = Self(Cow::Borrowed("intent"));
    /// Where the conversation took place, such as `web` or `whatsapp`.
    pub const CHANNEL: Self = Self(Cow::Borrowed("channel"));
    /// The release of the application.
    pub const RELEASE: Self = Self(Cow::Borrowed("release"));
    /// The version of the agent's own logic, which Langfuse keeps apart from the release.
    pub const VERSION: Self = Self(Cow::Borrowed("version"));
    /// The model that wrote the agent's answer.
    pub const AGENT_MODEL: Self = Self(Cow::Borrowed("agent_model"));
    /// The prompt with which that model was called, as `name@version`.
    pub const PROMPT_VERSION: Self = Self(Cow::Borrowed("prompt_version"));
    /// The dimensions of every run, in the order in which they are shown.
    pub const BUILT_IN: &[Self] = &[
        Self::INTENT,
        Self::CHANNEL,
        Self::RELEASE,
        Self::VERSION,
        Self::AGENT_MODEL,
        Self::PROMPT_VERSION,
    ];
    /// The most metadata keys that an agent can add. All of a turn's values must fit into one
    /// column of the ledger.
    pub const MAX_FROM_METADATA: usize = 5;
    /// The longest name of a team's own dimension, which is limited for the same reason.
    pub const MAX_NAME_BYTES: usize = 40;

    /// Returns the dimension with this name.
    pub fn named(name: &str) -> Self {
        Self::built_in(name).unwrap_or_else(|| Self(name.to_owned().into()))
    }

    /// Returns the built-in dimension with this name, if there is one.
    pub fn built_in(name: &str) -> Option<Self> {
        let found = Self::BUILT_IN.iter().find(|known| known.name() == name);
        found.cloned()
    }

    /// Returns whether every run has this dimension.
    pub fn is_built_in(&self) -> bool {
        Self::BUILT_IN.contains(self)
    }

    /// Returns whether the values are names that developers give to their software. Those hold
    /// nothing personal, and masking would take a build number for a phone number.
    pub fn names_software(&self) -> bool {
        [
            Self::RELEASE,
            Self::VERSION,
            Self::AGENT_MODEL,
            Self::PROMPT_VERSION,
        ]
        .contains(self)
    }

    /// Returns the name, as it appears in JSON, in addresses and in the ledger.
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The value of each dimension that is known for a turn or a session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DimensionValues(BTreeMap<Dimension, String>);

impl DimensionValues {
    /// Returns a dimension's value, if it is known.
    pub fn get(&self, dimension: &Dimension) -> Option<&str> {
        self.0.get(dimension).map(String::as_str)
    }

    /// Sets a dimension's value, or removes it.
    pub fn set(&mut self, dimension: Dimension, value: Option<String>) {
        match value {
            Some(value) => self.0.insert(dimension, value),
            None => self.0.remove(&dimension),
        };
    }

    /// Sets each of the `other` values.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Iterates over the known values, by the dimension's name.
    pub fn iter(&self) -> impl Iterator<Item = (&Dimension, &str)> {
        self.0
            .iter()
            .map(|(dimension, value)| (dimension, &**value))
    }

    /// Iterates over the values that can quote a customer, so that they can be masked.
    pub fn free_texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.0
            .iter_mut()
            .filter(|(dimension, _)| !dimension.names_software())
            .map(|(_, value)| value)
    }

    /// Returns the values that stand for a session: for each dimension, the most frequent one among
    /// its turns, and of equally frequent ones the earliest.
    pub fn of_session<'a>(turns: impl Iterator<Item = &'a Self>) -> Self {
        let mut votes = BTreeMap::<&Dimension, BTreeMap<&str, Votes>>::new();
        for (position, turn) in turns.enumerate() {
            for (dimension, value) in turn.iter() {
                let first_seen = Reverse(position);
                let by_value = votes.entry(dimension).or_default();
                let none_yet = Votes {
                    count: 0,
                    first_seen,
                };
                by_value.entry(value).or_insert(none_yet).count += 1;
            }
        }
        let mut session = Self::default();
        for (dimension, by_value) in votes {
            let winner = by_value.into_iter().max_by_key(|(_, votes)| *votes);
            session.set(dimension.clone(), winner.map(|(value, _)| value.to_owned()));
        }
        session
    }
}

/// How strongly a session's turns support one value. The greater wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Votes {
    count: usize,
    first_seen: Reverse<usize>,
}

impl FromIterator<(Dimension, String)> for DimensionValues {
    fn from_iter<I: IntoIterator<Item = (Dimension, String)>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

/// Every built-in dimension is written, as null if it is unknown, so that JSON keys never vary. A
/// team's own go under `dimensions`, where their names cannot clash with the keys around them.
impl Serialize for DimensionValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for dimension in Dimension::BUILT_IN {
            map.serialize_entry(dimension, &self.get(dimension))?;
        }
        let own = self
            .iter()
            .filter(|(dimension, _)| !dimension.is_built_in());
        map.serialize_entry("dimensions", &own.collect::<BTreeMap<_, _>>())?;
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_takes_its_most_frequent_value_and_then_its_earliest() {
        for (intents, expected) in [("abb", Some("b")), ("b-a", Some("b")), ("--", None)] {
            let mut turns = Vec::new();
            for letter in intents.chars() {
                let mut values = DimensionValues::default();
                let intent = (letter != '-').then(|| letter.to_string());
                values.set(Dimension::INTENT, intent);
                turns.push(values);
            }
            let session = DimensionValues::of_session(turns.iter());
            assert_eq!(session.get(&Dimension::INTENT), expected, "{intents}");
        }
    }
}
