//! The list of every variable, with its other spellings and its default.

/// The definition of a variable.
pub struct Variable {
    pub name: &'static str,
    /// Other names under which it is read.
    pub aliases: &'static [&'static str],
    /// A default that starts with `configs/` is moved into `CONFIG_DIR`.
    pub default: Option<&'static str>,
    /// Whether its value must never be shown.
    pub is_secret: bool,
}

/// Returns the variable whose main name is `name`.
pub fn find(name: &str) -> Option<&'static Variable> {
    CATALOG.iter().find(|variable| variable.name == name)
}

const fn variable(name: &'static str) -> Variable {
    Variable {
        name,
        aliases: &[],
        default: None,
        is_secret: false,
    }
}

const fn secret(name: &'static str) -> Variable {
    Variable {
        is_secret: true,
        ..variable(name)
    }
}

impl Variable {
    const fn default(mut self, default: &'static str) -> Self {
        self.default = Some(default);
        self
    }

    const fn aliases(mut self, aliases: &'static [&'static str]) -> Self {
        self.aliases = aliases;
        self
    }
}

/// Every variable, in the order in which `show-config` prints them.
pub const CATALOG: &[Variable] = &[
    variable("APP_ENV").default("local"),
    variable("DATA_DIR").default(".af-evaluator"),
    variable("EVALUATOR_TIMEZONE").default("America/Sao_Paulo"),
    variable("BATCH_SIZE")
        .default("50")
        .aliases(&["EVALUATOR_BATCH_SIZE"]),
    variable("MAX_ATTEMPTS")
        .default("3")
        .aliases(&["EVALUATOR_MAX_ATTEMPTS"]),
    variable("CONTEXT_TURN_LIMIT")
        .default("6")
        .aliases(&["EVALUATOR_CONTEXT_TURN_LIMIT"]),
    variable("PROMPT_CHAR_BUDGET").default("48000"),
    variable("MAX_UNSCORED_RATIO").default("0.05"),
    variable("MASK_PII").default("true"),
    variable("RETAIN_TEXT_DAYS"),
    variable("OUTAGE_SECONDS").default("120"),
    // The network
    variable("HTTPS_PROXY").aliases(&["https_proxy"]),
    variable("HTTP_PROXY").aliases(&["http_proxy"]),
    variable("ALL_PROXY").aliases(&["all_proxy"]),
    variable("NO_PROXY").aliases(&["no_proxy"]),
    variable("SSL_CERT_FILE").aliases(&["REQUESTS_CA_BUNDLE"]),
    // Files
    variable("CONFIG_DIR").default("configs"),
    variable("AGENTS_CONFIG_PATH")
        .default("configs/judge/agents.yaml")
        .aliases(&["EVALUATOR_AGENTS_CONFIG"]),
    variable("LANGFUSE_CREDENTIALS_CONFIG_PATH")
        .default("configs/langfuse/langfuse_credentials.yaml"),
    variable("STORAGE_CONFIG_PATH").default("configs/judge/storage.yaml"),
    variable("IDENTITY_CONFIG_PATH").default("configs/identity.yaml"),
    variable("LLM_PROFILES_PATH").default("configs/llm_profiles/llm_profiles.yaml"),
    variable("TRACE_PROMPT_PATH").default("configs/judge/trace_metrics.yaml"),
    variable("SESSION_PROMPT_PATH").default("configs/judge/session_metrics.yaml"),
    variable("METRICS_CONFIG_PATH").default("configs/judge/metrics.yaml"),
    variable("TRACE_PROFILES_PATH").default("configs/trace_profiles.yaml"),
    variable("POLICY_PATH"),
    variable("CLOSING_MESSAGES_PATH").default("configs/closing_messages.yaml"),
    variable("MASKING_CONFIG_PATH").default("configs/masking.yaml"),
    // Langfuse
    variable("ENABLE_LANGFUSE")
        .default("true")
        .aliases(&["LANGFUSE_ENABLED"]),
    variable("LANGFUSE_HOST").aliases(&["LANGFUSE_BASE_URL"]),
    secret("LANGFUSE_PUBLIC_KEY"),
    secret("LANGFUSE_SECRET_KEY"),
    variable("PUBLISH_LANGFUSE_SCORES").default("false"),
    // The judge
    variable("LLM_PROVIDER"),
    variable("LLM_PROFILE").default("judge"),
    variable("LLM_BASE_URL").aliases(&["OCI_GENAI_BASE_URL", "OCI_GENAI_ENDPOINT"]),
    variable("LLM_MODEL").aliases(&["OCI_GENAI_MODEL", "OCI_GENAI_MODEL_ID"]),
    secret("LLM_API_KEY").aliases(&["OCI_GENAI_API_KEY"]),
    variable("LLM_AUTH_HEADER"),
    variable("LLM_TIMEOUT_SECONDS").default("120"),
    variable("LLM_MAX_CONCURRENCY").default("512"),
    variable("LLM_MAX_REQUESTS_PER_MINUTE"),
    variable("LLM_MAX_TOKENS_PER_MINUTE"),
    variable("LLM_INPUT_PRICE"),
    variable("LLM_CACHED_INPUT_PRICE"),
    variable("LLM_CACHE_WRITE_PRICE"),
    variable("LLM_OUTPUT_PRICE"),
    variable("RUN_MAX_TOKENS"),
    variable("RUN_MAX_COST"),
    variable("JUDGE_MODE").default("turn"),
    variable("OCI_REGION"),
    variable("OCI_COMPARTMENT_ID").aliases(&["OCI_GENAI_COMPARTMENT_ID"]),
    variable("OCI_GENAI_PROJECT_OCID"),
    variable("OCI_GENAI_ENDPOINT_ID"),
    variable("OCI_GENAI_API_FORMAT"),
    // Signing in to OCI
    variable("OCI_AUTH_MODE").default("config_file"),
    variable("OCI_CONFIG_FILE").default("~/.oci/config"),
    variable("OCI_PROFILE").default("DEFAULT"),
    variable("OCI_TENANCY"),
    variable("OCI_USER"),
    variable("OCI_FINGERPRINT"),
    secret("OCI_PRIVATE_KEY"),
    secret("OCI_PASSPHRASE"),
    variable("OCI_METADATA_BASE_URL").default("http://169.254.169.254/opc/v2"),
    variable("OCI_TOKEN_URL"),
    variable("OCI_RESOURCE_PRINCIPAL_VERSION"),
    secret("OCI_RESOURCE_PRINCIPAL_RPST"),
    secret("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM"),
    secret("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM_PASSPHRASE"),
    variable("OCI_RESOURCE_PRINCIPAL_REGION"),
    variable("KUBERNETES_SERVICE_HOST"),
    variable("OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH")
        .default("/var/run/secrets/kubernetes.io/serviceaccount/token"),
    variable("OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH")
        .default("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"),
    // The ledger
    variable("ADB_DRIVER").default("thin"),
    variable("ADB_CALL_TIMEOUT_SECONDS").default("120"),
    variable("ADB_DSN"),
    variable("ADB_USER"),
    secret("ADB_PASSWORD"),
    variable("ADB_WALLET_LOCATION").aliases(&["ADB_WALLET_DIR"]),
    secret("ADB_WALLET_PASSWORD"),
    secret("ADB_WALLET_PEM"),
    secret("ADB_WALLET_SSO"),
    secret("ADB_TNSNAMES"),
    variable("ADB_TABLE_PREFIX")
        .default("AGENTFW")
        .aliases(&["DB_TABLE_PREFIX"]),
    // Stores
    variable("OUTPUT_DIR")
        .default("output")
        .aliases(&["EVALUATOR_OUTPUT_DIR"]),
    variable("EXPORT_LAYOUT").default("v2"),
    variable("EXPORT_URL"),
    variable("TRIAL_PREFIX").default("trial"),
    variable("WORK_URL"),
    variable("ENABLE_GCS_UPLOAD"),
    variable("JUDGE_GCS_BUCKET"),
    variable("GOOGLE_APPLICATION_CREDENTIALS"),
    secret("GOOGLE_CREDENTIALS_JSON"),
    variable("STORAGE_EMULATOR_HOST"),
    secret("AWS_ACCESS_KEY_ID"),
    secret("AWS_SECRET_ACCESS_KEY"),
    secret("AWS_SESSION_TOKEN"),
    variable("AWS_REGION").aliases(&["AWS_DEFAULT_REGION"]),
    variable("AWS_ENDPOINT_URL"),
    // The monitor
    secret("MONITOR_PASSWORD"),
    variable("MONITOR_BEHIND_AUTH_PROXY").default("false"),
    // The digest
    secret("NOTIFY_URL"),
    variable("NOTIFY_FORMAT"),
    variable("MONITOR_URL"),
    // Step Functions
    variable("STATE_MACHINE_ARN"),
    variable("SECRET_IDS"),
];
