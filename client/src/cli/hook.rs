//! `hook`: what an agent's hooks run. It must never get in the agent's way, so it never fails.

use std::{
    io::{self, Read},
    process::ExitCode,
    time::Duration,
};

use muster_shared::{Context, Result, methods::AgentHook, rpc::Target};

use super::{arguments::within, output};
use crate::session::Session;

const LARGEST_PAYLOAD: u64 = 1 << 20;
/// A node that is stopped or stuck still accepts connections.
const PATIENCE: Duration = Duration::from_secs(2);

pub async fn run(session: &Session) -> ExitCode {
    let reply = relay(session).await;
    reply.and_then(|reply| output::print(&reply)).unwrap_or(ExitCode::SUCCESS)
}

async fn relay(session: &Session) -> Result<String> {
    let payload = read_payload().attempting("read the hook's input")?;
    let node = within(Some(PATIENCE), "the node", session.connect_to_node()).await?;
    node.call(Target::Fleet, &AgentHook { payload }).await
}

pub fn read_payload() -> io::Result<String> {
    let mut payload = Vec::new();
    io::stdin().take(LARGEST_PAYLOAD).read_to_end(&mut payload)?;
    // Otherwise the agent's write would fail.
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(String::from_utf8_lossy(&payload).into_owned())
}
