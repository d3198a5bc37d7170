//! An agent's own judge: the keys of `agents.yaml` that overrule variables for that agent alone.

use std::sync::{Arc, PoisonError};

use af_model::run::JudgeChoice;

use crate::yaml::Fields;
use crate::{ConfigFile, Result, Settings, parse};

/// One key of an agent's entry, with the variable that it overrules.
struct Override<'a> {
    key: &'static str,
    variable: &'static str,
    value: Option<&'a str>,
}

pub(crate) fn read_choice(fields: &Fields) -> Result<JudgeChoice> {
    Ok(JudgeChoice {
        trace_prompt: fields.optional("trace_prompt", parse::text)?,
        session_prompt: fields.optional("session_prompt", parse::text)?,
        policy: fields.optional("policy", parse::text)?,
        metrics: fields.optional("metrics", parse::text)?,
        llm_profile: fields.optional("llm_profile", parse::text)?,
    })
}

fn overrides(choice: &JudgeChoice) -> [Override<'_>; 5] {
    let files = [
        (
            "trace_prompt",
            ConfigFile::TRACE_PROMPT.variable,
            &choice.trace_prompt,
        ),
        (
            "session_prompt",
            ConfigFile::SESSION_PROMPT.variable,
            &choice.session_prompt,
        ),
        ("policy", ConfigFile::POLICY.variable, &choice.policy),
        ("metrics", ConfigFile::METRICS.variable, &choice.metrics),
        ("llm_profile", "LLM_PROFILE", &choice.llm_profile),
    ];
    files.map(|(key, variable, value)| Override {
        key,
        variable,
        value: value.as_deref(),
    })
}

/// Iterates over the keys that an agent sets, with their values.
pub fn chosen_keys(choice: &JudgeChoice) -> impl Iterator<Item = (&'static str, &str)> {
    let overrides = overrides(choice).into_iter();
    overrides.filter_map(|setting| Some((setting.key, setting.value?)))
}

impl Settings {
    /// Returns the settings as they are for one agent, whose own choices overrule the variables.
    ///
    /// A path that begins with `configs/` follows `CONFIG_DIR`, as the default paths do, so that one
    /// agents file serves on a laptop and in a deployment.
    #[must_use]
    pub fn for_agent(&self, agent_id: &str, choice: &JudgeChoice) -> Self {
        let mut settings = self.clone();
        if *choice == JudgeChoice::default() {
            return settings;
        }
        let agents_file = ConfigFile::AGENTS.expected_path(&self.variables);
        for setting in overrides(choice) {
            let Some(value) = setting.value else { continue };
            let origin = format!("`{}` of agent {agent_id} in {agents_file}", setting.key);
            let value = self.variables.in_config_dir(value);
            settings.variables.overrule(setting.variable, value, origin);
        }
        let mut by_agent = self
            .files
            .of_agents
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let key = (agent_id.to_owned(), choice.clone());
        settings.files = Arc::clone(by_agent.entry(key).or_default());
        settings
    }
}
