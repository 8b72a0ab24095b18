//! The rows of one screen, main or alternate, and the cursor that moves over them.

use std::ops::Range;

use muster_shared::screen::{Color, Size};

use super::history::History;
use super::layout;
use super::line::Line;
use super::modes::KeyboardStack;
use super::pen::Pen;

#[derive(Clone, Default)]
pub struct Cursor {
    pub row: usize,
    pub col: usize,
    /// The last column has been written, so the next character wraps first.
    pub past_end: bool,
    pub pen: Pen,
    /// Whether G0 and G1 are the line-drawing set.
    pub line_drawing: [bool; 2],
    /// G1 is in use.
    pub shifted: bool,
}

impl Cursor {
    /// The column after the last character written.
    pub fn end(&self) -> usize {
        self.col + usize::from(self.past_end)
    }

    #[inline]
    pub fn draws_lines(&self) -> bool {
        self.line_drawing[usize::from(self.shifted)]
    }

    /// Goes to column `end`, or past the last one.
    #[inline]
    pub fn advance_to(&mut self, end: usize, cols: usize) {
        (self.col, self.past_end) = (end.min(cols - 1), end >= cols);
    }

    pub fn clamp(&mut self, grid: &Grid) {
        self.past_end &= self.col + 1 == grid.cols;
        (self.row, self.col) = (self.row.min(grid.rows() - 1), self.col.min(grid.cols - 1));
    }
}

pub struct Grid {
    pub lines: Vec<Line>,
    pub cols: usize,
    /// What DECSC saved: the cursor and origin mode.
    pub saved: (Cursor, bool),
    pub keyboard: KeyboardStack,
}

impl Grid {
    pub fn new(size: Size) -> Grid {
        Grid {
            lines: vec![Line::default(); size.rows.into()],
            cols: size.cols.into(),
            saved: Default::default(),
            keyboard: KeyboardStack::default(),
        }
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn size(&self) -> Size {
        Size::new(self.cols as u16, self.rows() as u16)
    }

    /// The number of rows down to the last one that was written.
    pub fn used_rows(&self) -> usize {
        self.lines.iter().rposition(|line| line.width() > 0).map_or(0, |last| last + 1)
    }

    pub fn clear(&mut self, rows: Range<usize>, background: Color) {
        self.lines[rows].iter_mut().for_each(|line| line.clear(background, self.cols));
    }

    pub fn move_up(&mut self, rows: Range<usize>, count: usize, background: Color) {
        let count = count.min(rows.len());
        self.clear(rows.start..rows.start + count, background);
        self.lines[rows].rotate_left(count);
    }

    pub fn move_down(&mut self, rows: Range<usize>, count: usize, background: Color) {
        let count = count.min(rows.len());
        self.clear(rows.end - count..rows.end, background);
        self.lines[rows].rotate_right(count);
    }

    /// Resizes without rewrapping, for a program that will repaint.
    pub fn crop(&mut self, size: Size, cursor: &mut Cursor, history: &mut History) {
        history.detach();
        history.rewrap(size.cols.into(), &Line::default(), self.rows());
        if self.cols != usize::from(size.cols) {
            self.cols = size.cols.into();
            for line in &mut self.lines {
                line.truncate(self.cols);
                line.set_wrapped(false);
            }
        }
        self.fit_rows(size.rows.into(), cursor.row + 1, cursor, history);
    }

    /// Resizes, wrapping every line anew and keeping the cursor on its character.
    pub fn reflow(&mut self, size: Size, cursor: &mut Cursor, history: &mut History) {
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
        let open = history.rewrap(cols, &self.lines[0], self.rows());
        let used = self.used_rows().max(cursor.row + 1);
        let mut old = std::mem::take(&mut self.lines).into_iter().take(used).enumerate().peekable();

        // The text and width of the line being gathered, and the cursor's place in it.
        let mut text = open.text;
        let mut width: usize = layout::wrap(&text, self.cols).iter().map(Line::width).sum();
        let (mut offset, cursor_row) = (None, cursor.row);
        while let Some((row, mut line)) = old.next() {
            let continued = line.is_wrapped()
                && old.peek().is_some_and(|(_, next)| next.continues(line.width(), self.cols));
            if row == cursor_row {
                offset = Some(width + cursor.end());
            } else if !line.is_wrapped() && width == 0 {
                line.trim();
            }
            line.write_styled(&mut text);
            width += line.width();
            if !continued {
                text.extend_from_slice(layout::LINE_END);
                let wrapped = layout::wrap(&text, cols);
                if let Some(offset) = offset.take() {
                    let (row, end) = locate(&wrapped, offset);
                    cursor.row = self.lines.len() + row;
                    cursor.advance_to(end, cols);
                }
                self.lines.extend(wrapped);
                text.clear();
                width = 0;
            }
        }
        self.cols = cols;
        while self.rows() < rows
            && let Some(earlier) = history.pop_line()
        {
            cursor.row += earlier.len();
            self.lines.splice(0..0, earlier);
        }
        self.fit_rows(rows, self.rows(), cursor, history);
    }

    /// Scrolls until the first `wanted` rows fit in `rows`, but never the cursor off the top.
    fn fit_rows(&mut self, rows: usize, wanted: usize, cursor: &mut Cursor, history: &mut History) {
        let excess = wanted.saturating_sub(rows).min(cursor.row);
        history.push_displaced(self.lines.drain(..excess));
        self.lines.resize_with(rows, Line::default);
        self.lines.shrink_to_fit();
        // History can hold a wide character at a width of one column; the screen cannot.
        self.lines.iter_mut().for_each(|line| line.truncate(self.cols));
        cursor.row -= excess;
        cursor.clamp(self);
    }
}

/// The row and column that lie `offset` columns into a wrapped line.
fn locate(rows: &[Line], mut offset: usize) -> (usize, usize) {
    let mut row = 0;
    while row + 1 < rows.len() && offset >= rows[row].width() {
        offset -= rows[row].width();
        row += 1;
    }
    (row, offset)
}
