//! Who may open the monitor, and which agents it expects files from.

use secrecy::SecretString;

use crate::{Agent, Result, Settings, parse};

/// How the monitor's visitors are signed in.
#[derive(Clone, Debug)]
pub struct MonitorSettings {
    /// The password that every visitor must give, if there is one.
    pub password: Option<SecretString>,
    /// Whether a proxy in front of the monitor signs people in.
    pub behind_auth_proxy: bool,
}

impl Settings {
    /// Reads the agents file again, for a process that outlives changes to it.
    ///
    /// It returns `None` if there is no file, or only the unedited one that `init` writes. That one
    /// says nothing about the agents of a ledger, which may be filled from another machine.
    pub fn listed_agents(&self) -> Result<Option<Vec<Agent>>> {
        let agents = Self::new(self.variables.clone())?.agents()?;
        if agents == [Agent::named("default")] {
            return Ok(None);
        }
        Ok(Some(agents))
    }

    /// Returns how the monitor's visitors are signed in.
    pub fn monitor(&self) -> Result<MonitorSettings> {
        let variables = &self.variables;
        Ok(MonitorSettings {
            password: variables.text("MONITOR_PASSWORD").map(SecretString::from),
            behind_auth_proxy: variables.required("MONITOR_BEHIND_AUTH_PROXY", parse::flag)?,
        })
    }
}
