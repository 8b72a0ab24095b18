//! No multiplexer: the limit that a PTY itself sets.

use std::path::{Path, PathBuf};
use std::process::Command;

use muster_rig::{PATIENCE, Pty};

use super::{Driver, Site};
use crate::client::{COLUMNS, ROWS};

pub struct Bare {
    does_nothing: PathBuf,
}

impl Bare {
    pub fn new(does_nothing: &Path) -> Self {
        Self { does_nothing: does_nothing.to_owned() }
    }
}

impl Driver for Bare {
    /// A hidden pane is a PTY whose output is thrown away.
    fn start(&mut self, site: &Site, scripts: &[PathBuf]) -> Command {
        for script in &scripts[1..] {
            let pty = Pty::open(COLUMNS, ROWS);
            let mut child = pty.spawn(site.host.command(script));
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while pty.read(&mut buffer, PATIENCE).is_some() {}
                child.wait()
            });
        }
        site.host.command(&scripts[0])
    }

    fn attach(&self, _site: &Site) -> Command {
        unreachable!("the attach measure does not apply to a bare PTY")
    }

    /// The cost of starting any program, which every subject's figure includes.
    fn list_panes(&self, site: &Site) -> Command {
        site.host.command(&self.does_nothing)
    }

    fn pids(&self, _site: &Site) -> Vec<u32> {
        Vec::new()
    }
}
