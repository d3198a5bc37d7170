//! Invents an agent's nights for tests, and puts them through [`Analysis`] and [`history`].

use std::f64::consts::TAU;
use std::fmt;

use chrono::{Datelike, Days, NaiveDate};
use fastrand::Rng;

use super::history::{self, NightFigures};
use super::{Analysis, Finding, Gaps, NoVerdict, SessionScores, TurnScores, VerdictState};
use crate::conversation::{Dimension, DimensionValues, Level, NoAnswer};
use crate::ids::RunId;
use crate::judging::metric::JUDGE_SCORE;
use crate::judging::{BUILT_IN_METRICS, Metric, Scale, Scores};

/// Returns `usual` times `AF_SIMULATION_SCALE`, which makes the simulations longer and surer.
pub fn repeats(usual: u64) -> u64 {
    match std::env::var("AF_SIMULATION_SCALE") {
        Ok(scale) => usual * scale.parse::<u64>().unwrap(),
        Err(_) => usual,
    }
}

/// Counts how often something happens.
#[derive(Default)]
pub struct Frequency {
    pub hits: u64,
    pub tries: u64,
}

impl Frequency {
    pub fn add(&mut self, is_hit: bool) {
        self.hits += u64::from(is_hit);
        self.tries += 1;
    }

    pub fn rate(&self) -> f64 {
        self.hits as f64 / self.tries as f64
    }
}

impl fmt::Display for Frequency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} in {} ({:.2}%)",
            self.hits,
            self.tries,
            self.rate() * 100.0
        )
    }
}

pub struct Intent {
    name: &'static str,
    weekday_share: f64,
    weekend_share: f64,
    /// The mean of its scores.
    quality: f64,
}

const fn intent(
    name: &'static str,
    weekday_share: f64,
    weekend_share: f64,
    quality: f64,
) -> Intent {
    Intent {
        name,
        weekday_share,
        weekend_share,
        quality,
    }
}

/// Intents whose mix is the same every day. `porting` is the small one.
pub const STEADY_MIX: &[Intent] = &[
    intent("billing", 0.40, 0.40, 0.80),
    intent("plans", 0.30, 0.30, 0.85),
    intent("support", 0.26, 0.26, 0.75),
    intent("porting", 0.04, 0.04, 0.80),
];
/// Intents of which the hardest goes from a fifth of the sessions to half at weekends.
pub const WEEKEND_MIX: &[Intent] = &[
    intent("billing", 0.46, 0.26, 0.88),
    intent("plans", 0.30, 0.20, 0.88),
    intent("dispute", 0.20, 0.50, 0.48),
    intent("porting", 0.04, 0.04, 0.80),
];

/// How scores vary about their intent's mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Noise {
    /// Sessions differ by a standard deviation of 0.02.
    Little,
    /// Sessions differ by 0.15, and their turns by a further 0.1.
    Normal,
    /// The same, rounded to steps of 0.25.
    Steps,
    /// Nearly all sessions agree, and one in twenty fails altogether.
    RareFailures,
}

/// Which intent the agent records for a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Labels {
    /// It records none, so the mix is hidden.
    None,
    OnePerSession,
    /// A third of the turns have an intent of their own.
    Mixed,
}

#[derive(Clone, Copy)]
pub struct Agent {
    /// The mean number of a weekday's sessions.
    pub sessions: u64,
    /// A weekend day's sessions, as a share of that.
    pub weekend_volume: f64,
    pub intents: &'static [Intent],
    pub labels: Labels,
    pub noise: Noise,
    /// The standard deviation between days, which moves every metric together.
    pub daily_std_dev: f64,
    /// The share of sessions in which the agent crashes on every turn.
    pub crash_rate: f64,
    pub has_own_metrics: bool,
}

pub const ORDINARY: Agent = Agent {
    sessions: 200,
    weekend_volume: 1.0,
    intents: STEADY_MIX,
    labels: Labels::OnePerSession,
    noise: Noise::Normal,
    daily_std_dev: 0.01,
    crash_rate: 0.0,
    has_own_metrics: false,
};

/// What is wrong on one day.
#[derive(Clone, Copy, Default)]
pub struct Trouble {
    /// How much lower every score is.
    pub drop: f64,
    /// The only intent that the drop affects.
    pub intent: Option<&'static str>,
    /// A further share of sessions that crash.
    pub crash_rate: f64,
    /// The number of turns of one more session, in which everything scores badly.
    pub bot_turns: usize,
}

impl Trouble {
    pub const fn drop_of(drop: f64) -> Self {
        Self {
            drop,
            intent: None,
            crash_rate: 0.0,
            bot_turns: 0,
        }
    }
}

/// One agent's nights so far.
#[derive(Clone)]
pub struct Simulation {
    pub agent: Agent,
    pub nights: Vec<NightFigures>,
    /// The day that is judged next.
    pub day: NaiveDate,
    random: Rng,
    metrics: Vec<Metric>,
}

impl Simulation {
    /// Starts with no history. Seed 0 starts on a Monday, seed 1 on a Tuesday, and so on.
    pub fn new(agent: Agent, seed: u64) -> Self {
        let monday = NaiveDate::from_ymd_opt(2026, 8, 3).unwrap();
        let mut metrics = BUILT_IN_METRICS.to_vec();
        if agent.has_own_metrics {
            metrics.push(own_metric("politeness", Level::Turn, Scale::Score, false));
            metrics.push(own_metric("handedOver", Level::Session, Scale::Flag, true));
        }
        Self {
            agent,
            nights: Vec::new(),
            day: monday + Days::new(seed % 7),
            random: Rng::with_seed(seed),
            metrics,
        }
    }

    /// Runs some nights on which nothing is wrong.
    pub fn after_steady_nights(mut self, nights: u64) -> Self {
        for _ in 0..nights {
            self.run(Trouble::default());
        }
        self
    }

    /// Runs the next night, and returns its alarms.
    pub fn run(&mut self, trouble: Trouble) -> Vec<Finding> {
        let night = self.draw(trouble);
        self.add(night)
    }

    /// Compares a drawn night with the earlier ones, adds it to them, and returns its alarms.
    pub fn add(&mut self, mut night: NightFigures) -> Vec<Finding> {
        let oldest = night.day - Days::new(history::DAYS);
        self.nights.retain(|earlier| earlier.day >= oldest);
        let findings = history::raise_alarms(&mut night, &self.nights);
        self.nights.push(night);
        findings
    }

    pub fn last(&self) -> &NightFigures {
        self.nights.last().unwrap()
    }

    /// Returns whether the last night reported `judgeScore`.
    pub fn has_regressed(&self) -> bool {
        self.last().summary.has_regressed(JUDGE_SCORE)
    }

    /// Draws and analyses the next day, whose volume varies by a tenth either way.
    pub fn draw(&mut self, trouble: Trouble) -> NightFigures {
        let mut volume = self.agent.sessions as f64 * (0.9 + 0.2 * self.random.f64());
        if self.is_weekend() {
            volume *= self.agent.weekend_volume;
        }
        self.draw_sessions(volume.round() as u64, trouble)
    }

    /// Draws and analyses the next day, with exactly this many sessions.
    pub fn draw_sessions(&mut self, volume: u64, trouble: Trouble) -> NightFigures {
        let own_metrics = self.metrics[BUILT_IN_METRICS.len()..].to_vec();
        let mut analysis = Analysis::new(&[Dimension::INTENT], own_metrics);
        let of_day = self.agent.daily_std_dev * self.standard_normal();
        for _ in 0..volume {
            // Half of the sessions have one or two turns, and a few have over ten.
            let turns = 1 + (-2.5 * (1.0 - self.random.f64()).ln()) as usize;
            analysis.add(&self.session(turns, of_day, trouble));
        }
        if trouble.bot_turns > 0 {
            analysis.add(&self.session(trouble.bot_turns, -0.7, trouble));
        }
        let day = self.day;
        self.day = day + Days::new(1);
        NightFigures {
            day,
            summary: analysis.summary(),
            dimension_metrics: analysis.dimension_metrics(),
            volume,
        }
    }

    fn session(&mut self, turns: usize, of_day: f64, trouble: Trouble) -> SessionScores {
        let main_intent = self.draw_intent();
        let offset = of_day + self.session_noise();
        let quality = |intent: &Intent| {
            let is_affected = trouble.intent.is_none_or(|name| name == intent.name);
            intent.quality + offset - trouble.drop * f64::from(is_affected)
        };
        let has_crashed = self.random.f64() < self.agent.crash_rate + trouble.crash_rate;

        let mut session = SessionScores {
            session_id: String::new(),
            turns: Vec::new(),
            verdict: self.verdict(Level::Session, quality(main_intent)),
        };
        for _ in 0..turns {
            let has_own_intent = self.agent.labels == Labels::Mixed && self.random.u8(..3) == 0;
            let intent = if has_own_intent {
                self.draw_intent()
            } else {
                main_intent
            };
            let mut dimensions = DimensionValues::default();
            let mut verdict = VerdictState::Missing(NoVerdict::Skipped(NoAnswer::AgentError));
            if !has_crashed {
                verdict = self.verdict(Level::Turn, quality(intent));
            }
            if !has_crashed && self.agent.labels != Labels::None {
                dimensions.set(Dimension::INTENT, Some(intent.name.to_owned()));
            }
            session.turns.push(turn(dimensions, verdict));
        }
        session
    }

    fn verdict(&mut self, level: Level, quality: f64) -> VerdictState {
        let mut scores = Scores::new();
        for position in 0..self.metrics.len() {
            if self.metrics[position].level != level {
                continue;
            }
            let goodness = match self.metrics[position].scale {
                Scale::Score => self.score(quality),
                Scale::Flag => f64::from(self.random.f64() < quality),
            };
            let metric = &self.metrics[position];
            scores.insert(metric.name.clone(), metric.goodness(goodness));
        }
        VerdictState::Scored(scores, Gaps::default())
    }

    fn session_noise(&mut self) -> f64 {
        match self.agent.noise {
            Noise::Normal | Noise::Steps => 0.15 * self.standard_normal(),
            Noise::RareFailures if self.random.u8(..20) == 0 => -1.0,
            Noise::RareFailures | Noise::Little => 0.02 * self.standard_normal(),
        }
    }

    fn score(&mut self, quality: f64) -> f64 {
        let score = match self.agent.noise {
            Noise::Little | Noise::RareFailures => quality,
            Noise::Normal => quality + 0.1 * self.standard_normal(),
            Noise::Steps => (4.0 * (quality + 0.1 * self.standard_normal())).round() / 4.0,
        };
        score.clamp(0.0, 1.0)
    }

    fn draw_intent(&mut self) -> &'static Intent {
        let is_weekend = self.is_weekend();
        let mut draw = self.random.f64();
        for intent in self.agent.intents {
            draw -= if is_weekend {
                intent.weekend_share
            } else {
                intent.weekday_share
            };
            if draw < 0.0 {
                return intent;
            }
        }
        &self.agent.intents[0]
    }

    fn is_weekend(&self) -> bool {
        self.day.weekday().number_from_monday() > 5
    }

    /// Draws from the standard normal distribution, by the Box-Muller transform.
    fn standard_normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.random.f64()).ln()).sqrt();
        radius * (TAU * self.random.f64()).cos()
    }
}

fn own_metric(name: &'static str, level: Level, scale: Scale, higher_is_worse: bool) -> Metric {
    Metric {
        name: name.into(),
        level,
        scale,
        higher_is_worse,
    }
}

fn turn(dimensions: DimensionValues, verdict: VerdictState) -> TurnScores {
    TurnScores {
        item_id: RunId::from("r").batch(1).item(0),
        dimensions,
        repeated: false,
        intent_streak: 0,
        ungrounded: None,
        verdict,
    }
}
