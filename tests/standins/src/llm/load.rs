//! Two things that real judges do however few calls they have: they take very different times over
//! their answers, and they throttle some calls at random. Both are seeded.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;
use std::time::Duration;

use fastrand::Rng;

use super::{Call, Llm};
use crate::http::lock;

/// A call that is throttled at random is asked to wait this long.
const RANDOM_THROTTLE_WAIT: Duration = Duration::from_secs(1);
/// A log-normal delay has this many standard deviations on each side of its median within its range.
const LOG_NORMAL_DEVIATIONS: f64 = 2.0;
/// A conversation of this many bytes takes the longest delay. Few generated ones are longer.
const MAX_PROMPT_BYTES: f64 = 2000.0;

/// How delays are spread over their range.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Spread {
    /// Every delay is as likely as any other
    Uniform,
    /// Most delays are short, with a heavy tail of long ones
    LogNormal,
    /// The delay grows with the length of the conversation
    PromptSize,
}

/// A delay that differs from call to call.
#[derive(Clone)]
pub(super) struct VariedDelay {
    range: RangeInclusive<Duration>,
    spread: Spread,
}

impl VariedDelay {
    pub fn of(&self, call: &Call) -> Duration {
        let min = self.range.start().as_secs_f64();
        let max = self.range.end().as_secs_f64();
        let mut random = Rng::with_seed(call.number as u64);
        let seconds = match self.spread {
            Spread::Uniform => min + (max - min) * random.f64(),
            Spread::LogNormal => {
                let position = 0.5 + standard_normal(&mut random) / (2.0 * LOG_NORMAL_DEVIATIONS);
                min * (max / min).powf(position)
            }
            Spread::PromptSize => min + (max - min) * call.user().len() as f64 / MAX_PROMPT_BYTES,
        };
        Duration::from_secs_f64(seconds.max(min).min(max))
    }
}

/// Draws from the standard normal distribution, by the Box-Muller transform.
fn standard_normal(random: &mut Rng) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    radius * (TAU * random.f64()).cos()
}

/// Throttles a share of the calls at random.
pub(super) struct RandomThrottle {
    share: f64,
    random: Rng,
}

impl RandomThrottle {
    /// Lets a call through, or fails with the time that it should wait.
    pub fn admit(&mut self) -> Result<(), Duration> {
        if self.random.f64() < self.share {
            return Err(RANDOM_THROTTLE_WAIT);
        }
        Ok(())
    }
}

impl Llm {
    /// Adds a delay from `range` to every call that passes the key and the quota.
    pub fn vary_delay(&self, range: RangeInclusive<Duration>, spread: Spread) {
        lock(&self.state).behaviour.varied_delay = Some(VariedDelay { range, spread });
    }

    /// Answers this share of the calls with a 429, whatever the load. They use no quota.
    pub fn throttle_at_random(&self, share: f64) {
        let random = Rng::with_seed(1);
        lock(&self.state).random_throttle = Some(RandomThrottle { share, random });
    }
}
