//! The variables that every command needs, and the files that have been read so far.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use af_model::conversation::ClosingVocabulary;
use af_model::export::Layout;
use af_model::judging::{JudgeOptions, Rubrics};
use af_model::run::JudgeChoice;
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::files::Cached;
use crate::masking::OwnMasking;
use crate::parse::{self, Parsed};
use crate::rubrics::OwnMetric;
use crate::yaml::Document;
use crate::{Agent, IdentityKey, Result, TraceProfiles, Variables};

/// Oracle allows a name 128 bytes, and the rest of each table's name must fit too.
const MAX_TABLE_PREFIX_LENGTH: usize = 64;

/// All the settings of a program. Its methods hand out the typed value that each part needs.
///
/// The fields are checked when it is made. Clones share the files that have been read.
#[derive(Clone)]
pub struct Settings {
    /// The unchecked variables that these settings were made from.
    pub variables: Variables,
    /// The name of the deployment, in lower case. See [`Settings::is_local`].
    pub app_env: String,
    /// The private folder for the embedded ledger and handoff.
    pub data_dir: PathBuf,
    /// The folder in which the file is built, and stays if there is no other destination.
    pub output_dir: PathBuf,
    /// The time zone in which days begin and end.
    pub zone: Tz,
    /// The number of turns that a batch should hold.
    pub batch_size: usize,
    /// How conversations are divided into prompts.
    pub judge_options: JudgeOptions,
    /// The share of unscored verdicts above which nothing is published.
    pub max_unscored_ratio: f64,
    /// Whether personal data is masked.
    pub mask_pii: bool,
    /// The number of days after which each night purges a run's text, if any.
    pub retain_text_days: Option<u16>,
    /// How long a service that is down is retried before the run fails.
    pub retry_timeout: Duration,
    /// The layout of the file.
    pub layout: Layout,
    /// The folder at the destination that holds the files of trials.
    pub trial_prefix: String,
    /// What the name of every table starts with. It is in upper case, has no final `_`, and is safe
    /// to write into SQL.
    pub table_prefix: String,
    /// Whether Langfuse may be used.
    pub langfuse_enabled: bool,
    /// Whether scores are also written to Langfuse.
    pub publish_scores: bool,
    pub(crate) max_attempts: usize,
    pub(crate) files: Arc<ParsedFiles>,
}

/// What each configuration file holds, once somebody has needed it.
///
/// A file stays a [`Document`] if only one of its entries is used, so that a mistake or an unset
/// variable in another entry stops nobody.
#[derive(Default)]
pub(crate) struct ParsedFiles {
    pub agents: Cached<Vec<Agent>>,
    pub credentials: Cached<Option<Document>>,
    pub storage: Cached<Document>,
    pub identity: Cached<Vec<IdentityKey>>,
    pub masking: Cached<Option<OwnMasking>>,
    pub llm_profiles: Cached<Document>,
    pub rubrics: Cached<Rubrics>,
    pub own_metrics: Cached<Vec<OwnMetric>>,
    pub trace_profiles: Cached<TraceProfiles>,
    pub closings: Cached<ClosingVocabulary>,
    pub policy: Cached<Option<Arc<str>>>,
    /// The files of each agent that has a judge of its own.
    pub of_agents: Mutex<HashMap<(String, JudgeChoice), Arc<ParsedFiles>>>,
}

impl Settings {
    /// Checks the variables that every command needs. No file is read yet.
    pub fn new(variables: Variables) -> Result<Self> {
        let zone = variables.required("EVALUATOR_TIMEZONE", parse_zone)?;
        Ok(Self {
            app_env: variables.required("APP_ENV", parse::text)?.to_lowercase(),
            data_dir: variables.required("DATA_DIR", parse::path)?,
            output_dir: variables.required("OUTPUT_DIR", parse::path)?,
            zone,
            batch_size: variables.required("BATCH_SIZE", parse::integer(1..=10_000))?,
            max_attempts: variables.required("MAX_ATTEMPTS", parse::integer(1..=100))?,
            judge_options: judge_options(&variables, zone)?,
            max_unscored_ratio: variables.required("MAX_UNSCORED_RATIO", parse::fraction)?,
            mask_pii: variables.required("MASK_PII", parse::flag)?,
            retain_text_days: variables.optional("RETAIN_TEXT_DAYS", parse::integer(0..=36_500))?,
            retry_timeout: variables.required("OUTAGE_SECONDS", parse::seconds(0.0..=86_400.0))?,
            layout: variables.required("EXPORT_LAYOUT", str::parse)?,
            trial_prefix: variables.required("TRIAL_PREFIX", parse::folder)?,
            table_prefix: variables.required("ADB_TABLE_PREFIX", parse_table_prefix)?,
            langfuse_enabled: variables.required("ENABLE_LANGFUSE", parse::flag)?,
            publish_scores: variables.required("PUBLISH_LANGFUSE_SCORES", parse::flag)?,
            files: Arc::default(),
            variables,
        })
    }

    /// Returns a copy in which no service is retried for longer than `limit`. It is for commands
    /// that a person is waiting for.
    #[must_use]
    pub fn with_max_retry_timeout(&self, limit: Duration) -> Self {
        Self {
            retry_timeout: self.retry_timeout.min(limit),
            ..self.clone()
        }
    }

    /// Returns a copy that builds its files in `output_dir`.
    #[must_use]
    pub fn with_output_dir(&self, output_dir: PathBuf) -> Self {
        Self {
            output_dir,
            ..self.clone()
        }
    }

    /// Returns whether `APP_ENV` is `local`. Only there may the database and the destination be
    /// left unset, in which case SQLite and a local folder stand in.
    pub fn is_local(&self) -> bool {
        self.app_env == "local"
    }
}

fn judge_options(variables: &Variables, zone: Tz) -> Result<JudgeOptions> {
    Ok(JudgeOptions {
        mode: variables.required("JUDGE_MODE", str::parse)?,
        context_turns: variables.required("CONTEXT_TURN_LIMIT", parse::integer(0..=1000))?,
        char_budget: variables.required("PROMPT_CHAR_BUDGET", parse::integer(1000..=4_000_000))?,
        zone,
    })
}

fn parse_zone(text: &str) -> Parsed<Tz> {
    TZ_VARIANTS
        .iter()
        .find(|zone| zone.name().eq_ignore_ascii_case(text))
        .copied()
        .ok_or_else(|| "use a zone's name, like America/Sao_Paulo or UTC".to_owned())
}

/// Accepts only an identifier, because the prefix is written into SQL and cannot be a bound value.
fn parse_table_prefix(text: &str) -> Parsed<String> {
    let prefix = text.trim_end_matches('_').to_ascii_uppercase();
    if !parse::is_identifier(&prefix, MAX_TABLE_PREFIX_LENGTH) {
        return Err(format!(
            "use up to {MAX_TABLE_PREFIX_LENGTH} letters, digits and `_`, starting with a letter"
        ));
    }
    Ok(prefix)
}
