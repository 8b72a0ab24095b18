//! The whole path on three machines: from a task to a verdict in the queue, through every crash.

use muster_rig::{Cable, Home, Host, Repo, Sshd, Terminal, is_running, kill, needs};
use serde_json::{Value, json};

/// The parts of each row that a restart must not change.
fn summary(rows: &Value, fields: &[&str]) -> Vec<Vec<Value>> {
    let summarise = |row: &Value| fields.iter().map(|field| row[field].clone()).collect();
    rows.as_array().unwrap().iter().map(summarise).collect()
}

fn open_queue(hub: &Home) -> Terminal {
    let tui = Terminal::start(hub.command(&[]), 160, 45);
    tui.wait_for("far");
    tui.send("Q");
    tui
}

#[test]
fn real_agents_on_other_machines_go_from_task_to_verdict_and_survive_every_kill() {
    needs!(Agents, Ssh);
    let hub = crate::home("hub");
    let near = crate::home("near");
    let far = Host::new("far");
    Cable::between(hub.host(), near.host());
    Cable::between(hub.host(), &far).block_udp();
    let near_repo = Repo::with_origin(near.host(), "api");
    let far_repo = near_repo.clone_to(&far, "api");
    near.host().agents();
    far.agents();
    let sshd = Sshd::start(&far);

    hub.ok(&["up", "--listen", "0.0.0.0:7070"]);
    let mut near_node = near.spawn(&["node", "--join", &hub.ok(&["invite", "node"])]);
    hub.ok(&["machine", "add", &sshd.url(), "--", "-F", sshd.config()]);
    let paths = json!([["far", true, "bridge"], ["hub", true, "local"], ["near", true, "quic"]]);
    let all_online = || {
        hub.wait_for_json("three machines", &["machine", "list"], |machines| {
            let mut found = summary(machines, &["name", "online", "transport"]);
            found.sort_by_key(|row| row[0].to_string());
            json!(found) == paths
        })
    };
    all_online();

    let check = "grep -q right README.md";
    hub.ok(&["-m", "near", "project", "add", near_repo.path_str(), "--check", check, "--trust"]);
    hub.ok(&["-m", "far", "project", "add", far_repo.path_str()]);
    let tui = open_queue(&hub);
    for (machine, agent, word, verdict) in
        [("near", "claude", "right", "check passed"), ("far", "codex", "wrong", "check failed")]
    {
        let prompt = format!("ASK: echo {word} >>README.md");
        let task = hub.json(&[
            "-m",
            machine,
            "task",
            "new",
            &prompt,
            "--project",
            "api",
            "--agent",
            agent,
            "--branch",
            word,
        ]);
        assert_eq!(task["machine"], machine);
        tui.wait_for_row(&[machine, "waiting"]);
        tui.send("g");
        tui.click(tui.wait_for(&format!("waiting  {machine}")));
        tui.wait_for("y allow  n deny");
        tui.send("y");
        tui.wait_for_row(&[word, machine, verdict]);
        let edited =
            std::fs::read_to_string(format!("{}/README.md", task["worktree"].as_str().unwrap()));
        assert!(edited.unwrap().ends_with(&format!("{word}\n")));
    }

    let (pane_fields, queue_fields) = (
        ["id", "machine", "pid", "running", "exit_code"],
        ["branch", "machine", "pane", "reason", "check", "since"],
    );
    let (panes, queue) = (hub.json(&["pane", "list"]), hub.json(&["queue"]));
    assert_eq!(
        json!(summary(&queue, &["branch", "reason", "check"])),
        json!([["wrong", "check_failed", "failed"], ["right", "done", "passed"]])
    );
    let agents: Vec<_> =
        panes.as_array().unwrap().iter().filter(|pane| pane["running"] == true).collect();
    assert_eq!(agents.len(), 2);
    let is_unchanged = || {
        all_online();
        hub.wait_for_json("the same panes", &["pane", "list"], |now| {
            summary(now, &pane_fields) == summary(&panes, &pane_fields)
        });
        hub.wait_for_json("the same queue", &["queue"], |now| {
            summary(now, &queue_fields) == summary(&queue, &queue_fields)
        });
        for agent in &agents {
            assert!(is_running(agent["pid"].as_u64().unwrap() as u32));
            // Through the node, so this cannot be what the coordinator merely remembers.
            hub.wait_for_json(
                "its screen",
                &["pane", "read", agent["id"].as_str().unwrap()],
                |screen| screen.to_string().contains("README.md"),
            );
        }
    };

    kill(tui.pid());
    is_unchanged();
    let tui = open_queue(&hub);

    kill(hub.pid("coordinator"));
    hub.ok(&["up"]);
    is_unchanged();

    near_node.kill();
    let _near_node = near.spawn(&["node"]);
    let far_node = far.sh("pgrep --ns $$ --nslist net -f 'muster node --background$'");
    kill(far_node.parse().unwrap());
    is_unchanged();
    tui.wait_for_row(&["wrong", "far", "check failed"]);
    tui.wait_for_row(&["right", "near", "check passed"]);
}
