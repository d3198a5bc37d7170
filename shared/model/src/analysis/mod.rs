//! Sums a run up: its totals, its metrics with their intervals, and what deserves attention.

mod candidates;
mod findings;
mod forecast;
pub mod history;
mod pass;
#[cfg(test)]
mod precision_tests;
#[cfg(test)]
pub(crate) mod simulation;
mod summary;
pub mod unanswered;
mod weights;

pub use candidates::FindingCandidates;
pub use findings::{Category, Finding, FindingEvidence, Measure, Quote, Severity};
pub use forecast::{Forecast, MetricForecast};
pub use pass::{
    Analysis, DimensionMetric, Gaps, NO_VALUE, SessionScores, TurnScores, VerdictState,
};
pub use summary::{NoVerdict, PublishBlocker, Summary};
