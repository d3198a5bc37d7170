//! The error for a setting that cannot be used.

use af_model::fault::{Fault, FaultKind};

/// A setting that cannot be used. The message says where it is and what to do, and never holds a
/// secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    /// Something is not set up yet, which is normal in a new folder.
    #[error("{0}")]
    Missing(String),
    /// Something is written wrongly.
    #[error("{0}")]
    Invalid(String),
}

impl ConfigError {
    /// Puts `prefix` in front of the message.
    pub(crate) fn prefixed(self, prefix: &str) -> Self {
        match self {
            Self::Missing(message) => Self::Missing(format!("{prefix}{message}")),
            Self::Invalid(message) => Self::Invalid(format!("{prefix}{message}")),
        }
    }
}

impl From<ConfigError> for Fault {
    fn from(error: ConfigError) -> Self {
        FaultKind::Misconfigured.because(error.to_string())
    }
}

/// The result of reading a setting.
pub type Result<T> = std::result::Result<T, ConfigError>;
