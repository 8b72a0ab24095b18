//! A subject started afresh, with one visible pane that takes orders and any number of hidden ones.

use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use muster_rig::Host;

use crate::client::{Client, MARKS};
use crate::corpus::Text;
use crate::subjects::{Driver, Site};
use crate::usage;

pub struct Session {
    pub client: Client,
    pub driver: Box<dyn Driver>,
    pub site: Site,
    marks: RangeInclusive<char>,
    /// Each hidden pane waits for a line from this FIFO, so that none starts while sizes are still changing.
    gate: File,
    hidden: usize,
}

impl Session {
    /// `hidden` holds a shell command for each hidden pane. They run after [`Session::release_hidden`].
    pub fn start(site: Site, mut driver: Box<dyn Driver>, hidden: &[String]) -> Self {
        let host = &site.host;
        host.sh("mkdir pids; mkfifo gate");
        let gate =
            File::options().read(true).write(true).open(host.path("gate")).expect("open a FIFO");
        let mut marks = MARKS;
        let ready = marks.next().expect("a mark");
        // An order is a file, so that it costs one key to give, whatever the link.
        let visible =
            format!("trap : INT; stty -echo; echo {ready}; while read -r _; do . ./order; done");
        let bodies = std::iter::once(visible)
            .chain(hidden.iter().map(|command| format!("read -r _ <gate; {command}")));
        let script = |(number, body)| {
            host.add_script(
                &format!("pane{number}"),
                &format!("cd; echo $$ >pids/{number}; {body}"),
            )
        };
        let scripts: Vec<_> = bodies.enumerate().map(script).collect();

        let mut client = Client::start(driver.start(&site, &scripts));
        client.wait_for(ready);
        client.read_until("every pane to start", |_| count_files(host, "pids") == scripts.len());
        let mut session = Self { client, driver, site, marks, gate, hidden: hidden.len() };
        session.settle();
        session
    }

    pub fn next_mark(&mut self) -> char {
        self.marks.next().expect("a session has marks to spare")
    }

    /// Runs a shell command in the visible pane, in `$HOME`. Returns when Enter went down.
    pub fn order(&mut self, command: &str) -> Instant {
        self.site.host.write("order", command);
        self.client.press('\r')
    }

    pub fn release_hidden(&mut self) {
        self.gate.write_all(&b"\n".repeat(self.hidden)).expect("write to a FIFO");
    }

    pub fn hidden_pids(&self) -> Vec<u32> {
        let pid = |number| {
            fs::read_to_string(self.site.host.path(format!("pids/{number}")))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        (1..=self.hidden).map(|number| pid(number).expect("a pane's pid")).collect()
    }

    /// The subject's own processes, its client among them.
    pub fn pids(&self) -> Vec<u32> {
        self.driver.pids(&self.site)
    }

    /// Writes `lines` of `text` where the panes can read it. Returns the file's name and megabytes.
    pub fn text_file(&self, text: Text, lines: usize) -> (&'static str, f64) {
        let contents = text.lines(lines);
        self.site.host.write(text.name(), &contents);
        (text.name(), contents.len() as f64 / 1e6)
    }

    /// Waits, for ten seconds at most, until the subject has no work left over. That work is still charged to it.
    pub fn settle(&mut self) {
        const STEP: Duration = Duration::from_millis(200);
        let pids = self.pids();
        for _ in 0..50 {
            let before = usage::cpu_seconds(&pids);
            self.client.read_for(STEP);
            if usage::cpu_seconds(&pids) - before < STEP.as_secs_f64() / 10.0 {
                return;
            }
        }
    }
}

pub fn count_files(host: &Host, folder: &str) -> usize {
    fs::read_dir(host.path(folder)).map_or(0, Iterator::count)
}
