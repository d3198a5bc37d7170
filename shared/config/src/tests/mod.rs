//! Tests of the crate as its callers use it, on real files in a temporary folder.

mod agents;
mod credentials;
mod files;
mod judge;
mod masking;
mod stores;
mod variables;

use std::collections::BTreeMap;

use tempfile::TempDir;

use crate::{Result, Settings, Variables};

/// Makes settings from `environment`, and passes them to `read`.
///
/// A value that starts with `@` is written to a file, and the variable is set to that file's path.
/// The name `.env` stands for that file.
fn with<T>(environment: &[(&str, &str)], read: impl FnOnce(&Settings) -> Result<T>) -> Result<T> {
    let folder = TempDir::new().unwrap();
    let env_file = folder.path().join(".env");
    let mut values = BTreeMap::new();
    for (name, value) in environment {
        let Some(content) = value.strip_prefix('@') else {
            values.insert(name.to_string(), value.to_string());
            continue;
        };
        let path = match *name {
            ".env" => env_file.clone(),
            _ => folder.path().join(format!("{name}.yaml")),
        };
        std::fs::write(&path, content).unwrap();
        values.insert(name.to_string(), path.display().to_string());
    }
    read(&Settings::new(Variables::read(values, &env_file)?)?)
}

/// Makes settings as [`with`] does, for a test that reads no YAML file of its own.
fn settings(environment: &[(&str, &str)]) -> Result<Settings> {
    with(environment, |settings| Ok(settings.clone()))
}

/// Checks that `result` is an error that holds all the `words`, and returns its message.
#[track_caller]
fn assert_says<T>(result: Result<T>, words: &[&str]) -> String {
    let Err(error) = result else {
        panic!("expected an error with {words:?}")
    };
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    message
}
