//! A script running on another host. Its answers are marked lines, since a login may print anything.

use std::time::Duration;

use muster_shared::{
    Code, Failure, Result,
    link::ssh::{Running, SshTarget, last_words},
    text::one_line,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take},
    process::{Child, ChildStdin, ChildStdout},
    task::JoinHandle,
};

/// The most that is read of its output.
const CHATTER: u64 = 256 << 10;
/// The longest that it may go without answering or taking input.
const PATIENCE: Duration = Duration::from_secs(90);
/// How ssh exits when the fault is its own and not the script's.
const SSH_FAILED: i32 = 255;

pub struct Script<'a> {
    target: &'a SshTarget,
    /// Completes the sentence "could not …".
    purpose: &'static str,
    ssh: Child,
    input: Option<ChildStdin>,
    output: BufReader<Take<ChildStdout>>,
    complaints: JoinHandle<String>,
}

impl<'a> Script<'a> {
    pub fn start(target: &'a SshTarget, purpose: &'static str, script: &str) -> Result<Self> {
        // The first `echo` ends any line that the login left open.
        let Running { ssh, stdin, stdout, complaints } =
            target.start(&format!("echo; {script}"))?;
        let (input, output) = (Some(stdin), BufReader::new(stdout.take(CHATTER)));
        Ok(Self { target, purpose, ssh, input, output, complaints })
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(input) = &mut self.input else { return Err(self.failure().await) };
        match tokio::time::timeout(PATIENCE, input.write_all(bytes)).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => Err(self.failure().await),
            Err(_) => Err(self.stalled()),
        }
    }

    pub fn end_input(&mut self) {
        self.input = None;
    }

    /// The rest of the next line that starts with `marker`.
    pub async fn expect(&mut self, marker: &str) -> Result<String> {
        let find = async {
            let mut line = Vec::new();
            while let Ok(1..) = self.output.read_until(b'\n', &mut line).await {
                if let Some(rest) = String::from_utf8_lossy(&line).strip_prefix(marker) {
                    return Some(one_line(rest, 400));
                }
                line.clear();
            }
            None
        };
        match tokio::time::timeout(PATIENCE, find).await {
            Ok(Some(rest)) => Ok(rest),
            Ok(None) => Err(self.failure().await),
            Err(_) => Err(self.stalled()),
        }
    }

    /// Why it ended early. Ask only once.
    async fn failure(&mut self) -> Failure {
        self.end_input();
        let ending = async { (self.ssh.wait().await, (&mut self.complaints).await) };
        let Ok((Ok(status), Ok(said))) = tokio::time::timeout(PATIENCE / 10, ending).await else {
            return self.stalled();
        };
        if status.code() == Some(SSH_FAILED) {
            return self.target.failure(&said);
        }
        let cause = match last_words(&said) {
            cause if cause.is_empty() => format!("the login ended with {status}"),
            cause => cause,
        };
        let message = format!("could not {} on {}: {cause}", self.purpose, self.target.host());
        Failure::new(Code::Failed, message).hint("put that right, then add the machine again")
    }

    fn stalled(&self) -> Failure {
        let message =
            format!("could not {}: {} stopped answering", self.purpose, self.target.host());
        Failure::new(Code::TimedOut, message)
            .hint(format!("check that `ssh {}` gives a shell without asking anything", self.target))
    }
}
