//! The TUI over links that break or lag: reconnecting, held keys and local echo.

use std::time::{Duration, Instant};

use muster_rig::{Home, Repo, Signal, Terminal, kill, needs, signal, wait_for_value, wait_until};
use muster_shared::methods::Typed;

use crate::{
    tui::{open, running, script},
    wait_for_text,
};

/// While it lives, nothing passes between the TUI and the pane.
struct Stall(u32);

impl Stall {
    fn of(home: &Home) -> Self {
        let node = home.pid("node");
        signal(node, Signal::STOP);
        Self(node)
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        signal(self.0, Signal::CONT);
    }
}

/// Types `x` until one is drawn while the node is stalled, which takes a proven guess before it.
/// Returns the stall, and all that was typed.
fn type_until_guessed(home: &Home, tui: &Terminal, pane: &str) -> (Stall, String) {
    let (mut typed, mut stall) = (String::new(), None);
    wait_until("a guess", || {
        let stalled = Stall::of(home);
        typed.push('x');
        tui.press("x");
        let glance = Instant::now() + Duration::from_millis(400);
        while Instant::now() < glance && !tui.text().contains(&format!(" {typed} ")) {
            std::thread::sleep(Duration::from_millis(10));
        }
        stall = Some(stalled).filter(|_| tui.text().contains(&format!(" {typed} ")));
        if stall.is_none() {
            wait_for_text(home, pane, &format!(" {typed}"));
            // The node's verdict on a key follows its echo.
            std::thread::sleep(Duration::from_millis(100));
        }
        stall.is_some()
    });
    (stall.unwrap(), typed)
}

#[test]
fn it_keeps_its_screen_through_an_outage_and_types_each_key_once() {
    needs!();
    let home = running();
    script(&home, "notes", "stty -icanon; cat >typed");
    let tui = open(&home, &["--pane", "notes"]);
    tui.send("before.");
    tui.wait_for("│before.");
    kill(home.pid("coordinator"));
    tui.wait_for("Reconnecting");
    tui.wait_for("│before.");
    let typed = Instant::now();
    tui.send("during.");
    home.ok(&["up"]);
    tui.wait_for_absence("as last seen");
    tui.send("after.");
    wait_for_text(&home, "notes", "after.");
    // On a machine too busy to reconnect in time, dropping them is right.
    let was_slow = typed.elapsed() > Duration::from_millis(Typed::STALE_MS);
    let screen = home.ok(&["pane", "read", "notes"]);
    assert!(
        screen == "before.during.after." || (was_slow && screen == "before.after."),
        "{screen}"
    );

    kill(home.pid("node"));
    tui.send("crash.");
    tui.wait_for("crash. ");
    let typed = || std::fs::read_to_string(home.host().path("typed")).unwrap();
    wait_for_value("each key once", typed, |typed| *typed == format!("{screen}crash."));
}

#[test]
fn keys_held_too_long_are_dropped_with_a_notice() {
    needs!();
    let home = running();
    script(&home, "notes", "echo ready; cat >/dev/null");
    let tui = open(&home, &["--pane", "notes"]);
    tui.wait_for("│ready");
    kill(home.pid("coordinator"));
    tui.wait_for("Reconnecting");
    tui.send("stale\x02?");
    tui.wait_for("After ctrl+b");
    tui.press("q");
    std::thread::sleep(Duration::from_millis(Typed::STALE_MS + 100));
    home.ok(&["up"]);
    tui.wait_for("Some typing was dropped");
    tui.send("fresh");
    tui.wait_for("│fresh");
    assert_eq!(home.ok(&["pane", "read", "notes"]), "ready\nfresh");
}

#[test]
fn typing_is_guessed_on_a_stalled_link_but_never_a_password() {
    needs!();
    let home = running();
    script(
        &home,
        "login",
        "printf 'Name: '; read _; stty -echo; printf 'Password: '; read word; echo got ${#word}; cat",
    );
    let tui = open(&home, &["--pane", "login"]);
    tui.wait_for("Name:");
    drop(type_until_guessed(&home, &tui, "login"));
    tui.press("enter");
    tui.wait_for("Password:");
    let stall = Stall::of(&home);
    tui.send("hunter2\r");
    tui.wait_for("no answer to your typing yet");
    assert!(!tui.text().contains("hunter"));
    drop(stall);
    tui.wait_for_absence("no answer to your typing yet");
}

fn guesses_in_the_input_box(agent: &str) {
    let home = crate::home("desk");
    let repo = Repo::new(home.host(), "api");
    home.host().agents().trust(repo.path());
    home.ok(&["up"]);
    let pane = home.ok(&["agent", "start", agent, "--cwd", repo.path_str()]);
    let tui = open(&home, &["--pane", &pane]);
    tui.wait_for(&format!("{agent} idle"));
    tui.send("say ");
    let (stall, typed) = type_until_guessed(&home, &tui, &pane);
    tui.press("a c d backspace left b");
    let at = tui.wait_for(&format!("say {typed}abc "));
    let cursor = (at.row, at.column + typed.len() as u16 + 6);
    tui.wait_for_screen("the guessed cursor", |screen| screen.cursor_position() == cursor);
    drop(stall);
    wait_for_text(&home, &pane, &format!("say {typed}abc"));
    assert_eq!(tui.wait_for(&format!("say {typed}abc ")), at);
}

#[test]
fn typing_is_guessed_in_claude_codes_input_box() {
    needs!(Agents);
    guesses_in_the_input_box("claude");
}

#[test]
fn typing_is_guessed_in_codexs_input_box() {
    needs!(Agents);
    guesses_in_the_input_box("codex");
}
