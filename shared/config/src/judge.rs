//! The judge: its model and its prices, from the LLM profile over the variables.

use std::time::Duration;

use af_model::spend::{Budget, Prices};
use secrecy::SecretString;
use serde_json::{Map, Value};
use url::Url;

use crate::files::ConfigFile;
use crate::values::{self, Parsed};
use crate::variables::{Given, Shown};
use crate::yaml::{Document, Fields};
use crate::{ConfigError, OciAuth, Result, Settings};

/// Profile keys that a variable can give too.
const OVER_VARIABLES: [(&str, &str); 15] = [
    ("provider", "LLM_PROVIDER"),
    ("model", "LLM_MODEL"),
    ("base_url", "LLM_BASE_URL"),
    ("api_key", "LLM_API_KEY"),
    ("timeout_seconds", "LLM_TIMEOUT_SECONDS"),
    ("max_concurrency", "LLM_MAX_CONCURRENCY"),
    ("max_requests_per_minute", "LLM_MAX_REQUESTS_PER_MINUTE"),
    ("max_tokens_per_minute", "LLM_MAX_TOKENS_PER_MINUTE"),
    ("input_price", "LLM_INPUT_PRICE"),
    ("cached_input_price", "LLM_CACHED_INPUT_PRICE"),
    ("output_price", "LLM_OUTPUT_PRICE"),
    ("compartment_id", "OCI_COMPARTMENT_ID"),
    ("endpoint_id", "OCI_GENAI_ENDPOINT_ID"),
    ("api_format", "OCI_GENAI_API_FORMAT"),
    ("project_ocid", "OCI_GENAI_PROJECT_OCID"),
];
/// Profile keys that go into the request as they are, unless the model refuses them.
const TUNING: [&str; 6] = [
    "temperature",
    "top_p",
    "frequency_penalty",
    "presence_penalty",
    "seed",
    "reasoning_effort",
];
const DEFAULT_MAX_TOKENS: usize = 1000;

af_model::spelled_enum! {
    pub enum Provider {
        OpenAiCompatible = "openai_compatible",
        OciOpenAi = "oci_openai",
        OciSdk = "oci_sdk",
        Mock = "mock",
    }
}

af_model::spelled_enum! {
    /// The shape of a native OCI request, which depends on the model's family.
    pub enum OciFormat {
        Generic = "GENERIC",
        Cohere = "COHERE",
        CohereV2 = "COHEREV2",
    }
}

#[derive(Clone, Debug)]
pub enum Api {
    OpenAi(Endpoint),
    Oci(Box<OciChat>),
    Mock,
}

/// OCI Generative AI's own chat route.
#[derive(Clone, Debug)]
pub struct OciChat {
    pub url: Url,
    pub compartment_id: String,
    /// A dedicated endpoint. Without one, the model is served on demand.
    pub endpoint_id: Option<String>,
    pub format: OciFormat,
    pub auth: OciAuth,
}

/// A service that speaks OpenAI's chat completions.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub url: Url,
    pub api_key: Option<SecretString>,
    pub headers: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug)]
pub struct JudgeSettings {
    pub provider: Provider,
    pub model: String,
    pub api: Api,
    pub max_tokens: usize,
    pub tuning: Map<String, Value>,
    pub timeout: Duration,
    pub max_concurrency: usize,
    pub max_requests_per_minute: Option<usize>,
    pub max_tokens_per_minute: Option<usize>,
    pub shown: Vec<Shown>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Billing {
    pub prices: Option<Prices>,
    pub budget: Budget,
}

/// The chosen profile, read over the variables, noting where each value came from.
struct Profile<'a> {
    settings: &'a Settings,
    fields: Fields<'a>,
    shown: Vec<Shown>,
}

impl<'a> Profile<'a> {
    fn chosen(settings: &'a Settings, document: &'a Document) -> Result<Self> {
        let profiles = document.section("profiles")?.entries()?;
        let chosen = settings.variables.required("LLM_PROFILE", |name| {
            profiles
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, node)| node)
                .ok_or_else(|| {
                    let names: Vec<_> = profiles.iter().map(|(name, _)| *name).collect();
                    format!(
                        "LLM_PROFILE must name a profile in {}, which has: {}",
                        document.name,
                        names.join(", ")
                    )
                })
        })?;
        let keys = [
            &OVER_VARIABLES.map(|(key, _)| key)[..],
            &TUNING,
            &["max_tokens"],
        ]
        .concat();
        Ok(Self {
            settings,
            fields: chosen.fields(&keys)?,
            shown: Vec::new(),
        })
    }

    fn provider(&mut self) -> Result<Provider> {
        Ok(self
            .optional("provider", str::parse)?
            .unwrap_or(Provider::OpenAiCompatible))
    }

    fn optional<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Parsed<T>,
    ) -> Result<Option<T>> {
        let given = match self.fields.get(key) {
            Some(node) => Some(Given {
                secret: key == "api_key",
                ..node.given()?
            }),
            None => variable_for(key).and_then(|variable| self.settings.variables.given(variable)),
        };
        self.shown
            .extend(given.as_ref().map(|given| given.show(key)));
        given.map(|given| given.parse(parse)).transpose()
    }

    fn required<T>(&mut self, key: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Result<T> {
        self.optional(key, parse)?.ok_or_else(|| missing(key))
    }

    fn or_regional(&self, url: Option<Url>, region: Option<String>) -> Result<Option<Url>> {
        let regional = |region: &str| {
            values::http_url(&format!(
                "https://inference.generativeai.{}.oci.oraclecloud.com",
                values::name(region)?
            ))
        };
        let chosen = self.settings.variables.optional("OCI_REGION", regional)?;
        Ok(url.or(chosen).or_else(|| regional(&region?).ok()))
    }

    /// The route, and the name under which its verdicts are recorded.
    fn oci_chat(&mut self) -> Result<(OciChat, String)> {
        let (auth, region) = self.settings.variables.oci_auth()?;
        let origin = |text: &str| match values::http_url(text)? {
            url if url.path() == "/" => Ok(url),
            _ => Err("oci_sdk takes the bare host, with no /openai/v1 or other path".to_owned()),
        };
        let url = self.optional("base_url", origin)?;
        let mut url = self
            .or_regional(url, region)?
            .ok_or_else(|| missing("base_url"))?;
        url.set_path("/20231130/actions/chat");

        let model = self.optional("model", values::token)?;
        let endpoint_id = self.optional("endpoint_id", values::token)?;
        let endpoint_id = endpoint_id.or(model
            .clone()
            .filter(|model| model.starts_with("ocid1.generativeaiendpoint")));
        let family = match model
            .as_deref()
            .and_then(|model| model.strip_prefix("cohere."))
        {
            Some(name)
                if name.starts_with("command-a-vision")
                    || name.starts_with("command-a-reasoning") =>
            {
                OciFormat::CohereV2
            }
            Some(_) => OciFormat::Cohere,
            None => OciFormat::Generic,
        };
        let name = endpoint_id
            .clone()
            .or(model)
            .ok_or_else(|| missing("model"))?;
        let (compartment_id, format) = (
            self.required("compartment_id", values::token)?,
            self.optional("api_format", str::parse)?,
        );
        Ok((
            OciChat {
                url,
                compartment_id,
                endpoint_id,
                format: format.unwrap_or(family),
                auth,
            },
            name,
        ))
    }

    fn endpoint(&mut self, provider: Provider) -> Result<Endpoint> {
        let api_key = self
            .optional("api_key", values::token)?
            .map(SecretString::from);
        let mut url = self.optional("base_url", values::http_url)?;
        let mut headers = Vec::new();
        if provider == Provider::OciOpenAi {
            api_key.as_ref().ok_or_else(|| missing("api_key"))?;
            url = self.or_regional(url, None)?;
            url.iter_mut()
                .filter(|url| url.path() == "/")
                .for_each(|url| url.set_path("/openai/v1"));
            for (key, header) in [
                ("compartment_id", "opc-compartment-id"),
                ("project_ocid", "openai-project"),
            ] {
                headers.extend(
                    self.optional(key, values::token)?
                        .map(|value| (header, value)),
                );
            }
        }
        let mut url = url.ok_or_else(|| missing("base_url"))?;
        let base = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        Ok(Endpoint {
            url,
            api_key,
            headers,
        })
    }
}

fn variable_for(key: &str) -> Option<&'static str> {
    OVER_VARIABLES
        .iter()
        .find(|(known, _)| *known == key)
        .map(|(_, variable)| *variable)
}

fn missing(key: &str) -> ConfigError {
    ConfigError::Missing(format!(
        "the judge has no {key}: set {} in .env or the environment, or `{key}` in its LLM profile. \
         To rehearse without a model, set LLM_PROVIDER=mock",
        variable_for(key).unwrap_or_default()
    ))
}

impl Settings {
    /// Unlike [`Self::judge`], this needs no key.
    pub fn judge_provider(&self) -> Result<Provider> {
        Profile::chosen(
            self,
            &Document::load(ConfigFile::LLM_PROFILES, &self.variables)?,
        )?
        .provider()
    }

    pub fn judge(&self) -> Result<JudgeSettings> {
        let document = Document::load(ConfigFile::LLM_PROFILES, &self.variables)?;
        let mut profile = Profile::chosen(self, &document)?;
        let provider = profile.provider()?;
        let (api, model) = match provider {
            Provider::Mock => (Api::Mock, provider.to_string()),
            Provider::OciSdk => profile
                .oci_chat()
                .map(|(chat, model)| (Api::Oci(chat.into()), model))?,
            _ => (
                Api::OpenAi(profile.endpoint(provider)?),
                profile.required("model", |model| Ok(model.to_owned()))?,
            ),
        };
        let mut tuning = Map::new();
        for key in TUNING {
            let value = profile.optional(key, |text| match key {
                "reasoning_effort" => Ok(text.to_lowercase().into()),
                "seed" => values::whole(0..=usize::MAX)(text).map(Value::from),
                _ => values::number(-2.0..=2.0)(text).map(Value::from),
            })?;
            tuning.extend(value.map(|value| (key.to_owned(), value)));
        }
        Ok(JudgeSettings {
            max_requests_per_minute: profile
                .optional("max_requests_per_minute", values::whole(1..=1_000_000_000))?,
            max_tokens_per_minute: profile
                .optional("max_tokens_per_minute", values::whole(100..=1_000_000_000))?,
            provider,
            model,
            api,
            tuning,
            max_tokens: profile
                .optional("max_tokens", values::whole(1..=1_000_000))?
                .unwrap_or(DEFAULT_MAX_TOKENS),
            timeout: Duration::from_secs_f64(
                profile.required("timeout_seconds", values::number(0.1..=3600.0))?,
            ),
            max_concurrency: profile.required("max_concurrency", values::whole(1..=4096))?,
            shown: profile.shown,
        })
    }

    /// The key of the chosen profile that overrules `variable`, if there is one.
    pub fn profile_key_over(&self, variable: &str) -> Result<Option<&'static str>> {
        let document = Document::load(ConfigFile::LLM_PROFILES, &self.variables)?;
        let fields = Profile::chosen(self, &document)?.fields;
        Ok(OVER_VARIABLES
            .iter()
            .find(|(key, under)| *under == variable && fields.get(key).is_some())
            .map(|(key, _)| *key))
    }

    /// Unlike [`Self::judge`], this needs no key.
    pub fn billing(&self) -> Result<Billing> {
        let document = Document::load(ConfigFile::LLM_PROFILES, &self.variables)?;
        let mut profile = Profile::chosen(self, &document)?;
        let mut price = |key| profile.optional(key, values::number(0.0..=1e9));
        let prices = match (
            price("input_price")?,
            price("cached_input_price")?,
            price("output_price")?,
        ) {
            (Some(input), cached, Some(output)) => Some(Prices {
                input,
                cached_input: cached.unwrap_or(input),
                output,
            }),
            (None, None, None) => None,
            _ => {
                return Err(ConfigError::Invalid(format!(
                    "the judge has only some of its prices: give both input_price and output_price in {}, or LLM_INPUT_PRICE and LLM_OUTPUT_PRICE",
                    document.name
                )));
            }
        };
        let cost = self
            .variables
            .optional("RUN_MAX_COST", |text| match prices {
                Some(_) => values::number(0.0..=1e12)(text),
                None => Err("it needs input_price and output_price in the LLM profile".to_owned()),
            })?;
        let tokens = self
            .variables
            .optional("RUN_MAX_TOKENS", values::whole(1..=1_000_000_000_000))?;
        Ok(Billing {
            prices,
            budget: Budget {
                tokens: tokens.map(|most| most as u64),
                cost,
            },
        })
    }
}
