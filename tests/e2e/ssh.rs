//! Machines installed over ssh, and people who come in through it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use muster_rig::{Cable, Home, Host, Sshd, is_running, kill, needs, wait_until};
use muster_shared::identity::Token;
use serde_json::{Value, json};

use crate::joining::{assert_refused, named, run_in_pane, wait_for_machine};

const WILDCARD: [&str; 2] = ["--listen", "0.0.0.0:7070"];

/// A running coordinator, and a bare host that it can log in to.
struct Pair {
    hub: Home,
    far: Host,
    cable: Cable,
    sshd: Sshd,
}

impl Pair {
    fn new(up_options: &[&str]) -> Self {
        let (hub, far) = (crate::home("hub"), Host::new("far"));
        let (cable, sshd) = (Cable::between(hub.host(), &far), Sshd::start(&far));
        hub.ok(&[&["up"], up_options].concat());
        Self { hub, far, cable, sshd }
    }

    fn with_add<T>(&self, options: &[&str], run: impl FnOnce(&[&str]) -> T) -> T {
        let (url, ssh_options) = (self.sshd.url(), ["--", "-F", self.sshd.config()]);
        run(&[&["machine", "add", &url], options, &ssh_options].concat())
    }

    fn add(&self, options: &[&str]) -> Value {
        self.with_add(options, |args| self.hub.json(args))
    }

    #[track_caller]
    fn assert_add_fails(&self, options: &[&str], code: &str, words: &str) {
        self.with_add(options, |args| assert_refused(&self.hub, args, code, words));
    }

    fn installs(&self) -> PathBuf {
        self.far.path(".local/share/muster")
    }

    fn node_home(&self) -> PathBuf {
        fs::read_dir(self.installs().join("nodes")).unwrap().next().unwrap().unwrap().path()
    }

    fn installed_pids(&self) -> Vec<u32> {
        let is_installed = |pid: &u32| {
            fs::read_link(format!("/proc/{pid}/exe"))
                .is_ok_and(|exe| exe.starts_with(self.installs()))
        };
        self.far.pids().into_iter().filter(is_installed).collect()
    }

    fn start_pane(&self) -> (String, u32) {
        let pane = self.hub.ok(&["pane", "new", "-m", "far", "--name", "cat", "--", "cat"]);
        (pane, named(&self.hub.json(&["pane", "list"]), "cat")["pid"].as_u64().unwrap() as u32)
    }

    #[track_caller]
    fn assert_echoes(&self, pane: &str, word: &str) {
        self.hub.ok(&["pane", "send", pane, word]);
        wait_until("the echo", || self.hub.ok(&["pane", "read", pane]).contains(word));
    }
}

#[test]
fn a_machine_added_over_ssh_dials_quic_and_has_the_login_path() {
    needs!(Ssh);
    let pair = Pair::new(&WILDCARD);
    pair.far.add_script("greet", "echo hello from $(uname -n)");
    pair.far.write(".ssh/rc", "printf 'Welcome, with no line break'");
    let added = pair.add(&["--label", "gpu=1"]);
    assert_eq!([&added["name"], &added["transport"]], ["far", "quic"]);
    assert_eq!((&added["online"], &added["labels"]), (&json!(true), &json!({ "gpu": "1" })));
    assert!(run_in_pane(&pair.hub, "far", "greet").contains("hello from far"));
    let inside = run_in_pane(&pair.hub, "far", "muster machine list; muster pane new -m hub");
    assert!(
        inside.contains("far   online") && inside.contains("cannot reach that machine"),
        "{inside}"
    );

    let (pane, pid) = pair.start_pane();
    let again = pair.with_add(&[], |args| pair.hub.run(args));
    assert!(again.code() == Some(0) && !again.stderr.contains("copying"), "{again:?}");
    let machines = pair.hub.json(&["machine", "list"]);
    assert_eq!(
        (machines.as_array().unwrap().len(), &named(&machines, "far")["id"]),
        (2, &added["id"])
    );
    pair.assert_echoes(&pane, "same");

    pair.cable.block_udp();
    let is_bridged = |rows: &Value| named(rows, "far")["transport"] == "bridge";
    pair.hub.wait_for_json("the bridge to take over", &["machine", "list"], is_bridged);
    pair.assert_echoes(&pane, "bridged");
    assert!(is_running(pid));
}

#[test]
fn with_udp_blocked_the_bridge_is_used_and_redialled_after_a_restart() {
    needs!(Ssh);
    let pair = Pair::new(&WILDCARD);
    pair.cable.block_udp();
    assert_eq!(pair.add(&[])["transport"], "bridge");
    let (pane, pid) = pair.start_pane();

    kill(pair.hub.pid("coordinator"));
    pair.hub.ok(&["up"]);
    assert_eq!(wait_for_machine(&pair.hub, "far", true)["transport"], "bridge");
    pair.assert_echoes(&pane, "restarted");

    pair.hub.ok(&["reload"]);
    wait_for_machine(&pair.hub, "far", true);
    let children = format!("/proc/{0}/task/{0}/children", pair.hub.pid("coordinator"));
    let count = || fs::read_to_string(&children).unwrap().split_whitespace().count();
    wait_until("the old ssh to be collected", || count() == 1);

    let upgraded = pair.hub.json(&["machine", "upgrade", "far"]);
    assert_eq!((&upgraded["online"], &upgraded["needs_upgrade"]), (&json!(true), &json!(false)));
    pair.assert_echoes(&pane, "upgraded");
    assert!(is_running(pid));
}

#[test]
fn with_no_port_the_bridge_restarts_a_dead_node_or_says_why_it_cannot() {
    needs!(Ssh);
    let pair = Pair::new(&[]);
    assert_eq!(pair.add(&[])["transport"], "bridge");
    let (binary, aside) = (pair.node_home().join("bin/muster"), pair.far.path("aside"));
    pair.hub.ok(&["down"]);
    wait_until("a reboot's worth of killing", || {
        let pids = pair.installed_pids();
        pair.far.sh(&pids
            .iter()
            .map(|pid| format!("kill -9 {pid}; "))
            .chain(["true".into()])
            .collect::<String>());
        pids.is_empty()
    });
    fs::rename(&binary, &aside).unwrap();
    pair.hub.ok(&["up"]);
    let has_problem =
        |rows: &Value| named(rows, "far")["problem"].to_string().contains("bin/muster");
    pair.hub.wait_for_json("ssh's reason", &["machine", "list"], has_problem);

    fs::rename(&aside, &binary).unwrap();
    assert_eq!(wait_for_machine(&pair.hub, "far", true)["problem"], Value::Null);
    assert!(run_in_pane(&pair.hub, "far", "uname -n").starts_with("far"));
}

#[test]
fn a_failed_add_leaves_nothing_behind() {
    needs!(Ssh);
    let pair = Pair::new(&WILDCARD);
    let assert_untouched = || {
        assert_eq!(pair.hub.json(&["machine", "list"]).as_array().unwrap().len(), 1);
        assert!(!pair.installs().exists() && pair.installed_pids().is_empty());
    };
    pair.assert_add_fails(&["--name", "hub"], "conflict", "--name");
    let closed_port = format!("{}:23", pair.sshd.url());
    let add = ["machine", "add", &closed_port, "--", "-F", pair.sshd.config()];
    assert_refused(&pair.hub, &add, "offline", "Connection refused");
    assert_untouched();

    pair.far.write(".ssh/rc", "echo muster-platform Darwin arm64");
    pair.assert_add_fails(&[], "invalid", "macos-aarch64");
    fs::remove_file(pair.far.path(".ssh/rc")).unwrap();
    assert_untouched();

    // The last step fails, after the binary is copied and the key is pinned.
    pair.far.write(".profile", "exit 1");
    pair.assert_add_fails(&[], "failed", "could not start the node");
    assert_untouched();
}

#[test]
fn an_add_finishes_after_its_client_has_gone() {
    needs!(Ssh);
    let pair = Pair::new(&[]);
    let gate = pair.far.path("gate");
    pair.far.write(".ssh/rc", format!("until [ -e '{}' ]; do sleep 0.05; done", gate.display()));
    let mut client = pair.with_add(&["--name", "box"], |args| pair.hub.spawn(args));
    client.wait_for_log("logging in");
    client.kill();
    fs::write(gate, "").unwrap();
    wait_for_machine(&pair.hub, "box", true);
}

#[test]
fn a_person_joins_through_ssh_when_udp_is_blocked() {
    needs!(Ssh);
    let (hub, laptop) = (crate::home("hub"), crate::home("laptop"));
    let (cable, sshd) = (Cable::between(hub.host(), laptop.host()), Sshd::start(hub.host()));
    cable.block_udp();
    hub.ok(&[&["up"], &WILDCARD[..]].concat());
    let token = hub.ok(&["invite", "user", "--name", "ana", "--role", "viewer"]);
    laptop.ok(&["join", &token, "--via", &sshd.url(), "--", "-F", sshd.config()]);
    assert_eq!(laptop.json(&["machine", "list"])[0]["name"], "hub");
    // The login is the owner's account, and still the key decides.
    assert_refused(&laptop, &["pane", "new"], "forbidden", "yours is viewer");
}

#[test]
fn the_coordinator_uses_the_ssh_agent_of_the_latest_login() {
    needs!(Ssh);
    let pair = Pair::new(&[]);
    let host = pair.hub.host();
    let log_in = |agent: &str| {
        host.sh(&format!("ssh-agent -a {agent} >/dev/null"));
        host.set_env("SSH_AUTH_SOCK", host.path(agent).to_str().unwrap());
    };
    pair.hub.ok(&["down"]);
    log_in("first");
    pair.hub.ok(&["up"]);
    log_in("second");
    let key = Path::new(pair.sshd.config()).with_file_name("user_key");
    host.sh(&format!("ssh-add -q {key:?}; rm first {key:?}"));
    assert_eq!(pair.add(&[])["online"], true);
}

#[test]
fn ssh_leads_to_the_port_when_the_socket_is_out_of_reach() {
    needs!(Ssh);
    let (hub, laptop) = (crate::home("hub"), crate::home("laptop"));
    let (cable, sshd) = (Cable::between(hub.host(), laptop.host()), Sshd::start(hub.host()));
    cable.block_udp();
    hub.ok(&[&["up"], &WILDCARD[..]].concat());
    let pane = hub.ok(&["pane", "new", "--", "sh"]);
    let mut token: Token = hub.ok(&["invite", "user", "--role", "admin"]).parse().unwrap();
    // A scratch host has one account, so a wrong path stands in for a socket that is another's.
    token.door.as_mut().unwrap().socket = "/nowhere".into();
    laptop.ok(&["join", &token.to_string(), "--via", &sshd.url(), "--", "-F", sshd.config()]);
    let tui = laptop.terminal(&["--pane", &pane]);
    hub.ok(&["pane", "send", &pane, "echo $((4 * 111))", "--enter"]);
    tui.wait_for("444");
    tui.send("echo $((5 * 111))\r");
    tui.wait_for("555");
}

/// Holds up the copy of the binary, part of the way through, until the returned file exists.
fn stall_copy(pair: &Pair) -> PathBuf {
    let gate = pair.far.path("gate");
    let wait = format!("until [ -e {gate:?} ]; do sleep 0.05; done");
    pair.far.add_script("cat", &format!("head -c 4000000; touch ~/stalled; {wait}; exec /bin/cat"));
    pair.far.write(".bashrc", "PATH=~/tools:$PATH");
    gate
}

#[test]
fn copying_shows_a_bar_on_a_terminal() {
    needs!(Ssh);
    let pair = Pair::new(&[]);
    let gate = stall_copy(&pair);
    let mut add = pair.with_add(&[], |args| pair.hub.terminal(args));
    add.wait_for_row(&["MiB/", "left"]);
    fs::write(gate, "").unwrap();
    assert!(add.wait_for_exit().success());
    add.wait_for_row(&["far", "online", "bridge"]);
    assert!(!add.text().contains("left"), "{}", add.text());

    let mut upgrade = pair.hub.terminal(&["machine", "upgrade", "far"]);
    assert!(upgrade.wait_for_exit().success());
    upgrade.wait_for_row(&["far", "online", "bridge"]);
}

#[test]
fn an_add_whose_coordinator_dies_leaves_no_partial_copy_and_can_be_repeated() {
    needs!(Ssh);
    let pair = Pair::new(&[]);
    let gate = stall_copy(&pair);
    let mut client = pair.with_add(&[], |args| pair.hub.spawn(args));
    wait_until("the copy to begin", || pair.far.path("stalled").exists());
    kill(pair.hub.pid("coordinator"));
    assert_eq!(client.wait_for_exit().code(), Some(1));
    client.wait_for_log("run this again");
    fs::write(gate, "").unwrap();
    let bin = pair.node_home().join("bin");
    wait_until("the partial copy to go", || fs::read_dir(&bin).unwrap().next().is_none());

    pair.hub.ok(&["up"]);
    assert_eq!(pair.hub.json(&["machine", "list"]).as_array().unwrap().len(), 1);
    assert_eq!(pair.add(&[])["online"], true);
}
