//! Agents that are only data, and finding and installing agents on each machine.

use muster_rig::{Home, Repo, needs, wait_for_value};
use serde_json::{Value, json};

use crate::{
    agents::{Agent, restart_node},
    home,
    joining::{join_node, listening},
    wait_for_text,
};

/// Takes a line, asks whether to run it, and works until the file `go` is there.
const PROGRAM: &str = r#"while printf 'ready> ' && read -r line; do
    printf 'Shall I %s, whatever comes of it? [ok/no] ' "$line"; read -r answer
    echo "$line $answer" >>log; echo 'Busy'
    until [ -e go ]; do sleep 0.1; done; rm go
done"#;

const MANIFEST: &str = r#"command = ["plain"]
keys = { allow = ["o", "k", "enter"], deny = ["n", "o", "enter"] }
rules = [
    { state = "waiting", screen = '(?<text>Shall I [^?]*\?) \[ok/no\]\z', rows = 3 },
    { state = "working", screen = '^Busy$', rows = 1 },
    { state = "idle", screen = '^ready>$', rows = 1 },
    { state = "draft", screen = '^ready> .', rows = 1 },
]
"#;

fn write(home: &Home, file: &str, text: &str) {
    home.host().write(home.dir().join(file), text);
}

#[track_caller]
fn program(home: &Home, machine: &str, agent: &str) -> Value {
    let rows = home.json(&["agent", "available", "-m", machine]);
    rows.as_array().unwrap().iter().find(|row| row["agent"] == agent).unwrap().clone()
}

#[test]
fn rules_and_keys_drive_an_agent_that_says_nothing() {
    needs!();
    let home = home("desk");
    home.host().add_script("plain", PROGRAM);
    write(&home, "agents/mine.toml", MANIFEST);
    home.ok(&["up"]);
    let agent = Agent::start(&home, &["mine", "tidy up"]);
    agent.answer(&agent.asks("Shall I tidy up, whatever comes of it?"), "allow");
    agent.reaches("working", 1);
    home.host().write("go", "");
    agent.reaches("done", 1);

    home.ok(&["pane", "resize", &agent.pane, "24x10"]);
    assert_eq!(agent.prompt("stop"), 2);
    let question = agent.asks("Shall I stop, whatever comes of it?");
    assert_eq!(agent.refuses(&question, "2"), "invalid");
    agent.answer(&question, "deny");
    agent.reaches("working", 2);
    assert_eq!(home.host().sh("cat log").trim(), "tidy up ok\nstop no");
}

#[test]
fn edits_reach_running_agents_and_a_mistake_stays_its_own() {
    needs!();
    let hub = listening();
    let (_far, _node) = join_node(&hub, "far", &[]);
    hub.host().add_script("plain", PROGRAM);
    let other =
        "[agents.other]\ncommand = ['plain']\nrules = [{ state = 'idle', screen = 'ready>' }]\n";
    write(&hub, "config.toml", &format!("{other}[agents.mine]\ncommand = ['plain']\n"));
    wait_for_value(
        "far to hear",
        || hub.json(&["agent", "available", "-m", "far"]),
        |rows| rows.to_string().contains("mine"),
    );
    let agents = [&["mine"][..], &["mine", "-m", "far"]].map(|words| Agent::start(&hub, words));
    let bystander = Agent::start(&hub, &["other"]);
    let all_reach = |state| agents.each_ref().map(|agent| agent.reaches(state, 0));
    all_reach("unknown");

    write(&hub, "agents/mine.toml", MANIFEST);
    all_reach("idle");
    write(&hub, "agents/mine.toml", &MANIFEST.replace("^Busy$", "(Busy"));
    let cause = "mine.toml, line 5: the pattern is not valid";
    for row in all_reach("unknown") {
        assert!(row["detail"].as_str().unwrap().contains(cause), "{row}");
    }
    assert_eq!(hub.error(&["agent", "prompt", &agents[0].pane, "hi"])["code"], "conflict");
    assert!(hub.fails(&["agent", "start", "mine"]).stderr.contains(cause));
    assert_eq!(program(&hub, "far", "mine")["state"], "broken");
    bystander.reaches("idle", 0);
    Agent::start(&hub, &["other"]).reaches("idle", 0);

    write(&hub, "agents/mine.toml", MANIFEST);
    all_reach("idle");
}

/// Installs a program that notes each time that it is asked for its version.
const INSTALLABLE: &str = r#"command = ["late", "{prompt}"]
version = ["--version"]
credentials.files = [".late/token"]
install = """
mkdir -p ~/.local/bin && cd ~/.local/bin && echo 'echo >>~/asked; echo late v1.2.3' >late &&
sed -i '1i#!/bin/sh' late && chmod +x late
"""
"#;

#[test]
fn an_installed_agent_is_found_and_asked_its_version_once() {
    needs!();
    let home = home("desk");
    write(&home, "agents/late.toml", INSTALLABLE);
    write(&home, "agents/sour.toml", "command = ['sour']\ninstall = 'echo no disk; exit 7'");
    write(&home, "agents/vain.toml", "command = ['vain']\ninstall = 'true'");
    home.ok(&["up"]);
    assert!(home.fails(&["agent", "start", "late"]).stderr.contains("muster agent install late"));
    assert_eq!(program(&home, "desk", "late")["state"], "missing");

    let installed = home.json(&["agent", "install", "late"]);
    assert_eq!(
        (&installed["state"], &installed["version"]),
        (&json!("signed_out"), &json!("1.2.3"))
    );
    wait_for_text(&home, installed["pane"].as_str().unwrap(), "ended with status 0");
    home.host().write(".late/token", "secret");
    restart_node(&home);
    let row = program(&home, "desk", "late");
    assert_eq!((&row["state"], &row["version"]), (&json!("ready"), &json!("1.2.3")));
    assert_eq!(home.host().sh("wc -l <asked").trim(), "1");
    home.host().sh("sed -i s/1.2.3/2.0.0/ .local/bin/late");
    assert_eq!(program(&home, "desk", "late")["version"], "2.0.0");
    Agent::start(&home, &["late"]);

    assert!(home.fails(&["agent", "install", "sour"]).stderr.contains("ended with status 7"));
    assert!(
        home.fails(&["agent", "install", "vain"]).stderr.contains("neither on the node's PATH")
    );
    assert!(home.fails(&["agent", "install", "aidr"]).stderr.contains("did you mean aider?"));
}

#[test]
fn a_task_goes_to_the_machine_that_has_its_agent() {
    needs!();
    let hub = listening();
    let (far, _node) = join_node(&hub, "zulu", &[]);
    let repo = Repo::with_origin(hub.host(), "api");
    hub.ok(&["project", "add", repo.path_str()]);
    hub.ok(&["project", "add", repo.clone_to(hub.host(), "clone").path_str(), "-m", "zulu"]);
    let new_task = ["task", "new", "tidy", "--project", "api", "--agent", "grok"];
    assert!(hub.fails(&new_task).stderr.contains("muster agent install grok"));

    write(&far, "agents/grok.toml", "command = ['cat']");
    assert_eq!(hub.json(&new_task)["machine"], "zulu");
    assert_eq!(hub.json(&new_task)["machine"], "zulu");
}

#[test]
fn the_machine_page_lists_and_installs_agents() {
    needs!();
    let home = home("desk");
    write(&home, "agents/able.toml", INSTALLABLE);
    home.ok(&["up"]);
    let screen = home.terminal(&[]);
    screen.click(screen.wait_for("desk"));
    screen.wait_for("Installed agents");
    screen.press("+");
    screen.wait_for_row(&["Agent", "able"]);
    screen.press("enter");
    screen.wait_for("The install ended with status 0");
    screen.click(screen.wait_for("desk"));
    screen.wait_for_row(&["able", "1.2.3, not signed in"]);
    home.host().write(".late/token", "secret");
    screen.press("F");
    screen.wait_for_row(&["able", "1.2.3, ready"]);
    screen.press("c right");
    screen.wait_for_row(&["Agent", "able"]);
}

#[test]
fn an_agent_started_by_hand_is_known_by_its_manifests_program() {
    needs!();
    let home = home("desk");
    for program in ["cursor-agent", "scribe.sh"] {
        home.host().add_script(program, "echo up; read -r _");
    }
    let manifest = "[agents.mine]\ncommand = ['nice', 'scribe.sh']\nprogram = 'scribe.sh'\n";
    home.host().write(home.dir().join("config.toml"), manifest);
    home.ok(&["up"]);
    for (program, name) in [("cursor-agent", "cursor"), ("scribe.sh", "mine")] {
        let agent = Agent { pane: home.ok(&["pane", "new", "--", "sh", "-i"]), home: &home };
        home.ok(&["pane", "send", &agent.pane, program, "--enter"]);
        agent.row(|row| row["agent"] == name);
    }
}
