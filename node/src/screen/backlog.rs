//! Ordinary lines of output, held unparsed until someone looks.
//!
//! While a program prints plain or coloured lines at the bottom of the screen, the outcome is
//! known without parsing: the last screenful shows, and the rest is history. Such lines are styled
//! text already, so those that scroll off go to history as bytes and never become cells.

use super::history::BLOCK_BYTES;
use super::layout;
use super::parser::{Parser, text_prefix};
use super::terminal::Terminal;

/// Longer lines are parsed at once.
const MAX_LINE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Backlog {
    /// Complete lines, then the start of one more.
    text: Vec<u8>,
    lines: Vec<Held>,
    rows: u64,
    /// How many of `lines` have scrolled off, and the rows that they take.
    scrolled: (usize, u64),
}

struct Held {
    end: usize,
    rows: u64,
}

enum Scan {
    Line {
        len: usize,
        rows: u64,
    },
    Unfinished,
    /// Something that has to be parsed.
    Other,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Takes the ordinary output at the start of `bytes`, and returns the rest.
    ///
    /// The terminal must be at a fresh line, or untouched since the backlog was last empty.
    pub fn absorb<'a>(&mut self, terminal: &mut Terminal, mut bytes: &'a [u8]) -> &'a [u8] {
        let cols = terminal.grid.cols;
        while !bytes.is_empty() {
            let (start, held) = (self.lines.last().map_or(0, |line| line.end), self.text.len());
            let scan = if start == held {
                scan(bytes, cols)
            } else {
                let piece = &bytes[..bytes.len().min(MAX_LINE_BYTES)];
                let end = memchr::memchr(b'\n', piece).map_or(piece.len(), |end| end + 1);
                self.text.extend_from_slice(&piece[..end]);
                let scan = scan(&self.text[start..], cols);
                self.text.truncate(held);
                scan
            };
            match scan {
                Scan::Other => break,
                Scan::Unfinished => self.text.extend_from_slice(std::mem::take(&mut bytes)),
                Scan::Line { len, rows } => {
                    let (line, rest) = bytes.split_at(start + len - held);
                    self.text.extend_from_slice(line);
                    self.add_line(terminal, rows);
                    bytes = rest;
                }
            }
        }
        bytes
    }

    fn add_line(&mut self, terminal: &mut Terminal, rows: u64) {
        self.lines.push(Held { end: self.text.len(), rows });
        self.rows += rows;
        let above_cursor = terminal.grid.rows() as u64 - 1;
        loop {
            let (count, rows) = self.scrolled;
            let next = &self.lines[count];
            if self.rows - rows - next.rows < above_cursor {
                return;
            }
            self.scrolled = (count + 1, rows + next.rows);
            if next.end >= BLOCK_BYTES {
                self.spill(terminal);
            }
        }
    }

    /// Moves the lines that have scrolled off to history.
    fn spill(&mut self, terminal: &mut Terminal) {
        let (count, rows) = std::mem::take(&mut self.scrolled);
        let Some(end) = self.lines.drain(..count).next_back().map(|line| line.end) else { return };
        terminal.scroll_past(&self.text[..end], count as u64, rows);
        self.text.drain(..end);
        self.lines.iter_mut().for_each(|line| line.end -= end);
        self.rows -= rows;
    }

    /// Brings the terminal up to date.
    pub fn flush(&mut self, parser: &mut Parser, terminal: &mut Terminal) {
        self.spill(terminal);
        parser.advance_all(terminal, &self.text);
        self.text.clear();
        self.lines.clear();
        self.rows = 0;
    }
}

/// Looks for one line of text and colours that ends in CR LF with the plain pen.
#[inline]
fn scan(bytes: &[u8], cols: usize) -> Scan {
    let window = &bytes[..bytes.len().min(MAX_LINE_BYTES)];
    let (mut at, mut text_bytes, mut surely_plain) = (0, 0, true);
    loop {
        let run = text_prefix(&window[at..]);
        (at, text_bytes) = (at + run, text_bytes + run);
        match &window[at..] {
            [b'\r', b'\n', ..] => break,
            [0x1b, b'[', rest @ ..] => {
                let count = rest.iter().take_while(|byte| (b'0'..=b';').contains(byte)).count();
                match rest.get(count) {
                    Some(b'm') => at += count + 3,
                    None if bytes.len() < MAX_LINE_BYTES => return Scan::Unfinished,
                    _ => return Scan::Other,
                }
                surely_plain = matches!(rest[..count], [] | [b'0'] | [b'0', b'0']);
            }
            [] | [b'\r' | 0x1b] if bytes.len() < MAX_LINE_BYTES => return Scan::Unfinished,
            _ => return Scan::Other,
        }
    }
    let len = at + layout::LINE_END.len();
    // No character is wider than its encoding is long.
    if text_bytes <= cols && surely_plain {
        return Scan::Line { len, rows: 1 };
    }
    let (rows, pen) = layout::measure(&window[..len], cols);
    if pen.is_plain() { Scan::Line { len, rows } } else { Scan::Other }
}
