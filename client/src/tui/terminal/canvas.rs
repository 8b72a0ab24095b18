//! Remembers what the terminal shows, and writes only the escapes that change it.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    ops::Range,
};

use data_encoding::BASE64;
use muster_shared::screen::{Cursor, CursorShape, MouseReporting, Row, Scroll, Size, Span, Style};

/// An update longer than this may be seen half drawn, so it is sent as one synchronized piece.
const SMALL_UPDATE: usize = 256;

/// Enough to tell whether a cell differs. What it holds is never read back.
#[derive(Clone, Copy, PartialEq)]
struct Shown {
    glyph: u64,
    pen: u64,
}

impl Shown {
    const BLANK: Shown = Shown { glyph: b' ' as u64, pen: 0 };
    const UNKNOWN: Shown = Shown { glyph: u64::MAX, pen: 0 };
    const RIGHT_HALF: Shown = Shown { glyph: u64::MAX - 1, pen: 0 };

    fn new(text: &str, pen: u64) -> Self {
        let glyph = match text.len() {
            ..8 => text.bytes().fold(0, |packed, byte| packed << 8 | u64::from(byte)),
            _ => fingerprint(text),
        };
        Self { glyph, pen }
    }
}

fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Default)]
pub struct Canvas {
    size: Size,
    /// An empty row is a blank one.
    rows: Vec<Vec<Shown>>,
    out: Vec<u8>,
    /// Where the terminal's cursor is, when that is certain.
    at: Option<(u16, u16)>,
    style: Style,
    cursor_visible: bool,
    cursor_shape: CursorShape,
    mouse: MouseReporting,
    title: String,
}

impl Canvas {
    /// Starts afresh, trusting nothing about what the terminal shows.
    pub fn clear(&mut self, size: Size) {
        (self.size, self.rows) = (size, vec![Vec::new(); size.rows.into()]);
        (self.at, self.style, self.cursor_visible) = (None, Style::PLAIN, false);
        self.out.extend_from_slice(b"\x1b[?25l\x1b[0m\x1b[2J");
    }

    /// Draws `columns` of a row whose first column is at `left`.
    pub fn row(&mut self, left: u16, y: u16, row: &Row, columns: Range<u16>) {
        let mut drawn = columns.start;
        for span in row.spans_within(columns.clone()) {
            self.erase(y, left + drawn..left + span.column);
            self.span(left, y, span);
            drawn = span.columns().end;
        }
        self.erase(y, left + drawn..left + columns.end);
    }

    /// Writes from the first cell that differs to the last.
    pub fn span(&mut self, left: u16, y: u16, span: Span) {
        let Some(shown) = self.rows.get_mut(usize::from(y)) else { return };
        if left.saturating_add(span.columns().end) > self.size.cols {
            return;
        }
        shown.resize(self.size.cols.into(), Shown::BLANK);
        let is_plain = span.style == Style::PLAIN && span.link.is_none();
        let pen = if is_plain { 0 } else { fingerprint((span.style, span.link)) };
        let (mut changed, mut offset) = (None::<(u16, Range<usize>)>, 0);
        for cell in span.cells() {
            let (x, wanted) = (usize::from(left + cell.column), Shown::new(cell.text, pen));
            let bytes = offset..offset + cell.text.len();
            offset = bytes.end;
            if cell.width == 0 || shown[x] == wanted {
                continue;
            }
            let columns = x..x + usize::from(cell.width);
            break_halves(shown, &columns);
            shown[columns].fill(Shown::RIGHT_HALF);
            shown[x] = wanted;
            changed.get_or_insert((cell.column, bytes.clone())).1.end = bytes.end;
        }
        if let Some((column, bytes)) = changed {
            self.write(y, Span { column: left + column, text: &span.text[bytes], ..span });
        }
    }

    fn write(&mut self, y: u16, span: Span) {
        self.set_style(span.style);
        self.move_to(span.column, y);
        if let Some(link) = span.link {
            let _ = write!(self.out, "\x1b]8;id={:x};{link}\x1b\\", fingerprint(link));
        }
        for cell in span.cells() {
            self.move_to(cell.column, y);
            self.out.extend_from_slice(cell.text.as_bytes());
            // Terminals disagree about the width of emoji and combined characters.
            let is_certain = cell.text.len() <= 3 && cell.columns().end < self.size.cols;
            self.at = is_certain.then_some((cell.columns().end, y));
        }
        if span.link.is_some() {
            self.out.extend_from_slice(b"\x1b]8;;\x1b\\");
        }
    }

    fn erase(&mut self, y: u16, columns: Range<u16>) {
        let Some(shown) = self.rows.get_mut(usize::from(y)) else { return };
        let Some(cells) = shown.get(columns.start.into()..columns.end.into()) else { return };
        let is_used = |cell: &Shown| *cell != Shown::BLANK;
        let Some(first) = cells.iter().position(is_used) else { return };
        let last = cells.iter().rposition(is_used).unwrap_or(first);
        let used = usize::from(columns.start) + first..usize::from(columns.start) + last + 1;
        break_halves(shown, &used);
        shown[used.clone()].fill(Shown::BLANK);
        self.set_style(Style::PLAIN);
        self.move_to(used.start as u16, y);
        let _ = write!(self.out, "\x1b[{}X", used.len());
    }

    /// Moves whole rows, which spares redrawing them.
    pub fn scroll(&mut self, scroll: Scroll) {
        let Scroll { top, bottom, up } = scroll;
        if bottom > self.size.rows || top + up.unsigned_abs() >= bottom {
            return;
        }
        scroll.apply(&mut self.rows);
        self.set_style(Style::PLAIN);
        let (count, direction) = (up.unsigned_abs(), if up > 0 { 'S' } else { 'T' });
        let _ = write!(self.out, "\x1b[{};{bottom}r\x1b[{count}{direction}\x1b[r", top + 1);
        self.at = None;
    }

    fn set_style(&mut self, style: Style) {
        if std::mem::replace(&mut self.style, style) != style {
            style.write_sgr(&mut self.out);
        }
    }

    fn move_to(&mut self, x: u16, y: u16) {
        let _ = match self.at.replace((x, y)) {
            Some(at) if at == (x, y) => Ok(()),
            Some(at) if at == (x + 1, y) => self.out.write_all(b"\x08"),
            Some((_, row)) if row == y => write!(self.out, "\x1b[{}G", x + 1),
            _ => write!(self.out, "\x1b[{};{}H", y + 1, x + 1),
        };
    }

    pub fn set_mouse(&mut self, mouse: MouseReporting) {
        if std::mem::replace(&mut self.mouse, mouse) != mouse {
            self.out.extend_from_slice(match mouse {
                MouseReporting::Off => b"\x1b[?1003l\x1b[?1002l",
                MouseReporting::Motion => b"\x1b[?1003h\x1b[?1006h",
                _ => b"\x1b[?1003l\x1b[?1002h\x1b[?1006h",
            });
        }
    }

    pub fn set_title(&mut self, title: &str) {
        if self.title != title {
            title.clone_into(&mut self.title);
            let _ = write!(self.out, "\x1b]2;{}\x07", muster_shared::screen::clean_title(title));
        }
    }

    pub fn ring(&mut self) {
        self.out.push(0x07);
    }

    /// For sequences that change nothing on the screen.
    pub fn pass(&mut self, sequences: &str) {
        self.out.extend_from_slice(sequences.as_bytes());
    }

    pub fn copy(&mut self, text: &str) {
        let _ = write!(self.out, "\x1b]52;c;{}\x07", BASE64.encode(text.as_bytes()));
    }

    /// Places the cursor, and moves the frame's bytes to `sink`.
    pub fn finish(&mut self, cursor: Option<Cursor>, sink: &mut Vec<u8>) {
        let is_large = self.out.len() > SMALL_UPDATE;
        if is_large {
            sink.extend_from_slice(b"\x1b[?2026h\x1b[?25l");
            self.cursor_visible = false;
        }
        if let Some(cursor) = cursor {
            // Even a hidden cursor says where an input method opens.
            self.move_to(cursor.col, cursor.row);
            if std::mem::replace(&mut self.cursor_shape, cursor.shape) != cursor.shape {
                let _ = write!(self.out, "\x1b[{} q", cursor.shape as u8);
            }
        }
        let visible = cursor.is_some_and(|cursor| cursor.visible);
        if std::mem::replace(&mut self.cursor_visible, visible) != visible {
            self.out.extend_from_slice(if visible { b"\x1b[?25h" } else { b"\x1b[?25l" });
        }
        sink.append(&mut self.out);
        if is_large {
            sink.extend_from_slice(b"\x1b[?2026l");
        }
    }
}

/// Overwriting half of a wide character leaves the other half up to the terminal.
fn break_halves(shown: &mut [Shown], columns: &Range<usize>) {
    if shown[columns.start] == Shown::RIGHT_HALF {
        shown[columns.start - 1] = Shown::UNKNOWN;
    }
    if let Some(after) = shown.get_mut(columns.end).filter(|cell| **cell == Shown::RIGHT_HALF) {
        *after = Shown::UNKNOWN;
    }
}

#[cfg(test)]
mod tests {
    use muster_shared::screen::Color;

    use super::*;

    fn bytes(canvas: &mut Canvas) -> Vec<u8> {
        let mut sink = Vec::new();
        canvas.finish(None, &mut sink);
        sink
    }

    #[test]
    fn an_echoed_character_costs_one_byte() {
        let mut canvas = Canvas::default();
        canvas.clear(Size::new(20, 2));
        canvas.row(3, 1, &Row::plain("$ l"), 0..15);
        bytes(&mut canvas);
        canvas.row(3, 1, &Row::plain("$ ls"), 0..15);
        assert_eq!(bytes(&mut canvas), b"s");
    }

    #[test]
    fn a_terminal_ends_up_showing_the_rows_that_were_drawn() {
        let red = Style { bg: Color::Indexed(1), ..Style::PLAIN };
        let mut random = fastrand::Rng::with_seed(1);
        let mut canvas = Canvas::default();
        canvas.clear(Size::new(12, 4));
        let mut terminal = vt100::Parser::new(4.try_into().unwrap(), 12.try_into().unwrap(), 0);
        for step in 0..1500 {
            if random.u8(..4) == 0 {
                let up = random.choice([-2, -1, 1, 2]).unwrap();
                canvas.scroll(Scroll { top: random.u16(..2), bottom: 4, up });
            }
            let (y, cut) = (random.u16(..4), random.u16(..=12));
            let mut row = Row::default();
            for _ in 0..random.usize(..12) {
                let text = random.choice(["a", "b", " ", "日", "本", "e\u{301}"]).unwrap();
                row.push(text, random.choice([Style::PLAIN, Style::PLAIN, red]).unwrap(), None);
            }
            let mut expected = vec![(String::new(), false); 12];
            for columns in [0..cut, cut..12] {
                canvas.row(0, y, &row, columns.clone());
                for cell in row.spans_within(columns).flat_map(Span::cells) {
                    expected[usize::from(cell.column)] =
                        (cell.text.trim().to_owned(), cell.style == red);
                }
            }
            terminal.process(&bytes(&mut canvas));
            let seen = (0..12).map(|x| terminal.screen().cell(y, x).unwrap()).map(|cell| {
                let is_red = cell.bgcolor() == vt100::Color::Idx(1) && !cell.is_wide_continuation();
                (cell.contents().trim().to_owned(), is_red)
            });
            assert_eq!(seen.collect::<Vec<_>>(), expected, "step {step}");
        }
    }
}
