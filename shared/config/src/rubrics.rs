//! What the judge is asked: the two rubrics, and a team's own metrics.

use af_model::form::Rubrics;
use af_model::text::fold_key;
use af_model::verdict::{Level, METRICS, Metric, Scale};

use crate::files::ConfigFile;
use crate::yaml::Document;
use crate::{ConfigError, Result, Settings, values};

const MOST_OWN_METRICS: usize = 12;
/// Keys that a reply has already.
const TAKEN: [&str; 4] = ["rationale", "turn", "turns", "hallucinationScore"];

impl Settings {
    pub fn rubrics(&self) -> Result<Rubrics> {
        let mut rubrics = Rubrics {
            turn: self.rubric(ConfigFile::TRACE_PROMPT, Level::Turn)?,
            session: self.rubric(ConfigFile::SESSION_PROMPT, Level::Session)?,
            metrics: METRICS.to_vec(),
        };
        for (metric, rubric) in self.own_metrics()? {
            let text = if metric.level == Level::Turn {
                &mut rubrics.turn
            } else {
                &mut rubrics.session
            };
            *text = format!("{}\n\n{}: {rubric}", text.trim_end(), metric.name);
            rubrics.metrics.push(metric);
        }
        Ok(rubrics)
    }

    /// Each with its rubric.
    pub fn own_metrics(&self) -> Result<Vec<(Metric, String)>> {
        let document = Document::load(ConfigFile::METRICS, &self.variables)?;
        let mut metrics = Vec::<(Metric, String)>::new();
        for node in document.section("metrics")?.items() {
            if metrics.len() == MOST_OWN_METRICS {
                return Err(node.error(format!(
                    "there can be {MOST_OWN_METRICS} metrics of your own; remove the rest"
                )));
            }
            let fields = node.fields(&["name", "level", "scale", "higher_is_worse", "rubric"])?;
            let name = fields.require("name")?.parse(|name| {
                let others = METRICS
                    .iter()
                    .chain(metrics.iter().map(|(metric, _)| metric))
                    .map(|metric| &*metric.name);
                let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                if !(is_plain
                    && name.len() <= 40
                    && name.starts_with(|c: char| c.is_ascii_alphabetic()))
                {
                    Err(
                        "use up to 40 unaccented letters, digits and `_`, starting with a letter"
                            .to_owned(),
                    )
                } else if others
                    .chain(TAKEN)
                    .any(|other| fold_key(other) == fold_key(name))
                {
                    Err("that name is in use; choose another".to_owned())
                } else {
                    Ok(name.to_owned())
                }
            })?;
            let metric = Metric {
                name: name.into(),
                level: fields
                    .parse("level", Level::from_noun)?
                    .unwrap_or(Level::Turn),
                scale: fields.parse("scale", str::parse)?.unwrap_or(Scale::Score),
                higher_is_worse: fields
                    .parse("higher_is_worse", values::flag)?
                    .unwrap_or(false),
            };
            metrics.push((metric, fields.require("rubric")?.text()?));
        }
        Ok(metrics)
    }

    /// YAML with the level's key, or any other file whole.
    fn rubric(&self, file: ConfigFile, level: Level) -> Result<String> {
        let (name, mut text) = file.read(&self.variables)?.unwrap_or_default();
        let lower = name.to_lowercase();
        if lower.ends_with(".yaml") || lower.ends_with(".yml") {
            let document = Document::parse(name.clone(), &text, &self.variables)?;
            text = document
                .root()
                .fields(&[level.judge_name()])?
                .require(level.judge_name())?
                .text()?;
        }
        if text.trim().is_empty() {
            return Err(ConfigError::Invalid(format!(
                "{name} is empty: write the rubric in it, or remove {}",
                file.variable
            )));
        }
        Ok(text)
    }
}
