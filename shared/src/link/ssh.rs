//! Running a script on another host with the system's ssh and the account's ssh config.

use std::{fmt, process::Stdio, time::Duration};

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncRead, AsyncReadExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
};

use super::tunnel::{Pipe, READY};
use crate::{Code, Context, Failure, Result, text};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
/// The most that a login may print before the bridge starts, and the most of stderr kept.
const CHATTER: u64 = 64 << 10;
/// After the user's options, since ssh keeps the first value it is given. Nobody is there to
/// answer a prompt, and the user's forwardings and remote command are for their own sessions.
const OPTIONS: [&str; 7] = [
    "BatchMode=yes",
    "ConnectTimeout=15",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "RemoteCommand=none",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct SshTarget {
    /// `ssh://[USER@]HOST[:PORT]`.
    pub url: String,
    #[serde(default)]
    pub options: Vec<String>,
}

impl SshTarget {
    /// Takes `[USER@]HOST` with or without the scheme.
    pub fn new(address: &str, options: Vec<String>) -> Result<Self> {
        let rest = address.trim().trim_start_matches("ssh://").trim_end_matches('/');
        let target = Self { url: format!("ssh://{rest}"), options };
        let allowed = |c: char| c.is_ascii_alphanumeric() || "@.-_:[]%+".contains(c);
        let host = target.host();
        if rest.chars().all(allowed) && !host.is_empty() && !host.starts_with('-') {
            return Ok(target);
        }
        let shown = text::one_line(address, 80);
        Err(Failure::new(Code::Invalid, format!("\"{shown}\" is not an ssh address"))
            .hint("write it as ssh://[USER@]HOST[:PORT]"))
    }

    pub fn host(&self) -> &str {
        let rest = self.url.trim_start_matches("ssh://");
        let place = rest.rsplit_once('@').map_or(rest, |(_, place)| place);
        match place.strip_prefix('[') {
            Some(bracketed) => bracketed.split(']').next(),
            None => place.split(':').next(),
        }
        .unwrap_or(place)
    }

    /// Starts `script`, one line of POSIX shell. Dropping the child ends ssh.
    pub fn start(&self, script: &str) -> Result<Running> {
        let mut command = Command::new("ssh");
        command.args(&self.options).args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        command.args(["-T", "--", &self.url]).arg(shell_words::join(["sh", "-c", script]));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let spawned = command.kill_on_drop(true).spawn().attempting("run ssh");
        let mut ssh = spawned.map_err(|failure| failure.hint("install an OpenSSH client"))?;
        let (Some(stdin), Some(stdout), Some(mut stderr)) =
            (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
        else {
            return Err(self.failure("its streams did not open"));
        };
        let complaints = tokio::spawn(async move {
            let mut said = Vec::new();
            let _ = (&mut stderr).take(CHATTER).read_to_end(&mut said).await;
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            String::from_utf8_lossy(&said).into_owned()
        });
        Ok(Running { ssh, stdin, stdout, complaints })
    }

    /// Explains a failed ssh from what it printed.
    pub fn failure(&self, stderr: &str) -> Failure {
        let said = last_words(stderr);
        let hint = if stderr.contains("Host key verification failed") {
            format!("log in once with `ssh {self}` to check and accept its host key")
        } else if stderr.contains("Permission denied (") {
            format!("Muster cannot type a password; add a key with `ssh-copy-id {self}`")
        } else {
            format!("check that `ssh {self}` logs in without asking anything")
        };
        Failure::new(Code::Offline, format!("ssh to {} failed: {said}", self.host())).hint(hint)
    }

    /// Runs a `script` that ends in `muster bridge`. Dropping the pipe ends ssh.
    pub async fn open_bridge(&self, script: &str) -> Result<impl Pipe + use<>> {
        let Running { ssh, stdin, stdout, complaints } = self.start(script)?;
        let mut stdout = BufReader::new(stdout);
        match tokio::time::timeout(LOGIN_TIMEOUT, skip_to_ready(&mut stdout)).await {
            Ok(Ok(())) => Ok(tokio::io::join(Owning { reader: stdout, _ssh: ssh }, stdin)),
            Ok(Err(_)) => {
                drop(stdin);
                let said = tokio::time::timeout(Duration::from_secs(2), complaints).await;
                Err(self.failure(&said.ok().and_then(Result::ok).unwrap_or_default()))
            }
            Err(_) => Err(self.failure("the login did not finish")),
        }
    }
}

impl fmt::Display for SshTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&shell_words::join(self.options.iter().chain([&self.url])))
    }
}

pub struct Running {
    pub ssh: Child,
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    /// Its stderr, once that ends.
    pub complaints: JoinHandle<String>,
}

/// The end of what a failed command printed, on one line.
pub fn last_words(stderr: &str) -> String {
    let lines: Vec<_> = stderr.lines().filter(|line| !line.trim().is_empty()).collect();
    text::one_line(&lines[lines.len().saturating_sub(3)..].join(" "), 600)
}

async fn skip_to_ready(output: &mut (impl AsyncRead + Unpin)) -> std::io::Result<()> {
    let (mut output, mut seen) = (output.take(CHATTER), Vec::new());
    while !seen.ends_with(READY) {
        seen.push(output.read_u8().await?);
    }
    Ok(())
}

/// Keeps ssh alive for as long as its output is wanted.
struct Owning<R> {
    reader: R,
    _ssh: Child,
}

impl<R: AsyncRead + Unpin> AsyncRead for Owning<R> {
    fn poll_read(
        mut self: std::pin::Pin<&mut Self>,
        context: &mut std::task::Context<'_>,
        buffer: &mut tokio::io::ReadBuf<'_>,
    ) -> std::task::Poll<std::io::Result<()>> {
        std::pin::Pin::new(&mut self.reader).poll_read(context, buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_as_people_type_them() {
        for (typed, host) in [
            ("ssh://dev@box.example:2222/", "box.example"),
            ("box", "box"),
            (" dev@box ", "box"),
            ("ssh://[::1]:22", "::1"),
        ] {
            assert_eq!(SshTarget::new(typed, vec![]).unwrap().host(), host);
        }
        for bad in ["", "ssh://", "-oProxyCommand=x", "a b", "http://box", "box;ls", "dev@-x"] {
            assert!(SshTarget::new(bad, vec![]).is_err(), "{bad}");
        }
    }
}
