//! A problem as one line of a list, and as the points of a chart.

use af_model::conversation::Level;
use af_model::ids::RunId;
use af_model::problems::{Grouping, Problem, Trend};
use af_model::run::Run;
use af_views::ProblemWords;
use chrono::NaiveDate;

use super::badge::{Badge, Tone};
use super::chart::{Interval, TrendPoint};
use super::links;

/// A sparkline has a bar for each of this many days, as the strip of deliveries has a sign.
pub const SPARKLINE_DAYS: u64 = 14;
/// A night that was free of the problem has a bar of this percentage, to be told from a gap.
const MIN_BAR_HEIGHT: f64 = 5.0;

/// A run's problems, the largest first.
#[derive(Default)]
pub struct ProblemList {
    /// Those that are shown at once, each with a sparkline.
    pub leading: Vec<ProblemLine>,
    /// The rest.
    pub others: Vec<ProblemLine>,
    /// What a reader should know about how they were grouped.
    pub note: Option<String>,
}

/// One problem of a run.
pub struct ProblemLine {
    /// What goes wrong.
    pub title: String,
    /// The address of its page.
    pub url: String,
    /// Its number of sessions, as in `16 sessions`.
    pub sessions: String,
    /// Their share with its interval, as in `10% (6 to 16)`.
    pub share: String,
    /// How it compares with recent nights, if there were any.
    pub trend: Option<Badge>,
    /// The bars of its sparkline, oldest first.
    pub bars: Vec<Bar>,
}

/// One night of a sparkline.
pub struct Bar {
    /// The night's position from the left, from 0.
    pub position: u64,
    /// Its height, as a percentage of the tallest bar's.
    pub height: f64,
    /// Its tooltip.
    pub label: String,
}

/// A night on which a problem would have been counted.
pub struct ProblemNight<'a> {
    /// The run that stands for the night.
    pub run: &'a Run,
    /// How that run was grouped.
    pub grouping: Grouping,
    /// The problem, if the run has it.
    pub problem: Option<Problem>,
}

impl ProblemLine {
    /// Describes a problem of a run that was grouped so. It has no sparkline yet.
    pub fn new(problem: &Problem, grouping: &Grouping, run_id: &RunId) -> Self {
        let words = ProblemWords::new(problem, grouping);
        let tone = match problem.trend {
            Trend::New | Trend::Growing => Tone::Bad,
            Trend::Steady => Tone::Plain,
            Trend::Fading => Tone::Good,
        };
        Self {
            title: problem.title.clone(),
            url: links::problem(run_id, &problem.id),
            sessions: words.sessions,
            share: words.share,
            trend: words.trend.map(|text| Badge::new(tone, text)),
            bars: Vec::new(),
        }
    }

    /// Draws the problem's share on those of `nights` that are in the days up to `last_day`.
    pub fn set_sparkline(&mut self, nights: &[ProblemNight], last_day: NaiveDate) {
        let share_of = |night: &ProblemNight| night.interval().value;
        let tallest = nights.iter().map(share_of).fold(f64::EPSILON, f64::max);
        for night in nights {
            let day = night.run.plan.day;
            let Ok(age @ 0..SPARKLINE_DAYS) = u64::try_from((last_day - day).num_days()) else {
                continue;
            };
            let height = (100.0 * share_of(night) / tallest).round();
            self.bars.push(Bar {
                position: SPARKLINE_DAYS - 1 - age,
                height: height.max(MIN_BAR_HEIGHT),
                label: format!("{day}: {}", night.text()),
            });
        }
    }

    /// Returns the class that colours the sparkline's last bar.
    pub fn css_class(&self) -> &'static str {
        let tone = self.trend.as_ref().map_or(Tone::Plain, |trend| trend.tone);
        tone.css_class()
    }
}

impl<'a> ProblemNight<'a> {
    /// Returns the night's point on the chart of the problem's history.
    pub fn point(&self) -> TrendPoint<'a> {
        let run = self.run;
        let judge = run.summary().and_then(|it| it.judges.get(&Level::Turn));
        let trend = self.problem.as_ref().map(|problem| problem.trend);
        TrendPoint {
            url: match &self.problem {
                Some(problem) => links::problem(&run.id, &problem.id),
                None => links::run(&run.id),
            },
            day: run.plan.day,
            judge: judge.map_or("", String::as_str),
            interval: self.interval(),
            text: self.text(),
            has_regressed: matches!(trend, Some(Trend::New | Trend::Growing)),
        }
    }

    fn interval(&self) -> Interval {
        match &self.problem {
            Some(problem) => Interval {
                value: problem.share,
                low: problem.low,
                high: problem.high,
            },
            None => Interval::default(),
        }
    }

    fn text(&self) -> String {
        match &self.problem {
            Some(problem) => ProblemWords::new(problem, &self.grouping).to_string(),
            None => "not found".to_owned(),
        }
    }
}
