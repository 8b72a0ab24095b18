//! Encodes a key press the way the program asked: kitty's protocol, modifyOtherKeys, or xterm's.

use muster_shared::screen::{Key, KeyCode, Modifiers};

use super::modes::{Mode, ModeSet};

const DISAMBIGUATE: u8 = 1;
const ALTERNATE_KEYS: u8 = 4;
const ALL_KEYS: u8 = 8;
const ASSOCIATED_TEXT: u8 = 16;
const KITTY_F13: u32 = 57376;
const FUNCTION_NUMBERS: [u32; 8] = [15, 17, 18, 19, 20, 21, 23, 24];

pub fn encode(key: Key, modes: &ModeSet, kitty_flags: u8) -> String {
    let kitty = kitty_flags & (DISAMBIGUATE | ALL_KEYS) != 0;
    let modifiers = key.modifiers;
    let cursor_key = |letter: char| match modifiers.is_empty() {
        true if modes.is(Mode::ApplicationCursor) && !kitty => format!("\x1bO{letter}"),
        _ => sequence(1, modifiers, letter),
    };
    let character = |c| character(c, modifiers, modes, kitty_flags);
    match key.code {
        KeyCode::Char(c) => character(c),
        KeyCode::Enter => character('\r'),
        KeyCode::Tab => character('\t'),
        KeyCode::Backspace => character('\x7f'),
        KeyCode::Escape => character('\x1b'),
        KeyCode::Up => cursor_key('A'),
        KeyCode::Down => cursor_key('B'),
        KeyCode::Right => cursor_key('C'),
        KeyCode::Left => cursor_key('D'),
        KeyCode::Home => cursor_key('H'),
        KeyCode::End => cursor_key('F'),
        KeyCode::Insert => sequence(2, modifiers, '~'),
        KeyCode::Delete => sequence(3, modifiers, '~'),
        KeyCode::PageUp => sequence(5, modifiers, '~'),
        KeyCode::PageDown => sequence(6, modifiers, '~'),
        // `CSI R` would read as a cursor report.
        KeyCode::F(3) if kitty => sequence(13, modifiers, '~'),
        KeyCode::F(n @ 1..=4) if modifiers.is_empty() && !kitty => {
            format!("\x1bO{}", char::from(b'O' + n))
        }
        KeyCode::F(n @ 1..=4) => sequence(1, modifiers, char::from(b'O' + n)),
        KeyCode::F(n @ 5..=12) => sequence(FUNCTION_NUMBERS[usize::from(n - 5)], modifiers, '~'),
        KeyCode::F(n @ 13..=24) if kitty => sequence(KITTY_F13 + u32::from(n - 13), modifiers, 'u'),
        KeyCode::F(n @ 13..=24) => {
            encode(Key::new(KeyCode::F(n - 12), modifiers | Modifiers::SHIFT), modes, kitty_flags)
        }
        KeyCode::F(_) => String::new(),
    }
}

fn sequence(number: u32, modifiers: Modifiers, end: char) -> String {
    match (number, modifiers.bits()) {
        (1, 0) => format!("\x1b[{end}"),
        (_, 0) => format!("\x1b[{number}{end}"),
        (_, bits) => format!("\x1b[{number};{}{end}", bits + 1),
    }
}

/// A key that has a character code: text, enter, tab, backspace or escape.
fn character(c: char, modifiers: Modifiers, modes: &ModeSet, kitty_flags: u8) -> String {
    let base = only(c.to_lowercase()).unwrap_or(c);
    let modifiers = if base == c { modifiers } else { modifiers | Modifiers::SHIFT };
    let shift = modifiers.contains(Modifiers::SHIFT);
    let typed = if shift && base == c { only(c.to_uppercase()).unwrap_or(c) } else { c };
    let is_text = !c.is_control() && modifiers.without(Modifiers::SHIFT).is_empty();
    let modified = !is_text && !modifiers.is_empty();
    let flag = |flag: u8| kitty_flags & flag != 0;

    if flag(ALL_KEYS) || flag(DISAMBIGUATE) && (modified || c == '\x1b') {
        let mut report = format!("\x1b[{}", u32::from(base));
        if flag(ALTERNATE_KEYS) && typed != base {
            report += &format!(":{}", u32::from(typed));
        }
        if flag(ASSOCIATED_TEXT) && is_text {
            report += &format!(";{};{}", modifiers.bits() + 1, u32::from(typed));
        } else if !modifiers.is_empty() {
            report += &format!(";{}", modifiers.bits() + 1);
        }
        return report + "u";
    }

    let ctrl = modifiers.contains(Modifiers::CTRL);
    let back_tab = c == '\t' && shift;
    let control = control_code(base).filter(|_| ctrl);
    // Level 1 covers only the keys that would otherwise lose a modifier.
    let lossy = ctrl && (control.is_none() || shift) || shift && c.is_control();
    let plain_back_tab = back_tab && modifiers == Modifiers::SHIFT;
    if modified && !plain_back_tab && modes.other_keys >= if lossy { 1 } else { 2 } {
        return format!("\x1b[27;{};{}~", modifiers.bits() + 1, u32::from(typed));
    }
    let alt = if modifiers.contains(Modifiers::ALT) { "\x1b" } else { "" };
    match control.unwrap_or(typed) {
        _ if back_tab => format!("{alt}\x1b[Z"),
        '\r' if modes.newline => format!("{alt}\r\n"),
        sent => format!("{alt}{sent}"),
    }
}

fn only(mut chars: impl ExactSizeIterator<Item = char>) -> Option<char> {
    if chars.len() == 1 { chars.next() } else { None }
}

/// What a key sends with ctrl on a VT220.
fn control_code(c: char) -> Option<char> {
    Some(match c {
        'a'..='z' | '@' | '['..='_' => char::from(c as u8 & 0x1f),
        ' ' | '2' => '\0',
        '3'..='7' => char::from(c as u8 - b'3' + 0x1b),
        '/' | '-' => '\x1f',
        '8' | '?' => '\x7f',
        '\x7f' => '\x08',
        _ => return None,
    })
}
