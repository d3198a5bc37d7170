//! Makes a trace's entry in the index, from as much of the trace as a source has in hand.

use std::collections::HashSet;
use std::sync::Arc;

use af_config::Term;
use af_model::collection::{
    Attribute, Environment, Exclusion, FilterRule, IndexEntry, Located, ObservedAgents, Origin,
    RuleMatches, Scope, Silence, Traffic,
};
use af_model::run::{AUDIT_ENVIRONMENT, AUDIT_NAME_PREFIX, Plan};
use serde_json::Value;

use super::lookup::Lookup;
use super::{framework, generic, paths};
use crate::Rules;
use crate::trace::{Observation, Trace};

/// Langfuse's own features, such as its evaluators, write traces into environments named like this.
const INTERNAL_ENVIRONMENT_PREFIX: &str = "langfuse-";
/// Langfuse gives this environment to a trace that names none.
const DEFAULT_ENVIRONMENT: &str = "default";

/// The maker of index entries. They do not depend on the agent's aliases, so agents can share them.
#[derive(Clone, Copy)]
pub struct Indexer<'a> {
    pub scope: Scope<'a>,
    rules: &'a Rules,
}

impl<'a> Indexer<'a> {
    pub fn new(plan: &'a Plan, rules: &'a Rules) -> Self {
        let scope = plan.scope();
        Self { scope, rules }
    }

    /// Returns what any trace tells without its input and output, under either profile.
    pub fn outline(&self, trace: &Trace) -> IndexEntry {
        let session = trace.session_id.as_deref().map(without_quotes);
        let name = trace.name.as_deref();
        IndexEntry {
            at: Some(trace.at),
            session: session.map(|id| Located::new(Origin::Native, id)),
            agent: name.map(|name| Located::new(Origin::LastResort, name)),
            environment: self.environment(trace.environment.as_deref()),
            matches: self.scope.filter.matches(|rule| is_match(rule, trace)),
            excluded: self.exclusion(trace),
            ..IndexEntry::default()
        }
    }

    /// Returns what a trace of the generic profile tells. Its observations may be left out, if they
    /// have not been fetched.
    pub fn generic(&self, trace: &Trace, observations: &[Observation]) -> IndexEntry {
        let mut entry = self.described(trace, observations);
        entry.is_generic = true;
        match generic::presence(trace, observations, self.rules) {
            Ok(()) => entry.customer_spoke = true,
            Err(silence) => {
                // Where the chat's id is the trace's, a side task has only overwritten its row.
                let is_whole_chat = trace.session_id.as_ref() == Some(&trace.id);
                entry.exhausted = silence == Some(Silence::SideTask) && !is_whole_chat;
                entry.silence = silence.map(Box::new);
            }
        }
        entry
    }

    /// Returns a trace's outline, with the session and the agent that its metadata or input names.
    pub fn described(&self, trace: &Trace, observations: &[Observation]) -> IndexEntry {
        let mut entry = self.outline(trace);
        if entry.session.is_none() {
            entry.session = self.logged_session(trace, observations);
        }
        let own = Lookup::in_trace(trace, &[]);
        let paths = &self.rules.profiles.generic.agent;
        if let Some(agent) = agent_in(&own, paths) {
            entry.agent = Some(Located::new(Origin::Trace, agent));
        } else {
            if let Some(http_route) = own.first(paths) {
                entry.agent = Some(Located::new(Origin::LastResort, http_route));
            }
            entry.observed_agents = self.observed_agents(observations);
        }
        for observation in observations {
            entry.matches.0 |= self.matches_in(observation.metadata.json()).0;
        }
        entry
    }

    /// Returns what the framework's anchor observation tells.
    pub fn anchor(&self, anchor: &Observation) -> IndexEntry {
        IndexEntry {
            matches: self.matches_in(anchor.metadata.json()),
            ..framework::index_entry(anchor, &self.rules.profiles.framework)
        }
    }

    /// Returns whether a trace or an observation has a name that only the framework gives. It means
    /// that only on a day that holds the framework's anchor.
    pub fn is_frameworks(&self, name: &str) -> bool {
        let profile = &self.rules.profiles.framework;
        name == profile.anchor
            || profile.requests.iter().any(|request| request == name)
            || self.rules.lexicon.is(Term::FrameworkNoise, name)
    }

    /// Returns the session that the application logged somewhere other than in Langfuse's field.
    pub fn logged_session(&self, trace: &Trace, observations: &[Observation]) -> Option<Located> {
        let profile = &self.rules.profiles.generic;
        if let Some(session) = Lookup::in_trace(trace, &[]).first(&profile.session) {
            return Some(Located::new(Origin::Trace, session));
        }
        let everywhere = Lookup::in_trace(trace, observations);
        if let Some(session) = everywhere.first(&profile.session) {
            return Some(Located::new(Origin::Observation, session));
        }
        let last_resort = everywhere.first(&profile.session_last_resort)?;
        Some(Located::new(Origin::LastResort, last_resort))
    }

    /// Returns the distinct agents that the observations name, if any do.
    fn observed_agents(&self, observations: &[Observation]) -> Option<Box<ObservedAgents>> {
        let paths = &self.rules.profiles.generic.agent;
        let named_by = |observation| agent_in(&Lookup::in_observation(observation), paths);
        let mut seen = HashSet::new();
        let mut names: Vec<_> = observations.iter().filter_map(named_by).collect();
        names.retain(|name| seen.insert(name.clone()));
        names.shrink_to_fit();
        (!names.is_empty()).then(|| Box::new(ObservedAgents(names)))
    }

    /// Tests some metadata against the rules that are about metadata.
    fn matches_in(&self, metadata: &Value) -> RuleMatches {
        let filter = self.scope.filter;
        filter.matches(|rule| is_metadata_match(rule, metadata))
    }

    fn environment(&self, name: Option<&str>) -> Option<Arc<Environment>> {
        let name = name.filter(|name| *name != DEFAULT_ENVIRONMENT)?;
        let lexicon = &self.rules.lexicon;
        let words = name.split(|c: char| !c.is_alphabetic());
        let mut words = words.filter(|word| !word.is_empty());
        let first = words.next().unwrap_or_default();
        let last = words.next_back().unwrap_or(first);

        let is_test = |word| lexicon.is(Term::TestEnvironments, word);
        let ends_as_production = lexicon.is(Term::ProductionEnvironments, last);
        let traffic = if lexicon.is(Term::ExperimentEnvironments, name) {
            Traffic::Experiment
        } else if is_test(name) || is_test(last) || (is_test(first) && !ends_as_production) {
            Traffic::Test
        } else {
            Traffic::Customers
        };
        let name = name.to_owned();
        Some(Arc::new(Environment { traffic, name }))
    }

    /// Returns why the trace's name or environment shows that it is not a turn, if one does.
    fn exclusion(&self, trace: &Trace) -> Option<Exclusion> {
        let name = trace.name.as_deref().unwrap_or_default();
        let environment = trace.environment.as_deref().unwrap_or_default();
        let last_of_path = name.rsplit('/').next().unwrap_or(name);
        let is_named = |check: &String| check.eq_ignore_ascii_case(last_of_path);

        if name.starts_with(AUDIT_NAME_PREFIX) || environment == AUDIT_ENVIRONMENT {
            Some(Exclusion::Audit)
        } else if environment.starts_with(INTERNAL_ENVIRONMENT_PREFIX) {
            Some(Exclusion::InternalEnvironment)
        } else if self
            .rules
            .profiles
            .generic
            .health_checks
            .iter()
            .any(is_named)
        {
            Some(Exclusion::HealthCheck)
        } else {
            None
        }
    }
}

/// Returns the first agent that is named. A web server logs a URL's path as a `route` too, and that
/// says no more about the agent than a trace's name does.
fn agent_in(lookup: &Lookup, paths: &[String]) -> Option<String> {
    let is_http_route = |name: &str| name.starts_with('/') || name.contains(" /");
    let mut names = paths.iter().filter_map(|path| lookup.get(path));
    names.find(|name| !is_http_route(name))
}

/// Some SDKs write an id as JSON, with its quotes.
fn without_quotes(id: &str) -> &str {
    let inside = id.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.filter(|inside| !inside.is_empty()).unwrap_or(id)
}

fn is_match(rule: &FilterRule, trace: &Trace) -> bool {
    let lists = |value: &Option<String>| value.as_ref().is_some_and(|value| rule.lists(value));
    match &rule.attribute {
        Attribute::Environment => {
            rule.lists(trace.environment.as_deref().unwrap_or(DEFAULT_ENVIRONMENT))
        }
        Attribute::Tag => trace.tags.iter().any(|tag| rule.lists(tag)),
        Attribute::Name => lists(&trace.name),
        Attribute::Release => lists(&trace.deployment.release),
        Attribute::User => lists(&trace.user_id),
        Attribute::Metadata(_) => is_metadata_match(rule, trace.metadata.json()),
    }
}

fn is_metadata_match(rule: &FilterRule, metadata: &Value) -> bool {
    let Attribute::Metadata(path) = &rule.attribute else {
        return false;
    };
    let lists = |value: &Value| paths::as_text(value).is_some_and(|text| rule.lists(&text));
    match paths::find(metadata, path) {
        Some(Value::Array(values)) => values.iter().any(lists),
        value => value.is_some_and(lists),
    }
}
