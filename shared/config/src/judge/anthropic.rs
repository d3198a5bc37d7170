//! Reads the settings of Anthropic's Messages API.

use secrecy::SecretString;
use url::Url;

use super::openai::parse_other_vendors_url;
use super::profile::LlmProfile;
use super::{Endpoint, Target};
use crate::{ConfigError, Result, parse};

const DEFAULT_BASE_URL: &str = "https://api.anthropic.com";

/// Anthropic's Messages API, or a service that speaks it.
#[derive(Clone, Debug)]
pub struct AnthropicEndpoint {
    /// The whole address of the messages route.
    pub url: Url,
    /// The API key.
    pub api_key: SecretString,
    /// The header that holds the key, if it is not `x-api-key`.
    pub auth_header: Option<String>,
}

/// Reads the settings of the provider `anthropic`.
pub(super) fn read(profile: &mut LlmProfile) -> Result<Target> {
    let base_url = match profile.optional("base_url", parse_other_vendors_url)? {
        Some(url) => url,
        None => parse::http_url(DEFAULT_BASE_URL).map_err(ConfigError::Invalid)?,
    };
    Ok(Target {
        endpoint: Endpoint::Anthropic(AnthropicEndpoint {
            url: messages_url(base_url),
            api_key: profile.required("api_key", parse::secret_token)?,
            auth_header: profile.optional("auth_header", parse::header_name)?,
        }),
        model: profile.required("model", parse::text)?,
    })
}

/// Adds the messages route to a base address, or the part of it that is not there yet.
fn messages_url(mut url: Url) -> Url {
    let base_path = url
        .path()
        .trim_end_matches('/')
        .trim_end_matches("/messages")
        .trim_end_matches("/v1");
    url.set_path(&format!("{base_path}/v1/messages"));
    url
}
