//! `machine …`: the fleet's computers.

use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use muster_shared::{
    Code, Context, Failure, Result,
    daemon::Daemon,
    methods::{
        MachineAdd, MachineAllow, MachineDeny, MachineList, MachineRemove, MachineRow,
        MachineUpgrade, Progress,
    },
    rpc::{Method, Target},
    state::Transport,
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome,
    arguments::{label, ssh_target},
    output,
    table::{BAD, Cell, GOOD, Row, cell, optional, styled},
};

#[derive(Subcommand)]
pub enum Command {
    /// Install a node over ssh and join it to the fleet
    Add {
        /// The coordinator logs in here, with its own account's ssh config
        #[arg(value_name = "ssh://[USER@]HOST[:PORT]")]
        address: String,
        /// What the fleet calls it [default: its host name]
        #[arg(long)]
        name: Option<String>,
        /// Always go through ssh, and never try QUIC
        #[arg(long)]
        bridge: bool,
        /// A label for `task new --on`; may be repeated
        #[arg(long = "label", value_name = "K=V", value_parser = label)]
        labels: Vec<(String, String)>,
        /// Passed to ssh
        #[arg(last = true)]
        ssh_options: Vec<String>,
    },
    /// List machines, with the path that each one uses
    List,
    /// Let a machine's panes and agents reach other machines
    Allow(Grant),
    /// Take that back
    Deny(Grant),
    /// Move a machine onto the coordinator's binary; its panes are untouched
    Upgrade {
        /// The machine
        name: String,
    },
    /// Forget a machine and revoke its key
    Remove {
        /// The machine
        name: String,
    },
}

#[derive(Args)]
pub struct Grant {
    /// The machine whose panes do the reaching
    name: String,
    /// The machines that they reach
    #[arg(long, required = true, num_args = 1.., value_delimiter = ',', value_name = "OTHER")]
    reach: Vec<String>,
}

impl Command {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        match self {
            Self::Add { address, name, bridge, labels, ssh_options } => {
                let (ssh, labels) =
                    (ssh_target(&address, ssh_options)?, labels.into_iter().collect());
                if Daemon::Coordinator.pid(cli.home()).is_some() {
                    cli.home().follow_ssh_agent()?;
                }
                follow(cli, Target::Fleet, &MachineAdd { ssh, name, bridge, labels }).await
            }
            Self::List => {
                let machines = cli.call(cli.machine(), &MachineList {}).await?;
                cli.show_rows(&machines, "No machines. Add one with `muster machine add`.")
            }
            Self::Allow(Grant { name, reach }) => {
                cli.show_row(&cli.call(Target::Machine(name), &MachineAllow { reach }).await?)
            }
            Self::Deny(Grant { name, reach }) => {
                cli.show_row(&cli.call(Target::Machine(name), &MachineDeny { reach }).await?)
            }
            Self::Upgrade { name } => follow(cli, Target::Machine(name), &MachineUpgrade {}).await,
            Self::Remove { name } => {
                cli.confirm(&format!("remove {name} from the fleet")).await?;
                cli.call(Target::Machine(name), &MachineRemove {}).await?;
                cli.done()
            }
        }
    }
}

/// Shows a long job's steps on stderr, then the machine that it ends with.
async fn follow<M>(cli: &Invocation, target: Target, request: &M) -> Outcome
where
    M: Method<Item = Result<Progress>>,
{
    let (_, mut steps, _staying) = cli.connection().await?.stream(target, request).await?;
    let mut bar = None;
    while let Some(progress) = steps.next().await? {
        match progress? {
            Progress::Step(step) => {
                bar = None;
                output::remark(step);
            }
            Progress::Copying { sent, total } => {
                let style = copying_style()?;
                let fresh = || ProgressBar::new(total).with_style(style);
                bar.get_or_insert_with(|| fresh().with_finish(ProgressFinish::AndClear))
                    .set_position(sent);
            }
            Progress::Done(machine) => {
                drop(bar);
                return cli.show_row(&machine);
            }
        }
    }
    Err(Failure::new(Code::LinkLost, "the coordinator stopped before the job was done")
        .hint("see `muster machine list`, then run this again"))
}

fn copying_style() -> Result<ProgressStyle> {
    let style = ProgressStyle::with_template("{bar:30.cyan} {bytes}/{total_bytes}, {eta} left");
    style.attempting("draw a progress bar")
}

impl Row for MachineRow {
    const HEADINGS: &[&str] = &["NAME", "STATE", "TRANSPORT", "VERSION", "LABELS", "REACH", "NOTE"];

    fn json(&self) -> Value {
        let machine = &self.machine;
        json!({
            "id": self.id,
            "name": machine.name,
            "online": machine.online,
            "transport": machine.transport,
            "labels": machine.labels,
            "reach": self.reach,
            "version": machine.version,
            "needs_upgrade": machine.needs_upgrade,
            "problem": machine.problem,
            "since": machine.since.to_string(),
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let machine = &self.machine;
        let labels: Vec<_> = machine.labels.iter().map(|(k, v)| format!("{k}={v}")).collect();
        let upgrade = machine.needs_upgrade.then_some("needs `muster machine upgrade`");
        vec![
            cell(&machine.name),
            if machine.online { styled("online", GOOD) } else { styled("offline", BAD) },
            cell(machine.transport),
            cell(&machine.version),
            cell(labels.join(",")),
            match machine.transport {
                Transport::Local => cell("all"),
                _ => cell(self.reach.join(",")),
            },
            optional(machine.problem.as_deref().or(upgrade)),
        ]
    }
}
