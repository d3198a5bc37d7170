//! Which agents files are expected from. The ledger cannot say that of an agent that has never run
//! or has been retired, so the agents file is asked too, if there is one.

use af_config::{Agent, Settings};
use af_ledger::{AgentActivity, Ledger};
use af_model::fault::Result;
use af_model::time::local_day;
use chrono::{Days, NaiveDate};

use crate::days::RecentDays;
use crate::deliveries::Schedule;
use crate::state::Observer;

/// A night runs every enabled agent. So with no agents file, one that has been left out of this
/// many days of the others' nights is taken to be retired.
const MAX_NIGHTS_LEFT_OUT: Days = Days::new(14);

/// What the agents file says.
pub enum AgentsFile {
    /// There is none.
    Absent,
    /// It has a mistake, which the log describes.
    Unreadable,
    /// It lists these agents.
    Lists(Vec<Agent>),
}

impl AgentsFile {
    /// Reads the file as it is now.
    pub fn read(settings: &Settings) -> Self {
        match settings.listed_agents() {
            Ok(Some(agents)) => Self::Lists(agents),
            Ok(None) => Self::Absent,
            Err(problem) => {
                tracing::warn!("{problem}");
                Self::Unreadable
            }
        }
    }

    /// Returns whether the file is known to keep nights from running this agent.
    pub fn leaves_out(&self, agent_id: &str) -> bool {
        matches!(self, Self::Lists(_)) && self.find_enabled(agent_id).is_none()
    }

    /// Iterates over the enabled agents.
    pub fn enabled(&self) -> impl Iterator<Item = &Agent> {
        let agents = match self {
            Self::Lists(agents) => agents.as_slice(),
            Self::Absent | Self::Unreadable => &[],
        };
        agents.iter().filter(|agent| agent.enabled)
    }

    fn find_enabled(&self, agent_id: &str) -> Option<&Agent> {
        self.enabled().find(|agent| agent.id == agent_id)
    }
}

/// The agents that have runs.
#[derive(Default)]
pub struct Roster {
    /// Those that are not retired, in the order of their ids.
    pub active: Vec<ActiveAgent>,
    /// The ids of those that had nightly runs, and are to have no more.
    pub retired: Vec<String>,
}

/// An agent that has runs, and is not retired.
pub struct ActiveAgent {
    /// Its latest days.
    pub days: RecentDays,
    /// The days whose files are due, if it has nightly runs.
    pub schedule: Option<Schedule>,
}

impl Roster {
    /// Reads every agent's latest `days` days.
    pub async fn read(
        ledger: &Ledger,
        file: &AgentsFile,
        days: u64,
        observer: &Observer,
    ) -> Result<Self> {
        let mut agents = Vec::new();
        for activity in ledger.agents().await? {
            if let Some(days) = RecentDays::read(ledger, &activity, days, observer.zone).await? {
                let schedule = schedule_of(&activity, &days, file, observer);
                agents.push(ActiveAgent { days, schedule });
            }
        }

        let latest_night = agents.iter().filter_map(ActiveAgent::last_night).max();
        let mut roster = Self::default();
        for agent in agents {
            if agent.is_retired(file, latest_night) {
                roster.retired.push(agent.days.agent_id);
            } else {
                roster.active.push(agent);
            }
        }
        Ok(roster)
    }

    /// Returns the ids of the enabled agents that have no run of any kind.
    pub fn without_runs(&self, file: &AgentsFile) -> Vec<String> {
        let has_runs = |id: &str| self.active.iter().any(|agent| agent.days.agent_id == id);
        let ids = file.enabled().map(|agent| agent.id.clone());
        ids.filter(|id| !has_runs(id)).collect()
    }
}

impl ActiveAgent {
    /// Returns the date of the night that its latest day was due in.
    fn last_night(&self) -> Option<NaiveDate> {
        let plan = &self.days.latest_nightly()?.plan;
        Some(plan.day + Days::new(plan.days_back))
    }

    fn is_retired(&self, file: &AgentsFile, latest_night: Option<NaiveDate>) -> bool {
        let Some(last_night) = self.last_night() else {
            return false;
        };
        match file {
            AgentsFile::Lists(_) => file.leaves_out(&self.days.agent_id),
            _ => Some(last_night + MAX_NIGHTS_LEFT_OUT) <= latest_night,
        }
    }
}

fn schedule_of(
    activity: &AgentActivity,
    days: &RecentDays,
    file: &AgentsFile,
    observer: &Observer,
) -> Option<Schedule> {
    let latest = days.latest_nightly()?;
    let days_back = match file.find_enabled(&activity.agent_id) {
        Some(agent) => agent.days_back,
        None => latest.plan.days_back,
    };
    Some(Schedule {
        first_day: activity.first_nightly_day?,
        due_day: local_day(observer.now, observer.zone) - Days::new(days_back),
    })
}
