//! AWS clients, built from configured keys alone, so that none falls back to a metadata address.

use af_model::text::{excerpt, with_causes};
use aws_sdk_sfn::error::{ProvideErrorMetadata, SdkError};

use crate::{Fault, FaultKind};

/// Every service's crate has the same builder, but no trait for it.
macro_rules! client {
    ($service:ident, $access:expr) => {{
        use secrecy::ExposeSecret;
        use $service::config::{BehaviorVersion, Credentials, Region, timeout::TimeoutConfig};

        let access: af_config::AwsAccess = $access;
        let token = access
            .session_token
            .map(|token| token.expose_secret().to_owned());
        let keys = Credentials::new(
            access.key_id.expose_secret(),
            access.secret_key.expose_secret(),
            token,
            None,
            "settings",
        );
        let mut config = $service::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(access.region))
            .credentials_provider(keys)
            .timeout_config(
                TimeoutConfig::builder()
                    .operation_attempt_timeout(std::time::Duration::from_secs(20))
                    .build(),
            );
        config.set_endpoint_url(
            access
                .endpoint
                .map(|url| url.as_str().trim_end_matches('/').to_owned()),
        );
        $service::Client::from_conf(config.build())
    }};
}
pub(crate) use client;

/// A refusal is the caller's to mend. Anything else may pass.
pub fn fault<E: ProvideErrorMetadata + std::error::Error + 'static>(
    doing: &str,
    error: &SdkError<E>,
) -> Fault {
    let is_refusal = error
        .raw_response()
        .is_some_and(|response| response.status().is_client_error());
    match error.code() {
        Some(code) if is_refusal && !code.contains("Throttl") => {
            FaultKind::Misconfigured.because(format!(
                "AWS refused to {doing}: {code}: {}",
                excerpt(error.message().unwrap_or_default(), "")
            ))
        }
        _ => FaultKind::Outage.because(format!(
            "AWS could not {doing}: {}",
            excerpt(&with_causes(error), "")
        )),
    }
}
