//! `show-config`: shows every value in force and where it came from, and then whatever would stop a
//! night.

use std::collections::BTreeMap;
use std::process::ExitCode;

use af_config::{Agent, ConfigError, ConfigFile, Destination, Settings, Shown, Variables};
use af_model::collection::FilterRule;
use af_model::conversation::Dimension;
use af_step::{FaultKind, Result};
use serde_json::{Map, Value, json};

use crate::output::{Output, or_dash, table};

#[derive(Default)]
struct ConfigReport {
    sections: Vec<Section>,
    /// What is not set up yet, which is normal on a first look.
    missing: Vec<String>,
    /// What is written wrongly.
    errors: Vec<String>,
}

struct Section {
    title: String,
    values: Vec<Shown>,
}

pub fn run(settings: &Settings, output: &Output) -> ExitCode {
    let report = ConfigReport::of(settings);
    output.result(&report.to_json(settings), || report.describe());
    for error in &report.errors {
        output.error(error);
    }
    if report.errors.is_empty() {
        ExitCode::SUCCESS
    } else {
        crate::BAD_USAGE.into()
    }
}

/// Prints the built-in copy of a settings file, which an installed program has nowhere on disk.
pub fn built_in(wanted: &str, output: &Output) -> Result<()> {
    let defaults = Variables::default();
    let mut texts = BTreeMap::new();
    for file in ConfigFile::ALL {
        if let (Some(path), Some(text)) = (defaults.text(file.variable), file.built_in) {
            texts.insert(file_name(&path).to_owned(), text);
        }
    }
    let name = file_name(wanted);
    let Some(text) = texts.get(name) else {
        let names: Vec<_> = texts.into_keys().collect();
        return Err(FaultKind::BadRequest.because(format!(
            "no built-in file is named {name}. Choose from: {}",
            names.join(", ")
        )));
    };
    output.result(&json!({"name": name, "text": text}), || text.to_string());
    Ok(())
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

impl ConfigReport {
    fn of(settings: &Settings) -> Self {
        let mut report = Self::default();
        report.add("variables", settings.variables.show());
        report.add("files read", files_read(settings));
        report.add_stores(settings);
        if let Some(judge) = report.check(settings.judge()) {
            report.add("judge", judge.shown);
        }
        report.check(settings.billing());
        report.check(settings.rubrics());
        report.check(settings.preparation());
        report.check(settings.identity());
        report.check(settings.trace_profiles());
        report.check(settings.masking());
        report.add_agents(settings);
        report.errors.dedup();
        report
    }

    fn add(&mut self, title: &str, values: Vec<Shown>) {
        let title = title.to_owned();
        self.sections.push(Section { title, values });
    }

    /// Returns a setting's value, or notes why it has none.
    fn check<T>(&mut self, setting: af_config::Result<T>) -> Option<T> {
        match setting {
            Ok(value) => return Some(value),
            Err(ConfigError::Missing(message)) => self.missing.push(message),
            Err(ConfigError::Invalid(message)) => self.errors.push(message),
        }
        None
    }

    fn add_stores(&mut self, settings: &Settings) {
        let mut stores = Vec::new();
        match self.check(settings.destination()) {
            Some(Destination::OutputDir) => {
                stores.push(Shown::new(
                    "destination",
                    settings.output_dir.display(),
                    "OUTPUT_DIR",
                ));
            }
            Some(Destination::Upload(location)) => {
                stores.push(Shown::new(
                    "destination",
                    location,
                    "EXPORT_URL, or the bucket for APP_ENV",
                ));
            }
            None => {}
        }
        if let Some(database) = self.check(settings.database()) {
            stores.push(Shown::new("ledger", database, "ADB_DSN, or DATA_DIR"));
        }
        if let Some(location) = self.check(settings.work_location()) {
            stores.push(Shown::new("handoff", location, "WORK_URL, or DATA_DIR"));
        }
        self.add("stores", stores);
    }

    fn add_agents(&mut self, settings: &Settings) {
        let file = origin_of(ConfigFile::AGENTS, settings).unwrap_or_default();
        for agent in self.check(settings.agents()).unwrap_or_default() {
            let mut values = show_agent(&agent, &file);
            if agent.enabled
                && let Some(access) = self.check(settings.langfuse_for(&agent.id))
            {
                values.extend(access.shown);
            }
            if agent.enabled {
                values.extend(self.own_judge(settings, &agent, &file));
            }
            self.add(&format!("agent {}", agent.id), values);
        }
    }

    /// Checks what an agent sets for its own judge, and returns the values to show.
    fn own_judge(&mut self, settings: &Settings, agent: &Agent, file: &str) -> Vec<Shown> {
        let mut values: Vec<_> = af_config::chosen_keys(&agent.judge)
            .map(|(key, value)| Shown::new(key, value, file))
            .collect();
        if values.is_empty() {
            return values;
        }
        let settings = settings.for_agent(&agent.id, &agent.judge);
        self.check(settings.rubrics());
        self.check(settings.policy());
        if agent.judge.llm_profile.is_some()
            && let Some(judge) = self.check(settings.judge())
        {
            values.extend(judge.shown);
        }
        values
    }

    /// The keys before `sections` are those of the Python evaluator's command.
    fn to_json(&self, settings: &Settings) -> Value {
        let variables = settings.variables.show();
        let variable = |name: &str| {
            variables
                .iter()
                .find(|shown| shown.name == name)?
                .value
                .clone()
        };
        let sections: Map<_, _> = self
            .sections
            .iter()
            .map(|section| (section.title.clone(), json!(section.values)))
            .collect();
        json!({
            "env_path": settings.variables.env_file().map(|file| file.display().to_string()),
            "adb_dsn": variable("ADB_DSN"),
            "wallet": variable("ADB_WALLET_LOCATION"),
            "langfuse": settings.langfuse_enabled,
            "publish_langfuse_scores": settings.publish_scores,
            "llm_provider": settings.judge_provider().ok(),
            "agents_config": variable("AGENTS_CONFIG_PATH"),
            "sections": sections,
            "missing": self.missing,
            "errors": self.errors,
        })
    }

    fn describe(&self) -> String {
        let mut text = String::new();
        for Section { title, values } in &self.sections {
            text += &table([title, "value", "origin"], values.iter().map(table_row));
            text += "\n";
        }
        for missing in &self.missing {
            text += &format!("still needed: {missing}\n");
        }
        text
    }
}

fn table_row(shown: &Shown) -> [String; 3] {
    [
        format!("  {}", shown.name),
        or_dash(shown.value.as_ref()),
        shown.origin.clone(),
    ]
}

/// A file that cannot be read has no origin here. The setting that needs it reports why.
fn origin_of(file: ConfigFile, settings: &Settings) -> Option<String> {
    file.origin(&settings.variables).ok().flatten()
}

fn files_read(settings: &Settings) -> Vec<Shown> {
    let show = |file: ConfigFile| Shown {
        name: file.variable.to_owned(),
        value: origin_of(file, settings),
        origin: String::new(),
    };
    ConfigFile::ALL.map(show).into()
}

fn show_agent(agent: &Agent, file: &str) -> Vec<Shown> {
    let defaults = agent_values(&Agent::named(&agent.id));
    let mut shown = Vec::new();
    for (entry, default) in agent_values(agent).into_iter().zip(defaults) {
        let origin = if entry == default { "default" } else { file };
        let (key, value) = entry;
        shown.push(Shown::new(key, value, origin));
    }
    shown
}

/// Returns each key of an agent's entry, with its value.
fn agent_values(agent: &Agent) -> Vec<(&'static str, String)> {
    let dimensions: Vec<_> = agent.dimensions.iter().map(Dimension::name).collect();
    let own_profile = agent.own_profile.as_deref();
    let profile = own_profile.unwrap_or(agent.profile.as_str());
    vec![
        ("enabled", agent.enabled.to_string()),
        ("daysBack", agent.days_back.to_string()),
        match agent.precision {
            Some(precision) => ("precision", precision.to_string()),
            None => ("percentage", agent.share.fraction().to_string()),
        },
        ("max_sessions", or_dash(agent.max_sessions)),
        (
            "langfuse_agent_aliases",
            format!("[{}]", agent.aliases.join(", ")),
        ),
        ("dimensions", format!("[{}]", dimensions.join(", "))),
        ("gcs_prefix", agent.folder.clone()),
        ("trace_profile", profile.to_owned()),
        ("include", FilterRule::describe_all(&agent.filter.include)),
        ("exclude", FilterRule::describe_all(&agent.filter.exclude)),
        ("allow_empty", agent.allow_empty.to_string()),
    ]
}
