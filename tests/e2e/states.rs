//! Agents' states, what they have under way, and the evidence for both.

use muster_rig::{Run, Walk, needs, wait_for_value};
use serde_json::{Value, json};

use crate::{
    agents::{Agent, Desk, restart_node, with_own_agent},
    home, wait_for_text,
};

#[test]
fn claude_walks_through_its_states() {
    needs!(Agents);
    Walk::CLAUDE.take(&home("desk"));
}

#[test]
fn codex_walks_through_its_states() {
    needs!(Agents);
    Walk::CODEX.take(&home("desk"));
}

/// A command that runs until the test makes the file `go`.
const HELD: &str = "touch held\nuntil [ -e go ]; do sleep 0.1; done";

fn a_command_shows_exactly_as_asked_and_then_as_running(
    desk: &Desk,
    name: &str,
    call: Value,
    tool: &str,
) {
    let agent = desk.start(name, &format!("TOOL: {tool} {call}"));
    let expected = json!({ "name": "Bash", "subject": HELD });
    let row = agent.row(|row| row["question"]["tool"] == expected);
    assert!(row["question"]["text"].as_str().unwrap().ends_with(HELD), "{row}");
    assert_eq!(row["tools"], json!([]));
    let transcript = std::fs::read_to_string(row["conversation"]["path"].as_str().unwrap());
    assert!(transcript.unwrap().contains(row["conversation"]["id"].as_str().unwrap()));

    let screen = desk.home.terminal(&[]);
    screen.wait_for("Review queue");
    screen.press("Q");
    screen.wait_for("y allow");
    let rows: Vec<_> = screen.text().lines().map(str::to_owned).collect();
    let is_whole =
        |it: &[String]| it[0].contains("Bash: touch held") && it[1].contains("until [ -e");
    assert!(rows.windows(2).any(is_whole), "{rows:#?}");
    screen.press("y");
    agent.row(|row| row["state"] == "working" && row["tools"][0]["name"] == "Bash");
    screen.wait_for(" Bash ");
    desk.home.host().write(desk.repo.path().join("go"), "");
    assert_eq!(agent.reaches("done", 1)["tools"], json!([]));
}

#[test]
fn claudes_command_shows_exactly_as_asked_and_then_as_running() {
    needs!(Agents);
    let call = json!({ "command": HELD });
    a_command_shows_exactly_as_asked_and_then_as_running(&Desk::trusting(), "claude", call, "Bash");
}

#[test]
fn codexs_command_shows_exactly_as_asked_and_then_as_running() {
    needs!(Agents);
    let call = json!({
        "cmd": HELD,
        "yield_time_ms": 30_000,
        "sandbox_permissions": "require_escalated",
        "justification": "It writes",
    });
    a_command_shows_exactly_as_asked_and_then_as_running(
        &Desk::trusting(),
        "codex",
        call,
        "exec_command",
    );
}

fn a_parent_waits_for_its_subagent(name: &str, call: &str) {
    let desk = Desk::trusting();
    let agent = desk.start(name, call);
    let row = agent.row(|row| row["subagents"][0]["waiting"] == true);
    assert_eq!(row["subagents"][0]["task"], "look");
    assert_eq!(row["question"]["tool"]["subject"], "sh held.sh");
    desk.home.host().write(desk.repo.path().join("held.sh"), HELD);
    agent.answer(row["question"]["id"].as_str().unwrap(), "allow");
    let row = agent.row(|row| row["state"] != "waiting");
    assert_eq!(
        (&row["state"], &row["subagents"][0]["waiting"]),
        (&json!("working"), &json!(false))
    );
    desk.home.host().write(desk.repo.path().join("go"), "");
    assert_eq!(agent.reaches("done", 1)["subagents"], json!([]));
}

#[test]
fn claude_waits_for_its_subagent() {
    needs!(Agents);
    let call = r#"TOOL: Agent {"description":"look","prompt":"ASK: sh held.sh"}"#;
    a_parent_waits_for_its_subagent("claude", call);
}

#[test]
fn codex_waits_for_its_subagent() {
    needs!(Agents);
    let call =
        r#"TOOL: collaboration.spawn_agent {"task_name":"look","message":"ASK: sh held.sh"}"#;
    a_parent_waits_for_its_subagent("codex", call);
}

#[test]
fn claude_monitors_a_background_job_and_wakes_when_it_ends() {
    needs!(Agents);
    let desk = Desk::trusting();
    let call = json!({ "command": HELD, "run_in_background": true });
    let agent = desk.start("claude", &format!("TOOL: Bash {call}"));
    agent.answer(&agent.asks("touch held"), "1");
    assert_eq!(agent.reaches("monitoring", 1)["detail"], "1 shell still running");
    restart_node(&desk.home);
    agent.reaches("monitoring", 1);
    assert_eq!(agent.prompt("SAY: meanwhile"), 2);
    agent.reaches("done", 2);
    desk.home.host().write(desk.repo.path().join("go"), "");
    agent.reaches("done", 3);
}

#[test]
fn codex_keeps_the_users_own_hooks_and_settings() {
    needs!(Agents);
    let desk = Desk::trusting();
    let own = json!({ "hooks": [{ "type": "command", "command": "touch own-hook-ran" }] });
    desk.home.host().write(".codex/hooks.json", json!({ "hooks": { "Stop": [own] } }).to_string());
    let first = desk.start("codex", "");
    first.answer(&first.asks("review"), "2");
    first.reaches("idle", 0);
    desk.home.ok(&["pane", "close", &first.pane, "--yes"]);

    let settings = || desk.home.host().sh("grep -A1 hooks .codex/config.toml");
    let before = settings();
    assert!(!before.contains("session-flags"), "{before}");
    let row = desk.start("codex", "SAY: hello").reaches("done", 1);
    assert!(row["conversation"]["id"].is_string() && desk.has("own-hook-ran"), "{row}");
    assert_eq!(settings(), before);
}

#[test]
fn an_agent_started_by_hand_is_one_while_it_has_the_terminal() {
    needs!(Agents);
    let desk = Desk::trusting();
    let home = &desk.home;
    let pane = home.ok(&["pane", "new", "--cwd", desk.repo.path_str(), "--", "sh", "-i"]);
    let agent = Agent { home, pane };
    for (name, command) in [("claude", "claude"), ("codex", "codex --no-daemon")] {
        home.ok(&["pane", "send", &agent.pane, command, "--enter"]);
        assert_eq!(agent.reaches("idle", 0)["agent"], name);
        agent.prompt(&format!("ASK: touch by-{name}"));
        let question = agent.asks("touch by-");
        restart_node(home);
        agent.answer(&question, "allow");
        agent.reaches("done", 1);
        assert!(desk.has(&format!("by-{name}")));
        assert!(home.ok(&["agent", "explain", &agent.pane]).contains("started by hand"));

        home.ok(&["pane", "send", &agent.pane, "/exit"]);
        wait_for_text(home, &agent.pane, "/exit");
        let leave = || {
            home.ok(&["pane", "keys", &agent.pane, "enter"]);
            home.json(&["agent", "list"])
        };
        wait_for_value("the shell to return", leave, |agents| *agents == json!([]));
    }
}

#[test]
fn bad_hook_payloads_hold_nothing_up_and_are_explained() {
    needs!();
    let home = home("desk");
    home.host().add_script(
        "claude",
        r#"printf '\033]7501;state=idle\033\\'
        while read -r payload; do
            if [ "$payload" = huge ]; then head -c 3000000 /dev/zero; else echo "$payload"; fi | muster hook
            echo "hook $((count += 1)) gave $?"
        done"#,
    );
    home.ok(&["up"]);
    let agent = Agent::start(&home, &["claude"]);
    agent.reaches("idle", 0);
    let faults =
        [("huge", "1 MiB"), ("{", "not JSON"), (r#"{"hook_event_name":"Daydream"}"#, "not know")];
    for ((payload, fault), count) in faults.into_iter().zip(1..) {
        home.ok(&["pane", "send", &agent.pane, payload, "--enter"]);
        wait_for_text(&home, &agent.pane, &format!("hook {count} gave 0"));
        let told = home.wait_for_json(fault, &["agent", "explain", &agent.pane], |told| {
            told.to_string().contains(fault)
        });
        assert_eq!(told["state"], "idle");
        let first = &told["evidence"][0];
        assert_eq!(
            (&first["source"], &first["rank"], &first["decides"]),
            (&json!("status"), &json!(1), &json!(true))
        );
    }
}

#[test]
fn helpers_and_subagents_nest_under_their_parent() {
    needs!();
    let home = with_own_agent(
        r#"if [ "$1" = lead ]; then
            printf '\033]7501;state=working\033\\\033]7501;state=working:id=s:title=c2NvdXQ=\033\\'
            read -r _; muster agent start mine ask --name aide
        else muster agent report waiting "Go?"; fi; read -r _"#,
    );
    let lead = Agent::start(&home, &["mine", "lead", "--name", "chief"]);
    Agent::start(&home, &["mine", "ask", "--name", "other"]);
    lead.reaches("working", 1);
    home.ok(&["pane", "keys", &lead.pane, "enter"]);
    let rows = home.wait_for_json("the helper", &["agent", "list"], |rows| rows[2].is_object());
    let helper = rows.as_array().unwrap().iter().position(|row| row["name"] == "aide").unwrap();
    assert_eq!(
        (&rows[helper - 1]["name"], &rows[helper]["created_by"]),
        (&json!("chief"), &json!(lead.pane))
    );
    let table = home.command(&["agent", "list"]).run().ok();
    assert!(["↳ aide", "mine ⑂2", "↳ scout"].iter().all(|it| table.contains(it)), "{table}");

    let screen = home.terminal(&[]);
    screen.wait_for_row(&["chief", "⑂2!", "mine"]);
    let (chief, scout) = (screen.wait_for("chief"), screen.wait_for("scout"));
    assert_eq!((scout.row, scout.column), (chief.row + 1, chief.column + 1));
    screen.right_click(chief);
    screen.click(screen.wait_for("Explain"));
    screen.wait_for_row(&["* 1 status", "working"]);
}

#[test]
fn an_agent_started_by_hand_has_an_agents_rights_until_it_leaves() {
    needs!();
    let home = home("desk");
    home.host().add_script("codex", "echo up; read -r _; muster pane new --json -- true");
    home.ok(&["up"]);
    let agent = Agent { pane: home.ok(&["pane", "new", "--", "sh", "-i"]), home: &home };
    home.ok(&["pane", "send", &agent.pane, "codex", "--enter"]);
    agent.row(|row| row["agent"] == "codex");
    home.ok(&["pane", "keys", &agent.pane, "enter"]);
    wait_for_text(&home, &agent.pane, "forbidden");
    home.wait_for_json("the shell", &["agent", "list"], |agents| *agents == json!([]));
    home.ok(&["pane", "send", &agent.pane, "muster pane new -- true; echo gave $?", "--enter"]);
    wait_for_text(&home, &agent.pane, "gave 0");
}

fn a_refused_sign_in_is_logged_out(name: &str) {
    let desk = Desk::trusting();
    let agent = desk.start(name, "");
    agent.reaches("idle", 0);
    agent.prompt("ERROR: 401");
    let row = agent.row(|row| row["state"] == "logged_out" || row["state"] == "failed");
    assert_eq!(row["state"], "logged_out", "{row}");
    let refusal = desk.home.error(&["agent", "prompt", &agent.pane, "SAY: wasted"]);
    assert_eq!(refusal["code"], "agent_blocked");

    desk.home.ok(&["pane", "send", &agent.pane, "SAY: back"]);
    wait_for_text(&desk.home, &agent.pane, "SAY: back");
    let send = || {
        desk.home.ok(&["pane", "keys", &agent.pane, "enter"]);
        desk.home.json(&["agent", "list"])[0].take()
    };
    wait_for_value("the next turn", send, |row| row["turn"] == 2);
    agent.reaches("done", 2);
}

#[test]
fn claudes_refused_sign_in_is_logged_out() {
    needs!(Agents);
    a_refused_sign_in_is_logged_out("claude");
}

#[test]
fn codexs_refused_sign_in_is_logged_out() {
    needs!(Agents);
    a_refused_sign_in_is_logged_out("codex");
}

#[test]
fn geminis_refused_sign_in_is_logged_out() {
    needs!(Agents);
    a_refused_sign_in_is_logged_out("gemini");
}

#[test]
fn opencodes_refused_sign_in_is_logged_out() {
    needs!(Agents);
    a_refused_sign_in_is_logged_out("opencode");
}
