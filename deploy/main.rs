//! The `muster` binary: every role in one file, so that installing a node is copying it.

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use muster_client::Global;
use muster_shared::{Context, Home, Result, daemon, identity, link::tunnel};

/// A fleet controller for coding agents. With no command, opens the TUI.
#[derive(Parser)]
#[command(name = "muster", version)]
struct Arguments {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<muster_client::Command>),
    #[command(flatten)]
    Role(Role),
}

#[derive(Subcommand)]
enum Role {
    /// Run the coordinator alone, in the foreground
    Coordinator {
        /// Accept nodes and people on this UDP port, or "off" (remembered)
        #[arg(long, value_name = "ADDR:PORT")]
        listen: Option<String>,
        /// The address that invites carry, or "off" (remembered)
        #[arg(long, value_name = "HOST:PORT")]
        advertise: Option<String>,
    },
    /// Run a node alone, in the foreground
    Node {
        /// A token from `muster invite node`, or - to read it from stdin; needed only once
        #[arg(long, value_name = "TOKEN")]
        join: Option<String>,
        /// The machine's name [default: the host's]
        #[arg(long)]
        name: Option<String>,
        /// A label that tasks can ask for with --on (remembered)
        #[arg(long = "label", value_name = "K=V", value_parser = muster_client::label)]
        labels: Vec<(String, String)>,
        #[arg(long, hide = true)]
        background: bool,
    },
    #[command(hide = true)]
    Keeper,
    #[command(hide = true)]
    Enrol,
    /// To the coordinator's socket or port if they are given, else to this home's node
    #[command(hide = true)]
    Bridge {
        #[arg(long)]
        socket: Option<PathBuf>,
        #[arg(long)]
        udp: Option<String>,
    },
    #[command(hide = true)]
    Checksum,
}

fn main() -> ExitCode {
    // An agent waits for its hooks, so they skip everything below.
    if std::env::args_os().skip(1).eq(["hook"]) {
        return muster_client::hook::run();
    }
    let Arguments { global, command } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return muster_client::fail_to_parse(&error),
    };
    // One thread: a keystroke then crosses no more threads than processes.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = match runtime.attempting("start") {
        Ok(runtime) => runtime,
        Err(failure) => return muster_client::fail(&global, &failure),
    };
    let exit = match command {
        None => runtime.block_on(muster_client::run(global, None)),
        Some(Command::Client(command)) => {
            runtime.block_on(muster_client::run(global, Some(*command)))
        }
        Some(Command::Role(role)) => match runtime.block_on(run(role)) {
            Ok(()) => ExitCode::SUCCESS,
            Err(failure) => muster_client::fail(&global, &failure),
        },
    };
    // A read of stdin cannot be cancelled, and must not keep the process alive.
    runtime.shutdown_background();
    exit
}

async fn run(role: Role) -> Result<()> {
    match role {
        Role::Coordinator { listen, advertise } => {
            let options = muster_coordinator::Options { listen, advertise };
            muster_coordinator::run(Home::from_env()?, options).await
        }
        Role::Node { join, name, labels, background } => {
            let join = join.as_deref().map(muster_client::read_token).transpose()?;
            let options = muster_node::Options { join, name, labels, background };
            muster_node::run(Home::from_env()?, options).await
        }
        Role::Keeper => muster_node::keeper::run(Home::from_env()?).await,
        Role::Enrol => muster_node::ssh_end::enrol(Home::from_env()?).await,
        Role::Bridge { socket: Some(socket), udp } => {
            tunnel::bridge_stdio(&socket, udp.as_deref()).await
        }
        Role::Bridge { socket: None, .. } => muster_node::ssh_end::bridge(Home::from_env()?).await,
        Role::Checksum => {
            let binary = std::fs::read(daemon::program()?).attempting("read this program")?;
            println!("{}", identity::sha256_hex(&binary));
            Ok(())
        }
    }
}
