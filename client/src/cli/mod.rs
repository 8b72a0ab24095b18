//! The command line: a file for each group of commands, and one place where failures end.

mod account;
mod agent;
mod api;
mod arguments;
mod config;
mod events;
pub mod hook;
mod inbox;
mod invocation;
mod lifecycle;
mod limits;
mod machine;
mod mcp;
mod membership;
mod notify;
mod output;
mod pane;
mod programs;
mod project;
mod queue;
mod rule;
mod skill;
mod status_line;
mod table;
mod task;

use std::{
    io::{IsTerminal, stdin, stdout},
    process::ExitCode,
};

pub use arguments::label;
use clap::{Args, Subcommand};
use invocation::Invocation;
pub use membership::read_token;
use muster_shared::{Code, Failure, Home, Result};
pub use output::{fail, fail_to_parse};

type Outcome = Result<ExitCode>;

#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct Global {
    /// Open the TUI with the keyboard in this pane
    #[arg(long, value_name = "PANE")]
    pub pane: Option<String>,
    /// Print one JSON value
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Act on this machine, or list only what is on it
    #[arg(short, long, global = true, value_name = "NAME", help_heading = "Global options")]
    pub machine: Option<String>,
    /// Answer yes where a command would ask
    #[arg(long, global = true, help_heading = "Global options")]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start the coordinator and the node in the background
    Up(lifecycle::Up),
    /// Stop the coordinator and the node; panes keep running
    Down(lifecycle::Down),
    /// Move onto the binary now on disk; panes are untouched
    Reload,
    /// Show what runs on this computer
    Status,
    /// List what needs a person, most urgent first
    Queue,
    /// Give work to an agent on a branch of its own
    #[command(subcommand)]
    Task(task::Command),
    /// Start, watch, prompt and answer agents
    #[command(subcommand)]
    Agent(agent::Command),
    /// Answer agents' permission questions by rule
    #[command(subcommand)]
    Rule(rule::Command),
    /// Add accounts for agents, sign in to them, and hand out their tokens
    #[command(subcommand)]
    Account(account::Command),
    /// Show how much of each account's plan is used
    Limits,
    /// Start, read, type into and close terminals
    #[command(subcommand)]
    Pane(pane::Command),
    /// Add and change the repositories that tasks work on
    #[command(subcommand)]
    Project(project::Command),
    /// See a project's branches
    #[command(subcommand)]
    Branch(project::BranchCommand),
    /// Run a project's check
    #[command(subcommand)]
    Check(project::CheckCommand),
    /// Add, list, upgrade and remove machines
    #[command(subcommand)]
    Machine(machine::Command),
    /// Print a single-use token that lets a node or a person join
    Invite(membership::Invite),
    /// Point this computer's client at the coordinator that made a token
    Join(membership::Join),
    /// Point this computer's client back at its own coordinator
    Leave,
    /// See recent news, snooze it, and test how it is sent
    #[command(subcommand)]
    Notify(notify::Command),
    /// Read and change settings
    #[command(subcommand)]
    Config(config::Command),
    /// Print the fleet's changes as JSON lines
    Events(events::Events),
    /// Speak the whole protocol as JSON lines on stdin and stdout
    Api(api::Api),
    /// Serve the tools by which an agent drives helpers, as an MCP server on stdin and stdout
    Mcp,
    /// Print or install the skill that teaches an agent to drive Muster
    Skill(skill::Skill),
    /// Pass Claude Code's status on stdin to the node, and show the user's own status line
    #[command(hide = true)]
    StatusLine,
}

/// Runs `command`, or the TUI when there is none.
pub async fn run(global: Global, command: Option<Command>) -> ExitCode {
    let home = match Home::from_env() {
        Ok(home) => home,
        Err(failure) => return fail(&global, &failure),
    };
    let cli = Invocation::new(global, home);
    let outcome = match command {
        Some(command) => command.run(&cli).await,
        None => open_tui(&cli, cli.global.pane.clone(), false).await,
    };
    cli.hang_up().await;
    outcome.unwrap_or_else(|failure| fail(&cli.global, &failure))
}

impl Command {
    /// Ignoring `-m` would act on the wrong computer: `down --kill -m box` must not end our panes.
    fn takes_a_machine(&self) -> bool {
        matches!(
            self,
            Self::Queue
                | Self::Task(_)
                | Self::Agent(_)
                | Self::Rule(rule::Command::Log { .. })
                | Self::Pane(_)
                | Self::Project(_)
                | Self::Branch(_)
                | Self::Check(_)
                | Self::Machine(machine::Command::List)
                | Self::Limits
                | Self::Api(_)
        ) || matches!(self, Self::Account(command) if command.takes_a_machine())
    }

    /// What it does to this home without asking the coordinator, which would refuse an agent.
    fn local_action(&self) -> Option<&'static str> {
        match self {
            Self::Down(_) | Self::Reload => Some("stop or reload Muster"),
            Self::Up(up) if up.sets_addresses() => Some("open or move the coordinator's port"),
            Self::Join(_) | Self::Leave => Some("join or leave a fleet"),
            Self::Skill(skill) if skill.install => Some("install a skill"),
            Self::Config(_) => Some("read or change the settings"),
            _ => None,
        }
    }

    async fn run(self, cli: &Invocation) -> Outcome {
        if cli.global.pane.is_some() {
            return Err(Failure::new(Code::Usage, "--pane opens the TUI, so it takes no command")
                .hint("name the pane after the verb, as in `muster pane read PANE`"));
        }
        if cli.global.machine.is_some() && !self.takes_a_machine() {
            return Err(Failure::new(Code::Usage, "this command cannot be aimed with -m")
                .hint("leave -m out, or run the command on that machine"));
        }
        if let Some(action) = self.local_action() {
            cli.session.refuse_agents(action).await?;
        }
        match self {
            Self::Up(up) => up.run(cli).await,
            Self::Down(down) => down.run(cli).await,
            Self::Reload => lifecycle::reload(cli).await,
            Self::Status => lifecycle::status(cli).await,
            Self::Queue => queue::list(cli).await,
            Self::Task(command) => command.run(cli).await,
            Self::Agent(command) => command.run(cli).await,
            Self::Rule(command) => command.run(cli).await,
            Self::Account(command) => command.run(cli).await,
            Self::Limits => limits::list(cli).await,
            Self::StatusLine => Ok(status_line::run(&cli.session).await),
            Self::Pane(command) => command.run(cli).await,
            Self::Project(command) => command.run(cli).await,
            Self::Branch(command) => command.run(cli).await,
            Self::Check(command) => command.run(cli).await,
            Self::Machine(command) => command.run(cli).await,
            Self::Invite(invite) => invite.run(cli).await,
            Self::Join(join) => join.run(cli).await,
            Self::Leave => membership::leave(cli),
            Self::Notify(command) => command.run(cli).await,
            Self::Config(command) => command.run(cli).await,
            Self::Events(events) => events.run(cli).await,
            Self::Api(api) => api.run(cli).await,
            Self::Mcp => mcp::serve(cli).await,
            Self::Skill(skill) => skill.run(cli).await,
        }
    }
}

async fn open_tui(cli: &Invocation, pane: Option<String>, attach: bool) -> Outcome {
    if !stdin().is_terminal() || !stdout().is_terminal() {
        return Err(Failure::new(Code::Usage, "the TUI needs a terminal")
            .hint("`muster --help` lists the commands that work without one"));
    }
    if !attach && !cli.session.is_remote()? {
        lifecycle::ensure_up(&cli.session).await?;
    }
    let start = crate::tui::Start { pane, machine: cli.global.machine.clone(), attach };
    crate::tui::run(cli.session.clone(), start).await?;
    Ok(ExitCode::SUCCESS)
}
