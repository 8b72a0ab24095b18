//! Hostile output, stuck programs and stuck viewers: memory stays bounded and other panes answer.

use muster_rig::{Home, Signal, needs, signal};

use crate::wait_for_text;

struct Bench {
    home: Home,
    shell: String,
}

impl Bench {
    fn new() -> Self {
        let home = crate::home("alpha");
        home.ok(&["up"]);
        let shell = home.ok(&["pane", "new", "--", "sh"]);
        Self { home, shell }
    }

    fn run(&self, size: &str, script: &str) -> String {
        self.home.ok(&[
            "pane",
            "new",
            "--size",
            size,
            "--",
            "sh",
            "-c",
            &format!("stty -echo; {script}; exec sleep 600"),
        ])
    }

    /// Another pane still answers, and no daemon has ever held more than `megabytes` of its own.
    #[track_caller]
    fn is_healthy(&self, megabytes: u64) {
        let number = fastrand::u32(..);
        self.home.ok(&["pane", "send", &self.shell, &format!("echo is $(({number}))."), "--enter"]);
        wait_for_text(&self.home, &self.shell, &format!("is {number}."));
        for role in ["coordinator", "node", "keeper"] {
            let peak = peak_megabytes(self.home.pid(role));
            assert!(peak < megabytes, "the {role} reached {peak} MB");
        }
    }
}

fn peak_megabytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kilobytes = |field: &str| -> u64 {
        status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    };
    (kilobytes("VmHWM:") - kilobytes("RssFile:")) / 1000
}

#[test]
fn noise_a_huge_line_and_an_endless_title() {
    needs!();
    let bench = Bench::new();
    let finished = r"printf '\030\033\\\033cfinished'";
    for script in [
        "head -c 20000000 /dev/urandom",
        r"head -c 100000000 /dev/zero | tr '\0' x",
        r"printf '\033]0;'; head -c 100000000 /dev/zero | tr '\0' x",
    ] {
        let pane = bench.run("120x40", &format!("{script}; {finished}"));
        bench.is_healthy(60);
        wait_for_text(&bench.home, &pane, "finished");
    }
    bench.is_healthy(60);
}

#[test]
fn the_smallest_and_largest_sizes() {
    needs!();
    let bench = Bench::new();
    for (size, other) in [("1x1", "1000x500"), ("1000x500", "1x1")] {
        let pane = bench.run(size, "yes 日本語 text | head -n 20000; printf '!'");
        wait_for_text(&bench.home, &pane, "!");
        bench.home.ok(&["pane", "resize", &pane, other]);
        assert!(bench.home.ok(&["pane", "read", &pane, "--history"]).contains('!'));
    }
    assert_eq!(bench.home.run(&["pane", "new", "--size", "1001x500"]).code(), Some(2));
    bench.is_healthy(80);
}

#[test]
fn a_huge_paste_waits_for_a_program_that_is_not_reading() {
    needs!();
    let bench = Bench::new();
    bench.home.host().sh("mkfifo gate");
    let pane = bench.run("80x24", "stty raw; echo stuck; read _ <gate; head -c 10000000 | tr -d x | wc -c | sed 's/$/ others/'");
    let tui = bench.home.terminal(&["--pane", &pane]);
    tui.wait_for("stuck");
    tui.paste(&"x".repeat(10_000_000));
    bench.is_healthy(100);
    bench.home.host().sh("echo >gate");
    tui.wait_for("0 others");
    bench.is_healthy(100);
}

#[test]
fn a_viewer_that_stops_reading_neither_stalls_nor_swells_anything() {
    needs!();
    let bench = Bench::new();
    let pane = bench.run("120x40", "echo ready; read _; seq 6000000; echo finished");
    let tui = bench.home.terminal(&["--pane", &pane]);
    tui.wait_for("ready");
    signal(tui.pid(), Signal::STOP);
    bench.home.ok(&["pane", "keys", &pane, "enter"]);
    wait_for_text(&bench.home, &pane, "finished");
    bench.is_healthy(40);
    signal(tui.pid(), Signal::CONT);
    tui.wait_for("finished");
}

#[test]
fn a_thousand_panes_survive_a_reload() {
    needs!();
    let bench = Bench::new();
    let create = r#""method":"pane.create","params":{"command":["sh","-c","seq 100; exec cat"]}}"#;
    let muster = crate::MUSTER;
    bench
        .home
        .host()
        .write("calls", (0..250).map(|id| format!("{{\"id\":{id},{create}\n")).collect::<String>());
    let home = bench.home.dir().display();
    assert_eq!(
        bench.home.host().sh(&format!(
            "for _ in 1 2 3 4; do MUSTER_HOME='{home}' '{muster}' api <calls; done | grep -c result"
        )),
        "1000"
    );
    bench.home.ok(&["reload"]);
    let panes = bench.home.json(&["pane", "list"]);
    let running: Vec<_> =
        panes.as_array().unwrap().iter().filter(|pane| pane["running"] == true).collect();
    assert_eq!(running.len(), 1001);
    let other =
        running.iter().map(|pane| pane["id"].as_str().unwrap()).find(|id| *id != bench.shell);
    wait_for_text(&bench.home, other.unwrap(), "99\n100");
    bench.is_healthy(150);
}
