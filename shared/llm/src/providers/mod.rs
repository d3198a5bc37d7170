//! The providers, with one module for each wire format. A new one goes here.

mod mock;
mod oci;
mod openai;

use af_config::{Endpoint, JudgeSettings};
use af_model::fault::Result;

use self::mock::Mock;
use self::oci::Oci;
use self::openai::OpenAi;
use crate::http::HttpProvider;
use crate::provider::Provider;

/// Makes the provider that speaks to the judge's endpoint.
pub fn for_judge(judge: &JudgeSettings) -> Result<Box<dyn Provider>> {
    match &judge.endpoint {
        Endpoint::OpenAi(endpoint) => {
            let protocol = OpenAi::new(endpoint, &judge.model);
            Ok(Box::new(HttpProvider::new(protocol, judge)?))
        }
        Endpoint::Oci(endpoint) => {
            let protocol = Oci::new(endpoint, &judge.model);
            Ok(Box::new(HttpProvider::new(protocol, judge)?))
        }
        Endpoint::Mock => Ok(Box::new(Mock)),
    }
}
