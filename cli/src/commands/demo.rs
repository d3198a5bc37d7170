//! `demo`: the real steps on bundled conversations.

use std::process::ExitCode;

use af_config::{ConfigFile, Provider, Settings, Variables};
use af_model::analysis::findings::Category;
use af_model::run::Source;
use af_model::window::local_day;
use af_plan::Request;
use af_step::{Context, Result};
use chrono::Days;

use super::night;
use crate::output::Output;

/// The nights before the one that is shown, which give it something to be compared with.
const EARLIER_NIGHTS: u64 = 9;

const AGENTS: &str = "agents:
  - {agentId: demo-telecom, langfuse_agent_aliases: [telecom]}
  - {agentId: demo-store, langfuse_agent_aliases: [store]}";

const MOCK_NOTICE: &str = "
These scores are NOT real: the mock judge only counts words and numbers. To have a model judge the bundled conversations:

  LLM_BASE_URL=https://api.openai.com/v1 LLM_MODEL=<model> LLM_API_KEY=<key> af-evaluator demo --real-judge";

const NEXT: &str = "
Read a file with `gzip -cd FILE`, and a run's findings with `af-evaluator report RUN`.
To browse it all, run `af-evaluator monitor` and open http://127.0.0.1:8080/ui";

pub async fn run(variables: Variables, real_judge: bool, output: &Output) -> Result<ExitCode> {
    let settings = Settings::new(only_harmless(variables, real_judge))?;
    let is_mock = settings.judge_provider()? == Provider::Mock;
    // A real judge is paid for, so it gets each conversation once.
    let request = night::request(if is_mock { Source::Demo } else { Source::Mock });
    for nights_ago in (1..=EARLIER_NIGHTS).rev().filter(|_| is_mock) {
        let date = Some(local_day(request.now, settings.zone) - Days::new(1 + nights_ago));
        let apart = Settings {
            output_dir: settings.data_dir.join("demo"),
            ..settings.clone()
        };
        night::work(
            apart,
            &Request {
                date,
                ..night::request(Source::Demo)
            },
            None,
            false,
            output,
        )
        .await?;
    }
    let outcomes = night::work(settings.clone(), &request, None, !is_mock, output).await?;
    output.result(&outcomes, || night::describe(&outcomes));

    let context = Context::open_to_read(settings).await?;
    for night::Outcome { report, .. } in &outcomes {
        let mut findings = context.ledger.findings(&report.run_id).await?.into_iter();
        if let Some(finding) = findings.find(|finding| finding.category == Category::Regression) {
            output.aside(&format!(
                "\nAgainst the {EARLIER_NIGHTS} nights before, {} got worse: {}.",
                report.agent_id, finding.title
            ));
        }
    }
    if is_mock {
        output.aside(MOCK_NOTICE);
    }
    output.aside(NEXT);
    Ok(night::exit_code(&outcomes))
}

/// A demo started in a production folder must not reach that folder's database, bucket or Langfuse.
fn only_harmless(variables: Variables, real_judge: bool) -> Variables {
    let is_harmless = |name: &str| {
        let is_the_judges = ["LLM_", "OCI_", "RUN_MAX_", "JUDGE_MODE", "METRICS_"]
            .iter()
            .any(|start| name.starts_with(start))
            || name.ends_with("_PROMPT_PATH");
        matches!(
            name,
            "DATA_DIR" | "OUTPUT_DIR" | "EVALUATOR_TIMEZONE" | "EXPORT_LAYOUT"
        ) || real_judge && is_the_judges
    };
    let mut variables = variables
        .only(is_harmless)
        .with_file(ConfigFile::AGENTS, AGENTS);
    let judges_files = [
        ConfigFile::LLM_PROFILES,
        ConfigFile::TRACE_PROMPT,
        ConfigFile::SESSION_PROMPT,
        ConfigFile::METRICS,
    ];
    let files = [
        ConfigFile::STORAGE,
        ConfigFile::IDENTITY,
        ConfigFile::TRACE_PROFILES,
    ];
    for file in files
        .into_iter()
        .chain(judges_files.into_iter().filter(|_| !real_judge))
    {
        variables = variables.with_file(file, file.built_in.unwrap_or_default());
    }
    if real_judge {
        variables
    } else {
        variables.under("the demo", [("LLM_PROVIDER".to_owned(), "mock".to_owned())])
    }
}
