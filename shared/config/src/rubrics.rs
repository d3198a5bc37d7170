//! Reads what the judge is asked: the two rubrics, and a team's own metrics.

use af_model::conversation::Level;
use af_model::judging::metric::ANSWER_RATE;
use af_model::judging::{BUILT_IN_METRICS, Metric, Rubrics, Scale};
use af_model::text::fold_key;

use crate::parse::{self, Parsed};
use crate::yaml::{Document, Node};
use crate::{ConfigError, ConfigFile, Result, Settings};

const METRIC_KEYS: [&str; 5] = ["name", "level", "scale", "higher_is_worse", "rubric"];
/// Every metric is scored in one call, and each makes that prompt and its reply longer.
const MAX_OWN_METRICS: usize = 12;
/// A name is a key in every reply and a column's title in reports, so it has to be short.
const MAX_METRIC_NAME_LENGTH: usize = 40;
/// These keys already have a meaning in the judge's reply, or in a report.
const RESERVED_NAMES: [&str; 5] = [
    "rationale",
    "turn",
    "turns",
    "hallucinationScore",
    ANSWER_RATE,
];

/// A metric from `metrics.yaml`, with the text that tells the judge how to score it.
pub(crate) struct OwnMetric {
    metric: Metric,
    rubric: String,
}

impl Settings {
    /// Returns the rubric of each level, with the team's own metrics added to it.
    pub fn rubrics(&self) -> Result<Rubrics> {
        let cached = &self.files.rubrics;
        cached.get_or_read(|| self.read_rubrics()).cloned()
    }

    /// Returns the team's own metrics. Unlike [`Settings::rubrics`], it reads no prompt file.
    pub fn own_metrics(&self) -> Result<Vec<Metric>> {
        let own_metrics = self.metrics_file()?;
        Ok(own_metrics.iter().map(|own| own.metric.clone()).collect())
    }

    fn read_rubrics(&self) -> Result<Rubrics> {
        let mut rubrics = Rubrics {
            turn: self.read_rubric(ConfigFile::TRACE_PROMPT, Level::Turn)?,
            session: self.read_rubric(ConfigFile::SESSION_PROMPT, Level::Session)?,
            metrics: BUILT_IN_METRICS.to_vec(),
        };
        for OwnMetric { metric, rubric } in self.metrics_file()? {
            let text = match metric.level {
                Level::Turn => &mut rubrics.turn,
                Level::Session => &mut rubrics.session,
            };
            *text = format!("{}\n\n{}: {rubric}", text.trim_end(), metric.name);
            rubrics.metrics.push(metric.clone());
        }
        Ok(rubrics)
    }

    /// Reads a rubric from under the level's key in a YAML file, or as the whole of any other file.
    fn read_rubric(&self, prompt_file: ConfigFile, level: Level) -> Result<String> {
        let file = prompt_file.read(&self.variables)?.unwrap_or_default();
        let rubric = if is_yaml(&file.name) {
            let key = level.judge_name();
            let document = Document::parse(&file)?;
            let fields = document.root(&self.variables).fields(&[key])?;
            fields.require(key)?.text()?
        } else {
            file.text
        };
        if rubric.trim().is_empty() {
            return Err(ConfigError::Invalid(format!(
                "{} is empty: write the rubric in it, or remove {}",
                file.name, file.named_by
            )));
        }
        Ok(rubric)
    }

    fn metrics_file(&self) -> Result<&Vec<OwnMetric>> {
        self.files.own_metrics.get_or_read(|| self.read_metrics())
    }

    fn read_metrics(&self) -> Result<Vec<OwnMetric>> {
        let document = Document::load(ConfigFile::METRICS, &self.variables)?;
        let mut metrics = Vec::new();
        for node in document.root(&self.variables).section("metrics")?.items() {
            if metrics.len() == MAX_OWN_METRICS {
                return Err(node.error(format!(
                    "there can be {MAX_OWN_METRICS} metrics of your own; remove the rest"
                )));
            }
            metrics.push(read_metric(&node, &metrics)?);
        }
        Ok(metrics)
    }
}

fn is_yaml(file_name: &str) -> bool {
    let file_name = file_name.to_lowercase();
    file_name.ends_with(".yaml") || file_name.ends_with(".yml")
}

fn read_metric(node: &Node, earlier: &[OwnMetric]) -> Result<OwnMetric> {
    let fields = node.fields(&METRIC_KEYS)?;
    let name = fields
        .require("name")?
        .parse(|name| parse_metric_name(name, earlier))?;
    let level = fields.optional("level", Level::from_noun)?;
    let scale = fields.optional("scale", str::parse)?;
    let higher_is_worse = fields.optional("higher_is_worse", parse::flag)?;
    Ok(OwnMetric {
        metric: Metric {
            name: name.into(),
            level: level.unwrap_or(Level::Turn),
            scale: scale.unwrap_or(Scale::Score),
            higher_is_worse: higher_is_worse.unwrap_or(false),
        },
        rubric: fields.require("rubric")?.text()?,
    })
}

fn parse_metric_name(name: &str, earlier: &[OwnMetric]) -> Parsed<String> {
    if !parse::is_identifier(name, MAX_METRIC_NAME_LENGTH) {
        return Err(format!(
            "use up to {MAX_METRIC_NAME_LENGTH} unaccented letters, digits and `_`, \
             starting with a letter"
        ));
    }
    let mut names_in_use = RESERVED_NAMES.to_vec();
    names_in_use.extend(BUILT_IN_METRICS.iter().map(|metric| &*metric.name));
    names_in_use.extend(earlier.iter().map(|own| &*own.metric.name));
    // A reply's keys are matched in any spelling, so names must differ by more than that.
    let folded = fold_key(name);
    if names_in_use.iter().any(|used| fold_key(used) == folded) {
        return Err("that name is in use; choose another".to_owned());
    }
    Ok(name.to_owned())
}
