//! Messages about agents.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::state::AgentState;

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentStart {
    /// A manifest's name; the configured default when empty.
    pub agent: String,
    pub prompt: Option<String>,
    pub model: Option<String>,
    /// The agent's own default, unless given.
    pub account: Option<String>,
    /// The home folder, unless given. May start with `~`.
    pub cwd: Option<String>,
    pub name: Option<String>,
    /// The conversation to carry on with, by the agent's own id for it.
    pub resume: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentWait {
    /// `done` also matches a turn that ended while someone watched.
    pub states: Vec<AgentState>,
    /// Only a later turn counts.
    pub after_turn: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentInterrupt {}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentPrompt {
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentAnswer {
    /// The question's id. If the agent has moved on, the answer is refused.
    pub question: String,
    pub answer: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    Deny,
    /// From 1.
    Choice(u8),
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentReport {
    pub state: AgentState,
    /// The question when waiting, else a detail.
    pub text: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentExplain {}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
pub struct Explanation {
    pub state: AgentState,
    /// Why the state is what it is.
    pub reason: String,
    /// Strongest first.
    pub evidence: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
pub struct Finding {
    /// 1 is the agent's own word, 2 its screen, 3 its process.
    pub rank: u8,
    /// `status`, `report`, `hook`, `screen` or `process`.
    pub source: String,
    pub says: String,
    /// How long it has said so.
    pub age_ms: u64,
    /// The state rests on this one.
    pub decides: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLastAnswer {}
