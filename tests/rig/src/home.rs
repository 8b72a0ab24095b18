//! One install of Muster on a scratch host, used through its binary.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::process::finish;
use crate::{Daemon, Host, Output, Run, Terminal, wait_for_value};

/// Runs `muster down --kill` on drop.
pub struct Home {
    host: Host,
    binary: PathBuf,
    dir: Option<PathBuf>,
}

impl Home {
    /// An install whose `MUSTER_HOME` is `~/NAME`. A host can have many.
    pub fn new(binary: impl Into<PathBuf>, host: &Host, name: &str) -> Self {
        Self { host: host.clone(), binary: binary.into(), dir: Some(host.path(name)) }
    }

    /// The install in the host's XDG folders, which is the one an ssh login uses.
    pub fn in_default_folders(binary: impl Into<PathBuf>, host: &Host) -> Self {
        Self { host: host.clone(), binary: binary.into(), dir: None }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// `MUSTER_HOME`. The rig does not create it.
    pub fn dir(&self) -> &Path {
        self.dir.as_deref().expect("this install has no MUSTER_HOME")
    }

    /// Another install of the same binary on the same host.
    pub fn sibling(&self, name: &str) -> Self {
        Self::new(&self.binary, &self.host, name)
    }

    /// `muster ARGS`, to adjust and then give to [`Run`], [`Host::spawn`] or [`Terminal::start`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.host.command(&self.binary);
        command.args(args).envs(self.dir.iter().map(|dir| ("MUSTER_HOME", dir)));
        command
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).run()
    }

    /// Requires success, and returns stdout less its trailing white space.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).ok()
    }

    /// Adds `--json`, requires success, and returns the value.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        let output = self.run(&with_json(args));
        assert!(output.status.success(), "expected success from {output:?}");
        output.json()
    }

    /// Requires a refusal, which a panic or a signal is not.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> Output {
        let output = self.run(args);
        assert!(
            !matches!(output.code(), None | Some(0 | 101)),
            "expected a refusal from {output:?}"
        );
        output
    }

    /// Adds `--json`, requires a refusal, and returns its `error`: `{"code", "message"}`.
    #[track_caller]
    pub fn error(&self, args: &[&str]) -> Value {
        let output = self.fails(&with_json(args));
        let error = output.json()["error"].take();
        assert!(error.is_object(), "expected an error object from {output:?}");
        error
    }

    /// Repeats a `--json` command, through failures too, until `accept` takes its value.
    #[track_caller]
    pub fn wait_for_json(
        &self,
        what: &str,
        args: &[&str],
        mut accept: impl FnMut(&Value) -> bool,
    ) -> Value {
        let args = with_json(args);
        wait_for_value(
            what,
            || self.run(&args),
            |output| output.status.success() && accept(&output.json()),
        )
        .json()
    }

    /// The pid of this install's `coordinator`, `node` or `keeper`.
    #[track_caller]
    pub fn pid(&self, role: &str) -> u32 {
        let status = self.json(&["status"]);
        match status[role]["pid"].as_u64().and_then(|pid| pid.try_into().ok()) {
            Some(pid) => pid,
            None => panic!("no {role} is running: {status}"),
        }
    }

    /// Starts a command that stays in the foreground, such as `coordinator` or `events`.
    pub fn spawn(&self, args: &[&str]) -> Daemon {
        self.host.spawn(&mut self.command(args))
    }

    /// Starts a command in a 120x40 terminal. With no arguments that is the TUI.
    pub fn terminal(&self, args: &[&str]) -> Terminal {
        Terminal::start(self.command(args), 120, 40)
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // After a failure Muster may be hung; the host ends whatever is left either way.
        if !std::thread::panicking() {
            finish(&mut self.command(&["down", "--kill"]), b"");
        }
    }
}

/// The flag goes before any `--`, after which it would be the pane command's.
fn with_json<'a>(args: &[&'a str]) -> Vec<&'a str> {
    let mut args = args.to_vec();
    args.insert(args.iter().position(|arg| *arg == "--").unwrap_or(args.len()), "--json");
    args
}
