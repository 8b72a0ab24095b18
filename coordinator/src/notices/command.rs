//! The user's own command. A notice reaches it only on stdin, so no text of one meets the shell.

use std::{process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tokio::{io::AsyncWriteExt, process::Command};

pub async fn run(line: &str, notice: &Value, timeout: Duration) -> Result<(), String> {
    let mut command = Command::new("sh");
    command.args(["-c", line]).process_group(0);
    // What it prints may hold its secrets, so that is neither logged nor passed on.
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|cause| format!("sh did not start: {cause}"))?;
    let group = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed()));
    let finish = async {
        if let Some(mut stdin) = child.stdin.take() {
            // It need not read.
            let _ = stdin.write_all(format!("{notice}\n").as_bytes()).await;
        }
        child.wait().await
    };
    match tokio::time::timeout(timeout, finish).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!("it ended with {status}")),
        Ok(Err(cause)) => Err(cause.to_string()),
        Err(_) => {
            let _ = group.map(|group| kill_process_group(group, Signal::KILL));
            let _ = child.wait().await;
            Err(format!("it was stopped after {} s", timeout.as_secs()))
        }
    }
}
