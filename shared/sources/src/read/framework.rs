//! The Agent Framework's profile.
//!
//! Its trace row is overwritten by later spans and its last generation is another judge's reply, so neither is
//! read. The message is in the anchor observation, and the rest is in events: observations of their own in a
//! verbose trace, and entries in a span's metadata in a compact one.

use af_config::{FrameworkProfile, Place};
use af_langfuse::Observation;
use af_model::index::{Origin, Sighting, TraceRef};
use af_model::turn::{Answer, Evidence, EvidenceKind, NoAnswer, Turn};
use serde_json::Value;

use super::paths::{self, at};
use super::{Parts, found, input_chars, prompt_tokens, text_size};
use crate::Rules;

/// What the anchor observation tells the index.
pub fn sight(anchor: &Observation, profile: &FrameworkProfile) -> Sighting {
    let parts = parts(anchor);
    let (session, agent) = (parts.first(&profile.session), parts.first(&profile.agent));
    let shared = agent
        .as_ref()
        .map(|agent| shared_session(parts.first(&profile.tenant).as_deref(), agent));
    Sighting {
        anonymous: session.is_some() && session == shared,
        session: found(Origin::Trace, session),
        agent: found(Origin::Trace, agent),
        customer_spoke: true,
        ..Sighting::default()
    }
}

/// A caller that sends no session gets this one, and so does every other such caller.
pub fn shared_session(tenant: Option<&str>, agent: &str) -> String {
    format!("{}:{agent}", tenant.unwrap_or("default")).replace([' ', '/'], "_")
}

/// The observations of a verbose trace that hold anything of use, generations aside.
pub fn useful_names(profile: &FrameworkProfile) -> Vec<String> {
    let places = profile
        .places()
        .map(|place| &place.name)
        .filter(|name| !name.contains('*'));
    let mut names: Vec<_> = places.chain([&profile.anchor]).cloned().collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// All that is kept of one observation.
#[derive(Default)]
pub struct Facts<'p> {
    anchor: Option<Observation>,
    values: Vec<(&'p Place, Value)>,
    prompt_tokens: Option<u64>,
    retrieved: Option<String>,
    too_large: bool,
    /// It holds events, so its trace is a compact one.
    pub nests_events: bool,
}

impl<'p> Facts<'p> {
    pub fn of(observation: Observation, profile: &'p FrameworkProfile) -> Self {
        let nested = at(&observation.metadata, &profile.nested_events).and_then(Value::as_array);
        let own = (
            observation.name.as_str(),
            [
                &observation.input,
                &observation.output,
                &observation.metadata,
            ],
        );
        let events = nested.into_iter().flatten().filter_map(|event| {
            Some((
                event["name"].as_str()?,
                [&Value::Null, &Value::Null, &event["payload"]],
            ))
        });
        let mut values = Vec::new();
        for (name, parts) in std::iter::once(own).chain(events) {
            let places = profile.places().filter(|place| matches(&place.name, name));
            values.extend(
                places.filter_map(|place| Some((place, value_at(parts, &place.path)?.clone()))),
            );
        }
        Self {
            values,
            too_large: observation.is_too_large(),
            nests_events: nested.is_some(),
            prompt_tokens: prompt_tokens(&observation),
            retrieved: retrieved_text(&observation, profile),
            anchor: (observation.name == profile.anchor).then_some(observation),
        }
    }
}

/// The turns of one session, given the facts of each of its traces.
pub fn session(traces: &[(&TraceRef, &[Facts])], rules: &Rules) -> Vec<Turn> {
    let profile = &rules.profiles.framework;
    let readers: Vec<_> = traces
        .iter()
        .map(|(_, facts)| Reader { facts, profile })
        .collect();
    let turn = |(n, (indexed, facts)): (usize, &(&TraceRef, &[Facts]))| {
        let mut turn = readers[n].turn(indexed, readers.get(n + 1), rules);
        turn.skip_if_too_large(facts.iter().any(|facts| facts.too_large));
        turn
    };
    traces.iter().enumerate().map(turn).collect()
}

struct Reader<'a> {
    facts: &'a [Facts<'a>],
    profile: &'a FrameworkProfile,
}

impl<'a> Reader<'a> {
    fn turn(&self, indexed: &TraceRef, next: Option<&Self>, rules: &Rules) -> Turn {
        let profile = self.profile;
        let Some(anchor) = self.facts.iter().find_map(|facts| facts.anchor.as_ref()) else {
            return Turn::unread(indexed);
        };
        let parts = parts(anchor);
        let user = parts.first(&profile.user).unwrap_or_default();
        // A blocked message never reaches the agent; the intent and the tool results logged with it are the previous turn's.
        let blocked = self.text(&profile.route).as_ref() == Some(&profile.blocked_route);
        let answer = (self.own_answer(blocked, anchor.failed)).or_else(|reason| {
            next.and_then(|next| self.answer_in_history(&user, next))
                .ok_or(reason)
        });
        let answer_place = answer.as_ref().ok().map(|text| {
            let holder = self
                .facts
                .iter()
                .flat_map(|facts| &facts.values)
                .find(|(_, value)| value == text);
            holder.map_or_else(
                || "the next turn's history".to_owned(),
                |(place, _)| format!("`{}/{}`", place.name, place.path),
            )
        });
        let mut turn = Turn {
            environment: anchor.environment.clone(),
            message_id: parts.first(&profile.message_id),
            channel: parts.first(&profile.channel),
            intent: self.text(&profile.intent).filter(|_| !blocked),
            user,
            answer: answer.map_or_else(Answer::Missing, Answer::Delivered),
            evidence: if blocked { Vec::new() } else { self.evidence() },
            input_chars: input_chars(&anchor.input),
            read_from: std::iter::once(("message", format!("`{}`", profile.anchor)))
                .chain(answer_place.map(|place| ("answer", place)))
                .collect(),
            ..Turn::unread(indexed)
        };
        turn.identity = parts.identity(&rules.identity, &turn);
        turn.prompt_size = (self.facts.iter().find_map(|facts| facts.prompt_tokens))
            .or_else(|| self.count(&profile.input_size))
            .unwrap_or_else(|| text_size(&turn));
        turn
    }

    /// The signs of a replaced answer come first: a rejected draft can be as long as the text that replaced it.
    fn own_answer(&self, blocked: bool, failed: bool) -> Result<String, NoAnswer> {
        let profile = self.profile;
        let length = self.count(&profile.answer_length);
        if blocked {
            return Err(NoAnswer::InputBlocked);
        }
        if failed && length.is_none() {
            return Err(NoAnswer::AgentError);
        }
        if self
            .text(&profile.review_approved)
            .is_some_and(|approved| approved.eq_ignore_ascii_case("false"))
        {
            return Err(NoAnswer::ReplacedAtReview);
        }
        let passed = self
            .all(&profile.output_action)
            .filter_map(paths::text)
            .all(|action| profile.passing_actions.contains(&action));
        let texts = self
            .all(&profile.answer)
            .chain(self.all(&profile.draft).filter(|_| passed))
            .filter_map(paths::text);
        let mut fitting =
            texts.filter(|text| length.is_none_or(|length| text.chars().count() as u64 == length));
        fitting.next().ok_or(if passed {
            NoAnswer::NotFound
        } else {
            NoAnswer::OutputBlocked
        })
    }

    /// The next turn's history ends with this message, its answer, and the next message.
    fn answer_in_history(&self, user: &str, next: &Self) -> Option<String> {
        let [.., asked, answer, _] = next
            .all(&self.profile.history)
            .find_map(Value::as_array)?
            .as_slice()
        else {
            return None;
        };
        let (answer, length) = (
            paths::text(answer)?,
            self.count(&self.profile.answer_length)?,
        );
        (paths::text(asked)? == user && answer.chars().count() as u64 == length).then_some(answer)
    }

    fn evidence(&self) -> Vec<Evidence> {
        let results = self
            .all(&self.profile.tool_results)
            .find_map(Value::as_array);
        let mut evidence: Vec<_> = results.into_iter().flatten().map(tool_result).collect();
        // The judge must know that there was more to go on, or it would take a quoted policy for an invention.
        let unlogged = || {
            let count = self
                .count(&self.profile.retrieved_count)
                .filter(|count| *count > 0)?;
            Some(format!("[{count} retrieved, text not recorded]"))
        };
        let retrieved = self
            .facts
            .iter()
            .find_map(|facts| facts.retrieved.clone())
            .or_else(unlogged);
        evidence.extend(retrieved.map(|text| Evidence {
            kind: EvidenceKind::Retrieved,
            name: "documents".to_owned(),
            text,
        }));
        evidence
    }

    /// The values at `places`, in the order of the places and then of time.
    fn all(&self, places: &'a [Place]) -> impl Iterator<Item = &'a Value> + use<'a> {
        let values = self.facts.iter().flat_map(|facts| &facts.values);
        places.iter().flat_map(move |place| {
            values
                .clone()
                .filter(move |(found, _)| *found == place)
                .map(|(_, value)| value)
        })
    }

    fn text(&self, places: &'a [Place]) -> Option<String> {
        self.all(places).find_map(paths::text)
    }

    fn count(&self, places: &'a [Place]) -> Option<u64> {
        self.all(places).find_map(paths::count)
    }
}

fn parts(anchor: &Observation) -> Parts<'_> {
    Parts {
        input: &anchor.input,
        metadata: vec![&anchor.metadata],
        user_id: None,
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

fn value_at<'a>([input, output, metadata]: [&'a Value; 3], path: &str) -> Option<&'a Value> {
    let (part, rest) = path.split_once('.').unwrap_or((path, ""));
    let part = match part {
        "input" => input,
        "output" => output,
        "metadata" => metadata,
        _ => return at(metadata, path),
    };
    if rest.is_empty() {
        Some(part).filter(|part| paths::is_filled(part))
    } else {
        at(part, rest)
    }
}

fn tool_result(entry: &Value) -> Evidence {
    let (kind, keys) = match entry["ok"].as_bool() {
        Some(false) => (EvidenceKind::FailedTool, &["error", "reason"][..]),
        _ => (EvidenceKind::ToolResult, &["result"][..]),
    };
    let text =
        paths::plain(keys.iter().find_map(|key| at(entry, key)).unwrap_or(entry)).into_owned();
    Evidence {
        kind,
        name: entry["tool_name"].as_str().unwrap_or("tool").to_owned(),
        text,
    }
}

/// The framework's own heading is the last one: the customer's words come earlier in the prompt and could imitate it.
fn retrieved_text(observation: &Observation, profile: &FrameworkProfile) -> Option<String> {
    let messages = observation
        .input
        .as_array()
        .or_else(|| observation.input["messages"].as_array())?;
    messages.iter().find_map(|message| {
        let (before, _) = message["content"]
            .as_str()?
            .rsplit_once(&profile.retrieved_until)?;
        let text = before.rsplit_once(&profile.retrieved_from)?.1.trim();
        (!text.is_empty()).then(|| text.to_owned())
    })
}
