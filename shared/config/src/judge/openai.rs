//! Reads the settings of a service that speaks OpenAI's chat completions.

use secrecy::SecretString;
use url::Url;

use super::profile::LlmProfile;
use super::{Endpoint, Target};
use crate::Result;
use crate::parse::{self, Parsed};

const CHAT_ROUTE: &str = "/chat/completions";

/// A service that speaks OpenAI's chat completions.
#[derive(Clone, Debug)]
pub struct OpenAiEndpoint {
    /// The whole address of the chat route.
    pub url: Url,
    /// The key. A local server may need none.
    pub api_key: Option<SecretString>,
    /// The header that holds the key, if it is not sent as a bearer token.
    pub auth_header: Option<String>,
    /// Whether to try sending hints for the prompt cache.
    pub may_take_cache_hints: bool,
    /// The name and the value of each further header to send. None of them is a secret.
    pub headers: Vec<(&'static str, String)>,
}

/// Reads the settings of the provider `openai_compatible`.
pub(super) fn read_compatible(profile: &mut LlmProfile) -> Result<Target> {
    let api_key = profile.optional("api_key", parse::secret_token)?;
    let base_url = profile.required("base_url", parse::http_url)?;
    Ok(Target {
        endpoint: Endpoint::OpenAi(OpenAiEndpoint {
            url: chat_url(base_url),
            api_key,
            auth_header: profile.optional("auth_header", parse::header_name)?,
            may_take_cache_hints: true,
            headers: Vec::new(),
        }),
        model: profile.required("model", parse::text)?,
    })
}

/// Adds the chat route to a base address, unless somebody has already written it there.
pub(super) fn chat_url(mut url: Url) -> Url {
    let base_path = url.path().trim_end_matches('/');
    let path = format!("{}{CHAT_ROUTE}", base_path.trim_end_matches(CHAT_ROUTE));
    url.set_path(&path);
    url
}

/// Parses the address of a provider that OpenAI does not serve. The starter `.env` holds OpenAI's,
/// and if that were left in, OpenAI would be sent the other vendor's key.
pub(super) fn parse_other_vendors_url(text: &str) -> Parsed<Url> {
    let url = parse::http_url(text)?;
    if url.host_str() == Some("api.openai.com") {
        return Err("it is OpenAI's address. Remove it to use this provider's own".to_owned());
    }
    Ok(url)
}
