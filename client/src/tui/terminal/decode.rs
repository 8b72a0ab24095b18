//! Turns a terminal's bytes into keys, pastes and mouse events.
//!
//! crossterm's parser comes only with its own reader, which blocks on half a sequence and spins
//! once the terminal has hung up.

use muster_shared::screen::{Input, Key, KeyCode, Modifiers, Mouse, MouseButton, MouseKind};

/// Leaves room in a link's largest message.
pub const LARGEST_PASTE: usize = 15 << 20;
const LONGEST_SEQUENCE: usize = 64;
/// More than this in one read was not typed by hand.
const BURST: usize = 100;
const PASTE_END: &[u8] = b"\x1b[201~";
const ESC: u8 = 0x1b;

#[derive(Debug, PartialEq)]
pub enum Decoded {
    Input(Input),
    PasteTooLarge,
}

enum Token {
    Input(Input),
    PasteStart,
    Unknown,
}

#[derive(Default)]
pub struct Decoder {
    pending: Vec<u8>,
    paste: Option<Vec<u8>>,
}

impl Decoder {
    /// `more` says that the read was cut short, so a final escape may start a sequence.
    pub fn feed(&mut self, bytes: &[u8], more: bool) -> Vec<Decoded> {
        self.pending.extend_from_slice(bytes);
        let (mut decoded, mut rest) = (Vec::new(), &self.pending[..]);
        while !rest.is_empty() {
            if let Some(paste) = &mut self.paste {
                let end = rest.windows(PASTE_END.len()).position(|window| window == PASTE_END);
                let text = end.unwrap_or(rest.len().saturating_sub(PASTE_END.len() - 1));
                if paste.len() <= LARGEST_PASTE {
                    paste.extend_from_slice(&rest[..text]);
                }
                rest = &rest[text..];
                if end.is_none() {
                    break;
                }
                let text = String::from_utf8_lossy(paste);
                decoded.push(match text.len() {
                    ..=LARGEST_PASTE => Decoded::Input(Input::Paste(text.into_owned())),
                    _ => Decoded::PasteTooLarge,
                });
                (rest, self.paste) = (&rest[PASTE_END.len()..], None);
                continue;
            }
            let Some((token, length)) = token(rest, more) else { break };
            match token {
                Token::Input(Input::Key(Key { code: KeyCode::Char(c), modifiers }))
                    if modifiers.is_empty() && bytes.len() > BURST =>
                {
                    match decoded.last_mut() {
                        Some(Decoded::Input(Input::Text(text))) => text.push(c),
                        _ => decoded.push(Decoded::Input(Input::Text(c.into()))),
                    }
                }
                Token::Input(input) => decoded.push(Decoded::Input(input)),
                Token::PasteStart => self.paste = Some(Vec::new()),
                Token::Unknown => {}
            }
            rest = &rest[length..];
        }
        self.pending.drain(..self.pending.len() - rest.len());
        decoded
    }
}

/// The first token and its length, or `None` if it has not all arrived.
fn token(bytes: &[u8], more: bool) -> Option<(Token, usize)> {
    match bytes {
        [ESC] | [ESC, b'[' | b'O'] if more => None,
        [ESC] | [ESC, ESC, ..] => Some((press(KeyCode::Escape, Modifiers::NONE), 1)),
        [ESC, b'O', last, ..] => Some((letter(*last, Modifiers::NONE), 3)),
        [ESC, b'[', body @ ..] if !body.is_empty() => {
            match body.iter().position(|byte| !(0x20..0x40).contains(byte)) {
                Some(end) if body[end] < 0x20 => Some((Token::Unknown, end + 2)),
                Some(end) => Some((sequence(&body[..end], body[end]), end + 3)),
                None => (body.len() > LONGEST_SEQUENCE).then_some((Token::Unknown, bytes.len())),
            }
        }
        [ESC, rest @ ..] => plain(rest, Modifiers::ALT).map(|(token, length)| (token, length + 1)),
        _ => plain(bytes, Modifiers::NONE),
    }
}

fn plain(bytes: &[u8], held: Modifiers) -> Option<(Token, usize)> {
    let control = |c: u8| press(KeyCode::Char(c.into()), held | Modifiers::CTRL);
    let token = match bytes[0] {
        byte @ (b'\r' | b'\t' | 0x7f) => numbered(byte.into(), held),
        0 => control(b' '),
        byte @ 1..=26 => control(byte + 0x60),
        byte @ 27..=31 => control(byte + 0x40),
        _ => {
            let head = &bytes[..bytes.len().min(4)];
            return match head.utf8_chunks().next()?.valid().chars().next() {
                Some(c) => Some((numbered(c.into(), held), c.len_utf8())),
                None => Some((Token::Unknown, str::from_utf8(head).err()?.error_len()?)),
            };
        }
    };
    Some((token, 1))
}

fn press(code: KeyCode, modifiers: Modifiers) -> Token {
    Token::Input(Input::Key(Key { code, modifiers }))
}

fn modifiers(bits: u32, order: &[Modifiers]) -> Modifiers {
    let held = order.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
    held.fold(Modifiers::NONE, |all, (_, one)| all | *one)
}

const MODIFIER_BITS: [Modifiers; 4] =
    [Modifiers::SHIFT, Modifiers::ALT, Modifiers::CTRL, Modifiers::SUPER];

fn sequence(parameters: &[u8], last: u8) -> Token {
    let parameters = str::from_utf8(parameters).unwrap_or_default();
    let part = |index, sub| {
        let parameter = parameters.trim_start_matches('<').split(';').nth(index)?;
        parameter.split(':').nth(sub)?.parse::<u32>().ok()
    };
    let held = modifiers(part(1, 0).unwrap_or(1).saturating_sub(1), &MODIFIER_BITS);
    let function = |number: u32| press(KeyCode::F(number as u8), held);
    match (last, part(0, 0)) {
        (b'M' | b'm', Some(code)) if parameters.starts_with('<') => {
            mouse(code, part(1, 0).unwrap_or(1), part(2, 0).unwrap_or(1), last == b'm')
        }
        (b'I' | b'O', None) => Token::Input(Input::Focus(last == b'I')),
        (b'u', Some(code)) => {
            let shifted = part(0, 1).filter(|_| held.contains(Modifiers::SHIFT));
            numbered(shifted.unwrap_or(code), held)
        }
        (b'~', Some(27)) => numbered(part(2, 0).unwrap_or(0), held),
        (b'~', Some(200)) => Token::PasteStart,
        (b'~', Some(1 | 7)) => press(KeyCode::Home, held),
        (b'~', Some(2)) => press(KeyCode::Insert, held),
        (b'~', Some(3)) => press(KeyCode::Delete, held),
        (b'~', Some(4 | 8)) => press(KeyCode::End, held),
        (b'~', Some(5)) => press(KeyCode::PageUp, held),
        (b'~', Some(6)) => press(KeyCode::PageDown, held),
        (b'~', Some(number @ 11..=15)) => function(number - 10),
        (b'~', Some(number @ 17..=21)) => function(number - 11),
        (b'~', Some(number @ 23..=26)) => function(number - 12),
        (_, None | Some(1)) if !parameters.starts_with(['?', '>']) => letter(last, held),
        _ => Token::Unknown,
    }
}

fn letter(last: u8, held: Modifiers) -> Token {
    let code = match last {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'H' => KeyCode::Home,
        b'F' => KeyCode::End,
        b'P'..=b'S' => KeyCode::F(last - b'O'),
        b'Z' => return press(KeyCode::Tab, held | Modifiers::SHIFT),
        _ => return Token::Unknown,
    };
    press(code, held)
}

/// A key given by its code point, or by one of kitty's private ones.
fn numbered(number: u32, held: Modifiers) -> Token {
    use KeyCode::*;
    const KEYPAD_TEXT: &[u8] = b"0123456789./*-+\r=,";
    const KEYPAD_MOVES: [KeyCode; 10] =
        [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete];
    let code = match number {
        9 => Tab,
        13 => Enter,
        27 => Escape,
        8 | 127 => Backspace,
        57376..=57387 => F((number - 57376 + 13) as u8),
        57399..=57416 => return numbered(KEYPAD_TEXT[number as usize - 57399].into(), held),
        57417..=57426 => KEYPAD_MOVES[number as usize - 57417],
        57358..=57454 => return Token::Unknown,
        _ => match char::from_u32(number).filter(|c| !c.is_control()) {
            // Shift is part of the character, as it is when a terminal sends plain text.
            Some(c) if held.contains(Modifiers::SHIFT) && c != ' ' => {
                return press(Char(c.to_ascii_uppercase()), held.without(Modifiers::SHIFT));
            }
            Some(c) => Char(c),
            None => return Token::Unknown,
        },
    };
    press(code, held)
}

fn mouse(code: u32, col: u32, row: u32, released: bool) -> Token {
    use MouseKind::*;
    let which = code as usize & 3;
    let button = [MouseButton::Left, MouseButton::Middle, MouseButton::Right].get(which).copied();
    let kind = match (code >> 5, button) {
        (0, Some(button)) if released => Release(button),
        (0, Some(button)) => Press(button),
        (1, Some(button)) => Drag(button),
        (1, None) => Move,
        (2, _) => [ScrollUp, ScrollDown, ScrollLeft, ScrollRight][which],
        _ => return Token::Unknown,
    };
    let cell = |from_one: u32| from_one.saturating_sub(1).try_into().unwrap_or(u16::MAX);
    let modifiers = modifiers(code >> 2, &MODIFIER_BITS[..3]);
    Token::Input(Input::Mouse(Mouse { kind, col: cell(col), row: cell(row), modifiers }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [(&str, &str); 14] = [
        ("é", "é"),
        ("\r", "enter"),
        ("\n", "ctrl+j"),
        ("\x02", "ctrl+b"),
        ("\x1bx", "alt+x"),
        ("\x1bOA", "up"),
        ("\x1b[1;5D", "ctrl+left"),
        ("\x1b[Z", "shift+tab"),
        ("\x1b[24~", "f12"),
        ("\x1b[13;2u", "shift+enter"),
        ("\x1b[27;2;13~", "shift+enter"),
        ("\x1b[53:37;4u", "alt+%"),
        ("\x1b[98;69u", "ctrl+b"),
        ("\x1b[57414u", "enter"),
    ];

    fn key(name: &str) -> Decoded {
        Decoded::Input(Input::Key(name.parse().unwrap()))
    }

    #[test]
    fn input_reads_the_same_however_it_is_cut() {
        let mut bytes: String = KEYS.iter().map(|entry| entry.0).collect();
        bytes += "\x1b[200~a\x1b[Ab\r\x1b[201~\x1b[<18;5;3M\x1b[O\x1b[?1;2c";
        let mut expected: Vec<_> = KEYS.iter().map(|entry| key(entry.1)).collect();
        let kind = MouseKind::Press(MouseButton::Right);
        let click = Input::Mouse(Mouse { kind, col: 4, row: 2, modifiers: Modifiers::CTRL });
        let rest = [Input::Paste("a\x1b[Ab\r".into()), click, Input::Focus(false)];
        expected.extend(rest.map(Decoded::Input));
        for size in 1..=BURST {
            let mut decoder = Decoder::default();
            let chunks = bytes.as_bytes().chunks(size);
            let decoded: Vec<_> = chunks.flat_map(|chunk| decoder.feed(chunk, true)).collect();
            assert_eq!(decoded, expected, "in chunks of {size}");
        }
    }

    #[test]
    fn an_escape_that_ends_a_read_is_the_key() {
        assert_eq!(Decoder::default().feed(b"\x1b\x1b", false), [key("esc"), key("esc")]);
    }

    #[test]
    fn an_oversized_paste_is_refused_whole() {
        let mut decoder = Decoder { paste: Some(vec![b'x'; LARGEST_PASTE]), ..Decoder::default() };
        assert_eq!(decoder.feed(b"more\x1b[201~q", false), [Decoded::PasteTooLarge, key("q")]);
    }

    #[test]
    fn noise_leaves_little_behind() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut decoder = Decoder::default();
        for _ in 0..5000 {
            let pick = |_| random.choice(*b"\x1b\x1b[[<;:1979uM~O\xe2\x80\xff\0").unwrap();
            decoder.feed(&(0..20).map(pick).collect::<Vec<_>>(), true);
            assert!(decoder.pending.len() <= LONGEST_SEQUENCE + 2);
        }
    }
}
