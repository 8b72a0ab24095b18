//! The TUI's tree, dialogs and queue, and how it starts and ends.

use muster_rig::{
    Cable, Home, Host, Position, Repo, Signal, Sshd, Terminal, needs, signal, wait_for_value,
};
use serde_json::Value;

use crate::{
    joining::{join_person, listening, named},
    tasks::{Desk, text},
    wait_for_text,
};

pub fn running() -> Home {
    let home = crate::home("desk");
    home.ok(&["up"]);
    home
}

/// A named pane that runs a shell script.
pub fn script(home: &Home, name: &str, script: &str) -> String {
    home.ok(&["pane", "new", "--name", name, "--", "sh", "-c", script])
}

/// The TUI, once it has drawn itself.
pub fn open(home: &Home, args: &[&str]) -> Terminal {
    let tui = home.terminal(args);
    tui.wait_for("◆ Muster");
    tui
}

#[track_caller]
pub fn wait_for_clipboard(tui: &Terminal, expected: &str) {
    let decode = |text: String| data_encoding::BASE64.decode(text.as_bytes()).unwrap();
    let copied = || tui.clipboard_base64().map(|text| String::from_utf8(decode(text)).unwrap());
    wait_for_value("the clipboard", copied, |text| text.as_deref() == Some(expected));
}

fn start_in(home: &Home, folder: &std::path::Path) -> Terminal {
    let mut command = home.command(&[]);
    command.current_dir(folder);
    Terminal::start(command, 80, 24)
}

fn count(rows: &Value) -> usize {
    rows.as_array().unwrap().len()
}

#[test]
fn it_starts_the_fleet_and_restores_the_terminal_however_it_ends() {
    needs!();
    let home = crate::home("desk");
    let mut tui = open(&home, &[]);
    tui.wait_for("Getting started");
    tui.press("?");
    tui.wait_for_row(&["Q", "Review queue", "│"]);
    tui.wait_for("In the tree");
    tui.press("q");
    tui.wait_for_absence("In the tree");
    tui.press("q");
    assert!(tui.wait_for_exit().success());
    tui.assert_restored();

    let mut tui = open(&home, &[]);
    signal(tui.pid(), Signal::TERM);
    tui.wait_for_exit();
    tui.assert_restored();

    let mut tui = open(&home, &[]);
    tui.hang_up();
    assert_eq!(tui.wait_for_exit().code(), Some(0));
    assert!(home.fails(&[]).stderr.contains("needs a terminal"));

    let mut tui = home.terminal(&["--pane", "absent"]);
    tui.wait_for("absent");
    assert_eq!(tui.wait_for_exit().code(), Some(1));
    tui.assert_restored();
}

#[test]
fn it_offers_the_repository_it_starts_in_until_told_no() {
    needs!();
    let home = running();
    let (api, web) = (Repo::new(home.host(), "api"), Repo::new(home.host(), "web"));
    for answer in ["esc", "n"] {
        let mut tui = start_in(&home, web.path());
        tui.wait_for("Add this repository?");
        tui.press(answer);
        tui.wait_for_absence("Add this repository?");
        tui.press("q");
        tui.wait_for_exit();
    }
    let remembered = std::fs::read_to_string(home.dir().join("data/ui.json")).unwrap();
    let remembered: Value = serde_json::from_str(&remembered).unwrap();
    assert_eq!(remembered["declined"], serde_json::json!([web.path_str()]));
    assert_eq!(remembered["version"], 1);

    home.host().sh("git init --quiet && git commit --quiet --allow-empty --message Dotfiles");
    let unasked = [start_in(&home, web.path()), start_in(&home, &home.host().home_dir())];
    unasked.iter().for_each(|tui| _ = tui.wait_for("Getting started"));
    let tui = start_in(&home, api.path());
    tui.wait_for("Add this repository?");
    tui.press("y");
    tui.wait_for_row(&["Base", "main"]);
    assert_eq!(home.json(&["project", "list"])[0]["name"], "api");
    for tui in unasked {
        tui.wait_for("◆ api");
        assert!(!tui.text().contains("Add this repository?"));
    }
    start_in(&home, api.path()).wait_for_row(&["Base", "main"]);
}

#[test]
fn a_task_goes_from_its_dialog_through_a_check_to_being_seen() {
    needs!();
    let desk = Desk::new();
    let tui = open(&desk.home, &[]);
    tui.press("t enter");
    tui.wait_for("Fill in the prompt.");
    tui.send("do echo 'wrong' >answer");
    tui.press("shift+enter");
    tui.paste("echo -n\r\necho END");
    tui.press("enter");
    tui.wait_for_row(&["Started", "on desk"]);
    let task = desk.home.json(&["task", "list"])[0].take();
    wait_for_text(&desk.home, text(&task, "pane"), "END");
    let prompt = desk.home.host().path(format!("prompt.{}", text(&task, "pane")));
    assert_eq!(
        std::fs::read_to_string(prompt).unwrap(),
        "do echo 'wrong' >answer\necho -n\necho END"
    );

    tui.press("Q");
    tui.wait_for_row(&[text(&task, "branch"), "done", "desk", "now"]);
    tui.wait_for_row(&["● desk", "✓1"]);
    tui.press("v");
    tui.wait_for("Check for api");
    tui.send("echo judging-$(cat answer); false\r");
    tui.wait_for_absence("Check for api");
    tui.wait_for_row(&[text(&task, "branch"), "check failed"]);
    tui.press("o");
    tui.wait_for("judging-wrong");
    tui.press("ctrl+b b");
    tui.wait_for_absence("judging-wrong");
    assert_eq!(desk.home.json(&["agent", "list"])[0]["state"], "done");
    tui.press("enter");
    tui.wait_for("mine idle");
}

#[test]
fn a_real_agents_question_is_answered_from_its_row() {
    needs!(Agents);
    let home = crate::home("desk");
    let repo = Repo::new(home.host(), "api");
    home.host().agents().trust(repo.path());
    home.ok(&["up"]);
    let start = |prompt| home.ok(&["agent", "start", "claude", "--cwd", repo.path_str(), prompt]);
    let tui = open(&home, &[]);
    tui.press("Q");
    for (file, prompt, key, is_made) in [
        ("allowed", "ASK: touch allowed ;; SAY: ok", "y", true),
        ("denied", "ASK: touch denied ;; SAY: ok", "n", false),
        ("chosen", "ASK: touch chosen ;; SAY: ok", "1", true),
    ] {
        let pane = start(prompt);
        tui.wait_for_row(&["Bash: touch", file]);
        tui.wait_for("1 Yes");
        tui.press(key);
        home.ok(&["agent", "wait", &pane, "--state", "done,idle,interrupted"]);
        assert_eq!(repo.path().join(file).exists(), is_made, "{file}");
        home.ok(&["pane", "close", &pane]);
        tui.wait_for("Nothing needs you");
    }
}

#[test]
fn the_queue_groups_by_project_with_the_most_urgent_first() {
    needs!();
    let desk = Desk::new();
    let web = Repo::with_origin(desk.home.host(), "web");
    desk.home.ok(&["project", "add", web.path_str()]);
    desk.task("do :", &["--branch", "finished"]);
    for (prompt, branch) in
        [("do :", "rested"), ("do muster agent report waiting Shall-I; read _", "asking")]
    {
        desk.home.ok(&["task", "new", prompt, "--project", "web", "--branch", branch]);
    }
    let tui = open(&desk.home, &[]);
    tui.press("Q");
    let place = |name: &str| {
        let row = tui.wait_for_row(&[name, " desk now"]);
        tui.wait_for(&row).row
    };
    tui.wait_for_row(&["⚑ Review queue", "3"]);
    tui.wait_for("Shall-I");
    assert!(place("! asking") < place("✓ rested") && place("✓ rested") < place("✓ finished"));
    tui.send("/shall\r");
    tui.wait_for_absence("✓ finished");
    tui.press("!");
    tui.wait_for("mine waiting");
}

#[test]
fn a_terminal_is_opened_renamed_and_closed_and_a_mistake_loses_nothing() {
    needs!();
    let home = running();
    let tui = open(&home, &[]);
    tui.send("nlogs\techo in $PWD; cat\t/nowhere\r");
    tui.wait_for_screen("an error", |screen| screen.contents().matches("/nowhere").count() == 2);
    tui.press("ctrl+u / enter");
    tui.wait_for("│in / ");
    tui.press("ctrl+b tab r ctrl+u o u t enter");
    tui.wait_for("› out");
    tui.wait_for_absence("Rename the pane");
    tui.press("x");
    tui.wait_for("Close out?");
    tui.press("enter");
    tui.wait_for_absence("Close out?");
    assert_eq!(home.json(&["pane", "list"])[0]["name"], "out");
    tui.press("x y");
    tui.wait_for("Getting started");
    assert_eq!(count(&home.json(&["pane", "list"])), 0);
}

#[test]
fn a_project_and_an_agent_are_added_by_dialog() {
    needs!();
    let desk = Desk::new();
    Repo::new(desk.home.host(), "web").git(&["branch", "old-idea"]);
    let tui = open(&desk.home, &[]);
    tui.send("a~/web\r");
    tui.wait_for("Added web");
    tui.wait_for("… 1 more");
    tui.send("cdo echo working in ${PWD##*/}\r");
    tui.wait_for("│working in web");
    tui.press("ctrl+b tab / o l d enter y");
    wait_for_clipboard(&tui, "old-idea");
}

#[test]
fn a_machine_is_added_over_ssh() {
    needs!(Ssh);
    let (hub, far) = (crate::home("hub"), Host::new("far"));
    let (_cable, sshd) = (Cable::between(hub.host(), &far), Sshd::start(&far));
    let tui = open(&hub, &[]);
    tui.send("M-x y\r");
    tui.wait_for("is not an ssh address");
    tui.send(format!("\x15{}\t\t-F {}\r", sshd.url(), sshd.config()));
    tui.wait_for("carry on in the background");
    tui.wait_for_row(&["Status", "online, bridge"]);
    assert_eq!(named(&hub.json(&["machine", "list"]), "far")["online"], true);
}

#[test]
fn the_mouse_selects_opens_and_brings_up_menus() {
    needs!();
    let home = running();
    script(&home, "first", "echo ONE; cat");
    script(&home, "second", "echo TWO; cat");
    let tui = open(&home, &[]);
    let in_tree = |name| Position { column: 9, ..tui.wait_for(&format!("    › {name}")) };
    tui.click(in_tree("first"));
    tui.wait_for("│ONE");
    tui.scroll(in_tree("first"), 1);
    tui.wait_for("│TWO");
    let Position { column, row } = in_tree("first");
    tui.send(format!("\x1b[<0;{column};{0}M\x1b[<0;{column};{0}m", row + 1).repeat(2) + "typed");
    wait_for_text(&home, "first", "typed");
    tui.right_click(in_tree("second"));
    tui.click(tui.wait_for("Close or remove"));
    tui.click(tui.wait_for("y  Close"));
    tui.wait_for_absence("› second");
    assert_eq!(count(&home.json(&["pane", "list"])), 1);
}

#[test]
fn the_prefix_is_a_setting_and_broken_files_give_defaults() {
    needs!();
    let home = running();
    script(&home, "keys", "stty raw -echo; echo ready; cat -v");
    home.ok(&["config", "set", "ui.prefix", "ctrl+a"]);
    let mut tui = open(&home, &["--pane", "keys"]);
    tui.wait_for("ready");
    tui.press("ctrl+b ctrl+a ctrl+a ctrl+a d");
    tui.wait_for_exit();
    wait_for_text(&home, "keys", "^B^A");

    for (file, notice) in
        [("config.toml", "Using the default settings"), ("data/ui.json", "ui.json")]
    {
        let path = home.host().write(home.dir().join(file), "[ui\n");
        let mut tui = open(&home, &["--pane", "keys"]);
        tui.wait_for(notice);
        tui.press("ctrl+b d");
        assert!(tui.wait_for_exit().success());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "[ui\n");
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn it_never_shows_the_pane_that_it_runs_in() {
    needs!();
    let home = running();
    script(&home, "other", "cat");
    script(&home, "mirror", "muster --pane mirror; echo refused $?; read _; muster");
    wait_for_text(&home, "mirror", "cannot be shown inside itself");
    home.ok(&["pane", "keys", "mirror", "enter"]);
    wait_for_text(&home, "mirror", "› other");
    assert!(!home.ok(&["pane", "read", "mirror"]).contains("mirror"));
}

#[test]
fn a_viewer_sees_but_neither_types_nor_resizes() {
    needs!();
    let hub = listening();
    let pane =
        script(&hub, "work", "echo hello; while read -r line; do echo $line $(stty size); done");
    let before = crate::pane(&hub, &pane)["size"].take();
    let ana = join_person(&hub, "ana", "viewer");
    let tui = open(&ana, &["--pane", "work"]);
    tui.wait_for("│hello");
    tui.send("viewer\r");
    tui.wait_for("You are a viewer");
    hub.ok(&["pane", "send", "work", "owner", "--enter"]);
    tui.wait_for("│owner ");
    assert!(!hub.ok(&["pane", "read", "work"]).contains("viewer"));
    assert!(!before.is_null() && crate::pane(&hub, &pane)["size"] == before);
}

#[test]
fn every_dialog_fits_any_terminal() {
    needs!();
    let desk = Desk::new();
    desk.task("do muster agent report waiting 日本語の質問; read _", &[]);
    let tui = open(&desk.home, &[]);
    tui.press("Q");
    tui.wait_for("日本語の質問");
    for (key, title) in [("t", "New task"), ("?", "Keys"), ("m", "Run the check"), ("/", "Filter")]
    {
        tui.press(key);
        tui.wait_for(title);
        for (columns, rows) in [(2, 2), (9, 3), (30, 8), (61, 5), (300, 90), (120, 40)] {
            tui.resize(columns, rows);
            // A round trip through the fleet gives it a turn at each size.
            desk.home.ok(&["status"]);
        }
        tui.wait_for(title);
        tui.press("ctrl+c");
        tui.wait_for_absence(title);
    }
}

#[test]
fn random_keys_clicks_and_sizes_never_crash_it() {
    needs!();
    let hub = listening();
    for name in ["a", "b", "c", "d"] {
        script(&hub, name, "seq -f '%g 日本語 wide' 300; cat");
    }
    // A viewer, so that no stray key starts or ends anything.
    let ana = join_person(&hub, "ana", "viewer");
    let tui = open(&ana, &[]);
    let keys: Vec<_> =
        "ctrl+b ctrl+b ctrl+b ctrl+b tab tab enter enter j j k h l v v s s z [ / ? 1 2 n p o x w \
                        m g G y space { < Q pageup left down alt+5 ="
            .split_whitespace()
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..150 {
        let (columns, rows) = (random.u16(2..130), 2 * random.u16(1..22));
        tui.resize(columns, rows);
        for _ in 0..12 {
            tui.press(random.choice(&keys).unwrap());
        }
        // Even rows only, which keeps off the last one, whose hints include detaching.
        let mut somewhere =
            || Position { column: random.u16(..columns), row: 2 * random.u16(..rows / 2) };
        tui.drag(somewhere(), somewhere());
        tui.scroll(somewhere(), -2);
        ana.ok(&["--version"]);
    }
    tui.resize(120, 40);
    tui.send("\x1b[24~\x1b[27u\x02\t?");
    tui.wait_for("╭ Keys");
}
