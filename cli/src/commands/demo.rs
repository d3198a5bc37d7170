//! `demo`: the real steps on bundled conversations.

use std::process::ExitCode;

use af_config::{ConfigFile, Provider, Settings, Variables};
use af_model::run::Source;
use af_step::Result;

use super::night;
use crate::output::Output;

const AGENTS: &str = "agents:
  - {agentId: demo-telecom, langfuse_agent_aliases: [telecom]}
  - {agentId: demo-store, langfuse_agent_aliases: [store]}";

const MOCK_NOTICE: &str = "
These scores are NOT real: the mock judge only counts words and numbers. To have a model judge the same conversations:

  LLM_BASE_URL=https://api.openai.com/v1 LLM_MODEL=<model> LLM_API_KEY=<key> af-evaluator demo --real-judge

Read a file with `gzip -cd FILE`, and a run's steps with `af-evaluator progress RUN`.";

pub async fn run(variables: Variables, real_judge: bool, output: &Output) -> Result<ExitCode> {
    // A demo started in a production folder must not reach that folder's database, bucket or Langfuse.
    let is_harmless = |name: &str| {
        let is_the_judges =
            name.starts_with("LLM_") || name.starts_with("OCI_") || name.ends_with("_PROMPT_PATH");
        matches!(name, "DATA_DIR" | "OUTPUT_DIR" | "EVALUATOR_TIMEZONE" | "EXPORT_LAYOUT")
            || real_judge && is_the_judges
    };
    let mut variables = variables.only(is_harmless).with_file(ConfigFile::AGENTS, AGENTS);
    let judges_files = [ConfigFile::LLM_PROFILES, ConfigFile::TRACE_PROMPT, ConfigFile::SESSION_PROMPT];
    let files = [ConfigFile::STORAGE, ConfigFile::IDENTITY, ConfigFile::TRACE_PROFILES];
    for file in files.into_iter().chain(judges_files.into_iter().filter(|_| !real_judge)) {
        variables = variables.with_file(file, file.built_in.unwrap_or_default());
    }
    if !real_judge {
        variables = variables.under("the demo", [("LLM_PROVIDER".to_owned(), "mock".to_owned())]);
    }
    let settings = Settings::new(variables)?;
    let is_mock = settings.judge_provider()? == Provider::Mock;
    let outcomes = night::work(settings, &night::request(Source::Mock), None, !is_mock, output).await?;
    output.result(&outcomes, || night::describe(&outcomes));
    if is_mock {
        output.aside(MOCK_NOTICE);
    }
    Ok(night::exit_code(&outcomes))
}
