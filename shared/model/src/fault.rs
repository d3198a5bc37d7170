//! Why work stopped, named for what the caller should do next.

crate::spelled_enum! {
    /// The spellings are an interface: retry rules match on them.
    pub enum FaultKind {
        /// A service is down. Try again later.
        Outage = "Outage",
        /// A setting or a key is wrong. Mend it, then try again.
        Misconfigured = "Misconfigured",
        /// The judge's quota is used up. Try again once there is more.
        QuotaSpent = "QuotaSpent",
        /// Another runner has the day. Leave it to that one, or try again later.
        Busy = "Busy",
        /// A newer run has replaced this one. Stop.
        Superseded = "Superseded",
        /// Repeating this step cannot help. Run the day again from its start.
        StartAnew = "StartAnew",
        /// The request itself is wrong. Send another.
        BadRequest = "BadRequest",
        /// Some agents are still at work. Ask again soon.
        Waiting = "Waiting",
        /// Some agents failed. Mend the cause, then redrive.
        AgentFailed = "AgentFailed",
    }
}

/// The message is for people, and holds neither a secret nor a conversation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl FaultKind {
    pub fn because(self, message: impl Into<String>) -> Fault {
        Fault {
            kind: self,
            message: message.into(),
        }
    }
}

pub type Result<T> = std::result::Result<T, Fault>;
