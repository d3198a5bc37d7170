//! Looks a variable up in the places that can set it, and remembers where it was found.

mod catalog;
pub(crate) mod dotenv;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::catalog::{CATALOG, Variable};
use crate::files::{ConfigFile, read_text};
use crate::parse::Parsed;
use crate::raw::{DEFAULT_ORIGIN, RawValue, Shown};
use crate::{ConfigError, Result};

/// The unchecked values of the variables, from every place that sets any.
#[derive(Clone, Default)]
pub struct Variables {
    /// The first layer that sets a variable wins.
    layers: Vec<Layer>,
    env_file: Option<PathBuf>,
    /// Texts that take the place of configuration files, by the variable that names the file.
    pub(crate) file_overrides: BTreeMap<&'static str, String>,
}

/// One place that sets variables, such as the environment or `.env`.
#[derive(Clone)]
struct Layer {
    place: Place,
    values: BTreeMap<String, String>,
}

/// How a message says where a value was set.
#[derive(Clone)]
enum Place {
    /// The variable is set under its own name, in the place that has this name.
    Named(String),
    /// Another setting, which this describes, stands for the variable.
    OtherSetting(String),
}

impl Variables {
    /// Reads the process's environment, and `.env` in the current folder. The environment wins.
    pub fn load() -> Result<Self> {
        Self::read(process_environment(), Path::new(".env"))
    }

    /// Reads the variables of a deployed function. If there is no `.env`, the file `functions.env`
    /// in `CONFIG_DIR` takes its place.
    pub fn load_deployed() -> Result<Self> {
        let variables = Self::load()?;
        if variables.env_file.is_some() {
            return Ok(variables);
        }
        let folder = variables.required("CONFIG_DIR", |text| Ok(PathBuf::from(text)))?;
        Self::read(process_environment(), &folder.join("functions.env"))
    }

    /// Combines `environment` with `env_file`, which need not exist. The environment wins.
    pub fn read(environment: BTreeMap<String, String>, env_file: &Path) -> Result<Self> {
        let mut variables = Self::default();
        if env_file.is_file() {
            let name = env_file.display().to_string();
            let values = dotenv::parse(&name, &read_text(env_file)?, &environment)?;
            variables = variables.under(&name, values);
            variables.env_file = std::path::absolute(env_file).ok();
        }
        Ok(variables.under("the environment", environment))
    }

    /// Adds `values`, which win over all the present ones. Messages say that they are in `origin`.
    pub fn under(
        mut self,
        origin: &str,
        values: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let layer = Layer {
            place: Place::Named(origin.to_owned()),
            values: values.into_iter().collect(),
        };
        self.layers.insert(0, layer);
        self
    }

    /// Gives a variable the value of another setting, which `origin` describes.
    pub(crate) fn overrule(&mut self, variable: &'static str, value: String, origin: String) {
        self.file_overrides.remove(variable);
        let layer = Layer {
            place: Place::OtherSetting(origin),
            values: [(variable.to_owned(), value)].into(),
        };
        self.layers.insert(0, layer);
    }

    /// Replaces `configs` at the start of a path with the value of `CONFIG_DIR`.
    pub(crate) fn in_config_dir(&self, path: &str) -> String {
        match path.strip_prefix("configs/") {
            Some(file) => format!("{}/{file}", self.text("CONFIG_DIR").unwrap_or_default()),
            None => path.to_owned(),
        }
    }

    /// Returns the main name of the variable that has this spelling, if there is one.
    pub fn known_as(spelling: &str) -> Option<&'static str> {
        CATALOG
            .iter()
            .find(|variable| variable.name == spelling || variable.aliases.contains(&spelling))
            .map(|variable| variable.name)
    }

    /// Unsets each of the evaluator's variables whose main name `keep` rejects. Other names stay,
    /// because a file can refer to them.
    pub fn only(mut self, keep: impl Fn(&str) -> bool) -> Self {
        for layer in &mut self.layers {
            layer
                .values
                .retain(|spelling, _| Self::known_as(spelling).is_none_or(&keep));
        }
        self
    }

    /// Makes `text` the content of `file`, whatever is on disk.
    pub fn with_file(mut self, file: ConfigFile, text: &str) -> Self {
        self.file_overrides.insert(file.variable, text.to_owned());
        self
    }

    /// Returns the absolute path of the `.env` file that was read, if there was one.
    pub fn env_file(&self) -> Option<&Path> {
        self.env_file.as_deref()
    }

    /// Describes every variable for `show-config`, with secrets hidden.
    pub fn show(&self) -> Vec<Shown> {
        CATALOG
            .iter()
            .map(|variable| self.show_one(variable.name))
            .collect()
    }

    fn show_one(&self, name: &str) -> Shown {
        match self.raw(name) {
            Some(value) => value.show(name),
            None => Shown {
                name: name.to_owned(),
                value: None,
                origin: "not set".to_owned(),
            },
        }
    }

    /// Returns a variable's text under any of its spellings, or else its default. An empty value
    /// counts as unset.
    pub fn text(&self, name: &str) -> Option<String> {
        self.raw(name).map(|value| value.text)
    }

    /// Returns what [`Variables::text`] does, together with its origin.
    pub(crate) fn raw(&self, name: &str) -> Option<RawValue> {
        let Some(variable) = catalog::find(name) else {
            // A file can refer to any variable, and one that is not ours may well hold a key.
            return self.find_set(&[name], true);
        };
        let spellings = [&[variable.name], variable.aliases].concat();
        self.find_set(&spellings, variable.is_secret)
            .or_else(|| self.default_of(variable))
    }

    fn find_set(&self, spellings: &[&str], is_secret: bool) -> Option<RawValue> {
        for layer in &self.layers {
            for spelling in spellings {
                let text = layer.values.get(*spelling).map_or("", |text| text.trim());
                if !text.is_empty() {
                    return Some(RawValue {
                        text: text.to_owned(),
                        origin: match &layer.place {
                            Place::Named(name) => format!("{spelling} in {name}"),
                            Place::OtherSetting(origin) => origin.clone(),
                        },
                        is_secret,
                    });
                }
            }
        }
        None
    }

    fn default_of(&self, variable: &Variable) -> Option<RawValue> {
        Some(RawValue {
            text: self.in_config_dir(variable.default?),
            origin: DEFAULT_ORIGIN.to_owned(),
            is_secret: variable.is_secret,
        })
    }

    /// Parses a variable that may be unset.
    pub(crate) fn optional<T>(
        &self,
        name: &str,
        parser: impl FnOnce(&str) -> Parsed<T>,
    ) -> Result<Option<T>> {
        self.raw(name).map(|value| value.parse(parser)).transpose()
    }

    /// Parses a variable that must be set or have a default.
    pub(crate) fn required<T>(
        &self,
        name: &str,
        parser: impl FnOnce(&str) -> Parsed<T>,
    ) -> Result<T> {
        self.optional(name, parser)?.ok_or_else(|| {
            ConfigError::Missing(format!(
                "{name} is not set: set it in .env or the environment"
            ))
        })
    }
}

/// Returns the process's variables, leaving out any that are not Unicode.
fn process_environment() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}
