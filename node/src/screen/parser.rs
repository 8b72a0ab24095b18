//! Splits a byte stream into text, controls and escape sequences, in bounded memory.

use muster_shared::screen::MAX_CLIPBOARD_BYTES;

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
/// CAN and SUB abandon a sequence.
const CANCELS: [u8; 2] = [0x18, 0x1a];
const MAX_PARAMS: usize = 32;
const MAX_CSI_BYTES: usize = 256;
const MAX_STRING_BYTES: usize = 8192;
const MAX_CLIPBOARD_OSC_BYTES: usize = MAX_CLIPBOARD_BYTES / 3 * 4;
/// Replaces a sequence that outgrew its bound. Nothing that starts this way means anything.
const SPOILED: &[u8] = b"!0";

pub trait Perform {
    /// A run of printable ASCII.
    fn ascii(&mut self, text: &[u8]);
    fn print(&mut self, c: char);
    /// Returns whether [`Parser::advance`] should stop here, if this is between sequences.
    fn control(&mut self, byte: u8) -> bool;
    fn csi(&mut self, csi: &Csi);
    fn osc(&mut self, body: &[u8], terminator: &'static str);
    fn escape(&mut self, _intermediates: &[u8], _action: u8) {}
    fn dcs(&mut self, _body: &[u8]) {}
}

/// A control sequence. Absent bytes and parameters are 0.
#[derive(Default)]
pub struct Csi {
    pub private: u8,
    pub intermediate: u8,
    pub action: u8,
    values: [u16; MAX_PARAMS],
    len: usize,
    /// Bit `n` is set if a colon came before value `n`.
    joined: u32,
}

impl Csi {
    #[inline]
    fn dispatch(mut body: &[u8], action: u8, performer: &mut impl Perform) {
        let mut csi = Csi { action, ..Csi::default() };
        if let [private @ b'<'..=b'?', rest @ ..] = body {
            (csi.private, body) = (*private, rest);
        }
        if let [rest @ .., intermediate @ b' '..=b'/'] = body {
            (csi.intermediate, body) = (*intermediate, rest);
        }
        let mut value = 0u32;
        for &byte in body {
            match byte {
                b'0'..=b'9' => value = (value * 10 + u32::from(byte - b'0')).min(0xffff),
                b';' | b':' if csi.len + 1 < MAX_PARAMS => {
                    csi.values[csi.len] = std::mem::take(&mut value) as u16;
                    csi.len += 1;
                    csi.joined |= u32::from(byte == b':') << csi.len;
                }
                _ => return,
            }
        }
        csi.values[csi.len] = value as u16;
        csi.len += 1;
        performer.csi(&csi);
    }

    pub fn values(&self) -> &[u16] {
        &self.values[..self.len]
    }

    pub fn value(&self, index: usize) -> u16 {
        self.values[index]
    }

    /// A parameter that counts something, so 0 means 1.
    pub fn count(&self, index: usize) -> usize {
        self.values[index].max(1).into()
    }

    /// Each parameter with the sub-parameters that follow it.
    pub fn groups(&self) -> impl Iterator<Item = &[u16]> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let start = next;
            next += 1 + (u64::from(self.joined) >> (start + 1).min(63)).trailing_ones() as usize;
            self.values().get(start..next)
        })
    }

    pub fn is_sgr(&self) -> bool {
        (self.private, self.intermediate, self.action) == (0, 0, b'm')
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Ground,
    Utf8,
    Escape,
    Csi,
    Osc,
    Dcs,
    /// APC, PM and SOS strings, which are skipped.
    Skipped,
}

#[derive(Default)]
pub struct Parser {
    state: State,
    /// The unfinished sequence, after its introducer.
    buffer: Vec<u8>,
}

impl Parser {
    pub fn is_between_sequences(&self) -> bool {
        self.state == State::Ground
    }

    /// Bytes that bring a new parser to this one's state.
    pub fn unfinished(&self) -> Vec<u8> {
        let introducer: &[u8] = match self.state {
            State::Ground | State::Utf8 => b"",
            State::Escape => b"\x1b",
            State::Csi => b"\x1b[",
            State::Osc => b"\x1b]",
            State::Dcs => b"\x1bP",
            State::Skipped => b"\x1b_",
        };
        [introducer, &self.buffer].concat()
    }

    pub fn advance_all(&mut self, performer: &mut impl Perform, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            bytes = self.advance(performer, bytes);
        }
    }

    /// Parses until the bytes end or the performer asks to stop, and returns what is left.
    pub fn advance<'a>(&mut self, performer: &mut impl Perform, mut bytes: &'a [u8]) -> &'a [u8] {
        while let [byte, rest @ ..] = bytes {
            let used = match (self.state, *byte) {
                (State::Ground, b' '..=b'~') => {
                    let run = printable_prefix(bytes);
                    performer.ascii(&bytes[..run]);
                    run
                }
                (State::Ground, ESC) => self.whole_csi(performer, bytes),
                (State::Ground, 0x80..) => self.character(performer, bytes),
                (State::Ground, control) if performer.control(control) => return rest,
                (State::Ground, _) => 1,
                (State::Utf8, byte) => self.continue_character(performer, byte),
                (State::Escape | State::Csi, byte) => {
                    self.sequence_byte(performer, byte);
                    1
                }
                (State::Osc | State::Dcs | State::Skipped, _) => self.string(performer, bytes),
            };
            bytes = &bytes[used..];
        }
        bytes
    }

    fn enter(&mut self, state: State) {
        self.state = state;
        self.buffer.clear();
        self.buffer.shrink_to(MAX_CSI_BYTES);
    }

    /// The common case of a control sequence that arrived in one piece needs no buffer.
    #[inline]
    fn whole_csi(&mut self, performer: &mut impl Perform, bytes: &[u8]) -> usize {
        if let [_, b'[', rest @ ..] = bytes
            && let Some(end) = rest.iter().position(|byte| !(0x20..0x40).contains(byte))
            && end <= MAX_CSI_BYTES
            && (0x40..0x7f).contains(&rest[end])
        {
            Csi::dispatch(&rest[..end], rest[end], performer);
            return end + 3;
        }
        self.state = State::Escape;
        1
    }

    #[inline]
    fn character(&mut self, performer: &mut impl Perform, bytes: &[u8]) -> usize {
        if let Some((c, length)) = decode(bytes) {
            performer.print(c);
            return length;
        }
        self.state = State::Utf8;
        self.buffer.extend_from_slice(bytes);
        bytes.len()
    }

    fn continue_character(&mut self, performer: &mut impl Perform, byte: u8) -> usize {
        self.buffer.push(byte);
        let Some((c, length)) = decode(&self.buffer) else { return 1 };
        let used = usize::from(length == self.buffer.len());
        performer.print(c);
        self.enter(State::Ground);
        used
    }

    fn sequence_byte(&mut self, performer: &mut impl Perform, byte: u8) {
        let bare_escape = self.state == State::Escape && self.buffer.is_empty();
        match (self.state, byte) {
            (_, ESC) => self.enter(State::Escape),
            _ if CANCELS.contains(&byte) => self.enter(State::Ground),
            (_, ..0x20) => drop(performer.control(byte)),
            (_, 0x7f..) => {}
            (State::Csi, ..0x40) if self.buffer.len() == MAX_CSI_BYTES => {
                self.buffer = SPOILED.to_vec();
            }
            (State::Csi, ..0x40) => self.buffer.push(byte),
            (State::Csi, _) => {
                Csi::dispatch(&self.buffer, byte, performer);
                self.enter(State::Ground);
            }
            (_, ..0x30) if self.buffer.len() < 2 => self.buffer.push(byte),
            (_, ..0x30) => {}
            (_, b'[') if bare_escape => self.enter(State::Csi),
            (_, b']') if bare_escape => self.enter(State::Osc),
            (_, b'P') if bare_escape => self.enter(State::Dcs),
            // `ESC k` is a window name in the tmux and screen families of TERM.
            (_, b'X' | b'^' | b'_' | b'k') if bare_escape => self.enter(State::Skipped),
            _ => {
                performer.escape(&self.buffer, byte);
                self.enter(State::Ground);
            }
        }
    }

    fn string(&mut self, performer: &mut impl Perform, bytes: &[u8]) -> usize {
        let bell_ends = self.state == State::Osc;
        let ends = |byte: &u8| *byte == ESC || CANCELS.contains(byte) || bell_ends && *byte == BEL;
        let bytes = &bytes[..bytes.len().min(MAX_STRING_BYTES)];
        let length = bytes.iter().position(ends).unwrap_or(bytes.len());
        if self.state != State::Skipped {
            self.buffer.extend_from_slice(&bytes[..length]);
            let clipboard = self.buffer.starts_with(b"52;");
            let limit = if clipboard { MAX_CLIPBOARD_OSC_BYTES } else { MAX_STRING_BYTES };
            if self.buffer.len() > limit || self.buffer.starts_with(SPOILED) {
                self.buffer = SPOILED.to_vec();
            }
        }
        let Some(&end) = bytes.get(length) else { return length };
        match (self.state, end) {
            (State::Osc, BEL) => performer.osc(&self.buffer, "\x07"),
            (State::Osc, ESC) => performer.osc(&self.buffer, "\x1b\\"),
            (State::Dcs, ESC) => performer.dcs(&self.buffer),
            _ => {}
        }
        self.enter(if end == ESC { State::Escape } else { State::Ground });
        length + 1
    }
}

/// The first character of non-ASCII bytes and its length; `None` if it is cut short.
#[inline]
fn decode(bytes: &[u8]) -> Option<(char, usize)> {
    let (length, least) = match bytes[0] {
        0xc2..0xe0 => (2, 0x80),
        0xe0..0xf0 => (3, 0x800),
        0xf0..0xf5 => (4, 0x10000),
        _ => return Some((char::REPLACEMENT_CHARACTER, 1)),
    };
    let mut code = u32::from(bytes[0] & (0x7f >> length));
    for index in 1..length {
        let byte = *bytes.get(index)?;
        if byte & 0xc0 != 0x80 {
            return Some((char::REPLACEMENT_CHARACTER, index));
        }
        code = code << 6 | u32::from(byte & 0x3f);
    }
    let valid = char::from_u32(code).filter(|_| code >= least);
    Some((valid.unwrap_or(char::REPLACEMENT_CHARACTER), length))
}

const ONES: u64 = u64::MAX / 255;
const HIGH_BITS: u64 = ONES * 0x80;

/// How many bytes come before the first C0 control.
#[inline]
pub fn text_prefix(bytes: &[u8]) -> usize {
    prefix(bytes, |word| word.wrapping_sub(ONES * 0x20) & !word)
}

#[inline]
fn printable_prefix(bytes: &[u8]) -> usize {
    prefix(bytes, |word| word.wrapping_sub(ONES * 0x20) | word.wrapping_add(ONES) | word)
}

/// Searches eight bytes at a time for the first whose high bit `flag` sets.
#[inline]
fn prefix(bytes: &[u8], flag: impl Fn(u64) -> u64) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let found = flag(u64::from_le_bytes(*word)) & HIGH_BITS;
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|&&byte| flag(byte.into()) & 0x80 == 0).count()
}
