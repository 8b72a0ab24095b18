//! The git CLI, for whatever writes or uses the network, so that the user's hooks and credentials
//! apply. It never waits for an editor or a password.

use std::{
    ffi::OsStr,
    fs::File,
    io::{ErrorKind, Read, Seek, SeekFrom},
    path::Path,
    process::Stdio,
    time::Duration,
};

use muster_shared::{Code, Context, Failure, Result, text};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{process::Command, time::timeout};

/// Long enough for a checkout with large files and hooks.
const USUAL_LIMIT: Duration = Duration::from_secs(600);
/// For git to remove its lock files once it is told to stop.
const GRACE: Duration = Duration::from_secs(2);
const COMPLAINT_BYTES: u64 = 600;

const UNATTENDED: [(&str, &str); 6] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_EDITOR", "false"),
    ("LC_ALL", "C"),
];
/// Set when the node was started from a git hook; they would aim git at another repository.
const REDIRECTIONS: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

pub(crate) struct Git {
    command: Command,
    verb: &'static str,
    limit: Duration,
    in_operands: bool,
}

impl Git {
    /// `words` are the subcommand and its options. Being static, they hold no outside text.
    pub fn new(repository: &Path, words: &[&'static str]) -> Self {
        let mut command = Command::new("git");
        command.arg("-C").arg(repository).args(words).envs(UNATTENDED);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        for variable in REDIRECTIONS {
            command.env_remove(variable);
        }
        // SAFETY: setsid is async-signal-safe. With no terminal, ssh cannot ask for a password.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        let verb = words.first().copied().unwrap_or_default();
        Self { command, verb, limit: USUAL_LIMIT, in_operands: false }
    }

    /// Text that git cannot take for an option.
    pub fn operand(mut self, operand: impl AsRef<OsStr>) -> Self {
        if !std::mem::replace(&mut self.in_operands, true) {
            self.command.arg("--");
        }
        self.command.arg(operand);
        self
    }

    pub fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Git keeps this empty, locked file open, so the lock lasts as long as git does, even if the
    /// node dies first.
    pub fn holding(mut self, lock: File) -> Self {
        self.command.stdin(lock);
        self
    }

    pub async fn run(mut self) -> Result<()> {
        // Not a pipe, which a hook's background process could hold open.
        let mut complaints = tempfile::tempfile().attempting("make a temporary file")?;
        self.command.stderr(complaints.try_clone().attempting("share a temporary file")?);
        let mut child = match self.command.spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Failure::new(Code::NotFound, "git is not on this machine's PATH")
                    .hint("install git"));
            }
            spawned => spawned.attempting("run git")?,
        };
        if let Ok(status) = timeout(self.limit, child.wait()).await {
            let status = status.attempting("wait for git")?;
            if status.success() {
                return Ok(());
            }
            let cause = last_words(&mut complaints).unwrap_or_else(|| status.to_string());
            return Err(Failure::new(Code::Failed, format!("git {} failed: {cause}", self.verb)));
        }
        for signal in [Signal::TERM, Signal::KILL] {
            if let Some(group) = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
                let _ = kill_process_group(group, signal);
                let _ = timeout(GRACE, child.wait()).await;
            }
        }
        let message = format!("git {} did not finish in {:?}", self.verb, self.limit);
        Err(Failure::new(Code::TimedOut, message))
    }
}

fn last_words(complaints: &mut File) -> Option<String> {
    let start = complaints.metadata().ok()?.len().saturating_sub(COMPLAINT_BYTES);
    complaints.seek(SeekFrom::Start(start)).ok()?;
    let mut tail = Vec::new();
    complaints.take(COMPLAINT_BYTES).read_to_end(&mut tail).ok()?;
    let line = text::one_line(&String::from_utf8_lossy(&tail), tail.len());
    Some(line).filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repos::scratch::Scratch;

    #[tokio::test]
    async fn an_operand_is_never_an_option() {
        let repo = Scratch::new();
        let said = Git::new(&repo.path, &["add"]).operand("--all").run().await.unwrap_err();
        assert!(said.message.contains("pathspec '--all' did not match"), "{said}");
    }

    #[tokio::test]
    async fn git_waits_neither_for_an_editor_nor_past_its_limit() {
        let repo = Scratch::new();
        repo.git(&["config", "core.editor", "sleep 600 #"]);
        repo.git(&["config", "alias.hang", "!sleep 600"]);
        let edit = Git::new(&repo.path, &["commit", "--amend"]).run().await;
        assert_eq!(edit.unwrap_err().code, Code::Failed);
        let hang = Git::new(&repo.path, &["hang"]).within(Duration::from_millis(50)).run().await;
        assert_eq!(hang.unwrap_err().code, Code::TimedOut);
    }
}
