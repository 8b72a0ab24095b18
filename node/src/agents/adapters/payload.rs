//! The shape of hook payload that Claude Code and Codex share.

use muster_shared::state::{Conversation, Tool};
use serde_json::Value;

use crate::agents::event::Event;

/// The inputs that name what a tool acts on, most telling first.
const SUBJECTS: [&str; 7] =
    ["command", "file_path", "notebook_path", "url", "pattern", "query", "path"];

fn text(payload: &Value, field: &str) -> Option<String> {
    payload[field].as_str().map(str::to_owned)
}

pub(super) fn name(payload: &Value) -> &str {
    payload["hook_event_name"].as_str().unwrap_or_default()
}

pub(super) fn subagent(payload: &Value) -> Option<String> {
    text(payload, "agent_id")
}

fn tool(payload: &Value) -> Option<Tool> {
    let input = &payload["tool_input"];
    let subject = SUBJECTS.iter().find_map(|field| text(input, field));
    let subject = subject.or_else(|| text(&input["questions"][0], "question"));
    Some(Tool { name: text(payload, "tool_name")?, subject: subject.unwrap_or_default() })
}

pub(super) fn events(payload: &Value) -> Vec<Event> {
    let conversation = text(payload, "session_id").filter(|_| subagent(payload).is_none());
    let conversation = conversation
        .map(|id| Event::Conversation(Conversation { id, path: text(payload, "transcript_path") }));
    conversation.into_iter().chain(event(payload)).collect()
}

fn event(payload: &Value) -> Option<Event> {
    let use_id = || text(payload, "tool_use_id");
    Some(match (name(payload), subagent(payload)) {
        ("UserPromptSubmit", None) => Event::TurnStarted,
        ("Stop", None) => Event::TurnEnded(None),
        ("StopFailure", None) => {
            Event::TurnEnded(text(payload, "last_assistant_message").or(text(payload, "error")))
        }
        ("PreToolUse", _) => Event::ToolStarted { id: use_id()?, tool: tool(payload)? },
        ("PostToolUse" | "PostToolUseFailure", _) => Event::ToolEnded { id: use_id()? },
        ("PermissionRequest", None) => Event::Requested(tool(payload)?),
        ("PermissionRequest", Some(id)) => Event::RequestedBySubagent { id, tool: tool(payload)? },
        ("SubagentStart", Some(id)) => Event::SubagentStarted { id, task: String::new() },
        ("SubagentStop" | "Interrupt", Some(id)) => Event::SubagentEnded { id },
        _ => return None,
    })
}
