//! Settings and the YAML files, checked into typed values.
//!
//! [`Settings`] holds the variables that every command needs. Each file is read by its own method
//! on it, so that a step reads only what it uses and a broken file stops only those who need it.

mod agents;
mod credentials;
mod dotenv;
mod files;
mod identity;
mod judge;
mod settings;
mod stores;
mod trace_profiles;
mod values;
mod variables;
mod yaml;

pub use agents::Agent;
pub use credentials::LangfuseAccess;
pub use files::ConfigFile;
pub use identity::IdentityKey;
pub use judge::{Endpoint, JudgeSettings, Provider, Rubrics};
pub use settings::Settings;
pub use stores::{Destination, Location, S3Access};
pub use trace_profiles::{FrameworkProfile, GenericProfile, Place, TraceProfiles};
pub use variables::{Shown, Variables};

/// A setting that cannot be used. The message names where it is and what to do, and never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

pub type Result<T> = std::result::Result<T, ConfigError>;

#[cfg(test)]
mod tests;
