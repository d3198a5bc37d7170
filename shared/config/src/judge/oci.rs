//! Reads the settings of OCI Generative AI, which has an OpenAI-compatible route and its own.

use url::Url;

use super::oci_auth::{self, OciAuth};
use super::openai::{self, OpenAiEndpoint};
use super::profile::{LlmProfile, missing};
use super::{Endpoint, Target};
use crate::parse::{self, Parsed};
use crate::{Result, Variables};

const OPENAI_BASE_PATH: &str = "/openai/v1";
const NATIVE_CHAT_PATH: &str = "/20231130/actions/chat";
/// The id of a dedicated endpoint starts so. People also give one as the model's name.
const ENDPOINT_ID_PREFIX: &str = "ocid1.generativeaiendpoint";
/// The profile keys that the OpenAI-compatible route takes as headers, each with its header.
const OPENAI_ROUTE_HEADERS: [(&str, &str); 2] = [
    ("compartment_id", "opc-compartment-id"),
    ("project_ocid", "openai-project"),
];

af_model::spelled_enum! {
    /// The shape of a request on OCI's own route, which depends on the model's family.
    pub enum OciFormat {
        /// The shape for every model but Cohere's.
        Generic = "GENERIC",
        /// The shape for most of Cohere's models.
        Cohere = "COHERE",
        /// The shape for Cohere's vision and reasoning models.
        CohereV2 = "COHEREV2",
    }
}

impl OciFormat {
    fn of_model(model: &str) -> Self {
        if model.starts_with("cohere.command-a-vision")
            || model.starts_with("cohere.command-a-reasoning")
        {
            Self::CohereV2
        } else if model.starts_with("cohere.") {
            Self::Cohere
        } else {
            Self::Generic
        }
    }
}

/// OCI Generative AI's own chat route.
#[derive(Clone, Debug)]
pub struct OciEndpoint {
    /// The whole address of the chat route.
    pub url: Url,
    /// The compartment that the calls belong to.
    pub compartment_id: String,
    /// The id of a dedicated endpoint. Without one, the model is served on demand.
    pub endpoint_id: Option<String>,
    /// The shape of the requests.
    pub format: OciFormat,
    /// How requests are signed.
    pub auth: OciAuth,
}

/// Reads the settings of the provider `oci_openai`.
pub(super) fn read_openai_route(profile: &mut LlmProfile) -> Result<Target> {
    let api_key = profile.optional("api_key", parse::secret_token)?;
    let base_url = profile.optional("base_url", openai::parse_other_vendors_url)?;
    if api_key.is_none() {
        return Err(missing("api_key"));
    }
    let mut base_url = or_regional_url(base_url, profile.variables, None)?;
    if base_url.path() == "/" {
        base_url.set_path(OPENAI_BASE_PATH);
    }
    let mut headers = Vec::new();
    for (key, header) in OPENAI_ROUTE_HEADERS {
        if let Some(value) = profile.optional(key, parse::token)? {
            headers.push((header, value));
        }
    }
    Ok(Target {
        endpoint: Endpoint::OpenAi(OpenAiEndpoint {
            url: openai::chat_url(base_url),
            api_key,
            auth_header: None,
            // OCI rejects a key that it does not know without saying which.
            may_take_cache_hints: false,
            headers,
        }),
        model: profile.required("model", parse::text)?,
    })
}

/// Reads the settings of the provider `oci_sdk`.
pub(super) fn read_native_route(profile: &mut LlmProfile) -> Result<Target> {
    let base_url = profile.optional("base_url", parse_bare_host)?;
    let sign_in = oci_auth::read(profile.variables)?;
    let mut url = or_regional_url(base_url, profile.variables, sign_in.region.as_deref())?;
    url.set_path(NATIVE_CHAT_PATH);

    let model = profile.optional("model", parse::token)?;
    let mut endpoint_id = profile.optional("endpoint_id", parse::token)?;
    let model_name = model.as_deref().unwrap_or_default();
    if endpoint_id.is_none() && model_name.starts_with(ENDPOINT_ID_PREFIX) {
        endpoint_id = model.clone();
    }
    let usual_format = OciFormat::of_model(model_name);
    // A dedicated endpoint decides which model answers, so verdicts are recorded under its id.
    let Some(recorded_name) = endpoint_id.clone().or(model) else {
        return Err(missing("model"));
    };

    let compartment_id = profile.required("compartment_id", parse::token)?;
    let format = profile.optional("api_format", str::parse)?;
    Ok(Target {
        endpoint: Endpoint::Oci(Box::new(OciEndpoint {
            url,
            compartment_id,
            endpoint_id,
            format: format.unwrap_or(usual_format),
            auth: sign_in.auth,
        })),
        model: recorded_name,
    })
}

/// Returns `base_url`, or else the address in `OCI_REGION`, or else the one in `sign_in_region`.
fn or_regional_url(
    base_url: Option<Url>,
    variables: &Variables,
    sign_in_region: Option<&str>,
) -> Result<Url> {
    let in_chosen_region = variables.optional("OCI_REGION", regional_url)?;
    if let Some(url) = base_url.or(in_chosen_region) {
        return Ok(url);
    }
    match sign_in_region.map(regional_url) {
        Some(Ok(url)) => Ok(url),
        Some(Err(_)) | None => Err(missing("base_url")),
    }
}

fn regional_url(region: &str) -> Parsed<Url> {
    let region = parse::name(region)?;
    parse::http_url(&format!(
        "https://inference.generativeai.{region}.oci.oraclecloud.com"
    ))
}

fn parse_bare_host(text: &str) -> Parsed<Url> {
    let url = openai::parse_other_vendors_url(text)?;
    if url.path() != "/" {
        return Err("oci_sdk takes the bare host, with no /openai/v1 or other path".to_owned());
    }
    Ok(url)
}
