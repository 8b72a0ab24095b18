//! Who a broadcast skips, and how it went for each recipient.

use muster_shared::{
    Failure, MessageId, Result,
    state::{AgentState, Pane},
};

pub enum Fate {
    Queued(MessageId),
    Skipped(&'static str),
    Failed(Failure),
}

impl From<Result<MessageId>> for Fate {
    fn from(added: Result<MessageId>) -> Self {
        added.map_or_else(Self::Failed, Self::Queued)
    }
}

pub fn reason_to_skip(pane: &Pane, includes_waiting: bool) -> Option<&'static str> {
    match pane.agent.as_ref().map(|agent| agent.state) {
        None => Some("it runs no agent"),
        _ if pane.exit.is_some() => Some("its agent has exited"),
        Some(AgentState::Waiting) if !includes_waiting => Some("it is waiting for an answer"),
        Some(AgentState::LoggedOut) if !includes_waiting => Some("it is not signed in"),
        Some(_) => None,
    }
}
