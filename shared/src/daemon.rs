//! Starting, finding and stopping a home's long-lived processes.
//!
//! Locks and signals, not the protocol, so that any version can stop or reload any other.

use std::{
    env,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
    time::{Duration, Instant},
};

use rustix::{
    fs::{FlockOperation, fcntl_lock},
    process::{Flock, FlockType, Pid, Signal, fcntl_getlk, kill_process},
};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{self as signals, SignalKind};

use crate::{
    Code, Context, Failure, Home, Result,
    home::{HOME_VARIABLE, PANE_VARIABLE, SOCKET_VARIABLE, read_json},
};

const PATIENCE: Duration = Duration::from_secs(60);
/// Panes inherit this, and some programs crawl under a much higher limit.
const OPEN_FILES: u64 = 16_384;
const POLL: Duration = Duration::from_millis(3);

/// The path this program was started from, which after an upgrade holds the new binary.
pub fn program() -> Result<&'static Path> {
    static PROGRAM: OnceLock<std::io::Result<PathBuf>> = OnceLock::new();
    PROGRAM.get_or_init(env::current_exe).as_deref().attempting("find this program's file")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daemon {
    Coordinator,
    Node,
    Keeper,
}

/// What a daemon is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Stop,
    /// A node closes every pane first.
    StopAndKill,
    Reload,
}

/// How the latest start or reload ended.
#[derive(PartialEq, Serialize, Deserialize)]
struct Report {
    pid: u32,
    nonce: u64,
    failure: Option<Failure>,
}

impl Daemon {
    /// Also the subcommand that runs it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Coordinator => "coordinator",
            Self::Node => "node",
            Self::Keeper => "keeper",
        }
    }

    fn file(self, home: &Home, extension: &str) -> PathBuf {
        home.run(self.name()).with_extension(extension)
    }

    /// Never ask this of the calling process itself: closing the file would release its lock.
    pub fn pid(self, home: &Home) -> Option<u32> {
        let lock = File::open(self.file(home, "lock")).ok()?;
        let holder = fcntl_getlk(&lock, &Flock::from(FlockType::WriteLock)).ok()??;
        u32::try_from(holder.pid?.as_raw_pid()).ok()
    }

    /// Makes this process the home's only daemon of this kind, until the claim is dropped.
    pub fn claim(self, home: &Home) -> Result<Claim> {
        home.create()?;
        program()?;
        let path = self.file(home, "lock");
        let lock = File::create(&path).attempting(format_args!("open {}", path.display()))?;
        fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive).map_err(|_| {
            let folder = home.state_folder().display();
            Failure::new(Code::Conflict, format!("a {} already runs in {folder}", self.name()))
                .hint("stop it with `muster down`, or set MUSTER_HOME to another folder")
        })?;
        Ok(Claim { _lock: lock, report: self.file(home, "report") })
    }

    /// The command that runs this daemon; pass it to [`Self::start`] or [`Self::spawn`].
    pub fn command(self) -> Result<Command> {
        let mut command = Command::new(program()?);
        command.arg(self.name());
        Ok(command)
    }

    /// Runs `command` in a session of its own, so that it outlives this terminal or login.
    pub fn spawn(self, home: &Home, mut command: Command) -> Result<std::process::Child> {
        home.create()?;
        let path = home.log(self.name());
        let log = File::options().create(true).append(true).open(&path);
        let log = log.attempting(format_args!("open {}", path.display()))?;
        if env::var_os(HOME_VARIABLE).is_some_and(|value| !value.is_empty()) {
            command.env(HOME_VARIABLE, home.state_folder());
        }
        // Started from a pane, it is still no part of that pane.
        command.env_remove(PANE_VARIABLE).env_remove(SOCKET_VARIABLE);
        command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        // SAFETY: setsid is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        command.spawn().attempting(format_args!("start the {}", self.name()))
    }

    /// Returns once the daemon is ready, running `command` only if none runs. True if it did.
    pub async fn start(self, home: &Home, command: Command) -> Result<bool> {
        let earlier = self.report(home);
        let mut child = self.pid(home).is_none().then(|| self.spawn(home, command)).transpose()?;
        let outcome = self.poll(home, "start", || {
            let exited = child.as_mut().is_none_or(|child| !matches!(child.try_wait(), Ok(None)));
            let report = self.report(home);
            match self.pid(home) {
                Some(pid) => {
                    // One that ran already has outlived any failure, which was a refused reload.
                    let is_ready = |r: &Report| r.failure.is_none() || child.is_none();
                    report.filter(|r| r.pid == pid && is_ready(r)).map(|_| Ok(()))
                }
                None if exited => {
                    let failure = report.filter(|r| Some(r) != earlier.as_ref());
                    let failure = failure.and_then(|report| report.failure);
                    Some(Err(failure.unwrap_or_else(|| self.stuck(home, "start"))))
                }
                None => None,
            }
        });
        outcome.await?;
        let started = child.is_some();
        if let Some(mut child) = child {
            // Whoever started it may run for days, and should not collect a zombie.
            std::thread::spawn(move || child.wait());
        }
        Ok(started)
    }

    /// Returns once the order has been carried out. False if the daemon was not running.
    pub async fn order(self, home: &Home, order: Order) -> Result<bool> {
        let Some(pid) = self.pid(home) else {
            if order != Order::Reload {
                // It may have just crashed, and must not be brought back.
                let _ = fs::remove_file(self.file(home, "report"));
            }
            return Ok(false);
        };
        let earlier = self.report(home);
        let signal = match order {
            Order::Stop => Signal::TERM,
            Order::StopAndKill => Signal::USR2,
            Order::Reload => Signal::USR1,
        };
        if let Some(target) = Pid::from_raw(pid.cast_signed()) {
            kill_process(target, signal).attempting(format_args!("signal the {}", self.name()))?;
        }
        if order == Order::Reload {
            let reloaded = || {
                let report = self.report(home).filter(|report| Some(report) != earlier.as_ref())?;
                Some(report.failure.map_or(Ok(()), Err))
            };
            self.poll(home, "reload", reloaded).await?;
        } else {
            self.poll(home, "stop", || (self.pid(home) != Some(pid)).then_some(Ok(()))).await?;
        }
        Ok(true)
    }

    /// False once it was told to stop while it was not running, or its home was deleted.
    pub fn is_wanted(self, home: &Home) -> bool {
        self.file(home, "report").exists()
    }

    /// Returns once no such daemon runs.
    pub async fn gone(self, home: &Home) -> Result<()> {
        self.poll(home, "stop", || self.pid(home).is_none().then_some(Ok(()))).await
    }

    fn report(self, home: &Home) -> Option<Report> {
        read_json(&self.file(home, "report")).ok()?
    }

    async fn poll(
        self,
        home: &Home,
        verb: &str,
        mut outcome: impl FnMut() -> Option<Result<()>>,
    ) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Some(outcome) = outcome() {
                return outcome;
            }
            tokio::time::sleep(POLL).await;
        }
        Err(self.stuck(home, verb))
    }

    fn stuck(self, home: &Home, verb: &str) -> Failure {
        Failure::new(Code::Failed, format!("the {} did not {verb}", self.name()))
            .hint(format!("its log is {}", home.log(self.name()).display()))
    }
}

/// Held by a running daemon.
pub struct Claim {
    _lock: File,
    report: PathBuf,
}

impl Claim {
    /// Tells whoever started or reloaded the daemon how that went, and passes the outcome on.
    pub fn report<T>(&self, outcome: Result<T>) -> Result<T> {
        let failure = outcome.as_ref().err().cloned();
        let report = Report { pid: std::process::id(), nonce: fastrand::u64(..), failure };
        let json = serde_json::to_vec(&report).attempting("encode a report")?;
        // Readers retry until the file parses, so it needs no rename.
        fs::write(&self.report, json)
            .attempting(format_args!("write {}", self.report.display()))?;
        outcome
    }
}

/// The daemon's end of [`Daemon::order`]. Make it before the claim, which invites signals.
pub struct Orders([signals::Signal; 5]);

impl Orders {
    pub fn listen() -> Result<Self> {
        let listen = |kind| signals::signal(kind).attempting("listen for signals");
        Ok(Self([
            listen(SignalKind::terminate())?,
            listen(SignalKind::interrupt())?,
            listen(SignalKind::hangup())?,
            listen(SignalKind::user_defined2())?,
            listen(SignalKind::user_defined1())?,
        ]))
    }

    pub async fn next(&mut self) -> Order {
        let [terminate, interrupt, hangup, kill, reload] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => Order::Stop,
            _ = interrupt.recv() => Order::Stop,
            _ = hangup.recv() => Order::Stop,
            _ = kill.recv() => Order::StopAndKill,
            _ = reload.recv() => Order::Reload,
        }
    }
}

/// Fails unless `program` is a Muster that runs here. Ask before giving up a working process.
pub async fn check_runs(program: &Path) -> Result<()> {
    let mut command = tokio::process::Command::new(program);
    let run = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let cause = match tokio::time::timeout(PATIENCE / 2, run).await {
        Ok(Ok(output)) if output.status.success() && output.stdout.starts_with(b"muster ") => {
            return Ok(());
        }
        Ok(Ok(output)) => format!("`--version` ended with {}", output.status),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "`--version` never ended".to_owned(),
    };
    Err(Failure::new(Code::Failed, format!("{} does not run: {cause}", program.display()))
        .hint("the running version carries on; install a working binary and try again"))
}

/// Replaces this process with `command`, keeping the pid. Returns only if that fails.
pub fn exec(mut command: Command) -> Failure {
    Failure::new(Code::Failed, format!("could not run the new binary: {}", command.exec()))
}

/// What every daemon does first: logs go to stderr, and it may hold a file for each of many panes.
pub fn prepare_process() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let level = env::var("MUSTER_LOG").ok().and_then(|level| level.parse().ok());
    let logs = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
    logs.with_max_level(level.unwrap_or(tracing::Level::INFO)).init();
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|files| files.max(OPEN_FILES.min(maximum.unwrap_or(OPEN_FILES))));
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current, maximum }) {
        tracing::warn!("could not raise the limit on open files: {error}");
    }
}
