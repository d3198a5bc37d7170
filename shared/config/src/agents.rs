//! `agents.yaml`: who is judged.

use af_model::run::Profile;
use af_model::sampling::Share;

use crate::files::ConfigFile;
use crate::yaml::{Document, Node};
use crate::{ConfigError, Result, Settings, values};

const KEYS: [&str; 8] = [
    "agentId",
    "enabled",
    "daysBack",
    "percentage",
    "langfuse_agent_aliases",
    "gcs_prefix",
    "trace_profile",
    "allow_empty",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub id: String,
    pub enabled: bool,
    pub days_back: u64,
    pub share: Share,
    /// Its names in traces. With none, every turn in its Langfuse project is its own.
    pub aliases: Vec<String>,
    pub folder: String,
    pub profile: Profile,
    pub allow_empty: bool,
}

impl Agent {
    /// An agent with every default.
    pub fn named(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            enabled: true,
            days_back: 1,
            share: Share::ALL,
            aliases: Vec::new(),
            folder: id.to_owned(),
            profile: Profile::Auto,
            allow_empty: false,
        }
    }

    fn read(node: &Node) -> Result<Self> {
        let fields = node.fields(&KEYS)?;
        let default = Self::named(&fields.require("agentId")?.parse(values::name)?);
        let alias = |text: &str| {
            if text.contains(',') {
                Err("write several as a list, like [a, b]".to_owned())
            } else {
                Ok(text.to_owned())
            }
        };
        let aliases = fields
            .get("langfuse_agent_aliases")
            .map_or_else(Vec::new, |node| node.items());
        Ok(Self {
            enabled: fields
                .parse("enabled", values::flag)?
                .unwrap_or(default.enabled),
            days_back: fields
                .parse("daysBack", values::whole(0..=3650))?
                .map_or(default.days_back, |days| days as u64),
            share: fields
                .parse("percentage", values::fraction)?
                .and_then(Share::new)
                .unwrap_or(default.share),
            aliases: aliases
                .iter()
                .map(|node| node.parse(alias))
                .collect::<Result<_>>()?,
            folder: fields
                .parse("gcs_prefix", values::folder)?
                .unwrap_or(default.folder),
            profile: fields
                .parse("trace_profile", str::parse)?
                .unwrap_or(default.profile),
            allow_empty: fields
                .parse("allow_empty", values::flag)?
                .unwrap_or(default.allow_empty),
            id: default.id,
        })
    }
}

impl Settings {
    /// Every agent in the file, enabled or not.
    pub fn agents(&self) -> Result<Vec<Agent>> {
        let document = Document::load(ConfigFile::AGENTS, &self.variables)?;
        let mut agents = Vec::<Agent>::new();
        for node in document.section("agents")?.items() {
            let agent = Agent::read(&node)?;
            if agents
                .iter()
                .any(|other| other.id.to_lowercase() == agent.id.to_lowercase())
            {
                return Err(node.error(format!(
                    "agentId `{}` is used twice; give each agent its own",
                    agent.id
                )));
            }
            if format!("{}/", self.trial_prefix).starts_with(&format!("{}/", agent.folder)) {
                return Err(node.error(format!(
                    "trials would land inside its gcs_prefix `{}`; change that, or TRIAL_PREFIX",
                    agent.folder
                )));
            }
            agents.push(agent);
        }
        Ok(agents)
    }

    /// The agents with these ids, or every enabled one if `ids` is empty.
    pub fn chosen_agents(&self, ids: &[String]) -> Result<Vec<Agent>> {
        let mut agents = self.agents()?;
        agents.retain(|agent| agent.enabled);
        let file = ConfigFile::AGENTS
            .origin(&self.variables)?
            .unwrap_or_default();
        if agents.is_empty() {
            return Err(ConfigError::Invalid(format!(
                "{file} has no enabled agent: add one under `agents`, or set `enabled: true`"
            )));
        }
        if let Some(unknown) = ids
            .iter()
            .find(|id| agents.iter().all(|agent| agent.id != **id))
        {
            let enabled: Vec<_> = agents.iter().map(|agent| agent.id.as_str()).collect();
            return Err(ConfigError::Invalid(format!(
                "{file} has no enabled agent `{unknown}`: choose from {}",
                enabled.join(", ")
            )));
        }
        agents.retain(|agent| ids.is_empty() || ids.contains(&agent.id));
        Ok(agents)
    }
}
