//! `demo`: the real steps on bundled conversations.

use std::process::ExitCode;

use af_config::{ConfigFile, ProviderKind, Settings, Variables};
use af_model::analysis::Category;
use af_model::run::SourceKind;
use af_model::time::local_day;
use af_step::Result;
use chrono::Days;

use super::night::{self, Job, RunOutcome};
use super::open_ledger;
use crate::output::Output;

/// This many nights are run before the one that is shown, so that it can be compared with them.
const EARLIER_NIGHTS: u64 = 9;

const AGENTS: &str = "agents:
  - {agentId: demo-telecom, langfuse_agent_aliases: [telecom]}
  - {agentId: demo-store, langfuse_agent_aliases: [store]}";

/// The variables that a demo takes from the user's settings.
const HARMLESS_VARIABLES: [&str; 4] = [
    "DATA_DIR",
    "OUTPUT_DIR",
    "EVALUATOR_TIMEZONE",
    "EXPORT_LAYOUT",
];
/// With `--real-judge`, it also takes the variables that start so, and these files.
const JUDGE_VARIABLE_PREFIXES: [&str; 5] = ["LLM_", "OCI_", "RUN_MAX_", "JUDGE_MODE", "METRICS_"];
const JUDGE_FILES: [ConfigFile; 4] = [
    ConfigFile::LLM_PROFILES,
    ConfigFile::TRACE_PROMPT,
    ConfigFile::SESSION_PROMPT,
    ConfigFile::METRICS,
];
/// It always uses the built-in copies of these files.
const OTHER_FILES: [ConfigFile; 4] = [
    ConfigFile::STORAGE,
    ConfigFile::MASKING,
    ConfigFile::IDENTITY,
    ConfigFile::TRACE_PROFILES,
];

const MOCK_NOTICE: &str = "
These scores are NOT real: the mock judge only counts words and numbers. To have a model judge \
the bundled conversations:

  LLM_BASE_URL=https://api.openai.com/v1 LLM_MODEL=<model> LLM_API_KEY=<key> af-evaluator demo \
--real-judge";

const NEXT_STEPS: &str = "
Read a file with `gzip -cd FILE`, and a run's problems with `af-evaluator report RUN`.
To browse it all, run `af-evaluator monitor` and open http://127.0.0.1:8080/ui";

pub async fn run(variables: Variables, real_judge: bool, output: &Output) -> Result<ExitCode> {
    let settings = Settings::new(isolate(variables, real_judge))?;
    let is_mock = settings.judge_provider()? == ProviderKind::Mock;
    let outcomes = if is_mock {
        run_earlier_nights(&settings).await?;
        night::execute(
            settings.clone(),
            &night::new_request(SourceKind::Demo),
            Job::Night,
            None,
        )
        .await?
    } else {
        // A real judge is paid for, so it gets each conversation once.
        let bars = Some(output.progress_bars.clone());
        night::execute(
            settings.clone(),
            &night::new_request(SourceKind::Mock),
            Job::Night,
            bars,
        )
        .await?
    };
    output.result(&outcomes, || night::describe_night(&outcomes));

    remark_on_regressions(&settings, &outcomes, output).await?;
    if is_mock {
        output.remark(MOCK_NOTICE);
    }
    output.remark(NEXT_STEPS);
    Ok(night::exit_code(&outcomes))
}

/// Their files are kept out of the output folder, which then holds only last night's.
async fn run_earlier_nights(settings: &Settings) -> Result<()> {
    let settings = settings.with_output_dir(settings.data_dir.join("demo"));
    for nights_ago in (1..=EARLIER_NIGHTS).rev() {
        let mut request = night::new_request(SourceKind::Demo);
        request.date = Some(local_day(request.now, settings.zone) - Days::new(1 + nights_ago));
        night::execute(settings.clone(), &request, Job::Night, None).await?;
    }
    Ok(())
}

async fn remark_on_regressions(
    settings: &Settings,
    outcomes: &[RunOutcome],
    output: &Output,
) -> Result<()> {
    let ledger = open_ledger(settings).await?;
    for RunOutcome { report, .. } in outcomes {
        let findings = ledger.findings(&report.run_id).await?;
        let regression = findings
            .iter()
            .find(|finding| finding.category == Category::Regression);
        if let Some(regression) = regression {
            output.remark(&format!(
                "\nAgainst the {EARLIER_NIGHTS} nights before, {} got worse: {}.",
                report.agent_id, regression.title
            ));
        }
    }
    Ok(())
}

/// Drops most of the user's settings. A demo that is started in a production folder must not reach
/// that folder's database, bucket or Langfuse.
fn isolate(variables: Variables, real_judge: bool) -> Variables {
    let is_kept =
        |name: &str| HARMLESS_VARIABLES.contains(&name) || (real_judge && is_the_judges(name));
    let variables = variables
        .only(is_kept)
        .with_file(ConfigFile::AGENTS, AGENTS);
    let variables = with_built_in(variables, &OTHER_FILES);
    if real_judge {
        return variables;
    }
    let mock = [("LLM_PROVIDER".to_owned(), "mock".to_owned())];
    with_built_in(variables, &JUDGE_FILES).under("the demo", mock)
}

fn is_the_judges(variable: &str) -> bool {
    let mut prefixes = JUDGE_VARIABLE_PREFIXES.iter();
    prefixes.any(|prefix| variable.starts_with(prefix)) || variable.ends_with("_PROMPT_PATH")
}

fn with_built_in(mut variables: Variables, files: &[ConfigFile]) -> Variables {
    for file in files {
        variables = variables.with_file(*file, file.built_in.unwrap_or_default());
    }
    variables
}
