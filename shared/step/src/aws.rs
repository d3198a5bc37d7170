//! AWS clients. They are built from configured keys alone, so that none falls back to a metadata
//! address.

use std::time::Duration;

use af_remote::{excerpt, with_causes};
use aws_sdk_sfn::error::{ProvideErrorMetadata, SdkError};

use crate::{Fault, FaultKind};

/// The SDK retries a call whose attempt takes longer than this.
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);

/// Builds the client of a service's crate from an `AwsAccess`. Every such crate has the same
/// builder, but there is no trait for it.
macro_rules! client {
    ($service:ident, $access:expr) => {{
        use secrecy::ExposeSecret;
        use $service::config::{BehaviorVersion, Credentials, Region, timeout::TimeoutConfig};

        let access: af_config::AwsAccess = $access;
        let session_token = access.session_token.as_ref();
        let credentials = Credentials::new(
            access.key_id.expose_secret(),
            access.secret_key.expose_secret(),
            session_token.map(|token| token.expose_secret().to_owned()),
            None,
            "settings",
        );
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout($crate::aws::ATTEMPT_TIMEOUT)
            .build();
        let mut config = $service::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(access.region))
            .credentials_provider(credentials)
            .timeout_config(timeouts);
        if let Some(endpoint) = access.endpoint {
            config = config.endpoint_url(endpoint.as_str().trim_end_matches('/'));
        }
        $service::Client::from_conf(config.build())
    }};
}
pub(crate) use client;

/// Converts the SDK's error from an attempt to do `action`. A refusal is for the user to fix, and
/// anything else may pass.
pub fn fault<E: ProvideErrorMetadata + std::error::Error + 'static>(
    action: &str,
    error: &SdkError<E>,
) -> Fault {
    let response = error.raw_response();
    let is_client_error = response.is_some_and(|response| response.status().is_client_error());
    match error.code() {
        Some(code) if is_client_error && !code.contains("Throttl") => {
            let reason = excerpt(error.message().unwrap_or_default(), "");
            FaultKind::Misconfigured.because(format!("AWS refused to {action}: {code}: {reason}"))
        }
        _ => {
            let reason = excerpt(&with_causes(error), "");
            FaultKind::Outage.because(format!("AWS could not {action}: {reason}"))
        }
    }
}
