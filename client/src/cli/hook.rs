//! `hook`: what an agent's hooks run. It must never get in the agent's way, so it never fails.

use std::{
    env,
    io::{self, Read, Write},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use muster_shared::{home::SOCKET_VARIABLE, hook, link::local};

/// A node that is stopped or stuck still accepts connections.
const PATIENCE: Duration = Duration::from_secs(2);

/// Needs no runtime, config or parsed arguments.
pub fn run() -> ExitCode {
    let _ = read_message().and_then(|message| relay(&message));
    ExitCode::SUCCESS
}

/// Stdin, cut just past the largest payload.
pub fn read_payload() -> io::Result<String> {
    let mut payload = Vec::new();
    io::stdin().take(u64::from(hook::LARGEST_PAYLOAD) + 1).read_to_end(&mut payload)?;
    // Otherwise the agent's write would fail.
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(String::from_utf8_lossy(&payload).into_owned())
}

fn read_message() -> io::Result<Vec<u8>> {
    let payload = read_payload()?;
    let length = payload.len() as u32;
    let sent = if length > hook::LARGEST_PAYLOAD { "" } else { &payload };
    Ok([&length.to_le_bytes(), sent.as_bytes()].concat())
}

fn relay(message: &[u8]) -> io::Result<()> {
    let Some(node_socket) = env::var_os(SOCKET_VARIABLE) else { return Ok(()) };
    let mut node = local::connect_blocking(&hook::socket(Path::new(&node_socket)))?;
    node.set_write_timeout(Some(PATIENCE))?;
    node.set_read_timeout(Some(PATIENCE))?;
    node.write_all(message)?;
    node.read_exact(&mut [0])?;
    node.set_read_timeout(None)?;
    let mut reply = Vec::new();
    node.read_to_end(&mut reply)?;
    io::stdout().write_all(&reply)
}
