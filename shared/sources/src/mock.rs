//! The source of invented conversations. They are spread over whichever window is asked for, and
//! are read as generic traces are.

use af_model::collection::{DayIndex, TraceProfile};
use af_model::conversation::{TraceRef, Turn};
use af_model::fault::{FaultKind, Result};
use af_model::run::Plan;
use af_model::time::{Time, local_day};
use async_trait::async_trait;
use chrono::{Datelike, Days, NaiveDate, Utc};
use chrono_tz::Tz;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::read::{Indexer, generic, turns};
use crate::trace::{Deployment, Observation, ObservationKind, Trace, WholeTrace};
use crate::{Rules, ScanProgress, ScanSummary, Source};

const CONVERSATIONS: &str = include_str!("../conversations.jsonl");
/// A demo day has about this many sessions of both agents together, give or take a tenth.
const DEMO_SESSIONS: usize = 280;
/// A demo day takes each conversation with this chance, so that its mix differs from other days'.
const DEMO_PICK_CHANCE: f64 = 0.7;
/// No conversation has this many turns, so each ends before the next one begins.
const MAX_TURNS_PER_SESSION: i32 = 100;

#[derive(Deserialize)]
struct Script {
    agent: String,
    channel: String,
    turns: Vec<ScriptedTurn>,
}

/// The file has each turn as a list of these fields, in this order.
#[derive(Deserialize)]
struct ScriptedTurn {
    intent: String,
    message: String,
    answer: Value,
    results_by_tool: Map<String, Value>,
    /// On the day of the demo's incident, the agent answers with a loyalty fine that no tool gave.
    #[serde(default)]
    answer_in_incident: Option<Value>,
}

/// A script's place in a day.
struct MockSession<'a> {
    script: &'a Script,
    /// Its position in the day, from 1.
    number: i32,
    agent: &'a str,
    has_incident: bool,
    /// What its ids have after their kind. Each of the demo's days has sessions of its own.
    name: String,
    release: Option<&'static str>,
}

/// Which conversations a day has.
enum Schedule {
    /// Every day has each of them once.
    Fixed,
    /// Each day has its own draw of them, and one day has an incident.
    Demo { incident_day: NaiveDate },
}

impl Schedule {
    fn session_name(&self, day: NaiveDate, number: i32) -> String {
        match self {
            Self::Fixed => format!("{number:02}"),
            Self::Demo { .. } => format!("{}-{number:02}", day.format("%d%b")),
        }
    }

    /// Returns the release that answered on a day. The demo's incident comes with a new one.
    fn release(&self, day: NaiveDate) -> Option<&'static str> {
        match self {
            Self::Fixed => None,
            Self::Demo { incident_day } if day < *incident_day => Some("v2.3.1"),
            Self::Demo { .. } => Some("v2.4.0"),
        }
    }
}

pub struct MockSource {
    scripts: Vec<Script>,
    schedule: Schedule,
    rules: Rules,
}

impl MockSource {
    /// Makes the source in which every day is the same.
    pub fn fixed(rules: Rules) -> Result<Self> {
        Self::new(Schedule::Fixed, rules)
    }

    /// Makes the demo's source, whose incident was yesterday in `zone`.
    pub fn demo(zone: Tz, rules: Rules) -> Result<Self> {
        let incident_day = local_day(Utc::now(), zone) - Days::new(1);
        Self::new(Schedule::Demo { incident_day }, rules)
    }

    fn new(schedule: Schedule, rules: Rules) -> Result<Self> {
        let lines = CONVERSATIONS.lines().map(serde_json::from_str);
        let scripts = lines.collect::<serde_json::Result<_>>().map_err(|error| {
            let message = format!("the bundled conversations are damaged: {error}");
            FaultKind::Misconfigured.because(message)
        })?;
        Ok(Self {
            scripts,
            schedule,
            rules,
        })
    }

    fn scripts_of(&self, day: NaiveDate) -> Vec<&Script> {
        if let Schedule::Fixed = self.schedule {
            return self.scripts.iter().collect();
        }
        let mut random = fastrand::Rng::with_seed(day.num_days_from_ce() as u64);
        let sessions = DEMO_SESSIONS * random.usize(90..=110) / 100;
        self.scripts
            .iter()
            .cycle()
            .filter(|_| random.f64() < DEMO_PICK_CHANCE)
            .take(sessions)
            .collect()
    }

    fn traces(&self, plan: &Plan) -> Vec<WholeTrace> {
        // An agent that no script is about gets all of them, so any configuration can be tried.
        let is_about_agent = |script: &Script| plan.aliases.contains(&script.agent);
        let substitute_agent = if self.scripts.iter().any(is_about_agent) {
            None
        } else {
            plan.aliases.first()
        };
        let is_incident_day =
            matches!(self.schedule, Schedule::Demo { incident_day } if incident_day == plan.day);

        let scripts = self.scripts_of(plan.day);
        let session_gap = (plan.window.end - plan.window.start) / scripts.len() as i32;
        let turn_gap = session_gap / MAX_TURNS_PER_SESSION;
        let mut traces = Vec::new();
        for (script, number) in scripts.into_iter().zip(1..) {
            let session = MockSession {
                script,
                number,
                agent: substitute_agent.unwrap_or(&script.agent),
                has_incident: is_incident_day,
                name: self.schedule.session_name(plan.day, number),
                release: self.schedule.release(plan.day),
            };
            let start = plan.window.start + session_gap * (number - 1);
            for (turn, position) in script.turns.iter().zip(1..) {
                traces.push(session.trace(turn, position, start + turn_gap * position));
            }
        }
        traces
    }
}

impl MockSession<'_> {
    fn trace(&self, turn: &ScriptedTurn, position: i32, at: Time) -> WholeTrace {
        let number = self.number;
        let answer = match &turn.answer_in_incident {
            Some(invented) if self.has_incident => invented.clone(),
            _ => turn.answer.clone(),
        };
        let metadata = json!({
            "agent_id": self.agent,
            "channel": self.script.channel,
            "intent": turn.intent,
            "call_id": format!("call-{}", self.name),
        });
        let trace = Trace {
            id: format!("mock-{number:02}-{position}"),
            at,
            session_id: Some(format!("session-{}", self.name)),
            deployment: Deployment {
                release: self.release.map(str::to_owned),
                version: None,
            },
            input: json!(turn.message).into(),
            output: answer.into(),
            metadata: metadata.into(),
            ..Trace::default()
        };
        let results = turn.results_by_tool.iter();
        WholeTrace {
            trace,
            observations: results.map(|(tool, result)| call(tool, result)).collect(),
        }
    }
}

fn call(tool: &str, result: &Value) -> Observation {
    Observation {
        name: tool.to_owned(),
        kind: ObservationKind::Tool,
        failed: result.get("error").is_some(),
        output: result.clone().into(),
        ..Observation::default()
    }
}

#[async_trait]
impl Source for MockSource {
    async fn scan(
        &self,
        plan: &Plan,
        _: &mut ScanProgress,
        index: &mut DayIndex,
    ) -> Result<ScanSummary> {
        let indexer = Indexer::new(plan, &self.rules);
        for whole in self.traces(plan) {
            let entry = indexer.generic(&whole.trace, &whole.observations);
            index.add(&whole.trace.id, entry);
        }
        Ok(ScanSummary::new(TraceProfile::Generic))
    }

    async fn read(&self, plan: &Plan, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let day = self.traces(plan);
        let records = |indexed: &TraceRef| {
            let whole = day
                .iter()
                .find(|whole| whole.trace.id == indexed.trace_id)?;
            Some(generic::records(indexed, whole, &self.rules))
        };
        Ok(turns::of_sessions(traces, records))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SourceConfig;
    use crate::testing::{open, read_day};

    #[tokio::test]
    async fn a_day_has_every_bundled_conversation_and_a_demo_day_has_a_draw_of_them() {
        let mock = read_day(&*open(SourceConfig::Mock)).await.unwrap();
        let sessions = mock.chunk_by(Turn::same_session).count();
        assert_eq!(sessions, CONVERSATIONS.lines().count());
        assert!(mock.iter().all(|turn| turn.intent().is_some()));

        let demo = open(SourceConfig::Demo { zone: Tz::UTC });
        let turns = read_day(&*demo).await.unwrap();
        assert!((252..=308).contains(&turns.chunk_by(Turn::same_session).count()));
        assert_eq!(read_day(&*demo).await.unwrap(), turns);
    }
}
