//! What is measured, and how each is driven. All keep their defaults, but for 10,000 lines of history.

mod bare;
mod muster;
mod tmux;
mod zellij;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use muster_rig::{Host, Need, find_program, tools_dir};

use crate::link::{Link, TUN};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Subject {
    Bare,
    Tmux,
    Zellij,
    #[value(name = "ssh+tmux")]
    SshTmux,
    #[value(name = "mosh+tmux")]
    MoshTmux,
    Muster,
}

pub trait Driver {
    /// Runs each script in a pane of the terminal's size, and returns the client that shows only the first.
    fn start(&mut self, site: &Site, scripts: &[PathBuf]) -> Command;
    /// Another client for the same panes.
    fn attach(&self, site: &Site) -> Command;
    fn list_panes(&self, site: &Site) -> Command;
    /// The subject's own processes on the panes' host.
    fn pids(&self, site: &Site) -> Vec<u32>;
    /// Prints the first pane's history and screen, where the subject can.
    fn read_history(&self, _site: &Site) -> Option<Command> {
        None
    }
    /// Before `start`: show no key until the pane has echoed it.
    fn forbid_prediction(&self) {}
}

/// The host of the panes and, for a remote measure, the client's host and the link to it.
pub struct Site {
    pub host: Host,
    pub remote: Option<(Host, Link)>,
}

impl Site {
    pub fn local() -> Self {
        Self { host: Host::new("panes"), remote: None }
    }

    pub fn remote() -> Self {
        let (host, laptop) = (Host::new("panes"), Host::new("laptop"));
        let link = Link::between(&laptop, &host);
        Self { host, remote: Some((laptop, link)) }
    }

    pub fn laptop(&self) -> &Host {
        &self.remote.as_ref().expect("a remote site").0
    }

    pub fn link(&self) -> &Link {
        &self.remote.as_ref().expect("a remote site").1
    }

    fn pids_running(&self, program: &Path) -> Vec<u32> {
        let runs_it =
            |pid: &u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe == program);
        self.host.pids().into_iter().filter(runs_it).collect()
    }
}

impl Subject {
    /// The real path of the program that holds this subject's panes, or what is missing.
    pub fn program(self, muster: &Path, remote: bool) -> Result<PathBuf, String> {
        let peer = |name: &str| {
            let installed =
                Some(tools_dir().join("peers/bin").join(name)).filter(|path| path.is_file());
            installed.or_else(|| find_program(name)).ok_or_else(|| name.to_owned())
        };
        let with =
            |needs: &[Need]| needs.iter().find_map(|need| need.missing()).map_or(Ok(()), Err);
        if remote && File::options().read(true).write(true).open(TUN).is_err() {
            return Err(format!("{TUN} for the remote measures"));
        }
        let program = match self {
            Self::Bare => peer("true"),
            Self::Tmux => peer("tmux"),
            Self::Zellij => peer("zellij"),
            Self::SshTmux => with(&[Need::Ssh]).and(peer("tmux")),
            Self::MoshTmux => with(&[Need::Ssh, Need::Program("mosh")]).and(peer("tmux")),
            Self::Muster => Ok(muster.to_owned()),
        }?;
        program.canonicalize().map_err(|_| program.display().to_string())
    }

    pub fn driver(self, program: &Path, site: &Site) -> Box<dyn Driver> {
        match self {
            Self::Bare => Box::new(bare::Bare::new(program)),
            Self::Tmux => Box::new(tmux::Tmux::local(program)),
            Self::Zellij => Box::new(zellij::Zellij::new(program)),
            Self::SshTmux => Box::new(tmux::Tmux::over_ssh(program, site)),
            Self::MoshTmux => Box::new(tmux::Tmux::over_mosh(program, site)),
            Self::Muster => Box::new(muster::Muster::new(program, site)),
        }
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        crate::write_name(self, f)
    }
}
