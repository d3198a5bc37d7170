//! Compares the number of a day's sessions with that of like days.

use chrono::Datelike;
use serde::Serialize;

use super::NightFigures;
use crate::analysis::{Category, Finding, Measure, Severity};
use crate::stats::regression::{MAX_NIGHTS, MIN_NIGHTS};

/// A day's volume is unusual at this many times that of the busiest like day, or at that fraction
/// of the quietest.
const LIKE_DAYS_FACTOR: u64 = 2;
/// A weekend can be several times as quiet as a weekday, so without like days this factor applies.
const OTHER_DAYS_FACTOR: u64 = 10;
/// A Saturday alone does not show what a Sunday is like.
const MIN_LIKE_DAYS: usize = 2;
/// A difference of fewer sessions than this is never unusual.
const MIN_CHANGE: u64 = 20;

crate::spelled_enum! {
    /// The way in which a day's number of sessions is unusual.
    pub enum VolumeChange {
        Fewer = "fewer",
        More = "more",
    }
}

/// A day's number of sessions, beside the range of the days that it was compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Volume {
    /// The day's sessions, sampled or not.
    pub sessions: u64,
    /// The sessions of the quietest of those days.
    pub least: u64,
    /// The sessions of the busiest of those days.
    pub most: u64,
    /// The number of those days.
    pub nights: usize,
    /// How the day's number is unusual, if it is.
    pub unusual: Option<VolumeChange>,
}

impl Volume {
    /// Returns a finding if the number is unusual.
    pub(super) fn finding(&self) -> Option<Finding> {
        let Self {
            sessions,
            least,
            most,
            nights,
            unusual,
        } = *self;
        let direction = unusual?;
        let measure = Measure::Volume {
            sessions,
            least,
            most,
            nights,
        };
        Some(Finding {
            category: Category::Volume,
            severity: Severity::High,
            title: format!(
                "Far {direction} sessions than usual: {sessions}, against {least} to {most}"
            ),
            description: "Either the traffic changed, or the traces did. Check the agent's \
                          aliases and its telemetry."
                .to_owned(),
            item_id: None,
            evidence: measure.into(),
        })
    }
}

/// Compares a weekday with recent weekdays, and a weekend day with recent weekend days. It returns
/// `None` if there is too little history.
pub(super) fn compare(tonight: &NightFigures, earlier: &[NightFigures]) -> Option<Volume> {
    let mut days = usual_days(tonight, earlier);
    if days.len() < MIN_NIGHTS {
        return None;
    }
    let is_like = |night: &&NightFigures| night.is_weekend() == tonight.is_weekend();
    let mut factor = OTHER_DAYS_FACTOR;
    if days.iter().copied().filter(is_like).count() >= MIN_LIKE_DAYS {
        days.retain(is_like);
        factor = LIKE_DAYS_FACTOR;
    }
    let is_far_below =
        |small: u64, large: u64| small * factor < large && large - small >= MIN_CHANGE;

    let sessions = tonight.volume;
    let least = days.iter().map(|night| night.volume).min()?;
    let most = days.iter().map(|night| night.volume).max()?;
    let unusual = if is_far_below(sessions, least) {
        Some(VolumeChange::Fewer)
    } else if is_far_below(most, sessions) {
        Some(VolumeChange::More)
    } else {
        None
    };
    Some(Volume {
        sessions,
        least,
        most,
        nights: days.len(),
        unusual,
    })
}

/// Returns the latest days whose volume was usual, so that an outage does not hide the next one.
///
/// An unusual day counts too if it is all that is known of tonight's day of the week, and a usual
/// one has followed it. That is how a day that is quiet every week comes to be expected.
fn usual_days<'a>(tonight: &NightFigures, earlier: &'a [NightFigures]) -> Vec<&'a NightFigures> {
    let is_usual = |night: &NightFigures| !night.summary.has_unusual_volume();
    let is_same_day = |night: &NightFigures| night.day.weekday() == tonight.day.weekday();
    let is_day_known = earlier
        .iter()
        .any(|night| is_same_day(night) && is_usual(night));
    earlier
        .iter()
        .rev()
        .skip_while(|night| !is_usual(night))
        .filter(|night| is_usual(night) || (is_same_day(night) && !is_day_known))
        .take(MAX_NIGHTS)
        .collect()
}
