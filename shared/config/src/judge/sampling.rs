//! The parameters that shape a model's replies.

use serde_json::{Map, Value};

use super::profile::LlmProfile;
use crate::{Result, parse};

/// The parameters that shape a model's replies. One that is `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sampling {
    /// How random the reply is. At 0 the model takes the likeliest token each time.
    pub temperature: Option<f64>,
    /// The share of the probability from which each token is drawn.
    pub top_p: Option<f64>,
    /// How strongly a token is avoided for each time that it has been used.
    pub frequency_penalty: Option<f64>,
    /// How strongly a token is avoided once it has been used at all.
    pub presence_penalty: Option<f64>,
    /// The seed of the model's random choices.
    pub seed: Option<u64>,
    /// How much a reasoning model thinks, in lower case. The levels differ between services.
    pub reasoning_effort: Option<String>,
}

impl Sampling {
    /// Returns the parameters that are set, under the names that OpenAI's API gives them.
    pub fn parameters(&self) -> Map<String, Value> {
        // Every field is named, so that a new one does not compile until it is sent.
        let Self {
            temperature,
            top_p,
            frequency_penalty,
            presence_penalty,
            seed,
            reasoning_effort,
        } = self.clone();
        let mut parameters = Map::new();
        for (name, value) in [
            ("temperature", temperature.map(Value::from)),
            ("top_p", top_p.map(Value::from)),
            ("frequency_penalty", frequency_penalty.map(Value::from)),
            ("presence_penalty", presence_penalty.map(Value::from)),
            ("seed", seed.map(Value::from)),
            ("reasoning_effort", reasoning_effort.map(Value::from)),
        ] {
            if let Some(value) = value {
                parameters.insert(name.to_owned(), value);
            }
        }
        parameters
    }

    pub(super) fn read(profile: &mut LlmProfile) -> Result<Self> {
        // This is the widest range that any of them has. The service checks each one's own.
        let number = parse::number(-2.0..=2.0);
        Ok(Self {
            temperature: profile.optional("temperature", &number)?,
            top_p: profile.optional("top_p", &number)?,
            frequency_penalty: profile.optional("frequency_penalty", &number)?,
            presence_penalty: profile.optional("presence_penalty", &number)?,
            seed: profile.optional("seed", parse::integer(0..=u64::MAX))?,
            reasoning_effort: profile
                .optional("reasoning_effort", |text| Ok(text.to_lowercase()))?,
        })
    }
}
