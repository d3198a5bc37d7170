//! Invented conversations, laid out over whichever window is asked for, and read as generic traces are.

use af_langfuse::{Observation, Trace};
use af_model::fault::{FaultKind, Result};
use af_model::index::{DayIndex, TraceRef};
use af_model::run::{self, Plan, Profile};
use af_model::turn::Turn;
use af_model::window::local_day;
use async_trait::async_trait;
use chrono::{Datelike, Days, NaiveDate, Utc};
use chrono_tz::Tz;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::read::generic;
use crate::{Rules, Scan, Source};

const CONVERSATIONS: &str = include_str!("../conversations.jsonl");
/// Of both agents together, give or take a tenth.
const DEMO_SESSIONS: usize = 280;
/// Yesterday, the demo's telecom agent quoted amounts that its billing tool never gave.
const INCIDENT_INTENTS: [&str; 4] = ["fatura", "pagamento", "plano", "cancelamento"];

#[derive(Deserialize)]
struct Conversation {
    agent: String,
    channel: String,
    /// The intent, the message, the answer, and the results by tool.
    turns: Vec<(String, String, Value, Map<String, Value>)>,
}

pub struct MockSource {
    conversations: Vec<Conversation>,
    rules: Rules,
    yesterday: NaiveDate,
}

impl MockSource {
    pub fn new(rules: Rules, zone: Tz) -> Result<Self> {
        let conversations = serde_json::Deserializer::from_str(CONVERSATIONS)
            .into_iter()
            .collect::<serde_json::Result<_>>();
        let damaged = |error| {
            FaultKind::Misconfigured
                .because(format!("the bundled conversations are damaged: {error}"))
        };
        Ok(Self {
            conversations: conversations.map_err(damaged)?,
            rules,
            yesterday: local_day(Utc::now(), zone) - Days::new(1),
        })
    }

    /// An agent that none of the conversations is about is given all of them, so any configuration can rehearse.
    fn traces(&self, plan: &Plan) -> Vec<(Trace, Vec<Observation>)> {
        let is_known = self
            .conversations
            .iter()
            .any(|conversation| plan.aliases.contains(&conversation.agent));
        let stand_in = plan.aliases.first().filter(|_| !is_known);
        let is_demo = plan.source == run::Source::Demo;
        let mut day: Vec<_> = self.conversations.iter().collect();
        if is_demo {
            let mut random = fastrand::Rng::with_seed(plan.day.num_days_from_ce() as u64);
            let sessions = DEMO_SESSIONS * random.usize(90..=110) / 100;
            day = day
                .into_iter()
                .cycle()
                .filter(|_| random.f64() < 0.7)
                .take(sessions)
                .collect();
        }
        let slot = (plan.window.end - plan.window.start) / day.len() as i32;
        let mut traces = Vec::new();
        for (conversation, number) in day.into_iter().zip(1..) {
            for ((intent, user, answer, tools), position) in conversation.turns.iter().zip(1..) {
                let is_hit = is_demo
                    && plan.day == self.yesterday
                    && INCIDENT_INTENTS.contains(&&**intent)
                    && conversation.agent == "telecom";
                let invented = is_hit
                    .then(|| format!("O valor é de R$ {},{}.", 300 + number, 10 + position).into());
                let trace = Trace {
                    id: format!("mock-{number:02}-{position}"),
                    at: plan.window.start + slot * (number - 1) + slot / 100 * position,
                    session_id: Some(format!("session-{number:02}")),
                    input: user.as_str().into(),
                    output: invented.unwrap_or_else(|| answer.clone()),
                    metadata: json!({
                        "agent_id": stand_in.unwrap_or(&conversation.agent),
                        "channel": conversation.channel,
                        "intent": intent,
                        "call_id": format!("call-{number:02}"),
                    }),
                    ..Trace::default()
                };
                let tool = |(name, result): (&String, &Value)| Observation {
                    name: name.clone(),
                    kind: "TOOL".to_owned(),
                    failed: result.get("error").is_some(),
                    output: result.clone(),
                    ..Observation::default()
                };
                traces.push((trace, tools.iter().map(tool).collect()));
            }
        }
        traces
    }
}

#[async_trait]
impl Source for MockSource {
    async fn scan(&self, plan: &Plan, _: &mut Scan, index: &mut DayIndex) -> Result<Profile> {
        for (trace, observations) in self.traces(plan) {
            index.note(
                &trace.id,
                generic::sight(&trace, &observations, &self.rules),
            );
        }
        Ok(Profile::Generic)
    }

    async fn read(&self, plan: &Plan, _: Profile, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let all = self.traces(plan);
        let turn = |indexed: &TraceRef| match all
            .iter()
            .find(|(trace, _)| trace.id == indexed.trace_id)
        {
            Some((trace, observations)) => generic::turn(indexed, trace, observations, &self.rules),
            None => Turn::unread(indexed),
        };
        Ok(traces.iter().map(turn).collect())
    }
}
