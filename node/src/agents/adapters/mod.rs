//! What Muster knows about particular agents. An agent without an adapter has only a command, and
//! says for itself what it is doing.

mod claude;
mod codex;
mod codex_hooks;
mod gemini;
pub(super) mod opencode;
mod payload;
#[cfg(test)]
mod tests;

use std::{path::Path, pin::Pin, sync::Arc};

use muster_shared::{
    Result,
    methods::Answer,
    state::{Question, Tool},
};
use serde_json::Value;

use super::{
    event::Event,
    reading::{Dialog, Reading, Snapshot, squeezed},
    session::Session,
};

pub(super) type Pending<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub(super) static ALL: &[&dyn Adapter] =
    &[&claude::Claude, &codex::Codex, &gemini::Gemini, &opencode::OpenCode];

pub(super) fn find(name: &str) -> Option<&'static dyn Adapter> {
    ALL.iter().copied().find(|adapter| adapter.name() == name)
}

pub(super) trait Adapter: Sync {
    /// Also its program's name.
    fn name(&self) -> &'static str;

    /// A flag, with any value, that wires one launch to Muster.
    fn wiring(&self) -> Vec<String>;

    /// The flag that trusts the folder for one launch, for a program that must not be given a prompt
    /// while it may still ask about trust.
    fn trust_flag(&self) -> Option<&'static str> {
        None
    }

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

    /// What the user has said since then, from an agent that keeps no transcript file.
    fn prompts_since<'a>(
        &self,
        _session: &'a Session,
        _since: muster_shared::Timestamp,
    ) -> Pending<'a, Option<Vec<String>>> {
        Box::pin(async { None })
    }

    /// The text in the input box, however it is wrapped.
    fn typed(&self, _screen: &Snapshot) -> Option<String> {
        None
    }

    /// What the screen shows to be under way, for an agent that has no other way to tell.
    fn notice(&self, _screen: &Snapshot) -> Option<Event> {
        None
    }

    /// For a turn so quick that only its title showed it.
    fn title_says_working(&self, _title: &str) -> bool {
        false
    }

    /// Answers a question that it gave in [`Event::Says`].
    fn answer<'a>(
        &self,
        _session: &'a Session,
        _question: &'a Question,
        _answer: Answer,
    ) -> Pending<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Whether an error is a plan's usage limit.
    fn is_limit(&self, error: &str) -> bool;

    /// Whether an error means that its sign-in is no longer accepted.
    fn is_signed_out(&self, _error: &str) -> bool {
        false
    }

    /// Whether a waiting status with this message can only come from within a turn.
    fn is_about_a_tool(&self, _status_message: &str) -> bool {
        false
    }

    /// Whether a working status with this message means that only background jobs are at work.
    fn is_monitoring(&self, _status_message: &str) -> bool {
        false
    }

    /// Whether the part that reports under this id is a subagent, and not a background job.
    fn is_subagent(&self, _status_id: &str) -> bool {
        false
    }

    /// Whether the open question could be the request for `tool`. It is taken to be only if no
    /// other request fits as well.
    fn asks_about(
        &self,
        tool: &Tool,
        status_message: Option<&str>,
        dialog: Option<&Dialog>,
    ) -> bool {
        let mut texts = status_message.into_iter().chain(dialog.map(|dialog| &*dialog.text));
        texts.any(|text| squeezed(text).contains(&squeezed(&tool.subject)))
    }

    /// For a payload that is an [`Event::Requested`] whose hook can wait and give the answer.
    fn hook_reply(&self, _payload: &Value) -> Option<HookReply> {
        None
    }
}

/// Where an agent is about to start.
pub(super) struct Site<'a> {
    /// The command, up to and including the agent's program.
    pub program: &'a [String],
    /// The rest of the command.
    pub arguments: &'a [String],
    pub cwd: &'a Path,
    /// `muster hook` as a shell line that does not depend on `PATH`.
    pub hook: &'a str,
}

#[derive(Default)]
pub(super) struct Prepared {
    /// Placed straight after the program.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Names within the session's folder, which only its owner can enter, and their contents.
    pub files: Vec<(&'static str, String)>,
}

/// What a hook prints to give an answer, for the answers that it can give.
pub(super) type HookReply = Box<dyn Fn(Answer) -> Option<String> + Send>;
