//! The measures, their sizes, and the figures they give.

mod agents;
mod cost;
mod latency;
mod remote;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::corpus::Text;
use crate::session::Session;
use crate::subjects::{Site, Subject};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Measure {
    Throughput,
    Memory,
    Echo,
    EchoFlood,
    Replay,
    Idle,
    List,
    Attach,
    Hook,
    States,
    WanEcho,
    WanInterrupt,
    WanBytes,
    WanCut,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Figure {
    Throughput(Text),
    CpuPerMb(Text),
    MemoryEmpty,
    MemoryPerPane,
    LinesKept,
    EchoP50,
    EchoP99,
    FloodEchoP50,
    FloodEchoP99,
    FloodRate,
    ReplayCpu,
    ReplayRate,
    IdleWakeUps,
    IdleCpu,
    List,
    Attach,
    Hook,
    HookRatio,
    StateDelay(&'static str),
    WanEchoP50,
    WanEchoP99,
    WanInterrupt,
    WanBytes,
    WanRecovery,
}

pub type Figures = Vec<(Figure, f64)>;

#[derive(Clone, Copy)]
pub struct Scale {
    panes: usize,
    history_lines: usize,
    cat_lines: usize,
    keys: usize,
    /// How many times a slow step is repeated; quick steps are repeated a multiple of this.
    samples: usize,
    warm_up: Duration,
    /// How long a steady state is watched, and a link stays cut.
    window: Duration,
}

impl Scale {
    pub const FULL: Self = Self {
        panes: 30,
        history_lines: 10_000,
        cat_lines: 120_000,
        keys: 300,
        samples: 5,
        warm_up: Duration::from_secs(2),
        window: Duration::from_secs(10),
    };
    pub const QUICK: Self = Self {
        panes: 3,
        history_lines: 500,
        cat_lines: 2000,
        keys: 10,
        samples: 1,
        warm_up: Duration::from_millis(300),
        window: Duration::from_secs(1),
    };
}

/// One measure of one subject.
pub struct Trial {
    pub subject: Subject,
    pub program: PathBuf,
    pub scale: Scale,
    pub recordings: PathBuf,
}

impl Trial {
    fn local(&self, hidden: &[String]) -> Session {
        let site = Site::local();
        let driver = self.subject.driver(&self.program, &site);
        Session::start(site, driver, hidden)
    }

    fn local_without_prediction(&self, hidden: &[String]) -> Session {
        let site = Site::local();
        let driver = self.subject.driver(&self.program, &site);
        driver.forbid_prediction();
        Session::start(site, driver, hidden)
    }

    fn remote(&self) -> Session {
        let site = Site::remote();
        let driver = self.subject.driver(&self.program, &site);
        Session::start(site, driver, &[])
    }
}

impl Measure {
    pub fn is_remote(self) -> bool {
        matches!(self, Self::WanEcho | Self::WanInterrupt | Self::WanBytes | Self::WanCut)
    }

    pub fn applies_to(self, subject: Subject) -> bool {
        match subject {
            _ if matches!(self, Self::Hook | Self::States) => subject == Subject::Muster,
            Subject::Bare => {
                matches!(self, Self::Throughput | Self::Echo | Self::EchoFlood | Self::List)
            }
            Subject::Tmux | Subject::Zellij => !self.is_remote(),
            Subject::SshTmux | Subject::MoshTmux => self.is_remote(),
            Subject::Muster => true,
        }
    }

    pub fn take(self, trial: &Trial) -> Figures {
        match self {
            Self::Throughput => cost::throughput(trial),
            Self::Memory => cost::memory(trial),
            Self::Echo => latency::echo(trial),
            Self::EchoFlood => latency::echo_in_flood(trial),
            Self::Replay => cost::replay(trial),
            Self::Idle => cost::idle(trial),
            Self::List => latency::list(trial),
            Self::Attach => latency::attach(trial),
            Self::Hook => agents::hook(trial),
            Self::States => agents::states(trial),
            Self::WanEcho => remote::echo(trial),
            Self::WanInterrupt => remote::interrupt(trial),
            Self::WanBytes => remote::bytes(trial),
            Self::WanCut => remote::cut(trial),
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::write_name(self, f)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Throughput(text) => return write!(f, "`cat` {}, MB/s", text.name()),
            Self::CpuPerMb(text) => return write!(f, "`cat` {}, CPU ms per MB", text.name()),
            Self::MemoryEmpty => "Memory with one empty pane, MB",
            Self::MemoryPerPane => "Memory per full pane, MB",
            Self::LinesKept => "Lines kept by a full pane",
            Self::EchoP50 => "Echo p50, ms",
            Self::EchoP99 => "Echo p99, ms",
            Self::FloodEchoP50 => "Echo p50 beside four floods, ms",
            Self::FloodEchoP99 => "Echo p99 beside four floods, ms",
            Self::FloodRate => "The four floods, MB/s",
            Self::ReplayCpu => "Replaying agents, CPU %",
            Self::ReplayRate => "Replaying agents, kB/s in hidden panes",
            Self::IdleWakeUps => "Idle, wake-ups a second",
            Self::IdleCpu => "Idle, CPU %",
            Self::List => "List panes, ms",
            Self::Attach => "Attach to first text, ms",
            Self::Hook => "A hook call, ms",
            Self::HookRatio => "A hook call, in runs of `/bin/true`",
            Self::StateDelay(agent) => return write!(f, "Screen to state, {agent}, worst ms"),
            Self::WanEchoP50 => "Slow link: echo p50, ms",
            Self::WanEchoP99 => "Slow link: echo p99, ms",
            Self::WanInterrupt => "Slow link: ctrl+c in a flood, ms",
            Self::WanBytes => "Slow link: a streaming agent, kB/s",
            Self::WanRecovery => "Slow link: recovery after a cut, ms",
        })
    }
}

/// By nearest rank: the least sample that `fraction` of them do not exceed.
pub fn percentile(samples: &[f64], fraction: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() as f64 * fraction).ceil() as usize).saturating_sub(1)]
}

pub fn median(samples: &[f64]) -> f64 {
    percentile(samples, 0.5)
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
