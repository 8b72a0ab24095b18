//! A scratch machine: a name, a home folder, an environment, and a network that reaches nothing.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::namespaces::Namespaces;
use crate::needs::SYSTEM_PATH;
use crate::{Agents, Daemon, Run};

/// The one account on every host. It is uid 0 there, with the scratch folder as its home.
pub(crate) const USER: &str = "dev";
const SHELL: &str = "/bin/bash";
const LOG_LINES_SHOWN: usize = 60;

/// Clones are the same host. When the last one drops, every process on it is killed and its files are removed; if
/// the test is failing, the end of each `*.log` among them is printed first.
#[derive(Clone)]
pub struct Host(Arc<Parts>);

struct Parts {
    name: String,
    address: Ipv4Addr,
    variables: Mutex<BTreeMap<String, String>>,
    agents: OnceLock<Agents>,
    // Dropped in this order: processes end before their files go.
    namespaces: Namespaces,
    scratch: Scratch,
}

struct Scratch(TempDir);

impl Host {
    /// `name` is the host name, and so the name of its node.
    pub fn new(name: &str) -> Self {
        let scratch = tempfile::Builder::new()
            .prefix(&format!("rig-{name}-"))
            .tempdir()
            .expect("make a folder");
        let (home, etc) = (scratch.path().join("home"), scratch.path().join("etc"));
        let accounts = format!(
            "{USER}:*:0:0::{}:{SHELL}\nsshd:*:65534:65534::/run/sshd:/bin/false\n",
            home.display()
        );
        write(&etc.join("passwd"), accounts);
        write(&etc.join("hosts"), format!("127.0.0.1 localhost {name}\n::1 localhost\n"));
        write(
            &home.join(".gitconfig"),
            "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n",
        );
        fs::create_dir(home.join("tools")).expect("make a folder");

        let host = Self(Arc::new(Parts {
            name: name.to_owned(),
            address: Ipv4Addr::from_bits(Ipv4Addr::new(10, 77, 0, 0).to_bits() + next_number()),
            variables: Mutex::default(),
            agents: OnceLock::new(),
            namespaces: Namespaces::create(name, &etc),
            scratch: Scratch(scratch),
        }));
        host.set_env("PATH", &format!("{}:{SYSTEM_PATH}", host.path("tools").display()));
        host.set_env("LANG", "C.UTF-8");
        // `/run` is the host's own, while `/tmp` may hold the socket of somebody's real tmux.
        host.set_env("TMUX_TMPDIR", "/run");
        host
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Where hosts at the other end of a [`Cable`](crate::Cable) reach this one.
    pub fn address(&self) -> Ipv4Addr {
        self.0.address
    }

    /// `$HOME`.
    pub fn home_dir(&self) -> PathBuf {
        self.0.scratch.0.path().join("home")
    }

    /// A path under `$HOME`. It names the same file for the test as for the host's processes.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.home_dir().join(relative)
    }

    /// Writes a file under `$HOME`, making its folders.
    pub fn write(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        write(&path, contents);
        path
    }

    /// Sets a variable for later commands. An ssh login gets it only by reading `~/.profile`.
    pub fn set_env(&self, name: &str, value: &str) {
        let mut variables = self.0.variables.lock();
        variables.insert(name.to_owned(), value.to_owned());
        let exports = variables
            .iter()
            .map(|(name, value)| format!("export {name}={}\n", shell_words::quote(value)));
        self.write(".profile", exports.collect::<String>());
    }

    /// Puts an existing program on the host's `PATH`.
    pub fn link_program(&self, name: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path("tools").join(name)).expect("link a program");
    }

    /// Puts a `sh` script on the host's `PATH`.
    pub fn add_script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.path("tools").join(name);
        // Written by another process: a file open in this one can leak into a concurrent fork, and is then "busy".
        let mut install = self.command("sh");
        install.args(["-c", r#"cat >"$0" && chmod +x "$0""#]).arg(&path);
        install.run_with_input(format!("#!/bin/sh\n{body}\n").as_bytes()).ok();
        path
    }

    /// The real agents and their model server, set up on first use. Call it before starting whatever runs them.
    pub fn agents(&self) -> &Agents {
        self.0.agents.get_or_init(|| Agents::install(self))
    }

    /// A command that runs on this host, in `$HOME`, with the host's variables and no others.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.home_dir()).env_clear().env("HOME", self.home_dir());
        command
            .envs([("USER", USER), ("LOGNAME", USER), ("SHELL", SHELL)])
            .envs(self.0.variables.lock().iter());
        self.0.namespaces.door().admit(&mut command);
        command
    }

    /// Runs a script that must succeed, and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.command("sh").args(["-ec", script]).run().ok()
    }

    /// Starts one of this host's commands and leaves it running.
    pub fn spawn(&self, command: &mut Command) -> Daemon {
        let program = Path::new(command.get_program()).file_name().unwrap_or_default().display();
        let log = self.0.scratch.0.path().join(format!("{program}-{}.log", next_number()));
        Daemon::start(command, log)
    }

    /// Runs `work` with this host's network, to listen or connect there from the test itself.
    pub fn on_network<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.0.namespaces.door().on_network(work)
    }

    /// Every process on this host.
    pub fn pids(&self) -> Vec<u32> {
        self.0.namespaces.pids()
    }

    pub(crate) fn namespaces(&self) -> &Namespaces {
        &self.0.namespaces
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            show_logs(self.0.path());
        }
    }
}

fn show_logs(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
        if kind.is_dir() {
            show_logs(&path);
        } else if kind.is_file() && path.extension() == Some("log".as_ref()) {
            let bytes = fs::read(&path).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let lines: Vec<_> = text.lines().collect();
            eprintln!(
                "--- {}\n{}",
                path.display(),
                lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
            );
        }
    }
}

/// A number that nothing else in this process has had.
pub(crate) fn next_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, contents));
    written.unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
}
