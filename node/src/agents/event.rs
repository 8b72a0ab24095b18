//! What an agent tells Muster outside its terminal: through a hook, or its own API.

use muster_shared::state::{Conversation, Tool};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Event {
    Conversation(Conversation),
    TurnStarted,
    /// With the error, if it failed.
    TurnEnded(Option<String>),
    /// It is about to ask leave for this, which becomes `Question.tool` once the dialog shows it.
    Requested(Tool),
    RequestedBySubagent {
        id: String,
        tool: Tool,
    },
    /// `id` is whatever tells this use from others that overlap it.
    ToolStarted {
        id: String,
        tool: Tool,
    },
    ToolEnded {
        id: String,
    },
    /// It is about to start a subagent on this task.
    Delegated(String),
    /// With an empty task, it is the one last [`Self::Delegated`].
    SubagentStarted {
        id: String,
        task: String,
    },
    SubagentEnded {
        id: String,
    },
}
