//! A finding as one line of a list, with a link to where it can be looked into.

use af_model::analysis::{Category, Finding, Measure, Severity};
use af_model::conversation::Dimension;

use super::heading::RunHeading;
use super::links::{self, Link};

/// One line of a list of what is wrong with an agent's conversations.
pub struct Headline {
    /// How urgent it is.
    pub severity: Severity,
    /// What is wrong.
    pub title: String,
    /// The address of the page that shows more.
    pub url: String,
}

impl Headline {
    /// Sums up one of a run's findings.
    pub fn of_finding(finding: &Finding, run: &RunHeading) -> Self {
        Self {
            severity: finding.severity,
            title: finding.title.clone(),
            url: url_of(finding, run),
        }
    }
}

fn url_of(finding: &Finding, run: &RunHeading) -> String {
    if let Some(item_id) = &finding.item_id {
        return links::turn(item_id);
    }
    if matches!(
        finding.category,
        Category::AgentFailures | Category::Unreadable
    ) {
        let results = Link::to(links::results(&run.id));
        return results.with("unscored", true).to_string();
    }
    let mut link = Link::to(links::agent(&run.agent_id)).with("run", &run.id);
    if let Some(Measure::Regression { intents, .. }) = &finding.evidence.measure
        && let Some(cause) = intents.first()
    {
        link = link
            .with("by", Dimension::INTENT)
            .with("value", &cause.intent);
    }
    link.to_string()
}
