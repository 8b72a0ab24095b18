//! Permission rules, with the real agents.

use muster_rig::{Home, Repo, kill, needs, wait_until};
use serde_json::{Value, json};

use crate::home;

fn desk(agent: &str) -> (Home, Repo, String) {
    let home = home("desk");
    let repo = Repo::new(home.host(), "api");
    home.host().agents().trust(repo.path());
    home.ok(&["up"]);
    home.ok(&["project", "add", repo.path_str()]);
    let pane = home.ok(&["agent", "start", agent, "--cwd", repo.path_str()]);
    (home, repo, pane)
}

/// Has the agent ask about `command`, and returns the id of the question that reaches people.
#[track_caller]
fn asks(home: &Home, pane: &str, command: &str) -> String {
    let asked = home.run(&["agent", "prompt", pane, &format!("ASK: {command}"), "--wait"]);
    assert_eq!(asked.code(), Some(3), "{asked:?}");
    let is_exact = |all: &Value| all[0]["question"]["tool"]["subject"] == command;
    let agents = home.wait_for_json("the exact command", &["agent", "list"], is_exact);
    agents[0]["question"]["id"].as_str().unwrap().to_owned()
}

fn rules_answer_what_they_cover_and_no_more(agent: &str) {
    let (home, repo, pane) = desk(agent);
    let has = |file: &str| repo.path().join(file).exists();
    let allow = home.ok(&["rule", "add", "allow", "shell", "touch *", "--project", "api"]);
    let deny = home.ok(&["rule", "add", "deny", "shell", "touch secret"]);
    let dry = home.ok(&["rule", "add", "deny", "shell", "mkdir *", "--dry-run"]);

    home.ok(&["agent", "prompt", &pane, "ASK: touch plain"]);
    wait_until("the allowed command", || has("plain"));
    let question = asks(&home, &pane, "touch first; mkdir second");
    home.ok(&["agent", "answer", &pane, "deny", "--question", &question]);
    home.ok(&["agent", "prompt", &pane, "ASK: touch secret"]);
    home.ok(&["agent", "wait", &pane, "--state", "interrupted,done", "--after-turn", "2"]);
    assert!(!has("first") && !has("second") && !has("secret"));

    let log = home.json(&["rule", "log"]);
    let uses = log.as_array().unwrap().iter();
    let uses: Vec<_> = uses.map(|it| json!([it["rule"], it["subject"], it["problem"]])).collect();
    let expected =
        [(allow, "touch plain"), (dry, "touch first; mkdir second"), (deny, "touch secret")];
    assert_eq!(uses, expected.map(|(rule, subject)| json!([rule, subject, null])));
}

#[test]
fn rules_answer_claude() {
    needs!(Agents);
    rules_answer_what_they_cover_and_no_more("claude");
}

#[test]
fn rules_answer_codex() {
    needs!(Agents);
    rules_answer_what_they_cover_and_no_more("codex");
}

#[test]
fn rules_answer_gemini() {
    needs!(Agents);
    rules_answer_what_they_cover_and_no_more("gemini");
}

#[test]
fn rules_answer_opencode() {
    needs!(Agents);
    rules_answer_what_they_cover_and_no_more("opencode");
}

#[test]
fn an_answer_becomes_a_rule_that_works_without_the_coordinator() {
    needs!(Agents);
    let (home, repo, pane) = desk("claude");
    let question = asks(&home, &pane, "touch one");
    let always = ["agent", "answer", &pane, "allow", "--always", "--question", &question];
    let shown = home.fails(&always).stderr;
    assert!(shown.contains("allow shell `touch one` for claude in api"), "{shown}");
    assert_eq!(home.json(&["rule", "list"]), json!([]));
    home.ok(&[&always[..], &["--yes"]].concat());
    wait_until("the first command", || repo.path().join("one").exists());

    asks(&home, &pane, "touch two");
    let tui = home.terminal(&[]);
    tui.wait_for("Review queue");
    tui.press("Q");
    tui.wait_for("always");
    tui.press("Y");
    tui.wait_for("allow shell `touch two` for claude in api");
    tui.press("y");
    wait_until("the second command", || repo.path().join("two").exists());
    drop(tui);

    std::fs::remove_file(repo.path().join("two")).unwrap();
    home.ok(&["agent", "prompt", &pane, "HOLD: away ;; ASK: touch two"]);
    kill(home.pid("coordinator"));
    home.host().agents().model().release("away");
    wait_until("the command again", || repo.path().join("two").exists());
    home.ok(&["up"]);
    assert_eq!(home.json(&["rule", "list"]).as_array().unwrap().len(), 2);
}

#[test]
fn rules_are_checked_and_are_not_an_agents_to_change() {
    needs!();
    let home = home("desk");
    let tries = "muster rule add allow shell '*'; muster rule remove \"$1\"; echo tried; read -r _";
    home.host().add_script("my-agent", tries);
    let manifest = "[agents.mine]\ncommand = ['my-agent', '{prompt}']\n";
    home.host().write(home.dir().join("config.toml"), manifest);
    home.ok(&["up"]);
    let refusal = home.error(&["rule", "add", "allow", "shell", "make * | tee log"]);
    assert!(refusal["message"].as_str().unwrap().contains("could never match"), "{refusal}");
    let elsewhere = ["rule", "add", "allow", "shell", "make", "--project", "none"];
    assert_eq!(home.error(&elsewhere)["code"], "not_found");

    let rule = home.ok(&["rule", "add", "deny", "shell", "git push"]);
    assert_eq!(home.ok(&["rule", "add", "deny", "shell", "git push"]), rule);
    let pane = home.ok(&["agent", "start", "mine", &rule]);
    crate::wait_for_text(&home, &pane, "tried");
    assert_eq!(home.ok(&["pane", "read", &pane]).matches("may not call rule.").count(), 2);
    home.ok(&["rule", "remove", &rule]);
    assert_eq!(home.json(&["rule", "list"]), json!([]));
}
