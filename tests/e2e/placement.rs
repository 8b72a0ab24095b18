//! Projects, tasks and the queue across two machines, with an agent that is a shell script.

use muster_rig::{Daemon, Home, Repo, kill, needs, wait_for_value, wait_until};
use serde_json::{Value, json};

use crate::joining::{assert_refused, join_node, join_person, listening, wait_for_machine};

/// Runs its prompt as a shell command, and stays in whatever state that leaves.
const CONFIG: &str = r#"
[agents.script]
command = ["sh", "-c", 'muster agent report working; eval "$0"; exec cat', "{prompt}"]
[tasks]
agent = "script"
"#;

/// `hub` and `far`, each with a clone of the project `api`.
struct Fleet {
    hub: Home,
    far: Home,
    far_repo: Repo,
    _node: Daemon,
}

impl Fleet {
    fn new() -> Self {
        let hub = listening();
        hub.host().write(hub.dir().join("config.toml"), CONFIG);
        let (far, _node) = join_node(&hub, "far", &["--label", "gpu=1"]);
        let repo = Repo::with_origin(hub.host(), "api");
        let far_repo = repo.clone_to(hub.host(), "api-clone");
        hub.ok(&["project", "add", repo.path_str()]);
        hub.ok(&["project", "add", far_repo.path_str(), "-m", "far"]);
        Self { hub, far, far_repo, _node }
    }

    #[track_caller]
    fn task(&self, script: &str, options: &[&str]) -> Value {
        self.hub.json(&new_task(script, options))
    }

    #[track_caller]
    fn wait_for_state(&self, task: &Value, state: &str) -> Value {
        let find = || {
            let tasks = self.hub.json(&["task", "list"]);
            tasks.as_array().unwrap().iter().find(|row| row["id"] == task["id"]).unwrap().clone()
        };
        wait_for_value(state, find, |row| row["state"] == state)
    }

    fn stop_far(&self) {
        self.far.ok(&["down"]);
        wait_for_machine(&self.hub, "far", false);
    }
}

fn new_task<'a>(script: &'a str, options: &[&'a str]) -> Vec<&'a str> {
    [&["task", "new", script, "--project", "api"], options].concat()
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn clones_are_one_project_and_names_are_not_shared() {
    needs!();
    let Fleet { hub, far_repo, .. } = &Fleet::new();
    hub.ok(&["project", "add", far_repo.path_str(), "-m", "far"]);
    let projects = hub.json(&["project", "list"]);
    assert_eq!(column(&projects, "name"), json!(["api"]));
    assert_eq!(column(&projects[0]["checkouts"], "machine"), json!(["far", "hub"]));
    assert_eq!(column(&hub.json(&["branch", "list", "api"]), "machine"), json!(["far", "hub"]));
    assert_refused(hub, &["project", "add", far_repo.path_str()], "conflict", "this machine has");
    let other = Repo::with_origin(hub.host(), "web");
    assert_refused(
        hub,
        &["project", "add", other.path_str(), "--name", "api"],
        "conflict",
        "--name",
    );

    hub.ok(&["project", "set", "api", "--check", "true"]);
    assert_refused(hub, &["check", "run", "api", "main"], "ambiguous", "-m");
    hub.ok(&["check", "run", "api", "main", "-m", "far"]);
    hub.ok(&["project", "remove", "api", "-m", "far", "--yes"]);
    assert_refused(hub, &new_task(":", &["-m", "far"]), "not_found", "project add");
    assert_eq!(hub.json(&["task", "list"]), json!([]));
}

#[test]
fn tasks_spread_out_and_keep_to_labels_and_roles() {
    needs!();
    let fleet = Fleet::new();
    let machines = [(); 2].map(|()| fleet.task(":", &[])["machine"].take());
    assert_eq!(machines, ["far", "hub"]);
    assert_eq!(fleet.task(":", &["--on", "gpu=1"])["machine"], "far");

    let operator = join_person(&fleet.hub, "ana", "operator");
    assert_eq!(operator.json(&new_task(":", &[]))["machine"], "far");
    assert_refused(&operator, &new_task(":", &["-m", "hub"]), "forbidden", "an admin");
    assert_refused(&operator, &["project", "set", "api", "--check", "id"], "forbidden", "an admin");
    assert_refused(&operator, &new_task(" ", &[]), "invalid", "empty");
    assert_refused(&operator, &new_task(&"x".repeat(100_001), &[]), "too_large", "100 kB");
}

#[test]
fn an_operators_check_runs_beside_the_coordinator_only_once_an_admin_repeats_it() {
    needs!();
    let Fleet { hub, far_repo, .. } = &Fleet::new();
    hub.ok(&["project", "remove", "api", "-m", "hub", "--yes"]);
    join_person(hub, "ana", "operator").ok(&["project", "set", "api", "--check", "make test"]);
    assert_refused(hub, &["project", "add", far_repo.path_str()], "forbidden", "make test");
    hub.ok(&["project", "add", far_repo.path_str(), "--check", "make test"]);
}

#[test]
fn a_task_waits_for_its_machine_through_a_restart() {
    needs!();
    let fleet = Fleet::new();
    let cancelled = fleet.task(":", &["-m", "far"]);
    fleet.stop_far();
    fleet.hub.ok(&["task", "cancel", cancelled["id"].as_str().unwrap()]);
    let task = fleet.task("muster agent report done", &["--on", "gpu=1"]);
    assert_eq!([&task["state"], &task["detail"]], ["queued", "waiting for far to come online"]);
    let refused = fleet.task(":", &["-m", "far", "--agent", "absent"]);

    kill(fleet.hub.pid("coordinator"));
    fleet.hub.ok(&["up"]);
    fleet.far.ok(&["up"]);
    let task = fleet.wait_for_state(&task, "review");
    assert!(fleet.wait_for_state(&refused, "failed")["detail"].to_string().contains("absent"));
    let is_alone = |panes: &Value| column(panes, "id") == json!([task["pane"]]);
    fleet.hub.wait_for_json("the cancelled task's pane to close", &["pane", "list"], is_alone);
}

#[test]
fn a_coordinator_killed_while_starting_a_task_starts_it_once_where_it_began() {
    needs!();
    let fleet = Fleet::new();
    let (hub, host) = (&fleet.hub, fleet.hub.host());
    let hold = r#"touch "$HOME/held"; until [ -e "$HOME/gate" ]; do sleep 0.05; done"#;
    let hook = fleet.far_repo.path().join(".git/hooks/post-checkout");
    std::fs::create_dir_all(hook.parent().unwrap()).unwrap();
    std::fs::copy(host.add_script("hold", hold), hook).unwrap();
    let mut client = hub.spawn(&new_task("muster agent report done", &[]));
    wait_until("the worktree to be under way", || host.path("held").exists());
    client.kill();
    kill(hub.pid("coordinator"));
    hub.ok(&["up"]);
    host.write("gate", "");

    let task = fleet.wait_for_state(&hub.json(&["task", "list"])[0], "review");
    assert_eq!(task["machine"], "far");
    assert_eq!(column(&hub.json(&["pane", "list"]), "id"), json!([task["pane"]]));
}

#[test]
fn the_queue_is_ranked_survives_a_restart_and_drops_an_offline_machine() {
    needs!();
    let fleet = Fleet::new();
    let hub = &fleet.hub;
    hub.ok(&["project", "set", "api", "--check", "test ! -e broken"]);
    fleet.task("touch fine; muster agent report done", &["-m", "hub"]);
    fleet.task("muster agent report waiting 'Which port?'", &["-m", "far"]);
    fleet.task("touch broken; muster agent report done", &["-m", "hub"]);
    fleet.task("touch unfinished", &["-m", "hub"]);
    let details = json!([
        "check failed (exit 1) · 1 file uncommitted",
        "Which port?",
        "check passed · 1 file uncommitted"
    ]);
    let queue = hub.wait_for_json("three rows", &["queue"], |q| column(q, "detail") == details);
    assert_eq!(column(&queue, "reason"), json!(["check_failed", "waiting", "done"]));

    kill(hub.pid("coordinator"));
    hub.ok(&["up"]);
    wait_for_machine(hub, "far", true);
    assert_eq!(hub.json(&["queue"]), queue);
    fleet.stop_far();
    assert_eq!(column(&hub.json(&["queue"]), "machine"), json!(["hub", "hub"]));
    assert_eq!(column(&hub.json(&["agent", "list", "-m", "far"]), "state"), json!(["unreachable"]));
    assert_eq!(column(&hub.json(&["task", "list", "-m", "far"]), "state"), json!(["running"]));
}

#[test]
fn an_agent_changes_only_what_is_its_own() {
    needs!();
    let fleet = Fleet::new();
    let outsider = fleet.hub.ok(&["pane", "new", "--", "cat"]);
    let sibling = fleet.task(":", &["-m", "hub"]);
    let script = format!(
        "muster pane close {outsider} --yes --json; muster pane new --json; \
         muster pane rename {} renamed; echo THE-END",
        sibling["pane"].as_str().unwrap()
    );
    let agent = fleet.task(&script, &["-m", "hub"]);
    let read = || fleet.hub.ok(&["pane", "read", agent["pane"].as_str().unwrap()]);
    let said = wait_for_value("the script to end", read, |screen| screen.contains("THE-END"));
    assert!(said.contains("out_of_scope") && said.contains("forbidden"), "{said}");
    fleet.hub.ok(&["pane", "read", "renamed"]);
}

#[test]
fn a_broken_config_stops_only_agents_and_tasks() {
    needs!();
    let fleet = Fleet::new();
    let hub = &fleet.hub;
    let write = |contents: String| hub.host().write(hub.dir().join("config.toml"), contents);
    write(format!("{CONFIG}[verify]\ntimeuot = 1"));
    hub.ok(&["reload"]);
    wait_for_machine(hub, "far", true);
    assert_refused(hub, &new_task(":", &[]), "bad_config", "timeout");
    assert_refused(hub, &["agent", "start", "script", "-m", "far"], "bad_config", "timeout");
    hub.ok(&["pane", "new", "-m", "far", "--", "cat"]);

    write(CONFIG.replace("script", "renamed"));
    let pane = hub.ok(&["agent", "start", "renamed", "-m", "far", "read go; exit 3"]);
    let mut waiting = hub.spawn(&["agent", "wait", &pane, "--state", "limited"]);
    hub.ok(&["pane", "send", &pane, "go", "--enter"]);
    assert_eq!(waiting.wait_for_exit().code(), Some(1), "{}", waiting.log());
}
