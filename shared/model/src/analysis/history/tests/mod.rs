//! Seeded simulations of the alarms. With `--nocapture`, each prints the rate that it measured.

mod changes;
mod false_alarms;
mod faults;
mod volume;

use crate::analysis::simulation::{Agent, Labels, Noise, ORDINARY, WEEKEND_MIX};
use crate::analysis::{Category, Finding, Measure};
use crate::judging::metric::JUDGE_SCORE;

/// An agent whose weekends are quieter and harder.
const QUIET_WEEKENDS: Agent = Agent {
    intents: WEEKEND_MIX,
    weekend_volume: 0.4,
    ..ORDINARY
};
/// The same, with nothing to show that the weekend's mix is different.
const NO_INTENTS: Agent = Agent {
    labels: Labels::None,
    ..QUIET_WEEKENDS
};
/// A small agent whose scores show a change plainly, which makes for quick tests.
const CLEAR_CUT: Agent = Agent {
    sessions: 50,
    noise: Noise::Little,
    ..ORDINARY
};

fn categories(findings: &[Finding]) -> Vec<Category> {
    findings.iter().map(|finding| finding.category).collect()
}

/// Returns the finding that `judgeScore` has regressed, if there is one.
fn regression(findings: &[Finding]) -> Option<&Finding> {
    findings
        .iter()
        .find(|finding| match &finding.evidence.measure {
            Some(Measure::Regression { metric, .. }) => metric == JUDGE_SCORE,
            _ => false,
        })
}

/// Returns the intents that a regression blames, in alphabetical order.
fn blamed(finding: &Finding) -> Vec<&str> {
    let Some(Measure::Regression { intents, .. }) = &finding.evidence.measure else {
        return Vec::new();
    };
    let mut names: Vec<_> = intents.iter().map(|cause| &*cause.intent).collect();
    names.sort_unstable();
    names
}
