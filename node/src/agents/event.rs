//! What an agent tells Muster outside its terminal: through a hook, or its own API.

use muster_shared::state::{Conversation, Question, Subagent, Tool};

use super::status::Status;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Event {
    Conversation(Conversation),
    /// Its whole state from its API, with the open question exactly as it is to be published.
    Says(Status, Option<Question>),
    /// Everything that is under way, in place of what was. `request` is what the question is about.
    UnderWay {
        tools: Vec<Tool>,
        subagents: Vec<Subagent>,
        request: Option<Tool>,
    },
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
