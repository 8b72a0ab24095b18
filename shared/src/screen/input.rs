use std::fmt;
use std::ops::BitOr;
use std::str::FromStr;

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

/// What a person does to a pane. The node encodes it by the pane's modes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Key(Key),
    /// Raw typing, passed on as it is.
    Text(String),
    Paste(String),
    Mouse(Mouse),
    Focus(bool),
}

/// A set of modifier keys. The bits are those of xterm's and kitty's key reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
pub struct Modifiers(u8);

impl Modifiers {
    pub const NONE: Modifiers = Modifiers(0);
    pub const SHIFT: Modifiers = Modifiers(1);
    pub const ALT: Modifiers = Modifiers(2);
    pub const CTRL: Modifiers = Modifiers(4);
    pub const SUPER: Modifiers = Modifiers(8);

    pub fn bits(self) -> u8 {
        self.0 & 0xf
    }

    pub fn is_empty(self) -> bool {
        self.bits() == 0
    }

    pub fn contains(self, other: Modifiers) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn without(self, other: Modifiers) -> Modifiers {
        Modifiers(self.0 & !other.0)
    }
}

impl BitOr for Modifiers {
    type Output = Modifiers;

    fn bitor(self, other: Modifiers) -> Modifiers {
        Modifiers(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum KeyCode {
    /// `Char('A')` means the same as `Char('a')` with shift.
    Char(char),
    Enter,
    /// Back tab is this with shift.
    Tab,
    Backspace,
    Escape,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    PageUp,
    PageDown,
    Insert,
    Delete,
    /// A function key, 1 to 24.
    F(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Schema)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: Modifiers,
}

impl Key {
    pub const fn new(code: KeyCode, modifiers: Modifiers) -> Key {
        Key { code, modifiers }
    }
}

impl From<KeyCode> for Key {
    fn from(code: KeyCode) -> Key {
        Key::new(code, Modifiers::NONE)
    }
}

const MODIFIER_NAMES: [(&str, Modifiers); 4] = [
    ("ctrl", Modifiers::CTRL),
    ("alt", Modifiers::ALT),
    ("shift", Modifiers::SHIFT),
    ("super", Modifiers::SUPER),
];

/// A key's first name is the one it is shown by.
const KEY_NAMES: [(&str, KeyCode); 20] = [
    ("enter", KeyCode::Enter),
    ("return", KeyCode::Enter),
    ("tab", KeyCode::Tab),
    ("backspace", KeyCode::Backspace),
    ("esc", KeyCode::Escape),
    ("escape", KeyCode::Escape),
    ("space", KeyCode::Char(' ')),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pgup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
    ("pgdn", KeyCode::PageDown),
    ("insert", KeyCode::Insert),
    ("delete", KeyCode::Delete),
    ("del", KeyCode::Delete),
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error(
        "{0:?} is not a key: use one character, f1 to f24, enter, tab, backspace, esc, space, up, \
         down, left, right, home, end, pageup, pagedown, insert or delete"
    )]
    UnknownKey(String),
    #[error("{0:?} is not a modifier: use ctrl, alt, shift or super, as in ctrl+c")]
    UnknownModifier(String),
}

fn named<T: Copy>(names: &[(&str, T)], word: &str) -> Option<T> {
    names.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|entry| entry.1)
}

impl FromStr for Key {
    type Err = KeyError;

    fn from_str(mut text: &str) -> Result<Key, KeyError> {
        let mut modifiers = Modifiers::NONE;
        while let Some((word, rest)) = text.split_once('+').filter(|_| text != "+") {
            let unknown = || KeyError::UnknownModifier(word.to_owned());
            modifiers = modifiers | named(&MODIFIER_NAMES, word).ok_or_else(unknown)?;
            text = rest;
        }
        // People write ctrl+C for ctrl+c.
        let ctrl = modifiers.contains(Modifiers::CTRL);
        let character = text.parse::<char>().ok().filter(|c| !c.is_control());
        let function = text.strip_prefix(['f', 'F']).and_then(|number| number.parse().ok());
        character
            .map(|c| KeyCode::Char(if ctrl { c.to_ascii_lowercase() } else { c }))
            .or(function.filter(|number| (1..=24).contains(number)).map(KeyCode::F))
            .or_else(|| named(&KEY_NAMES, text))
            .map(|code| Key { code, modifiers })
            .ok_or_else(|| KeyError::UnknownKey(text.to_owned()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (name, modifier) in MODIFIER_NAMES {
            if self.modifiers.contains(modifier) {
                write!(f, "{name}+")?;
            }
        }
        match (KEY_NAMES.iter().find(|entry| entry.1 == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (None, KeyCode::Char(c)) if !c.is_control() => write!(f, "{c}"),
            (None, KeyCode::F(number)) => write!(f, "f{number}"),
            (None, code) => write!(f, "{code:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum MouseButton {
    Left,
    Middle,
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum MouseKind {
    Press(MouseButton),
    Release(MouseButton),
    Drag(MouseButton),
    Move,
    ScrollUp,
    ScrollDown,
    ScrollLeft,
    ScrollRight,
}

/// A mouse event at a cell of the pane, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Schema)]
pub struct Mouse {
    pub kind: MouseKind,
    pub col: u16,
    pub row: u16,
    pub modifiers: Modifiers,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_names_read_back_as_written() {
        for name in ["enter", "ctrl+c", "shift+enter", "ctrl+alt+left", "f5", "space", "+", "alt++"]
        {
            assert_eq!(name.parse::<Key>().unwrap().to_string(), name);
        }
        assert_eq!("Ctrl+C".parse(), Ok(Key::new(KeyCode::Char('c'), Modifiers::CTRL)));
    }

    #[test]
    fn errors_name_the_bad_word() {
        assert_eq!("ctrl+entr".parse::<Key>(), Err(KeyError::UnknownKey("entr".into())));
        assert_eq!("f25".parse::<Key>(), Err(KeyError::UnknownKey("f25".into())));
        assert_eq!("crtl+c".parse::<Key>(), Err(KeyError::UnknownModifier("crtl".into())));
    }
}
