//! Tests each of a night's metrics against the nights that can be compared, and words the findings.

use std::collections::BTreeMap;

use super::NightFigures;
use super::changes::{self, DimensionChange};
use crate::analysis::candidates::value_in_title;
use crate::analysis::{Category, Finding, Measure, NO_VALUE, Severity, Summary};
use crate::conversation::Dimension;
use crate::judging::Metric;
use crate::judging::metric::ANSWER_RATE;
use crate::stats::regression::{self, Cause, MetricNight, Regression, Untested};

/// A regression's title names its intents if they explain at least this share of the change.
const MIN_SHARE_IN_TITLE: f64 = 0.5;
/// More intents than this do not fit a title.
const MAX_INTENTS_IN_TITLE: usize = 3;

/// What the tests say of all of a night's metrics.
#[derive(Default)]
pub(super) struct TestedMetrics {
    pub usual: BTreeMap<String, f64>,
    pub untested: BTreeMap<String, Untested>,
    pub regressed: Vec<String>,
    pub findings: Vec<Finding>,
}

pub(super) fn test_metrics(tonight: &NightFigures, earlier: &[NightFigures]) -> TestedMetrics {
    let mut tested = TestedMetrics::default();
    for metric in tonight.summary.definitions() {
        let name = metric.name.to_string();
        if let Err(reason) = tested.add(metric, tonight, earlier) {
            tested.untested.insert(name, reason);
        }
    }
    tested
}

impl TestedMetrics {
    fn add(
        &mut self,
        metric: &Metric,
        tonight: &NightFigures,
        earlier: &[NightFigures],
    ) -> Result<(), Untested> {
        let name = &*metric.name;
        let figures = metric_night(tonight, name).ok_or(Untested::TooFewSessions)?;
        let comparable: Vec<_> = earlier
            .iter()
            .filter(|night| night.summary.metrics.contains_key(name))
            .filter(|night| are_comparable(metric, &night.summary, &tonight.summary))
            .collect();
        let history: Vec<_> = comparable
            .iter()
            .filter_map(|night| metric_night(night, name))
            .collect();
        let metrics = tonight.summary.metrics.len();
        let assessment = regression::assess(metric, &figures, &history, metrics)?;

        self.usual.insert(name.to_owned(), assessment.usual);
        let Some(regression) = assessment.regression else {
            return Ok(());
        };
        let before_span = &comparable[..comparable.len() + 1 - regression.span];
        let last_good = before_span
            .iter()
            .rfind(|night| !night.summary.has_regressed(name));
        let changes = match last_good {
            Some(last_good) => changes::of_agent(last_good, tonight),
            None => Vec::new(),
        };
        self.regressed.push(name.to_owned());
        self.findings
            .push(finding(metric, regression, assessment.causes, changes));
        Ok(())
    }
}

fn are_comparable(metric: &Metric, first: &Summary, second: &Summary) -> bool {
    if first.judge_of(metric) != second.judge_of(metric) {
        return false;
    }
    metric.name == ANSWER_RATE || changes::have_same_judge_models(first, second)
}

/// Returns a metric's figures on a night, if anything has a score for it.
fn metric_night<'a>(night: &'a NightFigures, metric: &str) -> Option<MetricNight<'a>> {
    let mut intents = Vec::new();
    for split in &night.dimension_metrics {
        if split.metric == metric && split.dimension == Dimension::INTENT {
            let intent = Some(&*split.value).filter(|value| *value != NO_VALUE);
            intents.push((intent, split.estimate));
        }
    }
    Some(MetricNight {
        is_weekend: night.is_weekend(),
        volume: night.volume,
        has_regressed: night.summary.has_regressed(metric),
        overall: *night.summary.metrics.get(metric)?,
        intents,
    })
}

fn finding(
    metric: &Metric,
    regression: Regression,
    causes: Vec<Cause>,
    changes: Vec<DimensionChange>,
) -> Finding {
    Finding {
        category: Category::Regression,
        severity: Severity::High,
        title: title(metric, &regression, &causes, &changes),
        description: description(&regression, &causes, &changes),
        item_id: None,
        evidence: Measure::Regression {
            regression,
            metric: metric.name.to_string(),
            intents: causes,
            changes,
        }
        .into(),
    }
}

fn title(
    metric: &Metric,
    regression: &Regression,
    causes: &[Cause],
    changes: &[DimensionChange],
) -> String {
    let direction = if metric.higher_is_worse {
        "rose"
    } else {
        "fell"
    };
    let mut title = format!(
        "{} {direction} to {:.2} from a usual {:.2}",
        metric.title(),
        regression.mean,
        regression.usual
    );
    let named = &causes[..causes.len().min(MAX_INTENTS_IN_TITLE)];
    let explained: f64 = named.iter().map(|cause| cause.share).sum();
    if let Some(intent) = &regression.intent {
        title += &format!(" in {}", value_in_title(intent));
    } else if explained >= MIN_SHARE_IN_TITLE {
        let intents: Vec<_> = named
            .iter()
            .map(|cause| value_in_title(&cause.intent))
            .collect();
        title += &format!(", mostly in {}", intents.join(", "));
    }
    if !changes.is_empty() {
        let dimensions: Vec<_> = changes.iter().map(DimensionChange::subject).collect();
        title += &format!(", after the agent's {} changed", dimensions.join(" and "));
    }
    title
}

fn description(regression: &Regression, causes: &[Cause], changes: &[DimensionChange]) -> String {
    let mut sentences = Vec::new();
    if regression.intent.is_some() {
        sentences.push("The run as a whole shows no regression.".to_owned());
    }
    if regression.span > 1 {
        sentences.push(format!(
            "The last {} nights are worse by {:.2} on average.",
            regression.span,
            regression.change.abs()
        ));
    }
    sentences.push(format!(
        "Against {} earlier nights, chance and ordinary days explain a change of up to {:.2}.",
        regression.nights, regression.threshold
    ));
    sentences.extend(causes.iter().map(describe_cause));
    for found in changes {
        sentences.push(format!(
            "The agent's {} changed from {} to {} since the last good night.",
            found.subject(),
            value_in_title(&found.change.from),
            value_in_title(&found.change.to)
        ));
    }
    sentences.join(" ")
}

fn describe_cause(cause: &Cause) -> String {
    let before = match cause.usual {
        Some(usual) => format!("was {usual:.2}"),
        None => "is new".to_owned(),
    };
    format!(
        "{} {before} and is now {:.2}: {:.0}% of the change.",
        value_in_title(&cause.intent),
        cause.mean,
        cause.share * 100.0
    )
}
