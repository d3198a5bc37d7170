//! Reads `agents.yaml`, which lists the agents to judge.

use af_model::collection::{Share, TraceFilter, TraceProfile};
use af_model::conversation::Dimension;
use af_model::run::JudgeChoice;

use crate::parse::{self, Parsed};
use crate::yaml::{Document, Node};
use crate::{ConfigError, ConfigFile, Result, Settings, agent_judge, dimensions, trace_filter};

const KEYS: [&str; 18] = [
    "agentId",
    "enabled",
    "daysBack",
    "percentage",
    "precision",
    "max_sessions",
    "langfuse_agent_aliases",
    "gcs_prefix",
    "trace_profile",
    "include",
    "exclude",
    "dimensions",
    "allow_empty",
    "trace_prompt",
    "session_prompt",
    "policy",
    "metrics",
    "llm_profile",
];

/// An agent whose conversations are judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    /// The name that its file, its audit trace and its Langfuse credentials go by.
    pub id: String,
    /// Whether the nightly job judges it.
    pub enabled: bool,
    /// How many days before today the judged day is.
    pub days_back: u64,
    /// The share of its sessions that is judged.
    pub share: Share,
    /// How far each metric's interval should reach to either side, if that sizes its sample.
    pub precision: Option<f64>,
    /// The most sessions that are judged on one day.
    pub max_sessions: Option<usize>,
    /// Its names in traces. If there are none, every turn in its Langfuse project is its own.
    pub aliases: Vec<String>,
    /// Its folder at the destination.
    pub folder: String,
    /// How its traces are read.
    pub profile: TraceProfile,
    /// The name of its own profile in `trace_profiles.yaml`, if it has one.
    pub own_profile: Option<String>,
    /// Which of its traces are wanted.
    pub filter: TraceFilter,
    /// The metadata keys by which its scores are split.
    pub dimensions: Vec<Dimension>,
    /// Whether a day with no session gets an empty file. Otherwise such a day fails.
    pub allow_empty: bool,
    /// What it sets for its own judge.
    pub judge: JudgeChoice,
}

impl Agent {
    /// Makes an agent that has every default.
    pub fn named(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            enabled: true,
            days_back: 1,
            share: Share::ALL,
            precision: None,
            max_sessions: None,
            aliases: Vec::new(),
            folder: id.to_owned(),
            profile: TraceProfile::Auto,
            own_profile: None,
            filter: TraceFilter::default(),
            dimensions: Vec::new(),
            allow_empty: false,
            judge: JudgeChoice::default(),
        }
    }

    fn read(node: &Node) -> Result<Self> {
        let fields = node.fields(&KEYS)?;
        let id = fields.require("agentId")?.parse(parse::name)?;
        let enabled = fields.optional("enabled", parse::flag)?;
        let days_back = fields.optional("daysBack", parse::integer(0..=3650))?;
        let fraction = fields.optional("percentage", parse::fraction)?;
        let precision = fields.optional("precision", parse_precision)?;
        if fraction.is_some() && precision.is_some() {
            return Err(node.error("give percentage or precision, and remove the other"));
        }
        let max_sessions = fields.optional("max_sessions", parse::integer(1..=100_000_000))?;
        let aliases = fields.list("langfuse_agent_aliases", parse_alias)?;
        let folder = fields.optional("gcs_prefix", parse::folder)?;
        let profile_name = fields.optional("trace_profile", parse::text)?;
        let profile = profile_name.as_ref().and_then(|name| name.parse().ok());
        let allow_empty = fields.optional("allow_empty", parse::flag)?;

        let default = Self::named(&id);
        Ok(Self {
            id,
            enabled: enabled.unwrap_or(default.enabled),
            days_back: days_back.unwrap_or(default.days_back),
            share: fraction.and_then(Share::new).unwrap_or(default.share),
            precision,
            max_sessions,
            aliases,
            folder: folder.unwrap_or(default.folder),
            profile: profile.unwrap_or(default.profile),
            own_profile: profile_name.filter(|_| profile.is_none()),
            filter: trace_filter::read(&fields)?,
            dimensions: dimensions::read(&fields)?,
            allow_empty: allow_empty.unwrap_or(default.allow_empty),
            judge: agent_judge::read_choice(&fields)?,
        })
    }

    /// Returns whether `folder` is this agent's folder, or lies inside it.
    fn owns_folder(&self, folder: &str) -> bool {
        format!("{folder}/").starts_with(&format!("{}/", self.folder))
    }
}

/// Refuses a value such as 0.95, which is a confidence level and would sample next to nothing.
fn parse_precision(text: &str) -> Parsed<f64> {
    match parse::fraction(text) {
        Ok(half_width) if (0.001..=0.25).contains(&half_width) => Ok(half_width),
        _ => Err("use a number from 0.001 to 0.25, so 0.02 for intervals of ±0.02".to_owned()),
    }
}

/// Refuses `a, b`, which YAML reads as one name that no trace has.
fn parse_alias(text: &str) -> Parsed<String> {
    if text.contains(',') {
        return Err("write several as a list, like [a, b]".to_owned());
    }
    Ok(text.to_owned())
}

impl Settings {
    /// Returns every agent in the file, whether it is enabled or not.
    pub fn agents(&self) -> Result<Vec<Agent>> {
        self.files
            .agents
            .get_or_read(|| self.read_agents())
            .cloned()
    }

    /// Returns the enabled agents that have these ids, or every enabled agent if `ids` is empty.
    pub fn chosen_agents(&self, ids: &[String]) -> Result<Vec<Agent>> {
        let mut agents = self.agents()?;
        agents.retain(|agent| agent.enabled);
        let enabled_ids: Vec<_> = agents.iter().map(|agent| agent.id.clone()).collect();

        let file = ConfigFile::AGENTS.origin(&self.variables)?;
        let file = file.unwrap_or_default();
        if agents.is_empty() {
            return Err(ConfigError::Invalid(format!(
                "{file} has no enabled agent: add one under `agents`, or set `enabled: true`"
            )));
        }
        if let Some(unknown) = ids.iter().find(|id| !enabled_ids.contains(id)) {
            return Err(ConfigError::Invalid(format!(
                "{file} has no enabled agent `{unknown}`: choose from {}",
                enabled_ids.join(", ")
            )));
        }
        if !ids.is_empty() {
            agents.retain(|agent| ids.contains(&agent.id));
        }
        Ok(agents)
    }

    fn read_agents(&self) -> Result<Vec<Agent>> {
        let document = Document::load(ConfigFile::AGENTS, &self.variables)?;
        let mut agents = Vec::<Agent>::new();
        for node in document.root(&self.variables).section("agents")?.items() {
            let agent = Agent::read(&node)?;
            if let Some(name) = &agent.own_profile {
                let found = self.trace_profiles()?.of_agent(Some(name));
                found.map_err(|problem| node.error(format!("trace_profile: {problem}")))?;
            }
            let id = agent.id.to_lowercase();
            if agents.iter().any(|other| other.id.to_lowercase() == id) {
                return Err(node.error(format!(
                    "agentId `{}` is used twice; give each agent its own",
                    agent.id
                )));
            }
            // Whoever loads an agent's files loads all that are under its folder.
            if agent.owns_folder(&self.trial_prefix) {
                return Err(node.error(format!(
                    "trials would land inside its gcs_prefix `{}`; change that, or TRIAL_PREFIX",
                    agent.folder
                )));
            }
            agents.push(agent);
        }
        Ok(agents)
    }
}
