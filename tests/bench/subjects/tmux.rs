//! tmux, with a window for each pane, attached directly or through ssh or mosh.

use std::path::{Path, PathBuf};
use std::process::Command;

use muster_rig::{Run, Sshd};

use super::{Driver, Site};
use crate::client::{COLUMNS, ROWS};

/// On the host's own `/run`.
const SOCKET: &str = "/run/tmux";

pub struct Tmux {
    program: PathBuf,
    route: Route,
}

enum Route {
    Local,
    Ssh(Sshd),
    Mosh(Sshd),
}

impl Tmux {
    pub fn local(program: &Path) -> Self {
        Self { program: program.to_owned(), route: Route::Local }
    }

    pub fn over_ssh(program: &Path, site: &Site) -> Self {
        Self { program: program.to_owned(), route: Route::Ssh(Sshd::start(&site.host)) }
    }

    pub fn over_mosh(program: &Path, site: &Site) -> Self {
        Self { program: program.to_owned(), route: Route::Mosh(Sshd::start(&site.host)) }
    }

    fn command(&self, site: &Site, args: &[&str]) -> Command {
        let mut command = site.host.command(&self.program);
        command.args(["-S", SOCKET]).args(args);
        command
    }
}

impl Driver for Tmux {
    fn start(&mut self, site: &Site, scripts: &[PathBuf]) -> Command {
        site.host.write(".tmux.conf", "set -g history-limit 10000\n");
        // The status line takes a row.
        let (columns, rows) = (COLUMNS.to_string(), (ROWS - 1).to_string());
        self.command(site, &["new-session", "-d", "-x", &columns, "-y", &rows, "sh"])
            .arg(&scripts[0])
            .run()
            .ok();
        for script in &scripts[1..] {
            self.command(site, &["new-window", "-d", "sh"]).arg(script).run().ok();
        }
        self.attach(site)
    }

    fn attach(&self, site: &Site) -> Command {
        let program = self.program.to_string_lossy();
        let attach = [&program, "-u", "-S", SOCKET, "attach"];
        match &self.route {
            Route::Local => self.command(site, &["attach"]),
            Route::Ssh(sshd) => {
                let mut ssh = sshd.login_from(site.laptop());
                ssh.args(["-t", &shell_words::join(attach)]);
                ssh
            }
            Route::Mosh(sshd) => {
                let mut mosh = site.laptop().command("mosh");
                mosh.args(["--ssh", &shell_words::join(["ssh", "-F", sshd.config()])]);
                mosh.args([&site.host.address().to_string(), "--"]).args(attach);
                mosh
            }
        }
    }

    fn list_panes(&self, site: &Site) -> Command {
        self.command(site, &["list-panes", "-a"])
    }

    fn pids(&self, site: &Site) -> Vec<u32> {
        site.pids_running(&self.program)
    }

    fn read_history(&self, site: &Site) -> Option<Command> {
        Some(self.command(site, &["capture-pane", "-p", "-S", "-"]))
    }
}
