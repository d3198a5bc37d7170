//! Reads `trace_profiles.yaml`, which says where each kind of trace keeps its facts.

mod vocabulary;

use std::collections::BTreeMap;

use af_model::collection::TraceProfile;
use serde::Serialize;
pub use vocabulary::{Term, Vocabulary};

use crate::files::FileText;
use crate::parse::{self, Parsed};
use crate::yaml::{Document, Fields, Node};
use crate::{ConfigError, ConfigFile, Result, Settings};

const FRAMEWORK_SECTION: &str = "agent_framework";
const GENERIC_SECTION: &str = "generic";
const FILES_SECTION: &str = "files";
const VOCABULARY_SECTION: &str = "vocabulary";
/// An agent's own profile can have any of these.
const SECTIONS: [&str; 4] = [
    FRAMEWORK_SECTION,
    GENERIC_SECTION,
    FILES_SECTION,
    VOCABULARY_SECTION,
];
const OWN_PROFILES_SECTION: &str = "profiles";

af_model::spelled_enum! {
    /// How a file's dates are read when their year comes last.
    pub enum DateOrder {
        /// One of the file's dates has to show it.
        Auto = "auto",
        DayFirst = "day_first",
        MonthFirst = "month_first",
    }
}

impl DateOrder {
    fn is_auto(&self) -> bool {
        *self == Self::Auto
    }
}

/// The rules for reading each kind of trace. In any list, the first entry that holds a value wins.
///
/// Its JSON is part of the fingerprint that is stored with each run. If a field here or below is
/// renamed or moved, no unfinished run can be resumed. A new field must be left out of the JSON
/// while it has its built-in value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TraceProfiles {
    /// The rules for the agent framework's traces.
    pub framework: FrameworkProfile,
    /// The rules for all other traces.
    pub generic: GenericProfile,
    /// How a file's dates are read.
    #[serde(skip_serializing_if = "DateOrder::is_auto")]
    pub date_order: DateOrder,
    /// The names that traces and chats give to things.
    #[serde(skip_serializing_if = "Vocabulary::is_built_in")]
    pub vocabulary: Vocabulary,
    /// The profiles that agents can name as their own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    own_profiles: BTreeMap<String, Self>,
}

impl TraceProfiles {
    /// Returns the rules of the agent's own profile, or these rules if it has none.
    pub fn of_agent(mut self, own_profile: Option<&str>) -> Result<Self> {
        let Some(name) = own_profile else {
            return Ok(self);
        };
        self.own_profiles.remove(name).ok_or_else(|| {
            let built_in = [
                TraceProfile::Auto,
                TraceProfile::AgentFramework,
                TraceProfile::Generic,
            ];
            let own = self.own_profiles.keys().map(String::as_str);
            let names: Vec<_> = built_in.iter().map(|one| one.as_str()).chain(own).collect();
            ConfigError::Invalid(format!(
                "there is no trace profile `{name}`: use one of {}, or add it under \
                 `{OWN_PROFILES_SECTION}` in trace_profiles.yaml",
                names.join(", ")
            ))
        })
    }

    /// Reads the rules that result when each of `changes` in turn is laid over the built-in file.
    fn read(built_in: &Fields, changes: &[&Fields]) -> Result<Self> {
        let section = |name| Section::new(name, built_in, changes);
        let own_vocabularies = changes.iter().filter_map(|own| own.get(VOCABULARY_SECTION));
        let own_vocabularies: Vec<_> = own_vocabularies.collect();
        let date_order = section(FILES_SECTION)?.node("date_order")?;
        Ok(Self {
            framework: FrameworkProfile::read(&section(FRAMEWORK_SECTION)?)?,
            generic: GenericProfile::read(&section(GENERIC_SECTION)?)?,
            date_order: date_order.parse(str::parse)?,
            vocabulary: Vocabulary::read(
                &built_in.require(VOCABULARY_SECTION)?,
                &own_vocabularies,
            )?,
            own_profiles: BTreeMap::new(),
        })
    }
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

/// One section of the file. The built-in file supplies each key that the team's changes lack.
struct Section<'a> {
    /// The changes, of which a later one overrules an earlier one.
    own: Vec<Fields<'a>>,
    built_in: Fields<'a>,
}

impl<'a> Section<'a> {
    fn new(name: &str, built_in_file: &Fields<'a>, changes: &[&Fields<'a>]) -> Result<Self> {
        let built_in = built_in_file.require(name)?;
        // The built-in file has every key, so it also says which keys are known.
        let known: Vec<_> = built_in.entries()?.iter().map(|(key, _)| *key).collect();
        let own = changes.iter().filter_map(|own| own.get(name));
        Ok(Self {
            own: own.map(|own| own.fields(&known)).collect::<Result<_>>()?,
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
        match self.own.iter().rev().find_map(|own| own.get(key)) {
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

        let sections = [&SECTIONS[..], &[OWN_PROFILES_SECTION]].concat();
        let own = own.root(&self.variables).fields(&sections)?;
        let built_in = built_in.root(&self.variables).fields(&sections)?;
        let mut profiles = TraceProfiles::read(&built_in, &[&own])?;
        let Some(own_profiles) = own.get(OWN_PROFILES_SECTION) else {
            return Ok(profiles);
        };
        for (name, node) in own_profiles.entries()? {
            if name.parse::<TraceProfile>().is_ok() {
                return Err(node.error("a built-in profile has that name; choose another"));
            }
            let profile = TraceProfiles::read(&built_in, &[&own, &node.fields(&SECTIONS)?])?;
            profiles.own_profiles.insert(name.to_owned(), profile);
        }
        Ok(profiles)
    }

    /// Returns whether `APP_ENV` names a production deployment.
    pub fn is_production(&self) -> Result<bool> {
        let vocabulary = self.trace_profiles()?.vocabulary;
        Ok(vocabulary.lists(Term::ProductionEnvironments, &self.app_env))
    }
}
