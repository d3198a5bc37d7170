//! A turn of the Agent Framework, whose traces keep the conversation in observations and events.

use serde_json::{Value, json};

use super::recorder::Recorder;
use super::workflow;
use crate::langfuse::Data;
use crate::values::fixture_millis;

/// This number is invented.
pub(super) const PHONE: &str = "5511900000000";

/// How a turn ended. Its `answer` is always what the customer got, which the trace may not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    #[default]
    Answered,
    /// No answer is recorded, and the intent and tool results are left from the turn before.
    InputBlocked,
    /// Verbose mode shows the delivered fallback; compact mode shows only the draft.
    OutputBlocked { draft: String },
    /// The answer was replaced at the last review, so only the draft is recorded.
    Replaced { draft: String },
    /// The model call raised, after the tools ran.
    Error,
}

#[derive(Clone, Debug)]
pub struct FrameworkTurn {
    trace_id: String,
    at: i64,
    agent: String,
    clean_session: String,
    channel: String,
    call_id: Option<String>,
    compact: bool,
    pub(super) native_session: bool,
    pub(super) user: String,
    pub(super) answer: String,
    pub(super) intent: String,
    pub(super) tools: Vec<(String, Value)>,
    pub(super) history: Vec<String>,
    pub(super) retrieved: Option<String>,
    pub(super) outcome: Outcome,
    pub(super) padding: usize,
}

impl FrameworkTurn {
    /// Makes a turn that delivered `answer`. Generations hold it without any leading `[Tag] `.
    pub fn new(
        trace_id: &str,
        at: &str,
        agent: &str,
        clean_session: &str,
        user: &str,
        answer: &str,
    ) -> Self {
        Self {
            trace_id: trace_id.into(),
            at: fixture_millis(at),
            agent: agent.into(),
            clean_session: clean_session.into(),
            channel: "web".into(),
            call_id: None,
            compact: false,
            native_session: true,
            user: user.into(),
            answer: answer.into(),
            intent: "billing".into(),
            tools: Vec::new(),
            history: Vec::new(),
            retrieved: None,
            outcome: Outcome::Answered,
            padding: 0,
        }
    }

    pub fn compact(self) -> Self {
        Self {
            compact: true,
            ..self
        }
    }

    /// Imitates Langfuse SDK 4: the trace has no session, user or tags, and a generation no input.
    pub fn no_native_session(self) -> Self {
        Self {
            native_session: false,
            ..self
        }
    }

    pub fn channel(self, channel: &str) -> Self {
        Self {
            channel: channel.into(),
            ..self
        }
    }

    pub fn intent(self, intent: &str) -> Self {
        Self {
            intent: intent.into(),
            ..self
        }
    }

    pub fn call_id(self, call_id: &str) -> Self {
        Self {
            call_id: Some(call_id.into()),
            ..self
        }
    }

    pub fn tool(mut self, name: &str, result: Value) -> Self {
        self.tools.push((name.into(), result));
        self
    }

    /// Sets the session's earlier texts, which are the customer's and the delivered ones by turns.
    pub fn history(self, texts: &[&str]) -> Self {
        Self {
            history: texts.iter().map(|&text| text.into()).collect(),
            ..self
        }
    }

    /// Turns on auto-instrumentation, the only way that retrieved text reaches a trace.
    pub fn retrieved(self, text: &str) -> Self {
        Self {
            retrieved: Some(text.into()),
            ..self
        }
    }

    pub fn outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    /// Adds filler spans of about 3 KB each.
    pub fn padding(self, spans: usize) -> Self {
        Self {
            padding: spans,
            ..self
        }
    }

    pub fn build(self) -> Data {
        let mut recorder = Recorder::new(&self.trace_id, self.at, self.compact, self.context());
        workflow::record(&self, &mut recorder);
        if !self.native_session {
            return recorder.finish(json!({}));
        }
        recorder.finish(json!({
            "sessionId": self.conversation_key(),
            "userId": PHONE,
            "tags": ["agent-template", format!("agent:{}", self.agent)],
        }))
    }

    fn conversation_key(&self) -> String {
        match self.clean_session.as_str() {
            "" => format!("default:{}", self.agent),
            session => format!("default:{}:{session}", self.agent),
        }
    }

    fn message_id(&self) -> String {
        format!("m-{}", self.trace_id)
    }

    fn interaction_key(&self) -> String {
        self.call_id.clone().unwrap_or_else(|| self.message_id())
    }

    fn context(&self) -> Value {
        json!({
            "request_id": format!("r-{}", self.trace_id),
            "session_id": self.conversation_key(),
            "user_id": PHONE,
            "tenant_id": "default",
            "agent_id": self.agent,
            "channel": self.channel,
            "ura_call_id": self.interaction_key(),
            "message_id": self.message_id(),
        })
    }

    pub(super) fn business_context(&self) -> Value {
        let session = if self.clean_session.is_empty() {
            self.conversation_key()
        } else {
            self.clean_session.clone()
        };
        json!({
            "customer_key": PHONE, "contract_key": null, "interaction_key": self.interaction_key(),
            "session_key": session, "metadata": {"identity_version": "2"},
        })
    }

    pub(super) fn gateway_input(&self) -> Value {
        json!({
            "text": self.user,
            "channel": self.channel,
            "channel_id": (self.channel != "web").then_some(PHONE),
            "tenant_id": "default",
            "agent_id": self.agent,
            "conversation_key": self.conversation_key(),
            "message_id": self.message_id(),
            "business_context": self.business_context(),
            "identity_missing": [],
        })
    }
}

/// Returns a request that is not a turn. On a path with `debug` in it, it has an intent and a
/// session id all the same.
pub fn framework_noise(trace_id: &str, at: &str, path: &str) -> Data {
    let context = json!({"request_id": format!("r-{trace_id}"), "channel": "http"});
    let mut recorder = Recorder::new(trace_id, fixture_millis(at), false, context);
    let is_message = path == "/gateway/message";
    let is_debug = path.contains("debug");
    if is_debug {
        let decision =
            json!({"session_id": "debug-1", "route": "billing_agent", "intent": "billing"});
        recorder.event("router.decision", decision);
    }
    let method = if is_message || is_debug {
        "POST"
    } else {
        "GET"
    };
    let status = if is_message { 422 } else { 200 };
    recorder.http_event(
        "http.request.completed",
        json!({"method": method, "path": path, "status_code": status}),
    );
    recorder.finish(json!({}))
}
