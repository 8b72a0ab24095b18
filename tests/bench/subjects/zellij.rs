//! zellij, with a tab for each pane and its two default bars in each tab.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{Driver, Site};
use crate::client::Client;

const SESSION: &str = "bench";

pub struct Zellij {
    program: PathBuf,
}

impl Zellij {
    pub fn new(program: &Path) -> Self {
        Self { program: program.to_owned() }
    }

    fn command(&self, site: &Site, args: &[&str]) -> Command {
        let mut command = site.host.command(&self.program);
        command.args(args).env("ZELLIJ_SOCKET_DIR", "/run/zellij").env("TMPDIR", "/run");
        command
    }

    /// Its first start compiles its plugins, and stays far larger for it than any later one.
    fn fill_plugin_cache(&self, site: &Site) {
        let compiled =
            || site.host.sh("find .cache/zellij -maxdepth 2 -type f -name '[0-9]*' | wc -l");
        let mut client = Client::start(self.command(site, &["--session", "warm-up"]));
        client.read_until("zellij to compile both bars", |_| {
            compiled().parse::<u32>().is_ok_and(|count| count >= 2)
        });
        client.read_for(Duration::from_millis(500));
        self.pids(site).into_iter().for_each(muster_rig::kill);
    }
}

impl Driver for Zellij {
    fn start(&mut self, site: &Site, scripts: &[PathBuf]) -> Command {
        let settings =
            "show_release_notes false\nshow_startup_tips false\nscroll_buffer_size 10000\n";
        site.host.write(".config/zellij/config.kdl", settings);
        self.fill_plugin_cache(site);

        let bar =
            |plugin| format!("pane size=1 borderless=true {{\nplugin location=\"{plugin}\"\n}}");
        let tab = |(number, script): (usize, &PathBuf)| {
            let (focus, above, below) = (number == 0, bar("tab-bar"), bar("status-bar"));
            format!("tab focus={focus} {{\n{above}\npane command={script:?}\n{below}\n}}\n")
        };
        let tabs: String = scripts.iter().enumerate().map(tab).collect();
        site.host.write("tabs.kdl", format!("layout {{\n{tabs}}}\n"));
        self.command(site, &["--session", SESSION, "--new-session-with-layout", "tabs.kdl"])
    }

    fn attach(&self, site: &Site) -> Command {
        self.command(site, &["attach", SESSION])
    }

    /// It cannot list panes, so this lists tabs.
    fn list_panes(&self, site: &Site) -> Command {
        self.command(site, &["--session", SESSION, "action", "query-tab-names"])
    }

    fn pids(&self, site: &Site) -> Vec<u32> {
        site.pids_running(&self.program)
    }
}
