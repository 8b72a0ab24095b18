//! What the coordinator publishes about the fleet.

use std::collections::BTreeMap;

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use super::{
    Account, AccountHome, AccountRef, Branch, BranchRef, CheckState, Checkout, Ledger, LedgerKey,
    Pane, Question,
    tables::{named, tables},
};
use crate::{MachineId, PaneId, ProjectId, TaskId, Timestamp};

tables! {
    /// Every machine's state, and what the coordinator itself decides.
    FleetState, FleetChange {
        machines: Machine(MachineId => Machine) = "machine",
        programs: Program((MachineId, String) => super::Program) = "program",
        projects: Project(ProjectId => Project) = "project",
        checkouts: Checkout((MachineId, ProjectId) => Checkout) = "checkout",
        branches: Branch((MachineId, BranchRef) => Branch) = "branch",
        panes: Pane(PaneId => PlacedPane) = "pane",
        tasks: Task(TaskId => Task) = "task",
        accounts: Account(AccountRef => Account) = "account",
        account_homes: AccountHome((MachineId, AccountRef) => AccountHome) = "account_home",
        limits: Limit(LedgerKey => Ledger) = "limit",
        /// In no useful order: sort by [`QueueRow::rank`].
        queue: Queue(QueueKey => QueueRow) = "queue",
        /// The latest few, numbered in order.
        notices: Notice(u64 => super::Notice) = "notice",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Machine {
    pub name: String,
    pub online: bool,
    /// The path in use, or last used.
    pub transport: Transport,
    pub labels: BTreeMap<String, String>,
    /// The other machines that an admin lets its panes reach.
    pub reach: Vec<MachineId>,
    pub version: String,
    /// Its build disagrees with the coordinator's about some method.
    pub needs_upgrade: bool,
    /// Why it is offline, when that is known.
    pub problem: Option<String>,
    /// When it last came online or went offline.
    pub since: Timestamp,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema,
)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    Local,
    #[default]
    Quic,
    Bridge,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Project {
    pub name: String,
    /// A shell command, run in a branch's worktree when its agent finishes.
    pub check: Option<String>,
    /// The branch that tasks start from, if not the repository's default.
    pub base: Option<String>,
    /// A person has said that agents may skip their folder-trust dialogs here.
    pub trusted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct PlacedPane {
    pub machine: MachineId,
    pub pane: Pane,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Task {
    /// The start of its prompt, on one line.
    pub title: String,
    pub project: ProjectId,
    pub agent: String,
    pub state: TaskState,
    /// Why it waits or failed.
    pub detail: Option<String>,
    pub machine: Option<MachineId>,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    pub pane: Option<PaneId>,
    pub owner: Option<String>,
    /// The pane whose program asked for it.
    pub created_by: Option<PaneId>,
    pub created: Timestamp,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema,
)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    #[default]
    Queued,
    Running,
    Review,
    Merged,
    Failed,
    Cancelled,
}

/// An agent that needs a person has a row of its own; the rest of a branch's needs share one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum QueueKey {
    Pane(PaneId),
    Branch(MachineId, BranchRef),
    /// A message to this agent may not have arrived.
    Inbox(PaneId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct QueueRow {
    pub machine: MachineId,
    pub branch: Option<BranchRef>,
    /// The agent's pane.
    pub pane: Option<PaneId>,
    pub reason: Reason,
    /// One line: the question, how the check failed, what is uncommitted.
    pub detail: String,
    pub question: Option<Question>,
    pub check: Option<CheckState>,
    pub since: Timestamp,
}

impl QueueRow {
    /// Sorts the most urgent first, and among equals the one that has waited longest.
    pub fn rank(&self) -> (Reason, Timestamp) {
        (self.reason, self.since)
    }
}

/// Most urgent first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema,
)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    CheckFailed,
    CiFailed,
    Waiting,
    Limited,
    LoggedOut,
    Failed,
    Conflict,
    Held,
    NeedsApproval,
    ReviewReady,
    #[default]
    Done,
    Uncommitted,
    Unpushed,
}

named!(Transport, TaskState, Reason);
