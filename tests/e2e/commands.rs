//! The command line: lifecycle, config, panes, and the conventions that scripts rely on.

use std::{fs, os::unix::fs::FileTypeExt, os::unix::fs::PermissionsExt};

use muster_rig::{
    Home, Host, Repo, Run, Signal, Terminal, is_running, kill, needs, signal, wait_for_value,
    wait_until,
};
use serde_json::{Value, json};

use crate::{MUSTER, home};

const PORT: &str = "127.0.0.1:7411";

pub fn started(host_name: &str) -> Home {
    let home = home(host_name);
    home.ok(&["up"]);
    home
}

#[track_caller]
fn wait_for_text(home: &Home, pane: &str, text: &str) -> String {
    wait_for_value(text, || home.ok(&["pane", "read", pane]), |screen| screen.contains(text))
}

#[track_caller]
fn only_pane(home: &Home) -> Value {
    let mut panes = home.json(&["pane", "list"]);
    assert_eq!(panes.as_array().unwrap().len(), 1, "{panes}");
    panes[0].take()
}

fn pid_of(pane: &Value) -> u32 {
    pane["pid"].as_u64().unwrap().try_into().unwrap()
}

#[track_caller]
fn assert_has_fields(row: &Value, fields: &str) {
    for field in fields.split(' ') {
        assert!(row.get(field).is_some(), "no {field} in {row}");
    }
}

fn network_sockets(host: &Host) -> usize {
    let tables = host.sh("cat /proc/net/tcp* /proc/net/udp*");
    tables.lines().filter(|line| !line.contains("local_address")).count()
}

fn wait_until_nothing_runs(home: &Home) {
    home.wait_for_json("no daemon", &["status"], |status| status["pids"] == json!([]));
}

#[test]
fn up_opens_no_port_and_only_private_sockets_in_a_long_spaced_home() {
    needs!();
    let name = format!("my fleet/{}/it's here", "long ".repeat(30));
    let home = Home::new(MUSTER, &Host::new("desk"), &name);
    let status = home.json(&["up"]);
    assert_has_fields(&status, "version pids coordinator node keeper");
    assert_eq!(home.json(&["up"])["pids"], status["pids"], "a second `up` starts nothing");
    assert_eq!(network_sockets(home.host()), 0);

    let machines = home.json(&["machine", "list"]);
    let fields = ["name", "online", "transport", "labels"].map(|field| &machines[0][field]);
    assert_eq!(json!(fields), json!(["desk", true, "local", {}]));
    let pane = home.ok(&["pane", "new", "--", "sh", "-c", "muster machine list; cat"]);
    wait_for_text(&home, &pane, "online");

    let run = home.dir().join("run");
    let entries = fs::read_dir(&run).unwrap().map(|entry| entry.unwrap().metadata().unwrap());
    let sockets: Vec<_> = entries.filter(|entry| entry.file_type().is_socket()).collect();
    assert!(sockets.len() >= 2);
    for private in sockets.iter().chain([&run.metadata().unwrap()]) {
        assert_eq!(private.permissions().mode() & 0o077, 0);
    }
}

#[test]
fn panes_outlive_down_and_reload_but_not_kill() {
    needs!();
    let home = started("desk");
    let pane = home.ok(&["pane", "new", "--", "sh", "-c", "echo before; exec cat"]);
    wait_for_text(&home, &pane, "before");
    let pid = pid_of(&only_pane(&home));

    home.ok(&["reload"]);
    wait_for_text(&home, &pane, "before");
    home.ok(&["down"]);
    let status = home.json(&["status"]);
    assert_eq!((&status["coordinator"], &status["node"]), (&Value::Null, &Value::Null));
    assert_eq!(status["pids"], json!([status["keeper"]["pid"]]));
    assert_eq!(home.error(&["pane", "list"])["code"], "offline");
    assert_eq!(home.error(&["reload"])["code"], "offline");

    home.ok(&["up"]);
    assert_eq!(pid_of(&only_pane(&home)), pid);
    home.ok(&["down"]);
    assert!(is_running(pid));
    home.ok(&["down", "--kill"]);
    assert!(!is_running(pid));
    assert_eq!(home.json(&["status"])["pids"], json!([]));
    home.ok(&["up"]);
    assert_eq!(home.json(&["pane", "list"]), json!([]));
}

#[test]
fn lifecycle_commands_work_inside_a_pane() {
    needs!();
    let home = started("desk");
    let script = "muster reload && muster down && muster up >/dev/null; echo status $?; read -r _; \
                  muster down --kill --yes";
    let pane = home.ok(&["pane", "new", "--", "sh", "-c", script]);
    let read = |screen: &Value| screen["text"].as_str().unwrap().contains("status");
    let screen = home.wait_for_json("the script", &["pane", "read", &pane], read);
    assert!(screen["text"].as_str().unwrap().starts_with("status 0"), "{screen}");
    // Its reply may be lost, since it stops the coordinator.
    let _typing = home.spawn(&["pane", "keys", &pane, "enter"]);
    wait_until_nothing_runs(&home);
}

#[test]
fn kill_asks_first_on_a_terminal() {
    needs!();
    let home = started("desk");
    home.ok(&["pane", "new", "--", "cat"]);
    let pid = pid_of(&only_pane(&home));
    for (answer, agrees) in [("\r", false), ("y\r", true)] {
        let mut terminal = home.terminal(&["down", "--kill"]);
        terminal.wait_for("[y/N]");
        terminal.send(answer);
        assert_eq!(terminal.wait_for_exit().success(), agrees);
        assert_eq!(is_running(pid), !agrees);
    }
}

#[test]
fn status_needs_no_answer() {
    needs!();
    let home = started("desk");
    let coordinator = home.pid("coordinator");
    signal(coordinator, Signal::STOP);
    assert_eq!(home.pid("coordinator"), coordinator);
    kill(coordinator);
    assert_eq!(home.json(&["status"])["coordinator"], Value::Null);
}

#[test]
fn a_port_is_remembered_and_a_taken_one_leaves_nothing_running() {
    needs!();
    let home = started("desk");
    assert_eq!(home.json(&["up", "--listen", PORT])["listen"], PORT);
    home.ok(&["down"]);
    assert!(home.ok(&["up"]).contains(PORT));

    let other = home.sibling("other");
    let error = other.error(&["up", "--listen", PORT]);
    assert!(error["message"].as_str().unwrap().contains(PORT), "{error}");
    wait_until_nothing_runs(&other);
    assert_eq!(other.json(&["up"])["listen"], Value::Null);

    home.ok(&["up", "--listen", "off"]);
    wait_until("the port to close", || network_sockets(home.host()) == 0);
}

#[test]
fn a_config_typo_is_named_and_harms_nothing() {
    needs!();
    let home = home("desk");
    let typo = "# mine\n[verify]\ntimeuot = 5\n";
    let file = home.host().write(home.dir().join("config.toml"), typo);
    let said = home.fails(&["up"]).stderr;
    assert!(said.contains("line 3") && said.contains("`timeout`"), "{said}");
    assert_eq!(home.json(&["status"])["pids"], json!([]));

    fs::write(&file, "# mine\n").unwrap();
    let pids = home.json(&["up"])["pids"].take();
    home.ok(&["config", "set", "verify.slots", "3"]);
    assert_eq!(home.json(&["config", "get", "verify.slots"]), 3);
    assert_eq!(home.ok(&["config", "get", "tasks.agent"]), "claude");
    assert_eq!(home.error(&["config", "set", "verify.slots", "-1"])["code"], "invalid");
    assert!(home.fails(&["config", "get", "verify.slot"]).stderr.contains("`verify.slots`"));
    assert!(fs::read_to_string(&file).unwrap().contains("# mine"));

    fs::write(&file, typo).unwrap();
    assert_eq!(home.error(&["config", "get", "verify.slots"])["code"], "bad_config");
    assert_eq!(home.json(&["up"])["pids"], pids);
}

#[test]
fn the_bare_command_starts_the_daemons_and_needs_a_good_config_only_for_that() {
    needs!();
    let home = home("desk");
    let file = home.host().write(home.dir().join("config.toml"), "[verfy]\n");
    let mut refused = home.terminal(&[]);
    refused.wait_for("line 1");
    assert_eq!(refused.wait_for_exit().code(), Some(1));

    fs::write(&file, "").unwrap();
    home.terminal(&[]).wait_for("desk");
    let pane = home.ok(&["pane", "new", "--", "sh", "-c", "expr 4000 + 242; exec cat"]);
    fs::write(&file, "[verfy]\n").unwrap();
    home.terminal(&["--pane", &pane]).wait_for("4242");
    home.terminal(&["pane", "attach", &pane]).wait_for("4242");
}

#[test]
fn a_client_joins_once_and_leaves() {
    needs!();
    let desk = home("desk");
    desk.ok(&["up", "--listen", PORT]);
    let token = desk.ok(&["invite", "user", "--name", "ana", "--role", "admin", "--expires", "1d"]);
    let (laptop, late) = (desk.sibling("laptop"), desk.sibling("late"));
    assert_eq!(laptop.error(&["join", &token[..token.len() - 9]])["code"], "bad_token");
    assert_eq!(laptop.error(&["join", &desk.ok(&["invite", "node"])])["code"], "bad_token");
    assert!(laptop.command(&["join", "-"]).run_with_input(token.as_bytes()).ok().contains("ana"));
    assert_eq!(laptop.json(&["machine", "list"])[0]["name"], "desk");

    laptop.ok(&["config", "set", "verify.slots", "7"]);
    laptop.ok(&["config", "set", "ui.mouse", "false"]);
    assert_eq!(desk.json(&["config", "get", "verify.slots"]), 7);
    assert_eq!(desk.json(&["config", "get", "ui.mouse"]), true);
    assert_eq!(laptop.json(&["config", "get", "ui.mouse"]), false);

    assert_eq!(late.error(&["join", &token])["code"], "bad_token");
    assert_eq!(late.json(&["status"])["joined"]["client"], Value::Null);
    laptop.ok(&["leave"]);
    assert_eq!(laptop.error(&["machine", "list"])["code"], "offline");
}

#[test]
fn another_machine_gets_its_own_folders_and_starts_only_a_node() {
    needs!();
    let desk = home("desk");
    desk.ok(&["up", "--listen", PORT]);
    let (other, token) = (desk.sibling("other"), desk.ok(&["invite", "node"]));
    let mut node = other.spawn(&["node", "--join", &token, "--name", "box"]);
    desk.wait_for_json("box", &["machine", "list", "-m", "box"], |rows| rows[0]["online"] == true);
    other.ok(&["down"]);
    node.wait_for_exit();
    assert_eq!(other.json(&["up"])["coordinator"], Value::Null);

    let here = desk.host().write("work/file", "").with_file_name("");
    for (machine, expected) in [("desk", here.clone()), ("box", desk.host().home_dir())] {
        desk.command(&["-m", machine, "pane", "new", "--name", "twin"])
            .current_dir(&here)
            .run()
            .ok();
        let panes = desk.json(&["pane", "list", "-m", machine]);
        assert_eq!(panes.as_array().unwrap().len(), 1);
        assert_eq!(std::path::Path::new(panes[0]["cwd"].as_str().unwrap()), expected);
    }
    assert_eq!(desk.error(&["pane", "read", "twin"])["code"], "ambiguous");
    desk.ok(&["pane", "read", "twin", "-m", "box"]);

    assert!(desk.fails(&["machine", "remove", "box"]).stderr.contains("--yes"));
    desk.ok(&["machine", "remove", "box", "--yes"]);
    assert_eq!(desk.error(&["pane", "new", "-m", "box"])["code"], "not_found");
}

#[test]
fn a_pane_is_typed_into_read_searched_and_closed() {
    needs!();
    let home = started("desk");
    home.host().write("my work/marker", "");
    let new = ["pane", "new", "--cwd", "my work", "--name", "shell", "--size", "70x10", "--", "sh"];
    let id = home.ok(&new);
    home.ok(&["pane", "send", "shell", "seq 1000 1050; ls; stty size", "--enter"]);
    let screen = wait_for_text(&home, &id, "marker\n10 70");
    assert!(!screen.contains("1007"), "{screen}");
    assert!(home.ok(&["pane", "read", &id, "--history"]).contains("\n1007\n1008\n"));
    assert_eq!(home.json(&["pane", "search", &id, "1007"])[0]["text"], "1007");

    home.ok(&["pane", "rename", "shell", "build"]);
    home.ok(&["pane", "watch", "build"]);
    home.ok(&["pane", "watch", "build", "--silence", "--off"]);
    assert_eq!(only_pane(&home)["watch"], json!({"silence": false, "activity": true}));
    home.ok(&["pane", "resize", "build", "90x20"]);
    home.ok(&["pane", "send", "build", "--not-a-flag"]);
    home.ok(&["pane", "keys", "build", "ctrl+u", "s", "t", "t", "y", "space"]);
    home.ok(&["pane", "send", "build", "--enter", "size"]);
    wait_for_text(&home, "build", "20 90");

    let pane = only_pane(&home);
    let fields = ["id", "machine", "name", "running", "exit_code"].map(|field| &pane[field]);
    assert_eq!(json!(fields), json!([id, "desk", "build", true, null]));
    home.ok(&["pane", "close", "build"]);
    assert!(!is_running(pid_of(&pane)));
    assert_eq!(home.json(&["pane", "list"]), json!([]));

    home.ok(&["pane", "new", "--keep", "--", "sh", "-c", "exit 7"]);
    let panes = home.wait_for_json("an exit", &["pane", "list"], |p| p[0]["running"] == false);
    assert_eq!(panes[0]["exit_code"], 7);
}

#[test]
fn failures_have_their_codes_and_streams() {
    needs!();
    let home = started("desk");
    let missing = home.fails(&["pane", "read", "nowhere"]);
    assert_eq!((missing.code(), &*missing.stdout), (Some(1), ""));
    assert!(missing.stderr.contains("nowhere") && missing.stderr.contains("hint:"), "{missing:?}");
    for not_there in [
        &["pane", "new", "--cwd", "gone"][..],
        &["pane", "new", "--", "no-such-program"],
        &["agent", "start", "no-such-agent"],
        &["task", "new", "x", "--project", "gone"],
    ] {
        assert_eq!(home.error(not_there)["code"], "not_found", "{not_there:?}");
    }
    for misuse in [
        &[][..],
        &["pane", "frobnicate"],
        &["down", "--kill", "-m", "box"],
        &["pane", "new", "--size", "0x0"],
        &["pane", "keys", "x", "hyper+q"],
        &["agent", "wait", "x", "--state", "sleepy"],
        &["agent", "start", "claude", "--no-such-flag"],
        &["agent", "answer", "x", "allow"],
    ] {
        assert_eq!(home.fails(misuse).code(), Some(2), "{misuse:?}");
        assert_eq!(home.error(misuse)["code"], "usage", "{misuse:?}");
    }
    assert_eq!(home.json(&["pane", "list"]), json!([]));
}

#[test]
fn tables_are_text_and_coloured_only_on_a_terminal() {
    needs!();
    let home = started("desk");
    home.ok(&["pane", "new", "--", "sh", "-c", "seq 9000; cat # \x1b[2J\nx"]);
    let table = home.ok(&["pane", "list"]);
    let lines: Vec<_> = table.lines().collect();
    assert!(lines.len() == 2 && !table.contains('\x1b'), "{table:?}");
    assert_eq!(lines[0].find("STATE"), lines[1].find("running"));

    for (no_color, is_bold) in [("", true), ("1", false)] {
        let mut command = home.command(&["pane", "list"]);
        command.env("NO_COLOR", no_color);
        let terminal = Terminal::start(command, 120, 40);
        terminal.wait_for("running");
        assert_eq!(terminal.screen().cell(0, 0).unwrap().bold(), is_bold);
    }

    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let output = home.command(&["pane", "list"]).stdout(closed).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn a_hook_without_a_node_is_silent() {
    needs!();
    let output = home("desk").command(&["hook"]).run_with_input(&vec![b'x'; 3 << 20]);
    assert_eq!((output.code(), &*output.stdout, &*output.stderr), (Some(0), "", ""));
}

#[test]
fn a_turns_end_sets_the_exit_code_and_a_terminal_sees_the_question_first() {
    needs!();
    let home = started("desk");
    let obedient = r#"muster agent report idle
        while read -r state; do muster agent report working; muster agent report "$state" Why?; done"#;
    let command = json!([home.host().add_script("mine", obedient)]);
    home.ok(&["config", "set", "agents.mine.command", &command.to_string()]);
    for (state, code) in [("done", 0), ("failed", 1), ("waiting", 3)] {
        home.ok(&["agent", "start", "mine", "--name", state]);
        home.ok(&["agent", "wait", state, "--state", "idle"]);
        let ended = home.run(&["agent", "prompt", state, state, "--wait"]);
        assert_eq!(ended.code(), Some(code), "{ended:?}");
    }
    let mut terminal = home.terminal(&["agent", "answer", "waiting", "allow"]);
    terminal.wait_for("Why?");
    terminal.wait_for("[y/N]");
    terminal.send("n\r");
    assert_eq!(terminal.wait_for_exit().code(), Some(1));
    assert_eq!(home.json(&["queue"])[0]["reason"], "waiting");
}

#[test]
fn work_commands_print_their_fixed_fields() {
    needs!();
    let home = started("desk");
    let agent = r#"printf %s "$1" >prompt; muster agent report waiting 'Ship it?'; exec cat"#;
    let agent = json!([home.host().add_script("mine", agent), "{prompt}"]);
    home.ok(&["config", "set", "agents.mine.command", &agent.to_string()]);
    Repo::new(home.host(), "shop");
    assert_eq!(home.json(&["project", "add", "shop", "--check", "false"])["name"], "shop");

    let prompt = "-m is \"broken\", isn't it?\n$(fix) it";
    let task = home.json(&["task", "new", prompt, "--project", "shop", "--agent", "mine"]);
    assert_has_fields(&task, "id state machine branch worktree pane");
    let [id, pane, branch, worktree] =
        ["id", "pane", "branch", "worktree"].map(|field| task[field].as_str().unwrap());
    let agent = home.json(&["agent", "wait", pane, "--state", "waiting,failed"]);
    assert_eq!(fs::read_to_string(format!("{worktree}/prompt")).unwrap(), prompt);
    assert_has_fields(&agent, "pane machine agent state turn question");
    assert_has_fields(&agent["question"], "id text choices");
    assert_eq!(home.json(&["agent", "list"]), json!([agent]));

    let queue = home.wait_for_json("a question", &["queue"], |rows| rows[0]["reason"] == "waiting");
    assert_has_fields(&queue[0], "project branch machine pane reason detail check overlaps since");
    assert_eq!((&queue[0]["branch"], &queue[0]["detail"]), (&json!(branch), &json!("Ship it?")));
    assert!(queue[0]["since"].as_str().unwrap().ends_with('Z'));
    assert_eq!(home.fails(&["agent", "prompt", pane, "hello"]).code(), Some(3));
    let never = ["agent", "wait", pane, "--state", "limited", "--timeout", "0.05"];
    assert_eq!(home.fails(&never).code(), Some(124));

    let failed = home.fails(&["check", "run", "shop", branch, "--json"]);
    assert_eq!((failed.code(), &failed.json()["check"]), (Some(1), &json!("failed")));
    home.ok(&["project", "set", "shop", "--check", "true"]);
    assert_eq!(home.json(&["check", "run", "shop", branch])["check"], "passed");
    assert!(home.ok(&["branch", "list", "shop"]).contains(branch));

    home.ok(&["task", "cancel", id]);
    assert_eq!(home.json(&["task", "list"])[0]["state"], "cancelled");
    home.fails(&["project", "remove", "shop"]);
    home.ok(&["project", "remove", "shop", "--yes"]);
    assert_eq!(home.json(&["project", "list"]), json!([]));
}
