//! `project …`, `branch …` and `check …`: repositories and the work in them.

use std::process::ExitCode;

use clap::{ArgGroup, Subcommand};
use muster_shared::{
    methods::{
        BranchList, BranchRow, CheckRun, ProjectAdd, ProjectList, ProjectRemove, ProjectRow,
        ProjectSet,
    },
    state::CheckState,
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome, output,
    table::{BAD, BUSY, Cell, GOOD, QUIET, Row, cell, optional, styled},
};

#[derive(Subcommand)]
pub enum Command {
    /// Add a git repository; add it on each machine that should work on it
    Add {
        /// Any folder in the repository
        path: String,
        /// What commands call it [default: the folder's name]
        #[arg(long)]
        name: Option<String>,
        /// A shell command that judges a branch when its agent finishes
        #[arg(long, value_name = "COMMAND")]
        check: Option<String>,
        /// Let agents past their folder-trust dialogs in this project
        #[arg(long)]
        trust: bool,
    },
    /// List projects, with their checkouts
    List,
    /// Change a project's settings
    #[command(group(ArgGroup::new("setting").required(true).multiple(true)))]
    Set {
        /// The project's name
        project: String,
        /// Its new name
        #[arg(long, group = "setting")]
        name: Option<String>,
        /// Its check; an empty one clears it
        #[arg(long, group = "setting", value_name = "COMMAND")]
        check: Option<String>,
        /// The branch that tasks start from; an empty one means the repository's default
        #[arg(long, group = "setting", value_name = "BRANCH")]
        base: Option<String>,
        /// Let agents past their folder-trust dialogs in this project
        #[arg(long, group = "setting")]
        trust: bool,
        /// Take that back
        #[arg(long, group = "setting", conflicts_with = "trust")]
        no_trust: bool,
    },
    /// Forget a project, or with -m one of its checkouts; no file is touched
    Remove {
        /// The project's name
        project: String,
    },
}

impl Command {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        match self {
            Self::Add { path, name, check, trust } => {
                let path = cli.path_on_target(path).await?;
                let request = ProjectAdd { path, name, check, trusted: trust };
                cli.show_row(&cli.call(cli.machine(), &request).await?)
            }
            Self::List => {
                let projects = cli.call(cli.machine(), &ProjectList {}).await?;
                cli.show_rows(&projects, "No projects. Add one with `muster project add PATH`.")
            }
            Self::Set { project, name, check, base, trust, no_trust } => {
                let trusted = (trust || no_trust).then_some(trust);
                cli.call(cli.machine(), &ProjectSet { project, name, check, base, trusted })
                    .await?;
                cli.done()
            }
            Self::Remove { project } => {
                let place = cli.global.machine.as_deref().unwrap_or("every machine");
                cli.confirm(&format!("forget {project} on {place}")).await?;
                cli.call(cli.machine(), &ProjectRemove { project }).await?;
                cli.done()
            }
        }
    }
}

#[derive(Subcommand)]
pub enum BranchCommand {
    /// List a project's branches, with their changes and checks
    List {
        /// The project's name
        project: String,
    },
}

impl BranchCommand {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        let Self::List { project } = self;
        cli.show_rows(&cli.call(cli.machine(), &BranchList { project }).await?, "No branches.")
    }
}

#[derive(Subcommand)]
pub enum CheckCommand {
    /// Run the check on a branch and wait for it; exit code 1 unless it passes
    Run {
        /// The project's name
        project: String,
        /// A branch that is checked out
        branch: String,
    },
}

impl CheckCommand {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        let Self::Run { project, branch } = self;
        let row = cli.call(cli.machine(), &CheckRun { project, branch, wait: true }).await?;
        cli.show_row(&row)?;
        let Some(check) = row.branch.check else { return Ok(ExitCode::FAILURE) };
        match check.state {
            CheckState::Passed => return Ok(ExitCode::SUCCESS),
            CheckState::Stale => output::remark("The files changed while the check ran."),
            _ => check.detail.iter().for_each(|how| output::remark(format!("Failed: {how}."))),
        }
        if let Some(pane) = check.pane {
            output::remark(format_args!(
                "See its output with `muster pane read {pane} --history`."
            ));
        }
        Ok(ExitCode::FAILURE)
    }
}

pub fn check_cell(state: Option<CheckState>) -> Cell {
    match state {
        None => cell(""),
        Some(state @ CheckState::Running) => styled(state, BUSY),
        Some(state @ CheckState::Passed) => styled(state, GOOD),
        Some(state @ CheckState::Failed) => styled(state, BAD),
        Some(state @ CheckState::Stale) => styled(state, QUIET),
    }
}

impl Row for ProjectRow {
    const HEADINGS: &[&str] = &["NAME", "TRUSTED", "CHECK", "CHECKOUTS"];

    fn json(&self) -> Value {
        let checkouts = self.checkouts.iter().map(|(machine, checkout)| {
            json!({
                "machine": machine,
                "path": checkout.path,
                "base": checkout.base,
                "problem": checkout.problem,
            })
        });
        json!({
            "id": self.id,
            "name": self.project.name,
            "check": self.project.check,
            "base": self.project.base,
            "trusted": self.project.trusted,
            "checkouts": checkouts.collect::<Value>(),
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let checkouts = self.checkouts.iter().map(|(machine, checkout)| match &checkout.problem {
            Some(problem) => format!("{machine}:{} ({problem})", checkout.path),
            None => format!("{machine}:{}", checkout.path),
        });
        vec![
            cell(&self.project.name),
            cell(if self.project.trusted { "yes" } else { "no" }),
            optional(self.project.check.as_ref()),
            cell(checkouts.collect::<Vec<_>>().join(", ")),
        ]
    }
}

impl Row for BranchRow {
    const HEADINGS: &[&str] =
        &["BRANCH", "MACHINE", "AHEAD", "BEHIND", "UNCOMMITTED", "CHECK", "WORKTREE"];

    fn json(&self) -> Value {
        let (branch, check) = (&self.branch, self.branch.check.as_ref());
        json!({
            "branch": self.name,
            "machine": self.machine,
            "worktree": branch.worktree,
            "is_base": branch.is_base,
            "head": branch.head,
            "ahead": branch.ahead,
            "behind": branch.behind,
            "unpushed": branch.unpushed,
            "uncommitted": branch.uncommitted,
            "check": check.map(|check| check.state),
            "check_detail": check.and_then(|check| check.detail.as_ref()),
            "check_pane": check.and_then(|check| check.pane.as_ref()),
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let branch = &self.branch;
        vec![
            cell(&self.name),
            cell(&self.machine),
            cell(branch.ahead),
            cell(branch.behind),
            cell(branch.uncommitted),
            check_cell(branch.check.as_ref().map(|check| check.state)),
            optional(branch.worktree.as_ref()),
        ]
    }
}
