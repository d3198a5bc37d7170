//! Reads which of the provider's service tiers to use.

use std::time::Duration;

use super::profile::LlmProfile;
use crate::{Result, parse};

/// The alerts call a file late when it comes two hours later than the day before. This leaves the
/// standard tier half an hour of those.
const DEFAULT_FLEX_TIME: Duration = Duration::from_secs(90 * 60);

/// The class of service that calls ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceTier {
    /// Calls ask for no tier, and get the account's usual one.
    Standard,
    /// Calls ask for the slower tier at half the price.
    Flex {
        /// How long after a run's start they do so. Later calls use the standard tier.
        time_limit: Duration,
    },
}

impl ServiceTier {
    pub(super) fn read(profile: &mut LlmProfile) -> Result<Self> {
        if profile.optional("service_tier", parse_is_flex)? != Some(true) {
            return Ok(Self::Standard);
        }
        let time_limit = profile.optional("flex_seconds", parse::seconds(0.0..=86_400.0))?;
        Ok(Self::Flex {
            time_limit: time_limit.unwrap_or(DEFAULT_FLEX_TIME),
        })
    }
}

fn parse_is_flex(text: &str) -> parse::Parsed<bool> {
    match text.to_lowercase().as_str() {
        "flex" => Ok(true),
        // The last two are OpenAI's names for it.
        "standard" | "default" | "auto" => Ok(false),
        _ => Err("use flex or standard".to_owned()),
    }
}
