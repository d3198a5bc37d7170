//! Compares a night with the agent's recent ones.

use serde_json::json;

use super::findings::{Category, Finding, Severity};
use super::{Dimension, Part, UNKNOWN};
use crate::stats::Estimate;
use crate::stats::regression::{self, FEWEST_NIGHTS};
use crate::summary::Summary;
use crate::text::{clip, one_line};

/// How far back a night looks.
pub const DAYS: u64 = 14;
/// A day's volume is unusual at this many times the busiest recent day's, or that far under the quietest.
const VOLUME_FACTOR: u64 = 2;
const SMALLEST_VOLUME_CHANGE: u64 = 20;

#[derive(Clone, Debug, Default)]
pub struct Night {
    pub summary: Summary,
    pub parts: Vec<Part>,
    /// All the day's sessions, sampled or not.
    pub volume: u64,
}

impl Night {
    fn intents(&self, metric: &str) -> impl Iterator<Item = (&str, Estimate)> {
        let parts = self
            .parts
            .iter()
            .filter(move |part| part.dimension == Dimension::Intent && part.metric == metric);
        parts.map(|part| (&*part.value, part.estimate))
    }
}

/// Each metric that got worse, with its finding. Only nights with the same judge count, and not those on which that
/// metric had regressed already: they would make the bad level look usual.
pub fn regressions(tonight: &Night, earlier: &[Night]) -> Vec<(String, Finding)> {
    let summary = &tonight.summary;
    let mut found = Vec::new();
    for metric in summary.definitions() {
        let name = &*metric.name;
        let is_usual = |night: &&Night| {
            night.summary.judge == summary.judge
                && !night.summary.regressed.iter().any(|bad| bad == name)
        };
        let usual: Vec<_> = earlier.iter().filter(is_usual).collect();
        let means: Vec<_> = usual
            .iter()
            .filter_map(|night| night.summary.metrics.get(name).copied())
            .collect();
        let test =
            |now| regression::find(now, &means, metric.higher_is_worse, summary.metrics.len());
        let Some(regression) = summary.metrics.get(name).and_then(test) else {
            continue;
        };

        let before: Vec<_> = usual.iter().flat_map(|night| night.intents(name)).collect();
        let mut causes = regression::causes(
            &regression,
            &tonight.intents(name).collect::<Vec<_>>(),
            &before,
        );
        causes.retain(|cause| cause.intent != UNKNOWN);
        let intents: Vec<_> = causes
            .iter()
            .map(|cause| one_line(clip(&cause.intent, 100)))
            .collect();
        let direction = if metric.higher_is_worse {
            "rose"
        } else {
            "fell"
        };
        let mut title = format!(
            "{name} {direction} to {:.2} from a usual {:.2}",
            regression.mean, regression.usual
        );
        if causes.iter().map(|cause| cause.share).sum::<f64>() >= 0.5 {
            title += &format!(", mostly in {}", intents.join(", "));
        }
        let mut description = format!(
            "Against {} recent nights with the same judge, chance and ordinary days explain a change of up to {:.2}.",
            regression.nights, regression.threshold
        );
        for (cause, intent) in causes.iter().zip(&intents) {
            let then = cause
                .usual
                .map_or_else(|| "is new".to_owned(), |usual| format!("was {usual:.2}"));
            description += &format!(
                " {intent} {then} and is now {:.2}: {:.0}% of the change.",
                cause.mean,
                cause.share * 100.0
            );
        }
        let mut evidence = json!(regression);
        (evidence["metric"], evidence["intents"]) = (name.into(), json!(causes));
        let (category, severity) = (Category::Regression, Severity::High);
        found.push((
            name.to_owned(),
            Finding {
                category,
                severity,
                title,
                description,
                item_id: None,
                evidence,
            },
        ));
    }
    found
}

/// The range of recent days is the yardstick, so that a quiet weekend is usual from the second one on.
pub fn unusual_volume(tonight: &Night, earlier: &[Night]) -> Option<Finding> {
    let volumes = || earlier.iter().map(|night| night.volume);
    let (least, most, now) = (volumes().min()?, volumes().max()?, tonight.volume);
    let is_far_below = |small: u64, large: u64| {
        small * VOLUME_FACTOR < large && large - small >= SMALLEST_VOLUME_CHANGE
    };
    let direction = if is_far_below(now, least) {
        "fewer"
    } else {
        is_far_below(most, now).then_some("more")?
    };
    (earlier.len() >= FEWEST_NIGHTS).then(|| Finding {
        category: Category::Volume,
        severity: Severity::High,
        title: format!("Far {direction} sessions than usual: {now}, against {least} to {most}"),
        description:
            "Either the traffic changed, or the traces did. Check the agent's aliases and its telemetry."
                .to_owned(),
        item_id: None,
        evidence: json!({"sessions": now, "least": least, "most": most, "nights": earlier.len()}),
    })
}
