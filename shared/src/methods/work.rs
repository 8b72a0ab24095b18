//! Messages about projects, branches, checks, tasks and the queue. A `project` that a person
//! sends is a name.

use std::collections::BTreeMap;

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::{
    PaneId, ProjectId, TaskId,
    state::{Branch, BranchRef, Checkout, Project, QueueRow, Task},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectList {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct ProjectRow {
    pub id: ProjectId,
    pub project: Project,
    /// By machine name.
    pub checkouts: BTreeMap<String, Checkout>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct ProjectResolve {
    /// Absolute, or starting with `~`.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct Repository {
    pub id: ProjectId,
    /// The main worktree, even when the folder is in a linked one.
    pub path: String,
    /// The branch checked out where the folder is.
    pub branch: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectAdd {
    pub path: String,
    /// The folder's name, unless given.
    pub name: Option<String>,
    pub check: Option<String>,
    pub trusted: bool,
}

/// What is left out stays as it is, and an empty check or base clears it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectSet {
    pub project: String,
    pub name: Option<String>,
    pub check: Option<String>,
    pub base: Option<String>,
    pub trusted: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct ProjectRemove {
    pub project: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct BranchList {
    pub project: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct BranchRow {
    pub name: String,
    /// The machine's name.
    pub machine: String,
    pub branch: Branch,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct CheckRun {
    pub project: String,
    pub branch: String,
    /// Answer with the verdict, not as soon as it has started.
    #[serde(default)]
    pub wait: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct CheckStart {
    pub branch: BranchRef,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskCreate {
    pub prompt: String,
    pub project: String,
    /// The configured default, unless given.
    pub agent: Option<String>,
    pub model: Option<String>,
    /// The agent's own default, unless given.
    pub account: Option<String>,
    /// Made from the prompt, unless given.
    pub branch: Option<String>,
    /// Labels that the machine must have.
    pub on: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskList {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct TaskRow {
    pub id: TaskId,
    /// The project's name.
    pub project: String,
    /// The machine's name.
    pub machine: Option<String>,
    pub task: Task,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct TaskCancel {
    pub task: TaskId,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct TaskStart {
    pub task: TaskId,
    pub project: ProjectId,
    pub prompt: String,
    pub agent: String,
    pub model: Option<String>,
    pub account: Option<String>,
    pub branch: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct TaskStarted {
    pub branch: String,
    pub worktree: String,
    pub pane: PaneId,
    /// Something that went wrong without stopping it, such as a failed fetch.
    pub warning: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct QueueList {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct QueueEntry {
    /// The project's name.
    pub project: Option<String>,
    /// The machine's name.
    pub machine: String,
    pub row: QueueRow,
}
