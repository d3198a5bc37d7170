//! The providers, with one module for each wire format. A new one goes here.

pub mod anthropic;
pub mod bedrock;
mod mock;
mod oci;
pub mod openai;

use af_config::{Endpoint, JudgeSettings, ServiceTier};
use af_model::fault::Result;
use reqwest::RequestBuilder;

use self::anthropic::Anthropic;
use self::bedrock::Bedrock;
use self::mock::Mock;
use self::oci::Oci;
use self::openai::OpenAi;
use crate::flex::FlexFallback;
use crate::http::{HttpService, Protocol};
use crate::provider::Provider;
use crate::service::Adaptive;

/// Makes the provider that speaks to the judge's endpoint, on the tier that the settings choose.
pub fn for_judge(judge: &JudgeSettings) -> Result<Box<dyn Provider>> {
    let provider = for_endpoint(judge)?;
    if judge.tier == ServiceTier::Standard {
        return Ok(provider);
    }
    if !matches!(judge.endpoint, Endpoint::OpenAi(_) | Endpoint::Bedrock(_)) {
        let kind = judge.provider;
        tracing::warn!("`service_tier` is not sent to the judge, because {kind} has no flex tier");
        return Ok(provider);
    }
    Ok(Box::new(FlexFallback::new(provider, judge.retry_timeout)))
}

fn for_endpoint(judge: &JudgeSettings) -> Result<Box<dyn Provider>> {
    let model = &judge.model;
    match &judge.endpoint {
        Endpoint::OpenAi(endpoint) => over_http(OpenAi::new(endpoint, model), judge),
        Endpoint::Anthropic(endpoint) => over_http(Anthropic::new(endpoint, model), judge),
        Endpoint::Oci(endpoint) => over_http(Oci::new(endpoint, model), judge),
        Endpoint::Bedrock(endpoint) => {
            let service = Bedrock::new(endpoint, judge)?;
            Ok(Box::new(Adaptive::new(service, judge)))
        }
        Endpoint::Mock => Ok(Box::new(Mock)),
    }
}

fn over_http(
    protocol: impl Protocol + 'static,
    judge: &JudgeSettings,
) -> Result<Box<dyn Provider>> {
    let service = HttpService::new(protocol, judge)?;
    Ok(Box::new(Adaptive::new(service, judge)))
}

/// Puts `key` in a request's `header`. In `authorization`, it is a bearer token.
fn with_key(request: RequestBuilder, header: &str, key: &str) -> RequestBuilder {
    if header == "authorization" {
        request.bearer_auth(key)
    } else {
        request.header(header, key)
    }
}
