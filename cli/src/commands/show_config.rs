//! `show-config`: every value in force and where it came from, then whatever would stop a night.

use std::fmt::Write;
use std::process::ExitCode;

use af_config::{Agent, ConfigError, ConfigFile, Destination, Settings, Shown};
use serde_json::{Map, json};

use crate::output::{Output, or_dash, table};

#[derive(Default)]
struct Findings {
    sections: Vec<(String, Vec<Shown>)>,
    /// Not set up yet, which is normal on a first look.
    missing: Vec<String>,
    /// Written wrongly.
    errors: Vec<String>,
}

impl Findings {
    fn check<T>(&mut self, result: af_config::Result<T>) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(ConfigError::Missing(message)) => self.missing.push(message),
            Err(ConfigError::Invalid(message)) => self.errors.push(message),
        }
        None
    }
}

pub fn run(settings: &Settings, output: &Output) -> ExitCode {
    let variables = settings.variables.show();
    let mut findings = examine(settings);
    findings.errors.dedup();
    findings
        .sections
        .insert(0, ("variables".to_owned(), variables.clone()));

    let variable = |name: &str| {
        variables
            .iter()
            .find(|shown| shown.name == name)
            .and_then(|shown| shown.value.clone())
    };
    let sections: Map<_, _> = findings
        .sections
        .iter()
        .map(|(title, shown)| (title.clone(), json!(shown)))
        .collect();
    let value = json!({
        "env_path": settings.variables.env_file().map(|file| file.display().to_string()),
        "adb_dsn": variable("ADB_DSN"),
        "wallet": variable("ADB_WALLET_LOCATION"),
        "langfuse": settings.langfuse_enabled,
        "publish_langfuse_scores": settings.publish_scores,
        "llm_provider": settings.judge_provider().ok(),
        "agents_config": variable("AGENTS_CONFIG_PATH"),
        "sections": sections,
        "missing": findings.missing,
        "errors": findings.errors,
    });
    output.result(&value, || {
        let mut text = String::new();
        for (title, shown) in &findings.sections {
            let rows = shown.iter().map(|shown| {
                [
                    format!("  {}", shown.name),
                    or_dash(shown.value.as_ref()),
                    shown.origin.clone(),
                ]
            });
            let _ = writeln!(text, "{}", table([title, "value", "origin"], rows));
        }
        text.extend(
            findings
                .missing
                .iter()
                .map(|missing| format!("still needed: {missing}\n")),
        );
        text
    });
    findings
        .errors
        .iter()
        .for_each(|error| output.complain(error));
    if findings.errors.is_empty() {
        ExitCode::SUCCESS
    } else {
        crate::BAD_SETTINGS.into()
    }
}

fn examine(settings: &Settings) -> Findings {
    let mut findings = Findings::default();
    let mut files = Vec::new();
    for file in ConfigFile::ALL {
        let origin = file.origin(&settings.variables).ok().flatten();
        files.push(Shown {
            name: file.variable.to_owned(),
            origin: String::new(),
            value: origin,
        });
    }
    findings.sections.push(("files read".to_owned(), files));

    let destination = findings
        .check(settings.destination())
        .map(|destination| match destination {
            Destination::OutputDir => {
                Shown::new("destination", settings.output_dir.display(), "OUTPUT_DIR")
            }
            Destination::Upload(location) => Shown::new(
                "destination",
                location,
                "EXPORT_URL, or the bucket for APP_ENV",
            ),
        });
    let ledger = findings
        .check(settings.database())
        .map(|database| Shown::new("ledger", database, "ADB_DSN, or DATA_DIR"));
    let handoff = findings
        .check(settings.work_location())
        .map(|work| Shown::new("handoff", work, "WORK_URL, or DATA_DIR"));
    findings.sections.push((
        "stores".to_owned(),
        [destination, ledger, handoff]
            .into_iter()
            .flatten()
            .collect(),
    ));

    if let Some(judge) = findings.check(settings.judge()) {
        findings.sections.push(("judge".to_owned(), judge.shown));
    }
    findings.check(settings.billing());
    findings.check(settings.rubrics());
    findings.check(settings.identity());
    findings.check(settings.trace_profiles());

    let origin = ConfigFile::AGENTS
        .origin(&settings.variables)
        .ok()
        .flatten()
        .unwrap_or_default();
    for agent in findings.check(settings.agents()).unwrap_or_default() {
        let mut shown = show_agent(&agent, &origin);
        if agent.enabled {
            shown.extend(
                findings
                    .check(settings.langfuse_for(&agent.id))
                    .into_iter()
                    .flat_map(|access| access.shown),
            );
        }
        findings
            .sections
            .push((format!("agent {}", agent.id), shown));
    }
    findings
}

fn show_agent(agent: &Agent, file: &str) -> Vec<Shown> {
    let values = |agent: &Agent| {
        [
            ("enabled", agent.enabled.to_string()),
            ("daysBack", agent.days_back.to_string()),
            ("percentage", agent.share.fraction().to_string()),
            (
                "langfuse_agent_aliases",
                format!("[{}]", agent.aliases.join(", ")),
            ),
            ("gcs_prefix", agent.folder.clone()),
            ("trace_profile", agent.profile.to_string()),
            ("allow_empty", agent.allow_empty.to_string()),
        ]
    };
    let with_default = values(agent)
        .into_iter()
        .zip(values(&Agent::named(&agent.id)));
    with_default
        .map(|((key, value), (_, default))| {
            Shown::new(key, &value, if value == default { "default" } else { file })
        })
        .collect()
}
