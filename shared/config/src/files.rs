//! The configuration files: where each is, and the copy that is built in for when it is absent.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::variables::Variables;
use crate::{ConfigError, Result, values};

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConfigFile {
    pub variable: &'static str,
    pub built_in: Option<&'static str>,
}

macro_rules! built_in {
    ($variable:literal, $path:literal) => {
        ConfigFile {
            variable: $variable,
            built_in: Some(include_str!(concat!("../../../configs/", $path))),
        }
    };
}

impl ConfigFile {
    pub const AGENTS: Self = built_in!("AGENTS_CONFIG_PATH", "judge/agents.yaml");
    pub const CREDENTIALS: Self = Self {
        variable: "LANGFUSE_CREDENTIALS_CONFIG_PATH",
        built_in: None,
    };
    pub const STORAGE: Self = built_in!("STORAGE_CONFIG_PATH", "judge/storage.yaml");
    pub const IDENTITY: Self = built_in!("IDENTITY_CONFIG_PATH", "identity.yaml");
    pub const LLM_PROFILES: Self = built_in!("LLM_PROFILES_PATH", "llm_profiles/llm_profiles.yaml");
    pub const TRACE_PROMPT: Self = built_in!("TRACE_PROMPT_PATH", "judge/trace_metrics.yaml");
    pub const SESSION_PROMPT: Self = built_in!("SESSION_PROMPT_PATH", "judge/session_metrics.yaml");
    pub const METRICS: Self = built_in!("METRICS_CONFIG_PATH", "judge/metrics.yaml");
    pub const TRACE_PROFILES: Self = built_in!("TRACE_PROFILES_PATH", "trace_profiles.yaml");
    pub const ALL: [Self; 9] = [
        Self::AGENTS,
        Self::CREDENTIALS,
        Self::STORAGE,
        Self::IDENTITY,
        Self::LLM_PROFILES,
        Self::TRACE_PROMPT,
        Self::SESSION_PROMPT,
        Self::METRICS,
        Self::TRACE_PROFILES,
    ];

    /// The file's name for messages, and its text. A path that someone chose must exist: a typing
    /// slip must not quietly select the built-in copy.
    pub(crate) fn read(self, variables: &Variables) -> Result<Option<(String, String)>> {
        let Some(given) = variables.given(self.variable) else {
            return Ok(None);
        };
        if let Some(text) = variables.files.get(self.variable) {
            return Ok(Some((given.text, text.clone())));
        }
        let path = values::path(&given.text);
        if path.symlink_metadata().is_ok() {
            return Ok(Some((given.text, read_text(&path)?)));
        }
        if !given.is_default() {
            return Err(ConfigError::Invalid(format!(
                "{} names {}, which does not exist: create it, correct the path, or remove the variable",
                given.origin, given.text
            )));
        }
        Ok(self
            .built_in
            .map(|text| (format!("built-in {}", given.text), text.to_owned())))
    }

    /// Where its values come from: a path, or the built-in copy.
    pub fn origin(self, variables: &Variables) -> Result<Option<String>> {
        Ok(self.read(variables)?.map(|(name, _)| name))
    }
}

/// A text file with LF line ends, in UTF-8 or in the encoding that its byte-order mark names.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let error = |problem: &str| {
        ConfigError::Invalid(format!("{} cannot be read: {problem}", path.display()))
    };
    let file = File::open(path).map_err(|cause| error(&cause.to_string()))?;
    let mut text = String::new();
    let mut decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(file)
        .take(LARGEST_FILE + 1);
    match decoded.read_to_string(&mut text) {
        Ok(length) if length as u64 > LARGEST_FILE => {
            Err(error("it is over 1 MiB, the limit for a settings file"))
        }
        Ok(_) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        Err(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
            Err(error("save it as UTF-8"))
        }
        Err(cause) => Err(error(&cause.to_string())),
    }
}
