//! The variables that every command needs, checked once.

use std::path::PathBuf;
use std::time::Duration;

use af_model::export::Layout;
use af_model::question::Style;
use chrono_tz::{TZ_VARIANTS, Tz};
use secrecy::SecretString;

use crate::Result;
use crate::values::{self, Parsed};
use crate::variables::Variables;

#[derive(Clone)]
pub struct Settings {
    pub variables: Variables,
    /// In lower case. In `local`, what is not configured is embedded.
    pub app_env: String,
    pub data_dir: PathBuf,
    pub output_dir: PathBuf,
    pub zone: Tz,
    pub batch_size: usize,
    pub max_attempts: usize,
    pub style: Style,
    pub max_unscored_ratio: f64,
    pub mask_pii: bool,
    /// How long a service may stay down before the run fails.
    pub outage: Duration,
    pub layout: Layout,
    pub trial_prefix: String,
    /// In upper case, without a final `_`.
    pub table_prefix: String,
    pub langfuse_enabled: bool,
    pub publish_scores: bool,
}

impl Settings {
    pub fn new(variables: Variables) -> Result<Self> {
        let v = &variables;
        Ok(Self {
            app_env: v.required("APP_ENV", |text| Ok(text.to_lowercase()))?,
            data_dir: v.required("DATA_DIR", |text| Ok(values::path(text)))?,
            output_dir: v.required("OUTPUT_DIR", |text| Ok(values::path(text)))?,
            zone: v.required("EVALUATOR_TIMEZONE", zone)?,
            batch_size: v.required("BATCH_SIZE", values::whole(1..=10_000))?,
            max_attempts: v.required("MAX_ATTEMPTS", values::whole(1..=100))?,
            style: Style {
                mode: v.required("JUDGE_MODE", str::parse)?,
                context_turns: v.required("CONTEXT_TURN_LIMIT", values::whole(0..=1000))?,
                char_budget: v.required("PROMPT_CHAR_BUDGET", values::whole(1000..=4_000_000))?,
            },
            max_unscored_ratio: v.required("MAX_UNSCORED_RATIO", values::fraction)?,
            mask_pii: v.required("MASK_PII", values::flag)?,
            outage: Duration::from_secs_f64(
                v.required("OUTAGE_SECONDS", values::number(0.0..=86_400.0))?,
            ),
            layout: v.required("EXPORT_LAYOUT", str::parse)?,
            trial_prefix: v.required("TRIAL_PREFIX", values::folder)?,
            table_prefix: v.required("ADB_TABLE_PREFIX", table_prefix)?,
            langfuse_enabled: v.required("ENABLE_LANGFUSE", values::flag)?,
            publish_scores: v.required("PUBLISH_LANGFUSE_SCORES", values::flag)?,
            variables,
        })
    }

    /// The monitor's password, and whether a proxy in front of it signs people in.
    pub fn monitor_access(&self) -> Result<(Option<SecretString>, bool)> {
        let password = self.variables.text("MONITOR_PASSWORD").map(Into::into);
        Ok((
            password,
            self.variables
                .required("MONITOR_BEHIND_AUTH_PROXY", values::flag)?,
        ))
    }

    pub fn is_local(&self) -> bool {
        self.app_env == "local"
    }
}

fn zone(text: &str) -> Parsed<Tz> {
    let named = TZ_VARIANTS
        .iter()
        .find(|zone| zone.name().eq_ignore_ascii_case(text));
    named
        .copied()
        .ok_or_else(|| "use a zone's name, like America/Sao_Paulo or UTC".to_owned())
}

/// The prefix is written into SQL, where it cannot be a bound value.
fn table_prefix(text: &str) -> Parsed<String> {
    let prefix = text.trim_end_matches('_').to_ascii_uppercase();
    let is_plain = prefix
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_plain && prefix.len() <= 64 && prefix.starts_with(|c: char| c.is_ascii_alphabetic()))
        .then_some(prefix)
        .ok_or_else(|| "use up to 64 letters, digits and `_`, starting with a letter".to_owned())
}
