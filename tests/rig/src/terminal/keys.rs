//! The bytes that an xterm sends for a key.

/// A character, a name such as `enter` or `f5`, or either after `ctrl+` or `alt+`.
#[track_caller]
pub(super) fn encode(key: &str, application_cursor: bool) -> String {
    let cursor = |letter| format!("\x1b{}{letter}", if application_cursor { 'O' } else { '[' });
    match key {
        "enter" => "\r".into(),
        "esc" => "\x1b".into(),
        "tab" => "\t".into(),
        "shift+tab" => "\x1b[Z".into(),
        "shift+enter" => "\x1b[13;2u".into(),
        "backspace" => "\x7f".into(),
        "space" => " ".into(),
        "ctrl+space" => "\0".into(),
        "up" => cursor('A'),
        "down" => cursor('B'),
        "right" => cursor('C'),
        "left" => cursor('D'),
        "end" => cursor('F'),
        "home" => cursor('H'),
        "delete" => "\x1b[3~".into(),
        "pageup" => "\x1b[5~".into(),
        "pagedown" => "\x1b[6~".into(),
        _ if key.chars().count() == 1 => key.into(),
        _ => match (
            key.split_once('+'),
            key.strip_prefix('f').and_then(|number| number.parse::<u8>().ok()),
        ) {
            (Some(("alt", rest)), _) => format!("\x1b{}", encode(rest, application_cursor)),
            (Some(("ctrl", rest)), _) if rest.len() == 1 => {
                char::from(rest.as_bytes()[0] & 0x1f).into()
            }
            (_, Some(number @ 1..=4)) => format!("\x1bO{}", char::from(b'O' + number)),
            (_, Some(number @ 5..=12)) => {
                format!("\x1b[{}~", [15, 17, 18, 19, 20, 21, 23, 24][usize::from(number - 5)])
            }
            _ => panic!("the rig knows no key called {key:?}; send its bytes instead"),
        },
    }
}
