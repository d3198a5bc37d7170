//! Lets a process's clients share what they learn of a project, so that each step of each agent
//! does not ask again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use af_config::LangfuseAccess;
use af_model::fault::Result;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::probe::Apis;
use crate::{Langfuse, lock};

/// A process can outlive an upgrade of the server, so a client that is made after this long asks
/// again.
const MAX_AGE: Duration = Duration::from_secs(30 * 60);

/// What is known of one project.
#[derive(Default)]
pub(crate) struct ProjectFacts {
    pub apis: OnceCell<Apis>,
    /// The project's id, if the server gives one.
    pub id: OnceCell<Option<String>>,
}

struct KnownProject {
    since: Instant,
    facts: Arc<ProjectFacts>,
}

/// The projects that a process has called.
#[derive(Default)]
pub struct KnownProjects(Mutex<HashMap<String, KnownProject>>);

impl KnownProjects {
    /// Makes a client, as [`Langfuse::new`] does, that shares its facts with the project's others.
    pub fn client(&self, access: LangfuseAccess, retry_timeout: Duration) -> Result<Langfuse> {
        let mut projects = lock(&self.0);
        projects.retain(|_, project| project.since.elapsed() < MAX_AGE);
        let project = projects
            .entry(access.project_digest())
            .or_insert_with(|| KnownProject {
                since: Instant::now(),
                facts: Arc::default(),
            });
        Ok(Langfuse {
            facts: Arc::clone(&project.facts),
            ..Langfuse::new(access, retry_timeout)?
        })
    }
}
