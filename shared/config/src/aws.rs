//! Reads the keys for AWS. They come only from variables, which Lambda sets from the function's
//! role, so no client ever asks a metadata address for them.

use secrecy::SecretString;
use url::Url;

use crate::{Network, Result, Variables, parse};

/// What a client needs to call AWS.
#[derive(Clone, Debug)]
pub struct AwsAccess {
    /// The access key's id.
    pub key_id: SecretString,
    /// The access key's secret.
    pub secret_key: SecretString,
    /// The token that comes with temporary keys.
    pub session_token: Option<SecretString>,
    /// The region, such as `sa-east-1`.
    pub region: String,
    /// An address that replaces every service's own, such as an emulator's.
    pub endpoint: Option<Url>,
    /// The proxies and certificate authorities.
    pub network: Network,
}

impl Variables {
    /// Returns the keys for AWS. It is a method of `Variables` because a function needs the keys to
    /// read its secrets, before it can make its `Settings`.
    pub fn aws(&self) -> Result<AwsAccess> {
        Ok(AwsAccess {
            key_id: self.required("AWS_ACCESS_KEY_ID", parse::secret_token)?,
            secret_key: self.required("AWS_SECRET_ACCESS_KEY", parse::secret_token)?,
            session_token: self.optional("AWS_SESSION_TOKEN", parse::secret_token)?,
            region: self.required("AWS_REGION", parse::name)?,
            endpoint: self.optional("AWS_ENDPOINT_URL", parse::http_url)?,
            network: self.network()?,
        })
    }
}
