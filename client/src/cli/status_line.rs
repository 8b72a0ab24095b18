//! `status-line`: what Claude Code runs for its status line. It tells the node, and shows the
//! user's own line whether or not the node answers.

use std::{
    process::{ExitCode, Stdio},
    time::Duration,
};

use muster_shared::{
    methods::{AgentStatusLine, STATUS_LINE_VARIABLE},
    rpc::Target,
};
use tokio::{io::AsyncWriteExt, process::Command};

use super::{arguments::within, hook::read_payload};
use crate::session::Session;

const PATIENCE: Duration = Duration::from_secs(2);

pub async fn run(session: &Session) -> ExitCode {
    let payload = read_payload().unwrap_or_default();
    let request = AgentStatusLine { payload: payload.clone() };
    let tell = async { session.connect_to_node().await?.call(Target::Fleet, &request).await };
    let (_, code) = tokio::join!(within(Some(PATIENCE), "the node", tell), run_own(&payload));
    code.map_or(ExitCode::SUCCESS, ExitCode::from)
}

async fn run_own(payload: &str) -> Option<u8> {
    let own = std::env::var_os(STATUS_LINE_VARIABLE).filter(|own| !own.is_empty())?;
    let mut shell = Command::new("sh");
    // Without the variable, a line that is itself this command runs once.
    shell.arg("-c").arg(own).env_remove(STATUS_LINE_VARIABLE).stdin(Stdio::piped());
    let mut child = shell.spawn().ok()?;
    // It need not read its input.
    let _ = child.stdin.take()?.write_all(payload.as_bytes()).await;
    child.wait().await.ok()?.code()?.try_into().ok()
}
