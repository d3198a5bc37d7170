//! Reads variables and YAML files, and checks them into typed values.
//!
//! [`Variables`] holds the unchecked text from the environment and `.env`. [`Settings`] is made
//! from it once, at the edge of a program: in a command, or in a function's handler. That edge asks
//! it for the typed value that each part needs, such as [`JudgeSettings`] or [`Database`], and
//! passes only that on. A library crate never takes `Settings`.
//!
//! A configuration file is read when it is first needed, and at most once for a `Settings` and its
//! clones. A broken file therefore stops only those who need it. A file that holds a key is read
//! again whenever the key is asked for, because a platform can replace it at any time.
//!
//! To add a variable, list it in `variables/catalog.rs`, read it in the module of its subject, and
//! describe it in `docs/configuration.md`.

#![warn(missing_docs)]

mod agent_judge;
mod agents;
mod aws;
mod credentials;
mod database;
mod dimensions;
mod error;
mod files;
mod identity;
mod judge;
mod masking;
mod monitor;
mod network;
mod notify;
mod parse;
mod preparation;
mod raw;
mod rubrics;
mod settings;
mod stores;
mod trace_filter;
mod trace_profiles;
mod variables;
mod yaml;

pub use agent_judge::chosen_keys;
pub use agents::Agent;
pub use aws::AwsAccess;
pub use credentials::LangfuseAccess;
pub use database::{Database, OracleAccess, OracleDriver};
pub use error::{ConfigError, Result};
pub use files::ConfigFile;
pub use identity::IdentityKey;
pub use judge::{
    AnthropicEndpoint, BedrockAuth, BedrockEndpoint, Billing, Endpoint, ExtraHeader, JudgeSettings,
    OciAuth, OciEndpoint, OciFormat, OpenAiEndpoint, PrivateKey, ProviderKind, RateLimits,
    Sampling, SecretSource, ServiceTier,
};
pub use monitor::MonitorSettings;
pub use network::Network;
pub use notify::{NotifyFormat, Webhook};
pub use raw::Shown;
pub use settings::Settings;
pub use stores::{Destination, Location};
pub use trace_profiles::{
    DateOrder, FrameworkProfile, GenericProfile, Place, Term, TraceProfiles, Vocabulary,
};
pub use variables::Variables;

#[cfg(test)]
mod tests;
