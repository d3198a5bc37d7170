//! The configuration files: where each one is, and the built-in copy for when it is absent.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{ConfigError, Result, Variables, parse};

/// No settings file comes near this size, so a larger one is the wrong file.
const MAX_FILE_MIB: u64 = 1;

/// One of the configuration files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConfigFile {
    /// The variable that holds its path.
    pub variable: &'static str,
    /// The text that is used when there is no file at the default path.
    pub built_in: Option<&'static str>,
}

/// The text of a configuration file, with the name that messages call it by.
#[derive(Default)]
pub(crate) struct FileText {
    pub name: String,
    /// The setting that holds its path.
    pub named_by: String,
    pub text: String,
}

/// A configuration file that has been found, but not yet read.
struct FoundFile<'a> {
    name: String,
    content: Content<'a>,
}

enum Content<'a> {
    InMemory(&'a str),
    OnDisk(PathBuf),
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
    /// The agents to judge.
    pub const AGENTS: Self = built_in!("AGENTS_CONFIG_PATH", "judge/agents.yaml");
    /// Each agent's Langfuse project.
    pub const CREDENTIALS: Self = Self {
        variable: "LANGFUSE_CREDENTIALS_CONFIG_PATH",
        built_in: None,
    };
    /// The bucket for each `APP_ENV`.
    pub const STORAGE: Self = built_in!("STORAGE_CONFIG_PATH", "judge/storage.yaml");
    /// Where a turn's identity keys are found.
    pub const IDENTITY: Self = built_in!("IDENTITY_CONFIG_PATH", "identity.yaml");
    /// Named sets of settings for the judge.
    pub const LLM_PROFILES: Self = built_in!("LLM_PROFILES_PATH", "llm_profiles/llm_profiles.yaml");
    /// The rubric for a turn.
    pub const TRACE_PROMPT: Self = built_in!("TRACE_PROMPT_PATH", "judge/trace_metrics.yaml");
    /// The rubric for a session.
    pub const SESSION_PROMPT: Self = built_in!("SESSION_PROMPT_PATH", "judge/session_metrics.yaml");
    /// A team's own metrics.
    pub const METRICS: Self = built_in!("METRICS_CONFIG_PATH", "judge/metrics.yaml");
    /// Where a trace keeps each fact.
    pub const TRACE_PROFILES: Self = built_in!("TRACE_PROFILES_PATH", "trace_profiles.yaml");
    /// An agent's business rules, for when its traces lack them.
    pub const POLICY: Self = Self {
        variable: "POLICY_PATH",
        built_in: None,
    };
    /// The words with which customers end a conversation.
    pub const CLOSING_MESSAGES: Self = built_in!("CLOSING_MESSAGES_PATH", "closing_messages.yaml");
    /// A team's own masking rules.
    pub const MASKING: Self = built_in!("MASKING_CONFIG_PATH", "masking.yaml");
    /// Every configuration file.
    pub const ALL: [Self; 12] = [
        Self::AGENTS,
        Self::CREDENTIALS,
        Self::STORAGE,
        Self::IDENTITY,
        Self::LLM_PROFILES,
        Self::TRACE_PROMPT,
        Self::SESSION_PROMPT,
        Self::METRICS,
        Self::TRACE_PROFILES,
        Self::POLICY,
        Self::CLOSING_MESSAGES,
        Self::MASKING,
    ];

    /// Returns where the file's values come from: a path, or the built-in copy. Returns `None` if
    /// there is neither. The file is not read.
    pub fn origin(self, variables: &Variables) -> Result<Option<String>> {
        Ok(self.find(variables)?.map(|found| found.name))
    }

    /// Reads the file or its built-in copy. Returns `None` if there is neither.
    pub(crate) fn read(self, variables: &Variables) -> Result<Option<FileText>> {
        let Some(FoundFile { name, content }) = self.find(variables)? else {
            return Ok(None);
        };
        let text = match content {
            Content::InMemory(text) => text.to_owned(),
            Content::OnDisk(path) => read_text(&path)?,
        };
        let named_by = variables.raw(self.variable).map(|setting| setting.origin);
        Ok(Some(FileText {
            name,
            named_by: named_by.unwrap_or_default(),
            text,
        }))
    }

    /// Returns the path at which the file is expected, whether or not it is there.
    pub(crate) fn expected_path(self, variables: &Variables) -> String {
        variables.text(self.variable).unwrap_or_default()
    }

    fn find(self, variables: &Variables) -> Result<Option<FoundFile<'_>>> {
        let Some(setting) = variables.raw(self.variable) else {
            return Ok(None);
        };
        if let Some(text) = variables.file_overrides.get(self.variable) {
            return Ok(Some(FoundFile {
                name: setting.text,
                content: Content::InMemory(text),
            }));
        }
        let path = parse::expand_home(&setting.text);
        // A broken link counts as present, so that it is reported and not passed over.
        if path.symlink_metadata().is_ok() {
            return Ok(Some(FoundFile {
                name: setting.text,
                content: Content::OnDisk(path),
            }));
        }
        // A typing mistake in a path that somebody chose must not select the built-in copy.
        if !setting.is_default() {
            return Err(ConfigError::Invalid(format!(
                "{} names {}, which does not exist: \
                 create it, correct the path, or remove that setting",
                setting.origin, setting.text
            )));
        }
        Ok(self.built_in.map(|text| FoundFile {
            name: format!("built-in {}", setting.text),
            content: Content::InMemory(text),
        }))
    }
}

/// The outcome of reading a file, which is kept from the first time that it is needed.
pub(crate) struct Cached<T>(OnceLock<Result<T>>);

impl<T> Cached<T> {
    /// Returns the kept outcome. Only the first call runs `read`.
    pub fn get_or_read(&self, read: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.0.get_or_init(read).as_ref().map_err(Clone::clone)
    }
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

/// Reads a file that is in UTF-8, or in the encoding that its byte-order mark names. Every line end
/// becomes LF.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let unreadable = |problem: &str| {
        ConfigError::Invalid(format!("{} cannot be read: {problem}", path.display()))
    };
    let file = File::open(path).map_err(|cause| unreadable(&cause.to_string()))?;
    let decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    let max_bytes = MAX_FILE_MIB << 20;
    let mut text = String::new();
    match decoder.take(max_bytes + 1).read_to_string(&mut text) {
        Ok(length) if length as u64 > max_bytes => Err(unreadable(&format!(
            "it is over {MAX_FILE_MIB} MiB, the limit for a settings file"
        ))),
        Ok(_) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        Err(cause) if cause.kind() == ErrorKind::InvalidData => Err(unreadable("save it as UTF-8")),
        Err(cause) => Err(unreadable(&cause.to_string())),
    }
}
