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
fn only_a_permission_request_holds_a_hook() {
    let request = |payload| find("claude").unwrap().permission_request(payload);
    let asking = r#"{"hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"ls"}}"#;
    assert_eq!(request(asking).unwrap().status_message, "approve Bash: ls");
    let other = asking.replace("PermissionRequest", "PreToolUse");
    for payload in [other.as_str(), "", "[]", "{", r#"{"tool_name":7}"#] {
        assert!(request(payload).is_none(), "{payload}");
    }
}
