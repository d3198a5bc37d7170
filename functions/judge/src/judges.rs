//! The judges that one process holds: one for each agent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use af_config::Settings;
use af_model::run::JudgeChoice;
use af_step::Result;

use crate::Judge;

/// Each agent's judge, which is made when it is first needed.
#[derive(Default)]
pub struct Judges(Mutex<HashMap<JudgeChoice, Arc<Judge>>>);

impl Judges {
    /// Returns the judge that an agent has chosen. Agents that choose alike share one.
    pub fn get(
        &self,
        settings: &Settings,
        agent_id: &str,
        choice: &JudgeChoice,
    ) -> Result<Arc<Judge>> {
        let mut judges = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(judge) = judges.get(choice) {
            return Ok(Arc::clone(judge));
        }
        let judge = Arc::new(Judge::new(&settings.for_agent(agent_id, choice))?);
        judges.insert(choice.clone(), Arc::clone(&judge));
        Ok(judge)
    }
}
