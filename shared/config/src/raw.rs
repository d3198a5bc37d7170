//! A value as somebody wrote it, with where they wrote it, and how it may be shown.

use af_model::text::clip;
use serde::Serialize;

use crate::parse::Parsed;
use crate::{ConfigError, Result};

/// The origin of a value that nobody set.
pub(crate) const DEFAULT_ORIGIN: &str = "default";
/// This is enough to recognise a value, and keeps a pasted document out of a message.
const MAX_SHOWN_BYTES: usize = 300;

/// The unchecked text of a variable or a YAML key.
pub(crate) struct RawValue {
    pub text: String,
    /// Where it was written, such as `BATCH_SIZE in .env`.
    pub origin: String,
    /// Whether the text must stay out of messages.
    pub is_secret: bool,
}

impl RawValue {
    /// Checks the text with `parser`. An error names the origin, the value and the remedy.
    pub fn parse<T>(&self, parser: impl FnOnce(&str) -> Parsed<T>) -> Result<T> {
        parser(&self.text).map_err(|remedy| self.refusal(&remedy))
    }

    fn refusal(&self, remedy: &str) -> ConfigError {
        let origin = if self.is_default() {
            "a setting left at its default"
        } else {
            &self.origin
        };
        let text = self.safe_text();
        ConfigError::Invalid(format!("{origin} cannot be `{text}`: {remedy}"))
    }

    /// Describes the value for `show-config`, under `name`.
    pub fn show(&self, name: &str) -> Shown {
        Shown::new(name, self.safe_text(), &self.origin)
    }

    /// Returns whether nobody set the value.
    pub fn is_default(&self) -> bool {
        self.origin == DEFAULT_ORIGIN
    }

    fn safe_text(&self) -> String {
        if self.is_secret {
            "***".to_owned()
        } else {
            without_credentials(clip(&self.text, MAX_SHOWN_BYTES))
        }
    }
}

/// A setting as `show-config` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Shown {
    /// The name of the variable or the key.
    pub name: String,
    /// The value with any secret hidden, or `None` if it is not set.
    pub value: Option<String>,
    /// Where the value came from.
    pub origin: String,
}

impl Shown {
    /// Describes a setting that has a value. The caller must have hidden any secret in it.
    pub fn new(name: &str, value: impl ToString, origin: &str) -> Self {
        Self {
            name: name.to_owned(),
            value: Some(value.to_string()),
            origin: origin.to_owned(),
        }
    }
}

/// Hides the user, the password and the query of an address or a connect string.
pub(crate) fn without_credentials(text: &str) -> String {
    let mut safe = String::new();
    let mut rest = text;
    if let Some((scheme, after)) = rest.split_once("://") {
        safe.push_str(scheme);
        safe.push_str("://");
        rest = after;
    }
    if let Some((_, host)) = rest.rsplit_once('@') {
        safe.push_str("***@");
        rest = host;
    }
    match rest.split_once('?') {
        Some((address, _)) => format!("{safe}{address}?***"),
        None => format!("{safe}{rest}"),
    }
}
