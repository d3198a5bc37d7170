//! Opens a plan's source, and keeps it open between calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use af_config::Settings;
use af_db::{Db, DbOptions};
use af_langfuse::KnownProjects;
use af_model::ids::RunId;
use af_model::run::{Plan, Run, RunKind, SourceKind};
use af_sources::{Rules, ScanProgress, Source, SourceConfig};
use af_step::{Context, Result};
use chrono::Utc;

/// Returns the settings that say how a trace is read, for an agent with this profile of its own.
pub fn rules_of(settings: &Settings, own_profile: Option<&str>) -> Result<Rules> {
    let profiles = settings.trace_profiles()?.of_agent(own_profile)?;
    Ok(Rules::new(profiles, settings.identity()?))
}

/// Opens the plan's source, and gives it the settings that it needs.
pub fn open_source(
    settings: &Settings,
    plan: &Plan,
    projects: &KnownProjects,
) -> Result<Arc<dyn Source>> {
    let config = match plan.source {
        SourceKind::Langfuse => {
            let client = projects.client(settings.langfuse_of(plan)?, settings.retry_timeout)?;
            SourceConfig::Langfuse {
                client: Box::new(client),
                window: plan.window,
            }
        }
        SourceKind::File => SourceConfig::File {
            input: settings.input(plan.input.as_deref().unwrap_or_default())?,
            zone: settings.zone,
            retry_timeout: settings.retry_timeout,
        },
        SourceKind::AgentFramework => SourceConfig::AgentFramework {
            db: Db::new(DbOptions {
                read_only: true,
                ..DbOptions::from_settings(settings)?
            }),
        },
        SourceKind::Mock => SourceConfig::Mock,
        SourceKind::Demo => SourceConfig::Demo {
            zone: settings.zone,
        },
    };
    let rules = rules_of(settings, plan.own_profile.as_deref())?;
    af_sources::open(config, rules.with_dimensions(&plan.metadata_dimensions))
}

/// Which runs can share an open source.
#[derive(Clone, PartialEq, Eq, Hash)]
enum SourceKey {
    /// A day's runs of one kind share their connections, and what has been learnt of the server.
    Agent {
        source: SourceKind,
        kind: RunKind,
        agent_id: String,
        /// It stands for the day, and for the rules by which that is read.
        fingerprint: String,
    },
    /// A file source holds one run's window in a temporary file.
    Run(RunId),
}

impl SourceKey {
    fn of(run: &Run) -> Self {
        match run.plan.source {
            SourceKind::File => Self::Run(run.id.clone()),
            source => Self::Agent {
                source,
                kind: run.plan.kind,
                agent_id: run.plan.agent_id.clone(),
                fingerprint: run.plan.fingerprint.clone(),
            },
        }
    }
}

/// The sources that this process has open.
#[derive(Default)]
pub struct OpenSources(Mutex<HashMap<SourceKey, Arc<dyn Source>>>);

impl OpenSources {
    /// Returns the run's source, which is opened if it is not open yet.
    pub async fn get(&self, context: &Context, run: &Run) -> Result<Arc<dyn Source>> {
        let key = SourceKey::of(run);
        if let Some(source) = self.lock().get(&key) {
            return Ok(Arc::clone(source));
        }
        self.close_those_of_stopped_runs(context).await?;
        let source = open_source(&context.settings, &run.plan, &context.langfuse_projects)?;
        if matches!(key, SourceKey::Run(_))
            && let Some(notes) = context.handoff()?.load_source_notes(&run.id).await?
        {
            source.reuse_scan(&notes);
        }
        Ok(self.keep(run, source))
    }

    /// Keeps `source` for the run, and returns it. If another batch has opened one meanwhile, that
    /// is returned instead.
    pub fn keep(&self, run: &Run, source: Arc<dyn Source>) -> Arc<dyn Source> {
        Arc::clone(self.lock().entry(SourceKey::of(run)).or_insert(source))
    }

    /// Frees the temporary files of runs that are not at work, which would fill a warm function's
    /// disk.
    async fn close_those_of_stopped_runs(&self, context: &Context) -> Result<()> {
        let keys: Vec<_> = self.lock().keys().cloned().collect();
        for key in keys {
            let SourceKey::Run(run_id) = &key else {
                continue;
            };
            let run = context.ledger.run(run_id).await?;
            if !run.is_some_and(|run| run.is_at_work(Utc::now())) {
                self.lock().remove(&key);
            }
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<SourceKey, Arc<dyn Source>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Leaves what a finished scan learnt for other processes, if the run's source can use that.
pub async fn share_scan(context: &Context, run: &Run, progress: &ScanProgress) -> Result<()> {
    match SourceKey::of(run) {
        SourceKey::Run(run_id) => {
            context
                .handoff()?
                .save_source_notes(&run_id, progress)
                .await
        }
        SourceKey::Agent { .. } => Ok(()),
    }
}
