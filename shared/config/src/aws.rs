//! The keys for AWS. They come only from variables, which Lambda sets from the function's role.

use secrecy::SecretString;
use url::Url;

use crate::{Result, Variables, values};

#[derive(Clone, Debug)]
pub struct AwsAccess {
    pub key_id: SecretString,
    pub secret_key: SecretString,
    pub session_token: Option<SecretString>,
    pub region: String,
    /// Replaces every service's own address.
    pub endpoint: Option<Url>,
}

impl Variables {
    pub fn aws(&self) -> Result<AwsAccess> {
        Ok(AwsAccess {
            key_id: self.required("AWS_ACCESS_KEY_ID", values::token)?.into(),
            secret_key: self
                .required("AWS_SECRET_ACCESS_KEY", values::token)?
                .into(),
            session_token: self
                .optional("AWS_SESSION_TOKEN", values::token)?
                .map(Into::into),
            region: self.required("AWS_REGION", values::name)?,
            endpoint: self.optional("AWS_ENDPOINT_URL", values::http_url)?,
        })
    }
}
