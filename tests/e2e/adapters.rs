//! The real Gemini CLI and OpenCode.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use muster_rig::{Walk, needs};
use serde_json::json;

use crate::{
    agents::{Agent, Desk, restart_node},
    home, pane, wait_for_text,
};

#[test]
fn gemini_walks_through_its_states() {
    needs!(Agents);
    Walk::GEMINI.take(&home("desk"));
}

#[test]
fn opencode_walks_through_its_states() {
    needs!(Agents);
    Walk::OPENCODE.take(&home("desk"));
}

/// Runs until the test makes the file `go`.
const HELD: &str = "until [ -e go ]; do sleep 0.1; done";

fn asks_runs_and_resumes(name: &str, tool: &str) {
    let desk = Desk::new();
    desk.home.ok(&["project", "add", desk.repo.path_str(), "--trust"]);
    desk.home.host().write("held.sh", HELD);
    let settings = || desk.home.host().sh("cat .gemini/settings.json .gemini/trustedFolders.json");
    let before = settings();
    let first = "-x\nASK: sh ../held.sh ;; ASK: touch no";
    let agent = desk.start(name, first);
    let expected = json!({ "name": tool, "subject": "sh ../held.sh" });
    let row = agent.row(|row| row["question"]["tool"] == expected);
    assert_eq!((&row["question"]["choices"][0], &row["turn"]), (&json!("Allow once"), &json!(1)));
    assert_eq!(desk.home.error(&["agent", "prompt", &agent.pane, "y"])["code"], "agent_blocked");

    let question = row["question"]["id"].as_str().unwrap();
    restart_node(&desk.home);
    agent.row(|row| row["question"]["id"] == question);
    assert_eq!(agent.refuses(question, "9"), "invalid");
    agent.answer(question, "allow");
    agent.row(|row| row["state"] == "working" && row["tools"] == json!([expected]));
    desk.repo.write("go", "");
    let second = agent.asks("touch no");
    assert_eq!(agent.refuses(question, "allow"), "conflict");
    agent.answer(&second, "deny");
    assert_eq!(agent.reaches("interrupted", 1)["tools"], json!([]));

    assert_eq!(agent.prompt("HOLD: never"), 2);
    desk.model().wait_for_prompt("HOLD: never");
    desk.home.ok(&["agent", "interrupt", &agent.pane]);
    agent.reaches("interrupted", 2);
    for turn in 3..6 {
        assert_eq!(agent.prompt(&format!("SAY: quick {turn}\nand\nmore\nlines")), turn);
    }
    let row = agent.reaches("done", 5);
    assert_eq!((desk.prompts().len(), desk.prompts()[0].as_str()), (5, first));
    assert_eq!(desk.repo.git(&["status", "--short", "--ignored"]).trim(), "?? go");
    assert_eq!(settings(), before);

    let id = row["conversation"]["id"].as_str().unwrap();
    if name == "gemini" {
        assert!(
            fs::read_to_string(row["conversation"]["path"].as_str().unwrap()).unwrap().contains(id)
        );
    }
    desk.home.ok(&["pane", "close", &agent.pane, "--yes"]);
    let arguments = [name, "--cwd", desk.repo.path_str(), "--resume", id, "SAY: again"];
    let resumed = Agent::start(&desk.home, &arguments);
    assert_eq!(resumed.reaches("done", 1)["conversation"]["id"], id);
    assert!(desk.model().wait_for_prompt("SAY: again").body.to_string().contains("quick 5"));
}

#[test]
fn gemini_asks_runs_and_resumes() {
    needs!(Agents);
    asks_runs_and_resumes("gemini", "Shell");
}

#[test]
fn opencode_asks_runs_and_resumes() {
    needs!(Agents);
    asks_runs_and_resumes("opencode", "bash");
}

#[test]
fn geminis_first_prompt_runs_once_after_its_trust_dialog() {
    needs!(Agents);
    let desk = Desk::new();
    let agent = desk.start("gemini", "SAY: once");
    let question = agent.asks("Do you trust the files");
    assert!(desk.prompts().is_empty());
    agent.answer(&question, "allow");
    agent.reaches("done", 1);
    assert_eq!(desk.prompts(), ["SAY: once"]);

    agent.prompt(r#"TOOL: invoke_agent {"agent_name":"generalist","prompt":"HOLD: sub"}"#);
    agent.row(|row| row["state"] == "working" && row["subagents"][0]["task"] == "generalist");
    desk.home.ok(&["agent", "interrupt", &agent.pane]);
    assert_eq!(agent.reaches("interrupted", 2)["subagents"], json!([]));
}

#[test]
fn gemini_without_a_sign_in_is_logged_out() {
    needs!(Agents);
    let desk = Desk::trusting();
    desk.home.host().write(".gemini/settings.json", "{}");
    desk.start("gemini", "SAY: later").reaches("logged_out", 0);
}

#[test]
fn opencode_answers_by_a_port_that_needs_its_password() {
    needs!(Agents);
    let desk = Desk::new();
    let task =
        r#"TOOL: task {"description":"look","prompt":"ASK: touch sub","subagent_type":"general"}"#;
    let agent = desk.start("opencode", task);
    let row = agent.row(|row| row["subagents"][0]["waiting"] == true);
    let question = row["question"]["id"].as_str().unwrap();

    let pid = &pane(&desk.home, &agent.pane)["pid"];
    let [arguments, variables] = ["cmdline", "environ"]
        .map(|file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap());
    let value = |list: &str, name| {
        list.split('\0').find_map(|it| it.strip_prefix(name)).unwrap().to_owned()
    };
    assert!(!arguments.contains(&value(&variables, "OPENCODE_SERVER_PASSWORD=")));
    let address = format!("127.0.0.1:{}", value(&arguments, "--port="));
    assert!(desk.home.host().sh("ss -Hltn").contains(&address));
    for credentials in ["", "authorization: Basic bXVzdGVyOg==\r\n"] {
        let mut socket = desk.home.host().on_network(|| TcpStream::connect(&address)).unwrap();
        let body = r#"{"reply":"once"}"#;
        let request = format!(
            "POST /permission/{question}/reply HTTP/1.1\r\nhost: {address}\r\n{credentials}\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(request.as_bytes()).unwrap();
        let mut status = [0; 12];
        socket.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 401");
    }
    assert!(!desk.has("sub"));

    // Enter would now take another choice.
    desk.home.ok(&["pane", "keys", &agent.pane, "right"]);
    agent.answer(question, "allow");
    assert_eq!(agent.reaches("done", 1)["subagents"], json!([]));
    assert!(desk.has("sub"));

    let options = ["pg", "lite"].map(|label| json!({ "label": label, "description": "" }));
    let asked =
        json!({ "questions": [{ "question": "Which?", "header": "DB", "options": options }] });
    agent.prompt(&format!("TOOL: question {asked}"));
    let question = agent.reaches("waiting", 2)["question"].take();
    assert_eq!(
        (&question["kind"], &question["choices"]),
        (&json!("choice"), &json!(["pg", "lite"]))
    );
    agent.answer(question["id"].as_str().unwrap(), "2");
    agent.reaches("done", 2);
    let told = desk.model().requests().pop().unwrap().body.to_string();
    assert!(told.contains(r#"\"Which?\"=\"lite\""#), "{told}");

    // Its command menu opens over the input box.
    desk.home.ok(&["pane", "keys", &agent.pane, "ctrl+p"]);
    wait_for_text(&desk.home, &agent.pane, "Switch session");
    desk.home.ok(&["agent", "prompt", &agent.pane, "SAY: later", "--queue"]);
    desk.home.wait_for_json("it to be held", &["agent", "inbox", &agent.pane], |inbox| {
        inbox.to_string().contains("waits for the input box to show")
    });
    desk.home.ok(&["pane", "keys", &agent.pane, "esc"]);
    agent.reaches("done", 3);
}
