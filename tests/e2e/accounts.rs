//! Accounts: their homes, their sign-ins, and where their tokens go and do not go.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use muster_rig::{Cable, Daemon, Home, Host, Repo, Run, needs, wait_for_value, wait_until};
use serde_json::{Value, json};

use crate::joining::{
    assert_refused, join_node, join_person, listening, run_in_pane, wait_for_machine,
};

const WORK: &str = "made-up-token-for-work";
const PLAY: &str = "sk-ant-api-made-up-key-that-is-for-play";

/// Two hosts on a cable, whose agents trust their home folders. Nothing runs yet.
pub fn two_hosts() -> (Home, Home) {
    let (hub, far) = (crate::home("hub"), crate::home("far"));
    Cable::between(hub.host(), far.host());
    for host in [hub.host(), far.host()] {
        host.agents().trust(&host.home_dir());
    }
    (hub, far)
}

pub fn connect(hub: &Home, far: &Home) -> Daemon {
    hub.ok(&["up", "--listen", "0.0.0.0:7070"]);
    let node = far.spawn(&["node", "--join", &hub.ok(&["invite", "node"])]);
    wait_for_machine(hub, "far", true);
    node
}

#[track_caller]
pub fn add_with_token(hub: &Home, agent: &str, name: &str, token: &str, to: &str) -> String {
    hub.ok(&["account", "add", agent, name]);
    let mut set = hub.command(&["account", "token", "set", agent, name, "--to", to]);
    set.run_with_input(format!("{token}\n").as_bytes()).ok()
}

/// Starts an agent in the home folder, and returns its pane once the turn is over.
#[track_caller]
pub fn run_turn(hub: &Home, machine: &str, agent: &str, account: &str, prompt: &str) -> String {
    let start = ["agent", "start", "-m", machine, "--cwd", "~", "--account", account];
    let pane = hub.ok(&[&start[..], &[agent, prompt]].concat());
    let wait = hub.run(&["agent", "wait", &pane, "--state", "done", "--timeout", "80"]);
    assert!(wait.status.success(), "{wait:?}\n{}", hub.ok(&["pane", "read", &pane]));
    pane
}

fn credential(host: &Host, prompt: &str) -> String {
    host.agents().model().wait_for_prompt(prompt).credential
}

/// Each machine of an account, with one field of its row.
fn column(hub: &Home, account: &str, field: &str) -> Value {
    let rows = hub.json(&["account", "list"]);
    let rows = rows.as_array().unwrap().iter().filter(|row| row["account"] == account);
    rows.map(|row| json!([row["machine"], row[field]])).collect()
}

/// The files under `folder` that hold `text`, each with its permissions.
fn files_holding(folder: &Path, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().flatten() {
        let Ok(metadata) = entry.metadata() else { continue };
        let holds = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(text);
        if metadata.is_dir() {
            found.extend(files_holding(&entry.path(), text));
        } else if metadata.is_file() && fs::read(entry.path()).is_ok_and(holds) {
            let mode = metadata.permissions().mode() & 0o777;
            found.push(format!("{} {mode:o}", entry.file_name().display()));
        }
    }
    found.sort();
    found
}

/// Gives Codex a hook that its user has reviewed, asking it for the hash that a review records.
fn add_reviewed_codex_hook(host: &Host, command: &str) {
    let hook = json!([{ "hooks": [{ "type": "command", "command": command }] }]);
    host.write(".codex/hooks.json", json!({ "hooks": { "Stop": hook } }).to_string());
    let requests = [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": { "name": "t", "version": "1" } } }),
        json!({ "method": "initialized" }),
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [host.home_dir()] } }),
    ];
    host.write("requests", requests.map(|request| format!("{request}\n")).concat());
    // Its input stays open until the reply has come.
    let reply = host.sh(
        "cd; mkfifo seen; { cat requests; cat seen; } | codex app-server | { grep -m1 currentHash; : >seen; }",
    );
    let hook = &serde_json::from_str::<Value>(&reply).unwrap()["result"]["data"][0]["hooks"][0];
    let config = fs::read_to_string(host.path(".codex/config.toml")).unwrap();
    let review = format!("[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"]);
    host.write(".codex/config.toml", format!("{config}\n{review}"));
}

#[test]
fn two_accounts_on_two_nodes_each_send_their_own_credential() {
    needs!(Agents, Network);
    let (hub, far) = two_hosts();
    let hook = json!([{ "hooks": [{ "type": "command", "command": "touch ~/hook-ran" }] }]);
    let own = json!({ "permissions": { "defaultMode": "manual" }, "hooks": { "Stop": hook } });
    far.host().write(".claude/settings.json", own.to_string());
    far.host().write(".codex/auth.json", "{}");
    add_reviewed_codex_hook(far.host(), "touch ~/codex-hook-ran");
    let repo = Repo::with_origin(far.host(), "api");
    let _node = connect(&hub, &far);
    add_with_token(&hub, "claude", "work", WORK, "hub,far");
    add_with_token(&hub, "claude", "play", PLAY, "far");
    add_with_token(&hub, "codex", "work", "sk-made-up-for-codex", "far");

    for (on, agent, account, expected) in [
        (&hub, "claude", "work", WORK),
        (&far, "claude", "work", WORK),
        (&far, "claude", "play", PLAY),
        (&hub, "claude", "default", "made-up-key-for-test"),
        (&far, "codex", "work", "sk-made-up-for-codex"),
    ] {
        let prompt = format!("SAY: {agent} as {account}");
        let pane = run_turn(&hub, on.host().name(), agent, account, &prompt);
        assert_eq!(credential(on.host(), &prompt), expected, "{prompt}");
        assert_eq!(hub.json(&["agent", "list"])[0]["account"], account);
        hub.ok(&["pane", "close", &pane]);
    }
    assert!(far.host().path("hook-ran").exists(), "the user's own hook runs on another account");
    wait_until("the user's Codex hook", || far.host().path("codex-hook-ran").exists());
    let homes = far.dir().join("data/accounts");
    assert!(
        homes.join("claude/work/projects").is_dir() && homes.join("codex/work/sessions").is_dir()
    );
    assert!(!far.host().path(".claude/projects").exists());
    assert!(!homes.join("codex/work/auth.json").exists());

    hub.ok(&["-m", "far", "project", "add", repo.path_str(), "--trust"]);
    hub.ok(&["task", "new", "SAY: a task", "--project", "api", "--account", "work"]);
    assert_eq!(credential(far.host(), "a task"), WORK);

    // Without its token, an account does not fall back on the node's own key.
    let pane = hub.ok(&["agent", "start", "claude", "--cwd", "~", "--account", "play", "SAY: hi"]);
    hub.ok(&["agent", "wait", &pane, "--state", "logged_out"]);

    assert_eq!(files_holding(far.dir(), WORK), ["accounts.json 600"]);
    assert_eq!(files_holding(far.dir(), "sk-made-up-for-codex"), ["accounts.json 600"]);
    hub.ok(&["account", "token", "revoke", "claude", "play"]);
    assert!(
        !fs::read_to_string(homes.join("claude/play/.claude.json")).unwrap().contains("for-play")
    );
}

#[test]
fn the_other_agents_take_a_token_with_their_usual_providers() {
    needs!(Agents);
    let hub = crate::home("hub");
    let (host, url) = (hub.host(), hub.host().agents().model().url());
    let codex = format!("check_for_update_on_startup = false\nopenai_base_url = '{url}/v1'\n");
    host.write(".codex/config.toml", codex);
    let provider = json!({ "anthropic": { "options": { "baseURL": format!("{url}/v1") } } });
    let opencode = json!({ "model": "anthropic/claude-sonnet-4-5", "provider": provider });
    host.write(".config/opencode/opencode.json", opencode.to_string());
    host.agents().trust(&host.home_dir());
    hub.ok(&["up"]);
    for (agent, provider) in [("codex", ""), ("gemini", ""), ("opencode", "anthropic:")] {
        let key = format!("sk-made-up-for-{agent}");
        add_with_token(&hub, agent, "work", &format!("{provider}{key}"), "hub");
        let pane = run_turn(&hub, "hub", agent, "work", &format!("SAY: I am {agent}"));
        assert_eq!(credential(host, &format!("I am {agent}")), key);
        hub.wait_for_json("its usage, from its account's home", &["agent", "list"], |agents| {
            agents[0]["usage"]["output_tokens"] == 50
        });
        hub.ok(&["pane", "close", &pane]);
    }
}

#[test]
fn a_token_reaches_only_chosen_nodes_even_offline_ones_and_shows_nowhere() {
    needs!();
    let hub = listening();
    hub.host().add_script("claude", "echo \"[$CLAUDE_CODE_OAUTH_TOKEN]\" | tr a-z A-Z; exec cat");
    let events = hub.spawn(&["events"]);
    let (away, mut node) = join_node(&hub, "away", &[]);
    let (other, _other_node) = join_node(&hub, "other", &[]);
    node.kill();
    wait_for_machine(&hub, "away", false);
    let said = add_with_token(&hub, "claude", "work", WORK, "away");
    assert_eq!(column(&hub, "work", "token"), json!([["away", "pending"]]));

    hub.ok(&["reload"]);
    let mut node = away.spawn(&["node"]);
    let wait_for_token = |state: Value| {
        wait_for_value("the token", || column(&hub, "work", "token"), |is| *is == state)
    };
    wait_for_token(json!([["away", "held"]]));
    wait_for_machine(&hub, "other", true);
    let launch_sees = |machine: &str, account: &str, token: &str| {
        let pane = hub.ok(&["agent", "start", "claude", "-m", machine, "--account", account]);
        crate::wait_for_text(&hub, &pane, &format!("[{}]", token.to_uppercase()));
        hub.ok(&["pane", "close", &pane]);
    };
    launch_sees("away", "work", WORK);
    launch_sees("away", "default", "");
    launch_sees("other", "work", "");
    assert!(!run_in_pane(&hub, "away", "env | grep -e made-up").contains(WORK));

    let account = json!({ "agent": "claude", "name": "work" });
    let call = json!({ "id": 1, "method": "account.give", "params": { "account": account, "token": WORK } });
    let reply = hub.command(&["api"]).run_with_input(format!("{call}\n").as_bytes()).ok();
    assert!(reply.contains("held"), "{reply}");
    for shown in [said, reply, events.wait_for_log("account_home.updated"), node.log()] {
        assert!(!shown.contains(WORK), "{shown}");
    }
    assert_eq!(files_holding(hub.dir(), WORK), ["fleet-accounts.json 600"]);
    assert_eq!(files_holding(away.dir(), WORK), ["accounts.json 600"]);
    assert_eq!(files_holding(other.dir(), WORK), [""; 0]);

    hub.ok(&["account", "token", "give", "claude", "work", "--to", "other"]);
    launch_sees("other", "work", WORK);
    hub.ok(&["machine", "remove", "other", "--yes"]);
    assert_eq!(files_holding(other.dir(), WORK), [""; 0]);

    node.kill();
    wait_for_machine(&hub, "away", false);
    let revoked = hub.run(&["account", "token", "revoke", "claude", "work"]);
    assert!(revoked.stderr.contains("away deletes the token when it next connects"), "{revoked:?}");
    assert_eq!(files_holding(hub.dir(), WORK), [""; 0]);
    let _node = away.spawn(&["node"]);
    wait_for_token(json!([[null, null]]));
    assert_eq!(files_holding(away.dir(), WORK), [""; 0]);
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    needs!();
    let hub = listening();
    hub.host().add_script("claude", "exec cat");
    hub.ok(&["account", "add", "claude", "work"]);
    let repo = Repo::with_origin(hub.host(), "api");
    hub.ok(&["project", "add", repo.path_str()]);
    for (line, code, words) in [
        ("account add claude work", "conflict", "exists"),
        ("account add claude ../x", "invalid", "small letters"),
        ("account add claude default", "invalid", "own home"),
        ("account add aider work", "invalid", "has no accounts"),
        ("account remove claude play --yes", "not_found", "account add claude play"),
        ("account remove claude work", "failed", "--yes"),
        ("account login claude play", "not_found", "no account"),
        ("account token set claude work", "invalid", "not a token"),
        ("account token give claude work --to hub", "not_found", "has no token"),
        ("account token give claude work --to hob", "not_found", "no machine"),
        ("agent start claude --account play", "not_found", "no account"),
        ("task new x --project api --account play", "not_found", "no account"),
    ] {
        assert_refused(&hub, &line.split(' ').collect::<Vec<_>>(), code, words);
    }
    let set = ["account", "token", "set", "claude", "work", "--to", "hub"];
    for token in ["two secret\nlines", &"secret".repeat(9000)] {
        let refused = hub.command(&set).run_with_input(token.as_bytes());
        assert!(refused.code() == Some(1) && !refused.stderr.contains("secret"), "{refused:?}");
    }
    let operator = join_person(&hub, "ola", "operator");
    assert_refused(&operator, &set, "forbidden", "admin role");
    assert_eq!(column(&hub, "work", "token"), json!([[null, null]]));
    assert_eq!((hub.json(&["pane", "list"]), hub.json(&["task", "list"])), (json!([]), json!([])));

    let mut prompt = hub.terminal(&set);
    prompt.wait_for("(hidden):");
    prompt.send(format!("{WORK}\r"));
    prompt.wait_for("held");
    assert!(prompt.wait_for_exit().success() && !prompt.text().contains(WORK));
    hub.ok(&["account", "remove", "claude", "work", "--yes"]);
    assert_eq!(files_holding(hub.dir(), WORK), [""; 0]);
}

#[test]
fn the_real_sign_ins_start_on_a_remote_node_and_ask_for_no_browser_there() {
    needs!(Agents, Network);
    let (hub, far) = two_hosts();
    let _node = connect(&hub, &far);
    hub.ok(&["account", "add", "claude", "work"]);
    let login = hub.terminal(&["account", "login", "claude", "work", "-m", "far"]);
    login.wait_for("https://");
    login.wait_for("Paste code here");

    // The vendor cannot be reached, so this one fails, and stays to be read.
    let mut login = hub.terminal(&["account", "login", "codex", "-m", "far"]);
    login.wait_for("device");
    login.wait_for("That did not work");
    login.press("enter");
    login.wait_for_exit();
}

/// Takes a pasted code, and records the sign-in as Claude Code does.
const SIGNS_IN: &str = r#"[ "$1 $2" = "auth login" ] || { echo "home: ${CLAUDE_CONFIG_DIR##*/}"; exec cat; }
printf 'Paste code: '; read -r who
printf '{"oauthAccount":{"accountUuid":"%s","organizationUuid":"o","emailAddress":"%s@example.com"}}' \
    "$who" "$who" >"$CLAUDE_CONFIG_DIR/.claude.json""#;

#[test]
fn a_sign_in_ends_with_who_is_signed_in_and_the_tui_does_all_of_it_too() {
    needs!();
    let hub = listening();
    hub.host().add_script("claude", SIGNS_IN);
    let _far = join_node(&hub, "far", &[]);
    let tui = hub.terminal(&[]);
    let keys = |shown: &str, keys: &str| {
        tui.wait_for(shown);
        tui.send(keys);
    };
    keys("far", "U");
    keys("no account has been added", "a");
    keys("Add an account", "work\r");
    keys("Added claude work", "U");
    tui.wait_for("Not signed in on any machine");

    let mut login = hub.terminal(&["account", "login", "claude", "work", "-m", "far"]);
    login.wait_for("Paste code:");
    login.send("ann\r");
    login.wait_for_row(&["work", "far", "ann@example.com"]);
    assert!(login.wait_for_exit().success());

    keys("far: signed in as ann@example.com", "t");
    keys("Token for claude work", WORK);
    tui.wait_for(&"•".repeat(WORK.len()));
    assert!(!tui.text().contains(WORK));
    tui.send("\r");
    keys("has the token", "U");
    keys("hub: holds the token", "r");
    keys("Take back the token", "\r");
    keys("taken back from hub", "U");
    keys("Accounts and limits", "s");
    keys("opens in a pane", "\r");
    keys("Paste code:", "bo\r");
    tui.wait_for_absence("Paste code:");
    let signed_in = json!([["far", "ann@example.com"], ["hub", "bo@example.com"]]);
    assert_eq!(column(&hub, "work", "identity"), signed_in);

    let tui = hub.terminal(&[]);
    tui.wait_for("far");
    tui.send("c");
    tui.click(tui.wait_for("Account "));
    tui.press("enter");
    tui.wait_for("home: work");
}
