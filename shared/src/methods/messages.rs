//! Messages about agents' inboxes and permission rules.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::{
    MessageId, PaneId, RuleId, Timestamp,
    rules::{Rule, Verdict},
    state::Tool,
};

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct InboxAdd {
    /// Chosen by the sender, so that a repeat adds nothing, even after a crash.
    #[serde(default = "MessageId::random")]
    pub id: MessageId,
    pub text: String,
    /// Wait behind a question too. Without it, a question refuses or withdraws the message.
    #[serde(default)]
    pub queue: bool,
    /// Seconds until it expires unsent; a day unless given.
    pub expires: Option<u64>,
}

impl InboxAdd {
    pub fn new(text: String, queue: bool) -> Self {
        Self { id: MessageId::random(), text, queue, expires: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct InboxWait {
    pub id: MessageId,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct InboxList {}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct InboxCancel {
    pub id: MessageId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct RuleAdd {
    pub verdict: Verdict,
    pub tool: String,
    pub pattern: String,
    /// A project's name or id; everywhere unless given.
    pub project: Option<String>,
    /// Every agent unless given.
    pub agent: Option<String>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct RuleList {}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
pub struct RuleRow {
    pub rule: Rule,
    /// Its project's name.
    pub project: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct RuleRemove {
    pub id: RuleId,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct RuleLog {
    /// Only this many of the latest.
    pub last: u16,
}

/// One question that a rule matched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct RuleUse {
    pub at: Timestamp,
    /// As it was then.
    pub rule: Rule,
    pub pane: PaneId,
    pub agent: String,
    pub tool: Tool,
    /// Why the rule's answer was not the one that counted.
    pub problem: Option<String>,
}
