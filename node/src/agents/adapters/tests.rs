use std::time::Instant;

use muster_shared::screen::Size;

use super::*;
use crate::{
    agents::reading::{Activity, Dialog, DialogKind},
    screen::Screen,
};

fn read(agent: &str, lines: &[&str]) -> Reading {
    let mut screen = Screen::new(Size::new(44, 20), 0);
    screen.feed(lines.join("\r\n").as_bytes(), Instant::now());
    find(agent).unwrap().read(&Snapshot::of(&mut screen).unwrap())
}

fn dialog(agent: &str, lines: &[&str]) -> Dialog {
    match read(agent, lines) {
        Reading::Dialog(dialog) => dialog,
        other => panic!("not a dialog: {other:?}"),
    }
}

#[test]
fn choices_are_unwrapped_and_leave_out_descriptions_and_file_contents() {
    let found = dialog(
        "claude",
        &[
            "────",
            " Create file",
            "╌╌╌╌",
            "   1. not a choice",
            "╌╌╌╌",
            " Do you want to create n.txt?",
            "   1. Yes, and accept every edit for this",
            "      session",
            " ❯ 2. Yes",
            "      Only once",
            "   3. No",
        ],
    );
    assert_eq!(found.asks, "Do you want to create n.txt?");
    assert_eq!(found.choices, ["Yes, and accept every edit for this session", "Yes", "No"]);
    assert_eq!((found.selected, found.agreeing_choice()), (1, Some(1)));
}

#[test]
fn start_up_dialogs_are_named() {
    let trust = dialog(
        "claude",
        &["────", " Trust?", " ❯ No, exit", "   Yes, I trust this folder", " esc"],
    );
    assert_eq!((trust.kind, trust.agreeing_choice()), (DialogKind::FolderTrust, Some(1)));
    let sign_in = ["> 1. Sign in with ChatGPT", "  2. Sign in another way", "  Press enter"];
    assert_eq!(dialog("codex", &sign_in).kind, DialogKind::SignIn);
    let hooks = ["› 1. Review hooks", "  2. Trust all and continue", "  enter confirm · esc skip"];
    assert_eq!(dialog("codex", &hooks).agreeing_choice(), None);
}

#[test]
fn prose_and_drafts_that_look_like_menus_are_not_dialogs() {
    let claude = ["● Do you want to proceed?", "  ❯ 1. Yes", "    2. No", "────", "❯", "────"];
    assert_eq!(
        read("claude", &claude),
        Reading::Prompt { draft: false, activity: Activity::Resting }
    );
    let codex = ["› 1. Yes", "  2. No", "", "  ? for shortcuts"];
    assert!(matches!(read("codex", &codex), Reading::Prompt { draft: true, .. }));
}

#[test]
fn a_placeholder_is_not_a_draft() {
    let draft = |agent, lines: &[&str]| match read(agent, lines) {
        Reading::Prompt { draft, .. } => draft,
        other => panic!("no input box: {other:?}"),
    };
    assert!(!draft("claude", &["────", "❯ \x1b[7mT\x1b[0;2mry this\x1b[m", "────"]));
    assert!(draft("claude", &["────", "❯ T", "────"]));
    assert!(draft("claude", &["────", "❯", "  second line", "────"]));
    assert!(!draft("codex", &["› \x1b[2mAsk anything\x1b[m"]));
    assert!(draft("codex", &["›", "  second line"]));
}

#[test]
fn strange_payloads_tell_nothing_and_hold_no_hook() {
    let strange = [
        "null",
        "[]",
        r#"{"hook_event_name":"Daydream"}"#,
        r#"{"hook_event_name":"PreToolUse","tool_name":7,"tool_use_id":[],"session_id":1}"#,
    ];
    for (agent, payload) in ["claude", "codex"].into_iter().flat_map(|a| strange.map(|p| (a, p))) {
        let (adapter, payload) = (find(agent).unwrap(), serde_json::from_str(payload).unwrap());
        assert_eq!(adapter.hear(&payload), [], "{payload}");
        assert!(adapter.hook_reply(&payload).is_none(), "{payload}");
    }
}

#[test]
fn a_request_is_never_taken_for_a_longer_command() {
    let bash = |subject: &str| Tool { name: "Bash".into(), subject: subject.into() };
    let lines = ["  Would you like to?", "  $ rm x", "  $ ls", "› 1. Yes", "  2. No", "  enter"];
    let (codex, shown) = (find("codex").unwrap(), dialog("codex", &lines));
    assert!(codex.asks_about(&bash("rm x\n$ ls"), None, Some(&shown)));
    assert!(!codex.asks_about(&bash("ls"), None, Some(&shown)));
    assert!(!codex.asks_about(&bash("rm x"), None, Some(&shown)));

    let (claude, said) = (find("claude").unwrap(), Some("approve Bash: ls; rm x"));
    assert!(claude.asks_about(&bash("ls; rm x"), said, None));
    assert!(!claude.asks_about(&bash("ls"), said, None));
}
