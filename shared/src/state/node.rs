//! What a node publishes about its machine.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use super::{
    AccountHome, AccountRef, Usage,
    tables::{named, tables},
};
use crate::{PaneId, ProjectId, TaskId, Timestamp, screen::Size, text};

tables! {
    /// One machine, as its node sees it.
    NodeState, NodeChange {
        /// By the manifest's name.
        programs: Program(String => super::Program) = "program",
        panes: Pane(PaneId => Pane) = "pane",
        checkouts: Checkout(ProjectId => Checkout) = "checkout",
        branches: Branch(BranchRef => Branch) = "branch",
        account_homes: AccountHome(AccountRef => AccountHome) = "account_home",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Pane {
    /// Given by a person or by Muster. Commands take it in place of the id.
    pub name: Option<String>,
    /// The program's own title, less any spinner.
    pub title: String,
    /// The command, on one line, for display.
    pub command: String,
    /// Where it started.
    pub cwd: String,
    pub pid: u32,
    pub size: Size,
    /// `None` while the program runs.
    pub exit: Option<Exit>,
    pub kind: PaneKind,
    /// The branch whose worktree it started in.
    pub branch: Option<BranchRef>,
    pub task: Option<TaskId>,
    /// The person it acts for.
    pub owner: Option<String>,
    /// The pane whose program asked for it.
    pub created_by: Option<PaneId>,
    pub created: Timestamp,
    pub agent: Option<Agent>,
    /// An agent that was started by hand has its terminal. A script that only reports is none.
    pub has_guest: bool,
    /// The account that its agent was started on, if not the agent's own default.
    pub account: Option<String>,
    pub usage: Option<Usage>,
    pub inbox: super::OpenMessages,
    /// It stays after its program exits.
    pub keep: bool,
    pub monitor: Monitor,
    /// Raised only while nobody has it on screen, and cleared by a look.
    pub alert: Option<Alert>,
}

/// Which alerts a pane may raise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Monitor {
    pub silence: bool,
    pub activity: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Alert {
    /// It printed, and then went quiet for `notify.silence` seconds.
    Silence,
    /// It printed.
    Activity,
}

impl Pane {
    /// Whether what runs in it has an agent's rights, and not those of a person at a shell.
    pub fn acts_as_agent(&self) -> bool {
        self.kind != PaneKind::Terminal || self.has_guest
    }

    /// What to call it in a list.
    pub fn label(&self) -> &str {
        let title = Some(&self.title).filter(|title| !title.is_empty());
        self.name.as_ref().or(title).unwrap_or(&self.command)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct Exit {
    /// 128 plus the signal for a killed program. Unknown only if the keeper died first.
    pub code: Option<i32>,
    pub at: Timestamp,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema,
)]
#[serde(rename_all = "snake_case")]
pub enum PaneKind {
    #[default]
    Terminal,
    Agent,
    Check,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Agent {
    /// Its manifest's name, such as `claude`.
    pub name: String,
    pub state: AgentState,
    /// Counts its starts of work.
    pub turn: u64,
    pub question: Option<Question>,
    /// More about the state: an error, a limit, what it said last.
    pub detail: Option<String>,
    /// When it entered this state.
    pub since: Timestamp,
    pub conversation: Option<Conversation>,
    /// The tools that it is running, oldest first.
    pub tools: Vec<Tool>,
    /// The subagents at work inside its own process.
    pub subagents: Vec<Subagent>,
}

/// The agent's own record of what is said in a pane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Conversation {
    /// The id that the agent resumes it by.
    pub id: String,
    /// Its transcript, on the agent's machine.
    pub path: Option<String>,
}

/// One use of a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Tool {
    /// As the agent names it, such as `Bash` or `Edit`.
    pub name: String,
    /// The command, path or address that it acts on; empty if it has none.
    pub subject: String,
}

impl Tool {
    /// The longest subject, in bytes, that a question carries.
    pub const LONGEST_SUBJECT: usize = 8000;

    /// Whether it can be shown and passed on with nothing cut or cleaned away.
    pub fn is_plain(&self) -> bool {
        self.subject.len() <= Self::LONGEST_SUBJECT
            && text::printable(&self.subject) == self.subject
            && text::one_line(&self.name, 128) == self.name
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Subagent {
    pub id: String,
    /// What it was asked to do.
    pub task: String,
    /// The parent's open question is this one's.
    pub waiting: bool,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema,
)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    Starting,
    Working,
    Waiting,
    /// Its turn ended, and nobody has looked since.
    Done,
    Idle,
    Monitoring,
    Limited,
    LoggedOut,
    Failed,
    Interrupted,
    /// Its machine is offline. Only the coordinator says this.
    Unreachable,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Question {
    /// Never reused in a pane, so that a late answer cannot hit the next question.
    pub id: String,
    /// In the agent's own words.
    pub text: String,
    /// Answered by number, from 1.
    pub choices: Vec<String>,
    pub kind: QuestionKind,
    /// What it wants leave to run, exactly. `None` if that is in any doubt.
    pub tool: Option<Tool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// An answer may let it do something. Any question not known to be a choice is this.
    #[default]
    Permission,
    /// It wants an opinion, and no answer grants anything.
    Choice,
}

/// A project on one machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Checkout {
    /// The main worktree.
    pub path: String,
    /// The branch that tasks start from and merge into.
    pub base: String,
    /// Why it cannot be read, if it cannot.
    pub problem: Option<String>,
}

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Schema,
)]
pub struct BranchRef {
    pub project: ProjectId,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Branch {
    /// Where it is checked out, if anywhere.
    pub worktree: Option<String>,
    pub is_base: bool,
    pub head: String,
    /// Commits that the base lacks.
    pub ahead: u32,
    pub behind: u32,
    /// Commits that its upstream lacks, or with no upstream, that the base lacks.
    pub unpushed: u32,
    /// Files that differ from its head, untracked ones included.
    pub uncommitted: u32,
    pub check: Option<Check>,
    /// Its last commit or edit.
    pub changed: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Check {
    pub state: CheckState,
    pub command: String,
    /// Holds its output, until someone closes it.
    pub pane: Option<PaneId>,
    /// How it failed, such as "exit 1" or "timed out after 30m".
    pub detail: Option<String>,
    /// Identifies the contents of the worktree that it judged.
    pub tree: String,
    pub at: Timestamp,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema,
)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    /// Also while it waits for a slot.
    #[default]
    Running,
    Passed,
    Failed,
    /// The worktree is no longer what it judged.
    Stale,
}

named!(Alert, PaneKind, AgentState, CheckState);
