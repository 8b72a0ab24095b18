//! News for people.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use super::tables::named;
use crate::{MachineId, PaneId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Notice {
    /// Names the occurrence. A notice whose key has been raised before is dropped.
    pub key: String,
    pub kind: NoticeKind,
    /// One line, such as "claude is waiting".
    pub title: String,
    /// One line: the question, the error, how the check failed.
    pub body: String,
    pub machine: Option<MachineId>,
    pub pane: Option<PaneId>,
    /// Set when it is raised.
    pub at: Timestamp,
    /// It was raised in quiet hours or a snooze, or its kind is muted, so it is only listed.
    pub silent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    Waiting,
    Done,
    Failed,
    Limited,
    LoggedOut,
    CheckFailed,
    /// A monitored pane printed, or went quiet.
    Alert,
    /// An account has used most of a plan window.
    Usage,
    #[default]
    Test,
}

named!(NoticeKind);
