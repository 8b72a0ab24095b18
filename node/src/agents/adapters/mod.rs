//! What Muster knows about particular agents. An agent without an adapter has only a command, and
//! says for itself what it is doing.

mod claude;
mod codex;
#[cfg(test)]
mod tests;

use std::{path::Path, pin::Pin, sync::Arc};

use muster_shared::{Result, methods::Answer};
use serde_json::Value;

use super::{
    event::Event,
    reading::{Reading, Snapshot},
    session::Session,
};

pub(super) type Pending<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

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

    /// Whatever else one launch needs. A failure stops the launch.
    fn prepare<'a>(&'a self, _site: &'a Site<'a>) -> Pending<'a, Result<Prepared>> {
        Box::pin(async { Ok(Prepared::default()) })
    }

    /// Runs beside the session and feeds it through [`Session::observe`], until either ends. It is
    /// started again after the node restarts, and finds its launch's files in `session.folder`.
    fn accompany(&self, _session: Arc<Session>) -> Pending<'static, ()> {
        Box::pin(async {})
    }

    /// What a hook's payload tells. Nothing, for an event that this build does not know.
    fn hear(&self, _payload: &Value) -> Vec<Event> {
        Vec::new()
    }

    /// The argument, placed after `--`, that the program takes as this prompt.
    fn prompt_argument(&self, prompt: &str) -> String {
        prompt.to_owned()
    }

    fn read(&self, screen: &Snapshot) -> Reading;

    /// The text in the input box, however it is wrapped.
    fn typed(&self, _screen: &Snapshot) -> Option<String> {
        None
    }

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

/// Where an agent is about to start.
pub(super) struct Site<'a> {
    /// The command, up to and including the agent's program.
    pub program: &'a [String],
    pub cwd: &'a Path,
    /// Where [`Prepared::files`] go. Only the owner can enter it, and it goes with the pane.
    pub folder: &'a Path,
}

#[derive(Default)]
pub(super) struct Prepared {
    /// Placed straight after the program.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Names within [`Site::folder`], and their contents.
    pub files: Vec<(&'static str, String)>,
}

pub(super) struct PermissionRequest {
    /// The message of the status that the agent reports while this request's dialog is up.
    pub status_message: String,
    /// What the hook prints to give an answer, for the answers that it can give.
    pub reply: fn(Answer) -> Option<String>,
}
