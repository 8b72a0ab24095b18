//! The node's life as a process: start, join, reload, stop.

use std::{env, process::Command, sync::Arc};

use muster_shared::{
    Home, Result,
    daemon::{Daemon, Order, Orders, check_runs, exec, prepare_process, program},
    identity::Token,
    link::local::Listener,
    store::Store,
};

use crate::{Node, keeper::Program, pane_socket, settings, uplink::Dialler};

#[derive(Default)]
pub struct Options {
    pub join: Option<Token>,
    pub name: Option<String>,
    pub labels: Vec<(String, String)>,
    /// Nobody is watching this process, so the keeper restarts it if it dies.
    pub background: bool,
}

/// Runs the node again as it is running now. What was given on joining is remembered.
pub(crate) fn command(background: bool) -> Result<Command> {
    let mut command = Daemon::Node.command()?;
    command.args(background.then_some("--background"));
    Ok(command)
}

pub async fn run(home: Home, options: Options) -> Result<()> {
    prepare_process();
    let mut orders = Orders::listen()?;
    let claim = Daemon::Node.claim(&home)?;
    let again = command(options.background)?;
    let node = claim.report(start(home, options, &again).await)?;
    tracing::info!("node {} is running", muster_shared::VERSION);
    let order = loop {
        let order = tokio::select! {
            order = orders.next() => order,
            () = node.uplink.upgraded() => Order::Reload,
        };
        if order != Order::Reload {
            break order;
        }
        match check_runs(program()?).await {
            Ok(()) => break order,
            Err(failure) => drop(claim.report::<()>(Err(failure))),
        }
    };
    node.agents.inboxes.stop().await;
    node.uplink.hang_up().await;
    if order != Order::Reload {
        node.panes.stop_supervision().await;
    }
    node.panes.seal().await;
    if order == Order::StopAndKill {
        node.panes.close_all().await;
    }
    node.panes.freeze().await;
    if order == Order::Reload { claim.report(Err(exec(again))) } else { Ok(()) }
}

async fn start(home: Home, options: Options, again: &Command) -> Result<Arc<Node>> {
    let arguments = std::iter::once(again.get_program()).chain(again.get_args());
    let restart = options.background.then(|| Program::new(arguments, "/", env::vars_os()));
    let store = Store::open(&home.data("node.db"))?;
    settings::migrate(&store).await?;
    // Joining comes first, so that a bad token leaves nothing running.
    let dialler = Dialler::prepare(&home, &store, options).await?;
    let listener = Listener::bind(&home.node_socket())?;
    let hooks = Listener::bind(&muster_shared::hook::socket(&home.node_socket()))?;
    let node = Node::start(home, store, restart).await?;
    let router = Arc::new(Node::router());
    tokio::spawn(pane_socket::serve(node.clone(), router.clone(), listener));
    tokio::spawn(crate::agents::serve_hooks(node.clone(), hooks));
    tokio::spawn(dialler.stay_connected(node.clone(), router));
    Ok(node)
}
