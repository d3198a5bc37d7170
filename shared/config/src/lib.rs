//! Settings and the YAML files, checked into typed values.
//!
//! [`Settings`] holds the variables that every command needs. Each file is read by its own method
//! on it, so that a step reads only what it uses and a broken file stops only those who need it.

mod agents;
mod aws;
mod credentials;
mod database;
mod dotenv;
mod files;
mod identity;
mod judge;
mod oci;
mod rubrics;
mod settings;
mod stores;
mod trace_profiles;
mod tree;
mod values;
mod variables;
mod yaml;

use af_model::fault::{Fault, FaultKind};
pub use agents::Agent;
pub use aws::AwsAccess;
pub use credentials::LangfuseAccess;
pub use database::{Database, OracleAccess, OracleDriver};
pub use files::ConfigFile;
pub use identity::IdentityKey;
pub use judge::{Api, Billing, Endpoint, JudgeSettings, OciChat, OciFormat, Provider};
pub use oci::{Material, OciAuth, PrivateKey};
pub use settings::Settings;
pub use stores::{Destination, Location};
pub use trace_profiles::{FrameworkProfile, GenericProfile, Place, TraceProfiles};
pub use variables::{Shown, Variables};

/// A setting that cannot be used. The message names where it is and what to do, and never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Invalid(String),
}

impl ConfigError {
    /// The same error, with `context` before it.
    fn after(self, context: &str) -> Self {
        match self {
            Self::Missing(message) => Self::Missing(format!("{context}{message}")),
            Self::Invalid(message) => Self::Invalid(format!("{context}{message}")),
        }
    }
}

impl From<ConfigError> for Fault {
    fn from(error: ConfigError) -> Self {
        FaultKind::Misconfigured.because(error.to_string())
    }
}

pub type Result<T> = std::result::Result<T, ConfigError>;

#[cfg(test)]
mod tests;
