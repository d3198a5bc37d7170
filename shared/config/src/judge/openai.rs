//! Reads the settings of a service that speaks OpenAI's chat completions.

use secrecy::SecretString;
use url::Url;

use super::profile::LlmProfile;
use super::{Endpoint, Target};
use crate::{Result, parse};

const CHAT_ROUTE: &str = "/chat/completions";

/// A service that speaks OpenAI's chat completions.
#[derive(Clone, Debug)]
pub struct OpenAiEndpoint {
    /// The whole address of the chat route.
    pub url: Url,
    /// The bearer token. A local server may need none.
    pub api_key: Option<SecretString>,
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
