//! The judges that one process holds: one for each agent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use af_config::Settings;
use af_llm::QuotaRegistry;
use af_model::run::JudgeChoice;
use af_step::Result;

use crate::Judge;

/// Each agent's judge, which is made when it is first needed.
#[derive(Default)]
pub struct Judges {
    by_choice: Mutex<HashMap<JudgeChoice, Arc<Judge>>>,
    /// Judges that differ only in their rubrics draw on one quota, and are paced together.
    quotas: QuotaRegistry,
}

impl Judges {
    /// Returns the judge that an agent has chosen. Agents that choose alike share one.
    pub fn get(
        &self,
        settings: &Settings,
        agent_id: &str,
        choice: &JudgeChoice,
    ) -> Result<Arc<Judge>> {
        let mut judges = self
            .by_choice
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(judge) = judges.get(choice) {
            return Ok(Arc::clone(judge));
        }
        let settings = settings.for_agent(agent_id, choice);
        let judge = Arc::new(Judge::with_registry(&settings, &self.quotas)?);
        judges.insert(choice.clone(), Arc::clone(&judge));
        Ok(judge)
    }
}
