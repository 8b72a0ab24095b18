//! Running commands to their end, keeping daemons, and signalling by pid.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::{fmt, fs, thread};

use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::{PATIENCE, wait_for_value, wait_until};

/// What a finished command left.
pub struct Output {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The exit code; `None` after a signal.
    pub fn code(&self) -> Option<i32> {
        self.status.code()
    }

    /// Requires success, and returns stdout less its trailing white space.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.status.success(), "expected success from {self:?}");
        self.stdout.trim_end().to_owned()
    }

    /// Stdout as one JSON value, whatever the status.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}) from {self:?}"),
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(f, "`{command}` ({status})\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

/// Runs a command to its end, or fails after [`PATIENCE`].
pub trait Run {
    #[track_caller]
    fn run_with_input(&mut self, input: &[u8]) -> Output;

    #[track_caller]
    fn run(&mut self) -> Output {
        self.run_with_input(b"")
    }
}

impl Run for Command {
    fn run_with_input(&mut self, input: &[u8]) -> Output {
        let command = describe(self);
        let Some(output) = finish(self, input) else {
            panic!("`{command}` did not end, or left a process holding its output");
        };
        let output = output.unwrap_or_else(|error| panic!("cannot run `{command}`: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Output {
            command,
            status: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

/// `None` if the command is still running after [`PATIENCE`]; its host ends it.
pub(crate) fn finish(
    command: &mut Command,
    input: &[u8],
) -> Option<std::io::Result<std::process::Output>> {
    let mut child =
        match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
            Ok(child) => child,
            Err(error) => return Some(Err(error)),
        };
    let (mut stdin, input) = (child.stdin.take().expect("piped"), input.to_vec());
    thread::spawn(move || stdin.write_all(&input));
    let (ended, end) = mpsc::sync_channel(1);
    thread::spawn(move || ended.send(child.wait_with_output()));
    end.recv_timeout(PATIENCE).ok()
}

pub(crate) fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    shell_words::join(words.map(|word| word.to_string_lossy()))
}

/// A process in the foreground, with stdout and stderr in one log. It is killed on drop.
#[must_use = "a daemon is killed when it is dropped"]
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub(crate) fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = fs::File::create(&log).expect("create a log");
        let spawned = command
            .stdin(Stdio::null())
            .stderr(file.try_clone().expect("dup"))
            .stdout(file)
            .spawn();
        let child =
            spawned.unwrap_or_else(|error| panic!("cannot run `{}`: {error}", describe(command)));
        Self { child, log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("read a log")).into_owned()
    }

    /// Waits until the log holds `text`, and returns the log.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        let look = || (is_running(self.pid()), self.log());
        let (_, log) = wait_for_value(&format!("{text:?} in a log"), look, |(runs, log)| {
            !runs || log.contains(text)
        });
        assert!(log.contains(text), "the daemon ended without logging {text:?}:\n{log}");
        log
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let look = || self.child.try_wait().expect("wait for a daemon");
        wait_for_value("a daemon to exit", look, Option::is_some).expect("accepted")
    }

    /// `kill -9`, returning once it is gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Whether the process exists and is no zombie.
pub fn is_running(pid: u32) -> bool {
    // A process whose first thread has ended holds its files until the last one has.
    let Ok(threads) = fs::read_dir(format!("/proc/{pid}/task")) else { return false };
    let mut stats =
        threads.flatten().filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    stats.any(|stat| {
        stat.rsplit_once(") ").is_some_and(|(_, fields)| !fields.starts_with(['Z', 'X']))
    })
}

#[track_caller]
pub fn signal(pid: u32, signal: Signal) {
    let target = i32::try_from(pid).ok().and_then(Pid::from_raw).expect("a pid");
    rustix::process::kill_process(target, signal).expect("signal a process");
}

/// `kill -9`, returning once the process is gone.
#[track_caller]
pub fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    wait_until(&format!("process {pid} to end"), || !is_running(pid));
}
