//! The nights of one metric, or of one of its intents, in the form that the tests work on.

use std::rc::Rc;

use super::{MIN_SESSIONS, MetricNight};
use crate::judging::Metric;
use crate::judging::metric::ANSWER_RATE;
use crate::stats::moments::Moments;

/// A fault is over once this many nights in a row have not shown it. One night can miss it.
const NIGHTS_TO_RECOVER: usize = 2;

#[derive(Clone)]
pub(super) struct Night<'a> {
    pub is_weekend: bool,
    pub volume: u64,
    pub has_regressed: bool,
    pub sessions: u64,
    pub overall: Moments,
    pub intents: Rc<[IntentScores<'a>]>,
    /// Whether a change in the mix of intents can excuse a change in the mean.
    pub allows_for_mix: bool,
}

/// The scores of one intent on one night.
pub(super) struct IntentScores<'a> {
    /// The intent's name, or `None` for the turns that have no intent.
    pub name: Option<&'a str>,
    /// Its share of the weight in the night's mean.
    pub share: f64,
    pub sessions: u64,
    pub moments: Moments,
    unweighted: Moments,
}

impl<'a> Night<'a> {
    fn new(metric: &Metric, night: &MetricNight<'a>) -> Self {
        let intents = night.intents.iter().map(|(name, estimate)| IntentScores {
            name: *name,
            share: estimate.by_session.weight / night.overall.by_session.weight,
            sessions: estimate.sessions,
            moments: Moments::new(estimate, metric),
            unweighted: Moments::unweighted(estimate, metric),
        });
        Self {
            is_weekend: night.is_weekend,
            volume: night.volume,
            has_regressed: night.has_regressed,
            sessions: night.overall.sessions,
            overall: Moments::new(&night.overall, metric),
            intents: intents.collect(),
            // A turn that fails often gets an intent that says so, which must not excuse it.
            allows_for_mix: metric.name != ANSWER_RATE,
        }
    }

    /// Returns the night as if it had only the sessions of one intent. Each of them counts once, or
    /// one long session would drown out the few others.
    fn of_intent(&self, intent: &str) -> Option<Self> {
        let scores = self
            .intents
            .iter()
            .find(|scores| scores.name == Some(intent))?;
        Some(Self {
            sessions: scores.sessions,
            overall: scores.unweighted,
            intents: Rc::default(),
            allows_for_mix: false,
            ..*self
        })
    }
}

/// The nights that take part in the tests, ending with tonight. The only regressed ones among them
/// are those of a fault that is not over.
pub(super) struct Series<'a>(Vec<Night<'a>>);

impl<'a> Series<'a> {
    pub fn new(metric: &Metric, tonight: &MetricNight<'a>, earlier: &[MetricNight<'a>]) -> Self {
        let mut nights: Vec<_> = earlier
            .iter()
            .filter(|night| night.overall.sessions >= MIN_SESSIONS)
            .map(|night| Night::new(metric, night))
            .collect();
        excuse_first_weekend(&mut nights);
        drop_ended_faults(&mut nights);
        nights.push(Night::new(metric, tonight));
        Self(nights)
    }

    /// Returns the series of one of tonight's intents, over the nights on which it occurred.
    pub fn of_intent(&self, intent: &str) -> Self {
        Self(
            self.0
                .iter()
                .filter_map(|night| night.of_intent(intent))
                .collect(),
        )
    }

    /// Returns the nights before the last `span`, and then those, or `None` if there are too few.
    pub fn split(&self, span: usize) -> Option<(&[Night<'a>], &[Night<'a>])> {
        Some(self.0.split_at(self.0.len().checked_sub(span)?))
    }
}

/// Takes the weekend's level to be its usual one, if every weekend night so far has regressed and a
/// weekday since has not. Otherwise an agent that is always worse at weekends would never get a
/// weekend into its baseline.
fn excuse_first_weekend(nights: &mut [Night]) {
    if nights
        .iter()
        .any(|night| night.is_weekend && !night.has_regressed)
    {
        return;
    }
    let Some(last_good) = nights.iter().rposition(|night| !night.has_regressed) else {
        return;
    };
    for night in &mut nights[..last_good] {
        if night.is_weekend {
            night.has_regressed = false;
        }
    }
}

/// Removes the regressed nights from which the metric has recovered.
fn drop_ended_faults(nights: &mut Vec<Night>) {
    let is_recovery = |run: &[Night]| run.iter().all(|night| !night.has_regressed);
    let Some(recovery) = nights.windows(NIGHTS_TO_RECOVER).rposition(is_recovery) else {
        return;
    };
    let since_recovery = nights.split_off(recovery);
    nights.retain(|night| !night.has_regressed);
    nights.extend(since_recovery);
}
