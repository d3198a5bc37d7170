//! Looks up one of the judge's settings: first in the chosen LLM profile, then in its variable.

use super::ExtraHeader;
use crate::parse::{self, Parsed};
use crate::raw::{RawValue, Shown};
use crate::yaml::{Document, Fields, Node};
use crate::{ConfigError, Result, Variables};

/// Every key that a profile may have, each with the variable that is read when it is absent.
const KEYS: &[(&str, Option<&str>)] = &[
    ("provider", Some("LLM_PROVIDER")),
    ("model", Some("LLM_MODEL")),
    ("base_url", Some("LLM_BASE_URL")),
    ("api_key", Some("LLM_API_KEY")),
    ("auth_header", Some("LLM_AUTH_HEADER")),
    ("timeout_seconds", Some("LLM_TIMEOUT_SECONDS")),
    ("max_concurrency", Some("LLM_MAX_CONCURRENCY")),
    (
        "max_requests_per_minute",
        Some("LLM_MAX_REQUESTS_PER_MINUTE"),
    ),
    ("max_tokens_per_minute", Some("LLM_MAX_TOKENS_PER_MINUTE")),
    ("input_price", Some("LLM_INPUT_PRICE")),
    ("cached_input_price", Some("LLM_CACHED_INPUT_PRICE")),
    ("cache_write_price", Some("LLM_CACHE_WRITE_PRICE")),
    ("output_price", Some("LLM_OUTPUT_PRICE")),
    ("compartment_id", Some("OCI_COMPARTMENT_ID")),
    ("endpoint_id", Some("OCI_GENAI_ENDPOINT_ID")),
    ("api_format", Some("OCI_GENAI_API_FORMAT")),
    ("project_ocid", Some("OCI_GENAI_PROJECT_OCID")),
    ("temperature", None),
    ("top_p", None),
    ("frequency_penalty", None),
    ("presence_penalty", None),
    ("seed", None),
    ("reasoning_effort", None),
    ("max_tokens", None),
    ("headers", None),
    ("service_tier", None),
    ("flex_seconds", None),
];
/// The keys whose values must never be shown.
const SECRET_KEYS: &[&str] = &["api_key"];

/// The profile that `LLM_PROFILE` names. It notes each value that is read from it, so that
/// `show-config` lists exactly the settings that are in use.
pub struct LlmProfile<'a> {
    pub file_name: &'a str,
    pub variables: &'a Variables,
    fields: Fields<'a>,
    shown: Vec<Shown>,
}

impl<'a> LlmProfile<'a> {
    /// Finds the chosen profile in the file. The other profiles are not checked.
    pub fn choose(document: &'a Document, variables: &'a Variables) -> Result<Self> {
        let profiles = document.root(variables).section("profiles")?.entries()?;
        let chosen = variables.required("LLM_PROFILE", |name| {
            find_profile(name, &profiles, &document.name)
        })?;
        let keys: Vec<_> = KEYS.iter().map(|(key, _)| *key).collect();
        Ok(Self {
            file_name: &document.name,
            variables,
            fields: chosen.fields(&keys)?,
            shown: Vec::new(),
        })
    }

    /// Parses a setting that may be absent.
    pub fn optional<T>(
        &mut self,
        key: &str,
        parser: impl FnOnce(&str) -> Parsed<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.raw(key)? else {
            return Ok(None);
        };
        self.shown.push(value.show(key));
        value.parse(parser).map(Some)
    }

    /// Parses a setting that the profile, its variable or that variable's default must give.
    pub fn required<T>(&mut self, key: &str, parser: impl FnOnce(&str) -> Parsed<T>) -> Result<T> {
        self.optional(key, parser)?.ok_or_else(|| missing(key))
    }

    /// Reads the headers to add to every call. Any of them may hold a key, so none is shown.
    pub fn headers(&mut self) -> Result<Vec<ExtraHeader>> {
        let Some(mapping) = self.fields.get("headers") else {
            return Ok(Vec::new());
        };
        let mut headers = Vec::new();
        for (name, node) in mapping.entries()? {
            // The name is not quoted, because a line with no space after its colon is all name.
            let name = parse::header_name(name).map_err(|remedy| mapping.error(remedy))?;
            let value = RawValue {
                is_secret: true,
                ..node.raw()?
            };
            self.shown.push(value.show(&format!("headers.{name}")));
            headers.push(ExtraHeader {
                name,
                value: value.parse(parse::header_value)?,
            });
        }
        Ok(headers)
    }

    /// Returns the key that keeps `variable` from being read, if the profile has one.
    pub fn key_overruling(&self, variable: &str) -> Option<&'static str> {
        let (key, _) = KEYS.iter().find(|(_, name)| *name == Some(variable))?;
        self.fields.get(key).map(|_| *key)
    }

    /// Returns each value that has been read, with its origin.
    pub fn into_shown(self) -> Vec<Shown> {
        self.shown
    }

    fn raw(&self, key: &str) -> Result<Option<RawValue>> {
        let Some(node) = self.fields.get(key) else {
            return Ok(variable_for(key).and_then(|name| self.variables.raw(name)));
        };
        Ok(Some(RawValue {
            is_secret: SECRET_KEYS.contains(&key),
            ..node.raw()?
        }))
    }
}

/// Makes the error for a setting that the judge cannot do without.
pub fn missing(key: &str) -> ConfigError {
    let variable = variable_for(key).unwrap_or_default();
    ConfigError::Missing(format!(
        "the judge has no {key}: set {variable} in .env or the environment, \
         or `{key}` in its LLM profile. To rehearse without a model, set LLM_PROVIDER=mock"
    ))
}

fn variable_for(key: &str) -> Option<&'static str> {
    let (_, variable) = KEYS.iter().find(|(known, _)| *known == key)?;
    *variable
}

fn find_profile<'a>(
    name: &str,
    profiles: &[(&str, Node<'a>)],
    file_name: &str,
) -> Parsed<Node<'a>> {
    if let Some((_, profile)) = profiles.iter().find(|(known, _)| *known == name) {
        return Ok(profile.clone());
    }
    let names: Vec<_> = profiles.iter().map(|(name, _)| *name).collect();
    Err(format!(
        "name a profile in {file_name}, which has: {}",
        names.join(", ")
    ))
}
