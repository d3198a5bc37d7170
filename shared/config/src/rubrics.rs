//! Reads what the judge is asked: the two rubrics, and a team's own metrics.

use std::collections::BTreeSet;

use af_model::conversation::{Dimension, Level};
use af_model::judging::metric::ANSWER_RATE;
use af_model::judging::{BUILT_IN_METRICS, Category, Metric, Rubrics, Scale};
use af_model::text::fold_key;

use crate::parse::{self, Parsed};
use crate::yaml::{Document, Fields, Node};
use crate::{ConfigError, ConfigFile, Result, Settings};

const METRIC_KEYS: [&str; 6] = [
    "name",
    "level",
    "scale",
    "values",
    "higher_is_worse",
    "rubric",
];
const CATEGORY_SCALE: &str = "category";
/// Every prompt lists a category's values, and reports show each in a column.
const MAX_CATEGORY_VALUES: usize = 30;
const MAX_CATEGORY_VALUE_BYTES: usize = 64;
/// These keys of a reply say what went wrong.
const DIAGNOSIS_KEYS: [&str; 2] = ["kind", "problem"];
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
    name: String,
    level: Level,
    answer: OwnAnswer,
    rubric: String,
}

/// What the judge answers for a team's own metric.
enum OwnAnswer {
    Number(Metric),
    Category(Category),
}

impl OwnMetric {
    fn metric(&self) -> Option<Metric> {
        match &self.answer {
            OwnAnswer::Number(metric) => Some(metric.clone()),
            OwnAnswer::Category(_) => None,
        }
    }

    fn category(&self) -> Option<Category> {
        match &self.answer {
            OwnAnswer::Category(category) => Some(category.clone()),
            OwnAnswer::Number(_) => None,
        }
    }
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
        Ok(own_metrics.iter().filter_map(OwnMetric::metric).collect())
    }

    /// Returns the dimensions that the team's own categories give.
    pub fn category_dimensions(&self) -> Result<Vec<Dimension>> {
        let categories = self.metrics_file()?.iter().filter_map(OwnMetric::category);
        Ok(categories.map(|category| category.dimension).collect())
    }

    fn read_rubrics(&self) -> Result<Rubrics> {
        let mut rubrics = Rubrics {
            turn: self.read_rubric(ConfigFile::TRACE_PROMPT, Level::Turn)?,
            session: self.read_rubric(ConfigFile::SESSION_PROMPT, Level::Session)?,
            metrics: BUILT_IN_METRICS.to_vec(),
            categories: Vec::new(),
        };
        for own in self.metrics_file()? {
            let text = match own.level {
                Level::Turn => &mut rubrics.turn,
                Level::Session => &mut rubrics.session,
            };
            *text = format!("{}\n\n{}: {}", text.trim_end(), own.name, own.rubric);
            rubrics.metrics.extend(own.metric());
            rubrics.categories.extend(own.category());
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
    let level = level.unwrap_or(Level::Turn);
    let answer = match fields
        .optional("scale", parse_scale)?
        .unwrap_or(Some(Scale::Score))
    {
        Some(scale) => OwnAnswer::Number(read_number(&fields, &name, level, scale)?),
        None => OwnAnswer::Category(read_category(&fields, &name, level, earlier)?),
    };
    Ok(OwnMetric {
        rubric: fields.require("rubric")?.text()?,
        name,
        level,
        answer,
    })
}

/// Returns the scale of a number, or `None` for a category.
fn parse_scale(text: &str) -> Parsed<Option<Scale>> {
    if text.eq_ignore_ascii_case(CATEGORY_SCALE) {
        return Ok(None);
    }
    let remedy = |_| format!("use score, flag or {CATEGORY_SCALE}");
    text.parse().map(Some).map_err(remedy)
}

fn read_number(fields: &Fields, name: &str, level: Level, scale: Scale) -> Result<Metric> {
    if let Some(values) = fields.get("values") {
        return Err(values.error(format!(
            "add `scale: {CATEGORY_SCALE}`, or remove the values"
        )));
    }
    Ok(Metric {
        name: name.to_owned().into(),
        level,
        scale,
        higher_is_worse: fields
            .optional("higher_is_worse", parse::flag)?
            .unwrap_or(false),
    })
}

fn read_category(
    fields: &Fields,
    name: &str,
    level: Level,
    earlier: &[OwnMetric],
) -> Result<Category> {
    if earlier.iter().filter_map(OwnMetric::category).count() == Category::MAX_COUNT {
        return Err(fields.error(format!(
            "there can be {} categories; remove the rest",
            Category::MAX_COUNT
        )));
    }
    let dimension = Dimension::named(name);
    if dimension.is_built_in() || DIAGNOSIS_KEYS.contains(&&*fold_key(name)) {
        return Err(fields
            .require("name")?
            .error("that name is in use; choose another"));
    }
    if let Some(direction) = fields.get("higher_is_worse") {
        return Err(direction.error("a category has no better or worse values; remove it"));
    }
    let list = fields.require("values")?;
    let values = list.parse_each(parse_category_value)?;
    let distinct: BTreeSet<_> = values.iter().map(|value| fold_key(value)).collect();
    if distinct.len() != values.len() || !(2..=MAX_CATEGORY_VALUES).contains(&values.len()) {
        return Err(list.error(format!(
            "list 2 to {MAX_CATEGORY_VALUES} different values, like [billing, outage, other]"
        )));
    }
    Ok(Category {
        dimension,
        level,
        values,
    })
}

fn parse_category_value(text: &str) -> Parsed<String> {
    if text.len() > MAX_CATEGORY_VALUE_BYTES || fold_key(text).is_empty() {
        return Err(format!(
            "use a word or two, of up to {MAX_CATEGORY_VALUE_BYTES} bytes"
        ));
    }
    Ok(text.to_owned())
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
    names_in_use.extend(earlier.iter().map(|own| &*own.name));
    // A reply's keys are matched in any spelling, so names must differ by more than that.
    let folded = fold_key(name);
    if names_in_use.iter().any(|used| fold_key(used) == folded) {
        return Err("that name is in use; choose another".to_owned());
    }
    Ok(name.to_owned())
}
