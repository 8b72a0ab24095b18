//! Wraps styled text into rows.
//!
//! Styled text is UTF-8 with SGR and OSC 8 sequences. Each line ends in CR LF with the plain pen,
//! so ordinary program output is styled text already. History and checkpoints are kept in it.

use muster_shared::screen::char_width;

use super::line::Line;
use super::parser::{Csi, Parser, Perform};
use super::pen::Pen;

pub const LINE_END: &[u8] = b"\r\n";

/// The rows of `text`. A last line without an ending gives rows too, unless it is empty.
pub fn wrap(text: &[u8], cols: usize) -> Vec<Line> {
    let layout = Layout::<true>::of(text, cols);
    let mut lines = layout.lines;
    lines.extend(Some(layout.line).filter(|line| line.width() > 0));
    lines
}

/// How many rows the complete lines of `text` take.
pub fn count_rows(text: &[u8], cols: usize) -> u64 {
    let rows = |line: &[u8]| if line.len() <= cols { 1 } else { measure(line, cols).0 };
    lines(text).map(rows).sum()
}

/// How many rows one complete line takes, and the pen that it leaves.
pub fn measure(line: &[u8], cols: usize) -> (u64, Pen) {
    let layout = Layout::<false>::of(line, cols);
    (layout.rows, layout.pen)
}

/// The complete lines of `text`, with their endings.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text)
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..=end])
}

/// Counts rows, and with `BUILD` also makes them.
#[derive(Default)]
struct Layout<const BUILD: bool> {
    cols: usize,
    col: usize,
    rows: u64,
    pen: Pen,
    line: Line,
    lines: Vec<Line>,
}

impl<const BUILD: bool> Layout<BUILD> {
    fn of(text: &[u8], cols: usize) -> Self {
        let mut layout = Layout { cols, ..Layout::default() };
        Parser::default().advance_all(&mut layout, text);
        layout
    }

    fn end_row(&mut self, wrapped: bool) {
        (self.col, self.rows) = (0, self.rows + 1);
        if BUILD {
            self.line.set_wrapped(wrapped);
            self.lines.push(std::mem::take(&mut self.line));
        }
    }
}

impl<const BUILD: bool> Perform for Layout<BUILD> {
    fn ascii(&mut self, mut text: &[u8]) {
        while !text.is_empty() {
            if self.col >= self.cols {
                self.end_row(true);
            }
            let (now, later) = text.split_at(text.len().min(self.cols - self.col));
            if BUILD {
                self.line.put_ascii(self.col, now, &self.pen);
            }
            (self.col, text) = (self.col + now.len(), later);
        }
    }

    #[inline]
    fn print(&mut self, c: char) {
        match char_width(c).map(usize::from) {
            None => {}
            Some(0) => self.line.add_mark(self.col, c),
            Some(width) => {
                if self.col + width > self.cols && self.col > 0 {
                    self.end_row(true);
                }
                if BUILD {
                    self.line.put(self.col, c, width, &self.pen);
                }
                self.col += width;
            }
        }
    }

    fn control(&mut self, byte: u8) -> bool {
        if byte == b'\n' {
            self.end_row(false);
        }
        false
    }

    fn csi(&mut self, csi: &Csi) {
        if csi.is_sgr() {
            self.pen.select_graphics(csi);
        }
    }

    fn osc(&mut self, body: &[u8], _terminator: &'static str) {
        if let Some(link) = body.strip_prefix(b"8;") {
            self.pen.select_link(link);
        }
    }
}
