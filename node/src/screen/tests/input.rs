use muster_shared::screen::{Input, Modifiers, Mouse, MouseButton, MouseKind};

use super::screen;

#[track_caller]
fn check(modes: &str, input: Input, expected: &str) {
    let mut sent = Vec::new();
    screen(300, 50, modes).encode(&input, &mut sent);
    assert_eq!(String::from_utf8_lossy(&sent), expected, "{input:?}");
}

#[track_caller]
fn check_keys(modes: &str, keys: &[(&str, &str)]) {
    for (key, expected) in keys {
        check(modes, Input::Key(key.parse().unwrap()), expected);
    }
}

#[test]
fn keys_as_xterm_sends_them() {
    check_keys("", &[("enter", "\r"), ("shift+enter", "\r"), ("ctrl+c", "\x03"), ("shift+a", "A")]);
    check_keys("", &[("alt+é", "\x1bé"), ("ctrl+space", "\0"), ("shift+tab", "\x1b[Z")]);
    check_keys("", &[("up", "\x1b[A"), ("alt+left", "\x1b[1;3D"), ("ctrl+delete", "\x1b[3;5~")]);
    check_keys("", &[("f1", "\x1bOP"), ("f5", "\x1b[15~"), ("f13", "\x1b[1;2P"), ("esc", "\x1b")]);
    check_keys("\x1b[?1h", &[("up", "\x1bOA"), ("ctrl+up", "\x1b[1;5A")]);
}

#[test]
fn keys_under_modify_other_keys() {
    check_keys("\x1b[>4;1m", &[("shift+enter", "\x1b[27;2;13~"), ("ctrl+c", "\x03")]);
    check_keys("\x1b[>4;2m", &[("ctrl+c", "\x1b[27;5;99~"), ("A", "A"), ("enter", "\r")]);
    check_keys("\x1b[>4;2m\x1b[>4m", &[("ctrl+c", "\x03")]);
}

#[test]
fn keys_under_the_kitty_protocol() {
    check_keys("\x1b[>1u", &[("shift+enter", "\x1b[13;2u"), ("enter", "\r"), ("esc", "\x1b[27u")]);
    check_keys("\x1b[>1u", &[("ctrl+c", "\x1b[99;5u"), ("A", "A"), ("f3", "\x1b[13~")]);
    check_keys("\x1b[>5u", &[("alt+A", "\x1b[97:65;4u"), ("shift+tab", "\x1b[9;2u")]);
    check_keys("\x1b[>24u", &[("A", "\x1b[97;2;65u"), ("enter", "\x1b[13u")]);
    check_keys("\x1b[>1u\x1b[<u", &[("esc", "\x1b")]);
    check_keys("\x1b[?1049h\x1b[>1u\x1b[?1049l", &[("esc", "\x1b")]);
}

#[test]
fn a_paste_cannot_end_itself() {
    let paste = |text: &str| Input::Paste(text.to_owned());
    check("\x1b[?2004h", paste("a\x1b[201~\nb"), "\x1b[200~a\nb\x1b[201~");
    check("\x1b[?2004h", paste("\x1b[2\x1b[201~01~\x03"), "\x1b[200~[201~\x1b[201~");
    check("", paste("a\r\nb\n"), "a\rb\r");
}

#[test]
fn mouse_and_focus_follow_the_modes() {
    let at = |kind, col| Input::Mouse(Mouse { kind, col, row: 1, modifiers: Modifiers::NONE });
    let (left, right) = (MouseButton::Left, MouseButton::Right);
    check("", at(MouseKind::Press(left), 0), "");
    check("\x1b[?9h", at(MouseKind::Release(left), 0), "");
    check("\x1b[?1000h", at(MouseKind::Release(left), 0), "\x1b[M#!\"");
    check("\x1b[?1000h", at(MouseKind::Press(left), 250), "");
    check("\x1b[?1000;1005h", at(MouseKind::Press(left), 250), "\x1b[M ě\"");
    check("\x1b[?1000;1015h", at(MouseKind::ScrollUp, 250), "\x1b[96;251;2M");
    check("\x1b[?1000;1006h", at(MouseKind::Release(right), 4), "\x1b[<2;5;2m");
    check("\x1b[?1000;1006h", at(MouseKind::Drag(left), 4), "");
    check("\x1b[?1002;1006h", at(MouseKind::Drag(left), 4), "\x1b[<32;5;2M");
    check("\x1b[?1003;1006h", at(MouseKind::Move, 999), "\x1b[<35;300;2M");
    check("\x1b[?1049h", at(MouseKind::ScrollDown, 0), "\x1b[B\x1b[B\x1b[B");
    check("", Input::Focus(true), "");
    check("\x1b[?1004h", Input::Focus(false), "\x1b[O");
}
