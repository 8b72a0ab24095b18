//! Muster through its full TUI. On a remote site the client joins the coordinator over QUIC.

use std::path::{Path, PathBuf};
use std::process::Command;

use muster_rig::Home;

use super::{Driver, Site};
use crate::client::{COLUMNS, ROWS};

pub struct Muster {
    program: PathBuf,
    laptop: Option<Home>,
    server: Home,
    visible_pane: String,
}

impl Muster {
    pub fn new(program: &Path, site: &Site) -> Self {
        Self {
            program: program.to_owned(),
            laptop: site.remote.as_ref().map(|(laptop, _)| Home::new(program, laptop, "muster")),
            server: Home::new(program, &site.host, "muster"),
            visible_pane: String::new(),
        }
    }

    fn client(&self) -> &Home {
        self.laptop.as_ref().unwrap_or(&self.server)
    }
}

impl Driver for Muster {
    fn start(&mut self, site: &Site, scripts: &[PathBuf]) -> Command {
        if let Some(laptop) = &self.laptop {
            self.server.ok(&["up", "--listen", &format!("{}:4433", site.host.address())]);
            laptop.ok(&["join", &self.server.ok(&["invite", "user", "--role", "admin"])]);
        } else {
            self.server.ok(&["up"]);
        }
        // The size of tmux's hidden windows.
        let size = format!("{COLUMNS}x{}", ROWS - 1);
        let open = |script: &PathBuf| {
            self.server.ok(&["pane", "new", "--size", &size, "--", &script.to_string_lossy()])
        };
        self.visible_pane = scripts.iter().map(open).collect::<Vec<_>>().swap_remove(0);
        self.attach(site)
    }

    fn attach(&self, _site: &Site) -> Command {
        self.client().command(&["--pane", &self.visible_pane])
    }

    fn list_panes(&self, _site: &Site) -> Command {
        self.client().command(&["pane", "list"])
    }

    fn pids(&self, site: &Site) -> Vec<u32> {
        let mut pids: Vec<u32> =
            serde_json::from_value(self.server.json(&["status"])["pids"].take()).expect("pids");
        pids.extend(site.pids_running(&self.program));
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    fn read_history(&self, _site: &Site) -> Option<Command> {
        Some(self.server.command(&["pane", "read", &self.visible_pane, "--history"]))
    }

    fn forbid_prediction(&self) {
        self.client().ok(&["config", "set", "ui.predict", "never"]);
    }
}
