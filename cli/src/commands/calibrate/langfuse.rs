//! Makes labels out of the annotations and the feedback that Langfuse holds.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;

use af_config::Settings;
use af_langfuse::{GivenScore, Langfuse, ScoreConfig, ScoreTarget, ScoreValue};
use af_model::judging::{Metric, Scale, Scores};
use af_model::run::Run;
use af_model::text::{clip, fold_key, one_line};
use af_step::{FaultKind, Result};

use super::scored_run::{Labels, Subject};
use super::sheet::parse_label;

const MAX_VALUE_BYTES_QUOTED: usize = 40;

/// Which of Langfuse's scores labels which metric, as `--score` gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct ScoreChoice {
    name: String,
    metric: String,
    range: Option<Range>,
}

/// The values of a score that stand for a metric's 0 and for its 1.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Range {
    zero: f64,
    one: f64,
}

impl FromStr for ScoreChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        const REMEDY: &str =
            "use NAME=METRIC, or NAME=METRIC:LOW..HIGH, as in stars=inferredCsiScore:1..5";
        let (name, target) = text.rsplit_once('=').unwrap_or((text, text));
        let (metric, range) = match target.split_once(':') {
            Some((metric, range)) => (metric, Some(Range::parse(range).ok_or(REMEDY)?)),
            None => (target, None),
        };
        let name = if text.contains('=') { name } else { metric };
        if name.is_empty() || metric.is_empty() {
            return Err(REMEDY);
        }
        Ok(Self {
            name: name.to_owned(),
            metric: metric.to_owned(),
            range,
        })
    }
}

impl Range {
    const UNIT: Self = Self {
        zero: 0.0,
        one: 1.0,
    };

    fn new(zero: f64, one: f64) -> Option<Self> {
        let width = one - zero;
        (width.is_finite() && width != 0.0).then_some(Self { zero, one })
    }

    fn parse(text: &str) -> Option<Self> {
        let (zero, one) = text.split_once("..")?;
        Self::new(zero.parse().ok()?, one.parse().ok()?)
    }

    fn of_config(config: &ScoreConfig) -> Option<Self> {
        let values = config
            .categories
            .iter()
            .flatten()
            .map(|category| category.value);
        let zero = config.min_value.or(values.clone().reduce(f64::min))?;
        let one = config.max_value.or(values.reduce(f64::max))?;
        Self::new(zero, one)
    }

    fn share_of(self, value: f64) -> f64 {
        (value - self.zero) / (self.one - self.zero)
    }
}

impl ScoreChoice {
    fn find_metric<'a>(&self, metrics: &'a [Metric]) -> Result<&'a Metric> {
        let wanted = fold_key(&self.metric);
        let found = metrics
            .iter()
            .find(|metric| fold_key(&metric.name) == wanted);
        found.ok_or_else(|| {
            let names: Vec<_> = metrics.iter().map(|metric| &*metric.name).collect();
            FaultKind::BadRequest.because(format!(
                "`{}` is no metric. Write --score {}=METRIC, with one of {}",
                self.metric,
                self.name,
                names.join(", ")
            ))
        })
    }

    /// Converts a score's value to a label from 0 to 1.
    fn label(&self, value: &ScoreValue, config: &ScoreConfig) -> Result<f64> {
        let name = &self.name;
        let number = match value {
            ScoreValue::Number(number) => *number,
            ScoreValue::Text(text) => number_of(text, config).ok_or_else(|| {
                FaultKind::BadRequest.because(format!(
                    "a score named `{name}` has the value `{}`, which stands for no number. Use a \
                     score whose categories have values in its score config",
                    one_line(clip(text, MAX_VALUE_BYTES_QUOTED))
                ))
            })?,
        };
        let range = self
            .range
            .or(Range::of_config(config))
            .unwrap_or(Range::UNIT);
        let label = range.share_of(number);
        if !Scale::Score.holds(label) {
            return Err(FaultKind::BadRequest.because(format!(
                "a score named `{name}` has the value {number}, which is not from {} to {}. Give \
                 its range, as in --score {name}={}:1..5",
                range.zero, range.one, self.metric
            )));
        }
        Ok(label)
    }
}

fn number_of(text: &str, config: &ScoreConfig) -> Option<f64> {
    let mut categories = config.categories.iter().flatten();
    match categories.find(|category| category.label == text) {
        Some(category) => Some(category.value),
        None => parse_label(&text.to_lowercase(), Scale::Flag),
    }
}

/// Returns the labels in the project of `runs`, which are one agent's, oldest first.
pub async fn read(
    settings: &Settings,
    runs: &[Run],
    choices: &[ScoreChoice],
    metrics: &[Metric],
) -> Result<Vec<Labels>> {
    let plan = &runs[0].plan;
    let client = Langfuse::new(settings.langfuse_of(plan)?, settings.retry_timeout)?;
    let since = plan.period().map(|window| window.start).unwrap_or_default();
    let mut configs = HashMap::new();
    let mut labels = Vec::new();
    for choice in choices {
        let metric = choice.find_metric(metrics)?;
        let scores = client.given_scores(&choice.name, since).await?;
        if scores.is_empty() {
            return Err(FaultKind::BadRequest.because(format!(
                "Langfuse has no score named `{}` since {}. Check the name, with its capitals",
                choice.name,
                since.date_naive()
            )));
        }
        for GivenScore {
            target,
            value,
            config_id,
        } in scores
        {
            if !configs.contains_key(&config_id) {
                let config = match &config_id {
                    Some(id) => client.score_config(id).await?,
                    None => ScoreConfig::default(),
                };
                configs.insert(config_id.clone(), config);
            }
            let label = choice.label(&value, &configs[&config_id])?;
            let subject = match target {
                ScoreTarget::Trace(id) => Subject::Trace(id),
                ScoreTarget::Session(id) => Subject::Session(id),
            };
            let values: Scores = BTreeMap::from([(metric.name.clone(), label)]);
            labels.push(Labels {
                subject,
                values,
                row_number: None,
            });
        }
    }
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use af_langfuse::ScoreCategory;

    use super::*;

    #[test]
    fn a_value_is_scaled_by_the_given_range_or_else_by_its_config() {
        let category = |label: &str, value| ScoreCategory {
            label: label.to_owned(),
            value,
        };
        let graded = ScoreConfig {
            categories: Some(vec![
                category("bad", -1.0),
                category("fair", 0.0),
                category("good", 1.0),
            ]),
            ..ScoreConfig::default()
        };
        let to_ten = ScoreConfig {
            min_value: Some(0.0),
            max_value: Some(10.0),
            categories: None,
        };
        let none = ScoreConfig::default();
        let text = |text: &str| ScoreValue::Text(text.to_owned());
        for (choice, value, config, label) in [
            ("judgeScore", ScoreValue::Number(0.3), &none, Some(0.3)),
            (
                "stars=judgeScore:1..5",
                ScoreValue::Number(4.0),
                &none,
                Some(0.75),
            ),
            (
                "right=alucinationScore:1..0",
                ScoreValue::Number(1.0),
                &none,
                Some(0.0),
            ),
            (
                "nps=judgeScore",
                ScoreValue::Number(8.0),
                &to_ten,
                Some(0.8),
            ),
            ("grade=judgeScore", text("fair"), &graded, Some(0.5)),
            ("solved=resolution", text("Sim"), &none, Some(1.0)),
            ("stars=judgeScore", ScoreValue::Number(4.0), &none, None),
            ("grade=judgeScore", text("fair"), &none, None),
        ] {
            let choice: ScoreChoice = choice.parse().unwrap();
            assert_eq!(choice.label(&value, config).ok(), label, "{choice:?}");
        }
        for wrong in ["", "a=", "=b", "a=b:1", "a=b:1..1", "a=b:0..inf"] {
            assert!(wrong.parse::<ScoreChoice>().is_err(), "{wrong}");
        }
    }
}
