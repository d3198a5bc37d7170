//! `doctor`: tries each service as a night would, and changes nothing that anyone reads.

use std::process::ExitCode;
use std::time::Duration;

use af_config::{Agent, Location, ProviderKind, Settings};
use af_db::DbOptions;
use af_export::Outputs;
use af_langfuse::Langfuse;
use af_ledger::{Ledger, SchemaState};
use af_llm::{Caller, Halt, Llm, Meter};
use af_model::collection::Exclusion;
use af_model::conversation::Turn;
use af_model::judging::{Judgement, Outcome, PromptKind, PromptScope, PromptTemplate};
use af_model::run::JudgeChoice;
use af_model::run::SourceKind;
use af_model::text::{counted, list_counts};
use af_plan::Request;
use af_step::{Fault, FaultKind, Result};
use af_store::{Store, create_private_dir};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{night, open_ledger};
use crate::args::DoctorArgs;
use crate::describe;
use crate::output::Output;
use crate::preview::Preview;

/// Someone is waiting, so a service that is down is reported and not waited for.
const MAX_RETRY_TIMEOUT: Duration = Duration::from_secs(2);
const SCAN_TIMEOUT: Duration = Duration::from_secs(120);
/// This is enough to tell whether the trace profile finds the answers.
const SESSIONS_READ: usize = 10;
/// The longest conversation repeats this, which has about as many tokens as real text of its size.
const LONG_MESSAGE_SENTENCE: &str = "My order 4821 of 3 May has not arrived. Where is it? ";

#[derive(Serialize)]
struct Check {
    check: &'static str,
    agent_id: Option<String>,
    ok: bool,
    /// What was found, or what is wrong and how to fix it.
    detail: String,
}

impl Check {
    fn new(check: &'static str, agent: Option<&Agent>, outcome: Result<String>) -> Self {
        Self {
            check,
            agent_id: agent.map(|agent| agent.id.clone()),
            ok: outcome.is_ok(),
            detail: outcome.unwrap_or_else(|fault| fault.message),
        }
    }

    fn line(&self) -> String {
        let verdict = if self.ok { "ok" } else { "FAILED" };
        let subject = match &self.agent_id {
            Some(agent_id) => format!("{} of {agent_id}", self.check),
            None => self.check.to_owned(),
        };
        format!("{verdict:<6} {subject}: {}\n", self.detail)
    }
}

pub async fn run(settings: &Settings, args: DoctorArgs, output: &Output) -> Result<ExitCode> {
    let settings = &settings.with_max_retry_timeout(MAX_RETRY_TIMEOUT);
    let request = Request {
        date: args.date,
        agents: args.agent_id,
        ..night::request_for_source(&args.from)
    };
    let agents = settings.chosen_agents(&request.agents);
    let mut checks = vec![Check::new("database", None, check_database(settings).await)];
    if !agents
        .as_ref()
        .is_ok_and(|agents| agents.iter().all(has_own_judge))
    {
        checks.push(Check::new("judge", None, check_judge(settings).await));
    }
    checks.push(Check::new("handoff", None, check_handoff(settings).await));
    if let Some(outcome) = check_webhook(settings).transpose() {
        checks.push(Check::new("digest", None, outcome));
    }
    match agents {
        Ok(agents) => {
            for agent in &agents {
                checks.extend(check_agent(settings, &request, agent).await);
            }
        }
        Err(error) => checks.push(Check::new("agents", None, Err(error.into()))),
    }

    output.result(&checks, || checks.iter().map(Check::line).collect());
    if checks.iter().all(|check| check.ok) {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}

/// Checks only the settings, because a test message would reach people.
fn check_webhook(settings: &Settings) -> Result<Option<String>> {
    let format = settings.webhook()?.map(|webhook| webhook.format);
    Ok(format.map(|format| format!("nights post in the format `{format}`; nothing was posted")))
}

async fn check_agent(settings: &Settings, request: &Request, agent: &Agent) -> Vec<Check> {
    let mut checks = Vec::new();
    if request.source == SourceKind::Langfuse {
        checks.push(Check::new(
            "langfuse",
            Some(agent),
            check_langfuse(settings, agent).await,
        ));
    }
    if checks.iter().all(|check| check.ok) {
        checks.push(Check::new(
            "traces",
            Some(agent),
            check_traces(settings, request, agent).await,
        ));
    }
    if has_own_judge(agent) {
        let outcome = check_judge(&settings.for_agent(&agent.id, &agent.judge)).await;
        checks.push(Check::new("judge", Some(agent), outcome));
    }
    checks.push(Check::new(
        "destination",
        Some(agent),
        check_destination(settings, agent).await,
    ));
    checks
}

fn has_own_judge(agent: &Agent) -> bool {
    agent.judge != JudgeChoice::default()
}

fn failed(problem: impl Into<String>) -> Fault {
    FaultKind::Misconfigured.because(problem)
}

async fn check_database(settings: &Settings) -> Result<String> {
    let options = DbOptions::from_settings(settings)?;
    let database = options.database.clone();
    if Ledger::new(options).schema_state().await? == SchemaState::Outdated {
        return Ok(format!(
            "{database}. Its tables are older; `init-db`, or the first night, adds what they lack"
        ));
    }
    open_ledger(settings).await?;
    Ok(format!("{database}, with its tables ready"))
}

/// Asks for a real verdict on a short conversation that is nobody's, and on the longest allowed.
async fn check_judge(settings: &Settings) -> Result<String> {
    let judge = settings.judge()?;
    if judge.provider == ProviderKind::Mock {
        return Err(failed(
            "it is the mock, so every run is a trial and no real file is published. Set \
             LLM_PROVIDER",
        ));
    }
    let template = PromptTemplate::new(PromptKind::Turn, &settings.rubrics()?);
    let llm = Llm::new(&judge)?;
    let model = &judge.model;
    let judgement = judge_example(&llm, &template, "Hello").await?;
    if let Outcome::Unscored { reason, detail } = judgement.outcome {
        return Err(failed(format!(
            "{model} gave no verdict ({reason}: {detail}). Check the rubric, or try another model"
        )));
    }

    let budget = settings.judge_options.char_budget;
    let longest = LONG_MESSAGE_SENTENCE.repeat(budget / LONG_MESSAGE_SENTENCE.len());
    let asking = judge_example(&llm, &template, &longest);
    let note = match tokio::time::timeout(judge.call_timeout, asking).await {
        Ok(judgement) => note_on_longest_prompt(&judgement?, budget),
        Err(_) => format!(", but none in time on a conversation of {budget} characters"),
    };
    Ok(format!(
        "{model} on {} gave a verdict{note}",
        judge.provider
    ))
}

/// Asks for the verdict on one turn, in which the customer says `message`.
async fn judge_example(llm: &Llm, template: &PromptTemplate, message: &str) -> Result<Judgement> {
    let session = [Turn::example(message, "Hello! How can I help?")];
    let scope = PromptScope::turn(&session, 0, 0);
    let caller = Caller {
        stop: &CancellationToken::new(),
        meter: &Meter::default(),
    };
    match llm
        .judge(template, &scope, &scope.transcript(usize::MAX), caller)
        .await
    {
        Ok(judgement) => Ok(judgement),
        Err(Halt::Fault(fault)) => Err(fault),
        Err(Halt::Stopped) => Err(failed("it was interrupted")),
    }
}

/// Says what the judge made of a conversation of `budget` characters, unless it read all of it.
fn note_on_longest_prompt(judgement: &Judgement, budget: usize) -> String {
    if let Some(problem) = judgement.outcome.problem() {
        return format!(", but none on a conversation of {budget} characters ({problem})");
    }
    if judgement.cut_chars == 0 {
        return String::new();
    }
    format!(
        ", but a conversation of {budget} characters had to be cut to {}. Give the model a larger \
         context, or lower PROMPT_CHAR_BUDGET",
        budget.saturating_sub(judgement.cut_chars)
    )
}

async fn check_langfuse(settings: &Settings, agent: &Agent) -> Result<String> {
    let access = settings.langfuse_for(&agent.id)?;
    let host = access.host.origin().ascii_serialization();
    let version = Langfuse::new(access, settings.retry_timeout)?
        .version()
        .await?;
    Ok(format!("{host} takes the keys, and answers as {version:?}"))
}

async fn check_traces(settings: &Settings, request: &Request, agent: &Agent) -> Result<String> {
    let plan = af_plan::draft(settings, request, agent)?;
    let day = plan.day;
    let Ok(preview) = tokio::time::timeout(SCAN_TIMEOUT, Preview::index(settings, &plan)).await
    else {
        return Ok(format!(
            "{day} has too many traces to go through here; `run-agents --dry-run` reads them all"
        ));
    };
    let mut preview = preview?;
    preview.check_not_empty()?;
    let turns = preview.read_sessions(SESSIONS_READ).await?;
    let answered = turns
        .iter()
        .filter(|turn| turn.answer.text().is_some())
        .count();
    let collection = &preview.collection;
    let mut found = format!(
        "{day} has {} in {}, by the {} profile. Turns by agent: {}. {answered} of \
         {} turns read have an answer.",
        counted(collection.turns, "turn"),
        counted(collection.sessions(), "session"),
        collection.profile,
        list_counts(&collection.agents_seen),
        turns.len()
    );
    for sentence in describe::left_out(collection) {
        found += &format!(" {sentence}");
    }
    let unanswered = turns.iter().filter(|turn| turn.answer.text().is_none());
    let mut places = unanswered.flat_map(|turn| &turn.read_from);
    if let Some(looked) = places.find(|from| from.part == "answer") {
        found += &format!(" One answer is {}.", looked.place);
    }
    let is_mostly_unknown = collection.excluded_for(Exclusion::UnknownShape) > collection.turns;
    if answered * 2 < turns.len() || is_mostly_unknown {
        return Err(failed(format!(
            "{found} Check trace_profile, and see the known keys with `af-evaluator show-config \
             --built-in trace_profiles.yaml`"
        )));
    }
    Ok(found)
}

async fn check_handoff(settings: &Settings) -> Result<String> {
    let location = settings.work_location()?;
    if let Location::Local(folder) = &location {
        create_private_dir(folder)?;
    }
    write_and_remove(&Store::open(&location, settings.retry_timeout)?, "doctor").await?;
    Ok(format!("{location} can be written"))
}

/// The test object goes where the files of trials do, which analysts do not load.
async fn check_destination(settings: &Settings, agent: &Agent) -> Result<String> {
    let outputs = Outputs::open(settings)?;
    let store = outputs.destination();
    let real_folder = store.address(&agent.folder);
    let trial_folder = format!("{}/{}", settings.trial_prefix, agent.folder);
    let left_behind = write_and_remove(store, &trial_folder)
        .await
        .map_err(|fault| {
            failed(format!(
                "{fault}. If the key is limited to {real_folder}, only trials will fail"
            ))
        })?;

    let mut detail = format!("{} can be written", store.address(&trial_folder));
    if let Some(address) = left_behind {
        detail += &format!(". The key may not delete, so --force will fail, and {address} is left");
    }
    Ok(format!(
        "{detail}. No test file was written to {real_folder}, because the analysts read it"
    ))
}

/// Writes a test object, and returns its address if it could not be removed again.
async fn write_and_remove(store: &Store, folder: &str) -> Result<Option<String>> {
    let path = format!("{folder}/.doctor-{:08x}", fastrand::u32(..));
    store.create(&path, "af-evaluator doctor".into()).await?;
    match store.delete(&path).await {
        Ok(()) => Ok(None),
        Err(_) => Ok(Some(store.address(&path))),
    }
}
