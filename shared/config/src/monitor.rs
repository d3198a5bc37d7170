//! Who may open the monitor.

use secrecy::SecretString;

use crate::{Result, Settings, parse};

/// How the monitor's visitors are signed in.
#[derive(Clone, Debug)]
pub struct MonitorSettings {
    /// The password that every visitor must give, if there is one.
    pub password: Option<SecretString>,
    /// Whether a proxy in front of the monitor signs people in.
    pub behind_auth_proxy: bool,
}

impl Settings {
    /// Returns how the monitor's visitors are signed in.
    pub fn monitor(&self) -> Result<MonitorSettings> {
        let variables = &self.variables;
        Ok(MonitorSettings {
            password: variables.text("MONITOR_PASSWORD").map(SecretString::from),
            behind_auth_proxy: variables.required("MONITOR_BEHIND_AUTH_PROXY", parse::flag)?,
        })
    }
}
