//! What Muster knows about particular agents. An agent without an adapter has only a command, and
//! says for itself what it is doing.

mod claude;
mod codex;
#[cfg(test)]
mod tests;

use muster_shared::methods::Answer;

use super::reading::{Reading, Snapshot};

pub(super) static ALL: &[&dyn Adapter] = &[&claude::Claude, &codex::Codex];

pub(super) fn find(name: &str) -> Option<&'static dyn Adapter> {
    ALL.iter().copied().find(|adapter| adapter.name() == name)
}

pub(super) trait Adapter: Sync {
    /// Also its program's name.
    fn name(&self) -> &'static str;

    fn install_command(&self) -> &'static str;

    /// A flag, with any value, that wires one launch to Muster.
    fn wiring(&self) -> Vec<String>;

    /// The argument, placed after `--`, that the program takes as this prompt.
    fn prompt_argument(&self, prompt: &str) -> String {
        prompt.to_owned()
    }

    fn read(&self, screen: &Snapshot) -> Reading;

    /// Whether an error is a plan's usage limit.
    fn is_limit(&self, error: &str) -> bool;

    /// Whether a waiting status with this message can only come from within a turn.
    fn is_about_a_tool(&self, _status_message: &str) -> bool {
        false
    }

    /// The request in a hook's payload, if the hook's reply can answer it.
    fn permission_request(&self, _payload: &str) -> Option<PermissionRequest> {
        None
    }
}

pub(super) struct PermissionRequest {
    /// The message of the status that the agent reports while this request's dialog is up.
    pub status_message: String,
    /// What the hook prints to give an answer, for the answers that it can give.
    pub reply: fn(Answer) -> Option<String>,
}
