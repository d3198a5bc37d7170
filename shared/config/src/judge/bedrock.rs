//! Reads the settings of Amazon Bedrock.

use secrecy::SecretString;
use url::Url;

use super::openai::parse_other_vendors_url;
use super::profile::LlmProfile;
use super::{Endpoint, Target};
use crate::{AwsAccess, Result, parse};

/// Amazon Bedrock's Converse API.
#[derive(Clone, Debug)]
pub struct BedrockEndpoint {
    /// The region, such as `sa-east-1`.
    pub region: String,
    /// An address that replaces the region's own, such as that of a VPC endpoint.
    pub url: Option<Url>,
    /// How calls are authenticated.
    pub auth: BedrockAuth,
}

/// The credentials for Bedrock. There is no variant without any, so the SDK never has to look for
/// them, as it would at a metadata address.
#[derive(Clone, Debug)]
pub enum BedrockAuth {
    /// A Bedrock API key, which is sent as a bearer token.
    ApiKey(SecretString),
    /// The keys that sign each call. Lambda sets them from the function's role.
    Signature(Box<AwsAccess>),
}

/// Reads the settings of the provider `bedrock`.
pub(super) fn read(profile: &mut LlmProfile) -> Result<Target> {
    let variables = profile.variables;
    let auth = match profile.optional("api_key", parse::secret_token)? {
        Some(key) => BedrockAuth::ApiKey(key),
        None => {
            let context = "bedrock needs LLM_API_KEY, or else AWS keys: ";
            let access = variables.aws().map_err(|error| error.prefixed(context))?;
            BedrockAuth::Signature(Box::new(access))
        }
    };
    let own_url = profile.optional("base_url", parse_other_vendors_url)?;
    let url_of_all_services = variables.optional("AWS_ENDPOINT_URL", parse::http_url)?;
    Ok(Target {
        endpoint: Endpoint::Bedrock(BedrockEndpoint {
            region: variables.required("AWS_REGION", parse::name)?,
            url: own_url.or(url_of_all_services),
            auth,
        }),
        model: profile.required("model", parse::token)?,
    })
}
