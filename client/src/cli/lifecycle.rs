//! `up`, `down`, `reload` and `status`: this home's own daemons.

use std::time::Duration;

use clap::Args;
use muster_shared::{
    Code, Failure, Home, Result, VERSION,
    config::LiveConfig,
    daemon::{Daemon, Order},
    identity::Membership,
    methods::{NodeConnect, Server, ServerInfo, ServerListen},
    rpc::{Party, Target},
};
use serde_json::{Value, json};

use super::{Invocation, Outcome, arguments::within, output};
use crate::session::{Session, is_passing};

const DAEMONS: [Daemon; 3] = [Daemon::Coordinator, Daemon::Node, Daemon::Keeper];
/// How long a node gets to reach a coordinator elsewhere before it is left to keep trying.
const REMOTE_PATIENCE: Duration = Duration::from_secs(10);
/// `status` goes on without a coordinator that takes longer than this to answer.
const STATUS_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Args, Default)]
pub struct Up {
    /// Open this UDP port to other machines; remembered, until set to "off"
    #[arg(long, value_name = "ADDR:PORT")]
    listen: Option<String>,
    /// The address that invites carry; remembered, until set to "off"
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
}

impl Up {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        self.bring_up(&cli.session).await?;
        status(cli).await
    }

    async fn bring_up(self, session: &Session) -> Result<()> {
        let home = session.home();
        let wanted = wanted_daemons(home)?;
        let has_coordinator = wanted.contains(&Daemon::Coordinator);
        if !has_coordinator && self.sets_addresses() {
            return Err(Failure::new(Code::Usage, "this machine's coordinator runs elsewhere")
                .hint("give --listen and --advertise there"));
        }
        home.create()?;
        home.follow_ssh_agent()?;
        if !all_run(wanted, home) {
            LiveConfig::new(home).get()?;
        }
        let (coordinator, node) = tokio::join!(
            async { if has_coordinator { self.start_coordinator(home).await } else { Ok(false) } },
            start_node(home)
        );
        let started =
            [(Daemon::Node, node == Ok(true)), (Daemon::Coordinator, coordinator == Ok(true))];
        let finish = async {
            if !coordinator? && self.sets_addresses() {
                let request = ServerListen { listen: self.listen, advertise: self.advertise };
                session.connect_to_own_coordinator().await?.call(Target::Fleet, &request).await?;
            }
            node?;
            connect_node(session).await
        };
        let outcome = finish.await;
        for (daemon, is_ours) in started {
            if is_ours && outcome.is_err() {
                // The first failure is the one to tell.
                let _ = daemon.order(home, Order::Stop).await;
            }
        }
        outcome
    }

    pub fn sets_addresses(&self) -> bool {
        self.listen.is_some() || self.advertise.is_some()
    }

    async fn start_coordinator(&self, home: &Home) -> Result<bool> {
        let mut command = command(Daemon::Coordinator, home)?;
        command.args(self.listen.iter().map(|address| format!("--listen={address}")));
        command.args(self.advertise.iter().map(|address| format!("--advertise={address}")));
        Daemon::Coordinator.start(home, command).await
    }
}

/// `up` for the TUI, which waits for nothing when the daemons already run.
pub async fn ensure_up(session: &Session) -> Result<()> {
    if all_run(wanted_daemons(session.home())?, session.home()) {
        return session.home().follow_ssh_agent();
    }
    Up::default().bring_up(session).await
}

fn wanted_daemons(home: &Home) -> Result<&'static [Daemon]> {
    Ok(match Membership::load(home, Party::Node)? {
        Some(_) => &[Daemon::Node],
        None => &[Daemon::Coordinator, Daemon::Node],
    })
}

fn all_run(daemons: &[Daemon], home: &Home) -> bool {
    daemons.iter().all(|daemon| daemon.pid(home).is_some())
}

/// A daemon outlives this login and its ssh agent, and still has to log in to hosts and fetch.
fn command(daemon: Daemon, home: &Home) -> Result<std::process::Command> {
    let mut command = daemon.command()?;
    command.envs(home.ssh_agent().map(|agent| ("SSH_AUTH_SOCK", agent)));
    Ok(command)
}

async fn start_node(home: &Home) -> Result<bool> {
    let mut command = command(Daemon::Node, home)?;
    command.arg("--background");
    Daemon::Node.start(home, command).await
}

/// Returns once the coordinator has the node's state, so that the next command sees the machine.
async fn connect_node(session: &Session) -> Result<()> {
    let is_joined = Membership::load(session.home(), Party::Node)?.is_some();
    let connect =
        async { session.connect_to_node().await?.call(Target::Fleet, &NodeConnect {}).await };
    match within(is_joined.then_some(REMOTE_PATIENCE), "the coordinator", connect).await {
        Err(failure) if is_joined && (is_passing(&failure) || failure.code == Code::TimedOut) => {
            output::remark(format_args!("The node runs and keeps dialling: {}", failure.message));
        }
        outcome => drop(outcome?),
    }
    Ok(())
}

#[derive(Args)]
pub struct Down {
    /// Also end every pane on this computer
    #[arg(long)]
    kill: bool,
}

impl Down {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        let home = cli.home();
        if self.kill && Daemon::Keeper.pid(home).is_some() {
            if output::can_ask() {
                cli.confirm("end every pane on this computer").await?;
            }
            // Only a node can close panes.
            start_node(home).await?;
        }
        // Both orders leave at once: typed in a pane, this command dies with that pane.
        let (coordinator, node) = tokio::join!(
            biased;
            Daemon::Coordinator.order(home, Order::Stop),
            Daemon::Node.order(home, if self.kill { Order::StopAndKill } else { Order::Stop })
        );
        coordinator.and(node)?;
        if self.kill {
            Daemon::Keeper.gone(home).await?;
        }
        cli.done()
    }
}

pub async fn reload(cli: &Invocation) -> Outcome {
    let coordinator = Daemon::Coordinator.order(cli.home(), Order::Reload).await?;
    if Daemon::Node.order(cli.home(), Order::Reload).await? {
        if all_run(wanted_daemons(cli.home())?, cli.home()) {
            connect_node(&cli.session).await?;
        }
    } else if !coordinator {
        return Err(Failure::new(Code::Offline, "Muster is not running here")
            .hint("start it with `muster up`"));
    }
    cli.done()
}

pub async fn status(cli: &Invocation) -> Outcome {
    let pids = DAEMONS.map(|daemon| daemon.pid(cli.home()));
    let running: Vec<_> = pids.iter().flatten().collect();
    let mut json = json!({ "version": VERSION, "pids": running });
    let mut lines = vec![("version", VERSION.to_owned())];
    for (daemon, pid) in DAEMONS.into_iter().zip(pids) {
        json[daemon.name()] = pid.map_or(Value::Null, |pid| json!({ "pid": pid }));
        let state = pid.map_or("not running".to_owned(), |pid| format!("running, pid {pid}"));
        lines.push((daemon.name(), state));
    }
    let server = own_server(&cli.session).await.ok();
    json["listen"] = json!(server.as_ref().and_then(|server| server.listen.as_ref()));
    if let Some(server) = server {
        let closed = || "none (open one with `muster up --listen ADDR:PORT`)".to_owned();
        lines.push(("port", server.listen.unwrap_or_else(closed)));
    }
    for (party, heading) in [(Party::Node, "node joined"), (Party::Client, "client joined")] {
        let joined = Membership::load(cli.home(), party).transpose();
        let joined = joined.map(|read| read.map_or_else(|failure| failure.to_string(), way_in));
        json["joined"][party.name()] = json!(joined);
        lines.extend(joined.map(|way| (heading, way)));
    }
    let lines = lines.iter().map(|(heading, value)| format!("{heading:<15}{value}\n"));
    cli.show(json, lines.collect::<String>())
}

async fn own_server(session: &Session) -> Result<Server> {
    let ask = async {
        session.connect_to_own_coordinator().await?.call(Target::Fleet, &ServerInfo {}).await
    };
    within(Some(STATUS_PATIENCE), "the coordinator", ask).await
}

fn way_in(membership: Membership) -> String {
    let mut ways = membership.addresses;
    ways.extend(membership.via.map(|via| via.url));
    if ways.is_empty() { "the coordinator's ssh bridge".to_owned() } else { ways.join(", ") }
}
