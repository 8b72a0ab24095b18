//! The commands that a coordinator runs over ssh on a machine that it adds.

use std::{
    env,
    io::{self, BufRead},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::Command,
};

use muster_shared::{
    Code, Context, Failure, Home, Result,
    daemon::{Daemon, Order, program},
    identity::Membership,
    link::tunnel,
    rpc::{Hello, Party},
};

/// Reads a membership, prints this node's key, and on the word `start` starts the node. The ssh
/// session vouches for both keys, so no invite is needed.
pub async fn enrol(home: Home) -> Result<()> {
    let mut lines = io::stdin().lock().lines();
    let mut next_line = || lines.next().transpose().attempting("hear the coordinator");
    let membership: Membership = serde_json::from_str(&next_line()?.unwrap_or_default())
        .attempting("read the membership")?;
    let pin = Membership::identity(&home, Party::Node)?.pin();
    println!("\nmuster-node-key {pin} {}", Hello::new(Party::Node).name);
    if next_line()?.as_deref() != Some("start") {
        return Err(Failure::new(Code::Failed, "the coordinator gave up before starting the node"));
    }
    membership.save(&home, Party::Node)?;
    // A node from an earlier install moves onto this binary and this membership.
    if !Daemon::Node.order(&home, Order::Reload).await? {
        start_under_login(&home).await?;
    }
    println!("muster-node-started");
    Ok(())
}

/// Joins stdin and stdout to this home's node, starting it if need be, as after a reboot.
pub async fn bridge(home: Home) -> Result<()> {
    if Membership::load(&home, Party::Node)?.is_none() {
        let message = format!("no node is installed in {}", home.state_folder().display());
        return Err(Failure::new(Code::NotFound, message).hint("run `muster machine add` again"));
    }
    start_under_login(&home).await?;
    tunnel::bridge_stdio(&home.node_tunnel_socket(), None).await
}

/// ssh runs a command without the user's profile, so a login shell supplies the PATH and the rest.
async fn start_under_login(home: &Home) -> Result<()> {
    let shell = env::var_os("SHELL").map_or_else(|| PathBuf::from("/bin/sh"), PathBuf::from);
    let mut login = Command::new(&shell);
    // A leading dash asks every kind of shell for a login, and this line means the same to them all.
    login.arg0(format!("-{}", shell.file_name().unwrap_or_default().display()));
    // The profile may set a MUSTER_HOME of the user's own, so ours is set again after it.
    let line =
        r#"exec env "MUSTER_HOME=$MUSTER_NODE_HOME" "$MUSTER_NODE_PROGRAM" node --background"#;
    login.args(["-c", line]);
    login.env("MUSTER_NODE_HOME", home.state_folder()).env("MUSTER_NODE_PROGRAM", program()?);
    // These describe a session that is about to end.
    for variable in ["SSH_AUTH_SOCK", "SSH_CLIENT", "SSH_CONNECTION"] {
        login.env_remove(variable);
    }
    Daemon::Node.start(home, login).await.map(drop)
}
