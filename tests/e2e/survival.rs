//! Panes outlive every Muster process, and closing one leaves nothing behind.

use muster_rig::{Home, Signal, is_running, kill, needs, signal, wait_for_value, wait_until};
use serde_json::Value;

use crate::{pane, wait_for_text};

fn started() -> Home {
    let home = crate::home("alpha");
    home.ok(&["up"]);
    home
}

fn pid_of(home: &Home, id: &str) -> u32 {
    pane(home, id)["pid"].as_u64().unwrap() as u32
}

fn wait_for_exit(home: &Home, id: &str) -> Value {
    let exited = |pane: &Value| pane["id"] == id && pane["running"] == false;
    home.wait_for_json("the exit", &["pane", "list"], |panes| {
        panes.as_array().unwrap().iter().any(exited)
    });
    pane(home, id)["exit_code"].take()
}

/// A program that waits at `gate` until the test opens it.
fn gated(home: &Home, before: &str, after: &str) -> String {
    home.host().sh("mkfifo gate");
    home.ok(&[
        "pane",
        "new",
        "--keep",
        "--",
        "sh",
        "-c",
        &format!("{before}; read _ <gate; {after}"),
    ])
}

#[test]
fn reloading_in_the_middle_of_output_loses_no_byte() {
    needs!();
    let home = started();
    home.ok(&["config", "set", "panes.history", "1000000"]);
    let count =
        "i=0; until [ -e stop ]; do i=$((i+1)); echo $i; [ $((i%200)) = 0 ] && sleep 0.01; done";
    let id = home.ok(&["pane", "new", "--", "sh", "-c", &format!("{count}; echo end; cat")]);
    let before = (pid_of(&home, &id), home.json(&["status"])["pids"].take());
    for _ in 0..3 {
        home.ok(&["reload"]);
    }
    home.host().write("stop", "");
    wait_for_text(&home, &id, "end");
    assert_eq!((pid_of(&home, &id), home.json(&["status"])["pids"].take()), before);
    let text = home.ok(&["pane", "read", &id, "--history"]);
    let numbers: Vec<_> = text.lines().take_while(|line| *line != "end").collect();
    assert!(numbers.len() > 40, "{text}");
    assert_eq!(numbers.iter().zip(1..).find(|(line, n)| **line != n.to_string()), None);
}

#[test]
fn modes_survive_a_reload() {
    needs!();
    let home = started();
    let program = r"stty raw -echo; printf 'main\033[?1049h\033[?1h\033[>1uready'; head -c 10 | cat -v; printf '\r\n.'; head -c 1; printf '\033[?1049l'; cat";
    let id = home.ok(&["pane", "new", "--", "sh", "-c", program]);
    wait_for_text(&home, &id, "ready");
    home.ok(&["reload"]);
    home.ok(&["pane", "keys", &id, "shift+enter", "a", "b", "c"]);
    wait_for_text(&home, &id, "ready^[[13;2uabc");
    home.ok(&["pane", "send", &id, "x"]);
    wait_for_text(&home, &id, "main");
}

#[test]
fn a_killed_node_comes_back_by_itself_with_screens_and_exit_codes() {
    needs!();
    let home = started();
    let id = gated(&home, "seq 500", "echo after; exit 7");
    let (pid, node) = (pid_of(&home, &id), home.pid("node"));
    wait_for_text(&home, &id, "500");
    let saved = home.dir().join("data/screens").join(&id);
    wait_until("a checkpoint", || saved.exists());
    kill(node);
    home.host().sh("echo >gate");
    assert_eq!(wait_for_exit(&home, &id), 7);
    assert_ne!(home.pid("node"), node);
    assert_eq!(pid_of(&home, &id), pid);
    let expected: String = (1..=500).map(|n| format!("{n}\n")).collect();
    assert_eq!(home.ok(&["pane", "read", &id, "--history"]), expected + "after");
}

#[test]
fn programs_stay_usable_after_the_keeper_is_killed() {
    needs!();
    let home = started();
    let id = home.ok(&["pane", "new", "--keep", "--", "sh"]);
    let keeper = home.pid("keeper");
    kill(keeper);
    home.wait_for_json("a new keeper", &["status"], |status| {
        status["keeper"]["pid"].as_u64().is_some_and(|pid| pid != u64::from(keeper))
    });
    // A new pane starts only once the new keeper holds the old ones.
    home.wait_for_json("a new pane", &["pane", "new", "--", "cat"], |_| true);
    home.ok(&["down"]);
    home.ok(&["up"]);
    home.ok(&["pane", "send", &id, "echo $((6 * 7)); exit 3", "--enter"]);
    assert_eq!(wait_for_exit(&home, &id), Value::Null);
    wait_for_text(&home, &id, "42");
}

#[test]
fn programs_keep_printing_while_muster_is_down() {
    needs!();
    let home = started();
    let id = gated(&home, "echo before", "seq 900000; touch printed; cat");
    home.ok(&["down"]);
    assert_eq!(home.json(&["status"])["node"], Value::Null);
    home.host().sh("echo >gate");
    wait_until("the program to get through its output", || home.host().path("printed").exists());
    home.ok(&["up"]);
    wait_for_text(&home, &id, "899999\n900000");
}

#[test]
fn an_exited_pane_is_kept_across_restarts_only_if_asked() {
    needs!();
    let home = started();
    home.ok(&["pane", "new", "--", "true"]);
    let kept = home.ok(&["pane", "new", "--keep", "--", "sh", "-c", "echo last words; kill -9 $$"]);
    assert_eq!(wait_for_exit(&home, &kept), 137);
    home.ok(&["down"]);
    home.ok(&["up"]);
    home.wait_for_json("one pane", &["pane", "list"], |panes| panes.as_array().unwrap().len() == 1);
    assert_eq!(wait_for_exit(&home, &kept), 137);
    assert_eq!(home.ok(&["pane", "read", &kept]), "last words");
}

#[test]
fn closing_a_pane_ends_its_whole_tree_and_nothing_else() {
    needs!();
    let home = started();
    let bystander = home.ok(&["pane", "new", "--", "cat"]);
    home.host().add_script("stubborn", "trap '' HUP TERM; echo $$ >>pids; exec sleep 600");
    let tree = "stubborn & (setsid stubborn &); setsid env -u MUSTER_PANE stubborn & exec stubborn";
    let id = home.ok(&["pane", "new", "--", "sh", "-c", tree]);
    let read = || std::fs::read_to_string(home.host().path("pids")).unwrap_or_default();
    let pids = wait_for_value("four processes", read, |pids| pids.lines().count() == 4);
    home.ok(&["pane", "close", &id]);
    assert_eq!(pids.lines().find(|pid| is_running(pid.parse().unwrap())), None);
    assert!(is_running(pid_of(&home, &bystander)));
    home.ok(&["down", "--kill"]);
    wait_for_value("every process to end", || home.host().pids(), Vec::is_empty);
}

#[test]
fn a_binary_that_does_not_run_is_not_reloaded() {
    needs!();
    let host = muster_rig::Host::new("alpha");
    let binary = host.path("muster-copy");
    host.sh(&format!("cp '{}' muster-copy", crate::MUSTER));
    let (copy, good) =
        (Home::new(&binary, &host, "muster"), Home::new(crate::MUSTER, &host, "muster"));
    copy.ok(&["up"]);
    host.sh("mv muster-copy working; echo junk >muster-copy; chmod +x muster-copy");
    assert!(good.error(&["reload"])["message"].as_str().unwrap().contains("does not run"));
    good.ok(&["pane", "new", "--", "cat"]);
    host.sh("mv working muster-copy");
}

#[test]
fn a_pane_has_muster_and_not_the_outer_terminals_markers() {
    needs!(Program("ssh-agent"));
    let home = crate::home("alpha");
    let host = home.host();
    host.set_env("TMUX", "/outer,1,0");
    host.set_env("CLAUDECODE", "1");
    let log_in = |name: &str| {
        host.sh(&format!("ssh-agent -a {name} >/dev/null"));
        host.set_env("SSH_AUTH_SOCK", host.path(name).to_str().unwrap());
        home.ok(&["up"]);
    };
    log_in("first");
    let id = home.ok(&["pane", "new", "--name", "me", "--", "sh"]);
    host.sh("rm first");
    log_in("second");
    let line = "echo \"[$TMUX$CLAUDECODE]\"; ssh-add -l; muster pane rename $MUSTER_PANE renamed";
    home.ok(&["pane", "send", &id, line, "--enter"]);
    wait_for_text(&home, &id, "[]\nThe agent has no identities.");
    home.wait_for_json("the rename", &["pane", "list"], |panes| panes[0]["name"] == "renamed");
}

/// A kept pane that makes `~/go` when it is told to end, and then has to be killed.
pub fn slow_to_close(home: &Home) -> String {
    let program = "trap 'touch ~/go' HUP TERM; echo ready; while :; do sleep 0.05; done";
    let id = home.ok(&["pane", "new", "--keep", "--", "sh", "-c", program]);
    wait_for_text(home, &id, "ready");
    id
}

#[test]
fn a_pane_that_is_closing_as_the_node_stops_stays_closed() {
    needs!();
    let home = started();
    let mut closing = home.spawn(&["pane", "close", "--yes", &slow_to_close(&home)]);
    wait_until("the close to begin", || home.host().path("go").exists());
    closing.kill();
    home.ok(&["down"]);
    home.ok(&["up"]);
    assert_eq!(home.json(&["pane", "list"]), serde_json::json!([]));
}

#[test]
fn down_just_after_a_crash_keeps_the_node_down() {
    needs!();
    let home = started();
    let keeper = home.pid("keeper");
    signal(keeper, Signal::STOP);
    kill(home.pid("node"));
    home.ok(&["down"]);
    signal(keeper, Signal::CONT);
    let node = || home.json(&["status"])["node"].take();
    wait_until("the keeper to decide", || !is_running(keeper) || !node().is_null());
    assert_eq!(node(), Value::Null);
}

#[test]
fn a_typo_in_the_config_costs_no_history() {
    needs!();
    let home = started();
    home.ok(&["config", "set", "panes.history", "30000"]);
    let id = gated(&home, "seq 15000", "seq 15001 20000; cat");
    wait_for_text(&home, &id, "15000");
    home.host().sh("echo 'histroy = 1' >>muster/config.toml");
    home.ok(&["reload"]);
    home.host().sh("echo >gate");
    wait_for_text(&home, &id, "20000");
    assert_eq!(home.ok(&["pane", "read", &id, "--history"]).lines().count(), 20000);
}

#[test]
fn what_was_printed_while_down_survives_a_crash_just_after_up() {
    needs!();
    let home = started();
    let id = gated(&home, "true", "echo overnight; touch printed; cat");
    home.ok(&["down"]);
    home.host().sh("echo >gate");
    wait_until("the output", || home.host().path("printed").exists());
    let node = home.json(&["up"])["node"]["pid"].as_u64().unwrap();
    kill(node as u32);
    home.ok(&["up"]);
    assert_eq!(home.ok(&["pane", "read", &id]), "overnight");
}

#[test]
fn input_that_a_program_has_yet_to_read_survives_a_reload() {
    needs!();
    let home = started();
    let id = gated(&home, "stty raw -echo; echo ready", "sed '/end/q' >typed; echo finished");
    wait_for_text(&home, &id, "ready");
    let text: String = (1..20_000).map(|n| format!("{n},")).collect();
    home.ok(&["pane", "send", &id, &text]);
    home.ok(&["reload"]);
    home.ok(&["reload"]);
    home.ok(&["pane", "send", &id, "end\n"]);
    home.host().sh("echo >gate");
    wait_for_text(&home, &id, "finished");
    let typed = std::fs::read_to_string(home.host().path("typed")).unwrap();
    assert!(typed == text + "end\n", "{} bytes arrived", typed.len());
}

#[test]
fn a_script_without_its_interpreter_is_refused_by_name() {
    needs!();
    let home = started();
    home.host().sh(r"printf '#!/bin/sh\r\n' >script; chmod +x script");
    let error = home.error(&["pane", "new", "--", "./script"]);
    assert!(error["message"].as_str().unwrap().contains(r#""/bin/sh\r""#), "{error}");
}

#[test]
fn a_killed_node_loses_none_of_an_agents_output() {
    needs!();
    let home = started();
    home.ok(&[
        "config",
        "set",
        "agents.parrot.command",
        r#"["sh", "-c", "stty -echo; echo ready; cat"]"#,
    ]);
    let id = home.ok(&["agent", "start", "parrot"]);
    wait_for_text(&home, &id, "ready");
    let saved = home.dir().join("data/screens").join(&id);
    wait_until("a checkpoint", || saved.exists());
    let node = home.pid("node");
    home.ok(&["pane", "send", &id, "just now", "--enter"]);
    wait_for_text(&home, &id, "just now");
    kill(node);
    wait_until("the node to die", || !is_running(node));
    wait_for_text(&home, &id, "ready\njust now");
}
