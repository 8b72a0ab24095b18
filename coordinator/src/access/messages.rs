//! What one agent may say to another.

use muster_shared::{
    Result,
    methods::{AgentPrompt, AgentStart, InboxAdd, TaskCreate},
    rpc::Incoming,
};

use super::{Principal, forbidden};

/// Agents take `!…` as a shell command to run unasked, and `/…` as a command that may change their
/// permissions. Either would take the sender round a question that is a person's to answer.
pub fn check_message(principal: &Principal, incoming: &Incoming) -> Result<()> {
    let message = principal.agent().and_then(|_| message_in(incoming));
    if message.is_some_and(|text| is_command(&text)) {
        return Err(forbidden("an agent may not send a message that starts with ! or /")
            .hint("begin it with a word"));
    }
    Ok(())
}

fn message_in(incoming: &Incoming) -> Option<String> {
    (incoming.peek().map(|AgentPrompt { text, .. }| text))
        .or_else(|| incoming.peek().map(|InboxAdd { text, .. }| text))
        .or_else(|| incoming.peek().and_then(|AgentStart { prompt, .. }| prompt))
        .or_else(|| incoming.peek().map(|TaskCreate { prompt, .. }| prompt))
}

/// Spaces and control characters are dropped before a message is typed.
fn is_command(text: &str) -> bool {
    muster_shared::text::one_line(text, 2).starts_with(['!', '/'])
}
