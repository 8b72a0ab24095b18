//! `task …`: a prompt, carried out on a branch of its own.

use std::process::ExitCode;

use clap::Subcommand;
use muster_shared::{
    methods::{TaskCancel, TaskCreate, TaskList, TaskRow},
    rpc::Target,
    state::TaskState,
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome,
    arguments::label,
    output,
    table::{ATTENTION, BAD, BUSY, Cell, GOOD, PLAIN, QUIET, Row, cell, optional, styled},
};

#[derive(Subcommand)]
pub enum Command {
    /// Start an agent on a prompt, in a new branch and worktree
    New {
        /// What to do
        #[arg(allow_hyphen_values = true)]
        prompt: String,
        /// The project's name
        #[arg(long)]
        project: String,
        /// claude, codex, or an agent in config.toml [default: the setting tasks.agent]
        #[arg(long)]
        agent: Option<String>,
        /// The model, by the agent's own name for it
        #[arg(long)]
        model: Option<String>,
        /// One of `muster account list` [default: the agent's own sign-in]
        #[arg(long)]
        account: Option<String>,
        /// The new branch [default: made from the prompt]
        #[arg(long)]
        branch: Option<String>,
        /// Only on a machine with this label; may be repeated
        #[arg(long, value_name = "K=V", value_parser = label)]
        on: Vec<(String, String)>,
    },
    /// List tasks
    List,
    /// Cancel a task and close its agent's pane; its branch and worktree stay
    Cancel {
        /// The task's id
        task: String,
    },
}

impl Command {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        match self {
            Self::New { prompt, project, agent, model, account, branch, on } => {
                let on = on.into_iter().collect();
                let request = TaskCreate { prompt, project, agent, model, account, branch, on };
                let row = cli.call(cli.machine(), &request).await?;
                cli.show_row(&row)?;
                row.task.detail.iter().for_each(output::remark);
                let has_failed = row.task.state == TaskState::Failed;
                Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
            }
            Self::List => {
                let tasks = cli.call(cli.machine(), &TaskList {}).await?;
                cli.show_rows(&tasks, "No tasks. Start one with `muster task new`.")
            }
            Self::Cancel { task } => {
                cli.call(Target::Fleet, &TaskCancel { task: task.into() }).await?;
                cli.done()
            }
        }
    }
}

impl Row for TaskRow {
    const HEADINGS: &[&str] = &["ID", "STATE", "PROJECT", "MACHINE", "BRANCH", "PANE", "TITLE"];

    fn json(&self) -> Value {
        let task = &self.task;
        json!({
            "id": self.id,
            "state": task.state,
            "machine": self.machine,
            "branch": task.branch,
            "worktree": task.worktree,
            "pane": task.pane,
            "project": self.project,
            "agent": task.agent,
            "title": task.title,
            "detail": task.detail,
            "created": task.created.to_string(),
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let task = &self.task;
        let style = match task.state {
            TaskState::Queued => PLAIN,
            TaskState::Running => BUSY,
            TaskState::Review => ATTENTION,
            TaskState::Merged => GOOD,
            TaskState::Failed => BAD,
            TaskState::Cancelled => QUIET,
        };
        let detail = task.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        vec![
            cell(&self.id),
            styled(task.state, style),
            cell(&self.project),
            optional(self.machine.as_ref()),
            optional(task.branch.as_ref()),
            optional(task.pane.as_ref()),
            cell(format_args!("{}{detail}", task.title)),
        ]
    }
}
