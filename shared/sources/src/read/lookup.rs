//! Looks for a trace's ids and other short values, by the paths that the configuration lists.

use std::collections::BTreeMap;

use af_config::IdentityKey;
use af_model::conversation::Turn;
use serde_json::Value;

use super::paths;
use crate::trace::{Observation, Trace};

/// The parts of a trace in which paths are looked up.
pub struct Lookup<'a> {
    pub input: &'a Value,
    /// The trace's own metadata, and then that of each observation.
    pub metadata: Vec<&'a Value>,
    pub user_id: Option<&'a str>,
}

impl<'a> Lookup<'a> {
    pub fn in_trace(trace: &'a Trace, observations: &'a [Observation]) -> Self {
        let mut metadata = vec![trace.metadata.json()];
        metadata.extend(observations.iter().map(|step| step.metadata.json()));
        Self {
            input: trace.input.json(),
            metadata,
            user_id: trace.user_id.as_deref(),
        }
    }

    pub fn in_observation(observation: &'a Observation) -> Self {
        Self {
            input: observation.input.json(),
            metadata: vec![observation.metadata.json()],
            user_id: None,
        }
    }

    /// Returns the text at the first of `paths` that holds any.
    pub fn first(&self, paths: &[String]) -> Option<String> {
        paths.iter().find_map(|path| self.get(path))
    }

    /// Returns the text at `path`. A path that starts with `input.` or `metadata.` is tried in that
    /// part first. Then any path is tried whole, in the input and in the metadata.
    pub fn get(&self, path: &str) -> Option<String> {
        let in_named_part = match path.split_once('.') {
            Some(("input", rest)) => self.in_input(rest),
            Some(("metadata", rest)) => self.in_metadata(rest),
            _ => None,
        };
        in_named_part
            .or_else(|| self.in_input(path))
            .or_else(|| self.in_metadata(path))
    }

    /// Returns the value of each identity key that the trace or its turn has.
    pub fn identity(&self, keys: &[IdentityKey], turn: &Turn) -> BTreeMap<String, String> {
        let mut identity = BTreeMap::new();
        for key in keys {
            let mut paths = key.sources.iter();
            if let Some(value) = paths.find_map(|path| self.identity_value(path, turn)) {
                identity.insert(key.name.clone(), value);
            }
        }
        identity
    }

    fn identity_value(&self, path: &str, turn: &Turn) -> Option<String> {
        match (path, self.user_id) {
            ("session_id", _) => Some(turn.session_id.clone()),
            ("message_id", _) => turn.message_id.clone(),
            ("user_id", Some(user_id)) => Some(user_id.to_owned()),
            _ => self.get(path),
        }
    }

    fn in_input(&self, path: &str) -> Option<String> {
        paths::as_text(paths::find(self.input, path)?)
    }

    /// Returns the text at `path` in the first metadata that has it.
    pub fn in_metadata(&self, path: &str) -> Option<String> {
        let mut all_metadata = self.metadata.iter();
        all_metadata.find_map(|metadata| paths::as_text(paths::find(metadata, path)?))
    }
}
