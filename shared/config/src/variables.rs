//! Every variable, with its other spellings and its default, and where its value came from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::files::{ConfigFile, read_text};
use crate::values::{Parsed, without_credentials};
use crate::{ConfigError, Result, dotenv};

pub(crate) struct Variable {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub default: Option<&'static str>,
    secret: bool,
}

const fn plain(name: &'static str, aliases: &'static [&'static str]) -> Variable {
    Variable {
        name,
        aliases,
        default: None,
        secret: false,
    }
}

const fn preset(
    name: &'static str,
    aliases: &'static [&'static str],
    default: &'static str,
) -> Variable {
    Variable {
        default: Some(default),
        ..plain(name, aliases)
    }
}

const fn secret(name: &'static str, aliases: &'static [&'static str]) -> Variable {
    Variable {
        secret: true,
        ..plain(name, aliases)
    }
}

pub(crate) const VARIABLES: &[Variable] = &[
    preset("APP_ENV", &[], "local"),
    preset("DATA_DIR", &[], ".af-evaluator"),
    preset("EVALUATOR_TIMEZONE", &[], "America/Sao_Paulo"),
    preset("BATCH_SIZE", &["EVALUATOR_BATCH_SIZE"], "50"),
    preset("MAX_ATTEMPTS", &["EVALUATOR_MAX_ATTEMPTS"], "3"),
    preset("CONTEXT_TURN_LIMIT", &["EVALUATOR_CONTEXT_TURN_LIMIT"], "6"),
    preset("PROMPT_CHAR_BUDGET", &[], "48000"),
    preset("MAX_UNSCORED_RATIO", &[], "0.05"),
    preset("MASK_PII", &[], "true"),
    preset("OUTAGE_SECONDS", &[], "120"),
    // Files
    preset("CONFIG_DIR", &[], "configs"),
    preset(
        "AGENTS_CONFIG_PATH",
        &["EVALUATOR_AGENTS_CONFIG"],
        "configs/judge/agents.yaml",
    ),
    preset(
        "LANGFUSE_CREDENTIALS_CONFIG_PATH",
        &[],
        "configs/langfuse/langfuse_credentials.yaml",
    ),
    preset("STORAGE_CONFIG_PATH", &[], "configs/judge/storage.yaml"),
    preset("IDENTITY_CONFIG_PATH", &[], "configs/identity.yaml"),
    preset(
        "LLM_PROFILES_PATH",
        &[],
        "configs/llm_profiles/llm_profiles.yaml",
    ),
    preset("TRACE_PROMPT_PATH", &[], "configs/judge/trace_metrics.yaml"),
    preset(
        "SESSION_PROMPT_PATH",
        &[],
        "configs/judge/session_metrics.yaml",
    ),
    preset("METRICS_CONFIG_PATH", &[], "configs/judge/metrics.yaml"),
    preset("TRACE_PROFILES_PATH", &[], "configs/trace_profiles.yaml"),
    // Langfuse
    preset("ENABLE_LANGFUSE", &["LANGFUSE_ENABLED"], "true"),
    plain("LANGFUSE_HOST", &["LANGFUSE_BASE_URL"]),
    secret("LANGFUSE_PUBLIC_KEY", &[]),
    secret("LANGFUSE_SECRET_KEY", &[]),
    preset("PUBLISH_LANGFUSE_SCORES", &[], "false"),
    // The judge
    plain("LLM_PROVIDER", &[]),
    preset("LLM_PROFILE", &[], "judge"),
    plain(
        "LLM_BASE_URL",
        &["OCI_GENAI_BASE_URL", "OCI_GENAI_ENDPOINT"],
    ),
    plain("LLM_MODEL", &["OCI_GENAI_MODEL", "OCI_GENAI_MODEL_ID"]),
    secret("LLM_API_KEY", &["OCI_GENAI_API_KEY"]),
    preset("LLM_TIMEOUT_SECONDS", &[], "120"),
    preset("LLM_MAX_CONCURRENCY", &[], "512"),
    plain("LLM_MAX_REQUESTS_PER_MINUTE", &[]),
    plain("LLM_MAX_TOKENS_PER_MINUTE", &[]),
    plain("LLM_INPUT_PRICE", &[]),
    plain("LLM_CACHED_INPUT_PRICE", &[]),
    plain("LLM_OUTPUT_PRICE", &[]),
    plain("RUN_MAX_TOKENS", &[]),
    plain("RUN_MAX_COST", &[]),
    preset("JUDGE_MODE", &[], "turn"),
    plain("OCI_REGION", &[]),
    plain("OCI_COMPARTMENT_ID", &["OCI_GENAI_COMPARTMENT_ID"]),
    plain("OCI_GENAI_PROJECT_OCID", &[]),
    plain("OCI_GENAI_ENDPOINT_ID", &[]),
    plain("OCI_GENAI_API_FORMAT", &[]),
    // Signing in to OCI
    preset("OCI_AUTH_MODE", &[], "config_file"),
    preset("OCI_CONFIG_FILE", &[], "~/.oci/config"),
    preset("OCI_PROFILE", &[], "DEFAULT"),
    plain("OCI_TENANCY", &[]),
    plain("OCI_USER", &[]),
    plain("OCI_FINGERPRINT", &[]),
    secret("OCI_PRIVATE_KEY", &[]),
    secret("OCI_PASSPHRASE", &[]),
    preset(
        "OCI_METADATA_BASE_URL",
        &[],
        "http://169.254.169.254/opc/v2",
    ),
    plain("OCI_TOKEN_URL", &[]),
    plain("OCI_RESOURCE_PRINCIPAL_VERSION", &[]),
    secret("OCI_RESOURCE_PRINCIPAL_RPST", &[]),
    secret("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM", &[]),
    secret("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM_PASSPHRASE", &[]),
    plain("OCI_RESOURCE_PRINCIPAL_REGION", &[]),
    plain("KUBERNETES_SERVICE_HOST", &[]),
    preset(
        "OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH",
        &[],
        "/var/run/secrets/kubernetes.io/serviceaccount/token",
    ),
    preset(
        "OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH",
        &[],
        "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
    ),
    // The ledger
    preset("ADB_DRIVER", &[], "thin"),
    preset("ADB_CALL_TIMEOUT_SECONDS", &[], "120"),
    plain("ADB_DSN", &[]),
    plain("ADB_USER", &[]),
    secret("ADB_PASSWORD", &[]),
    plain("ADB_WALLET_LOCATION", &["ADB_WALLET_DIR"]),
    secret("ADB_WALLET_PASSWORD", &[]),
    secret("ADB_WALLET_PEM", &[]),
    secret("ADB_WALLET_SSO", &[]),
    secret("ADB_TNSNAMES", &[]),
    preset("ADB_TABLE_PREFIX", &["DB_TABLE_PREFIX"], "AGENTFW"),
    // Stores
    preset("OUTPUT_DIR", &["EVALUATOR_OUTPUT_DIR"], "output"),
    preset("EXPORT_LAYOUT", &[], "v2"),
    plain("EXPORT_URL", &[]),
    preset("TRIAL_PREFIX", &[], "trial"),
    plain("WORK_URL", &[]),
    plain("ENABLE_GCS_UPLOAD", &[]),
    plain("JUDGE_GCS_BUCKET", &[]),
    plain("GOOGLE_APPLICATION_CREDENTIALS", &[]),
    secret("GOOGLE_CREDENTIALS_JSON", &[]),
    plain("STORAGE_EMULATOR_HOST", &[]),
    secret("AWS_ACCESS_KEY_ID", &[]),
    secret("AWS_SECRET_ACCESS_KEY", &[]),
    secret("AWS_SESSION_TOKEN", &[]),
    plain("AWS_REGION", &["AWS_DEFAULT_REGION"]),
    plain("AWS_ENDPOINT_URL", &[]),
    // The monitor
    secret("MONITOR_PASSWORD", &[]),
    preset("MONITOR_BEHIND_AUTH_PROXY", &[], "false"),
    // Step Functions
    plain("STATE_MACHINE_ARN", &[]),
    plain("SECRET_IDS", &[]),
];

const DEFAULT: &str = "default";

/// A value as `show-config` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Shown {
    pub name: String,
    pub value: Option<String>,
    pub origin: String,
}

impl Shown {
    pub fn new(name: &str, value: impl ToString, origin: &str) -> Self {
        Self {
            name: name.to_owned(),
            value: Some(value.to_string()),
            origin: origin.to_owned(),
        }
    }
}

/// A value that was given somewhere, not yet checked.
pub(crate) struct Given {
    pub text: String,
    /// For messages, like `BATCH_SIZE in .env`.
    pub origin: String,
    pub secret: bool,
}

impl Given {
    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Parsed<T>) -> Result<T> {
        parse(&self.text).map_err(|remedy| {
            let origin = if self.is_default() {
                "a setting left at its default"
            } else {
                &self.origin
            };
            ConfigError::Invalid(format!("{origin} cannot be `{}`: {remedy}", self.visible()))
        })
    }

    pub fn show(&self, name: &str) -> Shown {
        Shown::new(name, self.visible(), &self.origin)
    }

    pub fn is_default(&self) -> bool {
        self.origin == DEFAULT
    }

    fn visible(&self) -> String {
        if self.secret {
            "***".to_owned()
        } else {
            without_credentials(af_model::text::clip(&self.text, 300))
        }
    }
}

/// The places that variables come from, strongest first.
#[derive(Clone, Default)]
pub struct Variables {
    layers: Vec<(String, BTreeMap<String, String>)>,
    env_file: Option<PathBuf>,
    pub(crate) files: BTreeMap<&'static str, String>,
}

impl Variables {
    /// The process's environment, over `.env` in the current folder.
    pub fn load() -> Result<Self> {
        Self::read(environment(), Path::new(".env"))
    }

    /// The same for a deployed function, whose `.env` is `functions.env` among its configuration files.
    pub fn load_deployed() -> Result<Self> {
        let mut variables = Self::load()?;
        let file = variables.required("CONFIG_DIR", |folder| {
            Ok(Path::new(folder).join("functions.env"))
        })?;
        if variables.env_file.is_none() {
            variables = Self::read(environment(), &file)?;
        }
        Ok(variables)
    }

    pub fn read(environment: BTreeMap<String, String>, env_file: &Path) -> Result<Self> {
        let mut variables = Self::default();
        if env_file.is_file() {
            let name = env_file.display().to_string();
            let values = dotenv::parse(&name, &read_text(env_file)?, &environment)?;
            variables = variables.under(&name, values);
            variables.env_file = std::path::absolute(env_file).ok();
        }
        Ok(variables.under("the environment", environment))
    }

    /// These variables, overruled by `values`.
    pub fn under(
        mut self,
        origin: &str,
        values: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        self.layers
            .insert(0, (origin.to_owned(), values.into_iter().collect()));
        self
    }

    /// The main name of a variable, given any of its spellings.
    pub fn known_as(spelling: &str) -> Option<&'static str> {
        VARIABLES
            .iter()
            .find(|known| known.name == spelling || known.aliases.contains(&spelling))
            .map(|known| known.name)
    }

    /// Only the variables that `keep` accepts, by their main name.
    pub fn only(mut self, keep: impl Fn(&str) -> bool) -> Self {
        let is_dropped = |name: &str| Self::known_as(name).is_some_and(|known| !keep(known));
        self.layers
            .iter_mut()
            .for_each(|(_, values)| values.retain(|name, _| !is_dropped(name)));
        self
    }

    /// Makes `text` the content of `file`, whatever is on disk.
    pub fn with_file(mut self, file: ConfigFile, text: &str) -> Self {
        self.files.insert(file.variable, text.to_owned());
        self
    }

    pub fn env_file(&self) -> Option<&Path> {
        self.env_file.as_deref()
    }

    /// Every variable, secrets hidden.
    pub fn show(&self) -> Vec<Shown> {
        let unset = |name: &str| Shown {
            name: name.to_owned(),
            value: None,
            origin: "not set".to_owned(),
        };
        VARIABLES
            .iter()
            .map(|v| {
                self.given(v.name)
                    .map_or_else(|| unset(v.name), |given| given.show(v.name))
            })
            .collect()
    }

    /// A variable under any of its spellings, else its default. An empty value counts as unset.
    pub(crate) fn given(&self, name: &str) -> Option<Given> {
        let known = VARIABLES.iter().find(|known| known.name == name);
        let secret = known.is_none_or(|known| known.secret);
        let set = self.layers.iter().find_map(|(layer, values)| {
            std::iter::once(&name)
                .chain(known.map_or(&[][..], |known| known.aliases))
                .find_map(|spelling| {
                    let text = values
                        .get(*spelling)
                        .map(|text| text.trim())
                        .filter(|text| !text.is_empty())?;
                    Some(Given {
                        text: text.to_owned(),
                        origin: format!("{spelling} in {layer}"),
                        secret,
                    })
                })
        });
        set.or_else(|| {
            let text = match known?.default?.split_once('/') {
                Some(("configs", file)) => format!("{}/{file}", self.text("CONFIG_DIR")?),
                _ => known?.default?.to_owned(),
            };
            Some(Given {
                text,
                origin: DEFAULT.to_owned(),
                secret,
            })
        })
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.given(name).map(|given| given.text)
    }

    pub(crate) fn optional<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Parsed<T>,
    ) -> Result<Option<T>> {
        self.given(name).map(|given| given.parse(parse)).transpose()
    }

    pub(crate) fn required<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Parsed<T>,
    ) -> Result<T> {
        self.optional(name, parse)?.ok_or_else(|| {
            ConfigError::Missing(format!(
                "{name} is not set: set it in .env or the environment"
            ))
        })
    }
}

fn environment() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect()
}
