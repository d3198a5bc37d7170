//! Turns traces into turns. Nothing here does I/O.

pub mod framework;
pub mod generic;
pub mod messages;
mod paths;
pub mod stored;

use std::collections::BTreeMap;

use af_config::IdentityKey;
use af_langfuse::{Observation, Trace};
use af_model::index::{Exclusion, Found, Origin, Sighting};
use af_model::run::{AUDIT_ENVIRONMENT, AUDIT_NAME_PREFIX};
use af_model::turn::{Answer, Turn};
use serde_json::Value;

use self::paths::{at, text};
use crate::Rules;

/// What any trace row tells, without its input or metadata.
pub fn sight_row(trace: &Trace, rules: &Rules) -> Sighting {
    let (name, environment) = (
        trace.name.as_deref().unwrap_or(""),
        trace.environment.as_deref().unwrap_or(""),
    );
    let route = name.rsplit('/').next().unwrap_or(name);
    let excluded = if name.starts_with(AUDIT_NAME_PREFIX) || environment == AUDIT_ENVIRONMENT {
        Some(Exclusion::Audit)
    } else if environment.starts_with("langfuse-") {
        Some(Exclusion::InternalEnvironment)
    } else {
        let health_checks = &rules.profiles.generic.health_checks;
        health_checks
            .iter()
            .any(|check| check.eq_ignore_ascii_case(route))
            .then_some(Exclusion::HealthCheck)
    };
    Sighting {
        at: Some(trace.at),
        session: found(Origin::Native, trace.session_id.clone()),
        agent: found(Origin::LastResort, trace.name.clone()),
        excluded,
        ..Sighting::default()
    }
}

/// The trace as far as one of its observations shows it, on a version that has no trace rows.
pub fn partial_trace(observation: Observation) -> Trace {
    Trace {
        id: observation.trace_id,
        at: observation.at,
        name: observation
            .trace_name
            .or(observation.is_root.then_some(observation.name)),
        environment: observation.environment,
        session_id: observation.session_id,
        user_id: observation.user_id,
        input: observation.input,
        output: observation.output,
        metadata: observation.metadata,
    }
}

fn found(origin: Origin, value: Option<String>) -> Found {
    value.map(|value| (origin, value.into()))
}

/// The parts of a trace in which ids are looked for.
struct Parts<'a> {
    input: &'a Value,
    /// The trace's own first.
    metadata: Vec<&'a Value>,
    user_id: Option<&'a str>,
}

impl Parts<'_> {
    fn first(&self, paths: &[String]) -> Option<String> {
        paths.iter().find_map(|path| self.get(path))
    }

    fn get(&self, path: &str) -> Option<String> {
        let in_input = |path| text(at(self.input, path)?);
        let in_metadata = |path| {
            self.metadata
                .iter()
                .find_map(|metadata| text(at(metadata, path)?))
        };
        let prefixed = match path.split_once('.') {
            Some(("input", rest)) => in_input(rest),
            Some(("metadata", rest)) => in_metadata(rest),
            _ => None,
        };
        prefixed
            .or_else(|| in_input(path))
            .or_else(|| in_metadata(path))
    }

    fn identity(&self, keys: &[IdentityKey], turn: &Turn) -> BTreeMap<String, String> {
        let value = |source: &String| match source.as_str() {
            "session_id" => Some(turn.session_id.clone()),
            "message_id" => turn.message_id.clone(),
            "user_id" => self.user_id.map(str::to_owned).or_else(|| self.get(source)),
            _ => self.get(source),
        };
        keys.iter()
            .filter_map(|key| Some((key.name.clone(), key.sources.iter().find_map(value)?)))
            .collect()
    }
}

/// Characters of a text, or of anything else as compact JSON.
fn input_chars(input: &Value) -> u64 {
    (if input.is_null() {
        0
    } else {
        paths::plain(input).chars().count()
    }) as u64
}

/// The prompt tokens that an observation reports, if any.
fn prompt_tokens(observation: &Observation) -> Option<u64> {
    let logged = [
        "prompt_tokens",
        "promptTokens",
        "input_tokens",
        "inputTokens",
    ]
    .map(|key| paths::count(&observation.metadata[key]));
    logged
        .into_iter()
        .flatten()
        .chain([observation.input_tokens])
        .find(|tokens| *tokens > 0)
}

/// The last resort for layout v1's `promptLength`.
fn text_size(turn: &Turn) -> u64 {
    let answer = if let Answer::Delivered(answer) = &turn.answer {
        answer.as_str()
    } else {
        ""
    };
    (turn.user.chars().count() + answer.chars().count()) as u64
}
