//! `doctor`: tries each service as a night would, and changes nothing that anyone reads.

use std::process::ExitCode;
use std::time::Duration;

use af_config::{Agent, Destination, Location, Provider, Settings};
use af_handoff::Store;
use af_langfuse::Langfuse;
use af_ledger::SchemaState;
use af_llm::{Caller, Halt, Llm, Meter};
use af_model::form::{Form, Scope};
use af_model::index::TraceRef;
use af_model::prompt::Subject;
use af_model::run::{Plan, Source};
use af_model::sampling::{Draw, Share};
use af_model::summary::list_counts;
use af_model::turn::{Answer, Turn};
use af_model::verdict::Outcome;
use af_step::{Context, Fault, FaultKind, Result};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::output::Output;
use crate::preview::Preview;

/// Someone is waiting, so a service that is down is reported and not waited for.
const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_SCAN: Duration = Duration::from_secs(120);
const SESSIONS_READ: usize = 10;

#[derive(Serialize)]
struct Check {
    check: &'static str,
    agent_id: Option<String>,
    ok: bool,
    /// What was found, or what is wrong and how to mend it.
    detail: String,
}

pub async fn run(
    mut settings: Settings,
    request: &af_plan::Request,
    output: &Output,
) -> Result<ExitCode> {
    settings.outage = settings.outage.min(PATIENCE);
    let mut checks = Vec::new();
    let mut note = |check, agent: Option<&Agent>, result: Result<String>| {
        let (ok, detail) = (result.is_ok(), result.unwrap_or_else(|fault| fault.message));
        checks.push(Check {
            check,
            agent_id: agent.map(|agent| agent.id.clone()),
            ok,
            detail,
        });
    };
    note("database", None, database(&settings).await);
    note("judge", None, judge(&settings).await);
    note("handoff", None, handoff(&settings).await);
    let agents = settings
        .chosen_agents(&request.agents)
        .unwrap_or_else(|error| {
            note("agents", None, Err(error.into()));
            Vec::new()
        });
    for agent in &agents {
        let mut reached = true;
        if request.source == Source::Langfuse {
            let result = langfuse(&settings, agent).await;
            reached = result.is_ok();
            note("langfuse", Some(agent), result);
        }
        if reached {
            note(
                "traces",
                Some(agent),
                async { traces(&settings, &af_plan::draft(&settings, request, agent)?).await }
                    .await,
            );
        }
        note(
            "destination",
            Some(agent),
            destination(&settings, agent).await,
        );
    }

    output.result(&checks, || {
        let line = |Check {
                        check,
                        agent_id,
                        ok,
                        detail,
                    }: &Check| {
            let of = agent_id
                .as_ref()
                .map(|id| format!(" of {id}"))
                .unwrap_or_default();
            format!(
                "{:<6} {check}{of}: {detail}\n",
                if *ok { "ok" } else { "FAILED" }
            )
        };
        checks.iter().map(line).collect()
    });
    Ok(if checks.iter().all(|check| check.ok) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn wrong(problem: String) -> Fault {
    FaultKind::Misconfigured.because(problem)
}

async fn database(settings: &Settings) -> Result<String> {
    let database = settings.database()?;
    match Context::unchecked(settings.clone())?
        .ledger
        .schema_state()
        .await?
    {
        SchemaState::Outdated => Ok(format!(
            "{database}. Its tables are older; `init-db`, or the first night, adds what they lack"
        )),
        _ => Context::open_to_read(settings.clone())
            .await
            .map(|_| format!("{database}, with its tables ready")),
    }
}

/// One real verdict, on a conversation that is nobody's.
async fn judge(settings: &Settings) -> Result<String> {
    let judge = settings.judge()?;
    if judge.provider == Provider::Mock {
        return Err(wrong(
            "it is the mock, so every run is a trial and no real file is published. Set LLM_PROVIDER"
                .to_owned(),
        ));
    }
    let trace = TraceRef {
        trace_id: String::new(),
        session_id: String::new(),
        at: chrono::Utc::now(),
    };
    let answer = Answer::Delivered("Hello! How can I help?".to_owned());
    let turn = [Turn {
        user: "Hello".to_owned(),
        answer,
        ..Turn::unread(&trace)
    }];
    let (subject, form) = (
        Subject::turn(&turn, 0, 0),
        Form::new(Scope::Turn, &settings.rubrics()?),
    );
    let caller = Caller {
        stop: &CancellationToken::new(),
        meter: &Meter::new(settings.billing()?),
    };
    match Llm::new(&judge, settings)?
        .judge(&form, subject, subject.transcript(usize::MAX), caller)
        .await
    {
        Ok(judgement) => match judgement.outcome {
            Outcome::Scored(_) => Ok(format!(
                "{} on {} gave a verdict",
                judge.model, judge.provider
            )),
            Outcome::Unscored { reason, detail } => Err(wrong(format!(
                "{} gave no verdict ({reason}: {detail}). Check the rubric, or try another model",
                judge.model
            ))),
        },
        Err(Halt::Fault(fault)) => Err(fault),
        Err(Halt::Stopped) => Err(wrong("it was interrupted".to_owned())),
    }
}

async fn langfuse(settings: &Settings, agent: &Agent) -> Result<String> {
    let access = settings.langfuse_for(&agent.id)?;
    let host = access.host.origin().ascii_serialization();
    Ok(format!(
        "{host} takes the keys, and answers as {:?}",
        Langfuse::new(access, settings.outage)?.version().await?
    ))
}

async fn traces(settings: &Settings, plan: &Plan) -> Result<String> {
    let Ok(indexed) = tokio::time::timeout(LONGEST_SCAN, Preview::index(settings, plan)).await
    else {
        return Ok(format!(
            "{} has too many traces to go through here; `run-agents --dry-run` reads them all",
            plan.day
        ));
    };
    let (preview, mut turns) = indexed?;
    let day = &preview.day;
    if turns.is_empty() && !plan.allow_empty {
        return Err(wrong(af_sample::empty_day(plan, day)));
    }
    let few = Draw {
        agent_id: &plan.agent_id,
        day: plan.day,
        share: Share::ALL,
        limit: Some(SESSIONS_READ),
    }
    .sessions(&mut turns)
    .concat();
    let read = preview.read(&few).await?;
    let answered = read
        .iter()
        .filter(|turn| matches!(turn.answer, Answer::Delivered(_)))
        .count();
    let found = format!(
        "{} has {} turns in {} sessions, by the {} profile. Turns by agent: {}. {answered} of {} turns read have an answer",
        plan.day,
        day.turns,
        day.sessions(),
        day.profile,
        list_counts(&day.agents_seen),
        read.len()
    );
    if answered * 2 < read.len() {
        Err(wrong(format!(
            "{found}. Check trace_profile and configs/trace_profiles.yaml"
        )))
    } else {
        Ok(found)
    }
}

async fn handoff(settings: &Settings) -> Result<String> {
    let location = settings.work_location()?;
    if let Location::Local(folder) = &location {
        af_handoff::create_private_dir(folder)?;
    }
    write_and_remove(&Store::open(&location, false, settings.outage)?, "doctor").await?;
    Ok(format!("{location} can be written"))
}

/// The test object goes where trials do, which the file's readers do not load, and is removed.
async fn destination(settings: &Settings, agent: &Agent) -> Result<String> {
    let local = Store::open(
        &Location::Local(settings.output_dir.clone()),
        true,
        settings.outage,
    )?;
    let store = match settings.destination()? {
        Destination::OutputDir => local,
        Destination::Upload(location) => Store::open(&location, true, settings.outage)?,
    };
    let folder = format!("{}/{}", settings.trial_prefix, agent.folder);
    let left = write_and_remove(&store, &folder).await.map_err(|fault| {
        wrong(format!(
            "{fault}. If the key is limited to {}, only trials will fail",
            store.address(&agent.folder)
        ))
    })?;
    let left = left
        .map(|address| {
            format!(". The key may not delete, so --force will fail, and {address} is left")
        })
        .unwrap_or_default();
    Ok(format!(
        "{} can be written{left}. {} has readers, so it was not tried",
        store.address(&folder),
        store.address(&agent.folder)
    ))
}

/// Returns the test object's address if it could not be removed.
async fn write_and_remove(store: &Store, folder: &str) -> Result<Option<String>> {
    let path = format!("{folder}/.doctor-{:08x}", fastrand::u32(..));
    store.create(&path, "af-evaluator doctor".into()).await?;
    Ok(store
        .delete(&path)
        .await
        .is_err()
        .then(|| store.address(&path)))
}
