//! Checks: when they run, what a verdict belongs to, and what they survive.

use std::fs;

use muster_rig::{is_running, kill, needs, wait_for_value, wait_until};
use serde_json::{Value, json};

use crate::tasks::{Desk, text};

/// Holds a check until the test writes `~/go`.
const HOLD: &str = "until [ -e ~/go ]; do sleep 0.05; done";

impl Desk {
    /// Each run first adds its pid to `~/runs`.
    fn set_check(&self, command: &str) {
        self.home.ok(&[
            "project",
            "set",
            "api",
            "--check",
            &format!("echo $$ >>~/runs; {command}"),
        ]);
    }

    fn runs(&self) -> Vec<u32> {
        let runs = fs::read_to_string(self.home.host().path("runs")).unwrap_or_default();
        runs.lines().map(|pid| pid.parse().unwrap()).collect()
    }

    #[track_caller]
    fn wait_for_runs(&self, count: usize) -> Vec<u32> {
        wait_for_value("the check's runs", || self.runs(), |runs| runs.len() == count)
    }

    #[track_caller]
    fn wait_for_check(&self, branch: &str, state: &str) -> Value {
        self.wait_for(branch, json!({ "check": state }))
    }

    /// Has the task's agent run `command` as its turn after `last_turn`.
    fn take_turn(&self, task: &Value, last_turn: &str, command: &str) {
        let pane = text(task, "pane");
        self.home.ok(&["pane", "send", pane, command, "--enter"]);
        self.home.ok(&["agent", "wait", pane, "--state", "done", "--after-turn", last_turn]);
    }

    fn check_panes(&self) -> Vec<Value> {
        let mut panes = self.home.json(&["pane", "list"]).as_array().unwrap().clone();
        panes.retain(|pane| pane["name"].as_str().is_some_and(|name| name.starts_with("check · ")));
        panes
    }
}

#[test]
fn a_verdict_follows_the_contents_through_commits_edits_and_turns() {
    needs!();
    let desk = Desk::new();
    desk.set_check("cat answer; grep -q right answer");
    let task = desk.task("do echo wrong >answer", &["--branch", "b"]);
    let failed = desk.wait_for("b", json!({"check": "failed", "check_detail": "exit 1"}));
    assert!(desk.home.ok(&["pane", "read", text(&failed, "check_pane")]).contains("wrong"));
    assert_eq!(desk.home.json(&["queue"])[0]["reason"], "check_failed");

    desk.take_turn(&task, "1", "echo right >answer");
    desk.wait_for_check("b", "passed");
    let panes = desk.check_panes();
    assert_eq!((panes.len(), text(&panes[0], "name")), (1, "check · b"));

    desk.take_turn(&task, "2", "git add --all && git commit --quiet --message Answer");
    desk.wait_for("b", json!({"ahead": 1, "uncommitted": 0, "check": "passed"}));
    // An edit right after a turn may count as that turn's. A run shows that the turn was judged.
    desk.take_turn(&task, "3", "echo right again >answer");
    desk.wait_for_runs(3);
    desk.wait_for_check("b", "passed");
    let worktree = desk.worktree(&task);
    worktree.write("answer", "right, edited\n");
    desk.wait_for_check("b", "stale");
    worktree.write("answer", "right again\n");
    desk.wait_for_check("b", "passed");
    desk.set_check("true");
    desk.wait_for_check("b", "stale");
    assert_eq!(desk.runs().len(), 3);
}

#[test]
fn a_check_that_writes_untracked_files_gets_its_verdict_each_time() {
    needs!();
    let desk = Desk::new();
    desk.set_check("mkdir -p __pycache__; echo $$ >__pycache__/a.pyc; echo $$ >>check.log");
    let task = desk.task("do echo 1 >code", &["--branch", "b"]);
    desk.wait_for("b", json!({"check": "passed", "uncommitted": 3}));
    desk.take_turn(&task, "1", "echo 2 >code");
    desk.wait_for_runs(2);
    desk.wait_for_check("b", "passed");
    assert_eq!(desk.runs().len(), 2);
}

#[test]
fn an_edit_during_the_run_voids_it_and_quiet_renews_it() {
    needs!();
    let desk = Desk::new();
    desk.set_check(HOLD);
    let task = desk.task("Fix", &["--branch", "b"]);
    desk.wait_for_runs(1);
    desk.worktree(&task).write("README.md", "edited");
    desk.home.host().write("go", "");
    let stale = desk.wait_for_check("b", "stale");
    assert_eq!(stale["check_detail"], "passed, but files changed while it ran");
    desk.wait_for_check("b", "passed");
    assert_eq!(desk.runs().len(), 2);
}

#[test]
fn checks_wait_for_a_slot_and_a_closed_one_gives_no_verdict() {
    needs!();
    let desk = Desk::new();
    desk.home.ok(&["config", "set", "verify.slots", "1"]);
    desk.set_check(HOLD);
    desk.task("First", &["--branch", "a"]);
    desk.wait_for_runs(1);
    desk.task("Second", &["--branch", "b"]);
    desk.wait_for("b", json!({"check": "running", "check_pane": null}));
    assert_eq!(desk.check_panes().len(), 1);

    desk.home.ok(&["pane", "close", text(&desk.branch("a"), "check_pane"), "--yes"]);
    desk.wait_for_runs(2);
    desk.home.host().write("go", "");
    desk.wait_for_check("b", "passed");
    assert_eq!((&desk.branch("a")["check"], desk.runs().len()), (&Value::Null, 2));
}

#[test]
fn a_running_check_and_then_its_verdict_survive_the_node() {
    needs!();
    let desk = Desk::new();
    desk.set_check(&format!("{HOLD}; exit 3"));
    desk.task("Fix", &["--branch", "b"]);
    desk.wait_for_runs(1);
    desk.crash_node();
    desk.home.host().write("go", "");
    let before = desk.wait_for("b", json!({"check": "failed", "check_detail": "exit 3"}));
    desk.crash_node();
    assert_eq!(desk.wait_for_check("b", "failed"), before);
    assert_eq!(desk.runs().len(), 1);
}

#[test]
fn the_deadline_holds_across_a_restart_and_ends_the_whole_check() {
    needs!();
    let desk = Desk::new();
    desk.home.ok(&["config", "set", "verify.timeout", "3"]);
    desk.set_check("sleep 600 & echo $! >>~/runs; wait");
    desk.task("Fix", &["--branch", "b"]);
    let processes = desk.wait_for_runs(2);
    desk.home.ok(&["config", "set", "verify.timeout", "600"]);
    desk.crash_node();
    desk.wait_for("b", json!({"check": "failed", "check_detail": "timed out after 3s"}));
    wait_until("its processes to end", || !processes.iter().any(|&pid| is_running(pid)));
}

#[test]
fn a_check_fires_with_the_coordinator_down() {
    needs!();
    let desk = Desk::new();
    desk.set_check("test -e result");
    desk.task(&format!("do {HOLD}; touch result"), &["--branch", "b"]);
    kill(desk.home.pid("coordinator"));
    desk.home.host().write("go", "");
    desk.wait_for_runs(1);
    assert_eq!(desk.home.json(&["status"])["coordinator"], Value::Null);
    desk.home.ok(&["up"]);
    desk.wait_for_check("b", "passed");
    assert_eq!(desk.runs().len(), 1);
}

#[test]
fn an_agent_that_exits_as_it_finishes_is_checked_too() {
    needs!();
    let desk = Desk::new();
    desk.set_check("test -e result");
    desk.task("do touch result; exec muster agent report done", &["--branch", "b"]);
    desk.wait_for_check("b", "passed");
}

#[test]
fn a_check_on_request_needs_a_command_and_a_worktree_and_always_runs() {
    needs!();
    let desk = Desk::new();
    let refusal =
        |branch| text(&desk.home.error(&["check", "run", "api", branch]), "message").to_owned();
    desk.repo.git(&["branch", "shelved"]);
    desk.wait_for("shelved", json!({}));
    assert!(refusal("main").contains("--check"), "{}", refusal("main"));
    desk.set_check("test ! -e broken");
    assert!(refusal("shelved").contains("worktree"), "{}", refusal("shelved"));

    for _ in 0..2 {
        assert_eq!(desk.home.json(&["check", "run", "api", "main"])["check"], "passed");
    }
    desk.repo.write("broken", "");
    assert_eq!(
        desk.home.fails(&["check", "run", "api", "main", "--json"]).json()["check"],
        "failed"
    );
    assert_eq!(desk.runs().len(), 3);
}
