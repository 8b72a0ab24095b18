//! The modes a program has set.

use muster_shared::screen::{CursorShape, MouseReporting};

/// The DEC private modes that are simply on or off, by their numbers.
#[derive(Clone, Copy, PartialEq)]
#[repr(u16)]
pub enum Mode {
    ApplicationCursor = 1,
    Origin = 6,
    Autowrap = 7,
    MousePresses = 9,
    CursorVisible = 25,
    MouseClicks = 1000,
    MouseDrags = 1002,
    MouseMotion = 1003,
    Focus = 1004,
    MouseUtf8 = 1005,
    MouseSgr = 1006,
    AlternateScroll = 1007,
    MouseDecimal = 1015,
    BracketedPaste = 2004,
    Synchronized = 2026,
}

use Mode::*;

const ALL: [Mode; 15] = [
    ApplicationCursor,
    Origin,
    Autowrap,
    MousePresses,
    CursorVisible,
    MouseClicks,
    MouseDrags,
    MouseMotion,
    Focus,
    MouseUtf8,
    MouseSgr,
    AlternateScroll,
    MouseDecimal,
    BracketedPaste,
    Synchronized,
];
/// At most one of these is on.
const MOUSE_LEVELS: [(Mode, MouseReporting); 4] = [
    (MousePresses, MouseReporting::Presses),
    (MouseClicks, MouseReporting::Clicks),
    (MouseDrags, MouseReporting::Drags),
    (MouseMotion, MouseReporting::Motion),
];
/// By DECSCUSR parameter.
pub const CURSOR_SHAPES: [CursorShape; 7] = [
    CursorShape::Default,
    CursorShape::BlinkingBlock,
    CursorShape::Block,
    CursorShape::BlinkingUnderline,
    CursorShape::Underline,
    CursorShape::BlinkingBar,
    CursorShape::Bar,
];

impl Mode {
    pub fn from_number(number: u16) -> Option<Mode> {
        ALL.into_iter().find(|mode| *mode as u16 == number)
    }

    #[inline]
    fn bit(self) -> u16 {
        ALL.iter().position(|mode| *mode == self).map_or(0, |index| 1 << index)
    }
}

pub struct ModeSet {
    private: u16,
    pub insert: bool,
    /// A line feed also returns the carriage, and Enter sends both.
    pub newline: bool,
    /// xterm's modifyOtherKeys level.
    pub other_keys: u16,
    pub cursor_shape: CursorShape,
}

impl Default for ModeSet {
    fn default() -> ModeSet {
        ModeSet {
            private: Autowrap.bit() | CursorVisible.bit() | AlternateScroll.bit(),
            insert: false,
            newline: false,
            other_keys: 0,
            cursor_shape: CursorShape::Default,
        }
    }
}

impl ModeSet {
    #[inline]
    pub fn is(&self, mode: Mode) -> bool {
        self.private & mode.bit() != 0
    }

    pub fn set(&mut self, mode: Mode, on: bool) {
        if MOUSE_LEVELS.iter().any(|level| level.0 == mode) {
            MOUSE_LEVELS.iter().for_each(|level| self.private &= !level.0.bit());
        }
        self.private = if on { self.private | mode.bit() } else { self.private & !mode.bit() };
    }

    pub fn mouse(&self) -> MouseReporting {
        MOUSE_LEVELS.iter().find(|level| self.is(level.0)).map_or(MouseReporting::Off, |l| l.1)
    }

    /// The numbers of the private modes that are on.
    pub fn numbers(&self) -> Vec<u16> {
        ALL.into_iter().filter(|mode| self.is(*mode)).map(|mode| mode as u16).collect()
    }

    pub fn set_numbers(&mut self, numbers: &[u16]) {
        self.private = 0;
        numbers
            .iter()
            .filter_map(|number| Mode::from_number(*number))
            .for_each(|m| self.set(m, true));
    }
}

/// The kitty keyboard flags, of which each screen has its own stack.
#[derive(Clone, Default)]
pub struct KeyboardStack {
    pub flags: u8,
    pub pushed: Vec<u8>,
}

impl KeyboardStack {
    /// When full, the oldest entry is forgotten.
    const DEPTH: usize = 16;
    const KNOWN: u16 = 0x1f;

    pub fn push(&mut self, flags: u16) {
        if self.pushed.len() >= Self::DEPTH {
            self.pushed.remove(0);
        }
        self.pushed.push(self.flags);
        self.change(flags, 1);
    }

    pub fn pop(&mut self, count: usize) {
        for _ in 0..count.min(Self::DEPTH + 1) {
            self.flags = self.pushed.pop().unwrap_or(0);
        }
    }

    pub fn change(&mut self, flags: u16, how: u16) {
        let flags = (flags & Self::KNOWN) as u8;
        self.flags = match how {
            2 => self.flags | flags,
            3 => self.flags & !flags,
            _ => flags,
        };
    }
}
