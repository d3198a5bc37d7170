//! The error type of every step. Its kind says what the caller should do next.

crate::spelled_enum! {
    /// What the caller should do about an error. The spellings are an interface: the state
    /// machines' retry rules match on them.
    pub enum FaultKind {
        /// A service is down. Try again later.
        Outage = "Outage",
        /// A setting or a key is wrong. Fix it, then try again.
        Misconfigured = "Misconfigured",
        /// The judge's quota is used up. Try again once there is more.
        QuotaSpent = "QuotaSpent",
        /// Another runner holds the day. Leave the day to it, or try again later.
        Busy = "Busy",
        /// A newer run has replaced this one. Stop.
        Superseded = "Superseded",
        /// Repeating this step cannot help. Run the day again from its first step.
        StartAnew = "StartAnew",
        /// The request or the command itself is wrong. Send another.
        BadRequest = "BadRequest",
        /// Some agents are still at work. Ask again soon.
        Waiting = "Waiting",
        /// Some agents failed. Fix the cause, then redrive.
        AgentFailed = "AgentFailed",
    }
}

/// An error that stops a step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// What the caller should do next.
    pub kind: FaultKind,
    /// The cause and the remedy, for people. It holds neither a secret nor a conversation.
    pub message: String,
}

impl FaultKind {
    /// Makes a fault of this kind.
    pub fn because(self, message: impl Into<String>) -> Fault {
        Fault {
            kind: self,
            message: message.into(),
        }
    }
}

/// The result of anything that can stop a step.
pub type Result<T> = std::result::Result<T, Fault>;
