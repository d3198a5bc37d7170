//! Reads the judge's settings from the chosen LLM profile, and from the variables for whatever the
//! profile leaves out.
//!
//! A new provider needs a variant of [`ProviderKind`], and an arm in [`read_target`] that reads its
//! settings. If it has its own wire format, it also needs a variant of [`Endpoint`] and a module
//! beside `openai.rs`. The documentation of the `af-llm` crate has the remaining steps.

mod anthropic;
mod bedrock;
mod billing;
mod oci;
mod oci_auth;
mod openai;
mod profile;
mod sampling;
mod tier;

use std::time::Duration;

use secrecy::SecretString;

pub use self::anthropic::AnthropicEndpoint;
pub use self::bedrock::{BedrockAuth, BedrockEndpoint};
pub use self::billing::Billing;
pub use self::oci::{OciEndpoint, OciFormat};
pub use self::oci_auth::{OciAuth, PrivateKey, SecretSource};
pub use self::openai::OpenAiEndpoint;
use self::profile::LlmProfile;
pub use self::sampling::Sampling;
pub use self::tier::ServiceTier;
use crate::yaml::Document;
use crate::{ConfigFile, Network, Result, Settings, Shown, parse};

/// This is several times the length of a verdict. The judge raises it for a model that needs more.
const DEFAULT_MAX_TOKENS: usize = 1000;

af_model::spelled_enum! {
    /// The kind of service that runs the judge's model, as `LLM_PROVIDER` names it.
    pub enum ProviderKind {
        /// Any service that speaks OpenAI's chat completions.
        OpenAiCompatible = "openai_compatible",
        /// Anthropic's Messages API.
        Anthropic = "anthropic",
        /// Amazon Bedrock's Converse API.
        Bedrock = "bedrock",
        /// OCI Generative AI, through its OpenAI-compatible route and an API key.
        OciOpenAi = "oci_openai",
        /// OCI Generative AI, through its own route and signed requests.
        OciSdk = "oci_sdk",
        /// A stand-in that needs no model, and whose scores mean nothing.
        Mock = "mock",
    }
}

/// Where calls go and how they are authenticated. There is one variant for each wire format, so
/// several kinds of provider can share one.
#[derive(Clone, Debug)]
pub enum Endpoint {
    /// A service that speaks OpenAI's chat completions.
    OpenAi(OpenAiEndpoint),
    /// Anthropic's Messages API.
    Anthropic(AnthropicEndpoint),
    /// Amazon Bedrock's Converse API.
    Bedrock(BedrockEndpoint),
    /// OCI Generative AI's own chat route.
    Oci(Box<OciEndpoint>),
    /// No service is called.
    Mock,
}

impl Endpoint {
    /// Returns the keys that calls carry, which a service could echo in an error.
    pub fn secrets(&self) -> Vec<SecretString> {
        match self {
            Self::OpenAi(endpoint) => Vec::from_iter(endpoint.api_key.clone()),
            Self::Anthropic(endpoint) => vec![endpoint.api_key.clone()],
            Self::Bedrock(endpoint) => match &endpoint.auth {
                BedrockAuth::ApiKey(key) => vec![key.clone()],
                BedrockAuth::Signature(access) => Vec::from_iter(access.session_token.clone()),
            },
            Self::Oci(_) | Self::Mock => Vec::new(),
        }
    }
}

/// Everything that is needed to call the judge.
#[derive(Clone, Debug)]
pub struct JudgeSettings {
    /// The kind of service.
    pub provider: ProviderKind,
    /// Where calls go, and how they are authenticated.
    pub endpoint: Endpoint,
    /// The headers that the team adds to every call.
    pub headers: Vec<ExtraHeader>,
    /// The proxies and certificate authorities.
    pub network: Network,
    /// The class of service that calls ask for.
    pub tier: ServiceTier,
    /// The model's name. Verdicts are recorded under it.
    pub model: String,
    /// The parameters that shape the model's replies.
    pub sampling: Sampling,
    /// The first limit on the tokens of a reply. It is raised if a reply reaches it.
    pub max_tokens: usize,
    /// How long one call may take.
    pub call_timeout: Duration,
    /// How often a call may fail, while the service is up, before its verdict is left unscored.
    pub max_attempts: usize,
    /// How long the service is retried while it is down, before the run fails.
    pub retry_timeout: Duration,
    /// The team's limits on how fast calls are made.
    pub limits: RateLimits,
    /// The prices, and the budget for a run.
    pub billing: Billing,
    /// The values above and their origins, for `show-config`. Prices are left out.
    pub shown: Vec<Shown>,
}

/// A header that a team adds to every call, as a gateway may demand.
#[derive(Clone, Debug)]
pub struct ExtraHeader {
    /// The name, in lower case.
    pub name: String,
    /// The value, which may be a key.
    pub value: SecretString,
}

/// Limits that a team sets to leave some of a quota for other work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateLimits {
    /// The largest number of calls in flight.
    pub max_concurrency: usize,
    /// The largest number of calls in a minute.
    pub max_requests_per_minute: Option<usize>,
    /// The largest number of tokens in a minute.
    pub max_tokens_per_minute: Option<usize>,
}

impl JudgeSettings {
    /// Returns a text of all the settings here that decide a verdict: the model, and the sampling
    /// parameters that are set. The judge's digest is made from it.
    ///
    /// Digests are stored, so the text for given settings must never change. An unset parameter is
    /// left out, so that adding a parameter does not change it.
    pub fn digest_text(&self) -> String {
        // Every field is named, so that a new one does not compile until it has been placed.
        let Self {
            model,
            sampling,
            // A model gives the same verdicts by whichever route it is reached.
            provider: _,
            endpoint: _,
            headers: _,
            network: _,
            tier: _,
            // A reply that reaches this limit is never used. It is asked for again with more.
            max_tokens: _,
            // These decide whether and when a verdict is had, but not what it says.
            call_timeout: _,
            max_attempts: _,
            retry_timeout: _,
            limits: _,
            billing: _,
            shown: _,
        } = self;
        let mut fields = sampling.parameters();
        fields.insert("model".to_owned(), model.as_str().into());
        fields.sort_keys();
        serde_json::Value::Object(fields).to_string()
    }
}

/// The part of the judge's settings that each provider reads in its own way.
struct Target {
    endpoint: Endpoint,
    model: String,
}

fn read_target(provider: ProviderKind, profile: &mut LlmProfile) -> Result<Target> {
    match provider {
        ProviderKind::OpenAiCompatible => openai::read_compatible(profile),
        ProviderKind::Anthropic => anthropic::read(profile),
        ProviderKind::Bedrock => bedrock::read(profile),
        ProviderKind::OciOpenAi => oci::read_openai_route(profile),
        ProviderKind::OciSdk => oci::read_native_route(profile),
        ProviderKind::Mock => Ok(Target {
            endpoint: Endpoint::Mock,
            model: provider.to_string(),
        }),
    }
}

fn read_provider(profile: &mut LlmProfile) -> Result<ProviderKind> {
    let provider = profile.optional("provider", str::parse)?;
    Ok(provider.unwrap_or(ProviderKind::OpenAiCompatible))
}

impl Settings {
    /// Returns everything that is needed to call the judge.
    pub fn judge(&self) -> Result<JudgeSettings> {
        let mut profile = self.llm_profile()?;
        let provider = read_provider(&mut profile)?;
        let Target { endpoint, model } = read_target(provider, &mut profile)?;
        let sampling = Sampling::read(&mut profile)?;
        let max_requests_per_minute =
            profile.optional("max_requests_per_minute", parse::integer(1..=1_000_000_000))?;
        let max_tokens_per_minute =
            profile.optional("max_tokens_per_minute", parse::integer(100..=1_000_000_000))?;
        let max_tokens = profile.optional("max_tokens", parse::integer(1..=1_000_000))?;
        let call_timeout = profile.required("timeout_seconds", parse::seconds(0.1..=3600.0))?;
        let max_concurrency = profile.required("max_concurrency", parse::integer(1..=4096))?;
        Ok(JudgeSettings {
            provider,
            endpoint,
            headers: profile.headers()?,
            network: self.variables.network()?,
            tier: ServiceTier::read(&mut profile)?,
            model,
            sampling,
            max_tokens: max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
            call_timeout,
            max_attempts: self.max_attempts,
            retry_timeout: self.retry_timeout,
            limits: RateLimits {
                max_concurrency,
                max_requests_per_minute,
                max_tokens_per_minute,
            },
            billing: self.billing()?,
            shown: profile.into_shown(),
        })
    }

    /// Returns the kind of provider. Unlike [`Settings::judge`], it needs no address or key.
    pub fn judge_provider(&self) -> Result<ProviderKind> {
        read_provider(&mut self.llm_profile()?)
    }

    /// Returns the prices and the budget. Unlike [`Settings::judge`], it needs no address or key.
    pub fn billing(&self) -> Result<Billing> {
        Billing::read(&mut self.llm_profile()?)
    }

    /// Returns the key of the chosen LLM profile that overrules `variable`, if there is one.
    pub fn profile_key_over(&self, variable: &str) -> Result<Option<&'static str>> {
        Ok(self.llm_profile()?.key_overruling(variable))
    }

    fn llm_profile(&self) -> Result<LlmProfile<'_>> {
        let load = || Document::load(ConfigFile::LLM_PROFILES, &self.variables);
        let document = self.files.llm_profiles.get_or_read(load)?;
        LlmProfile::choose(document, &self.variables)
    }
}
