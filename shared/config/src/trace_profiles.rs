//! Reads `trace_profiles.yaml`, which says where each kind of trace keeps its facts.

use serde::Serialize;

use crate::files::FileText;
use crate::parse::{self, Parsed};
use crate::yaml::{Document, Fields, Node};
use crate::{ConfigFile, Result, Settings};

const FRAMEWORK_SECTION: &str = "agent_framework";
const GENERIC_SECTION: &str = "generic";

/// The rules for reading each kind of trace. In any list, the first entry that holds a value wins.
///
/// Its JSON is part of the fingerprint that is stored with each run. If a field here or below is
/// added, renamed or moved, no unfinished run can be resumed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TraceProfiles {
    /// The rules for the agent framework's traces.
    pub framework: FrameworkProfile,
    /// The rules for all other traces.
    pub generic: GenericProfile,
}

/// Where a trace of the agent framework keeps each fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FrameworkProfile {
    /// The name of the observation that makes a trace a turn.
    pub anchor: String,
    /// The names of other observations that stand for a request.
    pub requests: Vec<String>,
    /// The key under which a compact trace lists its events.
    pub nested_events: String,
    /// The paths of the customer's message in the anchor.
    pub user: Vec<String>,
    /// The paths of the agent's name in the anchor.
    pub agent: Vec<String>,
    /// The paths of the tenant's id in the anchor.
    pub tenant: Vec<String>,
    /// The paths of the session's id in the anchor.
    pub session: Vec<String>,
    /// The paths of the channel in the anchor.
    pub channel: Vec<String>,
    /// The paths of the message's id in the anchor.
    pub message_id: Vec<String>,
    /// Where the agent's answer is.
    pub answer: Vec<Place>,
    /// Where the answer is before the output guardrails have seen it.
    pub draft: Vec<Place>,
    /// Where the length of the delivered answer is.
    pub answer_length: Vec<Place>,
    /// Where the customer's intent is.
    pub intent: Vec<Place>,
    /// Where the route that the turn took is.
    pub route: Vec<Place>,
    /// Where the decision of the output guardrails is.
    pub output_action: Vec<Place>,
    /// Where the decision of the agent's reviewer is.
    pub review_approved: Vec<Place>,
    /// Where the results of the agent's tools are.
    pub tool_results: Vec<Place>,
    /// Where the number of retrieved texts is.
    pub retrieved_count: Vec<Place>,
    /// Where the session's earlier messages are, as they were delivered.
    pub history: Vec<Place>,
    /// Where the size of the agent's input is, for a turn that counts no prompt tokens.
    pub input_size: Vec<Place>,
    /// The route of a turn whose message a guardrail stopped.
    pub blocked_route: String,
    /// The decisions with which the output guardrails let an answer through.
    pub passing_actions: Vec<String>,
    /// The heading that comes before the retrieved text in the agent's prompt.
    pub retrieved_from: String,
    /// The heading that comes after the retrieved text in the agent's prompt.
    pub retrieved_until: String,
}

/// Where any other trace keeps each fact. A path leads into the metadata or the input of the trace,
/// and then of its observations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GenericProfile {
    /// The names of traces that are health checks, and so not turns.
    pub health_checks: Vec<String>,
    /// The keys under which an object holds the customer's message.
    pub user: Vec<String>,
    /// The keys under which an object holds the agent's answer.
    pub answer: Vec<String>,
    /// The paths of the agent's name.
    pub agent: Vec<String>,
    /// The paths of the session's id.
    pub session: Vec<String>,
    /// The paths of the session's id that are tried when nothing else gives one.
    pub session_last_resort: Vec<String>,
    /// The paths of the customer's intent.
    pub intent: Vec<String>,
    /// The paths of the channel.
    pub channel: Vec<String>,
    /// The paths of the message's id.
    pub message_id: Vec<String>,
}

/// A path into the observations or events that have a certain name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    /// The name of the observation or event. A `*` in it matches anything.
    pub name: String,
    /// The dotted path inside it.
    pub path: String,
}

impl FrameworkProfile {
    /// Iterates over every place that the profile names.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        [
            &self.answer,
            &self.draft,
            &self.answer_length,
            &self.intent,
            &self.route,
            &self.output_action,
            &self.review_approved,
            &self.tool_results,
            &self.retrieved_count,
            &self.history,
            &self.input_size,
        ]
        .into_iter()
        .flatten()
    }

    fn read(section: &Section) -> Result<Self> {
        Ok(Self {
            anchor: section.text("anchor")?,
            requests: section.texts("requests")?,
            nested_events: section.text("nested_events")?,
            user: section.texts("user")?,
            agent: section.texts("agent")?,
            tenant: section.texts("tenant")?,
            session: section.texts("session")?,
            channel: section.texts("channel")?,
            message_id: section.texts("message_id")?,
            answer: section.places("answer")?,
            draft: section.places("draft")?,
            answer_length: section.places("answer_length")?,
            intent: section.places("intent")?,
            route: section.places("route")?,
            output_action: section.places("output_action")?,
            review_approved: section.places("review_approved")?,
            tool_results: section.places("tool_results")?,
            retrieved_count: section.places("retrieved_count")?,
            history: section.places("history")?,
            input_size: section.places("input_size")?,
            blocked_route: section.text("blocked_route")?,
            passing_actions: section.texts("passing_actions")?,
            retrieved_from: section.text("retrieved_from")?,
            retrieved_until: section.text("retrieved_until")?,
        })
    }
}

impl GenericProfile {
    fn read(section: &Section) -> Result<Self> {
        Ok(Self {
            health_checks: section.texts("health_checks")?,
            user: section.texts("user")?,
            answer: section.texts("answer")?,
            agent: section.texts("agent")?,
            session: section.texts("session")?,
            session_last_resort: section.texts("session_last_resort")?,
            intent: section.texts("intent")?,
            channel: section.texts("channel")?,
            message_id: section.texts("message_id")?,
        })
    }
}

/// One profile in the team's file. The built-in file supplies each key that it lacks.
struct Section<'a> {
    own: Fields<'a>,
    built_in: Fields<'a>,
}

impl<'a> Section<'a> {
    fn new(name: &str, own_file: &Fields<'a>, built_in_file: &Fields<'a>) -> Result<Self> {
        let built_in = built_in_file.require(name)?;
        let own = own_file.get(name).unwrap_or_else(|| built_in.clone());
        // The built-in file has every key, so it also says which keys are known.
        let known: Vec<_> = built_in.entries()?.iter().map(|(key, _)| *key).collect();
        Ok(Self {
            own: own.fields(&known)?,
            built_in: built_in.fields(&known)?,
        })
    }

    fn text(&self, key: &str) -> Result<String> {
        self.node(key)?.text()
    }

    fn texts(&self, key: &str) -> Result<Vec<String>> {
        self.node(key)?.parse_each(parse::text)
    }

    fn places(&self, key: &str) -> Result<Vec<Place>> {
        self.node(key)?.parse_each(parse_place)
    }

    fn node(&self, key: &str) -> Result<Node<'a>> {
        match self.own.get(key) {
            Some(node) => Ok(node),
            None => self.built_in.require(key),
        }
    }
}

fn parse_place(text: &str) -> Parsed<Place> {
    let (name, path) = text
        .rsplit_once('/')
        .ok_or("write observation/path, like workflow.judge/input.answer")?;
    Ok(Place {
        name: name.to_owned(),
        path: path.to_owned(),
    })
}

impl Settings {
    /// Returns the built-in trace profiles, with the team's changes to them.
    pub fn trace_profiles(&self) -> Result<TraceProfiles> {
        let cached = &self.files.trace_profiles;
        cached.get_or_read(|| self.read_trace_profiles()).cloned()
    }

    fn read_trace_profiles(&self) -> Result<TraceProfiles> {
        let file = ConfigFile::TRACE_PROFILES;
        let own = Document::load(file, &self.variables)?;
        let built_in = Document::parse(&FileText {
            name: "the built-in trace profiles".to_owned(),
            text: file.built_in.unwrap_or_default().to_owned(),
            ..FileText::default()
        })?;

        let sections = [FRAMEWORK_SECTION, GENERIC_SECTION];
        let own = own.root(&self.variables).fields(&sections)?;
        let built_in = built_in.root(&self.variables).fields(&sections)?;
        Ok(TraceProfiles {
            framework: FrameworkProfile::read(&Section::new(FRAMEWORK_SECTION, &own, &built_in)?)?,
            generic: GenericProfile::read(&Section::new(GENERIC_SECTION, &own, &built_in)?)?,
        })
    }
}
