//! What a terminal does beyond keeping a screen: answers queries, and remembers modes that vt100 does not.

use vt100::{MouseProtocolEncoding, MouseProtocolMode, Screen};

/// The modes a program can leave switched on. The default is a terminal at rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    pub alternate_screen: bool,
    pub cursor_hidden: bool,
    pub application_cursor: bool,
    pub application_keypad: bool,
    pub bracketed_paste: bool,
    pub mouse: bool,
    pub sgr_mouse: bool,
    pub focus_reports: bool,
    pub synchronized_output: bool,
    /// How many sets of kitty keyboard flags are pushed.
    pub keyboard_flags_pushed: u16,
}

#[derive(Default)]
pub(super) struct Extras {
    /// Answers not yet written to the program.
    pub answers: Vec<u8>,
    pub title: String,
    pub clipboard_base64: Option<String>,
    pub bells: usize,
    pub unhandled_osc: Vec<String>,
    modes: Modes,
}

impl Extras {
    pub fn modes(&self, screen: &Screen) -> Modes {
        Modes {
            alternate_screen: screen.alternate_screen(),
            cursor_hidden: screen.hide_cursor(),
            application_cursor: screen.application_cursor(),
            application_keypad: screen.application_keypad(),
            bracketed_paste: screen.bracketed_paste(),
            mouse: screen.mouse_protocol_mode() != MouseProtocolMode::None,
            sgr_mouse: screen.mouse_protocol_encoding() == MouseProtocolEncoding::Sgr,
            ..self.modes
        }
    }
}

impl vt100::Callbacks for Extras {
    fn audible_bell(&mut self, _: &mut Screen) {
        self.bells += 1;
    }

    fn set_window_title(&mut self, _: &mut Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into_owned();
    }

    fn copy_to_clipboard(&mut self, _: &mut Screen, _selection: &[u8], data: &[u8]) {
        self.clipboard_base64 = Some(String::from_utf8_lossy(data).into_owned());
    }

    fn unhandled_osc(&mut self, _: &mut Screen, params: &[&[u8]]) {
        self.unhandled_osc.push(String::from_utf8_lossy(&params.join(&b';')).into_owned());
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        end: char,
    ) {
        let first = params.first().and_then(|param| param.first()).copied().unwrap_or(0);
        let pushed = &mut self.modes.keyboard_flags_pushed;
        match (prefix, first, end) {
            (None, 0, 'c') => self.answers.extend(b"\x1b[?62;22c"),
            (None, 5, 'n') => self.answers.extend(b"\x1b[0n"),
            (None, 6, 'n') => {
                let (row, column) = screen.cursor_position();
                self.answers.extend(format!("\x1b[{};{}R", row + 1, column + 1).bytes());
            }
            (Some(b'>'), _, 'u') => *pushed = pushed.saturating_add(1),
            (Some(b'<'), count, 'u') => *pushed = pushed.saturating_sub(count.max(1)),
            (Some(b'?'), _, 'h' | 'l') => {
                for param in params {
                    match param {
                        [1004] => self.modes.focus_reports = end == 'h',
                        [2026] => self.modes.synchronized_output = end == 'h',
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}
